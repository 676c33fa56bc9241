"""Run a function in a forked process, while this one does something else."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection
from typing import TypeVar

from gameable._model.errors import GameableError

T = TypeVar("T")

_SECONDS_TO_STOP = 5


@contextmanager
def in_background(work: Callable[[], T]) -> Iterator[Callable[[], T | None]]:
    """Start the work, and give a function that waits for its value. The work is stopped when the block ends.

    That function raises the work's GameableError. After any other failure it returns None. No database may be open.
    """
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_send_outcome, args=(work, theirs), daemon=True)

    def wait() -> T | None:
        outcome: T | GameableError | None = None
        with suppress(EOFError):
            outcome = ours.recv()
        process.join()
        if isinstance(outcome, GameableError):
            raise outcome
        return outcome

    with closing(ours):
        with closing(theirs):
            process.start()
        try:
            yield wait
        finally:
            process.terminate()
            process.join(_SECONDS_TO_STOP)
            process.kill()
            process.join()


def follow_parent() -> None:
    """Make this child process stop when its parent says so, or is killed. The next run sweeps up what both leave."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    # Ctrl-C reaches the whole process group, and the parent decides what follows from it.
    signal.signal(signal.SIGINT, lambda *_: None)
    # As an exception, SIGTERM also ends the programs that the work has started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _send_outcome(work: Callable[[], object], pipe: Connection) -> None:
    with suppress(Exception, KeyboardInterrupt):
        follow_parent()
        try:
            pipe.send(work())
        except GameableError as error:
            pipe.send(error)
        # Nothing is left to clean up, and an exception now would print a traceback.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
