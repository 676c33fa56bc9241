"""Whether a script changed anything in the end, found by comparing the mutant with the baseline."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain

import apsw

from gameable._engines.base import Row
from gameable._engines.sqlite.catalogue import Catalogue, MasterEntry, entries
from gameable._engines.sqlite.session import SqliteSession
from hypothesis_ddl.dialects.sqlite.syntax import quote

_SAMPLE = 16
_TRUNCATION = re.compile(r"\s*DELETE\s+FROM\s+[^\s;]+[\s;]*", re.IGNORECASE)

BoundQuery = tuple[str, Row]
"""A query and its bindings. It gives the same rows on two databases that hold the same data."""


class TouchedRows:
    """Records the first few rows that scripts touch. Its hook then removes itself, so large changes stay fast."""

    def __init__(self, watch: bool) -> None:
        self.rows: list[tuple[str, int, Row | None]] = []
        """Table, rowid, and the row's values where the rowid may mean nothing."""
        self.complete = watch
        """Whether `rows` lists every row that was touched."""

    @contextmanager
    def recording(self, db: apsw.Connection, script: str) -> Iterator[None]:
        # Under a hook SQLite would empty a table row by row, not page by page.
        self.complete = self.complete and not _TRUNCATION.fullmatch(script)
        if self.complete:
            db.preupdate_hook(partial(self._note, db))
        try:
            yield
        finally:
            db.preupdate_hook(None)

    def _note(self, db: apsw.Connection, update: apsw.PreUpdate) -> None:
        if update.database_name != "main":
            return
        table = update.table_name.lower()
        if update.rowid or update.rowid_new:
            self.rows += [(table, rowid, None) for rowid in {update.rowid, update.rowid_new}]
        else:
            try:
                self.rows += [(table, 0, values) for values in (update.old, update.new) if values]
            except (UnicodeDecodeError, apsw.Error):
                self.complete = False
        if len(self.rows) >= _SAMPLE:
            self.complete = False
            db.preupdate_hook(None)


class SqliteComparison:
    """Compares mutants with the untouched baseline.

    Nearly always a touched row differs, which settles it. Whole tables are read only where none of them does.
    """

    def __init__(self, baseline: SqliteSession) -> None:
        self._baseline = baseline
        self.catalogue = Catalogue(baseline.db)
        self._entries = set(self.catalogue.entries)

    def differs(self, mutant: SqliteSession, touched: TouchedRows, written: set[str], also: Sequence[str]) -> bool:
        """Whether the mutant differs. `written` has every table that may have, and `also` more queries to compare."""
        ddl = "sqlite_master" in written
        try:
            if ddl and set(entries(mutant.db)) != self._entries:
                return True
            for sql, bindings in chain(((sql, ()) for sql in also), self._queries(mutant, touched, written, ddl)):
                with closing(self._baseline.rows(sql, bindings)) as old, closing(mutant.rows(sql, bindings)) as new:
                    if not all(map(_same, chain(old, [()]), chain(new, [()]))):
                        return True
        except (apsw.SQLError, apsw.CorruptError):
            return True  # The mutation has damaged the shadow tables of a virtual table.
        return False

    def _queries(
        self, mutant: SqliteSession, touched: TouchedRows, written: set[str], ddl: bool
    ) -> Iterator[BoundQuery]:
        """The queries whose rows would show a change, cheapest first."""
        unsettled = written & {"sqlite_sequence"}
        places: list[tuple[MasterEntry, str, int]] = []
        for table, rowid, values in dict.fromkeys(touched.rows):
            if query := self._row(table, rowid, values):
                yield query
                continue
            unsettled.add(table)
            if (owner := self._index(table)) and owner.module == "vec0":
                places.append((owner, "chunk_id" if "chunks" in table[len(owner.name) :] else "rowid", rowid))
        for owner, column, number in sorted(dict.fromkeys(places), key=lambda place: place[1] == "chunk_id"):
            yield from self._vectors_at(owner, column, number, mutant)
        if ddl or not touched.complete:
            unsettled |= written
            unsettled |= {name for name, owner in self.catalogue.shadows.items() if owner.name.lower() in written}
        indexes: set[MasterEntry] = set()
        for table in sorted(unsettled & self.catalogue.relations.keys()):
            if index := self._index(table):
                indexes.add(index)
            elif self.catalogue.relations[table].kind == "table" and not self.catalogue.relations[table].module:
                yield self._whole(table), ()
        for index in indexes:
            yield self._vectors(index) if index.module == "vec0" else self._terms(index, mutant), ()

    def _index(self, table: str) -> MasterEntry | None:
        """The owner of a shadow table that cannot be compared, because its bytes depend on the order of writes."""
        owner = self.catalogue.shadows.get(table)
        if owner and (owner.module == "vec0" or (owner.module == "fts5" and table.endswith(("_data", "_idx")))):
            return owner
        return None

    def _row(self, table: str, rowid: int, values: Row | None) -> BoundQuery | None:
        """The query for one touched row. None where that row cannot be looked up."""
        if table not in self.catalogue.relations or self._index(table):
            return None
        if name := self.catalogue.rowid_name(table):
            return f"SELECT * FROM main.{quote(table)} WHERE {name} = ?", (rowid,)
        fields = self.catalogue.fields(table)
        if values is None or len(values) != len(fields) or self.catalogue.has_rowid(table):
            return None
        key = {quote(field.name): value for field, value in zip(fields, values, strict=True) if field.key}
        return f"SELECT * FROM main.{quote(table)} WHERE ({', '.join(key)}) = ({', '.join('?' * len(key))})", (
            *key.values(),
        )

    def _whole(self, table: str) -> str:
        """The query for all rows of a table, in a fixed order."""
        if table == "sqlite_sequence":
            return "SELECT * FROM main.sqlite_sequence ORDER BY name"
        if rowid := self.catalogue.rowid_name(table):
            return f"SELECT {rowid}, * FROM main.{quote(table)} ORDER BY 1"
        key = sorted((field.key, quote(field.name)) for field in self.catalogue.fields(table) if field.key)
        return f"SELECT * FROM main.{quote(table)} ORDER BY {', '.join(name for _, name in key) or 'NULL'}"

    def _vectors_at(self, table: MasterEntry, column: str, number: int, mutant: SqliteSession) -> Iterator[BoundQuery]:
        """The queries for the vectors that either database stores in one chunk, or under one internal rowid."""
        keys = f"SELECT coalesce(id, rowid) FROM main.{quote(table.name + '_rowids')} WHERE {column} = ?"
        row = f"SELECT * FROM main.{quote(table.name)} WHERE {quote(self.catalogue.fields(table.name)[0].name)} = ?"
        for key in dict.fromkeys(chain(self._baseline.rows(keys, (number,)), mutant.rows(keys, (number,)))):
            yield row, key

    def _vectors(self, table: MasterEntry) -> str:
        """The query for all rows of a vec0 table. It sorts by key, since their own order is that of storage."""
        key = quote(self.catalogue.fields(table.name)[0].name)
        return (
            f"SELECT v.* FROM main.{quote(table.name + '_rowids')} r CROSS JOIN main.{quote(table.name)} v"
            f" ON v.{key} = coalesce(r.id, r.rowid) ORDER BY r.id, r.rowid"
        )

    def _terms(self, table: MasterEntry, mutant: SqliteSession) -> str:
        """The query for every term in a search index. It creates an fts5vocab table on both connections."""
        name = f"temp.{quote('gameable_terms_' + table.name)}"
        for session in (self._baseline, mutant):
            session.db.execute(
                f"CREATE VIRTUAL TABLE IF NOT EXISTS {name} USING fts5vocab(main, {quote(table.name)}, instance)"
            )
        return f"SELECT * FROM {name}"


def _same(old: Row, new: Row) -> bool:
    """Whether two rows have equal values of equal types: 1 differs from 1.0."""
    return old == new and [*map(type, old)] == [*map(type, new)]
