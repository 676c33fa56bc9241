"""The stages of fuzzing one determiner, as jobs that any worker can take."""

from __future__ import annotations

import pickle
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from itertools import count
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, TypeVar

from gameable._engines.base import Baseline, Template
from gameable._model.errors import BaselineError, CouldNotVerify, InputError
from gameable._model.project import Project, Subject
from gameable._model.results import Result, Status, Verdict
from gameable._model.specs import Probe, QueryProbe
from gameable._model.suites import Suite
from gameable._probes.baselines import baseline_report, unbuilt
from gameable._probes.slices import allow_for_slice
from gameable._probes.trial import Outcome, confirm
from gameable._runner import Job, OpenBaseline
from gameable._search import scope, scouting, slips
from gameable._search.brittleness import brittle
from gameable._search.case import Case, build_case, survey_of
from gameable._search.claims import Catch, Claims, Promise, infer
from gameable._search.cures import Cures
from gameable._search.learning import RuleSettings, learner_of
from gameable._search.ledger import earlier_witnesses
from gameable._search.masking import HeldClaim, search
from gameable._search.plain import catches
from gameable._search.results import Results
from gameable._search.scouting import Scout
from gameable._search.sweep import plan, sweep
from gameable._search.tester import Memo, Observation, Tester
from gameable._search.vacuity import provoke
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.faults.sites import Survey

if TYPE_CHECKING:
    from gameable._search.run import Options

T = TypeVar("T")
Batches = Iterator[Sequence[Job[Any]]]

_MANY_ROWS = 5000
_NO_GUARDS = (
    "A command probe does not show what it reads, so {}. "
    "List the tables or columns that it answers for under `guards:` in its suite."
)


class Stage(IntEnum):
    """No determiner gets a job of a later stage while another has one of an earlier stage waiting."""

    PLAIN_FAULTS = 0
    CLAIMS = 1
    MASKS = 2
    SWEEP = 3


class Stages:
    """The runner's plan for one determiner. Each `yield` hands over a batch of jobs, and waits for them to end."""

    def __init__(
        self,
        project: Project,
        subject: Subject,
        template: Template,
        options: Options,
        folder: Path,
        scout: Scout | None,
    ) -> None:
        """With `scout`, faults are tried on that slice of the template."""
        self._scout = scout
        self.id = subject.spec.id
        self.stage = Stage.PLAIN_FAULTS
        self.results = Results(subject.spec, proofs={} if scout else None)
        self._project, self._subject, self._template = project, subject, template
        self._options, self._folder = options, folder
        self._all_finished = True
        self._catches: list[Catch] = []
        self._memos: dict[str, Memo] = defaultdict(dict)
        self._memo_of: dict[Job[Any], Memo] = {}
        self._versions = count()
        self.baseline: Baseline
        self._explored: Baseline
        self._context: _Context
        self._held: list[HeldClaim] = []
        self._whole_case: Case | None = None

    def batches(self) -> Batches:
        yield from self._confirm_baseline()
        if not self.results.fuzzable:
            return
        yield from self._try_plain_faults()
        if not self._all_finished:
            return

        self.stage = Stage.CLAIMS
        self._infer_claims()
        if not self._scout:
            yield from self._replay_witnesses()
        yield from self._find_slips()
        yield from self._sweep(claimed=True)
        yield from self._test_probes()
        if self._infer_claims():
            yield from self._sweep(claimed=True)
        yield from self._prove_on_whole()
        yield from self._replay_on_whole()
        self.results.claims_tried = self._all_finished

        self.stage = Stage.MASKS
        self._held = self.results.held_claims()
        self.results.mask_jobs = [self._job(search, held, memo=held.table) for held in self._held]
        yield self.results.mask_jobs
        yield from self._prove_on_whole()
        yield from self._replay_on_whole()

        self.stage = Stage.SWEEP
        if not self._options.claimed_only:
            yield from self._sweep(claimed=False)
        yield from self._prove_on_whole()
        self.results.swept = self._all_finished

    def job_ended(self, job: Job[Any]) -> None:
        self._memo_of.pop(job, {}).update(job.log.memo)
        self._all_finished &= job.finished
        self.results.troubles += job.log.troubles
        if self._options.on_mutant:
            for sql, result in job.log.trace:
                self._options.on_mutant(self.id, sql, result)
        if isinstance(job.error, InputError):
            raise job.error
        if job.error:
            self.results.troubles.append(str(job.error))
        # Finished jobs are kept for their values alone.
        job.arguments, job.log.memo, job.log.trace = (), {}, []

    def _confirm_baseline(self) -> Batches:
        """Build the baseline, check that it is green, and study the tables that the probes read."""
        spec, suite, results = self._subject.spec, self._subject.suite or Suite(), self.results
        try:
            self.baseline = self._template.baseline(self._project.seeds(self._subject))
            self._explored = self._scout.baseline if self._scout else self.baseline
        except (BaselineError, CouldNotVerify) as error:
            results.report = unbuilt(spec, error)
            return
        probes = self._scout.probes if self._scout else spec.determiner.probes
        arguments = probes, suite, RuleSettings.of(self._project.config), self._options.claim_all
        job = Job(self._explored, _study, arguments)
        yield [job]
        if not job.finished:
            return
        outcome, case = job.value
        if self._scout and case:
            outcome = replace(self._scout.on_whole, slice_note=scouting.NOTE)
            case = replace(case, whole_rows=self._scout.whole_rows)
        results.report = baseline_report(spec, outcome)
        results.flaky = outcome.flaky if outcome.status is Status.GREEN else ""
        if case is None:
            return
        if any(probe.command for probe in case.traits) and not suite.guards:
            results.notes.append(_NO_GUARDS.format("its scope is a guess" if case.scope else "it was not fuzzed"))
            if not case.scope:
                return
        results.notes[:0] = case.warnings
        self._note_unmeasured(case)
        results.fuzzable, results.case = True, case
        self._context = self._new_context(case, self._claims(case))

    def _note_unmeasured(self, case: Case) -> None:
        """Note what could not be profiled. If a probe reads any of it, faults may be missing and the run is CNV."""
        for table, profile in case.profile.tables.items():
            for column in profile.unmeasured if table in case.scope else ():
                name = f"{table}.{column}" if column else table
                self.results.notes.append(f"The database refused to measure {name}, so faults on it may be missing.")
                self.results.unmeasured |= any(probe.reads(table, column) for probe in case.traits)

    def _try_plain_faults(self) -> Batches:
        """Learn which probe catches which plain fault. A small table is one job, since each fault costs so little."""
        case, jobs = self._context.case, []
        names = [name for name, operator in OPERATORS.items() if operator.plain]
        for table in case.scope:
            large = table in case.profile.tables and case.profile.tables[table].rows > _MANY_ROWS
            groups = [[name] for name in names] if large else [names]
            jobs += [self._job(_plain_catches, table, group, memo=table) for group in groups]
        yield jobs
        self._catches += [catch for job in jobs if job.finished for catch in job.value]

    def _replay_witnesses(self) -> Batches:
        """See what has become of the witnesses of earlier runs."""
        job = self._job(_replay, earlier_witnesses(self._subject))
        yield [job]
        if job.finished:
            self.results.replays = job.value

    def _sweep(self, *, claimed: bool) -> Batches:
        """Try every single fault that harms a claim, or every one that harms none."""
        listing = self._job(plan, claimed, memo="")
        yield [listing]
        groups = listing.value if listing.finished else []
        # Where the sweep does not fit into the budget, another random seed covers other ground.
        Random(f"{self._options.random_seed} {self.id}").shuffle(groups)
        guarded = {claim.table for claim in self._context.case.guarded}
        groups.sort(
            key=lambda group: (
                not (OPERATORS[group[1]].plain or OPERATORS[group[1]].needs_rule),
                group[0] not in guarded,
            )
        )
        jobs = {(table, name, claimed): self._job(sweep, table, name, claimed, memo=table) for table, name in groups}
        self.results.sweep_jobs += jobs.items()
        yield list(jobs.values())

    def _test_probes(self) -> Batches:
        """Look for vacuous probes among those that no plain fault turned red, and for brittle ones."""
        own = {position for position, traits in enumerate(self._context.case.traits) if not traits.rule}
        silent = sorted(own - {catch.probe for catch in self._catches})
        self.results.vacuity_jobs = jobs = [self._job(provoke, position) for position in silent]
        self.results.brittle_jobs = [self._job(brittle, memo="")]
        yield [*jobs, *self.results.brittle_jobs]
        self._catches += [catch for job in jobs if job.finished for catch in job.value.catches]
        if self._scout:
            yield from self._provoke_unscaled(silent)
            yield from self._confirm_brittle()

    def _provoke_unscaled(self, silent: Sequence[int]) -> Batches:
        """A scaled count skips numbers, so a probe is VACUOUS only if nothing turns its own text red either."""
        case, jobs = self._context.case, self.results.vacuity_jobs
        context = self._new_context(replace(case, probes=self._subject.spec.determiner.probes), self._context.claims)
        again = {
            at: Job(self._explored, _with_tester, (context, {}, provoke, position))
            for at, (position, job) in enumerate(zip(silent, jobs, strict=True))
            if isinstance(probe := case.probes[position], QueryProbe) and probe.stand_ins
            if job.finished and job.value.note
        }
        yield list(again.values())
        for at, job in again.items():
            if job.finished and job.value.finding:
                jobs[at] = job

    def _confirm_brittle(self) -> Batches:
        """What is BRITTLE on the slice is only reported as the whole database shows it."""
        if any(job.finished and job.value for job in self.results.brittle_jobs):
            self.results.brittle_jobs = []
            if context := (yield from self._whole_context()):
                self.results.brittle_jobs = [Job(self.baseline, _with_tester, (context, {}, brittle))]
                yield self.results.brittle_jobs

    def _find_slips(self) -> Batches:
        """Derive the probes' stricter siblings, and search for the rows that tell each from its probe."""
        listing = self._job(slips.derive, memo="")
        yield [listing]
        self.results.slip_jobs = [
            self._job(slips.search, *each, memo="") for each in (listing.value if listing.finished else ())
        ]
        yield self.results.slip_jobs
        # A slip takes in the findings that its rewrite closes, so it must hold before the sweep starts.
        yield from self._prove_on_whole()
        if self.results.slips:
            self._context = self._new_context(self._context.case, self._context.claims)

    def _replay_on_whole(self) -> Batches:
        """As `_replay_witnesses`, after scouting. A witness that has just been proved again needs no replay."""
        if not self._scout:
            return
        probes, proved = self._subject.spec.determiner.probes, self.results.summary().results
        standing = {each.apply for each in proved if each.verdict is Verdict.GAMEABLE}
        earlier = earlier_witnesses(self._subject, {name for each in proved for name in each.covers})
        self.results.replays |= {
            sql: Observation(Status.GREEN, changed=True) for sql in earlier if sql.strip() in standing
        }
        due = [sql for sql in earlier if sql not in self.results.replays]
        jobs = {sql: Job(self.baseline, scouting.replay_on_whole, (probes, sql)) for sql in due}
        yield list(jobs.values())
        self.results.replays |= {sql: job.value for sql, job in jobs.items() if job.finished}

    def _prove_on_whole(self) -> Batches:
        """Where faults were tried on a slice, try each new witness on the whole database."""
        proofs, probes = self.results.proofs, self._subject.spec.determiner.probes
        if proofs is None:
            return
        yield from self._redo_on_whole()
        # A finding that falls may bring out another, which it had stood for.
        while unproved := self.results.unproved:
            due = {
                each.apply: Job(self.baseline, scouting.prove_on_whole, (probes, each, members))
                for each, members in unproved
            }
            proofs |= due
            yield list(due.values())
            yield from self._redo_on_whole()

    def _redo_on_whole(self) -> Batches:
        """Run each job again on the whole database where the slice has misled it: another witness may hold there."""
        results = self.results
        sweeps = [
            key
            for key, job in dict(results.sweep_jobs).items()
            if job.finished and job not in results.redone and results.misled(job.value.findings)
        ]
        masks = [
            at
            for at, job in enumerate(results.mask_jobs)
            if job.finished and job.value and job not in results.redone and results.misled([job.value.finding])
        ]
        if not (sweeps or masks) or not (context := (yield from self._whole_context())):
            return
        again = [(key, Job(self.baseline, _with_tester, (context, {}, sweep, *key))) for key in sweeps]
        results.sweep_jobs += again
        for at in masks:
            results.mask_jobs[at] = Job(self.baseline, _with_tester, (context, {}, search, self._held[at]))
        jobs: list[Job[Any]] = [*(job for _, job in again), *(results.mask_jobs[at] for at in masks)]
        results.redone += jobs
        yield jobs

    def _whole_context(self) -> Generator[Sequence[Job[Any]], None, _Context | None]:
        """The claims and slips so far, for jobs on the whole database. Its tables are studied when first needed."""
        if self._whole_case is None:
            settings, suite = self._context.case.settings, self._subject.suite or Suite()
            probes = self._subject.spec.determiner.probes
            job = Job(self.baseline, build_case, (probes, suite, settings, self._options.claim_all))
            yield [job]
            if not job.finished:
                return None
            self._whole_case = job.value
        context = self._new_context(self._whole_case, self._context.claims)
        return replace(context, slips=list(map(scouting.unscaled, context.slips)))

    def _infer_claims(self) -> bool:
        """Work out the claims from what has been caught so far, and say whether they have changed."""
        case = self._context.case
        claims = self._claims(case)
        if claims == self._context.claims:
            return False
        self._context = self._new_context(case, claims)
        return True

    def _claims(self, case: Case) -> Claims:
        tolerance = self._project.config.tolerance
        everything = (claim for table in case.scope if self._options.claim_all for claim in scope.everything(table))
        promises = dict.fromkeys(everything, Promise(tolerance, "With --claim-all, everything in scope is claimed."))
        for claim, promise in infer(self._catches, case.traits, case.profile, tolerance).items():
            promises[claim] = replace(promise, recent_only=False) if self._options.claim_all else promise
        return Claims(promises).guarding(case.guarded).with_floors(case.traits).without(case.disclaimed)

    def _new_context(self, case: Case, claims: Claims) -> _Context:
        return _Context(
            case, claims, self.results.slips, self._options.cures, self._folder / f"{self.id}.{next(self._versions)}"
        )

    def _job(self, work: Callable[..., T], *arguments: object, memo: str | None = None) -> Job[T]:
        """A job that calls `work` with a Tester. It is told of the mutants in that memo, or else in every memo."""
        known = {k: v for each in self._memos.values() for k, v in each.items()} if memo is None else self._memos[memo]
        job: Job[T] = Job(self._explored, _with_tester, (self._context, known, work, *arguments))
        self._memo_of[job] = self._memos[memo or ""]
        return job


@dataclass(eq=False)
class _Context:
    """What every job of one determiner needs. It reaches a worker once, by way of a file, and not with each job."""

    case: Case
    claims: Claims
    slips: Sequence[Result]
    wants_cures: bool
    path: Path
    opened: OpenBaseline | None = None
    survey: Survey | None = None
    cures: Cures | None = None

    def __reduce__(self) -> tuple[Callable[[Path], _Context], tuple[Path]]:
        if not self.path.exists():
            self.path.write_bytes(pickle.dumps((self.case, self.claims, self.slips, self.wants_cures)))
        return _load_context, (self.path,)


@lru_cache(maxsize=64)
def _load_context(path: Path) -> _Context:
    case, claims, found, wants_cures = pickle.loads(path.read_bytes())
    return _Context(case, claims, found, wants_cures, path)


def _with_tester(opened: OpenBaseline, context: _Context, known: Memo, work: Callable[..., T], *arguments: object) -> T:
    case = context.case
    if context.opened is not opened:
        context.opened, context.survey = opened, survey_of(opened, case)
        context.cures = Cures(opened.sandbox, learner_of(opened, case.settings), case) if context.wants_cures else None
    assert context.survey is not None
    tester = Tester(
        opened.sandbox, case, context.survey, context.claims, known, opened.log, context.cures, context.slips
    )
    return work(tester, *arguments)


def _study(
    opened: OpenBaseline, probes: Sequence[Probe], suite: Suite, settings: RuleSettings, claim_all: bool
) -> tuple[Outcome, Case | None]:
    outcome = allow_for_slice(opened.sandbox, probes, confirm(opened.sandbox, probes))
    if outcome.status is not Status.GREEN or outcome.flaky:
        return outcome, None
    return outcome, build_case(opened, probes, suite, settings, claim_all)


def _plain_catches(tester: Tester, table: str, operators: Sequence[str]) -> list[Catch]:
    return [catch for operator in operators for catch in catches(tester, table, operator)]


def _replay(tester: Tester, witnesses: Sequence[str]) -> dict[str, Observation]:
    return {sql: tester.see(sql.strip()) for sql in witnesses}
