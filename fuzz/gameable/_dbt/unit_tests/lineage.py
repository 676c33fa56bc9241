"""Follows each expression of a model back to the columns of its inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

_KEEPS_VALUE = (
    *(exp.Cast, exp.Lower, exp.Upper, exp.Trim, exp.Nullif, exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Collate),
    *(exp.Min, exp.Max, exp.Sum, exp.Avg, exp.AnyValue, exp.ArgMax, exp.ArgMin, exp.First, exp.Last),
    *(exp.Window, exp.Filter, exp.IgnoreNulls, exp.FirstValue, exp.LastValue, exp.Lag, exp.Lead),
    *(exp.DateTrunc, exp.TimestampTrunc, exp.Date, exp.AtTimeZone, exp.StrToTime, exp.ParseJSON, exp.Any),
)
"""On a single ordinary row, these give their first argument, or nearly that."""
_JSON_FIELDS = (exp.JSONExtract, exp.JSONExtractScalar)
_MOST_CONSTANTS = 40


class Slot(NamedTuple):
    """A column of an input, or a field of the JSON in it."""

    input: int
    column: str
    path: tuple[str | int, ...] = ()


@dataclass(frozen=True)
class Origin:
    """Where an expression's value comes from."""

    slots: frozenset[Slot] = frozenset()
    """All that it is computed from."""
    carriers: frozenset[Slot] = frozenset()
    """Those whose value it takes, more or less unchanged."""
    is_copy: bool = False
    """It only names a column."""
    constants: tuple[exp.Expr, ...] = ()
    """The literals that it can be, such as the default of a COALESCE."""
    marks: frozenset[str] = frozenset()
    """What the lineage's `mark` said of the nodes that it is computed by."""
    divides: bool = False


class Lineage:
    """A query with all names in lower case and resolved. Making one raises SqlglotError where sqlglot cannot."""

    def __init__(
        self,
        sql: str,
        dialect: str,
        tables: Mapping[str, Sequence[str]],
        mark: Callable[[exp.Expr, frozenset[Slot]], str],
    ) -> None:
        """`tables` gives the columns of each input by its name in the query, in the order of the inputs."""
        tree = sqlglot.parse_one(sql, dialect)
        for identifier in tree.find_all(exp.Identifier):
            identifier.set("this", identifier.name.lower())
        blind = f"{dialect}, normalization_strategy = case_insensitive"
        self._tables = {name: [column.lower() for column in columns] for name, columns in tables.items()}
        schema: dict[str, object] = {name: dict.fromkeys(columns, "unknown") for name, columns in self._tables.items()}
        self.tree = qualify(tree, dialect=blind, schema=schema, validate_qualify_columns=False)
        self.scopes = traverse_scope(self.tree)
        self._scope_of = {id(scope.expression): scope for scope in self.scopes}
        self._mark = mark
        self._origins: dict[int, Origin] = {}

    def outputs(self) -> dict[str, Origin]:
        """The origin of each column of the result."""
        if not isinstance(self.tree, exp.Query):
            return {}
        names = self.tree.named_selects
        return {name: self._either(self._selected(self.tree, name), is_copy=True) for name in names}

    def foreign_tables(self) -> list[str]:
        """The tables that it reads besides its inputs."""
        sources = (source for scope in self.scopes for source in scope.sources.values())
        tables = (each for each in sources if isinstance(each, exp.Table) and isinstance(each.this, exp.Identifier))
        own = {cte.alias for cte in self.tree.find_all(exp.CTE)}
        return [exp.table_name(each) for each in tables if each.db or each.name not in (*self._tables, *own)]

    def origin(self, node: exp.Expr) -> Origin:
        if id(node) not in self._origins:
            self._origins[id(node)] = Origin()  # A recursive query comes back to this node.
            origin = self._trace(node)
            if mark := self._mark(node, origin.slots):
                origin = replace(origin, marks=origin.marks | {mark})
            self._origins[id(node)] = origin
        return self._origins[id(node)]

    def definitions(self, column: exp.Column) -> list[exp.Expr]:
        """The expressions that a column of a CTE or a subquery stands for: one for each side of a union."""
        source = self._source(column)
        if isinstance(source, Scope) and isinstance(source.expression, exp.Query):
            return self._selected(source.expression, column.name)
        if isinstance(source, Scope):
            return [source.expression]  # Such as an UNNEST.
        query = column.find_ancestor(exp.Select)
        if source is None and query:  # An alias of the same SELECT.
            return [each for each in self._selected(query, column.name) if each is not column]
        return []

    def inlined(self, node: exp.Expr, depth: int = 0) -> exp.Expr | None:
        """The expression in terms of one row of each input, whose columns stand as placeholders with a `slot`."""
        origin = self.origin(node)
        if origin.is_copy and len(origin.carriers) == 1:
            placeholder = exp.Placeholder()
            (placeholder.meta["slot"],) = origin.carriers
            return placeholder
        if depth > 30 or isinstance(node, exp.AggFunc | exp.Window | exp.Query):
            return None
        if isinstance(node, exp.Column):
            definitions = self.definitions(node)
            inner = self.inlined(definitions[0], depth + 1) if definitions else None
            return inner and exp.Paren(this=inner)
        copy = node.copy()
        for column, place in list(zip(node.find_all(exp.Column), copy.find_all(exp.Column), strict=True)):
            if (inner := self.inlined(column, depth + 1)) is None:
                return None
            place.replace(inner)
        return None if copy.find(exp.AggFunc, exp.Window, exp.Query) else copy

    def _trace(self, node: exp.Expr) -> Origin:
        if isinstance(node, exp.Column):
            return self._of_column(node)
        if isinstance(node, exp.Alias | exp.Paren | exp.Subquery):
            return self.origin(node.this)
        if is_constant(node):
            return Origin(constants=(node,))
        if isinstance(node, exp.Query):
            return replace(self._either(self._selected(node, node.named_selects[0])), is_copy=False)
        if isinstance(node, _JSON_FIELDS) and (fields := self._json_fields(node)):
            return Origin(fields, fields, marks=self.origin(node.this).marks)
        whole = self._either(node.iter_expressions())
        taken = self._either(_results(node))
        divides = whole.divides or isinstance(node, exp.Div | exp.Avg)
        return Origin(whole.slots, taken.carriers, False, taken.constants, whole.marks, divides)

    def _of_column(self, column: exp.Column) -> Origin:
        source = self._source(column)
        if isinstance(source, exp.Table) and column.name in self._tables.get(source.name, ()):
            slots = frozenset([Slot(list(self._tables).index(source.name), column.name)])
            return Origin(slots, slots, is_copy=True)
        return self._either(self.definitions(column), is_copy=True)

    def _json_fields(self, node: exp.Expr) -> frozenset[Slot]:
        if not isinstance(node.expression, exp.JSONPath):
            return frozenset()
        steps = node.expression.expressions[1:]
        if not all(isinstance(step.this, str | int) for step in steps):
            return frozenset()
        path = tuple(step.this for step in steps)
        return frozenset(slot._replace(path=slot.path + path) for slot in self.origin(node.this).carriers)

    def _either(self, nodes: Iterable[exp.Expr], *, is_copy: bool = False) -> Origin:
        """The origin of a value that is any one of these."""
        origins = [self.origin(node) for node in nodes]
        return Origin(
            frozenset().union(*(each.slots for each in origins)),
            frozenset().union(*(each.carriers for each in origins)),
            is_copy and bool(origins) and all(each.is_copy for each in origins),
            tuple(constant for each in origins for constant in each.constants)[:_MOST_CONSTANTS],
            frozenset().union(*(each.marks for each in origins)),
            any(each.divides for each in origins),
        )

    def _source(self, column: exp.Column) -> exp.Table | Scope | None:
        query = column.find_ancestor(exp.Select)
        while query:
            scope = self._scope_of.get(id(query))
            if scope and column.table in scope.sources:
                return scope.sources[column.table]
            query = query.find_ancestor(exp.Select)
        return None

    def _selected(self, query: exp.Query, name: str) -> list[exp.Expr]:
        names = query.named_selects
        found = []
        for branch in _branches(query):
            own = branch.named_selects if query.args.get("by_name") else names
            if name in own and own.index(name) < len(branch.selects):
                found.append(branch.selects[own.index(name)].unalias())
        return found


def is_constant(node: exp.Expr) -> bool:
    return isinstance(node, exp.Literal | exp.Boolean) or (isinstance(node, exp.Neg) and node.this.is_number)


def _branches(query: exp.Expr) -> Iterator[exp.Select]:
    if isinstance(query, exp.Select):
        yield query
    elif isinstance(query, exp.SetOperation):
        yield from _branches(query.this)
        yield from _branches(query.expression)
    elif isinstance(query, exp.Subquery):
        yield from _branches(query.this)


def _results(node: exp.Expr) -> list[exp.Expr]:
    """The arguments whose value the node may give as its own."""
    if isinstance(node, exp.Coalesce | exp.Greatest | exp.Least):
        found = [node.this, *node.expressions]
    elif isinstance(node, exp.Case):
        found = [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default")]
    elif isinstance(node, exp.If):
        found = [node.args["true"], node.args.get("false")]
    elif isinstance(node, exp.Distinct):
        found = node.expressions[:1]
    elif isinstance(node, exp.Add | exp.Sub) and node.expression.find(exp.Interval):
        found = [node.this]
    else:
        found = [node.this] if isinstance(node, _KEEPS_VALUE) else []
    return [each for each in found if isinstance(each, exp.Expr)]
