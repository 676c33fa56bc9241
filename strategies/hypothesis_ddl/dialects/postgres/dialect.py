"""PostgreSQL's expressions. Each also runs in psql, so that a witness replays anywhere."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.postgres import views
from hypothesis_ddl.dialects.postgres.alter import alter
from hypothesis_ddl.dialects.postgres.catalogue import PostgresCatalogue
from hypothesis_ddl.dialects.postgres.expressions import PostgresExpressions
from hypothesis_ddl.dialects.postgres.parse import parse
from hypothesis_ddl.dialects.postgres.syntax import canonical, family_of
from hypothesis_ddl.dialects.postgres.times import PostgresTimes
from hypothesis_ddl.profile.facts import ColumnProfile
from hypothesis_ddl.schema.changes import Change, DropConstraint, after
from hypothesis_ddl.schema.model import Column, ConstraintKind, Family, Schema, Table, Vector, View

_NORMS = {"float": "vector_norm", "half": "l2_norm", "sparse": "l2_norm"}
_INTEGER_BITS = {"smallint": 16, "integer": 32, "bigint": 64}
_ROOM_FOR_PREFIX = len("copy100000-")


class PostgreSQL(PostgresExpressions, PostgresTimes, PostgresCatalogue, Dialect):
    sqlglot = "postgres"
    small_element = "half"
    text_shapes: Mapping[str, str] = {
        r"citext\[\d*\]": r"^\{[a-m]{3}\}$",
        **Dialect.text_shapes,
        "macaddr": "^02:00:00:00:[0-9a-f]{2}:[0-9a-f]{2}$",
        "tsvector|xml|name|ltree": "^[a-z]{1,12}$",
        r"\w*range": "^empty$",
        "point": r"^\([0-9],[0-9]\)$",
        "oid": "^[1-9][0-9]{2}$",
    }
    parse = staticmethod(parse)

    def alter(self, schema: Schema, changes: Sequence[Change]) -> tuple[str, ...]:
        return alter(schema, sorted(changes, key=lambda change: _drop_order(schema, change)))

    def vector_value(self, vector: Vector, numbers: Sequence[float]) -> str | bytes:
        if vector.element == "bit":
            return "".join("1" if number > 0 else "0" for number in numbers)
        if vector.element == "sparse":
            pairs = ",".join(f"{at}:{number:g}" for at, number in enumerate(numbers, 1) if number)
            return f"{{{pairs}}}/{vector.width}"
        return super().vector_value(vector, numbers)

    def repeated_vector(self, column: Column, vector: Vector, run: Sequence[float]) -> str:
        times = vector.width // len(run)
        if times == 1 or vector.element == "sparse":
            return super().repeated_vector(column, vector, run)
        text = str(self.vector_value(vector, run)).strip("[]")
        if vector.element == "bit":
            return f"CAST(repeat('{text}', {times}) AS {column.type})"
        return f"CAST('[{text}' || repeat(',{text}', {times - 1}) || ']' AS {column.type})"

    def live_vector(self, column: Column, vector: Vector) -> str:
        ref = column.ref
        if not column.vector:
            whole = f"length({ref}) = {vector.width * 4} AND get_byte({ref}, 3) NOT IN (127, 255)"
            return f"{whole} AND btrim({ref}, decode('00', 'hex')) <> ''"
        if vector.element == "bit":
            return f"position(B'1' IN {ref}) > 0"
        return f"{''.join(column.type.rpartition('.')[:2])}{_NORMS[vector.element]}({ref}) > 0"

    def has_key(self, column: Column, key: str) -> str:
        return f"{column.ref if column.type == 'jsonb' else f'{column.ref}::jsonb'} -> {self.literal(key)} IS NOT NULL"

    def has_elements(self, column: Column) -> str | None:
        return f"cardinality({column.ref}) > 0" if column.type.endswith("]") else None

    def view_is_current(self, view: View, tolerance: int) -> str | None:
        return views.is_current(view, tolerance)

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
        """False for `char(n)`, which ignores trailing spaces, and where the limit would silently cut them off."""
        return canonical(column.type)[0] != "character" and self.has_room(column, profile, 1)

    def other_types(self, column: Column) -> list[str]:
        if column.is_text:
            return [] if self.longest(column) else ["varchar(255)"]
        narrower = column.family is Family.REAL or canonical(column.type)[0] == "bigint"
        return ["text", "integer"] if narrower else ["text"]

    def covers_values(self, column: Column) -> bool:
        """False for an array, a range or an address, and for a domain, whose rules are not in the model."""
        return column.enum or family_of(column.type) not in (Family.OTHER, Family.BLOB, Family.JSON, Family.VECTOR)

    def next_serial(self, column: Column) -> str | None:
        return f"SELECT last_value + is_called::int FROM {column.sequence}" if column.sequence else None

    def first_serial(self, column: Column) -> str | None:
        own = f"seqrelid = to_regclass({self.literal(column.sequence)})"
        rising = f"SELECT seqstart FROM pg_sequence WHERE {own} AND seqincrement > 0 AND NOT seqcycle"
        return rising if column.sequence else None

    def hidden_checks(self, schema: Schema, table: Table) -> Iterator[str]:
        """A table that is partitioned by list takes only the listed values. The server quotes a `bigint` bound."""
        partitions = schema.partitions_of(table.name)
        values = [value for other in partitions for value in other.partition_values if value != "NULL"]
        for column in table.columns:
            if values and table.partition_by == f"LIST ({column.ref})":
                bare = (value.strip("'") if column.family is Family.INTEGER else value for value in values)
                yield f"{column.ref} IN ({', '.join(bare)})"

    def together(self, inserts: Sequence[str]) -> str:
        first = ",\n".join(f"step{number} AS (\n{insert}\n)" for number, insert in enumerate(inserts[:-1], 1))
        return f"WITH {first}\n{inserts[-1]};"

    def after_insert(self, table: Table) -> list[str]:
        """Move each sequence past the ids that were given, which it would otherwise hand out again."""
        return [
            f"SELECT setval({self.literal(column.sequence)}, max({column.ref})::bigint) FROM {table.ref} "
            f"HAVING max({column.ref}) >= (SELECT last_value FROM {column.sequence})"
            for column in table.columns
            if column.sequence and column.family in (Family.INTEGER, Family.REAL)
        ]

    def refresh_views(self, schema: Schema) -> list[str]:
        """Refresh them in the order of creation, which puts each view after those that it reads."""
        return [f"REFRESH MATERIALIZED VIEW {view.ref}" for view in schema.views if view.materialized]

    def comparable(self, column: Column, value: str) -> str:
        """As text where needed: `json`, `xml` and `point` have no equality, and a vector has no `min`."""
        return f"{value}::text" if column.family in (Family.JSON, Family.OTHER, Family.VECTOR) else value

    def row_marks(self, schema: Schema, table: Table) -> tuple[str, ...]:
        """A row without a key is known by its values and its number among equal rows, as an UPDATE changes its ctid."""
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
        return {"uuid": f"{digest}::uuid", "bytea": self.from_hex(digest)}.get(canonical(column.type)[0])

    def insert_into(self, table: Table, columns: Sequence[Column]) -> str:
        overriding = any(column.identity == "ALWAYS" for column in columns)
        return super().insert_into(table, columns) + " OVERRIDING SYSTEM VALUE" * overriding

    def unlocking(self, schema: Schema, changes: Sequence[Change], table: Table) -> tuple[str, ...]:
        """Give a published table that has lost its key a replica identity, without which it refuses changes."""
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


def _published_leaves(schema: Schema, table: Table, *, inherited: bool) -> Iterator[Table]:
    published = inherited or table.published
    if published and not table.partition_by:
        yield table
    if not table.partition_by:
        return
    for child in schema.partitions_of(table.name):
        yield from _published_leaves(schema, child, inherited=published)


def _drop_order(schema: Schema, change: Change) -> int:
    """The sort key of a change: a foreign key is dropped before the key that it needs, and that before its NOT NULL."""
    if not isinstance(change, DropConstraint):
        return 1
    table, constraint = schema.table(change.table), change.constraint
    if constraint.kind is ConstraintKind.NOT_NULL and table and constraint.columns[0] in table.primary_key:
        return 2
    return 0 if constraint.kind is ConstraintKind.FOREIGN_KEY else 1


DIALECT = PostgreSQL()
