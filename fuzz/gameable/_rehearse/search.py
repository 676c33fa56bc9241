"""Looks for valid rows on which a migration fails or loses data, although today's rows pass."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from hypothesis import strategies as st

from gameable._engines.base import Mutant, Trouble
from gameable._model.errors import CouldNotVerify
from gameable._model.results import Result, Verdict
from gameable._rehearse.migrations import Migration, replay_of
from gameable._rehearse.rehearsal import ProjectProbes, Rehearsal, Rehearsed
from gameable._rehearse.structure import Consequence
from gameable._search import isolated, smallest
from hypothesis_ddl.rules.base import in_words
from hypothesis_ddl.valid_rows.awkward import AwkwardRows, Twist

_EXAMPLES = 60
_MOST_TWISTS = 3
_COMPARED_ROWS = 2000


class Suspect(NamedTuple):
    """A row or two to add to a table, which are plain but for these awkward values."""

    rows: AwkwardRows
    twists: Sequence[Twist]


class Search:
    """Tries rows on the replay, which is quick, and confirms each witness with the real migration."""

    def __init__(self, rehearsal: Rehearsal, migration: Migration, today: Rehearsed, probes: ProjectProbes) -> None:
        self._rehearsal, self._migration, self._probes = rehearsal, migration, probes
        self._replay = replay_of(migration, today.steps)
        self._known = {each.id for each in today.losses}
        """The ids of losses and the causes of failures that have been reported, or have proved false."""
        self._failing: list[Suspect] = []
        self.witnesses: list[Result] = []
        """A finding for each harm, with the SQL that adds the rows on which it happens."""
        self.unfilled: list[str] = []
        """The tables for which no valid row was found."""

    def sweep(self, tables: Sequence[AwkwardRows], literals: Sequence[str | float]) -> None:
        """Try on each table a plain row, each awkward value alone, and two rows that are alike in everything."""
        suspects: list[Suspect] = []
        for rows in tables:
            twists = rows.twists(literals)
            own = [[], *([twist] for twist in twists), [twist for twist in twists if twist.twin == "same"]]
            valid = [each for each in own if self._is_valid(rows.sql(each))]
            self.unfilled += [] if valid else [rows.table.name]
            suspects += (Suspect(rows, each) for each in valid)
        if self._replay:
            for rows in tables:
                self._bisect(self._replay, [rows.table.name], [suspect for suspect in suspects if suspect.rows is rows])
        if self._migration.sql is None:
            # Its code may do more than its replay. One real run tries many rows at once.
            self._bisect(self._migration, [rows.table.name for rows in tables], suspects)

    def draw(self, tables: Sequence[AwkwardRows], literals: Sequence[str | float], seed: int) -> None:
        """Let Hypothesis combine awkward values, and shrink a combination that does harm."""
        with isolated():
            for rows in tables if self._replay else ():
                twists = [
                    twist for twist in rows.twists(literals) if not self._is_known_to_fail(Suspect(rows, [twist]))
                ]
                if twists and rows.table.name not in self.unfilled:
                    strategy = st.lists(st.sampled_from(twists), min_size=1, max_size=_MOST_TWISTS, unique=True)
                    if found := smallest(
                        strategy, partial(self._does_new_harm, rows), f"{seed} {rows.table.name}", _EXAMPLES
                    ):
                        self._confirm(Suspect(rows, found))

    def _is_valid(self, sql: str) -> bool:
        """Whether the old schema accepts these rows."""
        result = self._rehearsal.sandbox.attempt(sql, ())
        if isinstance(result, Trouble) and not result.obstacle:
            raise CouldNotVerify(f"One could not be added: {result.reason}")
        return isinstance(result, Mutant)

    def _bisect(self, migration: Migration, tables: Sequence[str], suspects: Sequence[Suspect]) -> None:
        """Run the migration or its replay on all suspects at once, and halve them until each harmful one is alone."""
        is_replay = migration is self._replay
        suspects = [suspect for suspect in suspects if not self._is_known_to_fail(suspect)]
        if len(suspects) > 1:
            tried = self._run_quickly(migration, _together(suspects), tables)
            # A known failure may hide a new one. Only replays are cheap enough to look behind it.
            if not tried.valid or self._new_symptoms(tried) or (is_replay and tried.failure):
                self._bisect(migration, tables, suspects[: len(suspects) // 2])
                self._bisect(migration, tables, suspects[len(suspects) // 2 :])
        elif suspects and not is_replay:
            self._confirm(suspects[0])
        elif suspects and self._does_new_harm(*suspects[0]):
            self._confirm(self._shrunk(suspects[0]))

    def _run_quickly(self, migration: Migration, sql: str, tables: Sequence[str]) -> Rehearsed:
        """Rehearse with these rows added, and compare only the newest rows of these tables."""
        return self._rehearsal.run(migration, sql, only=tables, limit=_COMPARED_ROWS)

    def _new_symptoms(self, tried: Rehearsed) -> set[str]:
        return _symptoms(tried) - self._known

    def _is_known_to_fail(self, suspect: Suspect) -> bool:
        """Whether it has all the awkward values of a suspect on which the migration has failed."""
        return any(rows is suspect.rows and set(twists) <= set(suspect.twists) for rows, twists in self._failing)

    def _does_new_harm(self, rows: AwkwardRows, twists: Sequence[Twist]) -> bool:
        """Whether the replay fails or loses something on these rows in a way that is not known yet."""
        assert self._replay
        tried = self._run_quickly(self._replay, rows.sql(twists), [rows.table.name])
        if tried.failure and not self._new_symptoms(tried):
            self._failing.append(Suspect(rows, twists))
        return bool(self._new_symptoms(tried))

    def _shrunk(self, suspect: Suspect) -> Suspect:
        """The suspect without the awkward values that the harm does not need."""
        rows, twists = suspect
        for twist in suspect.twists if len(suspect.twists) > 1 else ():
            fewer = [each for each in twists if each != twist]
            twists = fewer if self._does_new_harm(rows, fewer) else twists
        return Suspect(rows, twists)

    def _confirm(self, suspect: Suspect) -> None:
        """Run the real migration on the suspect, and keep a witness for each new harm."""
        rows, twists = suspect
        sql = rows.sql(twists)
        real = self._rehearsal.run(self._migration, sql, probes=self._probes.all)
        for effect in _new_effects(real, suspect, self._known):
            result = self._probes.result(self._rehearsal, effect, real)
            self.witnesses.append(replace(result, apply=sql, reason=real.failure or result.reason))
        self._known |= _symptoms(real)
        self._failing += [suspect] if real.failure else []
        if self._replay and self._replay is not self._migration:
            self._known |= _symptoms(self._run_quickly(self._replay, sql, [rows.table.name]))


def _together(suspects: Sequence[Suspect]) -> str:
    script: list[str] = []
    for rows, twists in suspects:
        rows.extend(script, twists)
    return "\n".join(script)


def _symptoms(tried: Rehearsed) -> set[str]:
    """The cause of a run's failure, or else the ids of its losses."""
    return {tried.cause} if tried.failure else {each.id for each in tried.losses}


def _new_effects(real: Rehearsed, suspect: Suspect, known: Collection[str]) -> Iterator[Consequence]:
    """The failure and the losses of a real run that are not known yet, worded with the rows that cause them."""
    table, twists = suspect.rows.table.name, suspect.twists
    columns = list(dict.fromkeys(twist.column for twist in twists))
    is_pair = any(twist.twin for twist in twists)
    rows = "two valid rows" if is_pair else "one valid row"
    given = f"{rows} of {table}" + (f" with {in_words(twist.words for twist in twists)}" if twists else "")
    if real.failure and not _symptoms(real) <= set(known):
        place = f"{table}.{columns[0]}" if len(columns) == 1 else table
        detail = " ".join(["twice" if is_pair else "", *(columns if columns[1:] else ())])
        yield Consequence(Verdict.FAILS, "on", table, place, f"The migration fails on {given}.", detail)
    for each in real.losses:
        if each.id not in known:
            yield replace(each, sentence=f"Given {given}: {each.sentence}")
