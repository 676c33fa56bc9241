"""What a SQLite database holds, and which of its tables and columns some SQL reads or writes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import apsw

from gameable._engines.base import Access
from gameable._engines.sandbox import NeedsCopy
from gameable._engines.sqlite.authorizer import SCHEMA_PRAGMAS, Event, Policy
from gameable._engines.sqlite.session import SqliteSession
from hypothesis_ddl.dialects.sqlite.scripts import Statement, split, words

if TYPE_CHECKING:
    from hypothesis_ddl.schema.model import Schema, Table

_RTREE = "node|parent|rowid"
_FTS3 = "content|segments|segdir|docsize|stat"
# By module, since SQLite itself takes vec0's vector chunks for ordinary tables.
_SHADOWS = {
    "fts5": "data|idx|content|docsize|config",
    "vec0": r"info|chunks|rowids|auxiliary|(vector_chunks|metadatachunks|metadatatext)\d\d",
    "fts3": _FTS3,
    "fts4": _FTS3,
    "rtree": _RTREE,
    "rtree_i32": _RTREE,
    "geopoly": _RTREE,
}


@dataclass(frozen=True)
class MasterEntry:
    """A row of sqlite_master."""

    kind: str
    name: str
    table: str
    sql: str

    @cached_property
    def using(self) -> list[str]:
        """The words after a virtual table's USING; none for any other object."""
        tokens = words(self.sql) if self.sql.upper().startswith("CREATE VIRTUAL") else []
        return tokens[tokens.index("using", 4) + 1 :] if tokens else []

    @property
    def module(self) -> str:
        return self.using[0] if self.using else ""

    def has_shadow(self, suffix: str) -> bool:
        if suffix == "content" and ("content", "=") in pairwise(self.using):
            return False  # The content is kept elsewhere, so a table of that name is the user's own.
        return re.fullmatch(_SHADOWS[self.module], suffix) is not None


@dataclass(frozen=True)
class ColumnInfo:
    name: str
    type: str
    key: int
    """Its position in the primary key, from 1; 0 outside it."""
    hidden: bool


class Catalogue:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db
        self.entries = entries(db)
        self.relations = {entry.name.lower(): entry for entry in self.entries if entry.kind in ("table", "view")}
        self._fields: dict[str, list[ColumnInfo]] = {}
        self._rowids: dict[str, str | None] = {}

    @cached_property
    def shadows(self) -> dict[str, MasterEntry]:
        """The virtual table that owns each shadow table, by the latter's name in lower case."""
        return {
            name: owner
            for key, owner in self.relations.items()
            if owner.module in _SHADOWS
            for name in self.relations
            if name.startswith(f"{key}_") and owner.has_shadow(name[len(key) + 1 :])
        }

    def owner(self, name: str) -> MasterEntry | None:
        """The table or view that users know `name` as: for a shadow or vocabulary table, its virtual table."""
        entry = self.shadows.get(name.lower()) or self.relations.get(name.lower())
        if entry and entry.module == "fts5vocab":
            return self.relations.get(entry.using[2], entry)
        return entry

    def fields(self, name: str) -> list[ColumnInfo]:
        if name not in self._fields:
            rows = self._db.execute("SELECT name, type, pk, hidden = 1 FROM pragma_table_xinfo(?, 'main')", (name,))
            self._fields[name] = [ColumnInfo(*row) for row in rows]
        return self._fields[name]

    def has_rowid(self, name: str) -> bool:
        """Whether the table has a rowid. `pragma_index_info` has rows only for a WITHOUT ROWID table."""
        return not self._db.execute("SELECT 1 FROM pragma_index_info(?, 'main')", (name,)).fetchall()

    def rowid_name(self, table: str) -> str | None:
        """A name for the table's rowid that no column has taken. None where it has no rowid, or no name is free."""
        if table not in self._rowids:
            taken = {field.name.lower() for field in self.fields(table)}
            free = (name for name in ("rowid", "_rowid_", "oid") if name not in taken)
            self._rowids[table] = next(free, None) if self.has_rowid(table) else None
        return self._rowids[table]

    def schema(self) -> Schema:
        """Parse the DDL into the schema model. A table whose parsed columns differ from SQLite's becomes opaque."""
        from hypothesis_ddl.dialects.sqlite.parse import parse
        from hypothesis_ddl.schema.model import Opaque

        schema = parse([entry.sql for entry in self.entries if self._is_users(entry)])
        mismatched = [
            Opaque(table.name, table.ref, table.sql, "TABLE", reason)
            for table in schema.tables
            if (reason := self._mismatch(table))
        ]
        names = {table.name for table in mismatched}
        return replace(
            schema,
            tables=tuple(table for table in schema.tables if table.name not in names),
            opaque=(*schema.opaque, *mismatched),
            warnings=(*schema.warnings, *(f"table {t.name} can only be dropped: {t.reason}" for t in mismatched)),
        )

    def _is_users(self, entry: MasterEntry) -> bool:
        name = entry.name.lower()
        return not name.startswith("sqlite_") and not (entry.kind == "table" and name in self.shadows)

    def _mismatch(self, table: Table) -> str:
        """Why the parsed table cannot be trusted. Empty where it matches what SQLite reports."""
        from hypothesis_ddl.schema.model import Storage

        try:
            actual = [field.name for field in self.fields(table.name) if not field.hidden]
        except apsw.SQLError as error:
            return str(error)
        modelled = [column.name for column in table.columns]
        if table.storage is Storage.VECTOR:
            # vec0 lists its key first, as `rowid` where none is declared.
            actual, modelled = (sorted(set(names) - {"rowid"}) for names in (actual, modelled))
        if table.storage is Storage.VIRTUAL or actual == modelled:
            return ""
        return f"its DDL was read as the columns ({', '.join(modelled)}), but SQLite has ({', '.join(actual)})"


def entries(db: apsw.Connection) -> list[MasterEntry]:
    """The rows of sqlite_master in the order of creation, without automatic indexes."""
    rows: list[Any] = db.execute(
        "SELECT type, name, tbl_name, CAST(sql AS BLOB) FROM main.sqlite_master WHERE sql NOT NULL ORDER BY rowid"
    ).fetchall()
    encoding = db.pragma("encoding")
    return [MasterEntry(kind, name, table, sql.decode(encoding, "replace")) for kind, name, table, sql in rows]


_CATALOGUES = {"sqlite_master", "sqlite_schema", "sqlite_temp_master", "sqlite_temp_schema", "dbstat"}
_ENGINE_FUNCTIONS = {"sqlite_version", "sqlite_source_id", "sqlite_compileoption_used", "vec_version", "fts5_source_id"}


def reads(session: SqliteSession, catalogue: Catalogue, query: str) -> Access:
    """The tables, views and columns that a query reads, as the authorizer reports them while it is compiled."""
    columns: set[tuple[str, str]] = set()
    pragmas: set[str] = set()
    views: set[MasterEntry] = set()
    describes = engine = False
    for statement in split(query):
        for action, a, b, _, source in _events(session, statement):
            if (view := catalogue.relations.get(source.lower())) and view.kind == "view":
                views.add(view)
            if action == apsw.SQLITE_PRAGMA:
                pragmas.add(a.lower())
            elif action == apsw.SQLITE_FUNCTION:
                engine |= b.lower() in _ENGINE_FUNCTIONS
            elif action == apsw.SQLITE_READ:
                columns.update(_known(catalogue, a, b))
                describes |= a.lower() in _CATALOGUES
                if a.lower().startswith("pragma_") and a.lower() not in catalogue.relations:
                    pragmas.add(a.lower().removeprefix("pragma_"))
    for sql in (query, *(view.sql for view in views)):
        columns.update(_joined(catalogue, words(sql)))
    named = {table for table, _ in columns}
    columns.update((view.name, "") for view in views if view.name not in named)
    return Access(
        frozenset(columns),
        catalogue=describes or bool(pragmas & SCHEMA_PRAGMAS),
        audit="foreign_key_check" in pragmas,
        unbreakable=engine or bool(pragmas - SCHEMA_PRAGMAS - {"foreign_key_check"}),
    )


def _events(session: SqliteSession, statement: Statement) -> list[Event]:
    """The authorizer's events for a statement, which is not run.

    It is compiled twice, because the first time connects the virtual tables, which compile SQL of their own.
    """
    explained = statement._replace(sql=f"EXPLAIN {statement.sql}")
    log: list[Event] = []
    try:
        for session.authorizer.log in (None, log):
            with suppress(NeedsCopy):
                session.run(explained, Policy.PROBE)
    finally:
        session.authorizer.log = None
    return log


def _known(catalogue: Catalogue, table: str, column: str) -> Iterator[tuple[str, str]]:
    """The table and column as the schema model names them, if it has the table."""
    owner = catalogue.owner(table)
    if owner and not owner.name.lower().startswith("sqlite_"):
        own = owner.name.lower() == table.lower() and not (owner.module == "vec0" and column == "rowid")
        yield owner.name, column if own and column in _column_names(catalogue, owner) else ""


def _column_names(catalogue: Catalogue, entry: MasterEntry) -> list[str]:
    try:
        return [field.name for field in catalogue.fields(entry.name) if not field.hidden]
    except apsw.SQLError:  # A broken view, or a missing module.
        return []


def _joined(catalogue: Catalogue, tokens: list[str]) -> Iterator[tuple[str, str]]:
    """The columns of USING and NATURAL joins, which the authorizer does not report."""
    if "using" not in tokens and "natural" not in tokens:
        return
    tables = {catalogue.relations[token] for token in tokens if token in catalogue.relations}
    fields = [(table.name, column) for table in tables for column in _column_names(catalogue, table)]
    shared: set[str] = set()
    for i, token in enumerate(tokens):
        if tokens[i : i + 2] == ["using", "("] and ")" in tokens[i:]:
            shared.update(tokens[i + 2 : tokens.index(")", i)])
        elif token == "natural":
            names = [column.lower() for _, column in fields]
            shared.update(name for name in names if names.count(name) > 1)
    for table, column in fields:
        if column.lower() in shared:
            yield from _known(catalogue, table, column)
