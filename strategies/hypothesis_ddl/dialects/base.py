"""What a dialect must answer.

Shared code never asks which engine it has. It asks for a capability, or for the SQL in which engines differ.
The defaults are those of a strictly typed engine with standard SQL.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Protocol

from hypothesis_ddl.dialects import DIALECTS
from hypothesis_ddl.dialects.catalogue import Catalogue
from hypothesis_ddl.dialects.times import Times
from hypothesis_ddl.profile.facts import ColumnProfile
from hypothesis_ddl.schema.changes import Change
from hypothesis_ddl.schema.model import Column, Family, Schema, Table, Vector, View
from hypothesis_ddl.sql import Cursor, Lexer, where_clause

_HEX = "[0-9a-f]"


class TextSearch(Protocol):
    """The SQL for an engine's search tables, which index another table's text and take commands in place of DELETE."""

    def entries(self, table: Table) -> str:
        """A table that has rows exactly when the index has entries, however many its source has."""

    def indexed_keys(self, table: Table) -> str:
        """A query for the key of each indexed row, as `c0`. Empty where the index does not keep them."""

    def clear(self, table: Table) -> str:
        """The statement that removes every entry."""

    def remove(self, table: Table, content: Table, where: str) -> str:
        """The statement that removes the entries of the content table's rows that meet the condition."""

    def fill(self, table: Table, source: Table | None) -> str | None:
        """The statement that indexes every row of the source. None where the table has no source."""


class Dialect(Times, Catalogue):
    """The one interface to an engine's SQL. Its bases group the methods by topic."""

    sqlglot: str
    """sqlglot's name for it."""
    stores_any_type = False
    """A column takes values of any type, whatever it declares, and values of different types can be compared."""
    nullable_keys = False
    """A primary key can hold NULL, unless the database hands out its values."""
    typed_json = False
    """`->>` gives a JSON number as a number, not as text."""
    extracts_scalars = False
    """`json_extract` gives a plain value, as `->>` does."""
    single_floats = True
    """REAL has four bytes."""
    blob_vectors = False
    """Applications keep vectors in plain blob columns, as packed floats."""
    like_ignores_case = False
    full_joins_need_index = False
    """A RIGHT or FULL JOIN pairs every row with every other, unless an index serves its key."""
    enforces_keys = True
    """Foreign keys stay on while a mutation runs, and their actions fire."""
    small_element = "int8"
    """What a vector's floats become to save space."""
    text_shapes: Mapping[str, str] = {
        r"(text|varchar|character varying)\[\d*\]": r"^\{[a-m]{3}\}$",
        r"(varchar|char|character( varying)?)\(\d+\)\[\d*\]": r"^\{[a-z]\}$",
        r"(smallint|int|integer|bigint|numeric|real|double precision)\[\d*\]": r"^\{[1-9][0-9]\}$",
        r".*\[\d*\]": r"^\{\}$",
        "uuid|guid|uniqueidentifier": f"^{_HEX}{{8}}-{_HEX}{{4}}-4{_HEX}{{3}}-8{_HEX}{{3}}-{_HEX}{{12}}$",
        "inet|cidr": r"^192\.0\.2\.1[0-9]{2}$",
        r"time\b.*|timetz|interval\b.*": "^[01][0-9]:[0-5][0-9]:00$",
        "money": "^[1-9][0-9]{2}$",
    }
    """For types without a family: a pattern of their names, and one of the text that they take. The first counts."""
    implicit_key: Column | None = None
    """The hidden column that numbers a table's rows."""
    text_search: TextSearch | None = None

    @abstractmethod
    def parse(self, ddl: str) -> Schema: ...

    @abstractmethod
    def alter(self, schema: Schema, changes: Sequence[Change]) -> tuple[str, ...]:
        """The statements that make the changes, or Inapplicable."""

    def json_string(self, value: str) -> str:
        """A JSON document, encoded once more as a JSON string."""
        return f"to_json({value})::text"

    def vector_value(self, vector: Vector, numbers: Sequence[float]) -> str | bytes:
        """One number for each element, as a parameter that a vector column takes. A bit is set by a positive one."""
        return f"[{','.join(f'{number:g}' for number in numbers)}]"

    def repeated_vector(self, column: Column, vector: Vector, run: Sequence[float]) -> str:
        """SQL for the vector in which `run` is repeated until the width is filled."""
        return f"CAST({self.literal(self.vector_value(vector, [*run] * (vector.width // len(run))))} AS {column.type})"

    def zero_vector(self, column: Column, vector: Vector) -> str:
        if column.vector:
            return self.repeated_vector(column, vector, [0])
        return self.from_hex(f"repeat('00000000', {vector.width})")

    def nan_vector(self, column: Column, vector: Vector) -> str | None:
        """None where the engine refuses NaN."""
        return None if column.vector else self.from_hex(f"repeat('ffffffff', {vector.width})")

    def live_vector(self, column: Column, vector: Vector) -> str | None:
        """A condition: the vector has its width, and is neither all zeros nor NaN."""
        return None

    def has_key(self, column: Column, key: str) -> str | None:
        """A condition: the JSON object has this key."""
        return None

    def entries(self, table: Table, key: str) -> tuple[str, str]:
        """The table and the column that hold the keys which a search index or a vector table really has."""
        return table.name, key

    def has_words(self, index: Table, key: str, source: Table, source_key: str, column: Column) -> str | None:
        """A condition on the whole source: the search index has the text that this column has now."""
        return None

    def has_elements(self, column: Column) -> str | None:
        """A condition: the array is not empty. None for a column that is no array."""
        return None

    def view_is_current(self, view: View, tolerance: int) -> str | None:
        """A condition: but for so many basis points, a materialized view's rows are what its query gives now."""
        return None

    def from_hex(self, digits: str) -> str:
        """The blob that a text of hexadecimal digits spells."""
        return f"decode({digits}, 'hex')"

    def blob_width(self, table: Table, column: Column) -> int | None:
        """How many floats a plain column's vectors have, where the table's DDL says so."""
        return None

    def keeps_floats(self, column: Column) -> bool:
        """Whether the column stores 2.0 as a float. Stored as 2, it divides differently."""
        return True

    def integer_bits(self, column: Column) -> int:
        declared = column.type.lower()
        return 16 if declared.startswith(("small", "int2")) else 64 if declared.startswith(("big", "int8")) else 32

    def largest(self, column: Column) -> int | None:
        """The largest whole number that the column's type holds, where a fault could pass it."""
        return None

    def longest(self, column: Column) -> int | None:
        """The most characters that the column's type holds."""
        return None

    def has_room(self, column: Column, profile: ColumnProfile, characters: int) -> bool:
        limit = self.longest(column)
        return limit is None or max((len(str(value)) for value in profile.sample), default=0) + characters <= limit

    def keeps_padding(self, column: Column, profile: ColumnProfile) -> bool:
        """Whether a space after a value makes it another value."""
        return True

    def other_types(self, column: Column) -> list[str]:
        """Types that store or compare the column's values differently."""
        return {Family.TEXT: ["INTEGER", "BLOB"], Family.REAL: ["TEXT", "INTEGER"]}.get(column.family, ["TEXT"])

    def covers_values(self, column: Column) -> bool:
        """Whether our faults cover every kind of value that this column can hold."""
        return True

    def next_serial(self, column: Column) -> str | None:
        """A query for the id that the column hands out next, where that can be one that is taken."""
        return None

    def first_serial(self, column: Column) -> str | None:
        """A query for the first id of the column's sequence, with no row unless that only ever counts up."""
        return None

    def row_marks(self, schema: Schema, table: Table) -> tuple[str, ...]:
        """Expressions that tell the rows apart, and stay the same for a row whose values do."""
        return table.row_key

    def hidden_checks(self, schema: Schema, table: Table) -> Iterable[str]:
        """Conditions that triggers or partitions put on a new row. A wrong guess only costs the seeder some tries."""
        return ()

    def together(self, inserts: Sequence[str]) -> str:
        """A script of these INSERTs, given without semicolons, whose foreign keys are checked only after the last."""
        return ";\n".join(inserts) + ";"

    def after_insert(self, table: Table) -> Iterable[str]:
        """Statements, without their semicolons, that must follow rows which brought their own ids."""
        return ()

    def refresh_views(self, schema: Schema) -> Iterable[str]:
        """Statements, without their semicolons, that bring materialized views up to date."""
        return ()

    def statements(self, script: str) -> Iterable[Cursor]:
        return Lexer().read(script).items(";")

    def columns_query(self, relation: str) -> str:
        """A query for the name and the full type of each column of a table or a view, in their order."""
        return (
            "SELECT CAST(attname AS text), format_type(atttypid, atttypmod) FROM pg_attribute"
            f" WHERE attrelid = CAST({self.literal(relation)} AS regclass) AND attnum > 0 AND NOT attisdropped"
            " ORDER BY attnum"
        )

    def hashed(self, value: str) -> str:
        """A number that stands for a value or a whole row, and can be summed."""
        return f"hashtextextended(CAST({value} AS text), 0)"

    def comparable(self, column: Column, value: str) -> str:
        """A column's value in a form that DISTINCT and EXCEPT can compare."""
        return value

    def as_text(self, column: Column, value: str) -> str:
        """A column's value in a form that text functions take."""
        return value if self.stores_any_type or column.is_text else f"{value}::{self.text_type}"

    def from_text(self, column: Column, text: str) -> str:
        """A text expression in a form that the column takes."""
        return text if self.stores_any_type or column.is_text else f"CAST({text} AS {column.type})"

    def stored(self, column: Column, value: str) -> str:
        """A value read from a column, in a form that the same column takes again."""
        return value

    def fresh(self, table: Table, column: Column, profile: ColumnProfile, value: str, nth: str | None) -> str | None:
        """A value like `value` that no row has yet, or None.

        Without `nth` different values stay different. With it, each positive `nth` gives another.
        """
        if profile.numeric:
            top = f"(SELECT max({column.ref}) FROM {table.ref})"
            return f"{top} + {nth}" if nth else f"{value} + {top} + 1"
        if profile.textual:
            # In front, so that the end of an e-mail address or a file name survives.
            return f"'copy' || {nth} || '-' || {value}" if nth else f"'copy-' || {value}"
        return None

    def insert_into(self, table: Table, columns: Sequence[Column]) -> str:
        return f"INSERT INTO {table.ref} ({', '.join(column.ref for column in columns)})"

    def unlocking(self, schema: Schema, changes: Sequence[Change], table: Table) -> tuple[str, ...]:
        """The statements without which the table, after these changes, would refuse every UPDATE and DELETE."""
        return ()

    def update(self, table: Table, values: Mapping[Column, str], where: str) -> tuple[str, ...]:
        assignments = ", ".join(f"{column.ref} = {value}" for column, value in values.items())
        return (f"UPDATE {table.ref} SET {assignments}{where_clause(where)};",)


@cache
def dialect_named(name: str) -> Dialect:
    if name not in DIALECTS:
        raise ValueError(f"Unknown dialect {name!r}. Use one of: {', '.join(DIALECTS)}.")
    dialect: Dialect = import_module(f"{DIALECTS[name]}.dialect").DIALECT
    return dialect
