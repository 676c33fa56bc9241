"""Which column says when a table's rows arrived.

The rows decide: a clock is filled, lies in the past, and either rises from row to row or has many recent values.
Names only rank the columns that the rows leave tied.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from statistics import correlation
from typing import Any

from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import DAY, UNLIKELY, Clock, NoClock, Role, Sample, TableProfile
from hypothesis_ddl.profile.stamps import all_seconds_of
from hypothesis_ddl.schema.model import Column, Family, Schema, Storage, Table

_AHEAD = 2 * DAY
"""A time zone or a batch that is dated by its end can put a row this far into the future."""
_RECENT = 30 * DAY
_FEWEST_RECENT = 14
_MOST_REASONS = 3


class UnusableClock(ValueError):
    """The owner has named a clock that cannot serve. The message says why."""


class _Order(IntEnum):
    """How closely a column follows the order in which the rows are stored. The closest sorts first."""

    STRICT = 0
    LOOSE = 1
    NONE = 2


@dataclass(frozen=True)
class _Candidate:
    name: str
    order: _Order
    newest: float


def find_clock(table: Table, profile: TableProfile, stored: Sample, now: int) -> Clock | NoClock:
    """The table's clock, or why it has none. `stored` holds the rows that were stored last, in their order."""
    if table.storage is not Storage.ORDINARY:
        return NoClock("it is no ordinary table")
    if not profile.rows:
        return NoClock("it has no rows")
    times = [name for name, column in profile.columns.items() if column.stamp and name in stored]
    judged = [_judge(name, profile, stored[name], now) for name in times]
    keyed = {name for key in table.unique_keys for name in key.columns}

    def rank(each: _Candidate) -> tuple[bool, _Order, int, float]:
        # A time that is part of a key cannot be written again when its row changes.
        return each.name not in keyed, each.order, words.clock_rank(each.name), -each.newest

    if candidates := [each for each in judged if isinstance(each, _Candidate)]:
        best = min(candidates, key=rank)
        return Clock(best.name, profile.columns[best.name].stamp)
    if load := next(_load_ids(profile, stored), None):
        return Clock(load, None)
    reasons = [each.reason for each in judged if isinstance(each, NoClock)]
    return NoClock("; ".join(reasons[:_MOST_REASONS]) or "no column holds a time that can be read")


def configured_clock(table: Table, profile: TableProfile, stored: Sample, name: str) -> Clock:
    """The clock that the owner has named, or UnusableClock."""
    column = _column_named(table, name)
    if column is None or column.name not in profile.columns or table.storage is not Storage.ORDINARY:
        raise UnusableClock("it is no column of an ordinary table")
    facts = profile.columns[column.name]
    if profile.rows and not facts.filled:
        raise UnusableClock("it is NULL in every row")
    if facts.stamp or not profile.rows:
        return Clock(column.name, facts.stamp, configured=True)
    values = [value for value in stored.get(column.name, ()) if value is not None]
    whole_numbers = bool(values) and all(isinstance(value, int) for value in values)
    # Loads are told apart by sorting their ids, so text must sort as the rows arrived.
    sorts = len(set(map(type, values))) == 1 and all(earlier <= later for earlier, later in pairwise(values))
    if not (whole_numbers or sorts):
        raise UnusableClock("its values are neither times that can be read nor ids that rise with each load")
    return Clock(column.name, None, configured=True)


def cheap_clock(schema: Schema, table: Table, configured: str | None, *, columnar: bool) -> Column | None:
    """The column that finds the newest rows of a table which is too large to study. None for the stored order.

    That is the owner's clock, or else one that needs no scan: it has an index, or the engine is `columnar`. An
    integer key gives the stored order, which any clock that `find_clock` would take follows best.
    """
    if configured and (column := _column_named(table, configured)):
        return column
    indexes = [index for index in schema.indexes_on(table.name) if index.method == "btree" and not index.where]
    leading = {key.columns[0] for key in table.unique_keys} | {name for index in indexes for name in index.columns[:1]}
    ordered = [c for c in table.columns if columnar or c.name in leading or table.partition_by == f"RANGE ({c.ref})"]

    def rank(column: Column) -> int:
        return words.clock_rank(column.name)

    times = sorted(filter(_may_be_clock, ordered), key=rank)
    if times and rank(times[0]) <= words.ARRIVAL_RANK:
        return times[0]
    if (key := table.key_column) and key.family is Family.INTEGER:
        return key
    return times[0] if times else None


def _may_be_clock(column: Column) -> bool:
    """Judged without rows, so by its type and its name."""
    timed = column.family is Family.TIMESTAMP or words.TIMES.intersection(words.words(column.name)[-1:])
    return bool(timed) and not words.says(column.name, words.AHEAD | words.BIRTH)


def _column_named(table: Table, name: str) -> Column | None:
    return next((column for column in table.columns if column.name.lower() == name.lower()), None)


def _judge(name: str, profile: TableProfile, values: Sequence[Any], now: int) -> _Candidate | NoClock:
    column = profile.columns[name]
    assert column.stamp is not None
    moments = [moment for moment in all_seconds_of(values, column.stamp) if moment is not None]
    if not moments or column.filled * 100 < profile.rows * 99:
        return NoClock(f"{name} is missing from some rows")
    if column.distinct <= 2 < profile.rows:
        return NoClock(f"{name} is the same in nearly every row")
    # A few rows cannot show that a due date ever lies ahead, so there its name must do.
    if profile.rows < UNLIKELY and words.says(name, words.AHEAD):
        return NoClock(f"{name} is named like a due date, and the rows are too few to tell")
    past = [moment for moment in moments if moment <= now + _AHEAD]
    # A few rows ahead are mistakes, and do not make it a due date.
    if len(past) * 100 < len(moments) * 99:
        return NoClock(f"{name} lies in the future")
    order, newest = _order_of(past), max(past)
    recent = sum(moment >= newest - _RECENT for moment in past)
    busy = newest >= now - _RECENT and recent >= min(_FEWEST_RECENT, len(past) / 4)
    if order is _Order.NONE and not busy:
        return NoClock(f"{name} does not follow the order of the rows, and few of its values are recent")
    return _Candidate(name, order, newest)


def _order_of(values: Sequence[float]) -> _Order:
    """Either direction counts, since some files list the newest row first."""
    rises = [later > earlier for earlier, later in pairwise(values) if later != earlier]
    if not rises:
        return _Order.STRICT
    one_way = max(sum(rises), len(rises) - sum(rises)) / len(rises)
    if one_way >= 0.99:
        return _Order.STRICT
    # Rows that are sorted by something else first rise in runs. Rows that come a little late rise on the whole.
    place = {value: at for at, value in enumerate(sorted(values))}
    trend = correlation([place[value] for value in values], range(len(values)))
    return _Order.LOOSE if one_way >= 0.9 or abs(trend) >= 0.9 else _Order.NONE


def _load_ids(profile: TableProfile, stored: Sample) -> Iterator[str]:
    """The ids of the load that brought each row.

    Any number by which the rows are sorted looks like one, so here the name must say it too.
    """
    for name, column in profile.columns.items():
        if column.role in (Role.KEY, Role.LINK) and column.numeric and words.says(name, words.LOADED):
            values = stored.get(name, ())
            if all(isinstance(value, int) for value in values) and not column.unique:
                yield name
