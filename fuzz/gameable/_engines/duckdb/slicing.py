"""Copies a slice of a DuckDB file into a new one."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import duckdb

from gameable._engines.duckdb import catalogue
from gameable._engines.duckdb.naming import CatalogueNamer
from gameable._engines.duckdb.session import connect
from gameable._engines.local import FileSettings
from gameable._engines.slicing import SliceSource, choose_rows
from gameable._model.project import Config
from hypothesis_ddl.dialects.duckdb.syntax import identifier, literal, name_and_ref
from hypothesis_ddl.profile.relations import refs
from hypothesis_ddl.schema.model import Table

_ORIGINAL = "gameable_original"
# The copy's tables were made parents first.
_TABLES = "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = ? ORDER BY table_oid"
_TRIGGERS = "SELECT sql FROM duckdb_triggers() WHERE database_name = ? ORDER BY trigger_oid"


def copy_slice(source: Path, copy: Path, config: Config, settings: FileSettings) -> dict[str, int]:
    """Write a slice of the private file `source` to the new file `copy`, and count the rows of each cut table.

    Where none is cut, no rows are written.
    """
    with closing(connect(copy, settings)) as db:
        ((name,),) = db.execute("SELECT current_database()").fetchall()
        db.execute("SET enable_progress_bar = false")
        db.execute(f"ATTACH {literal(str(source))} AS {_ORIGINAL} (TYPE duckdb, READ_ONLY)")
        db.execute(f"COPY FROM DATABASE {_ORIGINAL} TO {identifier(name)} (SCHEMA)")
        original = _DuckdbSliceSource(db)
        if kept := choose_rows(original, config):
            for path in db.execute(_TABLES, [name]).fetchall():
                original.copy_rows(*name_and_ref(path), kept)
            # COPY leaves them out, which keeps them from firing for the copied rows.
            for (trigger,) in db.execute(_TRIGGERS, [_ORIGINAL]).fetchall():
                db.execute(trigger)
        return {table: len(ids) for table, ids in kept.items()}


class _DuckdbSliceSource(SliceSource[int]):
    """The attached original, on a connection to a copy that has its schema. A row's id is its rowid."""

    columnar = True

    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self._db = db
        self._unambiguous = CatalogueNamer.read(db).qualify
        self.schema = catalogue.model(db.execute(catalogue.DDL).fetchall())

    def can_cut(self, table: Table) -> bool:
        return not _hides_rowid(table)

    def ids(self, table: Table, clauses: str) -> set[int]:
        rows = self._db.execute(f"SELECT rowid FROM {_ORIGINAL}.{table.ref} {clauses}").fetchall()
        return {rowid for (rowid,) in rows}

    def select(self, table: Table, columns: str, ids: Collection[int] | None) -> str:
        query = f"SELECT {columns} FROM {_ORIGINAL}.{table.ref}"
        if ids is None:
            return query
        # One string is far quicker to parse than a list of numbers.
        return f"{query} WHERE rowid IN (SELECT try_cast(unnest(split('{','.join(map(str, ids))}', ',')) AS BIGINT))"

    def stored_last(self, table: Table, count: int) -> set[int]:
        """Sorting all rowids would scan the table, so a window at its end is widened until it has enough rows."""
        ((last,),) = self._db.execute(f"SELECT max(rowid) FROM {_ORIGINAL}.{table.ref}").fetchall()
        width, found = count, set[int]()
        while len(found) < count and width <= 4 * (last + 1):
            found = self.ids(table, f"WHERE rowid > {last - width} ORDER BY rowid DESC LIMIT {count}")
            width *= 4
        return found

    def copy_rows(self, name: str, ref: str, kept: Mapping[str, set[int]]) -> None:
        """Fill one table of the copy: with its rows in `kept`, or with all where it is not cut."""
        if (table := self.schema.table(name)) is None:
            self._db.execute(self._unambiguous(f"INSERT INTO {ref} FROM {_ORIGINAL}.{ref}"))
            return
        columns = ", ".join(column.ref for column in table.columns if not column.generated)
        for ids in self._parents_first(table, kept.get(name)):
            order = "" if ids is None else "ORDER BY rowid"
            insert = self._unambiguous(f"INSERT INTO {ref} ({columns})")
            self._db.execute(f"{insert} {self.select(table, columns, ids)} {order}")

    def _parents_first(self, table: Table, ids: set[int] | None) -> Iterator[Collection[int] | None]:
        """The rows in batches, because DuckDB refuses a row whose parent is inserted by the same statement."""
        keys = [key for key in table.foreign_keys if key.parent == table.name]
        if not keys or _hides_rowid(table):
            yield ids
            return
        order = TopologicalSorter[int](dict.fromkeys(self.ids(table, "") if ids is None else ids, ()))
        rows = self.select(table, "rowid, *", ids)
        for key in keys:
            pairs = zip(refs(table, key.columns), refs(table, key.parent_columns), strict=True)
            on = " AND ".join(f"child.{own} = parent.{theirs}" for own, theirs in pairs)
            links = f"SELECT child.rowid, parent.rowid FROM ({rows}) child JOIN ({rows}) parent ON {on}"
            for child, parent in self._db.execute(links).fetchall():
                order.add(child, parent)
        try:
            order.prepare()
        except CycleError:
            raise duckdb.ConstraintException(f"rows of {table.name} are their own ancestors") from None
        while batch := order.get_ready():
            yield batch
            order.done(*batch)


def _hides_rowid(table: Table) -> bool:
    return any(column.name.lower() == "rowid" for column in table.columns)
