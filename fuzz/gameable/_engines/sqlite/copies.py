"""Real, committed copies of a throwaway database."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import apsw

from gameable._engines.sqlite.connection import Settings
from gameable._engines.sqlite.rules import Unfaithful
from gameable._engines.sqlite.session import Session
from gameable._engines.sqlite.watchdog import Watchdog
from gameable._engines.workspace import need_space

CACHE_KIB = 32_000


def copy_file(file: Path, copy: Path) -> None:
    need_space(copy.parent, file.stat().st_size)
    shutil.copyfile(file, copy)


@contextmanager
def private_copy(file: Path) -> Iterator[Path]:
    """A copy in a folder of its own, which goes with whatever else was put there."""
    with _place_beside(file) as copy:
        copy_file(file, copy)
        yield copy


@contextmanager
def private_log(file: Path) -> Iterator[Path]:
    """As good as a copy for `open_logged`, at no cost: another name for the file, with a write-ahead log of its own.

    SQLite commits to any log that it finds beside a file, and only a checkpoint would write the file itself.
    """
    with _place_beside(file) as link:
        try:
            os.link(file, link)
        except OSError:
            raise Unfaithful from None
        link.with_name(f"{link.name}-wal").write_bytes(b"\0")  # An empty one would be overlooked.
        yield link


@contextmanager
def _place_beside(file: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=file.parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder, "substrate.db")


def open_logged(link: Path, settings: Settings, watchdog: Watchdog | None = None) -> Session:
    """One connection at a time, for Role.LOGGED. It takes no locks, which every name of the file would share."""
    session = Session(link, settings, "mode=rw", watchdog, "unix-none")
    try:
        session.db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        session.db.wal_autocheckpoint(0)
        session.db.execute("PRAGMA locking_mode = EXCLUSIVE").fetchall()  # The log's index then stays in memory.
        if session.db.execute("PRAGMA journal_mode").fetchall() != [("wal",)]:
            raise Unfaithful
        _bound(session, link)
    except BaseException:
        session.close()
        raise
    return session


def open_writable(copy: Path, settings: Settings, watchdog: Watchdog | None = None) -> Session:
    session = Session(copy, settings, "mode=rw", watchdog)
    try:
        _bound(session, copy)
    except BaseException:
        session.close()
        raise
    return session


def _bound(session: Session, file: Path) -> None:
    """The file need not survive a crash, and a runaway script must not let it fill the disk."""
    room = file.stat().st_size + shutil.disk_usage(file.parent).free // 2
    session.db.execute(
        f"PRAGMA synchronous = OFF; PRAGMA cache_size = -{CACHE_KIB};"
        f"PRAGMA max_page_count = {min(room // session.db.pragma('page_size') + 1, 2**31)}"
    ).fetchall()
