"""Reads from a statement's tree where the values of each old column go, and by what their rows can be found there.

In `UPDATE users SET name = first || last WHERE kind = 1`, three columns flow into `name`: `first` and `last` as parts
of its text, and `kind` as a test. Whether the values really get there is observed, in `arrivals`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from sqlglot import exp

from gameable._engines.facts import Kind
from gameable._rehearse.copies import MEMBERS, Copy, Item, groupings_in, plain_column, tables_of
from gameable._rehearse.lineage import Lineage
from gameable._rehearse.statements import Path, Statement, path_of

_JOINS_TEXT = (exp.DPipe, exp.Concat, exp.ConcatWs)
_KEEPS_FIRST_ARGUMENT = (exp.Paren, exp.Alias, exp.Trim, exp.Coalesce, exp.Nullif)


class Role(Enum):
    """What a new value makes of an old one."""

    COPY = auto()
    """It is the old value, perhaps converted."""
    PART = auto()
    """It is a text that holds the old value."""
    INPUT = auto()
    """It is computed from the old value."""
    LOOKUP = auto()
    """It is taken from the row of another table that the old value picks."""
    TEST = auto()
    """A condition on the old value decides what it is, or whether it is written."""


@dataclass(frozen=True)
class Target:
    """A column that a statement writes, under the statement's names."""

    table: Path
    column: str | int
    """Its name, or else its position."""


@dataclass(frozen=True)
class Flow:
    """One way in which the values of an old column get into another column."""

    table: str
    column: str
    role: Role
    target: Target
    statement: Statement
    copy: Copy
    item: Item
    is_same_row: bool
    """The value stays in its row, although the table may be rebuilt."""
    links: tuple[tuple[str, Target], ...] = ()
    """For a value that leaves its row: other old columns of that row, each with the column that equals it there."""
    picks_rows: bool = False
    """The WHERE asks more of the old value than that it is not NULL."""
    filters: tuple[exp.Expr, ...] = ()
    """The conditions of its WHERE that plainly compare columns of the old row, so that they can be asked again."""

    @property
    def may_give_null(self) -> bool:
        """Whether NULL is an answer that the statement means: it names NULL, or reads a member that may be absent."""
        value = self.item.value
        names_null = any(not isinstance(null.parent, exp.Is) for null in value.find_all(exp.Null))
        return names_null or value.find(exp.Nullif, *MEMBERS) is not None

    @property
    def is_conditional(self) -> bool:
        """Whether the statement says for which rows or values it has an answer."""
        has_branches = self.item.value.find(exp.Case, exp.If) is not None
        chooses = self.role in (Role.LOOKUP, Role.TEST) or has_branches
        return chooses or self.copy.is_filtered or self.copy.is_grouped

    @property
    def answers(self) -> list[exp.Expr]:
        """The expressions among which the new value is chosen."""
        return list(_branches(self.item.value))


@dataclass(frozen=True)
class _Source:
    """An old column, and the mention of its table through which a statement reads it."""

    mention: exp.Table
    table: str
    column: str


class FlowReader:
    """The flows of one INSERT or UPDATE."""

    def __init__(self, statement: Statement, copy: Copy, lineage: Lineage) -> None:
        self._statement, self._copy, self._lineage = statement, copy, lineage

    def flows(self) -> Iterator[Flow]:
        items = self._copy.items
        if len(items) == 1 and items[0].value.is_star:
            yield from self._flows_of_star(items[0])
            return
        conditions = self._columns_in_conditions()
        for position, item in enumerate(items):
            for column in [*item.value.find_all(exp.Column), *conditions]:
                source = self._source(column)
                role = self._role(column, source, item) if source else None
                if source and role:
                    yield self._flow(source, role, item, self._target(position))

    def _flows_of_star(self, item: Item) -> Iterator[Flow]:
        table = self._lineage.table_named(self._copy.source)
        if table is None:
            return
        names = [fact.columns[0] for fact in self._lineage.before if (fact.kind, fact.table) == (Kind.COLUMN, table)]
        links = tuple((name, Target(self._copy.target, position)) for position, name in enumerate(names))
        is_same_row = self._rebuilds(table)
        for name, target in links:
            yield Flow(table, name, Role.COPY, target, self._statement, self._copy, item, is_same_row, links)

    def _flow(self, source: _Source, role: Role, item: Item, target: Target) -> Flow:
        is_same_row = self._is_same_row(source)
        return Flow(
            source.table,
            source.column,
            role,
            target,
            self._statement,
            self._copy,
            item,
            is_same_row,
            links=() if is_same_row else tuple(self._links(source, item)),
            picks_rows=self._picks_rows(source),
            filters=tuple(self._filters(source)),
        )

    def _target(self, position: int) -> Target:
        return Target(self._copy.target, self._copy.items[position].target or position)

    def _source(self, column: exp.Expr) -> _Source | None:
        if not isinstance(column, exp.Column):
            return None
        for mention in tables_of(column):
            table = self._lineage.table_named(path_of(mention))
            if table and (name := self._lineage.column_named(table, column.name)):
                return _Source(mention, table, name)
        return None

    def _columns_in_conditions(self) -> list[exp.Column]:
        query = self._copy.query
        clauses = [query.args.get("where"), *(query.args.get("joins") or ())]
        return [column for clause in clauses if clause for column in clause.find_all(exp.Column)]

    def _role(self, column: exp.Column, source: _Source, item: Item) -> Role | None:
        """None where this use of the column has no bearing on the item."""
        if column is plain_column(item.value):
            return Role.COPY
        if self._is_looked_up(column, source, item):
            return Role.LOOKUP
        steps = _steps_up(column, item.value)
        if steps is None:
            # The conditions of any other statement choose rows to add, or rows of another table.
            is_own_update = not self._copy.is_insert and self._is_same_row(source)
            return Role.TEST if is_own_update and not _is_null_test(column) else None
        if any(map(_is_condition, steps)):
            return Role.TEST if self._is_same_row(source) else None
        joins_text = any(isinstance(step.parent, _JOINS_TEXT) for step in steps)
        return Role.PART if joins_text and all(map(_keeps_text, steps)) else Role.INPUT

    def _is_looked_up(self, column: exp.Column, source: _Source, item: Item) -> bool:
        """Whether the column is set equal to another, to find the row from which the item is taken."""
        taken = plain_column(item.value)
        equality = column.find_ancestor(exp.Predicate)
        if taken is None or not isinstance(equality, exp.EQ) or isinstance(equality.parent, exp.Update):
            return False
        if not (equality.this.find(exp.Column) and equality.expression.find(exp.Column)):
            return False
        is_first_table = source.mention is self._first_table()
        is_taken_from_elsewhere = all(mention is not source.mention for mention in tables_of(taken)[:1])
        return is_first_table and is_taken_from_elsewhere

    def _first_table(self) -> exp.Expr | None:
        """The table of which the statement writes each row once."""
        start = self._copy.query.args.get("from_") if self._copy.is_insert else self._copy.query
        return start.this if start else None

    def _is_same_row(self, source: _Source) -> bool:
        stays_in_table = not self._copy.is_insert or self._rebuilds(source.table)
        return stays_in_table and source.mention is self._first_table()

    def _rebuilds(self, table: str) -> bool:
        return table in self._lineage.rebuilt and self._lineage.table_named(self._copy.target) == table

    def _picks_rows(self, source: _Source) -> bool:
        tested = (column for column in self._columns_in_conditions() if not _is_null_test(column))
        return any(self._source(column) == source for column in tested)

    def _filters(self, source: _Source) -> Iterator[exp.Expr]:
        for condition in _conditions(self._copy):
            sources = map(self._source, condition.find_all(exp.Column))
            is_of_own_row = all(each and each.mention is source.mention for each in sources)
            if is_of_own_row and not any(map(_may_differ_next_time, condition.walk())):
                yield condition

    def _links(self, source: _Source, item: Item) -> Iterator[tuple[str, Target]]:
        if self._copy.is_insert:
            return self._copied_along(source)
        return self._joined_by(source, item)

    def _copied_along(self, source: _Source) -> Iterator[tuple[str, Target]]:
        # One row then stands for a group, and the other rows' values are not beside their own keys.
        if any(groupings_in(self._copy.query.root())):
            return
        for position, item in enumerate(self._copy.items):
            other = self._source(item.value.unalias())
            if other and other.mention is source.mention:
                yield other.column, self._target(position)

    def _joined_by(self, source: _Source, item: Item) -> Iterator[tuple[str, Target]]:
        for clause in filter(None, [item.value, self._copy.query.args.get("where")]):
            for equality in clause.find_all(exp.EQ):
                if equality.find_ancestor(exp.Or, exp.Not):
                    continue
                sides = (equality.this, equality.expression)
                for own, other in (sides, sides[::-1]):
                    linked = self._source(own)
                    if linked and linked.mention is source.mention and self._is_of_updated_table(other):
                        yield linked.column, Target(self._copy.target, other.name)

    def _is_of_updated_table(self, column: exp.Expr) -> bool:
        if not isinstance(column, exp.Column):
            return False
        source = self._source(column)
        mentions = [source.mention] if source else tables_of(column)
        return any(mention is self._first_table() for mention in mentions)


def only_fills_gaps(copy: Copy, item: Item) -> bool:
    """Whether an UPDATE leaves alone each value that the item's column has, and writes only where that is NULL."""

    def is_target(node: exp.Expr) -> bool:
        return isinstance(node, exp.Column) and node.name.lower() == item.target.lower()

    if isinstance(item.value, exp.Coalesce) and is_target(item.value.this):
        return True
    null_tests = (test for test in _conditions(copy) if isinstance(test, exp.Is) and not test.args.get("negate"))
    return any(is_target(test.this) and _is_null_test(test.this) for test in null_tests)


def _conditions(copy: Copy) -> list[exp.Expr]:
    """The parts of its WHERE that a row must all meet."""
    where = copy.query.args.get("where")
    if where is None:
        return []
    condition = where.this.unnest()
    return list(condition.flatten()) if isinstance(condition, exp.And) else [condition]


def _may_differ_next_time(node: exp.Expr) -> bool:
    """A call or a subquery may give another answer, and a division may fail without the condition that guards it."""
    is_call = isinstance(node, exp.Func) and not isinstance(node, exp.Connector)
    return is_call or isinstance(node, exp.Query | exp.Placeholder | exp.Parameter | exp.Div)


def _steps_up(node: exp.Expr, top: exp.Expr) -> list[exp.Expr] | None:
    """The node and each one around it, short of `top`. None where it is not inside `top`."""
    steps = []
    while node is not top:
        if node.parent is None:
            return None
        steps.append(node)
        node = node.parent
    return steps


def _is_condition(node: exp.Expr) -> bool:
    """Whether the expression around the node only tests it."""
    if isinstance(node.parent, exp.Case | exp.If):
        return node.arg_key == "this"
    return isinstance(node.parent, exp.Predicate | exp.Connector | exp.Not | exp.Where)


def _keeps_text(node: exp.Expr) -> bool:
    """Whether the expression around the node is meant to hold its text."""
    if isinstance(node.parent, _JOINS_TEXT):
        return True
    # A trim of other characters than spaces takes something away.
    if isinstance(node.parent, exp.Trim) and node.parent.expression:
        return False
    return isinstance(node.parent, _KEEPS_FIRST_ARGUMENT) and node.arg_key == "this"


def _is_null_test(column: exp.Expr) -> bool:
    return isinstance(column.parent, exp.Is) and isinstance(column.parent.expression, exp.Null)


def _branches(value: exp.Expr) -> Iterator[exp.Expr]:
    if isinstance(value, exp.Case):
        inner = [*value.args["ifs"], value.args.get("default")]
    elif isinstance(value, exp.If):
        inner = [value.args.get("true"), value.args.get("false")]
    elif isinstance(value, exp.Paren | exp.Alias | exp.Cast):
        inner = [value.this]
    else:
        yield value
        return
    for branch in filter(None, inner):
        yield from _branches(branch)
