"""The names that release 0.1 gave to the faults of a dbt model. Users' suites hold them."""

from __future__ import annotations

import re

from sqlglot import exp

from hypothesis_ddl.edits.edit import Change

_WRONG_AGGREGATES = {("sum", "max"), ("avg", "sum"), ("max", "min"), ("min", "max")}


def former_name(kind: str, change: Change, inlined_prefix: str) -> str:
    """The name without the number that a repeated one got, or "" for an edit that the release did not make."""
    node = change.node
    named = node.find_ancestor(exp.Alias, exp.CTE)
    enclosing = named.alias if named else "the result"
    if kind in ("fan-out", "inner-join", "outer-join"):
        is_table = isinstance(node.this, exp.Table)
        return f"{kind} {node.this.name.removeprefix(inlined_prefix)}" if is_table else ""
    if kind == "lost-filter":
        columns = dict.fromkeys(column.name for column in node.find_all(exp.Column))
        return " ".join([kind, *columns])
    if kind == "lost-distinct":
        return f"{kind} {enclosing}"
    known = (
        kind == "lost-coalesce"
        or (kind == "wrong-aggregate" and (node.key, change.detail) in _WRONG_AGGREGATES)
        or (kind == "changed-unit" and re.fullmatch(r"10+(\.0*)?|0?\.0*1", node.expression.name) is not None)
    )
    is_selected = isinstance(node.find_ancestor(exp.Alias, exp.Select), exp.Alias)
    return f"{kind} {enclosing}" if known and is_selected else ""
