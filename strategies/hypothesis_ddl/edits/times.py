"""Edits of dates, times and their units."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlglot import exp

from hypothesis_ddl.edits.edit import Change, Query, edit
from hypothesis_ddl.edits.sources import Sort
from hypothesis_ddl.edits.text import Splice

_NEXT_UNIT = {
    "second": "minute",
    "minute": "hour",
    "hour": "day",
    "day": "month",
    "week": "month",
    "month": "year",
    "quarter": "year",
    "year": "month",
    "dow": "day",
    "isodow": "dow",
}
_UNIT = re.compile(rf"\b({'|'.join(_NEXT_UNIT)})(?=s?\b)", re.IGNORECASE)
_PART_CALLS: dict[type[exp.Expr], str] = {
    exp.Year: "month",
    exp.Quarter: "month",
    exp.Month: "day",
    exp.Week: "month",
    exp.Day: "month",
    exp.Hour: "minute",
    exp.Minute: "hour",
}
_TRUNCATIONS = (exp.DateTrunc, exp.TimestampTrunc, exp.DatetimeTrunc, exp.Date, exp.TsOrDsToDate)


@edit("wrong-date-part", 45, exp.Func, exp.Interval)
def wrong_date_part(query: Query, node: exp.Expr) -> Iterator[Change]:
    """A unit of time becomes the next one.

    >>> show("wrong-date-part", "SELECT date_trunc('hour', a), year(b), c + INTERVAL '3 days' FROM t")
    SELECT date_trunc('day', a), year(b), c + INTERVAL '3 days' FROM t
    SELECT date_trunc('hour', a), month(b), c + INTERVAL '3 days' FROM t
    SELECT date_trunc('hour', a), year(b), c + INTERVAL '3 months' FROM t
    """
    if type(node) in _PART_CALLS:
        yield from query.rename_call(node, _PART_CALLS[type(node)])
    elif node.args.get("unit") or isinstance(node, exp.Extract):
        for written in _own_words(query, node):
            if unit := _UNIT.search(written.text):
                other = _NEXT_UNIT[unit[1].lower()]
                yield Change(node, (Splice(written.start + unit.start(), written.start + unit.end(), other),), other)
                return


def _own_words(query: Query, node: exp.Expr) -> Iterator[Splice]:
    """The node's tokens, without those of its arguments. Dialects put the unit first or last, and in quotes or not."""
    span = query.of(node)
    if span is None:
        return
    values = [each for each in node.iter_expressions() if each.arg_key != "unit" and each.find(exp.Column)]
    taken = [found for value in values if (found := query.of(value))]
    for token in query.tokens(span.start, span.end):
        if not any(value.start <= token.start < value.end for value in taken):
            yield query.covering(token)


@edit("changed-interval", 40, exp.Interval)
def changed_interval(query: Query, interval: exp.Interval) -> Iterator[Change]:
    """An interval is one unit longer.

    >>> show("changed-interval", "SELECT a - INTERVAL '3 days' FROM t")
    SELECT a - INTERVAL '4 days' FROM t
    """
    for written in _own_words(query, interval):
        if number := re.search(r"\d+", written.text):
            longer = str(int(number[0]) + 1)
            yield Change(interval, (Splice(written.start + number.start(), written.start + number.end(), longer),))
            return


@edit("changed-date", 40, exp.Literal)
def changed_date(query: Query, literal: exp.Literal) -> Iterator[Change]:
    """A date is one day later.

    >>> show("changed-date", "SELECT * FROM t WHERE a >= '2024-02-29 08:00'")
    SELECT * FROM t WHERE a >= '2024-03-01 08:00'
    """
    written = literal.name[: len("2024-02-29")]
    try:
        later = datetime.strptime(written, "%Y-%m-%d").date() + timedelta(days=1)
    except (ValueError, OverflowError):
        return
    if span := query.of(literal):
        yield from query.replace(literal, span.text.replace(written, later.isoformat(), 1))


@edit("lost-truncation", 40, *_TRUNCATIONS)
def lost_truncation(query: Query, call: exp.Expr) -> Iterator[Change]:
    """A time is no longer cut to its day or another unit.

    >>> show("lost-truncation", "SELECT date_trunc('month', a) FROM t")
    SELECT a FROM t
    """
    if call.this and call.this.find(exp.Column) and not call.expressions and query.of(call) != query.of(call.this):
        yield from query.unwrap(call, call.this)


@edit("lost-time-of-day", 35, exp.Column, exp.TimestampTrunc, exp.Cast, exp.UnixToTime)
def lost_time_of_day(query: Query, node: exp.Expr) -> Iterator[Change]:
    """A timestamp that is named or compared is cut to its date.

    >>> show("lost-time-of-day", "SELECT a AS b FROM t", t={"a": "timestamp"})
    SELECT CAST(a AS DATE) AS b FROM t
    """
    is_timestamp = isinstance(node, exp.TimestampTrunc | exp.UnixToTime) or query.sources.sort(node) is Sort.TIMESTAMP
    if is_timestamp and isinstance(node.parent, exp.Alias | exp.Predicate) and not isinstance(node.parent, exp.Is):
        yield from query.rewrite(node, query.translated("CAST({0} AS DATE)"))


@edit("lost-time-zone", 45, exp.AtTimeZone, exp.ConvertTimezone)
def lost_time_zone(query: Query, node: exp.Expr) -> Iterator[Change]:
    """A time is not converted to another zone.

    >>> show("lost-time-zone", "SELECT a AT TIME ZONE 'Asia/Tokyo' FROM t")
    SELECT a FROM t
    """
    yield from query.unwrap(node, node.args.get("timestamp") or node.this)
