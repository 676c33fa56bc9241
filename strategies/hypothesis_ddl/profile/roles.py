"""What a column is, judged by its declaration, its name and a sample of its values."""

from __future__ import annotations

import re
from collections.abc import Sequence

from hypothesis_ddl.profile.facts import Role, Stamp, Unit, Value
from hypothesis_ddl.profile.words import CHOICES, PLACEHOLDERS, STATES, TIMES, VECTORS, says, words
from hypothesis_ddl.schema.model import Column, Family, Table

MOST_CHOICES = 12
_ISO = re.compile(
    r"\d{4}-[01]\d-[0-3]\d(?:(?P<gap>[ T])\d\d:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<zone>Z|[+-]\d\d:\d\d)?)?"
)
# From 1973 to 2100.
_EPOCHS = {Unit.SECONDS: (10**8, 41 * 10**8), Unit.MILLIS: (10**11, 41 * 10**11), Unit.JULIAN: (2_441_700, 2_488_100)}


def is_state(column: Column) -> bool:
    return says(column.name, STATES)


def is_missing(text: str) -> bool:
    return text.strip().lower() in ("", *map(str.lower, PLACEHOLDERS))


def stamp_of(column: Column, sample: Sequence[Value], *, native: bool, now: int | None) -> Stamp | None:
    """How the column writes timestamps, if it holds them. `now` is in epoch seconds."""
    declared = column.family is Family.TIMESTAMP
    if declared and native:
        return Stamp(Unit.NATIVE, "%Y-%m-%d") if column.type.lower() == "date" else Stamp(Unit.NATIVE)
    named = words(column.name)
    values = [value for value in sample if value not in ("", 0)]
    if not values:
        if declared or (named[-1:] == ["at"] and column.family in (Family.TEXT, Family.INTEGER)):
            return Stamp(Unit.SECONDS if column.family is Family.INTEGER else Unit.ISO)
        return None
    if all(isinstance(value, str) for value in values):
        matches = [match for value in values if (match := _ISO.fullmatch(str(value)))]
        return Stamp(Unit.ISO, _pattern(matches[0])) if len(matches) * 10 >= len(values) * 9 else None
    numbers = [value for value in values if not isinstance(value, str)]
    if len(numbers) < len(values) or column.serial or named[-1:] == ["id"]:
        return None
    for unit, (low, high) in _EPOCHS.items():
        if low <= min(numbers) and max(numbers) <= high:
            seconds = max(numbers) // 1000 if unit is Unit.MILLIS else max(numbers)
            recent = now is not None and abs(now - seconds) < 30 * 86_400
            if declared or recent or TIMES.intersection(named):
                return Stamp(unit)
    return None


def _pattern(match: re.Match[str]) -> str:
    if not match["gap"]:
        return "%Y-%m-%d"
    seconds = ":%f" if match["fraction"] else ":%S" if match["seconds"] else ""
    zone = "" if not match["zone"] else "Z" if match["zone"] == "Z" else "+00:00"
    return f"%Y-%m-%d{match['gap']}%H:%M{seconds}{zone}"


def role_of(table: Table, column: Column, sample: Sequence[Value], filled: int, distinct: int) -> Role:
    """The role of a column that holds no timestamps and links nowhere."""
    named = words(column.name)
    if column.vector or (column.family is Family.BLOB and says(column.name, VECTORS)):
        return Role.VECTOR
    if column.serial or table.primary_key == (column.name,):
        return Role.KEY
    if column.family is Family.JSON or (sample and all(_looks_like_json(value) for value in sample)):
        return Role.JSON
    if column.family is Family.BOOLEAN:
        return Role.FLAG
    if is_numeric(column, sample):
        if named[-1:] == ["id"]:
            return Role.KEY
        whole = column.family is not Family.REAL
        return Role.FLAG if whole and filled > 3 and sample and set(sample) <= {0, 1} else Role.NUMBER
    if not is_textual(column, sample):
        return Role.CHOICE if column.choices else Role.OTHER
    few = 0 < distinct <= MOST_CHOICES and (distinct * 2 <= filled or says(column.name, CHOICES))
    return Role.CHOICE if column.choices or few else Role.TEXT


def is_numeric(column: Column, sample: Sequence[Value]) -> bool:
    if column.family in (Family.INTEGER, Family.REAL):
        return True
    return column.family is not Family.BOOLEAN and bool(sample) and not any(isinstance(v, str) for v in sample)


def is_textual(column: Column, sample: Sequence[Value]) -> bool:
    return column.family is Family.TEXT or (bool(sample) and all(isinstance(value, str) for value in sample))


def _looks_like_json(value: Value) -> bool:
    return (
        isinstance(value, str)
        and re.match(r'\s*(\{\s*["}]|\[\s*(["{\[\]]|-?[\d.eE+-]+\s*[,\]]|true|false|null))', value) is not None
    )
