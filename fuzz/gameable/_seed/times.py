"""Timestamps that never age. Rows are made, and their CHECKs held, as of a fixed moment; the SQL says `now` for it."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import DAY, JULIAN_EPOCH, Stamp, Unit
from hypothesis_ddl.valid_rows.domains import DATE, Domain, ValueKind
from hypothesis_ddl.valid_rows.values import Cell, Unsure, moment, written

_NOW = datetime(2028, 6, 15, 12)
_EPOCH = datetime(1970, 1, 1)
_NEAR = 500 * DAY
"""A moment that is further from now than this is written as it is."""
_LONG_AGO = 4 * 365 * DAY
_MINUTE = 60
_SPAN = 14 * DAY


def timed(domain: Domain) -> Domain:
    """The domain as one of times, where the column's name says so and its type and CHECKs leave room."""
    named = words.words(domain.column.name)
    millis = named[-1:] in (["ms"], ["millis"])
    *rest, last = named[: -1 if millis else None] or [""]
    is_event = words.says(" ".join(rest), words.BEGUN | words.ENDED | words.TOUCHED | {"create"})
    clock = last == "time" and (domain.kind is ValueKind.TEXT or is_event)
    day = last in words.DAYS or (last == "day" and domain.kind is ValueKind.TEXT)
    if domain.choices or domain.shapes or domain.column.serial:
        return replace(domain, stamp=None) if domain.kind is not ValueKind.TIME else domain
    if domain.stamp or not (last in words.MOMENTS or day or clock):
        return domain
    if domain.kind is ValueKind.TEXT and domain.longest >= (10 if day else 19):
        return replace(domain, kind=ValueKind.TIME, stamp=DATE if day else Stamp(Unit.ISO))
    if domain.kind in (ValueKind.INTEGER, ValueKind.REAL) and last != "on":
        return replace(domain, stamp=Stamp(Unit.MILLIS if millis else Unit.SECONDS))
    return domain


def age(rank: int, count: int, *, daily: bool) -> int:
    """The age in seconds of the row that has `rank` newer ones: minutes for the newest, two weeks for the oldest."""
    if daily:
        return rank * DAY
    return 4 * _MINUTE * rank + _SPAN * rank**4 // max(count, 30) ** 4 // _MINUTE * _MINUTE


def time_value(domain: Domain, row_age: int, rank: int, *, fixed: bool) -> Cell:
    """A time for a row of this age. Creation comes before start, end and update, and a deadline lies ahead."""
    named = set(words.stems(domain.column.name))
    if named & words.BIRTH:
        return _value(domain, -(25 * 365 + rank * 397 % 14_000) * DAY)
    if named & words.DEADLINES:
        return _value(domain, (_LONG_AGO if fixed else 0) + 60 * DAY - row_age % (45 * DAY))
    minutes = 1 if named & words.TOUCHED else 2 if named & words.ENDED else 3 if named & words.BEGUN else 4
    return _value(domain, -(_LONG_AGO if fixed else 0) - row_age - minutes * _MINUTE)


def relative(domain: Domain, value: Cell, dialect: Dialect, rows: int) -> str | None:
    """The value as SQL that counts from now, if it is a moment near now."""
    if domain.stamp is None or domain.choices:
        return None
    try:
        seconds = _seconds(domain.stamp, value)
    except Unsure:
        return None
    return dialect.moment(domain.stamp, seconds) if -_NEAR - rows * DAY < seconds < _NEAR else None


def _value(domain: Domain, seconds: int) -> Cell:
    assert domain.stamp is not None
    when = max(_NOW + timedelta(seconds=seconds), datetime(1000, 1, 1))
    if domain.kind is ValueKind.TIME:
        return written(when, domain.stamp.pattern)
    epoch = (when - _EPOCH).total_seconds()
    by_unit = {Unit.MILLIS: epoch * 1000, Unit.JULIAN: epoch / DAY + JULIAN_EPOCH}
    return domain.cast(by_unit.get(domain.stamp.unit, epoch))


def _seconds(stamp: Stamp, value: Cell) -> int:
    if isinstance(value, int | float):
        by_unit = {Unit.MILLIS: value / 1000, Unit.JULIAN: (value - JULIAN_EPOCH) * DAY}
        return round(by_unit.get(stamp.unit, value) - (_NOW - _EPOCH).total_seconds())
    when = moment(value)
    return int((when - _NOW).total_seconds()) if stamp.has_time else (when.date() - _NOW.date()).days * DAY
