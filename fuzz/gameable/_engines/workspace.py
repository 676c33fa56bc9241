"""The private folder in which a run keeps its throwaway files, and copies within it."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gameable._model.errors import CouldNotVerify

_PREFIX = "gameable-run-"
_MARK = ".gameable-workspace"
_ADVICE = "Make room, or set TMPDIR to another folder."
_FULL_DISK = re.compile(r"No space left on device|Disk quota exceeded|disk is full|failed to offload data block")
"""How the system, SQLite and DuckDB say it, also in the output of another program."""


@contextmanager
def workspace(parent: Path | None = None) -> Iterator[Path]:
    """A new folder that is gone when the block ends, however it ends. Those of killed runs are swept first.

    A run holds a lock on its folder, which the kernel releases when the run dies. The mark is written under that
    lock, so a folder that is marked and unlocked is ours and stale.
    """
    try:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).resolve()
    except OSError as error:
        raise CouldNotVerify(f"could not make a temporary folder: {error.strerror}. {_ADVICE}") from error
    lock = os.open(folder, os.O_RDONLY)
    try:
        # Where the file system has no locks the folder stays unmarked, and no other run sweeps it.
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
            (folder / _MARK).touch()
        for other in folder.parent.glob(f"{_PREFIX}*"):
            _sweep(other)
        yield folder
    finally:
        try:
            _remove(folder)
        except KeyboardInterrupt:
            _remove(folder)
            raise
        finally:
            os.close(lock)


def _sweep(folder: Path) -> None:
    with suppress(OSError):
        lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            if os.fstat(lock).st_uid == os.getuid() and (folder / _MARK).exists():
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove(folder)
        finally:
            os.close(lock)


def _remove(folder: Path) -> None:
    """Remove the mark last, so that a later run finishes the job if this one is killed or cannot remove everything."""
    with suppress(OSError):
        for entry in set(folder.iterdir()) - {folder / _MARK}:
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry, ignore_errors=True)
            else:
                entry.unlink()
        if set(folder.iterdir()) <= {folder / _MARK}:
            shutil.rmtree(folder)


def tells_of_full_disk(message: str) -> bool:
    return bool(_FULL_DISK.search(message))


def with_advice_on_full_disk(message: str) -> str:
    """An error on a throwaway file, followed by what to do if it tells of a full disk."""
    return f"{message.rstrip('.')}. {_ADVICE}" if tells_of_full_disk(message) else message


def need_space(folder: Path, size: int) -> None:
    """Raise CouldNotVerify unless `size` more bytes fit in `folder`."""
    free = shutil.disk_usage(folder).free
    if free < size:
        raise CouldNotVerify(
            f"a throwaway copy needs {size / 1e6:,.1f} MB in {folder}, which has {free / 1e6:,.1f} MB free. {_ADVICE}"
        )


def copy_file(file: Path, copy: Path) -> None:
    need_space(copy.parent, file.stat().st_size)
    shutil.copyfile(file, copy)


@contextmanager
def place_in(folder: Path, name: str) -> Iterator[Path]:
    """A path in a new folder inside `folder`, which is removed with whatever was put there."""
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as own:
        yield Path(own, name)


@contextmanager
def private_copy(file: Path) -> Iterator[Path]:
    """A copy of a throwaway file under the same name, which lasts as long as the block."""
    with place_in(file.parent, file.name) as copy:
        copy_file(file, copy)
        yield copy
