"""Runs a piece of work on the scratchpad that suits a project."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from gameable._dbt.pipeline import DbtNode, Pipeline
from gameable._dbt.unit_tests.jinja import recorded_overrides
from gameable._dbt.unit_tests.making import Found, ModelMutant, make_tests
from gameable._dbt.unit_tests.subject import Columns, Subject, Untestable
from gameable._dbt.unit_tests.translation import Translator
from gameable._dbt.unit_tests.transpiling import WarehouseTranslator
from gameable._engines.base import OpenMutant, Refusal, Rejected, Sandbox, Trouble
from gameable._engines.scratchpad import MEMORY_DIALECT, MutantScratchpad, Scratchpad, in_memory
from gameable._model.untried import Cause
from gameable._runner import OpenBaseline
from hypothesis_ddl.dialects.base import dialect_named

T = TypeVar("T")


def find_unit_tests(
    opened: OpenBaseline,
    pipeline: Pipeline,
    model: DbtNode,
    columns: Columns,
    mutants: Sequence[ModelMutant],
    seed: int,
    deadline: float | None,
) -> Found:
    """Unit tests that fail on as many of the mutants as can be told from the model. The first mutants matter most."""
    end = with_time_to_finish(deadline)
    recorded = recorded_overrides(opened.sandbox, pipeline, model)

    def work(pad: Scratchpad, translator: Translator) -> Found:
        return make_tests(pad, translator, pipeline, model, columns, mutants, seed, end, recorded)

    try:
        return on_scratchpad(opened.sandbox, pipeline, model, columns, work)
    except Rejected as rejected:
        return Found((), f"Made-up rows could not be run: {rejected.failure.reason.rstrip('.')}.", Cause.TROUBLE)


def with_time_to_finish(deadline: float | None) -> float:
    """When a search should stop. At the deadline itself, a sandbox would drop all that has been found."""
    return math.inf if deadline is None else deadline - min(4, (deadline - time.monotonic()) / 5)


def on_scratchpad(
    sandbox: Sandbox, pipeline: Pipeline, model: DbtNode, columns: Columns, work: Callable[[Scratchpad, Translator], T]
) -> T:
    """Work in memory where the model runs there, which is faster, and else in the copy. Raises Rejected."""
    if pipeline.catalogue is not None:
        with in_memory() as pad:
            return work(pad, WarehouseTranslator(pipeline.foreign_dialect, pipeline.catalogue))
    translator = Translator(dialect_named(pipeline.dialect).sqlglot)
    if pipeline.dialect == MEMORY_DIALECT:
        with in_memory() as pad:
            if _runs(pad, translator, pipeline, model, columns):
                return work(pad, translator)
    results: list[T] = []

    def program(mutant: OpenMutant) -> None:
        results.append(work(MutantScratchpad(mutant, pipeline.dialect), translator))

    attempt = sandbox.attempt(program, ())
    if isinstance(attempt, Refusal | Trouble):
        raise Rejected(attempt)
    return results[-1]


def _runs(pad: Scratchpad, translator: Translator, pipeline: Pipeline, model: DbtNode, columns: Columns) -> bool:
    """It does not where it needs a macro, a type or an extension of the user's database."""
    try:
        Subject(pad, pipeline, model, columns, translator)
    except Untestable:
        return False
    return True
