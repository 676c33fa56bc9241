"""What a relation holds, in a few figures, and how a fault has changed those."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gameable._engines.base import Database, Query, Refusal, Rejected, Row, Rows, Trouble
from gameable._model.errors import count
from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.profile import words

_INTEGERS = ("tinyint", "smallint", "integer", "bigint", "hugeint", "utinyint", "usmallint", "uinteger", "ubigint")
_FLOATS = ("real", "float", "double")
_AMOUNTS = words.SIZES | words.SIGNED | words.GROWING | words.COUNTS
_OTHER_VALUES = 10
"""How much a model counts as spoiled, in per cent, where no count and no sum shows that."""


@dataclass(frozen=True)
class TypedColumn:
    name: str
    type: str
    """As the engine spells it."""

    @property
    def is_time(self) -> bool:
        return self._is_a("time", "date", "interval")

    @property
    def is_float(self) -> bool:
        return self._is_a(*_FLOATS)

    @property
    def is_number(self) -> bool:
        return self._is_a(*_INTEGERS, *_FLOATS, "decimal", "numeric")

    @property
    def is_amount(self) -> bool:
        """Whether its sum would mean something to a reader. That decides only which figure a finding quotes."""
        if not self.is_number or words.says(self.name, words.IDS):
            return False
        may_be_id = self._is_a(*_INTEGERS) and self.name.lower().endswith(("id", "key"))
        return not may_be_id or words.says(self.name, _AMOUNTS)

    def _is_a(self, *types: str) -> bool:
        return self.type.lower().startswith(types) and not self.type.endswith("]")


@dataclass(frozen=True)
class Figures:
    """What a finding may quote about a relation."""

    rows: int
    nulls: dict[str, int]
    totals: dict[str, float]
    """The sum of each column that is an amount."""


@dataclass(frozen=True)
class Contents:
    figures: Figures
    digest: str
    """Of its rows, in any order."""
    columns: dict[TypedColumn, str]
    """The digest of each column that was measured."""

    @property
    def rows(self) -> int:
        return self.figures.rows


@dataclass(frozen=True)
class Harm:
    share: int
    """How much of the model is spoiled, from 1 to 100."""
    clause: str


def rows_of(database: Database, sql: str, *, plain: bool = True) -> Sequence[Row]:
    """The rows of one query, or Rejected. A `plain` one gives only numbers, flags and text."""
    (reply,) = database.ask([Query(sql, plain=plain)])
    if isinstance(reply, Refusal | Trouble):
        raise Rejected(reply)
    assert isinstance(reply, Rows)
    return reply.rows


def columns_of(database: Database, relation: str, dialect: Dialect) -> tuple[TypedColumn, ...]:
    return tuple(TypedColumn(str(name), str(type)) for name, type in rows_of(database, dialect.columns_query(relation)))


def digest_of(database: Database, relation: str, columns: Sequence[TypedColumn], dialect: Dialect) -> str:
    """A digest of the rows in these columns, which does not depend on their order."""
    return str(rows_of(database, f"SELECT {_digest(columns, dialect)} FROM {relation}")[0][0])


def figures_of(database: Database, relation: str, columns: Sequence[TypedColumn], dialect: Dialect) -> Figures:
    amounts = [column.name for column in columns if column.is_amount]
    counts = [f"count({dialect.identifier(column.name)})" for column in columns]
    sums = [f"sum(CAST({dialect.identifier(name)} AS double precision))" for name in amounts]
    (row,) = rows_of(database, f"SELECT {', '.join(['count(*)', *counts, *sums])} FROM {relation}")
    rows, *cells = (float(cell or 0) for cell in row)
    nulls = {column.name: int(rows - filled) for column, filled in zip(columns, cells, strict=False)}
    return Figures(int(rows), nulls, dict(zip(amounts, cells[len(columns) :], strict=True)))


def contents_of(database: Database, relation: str, columns: Sequence[TypedColumn], dialect: Dialect) -> Contents:
    digests = [_digest(columns, dialect), *(_digest([column], dialect) for column in columns)]
    whole, *each = map(str, rows_of(database, f"SELECT {', '.join(digests)} FROM {relation}")[0])
    return Contents(figures_of(database, relation, columns, dialect), whole, dict(zip(columns, each, strict=True)))


def _digest(columns: Sequence[TypedColumn], dialect: Dialect) -> str:
    values = []
    for column in columns:
        value = dialect.identifier(column.name)
        if column.is_number:
            # A number is the same in any type.
            value = f"CAST({value} AS double precision)"
        if column.is_float:
            # A sum of floats depends on their order in its last digits.
            rounded = f"CAST(CAST(round({value} * 1e9) / 1e9 + 0 AS real) AS double precision)"
            value = f"CASE WHEN abs({value}) < 1e29 THEN {rounded} ELSE {value} END"
        values.append(value)
    return f"CAST(sum({dialect.hashed('ROW(' + ', '.join([*values, '0']) + ')')}) AS text)"


def harm_between(name: str, before: Figures, after: Figures) -> Harm:
    """What became of a model whose rows have changed."""
    if before.rows and not after.rows:
        return Harm(100, f"{name} is empty")
    totals = {column: (old, after.totals[column]) for column, old in before.totals.items()}
    moved = [each for each, (old, new) in totals.items() if math.isfinite(old + new) and _figure(old) != _figure(new)]
    most = max(moved, key=lambda column: _share(*totals[column]), default="")
    change = f"goes from {_figure(totals[most][0])} to {_figure(totals[most][1])}" if most else ""

    if before.rows != after.rows:
        clause = f"{name} has {count(after.rows, 'row')} in place of {before.rows:,}"
        return Harm(_share(before.rows, after.rows), f"{clause}, the sum of {most} {change}" if most else clause)
    if most:
        return Harm(_share(*totals[most]), f"the sum of {name}.{most} {change}")
    for column, old in before.nulls.items():
        if (new := after.nulls[column]) != old:
            share = _share(before.rows, before.rows - abs(new - old))
            return Harm(share, f"{name}.{column} has {count(new, 'NULL')} in place of {old:,}")
    return Harm(_OTHER_VALUES, f"{name} has other values")


def _share(before: float, after: float) -> int:
    ratio = abs(after - before) / abs(before) if before else 1
    return max(1, round(100 * min(ratio, 0.99)))


def _figure(number: float) -> str:
    return f"{number:,.2f}".removesuffix(".00")
