"""A unit test as dbt's YAML, and its place in the project's files."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

import sqlglot
from sqlglot import exp

from gameable._dbt.artifacts import GENERATE
from gameable._dbt.pipeline import DbtNode, NodeKind, Overrides, Pipeline
from gameable._dbt.unit_tests.drawing import Fixture
from gameable._dbt.unit_tests.running import Texts
from gameable._dbt.unit_tests.subject import Column, Input, Subject
from gameable._dbt.unit_tests.values import ColumnType, Kind
from gameable._dbt.writing import yaml_file
from gameable._files.editing import FileEdit, append_to_list, open_edit, text_of
from gameable._files.emitting import BlockList, Data, FlowMapping, Layout, block_item
from gameable._files.splicing import ListEditor
from gameable._model.errors import CouldNotVerify, Location

TAG = "gameable"
"""Marks the tests that we wrote. Only those are ever rewritten, and `dbt test --select tag:gameable` runs them."""

_WIDTH = 106
_WITHOUT_VALUES = ("bigquery", "redshift")
_MOST_NAMED = 2
_EXACT_DIGITS = 12
"""A longer number is quoted, because YAML would read it as a float."""


@dataclass(frozen=True)
class UnitTest:
    name: str
    model: str
    """The id of its model."""
    catches: tuple[str, ...]
    """The names of the mutants on which it fails, in the order in which they were given."""
    entry: dict[str, Data]
    """Its item of `unit_tests`."""


def unit_test_text(test: UnitTest) -> str:
    return block_item(test.entry, 0, Layout()).rstrip("\n")


def add_unit_tests(pipeline: Pipeline, tests: Iterable[UnitTest], edits: dict[Path, FileEdit]) -> None:
    """Add each test to the YAML file of its model, on top of the edits that are already made to it."""
    for test in tests:
        path = yaml_file(pipeline, pipeline.nodes[test.model])
        edit = edits.get(path) or open_edit(path)
        if test.name in names_in(edit):
            # Two unit tests of one name would stop the project from parsing.
            raise CouldNotVerify(
                f"The manifest lacks the unit test {test.name}, which {Location(path)} has. {GENERATE}"
            )
        edits[path] = append_to_list(replace(edit, after=edit.after or "version: 2\n"), ["unit_tests"], test.entry)


def names_in(edit: FileEdit) -> list[str]:
    """The name of each unit test in the file, in their order."""
    tests = ListEditor(text_of(edit), edit.path, ["unit_tests"]).items
    return [each.value["name"].text if isinstance(each.value, dict) and "name" in each.value else "" for each in tests]


def entry_of(
    subject: Subject,
    name: str,
    mistakes: Sequence[str],
    overrides: Overrides,
    fixture: Fixture,
    expected: BlockList,
) -> dict[str, Data]:
    """`mistakes` describes what it catches."""
    model = subject.model
    entry: dict[str, Data] = {"name": name, "model": _unversioned(model)}
    if model.version:
        entry["versions"] = {"include": [int(model.version) if model.version.isdigit() else model.version]}
    entry |= {"description": _description(mistakes), "config": FlowMapping({"tags": [TAG]})}
    if overrides:
        sections = {"macros": overrides.macros, "vars": overrides.vars}
        entry["overrides"] = {key: dict(values) for key, values in sections.items() if values}
    given = [given_data(subject, at, fixture) for at in range(len(subject.inputs))]
    return entry | {"given": given, "expect": {"rows": expected}}


def given_data(subject: Subject, position: int, fixture: Fixture) -> Data:
    """The item of `given` for the input at that position."""
    input = subject.inputs[position]
    rows = [dict(row.cells) for row in fixture if row.input == position]
    names = [name for name in input.columns if any(name in row for row in rows)] or list(input.columns)[:1]
    source: dict[str, Data] = {"input": _reference(subject, input.node)}
    if input.needs_sql:
        return {**source, "format": "sql", "rows": _as_sql(subject, input, names, rows)}
    texts = [tuple(row.get(name) for name in names) for row in rows]
    return {**source, "rows": rows_data([input.columns[name] for name in names], texts) or []}


def expected_data(subject: Subject, columns: Sequence[Column], rows: Sequence[Texts]) -> BlockList:
    """The model's rows as those that a test expects, with numbers in the order of their size and NULL last."""
    found = []
    for row in sorted(rows, key=lambda row: [(text is None, len(text or ""), text or "") for text in row]):
        cells = zip(columns, row, strict=True)
        found.append(tuple(text and subject.expected(column, text) for column, text in cells))
    return rows_data(columns, found)


def rows_data(columns: Sequence[Column], rows: Sequence[Texts]) -> BlockList:
    """Every row has the same keys in the same order, as dbt demands of expected rows."""
    found = BlockList()
    for row in rows:
        cells = zip(columns, row, strict=True)
        found.append(FlowMapping({column.name.lower(): value_data(text, column.type) for column, text in cells}))
    return found


def value_data(text: str | None, type: ColumnType) -> Data:
    """The value for YAML: a number or a flag where dbt's cast then gives the same, and else the text."""
    if text is not None and type.kind is Kind.FLAG:
        return text == "true"
    if text is None or not type.kind.is_number or len(text) > _EXACT_DIGITS or "e" in text.lower():
        return text
    number = int(text) if text.lstrip("-").isdigit() else float(text)
    # Where the type fixes no scale, dbt tells 4.5 from 4.50.
    has_own_scale = type.kind is Kind.DECIMAL and "(" not in type.sql
    return text if (has_own_scale and str(number) != text) or Decimal(str(number)) != Decimal(text) else number


def _description(mistakes: Sequence[str]) -> str:
    more = len(mistakes) - _MOST_NAMED
    listed = "; ".join([*mistakes[:_MOST_NAMED], *([f"and {more} more"] if more > 0 else [])])
    text = f"Made-up rows that pin what the model does today: check the expected rows. It fails if: {listed}."
    # dbt renders a description as Jinja.
    return textwrap.fill(re.sub(r"\{(?=[{%#])", "{ ", text), _WIDTH, break_long_words=False, break_on_hyphens=False)


def _unversioned(node: DbtNode) -> str:
    return node.name.removesuffix(f".v{node.version}") if node.version else node.name


def _reference(subject: Subject, node: DbtNode) -> str:
    if node.kind is NodeKind.SOURCE:
        return node.reference
    arguments = [repr(_unversioned(node))]
    if node.package != subject.model.package:
        arguments.insert(0, repr(node.package))
    if node.version:
        arguments.append(f"v={node.version if node.version.isdigit() else repr(node.version)}")
    return f"ref({', '.join(arguments)})"


def _as_sql(subject: Subject, input: Input, names: Sequence[str], rows: Sequence[dict[str, str]]) -> str:
    """A query for the rows. It has all columns of the input, so that the model may come to read another."""
    dialect = subject.translator.dialect

    def identifier(column: Column) -> str:
        is_bare = subject.translator.is_foreign and re.fullmatch(r"[A-Za-z_]\w*", column.name)
        return column.name if is_bare else subject.quoted(column)

    def literal(column: Column, text: str | None) -> str:
        is_bare = text is None or column.type.kind.is_number or column.type.kind is Kind.FLAG
        return text or "null" if is_bare else exp.Literal.string(text).sql(dialect)

    casts = []
    for name, column in input.columns.items():
        type = column.declared if column.type.kind is Kind.OTHER else column.declared.lower()
        casts.append(f"cast({identifier(column) if name in names else 'null'} as {type}) as {identifier(column)}")
    given = [input.columns[name] for name in names]
    values = [", ".join(literal(each, row.get(each.name.lower())) for each in given) for row in rows or [{}]]
    listed = ",\n".join(f"  ({row})" for row in values)
    table = f"(values\n{listed}\n) as made_up ({', '.join(map(identifier, given))})"
    sql = "\n".join([*_wrapped("select", casts), f"from {table}", *([] if rows else ["limit 0"])])
    if dialect in _WITHOUT_VALUES:
        sql = sqlglot.transpile(sql, dialect, dialect, pretty=True, max_text_width=_WIDTH)[0]
    return f"{sql}\n"


def _wrapped(lead: str, items: Sequence[str]) -> list[str]:
    lines = [lead]
    for at, item in enumerate(items):
        text = item + "," * (at < len(items) - 1)
        if at and len(lines[-1]) + len(text) >= _WIDTH:
            lines.append(f"  {text}")
        else:
            lines[-1] += f" {text}"
    return lines
