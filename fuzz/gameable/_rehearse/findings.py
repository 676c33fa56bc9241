"""Collects what a rehearsal finds and what it leaves untried, and words both as a report."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from gameable._model.errors import Location, listed
from gameable._model.results import DeterminerReport, Result, State, Status, Verdict, slug
from gameable._model.untried import Cause, Untried, with_accepted
from gameable._rehearse.effects import Effect
from gameable._rehearse.migrations import Migration
from gameable._rehearse.probes import ProjectProbes

_RANKS = {Verdict.LOST: 0, Verdict.FAILS: 0, Verdict.RISK: 1, Verdict.INTENDED: 2}


class Findings:
    def __init__(self, probes: ProjectProbes) -> None:
        self._probes = probes
        self._effects: dict[str, tuple[Effect, list[str]]] = {}
        """Each effect with the determiners that it turns red, by its id."""
        self._untried: dict[str, Untried] = {}
        self.notes: list[str] = []
        self.swept = False
        """Every single awkward case was tried, or there was no need to."""
        self.fails_today = False

    def add(self, effects: Iterable[Effect], turned_red: Collection[int] = ()) -> None:
        for effect in effects:
            if effect.is_unexplained:
                self._doubt(effect)
            else:
                self._effects.setdefault(effect.id, (effect, self._probes.noticing(effect, turned_red)))

    def _doubt(self, effect: Effect) -> None:
        why = f"{effect.sentence} The statements could not be seen, so nothing says whether that is meant."
        advice = "Rehearse the migration's SQL files, or accept this if it is."
        name = f"{effect.kind} {effect.object} {effect.detail}"
        self.untried(name, f"a change of {effect.object}", Cause.UNSUPPORTED, why, advice)

    def has(self, id: str) -> bool:
        return id in self._effects

    def untried(self, name: str, what: str, cause: Cause, why: str, advice: str = "") -> None:
        self.owe([Untried(slug(f"untried {name}"), what, cause, why, advice)])

    def owe(self, untried: Iterable[Untried]) -> None:
        for each in untried:
            self._untried.setdefault(each.id, each)

    def has_untried(self, cause: Cause) -> bool:
        return any(each.cause is cause for each in self._untried.values())

    def report(self, migration: Migration, accepted: Mapping[str, str], file: Location) -> DeterminerReport:
        """The worst first. `accepted` has the reasons from `file`, by id."""
        ranked = sorted(self._effects.values(), key=lambda pair: _rank(pair[0], accepted))
        results = [_result(effect, red, migration, accepted.get(effect.id)) for effect, red in ranked]
        is_new = [result for result in results if result.state is State.NEW]
        if self.fails_today and not any(result.verdict is Verdict.FAILS for result in is_new):
            why = "It fails on this database, so nothing after that failure could be compared."
            self.untried("rest", "the rest of the migration", Cause.CONTROL, why, "Mend the rows or the migration.")
        untried = with_accepted(self._untried.values(), accepted)

        notes = list(self.notes)
        if self.swept and (unused := sorted(accepted.keys() - self._effects.keys() - self._untried.keys())):
            notes.append(f"Accepted in {file}, and not found: {listed(unused)}.")
        if is_new or any(not each.accepted for each in untried):
            notes.append(how_to_accept(file))
        return DeterminerReport(
            migration.name,
            Status.GREEN,
            results=tuple(results),
            swept=self.swept,
            notes=tuple(notes),
            location=migration.location,
            untried=untried,
        )


def how_to_accept(file: Location) -> str:
    return f'To accept one of these, add the line `ID: "why"` to {file}.'


def _rank(effect: Effect, accepted: Mapping[str, str]) -> tuple[int, ...]:
    """What today's rows show comes before what made-up ones do, and the destructive before the harmless."""
    is_harmless = effect.only_adds or effect.kind in ("writes", "locks")
    return _RANKS[effect.verdict], effect.id in accepted, bool(effect.apply), -effect.destroys, is_harmless


def _result(effect: Effect, red: list[str], migration: Migration, accepted: str | None) -> Result:
    statement = effect.statement
    result = Result(
        effect.id,
        effect.verdict,
        effect.apply,
        effect.sentence,
        effect.reason,
        location=statement.location if statement else None,
        table=effect.table,
        caught_elsewhere=tuple(red),
        object=effect.object,
        statement=statement.public_text if statement else "",
        locks=effect.locks,
    )
    if effect.verdict is Verdict.INTENDED:
        advice = f"It turns {listed(red)} red: mend that, or run `gameable refresh` afterwards."
        return replace(result, reason=advice if red else "")
    if accepted:
        return replace(result, state=State.ACCEPTED, reason=accepted)
    if effect.verdict is Verdict.LOST:
        noticed = f"{listed(red)} would notice." if red else "No determiner would notice."
        result = replace(result, reason=f"{effect.reason} {noticed}".strip())
    return replace(result, state=State.NEW, location=result.location or migration.location)
