"""`fuzz` for a dbt project: one finding for each final model that a fault spoils while every test passes."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

from gameable._dbt.building import FaultOutcome, PipelineStudy, whole
from gameable._dbt.cures import NewTest
from gameable._dbt.faults import DbtFault
from gameable._dbt.manifest import pipeline_of
from gameable._dbt.pipeline import INLINED, DbtNode, DbtTest, NodeKind, Pipeline
from gameable._dbt.study import baseline_report, in_jobs, study_baseline, why_vacuous
from gameable._dbt.sweep import Sweep, Tried, fault_named, sweep, try_faults
from gameable._dbt.writing import entry_text
from gameable._engines.base import Refusal, Target, Trouble
from gameable._model.errors import Location, listed
from gameable._model.exits import fuzz_exit, score_exit, worst_exit
from gameable._model.project import DBT, Project, Subject
from gameable._model.ranking import ranked
from gameable._model.results import Cure, OrdinaryFault, Report, Result, Score, Status, Verdict, slug
from gameable._model.specs import QueryProbe
from gameable._runner import Budget, Runner, start_runner
from gameable._search import Export, Fuzzed, Observation, Options, reconcile

_MOST_NAMED = 5


@dataclass(frozen=True)
class DbtFuzzRun:
    """A run's report, with the sweep behind it unless the baseline was not green."""

    report: Report
    export: Export
    sweep: Sweep | None


def fuzz_dbt(project: Project, target: Target, options: Options, started: float) -> Fuzzed:
    found = find(project, target, options, started)
    return Fuzzed(found.report, {DBT: found.export}, {})


def find(project: Project, target: Target, options: Options, started: float) -> DbtFuzzRun:
    """Sweep the project's faults, and report on them. Nothing is written."""
    (subject,), pipeline = project.subjects, pipeline_of(project, target)
    shard = options.shard and options.shard.of(pipeline.finals)
    # A shard reports on its share of the final models, so that together they find what one run would.
    finals = pipeline.finals[shard.index - 1 :: shard.count] if shard else pipeline.finals
    chosen = pipeline.select(project.models) & (pipeline.upstream(finals) if shard else set(pipeline.nodes))
    if shard:
        tests = pipeline.tests if shard.index == 1 else []
    else:
        tests = [test for test in pipeline.tests if not chosen.isdisjoint(test.parents)]
    budget, swept, export = Budget(started + options.budget, options.max_mutants), None, Export()
    with start_runner(whole(target), options.jobs if options.max_mutants is None else 1, budget.deadline) as runner:
        study = study_baseline(runner, budget, pipeline)
        determiner = baseline_report(study)
        if determiner.baseline is Status.GREEN:
            reasons = in_jobs(runner, budget, why_vacuous, study, tests)
            vacuous = [_vacuous(test, reason) for test, reason in zip(tests, reasons, strict=True) if reason]
            swept = sweep(runner, budget, study, chosen)
            determiner = replace(
                determiner,
                results=(*vacuous, *findings(swept, finals)),
                swept=swept.complete,
                verified=swept.complete and not swept.troubles and (shard is not None or not _proves_nothing(swept)),
                notes=(*determiner.notes, *_notes(swept)),
            )
            replays = _replay_witnesses(runner, Budget(budget.deadline), study, subject)
            determiner, export = reconcile(
                subject, determiner, {key: seen for key, seen in replays.items() if not (shard and seen.survived)}
            )
    if swept and options.on_mutant:
        for fault, outcome in swept.tried:
            result = "rejected" if outcome.failure else "red" if outcome.caught_by else "green"
            options.on_mutant(DBT, fault.sql, result)
    determiners, score = ranked([determiner]), _score(swept) if swept else None
    exits = [fuzz_exit(determiners, options.fail_on), score_exit(score, None if shard else options.min_score)]
    report = Report(
        "fuzz",
        worst_exit(exits),
        determiners,
        budget.mutants,
        time.monotonic() - started,
        options.random_seed,
        shard,
        project.warnings,
        fail_on=options.fail_on,
        score=score,
        min_score=options.min_score,
    )
    return DbtFuzzRun(report, export, swept)


def _replay_witnesses(runner: Runner, budget: Budget, study: PipelineStudy, subject: Subject) -> dict[str, Observation]:
    """What becomes of each exported witness today, by its key. Those that the budget did not reach are left out."""
    witnesses = subject.witnesses.mutations if subject.witnesses else ()
    faults = {each.key: fault_named(study, each) for each in witnesses}
    outcomes = dict(try_faults(runner, budget, study, [*filter(None, faults.values())])[0])
    return {
        key: _observation(outcomes[fault]) if fault else Observation(None)
        for key, fault in faults.items()
        if not fault or fault in outcomes
    }


def findings(swept: Sweep, finals: Collection[str]) -> Iterator[Result]:
    """One finding for each of these final models that an uncaught fault spoils.

    A fault counts for one model only: one behind an exposure, else the one that it spoils most.
    """
    nodes = swept.study.pipeline.nodes
    groups: dict[str, list[Tried]] = {}
    for fault, outcome in swept.tried:
        if outcome.is_hole:
            final = max(outcome.harms, key=lambda id: (nodes[id].exposed, outcome.harms[id][0]))
            groups.setdefault(final, []).append((fault, outcome))
    for final, members in groups.items():
        if final in finals:
            members.sort(key=partial(_showing_order, swept.study, final))
            lead = as_result(swept, *members[0], final)
            others = [f"`{fault.name}` in {fault.owner}" for fault, _ in members[1:]]
            likewise = f" They also miss these faults: {listed(others, _MOST_NAMED)}." if others else ""
            yield replace(lead, covers=tuple(f.id for f, _ in members), reason=f"{lead.reason}{likewise}".strip())


def _showing_order(study: PipelineStudy, final: str, tried: Tried) -> tuple[bool, bool, int, bool, str]:
    """The sort key whose first fault names a finding. It ignores how much is spoiled, which changes with the rows.

    One in a model with unit tests comes late: pasted into the model's file, its SQL would bypass their fixtures.
    """
    fault, outcome = tried
    has_fixtures = any(test.unit for test in study.tests_on[fault.node])
    return has_fixtures, not outcome.cures, -fault.weight, fault.node != final, fault.id


def as_result(swept: Sweep, fault: DbtFault, outcome: FaultOutcome, final: str, cure: NewTest | None = None) -> Result:
    """One uncaught fault as a finding on this final model, with `cure` or else the best test that catches it."""
    study = swept.study
    node, (share, clause) = study.pipeline.nodes[fault.node], outcome.harms[final]
    tests = sum(reading.status is Status.GREEN for reading in study.readings.values())
    passing = {0: "The project has no test.", 1: "The one test passes.", 2: "Both tests pass."}.get(
        tests, f"All {tests:,} tests pass."
    )
    cure = cure or min((swept.cures[name] for name in outcome.cures), key=preference, default=None)
    return Result(
        fault.id,
        Verdict.GAMEABLE,
        "" if node.is_model else fault.sql,
        f"{node.name}: {fault.clause}, and {clause}. {passing}",
        f"{listed(outcome.warned)} only {'warn' if outcome.warned[1:] else 'warns'}." if outcome.warned else "",
        location=Location(node.path, fault.line),
        table=study.pipeline.nodes[final].name,
        aspect=fault.aspect,
        covers=(fault.id,),
        cure=_as_cure(study.pipeline, cure) if cure else None,
        weight=(fault.weight + share + 200 * study.pipeline.nodes[final].exposed) // 4,
        model=node.name if node.is_model else "",
        fault=fault.name if node.is_model else "",
        model_sql=_whole_sql(study.pipeline, node, fault) if node.is_model else "",
    )


def preference(test: NewTest) -> tuple[bool, bool, int, str]:
    """A sort key: tests that follow from the model's SQL come before guesses, and dbt's own before ours."""
    return test.guess, not test.built_in, len(test.arguments), test.name


def _as_cure(pipeline: Pipeline, test: NewTest) -> Cure:
    probe = QueryProbe(test.as_test().sql, label=test.name, no_rows=True)
    return Cure(probe, test.guess, test=entry_text(pipeline, test))


def _whole_sql(pipeline: Pipeline, node: DbtNode, fault: DbtFault) -> str:
    """SQL that can stand in for the model's file. dbt adds its CTEs again, so ours get other names."""
    sql = fault.sql
    inlined = [each for each in pipeline.nodes.values() if each.id in node.parents and each.kind is NodeKind.EPHEMERAL]
    if node.kind is NodeKind.EPHEMERAL and inlined:
        ctes = ",\n".join(f"{INLINED}{each.alias} as (\n{each.sql}\n)" for each in inlined)
        sql = f"with {ctes}\nselect * from (\n{sql}\n) as faulty"
    return sql.replace(INLINED, "__inlined__")


def _vacuous(test: DbtTest, reason: str) -> Result:
    id, description = f"vacuous-{slug(test.name)}", f"The test {test.name} can never fail."
    return Result(id, Verdict.VACUOUS, "", description, reason, location=Location(test.path), covers=(id,))


def _observation(outcome: FaultOutcome) -> Observation:
    """The outcome in the terms of the ledger, which says whether a witness is still open."""
    if isinstance(outcome.failure, Refusal):
        return Observation(None, refusal=outcome.failure)
    if isinstance(outcome.failure, Trouble) or (outcome.unjudged and not outcome.caught_by):
        return Observation(Status.CNV, trouble=outcome.failure.reason if outcome.failure else outcome.unjudged)
    return Observation(Status.RED if outcome.caught_by else Status.GREEN, outcome.is_hole)


def _score(swept: Sweep) -> Score:
    faults = (
        OrdinaryFault(
            fault.id, fault.owner, f"{fault.owner}: {fault.clause}.", "", fault.weight, (DBT,) * bool(outcome.caught_by)
        )
        for fault, outcome in swept.tried
        if outcome.caught_by or outcome.is_hole
    )
    return Score(tuple(faults), swept.complete)


def _proves_nothing(swept: Sweep) -> bool:
    """Whether no fault was caught or did harm, or every final model is empty."""
    study = swept.study
    return not (_score(swept).faults and any(study.built[id].contents.rows for id in study.pipeline.finals))


def _notes(swept: Sweep) -> Iterator[str]:
    survivors = [outcome for _, outcome in swept.tried if not (outcome.caught_by or outcome.failure or outcome.is_hole)]
    unjudged = sorted({outcome.unjudged for outcome in survivors if outcome.unjudged})
    idle = sum(not outcome.unjudged for outcome in survivors)
    if swept.complete and _proves_nothing(swept):
        yield "No fault changed a final model, so nothing was proved. Build the project on data that reaches them."
    elif idle:
        yield f"Faults that change no count, key or total of a final model on this data, and are not scored: {idle:,}."
    if unjudged:
        yield f"Faults that only dbt could judge: {len(survivors) - idle:,}. {' '.join(unjudged[:3])}"
    if swept.troubles:
        yield f"Could not verify: {listed(swept.troubles, 3)}"
