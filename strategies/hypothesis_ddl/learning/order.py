"""Rules about groups of rows and their order: meters, versions, and entries that balance."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.incidents import (
    faults_of,
    few_rows,
)
from hypothesis_ddl.faults.operators.plausible import HIGHEST
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.clocks import clock_of, window
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import MARGIN, held_on
from hypothesis_ddl.learning.rows import numbers, spans
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import WEEK, Role
from hypothesis_ddl.profile.words import says
from hypothesis_ddl.rules import EachGroup, InOrder

_FEWEST_STEPS = 30
_STEPS_OF_A_METER = 10
"""A meter must have risen so many times in each group, on average. Fewer rises may be chance."""
_MOST_GROUPINGS = 4
Groups = list[list[dict[str, Any]]]


def learn(data: Data, site: Site) -> Iterator[Learned]:
    sample = data.sample(site.name)
    rows = [dict(zip(sample, row, strict=True)) for row in zip(*sample.values(), strict=True)]
    whole = list(_meters(data, site, None, [rows]))
    yield from (each for each in whole if says(each.columns[0], words.GROWING))
    by = [field for field in site.fields(Role.LINK, Role.KEY) if not field.profile.unique and field.name in sample]
    known = {each.columns[0] for each in whole}
    for field in by[:_MOST_GROUPINGS]:
        grouped = defaultdict(list)
        for row in rows:
            grouped[row[field.name]].append(row)
        groups = [members for key, members in grouped.items() if key is not None]
        for meter in _meters(data, site, field, groups):
            yield from [] if meter.columns[0] in known else [meter]
            known.add(meter.columns[0])
        yield from _versions(data, site, field, groups)
        if sum(len(group) > 1 for group in groups) >= _FEWEST_STEPS:
            yield from _one_current(data, site, field, groups)
            yield from _balances(data, site, field, groups)


def _steps(groups: Groups, order: str, column: str) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each row that has an `order`, with the next of its group."""
    known = ([row for row in group if row[order] is not None] for group in groups)
    ordered = (
        sorted(group, key=lambda row: (str(row[order]), row[column] is None, row[column] or 0)) for group in known
    )
    return [step for group in ordered for step in pairwise(group)]


def _meters(data: Data, site: Site, by: Field | None, groups: Groups) -> Iterator[Learned]:
    """Learn which numbers never fall. Rows are ordered by when things happened, not by when they were recorded."""
    clock, sample = clock_of(data, site.name), data.sample(site.name)
    recorded = words.LOADED | words.CREATED | words.UPDATED | words.BIRTH
    times = [field for field in site.fields(Role.TIME) if not field.sparse and not says(field.name, recorded)]
    order = times[0] if times else clock.field if clock and clock.days else None
    for field in numbers(data, site) if order and order.name in sample else ():
        assert order is not None
        metered = [read for group in groups if (read := [row for row in group if row[field.name] is not None])]
        changes = [after[field.name] - before[field.name] for before, after in _steps(metered, order.name, field.name)]
        rises = sum(change > 0 for change in changes)
        # Rows of one moment rise by the way they were sorted.
        moments = sum(len({row[order.name] for row in group}) - 1 for group in metered)
        if min(rises, moments) >= max(_FEWEST_STEPS, _STEPS_OF_A_METER * len(metered)) and min(changes) >= 0:
            groups_by = (by.name,) if by else ()
            recent = window(data, site, guess=True, last=WEEK)
            rule = InOrder(table=site.name, by=groups_by, order=order.name, never_falls=field.name, **recent)
            faults = faults_of("misplaced-values", field, few_rows(field))
            yield Learned(rule, Aspect.DOMAIN, (field.name, order.name), held_on(len(changes), "steps"), faults)


def _versions(data: Data, site: Site, by: Field, groups: Groups) -> Iterator[Learned]:
    """Learn that each version ends where the next of its group begins."""
    for start, end in (
        span for span in spans(site) if span[0].profile.stamp and span[0].profile.textual == span[1].profile.textual
    ):
        steps = _steps(groups, start.name, start.name)
        if len(steps) >= _FEWEST_STEPS and all(before[end.name] == after[start.name] for before, after in steps):
            assert end.profile.stamp is not None
            rule = InOrder(table=site.name, by=(by.name,), order=start.name, ends=end.name)
            replaced = f"({by.ref}, {end.ref}) IN (SELECT {by.ref}, {start.ref} FROM {site.table.ref})"
            faults = faults_of("misplaced-values", end, few_rows(end, replaced), HIGHEST)
            yield Learned(rule, Aspect.UNIQUENESS, (end.name, start.name), held_on(len(steps), "steps"), faults)


def _mostly(checks: list[bool]) -> bool:
    """Whether nine in ten are true. The sample may have cut groups in two, and the rule is tried on all rows later."""
    return sum(checks) * 10 >= len(checks) * 9


def _one_current(data: Data, site: Site, by: Field, groups: Groups) -> Iterator[Learned]:
    """Learn that exactly one row of each group has a flag set."""
    for field in site.fields(Role.FLAG):
        if _mostly([sum(bool(row[field.name]) for row in group) == 1 for group in groups if len(group) > 1]):
            true = field.ref if not field.profile.numeric else f"{field.ref} = 1"
            holds, means = f"count(*) FILTER (WHERE {true}) = 1", f"exactly one row has {field.name}"
            rule = EachGroup(table=site.name, by=(by.name,), holds=holds, means=means)
            faults = faults_of("misplaced-values", field, few_rows(field, f"NOT ({true})"), HIGHEST)
            yield Learned(rule, Aspect.UNIQUENESS, (field.name,), held_on(len(groups), "groups"), faults)


def _balances(data: Data, site: Site, by: Field, groups: Groups) -> Iterator[Learned]:
    """Learn that each group's amounts sum to zero: as they are, signed by another column, or debit less credit."""
    amounts = [field for field in numbers(data, site) if field.profile.distinct > _STEPS_OF_A_METER]
    sides = [field for field in site.fields(Role.CHOICE) if field.profile.distinct == 2 and not field.sparse]
    for field in amounts:
        ref, name = field.ref, field.name
        nets: dict[str, Any] = {f"sum({ref})": lambda row, name=name: row[name] or 0}
        for side in sides:
            first = min(map(str, side.profile.sample))
            signed = f"sum(CASE {side.text} WHEN {data.dialect.literal(first)} THEN {ref} ELSE -{ref} END)"
            nets[signed] = lambda row, name=name, side=side.name, first=first: (
                (row[name] or 0) * (1 if row[side] == first else -1)
            )
        for other in amounts[amounts.index(field) + 1 :]:
            if Counter(row[name] == row[other.name] for group in groups for row in group).most_common(1)[0][0] is False:
                less = f"sum(coalesce({ref}, 0) - coalesce({other.ref}, 0))"
                nets[less] = lambda row, name=name, other=other.name: (row[name] or 0) - (row[other] or 0)
        for net, amount in nets.items():
            moved = [group for group in groups if any(map(amount, group))]
            if len(moved) >= _FEWEST_STEPS and _mostly([abs(sum(map(amount, group))) <= MARGIN for group in moved]):
                rule = EachGroup(
                    table=site.name, by=(by.name,), holds=f"abs({net}) <= {MARGIN}", means=f"{name} balances"
                )
                faults = faults_of("misplaced-values", field, few_rows(field, f"{ref} <> 0", rows=1), HIGHEST)
                yield Learned(rule, Aspect.SYNC, (name,), held_on(len(moved), "groups"), faults)
                break
