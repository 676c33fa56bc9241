"""`fuzz` for a dbt project: study the baseline, sweep the chosen models and sources, and report."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from gameable._dbt.building import FaultOutcome
from gameable._dbt.faults import DbtFault, fault_id, with_distinct_ids
from gameable._dbt.findings import Standing, finding_of, score_of
from gameable._dbt.manifest import pipeline_of
from gameable._dbt.owing import doubts_in, untried_of
from gameable._dbt.pipeline import DbtNode, Pipeline
from gameable._dbt.selectors import select
from gameable._dbt.sharing import Shared
from gameable._dbt.study import PipelineStudy, in_jobs, study_baseline
from gameable._dbt.sweep import NodeSweep, Tried, gets_faults, whole
from gameable._dbt.vacuity import vacuous_finding
from gameable._dbt.warehouse.owing import preface
from gameable._engines.base import Target
from gameable._files.config import DBT_PROJECT
from gameable._model.errors import Location, count
from gameable._model.project import DBT, Project, Subject
from gameable._model.results import DeterminerReport, Result, Score, Status
from gameable._model.suites import Mutation
from gameable._model.untried import Cause, Untried
from gameable._runner import Budget, Runner, cores, start_runner
from gameable._search import Export, Fuzzed, Observation, Options, RuleSettings, fuzz_report, progress_ticker, reconcile
from hypothesis_ddl.sql import Lexer

_SHARES = 3
"""How many equal shares of the budget one model may take on made-up rows. Most need far less than one."""
_LEAST_SECONDS = 2
_NOTHING_PROVED = Untried(
    "untried-project",
    "the tests",
    Cause.NO_ROWS,
    "No fault was caught or changed a model, so nothing was proved.",
    "Build the project on data that reaches its models.",
)


@dataclass(frozen=True)
class Swept:
    """All that a sweep has found out."""

    study: PipelineStudy
    sweeps: Sequence[NodeSweep]
    vacuous: Sequence[Result]
    interrupted: bool

    @property
    def is_complete(self) -> bool:
        return all(sweep.is_complete for sweep in self.sweeps)

    @property
    def preface(self) -> str:
        """How many models were tried on made-up rows, where any were to be."""
        models = [sweep for sweep in self.sweeps if sweep.node and sweep.node.resource_type == "model"]
        return preface(self.study.pipeline, sum(sweep.is_on_made_up_rows for sweep in models), len(models))

    def standings(self) -> Iterator[Standing]:
        study = self.study
        unjudged = [
            each
            for each in study.tests
            if each.id in study.constants or study.readings[each.id].status is not Status.GREEN
        ]
        for sweep in self.sweeps:
            if sweep.node:
                untried = len(sweep.due) - len(sweep.outcomes) + sum(doubts_in(study, sweep).values())
                reach = study.pipeline.downstream([sweep.node.id])
                tests = sum(not reach.isdisjoint(test.parents) for test in unjudged)
                yield Standing(sweep.node, sweep.tried, untried, tests)


def fuzz_dbt(project: Project, target: Target, options: Options, started: float) -> Fuzzed:
    pipeline = pipeline_of(project, target)
    nodes = chosen_nodes(project, pipeline)
    shard = options.shard and options.shard.of(node.id for node in nodes)
    own = nodes[shard.index - 1 :: shard.count] if shard else nodes
    budget = Budget(started + options.budget, options.max_mutants)
    # With several workers, which mutants came first would depend on the clock.
    with start_runner(whole(target), options.jobs if options.max_mutants is None else 1, budget.deadline) as runner:
        swept = sweep_project(runner, budget, project, pipeline, own, options, started)
    determiner, export, score = conclude(project, swept, is_shard=shard is not None)
    report = fuzz_report(
        project, options, [determiner], budget, started, shard=shard, score=score, interrupted=swept.interrupted
    )
    return Fuzzed(replace(report, preface=swept.preface), {DBT: export}, {}, swept.interrupted)


def chosen_nodes(project: Project, pipeline: Pipeline) -> list[DbtNode]:
    """The models and sources that get faults, in the order of their names."""
    nodes = (pipeline.nodes[id] for id in sorted(select(pipeline, project.models, project.excluded)))
    return [node for node in nodes if gets_faults(node, pipeline.children[node.id])]


def sweep_project(
    runner: Runner,
    budget: Budget,
    project: Project,
    pipeline: Pipeline,
    nodes: Sequence[DbtNode],
    options: Options,
    started: float,
    *,
    makes_up_rows: bool = True,
) -> Swept:
    """Without `makes_up_rows`, the faults of an empty model meet only the unit tests that it has."""
    (subject,), chosen = project.subjects, {node.id for node in nodes}
    study = study_baseline(runner, budget, pipeline, chosen)
    # Of a test on several models, only the first speaks, so that no two shards report it.
    tests = [
        test for test in pipeline.tests if test.parents and test.parents[0] in chosen and test.id in study.readings
    ]
    vacuous = [each for each in in_jobs(runner, budget, vacuous_finding, study, tests) if each]

    def trace(tried: Tried) -> None:
        fault, outcome = tried
        if options.on_mutant:
            options.on_mutant(
                DBT, fault.sql, "rejected" if outcome.refusal else "red" if outcome.caught_by else "green"
            )

    baseline, shared, settings = runner.template.baseline(()), Shared.of(study), RuleSettings.of(project.config)
    stored = _stored(subject)
    ids = {id for mutation in stored for id in (mutation.id, *mutation.covers)}
    sweeps = [
        NodeSweep(
            baseline,
            shared,
            node,
            settings,
            stored={mutation.fault for mutation in stored if mutation.model == node.name},
            choose=lambda faults: with_distinct_ids(_with_stored_id(pipeline, fault, ids) for fault in faults),
            on_tried=trace,
            makes_up_rows=makes_up_rows,
            seconds=max(_LEAST_SECONDS, _SHARES * options.budget * (options.jobs or cores()) / len(nodes)),
        )
        for node in nodes
    ]

    def state() -> tuple[str, int]:
        return "sweep", sum(any(outcome.is_hole for outcome in sweep.outcomes.values()) for sweep in sweeps)

    try:
        runner.run_plans(sweeps, budget, tick=progress_ticker(options, budget, started, state))
    except KeyboardInterrupt:
        return Swept(study, sweeps, vacuous, interrupted=True)
    return Swept(study, sweeps, vacuous, interrupted=False)


def conclude(project: Project, swept: Swept, *, is_shard: bool = False) -> tuple[DeterminerReport, Export, Score]:
    """The findings with their states, the change to the witness file, and the score."""
    (subject,), pipeline = project.subjects, swept.study.pipeline
    witnesses = subject.witnesses.mutations if subject.witnesses else ()
    accepted = subject.suite.accepted if subject.suite else {}
    standings = list(swept.standings())
    findings = []
    for standing in standings:
        if finding := finding_of(pipeline, standing, {each.id for each in witnesses}, accepted):
            findings.append(_with_untried_members(finding, standing, witnesses))

    score = score_of(standings, complete=swept.is_complete)
    untried = untried_of(swept.study, swept.sweeps, Cause.INTERRUPTED if swept.interrupted else Cause.BUDGET)
    if swept.sweeps and not (score.faults or untried or is_shard):
        untried.append(_NOTHING_PROVED)
    idle = sum(outcome == FaultOutcome(changed=outcome.changed) for each in standings for _, outcome in each.tried)
    determiner = DeterminerReport(
        DBT,
        Status.GREEN,
        results=(*swept.vacuous, *findings),
        swept=swept.is_complete,
        notes=(f"Not scored: {count(idle, 'fault')} that no test catches, but that change no model today.",)
        * bool(idle),
        location=Location(pipeline.folder / DBT_PROJECT),
        untried=tuple(untried),
    )
    replays = {each.key: seen for each in witnesses if (seen := _replay(swept, each))}
    return *reconcile(subject, determiner, replays), score


def _stored(subject: Subject) -> list[Mutation]:
    return [mutation for suite in (subject.suite, subject.witnesses) if suite for mutation in suite.mutations]


def _with_stored_id(pipeline: Pipeline, fault: DbtFault, stored: Collection[str]) -> DbtFault:
    """A fault that the user has stored under its id of release 0.1 keeps that."""
    former = fault_id(pipeline.nodes[fault.node].name, fault.former_name) if fault.former_name else ""
    return replace(fault, id=former) if former in stored and fault.id not in stored else fault


def _with_untried_members(finding: Result, standing: Standing, witnesses: Sequence[Mutation]) -> Result:
    """Keep the known faults that a run did not reach, or they would come back as new."""
    if not standing.untried:
        return finding
    judged = {fault.id for fault, outcome in standing.tried if not outcome.doubt}
    known = [id for each in witnesses if not set(each.covers).isdisjoint(finding.covers) for id in each.covers]
    return replace(finding, covers=tuple(dict.fromkeys((*finding.covers, *(id for id in known if id not in judged)))))


def _replay(swept: Swept, witness: Mutation) -> Observation | None:
    """What has become of an exported witness. None where this run cannot tell."""
    for sweep in swept.sweeps:
        outcome = sweep.outcomes.get(witness.id)
        if outcome and outcome.caught_by:
            return Observation(Status.RED)
        if outcome:
            return None if outcome.doubt else Observation(Status.GREEN, outcome.is_hole)
    for sweep in swept.sweeps:
        if sweep.node and sweep.due and sweep.is_complete and owns(sweep.node, witness):
            # Its model or source has no such fault any more.
            return Observation(None)
    return None


def owns(node: DbtNode, mutation: Mutation) -> bool:
    """Whether a suite's entry is about this model or source."""
    if mutation.model:
        return mutation.model.lower() == node.name.lower()
    return not node.is_model and node.alias.lower() in (name.lower() for name in Lexer().names_in(mutation.apply))
