"""Reads the rows of tables for a comparison, and says when two values mean the same."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

from gameable._engines.base import Cell, Row
from gameable._engines.stage import Session
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.schema.model import Column, Family, Storage, Table
from hypothesis_ddl.sql import all_of, where_clause

HELD_ROWS = 20_000
"""A table with no more rows than this is read whole. Of a larger one, only the columns whose digests differ are."""
_ROWS_AT_ONCE = 500_000
_PAGE = 50_000
_NUMBERS = (Family.INTEGER, Family.REAL)


@dataclass(frozen=True)
class Page:
    """The values above one literal and up to another. The first page also has NULL."""

    low: str | None
    high: str | None

    def where(self, key: Column, condition: str = "") -> str:
        above = f"{key.ref} > {self.low}" if self.low else ""
        up_to = f"{key.ref} <= {self.high}" if self.high else ""
        if up_to and not above:
            up_to = f"({up_to} OR {key.ref} IS NULL)"
        return where_clause(all_of(above, up_to, condition))


class Contents:
    """The rows of a database. Values come as the engine writes them out, so that no digit is lost on the way."""

    def __init__(self, session: Callable[[], Session], dialect: str) -> None:
        self._session, self._dialect = session, dialect_named(dialect)
        self._counts: dict[str, int] = {}
        self._held: dict[str, Sequence[Row]] = {}

    def hold(self, tables: Iterable[Table]) -> None:
        """Read these tables now, because the database is about to change."""
        for table in tables:
            if table.storage is Storage.ORDINARY and table.columns:
                self._held[table.name] = self._select(table, table.columns, "")
                self._counts[table.name] = len(self._held[table.name])
            else:
                self.count(table)

    def count(self, table: Table) -> int:
        if table.name not in self._counts:
            self._counts[table.name] = self._number(f"SELECT count(*) FROM {table.ref}")
        return self._counts[table.name]

    def is_small(self, table: Table) -> bool:
        return table.name in self._held or self.count(table) <= HELD_ROWS

    def rows(self, table: Table, columns: Sequence[Column], where: str = "") -> Sequence[Row]:
        if not self.is_small(table) or where:
            return self._select(table, columns, where)
        if table.name not in self._held:
            self.hold([table])
        names = [column.name for column in table.columns]
        places = [names.index(column.name) for column in columns]
        return [tuple(row[at] for at in places) for row in self._held[table.name]]

    def each_row(self, table: Table, columns: Sequence[Column]) -> Iterator[Row]:
        """The same as `rows`, with only one page of a large table in memory at a time."""
        key = table.column(table.primary_key[0]) if table.primary_key else None
        if key is None or self.is_small(table):
            yield from self.rows(table, columns)
            return
        for page in self.pages(table, key):
            yield from self.rows(table, columns, page.where(key))

    def pages(self, table: Table, key: Column) -> Iterator[Page]:
        """Ranges of a column that together hold each row once."""
        low = None
        while True:
            rest = Page(low, None).where(key, f"{key.ref} IS NOT NULL")
            # Without another name for the text, the rows would be ordered by that.
            query = f"SELECT {self._texts([key])[0]} AS gameable_end FROM {table.ref}{rest} ORDER BY {key.ref}"
            found = self._session().rows(self._dialect.first_rows(query, 1, skip=_PAGE))
            high = self._dialect.literal(found[0][0]) if found else None
            yield Page(low, high)
            if high is None:
                return
            low = high

    def values(self, table: Table, column: Column) -> list[Cell]:
        """The column's values but NULL."""
        return [value for (value,) in self.rows(table, [column]) if value is not None]

    def filled(self, table: Table, column: Column) -> int:
        """How many of the column's values are not NULL."""
        if self.is_small(table):
            return len(self.values(table, column))
        return self._number(f"SELECT count({column.ref}) FROM {table.ref}")

    def digests(self, table: Table, key: Sequence[Column], columns: Sequence[Column]) -> Row:
        """For each column a number that depends on which value goes with which key, and not on the rows' order."""
        session = self._session()
        sums = (f"sum({session.digest(self._texts([*key, column]))})" for column in columns)
        return session.rows(f"SELECT {', '.join(sums)} FROM {table.ref}")[0]

    def parts(self, key: Sequence[Column], rows: int) -> Iterator[str]:
        """Conditions that divide so many rows by their key into parts that fit into memory."""
        parts = math.ceil(rows / _ROWS_AT_ONCE)
        if parts <= 1 or not key:
            yield ""
            return
        for part in range(parts):
            yield f" WHERE {self._session().digest(self._texts(key))} % {parts} = {part}"

    def _texts(self, columns: Sequence[Column]) -> list[str]:
        return [self._dialect.as_text(column, column.ref) for column in columns]

    def _select(self, table: Table, columns: Sequence[Column], where: str) -> Sequence[Row]:
        return self._session().rows(f"SELECT {', '.join(self._texts(columns))} FROM {table.ref}{where}")

    def _number(self, query: str) -> int:
        return int(self._session().rows(query)[0][0] or 0)


def comparable(cell: Cell) -> object:
    """A form of the value that is the same in any type, such as for 7, 7.0 and '7.00', or a time in two notations."""
    if cell is None:
        return None
    if isinstance(cell, bytes):
        return cell.hex()
    text = str(cell)
    # Most values are whole numbers or words, for which the patterns would only take time.
    if text.isdigit() or (text[:1].isalpha() and len(text) != 36):
        return text
    if re.fullmatch(r"-?\d+\.\d*0", text):
        return text.rstrip("0").rstrip(".")
    if re.match(r"\d{4}-\d\d-\d\d", text):
        with suppress(ValueError):
            return datetime.fromisoformat(text).replace(tzinfo=None)
    if len(text) == 36 and text.count("-") == 4:
        return text.replace("-", "")
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.dumps(json.loads(text), sort_keys=True)
    return text


def spellings(constant: Cell) -> set[object]:
    """The comparable forms in which an engine may give a constant back. Some store truth as a number."""
    if constant in (True, False):
        return {str(bool(constant)).lower(), str(int(bool(constant)))}
    return {comparable(constant)}


def means_the_same(old: Cell, new: Cell, before: Column, after: Column) -> bool:
    """Whether a value has kept its meaning. One that was NULL had none to lose."""
    if old is None or old == new:
        return True
    if new is None:
        return False
    if isinstance(old, bytes) != isinstance(new, bytes):
        return old == str(new).encode() or new == str(old).encode() or comparable(old) == comparable(new)
    if Family.BOOLEAN in (before.family, after.family) and before.family is not after.family:
        return _truth(old) == _truth(new)
    if Family.BLOB in (before.family, after.family) and before.family is not after.family:
        return f"\\x{str(old).encode().hex()}" == new or f"\\x{str(new).encode().hex()}" == old
    # '007' is not 7, but '1.50' is 1.5.
    is_text = before.is_text and isinstance(old, str)
    has_leading_zero = is_text and re.match(r"[0+ ]\d", str(old))
    is_number = not is_text or after.family in _NUMBERS or not isinstance(new, str)
    with suppress(ArithmeticError):
        if is_number and not has_leading_zero:
            return _is_same_number(_number(old, before), _number(new, after), before, old)
    if is_text and after.is_text:
        return False
    with suppress(ValueError):
        return _is_same_moment(datetime.fromisoformat(str(old)), datetime.fromisoformat(str(new)))
    with suppress(ValueError):
        return UUID(str(old)) == UUID(str(new))
    return comparable(old) == comparable(new)


def _truth(cell: Cell) -> bool:
    return str(cell).strip().lower() not in ("0", "0.0", "f", "false", "n", "no", "off")


def _number(cell: Cell, column: Column) -> Decimal:
    text = str(cell)
    # Money is written with its currency, and its thousands apart.
    return Decimal(re.sub(r"[^\d.-]", "", text) if column.type.lower() == "money" else text)


def _is_same_number(old: Decimal, new: Decimal, before: Column, cell: Cell) -> bool:
    """A float holds only so many digits, and those that another type adds or drops beyond them are no change."""
    declared = before.type.lower()
    if isinstance(cell, float) or declared.startswith("double"):
        return math.isclose(old, new, rel_tol=1e-14)
    if declared in ("real", "float") and isinstance(cell, str):
        return math.isclose(old, new, rel_tol=1e-5)
    return old == new


def _is_same_moment(old: datetime, new: datetime) -> bool:
    if (old.tzinfo is None) == (new.tzinfo is None):
        return old == new
    # A time without a zone was meant in the session's, or in UTC.
    plain, zoned = (old, new) if old.tzinfo is None else (new, old)
    return plain in (zoned.replace(tzinfo=None), zoned.astimezone(UTC).replace(tzinfo=None))
