"""Rules about how many rows there are and when they come, each replayed on the table's history."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise
from math import ceil
from statistics import fmean, median

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.batches import earlier_batch, group_of_batch, most_of_batch, recent_batches
from hypothesis_ddl.faults.incidents import (
    after_first_page,
    faults_of,
)
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.clocks import FEWEST_PERIODS, TableClock, clock_of
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import ENOUGH_ROWS, held_on_batches, is_keyed
from hypothesis_ddl.learning.links import joins_from
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import DAY, HOUR, Role
from hypothesis_ddl.profile.words import is_a, is_state, says
from hypothesis_ddl.rules import Arrives, BatchSize, NoGaps, Plot, RowCount
from hypothesis_ddl.rules.base import LOAD, WHOLE
from hypothesis_ddl.rules.batches import FEWEST_BATCHES, FEWEST_ROWS

_MOST_SOURCES = 30
_CHEAP_TO_SCAN = 500_000


def learn(data: Data, site: Site) -> Iterator[Learned]:
    if is_a(site.name, words.TRANSIENT):
        return
    clock = clock_of(data, site.name)
    emptied = faults_of("emptied", site) or faults_of("emptied-index", site)
    rule, evidence = (
        RowCount(table=site.name, at_least=1),
        "it has rows" if site.table.sliced else f"it has {site.rows:,}",
    )
    floor = clock is not None and _only_grew(site, clock)
    yield Learned(rule, Aspect.VOLUME, (), evidence, emptied, cure_only=floor or _may_be_empty(data, site, clock))
    if clock is None:
        return
    if floor:
        yield floor_rule(data, site, site.rows, f"it has {site.rows:,}, and has only grown")
    yield from _arrival(data, site, clock)
    yield from _gaps(data, site, clock)
    if clock.every is not None:
        yield from _size(data, site, clock)
        yield from _sources(data, site, clock)


def floor_rule(data: Data, site: Site, rows: int, evidence: str) -> Learned:
    """A floor under the row count: today's less the tolerance, to two digits, or a quarter where rows are pruned."""
    least = rows // 4 if is_a(site.name, words.PRUNED) else rows * (WHOLE - data.tolerance) // WHOLE
    step = 10 ** max(len(str(least)) - 2, 0)
    floor = max(min(ceil(least / step) * step, rows), 2)
    page = min(floor // 2, 10 ** (len(str(floor // 2)) - 1) * 5)
    faults = faults_of("lost-rows", site, after_first_page(site, page))
    return Learned(RowCount(table=site.name, at_least=floor), Aspect.VOLUME, (), evidence, faults)


def _may_be_empty(data: Data, site: Site, clock: TableClock | None) -> bool:
    """Whether normal use may empty the table: it is small, and only some of its parents have rows in it."""
    joins = [join for join in joins_from(data, site.name) if join.parent.site is not site and not join.child.sparse]
    partial = bool(joins) and all(join.child.profile.distinct < join.parent.site.rows for join in joins)
    return partial and site.rows < 10 * ENOUGH_ROWS and not (clock and len(clock.days) >= FEWEST_PERIODS)


def _serial(site: Site) -> Field | None:
    """The table's numeric id, if it has one."""
    first = site.field(key.name) if (key := site.table.key_column) else site.all_fields[0]
    return first if first and first.role is Role.KEY and first.profile.numeric and first.profile.unique else None


def _only_grew(site: Site, clock: TableClock) -> bool:
    """Whether four weeks show no deletions: its ids have hardly a gap, or its rows came in steady batches."""
    profile, key = clock.field.profile, _serial(site)
    if site.rows < ENOUGH_ROWS or site.table.sliced or profile.oldest - profile.newest < 2 * FEWEST_PERIODS * DAY:
        return False
    dense = key is not None and ((key.profile.high or 0) - (key.profile.low or 0)) * 98 <= site.rows * 100
    return dense or clock.every is not None


def _arrival(data: Data, site: Site, clock: TableClock) -> Iterator[Learned]:
    """Learn how old the newest row may be: 36 hours more than now if no day was missed, else two long pauses more."""
    gaps = [later - earlier for earlier, later in pairwise(clock.days)]
    if len(clock.days) < FEWEST_PERIODS * (1 if max(gaps, default=1) == 1 else 2) or (
        says(clock.name, words.AHEAD) and clock.age < 0
    ):
        return
    pause, age = max(gaps) * DAY, max(ceil(clock.age / HOUR) * HOUR, 0)
    # A pause in the later half that the earlier half does not cover would have been an alarm.
    if clock.age > pause + 2 * DAY or max(gaps) > 2 * max(gaps[: len(gaps) // 2]):
        return
    within = age + DAY * 3 // 2 if pause == DAY and _never_quiet(clock) else ceil(age / DAY) * DAY + 2 * pause + DAY
    faults = faults_of("lost-rows", site, recent_batches(clock.timeline(data), within))
    rule = Arrives(table=site.name, clock=clock.name, unit=clock.unit, within=within)
    yield Learned(
        rule, Aspect.FRESHNESS, (clock.name,), held_on_batches(clock.days[-1] - clock.days[0] + 1, DAY), faults
    )


def _never_quiet(clock: TableClock) -> bool:
    """Whether a day without rows would be a fault: each day has many, or eight weeks have had no empty one."""
    return clock.every in (LOAD, HOUR, DAY) or len(clock.days) >= 4 * FEWEST_PERIODS


def _gaps(data: Data, site: Site, clock: TableClock) -> Iterator[Learned]:
    """Learn that no day is missing."""
    days = clock.days
    if len(days) < FEWEST_PERIODS or days[-1] - days[0] >= len(days) or not _never_quiet(clock) or clock.age > 3 * DAY:
        return
    timeline, key = clock.timeline(data, DAY), _serial(site)
    rule = NoGaps(table=site.name, clock=clock.name, unit=clock.unit, every=DAY)
    # Ids from 1 show that nothing has ever been pruned.
    if (
        key
        and key.profile.low == 1
        and site.rows <= _CHEAP_TO_SCAN
        and not (is_a(site.name, words.PRUNED) or site.table.sliced)
    ):
        since = replace(rule, since=str(date(1970, 1, 1) + timedelta(days[0])), tolerance=data.tolerance)
        rule = since if data.holds(since) else rule
    faults = faults_of("lost-rows", site, earlier_batch(timeline))
    yield Learned(rule, Aspect.VOLUME, (clock.name,), held_on_batches(len(days), DAY), faults)


def _size_band(ratios: Sequence[float]) -> tuple[float, float]:
    """Half the smallest batch and twice the largest, and never narrower than a third to four times the usual."""
    return min(min(ratios) / 2, 1 / 3), max(max(ratios) * 2, 4)


def _size(data: Data, site: Site, clock: TableClock) -> Iterator[Learned]:
    """Learn the band for the size of a batch, against the mean of those before it."""
    sizes = clock.sizes
    ratios = [n / fmean(sizes[max(at - clock.history, 0) : at]) for at, n in enumerate(sizes) if at >= FEWEST_BATCHES]
    early_low, early_high = _size_band(ratios[: len(ratios) // 2])
    low, high = _size_band(ratios)
    # One row must be too few, or nothing could show that the rule works.
    if min(ratios) < early_low or low * median(sizes) < 3:
        return
    at_most = ceil(high) * WHOLE if max(ratios) <= early_high else 0
    rule = BatchSize(table=site.name, at_least=int(low * 100) * 100, at_most=at_most, **clock.batch_keys)
    faults = faults_of("lost-rows", site, most_of_batch(site, clock.timeline(data)))
    percents = tuple(round(100 * each) for each in ratios)
    plot = Plot("rows, in % of the usual", percents, rule.at_least / 100, at_most / 100 or 100 * high)
    yield Learned(rule, Aspect.VOLUME, (), held_on_batches(len(ratios), rule.every), faults, plot=plot)


def _sources(data: Data, site: Site, clock: TableClock) -> Iterator[Learned]:
    """Learn that each large source is in every batch."""
    fields = [
        field
        for field in site.fields(Role.CHOICE, Role.LINK)
        if 1 < field.profile.distinct <= _MOST_SOURCES and not field.sparse and not is_state(field.name)
        if is_keyed(field) or field.role is Role.LINK or says(field.name, words.SOURCES)
    ]
    for field in fields[:2]:
        rule = BatchSize(table=site.name, per=field.name, **clock.batch_keys)
        query = replace(rule, history=clock.replayed).sizes(data.dialect)
        batches: dict[object, dict[str, int]] = {}
        for batch, source, n in data.ask(
            f"{query} SELECT batch, source, n FROM _sizes, _bounds WHERE batch <= judged ORDER BY 1"
        ):
            batches.setdefault(batch, {})[source] = int(n)
        history = list(batches.values())
        large = [_large(history[max(at - clock.history, 0) : at]) for at in range(FEWEST_BATCHES, len(history))]
        if large and all(
            due and due <= batch.keys() for due, batch in zip(large, history[FEWEST_BATCHES:], strict=True)
        ):
            faults = faults_of("lost-rows", site, group_of_batch(field, clock.timeline(data)))
            yield Learned(rule, Aspect.VOLUME, (field.name,), held_on_batches(len(large), rule.every), faults)


def _large(batches: Sequence[dict[str, int]]) -> set[str]:
    """The sources that are in all of these batches, with enough rows on average."""
    steady = set(batches[0]).intersection(*batches)
    return {source for source in steady if fmean(batch[source] for batch in batches) >= FEWEST_ROWS}
