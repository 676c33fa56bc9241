"""Opening a connection that has the run's clock, the extensions, and bounded memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from importlib.util import find_spec
from math import inf
from pathlib import Path
from time import monotonic

import apsw

from gameable._engines.sandbox import seconds_left
from gameable._engines.sqlite.functions import GENERATE_SERIES
from gameable._model.errors import CouldNotVerify

HEAP_BYTES = 256_000_000
_SHELL_EXTENSIONS = ("regexp", "shathree", "decimal", "ieee754", "uint")
_VALUE_BYTES = 100_000_000
_UNIX_EPOCH_IN_JULIAN_MS = 210_866_760_000_000


@dataclass(frozen=True)
class Settings:
    """What all connections of a run share."""

    now: datetime
    root: Path
    timeout: float
    extensions: tuple[str, ...] = ()


class Watchdog:
    """A progress handler. While it is armed, it stops a statement that runs out of time or memory."""

    def __init__(self, timeout: float, deadline: Callable[[], float | None] = lambda: None) -> None:
        self.timeout = timeout
        self.ceiling: int | None = None
        """The most memory that SQLite may hold."""
        self.fired = False
        self._deadline = deadline
        self._until = inf

    def __call__(self) -> bool:
        stop = self.expired() or (self.ceiling is not None and apsw.memory_used() > self.ceiling)
        self.fired |= stop
        return stop

    def arm(self) -> None:
        """Start the time of one statement."""
        self.fired = False
        self._until = self.allowance() + monotonic()

    def disarm(self) -> None:
        self._until = inf

    def expired(self) -> bool:
        """A deadline that is set while the statement runs counts too."""
        return self._until != inf and monotonic() > min(self._until, self._deadline() or inf)

    def allowance(self) -> float:
        return seconds_left(self.timeout, self._deadline())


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


def connect(path: Path, settings: Settings, options: str, vfs: str = "") -> apsw.Connection:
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
    flags = apsw.SQLITE_OPEN_URI | apsw.SQLITE_OPEN_READWRITE
    db = apsw.Connection(f"{path.as_uri()}?{options}", flags=flags, vfs=vfs)
    # Otherwise even a reader, when it is the last to close, tries to fold the WAL into the file.
    db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, db.readonly("main"))
    return db


@cache
def _bundled() -> tuple[str, ...]:
    """sqlite-vec and the sqlite3 program's own REGEXP, sha3() and the like, where this platform has them.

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
