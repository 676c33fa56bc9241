"""Values to try in a column, without chance."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from hypothesis_ddl.valid_rows import patterns
from hypothesis_ddl.valid_rows.domains import Domain, ValueKind
from hypothesis_ddl.valid_rows.functions import document
from hypothesis_ddl.valid_rows.values import Cell, Unsure, moment, written

_FIRST_DAY = datetime(2000, 1, 1)


def nth_value(domain: Domain, nth: int) -> Cell:
    """Plain values, which differ for different `nth` while the domain has room. It may not admit them."""
    if domain.choices:
        return domain.choices[nth % len(domain.choices)]
    match domain.kind:
        case ValueKind.BOOLEAN:
            return nth % 2 == 1
        case ValueKind.INTEGER | ValueKind.REAL:
            return domain.cast(_nth_number(domain, nth))
        case ValueKind.TIME if domain.stamp:
            return written(_FIRST_DAY + timedelta(days=nth), domain.stamp.pattern)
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
