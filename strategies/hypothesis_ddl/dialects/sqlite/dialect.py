"""SQLite's expressions. Each also runs in the sqlite3 3.40 shell, so that a witness replays anywhere."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.sqlite import scripts, syntax
from hypothesis_ddl.dialects.sqlite.alter import alter
from hypothesis_ddl.dialects.sqlite.catalogue import SQLiteCatalogue
from hypothesis_ddl.dialects.sqlite.expressions import SQLiteExpressions
from hypothesis_ddl.dialects.sqlite.parse import parse
from hypothesis_ddl.dialects.sqlite.times import SQLiteTimes
from hypothesis_ddl.dialects.sqlite.virtual import vector_bytes, virtual_layout
from hypothesis_ddl.schema.model import Column, Family, Schema, Storage, Table, Vector
from hypothesis_ddl.sql import Cursor, where_clause

_WRAPPERS = {"bit": "vec_bit", "int8": "vec_int8"}
_NO_BULK_UPDATE = re.compile(r"\b(bit|int8|i8)\s*\[|\bpartition\s+key\b", re.IGNORECASE)
_ON_CONFLICT = re.compile(r"\bon\s+conflict\b", re.IGNORECASE)
_NEWEST_ROWS = 200
_ROWID = Column("rowid", "rowid", "INTEGER", Family.INTEGER, serial=True)
_RAISE = r"RAISE\s*\((?:'[^']*'|[^')])*\)"
_GUARDS = re.compile(
    rf"(?is)\bSELECT\s+{_RAISE}(?:\s+WHERE\b([^;]+))?\s*;|\bWHEN\b((?:(?!\bWHEN\b)[^;])+?)\bTHEN\s+{_RAISE}"
)


class Fts5:
    """The SQL for FTS5. A scan of an index with external content shows the source's rows, so it reads shadow tables."""

    def entries(self, table: Table) -> str:
        sized = virtual_layout(table.sql).options.get("COLUMNSIZE") != "0"
        return syntax.identifier(f"{table.name}_{'docsize' if sized else 'idx'}")

    def indexed_keys(self, table: Table) -> str:
        sized = virtual_layout(table.sql).options.get("COLUMNSIZE") != "0"
        return f"SELECT id AS c0 FROM {self.entries(table)}" if sized else ""

    def clear(self, table: Table) -> str:
        return f"INSERT INTO {table.ref} ({table.ref}) VALUES ('delete-all');"

    def remove(self, table: Table, content: Table, where: str) -> str:
        columns = ", ".join(column.ref for column in table.columns)
        key = column.ref if (column := content.column(table.content_key)) else table.content_key
        command = f"SELECT 'delete', {key}, {columns} FROM {content.ref}{where_clause(where)}"
        return f"INSERT INTO {table.ref} ({table.ref}, rowid, {columns}) {command};"

    def fill(self, table: Table, source: Table | None) -> str | None:
        if table.content:
            return f"INSERT INTO {table.ref} ({table.ref}) VALUES ('rebuild');"
        if source is None or not any(source.column(column.name) for column in table.columns):
            return None
        key = source.key_column
        texts = [column for column in source.columns if column.family is Family.TEXT and column != key]
        pairs = {"rowid": source.row_key[0]} if source.row_key == ("rowid",) or (key and key.serial) else {}
        for column in table.columns:
            fallback = key if column.name.lower().endswith("id") else next(iter(texts), None)
            if own := source.column(column.name) or fallback:
                pairs[column.ref] = own.ref
        return f"INSERT INTO {table.ref} ({', '.join(pairs)}) SELECT {', '.join(pairs.values())} FROM {source.ref};"


class SQLite(SQLiteExpressions, SQLiteTimes, SQLiteCatalogue, Dialect):
    sqlglot = "sqlite"
    stores_any_type = nullable_keys = typed_json = extracts_scalars = blob_vectors = like_ignores_case = True
    full_joins_need_index = True
    single_floats = enforces_keys = False
    implicit_key = _ROWID
    text_search = Fts5()
    parse = staticmethod(parse)
    alter = staticmethod(alter)

    def statements(self, script: str) -> Iterable[Cursor]:
        for sql, _, offset in scripts.split(script):
            tokens = (t._replace(start=t.start + offset, end=t.end + offset) for t in scripts.tokenize(sql))
            yield Cursor(script, list(tokens))

    def blob_width(self, table: Table, column: Column) -> int | None:
        """From a CHECK with sqlite-vec's `vec_length`, or from libSQL's type."""
        checked = re.search(rf"(?i)vec_length\(\W?{re.escape(column.name)}\W?\)\s*=+\s*(\d+)", table.sql)
        size = checked or re.fullmatch(r"(?i)f32_blob\((\d+)\)", column.type)
        return int(size[1]) if size else None

    def keeps_floats(self, column: Column) -> bool:
        return not column.type or re.search("(?i)real|floa|doub|any", column.type) is not None

    def zero_vector(self, column: Column, vector: Vector) -> str:
        return self.stored(column, f"zeroblob({vector_bytes(vector)})")

    def nan_vector(self, column: Column, vector: Vector) -> str | None:
        if vector.element != "float":
            return None
        return _repeated("x'ffffffff'", vector.width)

    def json_string(self, value: str) -> str:
        return f"json_quote({value} || '')"

    def live_vector(self, column: Column, vector: Vector) -> str:
        ref, size = column.ref, vector_bytes(vector)
        if not column.vector:
            # A host with plain blobs may lack sqlite-vec. A float ends in 7F or FF only if it is huge or NaN.
            return (
                f"length({ref}) = {size} AND {ref} <> zeroblob({size}) AND hex(substr({ref}, 4, 1)) NOT IN ('7F', 'FF')"
            )
        if vector.element == "float":
            return f"coalesce(vec_distance_l2({ref}, zeroblob(length({ref}))), 0) BETWEEN 1e-30 AND 1e30"
        return f"{ref} <> zeroblob({size})"

    def has_key(self, column: Column, key: str) -> str:
        return f"NOT json_valid({column.ref}) OR json_type({column.ref}, {self.literal(f'$.{key}')}) IS NOT NULL"

    def entries(self, table: Table, key: str) -> tuple[str, str]:
        # Reading an external-content table reads its source, whatever the index holds.
        return (table.name, key) if table.content is None else (f"{table.name}_docsize", "id")

    def has_words(self, index: Table, key: str, source: Table, source_key: str, column: Column) -> str | None:
        ref = column.ref
        if index.content is None:
            now = f"SELECT {source_key}, {ref} FROM {source.ref} WHERE {ref} <> ''"
            return f"NOT EXISTS ({now} EXCEPT SELECT {key}, {ref} FROM {index.ref})"
        if re.search(r"(?i)\bdetail\s*=\W*(none|column)", index.sql):
            return None
        # A phrase query for each row is slow, so only the newest are asked. Text without a word has no entry.
        newest = f"SELECT {source_key} AS _key, {ref} AS _text FROM {source.ref} ORDER BY 1 DESC LIMIT {_NEWEST_ROWS}"
        found = (
            f"""SELECT 1 FROM {index.ref} WHERE {ref} MATCH '"' || replace(_text, '"', '""') || '"' AND rowid = _key"""
        )
        return (
            f"NOT EXISTS (SELECT 1 FROM ({newest}) WHERE _text GLOB"
            f" '*[A-Za-z][A-Za-z][A-Za-z]*' AND NOT EXISTS ({found}))"
        )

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

    def hidden_checks(self, schema: Schema, table: Table) -> Iterator[str]:
        """The opposite of each condition under which an INSERT trigger calls RAISE."""
        for trigger in schema.triggers_on(table.name):
            parts = re.fullmatch(r"(?is).*?(?:\bWHEN\b(.*?))?\bBEGIN\b(.*)", trigger.sql)
            if parts and "INSERT" in trigger.events:
                for where, case in _GUARDS.findall(parts[2]):
                    if conditions := [f"({text})" for text in (parts[1], where, case) if text]:
                        yield f"NOT ({' AND '.join(conditions)})"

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
            f"CREATE TABLE _rewritten AS SELECT {key} AS _key, {new} FROM {table.ref}{where_clause(where)};",
            f"DELETE FROM {table.ref} WHERE {key} IN (SELECT _key FROM _rewritten);",
            f"INSERT INTO {table.ref} ({key}, {names}) SELECT _key, {stored} FROM _rewritten;",
            "DROP TABLE _rewritten;",
        )


def _repeated(blob: str, times: int) -> str:
    return f"CAST(replace(hex(zeroblob({times})), '00', {blob}) AS BLOB)"


def _aborting(table: Table, statement: str) -> str:
    """The statement with OR ABORT, where the table's ON CONFLICT clauses would quietly replace or skip rows."""
    return statement.replace(" ", " OR ABORT ", 1) if _ON_CONFLICT.search(table.sql) else statement


DIALECT = SQLite()
