"""The one place that decides which database a command works on."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from gameable._engines.base import Target
from gameable._engines.local import database_path, engine_of_file, find_database
from gameable._model.clock import Clock
from gameable._model.engines import (
    DATABASE_ADVICE,
    DEFAULT_ENGINE,
    TARGET_FORMS,
    Engine,
    engine_named,
    file_named,
    server_of_url,
)
from gameable._model.errors import CouldNotVerify, InputError, Problem
from gameable._model.project import Config

_VARIABLES = ("GAMEABLE_TARGET", "JOSH_SUBSTRATE_TARGET")


def resolve_target(value: str | None, config: Config, clock: Clock) -> Target:
    """The target that `value` names, else GAMEABLE_TARGET, else JOSH_SUBSTRATE_TARGET, else `local`."""
    choices = [("--target", value), *((name, os.environ.get(name)) for name in _VARIABLES)]
    origin, text = next(((name, text.strip()) for name, text in choices if text and text.strip()), ("", "local"))
    kind, colon, path = text.partition(":")
    if text.lower() == "local":
        return _target(_configured_engine(config), config, clock, None)
    if text.lower() == "remote":
        from gameable._engines.remote.target import RemoteTarget

        return RemoteTarget(config, clock)
    if server_of_url(text):
        return target_for_database(text, config, clock)
    if kind.lower() == "local" and path.startswith(("/", "~")):
        return target_for_database(path, config, clock)
    advice = "The path after local: must be absolute." if kind.lower() == "local" and colon else f"Use {TARGET_FORMS}"
    raise InputError(Problem(f"{origin} is {_shown(text)}, which is no target.", advice))


def target_for_database(path_or_url: str, config: Config, clock: Clock) -> Target:
    """The target for `--db`: a path from the working directory, or a URL."""
    if server := server_of_url(path_or_url):
        return _target(server, config, clock, path_or_url)
    if not file_named(path_or_url):
        message = f"--db is {_shown(path_or_url)}, which is no database that can be read."
        raise InputError(Problem(message, DATABASE_ADVICE))
    file = database_path(path_or_url, Path.cwd())
    return _target(engine_of_file(file) or DEFAULT_ENGINE, config, clock, file)


def _configured_engine(config: Config) -> Engine:
    """The engine of the database file that the project works on, else the one that its `dialect` names."""
    engine = engine_named(config.dialect)
    with suppress(CouldNotVerify):
        if engine.signature and config.source is None:
            return engine_of_file(find_database(config)) or engine
        if engine.signature and config.database:
            return engine_of_file(database_path(config.database, config.root)) or engine
    return engine


def _target(engine: Engine, config: Config, clock: Clock, database: Path | str | None) -> Target:
    target: Target = target_class(engine)(config, clock, database)
    return target


def target_class(engine: Engine) -> Any:
    """Import the class that the registry names for an engine, or raise CouldNotVerify where its extra is missing."""
    if engine.extra:
        module, extra = engine.extra
        try:
            import_module(module)
        except ImportError as error:
            raise CouldNotVerify(
                f"{engine.title} needs {module}, which comes with the extra `{extra}`. In a clone of gameable run"
                f" `pip install '.[{extra}]'`, or else `pip install 'gameable[{extra}] @ git+URL'` with its git URL."
            ) from error
    return resolve_name(f"gameable._engines.{engine.target}")


def _shown(text: str) -> str:
    """The text in quotes, without the part of a URL or connection string that may hold a password."""
    return repr(re.sub(r"(?s)(://|=).*|(:).*@.*", r"\1\2…", text))
