"""Find what a new project's baseline is built from, and write that down."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from gameable._files.config import load_config, locate, read_settings
from gameable._files.editing import FileEdit
from gameable._files.looking import levels, offer_checks, relative, what_to_run
from gameable._files.text import read_text
from gameable._model.engines import DATABASE_ADVICE, DEFAULT_ENGINE, engine_of_url, server_of_url
from gameable._model.errors import InputError, Location, Problem
from gameable._model.project import Config, Source, SourceKind
from gameable._model.secrets import redact

_INI_URL = re.compile(r"^sqlalchemy\.url\s*[=:]\s*(\S+)", re.IGNORECASE | re.MULTILINE)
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
    return replace(setup, notes=setup.notes + (() if config.checks else offer_checks(config.root)))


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
        raise InputError(Problem("--db names no database that can be read.", DATABASE_ADVICE))
    literal = re.sub(r":\$\{\w+\}@", "@", db)
    if "${" in db and redact(literal) == literal:
        written = db
    elif not server:
        written = relative(Path(value), config.root)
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
        advice = "Name your database with --db, or set `schema` or `provision` in a gameable.toml."
        message = "There is no alembic.ini here or in a folder below."
        raise InputError(Problem(message, f"{advice} {what_to_run(config.root)}".rstrip()))
    if len(found) > 1:
        listed = ", ".join(relative(path, config.root) for path in found)
        advice = 'Choose one: write `alembic = "PATH"` in a gameable.toml, and run `init` again.'
        raise InputError(Problem(f"There are several Alembic environments: {listed}.", advice))
    (ini,) = found
    config = replace(config, source=Source(SourceKind.ALEMBIC, str(ini), Location(ini)))
    setting = ("alembic", relative(ini, config.root))
    url = _INI_URL.search(read_text(ini))
    if url and (engine := engine_of_url(url[1])) and engine is not DEFAULT_ENGINE:
        return Setup(replace(config, dialect=engine.dialect), (setting, ("dialect", engine.dialect)))
    return Setup(config, (setting,))


def _nearest_inis(root: Path) -> list[Path]:
    for level in levels(root):
        if found := [ini for folder in level if os.path.isfile(ini := folder / "alembic.ini")]:  # noqa: PTH113
            return found
    return []
