"""Fuzz, pick rules, and fuzz again with them, since a subtler form of a fault may still get past.

A baseline has only so many rules, and a round goes on only by adding one, so this ends.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gameable._engines.base import Target
from gameable._harden.picking import Pick, pick
from gameable._model.errors import CouldNotVerify
from gameable._model.project import Project, Subject
from gameable._model.results import Cure, DeterminerReport, Result, State, Status, Verdict
from gameable._model.specs import Probe, QueryProbe, rule_probe
from gameable._model.suites import Expect, Mode, Mutation, Suite
from gameable._probes.trial import trial
from gameable._runner import Budget, Job, OpenBaseline, Runner
from gameable._search import Case, Options, run_fuzz
from hypothesis_ddl.rules import Rule, merged

_FUZZ_SHARE = 0.6
"""Of the time that is left. Picking may take the rest, and what it does not use stays for the next round."""
_SHORTEST_ROUND = 0.5


@dataclass
class Course:
    """One determiner on its way."""

    subject: Subject
    dialect: str
    reports: list[DeterminerReport] = field(default_factory=list)
    picks: list[Pick] = field(default_factory=list)
    mended: list[Result] = field(default_factory=list)
    """The slips whose rewrite has been taken, each made on top of those before it."""
    promoted: list[Result] = field(default_factory=list)
    """The curated `expect: fail` mutations that were green."""
    settled: bool = False
    """The last round tried every fault and every finding, and added nothing."""

    @property
    def cures(self) -> dict[Rule, Cure]:
        """For each picked rule, the cure that it is written as part of."""
        own = {each.cure.probe.rule: each.cure for each in self.picks if each.cure.probe.rule}
        found: dict[Rule, Cure] = {}
        for rule, members in merged(own).items():
            best = max((own[member] for member in members), key=lambda cure: cure.guess)
            found |= dict.fromkeys(members, replace(best, probe=rule_probe(rule, self.dialect)))
        return found

    @property
    def hardened(self) -> Subject:
        spec, added = self.subject.spec, dict.fromkeys(cure.probe for cure in self.cures.values())
        own = (self.rewrites.get(position, probe) for position, probe in enumerate(spec.determiner.probes))
        return replace(self.subject, spec=spec.with_probes((*own, *added)))

    @property
    def rewrites(self) -> dict[int, QueryProbe]:
        return {slip.rewrite.position: slip.rewrite.probe for slip in self.mended if slip.rewrite}

    def mend(self) -> bool:
        """Take one rewrite for each probe that has a slip.

        The others are of the old text, and wait for the next round.
        """
        slips = {each.rewrite.position: each for each in reversed(unaccepted(self.reports[-1])) if each.rewrite}
        self.mended += [slip for slip in slips.values() if slip not in self.mended]
        return bool(slips)

    def take(self, picks: Sequence[Pick], others: Sequence[Course]) -> bool:
        """Keep the picks whose rule no other determiner has just taken, and say whether any rule is new."""
        before = len(self.cures)
        for each in picks:
            rule, own = each.cure.probe.rule, self.cures
            assert rule is not None
            theirs = [other for course in others if course is not self for other in course.cures]
            twin = not rule.parts and any(rule.sentence == other.sentence for other in (*own, *theirs))
            if rule in own or not (twin or rule in theirs):
                self.picks.append(each)
        return len(self.cures) > before


def unaccepted(report: DeterminerReport) -> list[Result]:
    return [each for each in report.results if each.verdict is Verdict.GAMEABLE and each.state is not State.ACCEPTED]


def run_rounds(
    project: Project, target: Target, runner: Runner, options: Options, started: float, elsewhere: Sequence[Rule]
) -> tuple[list[Course], int]:
    """Each determiner's course, and the number of mutants run. `elsewhere` are all the rules that the project has."""
    courses = [Course(subject, target.dialect) for subject in project.subjects]
    active, budget = courses, Budget(started + options.budget)
    while active:
        # Where the time does not reach for a whole sweep, another seed starts it elsewhere.
        seed, seconds = options.random_seed + len(active[0].reports), _left(budget) * _FUZZ_SHARE
        shorter = replace(options, random_seed=seed, budget=seconds, scored=False, claimed_only=True, cures=False)
        hardened = replace(project, subjects=tuple(course.hardened for course in active))
        fuzzed = run_fuzz(hardened, target, shorter, time.monotonic(), runner)
        if (
            fuzzed.report.notes
        ):  # The fuzzer keeps what it has found when it is interrupted. Nothing may be written from that.
            raise KeyboardInterrupt
        budget.mutants += fuzzed.report.mutants
        for course, report in zip(active, fuzzed.report.determiners, strict=True):
            # A later round that the budget cut off before it began says nothing.
            course.reports += [report] if report.baseline is Status.GREEN or not course.reports else []
        active = [course for course in active if course.subject.spec.id in fuzzed.cases]
        taken = [*elsewhere, *(rule for course in courses for rule in course.cures)]
        jobs = {id(c): _jobs(project, runner, budget, c, fuzzed.cases[c.subject.spec.id], taken) for c in active}
        _run(runner, budget, [job for _, job in sorted((p for own in jobs.values() for p in own), key=lambda p: p[0])])
        for course in active:
            own = [job for _, job in jobs[id(course)]]
            added = course.take([each for job in own if job.finished for each in job.value], courses)
            added |= course.mend()
            course.settled = course.reports[-1].swept and all(job.finished for job in own) and not added
        active = [course for course in active if not course.settled and _left(budget) > _SHORTEST_ROUND]
    return courses, budget.mutants


def _left(budget: Budget) -> float:
    return (budget.deadline or 0) - time.monotonic()


def _jobs(
    project: Project, runner: Runner, budget: Budget, course: Course, case: Case, taken: Sequence[Rule]
) -> list[tuple[int, Job[list[Pick]]]]:
    """One job for each finding, with the finding's rank: what has the most at stake is closed first."""
    suite, baseline = course.subject.suite or Suite(), runner.template.baseline(project.seeds(course.subject))
    findings = [each for each in unaccepted(course.reports[-1]) if not each.rewrite]
    if len(course.reports) == 1:
        job = Job(baseline, _still_green, (suite.mutations, course.subject.spec.determiner.probes))
        _run(runner, budget, [job])
        course.promoted = job.value if job.finished else []
        findings += [each for each in course.promoted if all(each.apply != other.apply for other in findings)]
    gaps = [each for each in suite.mutations if each.expect is Expect.PASS and not each.harmless]
    accepted = {name for gap in gaps for name in (gap.id, *gap.covers)}
    return [(each.rank or 0, Job(baseline, pick, (case, each, accepted, taken))) for each in findings]


def _still_green(opened: OpenBaseline, mutations: Sequence[Mutation], probes: Sequence[Probe]) -> list[Result]:
    return [
        Result(each.id, Verdict.GAMEABLE, each.apply, each.description, location=each.location, state=State.OPEN)
        for each in mutations
        if each.expect is Expect.FAIL and each.mode is Mode.LOCAL
        if trial(opened.sandbox, each.apply, probes).status is Status.GREEN
    ]


def _run(runner: Runner, budget: Budget, jobs: Sequence[Job[list[Pick]] | Job[list[Result]]]) -> None:
    runner.run_jobs(jobs, budget)
    for job in jobs:
        if job.error or (job.log.troubles and not job.finished):
            raise job.error or CouldNotVerify(job.log.troubles[0])
