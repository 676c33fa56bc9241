"""Try one fault on more and fewer rows, and give its verdict: caught, GAMEABLE, tolerated or unguarded."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from gameable._engines.base import Query, Rows
from gameable._model.results import Status, Verdict
from gameable._search.tester import Observation, Tester
from gameable._search.verdicts import Judged, worst
from gameable.integer_math import bps_mul, safe_div
from hypothesis_ddl.faults.extents import ALL, PARTS, Extent, Reach, Shape, middle, portion
from hypothesis_ddl.faults.fault import Fault, Step
from hypothesis_ddl.sql import all_of


def within(damaged: int, population: int, tolerance: int) -> bool:
    """Whether that much damage is within the tolerance, given in basis points."""
    return damaged <= bps_mul(population, tolerance)


def judge_variants(tester: Tester, variants: Sequence[Fault]) -> Judged | None:
    """The worst verdict among variants of one fault. None where each is rejected, or changes nothing."""
    best: Judged | None = None
    caught_by: frozenset[int] = frozenset()
    is_claimed = any(tester.claims.harmed(fault, fault.harms | fault.voids) for fault in variants)
    for fault in variants:
        judged = _Trial(tester, fault).judge()
        if judged:
            caught_by |= judged.caught_by
            if best is None or worst(best.verdict, judged.verdict) is not best.verdict:
                best = judged
            # Without a claim no verdict is worse than unguarded, so the other variants could change nothing.
            if judged.verdict is (Verdict.GAMEABLE if is_claimed else Verdict.UNGUARDED):
                break
    return replace(best, caught_by=caught_by) if best else None


def judge_survivor(tester: Tester, steps: Sequence[Step]) -> Judged | None:
    """The verdict on a green mutant whose fault is caught on other rows or in another form."""
    first = steps[0]
    harmed, edit = tuple(tester.claims.harmed(first.fault, first.harms)), first.fault.edit
    if not harmed or (first.extent.spares_newest and all(tester.claims.promise([c]).recent_only for c in harmed)):
        return None
    if len(steps) == 1 and tester.claims.promise(harmed).inferred and _spares_picked_rows(tester, first):
        return None
    damaged = tester.damage(steps)
    if edit is None or damaged is None:
        return Judged(Verdict.GAMEABLE, tuple(steps), harmed)
    if damaged == 0:
        return None
    partial = first.extent != ALL or len(steps) > 1
    tolerated = partial and within(damaged, edit.population, tester.claims.promise(harmed).tolerance)
    return Judged(Verdict.TOLERATED if tolerated else Verdict.GAMEABLE, tuple(steps), harmed, damaged)


def _spares_picked_rows(tester: Tester, step: Step) -> bool:
    """Whether the step damages only rows that each probe leaves out on purpose, as with `kind = 'refund'`."""
    edit = step.fault.edit
    if edit is None or edit.verb == "INSERT" or step.extent == ALL:
        return False
    table = edit.table
    readers = [probe for probe in tester.case.own if probe.reads(table.name)]
    for probe in readers:
        own = [each for each in probe.picks if each.table == table.name]
        # A condition on the damaged column judges it.
        picked = all_of(*(each.sql[0] for each in own if set(each.columns).isdisjoint(edit.written)))
        if not picked:
            return False
        # With no picked row at all the answer is NULL: then the condition is the alarm itself.
        hit = f"SELECT max(CASE WHEN {step.extent.where(table)} THEN 1 ELSE 0 END) FROM {table.ref} WHERE {picked}"
        (reply,) = tester.sandbox.ask([Query(hit)])
        if not isinstance(reply, Rows) or reply.rows[0][0] != 0:
            return False
    return bool(readers)


@dataclass
class _Trial:
    """One fault through its extents, from the largest down."""

    tester: Tester
    fault: Fault
    caught: Step | None = None
    caught_by: set[int] = field(default_factory=set)

    def judge(self) -> Judged | None:
        judged = self._survivor()
        if judged is None and self.caught:
            judged = Judged(
                Verdict.CAUGHT, (self.caught,), tuple(self.tester.claims.harmed(self.fault, self.caught.harms))
            )
        if judged and judged.verdict is Verdict.TOLERATED and not self.caught:
            judged = replace(judged, verdict=Verdict.GAMEABLE)
        return replace(judged, caught_by=frozenset(self.caught_by)) if judged else None

    def _survivor(self) -> Judged | None:
        extents = self.tester.survey.named_extents(self.fault)
        claimed = bool(self.tester.claims.harmed(self.fault))
        tolerated: list[Judged] = []
        for step in self._survivors(extents if claimed else extents[:1], bisect=claimed):
            harmed = tuple(self.tester.claims.harmed(self.fault, step.harms))
            if not harmed or step.extent == ALL:
                return Judged(Verdict.GAMEABLE if harmed else Verdict.UNGUARDED, (step,), harmed)
            if judged := judge_survivor(self.tester, [step]):
                if judged.verdict is Verdict.GAMEABLE:
                    return judged
                tolerated.append(judged)
        return max(tolerated, key=lambda judged: judged.damaged or 0, default=None)

    def _survivors(self, extents: Sequence[Extent], *, bisect: bool) -> Iterator[Step]:
        for extent in extents:
            step, seen = self._try(extent)
            if seen.survived:
                yield step
        edit = self.fault.edit
        if bisect and edit and edit.reach is not Reach.WHOLE and self.caught:
            yield from self._margins(self.tester.survey.site(edit.table.name).rows)

    def _margins(self, rows: int) -> Iterator[Step]:
        """The longest tail and the longest head that pass. Where neither does, one row between them."""
        longest = 0
        any_passes = False
        for shape in (Shape.TAIL, Shape.HEAD):
            best = None
            # A part of a large table is a hundredth of it. So first see whether even a single row passes.
            if rows > PARTS and not longest:
                step, seen = self._try(Extent(shape, 1))
                if seen.status is not Status.GREEN:
                    continue
                any_passes = True
                best = step if seen.changed else None

            longest, longer = self._bisect(shape, rows, longest)
            best = longer or best
            any_passes |= longest > 0
            if best:
                yield from self._halfway(best, shape, rows, longest)
                yield best

        if not any_passes and rows > 2:
            step, seen = self._try(middle(rows))
            if seen.survived:
                yield step

    def _bisect(self, shape: Shape, rows: int, known: int) -> tuple[int, Step | None]:
        """The most parts of that shape that pass, with their step if they are more than the `known` number."""
        best = None
        low, high = known, min(rows, PARTS)
        # The first size tried is the smallest that would be news. If that is caught, nothing more passes.
        size = known + 1
        while low < size < high:
            step, seen = self._try(self._portion(shape, size, rows))
            if seen.status is Status.GREEN:
                low = size
                best = step if seen.changed else best
            else:
                high = size
            size = safe_div(low + high, 2)
        return low, best

    def _halfway(self, edge: Step, shape: Shape, rows: int, parts: int) -> Iterator[Step]:
        """A survivor between the tolerance and the edge. One on the edge would be caught after the next few rows."""
        claims = self.tester.claims
        harmed = claims.harmed(self.fault, edge.harms)
        if rows <= PARTS or not harmed:
            return
        tolerated = safe_div(claims.promise(harmed).tolerance, PARTS)
        halfway = safe_div(parts + tolerated + 1, 2)
        if halfway < parts:
            step, seen = self._try(self._portion(shape, halfway, rows))
            if seen.survived:
                yield step

    def _portion(self, shape: Shape, parts: int, rows: int) -> Extent:
        return portion(shape, parts, rows, deletes=self.fault.row_edit.verb == "DELETE")

    def _try(self, extent: Extent) -> tuple[Step, Observation]:
        step, seen = self.tester.force(Step.of(self.fault, extent))
        if seen.caught:
            self.caught = self.caught or step
            self.caught_by.update(seen.red)
        return step, seen
