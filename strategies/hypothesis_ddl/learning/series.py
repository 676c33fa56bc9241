"""Learn how each reading follows the last one of the same thing, where a table holds one a day or so."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from math import isfinite, prod
from statistics import median
from typing import Any

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.batches import newest_batch
from hypothesis_ddl.faults.incidents import faults_of, few_rows
from hypothesis_ddl.faults.operators.figures import figures
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.clocks import FEWEST_PERIODS, TableClock, clock_of
from hypothesis_ddl.learning.data import Data, Learned, sampled
from hypothesis_ddl.learning.evidence import held_on
from hypothesis_ddl.learning.usual import UNLIKELY
from hypothesis_ddl.profile.facts import DAY, Role
from hypothesis_ddl.rules import EachRow, Series

Step = tuple[int, int]
"""The places in the sample of a row, and of a later row of the same thing."""

_LEAP = 5
"""The widest round factor that catches one digit too many, whatever the reading did meanwhile."""
_SMOOTH = 2
"""A column gets the rule only if it has not leapt by this much."""
_MOST_FIGURES = 6


def learn(data: Data, site: Site) -> Iterator[Learned]:
    clock = clock_of(data, site.name)
    if clock is None or clock.every is None or len(clock.days) < FEWEST_PERIODS:
        return
    # The sample of a large table holds too few of its batches to show how they follow each other.
    if clock.large:
        return
    sample = data.sample(site.name)
    fields = [field for field in figures(site) if field.name in sample]
    if clock.small:
        yield from _decimals(data, clock, fields)
    # Among many rows a day, one that lacks all its figures is soon found.
    if max(clock.sizes) <= 2:
        yield from _some_figure(data, clock, fields)
    pause = max(later - earlier for earlier, later in pairwise(clock.days))
    keys: dict[str, Any] = {"table": site.name, "clock": clock.name, "unit": clock.unit, "last": (2 * pause + 2) * DAY}
    by = _things(data, clock)
    if by is not None:
        steps = _steps(data, clock, by)
        readings = [field for field in fields if field.name not in by and _changes(sample[field.name], steps)]
        # A stale source serves the last day again, so a row is compared with its like of the day before.
        things = len(sample[clock.name]) - len(steps)
        back = max(round(median(clock.sizes) / things), 1) if clock.every == DAY else 1
        daily = _steps(data, clock, by, back)
        yield from _movement(data, clock, readings[:_MOST_FIGURES], daily, {**keys, "by": by, "back": back})
    mixed = _steps(data, clock, ())
    # Many readings a day of one thing, such as gusts of wind, leap now and then.
    known = {by: _steps(data, clock, by)} if by is not None and (by or clock.small) else {}
    guessed = {} if by else {each: _steps(data, clock, each) for each in _possible_things(data, site)}
    for field in fields:
        values = sample[field.name]
        # Where things report at their own times, the proof of a grouping is that the column leaps without it.
        leaps_when_mixed = _count_leaps(_pairs(values, mixed), 0) * 10 >= len(mixed)
        for each, steps in (known | guessed if leaps_when_mixed else known).items():
            if _changes(values, steps) and (learned := _leaps(data, field, steps, {**keys, "by": each})):
                yield learned
                break


def _possible_things(data: Data, site: Site) -> list[tuple[str, ...]]:
    """The columns with few enough values that each could be a thing with a history."""
    sample = data.sample(site.name)
    codes = [field.name for field in sampled(site) if field.role is not Role.TIME]
    few = [name for name in codes if 1 < len(set(sample[name])) <= len(sample[name]) // FEWEST_PERIODS]
    return [(name,) for name in few[:_MOST_FIGURES]]


def _count_leaps(pairs: Sequence[tuple[float, float]], above: int) -> int:
    sizes = (sorted(map(abs, pair)) for pair in pairs)
    return sum(large > _SMOOTH * max(small, above) for small, large in sizes)


def _things(data: Data, clock: TableClock) -> tuple[str, ...] | None:
    """The columns that say of which thing a row is a reading. Empty for one thing, and None where none do."""
    site = clock.field.site
    sample = data.sample(site.name)
    times = sample.get(clock.name, ())
    moments = len(set(times))
    if moments < FEWEST_PERIODS // 2:
        return None
    if moments * 100 >= len(times) * 98:
        return () if max(clock.sizes) <= 2 or len(set(clock.sizes)) <= 3 else None
    # A name outlives the codes and places that go with it.
    for field in sorted(sampled(site), key=lambda field: (not field.profile.textual, field.role is Role.NUMBER)):
        things = sample[field.name]
        cells = len(set(zip(things, times, strict=True)))
        if cells * 100 >= len(times) * 98 and cells * 2 >= len(set(things)) * moments:
            return (field.name,)
    codes = [field.name for field in site.fields(Role.CHOICE, Role.LINK) if field.name in sample]
    for pair in combinations(codes[:_MOST_FIGURES], 2):
        if len(set(zip(*(sample[name] for name in pair), times, strict=True))) * 100 >= len(times) * 98:
            return pair
    return None


def _steps(data: Data, clock: TableClock, by: Sequence[str], back: int = 1) -> list[Step]:
    sample = data.sample(clock.field.site.name)
    places: dict[tuple[object, ...], list[int]] = {}
    steps = []
    for at in range(len(sample[clock.name])):
        earlier = places.setdefault(tuple(sample[name][at] for name in by), [])
        if len(earlier) >= back:
            steps.append((earlier[-back], at))
        earlier.append(at)
    return steps


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and isfinite(value)


def _pairs(values: Sequence[Any], steps: Sequence[Step]) -> list[tuple[float, float]]:
    return [(values[old], values[new]) for old, new in steps if _is_number(values[old]) and _is_number(values[new])]


def _changes(values: Sequence[Any], steps: Sequence[Step]) -> bool:
    """Whether it is a reading, and no fixed trait of the thing."""
    return sum(old != new for old, new in _pairs(values, steps)) * 10 >= len(steps)


def _leaps(data: Data, field: Field, steps: Sequence[Step], keys: dict[str, Any]) -> Learned | None:
    """Learn that the column never leaps. What began from nothing grows fast at first, so the last third decides."""
    values = data.sample(field.site.name)[field.name]
    pairs = [(abs(old), abs(new)) for old, new in _pairs(values, steps[len(steps) * 2 // 3 :])]
    running = all(old <= new for old, new in pairs)
    if len(pairs) < (FEWEST_PERIODS // 2 if running else 2 * FEWEST_PERIODS):
        return None
    counted = all(float(new).is_integer() for _, new in pairs)
    for above in (100, 1000) if counted else (0, 1, 10):
        guarded = sum(new > above for _, new in pairs) * 2 >= len(pairs)
        if guarded and not _count_leaps(pairs, above):
            rule = Series(steady=(field.name,), factor=_LEAP, above=above, **keys)
            faults = faults_of("wrong-scale", field, few_rows(field))
            return Learned(rule, Aspect.DOMAIN, (field.name,), held_on(len(pairs), "recent rows"), faults)
    return None


def _movement(
    data: Data, clock: TableClock, fields: Sequence[Field], steps: Sequence[Step], keys: dict[str, Any]
) -> Iterator[Learned]:
    """Learn that the figures do not stand still, if they never have for long, and chance would hardly make them."""
    site = clock.field.site
    columns = [data.sample(site.name)[field.name] for field in fields]
    if not columns or len(steps) < 2 * FEWEST_PERIODS:
        return
    still = [all(values[old] == values[new] for values in columns) for old, new in steps]
    batch = min(sorted(clock.sizes)[len(clock.sizes) // 10], len(still))
    worst = max(sum(still[at : at + batch]) for at in range(0, len(still), max(batch // 4, 1)))
    chances = [(sum(old == new for old, new in _pairs(values, steps)) + 1) / len(steps) for values in columns]
    if worst * 2 >= batch or prod(chances) ** batch > UNLIKELY:
        return
    names = tuple(field.name for field in fields)
    rule = Series(moving=names, tolerance=9000, **keys)
    newest = few_rows(site, rows=3 * max(clock.sizes[-3:]))
    faults = faults_of("frozen-figures", site, newest)
    yield Learned(rule, Aspect.FRESHNESS, names, held_on(len(steps), "recent rows"), faults)


def _decimals(data: Data, clock: TableClock, fields: Sequence[Field]) -> Iterator[Learned]:
    """Learn that no row has only whole numbers. In a small batch, one column alone may have those by chance."""
    site, chances = clock.field.site, dict[Field, float]()
    for field in fields:
        numbers = list(filter(_is_number, data.sample(site.name)[field.name]))
        chance = (sum(float(number).is_integer() for number in numbers) + 1) / (len(numbers) + 1)
        if chance < 0.25 and len(chances) < _MOST_FIGURES:
            chances[field] = chance
    if len(chances) < 2 or prod(chances.values()) * max(clock.sizes) > UNLIKELY:
        return
    names = tuple(field.name for field in chances)
    holds = " OR ".join(f"{field.ref} <> round({field.ref})" for field in chances)
    rule = EachRow(table=site.name, holds=holds, means="some figure has decimals")
    if data.holds(rule):
        faults = faults_of("rounded-figures", site, newest_batch(clock.timeline(data)))
        yield Learned(rule, Aspect.DOMAIN, names, held_on(site.rows), faults)


def _some_figure(data: Data, clock: TableClock, fields: Sequence[Field]) -> Iterator[Learned]:
    """Learn that a row has at least one of the figures that are each missing now and then."""
    site = clock.field.site
    often = sorted((field for field in fields if field.sparse), key=lambda field: -field.profile.filled)[:_MOST_FIGURES]
    if len(often) < 2 or prod(1 - field.profile.filled / site.rows for field in often) > UNLIKELY:
        return
    holds = " OR ".join(f"{field.ref} IS NOT NULL" for field in often)
    rule = EachRow(table=site.name, holds=holds, means="some figure is filled in")
    if data.holds(rule):
        faults = faults_of("missing-figures", site, newest_batch(clock.timeline(data)))
        yield Learned(rule, Aspect.PRESENCE, tuple(field.name for field in often), held_on(site.rows), faults)
