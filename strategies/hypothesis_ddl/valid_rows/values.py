"""SQL's values in Python. Wherever engines, locales or rounding could disagree, the answer is Unsure."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from datetime import datetime

Cell = bool | int | float | str | bytes | None
Row = Mapping[str, Cell]
_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*", re.ASCII)
_MOMENT = re.compile(r"[1-9]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,3})?)?(Z|\+00(:00)?)?)?", re.ASCII)


class Unsure(Exception):
    """The database might answer otherwise, or refuse the row. Such a row is never offered."""


def looks_numeric(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def spelled_number(text: str) -> int | float:
    if not looks_numeric(text) or len(text) > 30:
        raise Unsure
    return int(text) if text.strip().lstrip("+-").isdecimal() else float(text)


def number(value: Cell) -> int | float:
    if isinstance(value, int | float):
        return value
    raise Unsure


def text(value: Cell) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(int(value))
    raise Unsure


def ascii_text(value: Cell) -> str:
    """For whatever depends on letter case, which only ASCII has everywhere."""
    if not text(value).isascii():
        raise Unsure
    return text(value)


def truth(value: Cell) -> bool | None:
    return None if value is None else number(value) != 0


def order(left: Cell, right: Cell, collation: str = "") -> int:
    """Negative, zero or positive, for values that are not NULL. Numbers come before text, and text before blobs."""
    if isinstance(left, str) and isinstance(right, str):
        first, second = _collated(left, collation), _collated(right, collation)
        return (first > second) - (first < second)
    if isinstance(left, bytes) and isinstance(right, bytes):
        return (left > right) - (left < right)
    if isinstance(left, int | float) and isinstance(right, int | float):
        if left != right and isinstance(left + right, float) and math.isclose(left, right, rel_tol=1e-12):
            raise Unsure
        return (left > right) - (left < right)
    return _rank(left) - _rank(right)


def moment(value: Cell) -> datetime:
    """ISO text in UTC, read."""
    if not isinstance(value, str) or not _MOMENT.fullmatch(value):
        raise Unsure
    try:
        return datetime.fromisoformat(value).replace(tzinfo=None)
    except ValueError:
        raise Unsure from None


def written(when: datetime, pattern: str) -> str:
    """As SQLite's strftime writes it."""
    if not set(re.findall("%(.?)", pattern)) <= set("YmdHMSfsjw"):
        raise Unsure
    seconds = int((when - datetime(1970, 1, 1)).total_seconds())
    return when.strftime(pattern.replace("%f", f"%S.{when.microsecond // 1000:03}").replace("%s", str(seconds)))


def _collated(value: str, collation: str) -> bytes:
    data = value.encode()
    return {"NOCASE": data.lower(), "RTRIM": data.rstrip(b" ")}.get(collation.upper(), data)


def _rank(value: Cell) -> int:
    return 2 if isinstance(value, bytes) else 1 if isinstance(value, str) else 0
