"""Tells the columns that move on with time, such as a month or a release. Their next value will be a new one."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby

from hypothesis_ddl.faults.sites import Field
from hypothesis_ddl.learning.clocks import TableClock
from hypothesis_ddl.learning.data import Data

_YEAR = re.compile(r"(?<![0-9])20[0-9]{2}([01][0-9])?(?![0-9])")
"""A year, perhaps with its month."""
_PERIODS = frozenset(range(367))


def moves_on(values: Iterable[object]) -> bool:
    """Whether, in the order of their arrival, no value has come back once it was left.

    A single value shows that only by having a year in it.
    """
    runs = _runs(values)
    if len(runs) == 1:
        return _YEAR.search(str(runs[0])) is not None
    return len(runs) > 1 and len(set(runs)) == len(runs)


def follows_clock(data: Data, field: Field, clock: TableClock) -> bool:
    """Whether the column moves on from batch to batch."""
    values = data.sample(field.site.name).get(field.name, ())
    # The sample of a large table lies within one batch, which may merely be sorted by this column.
    return moves_on(values) and not (clock.large and len(set(values)) > 1)


def counts_periods(data: Data, field: Field, clock: TableClock) -> bool:
    """Whether it numbers the days, weeks or months of a year, and so will fall back to 1."""
    values = data.sample(field.site.name).get(field.name, ())
    runs = _runs(values)
    # A running total rises by a little too, but with each row.
    lasts = len(runs) * 2 < len(values)
    return lasts and _PERIODS.issuperset(runs) and follows_clock(data, field, clock)


def _runs(values: Iterable[object]) -> list[object]:
    return [value for value, _ in groupby(each for each in values if each is not None)]
