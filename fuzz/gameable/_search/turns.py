"""Whose job is next: the determiner in the earliest stage that has had the least."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

from gameable._search.hunt import Hunt

Rank = tuple[int, float, int]


class Turns:
    """What each has spent counts in whole shares, so one keeps its turn, and its sandbox open, for a while.

    Where the budget is too short for all, some determiners then get through their plain faults, and not none.
    """

    def __init__(self, hunts: Sequence[Hunt], share: float) -> None:
        self._hunts, self._share = hunts, share
        self._places = {hunt: place for place, hunt in enumerate(hunts)}
        self._line = sorted(map(self._rank, hunts))
        self._waiting = set(hunts)

    def next(self) -> Hunt | None:
        while self._line:
            hunt = self._hunts[self._line[0][-1]]
            if not hunt.ready:
                heapq.heappop(self._line)
                self._waiting.remove(hunt)
            elif self._line[0] == self._rank(hunt):
                return hunt
            else:
                # A rank only grows, so it is enough to mend the first.
                heapq.heapreplace(self._line, self._rank(hunt))
        return None

    def wake(self, hunt: Hunt) -> None:
        """One of its jobs has ended."""
        if hunt not in self._waiting:
            self._waiting.add(hunt)
            heapq.heappush(self._line, self._rank(hunt))

    def _rank(self, hunt: Hunt) -> Rank:
        return hunt.stage, hunt.spent // self._share, self._places[hunt]
