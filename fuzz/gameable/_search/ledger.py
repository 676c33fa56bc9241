"""Set a run's findings against the suite and the witnesses of earlier runs: new, open, accepted or fixed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from gameable._model.exits import FAILS_FUZZ
from gameable._model.project import Subject
from gameable._model.results import DeterminerReport, Result, State, Verdict
from gameable._model.suites import Expect, Mutation
from gameable._search.tester import Sight


@dataclass(frozen=True)
class Export:
    """How a witness file must change."""

    put: tuple[Mutation, ...] = ()
    remove: tuple[str, ...] = ()


def as_witness(finding: Result) -> Mutation:
    return Mutation(finding.id, finding.apply, Expect.FAIL, finding.description, covers=finding.covers)


def reconcile(
    subject: Subject, report: DeterminerReport, replays: Mapping[str, Sight]
) -> tuple[DeterminerReport, Export]:
    """`replays` says what became of each exported witness in this run."""
    exported = {each.id: each for each in subject.witnesses.mutations} if subject.witnesses else {}
    books = _Books(subject.suite.mutations if subject.suite else (), exported)
    fixed = [name for name, sight in replays.items() if sight.caught]
    broken = [name for name, sight in replays.items() if not (sight.caught or sight.survived or sight.trouble)]
    witnessed = [result for result in report.results if result.verdict is Verdict.GAMEABLE]
    found = _covered(map(as_witness, witnessed))
    regrouped = [name for name, old in exported.items() if _covered([old]) <= found]
    # A witness that this run did not come upon is open all the same.
    leftover = [old for name, old in exported.items() if name not in (*fixed, *broken, *regrouped, *found)]
    names = {old.id for old in leftover}
    results = [result for result in report.results if result.id not in names]
    at = next(
        (i for i, result in enumerate(results) if result.verdict not in FAILS_FUZZ | {Verdict.FLAKY}), len(results)
    )
    results[at:at] = [_as_finding(old) for old in leftover if old.id in replays and replays[old.id].survived]
    put = [as_witness(result) for result in witnessed if books.needs_export(result, replays.get(result.id))]
    current = {result.id for result in witnessed}
    remove = [name for name in dict.fromkeys((*fixed, *broken, *regrouped)) if name not in current]
    stale = [name for name in broken if name not in current]
    notes = (f"These witnesses no longer apply to the baseline: {', '.join(stale)}.",) if stale else ()
    report = replace(
        report,
        results=tuple(books.stated(result) for result in results),
        fixed=tuple(name for name in fixed if name not in current),
        notes=report.notes + notes,
    )
    return report, Export(tuple(put), tuple(remove))


def _as_finding(witness: Mutation) -> Result:
    covers = witness.covers or (witness.id,)
    return Result(witness.id, Verdict.GAMEABLE, witness.apply, witness.description, covers=covers)


def _covered(mutations: Iterable[Mutation]) -> set[str]:
    return {name for mutation in mutations for name in (mutation.id, *mutation.covers)}


class _Books:
    def __init__(self, curated: Iterable[Mutation], exported: Mapping[str, Mutation]) -> None:
        curated = list(curated)
        self._gaps = [each for each in curated if each.expect is Expect.PASS and not each.harmless]
        self._accepted = _covered(self._gaps)
        self._curated = _covered(each for each in curated if not each.harmless)
        self._exported = exported
        self._known = self._curated | _covered(exported.values())

    def stated(self, result: Result) -> Result:
        if result.verdict not in FAILS_FUZZ:
            return result
        written = self._exported.get(result.id)
        return replace(result, state=self._state(result), location=written.location if written else result.location)

    def _state(self, result: Result) -> State:
        members = set(result.covers)
        if members <= self._accepted:
            return State.ACCEPTED
        # A gap written by hand names a finding, not its members. The witness file knows what those were.
        by_hand = any(result.id in gap.covers and gap.id != result.id for gap in self._gaps)
        if by_hand and (result.id not in self._exported or members <= self._known):
            return State.ACCEPTED
        return State.OPEN if members <= self._known else State.NEW

    def needs_export(self, result: Result, replay: Sight | None) -> bool:
        """A witness that still stands is left alone, so that its figures do not churn with the rows of each night."""
        old = self._exported.get(result.id)
        if old is None:
            return not set(result.covers) <= self._curated
        if _covered([old]) != set(result.covers) or (replay is not None and not replay.survived):
            return True
        # A rebuild spells out the table as it was, and would undo later migrations.
        return _definitions(old.apply) != _definitions(result.apply) and not result.id.startswith("masked-")


def _definitions(sql: str) -> list[str]:
    return [" ".join(part.split()) for part in sql.split(";") if part.lstrip().startswith("CREATE")]
