"""DuckDB's expressions. Each also runs in its own shell, so that a witness replays anywhere."""

from __future__ import annotations

from collections.abc import Sequence

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.duckdb.alter import alter
from hypothesis_ddl.dialects.duckdb.catalogue import DuckDBCatalogue
from hypothesis_ddl.dialects.duckdb.expressions import DuckDBExpressions
from hypothesis_ddl.dialects.duckdb.parse import parse
from hypothesis_ddl.dialects.duckdb.syntax import INTEGER_BITS, LEXER, type_name
from hypothesis_ddl.dialects.duckdb.times import DuckDBTimes
from hypothesis_ddl.profile.facts import ColumnProfile
from hypothesis_ddl.schema.changes import Change, DropConstraint
from hypothesis_ddl.schema.model import Column, ConstraintKind, Family, Schema, Table, Vector


class DuckDB(DuckDBExpressions, DuckDBTimes, DuckDBCatalogue, Dialect):
    sqlglot = "duckdb"
    parse = staticmethod(parse)

    def columns_query(self, relation: str) -> str:
        return f"SELECT column_name, column_type FROM (DESCRIBE SELECT * FROM {relation})"

    def hashed(self, value: str) -> str:
        return f"hash({value})"

    def alter(self, schema: Schema, changes: Sequence[Change]) -> tuple[str, ...]:
        """The statements that make the changes. A NOT NULL is dropped last, after the primary key that needs it."""
        return alter(schema, sorted(changes, key=_drops_not_null))

    def from_hex(self, digits: str) -> str:
        return f"from_hex({digits})"

    def json_string(self, value: str) -> str:
        return f"to_json({value}::VARCHAR)::VARCHAR"

    def repeated_vector(self, column: Column, vector: Vector, run: Sequence[float]) -> str:
        return f"repeat({self.vector_value(vector, run)!s}, {vector.width // len(run)})::{column.type}"

    def nan_vector(self, column: Column, vector: Vector) -> str | None:
        return (
            f"repeat(['nan'], {vector.width})::{column.type}" if column.vector else super().nan_vector(column, vector)
        )

    def live_vector(self, column: Column, vector: Vector) -> str | None:
        norm = f"array_inner_product({column.ref}, {column.ref})"
        return f"{norm} > 0 AND isfinite({norm})" if column.vector else None

    def has_key(self, column: Column, key: str) -> str:
        return f"CASE WHEN json_valid({column.ref}) THEN json_exists({column.ref}, {self.literal(f'$.{key}')}) END"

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
        if column.is_text:
            return []
        narrower = column.family is Family.REAL or type_name(column.type) == "BIGINT"
        return ["VARCHAR", "INTEGER"] if narrower else ["VARCHAR"]

    def covers_values(self, column: Column) -> bool:
        """False for a list, a struct, a map or a UUID."""
        return column.family not in (Family.OTHER, Family.BLOB, Family.JSON, Family.VECTOR)

    def after_insert(self, table: Table) -> list[str]:
        """Move each sequence past the ids that were given, which it would otherwise hand out again."""
        return [
            f"SELECT setval({self.literal(column.sequence)}, max({column.ref})::BIGINT) FROM {table.ref} "
            f"HAVING max({column.ref}) > 0"
            for column in table.columns
            if column.sequence and column.family is Family.INTEGER
        ]

    def row_marks(self, schema: Schema, table: Table) -> tuple[str, ...]:
        """A row without a key is known by its values and its number among equal rows, as its rowid may change."""
        if table.row_key != ("rowid",):
            return table.row_key
        row = f"hash({', '.join(column.ref for column in table.columns)})"
        return row, f"row_number() OVER (PARTITION BY {row})"

    def fresh(self, table: Table, column: Column, profile: ColumnProfile, value: str, nth: str | None) -> str | None:
        digest = f"md5({value}::VARCHAR || {nth})" if nth else f"md5({value}::VARCHAR)"
        other = {"UUID": f"{digest}::UUID", "BLOB": self.from_hex(digest)}.get(type_name(column.type))
        return other or super().fresh(table, column, profile, value, nth)


def _drops_not_null(change: Change) -> bool:
    return isinstance(change, DropConstraint) and change.constraint.kind is ConstraintKind.NOT_NULL


DIALECT = DuckDB()
