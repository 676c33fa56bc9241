"""From a model and its surviving mutants to unit tests."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from zlib import crc32

from sqlglot import exp

from gameable._dbt.pipeline import DbtNode, Overrides, Pipeline
from gameable._dbt.templates.overrides import is_overridden
from gameable._dbt.unit_tests.jinja import overrides_for
from gameable._dbt.unit_tests.running import Texts
from gameable._dbt.unit_tests.search import Search, Trial
from gameable._dbt.unit_tests.steadiness import varying_columns
from gameable._dbt.unit_tests.subject import Columns, Subject, Untestable, changed_range
from gameable._dbt.unit_tests.translation import TEXT_FORM, Translator
from gameable._dbt.unit_tests.writing import UnitTest, entry_of, expected_data
from gameable._engines.base import Rejected
from gameable._engines.scratchpad import Scratchpad
from gameable._files.emitting import Data
from gameable._model.errors import listed
from gameable._model.untried import Cause

_UNIT_TESTS_SINCE = (1, 8)
_MOST_COPIED = 4
"""Where a model passes on more columns than this, one test checks them on one row, and the others leave them out."""
_LONGEST_STEM = 32
"""dbt names a temporary table after the test, and PostgreSQL cuts names at 63 bytes."""


@dataclass(frozen=True)
class ModelMutant:
    name: str
    sql: str
    """The model's whole compiled SQL, with the fault in it."""
    description: str
    changes_rows: bool = False
    """It changes the rows that the model has today."""


@dataclass(frozen=True)
class Found:
    tests: tuple[UnitTest, ...] = ()
    reason: str = ""
    """A sentence on why there is no test, or why there may be too few."""
    cause: Cause | None = None


def make_tests(
    pad: Scratchpad,
    translator: Translator,
    pipeline: Pipeline,
    model: DbtNode,
    columns: Columns,
    mutants: Sequence[ModelMutant],
    seed: int,
    deadline: float,
    recorded: dict[str, Data] | None = None,
) -> Found:
    """`recorded` has the macros to override, if they are known."""
    try:
        if pipeline.version < _UNIT_TESTS_SINCE:
            raise Untestable("Unit tests need dbt 1.8 or later.")
        subject = Subject(pad, pipeline, model, columns, translator)
        _require_logic(subject)
        overrides = overrides_for(subject, recorded)
        mutants = [each for each in mutants if not _is_hidden(model, each, overrides)]
        texts = {each.name: each.sql for each in mutants}
        search = Search(subject, texts, seed, deadline, for_tests=True, varying=varying_columns(subject, overrides))
        trials = list(_trials(search, [each.name for each in mutants]))
    except Untestable as untestable:
        return Found((), f"{untestable} {untestable.advice}".rstrip(), untestable.cause)
    except Rejected as rejected:
        return Found((), f"Made-up rows could not be run: {rejected.failure.reason.rstrip('.')}.", Cause.TROUBLE)
    taken = {test.name for test in pipeline.tests if test.unit}
    tests: list[UnitTest] = []
    for trial, places in trials:
        is_ordinary = not tests and len(trial.fixture) == len(search.ordinary)
        name = _free_name(model, "ordinary_row" if is_ordinary else "edge_cases", taken)
        taken.add(name)
        caught = [each for each in mutants if each.name in trial.told]
        kept = [search.reference.columns[at] for at in places]
        expected = expected_data(subject, kept, list(_projected(trial.expected.rows, places).elements()))
        entry = entry_of(subject, name, [each.description for each in caught], overrides, trial.fixture, expected)
        tests.append(UnitTest(name, model.id, tuple(each.name for each in caught), entry))
    if not search.is_complete:
        return Found(tuple(tests), "The time ran out while rows for its unit tests were being made.", Cause.BUDGET)
    if left_out := [each.name.lower() for each in subject.outputs if each not in search.reference.columns]:
        where = "on the warehouse" if translator.is_foreign else "in every run"
        return Found(tuple(tests), f"A unit test cannot be sure of {listed(left_out, 3)} {where}.")
    return Found(tuple(tests))


def _is_hidden(model: DbtNode, mutant: ModelMutant, overrides: Overrides) -> bool:
    start, end = changed_range(model.sql, mutant.sql)
    return is_overridden(model.sql, start, end, overrides.macros)


def _require_logic(subject: Subject) -> None:
    lineage = subject.lineage
    if subject.model in subject.unnamed:
        raise Untestable("Its SQL reads its own table. If it is incremental, run `dbt compile --full-refresh` first.")
    if subject.unnamed:
        raise Untestable(
            f"It reads {subject.unnamed[0].name} without `ref` or `source`, so a test would read real rows."
        )
    if subject.qualifiers:
        raise Untestable(f"dbt renames {min(subject.qualifiers)} in a unit test, so give it an alias in the SQL first.")
    if not subject.inputs:
        raise Untestable("It has no parent, so there are no rows to make up.")
    if lineage is None:
        return
    clauses = (exp.Join, exp.Where, exp.Group, exp.Distinct, exp.SetOperation, exp.Qualify, exp.Limit)
    outputs = lineage.outputs().items()
    is_copy = all(each.is_copy and {slot.column for slot in each.slots} == {name} for name, each in outputs)
    if is_copy and not lineage.tree.find(*clauses):
        raise Untestable("It only passes its parent's columns on, so a unit test would say nothing.")
    for clause in lineage.tree.find_all(exp.Where, exp.Having, exp.Qualify, exp.Join, exp.Group, exp.Order):
        if not clause.find_ancestor(exp.Window, exp.Func) and (doubts := lineage.origin(clause).marks - {TEXT_FORM}):
            raise Untestable(f"Its rows depend on {min(doubts)}, which may work differently on DuckDB.")


def _trials(search: Search, mutants: Sequence[str]) -> Iterator[tuple[Trial, list[int]]]:
    """The trial behind each test, with the positions of the columns that it expects."""
    reference = search.reference
    words = set(re.findall(r"\w+", search.subject.model.sql.lower()))
    computed = [at for at, each in enumerate(reference.columns) if not reference.origin(each).is_copy]
    named = [at for at, each in enumerate(reference.columns) if at in computed or each.name.lower() in words]
    is_wide = len(named) - len(computed) > _MOST_COPIED
    ordinary = search.trial(search.ordinary, mutants)
    # A placeholder such as `null as notes` would only lengthen every row.
    filled = {at for row in ordinary.expected.rows for at, text in enumerate(row) if text is not None}
    named = [at for at in named if at in filled or reference.origin(reference.columns[at]).slots]
    edges = search.edge_trials([name for name in mutants if name not in ordinary.told], keep_ordinary=not is_wide)
    if edges and not is_wide and search.has_time():
        again = search.trial(edges[0].fixture, list(ordinary.told))
        edges[0].told |= again.told
        ordinary.told = {name: rows for name, rows in ordinary.told.items() if name not in again.told}
    for trial in (ordinary, *edges):
        if trial.told:
            has_all = trial is ordinary or (not is_wide and trial is edges[0])
            yield _trimmed(search, trial, named if has_all else [])


def _trimmed(search: Search, trial: Trial, wanted: Sequence[int]) -> tuple[Trial, list[int]]:
    """Expect the first column, the wanted ones and any that a mutant needs. Give only what those depend on."""
    everything = list(range(len(search.reference.columns)))
    places = sorted({0, *wanted})
    while missed := [name for name in trial.told if not _tells(trial, name, places)]:
        gains = {at: sum(_tells(trial, name, [*places, at]) for name in missed) for at in everything}
        best = max(gains, key=gains.__getitem__)
        places = sorted([*places, best]) if gains[best] else everything
    slots = search.hints.deciding.union(*(search.reference.origin(search.reference.columns[at]).slots for at in places))
    needed = {(slot.input, slot.column) for slot in slots}
    fixture = tuple(
        replace(row, cells=tuple(cell for cell in row.cells if (row.input, cell[0]) in needed)) for row in trial.fixture
    )
    if fixture == trial.fixture or not search.has_time():
        return trial, places
    lean = search.trial(fixture, list(trial.told))
    is_same = _projected(lean.expected.rows, places) == _projected(trial.expected.rows, places)
    if is_same and all(name in lean.told and _tells(lean, name, places) for name in trial.told):
        return lean, places
    return trial, places


def _tells(trial: Trial, mutant: str, places: Sequence[int]) -> bool:
    rows = trial.told[mutant]
    return rows is None or _projected(rows, places) != _projected(trial.expected.rows, places)


def _projected(rows: Sequence[Texts], places: Sequence[int]) -> Counter[Texts]:
    return Counter(tuple(row[at] for at in places) for row in rows)


def _free_name(model: DbtNode, suffix: str, taken: set[str]) -> str:
    stem = re.sub(r"\W", "_", model.name)
    if len(stem) > _LONGEST_STEM:
        stem = f"{stem[: _LONGEST_STEM - 5]}_{crc32(stem.encode()) % 0x10000:04x}"
    names = (f"{stem}_{suffix}{f'_{nth}' if nth > 1 else ''}" for nth in count(1))
    return next(name for name in names if name not in taken)
