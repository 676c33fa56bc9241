"""How far back from now a comparison draws its limit."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from sqlglot import exp

from gameable._analysis.lineage import Lineage
from gameable._probes.compare import as_number
from hypothesis_ddl.profile.facts import DAY

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY, "month": 30 * DAY, "year": 365 * DAY}
_SECONDS |= {"sec": 1, "min": 60, "h": 3600, "d": DAY, "epoch": 1}
_CLOCKS = {"now", "today", "current_date", "current_time", "current_timestamp", "localtimestamp"}
_CLOCKS |= {"clock_timestamp", "statement_timestamp", "transaction_timestamp"}
_CLOCKS_WITHOUT_ARGUMENTS = {"date", "datetime", "julianday", "unixepoch"}
_LONGEST_AGE = 10**12
_WHOLE_DAYS = {"date", "current_date", "today", "date_trunc", "timestamp_trunc"}


class _Line(NamedTuple):
    """A value as `slope * now + offset`, with now in seconds and every column taken as 0."""

    slope: float = 0
    offset: float = 0

    def plus(self, other: _Line) -> _Line:
        return _Line(self.slope + other.slope, self.offset + other.offset)

    def times(self, factor: float) -> _Line:
        return _Line(self.slope * factor, self.offset * factor)


def function_name(node: exp.Expr) -> str:
    """In lower case; empty for a node that is no call."""
    if isinstance(node, exp.Anonymous):
        return node.name.lower()
    return node.sql_name().lower() if isinstance(node, exp.Func) else ""


def is_clock(node: exp.Expr) -> bool:
    """Whether this very node reads the current time."""
    name, arguments = function_name(node), len(list(node.iter_expressions()))
    if node.is_string:
        return node.name.lower() == "now" and not isinstance(node.parent, exp.Predicate)
    return name in _CLOCKS or (name in _CLOCKS_WITHOUT_ARGUMENTS and not arguments) or (name, arguments) == ("age", 1)


def later_and_earlier(node: exp.Expr) -> tuple[exp.Expr, exp.Expr] | None:
    """For a call that takes one time from another, such as `date_diff` or `age`, those two."""
    if isinstance(node, exp.DateDiff):
        return node.this, node.expression
    if function_name(node) == "age" and len(node.expressions) == 2:
        return node.expressions[0], node.expressions[1]
    return None


def age_limit(lineage: Lineage, comparison: exp.Expr) -> int | None:
    """The age in seconds at which a comparison with the clock changes its answer. None for any other node.

    `seen > now() - interval '2 days'` and `julianday('now') - julianday(seen) < 2` both give two days.
    """
    if not isinstance(comparison, exp.Predicate):
        return None
    inner = list(lineage.walk(*comparison.iter_expressions()))
    if not any(map(is_clock, inner)) or any(isinstance(node, exp.Predicate | exp.Count) for node in inner):
        return None
    bound = comparison.args.get("low") or comparison.args.get("expression")
    if bound is None:
        return 0
    # The answer changes where the difference of the two sides is 0.
    gap = _line(lineage, comparison.this).plus(_line(lineage, bound).times(-1))
    if not gap.slope or abs(gap.offset / gap.slope) >= _LONGEST_AGE:
        return 0
    return round(-gap.offset / gap.slope)


def is_rounded(lineage: Lineage, comparison: exp.Expr) -> bool:
    """Whether it drops the time of day or rounds an age, so that its limit is not exact."""
    return any(
        function_name(node) in {*_WHOLE_DAYS, "round"}
        or isinstance(node, exp.DateDiff)
        or (isinstance(node, exp.Cast) and node.to.is_type("date", "int", "bigint"))
        or (node.is_string and node.name.lower().startswith("start of"))
        for node in lineage.walk(comparison)
    )


def _line(lineage: Lineage, node: exp.Expr) -> _Line:
    node = lineage.resolve(node)
    if isinstance(node, exp.Interval):
        return _Line(0, _span(f"{node.name} {node.text('unit')}"))
    if isinstance(node, exp.Literal) and not is_clock(node):
        return _Line(0, _span(node.name) if node.is_string else as_number(node.name) or 0)
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div):
        return _arithmetic(lineage, node)
    if times := later_and_earlier(node):
        later, earlier = (_line(lineage, each) for each in times)
        return later.plus(earlier.times(-1)).times(1 / _seconds_per_unit(node))

    # A date function adds up its arguments, as `datetime('now', '-2 days')` does.
    arguments = [] if isinstance(node, exp.Query | exp.Column) else list(node.iter_expressions())
    if isinstance(node, exp.Coalesce | exp.Round):
        arguments = arguments[:1]
    total = _Line(1 if is_clock(node) else 0)
    for argument in arguments:
        total = total.plus(_line(lineage, argument))
    sign = -1 if isinstance(node, exp.Neg) else 1
    return total.times(sign / _seconds_per_unit(node))


def _seconds_per_unit(node: exp.Expr) -> float:
    """The seconds in the unit in which a function gives its result."""
    if function_name(node) == "julianday":
        return DAY
    if isinstance(node, exp.Extract):
        return _span(f"1 {node.name}") or 1
    if isinstance(node, exp.DateDiff):
        return _span(f"1 {node.text('unit')}") or 1
    return 1


def _arithmetic(lineage: Lineage, node: exp.Binary) -> _Line:
    left, right = _line(lineage, node.left), _line(lineage, node.right)
    if isinstance(node, exp.Mul):
        return right.times(left.offset) if right.slope else left.times(right.offset)
    if isinstance(node, exp.Div):
        return left.times(1 / right.offset) if right.offset else _Line()
    if isinstance(lineage.resolve(node.left), exp.CurrentDate):
        # A date less a number is a date, and a date less a date is a number of days.
        if lineage.resolve(node.right).is_number:
            right = right.times(DAY)
        if not right.offset:
            left = left.times(1 / DAY)
    return left.plus(right.times(1 if isinstance(node, exp.Add) else -1))


def _span(text: str) -> float:
    """The seconds in an interval or a date modifier, such as `-2 days` or `1 day 12 hours`."""
    pairs = pairwise(text.lower().split())
    return sum((as_number(number) or 0) * _SECONDS.get(unit.removesuffix("s"), 0) for number, unit in pairs)
