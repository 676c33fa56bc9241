"""One piece of work at a time on a host, across all of this user's processes."""

from __future__ import annotations

import fcntl
import hashlib
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from gameable._model.errors import CouldNotVerify

_POLL_SECONDS = 0.01


def private_folder() -> Path:
    """Holds locks and sockets. Not under TMPDIR: cron and a terminal must agree on it, and a socket's path is short."""
    folder = Path(f"/tmp/gameable-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise CouldNotVerify(f"{folder} is not a folder that only you can use. Remove it.")
    return folder


@contextmanager
def turn(host: str, patience: float) -> Iterator[None]:
    """Wait until no other process works on `host`. The kernel ends the turn of a process that dies.

    A waiter holds the queue, so that a long run cannot take turn after turn while a health check starves.
    """
    stem = private_folder() / hashlib.sha256(host.rpartition("@")[2].lower().encode()).hexdigest()[:16]
    until = time.monotonic() + patience
    with stem.with_suffix(".turn").open("ab") as mine:
        with stem.with_suffix(".queue").open("ab") as queue:
            if not (_lock(queue, until) and _lock(mine, until)):
                raise CouldNotVerify(f"another gameable process kept {host} busy for {patience:g} s. Try again later.")
        yield


def _lock(file: IO[bytes], until: float) -> bool:
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > until:
                return False
            time.sleep(_POLL_SECONDS)
        else:
            return True
