"""How a query brings rows together: by which keys it joins and groups them, and which rows it looks at.

The search for slips uses this to aim its damage at a row that the query sees, and at that row's partners.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from gameable._analysis.conditions import Weight, weight
from gameable._analysis.lineage import Lineage
from hypothesis_ddl.edits.conditions import conjuncts
from hypothesis_ddl.profile.facts import Place
from hypothesis_ddl.schema.model import Schema

_NEEDS_OTHER_ROWS = (exp.AggFunc, exp.Window, exp.Query)
_READS_JSON = (exp.JSONExtract, exp.JSONExtractScalar, exp.JSONBExtract, exp.JSONBExtractScalar)


@dataclass(frozen=True)
class Terms:
    """Expressions over the columns of one stored table, as SQL that needs no alias."""

    table: str
    sql: tuple[str, ...]
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Match:
    """A row of one table is the partner of the rows of another in which these terms are equal."""

    own: Terms
    other: Terms
    joined: bool
    """By a JOIN, and not by a subquery."""


class Layout:
    """What one query does with the rows of the stored tables. It is a guide, and may leave things out."""

    def __init__(self, lineage: Lineage, schema: Schema) -> None:
        self._lineage = lineage
        self._schema = schema

    @cached_property
    def matches(self) -> list[Match]:
        """Each join, correlation and `IN (SELECT …)`, once from either side."""
        found = []
        for equalities in self._equalities():
            by_tables: dict[tuple[str, str], list[tuple[Terms, Terms]]] = defaultdict(list)
            for left, right in equalities:
                sides = [terms for side in (left, right) if (terms := self._terms(side))]
                if len(sides) == 2:
                    one, other = sorted(sides, key=lambda terms: terms.table)
                    by_tables[one.table, other.table].append((one, other))
            for pairs in by_tables.values():
                one, other = (_together(side) for side in zip(*pairs, strict=True))
                test = equalities[0][0].parent
                select = None if test is None or isinstance(test, exp.In) else test.parent_select
                joined = bool(select and select.args.get("joins"))
                found += [Match(one, other, joined), Match(other, one, joined)]
        return list(dict.fromkeys(found))

    @cached_property
    def groups(self) -> list[Terms]:
        """The keys by which it groups a table's rows, or looks them up as another row's partners."""
        found = [match.own for match in self.matches]
        for node in self._lineage.tree.find_all(exp.Group, exp.Window):
            keys = node.expressions or node.args.get("partition_by") or []
            by_table = defaultdict(list)
            for terms in filter(None, map(self._terms, keys)):
                by_table[terms.table].append(terms)
            found += map(_together, by_table.values())
        return list(dict.fromkeys(found))

    @cached_property
    def filters(self) -> list[Terms]:
        """Its conditions on the rows of one table, whether they pick rows or judge them."""
        found: list[Terms] = []
        for clause in self._lineage.tree.find_all(exp.Where, exp.Join, exp.If, bfs=False):
            condition = clause.args.get("on") if isinstance(clause, exp.Join) else clause.this
            if condition is not None:
                found += filter(None, map(self._terms, conjuncts(condition)))
        return list(dict.fromkeys(found))

    @cached_property
    def picks(self) -> list[Terms]:
        """The conditions such as `kind = 'refund'` that every row must meet to count at all."""
        names = [table.name.lower() for table in self._lineage.tree.find_all(exp.Table)]
        if len(set(names)) < len(names):
            # What is read twice may be read once without the condition.
            return []
        conditions: list[exp.Expr] = []
        for select in self._lineage.tree.find_all(exp.Select):
            if where := select.args.get("where"):
                conditions += conjuncts(where.this)
            for join in select.args.get("joins") or ():
                # An outer join also keeps the rows that fail its condition.
                if not join.side and join.args.get("on"):
                    conditions += conjuncts(join.args["on"])
        categories = [each for each in conditions if weight(self._lineage, each) is Weight.CATEGORY]
        return list(filter(None, map(self._terms, categories)))

    @cached_property
    def tests(self) -> list[Terms]:
        """Each comparison that needs only one row of one table, wherever it stands."""
        found = map(self._terms, self._lineage.tree.find_all(exp.Predicate, bfs=False))
        return list(dict.fromkeys(filter(None, found)))

    @cached_property
    def compared_tables(self) -> set[frozenset[str]]:
        """The pairs of tables whose values it sets against each other, beyond matching their keys."""
        keys = {id(left.parent) for equalities in self._equalities() for left, _ in equalities}
        pairs = set()
        for test in self._lineage.tree.find_all(exp.Predicate):
            if id(test) not in keys:
                tables = self._tables_behind(test)
                pairs |= {frozenset((one, other)) for one in tables for other in tables if one != other}
        return pairs

    @cached_property
    def divisors(self) -> set[Place]:
        return self._lineage.places(*(division.right for division in self._lineage.tree.find_all(exp.Div)))

    @cached_property
    def json_paths(self) -> dict[Place, list[tuple[str, ...]]]:
        """For each column that it reads as JSON, the keys that lead to the values that it looks at."""
        paths = defaultdict(list)
        for node in self._lineage.tree.find_all(*_READS_JSON):
            keys: list[str] = []
            source: exp.Expr = node
            while isinstance(source, _READS_JSON):
                keys[:0] = [key.name for key in source.expression.find_all(exp.JSONPathKey, exp.Literal)]
                source = source.this.unnest()
            for place in self._lineage.places(source):
                paths[place].append(tuple(keys))
        return dict(paths)

    @cached_property
    def neighbours(self) -> list[tuple[Place, Terms]]:
        """Each column that it compares with the row before or after, and the order in which rows are neighbours."""
        found = []
        for call in self._lineage.tree.find_all(exp.Lag, exp.Lead):
            window, place = call.parent, self._lineage.place(call.this)
            if isinstance(window, exp.Window) and place and window.args.get("order"):
                sort_keys = [ordered.this for ordered in window.args["order"].expressions]
                keys = map(self._terms, [*(window.args.get("partition_by") or []), *sort_keys])
                if own := [terms for terms in keys if terms and terms.table == place[0]]:
                    found.append((place, _together(own)))
        return found

    def _equalities(self) -> Iterator[list[tuple[exp.Expr, exp.Expr]]]:
        """The pairs of values that must be equal for two rows to match, clause by clause."""
        for node in self._lineage.tree.find_all(exp.Join, exp.Where, exp.In, bfs=False):
            if isinstance(node, exp.In):
                listed = node.args["query"].unnest() if node.args.get("query") else None
                if isinstance(listed, exp.Select):
                    yield [(node.this, listed.selects[0])]
            elif condition := node.args.get("on") if isinstance(node, exp.Join) else node.this:
                equal = (part for part in conjuncts(condition) if isinstance(part, exp.EQ | exp.NullSafeEQ))
                yield [(part.left, part.right) for part in equal]

    def _tables_behind(self, node: exp.Expr) -> set[str]:
        """The tables whose values an expression is computed from, or whose rows it counts."""
        tables = {table for table, _ in self._lineage.places(node)}
        for each in self._lineage.walk(node):
            if isinstance(each, exp.Count) and each.parent_select:
                tables |= {source for source in self._lineage.sources(each.parent_select) if isinstance(source, str)}
        return tables

    def _terms(self, node: exp.Expr) -> Terms | None:
        """The expression in terms of one row of one stored table. None if it needs more, or no column at all."""
        places = self._lineage.places(node)
        tables = {table for table, _ in places}
        table = self._schema.table(next(iter(tables))) if len(tables) == 1 else None
        if table is None or any(isinstance(each, _NEEDS_OTHER_ROWS) for each in self._lineage.walk(node)):
            return None
        refs = {column.name: column.ref for column in table.columns}
        spelled = self._with_refs(node, refs, depth=0)
        if spelled is None:
            return None
        columns = tuple(name for name in refs if (table.name, name) in places)
        return Terms(table.name, (spelled.sql(self._lineage.dialect, comments=False),), columns)

    def _with_refs(self, node: exp.Expr, refs: dict[str, str], depth: int) -> exp.Expr | None:
        """A copy of the expression in which each column is spelled out down to the table's own."""
        node = self._lineage.resolve(node)
        if place := self._lineage.place(node):
            return exp.var(refs[place[1]]) if place[1] in refs else None
        # A column that is still left comes from a UNION, a function or a recursion.
        if isinstance(node, exp.Column) or depth > len(refs):
            return None
        copy = exp.paren(node, copy=True)
        for original, copied in zip(list(node.find_all(exp.Column)), list(copy.find_all(exp.Column)), strict=True):
            spelled = self._with_refs(original, refs, depth + 1)
            if spelled is None:
                return None
            copied.replace(spelled)
        return copy


def _together(parts: Sequence[Terms]) -> Terms:
    sql = tuple(term for part in parts for term in part.sql)
    columns = dict.fromkeys(name for part in parts for name in part.columns)
    return Terms(parts[0].table, sql, tuple(columns))
