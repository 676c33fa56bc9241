"""The processes that run jobs. A worker that dies costs its one job, and none outlives the run."""

from __future__ import annotations

import gc
import multiprocessing
import os
import sys
import time
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from gameable._engines.background import follow_parent
from gameable._engines.base import Baseline
from gameable._engines.workspace import workspace
from gameable._runner.jobs import Collected, Executor, Job
from gameable._runner.sharing import SharedAnswers

_SECONDS_TO_STOP = 1
_JOBS_AT_ONCE = 16
"""Many jobs take a millisecond, which is also what handing one over costs."""
_SECONDS_AT_ONCE = 0.03
_OBJECTS_PER_COLLECTION = 30_000
"""Far fewer than the command line waits for: a job's garbage is cheapest to collect while it is still in the cache."""


class Pool:
    """Create it before any database is opened: a forked worker must inherit no connection and no lock."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.most_at_once = _JOBS_AT_ONCE
        self._processes: dict[Connection, BaseProcess] = {}
        self._running: dict[Connection, list[Job[Any]]] = {}
        self._shared: dict[Baseline, SharedAnswers] = {}
        self._resources = ExitStack()
        for _ in range(size):
            # Forking saves each worker the imports. Only Linux's system libraries survive it.
            self._add(fork=sys.platform == "linux")

    @property
    def free(self) -> bool:
        return len(self._running) < len(self._processes)

    def start(self, jobs: list[Job[Any]]) -> None:
        """Give the jobs to one worker. It runs the first, and the others only while they are quick."""
        pipe = next(pipe for pipe in self._processes if pipe not in self._running)
        self._running[pipe] = jobs
        for job in jobs:
            job.shared = self._shared.setdefault(job.baseline, SharedAnswers(self._folder, len(self._shared)))
        with suppress(BrokenPipeError, ConnectionResetError):  # `collect` finds the worker dead.
            pipe.send(jobs)

    def collect(self, timeout: float) -> Collected:
        """Wait up to `timeout` seconds for a worker to answer, and return the jobs of all that have."""
        ready = wait(list(self._running), timeout)
        collected = Collected([], [])
        for pipe in [pipe for pipe in self._running if pipe in ready]:
            jobs = self._running.pop(pipe)
            ended = self._receive(pipe, jobs)
            collected.ended.extend(jobs[:ended])
            collected.returned.extend(jobs[ended:])
        return collected

    def close(self) -> None:
        processes, self._processes = self._processes, {}
        for pipe, process in processes.items():
            pipe.close()
            if pipe in self._running:
                process.terminate()
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for process in processes.values():
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()
            process.join()
        self._resources.close()

    @cached_property
    def _folder(self) -> Path:
        """Made after the workers are forked, so that they do not inherit its lock."""
        return self._resources.enter_context(workspace())

    def _receive(self, pipe: Connection, jobs: list[Job[Any]]) -> int:
        """Complete the jobs that a worker has run, and return their number."""
        try:
            outcomes = pipe.recv()
        except (EOFError, OSError):
            return self._replace_dead(pipe, jobs)
        for job, outcome in zip(jobs, outcomes, strict=False):
            job.complete(outcome)
        return len(outcomes)

    def _replace_dead(self, pipe: Connection, jobs: list[Job[Any]]) -> int:
        process = self._processes.pop(pipe)
        pipe.close()
        process.join()
        # By now this process may have connections, so the replacement is spawned.
        self._add(fork=False)
        if len(jobs) > 1:
            # Any of them may be to blame. So from now on each job goes alone.
            self.most_at_once = 1
            return 0
        jobs[0].log.troubles.append(f"a worker died with exit code {process.exitcode}")
        return 1

    def _add(self, *, fork: bool) -> None:
        context = multiprocessing.get_context("fork") if fork else multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, [ours, *self._processes] if fork else []), daemon=True)
        process.start()
        theirs.close()
        self._processes[ours] = process


def _serve(pipe: Connection, inherited: list[Connection]) -> None:
    """Run jobs until the pipe closes."""
    # The collector would walk all that was imported, and so copy each page that the worker shares with its parent.
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    # Each core has its worker. The threads that numpy would start spin while they wait, and take the others' time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    follow_parent()
    for other in inherited:
        other.close()
    with suppress(EOFError, OSError, KeyboardInterrupt), closing(Executor()) as executor:
        while True:
            pipe.send(_run_some(executor, pipe.recv()))


def _run_some(executor: Executor, jobs: list[Job[Any]]) -> list[dict[str, Any]]:
    """The outcomes of the first jobs. Once these have taken a while, the rest may be better off with another worker."""
    until = time.monotonic() + _SECONDS_AT_ONCE
    outcomes = []
    for job in jobs:
        outcomes.append(executor.run(job))
        if time.monotonic() > until:
            break
    return outcomes
