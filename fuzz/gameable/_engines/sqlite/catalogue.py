"""What a SQLite database holds, by its own account."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import apsw

from hypothesis_ddl.dialects.sqlite.scripts import words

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
class Entry:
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
class Field:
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
        self._fields: dict[str, list[Field]] = {}

    @cached_property
    def shadows(self) -> dict[str, Entry]:
        """The virtual table that owns each shadow table, by the latter's name in lower case."""
        return {
            name: owner
            for key, owner in self.relations.items()
            if owner.module in _SHADOWS
            for name in self.relations
            if name.startswith(f"{key}_") and owner.has_shadow(name[len(key) + 1 :])
        }

    def owner(self, name: str) -> Entry | None:
        """The table or view that users know `name` as: for a shadow or vocabulary table, its virtual table."""
        entry = self.shadows.get(name.lower()) or self.relations.get(name.lower())
        if entry and entry.module == "fts5vocab":
            return self.relations.get(entry.using[2], entry)
        return entry

    def fields(self, name: str) -> list[Field]:
        if name not in self._fields:
            rows = self._db.execute("SELECT name, type, pk, hidden = 1 FROM pragma_table_xinfo(?, 'main')", (name,))
            self._fields[name] = [Field(*row) for row in rows]
        return self._fields[name]

    def has_rowid(self, name: str) -> bool:
        """Only a WITHOUT ROWID table can be asked about as an index."""
        return not self._db.execute("SELECT 1 FROM pragma_index_info(?, 'main')", (name,)).fetchall()

    def schema(self) -> Schema:
        """The parsed model. A table whose columns SQLite sees otherwise is not trusted, and becomes opaque."""
        from hypothesis_ddl.dialects.sqlite.parse import parse
        from hypothesis_ddl.schema.model import Opaque

        schema = parse([entry.sql for entry in self.entries if self._is_users(entry)])
        doubted = [
            Opaque(table.name, table.ref, table.sql, "TABLE", reason)
            for table in schema.tables
            if (reason := self._doubt(table))
        ]
        names = {table.name for table in doubted}
        return replace(
            schema,
            tables=tuple(table for table in schema.tables if table.name not in names),
            opaque=(*schema.opaque, *doubted),
            warnings=(*schema.warnings, *(f"table {t.name} can only be dropped: {t.reason}" for t in doubted)),
        )

    def _is_users(self, entry: Entry) -> bool:
        name = entry.name.lower()
        return not name.startswith("sqlite_") and not (entry.kind == "table" and name in self.shadows)

    def _doubt(self, table: Table) -> str:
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


def entries(db: apsw.Connection) -> list[Entry]:
    """In the order of creation, without automatic indexes."""
    rows: list[Any] = db.execute(
        "SELECT type, name, tbl_name, CAST(sql AS BLOB) FROM main.sqlite_master WHERE sql NOT NULL ORDER BY rowid"
    ).fetchall()
    encoding = db.pragma("encoding")
    return [Entry(kind, name, table, sql.decode(encoding, "replace")) for kind, name, table, sql in rows]
