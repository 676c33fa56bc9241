"""Reads dbt_project.yml, and finds the database that the project's profile names."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, urlencode

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from gameable._files.config import DBT_PROJECT, locate
from gameable._files.nodes import Node, parse_yaml
from gameable._files.text import read_text
from gameable._model.errors import InputError, Location, Problem, shown
from gameable._model.project import Config, Source, SourceKind

_ELSEWHERE = "Add a `duckdb` or `postgres` target to the profile, build it on sample data, and set DBT_TARGET to it."
_URL_OPTIONS = ("sslmode", "sslcert", "sslkey", "sslrootcert")
_DEBUG = "Check it with `dbt debug`."
_JINJA = SandboxedEnvironment(undefined=StrictUndefined)
_JINJA.filters |= dict.fromkeys(("as_number", "as_bool", "as_text", "as_native"), str)


class DbtSettings:
    """A mapping in one of dbt's YAML files. Its values may use `env_var`."""

    def __init__(self, path: Path, node: Node | None = None) -> None:
        self.path = path
        self._node = node or parse_yaml(read_text(path), path)
        self._values = self._node.value if isinstance(self._node.value, dict) else {}

    @property
    def location(self) -> Location:
        return Location(self.path, self._node.line)

    def section(self, key: str) -> DbtSettings | None:
        node = self._values.get(key)
        return DbtSettings(self.path, node) if node and isinstance(node.value, dict) else None

    def text(self, *keys: str) -> str:
        """The value of the first of these keys that is there."""
        nodes = ((key, self._values.get(key)) for key in keys)
        return next((self._rendered(key, node) for key, node in nodes if node and node.value is not None), "")

    def texts(self, key: str) -> list[str]:
        node = self._values.get(key)
        nodes = [] if node is None else node.value if isinstance(node.value, list) else [node]
        return [self._rendered(key, each) for each in nodes if each.value is not None]

    def required(self, *keys: str) -> str:
        """Like `text`, for a value without which dbt would not run either."""
        if text := self.text(*keys):
            return text
        raise InputError(Problem(f"`{keys[0]}` is missing or empty here.", _DEBUG, self.location))

    def _rendered(self, key: str, node: Node) -> str:
        where = Location(self.path, node.line)
        if isinstance(node.value, dict | list):
            raise InputError(Problem(f"`{key}` must be text.", "Put it in quotes.", where))
        try:
            text = _JINJA.from_string(node.text).render(env_var=_env_var) if "{" in node.text else node.text
        except Exception as error:  # A template is a program, and can raise anything.
            cure = "Set the variables that dbt needs. Only `env_var` can be used here."
            raise InputError(Problem(f"Cannot read this value: {error}.", cure, where)) from None
        if "\0" in text:
            raise InputError(Problem(f"`{key}` holds a NUL.", "Use single quotes around a backslash.", where))
        return text


def project_settings(folder: Path) -> DbtSettings:
    return DbtSettings(folder / DBT_PROJECT)


def _env_var(name: str, default: object = None) -> object:
    if name not in os.environ and default is None:
        raise TemplateError(f"{name} is not set")
    return os.environ.get(name, default)


def with_profile(config: Config) -> Config:
    """The configuration with the database of the dbt profile as its baseline."""
    assert config.dbt
    output = _output(config.dbt)
    match adapter := output.required("type").lower():
        case "duckdb":
            path = output.text("path")
            if not path or path.startswith((":memory:", "md:", "motherduck:")) or "://" in path:
                cure = "Give the target the `path` of a local file, and run `dbt build`."
                raise InputError(Problem("This dbt target keeps no local DuckDB file.", cure, output.location))
            dialect, database = "duckdb", locate(path, config.dbt)
        case "postgres":
            dialect, database = "postgresql", _url(output)
        case _:
            message = f"This dbt target runs on {shown(adapter)}. gameable works on DuckDB and PostgreSQL only."
            raise InputError(Problem(message, _ELSEWHERE, output.location))
    return replace(config, dialect=dialect, source=Source(SourceKind.DATABASE, database, output.location))


def _output(folder: Path) -> DbtSettings:
    """The settings of the target that dbt would use."""
    project = project_settings(folder)
    chosen = os.environ.get("DBT_PROFILES_DIR")
    files = [each / "profiles.yml" for each in ([Path(chosen)] if chosen else [folder, Path.home() / ".dbt"])]
    path = next((each for each in files if each.is_file()), None)
    if path is None:
        cure = "Put one beside this file, or set DBT_PROFILES_DIR."
        raise InputError(Problem("There is no profiles.yml for this dbt project.", cure, project.location))
    name = os.environ.get("DBT_PROFILE") or project.required("profile")
    profile = DbtSettings(path).section(name)
    if profile is None:
        raise InputError(Problem(f"There is no profile {shown(name)}.", _DEBUG, Location(path)))
    target = os.environ.get("DBT_TARGET") or profile.text("target") or "default"
    output = (outputs := profile.section("outputs")) and outputs.section(target)
    if output is None:
        cure = "Set DBT_TARGET to one of its `outputs`."
        raise InputError(Problem(f"This profile has no target {shown(target)}.", cure, profile.location))
    return output


def _url(output: DbtSettings) -> str:
    """A part that was left out would be taken from libpq's defaults, and so lead to some other database."""
    host, port = output.required("host"), output.text("port").strip() or "5432"
    if not re.fullmatch(r"[0-9]{1,5}", port):
        raise InputError(Problem("`port` is not a port number.", _DEBUG, output.location))
    host = f"[{quote(host, safe=':')}]" if ":" in host else quote(host, safe="")
    user, password, database = (
        quote(part, safe="")
        for part in (output.required("user"), output.text("password", "pass"), output.required("dbname", "database"))
    )
    options = urlencode({key: value for key in _URL_OPTIONS if (value := output.text(key))}, quote_via=quote)
    return f"postgresql://{user}{password and ':' + password}@{host}:{port}/{database}{options and '?' + options}"
