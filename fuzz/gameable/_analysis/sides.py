"""Which way each operand of an expression must move for the expression to move a given way."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Flag

from sqlglot import exp

from gameable._analysis.lineage import Lineage
from gameable._analysis.times import function_name, later_and_earlier
from hypothesis_ddl.profile.facts import Place

_RISING = (exp.Column, exp.Paren, exp.Alias, exp.Subquery, exp.Where, exp.Filter, exp.Connector, exp.Add)
_RISING_TIMES = (exp.TsOrDsToTimestamp, exp.TimeToUnix, exp.UnixToTime, exp.AtTimeZone, exp.TimestampTrunc)
"""Other forms of one time, in which a later time is still a later one."""
_RISING_FUNCTIONS = {"sum", "total", "avg", "min", "max", "count_if", "logical_and", "logical_or", "coalesce"}
_RISING_FUNCTIONS |= {"nullif", "round", "cast", "extract", "date", "datetime", "julianday", "unixepoch"}
_RISING_FUNCTIONS |= {"floor", "ceil", "greatest", "least", "date_trunc"}


class Side(Flag):
    """A direction in which a value moves. For a condition, HIGH is true."""

    NEITHER = 0
    LOW = 1
    HIGH = 2
    BOTH = 3

    @property
    def flipped(self) -> Side:
        return ~self if self in (Side.LOW, Side.HIGH) else self


def operands(lineage: Lineage, node: exp.Expr, side: Side) -> Iterator[tuple[exp.Expr, Side]]:
    """Each operand with its side. Where the expression does not simply rise or fall with it, that is BOTH."""
    children = [*lineage.definitions(node), *node.iter_expressions()]
    if isinstance(node, exp.Select):
        yield from ((child, side) for child in node.selects)
    elif isinstance(node, exp.Window):
        yield node.this, side
    elif isinstance(node, _RISING) or function_name(node) in _RISING_FUNCTIONS:
        yield from ((child, side) for child in children)
    elif isinstance(node, _RISING_TIMES) or (isinstance(node, exp.TimeToStr) and _sorts_by_time(node.text("format"))):
        yield node.this, side
    elif times := later_and_earlier(node):
        yield from zip(times, (side, side.flipped), strict=True)
    elif isinstance(node, exp.Not | exp.Neg) or (function_name(node), len(children)) == ("age", 1):
        yield children[0], side.flipped
    elif isinstance(node, exp.If) or (isinstance(node, exp.Case) and not node.this and len(node.args["ifs"]) == 1):
        yield from _branches(node, side)
    elif is_null_test(node):
        yield node.this, Side.NEITHER if lineage.place(node.this) else Side.BOTH
    elif isinstance(node, exp.Binary):
        yield from zip((node.left, node.right), _binary(lineage, node, side), strict=True)
    else:
        yield from ((child, Side.BOTH) for child in children)


def column_sides(lineage: Lineage, node: exp.Expr, side: Side) -> dict[Place, Side]:
    """The side of each column that an expression is computed from."""
    found: dict[Place, Side] = {}
    waiting, seen = [(node, side)], set()
    for each, its_side in waiting:
        if place := lineage.place(each):
            found[place] = found.get(place, its_side) | its_side
        elif (id(each), its_side) not in seen:
            seen.add((id(each), its_side))
            waiting += operands(lineage, each, its_side)
    return found


def is_count(lineage: Lineage, node: exp.Expr) -> bool:
    """Whether this is a number of rows: a count, or the sum of a condition."""
    node = lineage.resolve(node)
    if isinstance(node, exp.Filter | exp.Coalesce):
        return is_count(lineage, node.this)
    if function_name(node) in ("sum", "total"):
        return any(isinstance(each, exp.Predicate | exp.Case | exp.If) for each in lineage.walk(node))
    return isinstance(node, exp.Count | exp.CountIf)


def is_null_test(node: exp.Expr) -> bool:
    return isinstance(node, exp.Is) and isinstance(node.expression, exp.Null)


def number(node: exp.Expr) -> float | None:
    """The value of a literal number or truth value."""
    if isinstance(node, exp.Boolean):
        return float(node.this)
    return float(node.to_py()) if node.is_number else None


def _sorts_by_time(form: str) -> bool:
    """Whether times keep their order in this format of strftime: as seconds, as days, or with the year first."""
    return form in ("%s", "%J") or "%Y-%m-%d %H:%M:%S".startswith(form.replace("T", " "))


def _binary(lineage: Lineage, node: exp.Binary, side: Side) -> tuple[Side, Side]:
    if isinstance(node, exp.GT | exp.GTE | exp.Sub | exp.Div):
        return side, side.flipped
    if isinstance(node, exp.LT | exp.LTE):
        return side.flipped, side
    left, right = lineage.resolve(node.left), lineage.resolve(node.right)
    if isinstance(node, exp.Mul) and any((number(factor) or 0) > 0 for factor in (left, right)):
        return side, side
    if isinstance(node, exp.EQ | exp.NEQ):
        if_equal = side if isinstance(node, exp.EQ) else side.flipped
        for one, other in ((left, right), (right, left)):
            is_truth = isinstance(one, exp.Predicate | exp.Connector | exp.Not | exp.Case | exp.If)
            # Neither a truth nor a count is ever below 0, so it can only come to equal 0 by falling.
            if number(other) == 0 and (is_truth or is_count(lineage, one)):
                return if_equal.flipped, if_equal.flipped
            if number(other) == 1 and is_truth:
                return if_equal, if_equal
    return Side.BOTH, Side.BOTH


def _branches(node: exp.Expr, side: Side) -> Iterator[tuple[exp.Expr, Side]]:
    """The operands of a two-way choice. Between two numbers it rises or falls with its condition."""
    choice = node if isinstance(node, exp.If) else node.args["ifs"][0]
    then = choice.args["true"]
    otherwise = node.args.get("false") or node.args.get("default") or exp.Null()
    if_true = number(then)
    # A sum and a count pass over NULL as over 0.
    if_false = 0 if isinstance(otherwise, exp.Null) else number(otherwise)
    if if_true is None or if_false is None:
        yield choice.this, Side.BOTH
    elif if_true > if_false:
        yield choice.this, side
    else:
        yield choice.this, side.flipped
    yield then, side
    yield otherwise, side
