"""Asks each sequence which id it hands out next, and its table whether that id is taken."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from gameable._engines.stage import Session
from gameable._model.results import Verdict
from gameable._rehearse.change import Change
from gameable._rehearse.effects import Effect
from gameable._rehearse.statements import names_any, words_in
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.schema.model import Column, Family, Schema, Table

_SOON = 1000
"""A sequence that reaches a taken id within so many more rows is left behind."""
_ADVICE = "Move the sequence past the largest id once the rows are in."


@dataclass(frozen=True)
class _Counter:
    """A key whose values a rising sequence hands out, as one copy has it."""

    table: str
    column: str
    next_id: int
    next_taken: int | None
    """The first id that is taken, from `next_id` on."""

    @property
    def collides_soon(self) -> bool:
        return self.next_taken is not None and self.next_taken - self.next_id < _SOON


class Sequences:
    """Compares every sequence before a migration and after it. A statement can move one without naming its table."""

    def __init__(self, change: Change, pristine: Session, migrated: Session) -> None:
        self._change = change
        self._today = {(each.table, each.column): each for each in _counters(migrated, change.after)}
        self._before: dict[tuple[str, str], _Counter] = {}
        """The old counters, under the new names of their table and column."""
        for old in _counters(pristine, change.before):
            table = change.lineage.tables.get(old.table, "")
            column = change.lineage.columns.get((old.table, old.column), "")
            self._before[table, column] = old

    def tables_set_back(self) -> set[str]:
        """The old tables whose next id is lower than it was."""
        return {self._before[place].table for place, counter in self._today.items() if self._is_set_back(counter)}

    def tables_named(self) -> list[str]:
        """The old tables with a sequence, where a statement names either. It may do so in a string."""
        text = " ".join(statement.sql for statement in self._change.statements)
        words = words_in(text)
        named = []
        for table in self._change.before.tables:
            sequences = [column.sequence for column in table.columns if column.sequence]
            if sequences and names_any(words, [table.name, *sequences]):
                named.append(table.name)
        return named

    def on_todays_rows(self) -> Iterator[Effect]:
        for counter in self._today.values():
            old = self._before.get((counter.table, counter.column))
            if old and old.collides_soon:
                continue
            if counter.collides_soon:
                yield _fails(counter)
            elif counter.next_taken is not None and self._is_set_back(counter):
                yield _may_fail(counter)

    def on_added_rows(self, migrated: Session) -> Iterator[Effect]:
        """`migrated` is a copy whose empty tables were given a row before the migration ran."""
        for counter in _counters(migrated, self._change.after):
            today = self._today.get((counter.table, counter.column))
            # Our row stands for all that the table may hold, so it does not matter how far off its id is.
            if today is None or today.next_taken is not None or counter.next_taken is None:
                continue
            # Whoever starts a sequence at a fixed number may know that the real ids are below it.
            is_chosen = 1 < today.next_id == counter.next_id
            yield _may_fail(counter) if is_chosen else _fails(counter)

    def _is_set_back(self, counter: _Counter) -> bool:
        old = self._before.get((counter.table, counter.column))
        return old is not None and counter.next_id < old.next_id


def _counters(session: Session, schema: Schema) -> Iterator[_Counter]:
    dialect = dialect_named(schema.dialect)
    for table in schema.tables:
        if is_bookkeeping(table.name):
            continue
        for column in table.columns:
            following, rising = dialect.next_serial(column), dialect.first_serial(column)
            if not following or not rising or not _is_whole_number_key(schema, table, column):
                continue
            taken = f"SELECT min({column.ref}) FROM {table.ref} WHERE {column.ref} >= ({following})"
            for next_id, next_taken in session.rows(f"SELECT ({following}), ({taken}) WHERE EXISTS ({rising})"):
                assert isinstance(next_id, int)
                assert isinstance(next_taken, int | None)
                yield _Counter(table.name, column.name, next_id, next_taken)


def _is_whole_number_key(schema: Schema, table: Table, column: Column) -> bool:
    keys = [key.columns for key in table.unique_keys]
    keys += [index.columns for index in schema.indexes_on(table.name) if index.unique and not index.where]
    return column.family is Family.INTEGER and (column.name,) in keys


def _fails(counter: _Counter) -> Effect:
    place = f"{counter.table}.{counter.column}"
    sentence = f"The sequence of {place} is left behind its ids, so the next insert is given one that is taken."
    return Effect(Verdict.FAILS, "sequence", counter.table, place, sentence, reason=_ADVICE)


def _may_fail(counter: _Counter) -> Effect:
    place = f"{counter.table}.{counter.column}"
    sentence = f"The sequence of {place} may be left behind its ids, so a later insert may get one that is taken."
    return Effect(Verdict.RISK, "sequence", counter.table, place, sentence, reason=_ADVICE)
