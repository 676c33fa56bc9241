"""Turn what one determiner's jobs returned into its report, in an order that no race between workers decides."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from gameable._model.results import Cover, DeterminerReport, Result, Status, Verdict
from gameable._model.specs import Spec
from gameable._model.untried import Cause
from gameable._runner import Job
from gameable._search.findings import digest
from gameable._search.masking import HeldClaim, MaskOutcome
from gameable._search.owed import Owed, Task, cut_short
from gameable._search.relevance import one_for_each_hole
from gameable._search.sweep import SweepOutcome
from gameable._search.vacuity import VacuityOutcome
from gameable._search.verdicts import worst
from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.operators import OPERATORS

T = TypeVar("T")
SweepKey = tuple[str, str, bool]
"""A table, an operator, and whether the faults harm a claim."""

_VERDICTS = (Verdict.FLAKY, Verdict.VACUOUS, Verdict.BRITTLE, Verdict.GAMEABLE, Verdict.TOLERATED, Verdict.UNGUARDED)
_PLACES = {name: place for place, name in enumerate(OPERATORS)}
_SEARCHES = (Task.PLAIN_FAULTS, Task.SLIPS, Task.CLAIMS, Task.PROBES, Task.MASKS, Task.UNCLAIMED)


def unstarted(spec: Spec, stop: Cause) -> DeterminerReport:
    """The report on a determiner whose baseline the run did not get to."""
    reason = "The run ended before its baseline was built and confirmed. If the budget ended it, raise --budget."
    untried = (cut_short("all its faults", stop),)
    return DeterminerReport(spec.id, Status.CNV, reason, location=spec.location, untried=untried)


@dataclass
class Results:
    """One determiner's jobs. A run that ends at any moment reports those that have finished."""

    spec: Spec
    accepted: Collection[str]
    """The ids that the suite's gaps cover."""
    sweep_jobs: list[tuple[SweepKey, Job[SweepOutcome]]] = field(default_factory=list)
    """Of two that have finished and have the same key, the later counts."""
    slip_jobs: dict[int, Job[list[Result]]] = field(default_factory=dict)
    """By the position of their probe."""
    mask_jobs: list[Job[MaskOutcome | None]] = field(default_factory=list)
    vacuity_jobs: list[Job[VacuityOutcome]] = field(default_factory=list)
    brittle_jobs: list[Job[list[Result]]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _baseline: DeterminerReport | None = None
    _flaky: str = ""

    def on_baseline(self, report: DeterminerReport, flaky: str = "") -> None:
        """Note what the probes made of the baseline, and which of them answered differently the second time."""
        self._baseline = report
        self._flaky = flaky

    def report(self, findings: Sequence[Result], owed: Owed, stop: Cause) -> DeterminerReport:
        baseline = self._baseline
        if baseline is None and owed.trouble:
            return DeterminerReport(self.spec.id, Status.CNV, owed.trouble, location=self.spec.location)
        if baseline is None:
            return unstarted(self.spec, stop)
        if baseline.baseline is not Status.GREEN:
            return baseline
        return replace(
            baseline,
            results=tuple(findings),
            swept=bool(self.brittle_jobs) and owed.finished(*_SEARCHES),
            coverage=self._coverage(),
            notes=(*baseline.notes, *self.notes),
            untried=(*owed.untried(stop), *baseline.untried),
        )

    def findings(self) -> list[Result]:
        """Everything that has been found so far, the gravest verdicts first."""
        found = []
        if self._flaky:
            found.append(Result("baseline", Verdict.FLAKY, reason=self._flaky))
        vacuous = [outcome for outcome in _values(self.vacuity_jobs) if outcome.finding]
        found += [outcome.finding for outcome in vacuous if outcome.finding]
        for brittle in _values(self.brittle_jobs):
            found += brittle

        # A probe that can never fail needs more than a slip mended.
        hollow = {outcome.position for outcome in vacuous}
        for position, job in self.slip_jobs.items():
            if job.finished and position not in hollow:
                found += map(self._with_mended, job.value)

        sweeps, searched = self._sweeps(), self._searched()
        for (table, operator, _), swept in sweeps.items():
            graver = sweeps.get((table, OPERATORS[operator].milder_than, True))
            found += [each for each in swept.findings if each.id not in searched and not _repeats(each, graver)]
        standings = {sql: standing for swept in sweeps.values() for sql, standing in swept.standings.items()}
        found = one_for_each_hole(found, standings, self.accepted)
        found += sorted(searched.values(), key=lambda result: result.id)
        return _with_distinct_ids(sorted(found, key=lambda result: _VERDICTS.index(result.verdict)))

    @property
    def slips(self) -> list[Result]:
        """The slips found, each with the ids of the other findings that its mend closes."""
        found = (finding for findings in _values(self.slip_jobs.values()) for finding in findings)
        return [self._with_mended(finding) for finding in found if finding.verdict is Verdict.GAMEABLE]

    def _with_mended(self, slip: Result) -> Result:
        covers = dict.fromkeys([*slip.covers, *(each.id for each in self.mended_by(slip.id))])
        return replace(slip, covers=tuple(covers))

    def mended_by(self, slip: str) -> list[Result]:
        """The findings of the sweep that are shown as part of the slip with that id."""
        return [finding for swept in self._sweeps().values() for id, finding in swept.mended if id == slip]

    def held_claims(self) -> list[HeldClaim]:
        sweeps = self._sweeps().items()
        return [HeldClaim(table, operator, part) for (table, operator, _), swept in sweeps for part in swept.held]

    def _sweeps(self) -> dict[SweepKey, SweepOutcome]:
        """What the sweep has finished, by table and then in the order of the catalogue."""
        finished = {key: job.value for key, job in self.sweep_jobs if job.finished}
        keys = sorted(finished, key=lambda key: (key[0], _PLACES[key[1]], not key[2]))
        return {key: finished[key] for key in keys}

    def _masked(self) -> list[MaskOutcome]:
        return [outcome for outcome in _values(self.mask_jobs) if outcome]

    def _searched(self) -> dict[str, Result]:
        """The findings of the mask search by id. A table's masks are one finding, with the earliest as its witness."""
        found: dict[str, Result] = {}
        for outcome in self._masked():
            first = found.setdefault(outcome.finding.id, outcome.finding)
            objects = dict.fromkeys(first.objects + outcome.finding.objects)
            found[first.id] = replace(first, objects=tuple(objects))
        return found

    def _coverage(self) -> tuple[Cover, ...]:
        cells: dict[tuple[str, str, Aspect], Cover] = {}
        outcomes: list[SweepOutcome | MaskOutcome] = [*self._sweeps().values(), *self._masked()]
        for outcome in outcomes:
            for cover in outcome.coverage:
                key = cover.table, cover.column, cover.aspect
                cells[key] = _merged(cells[key], cover) if key in cells else cover
        keys = sorted(cells, key=lambda key: (key[:2], list(Aspect).index(key[2])))
        return tuple(cells[key] for key in keys)


def _values(jobs: Iterable[Job[T]]) -> list[T]:
    return [job.value for job in jobs if job.finished]


def _repeats(finding: Result, graver: SweepOutcome | None) -> bool:
    """Whether a graver operator's findings already name every object of this one."""
    if graver is None or finding.verdict is not Verdict.GAMEABLE:
        return False
    named = {name for other in graver.findings if other.verdict is Verdict.GAMEABLE for name in other.objects}
    return named.issuperset(finding.objects)


def _merged(one: Cover, other: Cover) -> Cover:
    """One cell from two. Where only one of them is claimed, its verdict counts."""
    claimed = [cover for cover in (one, other) if cover.claimed]
    verdict = worst(*(cover.verdict for cover in claimed or (one, other)))
    caught_by = tuple(sorted({*one.caught_by, *other.caught_by}))
    return replace(one, verdict=verdict, claimed=bool(claimed), caught_by=caught_by)


def _with_distinct_ids(results: Iterable[Result]) -> list[Result]:
    """`a_b`.`c` and `a`.`b_c` make the same id, so the later one gains a hash of what it names."""
    named: dict[str, Result] = {}
    for result in results:
        if result.id in named:
            suffix = digest(f"{result.verdict} {result.table} {result.objects[:1]} {result.location}")
            result = result.renamed({name: f"{name}-{suffix}" for name in (result.id, *result.covers)})
        named[result.id] = result
    return list(named.values())
