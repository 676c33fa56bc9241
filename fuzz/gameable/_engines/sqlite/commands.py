"""Handing a database file to a command."""

from __future__ import annotations

from pathlib import Path

from gameable._engines.base import Exited, Trouble
from gameable._engines.shell import run_shell


def url_of(database: Path) -> str:
    return f"sqlite:///{database}"


def run_command(text: str, database: Path, root: Path, timeout: float) -> Exited | Trouble:
    """Every variable through which a command could find a database names this one."""
    env = {
        "SUBSTRATE_DB_PATH": str(database),
        "DATABASE_URL": url_of(database),
        "GAMEABLE_TARGET": f"local:{database}",
        "JOSH_SUBSTRATE_TARGET": f"local:{database}",
    }
    return run_shell(text, cwd=root, env=env, timeout=timeout)
