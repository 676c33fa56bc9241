"""SQLite's expressions. Each also runs in the sqlite3 3.40 shell, so that a witness replays anywhere."""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping, Sequence

from hypothesis_ddl.dialects.base import Dialect, clause
from hypothesis_ddl.dialects.sqlite import quoting
from hypothesis_ddl.dialects.sqlite.alter import alter
from hypothesis_ddl.dialects.sqlite.cures import SQLiteCures
from hypothesis_ddl.dialects.sqlite.parse import parse
from hypothesis_ddl.profile.facts import DAY, Stamp, Unit
from hypothesis_ddl.schema.changes import Change
from hypothesis_ddl.schema.model import Column, Schema, Storage, Table, Vector

_FUNCTIONS = {"%Y-%m-%d %H:%M:%S": "datetime", "%Y-%m-%d": "date"}
_WRAPPERS = {"bit": "vec_bit", "int8": "vec_int8"}
_NO_BULK_UPDATE = re.compile(r"\b(bit|int8|i8)\s*\[|\bpartition\s+key\b", re.IGNORECASE)
_ON_CONFLICT = re.compile(r"\bon\s+conflict\b", re.IGNORECASE)
_BITS = {"float": 32, "int8": 8, "bit": 1}


class SQLite(Dialect):
    sqlglot = "sqlite"
    loosely_typed = True
    like_ignores_case = True
    cures = SQLiteCures()

    def parse(self, ddl: str) -> Schema:
        return parse(ddl)

    def alter(self, schema: Schema, changes: Sequence[Change]) -> tuple[str, ...]:
        return alter(schema, changes)

    def identifier(self, name: str) -> str:
        return quoting.identifier(name)

    def literal(self, value: bool | int | float | str | bytes | None) -> str:
        return quoting.literal(value)

    def moment(self, stamp: Stamp, seconds: int = 0, *, midnight: bool = False) -> str:
        steps = ["'now'", *([_modifier(seconds)] if seconds else []), *(["'start of day'"] if midnight else [])]
        return _write(", ".join(steps), stamp)

    def shift(self, value: str, stamp: Stamp, seconds: int) -> str:
        if stamp.unit is Unit.ISO:
            return _write(f"{value}, {_modifier(seconds)}", stamp)
        amount = {Unit.MILLIS: f"{abs(seconds)} * 1000", Unit.JULIAN: f"{abs(seconds)} / 86400.0"}
        return f"{value} {'-' if seconds < 0 else '+'} {amount.get(stamp.unit, abs(seconds))}"

    def restamp(self, value: str, old: Stamp, new: Stamp) -> str:
        return _write(_read(value, old), new)

    def age(self, value: str, stamp: Stamp) -> str:
        return f"unixepoch('now') - unixepoch({_read(value, stamp)})"

    def zero_vector(self, column: Column, vector: Vector) -> str:
        return self.stored(column, f"zeroblob({vector.width * _BITS[vector.element] // 8})")

    def nan_vector(self, column: Column, vector: Vector) -> str | None:
        if vector.element != "float":
            return None
        return _repeated("x'ffffffff'", vector.width)

    def json_string(self, value: str) -> str:
        return f"json_quote({value} || '')"

    def integer_bits(self, column: Column) -> int:
        return 64

    def vector_value(self, vector: Vector, numbers: Sequence[float]) -> bytes:
        if vector.element == "bit":
            return sum(1 << at for at, number in enumerate(numbers) if number > 0).to_bytes(len(numbers) // 8, "little")
        if vector.element == "int8":
            return struct.pack(f"{len(numbers)}b", *(round(number * 127) for number in numbers))
        return struct.pack(f"<{len(numbers)}f", *numbers)

    def repeated_vector(self, column: Column, vector: Vector, run: Sequence[float]) -> str:
        times, blob = vector.width // len(run), self.literal(self.vector_value(vector, run))
        return self.stored(column, blob if times == 1 else _repeated(blob, times))

    def together(self, inserts: Sequence[str]) -> str:
        return ";\n".join(("SAVEPOINT cycle", "PRAGMA defer_foreign_keys = ON", *inserts, "RELEASE cycle;"))

    def stored(self, column: Column, value: str) -> str:
        wrapper = _WRAPPERS.get(column.vector.element) if column.vector else None
        return f"{wrapper}({value})" if wrapper else value

    def insert_into(self, table: Table, columns: Sequence[Column]) -> str:
        return _aborting(table, super().insert_into(table, columns))

    def update(self, table: Table, values: Mapping[Column, str], where: str) -> tuple[str, ...]:
        if table.storage is not Storage.VECTOR or not _NO_BULK_UPDATE.search(table.sql):
            return tuple(_aborting(table, statement) for statement in super().update(table, values, where))
        # vec0 refuses to UPDATE many rows that have a partition key, or a bit or int8 column. They are put in anew.
        (key,) = table.row_key
        others = [column for column in table.columns if column.ref != key]
        names = ", ".join(column.ref for column in others)
        new = ", ".join(f"{values[column]} AS {column.ref}" if column in values else column.ref for column in others)
        stored = ", ".join(self.stored(column, column.ref) for column in others)
        return (
            f"CREATE TABLE _rewritten AS SELECT {key} AS _key, {new} FROM {table.ref}{clause(where)};",
            f"DELETE FROM {table.ref} WHERE {key} IN (SELECT _key FROM _rewritten);",
            f"INSERT INTO {table.ref} ({key}, {names}) SELECT _key, {stored} FROM _rewritten;",
            "DROP TABLE _rewritten;",
        )


def _repeated(blob: str, times: int) -> str:
    return f"CAST(replace(hex(zeroblob({times})), '00', {blob}) AS BLOB)"


def _aborting(table: Table, statement: str) -> str:
    """ON CONFLICT REPLACE or IGNORE would quietly do something else. Refused, the constraint is dropped first."""
    return statement.replace(" ", " OR ABORT ", 1) if _ON_CONFLICT.search(table.sql) else statement


def _modifier(seconds: int) -> str:
    size, unit = next(
        pair for pair in ((DAY, "days"), (3600, "hours"), (60, "minutes"), (1, "seconds")) if seconds % pair[0] == 0
    )
    return f"'{seconds // size:+} {unit}'"


def _read(value: str, stamp: Stamp) -> str:
    """The arguments with which a date function reads the value."""
    return {Unit.SECONDS: f"{value}, 'unixepoch'", Unit.MILLIS: f"{value} / 1000, 'unixepoch'"}.get(stamp.unit, value)


def _write(arguments: str, stamp: Stamp) -> str:
    if stamp.unit is Unit.SECONDS:
        return f"unixepoch({arguments})"
    if stamp.unit is Unit.MILLIS:
        return f"unixepoch({arguments}) * 1000"
    if stamp.unit is Unit.JULIAN:
        return f"julianday({arguments})"
    if function := _FUNCTIONS.get(stamp.pattern):
        return f"{function}({arguments})"
    return f"strftime({quoting.literal(stamp.pattern)}, {arguments})"


DIALECT = SQLite()
