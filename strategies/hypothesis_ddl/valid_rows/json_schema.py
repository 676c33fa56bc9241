"""A column's domain as JSON Schema, and the way back from a JSON value to one that a driver binds."""

from __future__ import annotations

import json
import math
from datetime import datetime, timedelta
from itertools import cycle, islice
from typing import Any

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.valid_rows.candidates import nth_value
from hypothesis_ddl.valid_rows.domains import Domain, ValueKind
from hypothesis_ddl.valid_rows.values import Cell, written

JsonSchema = dict[str, Any]
_FIRST_MOMENT = datetime(2000, 1, 1)
_YEARS = 365 * 86_400
_SCALARS = {"type": ["null", "boolean", "integer", "string"], "minimum": -(2**53), "maximum": 2**53}
_FEW = 4


def value_schema(domain: Domain) -> JsonSchema:
    """Of its values that are not NULL. A moment is a count of seconds, and a decimal one of its smallest unit."""
    if domain.choices:
        return _range(0, len(domain.choices) - 1)
    sizes = {"minLength": domain.shortest} | ({"maxLength": domain.longest} if domain.longest < math.inf else {})
    match domain.kind:
        case ValueKind.BOOLEAN:
            return {"type": "boolean"}
        case ValueKind.INTEGER:
            return _range(domain.low, domain.high)
        case ValueKind.REAL if domain.scale is not None:
            return _range(round(domain.low * 10**domain.scale), round(domain.high * 10**domain.scale))
        case ValueKind.REAL:
            return {"type": "number", "minimum": domain.low, "maximum": domain.high}
        case ValueKind.TIME:
            return _range(-30 * _YEARS, 100 * _YEARS)
        case ValueKind.JSON:
            inner = {"items": _SCALARS, "additionalProperties": _SCALARS, "maxItems": _FEW, "maxProperties": _FEW}
            return {"type": domain.json_type or ["array", "object"], **inner}
        case ValueKind.BLOB:
            return {"type": "array", "items": _range(0, 255), "minItems": min(domain.shortest, 1), "maxItems": 16}
        case ValueKind.VECTOR:
            # Hypothesis cannot hold a draw for each of a thousand elements, so a few are repeated.
            return {"type": "array", "items": _range(-1000, 1000), "minItems": 1, "maxItems": 8}
        case ValueKind.TEXT if domain.alphabet and not domain.shapes:
            return {
                "type": "string",
                "pattern": f"^{domain.alphabet}{{{domain.shortest},{sizes.get('maxLength', '')}}}$",
            }
        case ValueKind.TEXT:
            # Lengths beside a pattern would be a filter that few strings pass. The repair sees to them.
            return {"type": "string", **({"pattern": domain.shapes[0]} if domain.shapes else sizes)}
    return {"type": "null"}


def decoded(domain: Domain, dialect: Dialect, value: Any) -> Cell:
    if domain.choices:
        return domain.choices[int(value)]
    match domain.kind:
        case ValueKind.REAL:
            return domain.cast(value if domain.scale is None else value / 10**domain.scale)
        case ValueKind.TIME if domain.stamp:
            return written(_FIRST_MOMENT + timedelta(seconds=value), domain.stamp.pattern)
        case ValueKind.JSON:
            return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
        case ValueKind.BLOB:
            return bytes(islice(cycle(value), int(min(max(len(value), domain.shortest), domain.longest))))
        case ValueKind.VECTOR if vector := domain.column.vector:
            return dialect.vector_value(vector, [number / 1000 for number in islice(cycle(value), vector.width)])
    return domain.cast(value)


def plain_schema(domain: Domain) -> JsonSchema | None:
    """A few values that read well, or None where the column has none."""
    if domain.stamp or domain.kind in (ValueKind.BLOB, ValueKind.VECTOR, ValueKind.UNKNOWN):
        return None
    values = list(domain.choices) or [nth_value(domain, nth) for nth in range(_FEW)]
    if domain.kind in (ValueKind.INTEGER, ValueKind.REAL) and not domain.choices:
        values = [value for number in (0, 1, 2, 10, 100) if domain.admits(value := domain.cast(number))] or values
    elif domain.kind is ValueKind.TEXT and not domain.choices:
        values = [word for word in ("a", "b", "sample") if domain.admits(word)] or values
    admitted = [value for value in dict.fromkeys(values) if domain.admits(value) and not isinstance(value, bytes)]
    return {"enum": admitted} if admitted else None


def _range(low: int | float, high: int | float) -> JsonSchema:
    return {"type": "integer", "minimum": low, "maximum": high}
