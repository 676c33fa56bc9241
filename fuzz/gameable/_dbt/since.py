"""The part of a dbt project that a change touches, and what it adds that no test covers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlglot
import yaml
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify

from gameable._dbt.macros import MATERIALIZATION, definitions_in, names_of, names_used
from gameable._dbt.manifest import pipeline_of
from gameable._dbt.pipeline import DbtNode, NodeKind, Pipeline
from gameable._dbt.selectors import select
from gameable._engines.base import Target
from gameable._model.change import Change
from gameable._model.project import Project
from hypothesis_ddl.dialects.base import dialect_named

_SHARED_FILES = ("dbt_project.yml", "packages.yml", "dependencies.yml", "package-lock.yml")
_REF = re.compile(r"""\bref\(\s*(?:['"]\w+['"]\s*,\s*)?['"](\w+)['"]""")
_SOURCE = re.compile(r"""\bsource\(\s*['"](\w+)['"]\s*,\s*['"](\w+)['"]""")
_PROSE = ("description", "meta", "docs")
"""Keys of a YAML entry that change neither a model nor its tests."""


@dataclass(frozen=True)
class ChangedNodes:
    selectors: tuple[str, ...]
    names: tuple[str, ...]
    """Each as in `model orders`."""
    uncovered: tuple[str, ...]
    """Each new model and column that no test covers, as in `column orders.discount`."""


def changed_nodes(project: Project, target: Target, change: Change, *, everything: bool = False) -> ChangedNodes:
    """The chosen models and sources whose SQL, macros, YAML entry or tests differ, or with `everything` all of them."""
    pipeline = pipeline_of(project, target)
    everything = everything or any(_settings_differ(change, pipeline.folder / name) for name in _SHARED_FILES)
    described = set(_described_anew(pipeline, change)) | set(_tested_anew(pipeline, change))
    edited_macros = _edited_macros(change)
    everything = everything or any(_is_shared(pipeline, name) for name in edited_macros)
    retested = _under_changed_tests(pipeline, change, edited_macros)
    chosen = select(pipeline, project.models, project.excluded)
    nodes = []
    for node in pipeline.nodes.values():
        has_own_file = node.kind is not NodeKind.SOURCE
        differs = (
            (has_own_file and node.path.resolve() in change.files)
            or node.name.removesuffix(f".v{node.version}") in described
            or node.id in retested
            or not edited_macros.isdisjoint(names_used(node.jinja))
        )
        if node.id in chosen and (everything or differs):
            nodes.append(node)
    return ChangedNodes(
        tuple(f"source:{node.name}" if node.kind is NodeKind.SOURCE else f"fqn:{node.name}" for node in nodes),
        tuple(f"{node.id.partition('.')[0]} {node.name}" for node in nodes),
        tuple(name for node in nodes for name in _uncovered(pipeline, node, change)),
    )


def _settings_differ(change: Change, path: Path) -> bool:
    return change.touches(path) and _loaded(change.before(path)) != _loaded(change.after(path))


def _described_anew(pipeline: Pipeline, change: Change) -> Iterator[str]:
    """The names of the nodes whose entry in a YAML file differs. One file often describes many."""
    for path in change.below(pipeline.folder):
        if path.suffix in (".yml", ".yaml"):
            before, after = (set(_entries(text)) for text in (change.before(path), change.after(path)))
            yield from (name for name, _ in before ^ after)


def _entries(text: str) -> Iterator[tuple[str, str]]:
    """Each entry of a properties file, as the name of its node and a text that differs when the entry does."""
    properties = _loaded(text)
    for section in ("models", "seeds", "snapshots"):
        for entry in _listed(properties, section):
            yield str(entry.get("name")), repr(_without_prose(entry))
    for entry in _listed(properties, "unit_tests"):
        yield str(entry.get("model")), repr(_without_prose(entry))
    for source in _listed(properties, "sources"):
        shared = _without_prose({key: value for key, value in source.items() if key != "tables"})
        for table in _listed(source, "tables"):
            yield f"{source.get('name')}.{table.get('name')}", repr((shared, _without_prose(table)))


def _loaded(text: str) -> object:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        return text


def _listed(holder: object, key: str) -> list[dict[str, Any]]:
    entries = holder.get(key) if isinstance(holder, dict) else None
    return [each for each in entries if isinstance(each, dict)] if isinstance(entries, list) else []


def _without_prose(entry: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in entry.items() if key not in _PROSE}
    if "columns" in kept:
        columns = map(_without_prose, _listed(entry, "columns"))
        kept["columns"] = [column for column in columns if column.keys() != {"name"}]
    return {key: value for key, value in kept.items() if value != []}


def _tested_anew(pipeline: Pipeline, change: Change) -> Iterator[str]:
    """The names of the nodes that a changed singular test reads or read. A removed one is in no manifest."""
    models = {node.path.resolve() for node in pipeline.nodes.values()}
    tests = {test.path.resolve() for test in pipeline.tests}
    for path in change.below(pipeline.folder):
        is_removed = not path.exists() and "tests" in path.relative_to(pipeline.folder.resolve()).parts
        if path.suffix == ".sql" and path not in models and (path in tests or is_removed):
            text = change.before(path) + change.after(path)
            yield from _REF.findall(text)
            yield from map(".".join, _SOURCE.findall(text))


def _edited_macros(change: Change) -> set[str]:
    """The names that call a macro, generic test or materialization which was added, edited or removed."""
    before: set[tuple[str, str]] = set()
    after: set[tuple[str, str]] = set()
    # A local package may lie anywhere in the repository.
    for path in change.files:
        if path.suffix == ".sql":
            before |= definitions_in(change.before(path))
            after |= definitions_in(change.after(path))
    return {name for macro, _ in before ^ after for name in names_of(macro)}


def _is_shared(pipeline: Pipeline, macro: str) -> bool:
    # A materialization that was removed is in no manifest.
    return macro in pipeline.shared_macros or macro.startswith(MATERIALIZATION)


def _under_changed_tests(pipeline: Pipeline, change: Change, edited_macros: set[str]) -> set[str]:
    """The ids of the nodes that a test reads whose macros or fixture files have changed."""
    found: set[str] = set()
    for test in pipeline.tests:
        if any(map(change.touches, test.fixtures)) or not edited_macros.isdisjoint(names_used(test.jinja)):
            found.update(test.parents)
    return found


def _uncovered(pipeline: Pipeline, node: DbtNode, change: Change) -> Iterator[str]:
    if not node.is_model or not change.touches(node.path):
        return
    tests = [test for test in pipeline.tests if node.id in test.parents]
    before = _words(change.before(node.path))
    if not before and not tests:
        yield f"model {node.name}"
        return
    # A unit test's SQL holds the whole model, so only what it expects counts.
    tested = _words(" ".join(str(test.definition.get("expect")) if test.unit else test.sql for test in tests))
    written = _words(change.after(node.path))
    for column in _output_columns(node, pipeline):
        if column in written and column not in before and column not in tested:
            yield f"column {node.name}.{column}"


def _output_columns(node: DbtNode, pipeline: Pipeline) -> list[str]:
    """Those that its SQL names. A `*` over a parent adds none that this change could have written."""
    dialect = dialect_named(pipeline.dialect).sqlglot
    try:
        tree = qualify(sqlglot.parse_one(node.sql, read=dialect), dialect=dialect, validate_qualify_columns=False)
    except SqlglotError:
        return []
    names = tree.named_selects if isinstance(tree, exp.Query) else []
    if "*" in names:
        names += [alias.alias for alias in tree.find_all(exp.Alias)]
    return list(dict.fromkeys(name.lower() for name in names))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
