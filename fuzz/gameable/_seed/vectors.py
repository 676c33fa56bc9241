"""Unit-length vectors that take a line of SQL at any width: a short run of numbers, repeated."""

from __future__ import annotations

import math
from random import Random

from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.words import VECTORS, is_a
from hypothesis_ddl.schema.model import Family, Schema, Storage, Table, Vector
from hypothesis_ddl.valid_rows.domains import Domain, ValueKind

_USUAL = Vector("float", 384)


def vector_of(schema: Schema, table: Table, domain: Domain, sources: dict[str, str]) -> Vector | None:
    """What the column declares; for a blob or a list that is named like one, what its table gives away."""
    column = domain.column
    holds = domain.kind in (ValueKind.BLOB, ValueKind.JSON) or (
        domain.kind is ValueKind.TEXT and domain.longest == math.inf
    )
    if column.vector or not holds or not is_a(column.name, VECTORS):
        return column.vector
    if width := dialect_named(schema.dialect).blob_width(table, column):
        return Vector("float", width)
    if column.family is Family.BLOB and 4 <= domain.longest < math.inf:
        return Vector("float", int(domain.longest) // 4)
    mirrors = (
        other for other in schema.tables if other.storage is Storage.VECTOR and sources.get(other.name) == table.name
    )
    widths = (each.vector.width for other in mirrors for each in other.columns if each.vector)
    return Vector("float", next(widths, _USUAL.width))


def run_of(vector: Vector, random_seed: int, nth: int) -> list[float]:
    """The same for the nth row of every table, so that a vector agrees with its copy and its quantised companion."""
    length = next(size for size in (16, *range(8, vector.width), vector.width) if vector.width % size == 0)
    if vector.element == "bit" and vector.width % 8 == 0 and length % 8:
        length = 8
    dice = Random(f"{random_seed}/vector/{nth}")
    # Away from zero, so that no element is lost when it is quantised. The first two keep a bit vector from being flat.
    signs = [1, -1, *(1 if dice.random() < 0.5 else -1 for _ in range(length - 2))][:length]
    numbers = [sign * (0.25 + dice.random()) for sign in signs]
    norm = math.sqrt(math.fsum(number * number for number in numbers) * (vector.width // length))
    return [round(number / norm, 7) for number in numbers]
