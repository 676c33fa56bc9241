"""Copies a slice of a DuckDB file into a new one."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from graphlib import CycleError, TopologicalSorter
from io import FileIO
from pathlib import Path
from typing import Any

import duckdb

from gameable._engines.duckdb import catalogue
from gameable._engines.duckdb.session import connect
from gameable._engines.local import FileSettings
from gameable._engines.slicing import SliceSource, choose_rows
from gameable._model.project import Config
from hypothesis_ddl.dialects.duckdb.syntax import identifier, literal, name_and_ref
from hypothesis_ddl.profile.relations import refs
from hypothesis_ddl.schema.model import Table

_ORIGINAL = "gameable_original"
_SCHEME = "gameable"
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM)
# The copy's tables were made parents first.
_TABLES = "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = ? ORDER BY table_oid"
_TRIGGERS = "SELECT sql FROM duckdb_triggers() WHERE database_name = ? ORDER BY trigger_oid"


def unlocked_files(files: Mapping[str, Path], check: Callable[[], None]) -> Any:
    """A read-only file system that holds these files by name, and calls `check` before it returns any bytes.

    DuckDB locks every local file that it opens, which would shut out the user's writers. It locks none of these.
    """
    from fsspec import AbstractFileSystem

    class CheckedFile(FileIO):
        def read(self, size: int | None = -1, /) -> bytes:
            data = super().read(size)
            check()
            return data

    class UnlockedFiles(AbstractFileSystem):  # type: ignore[misc]
        protocol, cachable = _SCHEME, False

        def info(self, path: str, **_: object) -> dict[str, object]:
            return {"name": path, "type": "file", "size": self._file(path).stat().st_size}

        def modified(self, path: str) -> datetime:
            return datetime.fromtimestamp(self._file(path).stat().st_mtime, UTC)

        def _open(self, path: str, **_: object) -> FileIO:
            return CheckedFile(self._file(path))

        def _file(self, path: str) -> Path:
            if (name := self._strip_protocol(path)) not in files:
                raise FileNotFoundError(name)
            return files[name]

    return UnlockedFiles()


def copy_slice(
    source: str, copy: Path, config: Config, settings: FileSettings, file_system: Any = None
) -> dict[str, int]:
    """Write a slice of the file `source` to the new file `copy`, and count the rows of each cut table.

    Where none is cut, no rows are written. With `file_system`, the source is a name in that.
    """
    with _remembering_interrupts(), closing(connect(copy, settings)) as db:
        if file_system:
            db.register_filesystem(file_system)
            source = f"{_SCHEME}://{source}"
        ((name,),) = db.execute("SELECT current_database()").fetchall()
        db.execute(f"SET enable_progress_bar = false; ATTACH {literal(source)} AS {_ORIGINAL} (TYPE duckdb, READ_ONLY)")
        db.execute(f"COPY FROM DATABASE {_ORIGINAL} TO {identifier(name)} (SCHEMA)")
        original = _DuckdbSliceSource(db)
        if kept := choose_rows(original, config):
            for path in db.execute(_TABLES, [name]).fetchall():
                original.copy_rows(*name_and_ref(path), kept)
            # COPY leaves them out, which keeps them from firing for the copied rows.
            for (trigger,) in db.execute(_TRIGGERS, [_ORIGINAL]).fetchall():
                db.execute(trigger)
        return {table: len(ids) for table, ids in kept.items()}


@contextmanager
def _remembering_interrupts() -> Iterator[None]:
    """End the block with whatever a signal's handler raised in it, even if that was caught on the way.

    A handler may run inside the file system. DuckDB then reports a failure to read, and fsspec a missing file.
    """
    raised: list[BaseException] = []

    def remember(handler: Callable[..., object], *arguments: object) -> None:
        try:
            handler(*arguments)
        except BaseException as error:
            raised.append(error)
            raise

    try:
        with ExitStack() as restoring:
            for number in _INTERRUPTS if threading.current_thread() is threading.main_thread() else ():
                if callable(handler := signal.getsignal(number)):
                    restoring.callback(signal.signal, number, handler)
                    signal.signal(number, partial(remember, handler))
            yield
    finally:
        if raised:
            raise raised[0] from None


class _DuckdbSliceSource(SliceSource[int]):
    """The attached original, on a connection to a copy that has its schema. A row's id is its rowid."""

    columnar = True

    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self._db = db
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
            self._db.execute(f"INSERT INTO {ref} FROM {_ORIGINAL}.{ref}")
            return
        columns = ", ".join(column.ref for column in table.columns if not column.generated)
        for ids in self._parents_first(table, kept.get(name)):
            order = "" if ids is None else "ORDER BY rowid"
            self._db.execute(f"INSERT INTO {ref} ({columns}) {self.select(table, columns, ids)} {order}")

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
