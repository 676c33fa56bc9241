"""How much a run may spend, and an alarm that stops work which cannot watch the clock itself."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gameable._model.errors import CouldNotVerify

GRACE_SECONDS = 0.5
_LATEST_SECONDS = 10**8


@dataclass
class Budget:
    """The limits of a run, and the mutants that it has used so far."""

    deadline: float | None = None
    """A `time.monotonic()` value, or None for no limit."""
    max_mutants: int | None = None
    mutants: int = 0

    @property
    def mutants_left(self) -> int | None:
        return None if self.max_mutants is None else self.max_mutants - self.mutants

    @property
    def exhausted(self) -> bool:
        return self.mutants_left == 0 or self.overdue_by(0)

    def overdue_by(self, seconds: float) -> bool:
        return self.deadline is not None and time.monotonic() > self.deadline + seconds


class Overdue(KeyboardInterrupt):
    """Raised by `alarm`. It is a KeyboardInterrupt because all code already cleans up after one."""


@contextmanager
def alarm(deadline: float | None, grace: float) -> Iterator[None]:
    """End the block with Overdue `grace` seconds after the deadline, or after its start if that is later.

    It needs the main thread, and its timer free.
    """
    if (
        deadline is None
        or threading.current_thread() is not threading.main_thread()
        or signal.getitimer(signal.ITIMER_REAL)[0]
    ):
        yield
        return
    rings_at = max(deadline, time.monotonic()) + grace
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, min(max(deadline - time.monotonic(), 0) + grace, _LATEST_SECONDS))
        yield
    except KeyboardInterrupt:
        # The block gets a plain one, because DuckDB would lose any other class.
        if time.monotonic() >= rings_at:
            raise Overdue from None
        raise
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@contextmanager
def within_budget(deadline: float | None, doing: str) -> Iterator[None]:
    """Stop the block soon after the deadline, with CouldNotVerify: the budget ended while `doing`."""
    try:
        with alarm(deadline, GRACE_SECONDS):
            yield
    except Overdue:
        raise CouldNotVerify(f"The budget ended while {doing}. Raise --budget.") from None
