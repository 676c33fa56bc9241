"""The tests that a model could have. Each rests on the model's own SQL, and passes on today's rows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from jinja2.runtime import Macro
from jinja2.sandbox import SandboxedEnvironment

from gameable._dbt.building import PipelineStudy
from gameable._dbt.contents import ColumnSummary, is_key
from gameable._dbt.parentage import Parentage
from gameable._dbt.pipeline import DbtNode, DbtTest, NodeKind, Pipeline
from gameable._dbt.study import baseline_reading
from gameable._model.results import Status
from gameable._runner import OpenBaseline

GENERIC = Path(__file__).with_name("generic")
"""The generic tests that `harden` copies into a project. What is proven here is rendered from the same files."""
_BUILT_IN = {
    "unique": (
        "select 1 from {{ model }} where {{ column_name }} is not null group by {{ column_name }} having count(*) > 1"
    ),
    "not_null": "select 1 from {{ model }} where {{ column_name }} is null",
}
_ENOUGH_ROWS = 20
"""In fewer rows, a column may be unique or full by chance."""
_ENOUGH_FOR_SHARES = 200
"""In fewer rows, a test that allows a few outliers would see too little."""

Arguments = Mapping[str, str | list[str]]


@dataclass(frozen=True)
class NewTest:
    node: DbtNode
    generic: str
    column: str = ""
    arguments: Arguments = field(default_factory=dict)
    to: DbtNode | None = None
    guess: bool = False
    """Only today's rows speak for it, and not the model's SQL."""

    @property
    def name(self) -> str:
        if self.built_in:
            return f"{self.generic}_{self.node.name}_{self.column}"
        parts = (self.node.name, self.column, self.generic, self.to.name if self.to else "")
        return re.sub(r"\W+", "_", "_".join(filter(None, parts)))

    @property
    def built_in(self) -> bool:
        return self.generic in _BUILT_IN

    def as_test(self) -> DbtTest:
        values = {"model": self.node.relation, **self.arguments}
        values |= {"column_name": self.column} if self.column else {}
        values |= {"to": self.to.relation} if self.to else {}
        parents = (self.node.id, self.to.id) if self.to else (self.node.id,)
        return DbtTest(self.name, self.name, self.node.path, parents, str(_macro(self.generic)(**values)).strip())


@cache
def _macro(name: str) -> Macro:
    if name in _BUILT_IN:
        text = f"{{% macro {name}(model, column_name) %}}{_BUILT_IN[name]}{{% endmacro %}}"
    else:
        text = re.sub(r"{% (end)?test\b", r"{% \1macro", (GENERIC / f"{name}.sql").read_text("utf-8"))
    macro: Macro = getattr(SandboxedEnvironment().from_string(text).module, name)
    return macro


def tests_for(opened: OpenBaseline, study: PipelineStudy, node: DbtNode) -> list[NewTest]:
    """The new tests that pass on this model today. Of two that have the same name, the first is kept."""
    found: dict[str, NewTest] = {}
    taken = {test.name for test in study.pipeline.tests}
    for test in _candidates(study, node):
        is_template = re.search(r"{[{%#]", str(list(test.arguments.values())))  # dbt would render it.
        if test.name in taken or test.name in found or is_template or _is_redefined(study.pipeline, test):
            continue
        if baseline_reading(opened, study.pipeline, test.as_test()).status is Status.GREEN:
            found[test.name] = test
    return list(found.values())


def _is_redefined(pipeline: Pipeline, test: NewTest) -> bool:
    """Whether the project has a generic test of this name which may mean something else than ours."""
    own = pipeline.macros.get(test.generic)
    if own is None:
        return False
    return test.built_in or own.read_bytes().split() != (GENERIC / f"{test.generic}.sql").read_bytes().split()


def _candidates(study: PipelineStudy, node: DbtNode) -> Iterator[NewTest]:
    contents, steady = study.built[node.id].contents, study.built[node.id].steady
    if not contents.rows:
        return
    # dbt puts a column's name into SQL as it stands.
    columns = [each for each in contents.columns if study.dialect.identifier(each.name) == each.name]
    parentage = Parentage(study, node)
    staging = any(study.pipeline.nodes[id].kind is NodeKind.SOURCE for id in node.parents)
    for column in columns:
        grouped = parentage.groups_by(column.name)
        is_leading_key = column is contents.columns[0] and is_key(column.name) and contents.rows >= _ENOUGH_ROWS
        if column.unique and (grouped or is_leading_key):
            yield NewTest(node, "unique", column.name, guess=not grouped)
        if not column.nulls and contents.rows >= _ENOUGH_ROWS and column.name in steady:
            yield NewTest(node, "not_null", column.name, guess=True)
        if column.is_measure:
            yield from _reconciliations(node, parentage, column, columns)
            if staging and contents.rows >= _ENOUGH_FOR_SHARES:
                yield NewTest(node, "stays_in_scale", column.name, guess=True)
    if rows := parentage.rows():
        yield NewTest(node, "keeps_rows_of", "", _given(only=rows.only, per=", ".join(rows.per)), rows.parent)
    yield NewTest(node, "has_rows")
    others = [each for each in contents.columns if each.name in steady and not (each.unique and is_key(each.name))]
    # Rows that hold no key and no time repeat by chance.
    if (
        staging
        and contents.rows >= _ENOUGH_FOR_SHARES
        and others[1:]
        and any(is_key(c.name) or c.is_time for c in others)
    ):
        yield NewTest(
            node, "few_repeated_rows", "", {"columns": [study.dialect.identifier(c.name) for c in others]}, guess=True
        )


def _reconciliations(
    node: DbtNode, parentage: Parentage, column: ColumnSummary, columns: list[ColumnSummary]
) -> Iterator[NewTest]:
    """Tests that hold a number column against the parent's rows from which it is computed."""
    measure = parentage.measure(column.name)
    if measure is None:
        return
    rows = measure.rows
    if measure.aggregate and len(rows.per) == 1:
        for key in (each.name for each in columns if each.unique and parentage.joins(each.name, rows)):
            arguments = _given(key=key, per=rows.per[0], aggregate=measure.aggregate, only=rows.only)
            yield NewTest(node, "matches_groups", column.name, arguments, rows.parent)
    elif measure.addend:
        arguments = _given(field=measure.addend, only=rows.only)
        yield NewTest(node, "matches_total", column.name, arguments, rows.parent, guess=bool(measure.aggregate))


def _given(**arguments: str) -> Arguments:
    return {key: value for key, value in arguments.items() if value}
