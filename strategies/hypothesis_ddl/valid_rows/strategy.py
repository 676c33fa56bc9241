"""The Hypothesis strategy for rows that a table accepts. Each column's domain is drawn from as JSON Schema."""

from __future__ import annotations

import json
import math
from datetime import timedelta
from functools import partial
from itertools import cycle, islice
from typing import Any

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument
from hypothesis_jsonschema import from_schema

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.profile.facts import DAY
from hypothesis_ddl.schema.model import Schema, Storage, Table
from hypothesis_ddl.valid_rows.domains import FIRST_DAY, Domain, ValueKind, nth_value
from hypothesis_ddl.valid_rows.limits import RowLimits
from hypothesis_ddl.valid_rows.repair import repair
from hypothesis_ddl.valid_rows.values import Cell, Row, written

JsonSchema = dict[str, Any]
_YEARS = 365 * DAY
_SCALARS = {"type": ["null", "boolean", "integer", "string"], "minimum": -(2**53), "maximum": 2**53}
_FEW = 4


def row_strategy(schema: Schema, table: Table, *, plain: bool = False) -> st.SearchStrategy[dict[str, Cell]]:
    """Rows, by column name, that the empty table accepts while foreign keys are off. Triggers are not considered.

    It shrinks towards the plainest row: NULL where that is allowed, else the number nearest to zero, the shortest
    text, the first choice, 2000-01-01, `[]` or the zero vector. Generated columns are left out.

    With `plain` the rows are for a reader and the database is the judge: a few small values, never NULL, no times,
    blobs or vectors, and a CHECK is held only where that is easy.
    """
    limits = RowLimits(schema, table)
    if plain:
        return _plain_rows(limits)
    fallback = _some_valid_row(limits)
    # One strategy for each column: given an object's schema, hypothesis-jsonschema rebuilds them for every draw.
    columns = {name: _values(limits, domain, fallback[name]) for name, domain in limits.domains.items()}
    return st.fixed_dictionaries(columns).map(lambda row: _valid(limits, row, fallback))


def _values(limits: RowLimits, domain: Domain, fallback: Cell) -> st.SearchStrategy[Cell]:
    drawn = from_schema(value_schema(domain), allow_x00=False).map(partial(decoded, domain, limits.dialect))

    def admitted(value: Cell) -> Cell:
        if domain.admits(value):
            return value
        other = nth_value(domain, len(repr(value)))
        return other if domain.admits(other) else fallback

    values = drawn.map(admitted)
    return st.none() | values if domain.nullable else values


def _valid(limits: RowLimits, row: Row, fallback: Row) -> dict[str, Cell]:
    """The row, repaired. It is not filtered, because a table with many CHECKs would fail Hypothesis's health checks."""
    checked = {name: fallback[name] for check in limits.checks for name in check.columns}
    found = repair(limits, row) or {**row, **checked}
    return {name: found[name] for name in limits.domains}


def _some_valid_row(limits: RowLimits) -> Row:
    name = limits.table.name
    if limits.table.storage is Storage.VIRTUAL:
        raise InvalidArgument(f"Cannot draw rows of {name}: the columns of its virtual table module are not known.")
    for label, part in limits.unknown.items():
        raise InvalidArgument(
            f"Cannot draw rows of {name}: {label} cannot be evaluated outside the database, because of `{part}`."
            " Draw from DDL without it, and filter the rows yourself."
        )
    rows = [{column: _plainest(limits, domain, nth) for column, domain in limits.domains.items()} for nth in (0, 1, 7)]
    for column, domain in limits.domains.items():
        if not domain.admits(rows[0][column]):
            causes = " and ".join(dict.fromkeys(check.label for check in limits.checks if column in check.columns))
            fits = f"fits {causes}" if causes else f"has the type {domain.column.type}"
            raise InvalidArgument(f"Cannot draw rows of {name}: no value of {column} was found that {fits}.")
    for row in rows:
        if all(limits.domains[column].admits(value) for column, value in row.items()):
            found = repair(limits, row)
            if found is not None:
                return found
    causes = " and ".join(dict.fromkeys(check.label for check in limits.broken(rows[0])))
    raise InvalidArgument(f"Cannot draw rows of {name}: no row was found that surely satisfies {causes}.")


def _plainest(limits: RowLimits, domain: Domain, nth: int) -> Cell:
    if domain.kind is ValueKind.VECTOR:
        return decoded(domain, limits.dialect, [0])
    return next((value for at in range(nth, nth + 20) if domain.admits(value := nth_value(domain, at))), None)


def _plain_rows(limits: RowLimits) -> st.SearchStrategy[dict[str, Cell]]:
    schemas = {name: found for name, domain in limits.domains.items() if (found := plain_schema(domain))}
    rest = {name: nth_value(domain, 0) for name, domain in limits.domains.items() if name not in schemas}

    def mended(row: dict[str, Any]) -> dict[str, Cell]:
        drawn = {name: limits.domains[name].cast(row[name]) for name in schemas}
        found = repair(limits, drawn | rest) or drawn
        return {name: value if found[name] is None else found[name] for name, value in drawn.items()}

    # A codec would make Hypothesis build a table of the characters that it can encode, which takes seconds.
    return st.fixed_dictionaries({name: from_schema(found, codec=None) for name, found in schemas.items()}).map(mended)


def value_schema(domain: Domain) -> JsonSchema:
    """JSON Schema for its values but NULL. A moment is drawn as seconds, and a decimal as a count of its last digit."""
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
    """The column's value for one that was drawn from `value_schema`."""
    if domain.choices:
        return domain.choices[int(value)]
    match domain.kind:
        case ValueKind.REAL:
            return domain.cast(value if domain.scale is None else value / 10**domain.scale)
        case ValueKind.TIME if domain.stamp:
            return written(FIRST_DAY + timedelta(seconds=value), domain.stamp.pattern)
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
