"""Jobs on several cores. A worker that dies costs its one job, and none outlives the run."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Protocol

from gameable._search.bench import Bench, Done, Job
from gameable._search.tester import Log

_SECONDS_TO_STOP = 1


class Workers(Protocol):
    @property
    def free(self) -> bool: ...

    def start(self, ticket: int, job: Job) -> None: ...

    def collect(self, timeout: float) -> list[tuple[int, Done]]:
        """The jobs that have ended, waiting that long for the first."""

    def close(self) -> None: ...


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def hire(jobs: int) -> Workers:
    """To be called before any database is opened: a forked worker must inherit no connection and no lock."""
    return _Inline() if jobs == 1 else _Pool(jobs)


class _Inline:
    def __init__(self) -> None:
        self._bench = Bench()
        self._waiting: list[tuple[int, Job]] = []

    @property
    def free(self) -> bool:
        return not self._waiting

    def start(self, ticket: int, job: Job) -> None:
        self._waiting.append((ticket, job))

    def collect(self, timeout: float) -> list[tuple[int, Done]]:
        waiting, self._waiting = self._waiting, []
        return [(ticket, self._bench.run(job)) for ticket, job in waiting]

    def close(self) -> None:
        self._bench.close()


@dataclass
class _Worker:
    process: BaseProcess
    ticket: int | None = None


class _Pool:
    def __init__(self, jobs: int) -> None:
        self._workers: dict[Connection, _Worker] = {}
        for _ in range(jobs):
            self._add()

    @property
    def free(self) -> bool:
        return any(worker.ticket is None for worker in self._workers.values())

    def start(self, ticket: int, job: Job) -> None:
        pipe = next(pipe for pipe, worker in self._workers.items() if worker.ticket is None)
        self._workers[pipe].ticket = ticket
        with suppress(BrokenPipeError, ConnectionResetError):  # `collect` finds the worker dead.
            pipe.send(job)

    def collect(self, timeout: float) -> list[tuple[int, Done]]:
        busy = [pipe for pipe, worker in self._workers.items() if worker.ticket is not None]
        ready = wait(busy, timeout)
        return [self._receive(pipe) for pipe in busy if pipe in ready]

    def close(self) -> None:
        workers, self._workers = self._workers, {}
        for pipe, worker in workers.items():
            pipe.close()
            if worker.ticket is not None:
                worker.process.terminate()
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for worker in workers.values():
            worker.process.join(max(deadline - time.monotonic(), 0))
            worker.process.kill()
            worker.process.join()

    def _receive(self, pipe: Connection) -> tuple[int, Done]:
        worker = self._workers[pipe]
        ticket, worker.ticket = worker.ticket, None
        assert ticket is not None
        try:
            return ticket, pipe.recv()
        except (EOFError, OSError):
            del self._workers[pipe]
            pipe.close()
            worker.process.join()
            self._add()
            return ticket, Done(Log(troubles=[f"a worker died with exit code {worker.process.exitcode}"]))

    def _add(self) -> None:
        # Forking saves each worker the imports. Only Linux's system libraries survive it.
        forks = sys.platform == "linux"
        context = multiprocessing.get_context("fork") if forks else multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, [ours, *self._workers] if forks else []), daemon=True)
        process.start()
        theirs.close()
        self._workers[ours] = _Worker(process)


def _serve(pipe: Connection, inherited: list[Connection]) -> None:
    """Ends when the pipe closes, which it also does when the parent is killed."""
    for other in inherited:
        other.close()
    # Ctrl-C reaches the whole process group, and the parent decides what follows from it.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(EOFError, OSError, KeyboardInterrupt), closing(Bench()) as bench:
        while True:
            pipe.send(bench.run(pipe.recv()))
