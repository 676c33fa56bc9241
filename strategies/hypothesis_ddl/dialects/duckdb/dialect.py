"""DuckDB's expressions. Each also runs in its own shell, so that a witness replays anywhere."""

from __future__ import annotations

from collections.abc import Sequence

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.duckdb import syntax
from hypothesis_ddl.dialects.duckdb.alter import alter
from hypothesis_ddl.dialects.duckdb.parse import parse
from hypothesis_ddl.dialects.duckdb.syntax import INTEGER_BITS, LEXER, type_name
from hypothesis_ddl.profile.facts import DAY, JULIAN_EPOCH, ColumnProfile, Stamp, Unit
from hypothesis_ddl.schema.changes import Change, DropConstraint
from hypothesis_ddl.schema.model import Column, ConstraintKind, Family, Schema, Table, Vector


class DuckDB(Dialect):
    sqlglot = "duckdb"
    parse = staticmethod(parse)
    identifier = staticmethod(syntax.identifier)
    literal = staticmethod(syntax.literal)

    def hashed(self, value: str) -> str:
        return f"hash({value})"

    def alter(self, schema: Schema, changes: Sequence[Change]) -> tuple[str, ...]:
        """A NOT NULL goes last, after the primary key that needs it."""
        return alter(schema, sorted(changes, key=_drops_not_null))

    def read_time(self, value: str, stamp: Stamp) -> str:
        return {
            Unit.NATIVE: value,
            Unit.ISO: f"TRY_CAST({value} AS TIMESTAMPTZ)",
            Unit.SECONDS: f"to_timestamp({value})",
            Unit.MILLIS: f"to_timestamp({value} / 1000)",
            Unit.JULIAN: f"to_timestamp(({value} - {JULIAN_EPOCH}) * {DAY})",
        }[stamp.unit]

    def write_time(self, moment: str, stamp: Stamp) -> str:
        """A DATE or TIMESTAMP column converts what it is given by itself."""
        if stamp.unit is Unit.ISO:
            if stamp.pattern.endswith(("Z", "+00:00")):
                moment = f"({moment})::TIMESTAMPTZ AT TIME ZONE 'UTC'"
            return f"strftime({moment}, {self.literal(stamp.pattern.replace('%f', '%S.%g'))})"
        epoch = f"epoch(({moment})::TIMESTAMPTZ)"
        return {
            Unit.NATIVE: moment,
            Unit.SECONDS: f"{epoch}::BIGINT",
            Unit.MILLIS: f"{epoch}::BIGINT * 1000",
            Unit.JULIAN: f"{epoch} / {DAY} + {JULIAN_EPOCH}",
        }[stamp.unit]

    def age(self, value: str, stamp: Stamp) -> str:
        return f"epoch(now()) - epoch({self.read_time(value, stamp)}::TIMESTAMPTZ)"

    def json_string(self, value: str) -> str:
        return f"to_json({value}::VARCHAR)::VARCHAR"

    def repeated_vector(self, column: Column, vector: Vector, run: Sequence[float]) -> str:
        return f"repeat({self.vector_value(vector, run)!s}, {vector.width // len(run)})::{column.type}"

    def zero_vector(self, column: Column, vector: Vector) -> str:
        return self.repeated_vector(column, vector, [0]) if column.vector else _floats("00000000", vector.width)

    def nan_vector(self, column: Column, vector: Vector) -> str | None:
        return f"repeat(['nan'], {vector.width})::{column.type}" if column.vector else _floats("ffffffff", vector.width)

    def integer_bits(self, column: Column) -> int:
        return min(INTEGER_BITS.get(type_name(column.type), 32), 64)

    def largest(self, column: Column) -> int | None:
        name = type_name(column.type)
        if name in INTEGER_BITS:
            return (1 << INTEGER_BITS[name] - (not name.startswith("U"))) - 1
        if name == "DECIMAL":
            sizes = [int(token.value) for token in LEXER.tokenize(column.type) if token.value.isdecimal()] or [18, 3]
            return int(10 ** (sizes[0] - sum(sizes[1:]))) - 1
        return None

    def other_types(self, column: Column) -> list[str]:
        if _is_text(column):
            return []
        narrower = column.family is Family.REAL or type_name(column.type) == "BIGINT"
        return ["VARCHAR", "INTEGER"] if narrower else ["VARCHAR"]

    def covers_values(self, column: Column) -> bool:
        """Not a list, a struct, a map or a UUID."""
        return column.family not in (Family.OTHER, Family.BLOB, Family.JSON, Family.VECTOR)

    def after_insert(self, table: Table) -> list[str]:
        """A sequence does not notice the ids that were given, and would hand them out again."""
        return [
            f"SELECT setval({self.literal(column.sequence)}, max({column.ref})::BIGINT) FROM {table.ref} "
            f"HAVING max({column.ref}) > 0"
            for column in table.columns
            if column.sequence and column.family is Family.INTEGER
        ]

    def as_text(self, column: Column, value: str) -> str:
        return value if _is_text(column) else f"{value}::VARCHAR"

    def from_text(self, column: Column, text: str) -> str:
        return text if _is_text(column) else f"CAST({text} AS {column.type})"

    def row_marks(self, schema: Schema, table: Table) -> tuple[str, ...]:
        """A rebuild or an UPDATE can move a row, so one without a key goes by its values and its turn among equals."""
        if table.row_key != ("rowid",):
            return table.row_key
        row = f"hash({', '.join(column.ref for column in table.columns)})"
        return row, f"row_number() OVER (PARTITION BY {row})"

    def fresh(self, table: Table, column: Column, profile: ColumnProfile, value: str, nth: str | None) -> str | None:
        digest = f"md5({value}::VARCHAR || {nth})" if nth else f"md5({value}::VARCHAR)"
        other = {"UUID": f"{digest}::UUID", "BLOB": f"from_hex({digest})"}.get(type_name(column.type))
        return other or super().fresh(table, column, profile, value, nth)


def _is_text(column: Column) -> bool:
    return column.family is Family.TEXT and not column.enum


def _floats(digits: str, width: int) -> str:
    return f"from_hex(repeat('{digits}', {width}))"


def _drops_not_null(change: Change) -> bool:
    return isinstance(change, DropConstraint) and change.constraint.kind is ConstraintKind.NOT_NULL


DIALECT = DuckDB()
