"""A user's Alembic environment, run as their own `alembic upgrade heads` would run it."""

from __future__ import annotations

import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from gameable._engines.provision.throwaway import Throwaway

if TYPE_CHECKING:
    from alembic.config import Config

_SCHEME = re.compile(r"\s*(sqlite|postgres(?:ql)?)(?:\+(\w+))?:")
_ASYNC_ENGINE = re.compile(rb"\b(async_engine_from_config|create_async_engine|AsyncEngine)\(")


class Environment:
    def __init__(self, settings: Path, root: Path) -> None:
        # The user may run Alembic from the settings' folder, or with -c from any folder up to the root.
        self._folders = [folder for folder in settings.parents if folder.is_relative_to(root)] or [
            settings.parent,
            root,
        ]
        self._config = _read(settings, self._folders)
        self._url = self._config.file_config.get("alembic", "sqlalchemy.url", raw=True, fallback="")

    @property
    def dialect(self) -> str:
        """The one that the settings' own URL names, if any."""
        return _scheme(self._url)[0]

    def upgrade(self, throwaway: Throwaway) -> None:
        from alembic import command

        scripts = self._config.get_alembic_option("script_location") or ""
        home = next((folder for folder in self._folders if (folder / scripts / "env.py").exists()), self._folders[0])
        os.chdir(home)
        sys.path += map(str, self._folders)

        inherited = os.environ.get("DATABASE_URL", "")
        default = _default_driver(throwaway.dialect, home / scripts / "env.py")
        url = throwaway.url_for(_driver(throwaway.dialect, self._url, inherited) or default)
        self._config.set_main_option("sqlalchemy.url", url.replace("%", "%%"))
        os.environ.pop("PGSERVICE", None)
        os.environ.update(throwaway.variables())
        os.environ["DATABASE_URL"] = throwaway.url_for(_driver(throwaway.dialect, inherited, self._url) or default)
        sys.argv = ["alembic", "upgrade", "heads"]
        command.upgrade(self._config, "heads")


def _read(settings: Path, folders: list[Path]) -> Config:
    from alembic.config import CommandLine, Config

    if settings.suffix == ".toml":
        ini, toml = _first("alembic.ini", [settings.parent]), settings
    else:
        ini, toml = settings, _first("pyproject.toml", folders) or settings.with_name("pyproject.toml")
    config = Config(ini, toml, cmd_opts=CommandLine().parser.parse_args(["upgrade", "heads"]))
    if not config.file_config.has_section("alembic"):
        config.file_config.add_section("alembic")
    return config


def _first(name: str, folders: list[Path]) -> Path | None:
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def _scheme(url: str) -> tuple[str, str]:
    """(dialect, driver), each empty where the URL names none that we know."""
    match = _SCHEME.match(url)
    if not match:
        return "", ""
    return "sqlite" if match[1] == "sqlite" else "postgresql", match[2] or ""


def _driver(dialect: str, *urls: str) -> str:
    return next((driver for named, driver in map(_scheme, urls) if named == dialect and driver), "")


def _default_driver(dialect: str, env: Path) -> str:
    """Where the URL is a placeholder, or names no driver: one that is installed and suits env.py."""
    awaits = env.is_file() and _ASYNC_ENGINE.search(env.read_bytes())
    if dialect == "sqlite":
        return "aiosqlite" if awaits else ""
    usual = "asyncpg" if awaits else "psycopg2"
    return usual if find_spec(usual) else "psycopg"
