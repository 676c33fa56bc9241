"""Edits of what a query makes of NULL."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from hypothesis_ddl.edits.conditions import ORDERINGS, is_join_key, with_its_not
from hypothesis_ddl.edits.edit import ONLY_A_MEND, Change, Query, edit

_TESTS = (*ORDERINGS, exp.EQ, exp.NEQ, exp.In, exp.Between, exp.Like, exp.ILike, exp.Glob, exp.RegexpLike)
_STOPS_NULL = (exp.Query, exp.AggFunc, exp.Coalesce, exp.Is, exp.Case, exp.If, exp.Window)
"""A NULL inside one of these need not make the whole NULL."""


@edit("null-safe", 25, exp.EQ, exp.NEQ)
def null_safe(query: Query, test: exp.EQ | exp.NEQ) -> Iterator[Change]:
    """An equality treats NULL as a value.

    >>> show("null-safe", "SELECT * FROM t WHERE a <> b")
    SELECT * FROM t WHERE a IS DISTINCT FROM b
    """
    if isinstance(test.right, exp.Any | exp.All):
        return
    is_unequal = isinstance(test, exp.NEQ)
    if isinstance(test.right, exp.Null):
        yield from query.swap_operator(test, "IS NOT" if is_unequal else "IS")
    else:
        yield from query.swap_operator(test, "IS DISTINCT FROM" if is_unequal else "IS NOT DISTINCT FROM")


@edit("null-unsafe", 45, exp.NullSafeEQ, exp.NullSafeNEQ)
def null_unsafe(query: Query, test: exp.Expr) -> Iterator[Change]:
    """An equality no longer treats NULL as a value.

    >>> show("null-unsafe", "SELECT * FROM t WHERE a IS DISTINCT FROM b")
    SELECT * FROM t WHERE a <> b
    """
    yield from query.swap_operator(test, "=" if isinstance(test, exp.NullSafeEQ) else "<>")


@edit("null-passes", 25, *_TESTS)
def null_passes(query: Query, test: exp.Expr) -> Iterator[Change]:
    """A comparison is true where it was NULL. The form that takes in the most comes first.

    >>> show("null-passes", "SELECT * FROM t WHERE a > b")
    SELECT * FROM t WHERE (a > b OR a IS NULL OR b IS NULL)
    SELECT * FROM t WHERE (a > b OR a IS NULL)
    SELECT * FROM t WHERE (a > b OR b IS NULL)
    >>> show("null-passes", "SELECT * FROM t WHERE a > (SELECT max(b) FROM u)")
    SELECT * FROM t WHERE coalesce(a > (SELECT max(b) FROM u), true)
    SELECT * FROM t WHERE (a IS NOT NULL AND coalesce(a > (SELECT max(b) FROM u), true))
    SELECT * FROM t WHERE (a > (SELECT max(b) FROM u) OR a IS NULL)
    """
    return _decided(query, test, answer=True)


@edit("null-fails", ONLY_A_MEND, *_TESTS)
def null_fails(query: Query, test: exp.Expr) -> Iterator[Change]:
    """A comparison is false where it was NULL.

    >>> show("null-fails", "SELECT * FROM t WHERE NOT (a > 0)")
    SELECT * FROM t WHERE NOT ((a > 0 AND a IS NOT NULL))
    """
    return _decided(query, test, answer=False)


def _decided(query: Query, test: exp.Expr, *, answer: bool) -> Iterator[Change]:
    """The forms of a test that give this answer for some or all of its NULLs."""
    if is_join_key(test):
        return
    whole = with_its_not(query, test)
    operands = [each for each in test.iter_expressions() if each.find(exp.Column, exp.AggFunc)]
    walked = test.walk(bfs=False, prune=lambda node: isinstance(node, _STOPS_NULL))
    columns = list(dict.fromkeys(node for node in walked if isinstance(node, exp.Column)))
    plain = [each for each in operands if isinstance(each, exp.Column)]
    if_null = " OR {} IS NULL" if answer else " AND {} IS NOT NULL"
    unless_null = "{1} IS NOT NULL AND" if answer else "{1} IS NULL OR"
    coalesced = f"coalesce({{0}}, {str(answer).lower()})"

    if plain and len(plain) == len(operands):
        tests = "".join(if_null.format(f"{{{number}}}") for number in range(1, len(columns) + 1))
        yield from query.rewrite(whole, f"({{0}}{tests})", *columns)
    elif operands and not test.args.get("query"):
        # For a NOT IN, one NULL in the subquery would then make every row a bad one. `skipped-nulls` mends that.
        yield from query.rewrite(whole, coalesced)
        # Where the column itself may rightly be NULL, a NULL on the other side must still not hide the row.
        for column in plain:
            yield from query.rewrite(whole, f"({unless_null} {coalesced})", column, detail="computed")
    for column in columns:
        yield from query.rewrite(whole, f"({{0}}{if_null.format('{1}')})", column, detail=f"only {column.name.lower()}")


@edit("skipped-nulls", ONLY_A_MEND, exp.In, exp.Lag, exp.Lead)
def skipped_nulls(query: Query, node: exp.Expr) -> Iterator[Change]:
    """The subquery of an IN, or the rows under a `lag` or `lead`, leave out NULLs.

    >>> show("skipped-nulls", "SELECT * FROM t WHERE a NOT IN (SELECT b FROM u)")
    SELECT * FROM t WHERE a NOT IN (SELECT b FROM u WHERE b IS NOT NULL)
    >>> show("skipped-nulls", "SELECT lag(a) OVER (ORDER BY b) FROM t WHERE c")
    SELECT lag(a) OVER (ORDER BY b) FROM t WHERE c AND a IS NOT NULL
    """
    if isinstance(node, exp.In):
        select = node.args["query"].unnest() if node.args.get("query") else None
        value = select.expressions[0].unalias() if isinstance(select, exp.Select) else None
    else:
        select, value = node.parent_select, node.this
    span = query.of(value) if isinstance(value, exp.Column) else None
    if isinstance(select, exp.Select) and value and span:
        splice = query.add_filter(select, f"{span.text} IS NOT NULL")
        if splice:
            yield Change(value, (splice,), description=f"the rows in which {span.text} is NULL are left out")


@edit("blank-as-null", ONLY_A_MEND, exp.Is)
def blank_as_null(query: Query, test: exp.Is) -> Iterator[Change]:
    """A test for NULL takes an empty text for one too.

    >>> show("blank-as-null", "SELECT * FROM t WHERE a IS NOT NULL")
    SELECT * FROM t WHERE nullif(a, '') IS NOT NULL
    """
    if isinstance(test.expression, exp.Null) and isinstance(test.this, exp.Column):
        yield from query.rewrite(test.this, "nullif({0}, '')")


@edit("null-as-value", ONLY_A_MEND, exp.Count)
def null_as_value(query: Query, call: exp.Count) -> Iterator[Change]:
    """A count of distinct values counts NULL as one of them.

    >>> show("null-as-value", "SELECT count(DISTINCT a) FROM t")
    SELECT (count(DISTINCT a) + max(CASE WHEN a IS NULL THEN 1 ELSE 0 END)) FROM t
    """
    counted = call.this.expressions if isinstance(call.this, exp.Distinct) else []
    stands_alone = not isinstance(call.parent, exp.Window | exp.Filter)
    if len(counted) == 1 and isinstance(counted[0], exp.Column) and stands_alone:
        yield from query.rewrite(call, "({0} + max(CASE WHEN {1} IS NULL THEN 1 ELSE 0 END))", counted[0])
