"""The SQL in which engines differ. Operators write the rest themselves."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module

from hypothesis_ddl.profile.facts import ColumnProfile, Stamp
from hypothesis_ddl.rules.engine import EngineCures
from hypothesis_ddl.schema.changes import Change
from hypothesis_ddl.schema.model import Column, Family, Schema, Table, Vector

_PACKAGES = {"sqlite": "sqlite", "postgresql": "postgres"}


class Dialect(ABC):
    sqlglot: str
    """sqlglot's name for it."""
    loosely_typed: bool
    """A column takes values of any type."""
    like_ignores_case = False
    cures = EngineCures()
    enforces_keys = False
    """Foreign keys stay on while a mutation runs, and their actions fire."""
    suspends_rules = False
    """A constraint can be left NOT VALID, and a trigger disabled."""
    small_element = "int8"
    """What a vector's floats become to save space."""

    @abstractmethod
    def parse(self, ddl: str) -> Schema: ...

    @abstractmethod
    def alter(self, schema: Schema, changes: Sequence[Change]) -> tuple[str, ...]:
        """The statements that make the changes, or Inapplicable."""

    @abstractmethod
    def identifier(self, name: str) -> str: ...

    @abstractmethod
    def literal(self, value: bool | int | float | str | bytes | None) -> str: ...

    @abstractmethod
    def moment(self, stamp: Stamp, seconds: int = 0, *, midnight: bool = False) -> str:
        """That many seconds from now, or the start of that day."""

    @abstractmethod
    def shift(self, value: str, stamp: Stamp, seconds: int) -> str: ...

    @abstractmethod
    def restamp(self, value: str, old: Stamp, new: Stamp) -> str:
        """The same moment, written another way."""

    @abstractmethod
    def age(self, value: str, stamp: Stamp) -> str:
        """The seconds from a timestamp to now."""

    @abstractmethod
    def zero_vector(self, column: Column, vector: Vector) -> str: ...

    @abstractmethod
    def nan_vector(self, column: Column, vector: Vector) -> str | None:
        """None where the engine refuses NaN."""

    @abstractmethod
    def json_string(self, value: str) -> str:
        """A JSON document, encoded once more as a JSON string."""

    def integer_bits(self, column: Column) -> int:
        declared = column.type.lower()
        return 16 if declared.startswith(("small", "int2")) else 64 if declared.startswith(("big", "int8")) else 32

    def vector_value(self, vector: Vector, numbers: Sequence[float]) -> str | bytes:
        """One number for each element, as a parameter that a vector column takes. A bit is set by a positive one."""
        if vector.element == "bit":
            return "".join("1" if number > 0 else "0" for number in numbers)
        if vector.element == "sparse":
            return (
                f"{{{','.join(f'{at}:{number:g}' for at, number in enumerate(numbers, 1) if number)}}}/{vector.width}"
            )
        return f"[{','.join(f'{number:g}' for number in numbers)}]"

    def repeated_vector(self, column: Column, vector: Vector, run: Sequence[float]) -> str:
        """Short SQL for the vector in which `run` is repeated until the width is filled."""
        times = vector.width // len(run)
        if times == 1 or vector.element == "sparse":
            return f"CAST({self.literal(self.vector_value(vector, [*run] * times))} AS {column.type})"
        text = str(self.vector_value(vector, run)).strip("[]")
        whole = (
            f"repeat('{text}', {times})"
            if vector.element == "bit"
            else f"'[{text}' || repeat(',{text}', {times - 1}) || ']'"
        )
        return f"CAST({whole} AS {column.type})"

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
        """A space after a value makes it another value."""
        return True

    def other_types(self, column: Column) -> list[str]:
        """Types that store or compare the column's values differently."""
        return {Family.TEXT: ["INTEGER", "BLOB"], Family.REAL: ["TEXT", "INTEGER"]}.get(column.family, ["TEXT"])

    def fathoms(self, column: Column) -> bool:
        """The faults can give the column any kind of value that its type takes."""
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

    def together(self, inserts: Sequence[str]) -> str:
        """INSERT statements, without their semicolons, whose foreign keys are checked only after the last."""
        first = ",\n".join(f"step{number} AS (\n{insert}\n)" for number, insert in enumerate(inserts[:-1], 1))
        return f"WITH {first}\n{inserts[-1]};"

    def comparable(self, column: Column, value: str) -> str:
        """A column's value in a form that DISTINCT and EXCEPT can compare."""
        return value

    def as_text(self, column: Column, value: str) -> str:
        """A column's value in a form that text functions take."""
        return value

    def from_text(self, column: Column, text: str) -> str:
        """A text expression in a form that the column takes."""
        return text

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
        return (f"UPDATE {table.ref} SET {assignments}{clause(where)};",)


def clause(where: str) -> str:
    return f" WHERE {where}" if where else ""


@cache
def dialect_named(name: str) -> Dialect:
    if name not in _PACKAGES:
        raise ValueError(f"Unknown dialect {name!r}. Use one of: {', '.join(_PACKAGES)}.")
    dialect: Dialect = import_module(f"hypothesis_ddl.dialects.{_PACKAGES[name]}.dialect").DIALECT
    return dialect
