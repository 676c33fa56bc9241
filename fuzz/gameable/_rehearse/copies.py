"""Reads from a statement's tree which columns it copies where, and which rows it leaves out on the way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from gameable._rehearse.statements import Path, Statement, path_of

_CONVERSIONS = (exp.Cast, exp.Paren, exp.Alias, exp.Substring, exp.Left, exp.Round, exp.Trunc, exp.Collate)
"""A copy through one of these means to keep the value, so any change is a loss."""
MEMBERS = (exp.JSONExtract, exp.JSONExtractScalar, exp.JSONBExtract, exp.JSONBExtractScalar)
"""These read one member of a document."""


@dataclass(frozen=True)
class Item:
    """One value that a statement writes."""

    target: str
    """The column that gets it. Empty where only its position says so."""
    value: exp.Expr
    column: str = ""
    """The column of which it is a plain copy. Empty where it is computed."""
    sources: tuple[Path, ...] = ()
    """The tables to which that column may belong, the nearest first."""


@dataclass(frozen=True)
class Copy:
    """An INSERT from a query, a CREATE TABLE AS, or an UPDATE."""

    target: Path
    source: Path
    """The first table that it reads."""
    query: exp.Expr
    """The SELECT that gives its rows, or the UPDATE."""
    items: tuple[Item, ...]
    is_insert: bool
    is_filtered: bool
    """A condition picks its rows by their values, and does more than join tables or leave out NULLs."""
    is_grouped: bool = False

    def renames(self, old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
        """For each old column, in lower case, that it copies under a name that is new: that name."""
        is_whole = any(item.value.is_star for item in self.items[:1])
        sources = list(old) if is_whole else [item.column for item in self.items]
        listed = not is_whole and all(item.target for item in self.items)
        targets = [item.target for item in self.items] if listed else new
        had, has = {name.lower() for name in old}, {name.lower(): name for name in new}
        found = {}
        for source, target in zip(sources, targets, strict=False):
            if source.lower() in had - has.keys() and target.lower() in has.keys() - had:
                found[source.lower()] = has[target.lower()]
        return found


def copies_in(statement: Statement) -> Iterator[Copy]:
    for tree in statement.trees:
        if not tree:
            continue
        for node in tree.find_all(exp.Insert, exp.Create, exp.Update):
            if isinstance(node, exp.Update):
                yield from _update(node)
            else:
                yield from _insert(node)


def plain_column(value: exp.Expr) -> exp.Column | None:
    """The column that an expression is, perhaps converted or looked up by a subquery."""
    while isinstance(value, (*_CONVERSIONS, exp.Subquery, exp.Select)):
        value = value.expressions[0] if isinstance(value, exp.Select) else value.this
    return value if isinstance(value, exp.Column) and not value.is_star else None


def tables_around(node: exp.Expr) -> list[exp.Table]:
    """The tables whose columns an expression can use, the nearest first."""
    found: list[exp.Table] = []
    kinds = (exp.Select, exp.Update, exp.Delete, exp.Merge)
    scope = node.find_ancestor(*kinds)
    while scope:
        own = (table for table in scope.find_all(exp.Table) if table.find_ancestor(*kinds, exp.Insert) is scope)
        found += sorted(own, key=lambda table: table.find_ancestor(exp.Join, *kinds) is not scope)
        scope = scope.find_ancestor(*kinds)
    return [table for table in found if table.name]


def tables_of(column: exp.Column) -> list[exp.Table]:
    """The tables to which a column may belong, the nearest first."""
    tables = tables_around(column)
    if column.table:
        return [table for table in tables if table.alias_or_name.lower() == column.table.lower()]
    return tables


def groupings_in(tree: exp.Expr) -> Iterator[list[exp.Expr]]:
    """The keys of each GROUP BY, PARTITION BY and DISTINCT ON."""
    for node in tree.find_all(exp.Group, exp.Window, exp.Distinct):
        if isinstance(node, exp.Window):
            keys = node.args.get("partition_by")
        elif isinstance(node, exp.Distinct):
            keys = node.args["on"].expressions if node.args.get("on") else []
        else:
            keys = node.expressions
        if keys and all(key.find(exp.Column) for key in keys):
            yield keys


def _insert(node: exp.Expr) -> Iterator[Copy]:
    target, query = node.this, node.expression
    listed = [each.name for each in target.expressions] if isinstance(target, exp.Schema) else []
    table = target.this if isinstance(target, exp.Schema) else target
    if not isinstance(table, exp.Table) or not isinstance(query, exp.Query):
        return
    for select in _selects(query):
        source = _first_table(select, node)
        if source is None:
            continue
        names = listed
        if isinstance(node, exp.Create) and not listed:
            names = [value.alias_or_name for value in select.expressions]
        padded = [*names, *[""] * len(select.expressions)]
        items = tuple(_item(name, value) for name, value in zip(padded, select.expressions, strict=False))
        is_grouped = any(each.args.get("group") or each.args.get("distinct") for each in node.find_all(exp.Select))
        is_grouped = is_grouped or node.find(exp.Window) is not None
        yield Copy(path_of(table), path_of(source), select, items, True, _is_filtered(node), is_grouped)


def _selects(query: exp.Expr) -> Iterator[exp.Select]:
    if isinstance(query, exp.Select):
        yield query
    elif isinstance(query, exp.SetOperation):
        yield from _selects(query.this)
        yield from _selects(query.expression)
    elif isinstance(query, exp.Subquery):
        yield from _selects(query.this)


def _first_table(select: exp.Expr, whole: exp.Expr) -> exp.Table | None:
    """The table that a query starts from, through subqueries and WITH."""
    named = {cte.alias: cte for cte in whole.root().find_all(exp.CTE)}
    start = select.args.get("from_")
    table = start.find(exp.Table) if start else None
    while table is not None and table.name in named:
        table = named.pop(table.name).this.find(exp.Table)
    return table if table is not None and table.name else None


def _update(node: exp.Update) -> Iterator[Copy]:
    if not isinstance(node.this, exp.Table):
        return
    items = []
    for assignment in node.expressions:
        if isinstance(assignment, exp.EQ):
            targets = assignment.this.find_all(exp.Column, bfs=False)
            items += [_item(column.name, assignment.expression) for column in targets]
    yield Copy(path_of(node.this), path_of(node.this), node, tuple(items), False, _is_filtered(node))


def _item(target: str, value: exp.Expr) -> Item:
    column = plain_column(value)
    if column is None:
        return Item(target, value)
    return Item(target, value, column.name, tuple(map(path_of, tables_of(column))))


def _is_filtered(node: exp.Expr) -> bool:
    for where in node.find_all(exp.Where):
        conditions = where.this.flatten() if isinstance(where.this, exp.And) else [where.this]
        for condition in conditions:
            is_join = isinstance(condition, exp.EQ) and all(map(plain_column, (condition.this, condition.expression)))
            tested = condition.this if isinstance(condition, exp.Not) else condition
            if not (is_join or isinstance(tested, exp.Is | exp.Boolean)):
                return True
    return False
