"""The links between tables: foreign keys, those that names suggest, and those that the values show."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log10
from typing import Any

from hypothesis_ddl.profile.facts import Link
from hypothesis_ddl.profile.keys import declared_keys
from hypothesis_ddl.profile.profiling import Ask, count_rows
from hypothesis_ddl.profile.stamps import stamp_of
from hypothesis_ddl.profile.words import IDS, is_id, says, stems
from hypothesis_ddl.schema.model import Column, Family, Schema, Storage, Table

_MOST_PARENTS = 6
_SAMPLED_ROWS = 1000
_FEWEST_ROWS = 20
"""An undeclared link needs so many rows."""
_FEWEST_VALUES = 5
"""A link that no name suggests needs so many different values."""
_KEYS_FOR_EACH_RIVAL = 50
"""Where a parent's ids are 1, 2, 3, …, any small number is among them. See `_reaches_the_top`."""
_LONGEST_KEY = 100


def declared_links(schema: Schema, table: Table) -> Iterator[Link]:
    """The table's foreign keys whose parent exists and has a column for each of theirs."""
    for key in table.foreign_keys:
        if schema.table(key.parent) and len(key.parent_columns) == len(key.columns):
            yield Link(table.name, key.columns, key.parent, key.parent_columns, declared=True)


def named_links(schema: Schema) -> list[Link]:
    """The links that names suggest for columns without a foreign key, each column's likeliest parent first.

    `board_id` and `currency` are named after a table, `order_no` after another table's key, and `parent_id` points at
    its own table.
    """
    by_word: dict[str, list[Table]] = {}
    by_key: dict[tuple[str, ...], list[Table]] = {}
    for table in sorted(_ordinary(schema), key=lambda table: len(_stems(table.name))):
        by_word.setdefault("".join(_stems(table.name)[-1:]), []).append(table)
        by_key.setdefault(_stems(_identifier(table).name), []).append(table)
    found = []
    for table in _ordinary(schema):
        for column in _undeclared(schema, table):
            named = _stems(column.name)
            subject = named[:-1] if named and named[-1] in IDS else named
            if named == ("parent", "id") and table.key_column:
                found.append(Link(table.name, (column.name,), table.name, table.primary_key))
                continue
            parents = [*by_word.get("".join(subject[-1:]), ())] if subject else []
            parents.sort(key=lambda parent: _stems(parent.name) != subject)
            parents += by_key.get(named, ()) if len(named) > 1 else ()
            others = {parent.name: parent for parent in parents if parent is not table}
            for parent in list(others.values())[:_MOST_PARENTS]:
                key = parent.column(column.name) if says(column.name, IDS) else None
                found.append(Link(table.name, (column.name,), parent.name, ((key or _identifier(parent)).name,)))
    return found


def trusted_links(schema: Schema) -> list[Link]:
    """The named links to go by where no rows can confirm them: from an id to an id of the same type."""
    found: dict[tuple[str, str], Link] = {}
    for link in named_links(schema):
        child, parent = schema.table(link.table), schema.table(link.parent)
        assert child is not None
        assert parent is not None
        column, key = child.column(link.columns[0]), parent.column(link.parent_columns[0])
        assert column is not None
        assert key is not None
        ids = is_id(column.name) and (key == parent.key_column or is_id(key.name))
        if ids and alike(column, key):
            found.setdefault((link.table, column.name), link)
    return list(found.values())


def alike(one: Column, other: Column | None) -> bool:
    """Whether the two columns take the same values, as far as their types tell."""
    if other is None or one.family is not other.family:
        return False
    return one.family is not Family.OTHER or one.type.lower() == other.type.lower()


def _stems(name: str) -> tuple[str, ...]:
    """The words of a name, without its numbers: `c1` is not named after `t1`."""
    return tuple(word for word in stems(name) if not word.isdigit())


def _ordinary(schema: Schema) -> list[Table]:
    return [t for t in schema.tables if t.storage is Storage.ORDINARY and t.columns and not t.partition_of]


def _undeclared(schema: Schema, table: Table) -> list[Column]:
    declared = {name for key in table.foreign_keys if schema.table(key.parent) for name in key.columns}
    return [column for column in table.columns if column.name not in declared and not column.generated]


def _identifier(table: Table) -> Column:
    return table.key_column or table.columns[0]


@dataclass(frozen=True, eq=False)
class _Values:
    """The values of one column in the last rows of its table: all whole numbers, or all text."""

    table: Table
    column: Column
    values: Sequence[Any]
    whole: bool
    """The table has no other rows."""

    @cached_property
    def distinct(self) -> frozenset[Any]:
        return frozenset(self.values)

    @property
    def unique(self) -> bool:
        return len(self.distinct) == len(self.values)

    @property
    def numeric(self) -> bool:
        return isinstance(self.values[0], int)

    @cached_property
    def bounds(self) -> tuple[int, int]:
        """The least and the greatest number, or length of a text."""
        sizes = self.distinct if self.numeric else set(map(len, self.distinct))
        return min(sizes), max(sizes)


@dataclass(frozen=True, eq=False)
class _Parent:
    """A column that may be pointed at, with the bounds and the number of all its values."""

    key: _Values
    low: int
    high: int
    rows: int

    @property
    def density(self) -> float:
        """The chance that a value within its bounds is one of its keys. Text never is by chance."""
        return self.rows / (self.high - self.low + 1) if self.key.numeric else 0


class LinkFinder:
    """Finds the links of each table. One that is not declared needs rows, nearly all of which have their parent."""

    def __init__(self, schema: Schema, ask: Ask) -> None:
        self._schema, self._ask = schema, ask
        self._samples: dict[str, dict[str, _Values]] = {}
        self._links: dict[str, list[Link]] = {}

    def links_from(self, name: str) -> list[Link]:
        if name not in self._links:
            table = self._schema.table(name)
            self._links[name] = [*declared_links(self._schema, table), *self._undeclared(table)] if table else []
        return self._links[name]

    def links_to(self, name: str) -> list[Link]:
        return self._by_parent.get(name, [])

    @cached_property
    def _by_parent(self) -> dict[str, list[Link]]:
        found: dict[str, list[Link]] = {}
        for table in _ordinary(self._schema):
            for link in self.links_from(table.name):
                found.setdefault(link.parent, []).append(link)
        return found

    @cached_property
    def _named(self) -> dict[tuple[str, str], list[Link]]:
        found: dict[tuple[str, str], list[Link]] = {}
        for link in named_links(self._schema):
            found.setdefault((link.table, link.columns[0]), []).append(link)
        return found

    def _undeclared(self, table: Table) -> Iterator[Link]:
        if table.storage is not Storage.ORDINARY or table.partition_of:
            return
        for column in _undeclared(self._schema, table):
            child = self._sample(table).get(column.name)
            if column.serial or not child or len(child.values) < _FEWEST_ROWS or len(child.distinct) < 2:
                continue
            for key in (*self._named_keys(child), *self._likely_keys(child)):
                orphans = self._orphans(child, key)
                # Real tables have a few orphans, and are linked all the same.
                if orphans is not None and orphans * 50 <= len(child.values) and self._is_unique(key):
                    yield Link(table.name, (column.name,), key.table.name, (key.column.name,), orphans)
                    break

    def _named_keys(self, child: _Values) -> Iterator[_Values]:
        """The keys that the column's name points at. The name has said which, so their values need only fit."""
        for link in self._named.get((child.table.name, child.column.name), ()):
            parent = self._schema.table(link.parent)
            key = self._sample(parent).get(link.parent_columns[0]) if parent else None
            # A number that is called `orders` counts them.
            points = not child.numeric or says(child.column.name, IDS)
            if key and points and key.unique and key.numeric == child.numeric:
                yield key

    def _likely_keys(self, child: _Values) -> list[_Values]:
        """The keys among which chance would not put the column's values, the closest fit first."""
        if len(child.distinct) < _FEWEST_VALUES:
            return []
        # Every day is in every calendar.
        if not child.numeric and stamp_of(child.column, child.values[:10], native=False, now=None):
            return []
        low, high = child.bounds
        found = []
        for parent in self._parents:
            if parent.key.table is child.table or parent.key.numeric != child.numeric:
                continue
            if low < parent.low or high > parent.high or len(child.distinct) * 49 > parent.rows * 50:
                continue
            sparse = parent.density == 0 or (parent.density <= 0.5 and len(child.distinct) * log10(parent.density) < -6)
            if sparse or self._reaches_the_top(child, parent):
                found.append(parent)
        # Where two tables hold the same keys, the one that declares them is the parent.
        found.sort(key=lambda parent: (parent.rows, parent.key.column != parent.key.table.key_column))
        return [parent.key for parent in found]

    def _reaches_the_top(self, child: _Values, parent: _Parent) -> bool:
        """Whether the column ends where the parent's ids do, more closely than chance explains among so many tables.

        A column that is a numbering of its own only shows that both tables have as many rows.
        """
        gap = parent.high - child.bounds[1] + 1
        return not child.unique and gap * _KEYS_FOR_EACH_RIVAL * self._numbered_tables <= parent.rows

    @cached_property
    def _numbered_tables(self) -> int:
        return max(1, len({each.key.table.name for each in self._parents if each.key.numeric}) - 1)

    @cached_property
    def _parents(self) -> list[_Parent]:
        """Each table's declared keys of one column, and the first other column whose values all differ."""
        found = []
        for table in _ordinary(self._schema):
            keys = [key for key in self._sample(table).values() if key.unique and len(key.values) >= _FEWEST_VALUES]
            declared = {key.columns for key in declared_keys(self._schema, table)}
            others = [key for key in keys if (key.column.name,) not in declared]
            # Amounts may all differ too. An undeclared number is an id where it stands first, or is named so.
            ids = [key for key in others if not key.numeric or key.column == table.columns[0] or is_id(key.column.name)]
            for key in keys:
                if (key not in others or key in ids[:1]) and (parent := self._measured(key)):
                    found.append(parent)
        return found

    def _measured(self, key: _Values) -> _Parent | None:
        if key.whole:
            return _Parent(key, *key.bounds, len(key.values))
        if not key.numeric:
            # The lengths only spare some queries, so they are not worth a scan.
            return _Parent(key, key.bounds[0] // 2, key.bounds[1] * 2, sys.maxsize)
        ref = key.column.ref
        # As subqueries, each can use an index.
        figures = ", ".join(f"(SELECT {end}({ref}) FROM {key.table.ref})" for end in ("min", "max"))
        for low, high in self._ask(f"SELECT {figures}"):
            if isinstance(low, int) and isinstance(high, int):
                return _Parent(key, low, high, count_rows(key.table, self._ask))
        return None

    def _sample(self, table: Table) -> dict[str, _Values]:
        """The columns that could be either end of a link, by name."""
        if table.name not in self._samples:
            families = (Family.INTEGER, Family.REAL, Family.TEXT, Family.OTHER)
            columns = [column for column in table.columns if column.family in families and not column.vector]
            listed = [f"substr({c.ref}, 1, {_LONGEST_KEY})" if c.is_text else c.ref for c in columns]
            rows = (
                self._ask(f"SELECT {', '.join(listed)} FROM {_last_rows(table)}") if columns and table.row_key else ()
            )
            found = self._samples[table.name] = {}
            for column, cells in zip(columns, zip(*rows, strict=True), strict=False):
                values = [cell for cell in cells if cell is not None]
                if set(map(type, values)) in ({int}, {str}):
                    found[column.name] = _Values(table, column, values, len(rows) < _SAMPLED_ROWS)
        return self._samples[table.name]

    def _orphans(self, child: _Values, key: _Values) -> int | None:
        """How many of the sampled values are not among the keys. None where the engine cannot compare the two."""
        if key.whole and not key.distinct.issuperset(child.distinct):
            return sum(value not in key.distinct for value in child.values)
        last = f"(SELECT {child.column.ref} AS value FROM {_last_rows(child.table)})"
        found = f"SELECT {key.column.ref} FROM {key.table.ref} WHERE {key.column.ref} IN {last}"
        for (count,) in self._ask(f"SELECT count(*) FROM {last} AS child WHERE value NOT IN ({found})"):
            return count if isinstance(count, int) else None
        return None

    def _is_unique(self, key: _Values) -> bool:
        if key.whole or key.column == key.table.key_column:
            return True
        ref = key.column.ref
        return any(
            row[0] == 0 for row in self._ask(f"SELECT count({ref}) - count(DISTINCT {ref}) FROM {key.table.ref}")
        )


def _last_rows(table: Table) -> str:
    """What follows FROM in a query for the sample."""
    return f"{table.ref} ORDER BY {table.key_terms(descending=True)} LIMIT {_SAMPLED_ROWS}"
