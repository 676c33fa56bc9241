"""Edits of aggregates, DISTINCT and groups."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import TokenType, exp

from hypothesis_ddl.edits.edit import ONLY_A_MEND, Change, Query, edit
from hypothesis_ddl.edits.sources import Sort
from hypothesis_ddl.edits.text import Splice

_OTHER_AGGREGATES: dict[type[exp.Expr], tuple[str, ...]] = {
    exp.Sum: ("max", "avg"),
    exp.Avg: ("sum", "max"),
    exp.Max: ("min", "sum"),
    exp.Min: ("max",),
    exp.Median: ("avg",),
}


@edit("wrong-aggregate", 60, *_OTHER_AGGREGATES, exp.LogicalOr, exp.LogicalAnd)
def wrong_aggregate(query: Query, call: exp.Expr) -> Iterator[Change]:
    """Another aggregate is taken.

    >>> show("wrong-aggregate", "SELECT sum(a) FROM t")
    SELECT max(a) FROM t
    SELECT avg(a) FROM t
    """
    if isinstance(call, exp.LogicalOr | exp.LogicalAnd):
        opposite = exp.LogicalAnd if isinstance(call, exp.LogicalOr) else exp.LogicalOr
        name, _, _ = opposite(this=exp.column("a")).sql(query.dialect).lower().partition("(")
        yield from query.rename_call(call, name)
        return
    may_be_summed = query.sources.sort(call.this) in (Sort.NUMBER, Sort.UNKNOWN)
    for other in _OTHER_AGGREGATES[type(call)]:
        if other != "sum" or may_be_summed or isinstance(call, exp.Avg):
            yield from query.rename_call(call, other)


@edit("every-row", ONLY_A_MEND, exp.Sum, exp.Max, exp.Min)
def every_row(query: Query, call: exp.Expr) -> Iterator[Change]:
    """An aggregate that one row can satisfy is decided by the worst row.

    >>> show("every-row", "SELECT sum(a > 0) > 0, min(b) < 9 FROM t")
    SELECT min(a > 0) > 0, min(b) < 9 FROM t
    SELECT sum(a > 0) > 0, max(b) < 9 FROM t
    """
    yield from query.rename_call(call, "max" if isinstance(call, exp.Min) else "min")


@edit("counted-nulls", 45, exp.Count)
def counted_nulls(query: Query, call: exp.Count) -> Iterator[Change]:
    """Rows are counted in place of values.

    >>> show("counted-nulls", "SELECT count(a) FROM t")
    SELECT count(*) FROM t
    """
    if call.this and not isinstance(call.this, exp.Distinct) and call.this.find(exp.Column):
        yield from query.rewrite(call, "count(*)")


@edit("counted-partners", ONLY_A_MEND, exp.Count)
def counted_partners(query: Query, call: exp.Count) -> Iterator[Change]:
    """After a left join, the partners are counted in place of the rows.

    >>> show("counted-partners", "SELECT count(*) FROM a LEFT JOIN b ON a.k = b.k")
    SELECT count(b.k) FROM a LEFT JOIN b ON a.k = b.k
    """
    select = call.parent_select
    if select is None or isinstance(call.this, exp.Distinct):
        return
    for join in select.args.get("joins") or []:
        if join.side == "LEFT" and join.args.get("on"):
            keys = [key for key in join.args["on"].find_all(exp.Column) if key.table == join.this.alias_or_name]
            for key in keys[:1]:
                yield from query.rewrite(call, "count({1})", key, detail=query.sources.table_behind(join.this))


@edit("lost-distinct", 60, exp.Distinct)
def lost_distinct(query: Query, distinct: exp.Distinct) -> Iterator[Change]:
    """A SELECT or an aggregate loses its DISTINCT.

    >>> show("lost-distinct", "SELECT DISTINCT a FROM t")
    SELECT a FROM t
    """
    holder = distinct.parent
    if holder is None or distinct.args.get("on") or len(distinct.expressions) > 1:
        return
    first = query.of(next(iter(distinct.expressions or holder.expressions), None))
    word = query.keyword_at(first.start, TokenType.DISTINCT) if first else None
    if first and word:
        about = distinct if distinct.expressions else holder
        yield Change(about, (Splice(word.start, first.start, ""),), description="a DISTINCT is lost")


@edit("stray-distinct", 35, exp.Count, exp.Sum, exp.Avg)
def stray_distinct(query: Query, call: exp.Expr) -> Iterator[Change]:
    """An aggregate takes equal values once.

    >>> show("stray-distinct", "SELECT sum(a) FROM t")
    SELECT sum(DISTINCT a) FROM t
    """
    takes_values = call.this and not isinstance(call.this, exp.Distinct) and call.this.find(exp.Column)
    span = query.of(call.this) if takes_values and not isinstance(call.parent, exp.Window) else None
    if span:
        yield Change(call, (span.to(f"DISTINCT {span.text}"),))


@edit("lost-group-key", 30, exp.Group)
def lost_group_key(query: Query, group: exp.Group) -> Iterator[Change]:
    """Rows are no longer grouped by a column that is not selected.

    >>> show("lost-group-key", "SELECT a, count(*) FROM t GROUP BY a, b")
    SELECT a, count(*) FROM t GROUP BY a
    """
    selected = set()
    if group.parent is None:
        return
    for each in group.parent.expressions:
        outside_aggregates = each.walk(prune=lambda node: isinstance(node, exp.AggFunc))
        selected |= {node.name.lower() for node in outside_aggregates if isinstance(node, exp.Column)}
        selected.add(each.alias.lower())
    for key in group.expressions:
        if isinstance(key, exp.Column) and key.name.lower() not in selected:
            yield from query.drop_item(key, f"the rows are no longer grouped by {key.name}")
