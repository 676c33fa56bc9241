"""A whole fuzz run: the stages of each determiner, and the report on what they found."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace

from gameable._engines.base import Baseline, Target, refuse_fuzzing
from gameable._engines.workspace import workspace
from gameable._model.errors import BaselineError, CouldNotVerify, Exit, Problem
from gameable._model.exits import fuzz_exit, score_exit, worst_exit
from gameable._model.project import Project, Subject
from gameable._model.ranking import ranked
from gameable._model.results import DeterminerReport, FailOn, Report, Shard, Status
from gameable._probes.baselines import NO_BASELINE, unbuilt, why_untestable
from gameable._runner import Budget, Runner, start_runner
from gameable._search.case import Case
from gameable._search.learning import RuleSettings
from gameable._search.ledger import Export, reconcile
from gameable._search.results import Results
from gameable._search.scoring import Readers, score, with_other_catchers
from gameable._search.scouting import scouts
from gameable._search.stages import Stages

_PROGRESS_SECONDS = 0.2


@dataclass(frozen=True)
class Progress:
    stage: str
    seconds: float
    mutants: int
    witnesses: int


@dataclass(frozen=True)
class Options:
    random_seed: int
    budget: float = 60
    """In seconds, for the whole run."""
    max_mutants: int | None = None
    claim_all: bool = False
    fail_on: FailOn = FailOn.NEW
    jobs: int | None = None
    """None for every core."""
    shard: Shard | None = None
    claimed_only: bool = False
    """Leave out the faults that harm no claim, and so could only be counted as unguarded."""
    cures: bool = True
    """Look for a probe that would catch each witness."""
    scored: bool = True
    """Work out the score, and which other determiners catch each witness."""
    whole_project: bool = True
    """False where only some determiners were asked for. The score is then about the tables that they read."""
    min_score: int | None = None
    """In basis points."""
    on_mutant: Callable[[str, str, str], None] | None = None
    """Told the determiner, the SQL and the result of each mutant."""
    on_progress: Callable[[Progress], None] | None = None


@dataclass(frozen=True)
class Fuzzed:
    report: Report
    exports: dict[str, Export]
    """By determiner."""
    cases: dict[str, Case]


def run_fuzz(
    project: Project, target: Target, options: Options, started: float, runner: Runner | None = None
) -> Fuzzed:
    """Fuzz every determiner of the project. `started` is the `time.monotonic()` from which the budget counts."""
    if target.remote:
        refuse_fuzzing()
    shard = options.shard and options.shard.of(subject.spec.id for subject in project.subjects)
    subjects = project.subjects[shard.index - 1 :: shard.count] if shard else project.subjects
    due = [subject for subject in subjects if subject.spec.determiner.probes]
    results = {subject.spec.id: Results(subject.spec) for subject in due}
    budget = Budget(started + options.budget, options.max_mutants)
    # With several workers, which mutants came first would depend on the clock.
    workers = options.jobs if options.max_mutants is None else 1
    problems, interrupted, reconciled, total = project.warnings, False, [], None
    try:
        if due:
            starting = nullcontext(runner) if runner else start_runner(target, workers, budget.deadline)
            with ExitStack() as slices, starting as running, workspace() as folder:
                # `harden` brings its own runner, and learns its rules from all the rows.
                small = {} if runner else scouts(slices, running, budget, project, target, due)
                plans = [
                    Stages(project, subject, running.template, options, folder, small.get(subject.spec.id))
                    for subject in due
                ]
                results = {plan.id: plan.results for plan in plans}
                tick = _progress_ticker(plans, options, budget, started)
                running.run_plans(plans, budget, tracing=options.on_mutant is not None, tick=tick)
                if options.scored:
                    reconciled = [
                        _conclude(subject, results.get(subject.spec.id), interrupted=False) for subject in subjects
                    ]
                    groups = _by_baseline(plans)
                    reports = with_other_catchers(running, budget, groups, [report for report, _ in reconciled])
                    reconciled = [(report, export) for report, (_, export) in zip(reports, reconciled, strict=True)]
                    settings = RuleSettings.of(project.config)
                    total = score(running, budget, groups, settings, everywhere=options.whole_project)
    except KeyboardInterrupt:
        interrupted = True
    except (BaselineError, CouldNotVerify) as error:
        problems += (Problem(str(error)),)
        for each in results.values():
            each.report = each.report or unbuilt(each.spec, error, NO_BASELINE)
            each.troubles.append(str(error))
    reconciled = reconciled or [
        _conclude(subject, results.get(subject.spec.id), interrupted=interrupted) for subject in subjects
    ]
    determiners = ranked([report for report, _ in reconciled])
    idle_shard = not due and any(subject.spec.determiner.probes for subject in project.subjects)
    exits = fuzz_exit(determiners, options.fail_on), score_exit(total, None if shard else options.min_score)
    report = Report(
        "fuzz",
        Exit.OK if idle_shard else worst_exit(exits),
        determiners,
        budget.mutants,
        time.monotonic() - started,
        options.random_seed,
        shard,
        problems,
        ("Interrupted. This is what had been found by then.",) if interrupted else (),
        fail_on=options.fail_on,
        score=total,
        min_score=options.min_score,
    )
    return Fuzzed(
        report,
        {report.id: export for report, export in reconciled},
        {id: each.case for id, each in results.items() if each.case},
    )


def _by_baseline(plans: Sequence[Stages]) -> dict[Baseline, Readers]:
    groups: dict[Baseline, dict[str, Case]] = {}
    for plan in plans:
        if case := plan.results.case:
            # The whole baseline is asked the probes themselves, not what stood in for them on a slice.
            groups.setdefault(plan.baseline, {})[plan.id] = replace(case, probes=plan.results.spec.determiner.probes)
    return {baseline: Readers(cases) for baseline, cases in groups.items()}


def _conclude(subject: Subject, results: Results | None, *, interrupted: bool) -> tuple[DeterminerReport, Export]:
    spec = subject.spec
    if results is None:
        reason = why_untestable(spec.determiner)
        return DeterminerReport(spec.id, Status.SKIPPED, reason, location=spec.location), Export()
    report = results.summary()
    if report.baseline is not Status.GREEN:
        return report, Export()
    verified = report.verified and (report.swept or not interrupted)
    return reconcile(subject, replace(report, verified=verified), results.replays)


def _progress_ticker(plans: Sequence[Stages], options: Options, budget: Budget, started: float) -> Callable[[], None]:
    """A function that calls `on_progress`, but not more often than a screen is redrawn."""
    last = 0.0

    def tick() -> None:
        nonlocal last
        if options.on_progress and (now := time.monotonic()) - last > _PROGRESS_SECONDS:
            last = now
            stages = [plan.stage for plan in plans if plan.results.fuzzable] or [plans[0].stage]
            stage = min(stages).name.lower().replace("_", " ")
            witnesses = sum(plan.results.witnesses for plan in plans)
            options.on_progress(Progress(stage, now - started, budget.mutants, witnesses))

    return tick
