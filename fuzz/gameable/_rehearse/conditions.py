"""Reads from a statement's tree the values that meet its conditions, and the joins and groups that it relies on."""

from __future__ import annotations

import json
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import Any

from sqlglot import exp

from gameable._rehearse.copies import MEMBERS, groupings_in, tables_of
from gameable._rehearse.intent import Place
from gameable._rehearse.lineage import Lineage
from gameable._rehearse.statements import path_of
from hypothesis_ddl.valid_rows.cases import CaseWriter, Join
from hypothesis_ddl.valid_rows.domains import Domain, ValueKind, near
from hypothesis_ddl.valid_rows.values import Cell

Values = dict[Place, Cell]

_MOST_WAYS = 8
_ORDERS: dict[type[exp.Expr], Callable[[Any, Any], bool]] = {
    exp.EQ: operator.eq,
    exp.Is: operator.eq,
    exp.NullSafeEQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.NullSafeNEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}
_SEE_THROUGH = (exp.Paren, exp.Cast, exp.Lower, exp.Upper, exp.Trim, exp.Coalesce, exp.Collate, exp.Alias)


class Conditions:
    """One tree, read against the old schema."""

    def __init__(self, tree: exp.Expr, tables: Sequence[str], lineage: Lineage, writer: CaseWriter) -> None:
        """`tables` are those in which a column is sought that no FROM accounts for."""
        self._tree, self._tables, self._lineage, self._writer = tree, tables, lineage, writer

    def filters(self) -> Iterator[Values]:
        """Values with which a row gets past each WHERE, ON and WHEN, together with the WHEREs around it."""
        for node in self._tree.find_all(exp.Where, exp.Join, exp.If):
            condition = node.args.get("on") if isinstance(node, exp.Join) else node.this
            if condition is None:
                continue
            if isinstance(node, exp.If) and isinstance(node.parent, exp.Case) and node.parent.this:
                ways = self._compared(node.parent.this, condition, operator.eq)
            else:
                ways = self.meeting(condition, wanted=True)
            outer = self._tree.args.get("where")
            around = self.meeting(outer.this, wanted=True)[0] if outer and outer is not node else {}
            yield from (around | way for way in ways)

    def meeting(self, condition: exp.Expr, *, wanted: bool) -> list[Values]:
        """Some ways to make a condition true, or false. A part that we cannot steer asks for no value."""
        condition = condition.unnest()
        if isinstance(condition, exp.Not):
            return self.meeting(condition.this, wanted=not wanted)
        if isinstance(condition, exp.Connector):
            parts = [self.meeting(part, wanted=wanted) for part in condition.flatten()]
            if isinstance(condition, exp.And) == wanted:
                return [_merged(ways) for ways in islice(product(*parts), _MOST_WAYS)]
            return [way for ways in parts for way in ways][:_MOST_WAYS]
        return self._atom(condition, wanted != bool(condition.args.get("negate")))[:_MOST_WAYS] or [{}]

    def _atom(self, node: exp.Expr, wanted: bool) -> list[Values]:
        if isinstance(node, exp.Column):
            return self._compared(node, exp.Boolean(this=wanted), operator.eq)
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
            place = self.place(node.this)
            return [{place: None}] if place and wanted else []
        if type(node) in _ORDERS:
            order = _ORDERS[type(node)]
            if isinstance(node.expression, exp.Any):
                return self._among(node.this, list(node.expression.find_all(exp.Literal)), wanted)
            ways = self._compared(node.this, node.expression, lambda own, other: order(own, other) == wanted)
            return ways or self._compared(node.expression, node.this, lambda own, other: order(other, own) == wanted)
        if isinstance(node, exp.In):
            return self._among(node.this, node.expressions, wanted)
        if isinstance(node, exp.Between):
            return self._compared(node.this, node.args["low"], operator.eq if wanted else operator.lt)
        if isinstance(node, exp.Like | exp.ILike) and wanted and isinstance(text := constant_of(node.expression), str):
            texts = dict.fromkeys(text.replace("\\", "").replace("%", filler) for filler in ("a", ""))
            return [way for each in texts for way in self._compared(node.this, exp.Literal.string(each), operator.eq)]
        if node.key in ("jsonbcontains", "jsonbcontainstopkey") and wanted and (place := self.place(node.this)):
            return [{place: json.dumps({str(constant_of(node.expression)): 1})}]
        return []

    def _among(self, subject: exp.Expr, options: Sequence[exp.Expr], wanted: bool) -> list[Values]:
        return [way for option in options if wanted for way in self._compared(subject, option, operator.eq)]

    def _compared(self, subject: exp.Expr, other: exp.Expr, holds: Callable[[Any, Any], bool]) -> list[Values]:
        """A value of the subject's column that stands so to a constant."""
        constant, subject = constant_of(other), _bare(subject)
        if constant is None:
            return []
        if isinstance(subject, MEMBERS) and (place := self.place(subject.this)):
            key = subject.expression.find(exp.JSONPathKey, exp.Literal)
            return [{place: json.dumps({key.name: constant})}] if key and holds(constant, constant) else []
        is_length = isinstance(subject, exp.Length) and isinstance(constant, int | float)
        place = self.place(subject.this if is_length else subject)
        domain = self._domain(place) if place else None
        if not place or not domain:
            return []
        if isinstance(constant, str) and domain.kind in (ValueKind.INTEGER, ValueKind.BOOLEAN) and constant.isdecimal():
            constant = int(constant)
        values = [*near(domain, [domain.cast(constant)]), *domain.choices]
        if domain.kind is ValueKind.JSON:
            values.append(constant)
        for value in values:
            own = len(str(value)) if is_length else value
            if isinstance(own, str) == isinstance(constant, str) and holds(own, constant):
                return [{place: value}]
        return []

    def _domain(self, place: Place) -> Domain | None:
        return self._writer.limits(place[0]).domains.get(place[1])

    def place(self, node: exp.Expr) -> Place | None:
        """The old column that an expression is, or is little more than."""
        column = _bare(node)
        if not isinstance(column, exp.Column):
            return None
        known = [name for table in tables_of(column) if (name := self._lineage.table_named(path_of(table)))]
        for table in known if known and column.table else [*known, *self._tables]:
            if name := self._lineage.column_named(table, column.name):
                return table, name
        return None

    def columns(self) -> list[Place]:
        return list(dict.fromkeys(filter(None, map(self.place, self._tree.find_all(exp.Column)))))

    def joins(self) -> Iterator[Join]:
        """The columns that it sets equal between two tables, or between two rows of one."""
        pairs: dict[tuple[str, ...], list[tuple[str, str]]] = defaultdict(list)
        for left, right in self._equalities():
            one, other = self.place(left), self.place(right)
            if one and other and (one[0] != other[0] or _bare(left).text("table") != _bare(right).text("table")):
                (table, column), (parent, key) = sorted((one, other))
                aliases = sorted((_bare(left).text("table"), _bare(right).text("table")))
                pairs[table, parent, *aliases].append((column, key))
        for (table, parent, *_), columns in pairs.items():
            own, theirs = zip(*dict.fromkeys(columns), strict=True)
            yield Join(table, own, parent, theirs)

    def _equalities(self) -> Iterator[tuple[exp.Expr, exp.Expr]]:
        for node in self._tree.find_all(exp.EQ, exp.NullSafeEQ, exp.In):
            if isinstance(node, exp.In):
                select = node.find(exp.Select)
                if select and len(select.expressions) == 1:
                    yield node.this, select.expressions[0]
            elif not isinstance(node.parent, exp.Update):
                yield node.this, node.expression

    def groups(self) -> Iterator[list[Place]]:
        """The columns by which it groups rows."""
        for keys in groupings_in(self._tree):
            places = [self.place(column) for key in keys for column in key.find_all(exp.Column)]
            yield list(dict.fromkeys(filter(None, places)))


def _merged(ways: Sequence[Values]) -> Values:
    return {place: value for way in ways for place, value in way.items()}


def _bare(node: exp.Expr) -> exp.Expr:
    while isinstance(node, _SEE_THROUGH):
        node = node.this
    return node


def constant_of(node: exp.Expr) -> Cell:
    node = _bare(node)
    if isinstance(node, exp.Boolean):
        return bool(node.this)
    if node.is_string:
        return node.name
    if node.is_number:
        number = node.to_py()
        return number if isinstance(number, int) else float(str(number))
    return None
