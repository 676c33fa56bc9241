"""An environment that starts afresh deletes or overwrites its SQLite file without ever connecting to it."""

from __future__ import annotations

import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

from gameable._engines.provision.child.fence import Fence, Refused

_HEADER = b"SQLite format 3\0"
_PATHS_CHANGED = {"open": 1, "os.remove": 1, "os.truncate": 1, "os.rename": 2, "shutil.rmtree": 1}
"""For each audit event, how many of its first arguments name something that it changes."""


def guard(fence: Fence) -> None:
    throwaway = fence.throwaway.path
    sys.addaudithook(partial(_audit, Path(throwaway).resolve() if throwaway else None))


def _audit(throwaway: Path | None, event: str, args: tuple[Any, ...]) -> None:
    if event not in _PATHS_CHANGED or (event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR)):
        return
    for name in args[: _PATHS_CHANGED[event]]:
        if isinstance(name, int):
            continue
        path = Path(os.path.realpath(os.fsdecode(name)))
        whole_folder = event in ("os.rename", "shutil.rmtree") and path.is_dir()
        for file in path.rglob("*") if whole_folder else [path]:
            database = Path(str(file).removesuffix("-wal").removesuffix("-journal").removesuffix("-shm"))
            if database != throwaway and _is_database(database):
                raise Refused(f"refused to change {file}, which belongs to a real database.")


def _is_database(path: Path) -> bool:
    if not (os.access(path, os.R_OK) and path.is_file()):
        return False
    with path.open("rb") as file:
        return file.read(len(_HEADER)) == _HEADER
