"""The data tests that could be added: to a source from the rules that it obeys, and to a model from its own SQL."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from jinja2.runtime import Macro
from jinja2.sandbox import SandboxedEnvironment
from sqlglot import exp

from gameable._dbt.contents import TypedColumn
from gameable._dbt.incremental import unique_key
from gameable._dbt.parentage import Parentage, parentage_of
from gameable._dbt.pipeline import DbtNode, DbtTest, Pipeline
from gameable._dbt.study import PipelineStudy, baseline_reading
from gameable._files.text import read_text
from gameable._model.results import Status
from gameable._runner import OpenBaseline
from hypothesis_ddl.edits import SourceText

GENERIC = Path(__file__).with_name("generic")
"""The generic tests that `harden` copies into a project. What is proven here is rendered from the same files."""
_BUILT_IN = {
    "unique": (
        "select 1 from {{ model }} where {{ column_name }} is not null group by {{ column_name }} having count(*) > 1"
    ),
    "not_null": "select 1 from {{ model }} where {{ column_name }} is null",
}
_LONGEST_NAME = 63
"""In bytes. With `store_failures` a test's name becomes a table's, and PostgreSQL takes no longer one."""
_JINJA = re.compile(r"{[{%#]")

SampleRow = dict[str, str | None]
Arguments = Mapping[str, str | list[str] | list[SampleRow]]


@dataclass(frozen=True)
class NewTest:
    """A generic test for the YAML of a model or a source, or a singular one for a file of its own."""

    node: DbtNode
    generic: str
    """For a singular test, the end of its name."""
    column: str = ""
    arguments: Arguments = field(default_factory=dict)
    to: DbtNode | None = None
    guess: str = ""
    """Where only today's rows speak for it: what they show."""
    sql: str = ""
    """A singular test's query, in which relations stand as in compiled SQL."""
    sentence: str = ""
    """What a singular test asserts."""
    template: str = ""
    """The text of the generic test, where the project has it already."""

    @property
    def name(self) -> str:
        parts = (self.node.name, self.column, self.generic, self.to.name if self.to else "")
        name = re.sub(r"\W+", "_", "_".join(filter(None, parts)))
        if len(name.encode()) <= _LONGEST_NAME:
            return name
        ending = f"_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        return name.encode()[: _LONGEST_NAME - len(ending)].decode(errors="ignore") + ending

    @property
    def built_in(self) -> bool:
        return self.generic in _BUILT_IN and not self.sql

    @property
    def parents(self) -> tuple[DbtNode, ...]:
        return (self.node, self.to) if self.to else (self.node,)

    def as_test(self) -> DbtTest:
        values = {"model": self.node.relation, **self.arguments}
        values |= {"column_name": self.column} if self.column else {}
        values |= {"to": self.to.relation} if self.to else {}
        sql = self.sql or str(_macro(self.generic, self.template)(**values)).strip()
        return DbtTest(self.name, self.name, self.node.path, tuple(each.id for each in self.parents), sql)


@cache
def _macro(name: str, template: str) -> Macro:
    if name in _BUILT_IN:
        text = f"{{% macro {name}(model, column_name) %}}{_BUILT_IN[name]}{{% endmacro %}}"
    else:
        text = re.sub(r"{% (end)?test\b", r"{% \1macro", template or (GENERIC / f"{name}.sql").read_text("utf-8"))
    macro: Macro = getattr(SandboxedEnvironment().from_string(text).module, name)
    return macro


def passing(
    opened: OpenBaseline, pipeline: Pipeline, tests: Iterable[NewTest], *, new_only: bool = True
) -> list[NewTest]:
    """Those that can be added, and pass today. Of two that have the same name, the first is kept."""
    found: dict[str, NewTest] = {}
    taken = {test.name for test in pipeline.tests if new_only}
    for test in filter(None, (_as_defined(pipeline, each) for each in tests)):
        # dbt would take a brace in the user's names or values for Jinja.
        is_template = _JINJA.search(" ".join([*map(str, test.arguments.values()), test.sql, test.sentence, test.guess]))
        if test.name in taken or test.name in found or is_template:
            continue
        if baseline_reading(opened, pipeline, test.as_test()).status is Status.GREEN:
            found[test.name] = test
    return list(found.values())


def _as_defined(pipeline: Pipeline, test: NewTest) -> NewTest | None:
    """The test with the project's own text of its generic test, which may be older than ours, or edited.

    None where the project means something else by that name.
    """
    own = pipeline.macros.get(test.generic)
    if own is None or test.sql:
        return test
    if test.built_in or own.stem != test.generic:
        return None
    defined = replace(test, template=read_text(own))
    try:
        defined.as_test()
    except Exception:  # A template is a program, and can raise anything.
        return None
    return defined


def tests_of_model(study: PipelineStudy, node: DbtNode) -> Iterator[NewTest]:
    """Tests that follow from a model's own SQL. They are for the faults that no unit test catches."""
    parentage = parentage_of(study, node)
    if parentage is None:
        return
    built = study.built[node.id]
    # dbt puts a column's name into SQL as it stands.
    names = [each.name for each in built.steady if study.dialect.identifier(each.name) == each.name]
    # A column without values shows nothing, and its type is a guess that the next load may overturn.
    names = [name for name in names if built.contents.figures.nulls[name] < built.contents.rows]
    for name in names:
        if parentage.groups_by(name) or unique_key(node) == [name]:
            yield NewTest(node, "unique", name)
    for column in built.steady:
        if column.name in names and _has_firm_type(study, node, column):
            # One engine names a type with its precision, and the other without.
            for spelling in dict.fromkeys((column.type.lower(), re.sub(r"\(.*?\)", "", column.type.lower()))):
                yield NewTest(node, "has_type", column.name, {"type": spelling})
    if node.incremental:
        # It would differ from its parent whenever an old row changes late, so it is not compared with that.
        for name in names[:1]:
            yield NewTest(node, "unique", name, guess=f"held on all {built.contents.rows:,} rows")
        return
    if rows := parentage.rows():
        yield NewTest(node, "keeps_rows_of", "", _given(only=rows.only, per=", ".join(rows.per)), rows.parent)
    for column in built.steady:
        if column.is_amount and column.name in names:
            yield from _reconciliations(node, parentage, column.name, names)


def _has_firm_type(study: PipelineStudy, node: DbtNode, column: TypedColumn) -> bool:
    """Whether no load can change the column's type. That of a seed or a file is guessed from its values each time."""
    if not column.is_number:
        return column.is_time
    # One fraction turns a column of whole numbers into floats, unless the model itself casts it.
    aliases = SourceText(node.sql, study.dialect.sqlglot).tree.find_all(exp.Alias)
    return any(each.alias.lower() == column.name.lower() and each.find(exp.Cast) for each in aliases)


def _reconciliations(node: DbtNode, parentage: Parentage, column: str, columns: list[str]) -> Iterator[NewTest]:
    """Tests that hold a number column against the parent's rows from which it is computed."""
    measure = parentage.measure(column)
    if measure is None:
        return
    rows = measure.rows
    if measure.aggregate and len(rows.per) == 1:
        for key in (each for each in columns if parentage.joins(each, rows)):
            arguments = _given(key=key, per=rows.per[0], aggregate=measure.aggregate, only=rows.only)
            yield NewTest(node, "matches_groups", column, arguments, rows.parent)
    elif measure.addend and not measure.aggregate:
        yield NewTest(node, "matches_total", column, _given(field=measure.addend, only=rows.only), rows.parent)


def _given(**arguments: str) -> Arguments:
    return {key: value for key, value in arguments.items() if value}
