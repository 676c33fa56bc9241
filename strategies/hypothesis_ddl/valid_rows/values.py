"""SQL's values and common functions in Python.

Wherever engines, locales or rounding could disagree, the answer is Unsure.
"""

from __future__ import annotations

import json
import math
import operator
import re
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any

from sqlglot import exp

from hypothesis_ddl.profile.facts import JULIAN_EPOCH
from hypothesis_ddl.schema.expressions import looks_numeric

Cell = bool | int | float | str | bytes | None
Row = Mapping[str, Cell]
_MOMENT = re.compile(r"[1-9]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,3})?)?(Z|\+00(:00)?)?)?", re.ASCII)
Function = Callable[..., Cell]
_JSON_TYPES: dict[type, str] = {dict: "object", list: "array"}
_EPOCH = datetime(1970, 1, 1)


class Unsure(Exception):
    """The database might answer otherwise, or refuse the row. Such a row is never offered."""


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
    """The value as text, for a function of letter case. Unsure beyond ASCII, where engines and locales differ."""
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
    """The moment that ISO text in UTC stands for."""
    if not isinstance(value, str) or not _MOMENT.fullmatch(value):
        raise Unsure
    try:
        return datetime.fromisoformat(value).replace(tzinfo=None)
    except ValueError:
        raise Unsure from None


def written(when: datetime, pattern: str) -> str:
    """The moment as SQLite's strftime writes it."""
    if not set(re.findall("%(.?)", pattern)) <= set("YmdHMSfsjw"):
        raise Unsure
    seconds = int((when - _EPOCH).total_seconds())
    return when.strftime(pattern.replace("%f", f"%S.{when.microsecond // 1000:03}").replace("%s", str(seconds)))


def _collated(value: str, collation: str) -> bytes:
    data = value.encode()
    return {"NOCASE": data.lower(), "RTRIM": data.rstrip(b" ")}.get(collation.upper(), data)


def _rank(value: Cell) -> int:
    return 2 if isinstance(value, bytes) else 1 if isinstance(value, str) else 0


def document(value: Cell) -> Any:
    try:
        return json.loads(text(value), parse_constant=_refuse)
    except (ValueError, RecursionError):
        raise Unsure from None


def _refuse(_: str) -> None:
    raise Unsure


def _json_type(value: Cell) -> str:
    if name := _JSON_TYPES.get(type(document(value))):
        return name
    raise Unsure


def _json_array_length(value: Cell) -> int:
    if not isinstance(items := document(value), list):
        raise Unsure
    return len(items)


def member(value: Cell, key: str, *, typed: bool) -> Cell:
    """A scalar of a JSON object. Unless it is `typed`, the engine gives it as text."""
    found = document(value)
    found = found.get(key) if isinstance(found, dict) else None
    if found is None or isinstance(found, str):
        return found
    if typed and isinstance(found, int):
        return int(found)
    raise Unsure


def _length(value: Cell) -> int:
    if isinstance(value, float) and re.fullmatch(r"-?[\d.]{3,10}", repr(value + 0)):
        return len(repr(value + 0))
    return len(value if isinstance(value, bytes) else text(value))


def _substring(value: Cell, start: Cell, length: Cell = 2**31) -> str:
    whole = text(value)
    if not isinstance(start, int) or not isinstance(length, int) or start < 1 or length < 0:
        raise Unsure
    return whole[start - 1 : start - 1 + length]


def _round(value: Cell, digits: Cell = 0) -> float:
    exact, places = number(value), int(number(digits))
    if not 0 <= places < 10 or abs(exact) > 1e6 or math.isclose(abs(exact) * 10**places % 1, 0.5, abs_tol=1e-3):
        raise Unsure
    return float(round(exact, places))


def _divide(left: Any, right: Any) -> Any:
    if isinstance(left, int) and isinstance(right, int):
        return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
    return left / right


def _remainder(left: Any, right: Any) -> Any:
    if not isinstance(left + right, int):
        raise Unsure
    return left - _divide(left, right) * right


def _arithmetic(operation: Callable[..., Any]) -> Function:
    def apply(*values: Cell) -> Cell:
        try:
            result: int | float = operation(*map(number, values))
        except (ArithmeticError, TypeError):
            raise Unsure from None
        # The narrowest integers in which an engine may work this out have 32 bits.
        widest = max(abs(number(value)) for value in values)
        if not abs(result) < (1e300 if isinstance(result, float) else 2**31 if widest < 2**31 else 2**63):
            raise Unsure
        return result

    return apply


def _when(value: Cell, *modifiers: Cell) -> datetime:
    try:
        epoch = modifiers[:1] == ("unixepoch",)
        when = _EPOCH + timedelta(seconds=number(value)) if epoch else moment(value)
        for modifier in modifiers[epoch:]:
            if not (step := re.fullmatch(r"([+-]?\d+) (day|hour|minute|second)s?", text(modifier))):
                raise Unsure
            when += timedelta(**{f"{step[2]}s": int(step[1])})
    except OverflowError:
        raise Unsure from None
    if when.year < 1000:
        raise Unsure
    return when


def _formatted(pattern: str) -> Function:
    return lambda *values: written(_when(*values), pattern)


BY_NODE: dict[type[exp.Expr], tuple[Function, tuple[str, ...]]] = {
    exp.Add: (_arithmetic(operator.add), ("this", "expression")),
    exp.Sub: (_arithmetic(operator.sub), ("this", "expression")),
    exp.Mul: (_arithmetic(operator.mul), ("this", "expression")),
    exp.Div: (_arithmetic(_divide), ("this", "expression")),
    exp.Mod: (_arithmetic(_remainder), ("this", "expression")),
    exp.BitwiseAnd: (_arithmetic(operator.and_), ("this", "expression")),
    exp.BitwiseOr: (_arithmetic(operator.or_), ("this", "expression")),
    exp.Neg: (lambda value: -number(value), ("this",)),
    exp.Abs: (_arithmetic(abs), ("this",)),
    exp.Round: (_round, ("this", "decimals")),
    exp.Greatest: (_arithmetic(max), ("this", "expressions")),
    exp.Least: (_arithmetic(min), ("this", "expressions")),
    exp.DPipe: (lambda left, right: text(left) + text(right), ("this", "expression")),
    exp.Length: (_length, ("this",)),
    exp.Lower: (lambda value: ascii_text(value).lower(), ("this",)),
    exp.Upper: (lambda value: ascii_text(value).upper(), ("this",)),
    exp.Substring: (_substring, ("this", "start", "length")),
    exp.StrPosition: (lambda value, part: text(value).find(text(part)) + 1, ("this", "substr")),
    exp.Replace: (
        lambda value, old, new: text(value).replace(text(old), text(new)) if old else value,
        ("this", "expression", "replacement"),
    ),
    exp.Date: (_formatted("%Y-%m-%d"), ("this",)),
    exp.TsOrDsToTimestamp: (lambda value: value, ("this",)),
    exp.TimeToStr: (lambda value, pattern: written(_when(value), text(pattern)), ("this", "format")),
    exp.JSONType: (_json_type, ("this",)),
}
"""For each kind of node its function, and the keys of its arguments."""

BY_NAME: dict[str, Function] = {
    "date": _formatted("%Y-%m-%d"),
    "datetime": _formatted("%Y-%m-%d %H:%M:%S"),
    "strftime": lambda pattern, *values: written(_when(*values), text(pattern)),
    "unixepoch": lambda *values: int(written(_when(*values), "%s")),
    "julianday": lambda *values: (_when(*values) - _EPOCH) / timedelta(days=1) + JULIAN_EPOCH,
    "json": lambda value: json.dumps(document(value), separators=(",", ":"), ensure_ascii=False),
    "json_valid": lambda value, _flags=1: bool(_json_type(value)),
    "json_typeof": _json_type,
    "jsonb_typeof": _json_type,
    "json_array_length": _json_array_length,
    "jsonb_array_length": _json_array_length,
    "octet_length": lambda value: len(value if isinstance(value, bytes) else text(value).encode()),
}
"""The functions for which sqlglot has no node."""

TRIMS = {"LEADING": str.lstrip, "TRAILING": str.rstrip}
TYPE_NAMES = {type(None): "null", bool: "integer", int: "integer", float: "real", str: "text", bytes: "blob"}
