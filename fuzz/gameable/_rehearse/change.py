"""What a migration did to the schema on today's rows. Every later run is read in this light."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from gameable._engines.facts import Kind
from gameable._rehearse.intent import Intent
from gameable._rehearse.lineage import Lineage
from gameable._rehearse.statements import Statement, words_in
from gameable._rehearse.structure import SchemaComparison
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.schema.model import Schema, Storage, Table
from hypothesis_ddl.sql import Unreadable


@dataclass(frozen=True)
class Change:
    before: Schema
    after: Schema
    lineage: Lineage
    comparison: SchemaComparison
    intent: Intent
    statements: Sequence[Statement]
    """Empty where they could not be seen."""
    written: frozenset[str]
    """The old tables whose rows the engine says were written."""

    @cached_property
    def new_tables(self) -> list[Table]:
        names = {fact.table for fact in self.comparison.new if fact.kind is Kind.TABLE}
        return [table for table in self.after.tables if table.name in names]

    @cached_property
    def altered(self) -> set[str]:
        """The old tables about which some fact has changed."""
        comparison = self.comparison
        tables = {fact.table for fact in comparison.missing} | {old.table for old, _ in comparison.changed}
        tables |= {comparison.old_name(fact.table) or "" for fact in comparison.new}
        return {name for name in tables | self.lineage.rebuilt if self.before.table(name)}

    @cached_property
    def compared(self) -> list[Table]:
        """The old tables whose rows may have changed. A partition is compared as part of its parent."""
        names = self.written | self.altered | self.intent.unread | self.intent.written.keys()
        # With other rows than today's, a drop or a delete may reach further than the engine saw it go.
        sources = self.lineage.dropped | self.lineage.rebuilt | self.intent.deleted | self.intent.replaced
        for table in self.before.tables:
            if not self.statements or not sources.isdisjoint(self.ancestors(table.name)):
                names = names | {table.name}
        for table in self.before.tables:
            if table.partition_of and table.name in names:
                names |= {self._root(table)}
        return [
            table
            for table in self.before.tables
            if table.name in names and not table.partition_of and table.storage is not Storage.VIRTUAL
            if not is_bookkeeping(table.name)
        ]

    @cached_property
    def treats_nulls_as_equal(self) -> bool:
        """Whether it makes a key under which two NULLs collide."""
        keys = (statement for statement in self.statements if statement.has("unique"))
        return any(statement.has("nulls not distinct", "coalesce", "ifnull") for statement in keys)

    @cached_property
    def _definitions(self) -> list[tuple[str, str]]:
        """The name and the text of each function and view that there was, or that the migration makes."""
        found = [
            (fact.name, fact.definition) for fact in self.lineage.before if fact.kind in (Kind.FUNCTION, Kind.VIEW)
        ]
        for statement in self.statements:
            cursor = statement.cursor()
            with suppress(Unreadable):
                if cursor.take("create") and cursor.find("function", "procedure", "view"):
                    cursor.take("if not exists")
                    found.append((cursor.path()[-1], statement.sql))
        return found

    def code_run_by(self, statement: Statement) -> str:
        """The definitions of the functions and views that a statement names."""
        return " ".join(text for name, text in self._definitions if statement.names_it(name))

    @cached_property
    def words_of_writes(self) -> set[str]:
        """Those of the statements that may write rows, and of the code that these run."""
        writes = [each for each in self.statements if each.trees or each.at("do", "call")]
        code = " ".join(map(self.code_run_by, writes))
        return words_in(code).union(*(each.words for each in writes))

    def has_triggers(self, table: str) -> bool:
        return bool(self.before.triggers_on(table))

    def ancestors(self, name: str) -> set[str]:
        """The tables a change of whose rows can reach this one, by the actions of foreign keys."""
        found, waiting = set[str](), [name]
        while waiting:
            table = self.before.table(waiting.pop())
            parents = {key.parent for key in table.foreign_keys if key.actions} if table else set()
            waiting += parents - found
            found |= parents
        return found

    def final_column(self, name: str) -> str:
        """What a column is called once the migration's renames are done."""
        for part in (part for statement in self.statements for part in statement.parts):
            cursor = part.rest()
            with suppress(Unreadable):
                if cursor.at("alter table") and cursor.find("rename column", "rename") and not cursor.at("to"):
                    old = cursor.name()
                    if cursor.take("to") and old.lower() == name.lower():
                        name = cursor.name()
        return name

    def _root(self, table: Table) -> str:
        parent = self.before.table(table.partition_of or "")
        return self._root(parent) if parent else table.name
