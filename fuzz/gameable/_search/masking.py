"""Where a claim held against the sweep, try the fault with other parameters, and then with a mask.

A mask is one further step that turns a red determiner green again, such as padding a table with copies.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain

from gameable._model.results import Cover, Result, Verdict
from gameable._search.findings import covers_of, finding_id, present
from gameable._search.judge import judge_survivor, within
from gameable._search.tester import Tester
from gameable._search.verdicts import Judged
from hypothesis_ddl.faults import masks
from hypothesis_ddl.faults.extents import middle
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
    judged = attempts.other_parameters() or attempts.masked()
    if judged is None:
        return None
    finding = present(tester, judged)
    if finding is None:
        return None
    if len(judged.steps) > 1:
        # Two things must go wrong for a mask, so it counts half as much as its first step alone.
        name = finding_id(MASKED, held.table)
        finding = replace(finding.renamed({finding.id: name}), weight=finding.weight // 2)
    columns: frozenset[str] = frozenset()
    if attempts.site.rows:
        columns = frozenset(column.name for column in attempts.site.table.columns)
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
        """The forms of the fault that harm a claim."""
        forms = OPERATORS[self.held.operator].variants(self.site)[self.held.part]
        return [fault for fault in forms if fault.harmful and self.tester.claims.harmed(fault)]

    def other_parameters(self) -> Judged | None:
        """The plainest witness among the fault's other parameters. Hypothesis draws those that are too many to list."""
        if not any(fault.listed or fault.drawn for fault in self.variants):
            return None
        listed = (fault.varied(make()) for fault in self.variants for make in fault.listed)
        witnesses = map(self._on_most_rows, chain(self.variants, listed))
        return next(filter(None, witnesses), None) or self._drawn_parameters()

    def _drawn_parameters(self) -> Judged | None:
        open_ended = [fault for fault in self.variants if fault.drawn]
        if not open_ended:
            return None
        # Hypothesis is slow to import, and most checks never need it.
        from gameable._search import shrinking
        from hypothesis_ddl.faults import drawing

        def is_witness(fault: Fault) -> bool:
            return self._on_most_rows(fault) is not None

        with shrinking.isolated():
            found = shrinking.smallest(drawing.further_variants(open_ended), is_witness, "parameters", _PARAMETERS)
        return self._on_most_rows(found) if found else None

    def _on_most_rows(self, fault: Fault) -> Judged | None:
        return self._witness([Step.of(fault, self.tester.survey.named_extents(fault)[0])])

    def masked(self) -> Judged | None:
        """A witness made of the fault and one mask."""
        fault = self.variants[0]
        if fault.edit is None:
            return None
        for extent in self.tester.survey.named_extents(fault)[:2]:
            step, alone = self.tester.force(Step.of(fault, extent))
            # A rule claims only itself, so what a rule alone catches needs no mask.
            if all(self.tester.case.traits[position].rule for position in alone.red):
                continue
            for mask in self._likely_masks(step):
                if judged := self._witness([step, mask]):
                    return judged
        return None

    def _witness(self, steps: Sequence[Step]) -> Judged | None:
        """The steps as they were judged, if they get past the determiner and harm one of its claims."""
        if len(steps) == 1:
            only, seen = self.tester.force(steps[0])
            forced = [only]
        else:
            forced, seen = self.tester.force_all(steps)
        judged = judge_survivor(self.tester, forced) if seen.survived else None
        return judged if judged and judged.verdict is Verdict.GAMEABLE else None

    def _likely_masks(self, step: Step) -> Iterator[Step]:
        """The masks to try. None rewrites more rows than the tolerance, so none can have undone the fault."""
        site, claims, fault = self.site, self.tester.claims, step.fault
        # Where all rows are alike, copies of one would put back just what was lost.
        rows_differ = any(field.profile.distinct > 1 and not field.column.serial for field in site.all_fields)
        if rows_differ and (copies := masks.pad(site, step, site.rows)):
            yield copies

        candidates = []
        if within(1, site.rows, claims.promise(claims.harmed(fault)).tolerance) and not self._seen_in_one_row(fault):
            candidates += self._touch_ups()
        # Nobody changes the schema to hide a fault. That is tried where someone has asked for every hole.
        if claims.promise(claims.harmed(fault)).inferred:
            candidates = [mask for mask in candidates if not mask.fault.changes]
        else:
            candidates += self._loosenings()
        for mask in candidates:
            if not set(mask.fault.columns).isdisjoint(fault.columns):
                yield mask

    def _seen_in_one_row(self, fault: Fault) -> bool:
        """Whether a query catches the fault in any single row. Then no change to one row can hide it in the others."""
        _, seen = self.tester.force(Step.of(fault, middle(self.site.rows)))
        return any(not self.tester.case.traits[position].rule for position in seen.asserted)

    def _touch_ups(self) -> list[Step]:
        """Changes to one value that a probe reads."""
        read = [fault for fault in _faults(self.site) if self._is_read(fault.table, fault.part)]
        # A date in the future is the mask that really happens.
        read.sort(key=lambda fault: fault.operator != "future-times")
        return masks.touch_ups(read)

    def _loosenings(self) -> list[Step]:
        """Changes to the constraints or the type of a column that a probe reads."""
        read = [each for each in _faults(self.site) if any(self._is_read(each.table, name) for name in each.columns)]
        return masks.loosenings(read)

    def _is_read(self, table: str, column: str) -> bool:
        return any(traits.reads(table, column) for traits in self.tester.case.traits)


@lru_cache(maxsize=16)
def _faults(site: Site) -> list[Fault]:
    return [fault for operator in OPERATORS.values() for fault in operator.faults(site)]
