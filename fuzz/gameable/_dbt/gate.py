"""`verify` for a dbt project: each mutation of the suite flows through the pipeline, and the tests must see it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from gameable._dbt.building import FaultOutcome
from gameable._dbt.doubts import Doubt, doubt_about
from gameable._dbt.faults import DbtFault, kind_in
from gameable._dbt.fuzz import owns
from gameable._dbt.manifest import pipeline_of
from gameable._dbt.pipeline import NodeKind, Pipeline
from gameable._dbt.selectors import select
from gameable._dbt.sharing import Shared
from gameable._dbt.study import PipelineStudy, study_baseline
from gameable._dbt.sweep import NodeSweep, whole
from gameable._engines.base import Target
from gameable._files.config import DBT_PROJECT
from gameable._gate.suites import mutations_of, run_gate
from gameable._gate.verdicts import result_for, verdict_on, why_skipped
from gameable._model.errors import Exit, Location, listed
from gameable._model.project import DBT, Project, Subject
from gameable._model.results import DeterminerReport, Report, Result, Shard, Status, Verdict
from gameable._model.suites import Mutation
from gameable._model.untried import Cause, Untried, with_accepted
from gameable._runner import Budget, start_runner
from gameable._search import RuleSettings

_NO_MUTATIONS = "The dbt project has no mutations yet. `gameable harden --write` adds tests with theirs."
_REMOVE = "Remove the entry, and run `gameable harden --write`."


def verify_dbt(project: Project, target: Target, *, witnesses: bool, shard: Shard | None) -> Report:
    (subject,), pipeline, budget = project.subjects, pipeline_of(project, target), Budget()
    chosen = select(pipeline, project.models, project.excluded)

    def is_chosen(mutation: Mutation) -> bool:
        owners = {id for id, node in pipeline.nodes.items() if owns(node, mutation)}
        return not owners.isdisjoint(chosen) if owners else not project.models

    def run_suites(due: Sequence[tuple[Subject, Sequence[Mutation]]]) -> list[DeterminerReport]:
        ((_, mutations),) = due
        return [_run_suite(project, target, pipeline, [*filter(is_chosen, mutations)], budget)]

    report = run_gate(project, target, witnesses=witnesses, shard=shard, run_suites=run_suites)
    every = mutations_of(subject, witnesses=witnesses)
    is_idle = not any(each.results or each.baseline is not Status.GREEN for each in report.determiners)
    if shard and is_idle and any(map(is_chosen, every)):
        report = replace(report, exit=Exit.OK)
    return replace(report, mutants=budget.mutants, notes=report.notes if every else (_NO_MUTATIONS,))


def _run_suite(
    project: Project, target: Target, pipeline: Pipeline, mutations: Sequence[Mutation], budget: Budget
) -> DeterminerReport:
    (subject,), location = project.subjects, Location(pipeline.folder / DBT_PROJECT)
    groups: dict[str, list[Mutation]] = {}
    for mutation in mutations:
        node = pipeline.named(mutation.model)
        if not why_skipped(mutation, remote=False) and (node or not mutation.model):
            groups.setdefault(node.id if node else "", []).append(mutation)
    sources = [id for id, node in pipeline.nodes.items() if node.kind is NodeKind.SOURCE and "" in groups]

    with start_runner(whole(target), None, None) as runner:
        study = study_baseline(runner, budget, pipeline, [*filter(None, groups), *sources])
        # As for dbt itself, a stale source is a matter for another command.
        red = (study.readings[test.id] for test in study.tests if not test.freshness)
        if failing := tuple(each for each in red if each.status is Status.RED and not each.refused):
            return DeterminerReport(DBT, Status.RED, "dbt's tests fail already.", failing, location=location)
        baseline, shared, settings = runner.template.baseline(()), Shared.of(study), RuleSettings.of(project.config)
        sweeps = {
            id: NodeSweep(
                baseline, shared, pipeline.nodes.get(id), settings, [each.fault for each in own], partial(_wanted, own)
            )
            for id, own in groups.items()
        }
        runner.run_plans(list(sweeps.values()), budget)

    sweep_of = {mutation: sweeps[id] for id, own in groups.items() for mutation in own}
    results: list[Result] = []
    untried = _unit_tests_without_sql(study)
    for mutation in mutations:
        judged = _judge(mutation, sweep_of.get(mutation))
        if isinstance(judged, Doubt):
            untried.append(replace(judged, about=mutation.id).untried(f"the mutation {mutation.id}"))
        else:
            results.append(judged)
    owed = with_accepted(untried, subject.suite.accepted if subject.suite else {})
    return DeterminerReport(DBT, Status.GREEN, results=tuple(results), location=location, untried=owed)


def _unit_tests_without_sql(study: PipelineStudy) -> list[Untried]:
    """Each of them may fail in dbt. So the baseline is not known to be green, even if other tests catch every fault."""
    tests = [test for test in study.tests if test.unit and not test.sql]
    if not tests:
        return []
    doubt = doubt_about(tests[0], study.readings[tests[0].id])
    return [doubt.untried(listed([f"the test {test.name}" for test in tests], 3))]


def _wanted(mutations: Sequence[Mutation], faults: Sequence[DbtFault]) -> list[DbtFault]:
    return list({fault.id: fault for mutation in mutations for fault in _meant_by(mutation, faults)}.values())


def _meant_by(mutation: Mutation, faults: Sequence[DbtFault]) -> list[DbtFault]:
    """The fault that an entry names. Where none has that name any more, each that it might have become."""
    if not mutation.model:
        return [DbtFault("", mutation.id, mutation.description, apply=mutation.apply)]
    named = [fault for fault in faults if mutation.fault in (fault.name, fault.former_name)]
    return named or [fault for fault in faults if fault.kind == kind_in(mutation.fault)]


def _judge(mutation: Mutation, sweep: NodeSweep | None) -> Result | Doubt:
    if reason := why_skipped(mutation, remote=False):
        return result_for(mutation, Verdict.SKIPPED, reason)
    if sweep is None:
        return Doubt("", Cause.STALE, f"There is no model {mutation.model} any more.", _REMOVE)
    meant = _meant_by(mutation, sweep.due)
    outcomes = [sweep.outcomes[fault.id] for fault in meant if fault.id in sweep.outcomes]
    if not outcomes or len(outcomes) < len(meant):
        gone = Doubt("", Cause.STALE, f"{mutation.model} has no place for `{mutation.fault}` any more.", _REMOVE)
        return sweep.trouble or (sweep.prepared and sweep.prepared.doubt) or gone
    # Whichever of several places it has become, it is caught if they all are.
    possible = [outcome for outcome in outcomes if outcome.caught_by or outcome.changed or outcome.doubt]
    if len(outcomes) > 1 and not (possible and all(outcome.caught_by for outcome in possible)):
        why = f"{mutation.model} has no place for `{mutation.fault}` any more, and several like it."
        return Doubt("", Cause.STALE, why, _REMOVE)
    return _verdict(mutation, (possible or outcomes)[0])


def _verdict(mutation: Mutation, outcome: FaultOutcome) -> Result | Doubt:
    if outcome.refusal and mutation.model:
        return Doubt("", Cause.STALE, f"With `{mutation.fault}`, the SQL of {mutation.model} no longer runs.", _REMOVE)
    if outcome.refusal:
        return result_for(mutation, Verdict.ERROR, f"`apply` failed: {outcome.refusal.reason}")
    if not outcome.caught_by:
        if outcome.doubt:
            return outcome.doubt
        if not outcome.changed and mutation.model:
            return Doubt("", Cause.NO_ROWS, "It changes nothing on today's rows, and no unit test catches it.")
        if not outcome.changed:
            return result_for(mutation, Verdict.ERROR, "`apply` changed no source. Check its WHERE clause.")
    verdict, reason = verdict_on(mutation, red=bool(outcome.caught_by), why_red=f"It fails {outcome.caught_by}.")
    return result_for(mutation, verdict, reason)
