"""Turn what one determiner's jobs returned into its report, in an order that no race between workers decides."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

from gameable._model.results import Cover, DeterminerReport, Result, Status, Verdict
from gameable._model.specs import Spec
from gameable._runner import Job
from gameable._search.case import Case
from gameable._search.findings import digest
from gameable._search.judge import worst
from gameable._search.masking import HeldClaim, MaskOutcome
from gameable._search.sweep import SweepOutcome
from gameable._search.tester import Observation
from gameable._search.vacuity import VacuityOutcome
from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.operators import OPERATORS

T = TypeVar("T")

_VERDICTS = (Verdict.FLAKY, Verdict.VACUOUS, Verdict.BRITTLE, Verdict.GAMEABLE, Verdict.TOLERATED, Verdict.UNGUARDED)
_PLACES = {name: place for place, name in enumerate(OPERATORS)}
_UNSEEN = "The run ended before its baseline was built and confirmed. If the budget ended it, raise --budget."
_TOO_SHORT = "The budget ended before every claim had been tried. Raise --budget or --max-mutants."


@dataclass
class Results:
    """One determiner's jobs. A run that ends at any moment reports those that have finished."""

    spec: Spec
    report: DeterminerReport | None = None
    """The report on the baseline."""
    flaky: str = ""
    fuzzable: bool = False
    case: Case | None = None
    unmeasured: bool = False
    """A probe reads something that could not be profiled."""
    claims_tried: bool = False
    swept: bool = False
    sweep_jobs: list[tuple[tuple[str, str, bool], Job[SweepOutcome]]] = field(default_factory=list)
    """Each with its table, its operator, and whether the faults are claimed. A later one replaces an earlier."""
    slip_jobs: list[Job[Result | None]] = field(default_factory=list)
    mask_jobs: list[Job[MaskOutcome | None]] = field(default_factory=list)
    vacuity_jobs: list[Job[VacuityOutcome]] = field(default_factory=list)
    brittle_jobs: list[Job[list[Result]]] = field(default_factory=list)
    replays: dict[str, Observation] = field(default_factory=dict)
    """What became of each earlier witness, by its SQL."""
    proofs: dict[str, Job[Result | None]] | None = None
    """Where faults were tried on a slice: the proof of each witness on the whole database, by its SQL."""
    redone: list[Job[SweepOutcome] | Job[MaskOutcome | None]] = field(default_factory=list)
    """The jobs that ran again on the whole database, because the slice had misled. Their findings need no proof."""
    notes: list[str] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)

    @property
    def sweeps(self) -> dict[tuple[str, str, bool], SweepOutcome]:
        return {key: job.value for key, job in self.sweep_jobs if job.finished}

    @property
    def slips(self) -> list[Result]:
        """The slips found, each with the ids of the other findings that its rewrite closes."""
        mended = [pair for _, swept in self._in_order() for pair in swept.mended]
        found = []
        for slip in filter(None, _values(self.slip_jobs)):
            if slip.verdict is Verdict.GAMEABLE and self.misled([slip]):
                continue
            own = [finding for id, finding in mended if id == slip.id]
            found.append(replace(slip, covers=tuple(dict.fromkeys([slip.id, *(each.id for each in own)]))))
        return found

    @property
    def masked(self) -> list[MaskOutcome]:
        return [outcome for outcome in _values(self.mask_jobs) if outcome]

    @property
    def witnesses(self) -> int:
        findings = (finding for swept in self.sweeps.values() for finding in swept.findings)
        return (
            sum(finding.verdict is Verdict.GAMEABLE for finding in findings) + len(self._searched()) + len(self.slips)
        )

    @property
    def unproved(self) -> list[tuple[Result, tuple[str, ...]]]:
        """The witnesses that only the slice has seen, each with the SQL of its doubtful members."""
        settled = {*(self.proofs or {}), *self._found_on_whole()}
        doubtful = {sql: members for swept in self.sweeps.values() for sql, members in swept.doubtful.items()}
        return [
            (each, doubtful.get(each.apply, ()))
            for each in self._results()
            if each.verdict is Verdict.GAMEABLE and each.apply not in settled
        ]

    def misled(self, findings: Iterable[Result]) -> bool:
        """Whether one of these findings of the slice has failed its proof, or is FLAKY and so has none."""
        return self.proofs is not None and any(
            each.verdict is Verdict.FLAKY or ((job := self.proofs.get(each.apply)) and job.finished and not job.value)
            for each in findings
        )

    def held_claims(self) -> list[HeldClaim]:
        return [HeldClaim(table, name, part) for (table, name, _), swept in self._in_order() for part in swept.held]

    def summary(self) -> DeterminerReport:
        if self.report is None:
            reason = self.troubles[0] if self.troubles else _UNSEEN
            return DeterminerReport(self.spec.id, Status.CNV, reason, location=self.spec.location, verified=False)
        if self.report.baseline is not Status.GREEN:
            return self.report
        notes = [
            *self.report.notes,
            *self.notes,
            *(each.note for each in _values(self.vacuity_jobs) if each.note),
        ]
        if self.troubles:
            notes.append(f"{len(self.troubles):,} of the mutants could not be judged. The first: {min(self.troubles)}")
        elif self.fuzzable and not self.claims_tried:
            notes.append(_TOO_SHORT)
        return replace(
            self.report,
            results=tuple(self._proved(self._results())),
            swept=self.swept,
            verified=self.claims_tried and not self.troubles and not self.unmeasured,
            coverage=self._coverage(),
            notes=tuple(notes),
        )

    def _proved(self, results: Iterable[Result]) -> Iterator[Result]:
        """After scouting, only the witnesses that held on the whole database. Otherwise all results."""
        on_whole = self._found_on_whole()
        for result in results:
            if self.proofs is None or result.verdict is not Verdict.GAMEABLE or result.apply in on_whole:
                yield result
            elif (job := self.proofs.get(result.apply)) and job.finished and (proof := job.value):
                yield replace(result, cure=proof.cure, rewrite=proof.rewrite, readings=proof.readings)

    def _found_on_whole(self) -> set[str]:
        """The SQL of what the jobs that were done again have found."""
        outcomes = [job.value for job in self.redone if job.finished and job.value]
        found = (each.findings if isinstance(each, SweepOutcome) else [each.finding] for each in outcomes)
        return {finding.apply for findings in found for finding in findings}

    def _on_whole(self, covers: Iterable[Cover], findings: Iterable[Result]) -> Iterable[Cover]:
        """The cells as they are on the whole database, where witnesses that got past on a slice are caught there."""
        witnesses = [each for each in findings if each.verdict is Verdict.GAMEABLE]
        if witnesses and all(self.misled([each]) and each.apply not in self._found_on_whole() for each in witnesses):
            return (replace(c, verdict=Verdict.CAUGHT) if c.verdict is Verdict.GAMEABLE else c for c in covers)
        return covers

    def _in_order(self) -> list[tuple[tuple[str, str, bool], SweepOutcome]]:
        return sorted(self.sweeps.items(), key=lambda item: (item[0][0], _PLACES[item[0][1]], not item[0][2]))

    def _searched(self) -> dict[str, Result]:
        """The findings of the mask search by id. A table's masks are one finding, with the earliest as its witness."""
        found: dict[str, Result] = {}
        for outcome in self.masked:
            first = found.setdefault(outcome.finding.id, outcome.finding)
            found[first.id] = replace(first, objects=tuple(dict.fromkeys(first.objects + outcome.finding.objects)))
        return found

    def _results(self) -> tuple[Result, ...]:
        searched, sweeps = self._searched(), self.sweeps
        results = [Result("baseline", Verdict.FLAKY, reason=self.flaky)] if self.flaky else []
        results += [each.finding for each in _values(self.vacuity_jobs) if each.finding]
        results += [finding for findings in _values(self.brittle_jobs) for finding in findings]
        # A probe that can never fail needs more than a slip mended.
        hollow = {each.position for each in _values(self.vacuity_jobs) if each.finding}
        results += [slip for slip in self.slips if slip.rewrite and slip.rewrite.position not in hollow]
        results += [
            finding
            for (table, name, _), swept in self._in_order()
            for finding in swept.findings
            if finding.id not in searched
            and not _repeats(finding, sweeps.get((table, OPERATORS[name].milder_than, True)))
        ]
        results += sorted(searched.values(), key=lambda result: result.id)
        return _distinct(sorted(results, key=lambda result: _VERDICTS.index(result.verdict)))

    def _coverage(self) -> tuple[Cover, ...]:
        cells: dict[tuple[str, str, Aspect], Cover] = {}
        covers = [cover for _, swept in self._in_order() for cover in self._on_whole(swept.coverage, swept.findings)]
        for cover in [
            *covers,
            *(cover for outcome in self.masked for cover in self._on_whole(outcome.coverage, [outcome.finding])),
        ]:
            key = cover.table, cover.column, cover.aspect
            cells[key] = _merged(cells[key], cover) if key in cells else cover
        return tuple(cells[key] for key in sorted(cells, key=lambda key: (key[:2], list(Aspect).index(key[2]))))


def _values(jobs: Iterable[Job[T]]) -> list[T]:
    return [job.value for job in jobs if job.finished]


def _repeats(finding: Result, graver: SweepOutcome | None) -> bool:
    """Whether a graver operator's findings already name every object of this one."""
    others = [other for other in graver.findings if other.verdict is Verdict.GAMEABLE] if graver else []
    return finding.verdict is Verdict.GAMEABLE and set(finding.objects) <= {o for each in others for o in each.objects}


def _merged(one: Cover, other: Cover) -> Cover:
    """One cell from two. Where only one of them is claimed, its verdict counts."""
    verdicts = [cover.verdict for cover in (one, other) if cover.claimed or not (one.claimed or other.claimed)]
    caught_by = tuple(sorted({*one.caught_by, *other.caught_by}))
    return replace(one, verdict=worst(*verdicts), claimed=one.claimed or other.claimed, caught_by=caught_by)


def _distinct(results: Iterable[Result]) -> tuple[Result, ...]:
    """`a_b`.`c` and `a`.`b_c` make the same id, so the later one gains a hash of what it names."""
    named: dict[str, Result] = {}
    for result in results:
        if result.id in named:
            suffix = digest(f"{result.verdict} {result.table} {result.objects[:1]} {result.location}")
            result = replace(
                result, id=f"{result.id}-{suffix}", covers=tuple(f"{each}-{suffix}" for each in result.covers)
            )
        named[result.id] = result
    return tuple(named.values())
