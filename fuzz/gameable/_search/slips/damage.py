"""Damage to a row or a few, as SQL and in words.

Rows are picked by position and values are expressions, so that no witness holds a value of the user's rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from hypothesis_ddl.faults.copies import copied_values, keys_to_renew
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.profile.facts import Place
from hypothesis_ddl.sql import where_clause


@dataclass(frozen=True)
class Rows:
    """Some rows of one table."""

    site: Site
    where: str
    """Empty for all rows."""
    words: str
    """Such as `one row`."""
    count: int = 1
    """About how many they are."""


@dataclass(frozen=True)
class Value:
    """What a column is set to."""

    column: str
    sql: str
    words: str = field(compare=False)
    """What follows "the column is", such as `NULL` or `a little higher`."""
    opposite: Value | None = field(default=None, compare=False)
    """The same error in the other direction."""

    @property
    def is_null(self) -> bool:
        return self.sql == "NULL"


def null(column: str) -> Value:
    return Value(column, "NULL", "NULL")


class Verb(Enum):
    CHANGE = auto()
    DELETE = auto()
    COPY = auto()


@dataclass(frozen=True)
class Damage:
    """Rows that are changed, deleted, or copied under new keys."""

    rows: Rows
    verb: Verb
    values: tuple[Value, ...] = ()

    @property
    def site(self) -> Site:
        return self.rows.site

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(value.column for value in self.values)

    @property
    def place(self) -> Place:
        """Its table, and the first column that it sets, if any."""
        return self.site.name, next(iter(self.columns), "")

    def also(self, value: Value) -> Damage:
        """The same damage with one more column set, or with this value in place of its own for that column."""
        others = (each for each in self.values if each.column != value.column)
        return replace(self, values=(*others, value))

    @property
    def sql(self) -> str:
        site, table = self.site, self.site.table
        given = {column: value.sql for value in self.values if (column := table.column(value.column))}
        if self.verb is Verb.CHANGE:
            return "\n".join(site.dialect.update(table, given, self.rows.where))
        rows = table.ref + where_clause(self.rows.where)
        if self.verb is Verb.DELETE:
            return f"DELETE FROM {rows};"
        return site.insert_select(copied_values(site, keys_to_renew(site, every_key=True), "1", given), rows)

    @property
    def words(self) -> str:
        """A clause, such as "orders.total is NULL in one row"."""
        table = self.site.name
        if self.verb is Verb.CHANGE:
            changes = " and ".join(f"{table}.{value.column} is {value.words}" for value in self.values)
            return f"{changes} in {self.rows.words}"
        if self.verb is Verb.DELETE:
            return f"{table} loses {self.rows.words}"
        changes = "".join(f", in which {value.column} is {value.words}" for value in self.values)
        return f"{table} gains a copy of {self.rows.words}{changes}"


Script = tuple[Damage, ...]
"""Damage that is done in this order."""


def sql_of(script: Sequence[Damage]) -> str:
    return "\n".join(damage.sql for damage in script)


def words_of(script: Sequence[Damage]) -> str:
    return " and ".join(damage.words for damage in script)


def size_of(script: Sequence[Damage]) -> tuple[int, int]:
    """How many rows it touches and how many columns it sets. The smaller witness is the plainer one."""
    return sum(damage.rows.count for damage in script), sum(len(damage.values) for damage in script)
