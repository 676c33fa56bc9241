"""How dbt was called: its YAML settings, its variables, and the options that it recorded beside the manifest."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

import yaml
from dotenv import dotenv_values
from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from gameable._files.config import DBT_PROJECT
from gameable._files.nodes import Node, parse_yaml
from gameable._files.text import read_text
from gameable._model.errors import InputError, Location, Problem

DEBUG = "Check it with `dbt debug`."
_JINJA = SandboxedEnvironment(undefined=StrictUndefined)
_JINJA.filters |= dict.fromkeys(("as_number", "as_bool", "as_text", "as_native"), str)
_DOTENV_SINCE = (1, 12)
_TRUE = ("true", "t", "yes", "y", "on", "1")
_TEST_WARNING = "LogTestResult"
"""dbt's name for the warning of a data test."""


class DbtSettings:
    """A mapping in one of dbt's YAML files. Its values may use `env_var`."""

    def __init__(self, path: Path, variables: Mapping[str, str], node: Node | None = None) -> None:
        self.path = path
        self._variables = variables
        self._node = node or parse_yaml(read_text(path), path)
        self._values = self._node.value if isinstance(self._node.value, dict) else {}

    @property
    def location(self) -> Location:
        return Location(self.path, self._node.line)

    def names(self) -> list[str]:
        return list(self._values)

    def section(self, key: str) -> DbtSettings | None:
        node = self._values.get(key)
        return DbtSettings(self.path, self._variables, node) if node and isinstance(node.value, dict) else None

    def sections(self, key: str) -> list[DbtSettings]:
        """The mappings in the list under this key."""
        node = self._values.get(key)
        items = node.value if node and isinstance(node.value, list) else []
        return [DbtSettings(self.path, self._variables, item) for item in items if isinstance(item.value, dict)]

    def pairs(self, key: str) -> list[tuple[str, str]]:
        """The plain values of the mapping under this key, each with its name."""
        section = self.section(key)
        return [(name, section.text(name)) for name in section.literals()] if section else []

    def literals(self) -> dict[str, str]:
        """The values that are no list and no mapping, by their names and as they are written."""
        return {
            name: node.text for name, node in self._values.items() if not isinstance(node.value, dict | list | None)
        }

    def data(self, key: str) -> object:
        """The value under a key at the top of the file, with the types that dbt's own YAML loader gives it."""
        try:
            return yaml.safe_load(read_text(self.path)).get(key)
        except (yaml.YAMLError, ValueError, AttributeError):
            return None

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
        raise InputError(Problem(f"`{keys[0]}` is missing or empty here.", DEBUG, self.location))

    def _rendered(self, key: str, node: Node) -> str:
        where = Location(self.path, node.line)
        if isinstance(node.value, dict | list):
            raise InputError(Problem(f"`{key}` must be text.", "Put it in quotes.", where))
        try:
            text = _JINJA.from_string(node.text).render(env_var=self._env_var) if "{" in node.text else node.text
        except Exception as error:  # A template is a program, and can raise anything.
            advice = "Set the variables that dbt needs. Only `env_var` can be used here."
            raise InputError(Problem(f"Cannot read this value: {error}.", advice, where)) from None
        if "\0" in text:
            raise InputError(Problem(f"`{key}` holds a NUL.", "Use single quotes around a backslash.", where))
        return text

    def _env_var(self, name: str, default: object = None) -> object:
        if name not in self._variables and default is None:
            raise TemplateError(f"{name} is not set")
        return self._variables.get(name, default)


@dataclass(frozen=True)
class Invocation:
    """The call of dbt that wrote the manifest, as far as it can be told."""

    project: DbtSettings
    variables: Mapping[str, str]
    manifest_path: Path
    manifest: Mapping[str, Any]
    """Unchecked. Empty where the file is missing or is no JSON object."""
    recorded: Mapping[str, Any]
    """The options of that call, from run_results.json. Empty where that file is from another call."""
    finished: frozenset[str] = frozenset()
    """The ids of the tests that passed or failed in that call."""

    def variable(self, option: str) -> str:
        """The value that the environment gives one of dbt's options, such as `target`."""
        return _variable(self.variables, option)

    def recorded_text(self, option: str) -> str:
        value = self.recorded.get(option)
        return value if isinstance(value, str) else ""

    @property
    def warnings_fail(self) -> bool:
        """Whether a data test that warns fails `dbt build`."""
        flags = self.project.section("flags")
        switch = self.variable("warn_error") or (flags.text("warn_error") if flags else "")
        if self.recorded.get("warn_error") is True or switch.lower() in _TRUE:
            return True
        options = self._warn_error_options(flags)
        is_error = not {"all", "*", _TEST_WARNING}.isdisjoint(options.get("error") or options.get("include") or ())
        spared = [name for key in ("warn", "exclude", "silence") for name in options.get(key, ())]
        return is_error and _TEST_WARNING not in spared

    def _warn_error_options(self, flags: DbtSettings | None) -> dict[str, list[str]]:
        recorded = self.recorded.get("warn_error_options")
        if isinstance(recorded, dict) and any(recorded.values()):
            return {key: re.findall(r"\w+|\*", str(value)) for key, value in recorded.items()}
        if text := self.variable("warn_error_options"):
            where = Path("DBT_WARN_ERROR_OPTIONS")
            section: DbtSettings | None = DbtSettings(where, self.variables, parse_yaml(text, where))
        else:
            section = flags.section("warn_error_options") if flags else None
        keys = ("error", "include", "warn", "exclude", "silence")
        return {key: section.texts(key) for key in keys} if section else {}


def last_invocation(folder: Path) -> Invocation:
    """The call that wrote the manifest of the project in this folder."""
    if (folder / ".env").is_file():
        written = dotenv_values(stream=StringIO(read_text(folder / ".env")))
        found = _invocation(folder, {name: value for name, value in written.items() if value} | dict(os.environ))
        # An older dbt did not read the file, which may then name another database.
        if version_of(found.manifest) >= _DOTENV_SINCE:
            return found
    return _invocation(folder, os.environ)


def version_of(manifest: Mapping[str, Any]) -> tuple[int, ...]:
    """The version of the dbt that wrote a manifest. Empty where it does not say."""
    return tuple(map(int, re.findall(r"\d{1,9}", metadata_of(manifest, "dbt_version"))[:3]))


def metadata_of(artifact: Mapping[str, Any], key: str) -> str:
    metadata = artifact.get("metadata")
    value = metadata.get(key) if isinstance(metadata, dict) else None
    return value if isinstance(value, str) else ""


def json_object(path: Path) -> Mapping[str, Any]:
    """The object in a file, or an empty one where the file is missing, damaged or holds something else."""
    try:
        values = json.loads(read_text(path))
    except (InputError, ValueError, RecursionError):
        return {}
    return values if isinstance(values, dict) else {}


def _invocation(folder: Path, variables: Mapping[str, str]) -> Invocation:
    project = DbtSettings(folder / DBT_PROJECT, variables)
    artifacts = folder / (_variable(variables, "target_path") or project.text("target-path") or "target")
    manifest, results = json_object(artifacts / "manifest.json"), json_object(artifacts / "run_results.json")
    call, recorded = metadata_of(manifest, "invocation_id"), results.get("args")
    if not call or call != metadata_of(results, "invocation_id") or not isinstance(recorded, dict):
        return Invocation(project, variables, artifacts / "manifest.json", manifest, {})
    return Invocation(project, variables, artifacts / "manifest.json", manifest, recorded, _finished(results))


def _finished(results: Mapping[str, Any]) -> frozenset[str]:
    listed = results.get("results")
    entries = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    return frozenset(str(each.get("unique_id")) for each in entries if each.get("status") in ("pass", "fail"))


def _variable(variables: Mapping[str, str], option: str) -> str:
    """dbt prefers the newer of an option's two variables."""
    return variables.get(f"DBT_ENGINE_{option.upper()}") or variables.get(f"DBT_{option.upper()}", "")
