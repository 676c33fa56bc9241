"""Opens a connection that has the run's clock, the extensions and functions of the `sqlite3` program, and limits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import apsw

from gameable._engines.base import Cell
from gameable._engines.local import FileSettings
from gameable._engines.sandbox import StatementTimer
from gameable._model.errors import CouldNotVerify

HEAP_BYTES = 256_000_000
_LOOKASIDE = (512, 4000)
"""The size and the number of the slots from which a connection takes its small allocations."""
_SHELL_EXTENSIONS = ("regexp", "shathree", "decimal", "ieee754", "uint")
_VALUE_BYTES = 100_000_000
_UNIX_EPOCH_IN_JULIAN_MS = 210_866_760_000_000


class Watchdog(StatementTimer):
    """A progress handler. While it is armed, it stops a statement that runs out of time or memory."""

    ceiling: int | None = None
    """The most memory that SQLite may hold."""
    fired = False

    def __call__(self) -> bool:
        stop = self.expired() or (self.ceiling is not None and apsw.memory_used() > self.ceiling)
        self.fired |= stop
        return stop

    def arm(self) -> None:
        self.fired = False
        super().arm()


class _StoppedClock(apsw.VFS):
    """SQLite asks its VFS for the time, so this pins 'now' in defaults, triggers and views too."""

    def __init__(self, now: datetime, base: str) -> None:
        elapsed = now.astimezone(UTC) - datetime(1970, 1, 1, tzinfo=UTC)
        julian_ms = _UNIX_EPOCH_IN_JULIAN_MS + elapsed // timedelta(milliseconds=1)
        self.name = f"gameable-{base}-{julian_ms}"
        # No Python code runs in the call, so Ctrl-C cannot land in it and turn the time into NULL.
        self.xCurrentTimeInt64 = partial(int, julian_ms)  # type: ignore[method-assign]
        super().__init__(self.name, base=base)


_stopped_clock = cache(_StoppedClock)


@cache
def widen_lookaside() -> None:
    """Give later connections more slots. Cached probes fill SQLite's usual few, and each value then costs a malloc.

    SQLite takes the setting only while it is shut down, which it refuses while this process has any connection.
    """
    # The system's own SQLite may have connections of other libraries, which apsw cannot see.
    if not apsw.using_amalgamation:
        return
    with suppress(apsw.MisuseError):
        apsw.shutdown()
        try:
            apsw.config(apsw.SQLITE_CONFIG_LOOKASIDE, *_LOOKASIDE)
        finally:
            apsw.initialize()


def connect(path: Path, settings: FileSettings, options: str, vfs: str = "") -> apsw.Connection:
    """Open an existing file. `options` are those of SQLite's URIs, such as `mode=ro`."""
    apsw.hard_heap_limit(HEAP_BYTES)
    db = open_plain(path, options, _stopped_clock(settings.now, vfs).name)
    try:
        db.limit(apsw.SQLITE_LIMIT_LENGTH, _VALUE_BYTES)
        db.config(apsw.SQLITE_DBCONFIG_ENABLE_FKEY, 0)
        db.config(apsw.SQLITE_DBCONFIG_DQS_DDL, 1)
        GENERATE_SERIES.register(db, "generate_series")
        _load(db, (*_bundled(), *settings.extensions))
    except BaseException:
        db.close()
        raise
    return db


def open_plain(path: Path, options: str, vfs: str | None = None) -> apsw.Connection:
    """Open an existing file without the run's clock, extensions or limits."""
    flags = apsw.SQLITE_OPEN_URI | apsw.SQLITE_OPEN_READWRITE
    db = apsw.Connection(f"{path.as_uri()}?{options}", flags=flags, vfs=vfs)
    # Otherwise even a reader, when it is the last to close, tries to fold the WAL into the file.
    db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, db.readonly("main"))
    return db


@cache
def _bundled() -> tuple[str, ...]:
    """The paths of sqlite-vec and of the sqlite3 program's REGEXP, sha3() and the like, where they exist.

    They are found without importing their Python side, which for sqlite-vec would import numpy.
    """
    found: list[Path] = []
    for package, pattern in (
        ("sqlite_vec", "vec0.*"),
        *(("apsw", f"sqlite_extra_binaries/{name}.*") for name in _SHELL_EXTENSIONS),
    ):
        if (spec := find_spec(package)) and spec.origin:
            found += Path(spec.origin).parent.glob(pattern)
    return tuple(map(str, found))


def _load(db: apsw.Connection, extensions: tuple[str, ...]) -> None:
    db.enable_load_extension(True)
    for extension in extensions:
        try:
            db.load_extension(extension)
        except apsw.ExtensionLoadingError as error:
            raise CouldNotVerify(f"could not load the SQLite extension {extension}: {error}") from error
    db.enable_load_extension(False)


@dataclass
class TableFunction:
    """A function with one result column, as both module and table of apsw's virtual table protocol.

    apsw.ext has these too, but lets SQLite call one without an argument that comes from a joined table, so that
    `FROM t, generate_series(1, t.n)` gives wrong rows.
    """

    column: str
    parameters: tuple[str, ...]
    values: Callable[..., Iterable[Cell]]

    def register(self, db: apsw.Connection, name: str) -> None:
        module: Any = self
        db.create_module(name, module, use_bestindex_object=True, eponymous_only=True, read_only=True)

    def Connect(self, db: apsw.Connection, *_: object) -> tuple[str, TableFunction]:
        db.vtab_config(apsw.SQLITE_VTAB_INNOCUOUS)
        return f"CREATE TABLE x({self.column}{''.join(f', {name} HIDDEN' for name in self.parameters)})", self

    def BestIndexObject(self, plan: apsw.IndexInfo) -> bool:
        wanted, given = set(), {}
        for i in range(plan.nConstraint):
            column = plan.get_aConstraint_iColumn(i)
            if column > 0 and plan.get_aConstraint_op(i) == apsw.SQLITE_INDEX_CONSTRAINT_EQ:
                wanted.add(self.parameters[column - 1])
                if plan.get_aConstraint_usable(i):
                    given[self.parameters[column - 1]] = i
        for position, i in enumerate(given.values(), 1):
            plan.set_aConstraintUsage_argvIndex(i, position)
            plan.set_aConstraintUsage_omit(i, True)
        plan.idxStr = " ".join(given)
        plan.estimatedCost = 1
        return wanted == given.keys()

    def Open(self) -> _FunctionCursor:
        return _FunctionCursor(self)

    def Disconnect(self) -> None:
        """It holds nothing to release."""


class _FunctionCursor:
    def __init__(self, function: TableFunction) -> None:
        self._function = function

    def Filter(self, _: int, names: str | None, arguments: Sequence[Cell]) -> None:
        self._given = dict(zip((names or "").split(), arguments, strict=True))
        self._rows: Iterator[tuple[int, Cell]] = enumerate(self._function.values(**self._given), 1)
        self.Next()

    def Next(self) -> None:
        self._rowid, self._value = next(self._rows, (0, None))

    def Eof(self) -> bool:
        return not self._rowid

    def Column(self, column: int) -> Cell:
        return self._given.get(self._function.parameters[column - 1]) if column else self._value

    def Rowid(self) -> int:
        return self._rowid

    def Close(self) -> None:
        """It holds nothing to release."""


def _series(**given: Cell) -> range:
    if "start" not in given:
        raise ValueError('first argument to "generate_series()" missing or unusable')
    if None in given.values():
        return range(0)
    start, stop, step = map(_integer, (given["start"], given.get("stop", 0xFFFFFFFF), given.get("step", 1)))
    return range(start, stop + (-1 if step < 0 else 1), step or 1)


def _integer(cell: Cell) -> int:
    try:
        return cell if isinstance(cell, int) else int(float(cell or 0))
    except (ValueError, OverflowError):
        return 0


GENERATE_SERIES = TableFunction("value", ("start", "stop", "step"), _series)
