"""Learn when rows come and how many, each rule replayed on the table's history."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise
from math import ceil, log
from statistics import fmean, median

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.batches import earlier_batch, group_of_batch, most_of_batch, newest_batch, recent_batches
from hypothesis_ddl.faults.incidents import faults_of
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning import counts, replay
from hypothesis_ddl.learning.calendars import follows_clock
from hypothesis_ddl.learning.clocks import COMPARED, FEWEST_PERIODS, TableClock, clock_of
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.replay import Fit
from hypothesis_ddl.profile.facts import DAY, HOUR, WEEK
from hypothesis_ddl.rules import Arrives, BatchSize, NoGaps, Plot
from hypothesis_ddl.rules.base import LOAD, WHOLE
from hypothesis_ddl.rules.batches import FEWEST_BATCHES, FEWEST_ROWS, HISTORY

_MOST_TRIED, _MOST_SOURCE_RULES = 8, 4
_LONGEST_WAIT = 500 * DAY
_CHEAP_TO_SCAN = 500_000
_HALVED, _CUT_SHORT, _NEARLY_EMPTY = 1.7, 10 / 3, 10
_LOADED_TWICE, _FLOODED = 1.75, 10
"""The widest factors that still catch a batch of a half, a quarter or a few rows, and a double or a flood."""
_MOST_OUTAGES = 5
"""A source that was away more often comes and goes."""


def learn(data: Data, site: Site) -> Iterator[Learned]:
    yield from counts.learn(data, site)
    clock = clock_of(data, site.name)
    if clock is None:
        return
    if len(clock.days) >= FEWEST_PERIODS:
        yield from _arrival(data, site, clock)
        yield from _gaps(data, site, clock)
    if clock.every is not None:
        yield from _size(data, site, clock)
        fields = counts.group_columns(data, site)[:_MOST_TRIED]
        found = [each for field in fields for each in _sources(data, field, clock)]
        yield from found[:_MOST_SOURCE_RULES]


def _in_days(clock: TableClock) -> TableClock:
    return replace(clock, every=DAY)


def _pauses(clock: TableClock) -> list[int]:
    """The days from each day with rows to the next."""
    return [later - earlier for earlier, later in pairwise(clock.days)]


def _arrival(data: Data, site: Site, clock: TableClock) -> Iterator[Learned]:
    """Learn how old the newest row may be: as old as now, and then the longest pause and some more."""
    pauses = _pauses(clock)
    busy = clock.every is not None and not clock.small

    def allowed(seen: Sequence[float]) -> float:
        # The longest pause of a schedule comes round again. That of chance arrivals is soon outdone.
        longest = max(seen)
        scheduled = sum(pause >= longest * 0.7 for pause in seen) >= 8
        if longest == 1 and not (busy or len(seen) >= 4 * FEWEST_PERIODS):
            return 3
        return max(longest * 1.25, longest + 0.5) if scheduled else longest * 2.5

    # An outage must not make its like usual.
    fit = replay.fitted(pauses, allowed, good_enough=max(3 * median(pauses), 1 if busy else 7))
    if fit is None or clock.age > (fit.limit + 2 * max(pauses)) * DAY:
        return
    age = max(ceil(clock.age / HOUR) * HOUR - _days_off(clock) * DAY, 0)
    within = max(age + ceil(fit.limit * DAY / HOUR) * HOUR, ceil(clock.age / DAY) * DAY)
    if within > _LONGEST_WAIT:
        return
    if within > 3 * DAY:
        within = ceil(within / DAY) * DAY
    rule = Arrives(table=site.name, clock=clock.name, unit=clock.unit, within=within)
    faults = faults_of("lost-rows", site, recent_batches(clock.timeline(data), within))
    silent = [clock.days[at] + 1 for at in fit.incidents]
    evidence = replay.evidence(_in_days(clock), clock.days[-1] - clock.days[0] + 1, silent)
    yield Learned(rule, Aspect.FRESHNESS, (clock.name,), evidence, faults, alarms=replay.per_day(clock, fit.alarms))


def _days_off(clock: TableClock) -> int:
    """How many days since the newest row were weekdays that never have rows. The pauses allow for those already."""
    worked = {day % 7 for day in clock.days}
    since = range(clock.days[-1] + 1, clock.days[-1] + min(clock.age // DAY, 7))
    return sum(day % 7 not in worked for day in since) if len(worked) >= 5 else 0


def _gaps(data: Data, site: Site, clock: TableClock) -> Iterator[Learned]:
    """Learn that no day is missing, if each day has many rows or eight weeks have had no empty one."""
    days, gaps = clock.days, [at for at, pause in enumerate(_pauses(clock)) if pause > 1]
    busy = clock.every in (LOAD, HOUR, DAY) and not clock.small
    if clock.age > 3 * DAY or not (busy or len(days) >= 4 * FEWEST_PERIODS):
        return
    if gaps and not (busy and replay.are_incidents(gaps, len(days) - 1)):
        return
    rule = NoGaps(table=site.name, clock=clock.name, unit=clock.unit, every=DAY, starts=clock.starts)
    if gaps:
        # Where outages happen, one that is over should not stay red for a week.
        rule = replace(rule, history=FEWEST_BATCHES + 1)
        rule = rule if data.holds(rule) else replace(rule, after=_day(days[gaps[-1] + 1]))
    if not clock.starts:
        rule = replace(rule, due=_due(data, clock))
    # Ids from 1 show that nothing has ever been pruned.
    key = counts.serial_of(site)
    if key and key.profile.low == 1 and site.rows <= _CHEAP_TO_SCAN and not site.table.sliced:
        since = replace(rule, since=_day(days[0]), tolerance=data.tolerance)
        rule = since if data.holds(since) else rule
    faults = faults_of("lost-rows", site, earlier_batch(clock.timeline(data, DAY)))
    evidence = replay.evidence(_in_days(clock), len(days) + len(gaps), [days[at] + 1 for at in gaps])
    alarms = replay.per_day(clock, Fit(1, tuple(gaps)).alarms)
    yield Learned(rule, Aspect.VOLUME, (clock.name,), evidence, faults, alarms=alarms)


def _due(data: Data, clock: TableClock) -> int | None:
    """How long after its end a day has rows: as long as the newest took, which has come by now."""
    dialect = data.dialect
    since_end = int(data.ask(f"SELECT {dialect.local(dialect.now)}")[0][0]) - (clock.days[-1] + 1) * DAY
    # A source that is days behind keeps to no such hour.
    return max(since_end // HOUR, 1) * HOUR if since_end < DAY else None


def _day(number: int) -> str:
    return str(date(1970, 1, 1) + timedelta(number))


def _earlier(clock: TableClock, history: int, step: int = 1) -> Callable[[int], list[int]]:
    """Gives the places of the batches with which a rule compares the one at some place."""
    numbers = [at if clock.every == LOAD else int(batch.key) for at, batch in enumerate(clock.batches)]
    places = {number: at for at, number in enumerate(numbers)}
    return lambda at: [places[n] for n in range(numbers[at] - step, numbers[at] - history - 1, -step) if n in places]


def _comparison(clock: TableClock) -> tuple[int, int, dict[int, float]]:
    """The `history` and the `like` that foretell a batch's size best, and each size against its usual."""
    history = clock.periods(COMPARED)
    plain = replay.against_usual(clock.sizes, _earlier(clock, history))
    if clock.every == DAY:
        weekly = replay.against_usual(clock.sizes, _earlier(clock, HISTORY, 7))
        if len(weekly) >= 7 and _spread(weekly) < 0.7 * _spread(plain):
            return HISTORY, WEEK, weekly
    return history, 0, plain


def _spread(ratios: dict[int, float]) -> float:
    return fmean(abs(log(ratio)) for ratio in ratios.values()) if ratios else 0


def _size(data: Data, site: Site, clock: TableClock) -> Iterator[Learned]:
    """Learn the band for the size of a batch, against the median of those before it."""
    history, like, ratios = _comparison(clock)
    ratios = {at: ratio for at, ratio in ratios.items() if not _borders_on_outage(clock, at)}
    if len(ratios) < 7:
        return
    usual, places = median(clock.sizes), list(ratios)
    exact = median(abs(log(ratio)) for ratio in ratios.values()) < 0.005
    # Chance alone moves a count by its root, and a holiday is as quiet as the quietest day of the week.
    chance = 1 if exact else 1 + 3 / usual**0.5
    holiday = _busiest_to_quietest(clock) if like else 1

    def band(least_swing: float, catching: Sequence[float]) -> replay.LimitFor:
        def limit_for(swings: Sequence[float]) -> float | None:
            swing = max(*swings, least_swing)
            return replay.factor_for(swing, max(swing**3, 1.5 if exact else 3), 1.3, catching)

        return limit_for

    drops, rises = [1 / ratio for ratio in ratios.values()], list(ratios.values())
    low = replay.fitted(drops, band(holiday, (_HALVED,)), good_enough=_HALVED) if exact else None
    # A full grid lacks at most the hour that a change of the clocks takes.
    if low and max(drops) <= 1.05 and len(drops) >= 2 * FEWEST_PERIODS:
        low = Fit(100 / 85)
    low = low or replay.fitted(
        drops, band(max(chance**2, holiday), (_CUT_SHORT, _NEARLY_EMPTY)), good_enough=_CUT_SHORT
    )
    high = replay.fitted(
        rises, band(chance, (_LOADED_TWICE, _FLOODED)), good_enough=_LOADED_TWICE if exact else _FLOODED
    )
    # One row must be too few, or nothing could show that the rule works.
    if low is None or usual / low.limit <= 1:
        return
    bad = sorted({places[at] for fit in (low, high) if fit for at in fit.incidents})
    smallest = min(clock.batches[at].rows for at in places if at not in bad)
    rule = BatchSize(
        table=site.name,
        at_least=int(round(100 / low.limit, 6)) * 100,
        at_most=round(high.limit * WHOLE) if high else 0,
        fewest=int(smallest / (2 if low.limit <= _CUT_SHORT else 3)),
        like=like,
        history=history,
        **clock.batch_keys,
    )
    timeline = clock.timeline(data)
    faults = faults_of("lost-rows", site, most_of_batch(site, timeline))
    if high and high.limit < 2:
        faults += faults_of("repeated-rows", site, newest_batch(timeline))
    percents = tuple(round(100 * ratio) for ratio in rises)
    plot = Plot("rows, in % of the usual", percents, rule.at_least / 100, rule.at_most / 100 or max(percents))
    evidence = replay.evidence(clock, len(ratios), [clock.batches[at].key for at in bad])
    alarms = replay.per_day(clock, low.alarms + (high.alarms if high else 0))
    yield Learned(rule, Aspect.VOLUME, (), evidence, faults, plot=plot, alarms=alarms)


def _borders_on_outage(clock: TableClock, at: int) -> bool:
    """Whether a period next to this batch is empty, in a table where nearly none is. The outage has cut it short."""
    if clock.every == LOAD or clock.periods(100) > 125:
        return False
    around = [int(batch.key) for batch in clock.batches[max(at - 1, 0) : at + 2]]
    return around[-1] - around[0] >= len(around) and at < len(clock.batches) - 1


def _busiest_to_quietest(clock: TableClock) -> float:
    weekdays: dict[int, list[int]] = {}
    for batch in clock.batches:
        weekdays.setdefault(int(batch.key) % 7, []).append(batch.rows)
    usual = [median(sizes) for sizes in weekdays.values()]
    return max(usual) / min(usual)


def _sources(data: Data, field: Field, clock: TableClock) -> Iterator[Learned]:
    """Learn the sources that are in every batch. The rule names them, so their absence never becomes usual."""
    if follows_clock(data, field, clock):
        return
    site = field.site
    rule = BatchSize(table=site.name, per=field.name, **clock.batch_keys)
    sizes = replace(rule, history=clock.replayed).sizes(data.dialect)
    query = f"{sizes} SELECT batch, source, n FROM _sizes, _bounds WHERE batch <= judged ORDER BY 1"
    batches: dict[object, dict[str, int]] = {}
    for batch, source, rows in data.ask(query):
        batches.setdefault(batch, {})[source] = int(rows)
    keys, steady, bad = list(batches)[1:], [], set[int]()
    sources = {source for key in keys for source in batches[key]}
    rows_of = {source: [batches[key].get(source, 0) for key in keys] for source in sources}
    # Where many sources come and go, one with a single row in each batch has only been lucky so far.
    gaps = [replay.runs([at for at, count in enumerate(each) if not count]) for each in rows_of.values()]
    is_patchy = sum(runs > _MOST_OUTAGES for runs in gaps) * 10 > len(gaps)
    for source in filter(counts.can_be_named, batches[keys[-1]] if keys else ()):
        absences = _absences(rows_of[source])
        if absences is not None and not (is_patchy and median(rows_of[source]) <= 1):
            steady.append(source)
            bad.update(absences)
    if not steady:
        return
    faults = faults_of("lost-rows", site, group_of_batch(field, clock.timeline(data)))
    evidence = replay.evidence(clock, len(keys), [keys[at] for at in sorted(bad)])
    alarms = replay.per_day(clock, Fit(1, tuple(bad)).alarms)
    rule = replace(rule, each_of=tuple(sorted(steady)))
    yield Learned(rule, Aspect.VOLUME, (field.name,), evidence, faults, alarms=alarms)


def _absences(rows: Sequence[int]) -> list[int] | None:
    """The batches that lacked a source since it began, given its rows in each. None if chance could keep it away."""
    began = next(at for at, count in enumerate(rows) if count)
    present = sorted(count for count in rows if count)
    absent = [at for at in range(began, len(rows)) if not rows[at]]
    quiet, busy = present[len(present) // 10], present[-1 - len(present) // 10]
    # A source with fewer rows needs a schedule, or a long history that never came near zero.
    scheduled = quiet == busy and len(present) >= 2 * FEWEST_PERIODS
    ample = not absent and len(present) >= 4 * FEWEST_PERIODS and quiet >= FEWEST_ROWS // 2 and present[0] > 1
    if len(present) < FEWEST_PERIODS - 2 or not (quiet >= FEWEST_ROWS or scheduled or ample):
        return None
    return absent if replay.are_incidents([at - began for at in absent], len(rows) - began) else None
