"""The types of columns, and the made-up values that fit them."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal, InvalidOperation
from enum import StrEnum
from functools import cache
from uuid import UUID

from sqlglot import exp
from sqlglot.errors import SqlglotError

Made = bool | int | Decimal | str | datetime | None
"""A made-up value. Dates and times of day are datetimes too."""

FIRST_MOMENT = datetime(2024, 1, 16, 10, 20, 30)
"""A Tuesday morning. No field of it is round, so that any truncation shows."""

_Type = exp.DataType.Type
_SMALL_INTEGERS = {_Type.TINYINT: 2**7, _Type.UTINYINT: 2**7, _Type.SMALLINT: 2**15, _Type.INT: 2**31}
_UNSIGNED = (_Type.UTINYINT, _Type.USMALLINT, _Type.UINT, _Type.UBIGINT, _Type.UINT128)
_JINJA_OR_ESCAPE = re.compile(r"\{[{%#]|\\")


class Kind(StrEnum):
    FLAG = "flag"
    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    TEXT = "text"
    DATE = "date"
    TIMESTAMP = "timestamp"
    INSTANT = "instant"
    """A timestamp with a time zone."""
    TIME = "time"
    UUID = "uuid"
    JSON = "json"
    LIST = "list"
    OTHER = "other"
    """Such as an enum. It gets only the values that the model or a test names."""

    @property
    def is_number(self) -> bool:
        return self in (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)

    @property
    def is_time(self) -> bool:
        return self in (Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT, Kind.TIME)


_KINDS = (
    ({_Type.BOOLEAN}, Kind.FLAG),
    (exp.DataType.INTEGER_TYPES - {_Type.BIT}, Kind.INTEGER),
    (exp.DataType.FLOAT_TYPES, Kind.FLOAT),
    (exp.DataType.REAL_TYPES, Kind.DECIMAL),
    ({*exp.DataType.TEXT_TYPES, _Type.BPCHAR}, Kind.TEXT),
    ({_Type.DATE}, Kind.DATE),
    ({_Type.TIMESTAMPTZ, _Type.TIMESTAMPLTZ}, Kind.INSTANT),
    ({_Type.TIME}, Kind.TIME),
    (exp.DataType.TEMPORAL_TYPES - {_Type.TIMETZ}, Kind.TIMESTAMP),
    ({_Type.UUID}, Kind.UUID),
    ({_Type.JSON, _Type.JSONB}, Kind.JSON),
    ({_Type.ARRAY, _Type.LIST}, Kind.LIST),
)


class Unfit(Exception):
    """A type cannot hold that value."""


@dataclass(frozen=True)
class ColumnType:
    sql: str
    kind: Kind
    scale: int = 3
    """The digits after the point."""
    limit: int = 10**15
    """Above the size of any number, or the length of any text, that it holds."""
    unsigned: bool = False
    labels: tuple[str, ...] = ()
    """The values of an enum."""


def kind_of(type: exp.DataType) -> Kind:
    return next((kind for types, kind in _KINDS if type.this in types), Kind.OTHER)


@cache
def column_type(sql: str, dialect: str) -> ColumnType:
    """Read a type as that dialect of sqlglot spells it."""
    try:
        type = exp.DataType.build(sql, dialect=dialect, udt=True)
    except SqlglotError:
        return ColumnType(sql, Kind.OTHER)
    kind = kind_of(type)
    sizes = [int(each.name) for each in type.expressions if each.name.isdigit()]
    if type.this is _Type.ENUM:
        return ColumnType(sql, kind, labels=tuple(each.name for each in type.expressions))
    if kind is Kind.INTEGER:
        return ColumnType(sql, kind, 0, _SMALL_INTEGERS.get(type.this, 10**15), type.this in _UNSIGNED)
    if kind is Kind.DECIMAL and sizes:
        scale = sizes[1] if len(sizes) > 1 else 0
        return ColumnType(sql, kind, min(scale, 6), 10 ** min(sizes[0] - scale, 15))
    if kind is Kind.TEXT and sizes:
        return ColumnType(sql, kind, limit=sizes[0] + 1)
    return ColumnType(sql, kind)


def ordinary(kind: Kind, name: str, place: int, nth: int, *, is_key: bool) -> Made:
    """The nth everyday value of the column at that place. Columns differ, so that a swap of two of them shows."""
    if kind.is_number and is_key:
        return 100 * place + nth + 1
    if kind.is_number:
        # These go up and down, and have one digit or two, so that no order follows from the order of the rows.
        whole = (3 + 4 * place + 11 * nth) % 29 + 2
        return whole if kind is Kind.INTEGER else whole + Decimal(1 + (place + nth) % 3) / 4
    if kind.is_time and is_key:
        return FIRST_MOMENT.replace(hour=0, minute=0, second=0) + timedelta(days=nth)
    if kind.is_time:
        later = timedelta(days=place + nth, minutes=47 * (place % 5) + 13 * (nth % 7), seconds=(7 * place + nth) % 29)
        return FIRST_MOMENT + later
    if kind is Kind.TEXT:
        # A capital shows a change of case. A key has none, because one side of its join may be in lower case.
        return f"{name.lower()}_{nth + 1}" if is_key else f"{name.capitalize()} {nth + 1}"
    if kind is Kind.UUID:
        return str(UUID(int=256 * place + nth + 1))
    if kind is Kind.FLAG:
        return (place + nth) % 2 == 0
    if kind is Kind.LIST:
        return f"[{nth + 1}, {nth + 2}]"
    return "{}" if kind is Kind.JSON else None


def converted(value: Made, kind: Kind) -> Made:
    """The value as one of that kind, such as the date that a literal spells. Raises Unfit."""
    if value is None:
        return None
    with suppress(ValueError, InvalidOperation):
        if kind.is_number and not isinstance(value, datetime):
            number = Decimal(value)
            if number.is_finite():
                return int(number) if number == number.to_integral_value() else number
        elif kind.is_time and isinstance(value, datetime):
            return value
        elif kind.is_time and isinstance(value, str):
            day = f"{FIRST_MOMENT:%Y-%m-%d} " if kind is Kind.TIME else ""
            return datetime.fromisoformat(day + value).replace(tzinfo=None)
        elif kind is Kind.FLAG and str(value).lower() in ("true", "false", "1", "0"):
            return str(value).lower() in ("true", "1")
        elif kind is Kind.UUID:
            return str(UUID(str(value)))
        elif not (kind.is_number or kind.is_time or kind is Kind.FLAG):
            return _as_text(value)
    raise Unfit


def fitted(value: Made, type: ColumnType) -> Made:
    """The value as the column would store it. Raises Unfit."""
    value = converted(value, type.kind)
    if isinstance(value, datetime):
        if type.kind is Kind.TIME:
            return datetime.combine(FIRST_MOMENT, value.time())
        return value.replace(hour=0, minute=0, second=0, microsecond=0) if type.kind is Kind.DATE else value
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        number = Decimal(value)
        if abs(number) >= type.limit or (number < 0 and type.unsigned):
            raise Unfit
        rounded = round(number, type.scale)
        return int(rounded) if rounded == int(rounded) else rounded.normalize()
    if isinstance(value, str) and (len(value) >= type.limit or not is_writable(value)):
        raise Unfit
    return value


def is_writable(text: str) -> bool:
    """Whether a fixture can hold the text. dbt renders Jinja in it, and warehouses differ over a backslash."""
    return text.isprintable() and not _JINJA_OR_ESCAPE.search(text)


def spelled(value: Made, kind: Kind) -> str | None:
    """The text that a cast to the column's type reads as this value."""
    if not isinstance(value, datetime):
        return None if value is None else _as_text(value)
    if kind is Kind.DATE:
        return value.date().isoformat()
    if kind is Kind.TIME:
        return value.time().isoformat()
    return value.isoformat(" ") + ("+00:00" if kind is Kind.INSTANT else "")


def _as_text(value: Made) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(value).lower() if isinstance(value, bool) else str(value)
