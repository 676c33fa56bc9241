"""The search: Hypothesis goes on where a claim held against the sweep.

It draws other parameters, other rows, and masks: further steps that turn a red determiner green again.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from hypothesis import strategies as st

from gameable._model.results import Cover, Result, Verdict
from gameable._search import engine
from gameable._search.findings import covers_of, cured, finding_id, present
from gameable._search.judge import Judged, judge_survivor, within
from gameable._search.tester import Tester
from gameable.integer_math import bps_mul
from hypothesis_ddl.faults import drawing, masks
from hypothesis_ddl.faults.extents import LAST, Shape
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.faults.steps import Step

MASKED = "masked"
_EXAMPLES = 100
_MEMO_PER_EXAMPLE = 50
_MOST_MASKS = 3
_MADE_UP_ROWS = 6
_OTHER_END = {Shape.HEAD: Shape.TAIL, Shape.TAIL: Shape.HEAD}

Mask = Step | None
"""None stands for padding, whose size follows from the step before it."""
Recipe = tuple[Step, Sequence[Mask]]


@dataclass(frozen=True)
class Lane:
    """One fault on one part. Lanes start with different steps, so no two ever make the same mutant."""

    table: str
    operator: str
    part: str
    masked: bool = False
    """A mask for it is known, so only single steps are still of interest."""


@dataclass(frozen=True)
class Hit:
    finding: Result
    coverage: tuple[Cover, ...]
    masked: bool


def search(tester: Tester, lane: Lane, seed: str | None) -> Hit | None:
    """One batch. Without a seed it is the opening, the same in every run: each parameter, and each likely mask."""
    hunt = _Search(tester, lane)
    with engine.isolated():
        judged = hunt.opening() if seed is None else hunt.batch(seed)
    finding = present(tester, judged) if judged else None
    if judged is None or finding is None:
        return None
    finding = cured(tester, finding, [step.fault for step in judged.steps])
    if len(judged.steps) > 1:
        name = finding_id(MASKED, lane.table)
        finding = replace(finding, id=name, covers=(name,))
    columns = frozenset(column.name for column in hunt.site.table.columns) if hunt.site.rows else frozenset()
    return Hit(finding, tuple(covers_of(judged, columns)), len(judged.steps) > 1)


@dataclass
class _Search:
    tester: Tester
    lane: Lane

    @cached_property
    def site(self) -> Site:
        return self.tester.survey.site(self.lane.table)

    @cached_property
    def variants(self) -> list[Fault]:
        return [
            f
            for f in OPERATORS[self.lane.operator].families(self.site)[self.lane.part]
            if self.tester.claims.harmed(f.harms)
        ]

    def opening(self) -> Judged | None:
        survey, first = self.tester.survey, self.variants[0]
        if any(fault.drawn for fault in self.variants):
            plainest = drawing.variants(self.variants).map(
                lambda f: (Step.of(f, drawing.named_extents(survey, f)[0]), ())
            )
            if recipe := engine.smallest(plainest, self._is_witness, "opening", 40):
                return self._from_either_end(recipe)
        for extent in drawing.named_extents(survey, first)[:2] if first.edit else ():
            for mask in self._likely_masks(first):
                if judged := self._witness((Step.of(first, extent), [mask])):
                    return judged
        return None

    def batch(self, seed: str) -> Judged | None:
        first = self.variants[0]
        followers: st.SearchStrategy[Sequence[Mask]] = st.just(())
        if first.edit and not self.lane.masked:
            others = [*self._touch_ups(), *_made_up_rows(self.site), *self._loosenings()]
            # Padding is as likely as any three others. Every prefix is tried, so one draw makes several mutants.
            mask = st.sampled_from([*[None] * (len(others) // 3 + 1), *others])
            followers = st.tuples(*[mask] * _MOST_MASKS)
        rows = self.tester.survey.site(first.edit.table.name).rows if first.edit else 0
        fewest = bps_mul(rows, self._tolerance(Step(first))) + 1
        step = drawing.steps(self.tester.survey, self.variants, fewest)
        # The lane's memo travels with each batch, so batches grow with it.
        examples = max(_EXAMPLES, len(self.tester.known) // _MEMO_PER_EXAMPLE)
        recipe = engine.smallest_at_random(st.tuples(step, followers), self._is_witness, seed, examples)
        return self._from_either_end(recipe) if recipe else None

    def _is_witness(self, recipe: Recipe) -> bool:
        return self._from_either_end(recipe) is not None

    def _from_either_end(self, recipe: Recipe) -> Judged | None:
        """A draw costs about as much as a mutant, so a run of rows is also tried from the table's other end."""
        step, followers = recipe
        judged = self._witness(recipe)
        if judged is None and (shape := _OTHER_END.get(step.extent.shape)):
            return self._witness((replace(step, extent=replace(step.extent, shape=shape)), followers))
        return judged

    def _witness(self, recipe: Recipe) -> Judged | None:
        step, followers = recipe
        if self._too_small(step):
            return None
        step, alone = self.tester.force(step)
        if alone.survived:
            return self._gameable([step])
        steps = [step]
        for mask in dict.fromkeys(followers) if alone.caught else ():
            if (filled := mask or masks.pad(self.site, step)) and self._gentle([*steps, filled]):
                longer, seen = self.tester.force_all([*steps, filled])
                if seen.survived:
                    return self._gameable(self._fewest(longer))
                steps = longer if seen.caught else steps
        return None

    def _fewest(self, steps: list[Step]) -> list[Step]:
        """Leave out masks until each that is left is needed."""
        for position in range(1, len(steps)) if len(steps) > 2 else ():
            fewer, seen = self.tester.force_all(steps[:position] + steps[position + 1 :])
            if seen.survived:
                return self._fewest(fewer)
        return steps

    def _gameable(self, steps: Sequence[Step]) -> Judged | None:
        judged = judge_survivor(self.tester, steps)
        return judged if judged and judged.verdict is Verdict.GAMEABLE else None

    def _tolerance(self, step: Step) -> int:
        return self.tester.claims.promise(self.tester.claims.harmed(step.fault.harms)).tolerance

    def _too_small(self, step: Step) -> bool:
        """It could at most be tolerated, and the sweep has found that margin."""
        edit = step.fault.edit
        rows = self.tester.survey.site(edit.table.name).rows if edit else 0
        picked = step.extent.count(rows)
        return edit is not None and picked is not None and picked < rows and within(picked, rows, self._tolerance(step))

    def _gentle(self, steps: Sequence[Step]) -> bool:
        """The masks change no more rows than the tolerance, so they cannot have undone the fault."""
        rewritten = sum(bool(step.fault.edit and not step.fault.edit.grows) for step in steps[1:])
        return within(rewritten, self.site.rows, self._tolerance(steps[0]))

    def _likely_masks(self, fault: Fault) -> Iterator[Mask]:
        yield None
        for mask in (*self._touch_ups(), *self._loosenings()):
            if set(mask.fault.columns) & set(fault.columns) and (mask.extent == LAST or not mask.fault.edit):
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


@lru_cache(maxsize=16)
def _made_up_rows(site: Site) -> list[Step]:
    from hypothesis_ddl.valid_rows.strategy import row_strategy

    if not site.ordinary:
        return []
    rows = engine.examples(row_strategy(site.schema, site.table, plain=True), _MADE_UP_ROWS)
    return [step for row in rows if (step := masks.one_more_row(site, row))]
