"""Keeps a unit test from depending on what differs between runs of dbt.

The test sets each var that the model reads. Whatever else varies must not reach what it expects.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeGuard

from jinja2 import nodes
from sqlglot import exp

from gameable._dbt.macros import OPENING
from gameable._dbt.pipeline import Overrides
from gameable._dbt.templates.influences import Influence, influences_on
from gameable._dbt.templates.varying import Varies, described, is_mark, marked
from gameable._dbt.unit_tests.subject import Subject, Untestable
from gameable._files.emitting import Data

_VARIES = "varies"
_UNKNOWN = object()
_ROW_CLAUSES = (exp.From, exp.Join, exp.Lateral, exp.Where, exp.Group, exp.Having, exp.Qualify, exp.Limit, exp.Offset)


def with_vars(subject: Subject, overrides: Overrides) -> Overrides:
    """The overrides with today's value of each var that the model reads, where that is known and YAML can hold it."""
    values: dict[str, list[object]] = {}
    for influence in influences_on(subject.pipeline, subject.model, overrides).every:
        if influence.name:
            value = subject.pipeline.variables.get(influence.name, _default(influence))
            values.setdefault(influence.name, []).append(value)
    known: dict[str, Data] = {}
    for name, (value, *others) in sorted(values.items()):
        # A var that is not set may have another default at each call.
        if _is_data(value) and all(other == value for other in others):
            known[name] = value
    return replace(overrides, vars=known)


def varying_columns(subject: Subject, overrides: Overrides) -> set[str]:
    """The names of the columns that may differ in spite of the overrides. Raises Untestable where the rows may."""
    influences = influences_on(subject.pipeline, subject.model, overrides)
    if not influences.every:
        return set()
    try:
        sql = marked(subject.model.sql, influences, subject.translator.dialect)
    except Varies as varies:
        raise Untestable(str(varies)) from None
    lineage = subject.lineage_of(sql, lambda node, _: _VARIES if is_mark(node) else "")
    if lineage is None or any(lineage.origin(part).marks for part in _deciding_rows(lineage.tree)):
        raise Untestable(f"Its rows depend on {described(influences.every)}, so a test could fail in another run.")
    steady = {name for name, origin in lineage.outputs().items() if not origin.marks}
    return {column.name for column in subject.outputs if column.name.lower() not in steady}


def _deciding_rows(tree: exp.Expr) -> Iterator[exp.Expr]:
    """The parts of a query that decide which rows it has."""
    for clause in tree.find_all(*_ROW_CLAUSES, exp.Order, exp.Distinct, exp.Explode, exp.Unnest, exp.Pivot):
        # In a window or an aggregate, a clause decides only that one value.
        owner = clause.find_ancestor(exp.Window, exp.Filter, exp.AggFunc, exp.Query)
        if isinstance(owner, exp.Query):
            yield clause
    for query in tree.find_all(exp.Select):
        group = query.args.get("group")
        operation = query.find_ancestor(exp.SetOperation)
        only_appends = operation is None or (isinstance(operation, exp.Union) and not operation.args.get("distinct"))
        if query.args.get("distinct") or (group and group.args.get("all")) or not only_appends:
            yield from query.selects


def _default(influence: Influence) -> object:
    if influence.default is None:
        return _UNKNOWN
    try:
        return influence.default.as_const()
    except nodes.Impossible:
        return _UNKNOWN


def _is_data(value: object) -> TypeGuard[Data]:
    """Whether dbt reads the same value back from a test's YAML, in which it renders any Jinja."""
    if isinstance(value, list):
        return all(map(_is_data, value))
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_data(each) for key, each in value.items())
    if isinstance(value, str):
        return not OPENING.search(value)
    return value is None or isinstance(value, bool | int | float)
