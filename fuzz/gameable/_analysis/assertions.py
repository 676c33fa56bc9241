"""What a probe asserts, as opposed to the columns by which it only chooses, groups or joins rows.

The walk starts at the probe's `compare`, and carries down the tree which way each value must move to turn it red.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from gameable._analysis.conditions import (
    Weight,
    aggregated,
    conditions_of,
    is_join,
    is_not_null,
    recent_when,
    repeat_test,
    unmatched_join,
    weight,
)
from gameable._analysis.lineage import Lineage
from gameable._analysis.sides import Side, is_null_test, operands
from gameable._model.specs import Op, QueryProbe
from hypothesis_ddl.profile.facts import Place

_OPS = {Op.EQ: exp.EQ, Op.NE: exp.NEQ, Op.LT: exp.LT, Op.LTE: exp.LTE, Op.GT: exp.GT, Op.GTE: exp.GTE}


@dataclass
class Assertions:
    columns: dict[Place, Side] = field(default_factory=dict)
    """The columns whose values it judges, each with the sides on which a value turns it red."""
    volume: set[str] = field(default_factory=set)
    """The tables of which it wants enough rows."""
    history: set[str] = field(default_factory=set)
    """Those of them in which it also counts old rows, and not only those of a recent window."""
    present: set[Place] = field(default_factory=set)
    """The columns in which it wants no NULLs, or few."""
    distinct: set[Place] = field(default_factory=set)
    """The columns in which it looks for repeated values, alone or together."""
    repeats: set[Place] = field(default_factory=set)
    """Those of them in which a repeat is itself the alarm, as opposed to a count that it lowers."""
    keys: set[Place] = field(default_factory=set)
    """Those of them that it wants unique by themselves, in all rows."""
    recent: dict[Place, int] = field(default_factory=dict)
    """The timestamps of which it wants a recent one, with the age that it allows in seconds, or 0."""
    relative: set[Place] = field(default_factory=set)
    """Those of `columns` that it judges only against their own average, and so not for what they are."""
    summed: dict[Place, Side] = field(default_factory=dict)
    """Those of `columns` that it adds up before it judges them."""


def comparisons(probe: QueryProbe, lineage: Lineage) -> list[exp.Expr]:
    """The probe's `compare` as conditions on the query's result. It is green where all are true."""
    found: list[exp.Expr] = []
    for column, compare in zip(lineage.outputs, probe.compare, strict=False):
        if compare.op is Op.EQ_COL and isinstance(compare.value, int) and compare.value < len(lineage.outputs):
            found.append(exp.EQ(this=column, expression=lineage.outputs[compare.value]))
        else:
            found.append(_OPS.get(compare.op, exp.Like)(this=column, expression=exp.convert(compare.value)))
    return found


def assertions_of(probe: QueryProbe, lineage: Lineage) -> Assertions:
    return _walked(probe, _Walk(lineage)).found


def polarities(probe: QueryProbe, lineage: Lineage) -> list[tuple[exp.Expr, Side]]:
    """Each expression and condition of the probe, with the way in which it must move to turn the probe red.

    For a SELECT that is the way in which its number of rows must move.
    """
    walk = _PolarityWalk(lineage)
    _walked(probe, walk)
    return list(walk.sides.values())


def _walked(probe: QueryProbe, walk: _Walk) -> _Walk:
    lineage = walk.lineage
    for comparison in comparisons(probe, lineage):
        walk.value(comparison, Side.LOW)
    if probe.no_rows:
        walk.rows(lineage.tree, Side.HIGH)
    # A query that selects only constants says no more than that it has a row.
    elif all(isinstance(lineage.resolve(column), exp.Literal | exp.Boolean) for column in lineage.outputs):
        walk.rows(lineage.tree, Side.LOW)
    return walk


class _Walk:
    def __init__(self, lineage: Lineage) -> None:
        self.lineage, self.found = lineage, Assertions()
        self._seen: set[tuple[object, ...]] = set()

    def value(self, node: exp.Expr, side: Side, *, share: bool = False) -> None:
        """Note what a value depends on. With `share`, a count of rows is only what a share is taken of."""
        lineage, found = self.lineage, self.found
        if not self._first_visit(id(node), side, share):
            return
        if place := lineage.place(node):
            found.columns[place] = found.columns.get(place, side) | side
        elif isinstance(node, exp.Exists):
            self.rows(node.this, side)
        elif isinstance(node, exp.Count):
            self._count(node, side, share)
        elif isinstance(node, exp.Binary) and (repeats := repeat_test(lineage, node)):
            self._repeats(*repeats)
        elif (on := unmatched_join(node)) is not None:
            self.value(on, Side.BOTH)
        else:
            self._presence_or_freshness(node, side)
            self._operands(node, side, share)

    def _operands(self, node: exp.Expr, side: Side, share: bool) -> None:
        lineage, found = self.lineage, self.found
        if isinstance(node, exp.Sum) and (summed := lineage.place(node.this)):
            found.summed[summed] = found.summed.get(summed, side) | side
        # Two aggregates of the same rows that are set against each other make a share, even without a division.
        if isinstance(node, exp.Binary) and not isinstance(node, exp.Connector):
            share |= bool(aggregated(lineage, node.left) & aggregated(lineage, node.right))
        for operand, its_side in operands(lineage, node, side):
            if _is_yardstick(lineage, operand, node):
                found.relative |= lineage.places(operand)
            else:
                is_divisor = isinstance(node, exp.Div) and operand is node.right
                self.value(operand, its_side, share=share or is_divisor)

    def rows(self, query: exp.Expr, side: Side, *, ungrouped: bool = False) -> None:
        """Note what the number of a query's rows depends on."""
        query = query.unnest()
        if not self._first_visit(id(query), side, ungrouped, "rows"):
            return
        if isinstance(query, exp.Union):
            self.rows(query.left, side)
            self.rows(query.right, side)
        elif isinstance(query, exp.SetOperation):
            # An EXCEPT or an INTERSECT compares whole rows, so any change of a value may count.
            self.value(query.left, Side.BOTH)
            self.value(query.right, Side.BOTH)

        conditions, sources = conditions_of(self.lineage, query, ungrouped=ungrouped)
        # A subquery that looks for each row's partner asserts the match, and no number of rows.
        matches = isinstance(query.parent, exp.Exists) and any(is_join(self.lineage, each) for each in conditions)
        for condition in self._asserted(conditions, side, matches):
            self.value(condition, side)

        for source in sources:
            if not isinstance(source, str):
                self.rows(source, side)
            elif Side.LOW in side and not matches:
                self.found.volume.add(source)
                only_recent = any(recent_when(self.lineage, condition, Side.HIGH) for condition in conditions)
                if not only_recent:
                    self.found.history.add(source)

    def _asserted(self, conditions: Sequence[exp.Expr], side: Side, matches: bool) -> Iterator[exp.Expr]:
        """The conditions that are the point of a query, and not only its way of picking rows."""
        weights = [weight(self.lineage, condition) for condition in conditions]
        for condition, its_weight in zip(conditions, weights, strict=True):
            if is_join(self.lineage, condition):
                is_asserted = matches
            elif side is Side.HIGH:
                # Among bad rows the weightiest conditions are the point.
                is_asserted = its_weight == max(weights)
            else:
                # Good rows must meet every one, though a category only says which rows are meant.
                is_asserted = its_weight is not Weight.CATEGORY
            if is_asserted:
                yield condition

    def _first_visit(self, *key: object) -> bool:
        first = key not in self._seen
        self._seen.add(key)
        return first

    def _count(self, node: exp.Count, side: Side, share: bool) -> None:
        lineage, counted = self.lineage, node.this
        if counted and isinstance(lineage.resolve(counted), exp.Case | exp.If):
            self.value(counted, side)
            return
        if isinstance(counted, exp.Distinct):
            self.found.distinct |= lineage.places(counted)
            self.value(counted, Side.BOTH)
        elif counted and Side.LOW in side:
            self.found.present.update(filter(None, [lineage.place(counted)]))
            self.value(counted, Side.NEITHER)
        if not share and not isinstance(node.parent, exp.Filter) and node.parent_select:
            self.rows(node.parent_select, side, ungrouped=True)

    def _repeats(self, places: set[Place], select: exp.Expr) -> None:
        self.found.distinct |= places
        self.found.repeats |= places
        self.found.columns |= dict.fromkeys(places, Side.BOTH)
        filters, _ = conditions_of(self.lineage, select, ungrouped=True)
        if len(places) == 1 and all(is_not_null(each) and self.lineage.places(each) == places for each in filters):
            self.found.keys |= places

    def _presence_or_freshness(self, node: exp.Expr, side: Side) -> None:
        if is_null_test(node) and Side.HIGH in side:
            self.found.present.update(filter(None, [self.lineage.place(node.this)]))
        elif not isinstance(node, exp.Predicate):
            return
        # A search for old rows wants no recent one, unless it looks at the newest.
        elif side is Side.LOW or (side is Side.HIGH and any(map(_is_newest, self.lineage.walk(node)))):
            self.found.recent |= recent_when(self.lineage, node, side.flipped)


class _PolarityWalk(_Walk):
    """It also follows the conditions that only choose rows."""

    def __init__(self, lineage: Lineage) -> None:
        super().__init__(lineage)
        self.sides: dict[int, tuple[exp.Expr, Side]] = {}

    def value(self, node: exp.Expr, side: Side, *, share: bool = False) -> None:
        if not isinstance(node, exp.Select):
            self._note(node, side)
        super().value(node, side, share=share)

    def rows(self, query: exp.Expr, side: Side, *, ungrouped: bool = False) -> None:
        self._note(query.unnest(), side)
        super().rows(query, side, ungrouped=ungrouped)
        for condition in conditions_of(self.lineage, query.unnest(), ungrouped=ungrouped)[0]:
            self.value(condition, side)

    def _note(self, node: exp.Expr, side: Side) -> None:
        _, known = self.sides.get(id(node), (node, side))
        self.sides[id(node)] = node, known | side


def _is_yardstick(lineage: Lineage, operand: exp.Expr, comparison: exp.Expr) -> bool:
    """Whether the operand is what a column usually is, over a window of rows, and the other one is that column."""
    if not isinstance(comparison, exp.GT | exp.GTE | exp.LT | exp.LTE):
        return False
    other = comparison.right if operand is comparison.left else comparison.left
    usual = _moving_average(lineage, operand)
    if usual is None or _moving_average(lineage, other):
        return False
    return lineage.places(usual) == lineage.places(other)


def _moving_average(lineage: Lineage, node: exp.Expr) -> exp.Avg | None:
    for each in lineage.walk(node):
        if isinstance(each, exp.Window) and isinstance(each.this, exp.Avg):
            return each.this
    return None


def _is_newest(node: exp.Expr) -> bool:
    """A greatest value, or a value from the top row of an ordered SELECT."""
    select = node.parent_select
    return isinstance(node, exp.Max) or bool(select and select.args.get("order") and select.args.get("limit"))
