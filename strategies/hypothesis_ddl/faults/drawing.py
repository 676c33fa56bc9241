"""Hypothesis strategies for faults and their extents. Each shrinks towards the plainest witness.

Rows are found by position and values are SQL, so that nothing drawn holds a value of the user's rows.
"""

from __future__ import annotations

from collections.abc import Sequence

from hypothesis import strategies as st

from hypothesis_ddl.faults.extents import ALL, Extent, Reach, Shape
from hypothesis_ddl.faults.fault import Fault, Step
from hypothesis_ddl.faults.sites import Survey


def variants(faults: Sequence[Fault]) -> st.SearchStrategy[Fault]:
    """One of the faults, or one of theirs with another parameter. Shrinks towards the first."""
    return st.sampled_from(faults) | further_variants(faults)


def further_variants(faults: Sequence[Fault]) -> st.SearchStrategy[Fault]:
    """One of the faults with another parameter."""

    def others(fault: Fault) -> st.SearchStrategy[Fault]:
        if fault.drawn:
            return fault.drawn().map(fault.varied)
        return st.sampled_from(fault.listed).map(lambda make: fault.varied(make()))

    return st.one_of([others(fault) for fault in faults if fault.drawn or fault.listed])


def extents(survey: Survey, fault: Fault, fewest: int = 1) -> st.SearchStrategy[Extent]:
    """The extents of a fault. Shrinks towards a named extent, else towards the fewest rows nearest to the head."""
    named = survey.named_extents(fault)
    site = survey.site(fault.edit.table.name) if fault.edit else None
    if site is None or fault.edit is None or fault.edit.reach is Reach.WHOLE or site.rows < max(3, fewest + 1):
        return st.sampled_from(named) if named else st.nothing()
    rows = site.rows
    others = [Extent(Shape.EVERY, step) for step in (2, 3, 4)]
    others += [
        Extent(Shape.GROUP, skip=skip, group=field.ref)
        for field in site.groups
        for skip in range(field.profile.distinct)
    ]

    def windows(most: int) -> st.SearchStrategy[Extent]:
        ends = st.sampled_from((Shape.HEAD, Shape.TAIL))
        window = st.tuples(ends, st.integers(fewest, most), st.integers(0, rows // 2))
        return window.map(lambda w: Extent(w[0], w[1], min(w[2], rows - w[1])))

    # Few rows are the likeliest to get past a check.
    return st.sampled_from(named + others) | windows(min(fewest + fewest // 10, rows - 1)) | windows(rows - 1)


def steps(survey: Survey, faults: Sequence[Fault], fewest: int = 1) -> st.SearchStrategy[Step]:
    """One step from variants of a single fault. A drawn run of rows has at least `fewest`."""

    def step(drawn: tuple[Fault, Extent]) -> Step:
        fault, extent = drawn
        return Step.of(fault, extent if fault.edit and fault.edit.reach is not Reach.WHOLE else ALL)

    return st.tuples(variants(faults), extents(survey, faults[0], fewest)).map(step)
