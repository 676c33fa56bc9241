"""Whether a script changed anything in the end, found by comparing the mutant with the baseline."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, zip_longest

import apsw

from gameable._targets.base import Row
from gameable._targets.sqlite.catalogue import Catalogue, Entry, entries
from gameable._targets.sqlite.session import Session
from gameable._targets.sqlite.statements import quote

_SAMPLE = 32
_ROWID_NAMES = ("_rowid_", "rowid", "oid")

View = tuple[str, Row]
"""A query and its bindings, whose rows are the same on two databases that hold the same."""


class Touched:
    """The first rows that a script touches. The hook then removes itself, so a large change pays nothing for it."""

    def __init__(self, db: apsw.Connection, watch: bool) -> None:
        self.rows: list[tuple[str, int, Row | None]] = []
        """Table, rowid, and the row's values where the rowid may mean nothing."""
        self.complete = True
        self._db = db
        if watch:
            db.preupdate_hook(self._note)

    def close(self) -> None:
        self._db.preupdate_hook(None)

    def _note(self, update: apsw.PreUpdate) -> None:
        if update.database_name != "main":
            return
        table = update.table_name.lower()
        if update.rowid or update.rowid_new:
            self.rows += [(table, rowid, None) for rowid in {update.rowid, update.rowid_new}]
        else:
            try:
                self.rows += [(table, 0, values) for values in (update.old, update.new) if values]
            except UnicodeDecodeError:
                self.complete = False
        if len(self.rows) >= _SAMPLE:
            self.complete = False
            self.close()


class Comparison:
    """The pristine baseline, to which mutants are held.

    Nearly always a touched row differs, which settles it. Whole tables are read only where none of them does.
    """

    def __init__(self, baseline: Session) -> None:
        self._baseline = baseline
        self.catalogue = Catalogue(baseline.db)
        self._entries = set(self.catalogue.entries)
        self._lookups: dict[str, tuple[str, list[int] | None] | None] = {}

    def differs(self, mutant: Session, touched: Touched, written: set[str], also: Sequence[str]) -> bool:
        """`written` names every table that the script may have changed; `also` are further queries to compare."""
        ddl = "sqlite_master" in written
        try:
            if ddl and set(entries(mutant.db)) != self._entries:
                return True
            for sql, bindings in chain(((sql, ()) for sql in also), self._views(mutant, touched, written, ddl)):
                with closing(self._baseline.rows(sql, bindings)) as old, closing(mutant.rows(sql, bindings)) as new:
                    # By their text, since 1 == 1.0.
                    if any(repr(a) != repr(b) for a, b in zip_longest(old, new)):
                        return True
        except (apsw.SQLError, apsw.CorruptError):
            return True  # It broke a virtual table's insides.
        return False

    def _views(self, mutant: Session, touched: Touched, written: set[str], ddl: bool) -> Iterator[View]:
        """Cheapest first."""
        unsettled = set(written) if ddl or not touched.complete else written & {"sqlite_sequence"}
        chunks: set[tuple[Entry, int]] = set()
        for table, rowid, values in dict.fromkeys(touched.rows):
            owner = self.catalogue.shadows.get(table)
            if lookup := self._lookup(table):
                sql, key = lookup
                yield sql, (rowid,) if key is None or values is None else tuple(values[i] for i in key)
                if ddl or not touched.complete:
                    unsettled.add(table)
                continue
            unsettled.add(table)
            if owner and owner.module == "vec0" and "chunks" in table[len(owner.name) :]:
                chunks.add((owner, rowid))
        for owner, chunk in chunks:
            yield self._vectors(owner, "WHERE r.chunk_id = ?"), (chunk,)
        indexes: set[Entry] = set()
        for table in sorted(unsettled & self.catalogue.relations.keys()):
            if index := self._index(table):
                indexes.add(index)
            elif self.catalogue.relations[table].kind == "table" and not self.catalogue.relations[table].module:
                yield self._whole(table), ()
        for index in indexes:
            yield self._vectors(index) if index.module == "vec0" else self._terms(index, mutant), ()

    def _index(self, table: str) -> Entry | None:
        """The owner of a shadow table whose bytes depend on the history of writes, not only on their outcome."""
        owner = self.catalogue.shadows.get(table)
        if owner and (owner.module == "vec0" or (owner.module == "fts5" and table.endswith(("_data", "_idx")))):
            return owner
        return None

    def _lookup(self, table: str) -> tuple[str, list[int] | None] | None:
        """The query for one row, and the positions of the key's values where there is no rowid."""
        if table not in self._lookups:
            self._lookups[table] = None
            if table in self.catalogue.relations and not self._index(table):
                fields = self.catalogue.fields(table)
                if rowid := self._rowid(table):
                    self._lookups[table] = f"SELECT * FROM main.{quote(table)} WHERE {rowid} = ?", None
                elif not self.catalogue.has_rowid(table):
                    key = [i for i, field in enumerate(fields) if field.key]
                    match = " AND ".join(f"{quote(fields[i].name)} = ?" for i in key)
                    self._lookups[table] = f"SELECT * FROM main.{quote(table)} WHERE {match}", key
        return self._lookups[table]

    def _rowid(self, table: str) -> str | None:
        taken = {field.name.lower() for field in self.catalogue.fields(table)}
        return next((name for name in _ROWID_NAMES if name not in taken and self.catalogue.has_rowid(table)), None)

    def _whole(self, table: str) -> str:
        if table == "sqlite_sequence":
            return "SELECT * FROM main.sqlite_sequence ORDER BY name"
        if rowid := self._rowid(table):
            return f"SELECT {rowid}, * FROM main.{quote(table)} ORDER BY 1"
        key = sorted((field.key, quote(field.name)) for field in self.catalogue.fields(table) if field.key)
        return f"SELECT * FROM main.{quote(table)} ORDER BY {', '.join(name for _, name in key) or 'NULL'}"

    def _vectors(self, table: Entry, where: str = "") -> str:
        """By key, since a vec0 table's own order is that of its storage."""
        key = quote(self.catalogue.fields(table.name)[0].name)
        return (
            f"SELECT v.* FROM main.{quote(table.name + '_rowids')} r CROSS JOIN main.{quote(table.name)} v"
            f" ON v.{key} = coalesce(r.id, r.rowid) {where} ORDER BY r.id, r.rowid"
        )

    def _terms(self, table: Entry, mutant: Session) -> str:
        name = f"temp.{quote('gameable_terms_' + table.name)}"
        for session in (self._baseline, mutant):
            session.db.execute(
                f"CREATE VIRTUAL TABLE IF NOT EXISTS {name} USING fts5vocab(main, {quote(table.name)}, instance)"
            )
        return f"SELECT * FROM {name}"
