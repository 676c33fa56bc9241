"""The way to all that is known of a database's tables: their columns' roles, their clocks, keys and links."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from hypothesis_ddl.profile import profiling, relations
from hypothesis_ddl.profile.clocks import configured_clock, find_clock
from hypothesis_ddl.profile.facts import (
    Clock,
    ColumnProfile,
    Derivation,
    Hints,
    Link,
    NoClock,
    Profile,
    Role,
    Sample,
    TableProfile,
    Unit,
)
from hypothesis_ddl.profile.keys import find_keys
from hypothesis_ddl.profile.links import LinkFinder
from hypothesis_ddl.schema.model import Family, Schema, Storage, Table

Rows = Sequence[Sequence[Any]]

SAMPLED_ROWS = 5000
SAMPLED_CHARACTERS = 200


class Profiler(Mapping[str, TableProfile]):
    """The profiles of a database's tables, by name. It studies a table when that is first asked for."""

    def __init__(
        self,
        schema: Schema,
        query: Callable[[str], Rows | None],
        clocks: Mapping[str, str] | None = None,
        measured: dict[str, TableProfile] | None = None,
    ) -> None:
        """`query` gives None where the database refuses. `clocks` holds the column that the owner named for a table.

        `measured` is a store of what `profiling.measure` gave, which others may share.
        """
        self.schema = schema
        self._query = query
        self._clocks = {table.lower(): column for table, column in (clocks or {}).items()}
        self._measured = {} if measured is None else measured
        self._answers: dict[str, Rows | None] = {}
        self._tables: dict[str, TableProfile] = {}
        self._samples: dict[str, Sample] = {}
        self._links = LinkFinder(schema, self.ask)

    def __getitem__(self, name: str) -> TableProfile:
        """The table's profile. Raises UnusableClock if the owner named a clock for it that cannot serve."""
        if name not in self._tables:
            self._tables[name] = self._study(self._table(name))
        return self._tables[name]

    def __iter__(self) -> Iterator[str]:
        return (table.name for table in self.schema.tables)

    def __len__(self) -> int:
        return len(self.schema.tables)

    def answer(self, query: str) -> Rows | None:
        """The rows of a query, or None where the database refuses it. No query is run twice."""
        if query not in self._answers:
            self._answers[query] = self._query(query)
        return self._answers[query]

    def ask(self, query: str) -> Rows:
        """The rows of a query, or none where the database refuses it."""
        return self.answer(query) or ()

    def links_from(self, name: str) -> list[Link]:
        """The foreign keys of the table, and then the links that its values show."""
        return self._links.links_from(name)

    def links_to(self, name: str) -> list[Link]:
        return self._links.links_to(name)

    def profile(self, name: str) -> Profile:
        """What the operators need in order to derive the faults of one table."""
        derived = tuple(each for each in self.derivations if each.table == name)
        return Profile(self, tuple(self.links_from(name)), derived)

    def sample(self, name: str) -> Sample:
        """The table's newest rows, in the columns that can be compared. Long texts are cut."""
        return self._samples[name] if self.get(name) else {}

    def parents_sample(self, link: Link) -> Sample:
        """Rows of the link's parent, among which are the parents of the child's sample. The link has one column."""
        parent, child = self._table(link.parent), self._table(link.table)
        if self[link.parent].rows <= SAMPLED_ROWS:
            return self.sample(link.parent)
        (key,), (column,) = relations.refs(parent, link.parent_columns), relations.refs(child, link.columns)
        wanted = f"SELECT {column} FROM (SELECT {column} FROM {self.newest_rows(link.table)}) AS newest"
        return self._read(parent, self[link.parent], f"{parent.ref} WHERE {key} IN ({wanted})")

    def newest_rows(self, name: str, rows: int = SAMPLED_ROWS) -> str:
        """What follows FROM in a query for so many rows, the newest first."""
        return _last_rows(self._table(name), self[name].clock, rows)

    @cached_property
    def derivations(self) -> tuple[Derivation, ...]:
        return relations.derivations(self.schema, Hints(), self.ask)

    @cached_property
    def now(self) -> int:
        """The database's time, in epoch seconds."""
        return profiling.now(self.schema, self.ask)

    def _table(self, name: str) -> Table:
        table = self.schema.table(name)
        if table is None:
            raise KeyError(name)
        return table

    def _study(self, table: Table) -> TableProfile:
        if table.name not in self._measured:
            self._measured[table.name] = profiling.measure(self.schema, table, self.ask)
        profile = self._measured[table.name]
        links = self.links_from(table.name)
        # A day that points at a calendar is a time all the same.
        linking = {name for link in links for name in link.columns if name in profile.columns}
        profile = profiling.linked(profile, {name for name in linking if not profile.columns[name].stamp})

        stored = self._read(table, profile, _last_rows(table, None))
        if named := self._clocks.get(table.name.lower()):
            profile = replace(profile, clock=configured_clock(table, profile, stored, named))
        else:
            profile = replace(profile, clock=find_clock(table, profile, stored, self.now))

        sample = self._samples[table.name] = self._read(table, profile, _last_rows(table, profile.clock))
        return _with_keys(replace(profile, keys=find_keys(self.schema, table, profile, sample)))

    def _read(self, table: Table, profile: TableProfile, rows: str) -> Sample:
        if table.storage is not Storage.ORDINARY or not table.row_key or not profile.rows:
            return {}
        listed = {}
        for column in table.columns:
            facts = profile.columns[column.name]
            if column.name not in profile.unmeasured and _is_comparable(column.family, facts):
                cut = facts.role is Role.TEXT
                listed[column.name] = f"substr({column.ref}, 1, {SAMPLED_CHARACTERS})" if cut else column.ref
        found = self.ask(f"SELECT {', '.join(listed.values())} FROM {rows}") if listed else ()
        return dict(zip(listed, zip(*reversed(found), strict=True), strict=False))


def _is_comparable(family: Family, column: ColumnProfile) -> bool:
    if column.role is Role.OTHER:
        # Such as a UUID, which arrives as text.
        return family is Family.OTHER and bool(column.sample)
    return bool(column.filled) and column.role not in (Role.VECTOR, Role.JSON)


def _last_rows(table: Table, clock: Clock | NoClock | None, rows: int = SAMPLED_ROWS) -> str:
    """What follows FROM in a query for the last rows: by the clock if that sorts by time, else as stored."""
    order = table.key_terms(descending=True)
    column = table.column(clock.column) if isinstance(clock, Clock) else None
    if isinstance(clock, Clock) and column and not (clock.stamp and clock.stamp.unit is Unit.WRITTEN):
        return f"{table.ref} WHERE {column.ref} IS NOT NULL ORDER BY {column.ref} DESC, {order} LIMIT {rows}"
    return f"{table.ref} ORDER BY {order} LIMIT {rows}"


def _with_keys(profile: TableProfile) -> TableProfile:
    """The profile in which a number that identifies its row is no longer taken for a measure."""
    columns = dict(profile.columns)
    for key in profile.keys:
        column = columns.get(key.columns[0])
        if len(key.columns) == 1 and column and column.role is Role.NUMBER and not key.declared:
            columns[key.columns[0]] = replace(column, role=Role.KEY)
    return replace(profile, columns=columns)
