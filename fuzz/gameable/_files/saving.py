"""Saves edits so that a crash, a full disk or a second run never leaves a file half written."""

from __future__ import annotations

import difflib
import errno
import fcntl
import os
import re
import stat
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gameable._files.text import BOM
from gameable._model.errors import CouldNotVerify, InputError, Location, Problem
from gameable._model.project import Config

_TEMPORARY = ".gameable-{}.tmp"
_PATIENCE_SECONDS = 120
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)

_held: set[tuple[int, Path]] = set()
"""Which thread holds which folder. flock would make a thread wait for itself."""


@dataclass(frozen=True)
class FileEdit:
    """A file's text, with its byte order mark and line ends. `before` is None where there is no file yet."""

    path: Path
    before: str | None
    after: str
    encoding: str = "utf-8"

    @property
    def changed(self) -> bool:
        return self.after != (self.before or "")

    def diff(self) -> str:
        """A unified diff; empty where nothing changes."""
        name = str(Location(self.path))
        old, new = (re.findall(r"[^\n]*\n|[^\n]+", text.lstrip(BOM)) for text in (self.before or "", self.after))
        lines = difflib.unified_diff(old, new, "/dev/null" if self.before is None else name, name)
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


@contextmanager
def editing(config: Config) -> Iterator[None]:
    """Hold this from reading a file to committing its edit, so that two runs take turns."""
    with _locked(config.root):
        for folder in (config.specs, config.mutations, config.witnesses):
            with _locked(folder):
                _remove_temporaries(folder)
        yield


def commit(edits: Sequence[FileEdit]) -> None:
    """Writes every file aside, then renames each into place in the order given.

    A failure to write therefore changes nothing, and a crash between renames leaves the earlier files new and the
    later ones old: put the edit that adds before the one that removes. Ctrl-C waits for the last rename.
    """
    # Through a symbolic link, the file to replace is the one that it points to.
    pending = [(edit, Path(os.path.realpath(edit.path))) for edit in edits if edit.changed]
    if len({target for _, target in pending}) < len(pending):
        raise InputError(Problem("Two of the files to write are one file, through a link.", "Give each its own."))
    with ExitStack() as stack:
        for folder in sorted({target.parent for _, target in pending}):
            with _explained(folder):
                folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_locked(folder))
            _remove_temporaries(folder)
            stack.callback(_remove_temporaries, folder)
        staged = [target.with_name(_TEMPORARY.format(os.urandom(8).hex())) for _, target in pending]
        for temporary, (edit, target) in zip(staged, pending, strict=True):
            with _explained(edit.path):
                _write_like(target, temporary, edit.after.encode(edit.encoding))
        for edit, target in pending:
            _require_unchanged(edit, target)
        try:
            _rename(staged, pending)
        except KeyboardInterrupt:
            _rename(staged, pending)
            raise


def _rename(staged: Sequence[Path], pending: Sequence[tuple[FileEdit, Path]]) -> None:
    """Move into place those of the staged files that are still there."""
    for temporary, (edit, target) in zip(staged, pending, strict=True):
        if temporary.exists():
            with _explained(edit.path):
                temporary.replace(target)
            _sync(target.parent)


@contextmanager
def writing_output(path: Path) -> Iterator[None]:
    """Explain a failure to write a file that an option names: a full disk is CNV, and the rest a wrong call."""
    try:
        yield
    except OSError as error:
        if error.errno in _DISK_FULL:
            raise CouldNotVerify(_cannot_write(path, error)) from None
        advice = "Name a file in a folder that you can write."
        raise InputError(Problem(f"Cannot write {path}: {error.strerror}.", advice)) from None


def save_output(path: Path, text: str) -> None:
    """Replace a report's file in one step, so that a reader finds the whole old one or the whole new one."""
    data, target = text.encode(errors="backslashreplace"), Path(os.path.realpath(path))
    temporary = target.with_name(_TEMPORARY.format(f"output-{os.urandom(8).hex()}"))
    with writing_output(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _sweep_outputs(target.parent)
        try:
            if path.exists() and (not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd"))):
                raise PermissionError(errno.EPERM, "Only a plain file can be replaced")
            _write_like(target, temporary, data)
            temporary.replace(target)
        except OSError as error:
            if error.errno in _DISK_FULL:
                _withdraw(target)
                raise
            path.write_bytes(data)  # A pipe, a file mounted by itself, or one in a folder that we may not write.
        finally:
            with suppress(OSError):
                temporary.unlink()


def _withdraw(report: Path) -> None:
    """Remove an earlier run's report, which a reader would take for this run's. It may have been green."""
    with suppress(OSError):
        if report.is_file():
            os.truncate(report, 0)  # This also works in a folder that we may not write.
            report.unlink()


def _write_like(target: Path, temporary: Path, data: bytes) -> None:
    """Write a new file with the owner and mode of the one that it is to replace."""
    old = target.stat() if target.exists() else None
    # A rename would succeed on a read-only file too, against its owner's wish.
    if old and not (old.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "It is read-only")
    with temporary.open("xb") as file:
        if old:
            with suppress(OSError):
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _require_unchanged(edit: FileEdit, target: Path) -> None:
    with _explained(edit.path):
        found = target.read_bytes() if target.exists() else None
    if found != (None if edit.before is None else edit.before.encode(edit.encoding)):
        what = "already exists" if edit.before is None else "has changed since it was read"
        raise CouldNotVerify(f"{Location(edit.path)} {what}, so nothing was written. Run the command again.")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CouldNotVerify(_cannot_write(path, error)) from None


def _cannot_write(path: Path, error: OSError) -> str:
    advice = "Free some space" if error.errno in _DISK_FULL else "Make it and its folder writable"
    return f"Cannot write {Location(path)}: {error.strerror}. Nothing was lost. {advice}, and run the command again."


def _remove_temporaries(folder: Path) -> None:
    """Remove the temporary files of writers that died. The caller holds the folder's lock, so no live one has any."""
    with suppress(OSError):
        for stale in folder.glob(_TEMPORARY.format("[0-9a-f]" * 16)):
            stale.unlink()


def _sweep_outputs(folder: Path) -> None:
    """Remove what killed runs left of their reports. Those are written without a lock, so only old files go."""
    with suppress(OSError):
        for file in folder.glob(_TEMPORARY.format("output-" + "[0-9a-f]" * 16)):
            if time.time() - file.stat().st_mtime > _PATIENCE_SECONDS:
                file.unlink()


def _sync(folder: Path) -> None:
    """Makes the rename durable before the next one, where the file system can."""
    with suppress(OSError), _opened(folder) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold an exclusive lock. It is on the folder itself, so it leaves no file and ends with its process."""
    key = (threading.get_ident(), Path(os.path.realpath(folder)))
    with ExitStack() as stack:
        if key not in _held:
            # Where there is no folder yet, or no flock (NFS), `_require_unchanged` still stands guard.
            with suppress(OSError):
                descriptor = stack.enter_context(_opened(folder))
                _acquire(descriptor, folder)
                # A forked worker shares the descriptor, so closing ours would not be enough.
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
            _held.add(key)
            stack.callback(_held.discard, key)
        yield


def _acquire(descriptor: int, folder: Path) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        time.sleep(0.02)
    raise CouldNotVerify(f"Another process has held {folder} for {_PATIENCE_SECONDS} s. Run again when it has ended.")
