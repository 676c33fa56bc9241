"""Chooses the rows of a slice: the newest of each large table, with their parents and children.

This is the same on every engine. It only reads, and keeps sets of row ids, so its memory follows the slice's size.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from gameable._model.project import Config
from hypothesis_ddl.profile.clocks import cheap_clock
from hypothesis_ddl.profile.facts import Hints, Link
from hypothesis_ddl.profile.links import declared_links, trusted_links
from hypothesis_ddl.profile.relations import derivations, refs
from hypothesis_ddl.rules.timeline import read_clock
from hypothesis_ddl.schema.model import Schema, Storage, Table

Id = TypeVar("Id", bound=Hashable)

_MOST_GROWTH = 10
"""Links may make a table this many times as large as `slice`."""
_MOST_ROUNDS = 100
"""The longest chain of rows that is followed. Each step along it costs a query."""


class SliceSource(ABC, Generic[Id]):
    """One unchanging state of the user's database, in which each row has an id. Each engine has a subclass."""

    schema: Schema
    columnar = False
    """Whether it finds the highest values of any column quickly, even without an index."""

    def can_cut(self, table: Table) -> bool:
        return table.partition_of is None

    @abstractmethod
    def ids(self, table: Table, clauses: str) -> set[Id]:
        """The ids of the rows that `SELECT … FROM table` finds when these clauses follow it."""

    @abstractmethod
    def select(self, table: Table, columns: str, ids: Collection[Id] | None) -> str:
        """The SQL that selects these columns of those rows, or of all. It may be valid only until the next call."""

    @abstractmethod
    def stored_last(self, table: Table, count: int) -> set[Id]:
        """The ids of about that many of the rows that were written last."""


def choose_rows(source: SliceSource[Id], config: Config) -> dict[str, set[Id]]:
    """The rows to copy of each table that is cut. All other tables are copied whole."""
    assert config.slice is not None
    size, schema = config.slice, source.schema
    large = [table for table in schema.tables if source.can_cut(table) and source.ids(table, f"LIMIT 1 OFFSET {size}")]
    newest = {table.name: _newest(source, table, config, size) for table in large}
    declared = list(dict.fromkeys(_foreign_keys(schema)))
    while True:
        selection = _Selection(source, size * _MOST_GROWTH, {name: set(ids) for name, ids in newest.items()})
        # No declared parent may be missing. A table that would grow too large with them all is copied whole.
        if (overgrown := selection.follow(declared)) is None:
            break
        del newest[overgrown]
    known = list(dict.fromkeys([*declared, *_guessed_links(schema)]))
    # The deepest first, since an order needs its lines more than a customer needs every order.
    links = sorted(known, key=lambda link: -_depth(link.table, known))
    to_parents = [link for link in links if link not in declared]
    to_children = [Link(k.parent, k.parent_columns, k.table, k.columns) for k in links if k.parent in newest]
    for link in (*to_parents, *to_children):
        selection.follow([link])
    return selection.kept


@dataclass
class _Selection(Generic[Id]):
    """The rows chosen so far. For each followed link, they include every row that a chosen one points at."""

    source: SliceSource[Id]
    most_rows: int
    kept: dict[str, set[Id]]
    followed: list[Link] = field(default_factory=list)

    def follow(self, links: Sequence[Link]) -> str | None:
        """Add the rows that these links lead to. If a table would grow too large, add none and return its name."""
        links = [link for link in links if link.parent in self.kept]
        followed = self.followed + links
        added: dict[str, set[Id]] = {name: set() for name in self.kept}
        due = [(link, self.kept.get(link.table)) for link in links]
        for _ in range(_MOST_ROUNDS):
            new: dict[str, set[Id]] = {}
            for link, ids in due:
                found = self._reached(link, ids) - self.kept[link.parent] - added[link.parent]
                added[link.parent] |= found
                new.setdefault(link.parent, set()).update(found)
                if len(self.kept[link.parent]) + len(added[link.parent]) > self.most_rows:
                    return link.parent
            if not (due := [(link, new[link.table]) for link in followed if new.get(link.table)]):
                self.followed = followed
                for name, ids in added.items():
                    self.kept[name] |= ids
                return None
        return due[0][0].table

    def _reached(self, link: Link, ids: Collection[Id] | None) -> set[Id]:
        """The rows that the link leads to from these rows, or from all of its table."""
        start, end = _table(self.source.schema, link.table), _table(self.source.schema, link.parent)
        values = self.source.select(start, ", ".join(refs(start, link.columns)), ids)
        columns = ", ".join(refs(end, link.parent_columns))
        return self.source.ids(end, f"WHERE ({columns}) IN ({values}) LIMIT {self.most_rows + 1}")


def _newest(source: SliceSource[Id], table: Table, config: Config, count: int) -> set[Id]:
    named = next((read_clock(text)[0] for name, text in config.clocks if name.lower() == table.name.lower()), None)
    if column := cheap_clock(source.schema, table, named, columnar=source.columnar):
        found = source.ids(table, f"WHERE {column.ref} IS NOT NULL ORDER BY {column.ref} DESC LIMIT {count}")
        if len(found) == count:
            return found
    return source.stored_last(table, count)


def _foreign_keys(schema: Schema) -> Iterator[Link]:
    """The declared links. Those from or to a partition count as the whole table's."""

    def whole(name: str) -> str:
        above = _table(schema, name).partition_of
        return whole(above) if above and schema.table(above) else name

    for link in (link for table in schema.tables for link in declared_links(schema, table)):
        if all(map(_table(schema, link.parent).column, link.parent_columns)):
            yield replace(link, table=whole(link.table), parent=whole(link.parent))


def _guessed_links(schema: Schema) -> Iterator[Link]:
    """From `order_id` to the table `orders`, and from a search table to its source. A wrong guess only adds rows."""
    yield from trusted_links(schema)
    for each in derivations(schema, Hints()):
        derived, source = schema.table(each.table), schema.table(each.source or "")
        if derived and source and derived.storage in (Storage.SEARCH, Storage.VECTOR) and derived.content is None:
            own, theirs = derived.row_key, source.row_key
            if len(own) == len(theirs) == 1:
                yield Link(derived.name, own, source.name, theirs)


def _table(schema: Schema, name: str) -> Table:
    table = schema.table(name)
    assert table is not None
    return table


def _depth(table: str, links: Sequence[Link]) -> int:
    """How many tables the links lead to from this one, itself included."""
    above = [table]
    for name in above:
        above += {link.parent for link in links if link.table == name}.difference(above)
    return len(above)
