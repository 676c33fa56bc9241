"""Stopping a statement in the middle."""

from __future__ import annotations

from math import inf
from time import monotonic

import apsw

from gameable._engines.base import OutOfTime

STEPS = 500
"""SQLite instructions between two looks at the time. Ctrl-C also comes through only then."""


class Watchdog:
    """The progress handler of a sandbox's connections. It bites only while it is armed."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._deadline: float | None = None
        self.ceiling: int | None = None
        """Stop once SQLite holds more memory than this."""
        self.bit = False
        self._until = inf

    @property
    def deadline(self) -> float | None:
        return self._deadline

    @deadline.setter
    def deadline(self, deadline: float | None) -> None:
        """It also holds for a statement that is already running."""
        self._deadline = deadline
        if deadline is not None and self._until != inf:
            self._until = min(self._until, deadline)

    def __call__(self) -> bool:
        if monotonic() > self._until or (self.ceiling is not None and apsw.memory_used() > self.ceiling):
            self.bit = True
            return True
        return False

    def arm(self) -> None:
        """Start the time of one statement."""
        self.bit = False
        self._until = self.allowance() + monotonic()

    def disarm(self) -> None:
        self._until = inf

    def expired(self) -> bool:
        return monotonic() > self._until

    def allowance(self) -> float:
        """The seconds that the next statement or command may take, or OutOfTime."""
        if self.deadline is None:
            return self.timeout
        left = self.deadline - monotonic()
        if left <= 0:
            raise OutOfTime
        return min(left, self.timeout)
