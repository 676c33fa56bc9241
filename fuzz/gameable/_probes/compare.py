"""Whether a cell meets an assertion. In doubt it does not: a false green is the worst answer."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import Any

from gameable._engines.base import Cell, Row
from gameable._files.values import split_quantity
from gameable._model.errors import CouldNotVerify
from gameable._model.specs import Compare, Op
from gameable._probes.intervals import seconds_in

REGEX_SECONDS = 2

_WHOLE = re.compile(r"[+-]?[0-9]{1,400}")
_DECIMAL = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_ORDER: dict[Op, Callable[[Any, Any], bool]] = {
    Op.EQ: operator.eq,
    Op.NE: operator.ne,
    Op.LT: operator.lt,
    Op.LTE: operator.le,
    Op.GT: operator.gt,
    Op.GTE: operator.ge,
}


def holds(compare: Compare, cell: Cell, row: Row) -> bool:
    op, value = compare.op, compare.value
    if cell is None:
        return op is Op.EQ and value is None
    if value is None:
        return op is Op.NE
    if op is Op.EQ_COL:
        return _same(cell, row[int(value)])
    if op is Op.CONTAINS:
        return str(value) in _text(cell)
    if op is Op.MATCHES:
        return _matches(str(value), _text(cell))
    if not isinstance(value, str):
        number = as_number(cell)
        return number is not None and _ORDER[op](number, value)
    return _against_text(op, cell, value)


def as_number(cell: Cell) -> int | float | None:
    """The number that a cell is or spells. NaN is none."""
    if isinstance(cell, int | float):
        return cell if cell == cell else None
    if isinstance(cell, str):
        text = cell.strip()
        if _WHOLE.fullmatch(text):
            return int(text)
        if _DECIMAL.fullmatch(text):
            return float(text)  # determinism: ignore -- the cell itself is a decimal, and is only compared
    return None


def _against_text(op: Op, cell: int | float | str | bytes, value: str) -> bool:
    ordering = op not in (Op.EQ, Op.NE)
    seen, wanted = as_number(cell), as_number(value)
    # As text, 99 would sort above a quoted "100".
    if wanted is not None and (ordering or isinstance(cell, int | float)):
        return seen is not None and _ORDER[op](seen, wanted)
    # As text, an age of '10 days 03:00:00' would sort below '24:00:00'.
    if ordering and isinstance(cell, str) and (span := seconds_in(cell)) is not None:
        longest = seconds_in(value)
        return longest is not None and _ORDER[op](span, longest)
    if limit := split_quantity(value):
        # As text, '42%' would sort below 5%, and no count would ever equal "500 rows".
        found = split_quantity(cell) if isinstance(cell, str) else None
        if ordering:
            return found is not None and found[1] == limit[1] and _ORDER[op](found[0], limit[0])
        if seen is not None:
            return False
    if ordering and (seen is not None or not isinstance(cell, str)):
        return False
    return _ORDER[op](_text(cell), value)


def _same(cell: Cell, other: Cell) -> bool:
    if isinstance(cell, int | float) or isinstance(other, int | float):
        number = as_number(cell)
        return number is not None and number == as_number(other)
    return cell == other


def _text(cell: int | float | str | bytes) -> str:
    return cell.decode("utf-8", "replace") if isinstance(cell, bytes) else str(cell)


def _matches(pattern: str, text: str) -> bool:
    import regex  # Unlike `re`, it can give up.

    try:
        return regex.search(pattern, text, timeout=REGEX_SECONDS) is not None
    except TimeoutError:
        raise CouldNotVerify(
            f"the regex {pattern!r} was still backtracking after {REGEX_SECONDS} s. Remove its nested repeats."
        ) from None
