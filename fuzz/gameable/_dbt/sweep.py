"""Tries every fault of the chosen nodes, the serious ones of the whole project first."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from gameable._dbt.building import FaultOutcome, PipelineStudy, try_fault
from gameable._dbt.cures import NewTest, tests_for
from gameable._dbt.faults import SERIOUS, DbtFault, source_faults
from gameable._dbt.pipeline import DbtNode, NodeKind
from gameable._dbt.study import in_jobs
from gameable._engines.base import OutOfTime, Trouble
from gameable._model.suites import Mutation
from gameable._runner import Budget, Job, OpenBaseline, Runner

Tried = tuple[DbtFault, FaultOutcome]

_FAULTS_A_JOB = 8


@dataclass(frozen=True)
class Sweep:
    """The faults that were tried, and the new tests that were held against them."""

    study: PipelineStudy
    tried: Sequence[Tried]
    complete: bool
    cures: Mapping[str, NewTest]
    troubles: Sequence[str] = ()


def sweep(runner: Runner, budget: Budget, study: PipelineStudy, chosen: Collection[str]) -> Sweep:
    pipeline = study.pipeline
    reach = pipeline.downstream(chosen)
    reached = (pipeline.nodes[id] for id in study.built if id in reach)
    models = [node for node in reached if node.editable and study.can_rebuild(node)]
    cures = {test.name: test for tests in in_jobs(runner, budget, tests_for, study, models) for test in tests}
    study = replace(study, cures=[cure.as_test() for cure in cures.values()])
    nodes = [node for node in pipeline.nodes.values() if node.id in chosen]
    faults = [fault for each in in_jobs(runner, budget, _faults_of, study, nodes) for fault in each]
    tried, troubles = try_faults(runner, budget, study, sorted(faults, key=lambda fault: fault.weight < SERIOUS))
    return Sweep(study, tried, len(tried) == len(faults), cures, [*study.troubles, *troubles])


def try_faults(
    runner: Runner, budget: Budget, study: PipelineStudy, faults: Sequence[DbtFault]
) -> tuple[list[Tried], list[str]]:
    """Try as many of the faults as the budget allows. Returns them with their outcomes, and each trouble met."""
    baseline = runner.template.baseline(())
    jobs = [
        Job(baseline, _try, (study, faults[at : at + _FAULTS_A_JOB])) for at in range(0, len(faults), _FAULTS_A_JOB)
    ]
    runner.run_jobs(jobs, budget)
    tried = [each for job in jobs if job.finished for each in job.value]
    troubles = [*(str(job.error) for job in jobs if job.error), *(each for job in jobs for each in job.log.troubles)]
    troubles += [f"{fault.id}: {out.failure.reason}" for fault, out in tried if isinstance(out.failure, Trouble)]
    return tried, troubles


def _node_faults(study: PipelineStudy, node: DbtNode) -> Iterator[DbtFault]:
    built = study.built.get(node.id)
    if node.kind is NodeKind.SOURCE and built and built.contents.rows and not node.seeded:
        yield from source_faults(node, study.pipeline.local(node.relation), built.contents.columns, study.dialect)
    elif study.can_rebuild(node) and node.sql:
        yield from study.faults_in(node, node.sql)


def fault_named(study: PipelineStudy, mutation: Mutation) -> DbtFault | None:
    """The fault that a suite's entry stands for. None where its model has no place for it any more."""
    if not mutation.model:
        return DbtFault("", "emptied", mutation.id, mutation.description, mutation.apply)
    node = study.pipeline.named(mutation.model)
    return next((each for each in _node_faults(study, node) if each.name == mutation.fault), None) if node else None


def _faults_of(_: OpenBaseline, study: PipelineStudy, node: DbtNode) -> list[DbtFault]:
    return list(_node_faults(study, node))


def _try(opened: OpenBaseline, study: PipelineStudy, faults: Sequence[DbtFault]) -> list[Tried]:
    tried = []
    with suppress(OutOfTime):
        for fault in faults[: opened.log.allowance]:
            tried.append((fault, try_fault(opened.sandbox, study, fault)))
            opened.log.mutants += 1
    return tried
