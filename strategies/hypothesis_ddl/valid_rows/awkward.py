"""The values of a column that a migration is most likely to stumble over: the shapes and limits of its type."""

from __future__ import annotations

import hashlib
import json
import math
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from hypothesis_ddl.valid_rows.domains import Domain, ValueKind, near
from hypothesis_ddl.valid_rows.values import Cell, written

_TEXTS = ("", "007", "two words", " padded ", "O'Brien é")
_LONG = 300
_LONGEST = 20_000
_INDEX_ENTRY = 2800
"""More characters than fit into one entry of a B-tree with the usual 8 kB pages."""
_FRACTIONS = (0.5, 0.125, 1234.5678, 1234567.25)
_BEYOND_A_TYPE = (2**15, 2**31, 2**53 + 1)
"""The first numbers that a short integer, an ordinary one and a double cannot hold."""
_MOST_LITERALS = 6
_LARGE = 10**6


class Awkward(NamedTuple):
    value: Cell
    is_unlikely: bool = False
    """The type allows it, but nothing suggests that the application ever writes such a value."""


@dataclass(frozen=True)
class Surroundings:
    """What a migration and today's rows say about one column."""

    literals: Sequence[str | float] = ()
    """The constants in the statements that use it."""
    sizes: Sequence[int] = ()
    """The lengths and numbers of digits in the types that its values may have to fit."""
    is_retyped: bool = False
    is_indexed: bool = False
    """It gets a new index."""
    is_free_text: bool = False
    """Today's values are of many lengths, so one may be very long."""
    holds_json: bool = False
    """It is a text column whose values today are all JSON."""


def awkward_values(domain: Domain, around: Surroundings) -> list[Awkward]:
    """The column's awkward values but NULL, the likely ones first."""
    found: Iterator[Awkward] = iter(())
    if domain.choices:
        found = map(Awkward, domain.choices)
    elif domain.kind is ValueKind.BOOLEAN:
        found = map(Awkward, (False, True))
    elif domain.kind in (ValueKind.INTEGER, ValueKind.REAL):
        found = (each for each in _numbers(domain, around) if domain.admits(each.value))
    elif domain.kind is ValueKind.JSON or around.holds_json:
        found = _documents(around)
    elif domain.column.type.endswith("]"):
        found = iter((Awkward("{}"), Awkward("{NULL}", is_unlikely=True)))
    elif domain.kind is ValueKind.TEXT:
        found = (each for each in _texts(domain, around) if domain.admits(each.value))
    elif domain.kind is ValueKind.TIME:
        found = _times(domain, around)
    elif domain.kind is ValueKind.BLOB:
        found = (Awkward(value) for value in (b"", b"\xff\x00") if domain.admits(value))
    by_value: dict[Cell, Awkward] = {}
    for each in sorted(found, key=lambda each: each.is_unlikely):
        by_value.setdefault(each.value, each)
    return list(by_value.values())


def _numbers(domain: Domain, around: Surroundings) -> Iterator[Awkward]:
    yield from (Awkward(domain.cast(value)) for value in (0, -1))
    if domain.kind is ValueKind.REAL:
        yield from (Awkward(domain.cast(value)) for value in _FRACTIONS)
    constants = [each for each in around.literals if isinstance(each, float) and math.isfinite(each)]
    constants = constants[:_MOST_LITERALS]
    yield from map(Awkward, near(domain, [domain.cast(each) for each in constants]))
    # A constant this large may be a factor, as from seconds to milliseconds.
    yield from (Awkward(domain.cast(2**31 // each + 1)) for each in constants if each >= 100)
    beyond = [*_BEYOND_A_TYPE, *(10**digits for digits in around.sizes if digits < 19)]
    for value in sorted(beyond):
        yield Awkward(domain.cast(value), is_unlikely=value > _LARGE and not around.is_retyped)


def _texts(domain: Domain, around: Surroundings) -> Iterator[Awkward]:
    yield from map(Awkward, _TEXTS)
    yield from map(Awkward, _words(around))
    limits = [
        *around.sizes,
        *(int(each) for each in around.literals if isinstance(each, float) and 1 < each < _LONGEST),
    ]
    lengths = {limit + 1 for limit in limits[: 2 * _MOST_LITERALS]} | {_LONG}
    if domain.longest <= _LONGEST:
        lengths.add(int(domain.longest))
    yield from (Awkward("x" * length) for length in sorted(lengths) if length <= _LONGEST)
    if around.is_indexed:
        yield Awkward(_incompressible(_INDEX_ENTRY), is_unlikely=not around.is_free_text)


def _words(around: Surroundings) -> list[str]:
    return [each for each in around.literals if isinstance(each, str) and each.isprintable()][:_MOST_LITERALS]


def _documents(around: Surroundings) -> Iterator[Awkward]:
    # Many drivers store a missing value as JSON's null, and many applications store what their users typed.
    yield from map(Awkward, ("null", "{}", '{"a":"\\u0000"}'))
    yield from (Awkward(text, is_unlikely=True) for text in ("[]", '["a"]', '"a"', "7"))
    for word in _words(around):
        key = word.strip("${}.").partition(",")[0]
        if key.isidentifier():
            yield Awkward(json.dumps({key: None}))
            yield from (Awkward(f'{{"{key}": {value}}}', is_unlikely=True) for value in ("7", '"a"', "[]", "{}"))
    if around.is_indexed:
        yield Awkward(json.dumps({"a": _incompressible(_INDEX_ENTRY)}), is_unlikely=True)


def _times(domain: Domain, around: Surroundings) -> Iterator[Awkward]:
    if domain.stamp is None:
        return
    yield Awkward(written(datetime(2001, 2, 3, 23, 45, 6), domain.stamp.pattern))
    yield from map(Awkward, near(domain, _words(around)))
    for year in (1960, 2040):
        yield Awkward(written(datetime(year, 1, 1), domain.stamp.pattern), is_unlikely=True)


def _incompressible(length: int) -> str:
    return b64encode(hashlib.shake_128(b"").digest(length)).decode()[:length]
