"""The end of the budget for work that knows no deadline: a migration, a seed, a snapshot."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SOONEST_SECONDS = 0.001
_LATEST_SECONDS = 10**8


class Overdue(KeyboardInterrupt):
    """A kind of Ctrl-C, after which everything already cleans up."""


@contextmanager
def alarm(when: float) -> Iterator[None]:
    """Raise Overdue in the block at that `time.monotonic()`. Only a main thread whose timer is free can be woken."""
    if threading.current_thread() is not threading.main_thread() or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield
        return
    previous = signal.signal(signal.SIGALRM, _ring)
    try:
        signal.setitimer(signal.ITIMER_REAL, min(max(when - time.monotonic(), _SOONEST_SECONDS), _LATEST_SECONDS))
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def _ring(*_: object) -> None:
    raise Overdue
