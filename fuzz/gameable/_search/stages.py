"""The steps of fuzzing one determiner, in order. Each step hands the runner jobs that any worker can take."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any, TypeVar

from gameable._engines.base import Baseline
from gameable._model.errors import BaselineError, CouldNotVerify, InputError
from gameable._model.project import Config, Subject
from gameable._model.results import DeterminerReport, Status, Verdict
from gameable._model.specs import Probe
from gameable._model.suites import Suite
from gameable._model.untried import Cause
from gameable._probes.baselines import baseline_report, confirmed, unbuilt, why_aged
from gameable._probes.trial import Outcome
from gameable._runner import Job, OpenBaseline
from gameable._search import masking, ordering, plain, slips, sweep, vacuity
from gameable._search.brittleness import brittle
from gameable._search.case import Case, build_case
from gameable._search.claims import Catch, claims_from
from gameable._search.context import Context, TesterJobs
from gameable._search.findings import as_tried
from gameable._search.followup import FollowUp
from gameable._search.learning import RuleSettings
from gameable._search.options import Options
from gameable._search.owed import Owed, Task, aged_baseline, gaps_in, never_red, unknown_scope
from gameable._search.results import Results
from gameable._search.tester import Teller
from hypothesis_ddl.faults.operators import OPERATORS

T = TypeVar("T")
Batches = Iterator[Sequence[Job[Any]]]

_MANY_ROWS = 5000
"""In a smaller table a fault costs less than handing a job to a worker does."""


class Stage(IntEnum):
    """No determiner gets a job of a later stage while another has one of an earlier stage waiting."""

    PLAIN_FAULTS = 0
    CLAIMS = 1
    CURES = 2
    MASKS = 3
    PREVENTION = 4
    SWEEP = 5
    SCORE = 6


class Stages:
    """The runner's plan for one determiner. Each `yield` hands over a batch of jobs, and waits for them to end.

    The run may stop at any `yield`. `report` then has what was found, and lists the rest as untried.
    """

    def __init__(
        self,
        subject: Subject,
        build_baseline: Callable[[], Baseline],
        config: Config,
        options: Options,
        folder: Path,
        tell: Teller = as_tried,
    ) -> None:
        self.subject = subject
        self.stage = Stage.PLAIN_FAULTS
        self.case: Case | None = None
        self.owed = Owed()
        self.results = Results(subject.spec, subject.suite.accepted if subject.suite else ())
        self.follow_up = FollowUp(subject, self.owed, wants_cures=options.cures)
        self._build_baseline = build_baseline
        self._probes = subject.spec.determiner.probes
        self._settings = RuleSettings.of(config)
        self._options = options
        self._folder = folder
        self._tell = tell
        self._catches: list[Catch] = []
        self._jobs: TesterJobs | None = None

    @cached_property
    def baseline(self) -> Baseline:
        """Built when it is first needed, so that the workers can start on one determiner while the next is seeded."""
        return self._build_baseline()

    @property
    def witnesses(self) -> int:
        return sum(finding.verdict is Verdict.GAMEABLE for finding in self.results.findings())

    def batches(self) -> Batches:
        yield from self.study()
        if case := self.case:
            for search in (self.try_claims, self.try_masks):
                yield from search()
                findings = self.results.findings()
                yield from self.follow_up.replay(self.baseline, findings)
                # A cure is not owed, so it waits until every determiner has had its claims tried.
                self.stage = max(self.stage, Stage.CURES)
                yield from self.follow_up.cure(self.baseline, case, findings)
        yield from self.count_unguarded()

    def study(self) -> Batches:
        """Check that the baseline is green, study its tables, and learn from the plain faults what is claimed."""
        case = yield from self._confirm_baseline()
        if case is not None:
            self.case = case
            yield from self._try_plain_faults(case)

    def try_claims(self) -> Batches:
        """Look for what is wrong with the probes, and for single faults that get past their claims."""
        self.stage = Stage.CLAIMS
        self._infer_claims()
        # Listing the faults may learn a table's rules, which another worker can do while one looks for slips.
        listing = self._job(Task.CLAIMS, sweep.plan, True)
        yield from self._find_slips(beside=listing)
        yield from self._sweep_listed(listing, claimed=True)
        yield from self._test_probes()
        # A probe that no plain fault turned red may have shown only now what it claims.
        if self._infer_claims():
            yield from self._sweep(claimed=True)
        self.owed.done(Task.CLAIMS)

    def try_masks(self) -> Batches:
        """Where a claim has held, try its faults with other parameters, and with a second step that hides them."""
        self.stage = Stage.MASKS
        for held in self.results.held_claims():
            self.results.mask_jobs.append(self._job(Task.MASKS, masking.search, held, table=held.table))
        yield self.results.mask_jobs
        self.owed.done(Task.MASKS)
        yield from self._confirm_baseline_again()

    def count_unguarded(self) -> Batches:
        """Try the faults that harm no claim. They never fail a run, so they come last."""
        self.stage = Stage.SWEEP
        if self.case and not self._options.claimed_only:
            yield from self._sweep(claimed=False)
        self.owed.done(Task.UNCLAIMED)

    def job_ended(self, job: Job[Any]) -> None:
        if isinstance(job.error, InputError):
            raise job.error
        if self._jobs:
            self._jobs.job_ended(job)
        if self._options.on_mutant:
            for sql, result in job.log.trace:
                self._options.on_mutant(self.subject.spec.id, sql, result)
        # A finished job is kept for its value alone.
        job.arguments = ()
        job.log.trace = []

    def report(self, stop: Cause) -> DeterminerReport:
        """What has been found so far. `stop` is the cause that is given for anything left undone."""
        findings = self.follow_up.with_cures(self.results.findings())
        return self.results.report(findings, self.owed, stop)

    def _confirm_baseline(self) -> Generator[Sequence[Job[Any]], None, Case | None]:
        """The first control: with no fault, every probe is green. Returns the case, if there is anything to fuzz."""
        suite = self.subject.suite or Suite()
        try:
            job = Job(self.baseline, _study, (self._probes, suite, self._settings, self._options.claim_all))
        except (BaselineError, CouldNotVerify) as error:
            self.results.on_baseline(unbuilt(self.subject.spec, error))
            return None
        yield [self.owed.add(Task.BASELINE, job)]
        if not job.finished:
            return None
        outcome, case = job.value
        self.results.on_baseline(baseline_report(self.subject.spec, outcome), outcome.flaky)
        self.owed.done(Task.BASELINE)
        if case is not None:
            self.results.notes += case.warnings
            self.owed.gaps += gaps_in(case)
            if any(traits.command for traits in case.traits) and not suite.guards:
                self.owed.gaps.append(unknown_scope())
                case = case if case.scope else None
        if case is None:
            self.owed.done(*Task)
        return case

    def _try_plain_faults(self, case: Case) -> Batches:
        """Learn which probe catches which plain fault."""
        context = Context(claims_from([], case, claim_all=self._options.claim_all), self._tell)
        self._jobs = TesterJobs(self.baseline, case, context, self._folder)
        operators = [name for name, operator in OPERATORS.items() if operator.plain]
        jobs = []
        for table in case.scope:
            profile = case.profile.tables.get(table)
            groups = [operators]
            if profile and profile.rows > _MANY_ROWS:
                groups = [[name] for name in operators]
            jobs += [self._job(Task.PLAIN_FAULTS, plain.catches, table, group, table=table) for group in groups]
        yield jobs
        for job in jobs:
            if job.finished:
                self._catches += job.value
        self.owed.done(Task.PLAIN_FAULTS)

    def _infer_claims(self) -> bool:
        """Work out the claims from what has been caught so far, and say whether they have changed."""
        assert self._jobs
        assert self.case
        claims = claims_from(self._catches, self.case, claim_all=self._options.claim_all)
        if claims == self._jobs.context.claims:
            return False
        self._jobs.learn(claims=claims)
        return True

    def _find_slips(self, beside: Job[Any]) -> Batches:
        """Search for bugs in the probes' own SQL."""
        assert self._jobs
        assert self.case
        own = [at for at, traits in enumerate(self.case.traits) if not traits.rule]
        self.results.slip_jobs = {at: self._job(Task.SLIPS, slips.search, at) for at in own}
        yield [beside, *self.results.slip_jobs.values()]
        self.owed.done(Task.SLIPS)
        # A slip takes in the findings that its mend closes too, so the sweep must know of it.
        if found := self.results.slips:
            self._jobs.learn(slips=found)

    def _sweep(self, *, claimed: bool) -> Batches:
        """Try every single fault that harms a claim, or else every one that harms none."""
        listing = self._job(Task.CLAIMS if claimed else Task.UNCLAIMED, sweep.plan, claimed)
        yield [listing]
        yield from self._sweep_listed(listing, claimed=claimed)

    def _sweep_listed(self, listing: Job[list[tuple[str, str]]], *, claimed: bool) -> Batches:
        assert self.case
        task = Task.CLAIMS if claimed else Task.UNCLAIMED
        if not listing.finished:
            return
        random = Random(f"{self._options.random_seed} {self.subject.spec.id}")
        jobs = []
        for table, operator in ordering.in_order(listing.value, self.case, random):
            job = self._job(task, sweep.sweep, table, operator, claimed, table=table)
            self.results.sweep_jobs.append(((table, operator, claimed), job))
            jobs.append(job)
        yield jobs

    def _test_probes(self) -> Batches:
        """Look for brittle probes, and for vacuous ones among those that no plain fault turned red."""
        assert self.case
        seen_red = {catch.probe for catch in self._catches}
        silent = [at for at, traits in enumerate(self.case.traits) if not traits.rule and at not in seen_red]
        provoking = {at: self._job(Task.PROBES, vacuity.provoke, at, table=None) for at in silent}
        self.results.vacuity_jobs = list(provoking.values())
        self.results.brittle_jobs = [self._job(Task.PROBES, brittle)]
        yield [*self.results.vacuity_jobs, *self.results.brittle_jobs]
        for position, job in provoking.items():
            if job.finished:
                self._catches += job.value.catches
                self.owed.gaps += never_red(self.case, position, job.value)
        self.owed.done(Task.PROBES)

    def _confirm_baseline_again(self) -> Batches:
        """Where the clock cannot be stopped, a check may have gone red by itself and seemed to catch every fault."""
        job = Job(self.baseline, _why_aged, (self._probes,))
        yield [self.owed.add(Task.CONTROL, job)]
        if job.finished and job.value:
            self.owed.gaps.append(aged_baseline(job.value))
        self.owed.done(Task.CONTROL)

    def _job(self, task: Task, work: Callable[..., T], *arguments: object, table: str | None = "") -> Job[T]:
        assert self._jobs
        return self.owed.add(task, self._jobs.job(work, *arguments, table=table), table or "")


def _study(
    opened: OpenBaseline, probes: Sequence[Probe], suite: Suite, settings: RuleSettings, claim_all: bool
) -> tuple[Outcome, Case | None]:
    outcome = confirmed(opened.sandbox, probes)
    if outcome.status is not Status.GREEN or outcome.flaky:
        return outcome, None
    return outcome, build_case(opened, probes, suite, settings, claim_all)


def _why_aged(opened: OpenBaseline, probes: Sequence[Probe]) -> str:
    return why_aged(opened.sandbox, probes)
