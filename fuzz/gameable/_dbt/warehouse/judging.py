"""Judges the faults of one model on made-up rows, where there are no real ones."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from gameable._dbt.building import FaultOutcome
from gameable._dbt.contents import Harm
from gameable._dbt.doubts import Doubt
from gameable._dbt.faults import DbtFault
from gameable._dbt.inlining import without_inlined
from gameable._dbt.pipeline import INLINED, DbtNode, DbtTest, Pipeline
from gameable._dbt.unit_tests.finding import on_scratchpad, with_time_to_finish
from gameable._dbt.unit_tests.search import Search, Trial
from gameable._dbt.unit_tests.stored import stored_test
from gameable._dbt.unit_tests.subject import Columns, HardCoded, Subject, Untestable
from gameable._dbt.unit_tests.translation import Translator
from gameable._engines.base import Refusal, Rejected, Sandbox
from gameable._engines.scratchpad import Scratchpad
from gameable._model.errors import count, listed
from gameable._model.untried import Cause

_MODEL = "gameable_model"
_OUT_OF_TIME = Doubt(
    "time for made-up rows",
    Cause.BUDGET,
    "The time ran out while rows were being made up.",
    "Raise --budget, or name fewer models.",
)


@dataclass
class Judged:
    outcomes: dict[str, FaultOutcome] = field(default_factory=dict)
    """By the fault's id."""
    doubt: Doubt | None = None
    """Why the model could not be tried at all."""


def judge_model(
    sandbox: Sandbox,
    pipeline: Pipeline,
    model: DbtNode,
    columns: Columns,
    faults: Sequence[DbtFault],
    seconds: float,
) -> Judged:
    """A fault is caught where a unit test fails on it, or a data test that passes on the same rows without it."""
    deadline = min(time.monotonic() + seconds, with_time_to_finish(sandbox.deadline))

    def work(pad: Scratchpad, translator: Translator) -> Judged:
        subject = Subject(pad, pipeline, model, columns, translator)
        # With a fixed seed, `verify` meets the rows that `fuzz` did.
        search = Search(subject, {fault.id: fault.sql for fault in faults}, 0, deadline, for_tests=False)
        return Judged(_Judge(search).outcomes([fault.id for fault in faults]))

    try:
        return on_scratchpad(sandbox, pipeline, model, columns, work)
    except HardCoded as hard_coded:
        return Judged(doubt=_hard_coded(hard_coded.table))
    except Untestable as untestable:
        return Judged(doubt=Doubt(model.name, untestable.cause, str(untestable)))
    except Rejected as rejected:
        return Judged(doubt=Doubt.of(model.name, rejected.failure, "Made-up rows could not be run"))


def _hard_coded(table: str) -> Doubt:
    """All such models are one entry, whose example is the table of the first."""
    return Doubt(
        "hard-coded tables",
        Cause.UNSUPPORTED,
        f"No rows can be made up for a table that is read by a hard-coded name, such as {table}.",
        "Declare each as a source, read it with `source`, and run `dbt docs generate`.",
    )


class _Judge:
    def __init__(self, search: Search) -> None:
        self._search, self._subject = search, search.subject
        model = self._subject.model
        self._tests = [test for test in self._subject.pipeline.tests if model.id in test.parents]
        self._caught: dict[str, str] = {}
        self._doubt: Doubt | None = None

    def outcomes(self, faults: Sequence[str]) -> dict[str, FaultOutcome]:
        search = self._search
        ordinary = search.trial(search.ordinary, faults)
        valid = [id for id in faults if id in search.reached - search.refused]
        if self._subject.pipeline.catalogue is not None:  # With a database, they have been run as dbt compiled them.
            self._run_unit_tests(valid)
        untold = [id for id in valid if id not in ordinary.told and id not in self._caught]
        trials = [ordinary, *search.edge_trials(untold, keep_ordinary=True, shrink=False)]
        first = {id: trial for trial in reversed(trials) for id in trial.told}
        for trial in trials:
            self._run_data_tests(trial, [id for id in first if id not in self._caught])
        outcomes = {id: FaultOutcome(refusal=Refusal("its SQL does not run")) for id in search.refused}
        for id in valid:
            if id in self._caught:
                outcomes[id] = FaultOutcome(self._caught[id], changed=True)
            elif id in first:
                outcomes[id] = FaultOutcome(changed=True, harm=self._harm(first[id], id), doubt=self._doubt)
            elif search.is_complete:
                outcomes[id] = FaultOutcome()
        return {id: outcomes.get(id, FaultOutcome(doubt=_OUT_OF_TIME)) for id in faults}

    def _run_unit_tests(self, faults: Sequence[str]) -> None:
        search = self._search
        for test in (each for each in self._tests if each.unit):
            try:
                stored = stored_test(self._subject, search.runner, test)
            except Untestable as untestable:
                self._doubt = Doubt(f"test {test.name}", Cause.CONTROL, str(untestable))
                continue
            for id in (each for each in faults if each not in self._caught):
                with suppress(Rejected):  # An error fails the test too.
                    if stored.passes(search.runner, search.sql_of(id)):
                        continue
                self._caught[id] = test.name

    def _run_data_tests(self, trial: Trial, faults: Sequence[str]) -> None:
        """Only the tests that read nothing but the model and its inputs can be asked."""
        search = self._search
        search.runner.load([trial.fixture])
        passing = {}
        for test in (each for each in self._tests if each.error_if and each.sql and not each.unit):
            with suppress(Rejected):
                query = self._query(test)
                if not self._failing({test.name: query}, self._subject.sql):
                    passing[test.name] = query
        if not passing:
            return
        for id in faults:
            with suppress(Rejected):
                for name in self._failing(passing, search.sql_of(id))[:1]:
                    self._caught[id] = name

    def _query(self, test: DbtTest) -> str:
        """A runnable query that says whether the test fails. Raises Rejected."""
        subject = self._subject
        own = subject.model.relation or INLINED + subject.model.alias
        rows = re.sub(rf"(?<![\w.']){re.escape(own)}(?!\w)", _MODEL, without_inlined(test.sql))
        limit = "" if test.limit is None else f"\nLIMIT {test.limit}"
        return subject.runnable(f"SELECT {test.fail_calc} {test.error_if} AS fails FROM (\n{rows}{limit}\n) AS found")

    def _failing(self, tests: dict[str, str], model_sql: str) -> list[str]:
        """The names of the tests that fail on the loaded fixture. Raises Rejected."""
        asked = (f"SELECT {at} FROM (\n{query}\n) AS test WHERE fails" for at, query in enumerate(tests.values()))
        query = f"WITH {_MODEL} AS (\n{model_sql}\n)\n{' UNION ALL '.join(asked)}"
        failed = {at for (at,) in self._subject.pad.rows(self._search.runner.on(query, 0))}
        return [name for at, name in enumerate(tests) if at in failed]

    def _harm(self, trial: Trial, fault: str) -> Harm:
        """A fault that shows on the ordinary row spoils most of a real model."""
        name, before, after = self._subject.model.name, trial.expected.rows, trial.told[fault]
        share = 100 if trial.fixture == self._search.ordinary else 30
        if after is None:
            return Harm(1, f"{name} fails on some made-up rows")
        if len(after) != len(before):
            return Harm(share, f"{name} has {count(len(after), 'row')} instead of {len(before)} on made-up rows")
        changed = []
        for at, column in enumerate(self._search.reference.columns):
            if Counter(row[at] for row in before) != Counter(row[at] for row in after):
                changed.append(f"{name}.{column.name.lower()}")
        return Harm(share, f"{listed(changed or [name], 2)} {'change' if changed[1:] else 'changes'} on made-up rows")
