"""What a schema holds, in words that fit every engine.

A `name` is for people and for look-up. A `ref` is that name as SQL, quoted and qualified only where it must be.
Names that point at another object or column are spelled as that object's own `name`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property


class Family(StrEnum):
    """What a column's declared type stores."""

    INTEGER = "integer"
    REAL = "real"
    """Also NUMERIC and DECIMAL."""
    TEXT = "text"
    BLOB = "blob"
    BOOLEAN = "boolean"
    TIMESTAMP = "timestamp"
    """Also DATE and DATETIME. In SQLite the rows decide how it is written."""
    JSON = "json"
    VECTOR = "vector"
    OTHER = "other"
    """No declared type, ANY, or a type that no fault knows."""


@dataclass(frozen=True)
class Vector:
    element: str
    """`float`, `int8` or `bit`; with pgvector also `half` or `sparse`."""
    width: int


@dataclass(frozen=True)
class Column:
    name: str
    ref: str
    type: str
    """As declared."""
    family: Family
    default: str | None = None
    collation: str | None = None
    """None for the engine's own."""
    generated: bool = False
    formula: str = field(default="", compare=False)
    """The expression that a generated column is computed by."""
    serial: bool = False
    """The database hands out its values: a rowid alias, an identity, a serial."""
    autoincrement: bool = False
    vector: Vector | None = None
    choices: tuple[str | int, ...] = ()
    """The only values that a `CHECK (… IN (…))` or an enum type allows."""
    enum: bool = False
    """Its type is an enum: it holds text, but text functions need a cast."""
    identity: str = ""
    """`ALWAYS` or `BY DEFAULT`. The first takes a value only with OVERRIDING SYSTEM VALUE, and none in an UPDATE."""
    sequence: str | None = None
    """The ref of the sequence that hands out its values."""
    base: str = ""
    """Where its type is a domain, the type that this stores."""
    base_checks: tuple[str, ...] = ()
    """The CHECKs of that domain, as expressions about this column."""

    @property
    def is_text(self) -> bool:
        """Whether text functions take its values without a cast."""
        return self.family is Family.TEXT and not self.enum

    @property
    def ignores_case(self) -> bool:
        return (self.collation or "").upper() == "NOCASE"


class ConstraintKind(StrEnum):
    NOT_NULL = "NOT NULL"
    PRIMARY_KEY = "PRIMARY KEY"
    UNIQUE = "UNIQUE"
    CHECK = "CHECK"
    FOREIGN_KEY = "FOREIGN KEY"


@dataclass(frozen=True)
class Constraint:
    """A key, a CHECK or a NOT NULL. It compares by value, so it stays equal while other parts of its table change."""

    kind: ConstraintKind
    columns: tuple[str, ...]
    """For a CHECK, the columns that its expression names."""
    name: str | None = None
    expression: str = ""
    """A CHECK's text, without its parentheses."""
    parent: str = ""
    parent_columns: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    """Such as `ON DELETE CASCADE`; never NO ACTION."""
    valid: bool = True
    """False where it is NOT VALID: old rows were never checked."""
    options: tuple[str, ...] = ()
    """Such as `MATCH FULL`, `DEFERRABLE`, `INITIALLY DEFERRED`, `NO INHERIT` and `NULLS NOT DISTINCT`."""

    def needs(self, key: Constraint) -> bool:
        """Whether this foreign key cannot exist without that constraint of its parent."""
        is_key = key.kind in (ConstraintKind.PRIMARY_KEY, ConstraintKind.UNIQUE)
        return is_key and set(self.parent_columns) == set(key.columns)


class Storage(StrEnum):
    ORDINARY = "ordinary"
    VECTOR = "vec0"
    SEARCH = "fts5"
    VIRTUAL = "virtual"
    """Any other module: it can be dropped and emptied, no more."""


@dataclass(frozen=True)
class Option:
    """A setting of a search or vector table that decides what a search finds, and is not the default."""

    column: str
    """Empty for one of the whole table."""
    text: str
    """As written: `tokenize = 'porter'`, `distance_metric=cosine`."""


@dataclass(frozen=True)
class Table:
    name: str
    ref: str
    sql: str
    columns: tuple[Column, ...]
    constraints: tuple[Constraint, ...] = ()
    storage: Storage = Storage.ORDINARY
    row_key: tuple[str, ...] = ()
    """SQL expressions that tell its rows apart, are never NULL, and order them; `rowid` where no column can."""
    strict: bool = False
    content: str | None = None
    """For a search table, the table or view that holds its text: empty if contentless, None if it holds its own."""
    content_key: str = ""
    """The column of that table by which it finds a row."""
    options: tuple[Option, ...] = ()
    partition_by: str = ""
    """For a partitioned table, its method and key: `RANGE (day)`."""
    partition_of: str | None = None
    """For a partition, the table whose rows it holds a share of."""
    partition_values: tuple[str, ...] = ()
    """For a partition by list, the literals that it takes."""
    row_security: bool = False
    open_policy: bool = False
    """A row-level policy lets every role read and write every row."""
    published: bool = False
    """Logical replication carries its changes, so it refuses UPDATE and DELETE while it has no key."""
    hidden_rules: bool = False
    """Something that is not modelled, such as an exclusion constraint, may refuse writes. No fault can drop it."""
    sliced: bool = field(default=False, compare=False)
    """The baseline holds only some of its rows, so their number and the oldest of them say nothing."""

    def column(self, name: str) -> Column | None:
        return self._by_name.get(name)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def inputs(self, name: str) -> set[str]:
        """The column, and all that it is computed from."""
        found, waiting = {name}, [name]
        while waiting:
            formula = column.formula if (column := self.column(waiting.pop())) else ""
            others = (other.name for other in self.columns if formula and other.name not in found)
            named = [other for other in others if re.search(rf"(?i)(?<!\w){re.escape(other)}(?!\w)", formula)]
            found.update(named)
            waiting += named
        return found

    @property
    def has_vectors(self) -> bool:
        return any(column.vector for column in self.columns)

    def constraints_of(self, *kinds: ConstraintKind) -> tuple[Constraint, ...]:
        """Its constraints of these kinds, one kind after the other."""
        return tuple(constraint for kind in kinds for constraint in self.constraints if constraint.kind is kind)

    @property
    def checks(self) -> tuple[Constraint, ...]:
        return self.constraints_of(ConstraintKind.CHECK)

    @cached_property
    def foreign_keys(self) -> tuple[Constraint, ...]:
        return self.constraints_of(ConstraintKind.FOREIGN_KEY)

    @property
    def unique_keys(self) -> tuple[Constraint, ...]:
        """Its primary key, then its UNIQUE constraints."""
        return self.constraints_of(ConstraintKind.PRIMARY_KEY, ConstraintKind.UNIQUE)

    @cached_property
    def primary_key(self) -> tuple[str, ...]:
        return next((constraint.columns for constraint in self.constraints_of(ConstraintKind.PRIMARY_KEY)), ())

    @cached_property
    def not_null(self) -> frozenset[str]:
        """The columns that have a NOT NULL constraint."""
        return frozenset(constraint.columns[0] for constraint in self.constraints_of(ConstraintKind.NOT_NULL))

    def key_terms(self, *, descending: bool = False) -> str:
        """Its `row_key` as a list for SELECT or ORDER BY."""
        return ", ".join(f"{part} DESC" if descending else part for part in self.row_key)

    def sorted_keys(self, condition: str = "", *, descending: bool) -> str:
        """A query for the `row_key` of each row that meets the condition, in its order."""
        where = f" WHERE {condition}" if condition else ""
        return f"SELECT {self.key_terms()} FROM {self.ref}{where} ORDER BY {self.key_terms(descending=descending)}"

    @property
    def row_value(self) -> str:
        """Its `row_key` as one SQL value, which can stand before IN."""
        return self.key_terms() if len(self.row_key) == 1 else f"({self.key_terms()})"

    def without(self, goes: Callable[[Constraint], bool]) -> Table:
        """The table without the constraints of which `goes` is true."""
        return replace(self, constraints=tuple(each for each in self.constraints if not goes(each)))

    def with_column(self, column: Column) -> Table:
        """The table with a new column, or with this one in the place of the one of the same name."""
        return replace(self, columns=tuple({**self._by_name, column.name: column}.values()))

    @property
    def key_column(self) -> Column | None:
        """The primary key, where it is one column."""
        return self.column(self.primary_key[0]) if len(self.primary_key) == 1 else None


@dataclass(frozen=True)
class Index:
    name: str
    ref: str
    sql: str
    table: str
    terms: tuple[str, ...]
    """Each indexed column or expression, as written."""
    columns: tuple[str, ...]
    """The columns that its terms name."""
    unique: bool = False
    where: str | None = None
    method: str = "btree"
    """Such as `gin` or `hnsw`."""


@dataclass(frozen=True)
class Write:
    """One statement of a trigger that changes rows."""

    verb: str
    """`INSERT`, `UPDATE` or `DELETE`."""
    table: str
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Trigger:
    name: str
    ref: str
    sql: str
    table: str
    """A table or a view."""
    events: tuple[str, ...]
    """Of `INSERT`, `UPDATE` and `DELETE`."""
    watched: tuple[str, ...] = ()
    """The columns after `UPDATE OF`."""
    columns: tuple[str, ...] = ()
    """The columns of its own table that it names anywhere."""
    writes: tuple[Write, ...] = ()
    raises: bool = False
    """It can refuse or skip a write."""
    enabled: bool = True
    conditional: bool = False
    """It has a WHEN clause."""

    def writes_to(self, table: str) -> bool:
        return any(write.table == table for write in self.writes)


@dataclass(frozen=True)
class View:
    name: str
    ref: str
    sql: str
    materialized: bool = False
    sources: tuple[str, ...] = ()
    """The tables and views that it names. Filled for PostgreSQL, where they cannot change under it."""


@dataclass(frozen=True)
class Opaque:
    """An object whose DDL could not be modelled. It can still be dropped."""

    name: str
    ref: str
    sql: str
    kind: str
    """The word after DROP: `TABLE`, `INDEX`, `VIEW` or `TRIGGER`."""
    reason: str


SchemaObject = Table | Index | Trigger | View | Opaque


@dataclass(frozen=True)
class Schema:
    """Objects are in the order of their creation. The engine's internal and shadow tables are left out."""

    dialect: str
    tables: tuple[Table, ...] = ()
    indexes: tuple[Index, ...] = ()
    triggers: tuple[Trigger, ...] = ()
    views: tuple[View, ...] = ()
    opaque: tuple[Opaque, ...] = ()
    warnings: tuple[str, ...] = ()
    """One for each statement that could not be modelled, naming it."""

    def __hash__(self) -> int:
        """Cheap enough for a cache key: a dataclass's own hash would visit every column."""
        return hash((len(self.tables), self.tables[-1].sql if self.tables else ""))

    def table(self, name: str) -> Table | None:
        return self._by_name.get(name)

    @cached_property
    def _by_name(self) -> dict[str, Table]:
        return {table.name: table for table in self.tables}

    @property
    def objects(self) -> tuple[SchemaObject, ...]:
        return (*self.tables, *self.indexes, *self.triggers, *self.views, *self.opaque)

    def indexes_on(self, table: str) -> tuple[Index, ...]:
        return tuple(index for index in self.indexes if index.table == table)

    def keys_to(self, table: str) -> list[tuple[Table, Constraint]]:
        """Each foreign key that points at the table, after the table that has it."""
        return [(child, key) for child in self.tables for key in child.foreign_keys if key.parent == table]

    def partitions_of(self, table: str) -> list[Table]:
        return [other for other in self.tables if other.partition_of == table]

    def triggers_on(self, table: str) -> tuple[Trigger, ...]:
        return tuple(trigger for trigger in self.triggers if trigger.table == table)
