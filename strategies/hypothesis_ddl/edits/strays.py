"""Edits that add a filter which the query should not have."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from hypothesis_ddl.edits.edit import Change, Edit, Query, edit
from hypothesis_ddl.edits.sources import Sort
from hypothesis_ddl.edits.text import Splice

STRAY_CONDITION = "stray-condition"
STRAY_FILTER = "stray-filter"
_FILTER_WEIGHT = 10


@edit(STRAY_CONDITION, 30, exp.Query)
def stray_condition(query: Query, whole: exp.Query) -> Iterator[Change]:
    """A new filter drops the rows in which a selected value is missing, or a number is not positive.

    >>> show("stray-condition", "SELECT a, sum(b) FROM t GROUP BY a", t={"a": "text", "b": "int"})
    SELECT a, sum(b) FROM t WHERE a IS NOT NULL GROUP BY a
    SELECT a, sum(b) FROM t WHERE b > 0 GROUP BY a
    """
    if whole.parent is not None:
        return
    for column in _selected_columns(query):
        select, span = column.parent_select, query.of(column)
        if select is None or span is None:
            continue
        is_number = query.sources.sort(column) is Sort.NUMBER
        condition = f"{span.text} > 0" if is_number else f"{span.text} IS NOT NULL"
        if splice := query.add_filter(select, condition):
            yield Change(column, (splice,), description=f"the filter `{condition}` is added")


def _selected_columns(query: Query) -> Iterator[exp.Column]:
    """The columns of known type that a SELECT gives or computes with. One that is passed on comes only once."""
    seen = set()
    for column in query.tree.walk(bfs=False, prune=query.sources.is_inlined):
        if not isinstance(column, exp.Column) or not _is_selected(column):
            continue
        source = query.sources.source_of(column)
        if source is None or query.sources.sort(column) is Sort.UNKNOWN:
            continue
        key = query.sources.table_behind(source), column.name.lower()
        if key not in seen:
            seen.add(key)
            yield column


def _is_selected(node: exp.Expr) -> bool:
    while node.parent is not None and not isinstance(node.parent, exp.Select):
        node = node.parent
    return node.arg_key == "expressions"


def stray_filter(sql: str, column: str) -> Edit:
    """The edit that drops rows of the result by the hash of a column, given as SQL. It fits any query.

    It stands for each filter that no edit can foresee, such as one on a value that only the real rows have.
    """
    condition = f"coalesce(md5(cast({column} as text)), '') >= '2'"
    splices = Splice(0, 0, "select * from (\n"), Splice(len(sql), len(sql), f"\n) as kept where {condition}")
    return Edit(STRAY_FILTER, "", "a stray filter drops one row in eight", _FILTER_WEIGHT, splices, sql)
