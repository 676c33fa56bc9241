"""Real, committed copies of a throwaway database."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gameable._targets.sqlite.connection import Settings
from gameable._targets.sqlite.session import Session
from gameable._targets.sqlite.watchdog import Watchdog
from gameable._targets.workspace import need_space

CACHE_KIB = 32_000


def copy_file(file: Path, copy: Path) -> None:
    need_space(copy.parent, file.stat().st_size)
    shutil.copyfile(file, copy)


@contextmanager
def private_copy(file: Path) -> Iterator[Path]:
    """A copy in a folder of its own, which goes with whatever else was put there."""
    with tempfile.TemporaryDirectory(dir=file.parent, ignore_cleanup_errors=True) as folder:
        copy = Path(folder, "substrate.db")
        copy_file(file, copy)
        yield copy


def open_writable(copy: Path, settings: Settings, watchdog: Watchdog | None = None) -> Session:
    """For a file that need not survive a crash, and that a runaway script must not let fill the disk."""
    session = Session(copy, settings, "mode=rw", watchdog)
    try:
        room = copy.stat().st_size + shutil.disk_usage(copy.parent).free // 2
        session.db.execute(
            f"PRAGMA synchronous = OFF; PRAGMA cache_size = -{CACHE_KIB};"
            f"PRAGMA max_page_count = {min(room // session.db.pragma('page_size') + 1, 2**31)}"
        ).fetchall()
    except BaseException:
        session.close()
        raise
    return session
