"""A user's Alembic environment, run as their own `alembic upgrade heads` would run it."""

from __future__ import annotations

import ast
import inspect
import os
import re
import sys
import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from gameable._engines.provision.child import Revision, Task
from gameable._engines.provision.child.imports import is_installed
from gameable._engines.throwaway import Throwaway
from gameable._model.variables import IN_PACKAGE

if TYPE_CHECKING:
    from alembic.config import Config
    from alembic.runtime.migration import RevisionStep

_SCHEME = re.compile(r"\s*(sqlite|postgres(?:ql)?)(?:\+(\w+))?:")
_FLASK = re.compile(rb"from flask import .*\bcurrent_app\b")
_ASYNC_ENGINE = re.compile(rb"\b(async_engine_from_config|create_async_engine|AsyncEngine)\(")


class Environment:
    def __init__(self, name: str, root: Path) -> None:
        self._root, self._settings = root, _located(name)
        # The user may run Alembic from the settings' folder, or with -c from any folder up to the root.
        inside = [folder for folder in self._settings.parents if folder.is_relative_to(root)]
        self._folders = inside if inside and not is_installed(str(self._settings)) else [self._settings.parent, root]
        self._config = _read(self._settings, self._folders)
        self._url = self._config.file_config.get("alembic", "sqlalchemy.url", raw=True, fallback="")

    @property
    def dialect(self) -> str:
        """The dialect of the URL in the user's own settings. Empty where they name none."""
        return _scheme(self._url)[0]

    def run(self, throwaway: Throwaway, task: Task, revisions: Sequence[str]) -> list[Revision]:
        """Do the task. Only that of listing returns any revisions."""
        home, scripts = self._scripts()
        os.chdir(home)
        sys.path += [str(folder) for folder in self._folders if not is_installed(f"{folder}/")]

        inherited = os.environ.get("DATABASE_URL", "")
        default = _default_driver(throwaway.dialect, home / scripts / "env.py")
        url = throwaway.url_for(_driver(throwaway.dialect, self._url, inherited) or default)
        self._config.set_main_option("sqlalchemy.url", url.replace("%", "%%"))
        os.environ.pop("PGSERVICE", None)
        os.environ.update(throwaway.variables())
        os.environ["DATABASE_URL"] = throwaway.url_for(_driver(throwaway.dialect, inherited, self._url) or default)
        sys.argv = ["alembic", "upgrade", "heads"]
        with _application(home / scripts / "env.py", self._root):
            if task == Task.LIST:
                return self._list()
            if task == Task.DOWNGRADE:
                self._downgrade(revisions)
            else:
                self._upgrade(revisions)
        return []

    def _list(self) -> list[Revision]:
        from alembic.script import ScriptDirectory

        scripts = list(ScriptDirectory.from_config(self._config).walk_revisions())
        return [
            Revision(
                each.revision, each._all_down_revisions, str(Path(each.path).absolute()), _has_downgrade(each.module)
            )
            for each in reversed(scripts)
        ]

    def _upgrade(self, revisions: Sequence[str]) -> None:
        from alembic import command

        for each in revisions:
            command.upgrade(self._config, each)

    def _downgrade(self, revisions: Sequence[str]) -> None:
        """As `alembic downgrade` does it. That takes one revision to go back to, and branches may start at several."""
        from alembic.runtime.environment import EnvironmentContext
        from alembic.runtime.migration import MigrationStep
        from alembic.script import ScriptDirectory

        scripts = ScriptDirectory.from_config(self._config)

        def steps(*_: object) -> list[RevisionStep]:
            undone = map(scripts.get_revision, revisions)
            return [MigrationStep.downgrade_from_script(scripts.revision_map, each) for each in undone]

        with EnvironmentContext(self._config, scripts, fn=steps):
            scripts.run_env()

    def _scripts(self) -> tuple[Path, str]:
        """The folder to run Alembic in, and the path from there to the folder of env.py.

        Flask-Migrate and packaged applications set `script_location` in code. It is then sought beside the settings.
        """
        option = getattr(self._config, "get_alembic_option", self._config.get_main_option)
        scripts, beside = str(option("script_location") or ""), self._settings.parent
        home = next((folder for folder in self._folders if (folder / scripts / "env.py").exists()), None)
        if scripts and (home or IN_PACKAGE.match(scripts)):
            return home or self._folders[0], scripts
        found = [*beside.glob("env.py"), *beside.glob("*/env.py")]
        if not found or (scripts and not is_installed(str(beside))):
            return self._folders[0], scripts
        self._config.set_main_option("script_location", str(found[0].parent).replace("%", "%%"))
        return self._root, str(found[0].parent)


def _has_downgrade(module: ModuleType) -> bool:
    """False where there is no such function, or it does nothing but raise an error to say that there is no way down."""
    try:
        function = ast.parse(textwrap.dedent(inspect.getsource(module.downgrade))).body[0]
    except (AttributeError, OSError, TypeError):
        return False
    return not any(isinstance(statement, ast.Raise) for statement in getattr(function, "body", ()))


def _located(name: str) -> Path:
    """The path of the settings. For `package:path` the package is found without being imported."""
    if not IN_PACKAGE.match(name):
        return Path(name)
    package, _, path = name.partition(":")
    top, *inner = package.split(".")
    spec = find_spec(top)
    if spec is None or not spec.submodule_search_locations:
        raise ModuleNotFoundError(f"No module named {top!r}", name=top)
    found = Path(next(iter(spec.submodule_search_locations)), *inner, path)
    if not found.is_file():
        raise FileNotFoundError(f"The package {package} has no file {path}")
    return found


def _application(env: Path, root: Path) -> AbstractContextManager[object]:
    """The Flask application's context where env.py needs one. It is found as the `flask` command finds it."""
    if not (env.is_file() and _FLASK.search(env.read_bytes())):
        return nullcontext()
    os.chdir(root)
    cli = import_module("flask.cli")
    cli.load_dotenv()
    context: AbstractContextManager[object] = cli.ScriptInfo().load_app().app_context()
    return context


def _read(settings: Path, folders: list[Path]) -> Config:
    from alembic.config import CommandLine, Config

    if settings.suffix == ".toml":
        ini, toml = _first("alembic.ini", [settings.parent]), settings
    else:
        ini, toml = settings, _first("pyproject.toml", folders) or settings.with_name("pyproject.toml")
    options = CommandLine().parser.parse_args(["upgrade", "heads"])
    # The application's own Alembic may be from before pyproject.toml was read.
    config = (
        Config(ini, toml, cmd_opts=options)
        if hasattr(Config, "toml_alembic_config")
        else Config(str(ini), cmd_opts=options)
    )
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
    """An installed driver that suits env.py, for a URL that names none."""
    awaits = env.is_file() and _ASYNC_ENGINE.search(env.read_bytes())
    if dialect == "sqlite":
        return "aiosqlite" if awaits else ""
    usual = "asyncpg" if awaits else "psycopg2"
    return usual if find_spec(usual) else "psycopg"
