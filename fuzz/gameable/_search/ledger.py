"""Set a run's findings against the suite and the witnesses of earlier runs: new, open, accepted or fixed."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

from gameable._analysis import Slip
from gameable._model.exits import FAILS_FUZZ
from gameable._model.project import Subject
from gameable._model.results import DeterminerReport, Result, State, Verdict
from gameable._model.specs import CommandProbe, Probe
from gameable._model.suites import Expect, Mode, Mutation
from gameable._model.untried import with_accepted
from gameable._probes.wording import wanted
from gameable._search.findings import digest
from gameable._search.masking import MASKED
from gameable._search.tester import Observation
from hypothesis_ddl.faults.ids import STORED_NAMES
from hypothesis_ddl.faults.operators import OPERATORS

_MARGIN = re.compile(r"(?:LIMIT|OFFSET|<|count\(\*\) \*) \d+")


@dataclass(frozen=True)
class Export:
    """How a witness file must change."""

    put: tuple[Mutation, ...] = ()
    remove: tuple[str, ...] = ()


def as_witness(finding: Result, probes: Sequence[Probe] = ()) -> Mutation:
    return Mutation(
        finding.id,
        finding.apply,
        Expect.FAIL,
        finding.description,
        covers=finding.covers,
        probes=checksum(probes),
        model=finding.model,
        fault=finding.fault,
    )


def checksum(probes: Sequence[Probe]) -> str:
    """A short hash of the probes, which ignores their labels and the layout of their SQL."""
    parts = [
        (p.command,) if isinstance(p, CommandProbe) else (p.rule.to_keys() if p.rule else p.query.split(), wanted(p))
        for p in probes
    ]
    return f"p{digest(ascii(parts))}" if parts else ""


def reconcile(
    subject: Subject, report: DeterminerReport, replays: Mapping[str, Observation]
) -> tuple[DeterminerReport, Export]:
    """Give each finding its state, and work out how the witness file must change.

    `replays` says what became of each earlier witness in this run, by its key.
    """
    curated = subject.suite.mutations if subject.suite else ()
    exported = {each.id: each for each in subject.witnesses.mutations} if subject.witnesses else {}
    closed = _covered(each for each in curated if (seen := replays.get(each.key)) and seen.caught)
    results = [_renamed(result, closed) if result.verdict is Verdict.GAMEABLE else result for result in report.results]
    witnessed = {result.id: result for result in results if result.verdict is Verdict.GAMEABLE}
    replayed = {name: replays[old.key] for name, old in exported.items() if old.key in replays}
    probes = subject.spec.determiner.probes
    # Where the probes are those that a witness got past, only its SQL has aged.
    aged = {
        name for name, seen in replayed.items() if seen.caught and probes and exported[name].probes == checksum(probes)
    }
    fixed = [
        name
        for name, seen in replayed.items()
        if seen.caught and name not in aged and not _alike(exported[name], witnessed.get(name))
    ]
    replayed = {name: seen for name, seen in replayed.items() if name not in aged}
    broken = [name for name, seen in replayed.items() if not (seen.caught or seen.survived or seen.trouble)]
    known = _KnownFindings(curated, {name: old for name, old in exported.items() if name not in fixed})
    found = _covered(map(as_witness, witnessed.values()))
    regrouped = [name for name, old in exported.items() if _covered([old]) <= found]
    # A witness that this run did not come upon is open all the same.
    leftover = [name for name, seen in replayed.items() if seen.survived and name not in found]
    results = [result for result in results if result.id not in leftover]
    at = sum(result.verdict in FAILS_FUZZ | {Verdict.FLAKY} for result in results)
    results[at:at] = [_as_finding(exported[name]) for name in leftover]
    put = [
        as_witness(result, probes)
        for name, result in witnessed.items()
        if known.needs_export(result, replayed.get(name))
    ]
    remove = [*fixed, *(name for name in (*broken, *regrouped) if name not in witnessed)]
    stale = [name for name in broken if name not in witnessed]
    notes = (f"These witnesses no longer apply to the baseline: {', '.join(stale)}.",) if stale else ()
    report = replace(report, results=tuple(map(known.stated, results)), fixed=tuple(fixed), notes=report.notes + notes)
    untried = with_accepted(report.untried, subject.suite.accepted if subject.suite else {})
    return replace(report, untried=untried), Export(tuple(put), tuple(remove))


def earlier_witnesses(subject: Subject, found: Collection[str] | None = None) -> list[str]:
    """The SQL of those that were exported, and of those that were promoted from there.

    A promoted one matters only to a finding with its id. Where the ids are already `found`, the others are left out.
    """
    curated = subject.suite.mutations if subject.suite else ()
    promoted = [each for each in curated if each.expect is Expect.FAIL and is_generated(each)]
    if found is not None:
        promoted = [each for each in promoted if any(name.startswith(tuple(found)) for name in _covered([each]))]
    mutations = (*promoted, *(subject.witnesses.mutations if subject.witnesses else ()))
    return [each.apply for each in mutations if each.mode is Mode.LOCAL]


def is_generated(mutation: Mutation) -> bool:
    """Whether its id is one that `fuzz`, `harden` or `init` gives."""
    return mutation.id.startswith(tuple(f"{name}-" for name in (*OPERATORS, *STORED_NAMES, *Slip, MASKED)))


def _renamed(finding: Result, closed: Collection[str]) -> Result:
    """The finding with a numbered id, where the suite has a caught mutation of its own id.

    Once '' is caught, spaces may still get past, and that is another finding.
    """

    def free(name: str) -> str:
        return next(each for each in chain([name], (f"{name}-{n}" for n in count(2))) if each not in closed)

    return replace(finding, id=free(finding.id), covers=tuple(map(free, finding.covers)))


def _alike(old: Mutation, finding: Result | None) -> bool:
    """Whether the two have the same SQL but for a number of rows, which moves as a live database grows."""
    return finding is not None and _MARGIN.sub("", old.apply).strip() == _MARGIN.sub("", finding.apply)


def _as_finding(witness: Mutation) -> Result:
    covers = witness.covers or (witness.id,)
    return Result(
        witness.id,
        Verdict.GAMEABLE,
        witness.apply,
        witness.description,
        covers=covers,
        model=witness.model,
        fault=witness.fault,
    )


def _covered(mutations: Iterable[Mutation]) -> set[str]:
    return {name for mutation in mutations for name in (mutation.id, *mutation.covers)}


class _KnownFindings:
    """The findings that the suite and the witness file already hold."""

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
        return replace(
            result,
            state=self._state(result),
            location=result.location if result.model or not written else written.location,
        )

    def _members(self, result: Result) -> set[str]:
        """The ids that must all be known for this finding to be known.

        For a slip, its own id is enough, or else the ids of all the findings that its rewrite closes.
        """
        if result.rewrite:
            return set(result.covers[:1] if result.id in self._known else result.covers[1:] or result.covers)
        return set(result.covers)

    def _state(self, result: Result) -> State:
        members = self._members(result)
        if members <= self._accepted:
            return State.ACCEPTED
        # A gap written by hand names a finding, not its members. The witness file knows what those were.
        by_hand = any(result.id in gap.covers and gap.id != result.id for gap in self._gaps)
        if by_hand and (result.id not in self._exported or members <= self._known):
            return State.ACCEPTED
        return State.OPEN if members <= self._known else State.NEW

    def needs_export(self, result: Result, replay: Observation | None) -> bool:
        """Whether the witness must be written. One that still stands is left alone, so that the file stays quiet."""
        old = self._exported.get(result.id)
        if old is None:
            return not self._members(result) <= self._curated
        if (_covered([old]) != set(result.covers) and not result.rewrite) or (
            replay is not None and not replay.survived
        ):
            return True
        # A rebuild spells out the table as it was, and would undo later migrations.
        return _definitions(old.apply) != _definitions(result.apply) and not result.id.startswith(MASKED)


def _definitions(sql: str) -> list[str]:
    return [" ".join(part.split()) for part in sql.split(";") if part.lstrip().startswith("CREATE")]
