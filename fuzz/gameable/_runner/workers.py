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
from gameable._runner.jobs import Executor, Job
from gameable._runner.sharing import SharedAnswers

_SECONDS_TO_STOP = 1
_OBJECTS_PER_COLLECTION = 30_000
"""Far fewer than the command line waits for: a job's garbage is cheapest to collect while it is still in the cache."""


class Pool:
    """Create it before any database is opened: a forked worker must inherit no connection and no lock."""

    def __init__(self, size: int) -> None:
        self._processes: dict[Connection, BaseProcess] = {}
        self._running: dict[Connection, Job[Any]] = {}
        self._shared: dict[Baseline, SharedAnswers] = {}
        self._resources = ExitStack()
        for _ in range(size):
            # Forking saves each worker the imports. Only Linux's system libraries survive it.
            self._add(fork=sys.platform == "linux")

    @property
    def free(self) -> bool:
        return len(self._running) < len(self._processes)

    def start(self, job: Job[Any]) -> None:
        pipe = next(pipe for pipe in self._processes if pipe not in self._running)
        self._running[pipe] = job
        job.shared = self._shared.setdefault(job.baseline, SharedAnswers(self._folder, len(self._shared)))
        with suppress(BrokenPipeError, ConnectionResetError):  # `collect` finds the worker dead.
            pipe.send(job)

    def collect(self, timeout: float) -> list[Job[Any]]:
        """Wait up to `timeout` seconds for a job to end, and return all that have."""
        ready = wait(list(self._running), timeout)
        return [self._receive(pipe) for pipe in list(self._running) if pipe in ready]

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

    def _receive(self, pipe: Connection) -> Job[Any]:
        job = self._running.pop(pipe)
        try:
            job.complete(pipe.recv())
        except (EOFError, OSError):
            process = self._processes.pop(pipe)
            pipe.close()
            process.join()
            job.log.troubles.append(f"a worker died with exit code {process.exitcode}")
            # By now this process may have connections, so the replacement is spawned.
            self._add(fork=False)
        return job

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
            pipe.send(executor.run(pipe.recv()))
