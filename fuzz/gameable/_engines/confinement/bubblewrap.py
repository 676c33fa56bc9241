"""Builds bubblewrap's command line, after asking this machine which of its features work here."""

from __future__ import annotations

import os
import re
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

_ISOLATED = (
    *("--unshare-all", "--die-with-parent"),
    # Root would otherwise keep the right to mount everything writable again.
    *("--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
_MEMORY_FOLDER = "/dev/shm"
"""Writable and private in every sandbox."""
_USUAL_SOCKETS = ("run/*", "run/*/*", "tmp/.s.*", "cloudsql/*/*")
_BOUND_SOCKET = re.compile(rb" (/.*)$", re.MULTILINE)


@cache
def why_unavailable() -> str:
    """Why no program can be confined on this machine. Empty where one can."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed (on Linux: `apt install bubblewrap`)"
    return _failure(_ISOLATED)


def isolated(root: Path, writable: Sequence[Path]) -> list[str]:
    """The options for a program that has no network, and can make lasting changes only in the `writable` folders.

    Tools also write beside their project, into their caches and into the temporary folder. Those get an overlay, whose
    changes end with the program. Where the machine has no overlays, they are read-only.
    """
    temporary = Path(tempfile.gettempdir()).resolve()
    wanted = {root.resolve(), Path.home().resolve(), temporary, Path("/tmp").resolve()}
    # Sorted, so that a folder is mounted before those inside it.
    overlaid = sorted(filter(_can_overlay, wanted))
    options = list(_ISOLATED)
    for folder in overlaid:
        options += _overlay(folder)
    if temporary not in overlaid:
        options += ["--setenv", "TMPDIR", _MEMORY_FOLDER]
    # A server's socket can be connected to even on a read-only mount. Through an overlay it cannot.
    for socket in sorted(set(_sockets())):
        if not any(map(socket.is_relative_to, overlaid)):
            options += ["--ro-bind", os.devnull, str(socket)]
    for folder in writable:
        options += ["--bind", str(folder), str(folder)]
    return options


def protecting(files: Sequence[Path]) -> list[str]:
    """The options for a program that may do all that its user may, except change these files."""
    options = ["--die-with-parent", "--cap-drop", "CAP_SYS_ADMIN", "--dev-bind", "/", "/"]
    for file in files:
        options += ["--ro-bind", str(file), str(file)]
    return options


@cache
def can_protect() -> bool:
    return not why_unavailable() and not _failure(protecting([]))


def _overlay(folder: Path) -> list[str]:
    return ["--overlay-src", str(folder), "--tmp-overlay", str(folder)]


@cache
def _can_overlay(folder: Path) -> bool:
    """It takes bubblewrap 0.11 and Linux 5.11, and a folder with no other file system mounted inside it."""
    return folder != folder.parent and not _failure([*_ISOLATED, *_overlay(folder)])


def _failure(options: Sequence[str]) -> str:
    ended = subprocess.run(["bwrap", *options, "true"], input="", capture_output=True, errors="replace", check=False)
    return f"bubblewrap does not work here ({ended.stderr.strip()})" if ended.returncode else ""


def _sockets() -> Iterator[Path]:
    """The sockets that servers listen on. The kernel omits those of containers, so the usual places are read too."""
    listed = _BOUND_SOCKET.findall(Path("/proc/net/unix").read_bytes())
    paths = [Path(os.fsdecode(name)) for name in listed]
    for pattern in _USUAL_SOCKETS:
        paths += Path("/").glob(pattern)
    for path in paths:
        with suppress(OSError):
            if path.is_socket() and all(map(_can_enter, path.resolve().parents)):
                yield path.resolve()


def _can_enter(folder: Path) -> bool:
    """Whether the program could. Root has no privileges in the sandbox, and cannot hide what it cannot reach."""
    facts = folder.stat()
    if facts.st_uid == os.geteuid():
        return bool(facts.st_mode & stat.S_IXUSR)
    if facts.st_gid in (os.getegid(), *os.getgroups()):
        return bool(facts.st_mode & stat.S_IXGRP)
    return bool(facts.st_mode & stat.S_IXOTH)
