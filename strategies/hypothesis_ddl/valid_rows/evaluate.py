"""An expression's tree as a Python function of a row, with SQL's three-valued logic."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from functools import partial, reduce

from sqlglot import exp

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.schema.expressions import looks_numeric
from hypothesis_ddl.schema.model import Column, Family, Table
from hypothesis_ddl.sql import Unreadable
from hypothesis_ddl.valid_rows import patterns
from hypothesis_ddl.valid_rows.values import (
    BY_NAME,
    BY_NODE,
    TRIMS,
    TYPE_NAMES,
    Cell,
    Function,
    Row,
    Unsure,
    member,
    order,
    spelled_number,
    text,
    truth,
)

Formula = Callable[[Row], Cell]
COMPARISONS: dict[type[exp.Expr], Callable[[int, int], bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}
MATCHES = (exp.Like, exp.ILike, exp.Glob, exp.RegexpLike, exp.RegexpILike)
_NUMERIC = (Family.INTEGER, Family.REAL, Family.BOOLEAN)


class Evaluator:
    """Compiles the trees that `expressions.read` gives into functions of a row."""

    def __init__(self, table: Table, dialect: Dialect) -> None:
        self._table, self._dialect = table, dialect
        self._formulas: dict[int, tuple[exp.Expr, Formula]] = {}

    def formula(self, node: exp.Expr) -> Formula:
        """The tree as a function, or Unreadable. The function raises Unsure for a row on which engines may differ."""
        if id(node) not in self._formulas:
            self._formulas[id(node)] = node, self._compile(node)
        return self._formulas[id(node)][1]

    def column(self, node: exp.Expr) -> Column | None:
        return self._table.column(node.name) if isinstance(node, exp.Column) else None

    def regex(self, node: exp.Expr) -> str:
        """The regular expression of one of MATCHES."""
        pattern = node.expression
        if not pattern.is_string or (isinstance(node, exp.RegexpLike | exp.RegexpILike) and "[:" in pattern.name):
            raise self._unknown(node)
        if isinstance(node, exp.Like | exp.ILike):
            return patterns.like_regex(pattern.name, node.meta.get("escape"))
        return patterns.glob_regex(pattern.name) if isinstance(node, exp.Glob) else str(pattern.name)

    def _compile(self, node: exp.Expr) -> Formula:
        match node:
            case exp.Column() if self.column(node):
                return operator.itemgetter(node.name)
            case exp.Literal() | exp.Boolean() | exp.Null() | exp.HexString():
                value = constant(node)
                return lambda _: value
            case exp.Collate():
                return self.formula(node.this)
            case exp.And() | exp.Or():
                return self._connective(node)
            case exp.Not():
                return self._strict(lambda value: not truth(value), [node.this])
            case exp.Is() if isinstance(node.expression, exp.Boolean):
                return self._lenient(lambda value: truth(value) is node.expression.this, [node.this])
            case exp.Is() | exp.NullSafeEQ():
                compare = self._comparer(node.this, node.expression)
                return self._lenient(lambda a, b: a is b if None in (a, b) else not compare(a, b), operands(node))
            case _ if type(node) in COMPARISONS:
                compare, holds = self._comparer(node.this, node.expression), COMPARISONS[type(node)]
                return self._strict(lambda a, b: holds(compare(a, b), 0), operands(node))
            case exp.In() if node.expressions:
                return self._membership(node)
            case _ if isinstance(node, MATCHES):
                return self._match(node)
            case exp.Case() | exp.If():
                return self._case(node)
        return self._function(node)

    def _function(self, node: exp.Expr) -> Formula:
        match node:
            case exp.Coalesce():
                arguments = [node.this, *node.expressions]
                return self._lenient(lambda *values: next((v for v in values if v is not None), None), arguments)
            case exp.Nullif():
                return self._lenient(lambda a, b: a if None in (a, b) or order(a, b) else None, operands(node))
            case exp.Typeof():
                return self._lenient(lambda value: TYPE_NAMES[type(value)], [node.this])
            case exp.JSONExtractScalar() if key := json_key(node):
                return self._strict(partial(member, key=key, typed=self._dialect.typed_json), [node.this])
            case exp.Trim():
                strip = TRIMS.get(node.args.get("position", ""), str.strip)
                return self._strict(lambda value, drop=" ": strip(text(value), text(drop)), operands(node))
            case exp.Cast() if node.to.is_type(*exp.DataType.INTEGER_TYPES):
                return self._strict(_integer, [node.this])
            case exp.Cast() if node.to.is_type(*exp.DataType.TEXT_TYPES):
                return self._strict(text, [node.this])
            case exp.Anonymous() if node.name.lower() in ("num_nulls", "num_nonnulls"):
                nulls = node.name.lower() == "num_nulls"
                return self._lenient(lambda *values: sum((v is None) == nulls for v in values), node.expressions)
            case exp.Anonymous() if node.name.lower() in BY_NAME:
                return self._strict(BY_NAME[node.name.lower()], node.expressions)
            case _ if type(node) in BY_NODE:
                function, keys = BY_NODE[type(node)]
                given = [part for key in keys for part in node.iter_expressions() if part.arg_key == key]
                if len(given) == len(list(node.iter_expressions())):
                    return self._strict(function, given)
        raise self._unknown(node)

    def _lenient(self, function: Function, arguments: Sequence[exp.Expr]) -> Formula:
        """The function applied to the arguments' values, NULLs included."""
        parts = [self.formula(argument) for argument in arguments]
        return lambda row: function(*[part(row) for part in parts])

    def _strict(self, function: Function, arguments: Sequence[exp.Expr]) -> Formula:
        """The function applied to the arguments' values, or NULL where any of them is."""
        return self._lenient(lambda *values: None if None in values else function(*values), arguments)

    def _connective(self, node: exp.And | exp.Or) -> Formula:
        decisive = isinstance(node, exp.Or)

        def join(left: Cell, right: Cell) -> Cell:
            truths = (truth(left), truth(right))
            return decisive if decisive in truths else None if None in truths else not decisive

        return self._lenient(lambda *values: reduce(join, values), list(node.flatten()))

    def _membership(self, node: exp.In) -> Formula:
        comparers = [self._comparer(node.this, None) for _ in node.expressions]

        def among(value: Cell, *items: Cell) -> Cell:
            if value is None:
                return None
            pairs = zip(comparers, items, strict=True)
            found = any(item is not None and not compare(value, item) for compare, item in pairs)
            return True if found else None if None in items else False

        return self._lenient(among, [node.this, *node.expressions])

    def _match(self, node: exp.Expr) -> Formula:
        loose = isinstance(node, exp.ILike | exp.RegexpILike)
        loose |= isinstance(node, exp.Like) and self._dialect.like_ignores_case
        try:
            regex = patterns.compiled(self.regex(node), ignore_case=loose)
        except re.error:
            raise self._unknown(node) from None
        return self._strict(lambda value: regex.search(text(value)) is not None, [node.this])

    def _case(self, node: exp.Case | exp.If) -> Formula:
        branches = node.args["ifs"] if isinstance(node, exp.Case) else [node]
        pairs = [(self.formula(branch.this), self.formula(branch.args["true"])) for branch in branches]
        otherwise = self.formula(node.args.get("default") or node.args.get("false") or exp.Null())
        return lambda row: next((then for when, then in pairs if truth(when(row))), otherwise)(row)

    def _comparer(self, left: exp.Expr, right: exp.Expr | None) -> Callable[[Cell, Cell], int]:
        """A function that compares two values. A column's collation applies, and the other side takes its type."""
        sides = [side for side in (left, right) if side is not None]
        columns = [c for side in sides if (c := self.column(side.this if isinstance(side, exp.Collate) else side))]
        named = [side.expression.name for side in sides if isinstance(side, exp.Collate)]
        collation = next(iter([*named, *(column.collation or "" for column in columns)]), "")
        families = {column.family for column in columns}
        cast = any(isinstance(side, exp.Cast) for side in sides)

        def converted(value: Cell) -> Cell:
            if isinstance(value, str) and looks_numeric(value) and families - {Family.TEXT}:
                if families.isdisjoint(_NUMERIC):
                    raise Unsure
                return spelled_number(value)
            return text(value) if isinstance(value, int | float) and families == {Family.TEXT} else value

        def compare(first: Cell, second: Cell) -> int:
            first, second = converted(first), converted(second)
            if isinstance(first, str) != isinstance(second, str) and (cast or not self._dialect.stores_any_type):
                raise Unsure
            return order(first, second, collation)

        return compare

    def _unknown(self, node: exp.Expr) -> Unreadable:
        return Unreadable(node.sql(self._dialect.sqlglot))


def operands(node: exp.Expr) -> list[exp.Expr]:
    return [part for part in (node.this, node.expression) if part is not None]


def json_key(node: exp.Expr) -> str:
    """The key that `->>` reads, if its path is no more than one."""
    steps = node.expression.expressions[1:] if isinstance(node, exp.JSONExtractScalar) else []
    return steps[0].name if len(steps) == 1 and isinstance(steps[0], exp.JSONPathKey) else ""


def constant(node: exp.Expr) -> Cell:
    """The value of a literal; None for anything else."""
    match node:
        case exp.Literal():
            return node.name if node.is_string else spelled_number(node.name)
        case exp.Boolean():
            return bool(node.this)
        case exp.HexString():
            return bytes.fromhex(node.name)
    return None


def _integer(value: Cell) -> int:
    """The value cast to an integer. Unsure for fractions and for text that spells no number, where engines differ."""
    exact = spelled_number(value) if isinstance(value, str) else value
    if not isinstance(exact, int | float) or not abs(exact) < 2**31 or exact % 1:
        raise Unsure
    return int(exact)
