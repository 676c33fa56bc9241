"""Finds by experiment which values of a dropped column arrive, where no single statement shows it.

They may pass through a temporary table, a function or a program, or a default may hide the rows that a backfill missed.
So the suspects, which got nothing, exchange their old values with donors, which got something, and the migration is run
again. A value that then arrives by way of a donor was lost in its own row.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from gameable._engines.base import Cell
from gameable._model.results import Verdict, slug
from gameable._model.untried import Cause, Untried
from gameable._rehearse.arrivals import not_arrived
from gameable._rehearse.change import Change
from gameable._rehearse.contents import Contents, comparable
from gameable._rehearse.effects import Effect
from gameable._rehearse.exchanges import Exchanges, Setting, Unjudged
from gameable._rehearse.hidden import HiddenRoute
from gameable._rehearse.landings import Held, Key, Landing, Landings
from gameable._rehearse.migrations import Way, play
from gameable._rehearse.rehearsal import Rehearsal
from gameable._rehearse.statements import names_any
from hypothesis_ddl.schema.model import Family

_AT_ONCE = 2000
"""How many rows of each side exchange their values in one run."""


@dataclass
class _Evidence:
    """What the exchanges have shown about one landing."""

    arriving: set[Cell] = field(default_factory=set)
    """The old values that give a row something there."""
    blank: set[Cell] = field(default_factory=set)
    """Those for which the migration's answer is nothing, or the default."""
    read: set[Key] = field(default_factory=set)
    """The rows whose old value has an effect on some landing."""
    live: set[Key] = field(default_factory=set)
    """The donors whose old value has an effect on this one."""
    dependent: set[Landing] = field(default_factory=set)


class Experiment:
    """The fate of one dropped column."""

    def __init__(self, change: Change, route: HiddenRoute, setting: Setting) -> None:
        self._change, self._route, self._setting = change, route, setting
        landings = Landings(change, route.table, setting.before, setting.after)
        possible = list(landings)
        if route.is_followed:
            known = (each for each in possible if each.name in route.known_ends)
            possible = [each for each in known if each.holds_a_default(setting.after)]
        self._has_key = bool(landings.key)
        self._exchanges = Exchanges(route, landings.key, possible, setting)
        self._outcome = self._exchanges.outcome

    @property
    def _old(self) -> dict[Key, Cell]:
        return self._exchanges.old

    def verdict(self) -> Effect | Untried | None:
        if self._has_nothing_to_lose():
            return None
        route, doubts = self._route, []
        for landing in self._outcome:
            try:
                if lost := self._lost_at(landing):
                    how = f"{route.place} is used to fill {landing.name}"
                    return not_arrived(route.table, route.object, how, lost, len(self._old))
            except Unjudged as doubt:
                doubts.append(doubt)
        try:
            self._check_what_no_row_shows()
        except Unjudged as doubt:
            doubts.append(doubt)
        if not doubts:
            return None
        why = f"The column is read and then dropped, and {doubts[0]}."
        advice = "Check that its values all arrive, and accept this if they do."
        what = f"the values of {route.place}"
        return Untried(slug(f"untried values {route.place}"), what, Cause.UNSUPPORTED, why, advice)

    def _has_nothing_to_lose(self) -> bool:
        """Whether all rows had one and the same value, or some column holds each value as often as the old one did."""
        if not self._outcome or not self._old:
            return True
        values = Counter(map(comparable, self._old.values()))
        if len(values) == 1 and len(self._old) == self._setting.before.count(self._route.table):
            return True
        return any(values <= Counter(_each_value(held)) for held in self._outcome.values())

    def _lost_at(self, landing: Landing) -> int:
        """How many values are lost that belong in this column."""
        if not landing.link:
            return 0
        held = self._outcome[landing]
        rows = [key for key in self._old if landing.is_about(key)]
        blanks = landing.defaults | {None}
        # Where the statements were followed, each NULL has been judged.
        suspected = landing.defaults if self._route.is_followed else blanks
        suspects = [key for key in rows if held.get(key) in suspected]
        donors = [key for key in rows if held.get(key) not in blanks]
        if not donors:
            # One default can stand for one old value.
            is_varied = len({self._old[key] for key in suspects}) > 1
            return len(suspects) if is_varied and self._route.is_computed else 0

        # One row stands for all that have its value, and something in the same columns.
        alike: dict[object, list[Key]] = defaultdict(list)
        for key in suspects:
            alike[self._old[key], *(other.get(key) is None for other in self._outcome.values())].append(key)
        sizes = {keys[0]: len(keys) for keys in alike.values()}
        evidence = self._gather(landing, list(sizes), donors)
        if landing not in evidence.dependent:
            if suspects and landing in self._exchanges.unsteady:
                raise Unjudged(f"{landing.name} is filled for only some rows, with values that differ from run to run")
            return 0
        missed = self._unexplained(sizes, evidence)
        if missed and not any(self._old[key] in evidence.arriving for key in missed):
            if landing.was:
                return 0
            raise Unjudged(f"some rows have nothing in {landing.name}, and it cannot be told whether they should")
        if not missed and self._may_have_a_gap(landing, sizes.keys(), donors, evidence):
            raise Unjudged(f"some of its values give nothing in {landing.name}, whichever row has them")
        return sum(sizes[key] for key in missed)

    def _unexplained(self, suspects: Collection[Key], evidence: _Evidence) -> list[Key]:
        return [key for key in suspects if key not in evidence.read and self._old[key] not in evidence.blank]

    def _gather(self, landing: Landing, suspects: list[Key], donors: Sequence[Key]) -> _Evidence:
        """Exchange values until one is known to be lost, or nothing more is learnt."""
        evidence, donors = _Evidence(), _spread(donors)
        while suspects:
            given, changes = self._exchanges.between(suspects[:_AT_ONCE], donors)
            evidence.dependent.update(each for each in changes if changes[each])
            evidence.read.update(key for changed in changes.values() for key in changed if key in given)
            evidence.live.update(key for key in donors if key in given and key in changes[landing])
            for key in evidence.live & given.keys():
                now = changes[landing].get(key, self._outcome[landing][key])
                is_blank = now is None or now in landing.defaults
                (evidence.blank if is_blank else evidence.arriving).add(given[key])
                # A row that already had a value may have had the right one.
                if not landing.was:
                    evidence.arriving.add(self._old[key])
            rest = self._unexplained(suspects, evidence)
            is_lost = any(self._old[key] in evidence.arriving for key in rest)
            live = [key for key in donors if key in evidence.live]
            if is_lost or not live or (rest, live) == (suspects, donors):
                break
            suspects, donors = rest, live
        return evidence

    def _may_have_a_gap(
        self, landing: Landing, rows: Collection[Key], donors: Sequence[Key], evidence: _Evidence
    ) -> bool:
        """Whether some of the rows have a value that gets no answer, as from a CASE. That may also be meant."""
        # A member of a document may well be absent.
        is_a_document = str(self._old[donors[0]]).startswith(("{", "["))
        if not self._route.may_leave_gaps or is_a_document or landing.was:
            return False
        held = self._outcome[landing]
        if self._counts_rows(held, [*rows, *donors]):
            return False
        elsewhere = evidence.dependent - {landing}
        others = [self._outcome[each] for each in elsewhere if self._tells_apart(each, rows, donors)]
        nowhere = [key for key in rows if all(other.get(key) is None for other in others)]
        if not nowhere:
            return False
        pairs = {(self._old[key], held[key]) for key in donors}
        answers = {answer for _, answer in pairs}
        # The default may be the answer for one value, or for several where other answers are shared too.
        is_an_answer = len(nowhere) == 1 or len(answers) < len(pairs)
        if is_an_answer and all(held.get(key) is not None for key in nowhere):
            return False
        return self._shapes_the_answer(landing, donors)

    def _tells_apart(self, landing: Landing, rows: Collection[Key], donors: Sequence[Key]) -> bool:
        """Whether the rows have other answers there than the donors. One that both get cannot stand for a value."""
        held = self._outcome[landing]
        answers = {held.get(key) for key in rows} - landing.defaults - {None}
        return answers.isdisjoint(held.get(key) for key in donors)

    def _counts_rows(self, held: Held, rows: Sequence[Key]) -> bool:
        """Whether each old value has become that many rows, so that 0 rightly gives none."""
        return all(comparable(self._old[key]) == str(len(_values_in(held.get(key)))) for key in rows)

    def _shapes_the_answer(self, landing: Landing, donors: Sequence[Key]) -> bool:
        """Whether a donor gets another answer for another donor's value. If not, the value only picks the rows."""
        one_for_each_value = _spread(list({self._old[key]: key for key in donors}.values()))
        some, others = one_for_each_value[::2], one_for_each_value[1::2]
        if not others:
            return False
        _, changes = self._exchanges.between(some, others)
        return any(answer is not None and answer not in landing.defaults for answer in changes[landing].values())

    def _check_what_no_row_shows(self) -> None:
        """Raises where the values may have been meant for a column that has too few, and reach no other."""
        short = self._short_tables()
        empty = [landing for landing in self._outcome if self._is_empty_heir(landing)]
        if not short and not empty:
            return
        changed = []
        if self._has_key:
            first, *others = _spread(list(self._old))
            _, changes = self._exchanges.between(others or [first], [first])
            changed = [landing for landing in changes if changes[landing]]
        if any(landing.link or landing.table.name not in short for landing in changed):
            return
        # Without a key, no row could be given another value.
        if short and (changed or self._route.is_singled_out or not self._has_key):
            raise Unjudged(f"{min(short)} got fewer values than it had, in rows that cannot be told apart")
        if empty:
            raise Unjudged(f"none of its values reaches another column, while the new {empty[0].name} stays empty")

    def _short_tables(self) -> set[str]:
        """The tables without a link to the old rows in which no column has got as many values as there were."""
        most: dict[str, int] = defaultdict(int)
        due: dict[str, int] = {}
        for landing, held in self._outcome.items():
            if not landing.link:
                values = sum(value not in landing.defaults for value in _each_value(held))
                most[landing.table.name] = max(most[landing.table.name], values)
                due[landing.table.name] = sum(map(landing.is_about, self._old))
        return {name for name, values in most.items() if 0 < values < due[name]}

    def _is_empty_heir(self, landing: Landing) -> bool:
        """Whether a column got nothing, although the migration may have meant to fill it."""
        route, column = self._route, landing.column
        # It may well be that no row deserves a flag today.
        if route.is_followed or landing.was or column.family is Family.BOOLEAN:
            return False
        if any(value not in landing.defaults for value in _each_value(self._outcome[landing])):
            return False
        if column.family is not route.column.family and not route.is_singled_out:
            return False
        has_no_rows = not self._setting.after.count(landing.table)
        words, is_program = self._change.words_of_writes, callable(self._setting.way)
        # SQL that fills one column from another has to name the old one. Only whole rows are copied without.
        if not (is_program or has_no_rows or names_any(words, [route.column.name])):
            return False
        is_written = names_any(words, [landing.table.name if has_no_rows else column.name])
        # A program that finds no row to write shows no statement.
        return is_written or (is_program and (landing.is_own or has_no_rows))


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
        found = Experiment(change, route, Setting(rehearsal, way, rows, before, after)).verdict()
    if not isinstance(found, Effect):
        return None
    return replace(found, verdict=Verdict.RISK, sentence=f"Given valid rows: {found.sentence}", apply="\n".join(rows))


def _spread(rows: Sequence[Key]) -> list[Key]:
    """As many of the rows as one run takes, from all over the table."""
    return list(rows[:: len(rows) // _AT_ONCE + 1])


def _each_value(held: Held) -> Iterator[object]:
    for values in held.values():
        yield from _values_in(values)


def _values_in(entry: object) -> tuple[object, ...]:
    """What a column holds for one old row: no value, one, or several."""
    if entry is None:
        return ()
    return entry if isinstance(entry, tuple) else (entry,)
