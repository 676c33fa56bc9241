"""A test for a model that has no parent, such as a calendar: a few of its own rows, which it must go on giving.

A unit test would have to expect every row, because there are no given rows to make fewer.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp

from gameable._dbt.contents import TypedColumn, rows_of
from gameable._dbt.cures import NewTest, SampleRow
from gameable._dbt.faults import DbtFault
from gameable._dbt.pipeline import DbtNode, Overrides
from gameable._dbt.study import PipelineStudy, baseline_reading
from gameable._dbt.templates.influences import influences_on
from gameable._dbt.unit_tests.hints import is_clock
from gameable._dbt.unit_tests.values import Kind, column_type
from gameable._engines.base import Rejected
from gameable._model.results import Status
from gameable._runner import OpenBaseline
from hypothesis_ddl.edits import SourceText

_MOST_ROWS = 10
"""A reviewer has to check them by eye."""
_EXACT = (Kind.FLAG, Kind.INTEGER, Kind.DECIMAL, Kind.TEXT, Kind.DATE, Kind.TIMESTAMP, Kind.TIME)
"""The kinds of value that equal their own text, in any time zone."""


def sample_tests(
    opened: OpenBaseline, study: PipelineStudy, node: DbtNode, faults: Sequence[DbtFault]
) -> Iterator[NewTest]:
    """At most one test, with a row that each of the faults loses. The first faults matter most."""
    if node.parents or not _is_constant(study, node):
        return
    columns = [each for each in study.built[node.id].steady if _can_expect(study, each)]
    rows: list[SampleRow] = []
    for fault in faults:
        if not columns or len(rows) == _MOST_ROWS:
            break
        mutant = f"(\n{fault.sql}\n) AS mutant"
        if rows:
            test = _test(replace(node, relation=mutant), rows).as_test()
            if baseline_reading(opened, study.pipeline, test).status is Status.RED:
                continue
        with suppress(Rejected):
            rows += _first_lost_row(opened, study, node.relation, mutant, columns)
    if rows:
        yield _test(node, rows)


def _test(node: DbtNode, rows: Sequence[SampleRow]) -> NewTest:
    return NewTest(node, "includes_rows", arguments={"rows": list(rows)})


def _first_lost_row(
    opened: OpenBaseline, study: PipelineStudy, model: str, mutant: str, columns: Sequence[TypedColumn]
) -> list[SampleRow]:
    """A row that the model has and the mutant lacks, if there is one."""
    names = [each.name for each in columns]
    listed = ", ".join(names)
    lost = f"SELECT {listed} FROM {model} EXCEPT SELECT {listed} FROM {mutant}"
    first = study.dialect.first_rows(f"SELECT * FROM ({lost}) AS lost ORDER BY {listed}", 1)
    texts = ", ".join(map(study.dialect.text, names))
    found = rows_of(opened.sandbox, study.pipeline.local(f"SELECT {texts} FROM ({first}) AS earliest"))
    cells = ([None if cell is None else str(cell) for cell in row] for row in found)
    return [dict(zip(names, row, strict=True)) for row in cells]


def _can_expect(study: PipelineStudy, column: TypedColumn) -> bool:
    # The test puts a column's name into SQL as it stands.
    is_bare = study.dialect.identifier(column.name) == column.name
    return is_bare and column_type(column.type, study.dialect.sqlglot).kind in _EXACT


def _is_constant(study: PipelineStudy, node: DbtNode) -> bool:
    """Whether the model gives the same rows on any day and on any target: it reads no table, file or clock."""
    tree = SourceText(node.sql, study.dialect.sqlglot).tree
    if influences_on(study.pipeline, node, Overrides()).every or any(map(is_clock, tree.walk())):
        return False
    ctes = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    for table in tree.find_all(exp.Table):
        is_cte = not table.db and table.name.lower() in ctes
        if not (is_cte or isinstance(table.this, exp.GenerateSeries | exp.Unnest)):
            return False
    return True
