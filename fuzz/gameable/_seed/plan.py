"""Which tables get rows, which columns take their values from another table's rows, and in which order."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.facts import Hints, Link
from hypothesis_ddl.profile.links import alike, trusted_links
from hypothesis_ddl.profile.relations import derivations
from hypothesis_ddl.schema.model import Column, Schema, Storage, Table

Graph = dict[str, set[str]]


@dataclass(frozen=True)
class ParentLink:
    """Columns that take their values from the rows of another table."""

    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    declared: bool = False
    """A foreign key demands it. Else only the names suggest it."""
    mirror: bool = False
    """The table has one row for each of the parent's."""


def _links_of(schema: Schema, sources: Mapping[str, str]) -> dict[str, list[ParentLink]]:
    suggested: dict[str, list[Link]] = defaultdict(list)
    for link in trusted_links(schema):
        suggested[link.table].append(link)
    found, implicit = {}, dialect_named(schema.dialect).implicit_key
    for table in schema.tables:
        keys = sorted(table.foreign_keys, key=lambda key: -len(key.columns))
        links = [ParentLink(key.columns, key.parent, key.parent_columns, declared=True) for key in keys]
        source = schema.table(sources.get(table.name, ""))
        if source and table.storage is Storage.VECTOR and (mirror := _mirror(table, source, implicit)):
            links.append(mirror)
        taken = {name for link in links for name in link.columns}
        found[table.name] = [*links, *_suggested(table, taken, suggested[table.name])]
    return found


def _mirror(table: Table, source: Table, implicit: Column | None) -> ParentLink | None:
    """The link of a vector table to its source, whose key it shares and whose columns of the same name it repeats."""
    if (own := table.key_column or implicit) is None:
        return None
    numbered = implicit and source.row_key == (implicit.ref,)
    options = (source.column(own.name), source.key_column, implicit if numbered else None)
    key = next((column for column in options if column and alike(column, own)), None)
    if key is None:
        return None
    same = [c.name for c in table.columns if c != own and not c.vector and alike(c, source.column(c.name))]
    return ParentLink((own.name, *same), source.name, (key.name, *same), mirror=True)


def _suggested(table: Table, taken: set[str], links: Iterable[Link]) -> Iterator[ParentLink]:
    """The links that only names suggest. A table's own key is left to count by itself."""
    for link in links:
        if taken.isdisjoint(link.columns) and table.primary_key != link.columns:
            yield ParentLink(link.columns, link.parent, link.parent_columns)


@dataclass(frozen=True)
class TableGroup:
    """One table, or those whose foreign keys form a cycle."""

    tables: tuple[Table, ...]
    needs: frozenset[str]
    """The tables whose rows must be there first, however indirectly."""


class SeedPlan:
    """The tables to seed, in order: those `asked` for, and the `empty` ones that they depend on."""

    def __init__(self, schema: Schema, empty: Collection[str], asked: Collection[str]) -> None:
        self.schema = schema
        derived = derivations(schema, Hints())
        self.sources = {each.table: each.source for each in derived if each.source and not each.columns}
        self.fed = {write.table for each in schema.triggers for write in each.writes if write.verb == "INSERT"}
        """The tables that a trigger may put rows into."""
        self.links = _links_of(schema, self.sources)
        self.referenced: Graph = defaultdict(set)
        """For each table, the columns that others point at."""
        for link in (link for links in self.links.values() for link in links if not link.mirror):
            self.referenced[link.parent].update(link.parent_columns)
        self.counted: Graph = defaultdict(set)
        """For each table, the columns that triggers on other tables keep up to date."""
        for each in derived:
            self.counted[each.table].update(each.columns)
        wanted = self._wanted(empty, asked)
        tables = [table for table in schema.tables if table.name in wanted]
        graph = {
            table.name: {link.parent for link in self.links[table.name] if link.declared} & wanted for table in tables
        }
        ancestors = {name: _ancestors(graph, name) for name in graph}
        cycles = {name: {other for other in ancestors[name] if name in ancestors[other]} for name in graph}
        for later, earlier in self._preferences(tables):
            new = {later, earlier} <= wanted and earlier not in (later, *graph[later])
            if new and later not in _ancestors(graph, earlier):
                graph[later].add(earlier)
        for name in graph:
            self.links[name] = [link for link in self.links[name] if _usable(link, name, graph)]
        self.groups = tuple(_ordered(tables, graph, cycles))

    def _wanted(self, empty: Collection[str], asked: Collection[str]) -> set[str]:
        graph = {name: {link.parent for link in self.links[name] if link.parent in empty} for name in empty}
        for table in self.schema.tables:
            if table.name in graph and (source := self.sources.get(table.name)) in graph:
                graph[table.name].add(source)
                if table.storage is not Storage.ORDINARY:
                    graph[source].add(table.name)
        return {other for name in asked if name in graph for other in (name, *_ancestors(graph, name))}

    def _preferences(self, tables: Collection[Table]) -> Iterator[tuple[str, str]]:
        """Pairs of a table and one that is better seeded before it, the weightiest first."""
        triggers = self.schema.triggers
        for trigger in triggers:
            yield from ((write.table, trigger.table) for write in trigger.writes if write.verb == "INSERT")
        for table in tables:
            if table.storage is not Storage.ORDINARY and table.name in self.sources:
                yield table.name, self.sources[table.name]
            if table.content and not self.schema.table(table.content):
                yield from ((table.name, other.name) for other in tables if other.storage is Storage.ORDINARY)
        by_word = {table.name.lower(): table.name for table in tables}
        for trigger in (each for each in triggers if "INSERT" in each.events):
            for word in re.findall(r'"([^"]+)"|(\w+)', trigger.sql.lower()):
                if name := by_word.get("".join(word)):
                    yield trigger.table, name
        yield from ((table.name, link.parent) for table in tables for link in self.links[table.name])


def _usable(link: ParentLink, name: str, graph: Graph) -> bool:
    """Whether a link can be followed in the order of the graph. A guessed one that would close a cycle cannot."""
    return link.declared or link.parent == name or link.parent not in graph or link.parent in graph[name]


def _ancestors(graph: Mapping[str, Iterable[str]], name: str) -> set[str]:
    found: set[str] = set()
    waiting = [name]
    while waiting:
        fresh = set(graph[waiting.pop()]) - found
        found |= fresh
        waiting += fresh
    return found


def _ordered(tables: list[Table], graph: Graph, cycles: Graph) -> Iterator[TableGroup]:
    """The groups with parents first, and else in the schema's order, which never depends on the order of a set."""
    place = {table.name: at for at, table in enumerate(tables)}
    head = {name: min(place[member] for member in (name, *cycles[name])) for name in graph}
    members: dict[int, list[Table]] = {}
    sorter = TopologicalSorter[int]()
    for table in tables:
        members.setdefault(head[table.name], []).append(table)
        sorter.add(head[table.name], *({head[name] for name in graph[table.name]} - {head[table.name]}))
    sorter.prepare()
    ready: list[int] = []
    while sorter.is_active():
        first, *ready = sorted((*ready, *sorter.get_ready()))
        sorter.done(first)
        yield TableGroup(tuple(members[first]), frozenset(_ancestors(graph, tables[first].name)))
