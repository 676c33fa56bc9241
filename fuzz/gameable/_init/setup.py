"""Find what a new project's baseline is built from, and write that down."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from gameable._files.checks import parse_check
from gameable._files.config import load_config, locate, read_settings
from gameable._files.editing import FileEdit
from gameable._files.text import read_text
from gameable._model.engines import DATABASE_CURE, DEFAULT_ENGINE, engine_of_url, server_of_url
from gameable._model.errors import InputError, Location, Problem
from gameable._model.project import Config, Source, SourceKind
from gameable._model.secrets import redact

_INI_URL = re.compile(r"^sqlalchemy\.url\s*[=:]\s*(\S+)", re.IGNORECASE | re.MULTILINE)
_SKIPPED_FOLDERS = {"node_modules", "site-packages", "venv", "__pycache__", "build", "dist", "target", "dbt_packages"}
_DEEPEST = 3
_LONGEST_CHECK = 100_000
_VARIABLE = "GAMEABLE_DATABASE_URL"


@dataclass(frozen=True)
class Setup:
    """The configuration that `init` works with, whether or not it is saved yet."""

    config: Config
    settings: tuple[tuple[str, str], ...] = ()
    """What gameable.toml is to say; nothing where the project has its configuration."""
    notes: tuple[str, ...] = ()

    def edit(self) -> FileEdit:
        # JSON's strings are TOML's too.
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in self.settings)
        return FileEdit(self.config.root / "gameable.toml", None, "".join(lines))


def set_up(start: Path, db: str | None) -> Setup:
    config = load_config(start)
    files = (config.root / name for name in ("gameable.toml", "pyproject.toml"))
    if configured := next((path for path in files if os.path.lexists(path) and read_settings(path)), None):
        setup = _from_configuration(config, configured, start, db)
    else:
        setup = _from_alembic(config) if db is None else _from_database(config, start, db)
    return replace(setup, notes=setup.notes + (() if config.checks else _offer_checks(config.root)))


def _offer_checks(root: Path) -> tuple[str, ...]:
    """A note with the `checks` setting for the project's SQL files. It is only offered: a query may be a report."""
    offers = {}
    for folder in chain.from_iterable(_levels(root)):
        files = sorted(folder.glob("[!._]*.[sS][qQ][lL]"))
        queries = [path for path in files if _is_one_query(path)]
        if len(queries) == len(files) > 0:
            offers[_relative(folder / "*.sql", root)] = len(queries)
        elif 2 * len(queries) >= len(files):
            offers |= {_relative(path, root): 1 for path in queries}
    if not offers:
        return ()
    found = f"Found {(count := sum(offers.values())):,} SQL file{'s' * (count > 1)} with one query."
    return (
        f"{found} If they are checks, this setting makes them determiners:",
        f"  checks = {json.dumps(list(offers), ensure_ascii=False)}",
    )


def _is_one_query(path: Path) -> bool:
    try:
        return path.is_file() and bool(parse_check(read_text(path, max_bytes=_LONGEST_CHECK), path))
    except InputError:
        return False


def _from_configuration(config: Config, path: Path, start: Path, db: str | None) -> Setup:
    source = config.source
    # While its variable is unset, nothing says that it is another database.
    if db is not None and (source is None or (source.value != locate(db, start) and "${" not in source.value)):
        message = "This project has a configuration, which does not name that database. `init` overwrites nothing."
        raise InputError(Problem(message, "Set `database` there, and leave out --db.", Location(path)))
    if source and db is not None:
        config = replace(config, source=replace(source, value=locate(db, start)))
    return Setup(config, notes=(f"Kept {Location(path)}.",))


def _from_database(config: Config, start: Path, db: str) -> Setup:
    value, notes = locate(db, start), []
    if server := server_of_url(value):
        config = replace(config, dialect=server.dialect)
    elif not db.strip() or "://" in value:
        raise InputError(Problem("--db names no database that can be read.", DATABASE_CURE))
    literal = re.sub(r":\$\{\w+\}@", "@", db)
    if "${" in db and redact(literal) == literal:
        written = db
    elif not server:
        written = _relative(Path(value), config.root)
    elif redact(value) == value:
        written = value
    elif os.environ.get("DATABASE_URL") == value:
        written = "${DATABASE_URL}"
    else:
        written = f"${{{_VARIABLE}}}"
        notes.append(f"The URL holds a password, so it was not saved. Set {_VARIABLE} to it before you go on.")
    return Setup(replace(config, source=Source(SourceKind.DATABASE, value)), (("database", written),), tuple(notes))


def _from_alembic(config: Config) -> Setup:
    found = _nearest_inis(config.root)
    if not found:
        cure = "Name your database with --db, or set `schema` or `provision` in a gameable.toml."
        raise InputError(Problem("There is no alembic.ini here or in a folder below.", cure))
    if len(found) > 1:
        listed = ", ".join(_relative(path, config.root) for path in found)
        cure = 'Choose one: write `alembic = "PATH"` in a gameable.toml, and run `init` again.'
        raise InputError(Problem(f"There are several Alembic environments: {listed}.", cure))
    (ini,) = found
    config = replace(config, source=Source(SourceKind.ALEMBIC, str(ini), Location(ini)))
    setting = ("alembic", _relative(ini, config.root))
    url = _INI_URL.search(read_text(ini))
    if url and (engine := engine_of_url(url[1])) and engine is not DEFAULT_ENGINE:
        return Setup(replace(config, dialect=engine.dialect), (setting, ("dialect", engine.dialect)))
    return Setup(config, (setting,))


def _nearest_inis(root: Path) -> list[Path]:
    for level in _levels(root):
        if found := [ini for folder in level if os.path.isfile(ini := folder / "alembic.ini")]:  # noqa: PTH113
            return found
    return []


def _levels(root: Path) -> Iterator[list[Path]]:
    """The project's own folders, one list for each depth, starting with the root."""
    level = [root]
    yield level
    for _ in range(_DEEPEST):
        level = [folder / name for folder in level for name in _folders(folder)]
        yield level


def _folders(folder: Path) -> list[str]:
    """The names of the subfolders to look in. There are none where the folder may not be listed."""
    _, names, _ = next(os.walk(folder), ("", [], []))
    return sorted(name for name in names if not name.startswith(".") and name not in _SKIPPED_FOLDERS)


def _relative(path: Path, root: Path) -> str:
    """The path relative to the project, or in full for a file elsewhere, such as /data/app.db."""
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)
