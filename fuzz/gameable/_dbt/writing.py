"""Adds tests to a dbt project's YAML, in place and in its own style."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gameable._dbt.cures import GENERIC, NewTest
from gameable._dbt.pipeline import DbtNode, Pipeline
from gameable._files.editing import FileEdit, append_to_list, open_edit, text_of
from gameable._files.emitting import BlockList, Data, Layout, block_item
from gameable._files.nodes import Node, parse_yaml

_DATA_TESTS_SINCE = (1, 8)


def entry_text(pipeline: Pipeline, test: NewTest) -> str:
    """The test as an item of `data_tests`, under a comment that says where it belongs."""
    place = f"{test.node.name}.{test.column}" if test.column else test.node.name
    return f"# On {place}:\n" + block_item(_entry(test, nested=pipeline.nests_arguments), 0, Layout()).rstrip("\n")


def add_tests(pipeline: Pipeline, tests: Iterable[NewTest]) -> list[FileEdit]:
    """The edits, first those that add the generic tests which the project lacks."""
    folder = pipeline.folder / pipeline.test_folder / "generic"
    generics: dict[Path, FileEdit] = {}
    edits: dict[Path, FileEdit] = {}
    nested = pipeline.nests_arguments
    for test in tests:
        if not test.built_in and test.generic not in pipeline.macros:
            path = folder / f"{test.generic}.sql"
            generics[path] = FileEdit(path, None, (GENERIC / path.name).read_text("utf-8"))
        path = yaml_file(pipeline, test.node)
        edit = edits.get(path) or open_edit(path)
        edits[path] = _added(
            replace(edit, after=edit.after or "version: 2\n"), pipeline, test, _entry(test, nested=nested)
        )
    return [*generics.values(), *edits.values()]


def _entry(test: NewTest, *, nested: bool) -> Data:
    arguments: dict[str, Data] = {"to": test.to.reference} if test.to else {}
    arguments |= {key: [*value] if isinstance(value, list) else value for key, value in test.arguments.items()}
    if not arguments:
        return test.generic
    return {test.generic: {"name": test.name, **({"arguments": arguments} if nested else arguments)}}


def yaml_file(pipeline: Pipeline, node: DbtNode) -> Path:
    """The file that describes the model, else one that describes its neighbours, else a new one beside it."""
    beside = (each.yaml for each in pipeline.nodes.values() if each.yaml and each.yaml.parent == node.path.parent)
    return node.yaml or next(beside, node.path.with_name("schema.yml"))


def _added(edit: FileEdit, pipeline: Pipeline, test: NewTest, entry: Data) -> FileEdit:
    """The edit with the test added under its model and column. Those get an entry where they have none."""
    text = text_of(edit)
    old_style = re.search(r"\btests:", text) and "data_tests:" not in text
    key = "tests" if old_style or pipeline.version < _DATA_TESTS_SINCE else "data_tests"
    steps = [("models", test.node.name), *([("columns", test.column)] if test.column else [])]
    holder, path = parse_yaml(text, edit.path), list[str | int]()
    for depth, (section, name) in enumerate(steps):
        items = _child(holder, section)
        listed = items.value if items and isinstance(items.value, list) else []
        names = [(_child(item, "name") or item).text.lower() for item in listed]
        if name.lower() not in names:
            data: dict[str, Data] = {key: BlockList([entry])}
            for inner, inner_name in reversed(steps[depth + 1 :]):
                data = {inner: [{"name": inner_name, **data}]}
            return append_to_list(edit, [*path, section], {"name": name, **data})
        path += [section, names.index(name.lower())]
        holder = listed[names.index(name.lower())]
    key = next((each for each in ("tests", "data_tests") if _child(holder, each)), key)
    return append_to_list(edit, [*path, key], entry)


def _child(node: Node, key: str) -> Node | None:
    return node.value.get(key) if isinstance(node.value, dict) else None
