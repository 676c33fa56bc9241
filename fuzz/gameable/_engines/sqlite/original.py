"""Reading a user's own file, without changing a byte of it or leaving a file beside it."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import apsw

from gameable._engines.sqlite.connection import open_plain
from gameable._engines.workspace import copy_file, need_space, workspace
from gameable._model.errors import CouldNotVerify

T = TypeVar("T")

HOT_JOURNAL = "a writer died in mid-transaction. Open it once with write access, and SQLite rolls that back"
_MAGIC = b"SQLite format 3\0"
_WAL_VERSIONS = slice(18, 20)
_TRIES = 3
_MTIME_TICK = 0.02
_PAGES_PER_STEP = 4096
_BYTES_PER_READ = 2**20


def is_wal(path: Path) -> bool:
    """Whether the database is in WAL mode. Raises CouldNotVerify unless the file is a SQLite database, or empty."""
    if not path.is_file():
        raise CouldNotVerify(f"{path} is not a file" if path.exists() else f"there is no database at {path}")
    try:
        # Through SQLite, because closing a descriptor of our own would drop this process's locks on the file.
        with closing(open_plain(path, "mode=ro&immutable=1")) as db:
            header = db.read("main", 0, 0, _WAL_VERSIONS.stop)[1]
    except apsw.Error as error:
        raise CouldNotVerify(f"could not read {path}: {error}") from error
    if not header.startswith(_MAGIC) and path.stat().st_size:
        raise CouldNotVerify(f"{path} is not a SQLite database")
    return header[_WAL_VERSIONS] == b"\2\2"


def set_wal(copy: Path, wal: bool) -> None:
    """Switch the journal mode of a closed, throwaway file, as PRAGMA journal_mode would."""
    if copy.stat().st_size:
        with copy.open("r+b") as file:
            file.seek(_WAL_VERSIONS.start)
            file.write(b"\2\2" if wal else b"\1\1")


def read_original(path: Path, read: Callable[[Path, str], T]) -> T:
    """Call `read` with a file and the options to open it with, again until it has seen one consistent state.

    Even a read-only open of a WAL database creates its -wal and -shm files, which are missing when no program has it
    open. So it is then read without locks, and the result counts only if no program opened it meanwhile.
    """
    path = path.resolve()
    log, index = (path.with_name(path.name + suffix) for suffix in ("-wal", "-shm"))
    try:
        for _ in range(_TRIES):
            if not is_wal(path) or (log.exists() and index.exists()):
                break
            before = _stamps(path, log, index)
            if abs(time.time() - path.stat().st_mtime) < _MTIME_TICK:
                time.sleep(_MTIME_TICK)  # So that any later write shows in the time stamp.
            try:
                result = _read_copy(path, log, read) if log.exists() else read(path, "mode=ro&immutable=1")
            except (apsw.Error, OSError):
                if before == _stamps(path, log, index):
                    raise
            else:
                if before == _stamps(path, log, index):
                    return result
        return read(path, "mode=ro")
    except (apsw.Error, OSError, MemoryError) as error:
        hot = getattr(error, "extendedresult", 0) == apsw.SQLITE_READONLY_ROLLBACK
        raise CouldNotVerify(f"could not read {path}: {HOT_JOURNAL if hot else error}") from error


def _stamps(*paths: Path) -> list[tuple[int, int, int] | None]:
    def stamp(path: Path) -> tuple[int, int, int] | None:
        try:
            status = path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    return list(map(stamp, paths))


def _read_copy(path: Path, log: Path, read: Callable[[Path, str], T]) -> T:
    """Read a copy, because a -wal file without its -shm can only be read by creating one."""
    with workspace() as folder:
        for file in (path, log):
            copy_file(file, folder / file.name)
        return read(folder / path.name, "mode=ro")


def begin_reading(db: apsw.Connection, timeout: float) -> int:
    """Start a read transaction, and return the size of the database in bytes.

    A lock is waited for in Python, so that Ctrl-C ends the wait.
    """
    since = 0.0

    def busy(tries: int) -> bool:
        nonlocal since
        if not tries:
            since = time.monotonic()
        time.sleep(0.005)
        return time.monotonic() - since < timeout

    db.set_busy_handler(busy)
    db.execute("BEGIN; SELECT count(*) FROM sqlite_master").fetchall()
    size = int(db.pragma("page_count") * db.pragma("page_size"))
    # SQLite would read the missing end of the last page as zeros.
    if not _uses_log(db) and Path(db.filename).stat().st_size < size:
        raise apsw.CorruptError("the file is cut short")
    return size


def _uses_log(db: apsw.Connection) -> bool:
    return bool(db.execute("PRAGMA journal_mode").fetchall() == [("wal",)])


def snapshot(path: Path, copy: Path, timeout: float) -> None:
    """Write one committed state of `path`, its live WAL included, to the new file `copy`."""

    def take(file: Path, options: str) -> None:
        copy.unlink(missing_ok=True)
        with closing(open_plain(file, options)) as source:
            size = begin_reading(source, timeout)
            need_space(copy.parent, size)
            if _uses_log(source):
                _back_up(source, copy)
            else:
                _copy_bytes(source, copy, size)

    read_original(path, take)


def _back_up(source: apsw.Connection, copy: Path) -> None:
    copy.touch()
    with closing(open_plain(copy, "mode=rw")) as target:
        target.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = 20").fetchall()
        with target.backup("main", source, "main") as backup:
            while not backup.step(_PAGES_PER_STEP):
                pass


def _copy_bytes(source: apsw.Connection, copy: Path, size: int) -> None:
    """Copy the file byte for byte, in a quarter of the backup API's time. It must have no log in use."""
    with copy.open("wb") as file:
        for offset in range(0, size, _BYTES_PER_READ):
            file.write(source.read("main", 0, offset, min(_BYTES_PER_READ, size - offset))[1])
