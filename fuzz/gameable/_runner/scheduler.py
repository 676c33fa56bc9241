"""Hand out jobs to workers until they are done or the budget ends, fairly between plans."""

from __future__ import annotations

import heapq
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from gameable._engines.base import Target, Template
from gameable._runner.budget import GRACE_SECONDS, Budget, Overdue, alarm, within_budget
from gameable._runner.jobs import Inline, Job, Log

if TYPE_CHECKING:
    from gameable._runner.workers import Pool

_TICK_SECONDS = 0.2
_TURN_SECONDS = 0.25


_NOT_YET: Sequence[Job[Any]] = []
"""The batch of a plan that waits. It is told from other empty batches by its identity."""


def until(condition: Callable[[], bool]) -> Iterator[Sequence[Job[Any]]]:
    """Hold a plan back until the condition is true. It is looked at again whenever a job of any plan has ended."""
    while not condition():
        yield _NOT_YET


class Plan(Protocol):
    """Work whose later jobs depend on what its earlier ones return."""

    @property
    def stage(self) -> int:
        """No plan starts a job while a plan at a lower stage has one waiting. It may only rise."""

    def batches(self) -> Iterator[Sequence[Job[Any]]]:
        """Yield jobs that may run side by side. The generator resumes when all of them have ended.

        To wait for another plan, yield from `until`.
        """

    def job_ended(self, job: Job[Any]) -> None:
        """Called for each job as it ends, whether or not it finished."""


@dataclass(frozen=True)
class Runner:
    """A target's template and the workers for it. Keep one for several runs to build and open each baseline once."""

    template: Template
    _workers: Inline | Pool

    def run_jobs(self, jobs: Sequence[Job[Any]], budget: Budget) -> None:
        """Start the jobs in order. Afterwards each says whether it `finished`, and has its `value` or `error`."""
        self.run_plans([_JobList(jobs)], budget)

    def run_plans(
        self, plans: Sequence[Plan], budget: Budget, *, tracing: bool = False, tick: Callable[[], None] = lambda: None
    ) -> None:
        """Run the plans side by side. `tick` is called whenever jobs have ended, and a few times a second."""
        scheduler, workers = _Scheduler(plans, budget), self._workers
        with suppress(Overdue), alarm(budget.deadline, GRACE_SECONDS + 2 * _TICK_SECONDS):
            while True:
                while workers.free and (jobs := scheduler.next_jobs(workers.most_at_once, workers.size)):
                    for job in jobs:
                        job.deadline, job.log = budget.deadline, Log(budget.mutants_left, tracing)
                    workers.start(jobs)
                if (workers.free and not scheduler.running) or budget.overdue_by(GRACE_SECONDS):
                    return
                ended, returned = workers.collect(_TICK_SECONDS)
                scheduler.take_back(returned)
                for job in ended:
                    scheduler.job_ended(job)
                tick()


@contextmanager
def start_runner(target: Target, workers: int | None, deadline: float | None) -> Iterator[Runner]:
    """Start that many workers, or one for each core, and build the template. One worker is this process itself."""
    pool = _start_workers(workers or cores())
    with closing(pool), ExitStack() as stack:
        with within_budget(deadline, "the baseline was being built"):
            template = stack.enter_context(target.template())
        # The workers must let go of their sandboxes before the template is removed.
        with closing(pool):
            yield Runner(template, pool)


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _start_workers(size: int) -> Inline | Pool:
    if size == 1:
        return Inline()
    # A small gate would spend a tenth of its time importing multiprocessing.
    from gameable._runner.workers import Pool

    return Pool(size)


@dataclass
class _JobList:
    jobs: Sequence[Job[Any]]
    stage: int = 0

    def batches(self) -> Iterator[Sequence[Job[Any]]]:
        yield self.jobs

    def job_ended(self, job: Job[Any]) -> None:
        pass


@dataclass
class _Queue:
    """The jobs of one plan's present batch."""

    plan: Plan
    position: int
    batches: Iterator[Sequence[Job[Any]]]
    waiting: deque[Job[Any]] = field(default_factory=deque)
    running: int = 0
    is_held_back: bool = False
    turns: float = 0
    """What the plan has used of the budget."""

    @property
    def rank(self) -> tuple[int, int, int]:
        """Only whole turns count, so that a plan keeps its worker, and its sandbox open, for a while."""
        return self.plan.stage, int(self.turns), self.position

    def refill(self) -> None:
        if self.waiting or self.running:
            return
        self.is_held_back = False
        for batch in self.batches:
            self.waiting.extend(batch)
            self.is_held_back = batch is _NOT_YET
            if self.waiting or self.is_held_back:
                return


class _Scheduler:
    """The next job comes from the plan at the lowest stage that has used the least."""

    def __init__(self, plans: Sequence[Plan], budget: Budget) -> None:
        self.running: dict[Job[Any], _Queue] = {}
        self._budget = budget
        self._queues = [_Queue(plan, position, plan.batches()) for position, plan in enumerate(plans)]
        self._heap = sorted(queue.rank for queue in self._queues)
        self._in_heap = set(range(len(plans)))
        self._held_back: list[_Queue] = []

    def next_jobs(self, most: int, workers: int) -> list[Job[Any]]:
        """Jobs of one plan for one worker: at most so many, and few enough to leave work for the other workers."""
        while self._heap and not self._budget.exhausted:
            queue = self._queues[self._heap[0][-1]]
            queue.refill()
            if not queue.waiting:
                self._in_heap.remove(heapq.heappop(self._heap)[-1])
                if queue.is_held_back:
                    self._held_back.append(queue)
            elif self._heap[0] != queue.rank:
                # A rank only grows, so it is enough to correct the first.
                heapq.heapreplace(self._heap, queue.rank)
            else:
                # Unless other plans keep the other workers busy, each gets half of its part, so that all end together.
                has_other_work = len(self._heap) > workers
                share = len(queue.waiting) // (1 if has_other_work else 2 * workers)
                jobs = [queue.waiting.popleft() for _ in range(max(min(share, most), 1))]
                self.running |= dict.fromkeys(jobs, queue)
                queue.running += len(jobs)
                return jobs
        return []

    def take_back(self, jobs: Sequence[Job[Any]]) -> None:
        """Put jobs that were not run back at the head of their queues."""
        for job in reversed(jobs):
            if queue := self.running.pop(job, None):
                queue.running -= 1
                queue.waiting.appendleft(job)
                self._reconsider(queue)

    def job_ended(self, job: Job[Any]) -> None:
        if (queue := self.running.pop(job, None)) is None:
            return  # It was left behind by an earlier run, whose budget had ended.
        self._budget.mutants += job.log.mutants
        # A run that is limited by mutants must not depend on the clock.
        queue.turns += job.seconds / _TURN_SECONDS if self._budget.max_mutants is None else job.log.mutants
        queue.running -= 1
        queue.plan.job_ended(job)
        queue.refill()
        for each in (queue, *self._held_back):
            self._reconsider(each)
        self._held_back.clear()

    def _reconsider(self, queue: _Queue) -> None:
        if queue.position not in self._in_heap:
            self._in_heap.add(queue.position)
            heapq.heappush(self._heap, queue.rank)
