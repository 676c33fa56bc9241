"""Scale a query's counts and sums, so that it answers on a slice about as it does on the whole database."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from sqlglot import exp

from gameable._analysis.text import SourceText, Splice
from gameable._analysis.times import function_name

Measure = Callable[[str], tuple[int, int] | None]
"""Gives the number that a query returns on the whole database and on the slice, or None where it is refused."""

_ADDING = ("count", "count_if", "sum", "total")
_LEAST_GROWTH = 2
"""A smaller difference is chance, as between the largest of many orders and the largest of a few."""


def scaled_totals(query: str, dialect: str, measure: Measure) -> str:
    """The query with each total multiplied by how many times more rows it adds up on the whole database.

    A total over a recent window, or over the lines of one order, has the same rows on a slice and stays as it is.
    """
    text = SourceText(query, dialect)
    splices = []
    for total in _totals(text.tree):
        whole, part = _rows_added_up(total, lambda select: measure(select.sql(dialect))) or (0, 0)
        if whole >= _LEAST_GROWTH * part > 0 and (own := text.of(total)):
            splices.append(Splice(own.start, own.end, f"({own.text} * {whole} / {part})"))
    return text.spliced(splices)


def _totals(tree: exp.Expr) -> Iterator[exp.Expr]:
    """Each count and sum with its FILTER, but no window function."""
    for node in tree.find_all(exp.Func):
        total = node.parent if isinstance(node.parent, exp.Filter) else node
        if function_name(node) in _ADDING and total.parent_select and not isinstance(total.parent, exp.Window):
            yield total


def _rows_added_up(total: exp.Expr, measure: Callable[[exp.Select], tuple[int, int] | None]) -> tuple[int, int] | None:
    """On the whole database and on the slice. None for a subquery that depends on the row of an outer one.

    A WHERE that looks for bad rows selects none. It is then left to its parts that do select some, such as a window.
    """
    select = total.parent_select
    assert select is not None
    counted = exp.Count(this=(total.find(exp.Distinct) or exp.Star()).copy())
    where = select.args.get("where")
    condition = where.this.unnest() if where else None
    parts = list(condition.flatten()) if isinstance(condition, exp.And) else [condition] if condition else []
    rows = measure(_largest_group(select, counted, parts))
    if rows and 0 in rows and parts:
        selecting = [each for each in parts if all(measure(_largest_group(select, counted, [each])) or [0])]
        return measure(_largest_group(select, counted, selecting))
    return rows


def _largest_group(select: exp.Select, counted: exp.Expr, conditions: list[exp.Expr]) -> exp.Select:
    """A query for the greatest `counted` among the groups of this SELECT, under those conditions alone."""
    groups = select.copy()
    for clause in ("where", "having", "qualify", "order", "limit", "offset", "distinct"):
        groups.set(clause, None)
    # GROUP BY may name an output, by its alias or its position.
    groups = groups.select(exp.alias_(counted, "_added_up"), append=bool(groups.args.get("group"))).where(*conditions)
    outer: exp.Expr | None = select
    while outer := outer and outer.parent:
        if isinstance(outer, exp.Query) and outer.ctes:
            groups = exp.select("*").from_(groups.subquery("_groups"))
            groups.set("with_", outer.args["with_"].copy())
    return exp.select("max(_added_up)").from_(groups.subquery("_groups"))
