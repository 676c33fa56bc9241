"""A whole fuzz run: the plan of each determiner, what only all of them together can say, and the report."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from gameable._engines.base import Baseline, Target, refuse_fuzzing
from gameable._engines.workspace import workspace
from gameable._files.checks import check_files
from gameable._files.project import read_subjects, yaml_files
from gameable._model.errors import BaselineError, CouldNotVerify, Exit, Problem
from gameable._model.exits import fuzz_exit, score_exit, worst_exit
from gameable._model.project import Project, Subject
from gameable._model.ranking import ranked
from gameable._model.results import DeterminerReport, Report, Score, Shard, Status
from gameable._model.untried import Cause
from gameable._probes.baselines import NO_BASELINE, unbuilt, why_untestable
from gameable._runner import Budget, Job, OpenBaseline, Plan, Runner
from gameable._search.case import Case
from gameable._search.learning import RuleSettings
from gameable._search.ledger import Export, reconcile
from gameable._search.options import Options, Progress
from gameable._search.prevention import Prevention
from gameable._search.relevance import without_echoes
from gameable._search.results import unstarted
from gameable._search.scoring import Catchers, Scoring, readers_by_baseline
from gameable._search.scouting import Fuzzing, Scouting, Searcher, joined, start_searcher
from gameable._search.stages import Batches, Stage, Stages

_PROGRESS_SECONDS = 0.2


@dataclass(frozen=True)
class Fuzzed:
    report: Report
    exports: dict[str, Export]
    """By determiner."""
    cases: dict[str, Case]
    interrupted: bool = False
    """The user stopped the run, and the report has what had been found by then."""


def run_fuzz(
    project: Project,
    target: Target,
    options: Options,
    started: float,
    searcher: Searcher | None = None,
    everyone: Sequence[Subject] = (),
) -> Fuzzed:
    """Fuzz every determiner of the project. `started` is the `time.monotonic()` from which the budget counts.

    `everyone` takes the place of the determiners in the project's files, of which only some may be fuzzed.
    """
    if target.remote:
        refuse_fuzzing()
    subjects = project.subjects
    shard = options.shard and options.shard.of(subject.spec.id for subject in subjects)
    if shard:
        subjects = subjects[shard.index - 1 :: shard.count]
    due = [subject for subject in subjects if subject.spec.determiner.probes]

    run = _Run(project, everyone or all_subjects(project, target.dialect), options, started)
    problems: tuple[Problem, ...] = ()
    interrupted = False
    try:
        if due:
            run.fuzz(due, target, searcher)
    except KeyboardInterrupt:
        interrupted = True
    except (BaselineError, CouldNotVerify) as error:
        problems = (Problem(str(error)),)
        run.error = error

    stop = Cause.INTERRUPTED if interrupted else Cause.BUDGET
    concluded = [run.conclude(subject, stop) for subject in subjects]
    determiners = [determiner for determiner, _ in concluded]
    report = fuzz_report(
        project, options, determiners, run.budget, started, shard=shard, score=run.score, interrupted=interrupted
    )
    report = replace(report, problems=report.problems + problems, tables=run.tables)
    # A shard without work passes, unless the project has none for any shard.
    if not due and any(subject.spec.determiner.probes for subject in project.subjects):
        report = replace(report, exit=Exit.OK)
    exports = {determiner.id: export for determiner, export in concluded}
    cases = {id: plan.case for id, plan in run.plans.items() if plan.case}
    return Fuzzed(report, exports, cases, interrupted)


def all_subjects(project: Project, dialect: str) -> Sequence[Subject]:
    """The determiners that were asked for, and every other valid one of the project."""
    # The query of `fuzz --query` belongs to no project, whatever folder it is run in.
    if not any(subject.spec.location for subject in project.subjects):
        return project.subjects
    asked = {subject.spec.id for subject in project.subjects}
    others = sorted({*yaml_files(project.config.specs), *check_files(project.config)} - asked)
    more = read_subjects(project.config, others)[0] if others else ()
    return [*project.subjects, *(replace(each, spec=each.spec.in_dialect(dialect)) for each in more)]


def fuzz_report(
    project: Project,
    options: Options,
    determiners: Sequence[DeterminerReport],
    budget: Budget,
    started: float,
    *,
    shard: Shard | None = None,
    score: Score | None = None,
    interrupted: bool = False,
) -> Report:
    """The report of a fuzz run, with its findings ranked and its exit code."""
    determiners = ranked(determiners)
    # A shard has only a part of the score, which is judged once the shards are merged.
    min_score = None if shard else options.min_score
    return Report(
        "fuzz",
        worst_exit([fuzz_exit(determiners, options.fail_on), score_exit(score, min_score)]),
        determiners,
        budget.mutants,
        time.monotonic() - started,
        options.random_seed,
        shard,
        project.warnings,
        ("Interrupted. This is what had been found by then.",) if interrupted else (),
        fail_on=options.fail_on,
        score=score,
        min_score=options.min_score,
    )


def progress_ticker(
    options: Options, budget: Budget, started: float, state: Callable[[], tuple[str, int]]
) -> Callable[[], None]:
    """A function that calls `on_progress`, but not more often than a screen is redrawn.

    `state` gives the name of the present stage, and the number of witnesses so far.
    """
    last = 0.0

    def tick() -> None:
        nonlocal last
        now = time.monotonic()
        if options.on_progress and now - last > _PROGRESS_SECONDS:
            last = now
            stage, witnesses = state()
            options.on_progress(Progress(stage, now - started, budget.mutants, witnesses))

    return tick


@dataclass(frozen=True)
class _SharedPlan:
    """The runner's plan for work that belongs to no single determiner, and cannot be owed."""

    stage: Stage
    jobs: Batches

    def batches(self) -> Batches:
        return self.jobs

    def job_ended(self, job: Job[Any]) -> None:
        """Whoever made the job reads its value later."""


def _columns_by_table(opened: OpenBaseline) -> list[tuple[str, tuple[str, ...]]]:
    tables = [table for table in opened.schema.tables if table.partition_of is None]
    return [(table.name, tuple(column.name for column in table.columns)) for table in tables]


class _Run:
    """The state of a run. It can be concluded at any moment, however far `fuzz` has come."""

    def __init__(self, project: Project, everyone: Sequence[Subject], options: Options, started: float) -> None:
        self.budget = Budget(started + options.budget, options.max_mutants)
        self.plans: dict[str, Fuzzing] = {}
        self.error: BaselineError | CouldNotVerify | None = None
        self.tables: tuple[tuple[str, tuple[str, ...]], ...] = ()
        self._project = project
        self._options = options
        self._started = started
        self._on_whole: dict[str, Stages] = {}
        """The second plan of each scouted determiner that went on to the whole database."""
        self._prevention = Prevention(project, everyone)
        self._catchers: Catchers | None = None
        self._scoring: Scoring | None = None

    def fuzz(self, subjects: Sequence[Subject], target: Target, searcher: Searcher | None) -> None:
        project, options, budget = self._project, self._options, self.budget
        with ExitStack() as stack:
            if searcher is None:
                # With several workers, which mutants came first would depend on the clock.
                workers = options.jobs if options.max_mutants is None else 1
                searcher = stack.enter_context(start_searcher(target, workers, budget.deadline))
            runner = searcher.runner
            found = searcher.scouts(budget, project, subjects)
            folder = stack.enter_context(workspace())

            for subject in subjects:
                id = subject.spec.id
                if id in found:
                    self.plans[id] = Scouting(subject, found[id], project.config, options, folder)
                else:
                    self.plans[id] = self._plain_plan(runner, subject, folder)
            plans = list(self.plans.values())
            shared = []
            if options.scored:
                self._scoring = Scoring(plans, RuleSettings.of(project.config), everywhere=options.whole_project)
                shared.append(_SharedPlan(Stage.SCORE, self._scoring.jobs()))
            self._run_plans(runner, plans, *shared)

            if options.scored:
                readers = readers_by_baseline(plans)
                self._list_tables(runner, readers)
                self._catchers = Catchers(readers)
                self._catchers.ask(runner, budget, self._reports())
            self._go_on_to_whole_tables(runner, folder)

    @property
    def score(self) -> Score | None:
        return self._scoring.score() if self._scoring else None

    def conclude(self, subject: Subject, stop: Cause) -> tuple[DeterminerReport, Export]:
        spec = subject.spec
        if reason := why_untestable(spec.determiner):
            return DeterminerReport(spec.id, Status.SKIPPED, reason, location=spec.location), Export()
        plan = self.plans.get(spec.id)
        if plan is None and self.error:
            return unbuilt(spec, self.error, NO_BASELINE), Export()
        if plan is None:
            return unstarted(spec, stop), Export()

        report = plan.report(stop)
        replays = plan.follow_up.replays
        if on_whole := self._on_whole.get(spec.id):
            report = joined(report, on_whole.report(stop))
            replays |= on_whole.follow_up.replays
        if report.baseline is not Status.GREEN:
            return report, Export()
        if not self._options.claim_all:
            findings = list(self._prevention.excused(subject, plan.baseline, report.results))
            accepted = subject.suite.accepted if subject.suite else {}
            report = replace(report, results=tuple(without_echoes(findings, accepted)))
        report, export = reconcile(subject, report, replays)
        if self._catchers:
            report = self._catchers.marked(report)
        return report, export

    def _list_tables(self, runner: Runner, baselines: Iterable[Baseline]) -> None:
        """Note the tables and their columns: all of them, or where only some checks are fuzzed, those in scope."""
        jobs = [Job(baseline, _columns_by_table, ()) for baseline in islice(baselines, 1)]
        runner.run_jobs(jobs, self.budget)
        in_scope = {name for plan in self.plans.values() if plan.case for name in plan.case.scope}
        tables = [table for job in jobs if job.finished for table in job.value]
        self.tables = tuple(table for table in tables if self._options.whole_project or table[0] in in_scope)

    def _plain_plan(self, runner: Runner, subject: Subject, folder: Path) -> Stages:
        def baseline() -> Baseline:
            return runner.template.baseline(self._project.seeds(subject))

        return Stages(subject, baseline, self._project.config, self._options, folder)

    def _go_on_to_whole_tables(self, runner: Runner, folder: Path) -> None:
        """Fuzz the plain way each scouted determiner that would pass but for the rows which its slice left out."""
        for id, plan in self.plans.items():
            if not isinstance(plan, Scouting):
                continue
            report, _ = self.conclude(plan.subject, Cause.BUDGET)
            fails_anyway = fuzz_exit([report], self._options.fail_on) is Exit.FAILED
            if not fails_anyway and any(each.cause is Cause.SLICE for each in report.owed):
                self._on_whole[id] = self._plain_plan(runner, plan.subject, folder)
        if self._on_whole:
            self._run_plans(runner, list(self._on_whole.values()))
            if self._catchers:
                self._catchers.ask(runner, self.budget, self._reports())

    def _run_plans(self, runner: Runner, plans: Sequence[Fuzzing], *shared: Plan) -> None:
        def state() -> tuple[str, int]:
            stage = min(plan.stage for plan in plans)
            return stage.name.lower().replace("_", " "), sum(plan.witnesses for plan in plans)

        if not self._options.claim_all:
            shared += (_SharedPlan(Stage.PREVENTION, self._prevention.jobs(plans)),)
        tick = progress_ticker(self._options, self.budget, self._started, state)
        runner.run_plans([*plans, *shared], self.budget, tracing=self._options.on_mutant is not None, tick=tick)

    def _reports(self) -> list[DeterminerReport]:
        return [self.conclude(plan.subject, Cause.BUDGET)[0] for plan in self.plans.values()]
