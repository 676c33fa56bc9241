"""Changes to a schema, each of one thing. A dialect turns them into SQL."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from hypothesis_ddl.schema.model import Constraint, Option, SchemaObject, Vector


class Inapplicable(Exception):
    """The change cannot be made to this schema, or could not be made without changing something else."""


def require(condition: object, otherwise: str) -> None:
    """Raise Inapplicable with that reason, unless the condition holds."""
    if not condition:
        raise Inapplicable(otherwise)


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


@dataclass(frozen=True)
class WeakenIndex:
    index: str
    part: IndexPart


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
