"""How a model's rows and numbers come from one of its parents, as far as its SQL shows that."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sqlglot import exp

from gameable._analysis import Lineage
from gameable._dbt.pipeline import DbtNode
from gameable._dbt.study import PipelineStudy
from gameable._dbt.templates.varying import Varies, is_mark, marked_as_built
from hypothesis_ddl.profile.facts import Place
from hypothesis_ddl.schema.expressions import conjuncts
from hypothesis_ddl.schema.model import Column, Family, Schema, Table

_CHOOSE_ROWS = ("having", "qualify", "limit", "offset", "laterals", "sample", "pivots")
_NOT_OF_ONE_ROW = (exp.Query, exp.Window, exp.Rand, exp.CurrentDate, exp.CurrentTimestamp, exp.Star)


@dataclass(frozen=True)
class RowSource:
    """A query has one row for each row of `parent` that meets the filters, or for each group of those."""

    parent: DbtNode
    filters: tuple[str, ...] = ()
    per: tuple[str, ...] = ()
    """What it groups by, as SQL on the parent. Empty where it does not, and `?` where that is not the parent's."""

    @property
    def only(self) -> str:
        return " and ".join(self.filters)


@dataclass(frozen=True)
class Measure:
    """How a number column is computed from a parent's rows."""

    rows: RowSource
    addend: str = ""
    """What adds up, over the parent's rows, to the column's total."""
    aggregate: str = ""
    """What gives the column's value for one group."""


def parentage_of(study: PipelineStudy, node: DbtNode) -> Parentage | None:
    """What holds of a model in every run of dbt. None where another run may build quite another query."""
    try:
        sql = marked_as_built(study.pipeline, node, study.dialect.sqlglot)
    except Varies:
        return None
    return Parentage(study, node, sql)


class Parentage:
    def __init__(self, study: PipelineStudy, node: DbtNode, sql: str) -> None:
        """`sql` is the model's, with its varying values marked. Nothing is said of what depends on one of those."""
        self._dialect = study.dialect
        parents = [study.pipeline.nodes[id] for id in node.parents if id in study.built]
        self._parents = {f"{study.pipeline.schema_of(each)}.{each.alias}": each for each in parents}
        tables = (
            Table(
                name,
                name,
                "",
                tuple(Column(c.name, c.name, c.type, Family.OTHER) for c in study.built[each.id].columns),
            )
            for name, each in self._parents.items()
        )
        schema = Schema(study.pipeline.dialect, tuple(tables))
        self._lineage = Lineage(study.pipeline.local(sql), schema, through_views=False)
        self._outputs = {column.name: column for column in self._lineage.outputs}

    def rows(self) -> RowSource | None:
        """The parent that decides which rows the model has, where there is one."""
        rows = self._rows_of(self._lineage.tree)
        return rows if rows and "?" not in rows.per else None

    def groups_by(self, column: str) -> bool:
        """Whether the model has one row for each value of this column."""
        rows, output = self.rows(), self._outputs.get(column.lower())
        return bool(rows and output and rows.per == (self._sql_on(rows.parent, output),))

    def joins(self, column: str, rows: RowSource) -> bool:
        """Whether this column of the model is the group's key, or is joined to that."""
        lineage, output = self._lineage, self._outputs.get(column.lower())
        if output is None:
            return False
        own: set[Place] = lineage.places(output)
        partners = [
            other
            for equal in lineage.tree.find_all(exp.EQ)
            if equal.find_ancestor(exp.Join)
            for one, other in ((equal.left, equal.right), (equal.right, equal.left))
            if lineage.place(one) in own
        ]
        return any(self._sql_on(rows.parent, each) == rows.per[0] for each in (output, *partners))

    def measure(self, column: str) -> Measure | None:
        output = self._outputs.get(column.lower())
        if output is None:
            return None
        value = self._bare(output)
        if isinstance(value, exp.AggFunc):
            rows = self._rows_of(value.parent_select) if value.parent_select else None
            if rows is None or not rows.per:
                return None
            counts_rows = isinstance(value, exp.Count) and isinstance(value.this, exp.Star)
            aggregate = "count(*)" if counts_rows else self._sql_on(rows.parent, value, aggregate=True)
            adds = isinstance(value, exp.Sum) and not isinstance(value.this, exp.Distinct)
            addend = "1" if counts_rows else self._sql_on(rows.parent, value.this) if adds else ""
            if not aggregate:
                return None
            return Measure(replace(rows, per=()) if "?" in rows.per else rows, addend, aggregate)
        rows = self.rows()
        addend = self._sql_on(rows.parent, output) if rows and not rows.per else ""
        return Measure(rows, addend) if rows and addend else None

    def _rows_of_source(self, source: str | exp.Expr) -> RowSource | None:
        return RowSource(self._parents[source]) if isinstance(source, str) else self._rows_of(source)

    def _bare(self, node: exp.Expr) -> exp.Expr:
        """The expression inside any casts, and any COALESCE with zero."""
        node = self._lineage.resolve(node)
        is_zeroed = isinstance(node, exp.Coalesce) and [each.name for each in node.expressions] in (["0"], ["0.0"])
        return self._bare(node.this) if is_zeroed or isinstance(node, exp.Cast) else node

    def _rows_of(self, query: exp.Expr) -> RowSource | None:
        """Follow the FROM clauses down to a parent.

        Only a left join keeps the rows. Any other may drop some tomorrow, although it drops none today.
        """
        joins = query.args.get("joins") or ()
        if not isinstance(query, exp.Select) or any(query.args.get(key) for key in _CHOOSE_ROWS):
            return None
        if any(join.side != "LEFT" or join.kind not in ("", "OUTER") or not join.args.get("on") for join in joins):
            return None
        first = next(self._lineage.sources(query), None) if isinstance(query.args.get("from_"), exp.From) else None
        rows = self._rows_of_source(first) if first is not None else None
        if not rows:
            return None
        where, group, distinct = (query.args.get(key) for key in ("where", "group", "distinct"))
        filters = [self._sql_on(rows.parent, part, nested=True) for part in conjuncts(where.this)] if where else []
        keys = group.expressions if group else query.selects if distinct else []
        aggregates = (each for each in query.find_all(exp.AggFunc) if each.parent_select is query)
        is_grouped = group or distinct or any(not each.find_ancestor(exp.Window) for each in aggregates)
        if not all(filters) or (is_grouped and (rows.per or not keys)) or (distinct and distinct.args.get("on")):
            return None
        per = tuple(self._sql_on(rows.parent, key) or "?" for key in keys)
        return RowSource(rows.parent, (*rows.filters, *filters), per or rows.per)

    def _sql_on(self, parent: DbtNode, node: exp.Expr, *, aggregate: bool = False, nested: bool = False) -> str:
        """The expression as SQL on that parent's columns, or empty where it needs more than one of its rows."""
        inlined = self._inlined(parent, node)
        if inlined is None or not inlined.find(exp.Column) or len(list(inlined.find_all(exp.AggFunc))) != aggregate:
            return ""
        inlined = exp.Paren(this=inlined) if nested and isinstance(inlined, exp.Or) else inlined
        return inlined.sql(self._dialect.sqlglot, normalize_functions="lower", comments=False)

    def _inlined(self, parent: DbtNode, node: exp.Expr) -> exp.Expr | None:
        """A copy of the expression in which each alias is replaced by what it stands for."""
        resolved = self._lineage.resolve(node)
        if isinstance(resolved, exp.Column):
            table, name = self._lineage.place(resolved) or ("", "")
            is_own = self._parents.get(table) is parent and name
            return exp.column(name, quoted=self._dialect.identifier(name) != name) if is_own else None
        if isinstance(resolved, _NOT_OF_ONE_ROW) or is_mark(resolved):
            return None
        copy = resolved.copy()
        for original, twin in list(zip(resolved.iter_expressions(), copy.iter_expressions(), strict=True)):
            if (child := self._inlined(parent, original)) is None:
                return None
            was_wrapped = self._lineage.resolve(original) is not original
            may_bind_tighter = isinstance(child, exp.Binary) and isinstance(
                copy, exp.Binary | exp.Unary | exp.Predicate
            )
            twin.replace(exp.Paren(this=child) if was_wrapped and may_bind_tighter else child)
        return copy
