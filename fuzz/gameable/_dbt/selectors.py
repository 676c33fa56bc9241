"""dbt's selectors, such as `orders+`, `tag:finance,+revenue` and `models/marts`."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import reduce
from pathlib import PurePosixPath

from gameable._dbt.pipeline import DbtNode, NodeKind, Pipeline
from gameable._dbt.settings import json_object
from gameable._model.errors import InputError, Problem, nearest, shown

_SELECTOR = re.compile(
    r"(?P<at>@)?(?P<up>\d{0,6}\+)?(?:(?P<method>[\w.]+):)?(?P<value>.*?)(?P<down>\+\d{0,6})?", re.DOTALL
)
_ASK_DBT = "Let dbt list the models: `gameable fuzz $(dbt ls -q --resource-type model -s SELECTOR)`."

_Test = Callable[[DbtNode], bool]


def select(pipeline: Pipeline, selectors: Sequence[str], excluded: Sequence[str] = ()) -> set[str]:
    """The ids of the nodes that dbt would select; with no selector, of all."""
    chosen = _union(pipeline, selectors) if selectors else set(pipeline.nodes)
    return chosen - _union(pipeline, excluded)


def _union(pipeline: Pipeline, selectors: Sequence[str]) -> set[str]:
    found: set[str] = set()
    for selector in selectors:
        # A file's name may hold a space or a comma.
        is_file = (pipeline.folder / selector.removeprefix("path:").strip("+")[:200]).is_file()
        for term in [selector] if is_file else selector.split():
            found |= set.intersection(*(_matches(pipeline, part) for part in ([term] if is_file else term.split(","))))
    return found


def _matches(pipeline: Pipeline, selector: str) -> set[str]:
    parts = _SELECTOR.fullmatch(selector)
    assert parts
    method, value = parts["method"] or _default_method(parts["value"]), parts["value"]
    matches = _test(pipeline, method, value)
    named = {id for id, node in pipeline.nodes.items() if matches(node)}
    # That nothing has changed is an answer. Any other selector without a match is most likely misspelt.
    if not named and method != "state":
        near = nearest(value, (each.name for each in pipeline.nodes.values()))
        advice = f"Did you mean `{near}`?" if near else "`dbt ls` lists them."
        raise InputError(Problem(f"There is no model {shown(selector)}.", advice))
    if parts["at"]:
        return pipeline.upstream(pipeline.downstream(named))
    found = set(named)
    if parts["up"]:
        found |= _steps(named, parts["up"], {id: node.inputs for id, node in pipeline.nodes.items()})
    if parts["down"]:
        readers = {
            id: [each for each in children if id in pipeline.nodes[each].inputs]
            for id, children in pipeline.children.items()
        }
        found |= _steps(named, parts["down"], readers)
    return found


def _steps(start: set[str], operator: str, neighbours: Mapping[str, Sequence[str]]) -> set[str]:
    """What `+` or `2+` reaches."""
    found = front = start
    for _ in range(int(operator.strip("+") or len(neighbours))):
        front = {each for id in front for each in neighbours[id]} - found
        if not front:
            break
        found = found | front
    return found


def _default_method(value: str) -> str:
    if "/" in value or "\\" in value:
        return "path"
    return "file" if value.endswith((".sql", ".py", ".csv")) else "fqn"


def _test(pipeline: Pipeline, method: str, value: str) -> _Test:
    if method.startswith("config."):
        return lambda node: _holds(_entry(node, *method.split(".")), value)
    if method == "state":
        return _state_test(pipeline, value)
    exposed = {id for name, ids in pipeline.exposures.items() if fnmatchcase(name, value.split(".")[-1]) for id in ids}
    tests: dict[str, _Test] = {
        "fqn": lambda node: _has_name(node, value),
        "path": lambda node: _lies_in(pipeline, node, value),
        "file": lambda node: _holds([node.path.name, node.path.stem], value),
        "tag": lambda node: _holds(_entry(node, "tags"), value),
        "access": lambda node: _holds(_entry(node, "access"), value),
        "group": lambda node: _holds(_entry(node, "group"), value),
        "package": lambda node: node.editable if value == "this" else _holds(node.package, value),
        "resource_type": lambda node: node.resource_type == value,
        "source": lambda node: _is_source(node, value),
        "exposure": lambda node: node.id in exposed,
    }
    if method not in tests:
        raise InputError(Problem(f"gameable does not know the selector method {shown(method)}.", _ASK_DBT))
    return tests[method]


def _entry(node: DbtNode, *keys: str) -> object:
    start: object = node.definition
    return reduce(lambda holder, key: holder.get(key) if isinstance(holder, dict) else None, keys, start)


def _holds(entry: object, pattern: str) -> bool:
    values = entry if isinstance(entry, list) else [entry]
    return any(each is not None and fnmatchcase(str(each).lower(), pattern.lower()) for each in values)


def _has_name(node: DbtNode, value: str) -> bool:
    """Whether the value is its name, or the start of its full name, with or without the package."""
    names = [node.name, node.name.removesuffix(f".v{node.version}"), node.name.replace(".v", "_v")]
    if node.kind is NodeKind.SOURCE:
        return value.lower() == node.name.lower()
    parts = _entry(node, "fqn")
    full = [str(part) for part in parts] if isinstance(parts, list) else []
    names += [".".join(full[first:last]) for first in (0, 1) for last in range(first + 1, len(full) + 1)]
    return _holds(names, value)


def _lies_in(pipeline: Pipeline, node: DbtNode, value: str) -> bool:
    pattern = PurePosixPath(value.replace("\\", "/")).as_posix()
    for file in filter(None, (node.path, node.yaml)):
        own = file.relative_to(pipeline.folder) if file.is_relative_to(pipeline.folder) else file
        if any(each.as_posix() == pattern or fnmatchcase(each.as_posix(), pattern) for each in (own, *own.parents)):
            return True
    return False


def _is_source(node: DbtNode, value: str) -> bool:
    return node.kind is NodeKind.SOURCE and _holds(
        [node.name.partition(".")[0], node.name, f"{node.package}.{node.name}"], value
    )


def _state_test(pipeline: Pipeline, value: str) -> _Test:
    if value not in ("new", "modified"):
        raise InputError(Problem(f"gameable does not know the selector {shown('state:' + value)}.", _ASK_DBT))
    earlier = json_object(pipeline.state / "manifest.json") if pipeline.state else {}
    sections = [earlier.get(key) for key in ("nodes", "sources", "macros")]
    known = {
        id: each
        for section in sections
        if isinstance(section, dict)
        for id, each in section.items()
        if isinstance(each, dict)
    }
    if not known:
        advice = "Set DBT_STATE to the folder of the earlier manifest.json."
        raise InputError(Problem("There is no manifest for `state:` to compare with.", advice))

    def differs(node: DbtNode) -> bool:
        if node.id not in known or value == "new":
            return node.id not in known
        is_edited = any(
            known[node.id].get(key) != node.definition.get(key) for key in ("checksum", "unrendered_config")
        )
        return is_edited or any(id and known.get(id, {}).get("macro_sql") != text for id, text in node.jinja.items())

    return differs
