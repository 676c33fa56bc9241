"""Make a query answer on a slice about as it does on the whole database, by scaling its totals."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from sqlglot import exp

from gameable._analysis.times import function_name, is_clock
from hypothesis_ddl.edits import SourceText, Splice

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
    parts = [*_conjuncts(select), *_own_window(total)]
    rows = measure(_largest_group(select, counted, parts))
    if rows and 0 in rows and parts:
        selecting = [each for each in parts if all(measure(_largest_group(select, counted, [each])) or [0])]
        return measure(_largest_group(select, counted, selecting))
    return rows


def _own_window(total: exp.Expr) -> list[exp.Expr]:
    """The comparison with the clock by which the total itself picks recent rows, as in a FILTER or a CASE."""
    comparisons = (each for each in total.find_all(exp.Predicate) if each.parent_select is total.parent_select)
    timed = [each for each in comparisons if any(map(is_clock, each.walk()))]
    branches = list(total.find_all(exp.If))
    otherwise = [each.args.get("default") or each.args.get("false") for each in total.find_all(exp.Case, exp.If)]
    counts_others = any(each and each.sql() not in ("0", "NULL") for each in otherwise)
    return [] if counts_others or len(branches) > 1 or total.find(exp.Or, exp.Not) else [*timed]


def _largest_group(select: exp.Select, counted: exp.Expr, conditions: Sequence[exp.Expr]) -> exp.Select:
    """A query for the greatest `counted` among the groups of this SELECT, under those conditions alone."""
    # GROUP BY may name an output, by its alias or its position.
    groups = _rows_of(select, conditions).select(
        exp.alias_(counted, "_added_up"), append=bool(select.args.get("group"))
    )
    return exp.select("max(_added_up)").from_(_with_ctes(select, groups).subquery("_groups"))


def _conjuncts(select: exp.Select) -> list[exp.Expr]:
    where = select.args.get("where")
    condition = where.this.unnest() if where else None
    return list(condition.flatten()) if isinstance(condition, exp.And) else [condition] if condition else []


def _rows_of(select: exp.Select, conditions: Sequence[exp.Expr]) -> exp.Select:
    """The SELECT under those conditions alone, unsorted and uncut.

    Where its WHERE joins its tables, that part stays: without it every row would be paired with every other.
    """
    rows = select.copy()
    for clause in ("where", "having", "qualify", "order", "limit", "offset", "distinct"):
        rows.set(clause, None)
    loose = any(not (join.args.get("using") or join.find(exp.Column)) for join in select.args.get("joins") or ())
    joining = [each for each in _conjuncts(select) if loose and _joins_tables(each) and each not in conditions]
    return rows.where(*joining, *conditions)


def _joins_tables(condition: exp.Expr) -> bool:
    return isinstance(condition, exp.EQ) and all(side.find(exp.Column) for side in (condition.left, condition.right))


def _with_ctes(select: exp.Select, query: exp.Select) -> exp.Select:
    """The query inside each WITH that encloses the SELECT."""
    outer: exp.Expr | None = select
    while outer := outer and outer.parent:
        if isinstance(outer, exp.Query) and outer.ctes:
            query = exp.select("*").from_(query.subquery("_groups"))
            query.set("with_", outer.args["with_"].copy())
    return query
