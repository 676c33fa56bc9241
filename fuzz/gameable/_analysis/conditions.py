"""The conditions that a query's rows meet, and what each is for."""

from __future__ import annotations

from enum import IntEnum

from sqlglot import exp

from gameable._analysis.lineage import Lineage
from gameable._analysis.sides import Side, column_sides, is_null_test, number
from gameable._analysis.times import age_limit, function_name
from hypothesis_ddl.profile.facts import Place
from hypothesis_ddl.schema.expressions import conjuncts

_TIDYING = {"", "coalesce", "lower", "upper", "trim", "cast"}


class Weight(IntEnum):
    """How likely one of several conditions is to be the point of a query."""

    FILTER = 0
    """A window of recent rows, a join, or `IS NOT NULL`."""
    CATEGORY = 1
    """One column against literals, as in `status = 'paid'`."""
    TEST = 2


def conditions_of(
    lineage: Lineage, select: exp.Expr, *, ungrouped: bool
) -> tuple[list[exp.Expr], list[str | exp.Expr]]:
    """The conditions of a SELECT and of the subqueries that it reads, and the tables and UNIONs under them.

    With `ungrouped`, its own HAVING is left out. So is all that lies under an aggregate which a condition tests.
    """
    found: list[exp.Expr] = []
    sources: list[str | exp.Expr] = []
    selects = [select]
    for each in selects:
        if not (ungrouped and each is select):
            found += _conjuncts(each, "having") + _conjuncts(each, "qualify")
        if any(id(each) in aggregated(lineage, condition) for condition in found):
            continue
        found += _conjuncts(each, "where")
        for source in lineage.sources(each):
            if not isinstance(source, exp.Select):
                sources.append(source)
            elif all(source is not other for other in selects):
                selects.append(source)
    return found, sources


def weight(lineage: Lineage, condition: exp.Expr) -> Weight:
    if is_not_null(condition) or is_join(lineage, condition) or _is_window(lineage, condition):
        return Weight.FILTER
    return Weight.CATEGORY if _is_category(lineage, condition) else Weight.TEST


def aggregated(lineage: Lineage, node: exp.Expr) -> set[int]:
    """The ids of the SELECTs whose aggregates a value is computed from."""
    calls = (each for each in lineage.walk(node) if isinstance(each, exp.AggFunc) or function_name(each) == "total")
    return {id(call.parent_select) for call in calls if not isinstance(call.parent, exp.Window)}


def is_not_null(condition: exp.Expr) -> bool:
    return isinstance(condition, exp.Not) and is_null_test(condition.this.unnest())


def is_join(lineage: Lineage, condition: exp.Expr) -> bool:
    return isinstance(condition, exp.EQ) and all(map(lineage.place, (condition.left, condition.right)))


def unmatched_join(condition: exp.Expr) -> exp.Expr | None:
    """For `b.id IS NULL` after `LEFT JOIN b ON … = b.id`, which looks for rows with no partner, that ON."""
    select = condition.parent_select
    tested = condition.this.unnest() if is_null_test(condition) else None
    if select is None or not isinstance(tested, exp.Column):
        return None
    for join in select.args.get("joins") or ():
        side_that_may_lack_it = "LEFT" if join.this.alias_or_name == tested.table else "RIGHT"
        on: exp.Expr | None = join.args.get("on")
        if on and join.side in (side_that_may_lack_it, "FULL"):
            return on
    return None


def recent_when(lineage: Lineage, condition: exp.Expr, outcome: Side) -> dict[Place, int]:
    """The timestamps that give a comparison with the clock this outcome by being recent, each with its age limit."""
    limit = age_limit(lineage, condition)
    if limit is None or limit < 0:
        return {}
    return {place: limit for place, side in column_sides(lineage, condition, outcome).items() if Side.HIGH in side}


def repeat_test(lineage: Lineage, node: exp.Binary) -> tuple[set[Place], exp.Expr] | None:
    """For a comparison that looks for duplicates, the columns that it wants unique together, and their SELECT."""
    left, right = _peak(lineage, node.left), _peak(lineage, node.right)
    for one, other in ((left, right), (right, left)):
        places = lineage.places(*_wanted_unique(lineage, node, one, other))
        if places and one.parent_select and isinstance(node, exp.Predicate | exp.Sub | exp.Div):
            return places, one.parent_select
    return None


def _wanted_unique(lineage: Lineage, comparison: exp.Expr, one: exp.Expr, other: exp.Expr) -> list[exp.Expr]:
    """The expressions whose repeats show in the first operand, when that is set against the other."""
    select = one.parent_select
    if select is None:
        return []
    # count(DISTINCT a) = count(a)
    if isinstance(one, exp.Count) and isinstance(other, exp.Count):
        same_rows = _tables(lineage, one) == _tables(lineage, other) and not _distinct_keys(lineage, other)
        return _distinct_keys(lineage, one) if same_rows else []
    is_about_one = number(other) == 1 or (number(other) == 2 and not isinstance(comparison, exp.EQ | exp.NEQ))
    if not is_about_one:
        return []
    # GROUP BY a HAVING count(*) > 1
    if isinstance(one, exp.Count) and not isinstance(one.this, exp.Distinct) and select.args.get("group"):
        return list(select.args["group"].expressions)
    # row_number() OVER (PARTITION BY a) > 1. With `= 1` it only picks each key's first row.
    is_numbering = isinstance(one, exp.Window) and isinstance(one.this, exp.Count | exp.RowNumber)
    if is_numbering and not isinstance(comparison, exp.EQ):
        return list(one.args.get("partition_by") or [])
    return []


def _distinct_keys(lineage: Lineage, count: exp.Count) -> list[exp.Expr]:
    """What is counted by `count(DISTINCT …)`, or by a count over `SELECT DISTINCT …`."""
    if isinstance(count.this, exp.Distinct):
        return count.this.expressions
    inner = next(lineage.sources(count.parent_select), None) if count.parent_select else None
    return inner.selects if isinstance(inner, exp.Select) and inner.args.get("distinct") else []


def _tables(lineage: Lineage, aggregate: exp.Expr) -> set[str]:
    select = aggregate.parent_select
    sources = conditions_of(lineage, select, ungrouped=True)[1] if select else []
    return {source for source in sources if isinstance(source, str)}


def _peak(lineage: Lineage, node: exp.Expr) -> exp.Expr:
    """The value behind `max`, `coalesce` and casts, as the count is behind `coalesce(max(n), 0)`."""
    node = lineage.resolve(node)
    return _peak(lineage, node.this) if isinstance(node, exp.Max | exp.Coalesce | exp.Cast) else node


def _is_window(lineage: Lineage, condition: exp.Expr) -> bool:
    """Whether a condition keeps the recent rows, by the clock or by the column's own greatest value."""
    if recent := recent_when(lineage, condition, Side.HIGH):
        # `seen > now` looks for rows from the future.
        return any(recent.values()) or not isinstance(condition, exp.GT | exp.LT)
    if not isinstance(condition, exp.EQ | exp.GT | exp.GTE):
        return False
    newest = (node for node in lineage.walk(condition.right) if isinstance(node, exp.Max))
    return any(lineage.places(node) == lineage.places(condition.left) for node in newest)


def _is_category(lineage: Lineage, condition: exp.Expr) -> bool:
    """Whether it tests a flag, or one column for some literals. A test for a blank text judges the value."""
    if isinstance(condition, exp.Not) and lineage.place(condition.this):
        return True
    if not isinstance(condition, exp.EQ | exp.NEQ | exp.NullSafeNEQ | exp.In) or condition.args.get("query"):
        return bool(lineage.place(condition))
    blank = any(each.is_string and not each.name.strip() for each in condition.iter_expressions())
    plain = all(function_name(node) in _TIDYING for node in lineage.walk(condition))
    return plain and not blank and len(lineage.places(condition)) == 1


def _conjuncts(select: exp.Expr, clause: str) -> list[exp.Expr]:
    return conjuncts(select.args[clause].this) if select.args.get(clause) else []
