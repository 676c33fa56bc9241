"""Fuzz, pick rules, and fuzz again with them, since a subtler form of a fault may still get past.

A baseline has only so many rules, and a round goes on only by adding one, so this ends.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from operator import itemgetter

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
"""The share of the time left that a round may fuzz for. Picking and later rounds get the rest."""
_SHORTEST_ROUND = 0.5


@dataclass
class Hardening:
    """What the rounds have found and picked for one determiner so far."""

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
    def rules(self) -> set[Rule]:
        return {each.cure.probe.rule for each in self.picks if each.cure.probe.rule}

    @property
    def cures(self) -> dict[Rule, Cure]:
        """For each picked rule, the cure to write. Rules that can be merged share one."""
        own = {each.cure.probe.rule: each.cure for each in self.picks if each.cure.probe.rule}
        found: dict[Rule, Cure] = {}
        for rule, members in merged(own).items():
            best = max((own[member] for member in members), key=lambda cure: cure.guess)
            found |= dict.fromkeys(members, replace(best, probe=rule_probe(rule, self.dialect)))
        return found

    @property
    def hardened(self) -> Subject:
        """The determiner with its slips mended and its cures added."""
        spec, rewrites = self.subject.spec, self.rewrites
        added = dict.fromkeys(cure.probe for cure in self.cures.values())
        own = (rewrites.get(position, probe) for position, probe in enumerate(spec.determiner.probes))
        return replace(self.subject, spec=spec.with_probes((*own, *added)))

    @property
    def rewrites(self) -> dict[int, QueryProbe]:
        return {slip.rewrite.position: slip.rewrite.probe for slip in self.mended if slip.rewrite}

    def mend(self) -> bool:
        """Take one rewrite for each probe that has a slip, and say whether there was any.

        A probe's other rewrites were made from its old text, so they wait for the next round.
        """
        slips: dict[int, Result] = {}
        for finding in self.reports[-1].results:
            if finding.rewrite and finding.state is not State.ACCEPTED:
                slips.setdefault(finding.rewrite.position, finding)
        self.mended += [slip for slip in slips.values() if slip not in self.mended]
        return bool(slips)

    def take(self, picks: Sequence[Pick], others: Sequence[Hardening]) -> bool:
        """Keep the picks whose rule no other determiner has just taken, and say whether any rule is new."""
        own = self.rules
        before, theirs = len(own), {rule for hardening in others if hardening is not self for rule in hardening.rules}
        sentences = {rule.sentence for rule in own | theirs}
        for each in picks:
            rule = each.cure.probe.rule
            assert rule is not None
            is_said = rule in theirs or (not rule.parts and rule.sentence in sentences)
            if rule in own or not is_said:
                self.picks.append(each)
                own.add(rule)
                sentences.add(rule.sentence)
        return len(own) > before


def unaccepted(report: DeterminerReport) -> list[Result]:
    """The GAMEABLE findings that no documented gap covers."""
    return [each for each in report.results if each.verdict is Verdict.GAMEABLE and each.state is not State.ACCEPTED]


def run_rounds(
    project: Project, target: Target, runner: Runner, options: Options, started: float, whole: Sequence[Subject]
) -> tuple[list[Hardening], int]:
    """Each determiner's hardening, and the number of mutants run. `whole` has all the project's determiners."""
    hardenings = [Hardening(subject, target.dialect) for subject in project.subjects]
    active, budget = hardenings, Budget(started + options.budget)
    elsewhere = [rule for subject in whole for rule in subject.spec.rules]
    while active:
        # Where the time does not reach for a whole sweep, another seed starts it elsewhere.
        seed, seconds = options.random_seed + len(active[0].reports), _seconds_left(budget) * _FUZZ_SHARE
        shorter = replace(options, random_seed=seed, budget=seconds, scored=False, claimed_only=True, cures=False)
        hardened = replace(project, subjects=tuple(hardening.hardened for hardening in active))
        latest = {hardening.subject.spec.id: hardening.hardened for hardening in hardenings}
        everyone = [latest.get(subject.spec.id, subject) for subject in whole]
        fuzzed = run_fuzz(hardened, target, shorter, time.monotonic(), runner, everyone)
        if fuzzed.interrupted:
            # Nothing may be written from half a round.
            raise KeyboardInterrupt
        budget.mutants += fuzzed.report.mutants
        for hardening, report in zip(active, fuzzed.report.determiners, strict=True):
            # A later round that the budget cut off before it began says nothing.
            hardening.reports += [report] if report.baseline is Status.GREEN or not hardening.reports else []
        active = [hardening for hardening in active if hardening.subject.spec.id in fuzzed.cases]
        taken = [*elsewhere, *(rule for hardening in hardenings for rule in hardening.cures)]
        jobs = [_jobs(project, runner, budget, each, fuzzed.cases[each.subject.spec.id], taken) for each in active]
        by_rank = sorted(chain.from_iterable(jobs), key=itemgetter(0))
        _run(runner, budget, [job for _, job in by_rank])
        for hardening, ranked in zip(active, jobs, strict=True):
            own = [job for _, job in ranked]
            added = hardening.take([each for job in own if job.finished for each in job.value], hardenings)
            added |= hardening.mend()
            hardening.settled = hardening.reports[-1].swept and all(job.finished for job in own) and not added
        active = [
            hardening for hardening in active if not hardening.settled and _seconds_left(budget) > _SHORTEST_ROUND
        ]
    return hardenings, budget.mutants


def _seconds_left(budget: Budget) -> float:
    return (budget.deadline or 0) - time.monotonic()


def _jobs(
    project: Project, runner: Runner, budget: Budget, hardening: Hardening, case: Case, taken: Sequence[Rule]
) -> list[tuple[int, Job[list[Pick]]]]:
    """One job for each finding, with the finding's rank: what has the most at stake is closed first."""
    suite, baseline = hardening.subject.suite or Suite(), runner.template.baseline(project.seeds(hardening.subject))
    findings = [each for each in unaccepted(hardening.reports[-1]) if not each.rewrite]
    if len(hardening.reports) == 1:
        job = Job(baseline, _still_green, (suite.mutations, hardening.subject.spec.determiner.probes))
        _run(runner, budget, [job])
        hardening.promoted = job.value if job.finished else []
        findings += [each for each in hardening.promoted if all(each.apply != other.apply for other in findings)]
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
