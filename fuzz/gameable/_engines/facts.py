"""A database's catalogue as a flat list of facts, so that two catalogues can be compared whatever their engine."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hypothesis_ddl.schema.model import Column, Schema, Table


class Kind(StrEnum):
    """What a fact is about. The values are part of findings' ids, which users store."""

    TABLE = "table"
    VIEW = "view"
    COLUMN = "column"

    NOT_NULL = "not null"
    DEFAULT = "default"
    COLLATION = "collation"
    AUTOINCREMENT = "autoincrement"
    """The database hands out the column's values."""
    FORMULA = "formula"

    PRIMARY_KEY = "primary key"
    UNIQUE = "unique"
    CHECK = "check"
    FOREIGN_KEY = "foreign key"
    ACTION = "action"
    """A foreign key's ON DELETE or ON UPDATE."""
    EXCLUSION = "exclusion"

    INDEX = "index"
    TRIGGER = "trigger"
    POLICY = "policy"
    RULE = "rule"
    GRANT = "grant"
    PUBLICATION = "publication"

    STRICT = "strict"
    ROW_SECURITY = "row security"
    FORCED_ROW_SECURITY = "forced row security"
    REPLICA_IDENTITY = "replica identity"
    UNLOGGED = "unlogged"
    PARTITION = "partition"
    VIEW_OPTION = "view option"
    """A setting that is switched on, and limits which rows a view shows or takes."""

    FUNCTION = "function"
    TYPE = "type"
    LABEL = "label"
    """One value of an enum type."""
    SEQUENCE = "sequence"
    EXTENSION = "extension"
    SCHEMA = "schema"


RELATIONS = frozenset({Kind.TABLE, Kind.VIEW})
OF_A_COLUMN = frozenset({Kind.NOT_NULL, Kind.DEFAULT, Kind.COLLATION, Kind.AUTOINCREMENT, Kind.FORMULA})
CONSTRAINTS = frozenset({Kind.PRIMARY_KEY, Kind.UNIQUE, Kind.CHECK, Kind.FOREIGN_KEY, Kind.ACTION, Kind.EXCLUSION})


@dataclass(frozen=True)
class Routine:
    """What there is to a function besides its arguments and its body."""

    signature: str
    """What tells it from the others of its name."""
    options: tuple[str, ...]
    """Those that are not the default, as SQL writes them but without a setting's value, such as `SET search_path`."""
    sql: str
    """The statement that replaces it by itself. Empty unless it is written in the engine's procedural language."""


@dataclass(frozen=True)
class Fact:
    kind: Kind
    table: str = ""
    """The table or view that it is, or that it belongs to, named as in the schema model."""
    name: str = ""
    """Its own name, where it has one. A column's is in `columns`."""
    definition: str = ""
    """Such as a column's type or a CHECK's condition. An index's leaves out its own name and its table's."""
    columns: tuple[str, ...] = ()
    parent: str = ""
    """The table that a foreign key points at or a partition is part of, or the function that a trigger calls."""
    position: int = 0
    """A column's place in its table, which a rename keeps."""
    routine: Routine | None = field(default=None, compare=False)

    @property
    def is_unique_index(self) -> bool:
        return self.kind is Kind.INDEX and self.definition.startswith("UNIQUE ")


def facts_of(schema: Schema) -> Iterator[Fact]:
    """The facts of an engine whose catalogue is the DDL from which its schema model is read."""
    for table in schema.tables:
        yield from _table_facts(table)
    for view in schema.views:
        yield Fact(Kind.VIEW, view.name, view.name, view.sql)
    for index in schema.indexes:
        definition = f"({', '.join(index.terms)})"
        if index.unique:
            definition = f"UNIQUE {definition}"
        if index.where:
            definition += f" WHERE {index.where}"
        yield Fact(Kind.INDEX, index.table, index.name, definition, index.columns)
    for trigger in schema.triggers:
        yield Fact(Kind.TRIGGER, trigger.table, trigger.name, trigger.sql)
    for other in schema.opaque:
        kind = Kind(other.kind.lower())
        yield Fact(kind, other.name if kind in RELATIONS else "", other.name, other.sql)


def _table_facts(table: Table) -> Iterator[Fact]:
    yield Fact(Kind.TABLE, table.name, table.name)
    if table.strict:
        yield Fact(Kind.STRICT, table.name)
    for position, column in enumerate(table.columns):
        yield Fact(Kind.COLUMN, table.name, "", column.type, (column.name,), position=position)
        for kind, definition in _column_facts(table, column):
            yield Fact(kind, table.name, "", definition, (column.name,))
    for constraint in table.constraints:
        kind, name = Kind(constraint.kind.lower()), constraint.name or ""
        if kind is Kind.NOT_NULL:
            continue
        yield Fact(kind, table.name, name, constraint.expression, constraint.columns, constraint.parent)
        for action in constraint.actions:
            yield Fact(Kind.ACTION, table.name, name, action, constraint.columns, constraint.parent)


def _column_facts(table: Table, column: Column) -> Iterator[tuple[Kind, str]]:
    is_row_number = column.serial and table.primary_key == (column.name,)
    if column.name in table.not_null or is_row_number:
        yield Kind.NOT_NULL, ""
    if column.default is not None and column.default.upper() != "NULL":
        yield Kind.DEFAULT, column.default
    if column.collation:
        yield Kind.COLLATION, column.collation
    if column.serial:
        yield Kind.AUTOINCREMENT, "AUTOINCREMENT" if column.autoincrement else ""
    if column.generated:
        yield Kind.FORMULA, column.formula
