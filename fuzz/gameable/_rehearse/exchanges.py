"""Runs a migration again after some rows have got each other's values of one column, and says what ends otherwise."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from gameable._engines.base import Cell
from gameable._rehearse.arrivals import is_a_value
from gameable._rehearse.contents import Contents
from gameable._rehearse.hidden import HiddenRoute
from gameable._rehearse.landings import Held, Key, Landing, key_of
from gameable._rehearse.migrations import Way, play
from gameable._rehearse.present import Todays
from gameable._rehearse.rehearsal import Rehearsal
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.schema.model import Column, Family
from hypothesis_ddl.valid_rows.cases import CaseWriter

Outcome = Mapping[Landing, Held]
_Move = Sequence[tuple[Key, Cell]]
"""New values for some rows, which get all of them in this order, or none."""


class Unjudged(Exception):
    """The experiment cannot tell. Its text says why."""


@dataclass(frozen=True)
class Setting:
    """The run that is repeated, with what it started from and what it left."""

    rehearsal: Rehearsal
    way: Way
    added: Sequence[str]
    before: Contents
    after: Contents


class Exchanges:
    def __init__(
        self, route: HiddenRoute, key: Sequence[Column], landings: Sequence[Landing], setting: Setting
    ) -> None:
        self._table, self._column, self._key, self._setting = route.table, route.column, key, setting
        self.outcome: Outcome = {landing: landing.read(setting.after) for landing in landings}
        """What the migration left when each row had its own value."""
        self.unsteady: set[Landing] = set()
        """The landings whose values were seen to differ from run to run, although they are no times."""

    @cached_property
    def old(self) -> dict[Key, Cell]:
        """The old value of each row that had one, but for the rows that the migration deletes."""
        rows = self._setting.before.each_row(self._table, [self._column, *self._key])
        left = next((held for landing, held in self.outcome.items() if landing.is_own and landing.link), None)
        keyed = ((key_of(key or [at]), value) for at, (value, *key) in enumerate(rows) if is_a_value(value))
        return {key: value for key, value in keyed if left is None or key in left}

    def between(self, some: Sequence[Key], others: Sequence[Key]) -> tuple[dict[Key, Cell], Outcome]:
        """The values that the rows of each side got from the other, and what then ends otherwise."""
        moves = [*self._offers(some, others), *self._offers(others, some)]
        done = self._run(moves)
        if done is None:
            # Values that must differ can only change places.
            done = self._run([self._swap(*pair) for pair in zip(some, others, strict=False)])
        if done is None:
            raise Unjudged("its values could not be moved between rows, to see from which rows they arrive")
        given, changes = done
        if any(changes.values()):
            self._discount_chance(given, changes)
        return given, changes

    def _discount_chance(self, given: Mapping[Key, Cell], changes: Outcome) -> None:
        """The control: what differs although each row is given its own value again is owed to chance or the time."""
        control = self._run([[(key, self.old[key])] for key in given])
        if control is None:
            raise Unjudged("the migration does not end the same way each time")
        for landing, by_chance in control[1].items():
            if by_chance and landing.column.family is not Family.TIMESTAMP:
                self.unsteady.add(landing)
            for key in by_chance:
                # That a value is gone is no chance.
                if changes[landing].get(key) is not None:
                    del changes[landing][key]

    def _offers(self, takers: Sequence[Key], givers: Sequence[Key]) -> Iterator[_Move]:
        """For each taker a value of the givers' that is not its own. Any other will do where they have none."""
        values = list(dict.fromkeys(self.old[key] for key in givers))
        for at, key in enumerate(takers):
            in_turn = (values[(at + ahead) % len(values)] for ahead in range(len(values)))
            others = (each for each in chain(in_turn, self.old.values()) if each != self.old[key])
            yield [(key, next(others, None))]

    def _swap(self, one: Key, other: Key) -> _Move:
        return [(one, self._spare), (other, self.old[one]), (one, self.old[other])]

    @cached_property
    def _spare(self) -> Cell:
        """A value that collides with no row's."""
        if self._column.name not in self._table.not_null:
            return None
        rehearsal = self._setting.rehearsal
        writer = CaseWriter(rehearsal.schema, Todays(rehearsal.schema, rehearsal.pristine))
        return writer.ordinary(self._table.name, len(self._setting.added)).get(self._column.name)

    def _run(self, moves: Sequence[_Move]) -> tuple[dict[Key, Cell], Outcome] | None:
        """Make the moves that the schema allows, and migrate. None where it allows none, or the migration fails."""
        setting, rehearsal = self._setting, self._setting.rehearsal
        scripts = self._updates(moves)
        rehearsal.runs += 1
        with rehearsal.stage.copy() as session:
            session.add(setting.added)
            if session.add([sql for script in scripts for sql in script]):
                moves = [move for move, script in zip(moves, scripts, strict=True) if not session.add(script)]
            if not moves or play(session, setting.way, rehearsal.dialect).failure:
                return None
            after = Contents(lambda: session, rehearsal.dialect)
            return dict(chain(*moves)), {landing: self._changes(landing, after) for landing in self.outcome}

    def _updates(self, moves: Sequence[_Move]) -> list[list[str]]:
        sql = dialect_named(self._setting.rehearsal.dialect)
        wanted = dict(chain(*moves))
        where = {}
        for row in self._setting.before.each_row(self._table, self._key):
            if key_of(row) in wanted:
                tests = (f"{column.ref} = {sql.literal(cell)}" for column, cell in zip(self._key, row, strict=True))
                where[key_of(row)] = " AND ".join(tests)

        def update(key: Key, value: Cell) -> Sequence[str]:
            return sql.update(self._table, {self._column: sql.literal(value)}, where[key])

        return [[statement for step in move for statement in update(*step)] for move in moves]

    def _changes(self, landing: Landing, after: Contents) -> Held:
        held, now = self.outcome[landing], landing.read(after)
        changed = {key: value for key, value in now.items() if value != held.get(key)}
        if landing.is_own:
            # That an old row is now deleted, or kept, says nothing of where its value goes.
            return {key: value for key, value in changed.items() if key in held}
        return changed | dict.fromkeys(held.keys() - now.keys())
