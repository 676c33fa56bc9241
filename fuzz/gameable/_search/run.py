"""A whole fuzz run: every determiner's jobs, shared out fairly until the budget ends."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from itertools import count

from gameable._engines.base import Target, Template, refuse_fuzzing
from gameable._engines.workspace import workspace
from gameable._model.errors import BaselineError, CouldNotVerify, Exit, Problem
from gameable._model.exits import fuzz_exit
from gameable._model.project import Project, Subject
from gameable._model.results import DeterminerReport, Report, Status
from gameable._probes.baselines import NO_BASELINE, unbuilt, why_untestable
from gameable._search.alarm import Overdue, alarm
from gameable._search.haul import Haul
from gameable._search.hunt import Hunt, Task
from gameable._search.ledger import Export, reconcile
from gameable._search.options import Options, Progress
from gameable._search.tester import Log
from gameable._search.turns import Turns
from gameable._search.workers import Workers, cores, hire

_GRACE_SECONDS = 0.5
_TICK_SECONDS = 0.2
_SHARE_SECONDS = 0.25


@dataclass(frozen=True)
class Fuzzed:
    report: Report
    exports: dict[str, Export]
    """By determiner."""


@dataclass(frozen=True)
class Rig:
    """What a run works with. A caller that keeps one for several runs builds and studies each baseline once."""

    template: Template
    workers: Workers


@contextmanager
def rigged(target: Target, jobs: int, deadline: float) -> Iterator[Rig]:
    with closing(hire(jobs)) as workers, ExitStack() as stack:
        try:
            with alarm(deadline + _GRACE_SECONDS):
                template = stack.enter_context(target.template())
        except Overdue:
            raise CouldNotVerify("The budget ended while the baseline was being built. Raise --budget.") from None
        with closing(workers):
            yield Rig(template, workers)


def run_fuzz(project: Project, target: Target, options: Options, started: float, rig: Rig | None = None) -> Fuzzed:
    """`started` is the `time.monotonic()` from which the budget counts."""
    if target.remote:
        refuse_fuzzing()
    shard = options.shard and options.shard.of(subject.spec.id for subject in project.subjects)
    subjects = project.subjects[shard.index - 1 :: shard.count] if shard else project.subjects
    due = [subject for subject in subjects if subject.spec.determiner.probes]
    run = _Run(options, started, rig)
    hauls = {subject.spec.id: Haul(subject.spec) for subject in due}
    problems, interrupted = project.warnings, False
    try:
        if due:
            run.hunt(project, due, target, hauls)
    except KeyboardInterrupt:
        interrupted = True
    except (BaselineError, CouldNotVerify) as error:
        problems += (Problem(str(error)),)
        for haul in hauls.values():
            haul.report = haul.report or unbuilt(haul.spec, error, NO_BASELINE)
            haul.troubles.append(str(error))
    reconciled = [_conclude(subject, hauls.get(subject.spec.id), interrupted=interrupted) for subject in subjects]
    determiners = tuple(report for report, _ in reconciled)
    idle_shard = not due and any(subject.spec.determiner.probes for subject in project.subjects)
    report = Report(
        "fuzz",
        Exit.OK if idle_shard else fuzz_exit(determiners, options.fail_on),
        determiners,
        run.mutants,
        time.monotonic() - started,
        options.random_seed,
        shard,
        problems,
        ("Interrupted. This is what had been found by then.",) if interrupted else (),
        fail_on=options.fail_on,
    )
    return Fuzzed(report, {report.id: export for report, export in reconciled})


def _conclude(subject: Subject, haul: Haul | None, *, interrupted: bool) -> tuple[DeterminerReport, Export]:
    spec = subject.spec
    if haul is None:
        return DeterminerReport(
            spec.id, Status.SKIPPED, why_untestable(spec.determiner), location=spec.location
        ), Export()
    report = haul.summary()
    if report.baseline is not Status.GREEN:
        return report, Export()
    return reconcile(
        subject, replace(report, verified=report.verified and (report.swept or not interrupted)), haul.replays
    )


@dataclass
class _Run:
    options: Options
    started: float
    rig: Rig | None
    mutants: int = 0
    running: dict[int, tuple[Hunt, Task]] = field(default_factory=dict)
    told: float = 0

    def hunt(self, project: Project, due: Sequence[Subject], target: Target, hauls: dict[str, Haul]) -> None:
        # With several jobs, which mutants came first would depend on the clock.
        jobs = 1 if self.options.max_mutants is not None else self.options.jobs or cores()
        deadline = self.started + self.options.budget
        with nullcontext(self.rig) if self.rig else rigged(target, jobs, deadline) as rig, workspace() as folder:
            hunts = [Hunt(project, subject, rig.template, self.options, folder) for subject in due]
            hauls.update((hunt.id, hunt.haul) for hunt in hunts)
            with suppress(Overdue):
                with alarm(deadline + _GRACE_SECONDS + 2 * _TICK_SECONDS):
                    self._share_out(hunts, rig.workers, deadline)
                for hunt in hunts:
                    hunt.settle()

    def _share_out(self, hunts: Sequence[Hunt], workers: Workers, deadline: float) -> None:
        by_clock = self.options.max_mutants is None
        turns, tickets = Turns(hunts, _SHARE_SECONDS if by_clock else 1), count()
        while True:
            while workers.free and self._left(deadline) and (hunt := turns.next()):
                if task := hunt.take():
                    most = self.options.max_mutants
                    log = Log(None if most is None else most - self.mutants, self.options.on_mutant is not None)
                    self.running[ticket := next(tickets)] = hunt, task
                    workers.start(ticket, replace(task.job, log=log, deadline=deadline, cures=self.options.cures))
            if not self.running or time.monotonic() > deadline + _GRACE_SECONDS:
                return
            self._collect(workers, turns)
            self._tell(hunts)

    def _left(self, deadline: float) -> bool:
        return time.monotonic() < deadline and self.mutants != self.options.max_mutants

    def _collect(self, workers: Workers, turns: Turns) -> None:
        for ticket, done in workers.collect(_TICK_SECONDS):
            hunt, task = self.running.pop(ticket)
            self.mutants += done.log.mutants
            hunt.spent += done.seconds if self.options.max_mutants is None else done.log.mutants
            for sql, result in done.log.trace:
                assert self.options.on_mutant is not None
                self.options.on_mutant(hunt.id, sql, result)
            hunt.finish(task, done)
            turns.wake(hunt)

    def _tell(self, hunts: Sequence[Hunt]) -> None:
        now = time.monotonic()
        if self.options.on_progress and now - self.told > _TICK_SECONDS:
            self.told = now
            stage = min((hunt.stage for hunt, _ in self.running.values()), default=max(hunt.stage for hunt in hunts))
            witnesses = sum(hunt.haul.witnesses for hunt in hunts)
            self.options.on_progress(
                Progress(stage.name.lower().replace("_", " "), now - self.started, self.mutants, witnesses)
            )
