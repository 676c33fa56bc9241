"""Fuzz, pick rules, and fuzz again with them, since a subtler form of a fault may still get past.

A baseline has only so many rules, and a round goes on only by adding one, so this ends.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from gameable._engines.base import Target
from gameable._harden.picking import Pick, Picked, fewest_picks, pick
from gameable._model.errors import CouldNotVerify
from gameable._model.project import Project, Subject
from gameable._model.results import Cure, DeterminerReport, FailOn, Result, State, Status, Verdict
from gameable._model.specs import Probe, QueryProbe, rule_probe
from gameable._model.suites import Expect, Mode, Mutation, Suite
from gameable._model.untried import Cause
from gameable._probes.trial import trial
from gameable._runner import Budget, Job, OpenBaseline, Runner
from gameable._search import Case, Options, Searcher, run_fuzz
from hypothesis_ddl.rules import Rule, merged

_FUZZ_SHARE = 0.6
"""The share of the time left that a round may fuzz for. Picking and later rounds get the rest."""
_SHORTEST_ROUND = 0.5


@dataclass(eq=False)
class Hardening:
    """What the rounds have found and picked for one determiner so far."""

    subject: Subject
    dialect: str
    reports: list[DeterminerReport] = field(default_factory=list)
    picks: list[Pick] = field(default_factory=list)
    mended: list[Result] = field(default_factory=list)
    """The slips whose rewrite has been taken, each made on top of those before it."""
    promoted: list[Result] | None = None
    """The curated `expect: fail` mutations that were green. None until they have been tried."""
    stays_open: dict[str, str] = field(default_factory=dict)
    """Why no rule was found, by the SQL of a witness."""
    outdated: Sequence[str] = ()
    """The ids that the last round would remove from the witness file."""
    settled: bool = False
    """The last round tried every fault that it could and every finding, and added nothing."""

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
    project: Project, target: Target, searcher: Searcher, options: Options, started: float, whole: Sequence[Subject]
) -> tuple[list[Hardening], int]:
    """Each determiner's hardening, and the number of mutants run. `whole` has all the project's determiners."""
    hardenings = [Hardening(subject, target.dialect) for subject in project.subjects]
    runner = searcher.runner
    budget = Budget(started + options.budget)
    written = [rule for subject in whole for rule in subject.spec.rules]
    active = hardenings
    while active:
        latest = {hardening.subject.spec.id: hardening.hardened for hardening in hardenings}
        everyone = [latest.get(subject.spec.id, subject) for subject in whole]
        cases = _fuzz(project, target, searcher, budget, options, active, everyone)
        active = [hardening for hardening in active if hardening.subject.spec.id in cases]

        # A mend may close other findings too. So where there is time, rules wait for the round after the last mend.
        mended = [hardening for hardening in active if hardening.mend()]
        has_time = _seconds_left(budget) > options.budget * _FUZZ_SHARE
        picking = [hardening for hardening in active if not (has_time and hardening in mended)]

        taken = [*written, *(rule for hardening in hardenings for rule in hardening.cures)]
        jobs = {each: _jobs(project, runner, budget, each, cases[each.subject.spec.id], taken) for each in picking}
        # What has the most at stake is closed first.
        by_rank = sorted(chain.from_iterable(jobs.values()), key=lambda pair: pair[0].rank or 0)
        _run(runner, budget, [job for _, job in by_rank])

        for hardening, own in jobs.items():
            done = [(finding, job.value) for finding, job in own if job.finished]
            hardening.stays_open |= {finding.apply: picked.stays_open for finding, picked in done}
            picks = _needed(runner, budget, cases[hardening.subject.spec.id], [job for _, job in own if job.finished])
            added = hardening.take(picks, hardenings)
            all_tried = _went_as_far_as_it_can(hardening.reports[-1]) and len(done) == len(own)
            hardening.settled = all_tried and not added and hardening not in mended
        if _seconds_left(budget) <= _SHORTEST_ROUND:
            break
        active = [hardening for hardening in active if not hardening.settled]
    return hardenings, budget.mutants


def _fuzz(
    project: Project,
    target: Target,
    searcher: Searcher,
    budget: Budget,
    options: Options,
    active: Sequence[Hardening],
    everyone: Sequence[Subject],
) -> dict[str, Case]:
    """Fuzz these determiners as they are hardened so far, and give each its report. Returns their cases."""
    options = replace(
        options,
        # Where the time does not reach for a whole sweep, another seed starts it elsewhere.
        random_seed=options.random_seed + len(active[0].reports),
        budget=_seconds_left(budget) * _FUZZ_SHARE,
        scored=False,
        claimed_only=True,
        cures=False,
        # The rows that a slice leaves out are tried only once nothing is open on the slice, be it new or not.
        fail_on=FailOn.OPEN,
    )
    hardened = replace(project, subjects=tuple(hardening.hardened for hardening in active))
    fuzzed = run_fuzz(hardened, target, options, time.monotonic(), searcher, everyone)
    if fuzzed.interrupted:
        # Nothing may be written from half a round.
        raise KeyboardInterrupt
    budget.mutants += fuzzed.report.mutants
    for hardening, report in zip(active, fuzzed.report.determiners, strict=True):
        # A later round that the budget cut off before it began says nothing.
        if report.baseline is Status.GREEN or not hardening.reports:
            hardening.reports.append(report)
            hardening.outdated = fuzzed.exports[report.id].remove
    return fuzzed.cases


def _went_as_far_as_it_can(report: DeterminerReport) -> bool:
    """Whether a further round would try nothing more. It would meet the same trouble, which the report lists."""
    causes = {each.cause for each in report.untried}
    return report.swept or (Cause.TROUBLE in causes and Cause.BUDGET not in causes)


def _seconds_left(budget: Budget) -> float:
    return (budget.deadline or 0) - time.monotonic()


def _jobs(
    project: Project, runner: Runner, budget: Budget, hardening: Hardening, case: Case, taken: Sequence[Rule]
) -> list[tuple[Result, Job[Picked]]]:
    """Each finding that needs a rule, with the job that picks it."""
    suite = hardening.subject.suite or Suite()
    baseline = runner.template.baseline(project.seeds(hardening.subject))
    findings = [each for each in unaccepted(hardening.reports[-1]) if not each.rewrite]
    if hardening.promoted is None:
        job = Job(baseline, _still_green, (suite.mutations, hardening.hardened.spec.determiner.probes))
        _run(runner, budget, [job])
        hardening.promoted = job.value if job.finished else []
        known = {finding.apply for finding in findings}
        findings += [each for each in hardening.promoted if each.apply not in known]
    gaps = [each for each in suite.mutations if each.expect is Expect.PASS and not each.harmless]
    accepted = {name for gap in gaps for name in (gap.id, *gap.covers)}
    return [(finding, Job(baseline, pick, (case, finding, accepted, taken))) for finding in findings]


def _needed(runner: Runner, budget: Budget, case: Case, jobs: Sequence[Job[Picked]]) -> list[Pick]:
    """What these jobs have picked, each for one finding, without the rules that the others make needless."""
    picks = [each for job in jobs for each in job.value.picks]
    # Whoever guards a whole table wants each rule that they can get. On a large table, comparing them takes too long.
    if len(picks) < 2 or case.claimed_tables or case.is_scouted:
        return picks
    choosing = Job(jobs[0].baseline, fewest_picks, (picks,))
    _run(runner, budget, [choosing])
    return choosing.value if choosing.finished else picks


def _still_green(opened: OpenBaseline, mutations: Sequence[Mutation], probes: Sequence[Probe]) -> list[Result]:
    return [
        Result(each.id, Verdict.GAMEABLE, each.apply, each.description, location=each.location, state=State.OPEN)
        for each in mutations
        if each.expect is Expect.FAIL and each.mode is Mode.LOCAL
        if trial(opened.sandbox, each.apply, probes).status is Status.GREEN
    ]


def _run(runner: Runner, budget: Budget, jobs: Sequence[Job[Any]]) -> None:
    runner.run_jobs(jobs, budget)
    for job in jobs:
        if job.error or (job.log.troubles and not job.finished):
            raise job.error or CouldNotVerify(job.log.troubles[0])
