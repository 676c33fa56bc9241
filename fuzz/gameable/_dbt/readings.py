"""Asks one of a project's tests, and reads its answer as dbt would."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from gameable._dbt.alignment import Alignment
from gameable._dbt.contents import rows_of
from gameable._dbt.pipeline import DbtTest, Pipeline
from gameable._dbt.templates.overrides import is_overridden
from gameable._engines.base import Database, Rejected, Row, Trouble
from gameable._model.results import Reading, Status
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.edits import Splice, spliced
from hypothesis_ddl.sql import Lexer

_ACTUAL, _EXPECTED = "dbt_internal_unit_test_actual", "dbt_internal_unit_test_expected"
_UNIT_TEST = re.compile(
    rf"(?is)(?P<head>.*?\b{_ACTUAL} as \(\s*select\s(?P<columns>.*?),\s*'actual' as .*?\bfrom\s*\()"
    rf"(?P<model>.*)(?P<tail>\)\s*_{_ACTUAL}\b.*)select \* from {_ACTUAL}\b.*"
)


def read_test(database: Database, pipeline: Pipeline, test: DbtTest, sql: str) -> Reading:
    """Red where dbt would fail the test, with a warning where dbt would warn. Trouble raises Rejected.

    `sql` is the test's `query`, perhaps with a fault in it.
    """
    try:
        if test.unit:
            fails, warns, seen = (
                _differs(database, test, pipeline.local(sql), pipeline.dialect),
                False,
                "other rows than it expects",
            )
        else:
            is_error, is_warning, failures = rows_of(database, pipeline.local(sql), plain=test.counts_rows)[0]
            fails, warns, seen = bool(is_error), bool(is_warning), f"{failures!s} failures"
    except Rejected as rejected:
        if isinstance(rejected.failure, Trouble):
            raise
        if rejected.failure.by_sandbox:
            raise Rejected(Trouble(rejected.failure.reason)) from None
        return Reading(test.name, Status.RED, reason=rejected.failure.reason, refused=True)
    if fails or (warns and pipeline.warnings_fail and not test.freshness):
        return Reading(test.name, Status.RED, seen)
    return Reading(test.name, Status.GREEN, warning=seen if warns else "")


def can_read(test: DbtTest) -> bool:
    """Whether dbt has left SQL for the test, in a form that we know."""
    return bool(_UNIT_TEST.fullmatch(test.sql) if test.unit else test.sql.strip())


def model_in(test: DbtTest) -> str:
    """A unit test's copy of its model. Empty where its SQL cannot be read."""
    parts = _UNIT_TEST.fullmatch(test.sql)
    return parts["model"] if parts else ""


@dataclass(frozen=True)
class ModelCopy:
    """A unit test's own copy of its model, which dbt compiled against the fixtures and overrides."""

    test: DbtTest
    original: str
    """The model's SQL."""

    def with_fault(self, splices: Sequence[Splice]) -> str | None:
        """The test's SQL with the same change in it. None where the test does not run that part of the model."""
        if any(is_overridden(self.original, start, end, self.test.overrides.macros) for start, end, _ in splices):
            return None
        carried = self._alignment.carry(splices)
        if carried is None:
            return None
        start, end = self._parts.span("model")
        return self.test.sql[:start] + spliced(self._parts["model"], carried) + self.test.sql[end:]

    @cached_property
    def _parts(self) -> re.Match[str]:
        parts = _UNIT_TEST.fullmatch(self.test.sql)
        assert parts
        return parts

    @cached_property
    def _alignment(self) -> Alignment:
        return Alignment(self.original, self._parts["model"])


def _differs(database: Database, test: DbtTest, sql: str, dialect: str) -> bool:
    """Whether a unit test's model gives other rows than it expects."""
    parts = _UNIT_TEST.fullmatch(sql)
    assert parts
    columns = [item.text for item in Lexer().read(parts["columns"]).items(",")]
    types = [dialect_named(dialect).type_of(column) for column in columns]

    def both_sides(expected: Sequence[str]) -> tuple[list[Row], list[Row]]:
        """The actual and the expected rows. Each has its values, and then their types."""
        selects = (
            f"SELECT {', '.join([*columns, *types])}, 0 FROM {_ACTUAL}"
            f" UNION ALL SELECT {', '.join([*expected, *types])}, 1 FROM {_EXPECTED}"
        )
        rows = rows_of(database, f"{parts['head']}{parts['model']}{parts['tail']}\n{selects}", plain=False)
        return [row[:-1] for row in rows if row[-1] == 0], [row[:-1] for row in rows if row[-1] == 1]

    width = len(columns)
    actual, expected = both_sides(columns)
    # dbt casts the expected values to the types that the model has now, so it misses a fault that only narrows one.
    expectation = test.definition.get("expect")
    is_cast = not (isinstance(expectation, dict) and expectation.get("format") == "sql")
    if is_cast and len(actual) == len(expected) > 0 and actual[0][width:] != expected[0][width:]:
        casts = [f"CAST({column} AS {type!s})" for column, type in zip(columns, actual[0][width:], strict=True)]
        actual, expected = both_sides(casts)
    return Counter(row[:width] for row in actual) != Counter(row[:width] for row in expected)
