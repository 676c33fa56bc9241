"""Where a claim held against the sweep, try the fault with other parameters, and then with a mask.

A mask is one further step that turns a red determiner green again, such as padding a table with copies.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from gameable._model.results import Cover, Result, Verdict
from gameable._search import shrinking
from gameable._search.findings import covers_of, finding_id, present
from gameable._search.judge import Judged, judge_survivor, within
from gameable._search.tester import Tester
from hypothesis_ddl.faults import drawing, masks
from hypothesis_ddl.faults.fault import Fault, Step
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.faults.sites import Site

MASKED = "masked"
_PARAMETERS = 40


@dataclass(frozen=True)
class HeldClaim:
    """One operator's fault on one part, which the sweep found caught or tolerated."""

    table: str
    operator: str
    part: str


@dataclass(frozen=True)
class MaskOutcome:
    finding: Result
    coverage: tuple[Cover, ...]


def search(tester: Tester, held: HeldClaim) -> MaskOutcome | None:
    """Try to get the fault past the determiner after all, and return the finding if that works."""
    attempts = _MaskSearch(tester, held)
    with shrinking.isolated():
        judged = attempts.other_parameters() or attempts.masked()
    finding = present(tester, judged) if judged else None
    if judged is None or finding is None:
        return None
    if len(judged.steps) > 1:
        name = finding_id(MASKED, held.table)
        finding = replace(finding.renamed({finding.id: name}), weight=finding.weight // 2)
    columns = frozenset(column.name for column in attempts.site.table.columns) if attempts.site.rows else frozenset()
    return MaskOutcome(finding, tuple(covers_of(judged, columns)))


@dataclass
class _MaskSearch:
    tester: Tester
    held: HeldClaim

    @cached_property
    def site(self) -> Site:
        return self.tester.survey.site(self.held.table)

    @cached_property
    def variants(self) -> list[Fault]:
        return [
            f
            for f in OPERATORS[self.held.operator].variants(self.site)[self.held.part]
            if f.harmful and self.tester.claims.harmed(f)
        ]

    def other_parameters(self) -> Judged | None:
        """A witness among the fault's other parameters. Hypothesis draws them, and shrinks towards the plainest."""
        if not any(fault.drawn for fault in self.variants):
            return None
        steps = drawing.variants(self.variants).map(
            lambda f: Step.of(f, drawing.named_extents(self.tester.survey, f)[0])
        )
        step = shrinking.smallest(steps, lambda drawn: self._witness(drawn) is not None, "parameters", _PARAMETERS)
        return self._witness(step) if step else None

    def masked(self) -> Judged | None:
        """A witness made of the fault and one mask."""
        first = self.variants[0]
        for extent in drawing.named_extents(self.tester.survey, first)[:2] if first.edit else ():
            step, alone = self.tester.force(Step.of(first, extent))
            # A rule claims only itself, so what a rule alone catches needs no mask.
            by_own = any(not self.tester.case.traits[at].rule for at in alone.red)
            for mask in self._likely_masks(step) if by_own else ():
                steps, seen = self.tester.force_all([step, mask])
                if seen.survived and (judged := self._gameable(steps)):
                    return judged
        return None

    def _witness(self, step: Step) -> Judged | None:
        step, seen = self.tester.force(step)
        return self._gameable([step]) if seen.survived else None

    def _gameable(self, steps: Sequence[Step]) -> Judged | None:
        judged = judge_survivor(self.tester, steps)
        return judged if judged and judged.verdict is Verdict.GAMEABLE else None

    def _likely_masks(self, step: Step) -> Iterator[Step]:
        """The masks to try. None rewrites more rows than the tolerance, so none can have undone the fault."""
        claims, fault = self.tester.claims, step.fault
        # Where all rows are alike, copies of one would put back just what was lost.
        if any(field.profile.distinct > 1 and not field.column.serial for field in self.site.all_fields):
            yield from filter(None, [masks.pad(self.site, step, self.site.rows)])
        one_row = within(1, self.site.rows, claims.promise(claims.harmed(fault)).tolerance)
        for mask in (*(self._touch_ups() if one_row else ()), *self._loosenings()):
            if set(mask.fault.columns) & set(fault.columns):
                yield mask

    def _touch_ups(self) -> list[Step]:
        traits = self.tester.case.traits
        read = [f for f in _faults(self.site) if any(probe.reads(f.table, f.part) for probe in traits)]
        # A date in the future is the mask that really happens.
        return masks.touch_ups(sorted(read, key=lambda fault: fault.operator != "future-times"))

    def _loosenings(self) -> list[Step]:
        traits = self.tester.case.traits
        return masks.loosenings(
            f for f in _faults(self.site) if any(probe.reads(f.table, name) for probe in traits for name in f.columns)
        )


@lru_cache(maxsize=16)
def _faults(site: Site) -> list[Fault]:
    return [fault for operator in OPERATORS.values() for fault in operator.faults(site)]
