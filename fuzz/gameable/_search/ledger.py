"""Set a run's findings against the suite and the witnesses of earlier runs: new, open, accepted or fixed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import count, takewhile

from gameable._model.exits import FAILS_FUZZ
from gameable._model.project import Subject
from gameable._model.results import DeterminerReport, Result, State, Verdict
from gameable._model.specs import CommandProbe, Probe
from gameable._model.suites import Expect, Mode, Mutation, Suite
from gameable._model.untried import with_accepted
from gameable._probes.wording import wanted
from gameable._search.findings import digest
from gameable._search.tester import Observation
from hypothesis_ddl.sql import Lexer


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
        form=_form(finding),
    )


def _form(finding: Result) -> str:
    return finding.members[0].form if finding.members else ""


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
    suite = subject.suite or Suite()
    probes = subject.spec.determiner.probes
    exported = {each.id: each for each in subject.witnesses.mutations} if subject.witnesses else {}

    closed = _covered(each for each in suite.mutations if each.key in replays and replays[each.key].caught)
    results = [_renamed(result, closed) for result in report.results]
    witnessed = {result.id: result for result in results if result.verdict is Verdict.GAMEABLE}
    found = _covered(map(as_witness, witnessed.values()))

    # What another determiner now catches is no longer open.
    excused = (result for result in results if result.verdict is Verdict.TOLERATED and result.caught_elsewhere)
    found |= {name for result in excused for name in result.covers}

    fates = {name: _fate(old, replays.get(old.key), probes, witnessed.get(name)) for name, old in exported.items()}
    fixed = [name for name, fate in fates.items() if fate is _Fate.FIXED]
    stale = [name for name, fate in fates.items() if fate is _Fate.STALE]
    regrouped = [name for name, old in exported.items() if name not in witnessed and _covered([old]) <= found]
    known = _KnownFindings(suite.mutations, {name: old for name, old in exported.items() if name not in fixed})
    put = [as_witness(each, probes) for name, each in witnessed.items() if known.needs_export(each, fates.get(name))]

    # A witness that this run did not come upon is open all the same.
    leftover = [name for name, fate in fates.items() if fate is _Fate.STANDS and name not in found]
    results = [result for result in results if result.id not in leftover]
    after_the_failing = sum(result.verdict in FAILS_FUZZ | {Verdict.FLAKY} for result in results)
    results[after_the_failing:after_the_failing] = [_as_finding(exported[name]) for name in leftover]

    notes = report.notes
    if stale:
        notes += (f"These witnesses no longer apply to the baseline: {', '.join(stale)}.",)
    report = replace(
        report,
        results=tuple(map(known.stated, results)),
        fixed=tuple(fixed),
        notes=notes,
        untried=with_accepted(report.untried, suite.accepted),
    )
    return report, Export(tuple(put), (*fixed, *stale, *regrouped))


class _Fate(Enum):
    """What has become of a witness of an earlier run."""

    UNKNOWN = auto()
    STANDS = auto()
    FIXED = auto()
    """The probes have changed, and catch it. What still gets past under its id is a new finding."""
    OUTDATED = auto()
    """Its own SQL no longer gets past, but its fault still does, as on another number of rows."""
    STALE = auto()
    """Its SQL no longer applies to the baseline, or changes nothing."""


def _fate(witness: Mutation, replay: Observation | None, probes: Sequence[Probe], finding: Result | None) -> _Fate:
    """`finding` is what this run found under the witness's id."""
    if replay is None or replay.trouble:
        return _Fate.UNKNOWN
    if replay.survived:
        return _Fate.STANDS
    if not replay.caught:
        return _Fate.OUTDATED if finding else _Fate.STALE
    # Where the probes are still those that it got past, nobody has fixed anything, and only the rows have changed.
    same_probes = bool(probes) and witness.probes == checksum(probes)
    if finding is None:
        return _Fate.UNKNOWN if same_probes else _Fate.FIXED
    # A witness that does not say its form is never called fixed while its id is still found.
    same_form = witness.form in ("", _form(finding))
    return _Fate.OUTDATED if same_probes or same_form else _Fate.FIXED


def earlier_witnesses(subject: Subject, findings: Sequence[Result]) -> list[str]:
    """The SQL of the exported witnesses, and of the curated mutations whose id one of these findings could take."""
    found = {name for finding in findings for name in finding.covers}
    curated = subject.suite.mutations if subject.suite else ()
    taken = _covered(curated)
    wanted = {name for each in found for name in takewhile(taken.__contains__, _numbered(each))}
    promoted = [each for each in curated if each.expect is Expect.FAIL and wanted & _covered([each])]
    exported = subject.witnesses.mutations if subject.witnesses else ()
    return [each.apply for each in (*promoted, *exported) if each.mode is Mode.LOCAL]


def _numbered(name: str) -> Iterator[str]:
    """The id, and then the id with 2, 3 and so on after it."""
    yield name
    for number in count(2):
        yield f"{name}-{number}"


def _renamed(finding: Result, closed: Collection[str]) -> Result:
    """The finding with a numbered id, where the suite has a caught mutation of its own id.

    Once '' is caught, spaces may still get past, and that is another finding.
    """
    if finding.verdict is not Verdict.GAMEABLE:
        return finding
    names = (finding.id, *finding.covers)
    return finding.renamed({name: next(each for each in _numbered(name) if each not in closed) for name in names})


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
        stays_open="No cure was looked for, because only the witness file has this fault. `gameable harden` tries it.",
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

        For a slip, its own id or an alias is enough, or else the ids of all the findings that its rewrite closes.
        """
        if result.rewrite:
            own = (result.id, *result.aliases)
            known = [name for name in own if name in self._accepted] or [name for name in own if name in self._known]
            return set(known[:1]) or set(result.covers).difference(own) or {result.id}
        # A file of an earlier release may hold a fault under the name that it had then.
        stored = {
            member.id: alias for member in result.members for alias in member.fault.aliases if alias in self._known
        }
        return {name if name in self._known else stored.get(name, name) for name in result.covers}

    def _state(self, result: Result) -> State:
        members = self._members(result)
        if members <= self._accepted:
            return State.ACCEPTED
        # A gap written by hand names a finding, not its members. The witness file knows what those were.
        by_hand = any(result.id in gap.covers and gap.id != result.id for gap in self._gaps)
        if by_hand and (result.id not in self._exported or members <= self._known):
            return State.ACCEPTED
        return State.OPEN if members <= self._known else State.NEW

    def needs_export(self, result: Result, fate: _Fate | None) -> bool:
        """Whether the witness must be written. One that still stands is left alone, so that the file stays quiet."""
        old = self._exported.get(result.id)
        if old is None:
            return not self._members(result) <= self._curated
        names_others = _covered([old]) != set(result.covers) and not result.rewrite
        if names_others or fate is _Fate.OUTDATED:
            return True
        # Which of a table's masks is found first may differ from run to run, and so may the tables that it rebuilds.
        if any(member.mask is not None for member in result.members):
            return False
        # A rebuild spells out the table as it was, and would undo later migrations.
        return _definitions(old.apply) != _definitions(result.apply)


def _definitions(sql: str) -> list[list[str]]:
    """The tokens of each CREATE statement of a script."""
    statements: list[list[str]] = [[]]
    for token in Lexer().tokenize(sql):
        if token.key == ";":
            statements.append([])
        else:
            statements[-1].append(sql[token.start : token.end])
    return [tokens for tokens in statements if tokens and tokens[0].lower() == "create"]
