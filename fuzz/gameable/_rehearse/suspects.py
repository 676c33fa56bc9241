"""Derives from a migration's statements the rows that may break it.

They meet each of its filters and joins, sit on both sides of each limit, repeat each key, and take each shape that
the types of the columns that it uses allow.
"""

from __future__ import annotations

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from sqlglot import exp

from gameable._engines.facts import Fact, Kind
from gameable._rehearse.change import Change
from gameable._rehearse.conditions import Conditions, Values, constant_of
from gameable._rehearse.copies import Copy, copies_in
from gameable._rehearse.intent import Place, conversions_in
from gameable._rehearse.present import JSON_FORM, Todays
from gameable._rehearse.statements import Statement, own_name, read_tree
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.schema.model import Storage
from hypothesis_ddl.sql import TokenKind
from hypothesis_ddl.valid_rows.awkward import Surroundings, awkward_values
from hypothesis_ddl.valid_rows.cases import Case, CaseWriter, How, Join, Trait
from hypothesis_ddl.valid_rows.domains import ValueKind
from hypothesis_ddl.valid_rows.values import Cell

_MOST_ALONE = 12
"""Of more columns than this, the awkward values share rows, so that the time grows only as the columns do."""
_MOST_FILTERS = 16
_DRAWS = 30
_LIMITS = (Kind.NOT_NULL, Kind.PRIMARY_KEY, Kind.UNIQUE, Kind.CHECK, Kind.FOREIGN_KEY, Kind.EXCLUSION, Kind.INDEX)


@dataclass
class _Step:
    """What one statement, or one new rule of the schema, asks of the rows."""

    tables: list[str]
    columns: list[Place]
    literals: Sequence[str | float] = ()
    filters: list[Values] = field(default_factory=list)
    keys: list[list[Place]] = field(default_factory=list)
    """Columns in which two rows may be alike."""
    partners: list[Join] = field(default_factory=list)
    children: list[Join] = field(default_factory=list)
    """The links to the rows that it deletes, or whose key it changes."""
    constants: Values = field(default_factory=dict)
    """The values that it sets columns to."""


class Suspects:
    def __init__(self, change: Change, todays: Todays, *, tries_orphans: bool) -> None:
        """With `tries_orphans`, a row may break a foreign key, because the engine has not always enforced it."""
        self._change, self._lineage, self._todays = change, change.lineage, todays
        self._tries_orphans = tries_orphans
        self._links: list[Join] = []
        self.writer = CaseWriter(change.before, todays, self._links)
        self._retyped = {(old.table, *old.columns) for old, _ in change.comparison.changed if old.kind is Kind.COLUMN}
        self._indexed: set[Place] = set()
        self._sizes = _sizes([*change.comparison.new, *(new for _, new in change.comparison.changed)])
        self._steps = [*self._steps_of_statements(), *self._steps_of_facts()]
        self.writer.followed = {place for step in self._steps for place in step.columns}
        self.writer.followed |= {(link.table, link.columns[0]) for step in self._steps for link in step.children}
        replaced = self._lineage.dropped | self._lineage.rebuilt
        for table in change.compared:
            keys = (key for key in table.foreign_keys if not replaced.isdisjoint((table.name, key.parent)))
            self.writer.followed.update((table.name, column) for key in keys for column in key.columns)
        self.tables = self._tables_at_risk()
        """The tables that get rows."""

    def known_values(self, table: str) -> list[dict[str, Cell]]:
        """For a partitioned table or a partition, the values at which each partition starts."""
        own = self._change.before.table(table)
        parent = self._change.before.table(own.partition_of or table) if own else None
        if parent is None or not parent.partition_by:
            return []
        domains = self.writer.limits(table).domains
        key = [name for name in re.findall(r"\w+", parent.partition_by) if name in domains]
        found = []
        for fact in self._lineage.before:
            if fact.kind is Kind.PARTITION and table in (fact.table, fact.parent):
                (bounds,) = dialect_named(self._change.before.dialect).statements(fact.definition)
                values = [token.value for token in bounds.tokens if token.kind in (TokenKind.STRING, TokenKind.NUMBER)]
                found.append(dict[str, Cell](zip(key, values, strict=False)))
        return found

    def matching(self, table: str) -> list[Case]:
        """The ordinary row, and one that meets each filter."""
        steps = (step for step in self._steps if table in step.tables)
        traits = [(), *(context for step in steps for context in self._contexts(step, table))]
        return [Case(table, each) for each in dict.fromkeys(traits)]

    def each_with_a_null(self, table: str) -> list[Case]:
        """For each column that allows it, a row that is ordinary but for NULL there."""
        domains = self.writer.limits(table).domains
        return [Case(table, (Trait(table, name),)) for name, domain in domains.items() if domain.nullable]

    def cases(self, table: str) -> list[Case]:
        """Every case for the table, the plainest first."""
        found = [*self.matching(table), Case(table, new_parents=False)]
        tried: set[Place] = set()
        for step in self._steps:
            if table in step.tables:
                found += self._cases_of(step, table, tried)
            if any(link.table == table for link in step.children):
                found += (Case(table, context) for context in self._contexts(step, table))
        found += self._with_parents_alike(table)
        if table in self._lineage.rebuilt or table in self._change.intent.refilled or self._is_used_whole(table):
            rest = [(table, name) for name in self.writer.limits(table).domains if (table, name) not in tried]
            step = _Step([table], rest)
            # Code sees only the rows that its filters let through.
            contexts = self.matching(table) if self._is_fetched_whole(table) else [Case(table)]
            shared = list(self._shared_rows(step, rest))
            found += (Case(table, (*context.traits, *traits)) for context in contexts for traits in shared)
            found += (Case(table, traits) for traits in self._pairs(_Step([table], []), table))
            found += (Case(table, (trait,)) for trait in self._orphans(table, rest))
        found.sort(key=lambda case: (case.is_unlikely, len(case.traits)))
        return list(dict.fromkeys(found))

    def has_odd_text(self, case: Case) -> bool:
        """Whether the case has a text of our own making, and not only those that the statements' filters ask for."""
        asked = {(*place, value) for step in self._steps for values in step.filters for place, value in values.items()}
        texts = [trait for trait in case.traits if isinstance(trait.value, str)]
        is_altered = any(trait.how in (How.OTHER_CASE, How.PADDED) for trait in case.traits)
        return is_altered or any((trait.table, trait.column, trait.value) not in asked for trait in texts)

    def is_owed(self, table: str) -> bool:
        """False where today's rows show all that there is to see, since no value of theirs matters to the migration."""
        is_used = any(owner == table for step in self._steps for owner, _ in step.columns)
        is_whole = table in self._lineage.rebuilt or self._is_used_whole(table)
        is_altered = table in self._change.altered or any(table in step.tables for step in self._steps)
        return is_used or is_whole or (is_altered and self.writer.is_empty(table))

    def _with_parents_alike(self, table: str) -> Iterator[Case]:
        """Two rows whose parents the migration may merge: unlike in all else, and alike in the rest of each key."""
        for link in self.writer.links(table):
            if link.parent == table or link.parent not in self._change.intent.deleted:
                continue
            rests = [[name for name in key if name not in link.columns] for key in self.writer.keys(table)]
            for key in (key for step in self._steps for key in step.keys):
                alike = [Trait(owner, name, How.SAME) for owner, name in key if owner == link.parent]
                if not alike:
                    continue
                for rest in [[], *rests]:
                    yield Case(table, (*alike, *(Trait(table, name, How.SAME) for name in rest)))

    def combinations(self, table: str, cases: Sequence[Case], random_seed: int) -> list[Case]:
        """Some cases that have the traits of two or three others."""
        traits = list(dict.fromkeys(trait for case in cases for trait in case.traits if trait.how is not How.ORPHAN))
        draw, found = random.Random(f"{random_seed} {table}"), []
        for _ in range(min(_DRAWS, len(traits)) * (len(traits) > 2)):
            drawn = {(trait.table, trait.column): trait for trait in draw.sample(traits, draw.choice((2, 3)))}
            found.append(Case(table, tuple(drawn.values())))
        return [case for case in dict.fromkeys(found) if case not in cases]

    def read_by_code(self) -> list[str]:
        """The tables whose rows a program fetches. What it does with them, only that program can show."""
        if not self._change.statements:
            return self.tables
        queries = [statement for statement in self._change.statements if statement.at("select", "with")]
        read = {table for query in queries for table in self._lineage.tables_in(query)}
        return [table for table in self.tables if table in read]

    def _tables_at_risk(self) -> list[str]:
        change = self._change
        names = {table for step in self._steps for table in step.tables} | change.altered | change.intent.refilled
        if not change.statements:
            names |= {table.name for table in change.compared}
        # A table that is only dropped has no row that could break anything.
        names -= {name for name in self._lineage.dropped if change.comparison.is_gone(name)} - change.intent.refilled
        names |= {step_table for step in self._steps if step.columns for step_table in step.tables}
        names |= {link.table for step in self._steps for link in step.children}
        replaced = self._lineage.rebuilt | self._lineage.dropped
        names |= {table.name for table in change.compared if not replaced.isdisjoint(change.ancestors(table.name))}
        partitions = {table.name for table in change.before.tables if table.partition_of in names}
        return [
            name for name in self._ordinary(table.name for table in change.before.tables) if name in names - partitions
        ]

    def _ordinary(self, names: Iterable[str]) -> list[str]:
        tables = filter(None, map(self._change.before.table, names))
        return [
            table.name
            for table in tables
            if table.storage is Storage.ORDINARY and table.columns and not is_bookkeeping(table.name)
        ]

    def _is_used_whole(self, table: str) -> bool:
        """Whether the migration may use columns that none of its statements names."""
        if not self._change.statements or table in self._change.intent.unread:
            return True
        return self._is_fetched_whole(table)

    def _is_fetched_whole(self, table: str) -> bool:
        """Whether code fetches every column, or asks if there are rows, and so would go on to fetch what it likes."""
        queries = (each for each in self._change.statements if each.at("select"))
        wholes = (each for each in queries if each.has("select *", ". *") or _selects_no_column(each))
        return any(table in self._lineage.tables_in(statement) for statement in wholes)

    def _steps_of_statements(self) -> Iterator[_Step]:
        for statement in self._change.statements:
            tables = self._ordinary(self._lineage.tables_in(statement))
            if statement.at("alter domain"):
                yield self._step_of_domain(statement)
            if not tables:
                continue
            for tree in statement.trees:
                yield self._step_of_tree(statement, tree, tables) if tree else self._step_of_names(statement, tables)
            if statement.has("alter table") and not statement.has("rename"):
                step = self._step_of_names(statement, tables if statement.at("do") else tables[:1])
                for _, _, value in conversions_in(statement):
                    step.filters += Conditions(value, tables, self._lineage, self.writer).filters() if value else ()
                self._retyped.update(step.columns if statement.has("type") else ())
                yield step

    def _step_of_domain(self, statement: Statement) -> _Step:
        columns = [
            (table.name, column.name)
            for table in self._change.before.tables
            for column in table.columns
            if column.base and statement.names_it(own_name(column.type))
        ]
        return _Step(self._ordinary(dict.fromkeys(table for table, _ in columns)), columns, statement.literals)

    def _step_of_names(self, statement: Statement, tables: list[str]) -> _Step:
        named = ((table, self._lineage.column_named(table, path[-1])) for table in tables for path in statement.paths)
        kept = [(table, name) for table, name in named if name and (table, name) in self._lineage.columns]
        return _Step(tables, list(dict.fromkeys(kept)), statement.literals)

    def _step_of_tree(self, statement: Statement, tree: exp.Expr, tables: list[str]) -> _Step:
        conditions = Conditions(tree, tables, self._lineage, self.writer)
        step = _Step(tables, conditions.columns(), statement.literals, [*conditions.filters()], [*conditions.groups()])
        # What a rebuild only copies gets its awkward values in shared rows.
        for copy in copies_in(statement):
            table = self._lineage.table_named(copy.source)
            if copy.is_insert and table and table == self._lineage.table_named(copy.target):
                copied = {id(item.value) for item in copy.items}
                used = (column for column in tree.find_all(exp.Column) if id(column) not in copied)
                step.columns = list(dict.fromkeys(filter(None, map(conditions.place, used))))
            if table and not copy.is_insert:
                self._read_update(copy, table, step)
        for join in conditions.joins():
            self._adopt(join, step)
        for table in tables:
            if statement.has("delete from") and self._change.intent.written.get(table) and table == tables[0]:
                self._add_children(table, None, step)
        return step

    def _read_update(self, update: Copy, table: str, step: _Step) -> None:
        """New values may collide under a key that the table has already, or be what another table points at."""
        for item in update.items:
            if column := self._lineage.column_named(table, item.target):
                step.keys += ([(table, name) for name in key] for key in self.writer.keys(table) if column in key)
                if (value := constant_of(item.value)) is not None:
                    step.constants[table, column] = value
                self._add_children(table, column, step)

    def _add_children(self, table: str, column: str | None, step: _Step) -> None:
        """Give rows to the tables that point at this one, or with `column`, at that column of it."""
        for child, _ in self._change.before.keys_to(table):
            links = [link for link in self.writer.links(child.name) if link.parent == table]
            for link in links:
                if self._ordinary([child.name]) and column in (None, *link.parent_columns):
                    step.children.append(link)

    def _adopt(self, join: Join, step: _Step) -> None:
        """Make a join a link where one side is a key, a key where it compares a table's rows, and else a partner."""
        back = Join(join.parent, join.parent_columns, join.table, join.columns)
        if join == back:
            step.keys.append([(join.table, column) for column in join.columns])
            return
        if not all(self._are_alike(join, at) for at in range(len(join.columns))):
            return
        for each in (join, back):
            if each in self.writer.links(each.table):
                return
        to_keys = [each for each in (join, back) if set(each.parent_columns) in map(set, self.writer.keys(each.parent))]
        if len(to_keys) == 1:
            self._links += to_keys
        if len(to_keys) != 1 or to_keys[0] not in self.writer.links(to_keys[0].table):
            step.partners += [join, back]

    def _are_alike(self, join: Join, at: int) -> bool:
        one = self.writer.limits(join.table).domains.get(join.columns[at])
        other = self.writer.limits(join.parent).domains.get(join.parent_columns[at])
        return one is not None and other is not None and one.kind is other.kind

    def _steps_of_facts(self) -> Iterator[_Step]:
        comparison = self._change.comparison
        for fact in [*comparison.new, *(new for _, new in comparison.changed)]:
            table = comparison.old_name(fact.table)
            if not table or not self._ordinary([table]) or fact.kind not in (*_LIMITS, Kind.COLUMN, Kind.FORMULA):
                continue
            statement = Statement(fact.definition, self._change.before.dialect)
            names = [*fact.columns, *(path[-1] for path in statement.paths if fact.kind is not Kind.COLUMN)]
            columns = [(table, old) for name in names if (old := self._lineage.column_named(table, name))]
            step = _Step([table], list(dict.fromkeys(columns)), statement.literals)
            self._read_fact(fact, statement, step)
            yield step

    def _read_fact(self, fact: Fact, definition: Statement, step: _Step) -> None:
        (table,) = step.tables
        cursor = definition.cursor()
        terms = cursor.until("where")
        if fact.kind is Kind.CHECK or cursor.take("where"):
            text = fact.definition if fact.kind is Kind.CHECK else cursor.rest().text
            if tree := read_tree(text, definition.dialect):
                conditions = Conditions(tree, [table], self._lineage, self.writer)
                step.filters += conditions.meeting(tree, wanted=fact.kind is not Kind.CHECK)
        if fact.kind in (Kind.INDEX, Kind.UNIQUE, Kind.PRIMARY_KEY):
            self._indexed.update(step.columns)
        if fact.is_unique_index:
            in_terms = {token.value.lower() for token in terms.tokens}
            now = self._lineage.columns
            step.keys.append([place for place in step.columns if now.get(place, "").lower() in in_terms])
        elif fact.kind in (Kind.UNIQUE, Kind.PRIMARY_KEY, Kind.EXCLUSION):
            step.keys.append(step.columns)
        elif fact.kind is Kind.FOREIGN_KEY:
            self._follow_new_key(fact, step)

    def _follow_new_key(self, fact: Fact, step: _Step) -> None:
        new = self._change.after.table(fact.table)
        parent = self._change.before.table(self._change.comparison.old_name(fact.parent) or "")
        if new and parent:
            for key in new.foreign_keys:
                if key.columns == fact.columns and len(step.columns) == len(key.columns):
                    theirs = key.parent_columns or parent.primary_key
                    if len(theirs) == len(step.columns) and all(map(parent.column, theirs)):
                        self._links.append(
                            Join(step.tables[0], tuple(name for _, name in step.columns), parent.name, theirs)
                        )

    def _cases_of(self, step: _Step, table: str, tried: set[Place]) -> Iterator[Case]:
        partners = [join for join in step.partners if join.table == table]
        reached = {table, *(link.parent for link in (*self.writer.links(table), *partners))}
        columns = [place for place in step.columns if place[0] in reached]
        tried.update(columns)
        if len(columns) > _MOST_ALONE:
            varied = list(self._shared_rows(step, columns))
        else:
            varied = [(trait,) for place in columns for trait in self._odd_values(step, place)]
            varied += self._shared_rows(step, columns, only_extremes=True)
        varied += self._pairs(step, table)
        varied += ((trait,) for trait in self._orphans(table, columns))
        for context in dict.fromkeys([(), *self._contexts(step, table)]):
            for traits in varied:
                given = {(trait.table, trait.column) for trait in traits if trait.how in (How.VALUE, How.ORPHAN)}
                rest = [each for each in context if each.how is How.PARTNER or (each.table, each.column) not in given]
                yield Case(table, (*rest, *traits))

    def _contexts(self, step: _Step, table: str) -> Iterator[tuple[Trait, ...]]:
        """The traits with which a row meets each of the step's filters and joins."""
        joined = tuple(
            Trait(table, join.columns[0], How.PARTNER, join=join) for join in step.partners if join.table == table
        )
        filters = dict.fromkeys(tuple(values.items()) for values in [{}, *step.filters])
        for values in list(filters)[:_MOST_FILTERS]:
            yield (*(Trait(owner, column, value=value) for (owner, column), value in values), *joined)

    def _odd_values(self, step: _Step, place: Place) -> list[Trait]:
        table, column = place
        limits = self.writer.limits(table)
        domain = limits.domains.get(column)
        if domain is None:
            return []
        found = [Trait(table, column)] if domain.nullable else []
        is_link = any(column in link.columns for link in self.writer.links(table))
        is_counter = domain.kind is ValueKind.INTEGER and limits.table.primary_key == (column,)
        if (is_link or is_counter) and place not in self._retyped:
            return found
        around = Surroundings(
            step.literals,
            self._sizes,
            is_retyped=place in self._retyped,
            is_indexed=place in self._indexed,
            is_free_text=self._todays.is_free_text(table, column),
            holds_json=self._todays[table].forms.get(column) == JSON_FORM,
        )
        values = awkward_values(domain, around)
        return found + [Trait(table, column, value=value, is_unlikely=is_unlikely) for value, is_unlikely in values]

    def _shared_rows(
        self, step: _Step, columns: Sequence[Place], *, only_extremes: bool = False
    ) -> Iterator[tuple[Trait, ...]]:
        """Rows in which every column is awkward at once: all NULL, all as long as can be, and then each in turn."""
        own = [self._odd_values(step, place) for place in columns]
        yield tuple(trait for traits in own for trait in traits if trait.value is None)
        texts = ([each for each in traits if isinstance(each.value, str) and not each.is_unlikely] for traits in own)
        yield tuple(max(traits, key=lambda trait: len(str(trait.value))) for traits in texts if traits)
        if only_extremes:
            return
        for is_unlikely in (False, True):
            kept = ([each for each in traits if each.is_unlikely is is_unlikely] for traits in own)
            yield from (tuple(filter(None, row)) for row in zip_longest(*kept))

    def _pairs(self, step: _Step, table: str) -> Iterator[tuple[Trait, ...]]:
        """Two rows that are alike in one column, in a key, or in all that they may be."""
        domains = self.writer.limits(table).domains
        own = [name for owner, name in step.columns if owner == table and name in domains]
        keys = [[name for owner, name in key if owner == table and name in domains] for key in step.keys]
        distinct: set[str] = set()
        for unique in filter(None, self.writer.keys(table)):
            if distinct.isdisjoint(unique):
                distinct.add(max(unique, key=lambda name: name not in own))
        alike = [name for name in domains if name not in distinct]
        singles = [[name] for name in own] if len(own) <= _MOST_ALONE else []
        for key in filter(None, [*singles, *keys, [name for name in own if name in alike], alike]):
            same = [Trait(table, name, How.SAME) for name in key]
            yield tuple(same)
            if key not in (*singles, *keys):
                continue
            for at, name in enumerate(key):
                others = (*same[:at], *same[at + 1 :])
                if domains[name].kind is ValueKind.TEXT and not domains[name].choices:
                    yield from ((*others, Trait(table, name, how)) for how in (How.OTHER_CASE, How.PADDED))
                if domains[name].nullable:
                    yield (*same, Trait(table, name))
                if (table, name) in step.constants:
                    yield (*others, Trait(table, name, How.SECOND, step.constants[table, name]))

    def _orphans(self, table: str, columns: Sequence[Place]) -> Iterator[Trait]:
        for link in self.writer.links(table):
            if (table, link.columns[0]) in columns and (self._tries_orphans or not link.is_declared):
                yield Trait(table, link.columns[0], How.ORPHAN, join=link)


def _selects_no_column(query: Statement) -> bool:
    """Whether it is like `SELECT count(*) FROM t` or `SELECT 1 FROM t`, or holds such a query."""
    selects = (select for tree in filter(None, query.trees) for select in tree.find_all(exp.Select))
    return any(not any(item.find(exp.Column) for item in select.expressions) for select in selects)


def _sizes(facts: Iterable[Fact]) -> list[int]:
    """The lengths, and the numbers of digits before the point, in the new types."""
    found: dict[int, None] = {}
    for fact in facts:
        if fact.kind is Kind.COLUMN and (size := re.search(r"\(\s*(\d+)\s*(?:,\s*(\d+))?", fact.definition)):
            found[int(size[1]) - int(size[2] or 0)] = None
    return list(found)
