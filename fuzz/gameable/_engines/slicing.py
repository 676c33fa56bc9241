"""Which rows a slice holds: the newest of each large table, with their parents and children.

The plan is the same on every engine. It only reads, and keeps sets of row ids, so its cost follows the slice.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from gameable._model.project import Config
from hypothesis_ddl.profile.facts import Hints, Link
from hypothesis_ddl.profile.relations import derivations, refs
from hypothesis_ddl.profile.words import AHEAD, BIRTH, CREATED, LOADED, TIMES, says, stems, words
from hypothesis_ddl.rules.timeline import read_clock
from hypothesis_ddl.schema.model import Column, Family, Schema, Storage, Table

Id = TypeVar("Id", bound=Hashable)

_MOST_GROWTH = 10
"""Links may make a table this many times as large as `slice`."""
_MOST_ROUNDS = 100
"""A chain of rows that point at each other costs a query for each step."""


class SliceSource(ABC, Generic[Id]):
    """One unchanging state of the original, in which each row has an id."""

    schema: Schema
    columnar = False
    """Whether it finds the highest values of any column quickly, even without an index."""

    def can_cut(self, table: Table) -> bool:
        return table.partition_of is None

    @abstractmethod
    def ids(self, table: Table, clauses: str) -> set[Id]:
        """The ids of the rows that these clauses select: what follows `FROM table`."""

    @abstractmethod
    def select(self, table: Table, columns: str, ids: Collection[Id] | None) -> str:
        """A query for these columns of those rows, or of all. It holds until the next call."""

    @abstractmethod
    def stored_last(self, table: Table, count: int) -> set[Id]:
        """About that many of the rows that were written last."""


def choose_rows(reader: SliceSource[Id], config: Config) -> dict[str, set[Id]]:
    """The rows to copy of each table that is cut. All other tables are copied whole."""
    assert config.slice is not None
    size, schema = config.slice, reader.schema
    large = [table for table in schema.tables if reader.can_cut(table) and reader.ids(table, f"LIMIT 1 OFFSET {size}")]
    newest = {table.name: _newest(reader, table, config, size) for table in large}
    declared, guessed = list(dict.fromkeys(_foreign_keys(schema))), list(_guessed_links(schema))
    while True:
        part = _Selection(reader, size * _MOST_GROWTH, {name: set(ids) for name, ids in newest.items()}, [])
        # No parent may be missing. A table that would not stay small with them all is not cut.
        if (overgrown := part.follow([_upward(link) for link in declared])) is None:
            break
        del newest[overgrown]
    links = sorted(dict.fromkeys(declared + guessed), key=lambda link: -_depth(link.table, declared + guessed))
    optional = [_upward(link) for link in links if link not in declared]
    # The deepest first, since an order needs its lines more than a customer needs every order.
    optional += [_downward(link) for link in links if link.parent in newest]
    for step in optional:
        part.follow([step])
    return part.kept


@dataclass(frozen=True)
class _Hop:
    """Rows kept of `start` call for the rows of `end` that have the same values in these columns."""

    start: str
    start_columns: tuple[str, ...]
    end: str
    end_columns: tuple[str, ...]


def _upward(link: Link) -> _Hop:
    return _Hop(link.table, link.columns, link.parent, link.parent_columns)


def _downward(link: Link) -> _Hop:
    return _Hop(link.parent, link.parent_columns, link.table, link.columns)


@dataclass
class _Selection(Generic[Id]):
    """Rows that hold all that the followed steps call for."""

    reader: SliceSource[Id]
    most: int
    kept: dict[str, set[Id]]
    followed: list[_Hop]

    def follow(self, steps: Sequence[_Hop]) -> str | None:
        """Take these steps on. If a table would grow too large, change nothing and give its name."""
        steps = [step for step in steps if step.end in self.kept]
        followed = self.followed + steps
        added: dict[str, set[Id]] = {name: set() for name in self.kept}
        due = [(step, self.kept.get(step.start)) for step in steps]
        for _ in range(_MOST_ROUNDS):
            new: dict[str, set[Id]] = {}
            for step, ids in due:
                found = self._reached(step, ids) - self.kept[step.end] - added[step.end]
                added[step.end] |= found
                new.setdefault(step.end, set()).update(found)
                if len(self.kept[step.end]) + len(added[step.end]) > self.most:
                    return step.end
            if not (due := [(step, new[step.start]) for step in followed if new.get(step.start)]):
                self.followed = followed
                for name, ids in added.items():
                    self.kept[name] |= ids
                return None
        return due[0][0].start

    def _reached(self, step: _Hop, ids: Collection[Id] | None) -> set[Id]:
        start, end = self.reader.schema.table(step.start), self.reader.schema.table(step.end)
        assert start is not None
        assert end is not None
        values = self.reader.select(start, ", ".join(refs(start, step.start_columns)), ids)
        columns = ", ".join(refs(end, step.end_columns))
        return self.reader.ids(end, f"WHERE ({columns}) IN ({values}) LIMIT {self.most + 1}")


def _newest(reader: SliceSource[Id], table: Table, config: Config, count: int) -> set[Id]:
    if column := _order(reader, table, dict(config.clocks)):
        found = reader.ids(table, f"WHERE {column.ref} IS NOT NULL ORDER BY {column.ref} DESC LIMIT {count}")
        if len(found) == count:
            return found
    return reader.stored_last(table, count)


def _order(reader: SliceSource[Id], table: Table, clocks: Mapping[str, str]) -> Column | None:
    """The column that tells the newest rows: the user's clock, else one that needs no scan of the table."""
    named = [
        read_clock(column)[0].casefold() for name, column in clocks.items() if name.casefold() == table.name.casefold()
    ]
    indexes = [index for index in reader.schema.indexes_on(table.name) if index.method == "btree" and not index.where]
    leading = {key.columns[0] for key in table.unique_keys} | {name for index in indexes for name in index.columns[:1]}
    ordered = [
        c for c in table.columns if reader.columnar or c.name in leading or table.partition_by == f"RANGE ({c.ref})"
    ]
    times = [
        column
        for column in ordered
        if (column.family is Family.TIMESTAMP or TIMES.intersection(words(column.name)[-1:]))
        and not says(column.name, AHEAD | BIRTH)
    ]
    choices = [
        *(column for column in table.columns if column.name.casefold() in named),
        *(column for column in times if says(column.name, CREATED | LOADED)),
        *(column for column in ordered if column == table.key_column and column.family is Family.INTEGER),
        *times,
    ]
    return next(iter(choices), None)


def _foreign_keys(schema: Schema) -> Iterator[Link]:
    """A partition's keys count as those of the whole table."""

    def whole(table: Table) -> Table:
        above = schema.table(table.partition_of or "")
        return whole(above) if above else table

    for table in schema.tables:
        for key in table.foreign_keys:
            parent = schema.table(key.parent)
            if parent and len(key.columns) == len(key.parent_columns) and all(map(parent.column, key.parent_columns)):
                yield Link(whole(table).name, key.columns, whole(parent).name, key.parent_columns)


def _guessed_links(schema: Schema) -> Iterator[Link]:
    """From `order_id` to the table `orders`, and from a search table to its source. A wrong guess only adds rows."""
    tables = [table for table in schema.tables if table.partition_of is None]
    keys: dict[tuple[str, ...], list[tuple[Table, Column]]] = {}
    for table in tables:
        name = (*stems(table.name.rpartition(".")[2]), "id")
        if key := table.key_column or next((c for c in table.columns if stems(c.name) in (("id",), name)), None):
            keys.setdefault(name, []).append((table, key))
    for table in tables:
        declared = {name for key in table.foreign_keys for name in key.columns}
        for column in table.columns:
            for parent, key in keys.get(stems(column.name), ()) if column.name not in declared else ():
                comparable = key.type == column.type or key.family is column.family is Family.INTEGER
                if parent is not table and comparable:
                    yield Link(table.name, (column.name,), parent.name, (key.name,))
    for each in derivations(schema, Hints()):
        derived, source = schema.table(each.table), schema.table(each.source or "")
        if derived and source and derived.storage in (Storage.SEARCH, Storage.VECTOR) and derived.content is None:
            own, theirs = derived.row_key, source.row_key
            if len(own) == len(theirs) == 1:
                yield Link(derived.name, own, source.name, theirs)


def _depth(table: str, links: Sequence[Link]) -> int:
    """How many tables lie above it."""
    above = [table]
    for name in above:
        above += {link.parent for link in links if link.table == name}.difference(above)
    return len(above)
