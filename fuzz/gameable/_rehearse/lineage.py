"""Follows each object of the old schema through a migration, by asking for the catalogue between its statements.

What vanishes is asked for, unless it went as a side effect: with a table that was dropped and comes back, or by a
CASCADE that does not name it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import inf

from gameable._engines.facts import RELATIONS, Fact, Kind
from gameable._rehearse.copies import Copy, copies_in
from gameable._rehearse.statements import Path, Statement, best_match, own_name
from hypothesis_ddl.sql import Unreadable

_NAMED_BY_DEFINITION = (Kind.ACTION, Kind.LABEL)


class Lineage:
    """Tables and columns go by the names that they had before the migration."""

    def __init__(self, before: Sequence[Fact]) -> None:
        self.before = self.after = before
        self.tables = {fact.table: fact.table for fact in before if fact.kind in RELATIONS}
        """The present name of each table and view that is not gone."""
        self.columns = {(fact.table, *fact.columns): fact.columns[0] for fact in before if fact.kind is Kind.COLUMN}
        """The present name of each column that is not gone."""
        self.rebuilt: set[str] = set()
        """The tables whose place another has taken."""
        self.dropped: set[str] = set()
        """The tables that were dropped, whether or not another has taken their place."""
        self.removed_by: dict[Fact, Statement | None] = {}
        """For each fact that has vanished, if only for a while, the statement that last removed it."""
        self.asked: set[Fact] = set()
        self.defaults: set[Fact] = set()
        """Each default that a column has had, if only for a while."""
        self._names = {table: [table] for table in self.tables}
        self._last_columns = dict(self.columns)
        self._renamed: dict[str, str] = {}
        """What each new table was called next."""
        self._copies: dict[str, Copy] = {}
        self._present = set(before)

    def needs_facts_after(self, statement: Statement) -> bool:
        """Whether the statement could remove or replace anything. To ask after each would only take longer."""
        if statement.at("create", "select") and statement.has("table", "view", "into") and self._homeless():
            return True
        if statement.at("create"):
            return statement.at("create or replace table", "create or replace view")
        if statement.at("alter table") and not statement.has("default", "drop", "rename", "set", "type", "detach"):
            return not statement.has("add")
        return not statement.is_about_the_session and not statement.at("insert", "update", "delete", "with", "comment")

    def note(self, statement: Statement) -> None:
        """Remember what the statement copies, and what it renames of the new tables."""
        for copy in copies_in(statement):
            source = self.table_named(copy.source)
            if source and copy.is_insert:
                self._copies[source] = copy
        for part in statement.parts:
            cursor = part.rest()
            with suppress(Unreadable):
                if cursor.take("alter table"):
                    cursor.take("if exists")
                    old = cursor.path()[-1]
                    if cursor.take("rename to"):
                        self._renamed[old.lower()] = cursor.name()

    def step(self, statement: Statement | None, facts: Sequence[Fact]) -> None:
        """Take in the catalogue as a statement left it. Without a statement, it stands for the whole migration."""
        columns_before = set(self.columns)
        dropped = self._follow_tables(statement, facts)
        self._follow_columns(statement, facts)
        gone_columns = columns_before - self.columns.keys()
        self._rebind(facts)
        self._take_in(facts)

        now = {_identity(fact) for fact in facts}
        present = {fact for fact in self.before if (moved := self.renamed(fact)) and _identity(moved) in now}
        for fact in self._present - present:
            self.removed_by[fact] = statement
            if self._is_asked(fact, statement, dropped, gone_columns):
                self.asked.add(fact)
            else:
                self.asked.discard(fact)
        self._present = present

    def finish(self, facts: Sequence[Fact]) -> None:
        """Take in the final catalogue. A table that was renamed away, and copied into one of its name, is that one."""
        names = {fact.table for fact in facts if fact.kind is Kind.TABLE}
        for table, name in list(self.tables.items()):
            if table in self._copies and name != table and table in names - set(self.tables.values()):
                del self.tables[table]
                self._names[table] = [table]
        self._rebind(facts)
        self._take_in(facts)
        now = {_identity(fact) for fact in facts}
        for fact in self._present:
            moved = self.renamed(fact)
            if fact.table in self.rebuilt and not (moved and _identity(moved) in now):
                self.removed_by[fact] = None

    def _take_in(self, facts: Sequence[Fact]) -> None:
        self.after = facts
        self.defaults.update(fact for fact in facts if fact.kind is Kind.DEFAULT)

    def renamed(self, fact: Fact) -> Fact | None:
        """An old fact under the present names. None where its table or one of its columns is gone."""
        if fact.table and fact.table not in self.tables:
            return None
        table = self.tables.get(fact.table, "")
        columns = []
        for column in fact.columns:
            # A view's columns are not followed.
            if (fact.table, column) in self._last_columns and (fact.table, column) not in self.columns:
                return None
            columns.append(self.columns.get((fact.table, column), column))
        name = table if fact.kind in RELATIONS else fact.name
        return Fact(fact.kind, table, name, fact.definition, tuple(columns), self.tables.get(fact.parent, fact.parent))

    def table_named(self, path: Path) -> str | None:
        """The old table that a statement means: under any name that it has had, or the new one that takes its place."""
        known = {name: table for table, names in self._names.items() for name in names}
        known |= {table: table for table in self._names}
        if (name := best_match(path, known)) is None:
            name = best_match((*path[:-1], self.final_name(path[-1])), known)
        return known.get(name or "")

    def final_name(self, name: str) -> str:
        """What a table that the migration made is called in the end."""
        seen = set()
        while name.lower() in self._renamed and name.lower() not in seen:
            seen.add(name.lower())
            name = self._renamed[name.lower()]
        return name

    def column_named(self, table: str, name: str) -> str | None:
        """The old column that a statement means, by its first name or its last."""
        own = {old: last for (owner, old), last in self._last_columns.items() if owner == table}
        exact = (old for old, last in own.items() if name in (old, last))
        loose = (old for old, last in own.items() if name.lower() in (old.lower(), last.lower()))
        return next(exact, None) or next(loose, None)

    def tables_in(self, statement: Statement) -> list[str]:
        """The old tables and views that a statement names, in its order."""
        own_names = {own_name(name).lower() for names in self._names.values() for name in names}
        own_names |= self._renamed.keys() | {table.lower() for table in self._names}
        found = []
        for path in dict.fromkeys(statement.paths):
            # The name may be followed by a column's.
            for part in (path, path[:-1]):
                if part and part[-1].lower() in own_names and (table := self.table_named(part)):
                    found.append(table)
                    break
        return list(dict.fromkeys(found))

    def _homeless(self) -> list[str]:
        return [table for table in self._names if table not in self.tables]

    def _follow_tables(self, statement: Statement | None, facts: Sequence[Fact]) -> set[str]:
        """Follow renames, and return the tables that were dropped."""
        now = _relations(facts)
        appeared = sorted(now - _relations(self.after))
        may_rename = statement is not None and statement.has("rename to", "set schema")
        dropped = set()
        for table, name in list(self.tables.items()):
            if name in now:
                continue
            wanted = self._renamed.get(own_name(name).lower(), own_name(name)).lower()
            named = [other for other in appeared if statement and may_rename and statement.names_it(other)]
            new = min(named, key=lambda other: own_name(other).lower() != wanted, default=None)
            if new is not None:
                appeared.remove(new)
                self.tables[table] = new
                self._names[table].append(new)
            else:
                del self.tables[table]
                dropped.add(table)
        self.dropped |= dropped
        return dropped

    def _follow_columns(self, statement: Statement | None, facts: Sequence[Fact]) -> None:
        now, then = _columns(facts), _columns(self.after)
        may_rename = statement is not None and statement.has("rename")
        for (table, column), name in list(self.columns.items()):
            own = now.get(self.tables.get(table, ""), {})
            earlier = then.get(self.tables.get(table, ""), {})
            # A column that has moved back was dropped and added again, perhaps by one statement.
            is_another = table not in self.rebuilt and own.get(name, 0) > earlier.get(name, inf)
            if name in own and not is_another:
                continue
            in_its_place = [other for other, position in own.items() if position == earlier.get(name)]
            if may_rename and in_its_place and in_its_place[0] not in earlier:
                self.columns[table, column] = self._last_columns[table, column] = in_its_place[0]
            else:
                del self.columns[table, column]

    def _rebind(self, facts: Sequence[Fact]) -> None:
        """Let a new table that has a dropped one's name take its place."""
        free = _relations(facts) - set(self.tables.values())
        columns = _columns(facts)
        for table in self._homeless():
            name = next((name for name in reversed(self._names[table]) if name in free), None)
            if name is None:
                continue
            free.remove(name)
            self.tables[table] = name
            self.rebuilt.add(table)
            self._rebind_columns(table, list(columns.get(name, {})))

    def _rebind_columns(self, table: str, new: list[str]) -> None:
        was_dropped = {fact.columns[0] for fact in self.asked if fact.kind is Kind.COLUMN and fact.table == table}
        old = {
            column: last
            for (owner, column), last in self._last_columns.items()
            if owner == table and column not in was_dropped
        }
        copy = self._copies.get(table)
        copied_as = copy.renames(list(old.values()), new) if copy else {}
        for column, last in old.items():
            name = _same_name(last, new) or copied_as.get(last.lower())
            if name:
                self.columns[table, column] = self._last_columns[table, column] = name
            else:
                self.columns.pop((table, column), None)

    def _is_asked(
        self, fact: Fact, statement: Statement | None, dropped: set[str], gone_columns: set[tuple[str, ...]]
    ) -> bool:
        if statement is None:
            return fact.kind in (Kind.TABLE, Kind.COLUMN) or fact.table not in self.rebuilt
        if fact.table in dropped and fact.kind not in RELATIONS:
            return False
        if not statement.has("cascade") or not statement.has("drop"):
            return True
        if fact.kind is Kind.COLUMN:
            return statement.names_it(self._last_columns[fact.table, fact.columns[0]])
        if any((fact.table, column) in gone_columns for column in fact.columns):
            return True
        if statement.has("drop schema") and statement.names_it((fact.table or fact.name).partition(".")[0]):
            return True
        if fact.kind in RELATIONS:
            parents = [each.parent for each in self.before if each.kind is Kind.PARTITION and each.table == fact.table]
            return any(map(statement.names_it, (*self._names[fact.table], *parents)))
        return statement.names_it(fact.name or (fact.columns or (fact.table,))[0])


def _identity(fact: Fact) -> tuple[object, ...]:
    """What stays the same about a fact for as long as its object exists."""
    detail = fact.definition if fact.kind in _NAMED_BY_DEFINITION else ""
    return fact.kind, fact.table, fact.name or fact.columns, detail


def _relations(facts: Iterable[Fact]) -> set[str]:
    return {fact.table for fact in facts if fact.kind in RELATIONS}


def _columns(facts: Iterable[Fact]) -> dict[str, dict[str, int]]:
    """For each table, the position of each column."""
    found: dict[str, dict[str, int]] = {}
    for fact in facts:
        if fact.kind is Kind.COLUMN:
            found.setdefault(fact.table, {})[fact.columns[0]] = fact.position
    return found


def _same_name(name: str, others: Sequence[str]) -> str | None:
    if name in others:
        return name
    return next((other for other in others if other.lower() == name.lower()), None)
