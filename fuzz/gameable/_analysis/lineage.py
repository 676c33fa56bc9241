"""Where each column of a query comes from, through aliases, subqueries, CTEs and views."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import suppress

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.facts import Place
from hypothesis_ddl.schema.model import Schema, Table, View

logging.getLogger("sqlglot").setLevel(logging.ERROR)


class Lineage:
    """One query as a tree in which every column is traced to the schema.

    In `tree`, views are inlined, names are in lower case, and `*`, `USING` and `GROUP BY 1` are spelled out. It is for
    reading, not for writing back as SQL. SQL that sqlglot cannot parse gives a tree that is no `exp.Query`.
    """

    def __init__(self, sql: str, schema: Schema, *, through_views: bool = True) -> None:
        self.dialect = dialect_named(schema.dialect).sqlglot
        self.texts = [sql]
        """The query, and the SQL of each view that was inlined."""
        self._through_views = through_views
        relations: tuple[Table | View, ...] = (*schema.tables, *schema.views)
        self._known = {each.name.lower(): each for each in relations}
        self._relations: dict[str, Table | View] = {}
        self._definitions: dict[int, list[exp.Expr]] = {}
        self._places: dict[int, Place] = {}
        self.tree = self._parse(sql)
        with suppress(SqlglotError, RecursionError):
            self._bind_all()
        query = self.tree if isinstance(self.tree, exp.Query) else exp.Select()
        self.outputs = [exp.column(name) for name in (each.output_name or "_" for each in query.selects)]
        """A column node for each column of the result, to pass to the methods below."""
        self._definitions |= {id(column): _projections(query, at) for at, column in enumerate(self.outputs)}

    def definitions(self, node: exp.Expr) -> list[exp.Expr]:
        """The expressions that a derived column stands for, one for each branch of a UNION; or a CTE's query."""
        return self._definitions.get(id(node), [])

    def resolve(self, node: exp.Expr) -> exp.Expr:
        """The expression behind any parentheses, aliases, derived columns and scalar subqueries."""
        # A recursive CTE could lead round in a circle.
        for _ in range(len(self._definitions) + 100):
            if isinstance(node, exp.Paren | exp.Alias | exp.Subquery):
                node = node.this
                continue
            inner = node.selects if isinstance(node, exp.Select) else self.definitions(node)
            if len(inner) != 1:
                break
            node = inner[0]
        return node

    def place(self, node: exp.Expr) -> Place | None:
        """The table's column of which this expression is an unchanged copy."""
        return self._places.get(id(self.resolve(node)))

    def places(self, *nodes: exp.Expr) -> set[Place]:
        """The tables' columns from which the values of these expressions are computed."""
        return {self._places[id(each)] for each in self.walk(*nodes) if id(each) in self._places}

    def sources(self, select: exp.Expr) -> Iterator[str | exp.Expr]:
        """What a SELECT has in its FROM and JOINs: the name of a table in the schema, or a query."""
        for clause in select.iter_expressions():
            source = clause.this if isinstance(clause, exp.From | exp.Join) else None
            if isinstance(source, exp.Subquery):
                yield source.unnest()
            elif isinstance(source, exp.Table):
                known = self._relations.get(source.name)
                yield from [known.name] if known else self.definitions(source)

    def walk(self, *roots: exp.Expr, rows: bool = False) -> Iterator[exp.Expr]:
        """Each node on which the roots' values depend. With `rows`, also those that choose, group and order rows.

        A column that a subquery selects and nothing uses is left out.
        """
        waiting, seen = list(roots[::-1]), set()
        while waiting:
            node = waiting.pop()
            if id(node) not in seen:
                seen.add(id(node))
                yield node
                children = [child for child in node.iter_expressions() if _is_followed(node, child, rows)]
                waiting += [*children, *self.definitions(node)][::-1]

    def _parse(self, sql: str) -> exp.Expr:
        """The first statement, or a view's query, with views inlined and each table under a name that no CTE has."""
        try:
            tree = next(filter(None, sqlglot.parse(sql, read=self.dialect)), exp.Null())
            for name in tree.find_all(exp.Identifier):
                name.set("this", name.name.lower())
            for column in tree.find_all(exp.Column):
                column.set("db", None)
                column.set("catalog", None)
            query = tree.expression if isinstance(tree, exp.Create) else tree
            if isinstance(query, exp.Query):
                self._replace_relations(query.unnest())
        except (SqlglotError, RecursionError):
            return exp.Null()
        return tree.unnest()

    def _replace_relations(self, query: exp.Expr) -> None:
        for scope in traverse_scope(query):
            for table in scope.tables:
                # Any other source of that name is a CTE.
                if table.db or isinstance(scope.sources.get(table.alias_or_name), exp.Table):
                    self._replace(table)

    def _relation_named(self, table: exp.Table) -> Table | View | None:
        """The table or view that a name means. One without a schema may be in any."""
        known = self._known.get(f"{table.db}.{table.name}") or self._known.get(table.name)
        if known or table.db:
            return known
        return next((each for name, each in self._known.items() if name.endswith(f".{table.name}")), None)

    def _replace(self, table: exp.Table) -> None:
        """Put a view's query in place of its name, or give a table a name of ours."""
        known = self._relation_named(table)
        if known is None:
            return
        alias = table.args.get("alias") or exp.TableAlias(this=table.this.copy())
        if isinstance(known, View) and self._through_views and not known.materialized:
            self.texts.append(known.sql)
            view = self._parse(known.sql)
            for node in view.walk():
                node.meta.pop("start", None)  # It is no place in the query's own text.
            if isinstance(view, exp.Create) and isinstance(view.expression, exp.Query):
                alias.set("columns", alias.columns or [exp.to_identifier(each.name) for each in view.this.expressions])
                table.replace(exp.Subquery(this=view.expression.unnest(), alias=alias))
                return
        name = f"_relation_{len(self._relations)}"
        self._relations[name] = known
        renamed = exp.to_identifier(name)
        renamed.meta.update(table.this.meta)
        for key, value in {"this": renamed, "db": None, "catalog": None, "alias": alias}.items():
            table.set(key, value)

    def _bind_all(self) -> None:
        if not isinstance(self.tree, exp.Query):
            return
        # sqlglot needs each table's columns to spell out a `*`. Their types do not matter.
        columns: dict[str, object] = {}
        for name, known in self._relations.items():
            if isinstance(known, Table) and known.columns:
                names = (exp.to_identifier(column.name.lower(), quoted=True) for column in known.columns)
                columns[name] = {each.sql(self.dialect): "text" for each in names}
        # Where sqlglot gives up halfway, the columns that it has qualified are still worth tracing.
        with suppress(SqlglotError):
            qualify(
                self.tree,
                dialect=self.dialect,
                schema=columns,
                allow_partial_qualification=True,
                validate_qualify_columns=False,
            )
        for scope in traverse_scope(self.tree):
            for table in scope.tables:
                if isinstance(source := scope.sources.get(table.alias_or_name), Scope):
                    self._definitions[id(table)] = [source.expression]
            for column in scope.find_all(exp.Column):
                self._bind(column, scope)

    def _bind(self, column: exp.Column, scope: Scope) -> None:
        source = _source_of(column, scope)
        if isinstance(source, exp.Table) and (known := self._relations.get(source.name)):
            self._places[id(column)] = known.name, _spelled(known, column.name)
        elif isinstance(source, exp.Table):
            self._definitions[id(column)] = [source.this] if isinstance(source.this, exp.Func) else []
        elif source is not None:
            query = source.expression.this if isinstance(source.expression, exp.Lateral) else source.expression
            if not isinstance(query, exp.Query):
                self._definitions[id(column)] = [query]
            elif column.name in query.named_selects:
                self._definitions[id(column)] = _projections(query, query.named_selects.index(column.name))


def _source_of(column: exp.Column, scope: Scope) -> exp.Table | Scope | None:
    """The table or subquery that a column belongs to. For an alias in ORDER BY, that is its own SELECT."""
    if column.table:
        outer: Scope | None = scope
        while outer and column.table not in outer.sources:
            outer = outer.parent
        return outer.sources[column.table] if outer else None
    may_be_alias = isinstance(column.find_ancestor(exp.Order, exp.Distinct, exp.Query), exp.Order | exp.Distinct)
    if may_be_alias and isinstance(scope.expression, exp.Query) and column.name in scope.expression.named_selects:
        return scope
    sources = [source for _, source in scope.selected_sources.values()]
    return sources[0] if len(sources) == 1 else None


def _spelled(relation: Table | View, name: str) -> str:
    """A column's name as the schema spells it. One that the table lacks is its implicit row id."""
    if isinstance(relation, View):
        return name
    for column in relation.columns:
        if column.name.lower() == name:
            return column.name
    return next((column.name for column in relation.columns if column.serial), "")


def _projections(query: exp.Expr, position: int) -> list[exp.Expr]:
    query = query.unnest()
    if isinstance(query, exp.SetOperation):
        return _projections(query.left, position) + _projections(query.right, position)
    return list(query.expressions[position : position + 1])


def _is_followed(node: exp.Expr, child: exp.Expr, rows: bool) -> bool:
    if isinstance(child, exp.With):
        return False
    if not isinstance(node, exp.Select):
        return True
    if child.arg_key == "expressions":
        return not _is_source(node)
    return rows


def _is_source(query: exp.Expr) -> bool:
    """Whether a query's columns matter only where something else refers to them."""
    parent = query.parent
    if query.args.get("distinct"):
        return False
    if isinstance(parent, exp.Subquery | exp.Union):
        return _is_source(parent)
    return parent is None or (
        query.arg_key == "this" and isinstance(parent, exp.From | exp.Join | exp.CTE | exp.Exists)
    )
