"""What one column may hold, going by its declaration, and plain values to try in it."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.profile.facts import Stamp, Unit
from hypothesis_ddl.profile.stamps import stamp_of
from hypothesis_ddl.schema.expressions import looks_numeric
from hypothesis_ddl.schema.model import Column, Family, Storage, Table
from hypothesis_ddl.valid_rows import patterns
from hypothesis_ddl.valid_rows.values import Cell, Unsure, document, moment, written

DATE = Stamp(Unit.ISO, "%Y-%m-%d")
_DIGITS = 15
"""As many decimal digits as a double holds exactly."""
FIRST_DAY = datetime(2000, 1, 1)


class ValueKind(Enum):
    INTEGER = auto()
    REAL = auto()
    BOOLEAN = auto()
    TEXT = auto()
    TIME = auto()
    """ISO text. A timestamp that is written as a number has that number's kind."""
    JSON = auto()
    BLOB = auto()
    VECTOR = auto()
    UNKNOWN = auto()
    """A type of which no value but NULL is known."""


@dataclass(frozen=True)
class Domain:
    """The values that one column may hold."""

    column: Column
    kind: ValueKind
    nullable: bool
    choices: tuple[Cell, ...] = ()
    low: int | float = -math.inf
    high: int | float = math.inf
    scale: int | None = None
    """The decimal places that a fraction may have."""
    shortest: int = 0
    longest: int | float = math.inf
    shapes: tuple[str, ...] = ()
    """Regular expressions that its text must match."""
    alphabet: str = ""
    """A class of a regular expression that holds each of its characters."""
    json_type: str = ""
    stamp: Stamp | None = None

    def admits(self, value: Cell) -> bool:
        if value is None:
            return self.nullable
        if self.choices:
            return value in self.choices and self._fits(value)
        match value:
            case str() if self.kind in (ValueKind.TEXT, ValueKind.TIME, ValueKind.JSON):
                return self._fits(value) and self._reads(value)
            case bytes():
                return self.kind is ValueKind.VECTOR or (self.kind is ValueKind.BLOB and self._fits(value))
            case bool():
                return self.kind is ValueKind.BOOLEAN
            case int():
                return self.kind in (ValueKind.INTEGER, ValueKind.REAL) and self._fits(value)
            case float():
                rounded = self.scale is None or round(value, self.scale) == value
                return self.kind is ValueKind.REAL and rounded and self._fits(value)
        return self.kind is ValueKind.VECTOR

    def cast(self, value: Cell) -> Cell:
        """The value as the column's own Python type, where it has one like it."""
        if not isinstance(value, int | float) or not math.isfinite(value):
            return value
        if self.kind is ValueKind.BOOLEAN and value in (0, 1):
            return bool(value)
        if self.kind is ValueKind.REAL:
            return float(value if self.scale is None else round(value, self.scale))
        return int(value) if self.kind is ValueKind.INTEGER else value

    def _fits(self, value: Cell) -> bool:
        if isinstance(value, str | bytes):
            return self.shortest <= len(value) <= self.longest
        return value is not None and self.low <= value <= self.high

    def _reads(self, value: str) -> bool:
        try:
            if self.kind is ValueKind.TIME:
                return self.stamp is not None and written(moment(value), self.stamp.pattern) == value
            if self.kind is ValueKind.JSON:
                return isinstance(document(value), dict | list)
        except Unsure:
            return False
        # Under another declared type, the engine may turn such text into a number.
        if self.column.family is not Family.TEXT and not self.shapes and looks_numeric(value):
            return False
        shapes = (*self.shapes, f"^{self.alphabet}*$") if self.alphabet else self.shapes
        return all(patterns.compiled(shape).search(value) for shape in shapes)


def declared_domain(table: Table, column: Column, dialect: Dialect) -> Domain:
    required = table.not_null.union(table.primary_key)
    nullable = column.name not in required and not column.serial and table.storage is not Storage.VECTOR
    kind = ValueKind.__members__.get(
        column.family.name, ValueKind.TIME if column.family is Family.TIMESTAMP else ValueKind.TEXT
    )
    domain = Domain(column, kind, nullable, column.choices if column.enum else (), stamp=_stamp(column, dialect))
    declared = (column.base or column.type).lower()
    size = re.search(r"\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)", declared)
    if domain.stamp and domain.stamp.unit in (Unit.ISO, Unit.NATIVE):
        return replace(domain, kind=ValueKind.TIME)
    if kind is ValueKind.INTEGER or (kind is ValueKind.TIME and domain.stamp and domain.stamp.unit is not Unit.JULIAN):
        top = 2 ** (dialect.integer_bits(column) - 1)
        return replace(domain, kind=ValueKind.INTEGER, low=-top, high=top - 1)
    if kind in (ValueKind.REAL, ValueKind.TIME):
        return _fractions(replace(domain, kind=ValueKind.REAL), size, dialect)
    if column.family is Family.OTHER:
        shape = next((shape for name, shape in dialect.text_shapes.items() if re.fullmatch(name, declared)), None)
        if shape:
            return replace(domain, shapes=(shape,))
        return domain if dialect.stores_any_type or column.enum else replace(domain, kind=ValueKind.UNKNOWN)
    return replace(domain, longest=int(size[1])) if size and kind in (ValueKind.TEXT, ValueKind.BLOB) else domain


def _fractions(domain: Domain, size: re.Match[str] | None, dialect: Dialect) -> Domain:
    declared = (domain.column.base or domain.column.type).lower()
    if size and re.match("num|dec", declared):
        scale = min(int(size[2] or 0), 6)
        digits = min(int(size[1]) - int(size[2] or 0) + scale, _DIGITS)
    elif declared in ("real", "float4") and dialect.single_floats:
        digits, scale = 6, 2
    else:
        return replace(domain, low=-(10.0**_DIGITS), high=10.0**_DIGITS)
    top = (10**digits - 1) / 10**scale
    return replace(domain, low=-top, high=top, scale=scale)


def _stamp(column: Column, dialect: Dialect) -> Stamp | None:
    """How the column writes a moment: as its default does, else as its type or its name suggests."""
    if stamp := dialect.default_stamp(column):
        return stamp
    if re.search(r"\(\s*1?\d\s*\)", column.type) and column.family is Family.TEXT:
        return None
    stamp = stamp_of(column, (), native=dialect.native_times, now=None)
    return DATE if stamp and stamp.unit is Unit.ISO and column.type.lower() == "date" else stamp


def nth_value(domain: Domain, nth: int) -> Cell:
    """An ordinary value, another for each `nth` as far as there is room.

    The caller checks that the domain admits it.
    """
    if domain.choices:
        return domain.choices[nth % len(domain.choices)]
    match domain.kind:
        case ValueKind.BOOLEAN:
            return nth % 2 == 1
        case ValueKind.INTEGER | ValueKind.REAL:
            return domain.cast(_nth_number(domain, nth))
        case ValueKind.TIME if domain.stamp:
            return written(FIRST_DAY + timedelta(days=nth), domain.stamp.pattern)
        case ValueKind.JSON:
            return json.dumps([nth] if domain.json_type == "array" else {"n": nth}, separators=(",", ":"))
        case ValueKind.BLOB:
            size = int(min(max(domain.shortest, 4), domain.longest))
            return (nth % (1 << 8 * size)).to_bytes(size)
        case ValueKind.TEXT:
            return _nth_text(domain, nth)
    return None


def near(domain: Domain, values: Iterable[Cell]) -> list[Cell]:
    """Each value and its neighbours, as far as the domain admits them."""
    found = (domain.cast(other) for value in values for other in _neighbours(domain, value))
    return list(dict.fromkeys(value for value in found if domain.admits(value)))


def with_member(value: Cell, key: str, member: str | int) -> str:
    """A JSON object with that member, and those of `value` if it is one."""
    others = {}
    with suppress(Unsure):
        others = found if isinstance(found := document(value), dict) else {}
    return json.dumps({**others, key: member}, separators=(",", ":"), ensure_ascii=False)


def _nth_number(domain: Domain, nth: int) -> int | float:
    room = domain.high - domain.low
    if domain.kind is ValueKind.REAL and room < 100:
        return domain.low + room * ((nth * 37 + 50) % 101) / 101
    start = max(domain.low, 0) if domain.high > 0 else domain.high
    if not math.isfinite(start) or room < 0:
        return nth
    step = nth % (math.floor(room) + 1)
    return start + step if start + step <= domain.high else domain.high - step


def _nth_text(domain: Domain, nth: int) -> str:
    size = int(min(max(domain.shortest, 3), domain.longest))
    alphabet = patterns.members(domain.alphabet or "[a-z]")[:36] or "a"
    spelled = patterns.spell(nth, alphabet, max(size, 0))
    examples = [patterns.example(shape, nth, length) for length in (0, size) for shape in domain.shapes]
    joined = ["".join(examples[: len(domain.shapes)][::step]) for step in (1, -1)]
    return next((text for text in (*examples, *joined) if text and domain.admits(text)), spelled)


def _neighbours(domain: Domain, value: Cell) -> Iterator[Cell]:
    yield value
    if isinstance(value, int | float):
        yield from (value + 1, value - 1, value * 2, value / 2)
        if domain.kind is ValueKind.TEXT and 0 <= value <= 1000:
            yield from (str(value), "a" * int(value), "a" * (int(value) + 1), "1" * int(value))
    elif isinstance(value, str) and domain.kind is ValueKind.TIME and domain.stamp:
        with suppress(Unsure, OverflowError):
            for hours in (0, 1, -1, 24, -24, 24 * 400, -24 * 400):
                yield written(moment(value) + timedelta(hours=hours), domain.stamp.pattern)
    elif isinstance(value, str):
        yield from (value.lower(), value.upper(), value.strip(), value.replace(" ", "-"), f"{value}a", value[:-1])
        yield f"a{value}a"
