"""Which remedies are sound on a baseline, and which of them catches a witness. Nothing here counts as a mutant."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from gameable._analysis import hints_of
from gameable._engines.base import OutOfTime, Refusal, Sandbox
from gameable._model.results import Cure, Status
from gameable._model.specs import QueryProbe
from gameable._probes.trial import Outcome, confirm, trial
from gameable._search.case import Case
from hypothesis_ddl.faults import harmless
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.harmless import Harmless
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.faults.sites import Survey
from hypothesis_ddl.rules.life import hour_passes, life
from hypothesis_ddl.rules.remedy import Merged, Remedy, Topic, is_cure, merge
from hypothesis_ddl.schema.model import Schema


def as_cure(merged: Merged) -> Cure:
    return Cure(QueryProbe(merged.sql, label=merged.label, no_rows=True), merged.guess, merged.scans)


def asserted(outcome: Outcome) -> list[int]:
    """The probes that are red by their assertion. A query that the mutant refuses states no rule about it."""
    return [at for at, each in enumerate(outcome.readings) if each.status is Status.RED and not each.refused]


class Cures:
    """For one determiner on one baseline. It remembers each verdict, and holds no sandbox."""

    def __init__(self, schema: Schema, case: Case) -> None:
        self._schema, self._case = schema, case
        self._sound: dict[Remedy, bool] = {}
        self._lives: dict[str, list[Harmless]] = {}
        self._pools: dict[str, list[Remedy]] = {}

    @cached_property
    def survey(self) -> Survey:
        """As the owner's own probes see it."""
        probes = zip(self._case.probes, self._case.traits, strict=True)
        own = [traits for probe, traits in probes if not is_cure(probe.label)]
        return Survey(self._schema, self._case.profile, hints_of(own))

    def candidates(self, fault: Fault) -> list[Remedy]:
        """A mask that only adds rows belongs to no operator."""
        operator = OPERATORS.get(fault.operator)
        return operator.remedies(self.survey.site(fault.table), fault) if operator else []

    def pool(self, table: str) -> list[Remedy]:
        """Every remedy for a table, guesses last: for a witness that is not one known fault."""
        if table not in self._pools:
            site = self.survey.site(table)
            faults = (each[0] for operator in OPERATORS.values() for each in operator.families(site).values())
            found = dict.fromkeys(remedy for fault in faults for remedy in self.candidates(fault))
            self._pools[table] = sorted(found, key=lambda remedy: remedy.guess)
        return self._pools[table]

    def suggest(self, sandbox: Sandbox, sql: str, faults: Sequence[Fault]) -> Cure | None:
        """One probe that is red on the witness of the first fault, and has like rules for the others.

        The finding matters more than its cure, so the end of the budget only costs the cure.
        """
        with suppress(OutOfTime):
            first, *others = faults
            own = self.candidates(first)
            if any(fault.operator != first.operator for fault in others):
                own, others = [*own, *self.pool(first.table)], []
            if best := self.catching(sandbox, sql, self.sound(sandbox, own)):
                alike = ([r for r in self.candidates(fault) if r.topic is best.topic][:1] for fault in others)
                return as_cure(merge([best, *self.sound(sandbox, (r for each in alike for r in each))])[0])
        return None

    def catching(self, sandbox: Sandbox, sql: str, remedies: Sequence[Remedy]) -> Remedy | None:
        """The first that is red on this mutant."""
        red = asserted(trial(sandbox, sql, [as_cure(Merged((r,))).probe for r in remedies])) if remedies else []
        return remedies[red[0]] if red else None

    def sound(self, sandbox: Sandbox, remedies: Iterable[Remedy]) -> list[Remedy]:
        """Those that are green on the baseline and through ordinary life. They are asked together while that holds."""
        wanted = list(dict.fromkeys(remedies))
        together = merge(remedy for remedy in wanted if remedy not in self._sound)
        passed = self.steady(sandbox, together)
        doubted = [remedy for each in together if each not in passed for remedy in each.remedies]
        passed += self.steady(sandbox, [alone for r in doubted if (alone := Merged((r,))) not in together])
        self._sound |= dict.fromkeys(doubted, False) | {remedy: True for each in passed for remedy in each.remedies}
        return [remedy for remedy in wanted if self._sound[remedy]]

    def steady(self, sandbox: Sandbox, probes: Sequence[Merged]) -> list[Merged]:
        """The probes that nothing harmless turns from green."""
        cures = {each: as_cure(each).probe for each in probes}
        readings = confirm(sandbox, list(cures.values())).readings if cures else ()
        green = [each for each, reading in zip(cures, readings, strict=True) if reading.status is Status.GREEN]
        for change, concerned in self._changes(green):
            if asked := [each for each in concerned if each in green]:
                outcome = _lived(sandbox, change, [cures[each] for each in asked])
                # A change that the table refuses is no part of its life. One that gives no answer proves nothing.
                if not isinstance(outcome.failure, Refusal):
                    kept = [e for e, r in zip(asked, outcome.readings, strict=False) if r.status is Status.GREEN]
                    green = [each for each in green if each not in asked or each in kept]
        return green

    def _changes(self, probes: Sequence[Merged]) -> Iterator[tuple[Harmless, Sequence[Merged]]]:
        yield harmless.new_table(self.survey), probes
        yield from ((Harmless("curated", "", sql, ""), probes) for sql in self._case.harmless)
        readers: dict[str, list[Merged]] = {}
        for probe in probes:
            for table in dict.fromkeys(name for remedy in probe.remedies for name in (remedy.table, *remedy.others)):
                readers.setdefault(table, []).append(probe)
        for table, concerned in readers.items():
            site = self.survey.site(table)
            if table not in self._lives:
                self._lives[table] = list(life(site))
            yield from ((change, concerned) for change in self._lives[table])
            clocked = [probe for probe in concerned if probe.remedies[0].topic is Topic.FRESHNESS]
            if clocked and (later := hour_passes(site)):
                yield later, clocked


def _lived(sandbox: Sandbox, change: Harmless, probes: Sequence[QueryProbe]) -> Outcome:
    outcome = trial(sandbox, change.sql, probes)
    if isinstance(outcome.failure, Refusal) and change.otherwise:
        return _lived(sandbox, change.otherwise, probes)
    return outcome
