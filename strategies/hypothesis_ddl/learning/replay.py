"""Fit a limit to one measure of each batch, so that a replay of the history raises no alarm but on its bad days."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from hypothesis_ddl.learning.clocks import TableClock
from hypothesis_ddl.learning.evidence import held_on_batches
from hypothesis_ddl.rules.base import in_words, period_word
from hypothesis_ddl.rules.batches import FEWEST_BATCHES

LimitFor = Callable[[Sequence[float]], float | None]
"""Gives a limit that is safely above these measures, or None if that would be too wide to catch a fault."""

_BATCHES_FOR_EACH_INCIDENT = 25
"""What happens more often than once in so many batches is no incident, but the way that the data is."""
_MOST_BAD = 0.15
_FALSE_INCIDENTS = 0.1
"""The share of past incidents that we expect their owner to call fine."""
_ROUND_FACTORS = (1.5, 1.75, 3, 5, 8, 10, 20, 30, 50)


@dataclass(frozen=True)
class Fit:
    limit: float
    incidents: tuple[int, ...] = ()
    """The places of the measures that are above it."""

    @property
    def alarms(self) -> float:
        """The false alarms that we expect in a history as long as the one replayed."""
        return _FALSE_INCIDENTS * runs(self.incidents)


def fitted(measures: Sequence[float], limit_for: LimitFor, *, good_enough: float = float("inf")) -> Fit | None:
    """A limit for measures of which the high ones are bad. None if they vary too much.

    It covers all of them if it can do so and be `good_enough`. Otherwise a few runs of batches may be left above it
    as past incidents, but never the newest batch.
    """
    if not measures:
        return None
    limit = limit_for(measures)
    covering = None if limit is None else Fit(limit)
    if limit is not None and limit <= good_enough:
        return covering
    worst_first = sorted(range(len(measures)), key=lambda at: -measures[at])
    for count in range(1, int(len(measures) * _MOST_BAD) + 1):
        bad = tuple(sorted(worst_first[:count]))
        limit = limit_for([measures[at] for at in worst_first[count:]])
        if limit is None or limit > good_enough or measures[worst_first[count - 1]] <= limit:
            continue
        if are_incidents(bad, len(measures)):
            return Fit(limit, bad)
    return covering


def are_incidents(places: Sequence[int], batches: int) -> bool:
    """Whether these bad batches of so many are few enough to be incidents, and are over."""
    rare = runs(places) <= max(batches // _BATCHES_FOR_EACH_INCIDENT, 1) and len(places) <= batches * _MOST_BAD
    return rare and batches - 1 not in places


def runs(places: Sequence[int]) -> int:
    """How many unbroken runs the places make."""
    return sum(at - 1 not in places for at in places)


def factor_for(swing: float, generous: float, margin: float, catching: Sequence[float]) -> float | None:
    """A factor above the largest swing seen.

    Each of `catching` is the widest that still catches some fault, the narrowest first. The factor is the `generous`
    one if that is within it, and else that one itself, if it leaves the `margin`.
    """
    for widest in catching:
        if generous <= widest:
            return min(next((each for each in _ROUND_FACTORS if each >= generous), widest), widest)
        if swing * margin <= widest:
            return widest
    return None


def against_usual(values: Sequence[float], earlier: Callable[[int], Sequence[int]]) -> dict[int, float]:
    """By its place, each value divided by the median of the earlier ones, whose places are given."""
    ratios = {}
    for at, value in enumerate(values):
        before = [values[place] for place in earlier(at)]
        if len(before) >= FEWEST_BATCHES:
            ratios[at] = value / median(before)
    return ratios


def evidence(clock: TableClock, batches: int, bad: Sequence[object] = ()) -> str:
    """`held on 89 of 90 days; past incidents: 2026-01-05`."""
    assert clock.every is not None
    if not bad:
        return held_on_batches(batches, clock.every)
    word = period_word(clock.every)
    held = f"held on {batches - len(bad)} of {batches} {'batches' if word == 'batch' else f'{word}s'}"
    return f"{held}; past incidents: {in_words(map(clock.shown, bad))}"


def per_day(clock: TableClock, alarms: float) -> float:
    """So many alarms in the replayed history, as a rate."""
    return alarms / (clock.days[-1] - clock.days[0] + 1 if clock.days else len(clock.batches))
