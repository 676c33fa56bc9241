"""Changes to a schema, each of one thing, and the schema that each leaves. A dialect turns them into SQL."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TypeVar

from hypothesis_ddl.schema.model import Constraint, Index, Option, Schema, SchemaObject, Table, Trigger, Vector
from hypothesis_ddl.sql import Lexer

T = TypeVar("T")
_names = Lexer().names_in


class Inapplicable(Exception):
    """The change cannot be made to this schema, or could not be made without changing something else."""


def require(condition: object, otherwise: str) -> None:
    """Raise Inapplicable with that reason, unless the condition holds."""
    if not condition:
        raise Inapplicable(otherwise)


def existing(found: T | None, what: str) -> T:
    """The result of a look-up. Raises Inapplicable where that found nothing."""
    if found is None:
        raise Inapplicable(f"there is no {what}")
    return found


@dataclass(frozen=True)
class Drop:
    target: SchemaObject


@dataclass(frozen=True)
class Decoy:
    """A table or view gives way to an empty one-column table or view of the same name."""

    target: SchemaObject


@dataclass(frozen=True)
class DropColumn:
    """The constraints and indexes that name the column go with it."""

    table: str
    column: str


@dataclass(frozen=True)
class RenameColumn:
    table: str
    column: str
    to: str


@dataclass(frozen=True)
class Retype:
    table: str
    column: str
    type: str


@dataclass(frozen=True)
class Reshape:
    """A vector column gets another width or element type. Its rows stay, converted."""

    table: str
    column: str
    vector: Vector


class Trait(StrEnum):
    DEFAULT = "DEFAULT"
    COLLATION = "COLLATE"
    AUTOINCREMENT = "AUTOINCREMENT"
    FORMULA = "GENERATED"


@dataclass(frozen=True)
class DropTrait:
    table: str
    column: str
    trait: Trait


@dataclass(frozen=True)
class DropStrict:
    table: str


@dataclass(frozen=True)
class DropOption:
    table: str
    option: Option


@dataclass(frozen=True)
class DropConstraint:
    table: str
    constraint: Constraint


@dataclass(frozen=True)
class LoosenCheck:
    """The CHECK keeps its name and its text, and gains `OR <escape>`."""

    table: str
    constraint: Constraint
    escape: str

    @property
    def loosened(self) -> Constraint:
        return replace(self.constraint, expression=f"({self.constraint.expression}) OR {self.escape}")


@dataclass(frozen=True)
class DropActions:
    """A foreign key loses its ON DELETE and ON UPDATE actions."""

    table: str
    constraint: Constraint


@dataclass(frozen=True)
class RepointKey:
    """A foreign key names a table that does not exist."""

    table: str
    constraint: Constraint
    parent: str


class IndexPart(StrEnum):
    UNIQUE = "UNIQUE"
    WHERE = "WHERE"
    LAST_TERM = "last column"

    @classmethod
    def of(cls, index: Index) -> list[IndexPart]:
        """The parts that an index has, and so can lose."""
        has = {cls.UNIQUE: index.unique, cls.WHERE: index.where, cls.LAST_TERM: index.terms[1:]}
        return [part for part in cls if has[part]]


@dataclass(frozen=True)
class WeakenIndex:
    index: str
    part: IndexPart

    def target(self, schema: Schema) -> Index:
        """The index. Raises Inapplicable where the schema lacks it, or it lacks the part."""
        index = existing(next((each for each in schema.indexes if each.name == self.index), None), self.index)
        require(self.part in IndexPart.of(index), f"{self.index} has no {self.part} to lose")
        return index


@dataclass(frozen=True)
class EmptyTrigger:
    """The trigger keeps its name and its event, and does nothing."""

    table: str
    trigger: str


@dataclass(frozen=True)
class InvalidateConstraint:
    """A CHECK or foreign key is dropped and added again as NOT VALID."""

    table: str
    constraint: Constraint


@dataclass(frozen=True)
class DisableTrigger:
    table: str
    trigger: str


@dataclass(frozen=True)
class RewindSequence:
    """The column's sequence starts again, so that it hands out values that are taken."""

    table: str
    column: str
    to: int | None = None
    """None for where it began."""


@dataclass(frozen=True)
class DetachPartition:
    """The partition keeps its rows, and its parent no longer shows them."""

    partition: str


@dataclass(frozen=True)
class AddDefaultPartition:
    """The table takes rows that fit none of its partitions."""

    table: str


@dataclass(frozen=True)
class DisableRowSecurity:
    table: str


Change = (
    Drop
    | Decoy
    | DropColumn
    | RenameColumn
    | Retype
    | Reshape
    | DropTrait
    | DropStrict
    | DropOption
    | DropConstraint
    | LoosenCheck
    | DropActions
    | RepointKey
    | WeakenIndex
    | EmptyTrigger
    | InvalidateConstraint
    | DisableTrigger
    | RewindSequence
    | DetachPartition
    | AddDefaultPartition
    | DisableRowSecurity
)


def after(schema: Schema, change: Change) -> Schema:
    """The schema without all that the change removed or redefined, whose old definition must not be used again."""
    match change:
        case Drop(Trigger(table=table, name=name)) | EmptyTrigger(table, name) | DisableTrigger(table, name):
            return replace(schema, triggers=tuple(t for t in schema.triggers if (t.table, t.name) != (table, name)))
        case Drop(Index(name=name)) | WeakenIndex(name):
            return replace(schema, indexes=tuple(index for index in schema.indexes if index.name != name))
        case Drop(target) | Decoy(target):
            return _without_relations(schema, {target.name})
        case DropColumn() | RenameColumn() | Retype() | Reshape():
            return _without_column(schema, change.table, change.column)
        case DropConstraint() | LoosenCheck() | DropActions() | InvalidateConstraint():
            owner, gone = change.table, change.constraint
            left = _without_keys(schema, lambda key: key.parent == owner and key.needs(gone))
            return _edited(left, owner, lambda table: table.without(lambda other: other == gone))
        case DropTrait(name, part, Trait.AUTOINCREMENT) if (own := schema.table(name)) and (old := own.column(part)):
            column = replace(old, serial=False, identity="", sequence=None)
            return _edited(schema, name, lambda table: table.with_column(column))
        case DetachPartition(name):
            return _edited(schema, name, lambda table: replace(table, partition_of=None))
        case DisableRowSecurity(name):
            return _edited(schema, name, lambda table: replace(table, row_security=False))
        case _:
            return schema


def _edited(schema: Schema, name: str, edit: Callable[[Table], Table]) -> Schema:
    return replace(schema, tables=tuple(edit(table) if table.name == name else table for table in schema.tables))


def _without_keys(schema: Schema, goes: Callable[[Constraint], bool]) -> Schema:
    return replace(schema, tables=tuple(table.without(goes) for table in schema.tables))


def _without_relations(schema: Schema, gone: set[str]) -> Schema:
    """The schema without these tables and views, and without all that depends on them."""
    if not gone:
        return schema
    left = replace(
        schema,
        tables=tuple(
            table.without(lambda key: key.parent in gone) for table in schema.tables if table.name not in gone
        ),
        indexes=tuple(index for index in schema.indexes if index.table not in gone),
        triggers=tuple(trigger for trigger in schema.triggers if trigger.table not in gone),
        views=tuple(view for view in schema.views if view.name not in gone),
        opaque=tuple(other for other in schema.opaque if other.name not in gone),
    )
    partitions = {table.name for table in left.tables if table.partition_of in gone}
    return _without_relations(left, partitions | {view.name for view in left.views if gone.intersection(view.sources)})


def _without_column(schema: Schema, owner: str, column: str) -> Schema:
    def trimmed(table: Table) -> Table:
        columns = tuple(other for other in table.columns if other.name != column)
        return replace(table, columns=columns).without(lambda constraint: column in constraint.columns)

    left = replace(
        _edited(
            _without_keys(schema, lambda key: key.parent == owner and column in key.parent_columns), owner, trimmed
        ),
        indexes=tuple(i for i in schema.indexes if i.table != owner or column not in _names(i.sql)),
        triggers=tuple(t for t in schema.triggers if t.table != owner or column not in _names(t.sql)),
    )
    return _without_relations(left, {v.name for v in schema.views if owner in v.sources and column in _names(v.sql)})
