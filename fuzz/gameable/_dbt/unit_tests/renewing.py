"""Brings a unit test that we wrote up to date with its model, after a change that was intended."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gameable._dbt.artifacts import GENERATE
from gameable._dbt.pipeline import DbtTest
from gameable._dbt.unit_tests.drawing import Fixture
from gameable._dbt.unit_tests.reference import Reference
from gameable._dbt.unit_tests.running import Runner
from gameable._dbt.unit_tests.steadiness import varying_columns
from gameable._dbt.unit_tests.stored import fixture_of, input_position, mappings, records_of
from gameable._dbt.unit_tests.subject import Subject, Untestable
from gameable._dbt.unit_tests.writing import TAG, expected_data, given_data, names_in
from gameable._files.editing import FileEdit, text_of
from gameable._files.emitting import Data
from gameable._files.splicing import ListEditor
from gameable._files.text import BOM
from gameable._model.errors import CouldNotVerify, Location


@dataclass(frozen=True)
class Renewal:
    """What a test should say now."""

    expected: Sequence[Data]
    changed_inputs: Mapping[int, Data]
    """By their positions in `given`. None for one that the model no longer reads."""
    new_inputs: Sequence[Data]


def is_ours(test: DbtTest) -> bool:
    config = test.definition.get("config")
    tags = config.get("tags") if isinstance(config, dict) else None
    return test.unit and TAG in (tags if isinstance(tags, list) else [tags])


def renewal_of(subject: Subject, test: DbtTest) -> Renewal | None:
    """None where the test passes as it is. Raises Untestable, or Rejected where its rows cannot be run."""
    fixture, runner = fixture_of(subject, test.definition), Runner(subject)
    records = records_of(subject, test.definition.get("expect"))
    names = list(records[0]) if records else []
    changed, new = _inputs(subject, mappings(test.definition.get("given")), fixture)

    reference = Reference(subject, runner, for_tests=True, varying=varying_columns(subject, test.overrides))
    reference.settle(fixture)
    steady = {column.name.lower(): column for column in reference.columns}
    columns = [steady[name] for name in names if name in steady]
    runner.load([fixture])
    actual = runner.output(subject.sql, 0, columns or subject.outputs)
    if not actual.rows:
        raise Untestable("None of its rows gets through the model any more.")
    if not columns:
        raise Untestable("None of the columns that it expects is left, or comes out the same in every run.")

    written = [tuple(record.get(column.name.lower()) for column in columns) for record in records]
    cast = runner.cast(written, [column.type.sql for column in columns], columns) or []
    passes = len(columns) == len(names) and runner.passes(actual, replace(actual, rows=cast), columns)
    return (
        None if passes and not (changed or new) else Renewal(expected_data(subject, columns, actual.rows), changed, new)
    )


def renewed(edit: FileEdit, name: str, renewal: Renewal) -> FileEdit:
    """The edit with the test of that name renewed. Rows that stay as they are keep their text and their comments."""
    names = names_in(edit)
    if name not in names:
        raise CouldNotVerify(f"The manifest has the unit test {name}, which {Location(edit.path)} lacks. {GENERATE}")
    place: list[str | int] = ["unit_tests", names.index(name)]

    rows = ListEditor(text_of(edit), edit.path, [*place, "expect", "rows"]).items
    old = [{key: each.value for key, each in row.value.items()} if isinstance(row.value, dict) else {} for row in rows]
    missing, changes = list(renewal.expected), dict[int, Data]()
    outdated = []
    for at, row in enumerate(old):
        if row in missing:
            missing.remove(row)  # type: ignore[arg-type]
        else:
            outdated.append(at)
    for at in outdated:
        changes[at] = missing.pop(0) if missing else None

    text = _changed(text_of(edit), edit, [*place, "expect", "rows"], changes, missing)
    text = _changed(text, edit, [*place, "given"], renewal.changed_inputs, renewal.new_inputs)
    return replace(edit, after=BOM * edit.after.startswith(BOM) + text)


def _changed(
    text: str, edit: FileEdit, keys: Sequence[str | int], changes: Mapping[int, Data], more: Sequence[Data]
) -> str:
    if more:
        text = ListEditor(text, edit.path, keys).append(more)
    return ListEditor(text, edit.path, keys).rewrite(changes) if changes else text


def _inputs(subject: Subject, given: Sequence[dict[str, Any]], fixture: Fixture) -> tuple[dict[int, Data], list[Data]]:
    """The entries of `given` that dbt would now refuse, each with what it should be, and those that it would miss."""
    changed: dict[int, Data] = {}
    seen = set()
    for place, entry in enumerate(given):
        at = input_position(subject, str(entry.get("input")))
        if at is None:
            changed[place] = None
            continue
        seen.add(at)
        input = subject.inputs[at]
        names = {name for record in records_of(subject, entry) for name in record}
        if entry.get("format") == "sql":
            fits = not names or names == input.columns.keys()
        else:
            fits = names <= input.columns.keys() and not input.needs_sql
        if not fits:
            changed[place] = given_data(subject, at, fixture)
    return changed, [given_data(subject, at, ()) for at in range(len(subject.inputs)) if at not in seen]
