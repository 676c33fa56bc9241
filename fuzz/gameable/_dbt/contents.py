"""What a relation holds, in a few figures, and how a fault has changed those."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from gameable._dbt.pipeline import DbtNode
from gameable._engines.base import Database, Query, Refusal, Rejected, Row, Rows, Trouble
from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.profile import words

_INTEGERS = ("tinyint", "smallint", "integer", "bigint", "hugeint", "utinyint", "usmallint", "uinteger", "ubigint")
_NUMBERS = (*_INTEGERS, "decimal", "numeric", "real", "float", "double")


def is_key(name: str) -> bool:
    """Whether a column's name says that it identifies something."""
    return words.is_a(name, words.IDS | words.DIGESTS)


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    type: str
    nulls: int = 0
    unique: bool = False
    total: float = 0
    digest: str = ""
    """A digest of its values, which does not depend on their order. A measure has a `total` instead."""

    @property
    def is_integer(self) -> bool:
        return self.type in _INTEGERS

    @property
    def is_time(self) -> bool:
        return self.type.startswith(("timestamp", "date")) and not self.type.endswith("]")

    @property
    def is_measure(self) -> bool:
        """Whether it is a number that can be added up."""
        return self.type.startswith(_NUMBERS) and not self.type.endswith("]") and not is_key(self.name)

    def holds_the_same(self, other: ColumnSummary) -> bool:
        same = _close(self.total, other.total) if self.is_measure else self.digest == other.digest
        return same and self.nulls == other.nulls


@dataclass(frozen=True)
class Contents:
    rows: int
    columns: tuple[ColumnSummary, ...]


def rows_of(database: Database, sql: str) -> Sequence[Row]:
    """The rows of one query, or Rejected."""
    (reply,) = database.ask([Query(sql)])
    if isinstance(reply, Refusal | Trouble):
        raise Rejected(reply)
    assert isinstance(reply, Rows)
    return reply.rows


def columns_of(database: Database, node: DbtNode, dialect: Dialect) -> list[ColumnSummary]:
    schema, name = dialect.literal(node.schema.lower()), dialect.literal(node.alias.lower())
    sql = (
        "SELECT CAST(column_name AS text), lower(data_type) FROM information_schema.columns"
        f" WHERE lower(table_schema) = {schema} AND lower(table_name) = {name} ORDER BY ordinal_position"
    )
    return [ColumnSummary(str(name), str(type)) for name, type in rows_of(database, sql)]


def digest_of(database: Database, relation: str, dialect: Dialect) -> str:
    """A digest of all the relation's rows, which does not depend on their order."""
    row = dialect.identifier("a row")
    return str(rows_of(database, f"SELECT CAST(sum({dialect.hashed(row)}) AS text) FROM {relation} AS {row}")[0][0])


def contents_of(database: Database, relation: str, columns: Sequence[ColumnSummary], dialect: Dialect) -> Contents:
    """Measure these columns in one query."""
    figures = []
    for column in columns:
        ref = dialect.identifier(column.name)
        may_be_key = column is columns[0] or is_key(column.name)
        figures += [
            f"count({ref})",
            f"count(DISTINCT CAST({ref} AS text))" if may_be_key else "-1",
            f"sum(CAST({ref} AS double precision))"
            if column.is_measure
            else f"CAST(sum({dialect.hashed(ref)}) AS text)",
        ]
    ((count, *cells),) = rows_of(database, f"SELECT {', '.join(['count(*)', *figures])} FROM {relation}")
    rows, measured = int(count or 0), []
    for at, column in enumerate(columns):
        filled, distinct, value = cells[3 * at : 3 * at + 3]
        column = replace(column, nulls=rows - int(filled or 0), unique=distinct == rows > 0)
        measured.append(
            replace(column, total=float(value or 0)) if column.is_measure else replace(column, digest=str(value))
        )
    return Contents(rows, tuple(measured))


def harm(
    name: str, before: Contents, after: Contents, steady: Collection[str], tested: Collection[str]
) -> tuple[int, str]:
    """How much of a final model is spoiled, from 1 to 100, and a clause that says how. 0 where nothing that is_hole is.

    Only the `steady` columns count: the others differ between any two builds.
    """
    if before.rows and not after.rows:
        return 100, f"{name} is empty"
    found = [(0, "")]
    if before.rows != after.rows:
        found.append((_share(before.rows, after.rows), f"{name} has {after.rows:,} rows in place of {before.rows:,}"))
    now = {column.name: column for column in after.columns}
    for old in before.columns:
        new, place = now.get(old.name), f"{name}.{old.name}"
        if new is None or old.name not in steady:
            continue
        if old.is_measure and not _close(old.total, new.total):
            change = f"goes from {_figure(old.total)} to {_figure(new.total)}"
            change = "doubles" if _close(2 * old.total, new.total) else change
            found.append((_share(old.total, new.total), f"the sum of {place} {change}"))
        elif before.rows == after.rows and new.nulls > old.nulls and (old.name.lower() in tested or old.unique):
            gained = new.nulls - old.nulls
            found.append((_share(after.rows, after.rows - gained), f"{place} gains {gained:,} NULLs"))
        elif before.rows == after.rows and old.unique and not old.is_measure and old.digest != new.digest:
            found.append((1, f"{place} holds other keys"))
    return max(found, key=lambda each: each[0])


def _close(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-9) or (math.isnan(one) and math.isnan(other))


def _share(before: float, after: float) -> int:
    ratio = abs(after - before) / abs(before) if before else 1
    return max(1, min(99, round(100 * ratio))) if math.isfinite(ratio) else 99


def _figure(number: float) -> str:
    return f"{number:,.2f}".removesuffix(".00")
