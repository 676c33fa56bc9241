"""The one moment that a whole run sees as now."""

from __future__ import annotations

from datetime import UTC, datetime


class Clock:
    """Stops at its first reading.

    A target first reads it after the snapshot is taken, so that no row of a live database lies in the future.
    """

    def __init__(self, now: datetime | None = None) -> None:
        self.given = now is not None
        self._now = now

    def now(self) -> datetime:
        if self._now is None:
            self._now = datetime.now(UTC)
        return self._now
