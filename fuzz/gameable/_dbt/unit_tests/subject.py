"""A model cut off from its parents, as a unit test runs it."""

from __future__ import annotations

import os.path
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from gameable._dbt.inlining import without_inlined
from gameable._dbt.pipeline import INLINED, DbtNode, NodeKind, Pipeline
from gameable._dbt.references import references_to, spellings_of
from gameable._dbt.unit_tests.lineage import Lineage, Slot
from gameable._dbt.unit_tests.translation import Translator
from gameable._dbt.unit_tests.values import ColumnType, Kind
from gameable._engines.base import Rejected
from gameable._engines.scratchpad import Scratchpad
from gameable._model.untried import Cause
from hypothesis_ddl.dialects.base import dialect_named

Columns = Mapping[str, Sequence[tuple[str, str]]]
"""The name and the full type of each column, by the id of its relation."""


class Untestable(Exception):
    """The model cannot be run on made-up rows, or no test can be written of it. The text is a sentence."""

    def __init__(self, why: str, cause: Cause = Cause.UNSUPPORTED, advice: str = "") -> None:
        super().__init__(why)
        self.cause, self.advice = cause, advice


class HardCoded(Untestable):
    """A model reads a table that dbt does not know."""

    def __init__(self, table: str, reader: str = "It") -> None:
        why = f"{reader} reads {table} without `ref` or `source`, so its columns are unknown."
        super().__init__(why, advice="Declare that table as a source, and read it with `source`.")
        self.table = table


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    declared: str = ""
    """Its type as the project's own database spells it."""


@dataclass
class Promises:
    """What a relation's data tests say of its rows. Names are in lower case."""

    keys: list[tuple[str, ...]] = field(default_factory=list)
    filled: set[str] = field(default_factory=set)
    accepted: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Input:
    node: DbtNode
    table: str
    """What the model's SQL calls it here."""
    columns: Mapping[str, Column]
    """By their names in lower case."""
    promises: Promises
    needs_sql: bool
    """dbt cannot look up the types of its columns, so a test has to give its rows as a query."""


class Subject:
    """Making one raises Untestable."""

    def __init__(
        self, pad: Scratchpad, pipeline: Pipeline, model: DbtNode, columns: Columns, translator: Translator
    ) -> None:
        self.pad, self.pipeline, self.model, self.translator = pad, pipeline, model, translator
        self.dialect = dialect_named(pad.dialect)
        unnamed = dict(_unnamed_parents(pipeline, model, columns))
        self.unnamed = [pipeline.nodes[id] for id in dict.fromkeys(unnamed.values())]
        """The inputs that it reads without `ref` or `source`. A unit test cannot replace those."""
        self.qualifiers = _tables_as_qualifiers(model, translator.dialect)
        """The tables that have no alias, and whose own name stands before a column. dbt renames them in a unit test."""
        parents = [*(pipeline.nodes[id] for id in model.inputs), *self.unnamed]
        self.inputs = [self._input(at, node, columns) for at, node in enumerate(parents)]
        self.promises = promises_of(pipeline, model)
        tables = {each.node.id: each.table for each in self.inputs}
        self._replacements = {text: each.table for each in self.inputs for text in references_to(model, each.node)}
        self._replacements |= {text: tables[id] for text, id in unnamed.items()}
        self._types: dict[str, dict[str, str]] | None = None
        if self.lineage and (foreign := self.lineage.foreign_tables()):
            raise HardCoded(foreign[0])
        try:
            self.sql, self.outputs = self._bound()
        except Rejected as rejected:
            # A translation that knows the types also spells out the casts that a warehouse makes by itself.
            self._types = {each.table: {c.name: c.declared for c in each.columns.values()} for each in self.inputs}
            try:
                self.sql, self.outputs = self._bound()
            except Rejected:
                raise Untestable(self._why_it_fails(rejected)) from None

    @cached_property
    def lineage(self) -> Lineage | None:
        """None where sqlglot cannot read the model."""
        return self.lineage_of(self.model.sql, self._doubt)

    def lineage_of(self, sql: str, mark: Callable[[exp.Expr, frozenset[Slot]], str]) -> Lineage | None:
        """That of another text of the model. None where sqlglot cannot read it."""
        tables = {each.table: list(each.columns) for each in self.inputs}
        with suppress(SqlglotError, RecursionError):
            return Lineage(self._isolated(sql), self.translator.dialect, tables, mark)
        return None

    @cached_property
    def tree(self) -> exp.Expr | None:
        """The query that the engine runs, or None where sqlglot cannot read it."""
        with suppress(SqlglotError, RecursionError):
            return sqlglot.parse_one(self.sql, self.translator.engine)
        return None

    def runnable(self, sql: str) -> str:
        """The model's SQL or a mutant's, for the engine, with the inputs in place of the parents. Raises Rejected."""
        return self.translator.query(self._isolated(sql), self._types)

    def on(self, sql: str, inputs: Sequence[str]) -> str:
        """A runnable query, with one of these queries as each input."""
        named = ", ".join(f"{each.table} AS (\n{query}\n)" for each, query in zip(self.inputs, inputs, strict=True))
        return f"WITH {named} SELECT * FROM (\n{sql}\n) AS model" if named else sql

    def no_rows(self, input: Input) -> str:
        nulls = (f"CAST(NULL AS {each.type.sql}) AS {self.quoted(each)}" for each in input.columns.values())
        return f"SELECT {', '.join(nulls)} LIMIT 0"

    def expected(self, column: Column, text: str) -> str:
        """A value of the model as a test should expect it. Raises Unfit."""
        return self.translator.expected(self.model, column.name, column.type, text)

    def quoted(self, column: Column) -> str:
        return self.dialect.identifier(column.name)

    def _bound(self) -> tuple[str, list[Column]]:
        """The model's runnable query, and its columns. Raises Rejected."""
        sql, engine = self.runnable(self.model.sql), Translator(self.translator.engine)
        described = self.pad.describe(self.on(sql, [self.no_rows(each) for each in self.inputs]))
        return sql, [Column(name, engine.type(type)) for name, type in described]

    def _input(self, position: int, node: DbtNode, columns: Columns) -> Input:
        is_ephemeral = node.kind is NodeKind.EPHEMERAL
        if is_ephemeral or (node.sql and node.id not in columns):
            try:
                parent = Subject(self.pad, self.pipeline, node, columns, self.translator)
            except HardCoded as hard_coded:
                raise HardCoded(hard_coded.table, f"Its parent {node.name}") from None
            except Untestable:
                raise Untestable(f"The columns of {node.name} are unknown, and its SQL does not run.") from None
            found = [Column(each.name, each.type, self._declared(each.type)) for each in parent.outputs]
        else:
            found = [Column(name, self.translator.type(type), type) for name, type in columns.get(node.id, ())]
        if not found:
            raise Untestable(f"The columns of {node.name} are unknown.")
        table = (INLINED + node.alias).lower() if is_ephemeral else f"gameable_input_{position}"
        if node.alias.lower() in self.qualifiers and re.fullmatch(r"\w+", node.alias):
            table = node.alias.lower()
        named, promises = {each.name.lower(): each for each in found}, promises_of(self.pipeline, node)
        return Input(node, table, named, promises, is_ephemeral or self._hides_types(node, found))

    def _hides_types(self, node: DbtNode, columns: Sequence[Column]) -> bool:
        if self.translator.is_postgres:
            # Its information_schema lacks materialized views, and calls types `ARRAY` and `USER-DEFINED`.
            is_unnamed = any(each.type.kind in (Kind.LIST, Kind.OTHER) for each in columns)
            return is_unnamed or node.kind is NodeKind.MATERIALIZED_VIEW
        return not self.translator.is_foreign and node.id in self.pipeline.outside

    def _doubt(self, node: exp.Expr, slots: frozenset[Slot]) -> str:
        kinds = {self.inputs[slot.input].columns[slot.column].type.kind for slot in slots}
        return self.translator.doubt(node, kinds)

    def _declared(self, type: ColumnType) -> str:
        """An engine's type as the project's own database would spell it."""
        if not self.translator.is_foreign:
            return type.sql
        return exp.DataType.build(type.sql, dialect=self.translator.engine, udt=True).sql(self.translator.dialect)

    @cached_property
    def _heads(self) -> tuple[str, str]:
        """The start of the model's SQL with dbt's CTEs, and the same without them."""
        whole, own = self.model.sql, without_inlined(self.model.sql)
        tail = shared_length(whole[::-1], own[::-1])
        return whole[: len(whole) - tail], own[: len(own) - tail]

    def _isolated(self, sql: str) -> str:
        # Finding dbt's CTEs is slow, and a mutant has the same as the model.
        old_head, new_head = self._heads
        sql = new_head + sql.removeprefix(old_head) if sql.startswith(old_head) else without_inlined(sql)
        for old in sorted(self._replacements, key=len, reverse=True):
            sql = re.sub(rf"(?<![\w.']){re.escape(old)}(?!\w)", self._replacements[old], sql)
        return sql

    def _why_it_fails(self, rejected: Rejected) -> str:
        reason = rejected.failure.reason.rstrip(".!")
        for each in self.inputs:
            reason = reason.replace(each.table, each.node.name)
        where = "on DuckDB" if self.translator.is_foreign else "on fixtures in place of its parents"
        return f"It does not run {where}: {reason}."


def _unnamed_parents(pipeline: Pipeline, model: DbtNode, columns: Columns) -> Iterator[tuple[str, str]]:
    """Each text in the model that spells out a relation of the project which is no parent, and that relation's id."""
    sql = without_inlined(model.sql)
    words = set(re.findall(r"\w+", sql.lower()))
    named = {pipeline.nodes[id].relation for id in model.inputs}
    for node in pipeline.nodes.values():
        if node.alias.lower() in words and node.id in columns and node.relation not in named:
            yield from ((text, node.id) for text in spellings_of(sql, node) if text not in named)


def _tables_as_qualifiers(model: DbtNode, dialect: str) -> set[str]:
    try:
        tree = sqlglot.parse_one(without_inlined(model.sql), dialect)
    except (SqlglotError, RecursionError):
        return set()
    bare = {table.name.lower() for table in tree.find_all(exp.Table) if table.db and not table.alias}
    aliases = {alias.name.lower() for alias in tree.find_all(exp.TableAlias)}
    return (bare - aliases) & {column.table.lower() for column in tree.find_all(exp.Column)}


def shared_length(one: str, other: str) -> int:
    """The length of the start that two texts have in common."""
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 - These are no paths.


def changed_range(old: str, new: str) -> tuple[int, int]:
    """The range of the old text outside which the new one is the same."""
    start = shared_length(old, new)
    return start, max(start, len(old) - shared_length(old[::-1], new[::-1]))


def promises_of(pipeline: Pipeline, node: DbtNode) -> Promises:
    promises = Promises()
    for test in pipeline.tests:
        if test.parents[:1] != (node.id,):
            continue
        column = test.column.lower()
        listed = test.arguments.get("values") or test.arguments.get("combination_of_columns")
        values = [str(each) for each in listed] if isinstance(listed, list) else []
        if test.generic == "accepted_values" and values:
            promises.accepted[column] = values
        elif test.error_if != "!= 0" and not pipeline.warnings_fail:
            # Who only warns of repeats or NULLs expects some, and the next model may be there to remove them.
            continue
        elif test.generic == "unique":
            promises.keys.append((column,))
        elif test.generic == "not_null":
            promises.filled.add(column)
        elif test.generic == "unique_combination_of_columns" and values:
            promises.keys.append(tuple(each.lower() for each in values))
    return promises
