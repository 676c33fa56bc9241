"""What the jobs of one determiner have brought back, put into an order that does not depend on who finished first."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from gameable._model.results import Cover, DeterminerReport, Result, Status, Verdict
from gameable._model.specs import Spec
from gameable._search.compose import Hit, Lane
from gameable._search.findings import digest
from gameable._search.judge import worst
from gameable._search.sweep import Swept
from gameable._search.tester import Sight
from gameable._search.vacuity import Provoked
from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.operators import OPERATORS

_VERDICTS = (Verdict.FLAKY, Verdict.VACUOUS, Verdict.BRITTLE, Verdict.GAMEABLE, Verdict.TOLERATED, Verdict.UNGUARDED)
_PLACES = {name: place for place, name in enumerate(OPERATORS)}
_UNSEEN = "The run ended before its baseline was built and confirmed. If the budget ended it, raise --budget."
_TOO_SHORT = "The budget ended before the plain faults were through. Raise --budget or --max-mutants."


@dataclass
class Haul:
    spec: Spec
    report: DeterminerReport | None = None
    """The baseline's."""
    flaky: str = ""
    fuzzable: bool = False
    plain_done: bool = False
    swept: bool = False
    sweeps: dict[tuple[str, str, bool], Swept] = field(default_factory=dict)
    """By table, operator, and whether the faults are claimed."""
    hits: dict[tuple[int, int], Hit] = field(default_factory=dict)
    """By batch and lane."""
    provoked: dict[int, Provoked] = field(default_factory=dict)
    brittle: list[Result] = field(default_factory=list)
    replays: dict[str, Sight] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    troubles: list[str] = field(default_factory=list)

    @property
    def witnesses(self) -> int:
        findings = (finding for swept in self.sweeps.values() for finding in swept.findings)
        return sum(finding.verdict is Verdict.GAMEABLE for finding in findings) + len(self._searched())

    def lanes(self) -> list[Lane]:
        return [Lane(table, name, part) for (table, name, _), swept in self._in_order() for part in swept.held]

    def summary(self) -> DeterminerReport:
        if self.report is None:
            reason = self.troubles[0] if self.troubles else _UNSEEN
            return DeterminerReport(self.spec.id, Status.CNV, reason, location=self.spec.location, verified=False)
        if self.report.baseline is not Status.GREEN:
            return self.report
        notes = [
            *self.report.notes,
            *self.notes,
            *(each.note for _, each in sorted(self.provoked.items()) if each.note),
        ]
        if self.troubles:
            notes.append(f"{len(self.troubles):,} of the mutants could not be judged. The first: {min(self.troubles)}")
        elif self.fuzzable and not self.plain_done:
            notes.append(_TOO_SHORT)
        return replace(
            self.report,
            results=self._results(),
            swept=self.swept,
            verified=self.plain_done and not self.troubles,
            coverage=self._coverage(),
            notes=tuple(notes),
        )

    def _in_order(self) -> list[tuple[tuple[str, str, bool], Swept]]:
        return sorted(self.sweeps.items(), key=lambda item: (item[0][0], _PLACES[item[0][1]], not item[0][2]))

    def _searched(self) -> dict[str, Result]:
        """A table's masks are one finding: the earliest is its witness, and it names what the others hid."""
        found: dict[str, Result] = {}
        for _, hit in sorted(self.hits.items()):
            first = found.setdefault(hit.finding.id, hit.finding)
            found[first.id] = replace(first, objects=tuple(dict.fromkeys(first.objects + hit.finding.objects)))
        return found

    def _results(self) -> tuple[Result, ...]:
        searched = self._searched()
        results = [Result("baseline", Verdict.FLAKY, reason=self.flaky)] if self.flaky else []
        results += [each.finding for _, each in sorted(self.provoked.items()) if each.finding]
        results += self.brittle
        results += [
            finding
            for (table, name, _), swept in self._in_order()
            for finding in swept.findings
            if finding.id not in searched and not self._doubles(finding, table, OPERATORS[name].milder_than)
        ]
        results += sorted(searched.values(), key=lambda result: result.id)
        return _distinct(sorted(results, key=lambda result: _VERDICTS.index(result.verdict)))

    def _doubles(self, finding: Result, table: str, graver: str) -> bool:
        swept = self.sweeps.get((table, graver, True))
        others = [other for other in swept.findings if other.verdict is Verdict.GAMEABLE] if swept else []
        return finding.verdict is Verdict.GAMEABLE and set(finding.objects) <= {
            o for each in others for o in each.objects
        }

    def _coverage(self) -> tuple[Cover, ...]:
        cells: dict[tuple[str, str, Aspect], Cover] = {}
        covers = [cover for _, swept in self._in_order() for cover in swept.coverage]
        for cover in [*covers, *(cover for hit in self.hits.values() for cover in hit.coverage)]:
            key = cover.table, cover.column, cover.aspect
            cells[key] = _merged(cells[key], cover) if key in cells else cover
        return tuple(cells[key] for key in sorted(cells, key=lambda key: (key[:2], list(Aspect).index(key[2]))))


def _merged(one: Cover, other: Cover) -> Cover:
    """What is said of a claimed cell is said of the faults that harm the claim."""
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
