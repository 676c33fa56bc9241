"""One determiner's way through the stages, as a queue of jobs that any worker can take."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from gameable._engines.base import Baseline, Template
from gameable._model.errors import BaselineError, CouldNotVerify, InputError
from gameable._model.project import Project, Subject
from gameable._model.results import Status
from gameable._model.suites import Suite
from gameable._probes.baselines import baseline_report, unbuilt
from gameable._search import opening, scope
from gameable._search.bench import Brief, Done, Job
from gameable._search.brittleness import brittle
from gameable._search.case import Case
from gameable._search.claims import Catch, Claims, Promise, infer
from gameable._search.compose import Hit, Lane, search
from gameable._search.haul import Haul
from gameable._search.ledger import earlier_witnesses
from gameable._search.options import Options
from gameable._search.plain import catches
from gameable._search.sweep import plan, sweep
from gameable._search.tester import Memo, Tester
from gameable._search.vacuity import Provoked, provoke
from hypothesis_ddl.faults.operators import OPERATORS

_MANY_ROWS = 5000


class Stage(IntEnum):
    """No determiner gets a job of a later stage while another has one of an earlier stage waiting."""

    PLAIN_FAULTS = 0
    CLAIMS = 1
    SWEEP = 2
    SEARCH = 3


@dataclass(frozen=True)
class Task:
    job: Job
    absorb: Callable[[Any], None]
    memo: Memo
    """Where what it runs is remembered."""


class Hunt:
    def __init__(self, project: Project, subject: Subject, template: Template, options: Options, folder: Path) -> None:
        self.id = subject.spec.id
        self.haul = Haul(subject.spec)
        self.stage = Stage.PLAIN_FAULTS
        self.spent = 0.0
        self._project, self._subject, self._options, self._folder = project, subject, options, folder
        self._queue: deque[Task] = deque()
        self._running = 0
        self._whole = True
        """No job so far was cut short."""
        self._catches: dict[tuple[int, int], Sequence[Catch]] = {}
        self._memos: dict[str | Lane, Memo] = defaultdict(dict)
        self._case: Case | None = None
        self._brief: Brief | None = None
        self._baseline: Baseline
        self._stages = self._advance(template)
        self._over = False

    @property
    def ready(self) -> bool:
        """It has a job to give, or may have once it has moved on to its next stage."""
        return bool(self._queue) or not (self._running or self._over)

    def take(self) -> Task | None:
        if not self._queue:
            self._over = not next(self._stages, False)
            return None
        self._running += 1
        return self._queue.popleft()

    def settle(self) -> None:
        """Note a stage that ended just as the run did."""
        if self.ready and not self._queue and self._case and self._whole:
            self.take()

    def finish(self, task: Task, done: Done) -> None:
        self._running -= 1
        task.memo.update(done.log.memo)
        self.haul.troubles += done.log.troubles
        self._whole &= done.finished
        if isinstance(done.error, InputError):
            raise done.error
        if done.error:
            self.haul.troubles.append(str(done.error))
        if done.finished:
            task.absorb(done.value)

    def _advance(self, template: Template) -> Iterator[bool]:
        """Each `yield` waits for the jobs that have been queued."""
        subject, suite = self._subject, self._subject.suite or Suite()
        try:
            self._baseline = template.baseline(self._project.seeds(subject))
        except (BaselineError, CouldNotVerify) as error:
            self.haul.report = unbuilt(subject.spec, error)
            return
        probes, tolerance = subject.spec.determiner.probes, self._project.config.tolerance
        self._add(self._opened, opening.prepare, probes, suite, tolerance, self._options.claim_all)
        yield True
        if (case := self._case) is None:
            return
        self._claim(case)
        for order, (table, names) in enumerate(_plain_jobs(case)):
            self._add(partial(self._catches.__setitem__, (0, order)), _all_catches, table, names, table=table)
        yield True
        if not self._whole:
            return
        self.haul.plain_done, self.stage = True, Stage.CLAIMS
        self._claim(case)
        self._add(self.haul.replays.update, opening.replay, earlier_witnesses(subject), table=None)
        yield from self._sweep(claimed=True)
        yield from self._doubt(case)
        self.stage = Stage.SWEEP
        if not self._options.claimed_only:
            yield from self._sweep(claimed=False)
        self.haul.swept, self.stage = self._whole, Stage.SEARCH
        for order, lane in enumerate(self.haul.lanes()):
            self._memos[lane] = dict(self._memos[lane.table])
            self._search(lane, order, 0, 0)
        yield True

    def _opened(self, opened: opening.Opened) -> None:
        self.haul.report = baseline_report(self._subject.spec, opened.outcome)
        self.haul.flaky = opened.outcome.flaky if opened.outcome.status is Status.GREEN else ""
        self._case = opened.case
        self.haul.notes, self.haul.fuzzable = opened.notes, opened.case is not None

    def _doubt(self, case: Case) -> Iterator[bool]:
        """Probes that nothing has turned red, and red for no reason."""
        tripped = {catch.probe for found in self._catches.values() for catch in found}
        for position in sorted(set(range(len(case.probes))) - tripped):
            self._add(partial(self._provoked, position), provoke, position, table=None)
        self._add(self.haul.brittle.extend, brittle)
        yield True
        if self._claim(case):
            yield from self._sweep(claimed=True)

    def _provoked(self, position: int, provoked: Provoked) -> None:
        self._catches[1, position] = provoked.catches
        self.haul.provoked[position] = provoked

    def _claim(self, case: Case) -> bool:
        """Work out the claims from what has been caught so far, and say whether they have changed."""
        tolerance = self._project.config.tolerance
        found = [catch for _, each in sorted(self._catches.items()) for catch in each]
        everything = (
            [claim for table in case.scope for claim in scope.everything(table)] if self._options.claim_all else []
        )
        promises = dict.fromkeys(everything, Promise(tolerance, "With --claim-all, everything in scope is claimed."))
        promises |= infer(found, case.traits, case.profile, tolerance)
        claims = Claims(promises).guarding(case.guarded)
        if self._brief and self._brief.claims == claims:
            return False
        version = int(self._brief.path.suffix[1:]) + 1 if self._brief else 0
        self._brief = Brief(case, claims, self._folder / f"{self.id}.{version}")
        return True

    def _sweep(self, *, claimed: bool) -> Iterator[bool]:
        groups: list[tuple[str, str]] = []
        self._add(groups.extend, plan, claimed)
        yield True
        # Where the sweep does not fit into the budget, another random seed covers other ground.
        Random(f"{self._options.random_seed} {self.id}").shuffle(groups)
        assert self._case is not None
        guarded = {claim.table for claim in self._case.guarded}
        for table, name in sorted(groups, key=lambda group: (not OPERATORS[group[1]].plain, group[0] not in guarded)):
            absorb = partial(self.haul.sweeps.__setitem__, (table, name, claimed))
            self._add(absorb, sweep, table, name, claimed, table=table)
        yield True

    def _search(self, lane: Lane, order: int, batch: int, tried: int) -> None:
        """A lane goes on until it has its witness, or a batch finds nothing that has not been run."""
        key = replace(lane, masked=False)
        memo = self._memos[key]

        def absorb(hit: Hit | None) -> None:
            if hit:
                self.haul.hits[batch, order] = hit
            if not self._options.openings_only and (hit.masked if hit else batch == 0 or len(memo) > tried):
                self._search(replace(lane, masked=lane.masked or bool(hit)), order, batch + 1, len(memo))

        seed = f"{self._options.random_seed} {self.id} {key} {batch}" if batch else None
        self._queue.append(Task(Job(self._baseline, search, (lane, seed), self._brief, memo), absorb, memo))

    def _add(
        self, absorb: Callable[[Any], None], work: Callable[..., object], *arguments: object, table: str | None = ""
    ) -> None:
        """Without a table, the job is told of every mutant that has been run."""
        memo = self._memos[table or ""]
        known = memo if table is not None else {k: v for each in self._memos.values() for k, v in each.items()}
        self._queue.append(Task(Job(self._baseline, work, arguments, self._brief, known), absorb, memo))


def _plain_jobs(case: Case) -> Iterator[tuple[str, Sequence[str]]]:
    """A small table's plain faults are one job: handing out each operator would cost more than running it."""
    names = [name for name, operator in OPERATORS.items() if operator.plain]
    for table in case.scope:
        large = table in case.profile.tables and case.profile.tables[table].rows > _MANY_ROWS
        yield from ((table, [name]) for name in names) if large else [(table, names)]


def _all_catches(tester: Tester, table: str, operators: Sequence[str]) -> list[Catch]:
    return [catch for operator in operators for catch in catches(tester, table, operator)]
