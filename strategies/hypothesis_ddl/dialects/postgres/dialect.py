"""PostgreSQL's expressions. Each also runs in psql, so that a witness replays anywhere."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.postgres import quoting, times
from hypothesis_ddl.dialects.postgres.alter import alter
from hypothesis_ddl.dialects.postgres.cures import PostgresCures
from hypothesis_ddl.dialects.postgres.parse import parse
from hypothesis_ddl.dialects.postgres.remains import after
from hypothesis_ddl.dialects.postgres.types import canonical, family_of
from hypothesis_ddl.profile.facts import ColumnProfile, Stamp
from hypothesis_ddl.schema.changes import Change, DropConstraint
from hypothesis_ddl.schema.model import Column, ConstraintKind, Family, Schema, Table, Vector

_INTEGER_BITS = {"smallint": 16, "integer": 32, "bigint": 64}
_ROOM_FOR_PREFIX = len("copy100000-")


class PostgreSQL(Dialect):
    sqlglot = "postgres"
    loosely_typed = False
    enforces_keys = True
    suspends_rules = True
    small_element = "half"
    cures = PostgresCures()

    def parse(self, ddl: str) -> Schema:
        return parse(ddl)

    def alter(self, schema: Schema, changes: Sequence[Change]) -> tuple[str, ...]:
        return alter(schema, sorted(changes, key=lambda change: _turn(schema, change)))

    def identifier(self, name: str) -> str:
        return quoting.identifier(name)

    def literal(self, value: bool | int | float | str | bytes | None) -> str:
        return quoting.literal(value)

    def moment(self, stamp: Stamp, seconds: int = 0, *, midnight: bool = False) -> str:
        moment = times.later("now()", seconds)
        return times.write(f"date_trunc('day', {moment})" if midnight else moment, stamp)

    def shift(self, value: str, stamp: Stamp, seconds: int) -> str:
        return times.shift(value, stamp, seconds)

    def restamp(self, value: str, old: Stamp, new: Stamp) -> str:
        return times.write(times.read(value, old), new)

    def age(self, value: str, stamp: Stamp) -> str:
        moment = times.read(value, stamp)
        return f"CASE WHEN isfinite({moment}) THEN extract(epoch FROM now() - {moment}) END"

    def zero_vector(self, column: Column, vector: Vector) -> str:
        return self.repeated_vector(column, vector, [0]) if column.vector else _floats("00000000", vector.width)

    def nan_vector(self, column: Column, vector: Vector) -> str | None:
        return None if column.vector else _floats("ffffffff", vector.width)

    def json_string(self, value: str) -> str:
        return f"to_json({value})::text"

    def largest(self, column: Column) -> int | None:
        name, modifiers = canonical(column.type)
        if name in _INTEGER_BITS:
            return (1 << _INTEGER_BITS[name] - 1) - 1
        if name == "numeric" and modifiers:
            precision, _, scale = modifiers.partition(",")
            return int(10 ** max(int(precision) - int(scale or 0), 0)) - 1
        return None

    def longest(self, column: Column) -> int | None:
        name, length = canonical(column.type)
        return int(length) if name in ("character", "character varying") and length else None

    def keeps_padding(self, column: Column, profile: ColumnProfile) -> bool:
        """Spaces past the limit are cut off without a word, and in `char(n)` they mean nothing."""
        return canonical(column.type)[0] != "character" and self.has_room(column, profile, 1)

    def other_types(self, column: Column) -> list[str]:
        if column.family is Family.TEXT and not column.enum:
            return [] if self.longest(column) else ["varchar(255)"]
        narrower = column.family is Family.REAL or canonical(column.type)[0] == "bigint"
        return ["text", "integer"] if narrower else ["text"]

    def fathoms(self, column: Column) -> bool:
        """Not an array, a range or an address, nor a domain, whose rules are not in the model."""
        return column.enum or family_of(column.type) not in (Family.OTHER, Family.BLOB, Family.JSON, Family.VECTOR)

    def next_serial(self, column: Column) -> str | None:
        return f"SELECT last_value + is_called::int FROM {column.sequence}" if column.sequence else None

    def first_serial(self, column: Column) -> str | None:
        own = f"seqrelid = to_regclass({self.literal(column.sequence)})"
        rising = f"SELECT seqstart FROM pg_sequence WHERE {own} AND seqincrement > 0 AND NOT seqcycle"
        return rising if column.sequence else None

    def comparable(self, column: Column, value: str) -> str:
        """`json`, `xml` and `point` have no equality, and a vector has no `min`."""
        return f"{value}::text" if column.family in (Family.JSON, Family.OTHER, Family.VECTOR) else value

    def as_text(self, column: Column, value: str) -> str:
        return value if _is_text(column) else f"{value}::text"

    def from_text(self, column: Column, text: str) -> str:
        return text if _is_text(column) else f"CAST({text} AS {column.type})"

    def row_marks(self, schema: Schema, table: Table) -> tuple[str, ...]:
        """An UPDATE moves a row to another ctid, so one without a key goes by its values and its turn among equals."""
        if "ctid" not in table.row_key:
            return table.row_key
        writes = (write for trigger in schema.triggers_on(table.name) for write in trigger.writes)
        restless = {name for write in writes if write.table == table.name for name in write.columns}
        row = f"ROW({', '.join(column.ref for column in table.columns if column.name not in restless)})::text"
        return row, f"row_number() OVER (PARTITION BY {row})"

    def fresh(self, table: Table, column: Column, profile: ColumnProfile, value: str, nth: str | None) -> str | None:
        if profile.numeric or (profile.textual and self.has_room(column, profile, _ROOM_FOR_PREFIX)):
            return super().fresh(table, column, profile, value, nth)
        digest = f"md5({value}::text || {nth})" if nth else f"md5({value}::text)"
        if profile.textual:
            return f"left({digest}, {self.longest(column)})"
        return {"uuid": f"{digest}::uuid", "bytea": f"decode({digest}, 'hex')"}.get(canonical(column.type)[0])

    def insert_into(self, table: Table, columns: Sequence[Column]) -> str:
        overriding = any(column.identity == "ALWAYS" for column in columns)
        return super().insert_into(table, columns) + " OVERRIDING SYSTEM VALUE" * overriding

    def unlocking(self, schema: Schema, changes: Sequence[Change], table: Table) -> tuple[str, ...]:
        """A publication must be able to say which row has changed."""
        leaves = list(_published_leaves(schema, table, inherited=False))
        left = reduce(after, changes, schema).table(table.name) if leaves else None
        keyless = left is not None and not left.primary_key
        return tuple(f"ALTER TABLE {leaf.ref} REPLICA IDENTITY FULL;" for leaf in leaves if keyless)

    def update(self, table: Table, values: Mapping[Column, str], where: str) -> tuple[str, ...]:
        opened = (
            f"ALTER TABLE {table.ref} ALTER COLUMN {column.ref} SET GENERATED BY DEFAULT;"
            for column in values
            if column.identity == "ALWAYS"
        )
        return (*opened, *super().update(table, values, where))


def _is_text(column: Column) -> bool:
    return column.family is Family.TEXT and not column.enum


def _published_leaves(schema: Schema, table: Table, *, inherited: bool) -> Iterator[Table]:
    published = inherited or table.published
    if published and not table.partition_by:
        yield table
    for child in schema.tables if table.partition_by else ():
        if child.partition_of == table.name:
            yield from _published_leaves(schema, child, inherited=published)


def _floats(digits: str, width: int) -> str:
    return f"decode(repeat('{digits}', {width}), 'hex')"


def _turn(schema: Schema, change: Change) -> int:
    """A foreign key goes before the key that it needs, and that before the NOT NULL that it needs."""
    if not isinstance(change, DropConstraint):
        return 1
    table, constraint = schema.table(change.table), change.constraint
    if constraint.kind is ConstraintKind.NOT_NULL and table and constraint.columns[0] in table.primary_key:
        return 2
    return 0 if constraint.kind is ConstraintKind.FOREIGN_KEY else 1


DIALECT = PostgreSQL()
