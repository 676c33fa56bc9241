"""A verdict on a mutant, and which of several is the worst."""

from __future__ import annotations

from dataclasses import dataclass

from gameable._model.results import Verdict
from hypothesis_ddl.faults.fault import Claim, Step

_WORST_FIRST = (Verdict.GAMEABLE, Verdict.UNGUARDED, Verdict.TOLERATED, Verdict.CAUGHT)


@dataclass(frozen=True)
class Judged:
    """A verdict, and the mutation on which it rests."""

    verdict: Verdict
    steps: tuple[Step, ...]
    harmed: tuple[Claim, ...]
    """The claims that it harms; none for a fault that nothing claims."""
    damaged: int | None = None
    """Measured only where the verdict depends on it."""
    caught_by: frozenset[int] = frozenset()


def worst(*verdicts: Verdict) -> Verdict:
    return min(verdicts, key=_WORST_FIRST.index)
