"""The unit tests that a project has, as fixtures and expected rows that can be run on any SQL."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gameable._dbt.pipeline import DbtTest
from gameable._dbt.unit_tests.drawing import Fixture, Row
from gameable._dbt.unit_tests.running import Output, Runner, Texts, as_text
from gameable._dbt.unit_tests.subject import Column, Subject, Untestable
from gameable._dbt.unit_tests.translation import Translator
from gameable._engines.base import Refusal, Rejected

Record = dict[str, str | None]
"""A row's texts, by the names of their columns in lower case."""


@dataclass(frozen=True)
class StoredTest:
    name: str
    fixture: Fixture
    columns: Sequence[Column]
    expected: Output

    def passes(self, runner: Runner, sql: str) -> bool:
        """Whether it passes on a runnable query. Its fixture must be the runner's first. Raises Rejected."""
        return runner.passes(runner.output(sql, 0, self.columns), self.expected, self.columns)


def stored_test(subject: Subject, runner: Runner, test: DbtTest) -> StoredTest:
    """Raises Untestable unless the test passes here on the unchanged model. It is left loaded in the runner."""
    try:
        fixture = fixture_of(subject, test.definition)
        records = records_of(subject, test.definition.get("expect"))
        columns = [each for each in subject.outputs if not records or each.name.lower() in records[0]]
        written: list[Texts] = [tuple(record.get(each.name.lower()) for each in columns) for record in records]
        runner.load([fixture, ()])
        actual = runner.output(subject.sql, 0, columns)
        rows = runner.cast(written, [each.type.sql for each in columns], columns)
    except Rejected as rejected:
        raise Untestable(f"The unit test {test.name} does not run: {rejected.failure.reason.rstrip('.')}.") from None
    if (
        rows is None
        or is_incremental_run(test.definition)
        or not runner.passes(actual, Output(rows, actual.types), columns)
    ):
        raise Untestable(f"The unit test {test.name} does not pass here on the compiled SQL.")
    return StoredTest(test.name, fixture, columns, actual)


def is_incremental_run(definition: Mapping[str, Any]) -> bool:
    return any(str(given.get("input")).strip() == "this" for given in mappings(definition.get("given")))


def fixture_of(subject: Subject, definition: Mapping[str, Any]) -> Fixture:
    """The given rows, without the inputs and columns that the model no longer has. Raises Rejected."""
    rows = []
    for given in mappings(definition.get("given")):
        if (at := input_position(subject, str(given.get("input")))) is not None:
            known = subject.inputs[at].columns
            for record in records_of(subject, given):
                cells = tuple((name, text) for name, text in record.items() if name in known and text is not None)
                rows.append(Row(at, cells, {}))
    return tuple(rows)


def input_position(subject: Subject, reference: str) -> int | None:
    """Which input a text such as `ref('orders')` names."""
    arguments = re.sub(r"\b(v|version)\s*=.*", "", reference)
    names = [name.lower() for name in re.findall(r"""["']([^"']+)["']""", arguments)]
    wanted = ".".join(names if reference.lstrip().startswith("source") else names[-1:])
    for at, each in enumerate(subject.inputs):
        if wanted == each.node.name.lower().removesuffix(f".v{each.node.version}"):
            return at
    return None


def records_of(subject: Subject, fixture: object) -> list[Record]:
    """The rows of a `given` or an `expect`. The manifest holds those of a CSV as mappings too. Raises Rejected."""
    rows = fixture.get("rows") if isinstance(fixture, dict) else None
    if isinstance(rows, list):
        return [{str(name).lower(): _text(value) for name, value in row.items()} for row in mappings(rows)]
    if not isinstance(rows, str):
        raise Rejected(Refusal("the manifest lacks its rows"))
    query, engine = subject.translator.query(rows.rstrip().removesuffix(";")), Translator(subject.translator.engine)
    columns = [Column(name, engine.type(type)) for name, type in subject.pad.describe(query)]
    texts = ", ".join(as_text(subject.quoted(each), each.type.kind) for each in columns)
    found = subject.pad.rows(f"SELECT {texts} FROM (\n{query}\n) AS fixture")
    return [{each.name.lower(): _text(cell) for each, cell in zip(columns, row, strict=True)} for row in found]


def mappings(items: object) -> list[dict[str, Any]]:
    return [each for each in items if isinstance(each, dict)] if isinstance(items, list) else []


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
