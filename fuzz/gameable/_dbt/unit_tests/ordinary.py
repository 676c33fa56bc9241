"""Finds the ordinary fixture: about one row for each input, which gets through every join and filter of the model."""

from __future__ import annotations

import time
from collections.abc import Sequence
from itertools import islice

from sqlglot import exp

from gameable._dbt.unit_tests.drawing import MOST_SCENES, Fixture, RowMaker
from gameable._dbt.unit_tests.running import Runner, split
from gameable._dbt.unit_tests.subject import Subject, Untestable
from gameable._engines.base import Rejected
from gameable._model.untried import Cause

_MOST_ROUNDS = 12
_MOST_CHANGES = 300
NUMBERS_TAKEN = MOST_SCENES * _MOST_ROUNDS + 1
"""Where the ordinary fixture has further scenes, their numbers are below this."""

Progress = tuple[int, int]
"""How far rows get: the columns of the result that they fill, plus one, and else the CTEs that they reach."""


def ordinary_fixture(subject: Subject, maker: RowMaker, runner: Runner, deadline: float) -> Fixture:
    """Start from what the SQL asks for, and keep each change that gets rows further. Raises Untestable."""
    meter = _Meter(subject, runner)
    fixture = maker.ordinary()
    (progress,) = meter.measure([fixture])
    if progress is None:
        fixture, progress = _without_failure(subject, maker, meter, fixture)
    size = _MOST_CHANGES if runner.runs_many else _MOST_CHANGES // 10
    for round in range(_MOST_ROUNDS):
        has_rows = progress[0] > 0
        if progress[0] > len(subject.outputs) or not fixture or time.monotonic() > deadline:
            break
        changes = list(islice(maker.single_changes(fixture), size))
        if not has_rows:
            changes += [maker.several_changes(fixture) for _ in range(size // 3)]
            changes += [fixture + maker.addition(fixture, MOST_SCENES * round + 1, ()) for _ in range(size // 3)]
        best, reached = meter.best(changes)
        if reached is not None and reached > progress:
            fixture, progress = best, reached
        elif has_rows:
            break
    if progress[0] == 0:
        if time.monotonic() > deadline:
            raise Untestable("The time ran out before a made-up row got through it.", Cause.BUDGET)
        raise Untestable("No made-up row gets through its joins and filters.", Cause.NO_ROWS)
    return fixture


def _without_failure(subject: Subject, maker: RowMaker, meter: _Meter, failing: Fixture) -> tuple[Fixture, Progress]:
    """Other rows, for a model that fails on the first: it may parse a text in a way that its SQL does not show."""
    changes = [rows for rows in islice(maker.single_changes(failing), 100) if len(rows) == len(failing)]
    fixture, progress = meter.best([*changes, *maker.plainer()], retries=220)
    if progress is not None:
        return fixture, progress
    reason = meter.failure(failing).rstrip(".")
    raise Untestable(f"It fails on every made-up row: {reason}.", Cause.NO_ROWS)


class _Meter:
    def __init__(self, subject: Subject, runner: Runner) -> None:
        self._subject, self._runner = subject, runner
        self._stages = _stages(subject)

    def best(self, fixtures: Sequence[Fixture], retries: int = 40) -> tuple[Fixture, Progress | None]:
        """The first of the smallest fixtures that get furthest."""
        measured = zip(fixtures, self.measure(fixtures, retries), strict=True)
        return max(measured, key=lambda each: (each[1] or (-1, 0), -len(each[0])), default=((), None))

    def measure(self, fixtures: Sequence[Fixture], retries: int = 0) -> list[Progress | None]:
        """None for a fixture on which the model fails."""
        subject, runner = self._subject, self._runner
        runner.load(fixtures)
        answers = runner.answers(subject.sql, subject.outputs, len(fixtures), retries=retries)
        reached = [0] * len(fixtures)
        if not any(answers):
            for stage in self._stages:
                for at, answer in enumerate(runner.answers(stage, [], len(fixtures), retries=4)):
                    reached[at] += bool(answer)
        return [None if each is None else (_filled(each), count) for each, count in zip(answers, reached, strict=True)]

    def failure(self, fixture: Fixture) -> str:
        self._runner.load([fixture])
        try:
            self._runner.output(self._subject.sql, 0, self._subject.outputs)
        except Rejected as rejected:
            return rejected.failure.reason
        return "its result cannot be read"


def _filled(answer: Sequence[str]) -> int:
    return max((1 + sum(text is not None for text in split(line)) for line in answer), default=0)


def _stages(subject: Subject) -> list[str]:
    """For each CTE that joins or filters, a query that has a row where the CTE has."""
    tree = subject.tree
    ctes = tree.ctes if isinstance(tree, exp.Query) else []
    stages = []
    for cte in ctes:
        if tree and cte.find(exp.Join, exp.Where, exp.Having, exp.Qualify):
            stage = exp.select("1").from_(exp.Table(this=cte.args["alias"].this.copy())).distinct()
            stage.set("with_", tree.args["with_"].copy())
            stages.append(stage.sql(subject.translator.engine))
    return stages
