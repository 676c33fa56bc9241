"""Adds data tests to a dbt project, in place and in its own style."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from gameable._dbt.cures import GENERIC, NewTest, SampleRow
from gameable._dbt.pipeline import DbtNode, NodeKind, Pipeline
from gameable._files.editing import FileEdit, append_to_list, open_edit, text_of
from gameable._files.emitting import BlockList, Data, FlowMapping, Layout, block_item
from gameable._files.nodes import Node, parse_yaml

_DATA_TESTS_SINCE = (1, 8)
_COMMENT_WIDTH = 117


def entry_text(pipeline: Pipeline, test: NewTest) -> str:
    """A singular test's file, or else the item of `data_tests` under a comment that says where it belongs."""
    if test.sql:
        return _singular(pipeline, test).rstrip("\n")
    place = f"{test.node.name}.{test.column}" if test.column else test.node.name
    return f"# On {place}:\n" + block_item(_entry(pipeline, test), 0, Layout()).rstrip("\n")


def add_tests(pipeline: Pipeline, tests: Iterable[NewTest], edits: dict[Path, FileEdit]) -> None:
    """Add the tests to these edits, with the generic tests that the project lacks."""
    folder = pipeline.folder / pipeline.test_folder
    for test in tests:
        if test.sql:
            path = folder / "sources" / f"{test.name}.sql"
            edits[path] = FileEdit(path, None, _singular(pipeline, test))
            continue
        if not test.built_in and test.generic not in pipeline.macros:
            path = folder / "generic" / f"{test.generic}.sql"
            edits[path] = FileEdit(path, None, (GENERIC / path.name).read_text("utf-8"))
        path = yaml_file(pipeline, test.node)
        edit = edits.get(path) or open_edit(path)
        edits[path] = _added(replace(edit, after=edit.after or "version: 2\n"), pipeline, test)


def yaml_file(pipeline: Pipeline, node: DbtNode) -> Path:
    """The file that describes the node, else one that its folder's models share, else one of its own beside it."""
    if node.yaml:
        return node.yaml
    models = [each for each in pipeline.nodes.values() if each.is_model]
    beside = [(each.yaml, each) for each in models if each.yaml and each.yaml.parent == node.path.parent]
    # A file that is named after its model is that model's alone.
    shared = (path for path, owner in beside if path.stem.strip("_") != owner.path.stem)
    return next(shared, node.path.with_suffix(".yml") if beside else node.path.with_name("schema.yml"))


def _singular(pipeline: Pipeline, test: NewTest) -> str:
    sql = test.sql
    for node in test.parents:
        sql = sql.replace(node.relation, f"{{{{ {node.reference} }}}}")
    comment = textwrap.wrap(f"{test.sentence}. {_guess(test)}", _COMMENT_WIDTH)
    config = ", ".join(f"{key}={value!r}" for key, value in _config(pipeline, test).items())
    return "\n".join([*(f"-- {line}" for line in comment), f"{{{{ config({config}) }}}}", sql, ""])


def _entry(pipeline: Pipeline, test: NewTest) -> Data:
    arguments: dict[str, Data] = {"to": test.to.reference} if test.to else {}
    arguments |= {key: _argument(value) for key, value in test.arguments.items()}
    config = FlowMapping(_config(pipeline, test))
    if not arguments:
        return FlowMapping({test.generic: {"config": config}}, _guess(test))
    # The name that dbt makes up would hold all the arguments.
    options = {"name": test.name, **({"arguments": arguments} if pipeline.nests_arguments else arguments)}
    return {test.generic: {**options, "config": config}}


def _argument(value: str | Sequence[str] | Sequence[SampleRow]) -> Data:
    if isinstance(value, str):
        return value
    rows = [FlowMapping({**each}) for each in value if isinstance(each, dict)]
    return BlockList(rows) if rows else [str(each) for each in value]


def _config(pipeline: Pipeline, test: NewTest) -> dict[str, Data]:
    # A test that inherited `severity: warn` or a threshold from the project would close nothing.
    config: dict[str, Data] = {"severity": "error"}
    if pipeline.sets_threshold:
        config["error_if"] = "!= 0"
    if test.guess:
        config["tags"] = ["guess"]
    return config


def _guess(test: NewTest) -> str:
    return f"A guess: {test.guess}." if test.guess else ""


def _added(edit: FileEdit, pipeline: Pipeline, test: NewTest) -> FileEdit:
    """The edit with the test under its model or source, and its column. Those get an entry if they have none."""
    text, entry = text_of(edit), _entry(pipeline, test)
    old_style = re.search(r"\btests:", text) and "data_tests:" not in text
    key = "tests" if old_style or pipeline.version < _DATA_TESTS_SINCE else "data_tests"
    steps = [("models", test.node.name)]
    if test.node.kind is NodeKind.SOURCE:
        steps = list(zip(("sources", "tables"), test.node.name.split(".", 1), strict=True))
    if test.column:
        steps.append(("columns", test.column))
    holder, path = parse_yaml(text, edit.path), list[str | int]()
    for depth, (section, name) in enumerate(steps):
        items = _child(holder, section)
        listed = items.value if items and isinstance(items.value, list) else []
        names = [(_child(item, "name") or item).text.lower() for item in listed]
        if name.lower() not in names:
            return append_to_list(edit, [*path, section], _new_item(steps[depth:], key, entry))
        path += [section, names.index(name.lower())]
        holder = listed[names.index(name.lower())]
    key = next((each for each in ("tests", "data_tests") if _child(holder, each)), key)
    return append_to_list(edit, [*path, key], entry)


def _new_item(steps: Sequence[tuple[str, str]], key: str, entry: Data) -> Data:
    """The item that the first of these steps leads to, with the others inside it and the test in the last."""
    (section, name), *inner = steps
    if inner:
        return {"name": name, inner[0][0]: [_new_item(inner, key, entry)]}
    if section == "columns" and isinstance(entry, FlowMapping):
        return FlowMapping({"name": name, key: [entry]}, entry.comment)
    return {"name": name, key: BlockList([entry])}


def _child(node: Node, key: str) -> Node | None:
    return node.value.get(key) if isinstance(node.value, dict) else None
