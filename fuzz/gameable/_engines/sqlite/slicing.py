"""Copying a slice of a SQLite file."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import closing
from pathlib import Path

import apsw

from gameable._engines.base import Row
from gameable._engines.local import FileSettings, slice_failure
from gameable._engines.slicing import SliceSource, choose_rows
from gameable._engines.sqlite.catalogue import Catalogue
from gameable._engines.sqlite.connection import connect
from gameable._engines.sqlite.original import begin_reading, is_wal, read_original, set_wal
from gameable._engines.sqlite.session import CACHE_KIB
from gameable._model.project import Config
from hypothesis_ddl.dialects.sqlite.syntax import identifier
from hypothesis_ddl.schema.model import Storage, Table

_HEADER = ("encoding", "page_size", "auto_vacuum", "user_version", "application_id")
_VECTOR_MARKS = {"bit": "vec_bit", "int8": "vec_int8"}
_STEPS = 100_000
"""SQLite instructions between two chances for Ctrl-C and the end of the budget."""


def copy_slice(original: Path, copy: Path, config: Config, settings: FileSettings) -> dict[str, int]:
    """Write a slice to the new file `copy`, and count the rows of each cut table. Where none is cut, write nothing."""

    def take(file: Path, options: str) -> dict[str, int]:
        copy.unlink(missing_ok=True)
        with closing(connect(file, settings, options)) as db:
            db.set_progress_handler(lambda: False, _STEPS)
            db.pragma("cache_size", -CACHE_KIB)
            begin_reading(db, settings.timeout)
            reader = _SqliteSliceSource(db)
            if kept := choose_rows(reader, config):
                try:
                    _Copier(reader, kept).write(copy, settings)
                except (apsw.SQLError, apsw.FullError) as error:
                    raise slice_failure(original, str(error)) from error
            return {name: len(ids) for name, ids in kept.items()}

    if rows := read_original(original, take):
        set_wal(copy, is_wal(original))
    return rows


class _SqliteSliceSource(SliceSource[Row]):
    """A row's id is its rowid, or its primary key where it has none."""

    def __init__(self, db: apsw.Connection) -> None:
        self.db = db
        self.catalogue = Catalogue(db)
        self.schema = self.catalogue.schema()

    def can_cut(self, table: Table) -> bool:
        return table.storage is not Storage.VIRTUAL and table.content is None

    def ids(self, table: Table, clauses: str) -> set[Row]:
        return set(self.db.execute(f"SELECT {', '.join(self.key(table.name))} FROM main.{table.ref} {clauses}"))

    def select(self, table: Table, columns: str, ids: Collection[Row] | None) -> str:
        query = f"SELECT {columns} FROM main.{table.ref}"
        if ids is None:
            return query
        key = self.key(table.name)
        slots = [f"k{place}" for place in range(len(key))]
        held = f"temp.gameable_ids_{len(key)}"
        self.db.execute(f"CREATE TABLE IF NOT EXISTS {held} ({', '.join(slots)}); DELETE FROM {held}")
        self.db.executemany(f"INSERT INTO {held} VALUES ({', '.join('?' * len(key))})", ids)
        return f"{query} WHERE ({', '.join(key)}) IN (SELECT * FROM {held})"

    def stored_last(self, table: Table, count: int) -> set[Row]:
        return self.ids(table, f"ORDER BY {' DESC, '.join(self.key(table.name))} DESC LIMIT {count}")

    def key(self, name: str) -> list[str]:
        table, fields = self.schema.table(name), self.catalogue.fields(name)
        if table and table.storage is Storage.VECTOR:
            return list(table.row_key)
        if rowid := self.catalogue.rowid_name(name):
            return [rowid]
        return [identifier(field.name) for field in sorted(fields, key=lambda field: field.key) if field.key]


class _Copier:
    """Writes a slice. A virtual table that loses rows is filled anew, and any other is copied by its shadow tables."""

    def __init__(self, reader: _SqliteSliceSource, kept: Mapping[str, set[Row]]) -> None:
        self._reader, self._db, self._kept = reader, reader.db, kept
        self._catalogue, schema = reader.catalogue, reader.schema
        views = {view.name for view in schema.views}
        self._indexes = [table for table in schema.tables if table.content in kept or table.content in views]
        """The search tables whose content is kept elsewhere, and loses rows."""
        self._refilled = {table.name for table in self._indexes} | kept.keys()

    def write(self, copy: Path, settings: FileSettings) -> None:
        copy.touch()
        with closing(connect(copy, settings, "mode=rw")) as empty:
            self._create(empty)
        db = self._db
        db.execute("ATTACH ? AS part", (f"{copy.as_uri()}?mode=rw",))
        db.execute(f"PRAGMA part.cache_size = -{CACHE_KIB}; PRAGMA ignore_check_constraints = ON")
        db.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
        for entry in self._catalogue.entries:
            if entry.kind == "table" and self._has_rows(entry.name, entry.module):
                self._fill(entry.name)
        for table in self._indexes:
            self._index(table)
        for name in ("sqlite_sequence", "sqlite_stat1"):
            if name in self._catalogue.relations and db.table_exists("part", name):
                db.execute(f"DELETE FROM part.{name}; INSERT INTO part.{name} SELECT * FROM main.{name}")
        db.execute("COMMIT")

    def _create(self, empty: apsw.Connection) -> None:
        for name in _HEADER:
            empty.pragma(name, self._db.pragma(name))
        empty.execute("PRAGMA synchronous = OFF; PRAGMA writable_schema = ON; BEGIN")
        for entry in self._catalogue.entries:
            if entry.name == "sqlite_stat1":
                empty.execute("ANALYZE sqlite_master")
            elif entry.module and entry.name not in self._refilled:
                empty.execute("INSERT INTO sqlite_master VALUES ('table', ?1, ?1, 0, ?2)", (entry.name, entry.sql))
            elif not entry.name.lower().startswith("sqlite_") and not self._is_remade(entry.name):
                empty.execute(entry.sql)
        empty.execute("COMMIT")

    def _is_remade(self, name: str) -> bool:
        """Whether it is a shadow table that its virtual table makes and fills by itself."""
        owner = self._catalogue.shadows.get(name.lower())
        return owner is not None and owner.name in self._refilled

    def _has_rows(self, name: str, module: str) -> bool:
        if module:
            return name in self._kept
        # A search table keeps its settings in the one that ends in `_config`.
        return not name.lower().startswith("sqlite_") and (not self._is_remade(name) or name.endswith("_config"))

    def _fill(self, name: str) -> None:
        table, ref = self._reader.schema.table(name), identifier(name)
        stored = self._db.execute("SELECT name FROM pragma_table_xinfo(?, 'main') WHERE NOT hidden", (name,))
        columns = list(dict.fromkeys([*self._reader.key(name), *(identifier(str(column)) for (column,) in stored)]))
        marks = {c.ref: _VECTOR_MARKS.get(c.vector.element, "") for c in (table.columns if table else ()) if c.vector}
        values = ", ".join(f"{marks[column]}({column})" if marks.get(column) else column for column in columns)
        if table and name in self._kept:
            rows = self._reader.select(table, values, self._kept[name])
        else:
            rows = f"SELECT {values} FROM main.{ref}"
        verb = "REPLACE" if self._is_remade(name) else "INSERT"
        self._db.execute(f"{verb} INTO part.{ref} ({', '.join(columns)}) {rows}")

    def _index(self, table: Table) -> None:
        """Fill a search table with those rows of the slice that the original's index has."""
        columns = ", ".join(["rowid", *(column.ref for column in table.columns)])
        rows = f"SELECT {columns} FROM part.{table.ref} AS kept"
        if (sizes := f"{table.name}_docsize").lower() in self._catalogue.shadows:
            rows += f" WHERE EXISTS (SELECT 1 FROM main.{identifier(sizes)} WHERE id = kept.rowid)"
        self._db.execute(f"INSERT INTO part.{table.ref} ({columns}) {rows}")
