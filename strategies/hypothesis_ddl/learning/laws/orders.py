"""Laws of order: one term is never above another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import exp

import numpy as np

from hypothesis_ddl.faults.operators.plausible import HIGHEST
from hypothesis_ddl.learning.evidence import FEWEST_CASES
from hypothesis_ddl.learning.laws.terms import (
    Breaker,
    Floats,
    Form,
    Kind,
    Law,
    Term,
    correlation,
    filled_in,
    shuffled,
)
from hypothesis_ddl.profile.facts import UNLIKELY, Unit

MOST_KEPT = 12
_SCREENED_ROWS = 200
_CLOSEST_ROWS = 300
_AT_A_WALL = 10
"""A bound is a wall where the trend of the rows nearest to it would have carried so many across."""
_FAR_FROM_IT = 0.3


def orders(terms: Sequence[Term], exceptions: int) -> list[Law]:
    """The orders among numbers, and among times, without those that follow from two others."""
    pairs = [
        (low, high)
        for kind in (Kind.TIME, Kind.NUMBER)
        for low, high in _candidates([term for term in terms if term.kind is kind], exceptions)
        if not low.is_rewritten and _is_order(low, high, exceptions)
    ]
    above: dict[Term, set[Term]] = {}
    for low, high in pairs:
        above.setdefault(low, set()).add(high)

    def follows(low: Term, high: Term) -> bool:
        # A NULL in the middle would break the chain.
        rows = filled_in((low, high))
        return any(high in above.get(middle, ()) and middle.filled[rows].all() for middle in above[low])

    return [_law(low, high) for low, high in pairs if not follows(low, high)]


def never_turns(this: Term, previous: Term, exceptions: int) -> Law | None:
    """The law that a number never falls from one row to the next, or never rises."""
    for low, high in ((previous, this), (this, previous)):
        steps = (high.numbers - low.numbers)[filled_in((low, high))]
        falls = int((steps < 0).sum())
        if falls <= exceptions and (steps > 0).sum() >= FEWEST_CASES + 10 * falls:
            crossings = _expected_crossings(steps)
            if crossings >= _AT_A_WALL + 10 * falls or crossings <= _FAR_FROM_IT:
                return _law(low, high)
    return None


def _candidates(terms: Sequence[Term], exceptions: int) -> Iterator[tuple[Term, Term]]:
    """The pairs that a few rows do not rule out, and whose ranges overlap. All pairs of a column are tried at once."""
    if len(terms) < 2:
        return
    matrix = np.array([shuffled(term.numbers)[:_SCREENED_ROWS] for term in terms])
    least = np.array([np.nanmin(term.numbers) for term in terms])
    for low, row in zip(terms, matrix, strict=True):
        possible = ((row > matrix).sum(axis=1) <= min(exceptions, 3)) & (least < np.nanmax(low.numbers))
        yield from ((low, terms[at]) for at in np.flatnonzero(possible).tolist() if terms[at] is not low)


def _is_order(low: Term, high: Term, exceptions: int) -> bool:
    rows = filled_in((low, high))
    lows, highs = low.numbers[rows], high.numbers[rows]
    broken = int((lows > highs).sum())
    if broken > exceptions or (lows < highs).sum() < FEWEST_CASES:
        return False
    if (lows > shuffled(highs)).sum() < UNLIKELY + 10 * broken:
        return False
    if low.kind is Kind.TIME:
        # What happens to a row happens in an order, however long each step takes.
        return not broken
    # Rows that repeat, and rows in which both are 0, tell nothing more.
    cases = np.unique(lows + 1j * highs)
    cases = cases[cases != 0]
    gaps = cases.imag - cases.real
    crossings = _expected_crossings(gaps / (np.abs(cases.real) + np.abs(cases.imag)))
    if crossings >= _AT_A_WALL + 10 * broken:
        return True
    if not broken and len(lows) < 2 * _CLOSEST_ROWS and _move_together(lows, highs):
        return True
    # Two series that drift may stay apart for months, and then cross.
    position = np.arange(len(lows), dtype=np.float64)
    steady = all(abs(correlation(numbers, position)) < 0.1 for numbers in (lows, highs))
    return steady and not broken and len(cases) >= _CLOSEST_ROWS and crossings <= _FAR_FROM_IT


def _move_together(lows: Floats, highs: Floats) -> bool:
    """Whether both follow one thing, as a day's least and greatest temperature do. Few rows can show no more.

    The gap between them must be drawn anew in each row. One that wanders will wander across 0.
    """
    gaps = highs - lows
    return correlation(lows, highs) > 0.7 and correlation(gaps[1:], gaps[:-1]) < 0.7


def _expected_crossings(gaps: Floats) -> float:
    """How many gaps would be below 0 if the smallest ones thinned out smoothly, and nothing stopped them there.

    Where that is many, something does stop them. Where it is about one, the order holds by luck and will not last.
    """
    gaps = np.sort(gaps[gaps >= 0])
    closest = gaps[: min(len(gaps) // 2, _CLOSEST_ROWS)]
    if not len(closest):
        return 1
    edge = float(closest[-1])
    spread = edge - float(closest.mean())
    # Rounding can put the mean of equal gaps a little above them.
    if spread <= 0:
        return 0 if edge else len(closest)
    return len(closest) * exp(-edge / spread)


def _law(low: Term, high: Term) -> Law:
    holds = f"{low.number_sql} <= {high.number_sql}"
    if low.field and high.field and (stamp := low.field.profile.stamp) and stamp == high.field.profile.stamp:
        sorts = stamp.unit is not Unit.WRITTEN and not stamp.pattern.endswith("+00:00")
        holds = f"{low.sql} <= {high.sql}" if sorts else holds
    breakers = (Breaker(high), Breaker(low, variant=HIGHEST))
    return Law(Form.ORDER, holds, f"{low.name} <= {high.name}", (low, high), low.numbers > high.numbers, breakers)
