"""Which tables get rows, how they hang together, and in which order."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

from gameable._seed.links import Tie, ties_of
from hypothesis_ddl.profile.facts import Hints
from hypothesis_ddl.profile.relations import derivations
from hypothesis_ddl.schema.model import Schema, Storage, Table

Graph = dict[str, set[str]]


@dataclass(frozen=True)
class Group:
    """One table, or those whose foreign keys form a cycle."""

    tables: tuple[Table, ...]
    needs: frozenset[str]
    """The tables whose rows must be there first, however indirectly."""


class Plan:
    def __init__(self, schema: Schema, empty: Collection[str], asked: Collection[str]) -> None:
        self.schema = schema
        derived = derivations(schema, Hints())
        self.sources = {each.table: each.source for each in derived if each.source and not each.columns}
        self.fed = {write.table for each in schema.triggers for write in each.writes if write.verb == "INSERT"}
        """The tables that a trigger may put rows into."""
        self.ties = ties_of(schema, self.sources)
        self.referenced: Graph = defaultdict(set)
        """For each table, the columns that others point at."""
        for tie in (tie for ties in self.ties.values() for tie in ties if not tie.mirror):
            self.referenced[tie.parent].update(tie.parent_columns)
        self.counted: Graph = defaultdict(set)
        """For each table, the columns that triggers on other tables keep up to date."""
        for each in derived:
            self.counted[each.table].update(each.columns)
        wanted = self._wanted(empty, asked)
        tables = [table for table in schema.tables if table.name in wanted]
        graph = {table.name: {tie.parent for tie in self.ties[table.name] if tie.declared} & wanted for table in tables}
        ancestors = {name: _before(graph, name) for name in graph}
        cycles = {name: {other for other in ancestors[name] if name in ancestors[other]} for name in graph}
        for later, earlier in self._preferences(tables):
            new = {later, earlier} <= wanted and earlier not in (later, *graph[later])
            if new and later not in _before(graph, earlier):
                graph[later].add(earlier)
        for name in graph:
            self.ties[name] = [tie for tie in self.ties[name] if _usable(tie, name, graph)]
        self.groups = tuple(_ordered(tables, graph, cycles))

    def _wanted(self, empty: Collection[str], asked: Collection[str]) -> set[str]:
        graph = {name: {tie.parent for tie in self.ties[name] if tie.parent in empty} for name in empty}
        for table in self.schema.tables:
            if table.name in graph and (source := self.sources.get(table.name)) in graph:
                graph[table.name].add(source)
                if table.storage is not Storage.ORDINARY:
                    graph[source].add(table.name)
        return {other for name in asked if name in graph for other in (name, *_before(graph, name))}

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
        for trigger in triggers:
            for word in re.findall(r'"([^"]+)"|(\w+)', trigger.sql.lower()) if "INSERT" in trigger.events else ():
                if name := by_word.get("".join(word)):
                    yield trigger.table, name
        yield from ((table.name, tie.parent) for table in tables for tie in self.ties[table.name])


def _usable(tie: Tie, name: str, graph: Graph) -> bool:
    """A guessed link is given up rather than close a cycle."""
    return tie.declared or tie.parent == name or tie.parent not in graph or tie.parent in graph[name]


def _before(graph: Mapping[str, Iterable[str]], name: str) -> set[str]:
    found: set[str] = set()
    waiting = [name]
    while waiting:
        fresh = set(graph[waiting.pop()]) - found
        found |= fresh
        waiting += fresh
    return found


def _ordered(tables: list[Table], graph: Graph, cycles: Graph) -> Iterator[Group]:
    """Parents first, and else as the schema has them. No order here may depend on that of a set."""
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
        yield Group(tuple(members[first]), frozenset(_before(graph, tables[first].name)))
