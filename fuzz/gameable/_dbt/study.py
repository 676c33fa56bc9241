"""Looks at the baseline: whether each model can be rebuilt as dbt built it, and what each test says."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from textwrap import shorten
from typing import TypeVar

from sqlglot import exp

from gameable._analysis import SourceText
from gameable._dbt.building import BaselineRelation, PipelineStudy, read_test, rebuild
from gameable._dbt.contents import columns_of, contents_of, digest_of, rows_of
from gameable._dbt.manifest import REBUILD
from gameable._dbt.pipeline import DbtNode, DbtTest, NodeKind, Pipeline
from gameable._engines.base import OpenMutant, Refusal, Rejected, Trouble
from gameable._files.config import DBT_PROJECT
from gameable._model.errors import CouldNotVerify, Location, listed
from gameable._model.project import DBT
from gameable._model.results import DeterminerReport, Reading, Status
from gameable._runner import Budget, Job, OpenBaseline, Runner
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.schema.expressions import conjuncts

T = TypeVar("T")
R = TypeVar("R")
V = TypeVar("V")

_JOBS = 8
"""Into how many jobs a list of models or tests is split."""


def in_jobs(
    runner: Runner,
    budget: Budget,
    work: Callable[[OpenBaseline, T, R], V],
    shared: T,
    items: Sequence[R],
    troubles: list[str] | None = None,
) -> list[V]:
    """The results of `work` on each item, in order. It uses every core, and raises CouldNotVerify unless all end.

    What the jobs log that they could not judge is added to `troubles`.
    """
    size = len(items) // _JOBS + 1
    baseline = runner.template.baseline(())
    jobs = [Job(baseline, _each, (work, shared, items[at : at + size])) for at in range(0, len(items), size)]
    runner.run_jobs(jobs, budget)
    for job in jobs:
        if not job.finished:
            reason = job.error or next(iter(job.log.troubles), "the budget ended. Raise --budget")
            raise CouldNotVerify(f"Could not look at the dbt project's database: {str(reason).rstrip('.')}.")
        if troubles is not None:
            troubles += job.log.troubles
    return [value for job in jobs for value in job.value]


def _each(opened: OpenBaseline, work: Callable[[OpenBaseline, T, R], V], shared: T, items: Sequence[R]) -> list[V]:
    return [work(opened, shared, item) for item in items]


def study_baseline(runner: Runner, budget: Budget, pipeline: Pipeline) -> PipelineStudy:
    nodes = [node for node in pipeline.nodes.values() if node.kind is not NodeKind.EPHEMERAL]
    for node in (each for each in nodes if each.is_model):
        if not node.sql:
            raise CouldNotVerify(f"The manifest is partial: it has no SQL for {node.name}. {REBUILD}")
        if node.incremental and node.relation in node.sql:
            raise CouldNotVerify(f"{node.name} was compiled without --full-refresh, and reads itself. {REBUILD}")
    troubles: list[str] = []
    studied = in_jobs(runner, budget, _study_relation, pipeline, nodes, troubles)
    built = {node.id: each for node, each in zip(nodes, studied, strict=True) if each}
    if missing := [node.name for node in nodes if node.is_model and node.id not in built]:
        raise CouldNotVerify(f"The database lacks these models, or cannot read them: {listed(missing)}. {REBUILD}")
    readings = in_jobs(runner, budget, baseline_reading, pipeline, pipeline.tests, troubles)
    by_id = {test.id: each for test, each in zip(pipeline.tests, readings, strict=True)}
    return PipelineStudy(pipeline, built, by_id, troubles=troubles)


def _study_relation(opened: OpenBaseline, pipeline: Pipeline, node: DbtNode) -> BaselineRelation | None:
    """Measure a relation, and compare a model with its own rebuild. None where it is missing or cannot be read."""
    sandbox, dialect, relation = opened.sandbox, dialect_named(pipeline.dialect), pipeline.local(node.relation)
    try:
        columns = columns_of(sandbox, node, dialect)
        contents = contents_of(sandbox, relation, columns, dialect)
        found = [BaselineRelation(contents, digest_of(sandbox, relation, dialect))]
    except Rejected as rejected:
        if isinstance(rejected.failure, Trouble):
            if node.is_model:
                raise CouldNotVerify(f"{node.name}: {rejected.failure.reason}") from None
            opened.log.troubles.append(f"{node.name}: {rejected.failure.reason}")
        return None
    if node.is_model and not columns:
        return None

    def compare(mutant: OpenMutant) -> None:
        rebuild(mutant, pipeline, node, node.sql)
        again = contents_of(mutant, relation, columns, dialect)
        pairs = zip(contents.columns, again.columns, strict=True)
        steady = frozenset(old.name for old, new in pairs if old.holds_the_same(new))
        differs = any(column.name not in steady and not column.is_time for column in columns)
        problem = ""
        if again.rows != contents.rows or (node.hooks and differs):
            problem = "its hooks change it" if node.hooks else "its SQL gives other rows than dbt left"
        found.append(BaselineRelation(contents, digest_of(mutant, relation, dialect), steady, problem))

    if node.is_model and isinstance(failure := sandbox.attempt(compare, ()), Refusal | Trouble):
        if isinstance(failure, Trouble):
            opened.log.troubles.append(f"{node.name}: {failure.reason}")
        return replace(found[0], problem=failure.reason)
    return replace(found[0], problem="only dbt can build it") if node.kind is NodeKind.OPAQUE else found[-1]


def baseline_reading(opened: OpenBaseline, pipeline: Pipeline, test: DbtTest) -> Reading:
    """What a test says on the baseline. It is CNV where it cannot run, or where its source is stale already."""
    if not test.sql.strip():
        return Reading(test.name, Status.CNV, reason="dbt has left no SQL for it")
    try:
        reading = read_test(opened.sandbox, test, pipeline.local(test.query))
    except Rejected as rejected:
        opened.log.troubles.append(f"{test.name}: {rejected.failure.reason}")
        return Reading(test.name, Status.CNV, reason=rejected.failure.reason)
    if reading.status is Status.RED and test.freshness and not reading.refused:
        return Reading(test.name, Status.CNV, reason="the source is stale already")
    return replace(reading, status=Status.CNV) if reading.refused else reading


def baseline_report(study: PipelineStudy) -> DeterminerReport:
    """The determiner before any fault, with a note for the tests and the models that are left out."""
    pipeline, readings = study.pipeline, study.readings
    red = tuple(reading for reading in readings.values() if reading.status is Status.RED)
    unjudged = [f"{each.label} ({shorten(each.reason, 70)})" for each in readings.values() if each.status is Status.CNV]
    unjudged += [f"{test.name} (decided while dbt compiles)" for test in pipeline.tests if is_constant(study, test)]
    unbuilt = [f"{pipeline.nodes[id].name} ({each.problem})" for id, each in study.built.items() if each.problem]
    notes = [f"Tests that are not judged: {listed(unjudged, 5)}."] if unjudged else []
    notes += [f"Models that cannot be rebuilt faithfully, and get no faults: {listed(unbuilt)}."] if unbuilt else []
    status, location = Status.RED if red else Status.GREEN, Location(pipeline.folder / DBT_PROJECT)
    return DeterminerReport(
        DBT, status, "dbt's tests fail already." if red else "", red, notes=tuple(notes), location=location
    )


def is_constant(study: PipelineStudy, test: DbtTest) -> bool:
    """Whether a test's SQL reads no relation, because a macro has already asked the catalogue."""
    words = set(re.findall(r"\w+", test.sql.lower()))
    names = (re.findall(r"\w+", study.pipeline.nodes[id].alias.lower()) for id in test.parents)
    return bool(test.sql.strip()) and not test.unit and not any(words.issuperset(name) for name in names)


def why_vacuous(opened: OpenBaseline, study: PipelineStudy, test: DbtTest) -> str:
    """Why no data can make a test fail, as far as its text proves that. Else empty."""
    if test.unit or test.fail_calc.replace(" ", "").lower() != "count(*)" or is_constant(study, test):
        return ""
    tree = SourceText(test.sql, study.dialect.sqlglot).tree
    where = tree.args.get("where") if isinstance(tree, exp.Select) and not tree.find(exp.AggFunc) else None
    for part in conjuncts(where.this) if where else ():
        if isinstance(part, exp.EQ | exp.NEQ) and exp.Null() in (part.left, part.right):
            return f"`{part.sql(study.dialect.sqlglot)}` is never true. Write IS NULL or IS NOT NULL."
    if test.limit is not None and test.error_if:
        counts = f"generate_series(0, {min(test.limit, 100_000)}) AS counts(n)"
        try:
            rows = rows_of(opened.sandbox, f"SELECT 1 FROM {counts} WHERE n {test.error_if} LIMIT 1")
        except Rejected:
            return ""
        if not rows and test.limit <= 100_000:
            return f"Its `limit` of {test.limit} keeps it from ever reaching `error_if: {test.error_if}`."
    return ""
