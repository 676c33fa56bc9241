"""The one place that decides which database a command works on."""

from __future__ import annotations

import os
import re
from pathlib import Path

from gameable._engines.base import Target
from gameable._model.clock import Clock
from gameable._model.errors import CouldNotVerify, InputError, Problem
from gameable._model.project import Config

_VARIABLES = ("GAMEABLE_TARGET", "JOSH_SUBSTRATE_TARGET")
_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_OTHER_URL = re.compile(r"(?!sqlite(\+\w+)?:///)[a-z][\w+]*://", re.IGNORECASE)


def resolve_target(value: str | None, config: Config, clock: Clock) -> Target:
    """The target that `value` names, else GAMEABLE_TARGET, else JOSH_SUBSTRATE_TARGET, else `local`."""
    choices = [("--target", value), *((name, os.environ.get(name)) for name in _VARIABLES)]
    origin, text = next(((name, text.strip()) for name, text in choices if text and text.strip()), ("", "local"))
    kind, colon, path = text.partition(":")
    if text.lower() == "local":
        return _postgres(config, clock, None) if config.dialect == "postgresql" else _sqlite(config, clock, None)
    if text.lower() == "remote":
        from gameable._engines.remote.target import RemoteTarget

        return RemoteTarget(config, clock)
    if _POSTGRES.match(text):
        return _postgres(config, clock, text)
    if kind.lower() == "local" and path.startswith(("/", "~")):
        return _sqlite(config, clock, path)
    cure = "Use local, local:/absolute/path.db, remote or postgresql://…"
    if kind.lower() == "local" and colon:
        cure = "The path after local: must be absolute."
    raise InputError(Problem(f"{origin} is {_shown(text)}, which is no target.", cure))


def target_for_database(path_or_url: str, config: Config, clock: Clock) -> Target:
    """The target for `--db`: a path from the working directory, a `sqlite:///` URL or a PostgreSQL URL."""
    if _POSTGRES.match(path_or_url):
        return _postgres(config, clock, path_or_url)
    if not path_or_url or _OTHER_URL.match(path_or_url):
        cure = "Give a SQLite file, sqlite:///path.db or postgresql://…"
        raise InputError(Problem(f"--db is {_shown(path_or_url)}, which is no database that can be read.", cure))
    return _sqlite(config, clock, path_or_url)


def _shown(text: str) -> str:
    """Without the part of a URL or connection string that may hold a password."""
    return repr(re.sub(r"(?s)(://|=).*|(:).*@.*", r"\1\2…", text))


def _sqlite(config: Config, clock: Clock, file: str | None) -> Target:
    from gameable._engines.sqlite.target import SqliteTarget, database_path

    return SqliteTarget(config, clock, None if file is None else database_path(file, Path.cwd()))


def _postgres(config: Config, clock: Clock, url: str | None) -> Target:
    try:
        import psycopg  # noqa: F401
    except ImportError as error:
        raise CouldNotVerify(
            "PostgreSQL needs psycopg, which comes with the extra `postgres`. In a clone of gameable run"
            " `pip install '.[postgres]'`, or else `pip install 'gameable[postgres] @ git+URL'` with its git URL."
        ) from error
    from gameable._engines.postgres.target import PostgresTarget

    return PostgresTarget(config, clock, url)
