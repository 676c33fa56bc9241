"""Finds by experiment which values of a dropped column arrive, where no single statement shows it.

They may pass through a temporary table, a function or a program, or a default may hide the rows that a backfill missed.
So the rows that got nothing exchange their old values with rows that got something, and the migration is run again. A
value that then arrives by way of another row was lost in its own.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from gameable._engines.base import Cell
from gameable._model.results import Verdict, slug
from gameable._model.untried import Cause, Untried
from gameable._rehearse.arrivals import is_a_value, not_arrived
from gameable._rehearse.change import Change
from gameable._rehearse.contents import Contents, comparable
from gameable._rehearse.effects import Effect
from gameable._rehearse.hidden import HiddenRoute
from gameable._rehearse.landings import Held, Key, Landing, Landings, key_of
from gameable._rehearse.migrations import Way, play
from gameable._rehearse.present import Todays
from gameable._rehearse.rehearsal import Rehearsal
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.schema.model import Family
from hypothesis_ddl.valid_rows.cases import CaseWriter

_AT_ONCE = 2000
"""How many rows of each side exchange their values in one run."""

_Outcome = Mapping[Landing, Held]


class _Unjudged(Exception):
    """The experiment cannot tell. Its text says why."""


@dataclass(frozen=True)
class Setting:
    """The run that the experiment repeats, with what it started from and what it left."""

    way: Way
    added: Sequence[str]
    before: Contents
    after: Contents


@dataclass
class _Evidence:
    """What the exchanges have shown about one landing."""

    arriving: set[Cell] = field(default_factory=set)
    """The old values that give a row something there."""
    blank: set[Cell] = field(default_factory=set)
    """Those for which the migration's answer is nothing, or the default."""
    read: set[Key] = field(default_factory=set)
    """The rows without anything there whose old value has some effect."""
    dependent: set[Landing] = field(default_factory=set)


class Experiment:
    """The fate of one dropped column."""

    def __init__(self, rehearsal: Rehearsal, change: Change, route: HiddenRoute, setting: Setting) -> None:
        self._rehearsal, self._route, self._setting = rehearsal, route, setting
        self._table, self._column = route.table, route.column
        landings = Landings(change, route.table, setting.before, setting.after)
        self._key = landings.key
        possible = list(landings)
        if route.is_followed:
            known = (each for each in possible if each.name in route.known_ends)
            possible = [each for each in known if each.holds_a_default(setting.after)]
        self._outcome = {landing: landing.read(setting.after) for landing in possible}
        self._unsteady: set[Landing] = set()
        """Those whose values were seen to differ from run to run."""

    def verdict(self) -> Effect | Untried | None:
        if self._has_nothing_to_lose():
            return None
        reasons = []
        for landing in self._outcome:
            try:
                if lost := self._lost_at(landing):
                    how = f"{self._route.place} is used to fill {landing.name}"
                    return not_arrived(self._table, self._route.object, how, lost, len(self._old))
            except _Unjudged as reason:
                reasons.append(str(reason))
        try:
            self._check_what_no_row_shows()
        except _Unjudged as reason:
            reasons.append(str(reason))
        if not reasons:
            return None
        why = f"It is read and then dropped, and {reasons[0]}."
        advice = "Check that they all arrive, and accept this if they do."
        place = self._route.place
        return Untried(slug(f"untried values {place}"), f"the values of {place}", Cause.UNSUPPORTED, why, advice)

    @cached_property
    def _old(self) -> dict[Key, Cell]:
        """The old value of each row that had one, but for the rows that the migration deletes."""
        rows = self._setting.before.each_row(self._table, [self._column, *self._key])
        left = next((held for landing, held in self._outcome.items() if landing.is_own and landing.link), None)
        keyed = ((key_of(key or [at]), value) for at, (value, *key) in enumerate(rows) if is_a_value(value))
        return {key: value for key, value in keyed if left is None or key in left}

    def _has_nothing_to_lose(self) -> bool:
        """Whether all rows had one and the same value, or some column holds each value as often as the old one did."""
        if not self._outcome or not self._old:
            return True
        values = Counter(map(comparable, self._old.values()))
        if len(values) == 1 and len(self._old) == self._setting.before.count(self._table):
            return True
        return any(values <= Counter(_each_value(held)) for held in self._outcome.values())

    def _lost_at(self, landing: Landing) -> int:
        """How many values are lost that belong in this column."""
        if not landing.link:
            return 0
        held = self._outcome[landing]
        rows = [key for key in self._old if key not in landing.taken]
        blanks = landing.defaults | {None}
        # Where the statements were followed, each NULL has been judged.
        suspected = landing.defaults if self._route.is_followed else blanks
        suspects = [key for key in rows if held.get(key) in suspected]
        donors = [key for key in rows if held.get(key) not in blanks]
        if not donors:
            # One default can stand for one old value.
            is_varied = len({self._old[key] for key in suspects}) > 1
            return len(suspects) if is_varied and self._route.is_followed and not _is_flag(landing) else 0

        # One row stands for all that have its value, and something in the same columns.
        alike: dict[object, list[Key]] = defaultdict(list)
        for key in suspects:
            alike[self._old[key], *(other.get(key) is None for other in self._outcome.values())].append(key)
        groups = {keys[0]: len(keys) for keys in alike.values()}
        evidence = self._exchange_until_known(landing, list(groups), donors)
        if landing not in evidence.dependent:
            return 0
        unread = [key for key in groups if key not in evidence.read and self._old[key] not in evidence.blank]
        missed = unread if any(self._old[key] in evidence.arriving for key in unread) else []
        answered = groups.keys() - set(unread)
        return sum(groups[key] for key in [*missed, *self._gaps(landing, answered, donors, evidence)])

    def _exchange_until_known(self, landing: Landing, suspects: list[Key], donors: Sequence[Key]) -> _Evidence:
        """Stops at the first value that is lost, and where the landing has nothing to do with the old column."""
        evidence = _Evidence()
        # Donors from all over the table have more unlike values than its first rows.
        donors = donors[:: len(donors) // _AT_ONCE + 1]
        while suspects:
            given, changes = self._exchange(suspects[:_AT_ONCE], donors)
            evidence.dependent.update(each for each, changed in changes.items() if changed)
            evidence.read.update(key for key in suspects if any(key in changed for changed in changes.values()))
            live = [key for key in donors if key in changes[landing] and key in given]
            for key in live:
                is_blank = changes[landing][key] is None or changes[landing][key] in landing.defaults
                (evidence.blank if is_blank else evidence.arriving).add(given[key])
                evidence.arriving.add(self._old[key])
            rest = [key for key in suspects if key not in evidence.read and self._old[key] not in evidence.blank]
            is_lost = any(key in given and self._old[key] in evidence.arriving for key in rest)
            if is_lost or len(rest) == len(suspects):
                break
            suspects, donors = rest, live or donors
        if suspects and landing not in evidence.dependent and landing in self._unsteady:
            raise _Unjudged(f"{landing.name} is filled for only some rows, with values that differ from run to run")
        return evidence

    def _gaps(
        self, landing: Landing, answered: Collection[Key], donors: Sequence[Key], evidence: _Evidence
    ) -> list[Key]:
        """Those rows whose value is left out of a mapping, as by a CASE that has no answer for it."""
        # A member of a document may well be absent.
        if not answered or not self._route.may_leave_gaps or str(self._old[donors[0]]).startswith(("{", "[")):
            return []
        held = self._outcome[landing]
        pairs = {(self._old[key], held[key]) for key in donors}
        answers = {answer for _, answer in pairs}
        is_mapping = len({value for value, _ in pairs}) == len(pairs)
        # One answer makes a flag.
        if not is_mapping or len(answers) == 1:
            return []
        others = [self._outcome[each] for each in evidence.dependent if each is not landing]
        rows = [key for key in answered if all(other.get(key) is None for other in others)]
        at_default = [key for key in rows if held.get(key) is not None]
        # The default may be the answer for one value, or for several where other answers are shared too.
        if len(at_default) == 1 or len(answers) < len(pairs):
            return [key for key in rows if held.get(key) is None]
        return rows

    def _check_what_no_row_shows(self) -> None:
        """Raises where the values may have been meant for a column that has too few, and reach no other."""
        short = self._short_tables()
        empty = [landing for landing, held in self._outcome.items() if self._is_empty_heir(landing, held)]
        if not short and not empty:
            return
        rows = list({value: key for key, value in self._old.items()}.values())[:_AT_ONCE]
        changed = set[Landing]()
        if self._key:
            _, changes = self._exchange(rows[1:], rows[:1], is_one_way=True)
            changed = {landing for landing in changes if changes[landing]}
        if any(landing.link or landing.table.name not in short for landing in changed):
            return
        if short and (changed or self._route.is_singled_out):
            raise _Unjudged(f"{min(short)} got fewer values than it had, in rows that cannot be told apart")
        if empty:
            raise _Unjudged(f"none of them reaches another column, while the new {empty[0].name} stays empty")

    def _short_tables(self) -> set[str]:
        """The tables without a link to the old rows in which no column has got as many values as there were."""
        most: dict[str, int] = defaultdict(int)
        for landing, held in self._outcome.items():
            if not landing.link:
                values = sum(value not in landing.defaults for value in _each_value(held))
                most[landing.table.name] = max(most[landing.table.name], values)
        return {name for name, values in most.items() if 0 < values < len(self._old)}

    def _is_empty_heir(self, landing: Landing, held: Held) -> bool:
        may_be_meant = landing.column.family is self._column.family or self._route.is_singled_out
        is_empty = all(value in landing.defaults for value in _each_value(held))
        return is_empty and may_be_meant and not _is_flag(landing) and not self._route.is_followed

    def _exchange(
        self, suspects: Sequence[Key], donors: Sequence[Key], *, is_one_way: bool = False
    ) -> tuple[dict[Key, Cell], _Outcome]:
        """Run the migration after each side has got the other's values. Returns those, and what ends otherwise."""
        given = self._offered(suspects, donors)
        if not is_one_way:
            given |= self._offered(donors, suspects)
        steps = list(given.items())
        outcome = self._run(steps)
        if outcome is None:
            # Values that must differ can only change places, by way of one that no row has.
            steps = [step for pair in zip(suspects, donors, strict=False) for step in self._swap(*pair)]
            given, outcome = dict(steps), self._run(steps)
        if outcome is None:
            raise _Unjudged("its values could not be moved between rows, to see which rows they arrive from")
        changes = self._differences(outcome)
        if not any(changes.values()):
            return given, changes
        # The control: what differs although each row is given its own value again is owed to chance or the time.
        chance = self._differences(self._run([(key, self._old[key]) for key in given]) or outcome)
        self._unsteady.update(each for each in chance if chance[each] and each.column.family is not Family.TIMESTAMP)
        for landing, changed in changes.items():
            for key in chance[landing].keys() & changed.keys():
                if changed[key] is not None:
                    del changed[key]
        return given, changes

    def _offered(self, takers: Sequence[Key], givers: Sequence[Key]) -> dict[Key, Cell]:
        """For each taker a value of the givers' that is not its own. Any other will do where they have none."""
        values = list(dict.fromkeys(self._old[key] for key in givers))
        offers = {}
        for at, key in enumerate(takers):
            in_turn = (values[(at + ahead) % len(values)] for ahead in range(len(values)))
            offers[key] = next((each for each in chain(in_turn, self._old.values()) if each != self._old[key]), None)
        return offers

    def _swap(self, one: Key, other: Key) -> list[tuple[Key, Cell]]:
        return [(one, self._spare), (other, self._old[one]), (one, self._old[other])]

    @cached_property
    def _spare(self) -> Cell:
        if self._column.name not in self._table.not_null:
            return None
        schema = self._rehearsal.schema
        writer = CaseWriter(schema, Todays(schema, self._rehearsal.pristine))
        return writer.ordinary(self._table.name, len(self._setting.added)).get(self._column.name)

    def _run(self, steps: Sequence[tuple[Key, Cell]]) -> _Outcome | None:
        """What the migration leaves once these rows have these values. None where it or the schema refuses them."""
        rehearsal = self._rehearsal
        rehearsal.runs += 1
        with rehearsal.stage.copy() as session:
            if session.add([*self._setting.added, *self._updates(steps)]):
                return None
            if play(session, self._setting.way, rehearsal.dialect).failure:
                return None
            after = Contents(lambda: session, rehearsal.dialect)
            return {landing: landing.read(after) for landing in self._outcome}

    def _updates(self, steps: Sequence[tuple[Key, Cell]]) -> Iterator[str]:
        sql = dialect_named(self._rehearsal.dialect)
        wanted = dict(steps)
        cells = {
            key_of(row): row for row in self._setting.before.each_row(self._table, self._key) if key_of(row) in wanted
        }
        for key, value in steps:
            tests = (f"{column.ref} = {sql.literal(cell)}" for column, cell in zip(self._key, cells[key], strict=True))
            yield from sql.update(self._table, {self._column: sql.literal(value)}, " AND ".join(tests))

    def _differences(self, outcome: _Outcome) -> dict[Landing, Held]:
        found = {}
        for landing, held in self._outcome.items():
            now = outcome[landing]
            changed = {key: value for key, value in now.items() if value != held.get(key)}
            if landing.is_own:
                # That an old row is now deleted, or kept, says nothing of where its value goes.
                found[landing] = {key: value for key, value in changed.items() if key in held}
            else:
                found[landing] = changed | dict.fromkeys(held.keys() - now.keys())
        return found


def on_added_rows(
    rehearsal: Rehearsal, change: Change, route: HiddenRoute, way: Way, rows: Sequence[str]
) -> Effect | None:
    """The experiment for an empty table. Only real rows can show that what the migration leaves out is a loss."""
    rehearsal.runs += 1
    with rehearsal.stage.copy() as old, rehearsal.stage.copy() as new:
        # If it fails on these rows, the search will say so.
        if old.add(rows) or new.add(rows) or play(new, way, rehearsal.dialect).failure:
            return None
        before, after = Contents(lambda: old, rehearsal.dialect), Contents(lambda: new, rehearsal.dialect)
        found = Experiment(rehearsal, change, route, Setting(way, rows, before, after)).verdict()
    if not isinstance(found, Effect):
        return None
    return replace(found, verdict=Verdict.RISK, sentence=f"Given valid rows: {found.sentence}", apply="\n".join(rows))


def _each_value(held: Held) -> Iterator[object]:
    for values in held.values():
        if isinstance(values, tuple):
            yield from values
        elif values is not None:
            yield values


def _is_flag(landing: Landing) -> bool:
    """It may well be that no row deserves it today."""
    return landing.column.family is Family.BOOLEAN
