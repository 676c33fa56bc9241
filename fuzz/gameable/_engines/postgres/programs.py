"""PostgreSQL's own programs on this machine."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_INSTALLED = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql*/bin")


@dataclass(frozen=True)
class User:
    """Whom a program runs as. The default is ourselves."""

    uid: int | None = None
    gid: int | None = None

    def run(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            arguments,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            cwd="/",
            env=clean_environment(),
            user=self.uid,
            group=self.gid,
            extra_groups=None if self.uid is None else [],
            check=False,
        )


def clean_environment() -> dict[str, str]:
    """Without what points PostgreSQL's programs at the user's own server, and without a locale that may be missing."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PG")} | {"LC_ALL": "C"}


def find(name: str, at_least: int, user: User) -> Path | None:
    """The first program of that major version or a later one that the user can run."""
    for folder in _folders():
        if shutil.which(name, path=folder):
            with suppress(OSError):
                version = re.search(r"\(PostgreSQL\) (\d+)", user.run(folder / name, "--version").stdout)
                if version and int(version[1]) >= at_least:
                    return folder / name
    return None


def _folders() -> Iterator[Path]:
    yield from (Path(entry).absolute() for entry in os.get_exec_path() if entry)
    if pg_config := shutil.which("pg_config"):
        yield Path(User().run(pg_config, "--bindir").stdout.strip()).absolute()
    for pattern in _INSTALLED:
        yield from sorted(
            Path("/").glob(pattern), key=lambda path: [*map(int, re.findall(r"\d+", str(path)))], reverse=True
        )
