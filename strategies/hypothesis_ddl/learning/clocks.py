"""In what rhythm a table's rows come, by the clock that its profile gives."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median
from typing import Any, TypedDict

from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.data import Data
from hypothesis_ddl.profile.facts import DAY, HOUR, WEEK, Unit
from hypothesis_ddl.rules import BatchSize
from hypothesis_ddl.rules.base import LOAD
from hypothesis_ddl.rules.batches import FEWEST_ROWS, HISTORY
from hypothesis_ddl.rules.timeline import Timeline, read_clock

FEWEST_PERIODS = 14
"""A guess about batches needs at least so many. Two weeks of days show each weekday twice."""
_REPLAYED = 120
_ROWS_REPLAYED = 300_000
_ROWS_COMPARED = 100_000
_SHORT_HISTORY = 7
_WINDOWED_ROWS = {True: 20_000, False: 500_000}
"""From this many rows a rule looks only at recent ones: a guess (True) so that its alarm clears, others for speed."""


class Window(TypedDict, total=False):
    clock: str
    unit: str
    last: int


@dataclass(frozen=True)
class TableClock:
    """The column that says when a table's rows arrived, and what their history shows."""

    field: Field
    unit: str
    days: tuple[int, ...] = ()
    """The recent days that have rows, counted from 1970. Empty where the clock is the id of a load."""
    age: int = 0
    """The age of the newest row, in seconds."""
    every: int | None = None
    """The period of its batches. None where they are too few or too small to compare."""
    delay: int = 0
    sizes: tuple[int, ...] = ()
    """The rows in each complete batch, the oldest first."""

    @property
    def name(self) -> str:
        return self.field.name

    @property
    def replayed(self) -> int:
        """Over how many batches a rule is replayed."""
        return max(FEWEST_PERIODS, min(_REPLAYED, _ROWS_REPLAYED // max(int(median(self.sizes)), 1)))

    @property
    def history(self) -> int:
        """With how many earlier batches a rule compares one."""
        return HISTORY if median(self.sizes) * HISTORY <= _ROWS_COMPARED else _SHORT_HISTORY

    @property
    def batch_keys(self) -> dict[str, Any]:
        """The keys by which a rule about this table's batches finds them."""
        return {
            "clock": self.name,
            "unit": self.unit,
            "every": self.every,
            "delay": self.delay,
            "history": self.history,
        }

    def timeline(self, data: Data, every: int | None = None) -> Timeline:
        period = every or (DAY if self.every is None else self.every)
        delay = self.delay if period == self.every else 0
        return Timeline(data.dialect, self.field.site.name, self.name, self.unit, period, delay)


def unit_of(field: Field) -> str:
    """The value of a rule's `unit` for this column."""
    stamp = field.profile.stamp
    if stamp and stamp.unit is Unit.ISO:
        return "text" if field.site.dialect.native_times else ""
    units = {Unit.SECONDS: "seconds", Unit.MILLIS: "milliseconds", Unit.JULIAN: "julian-days"}
    return units.get(stamp.unit, "") if stamp else ""


def clock_of(data: Data, table: str) -> TableClock | None:
    return data.once(_clock, table)


def window(data: Data, site: Site, *, guess: bool, last: int = DAY, always: bool = False) -> Window:
    """The keys that keep a rule about a large table, or with `always` any that has a clock, to its recent rows."""
    clock = clock_of(data, site.name) if always or site.rows >= _WINDOWED_ROWS[guess] else None
    return Window(clock=clock.name, unit=clock.unit, last=max(last, clock.every or 0)) if clock and clock.days else {}


def is_young(data: Data) -> bool:
    """Whether the database has timestamps, but no table's span two weeks."""
    timed = False
    for table in data.schema.tables:
        field = data.site(table.name).clock
        if field and field.profile.stamp:
            if field.profile.oldest - max(field.profile.newest, 0) >= FEWEST_PERIODS * DAY:
                return False
            timed = True
    return timed


def named_clock(data: Data, table: str) -> tuple[str, int | None] | None:
    """The column and the period that the owner gave for a table."""
    given = next((text for name, text in data.clocks.items() if name.lower() == table.lower()), None)
    return None if given is None else read_clock(given)


def _clock(data: Data, table: str) -> TableClock | None:
    site = data.site(table)
    if not site.clock or not site.rows:
        return None
    named = named_clock(data, table)
    every = named[1] if named else None
    clock = TableClock(site.clock, unit_of(site.clock))
    if not clock.field.profile.stamp:
        return _in_batches(data, clock, LOAD)
    timeline = clock.timeline(data)
    (age,) = next(iter(data.ask(f"SELECT {data.dialect.now} - {timeline.newest}")), (None,))
    if age is None:
        return None
    clock = replace(clock, age=int(age), days=tuple(int(day) for day, _, _ in _sizes(data, clock, DAY)))
    if every is not None:
        return _in_batches(data, clock, every) or clock
    periods = [LOAD] if _comes_in_loads(data, clock) else []
    periods += [DAY, WEEK] if len(clock.days) >= FEWEST_PERIODS else [HOUR]
    return next(filter(None, (_in_batches(data, clock, period) for period in periods)), clock)


def _sizes(data: Data, clock: TableClock, every: int, delay: int = 0) -> list[tuple[int, int, bool]]:
    """Each recent batch, its rows, and whether it is complete."""
    table = clock.field.site.name
    rule = BatchSize(table=table, clock=clock.name, unit=clock.unit, every=every, delay=delay, history=_REPLAYED)
    rows = data.ask(f"{rule.sizes(data.dialect)} SELECT batch, n, batch <= judged FROM _sizes, _bounds ORDER BY 1")
    return [(batch, int(n), bool(complete)) for batch, n, complete in rows]


def _comes_in_loads(data: Data, clock: TableClock) -> bool:
    """Whether the clock stamps whole loads: many rows share each moment, and the moments are far apart.

    Times that were merely cut to the hour do not count.
    """
    timeline = clock.timeline(data)
    recent = f"{timeline.since(f'{timeline.newest} - {FEWEST_PERIODS * DAY}')} GROUP BY 1 ORDER BY 1 DESC LIMIT 30"
    sample = data.sample(clock.field.site.name).get(clock.name, ())
    if len(set(sample)) * FEWEST_ROWS > len(sample):
        return False
    moments = [
        row[0] for row in data.ask(f"SELECT {timeline.seconds} FROM {clock.field.site.table.ref} WHERE {recent}")
    ]
    apart = len(moments) > 1 and median(later - earlier for later, earlier in pairwise(moments)) * 2 >= HOUR
    return apart and any(moment % HOUR for moment in moments)


def _in_batches(data: Data, clock: TableClock, every: int) -> TableClock | None:
    """The clock with this period, if enough batches are large enough to compare."""
    batches = _sizes(data, clock, every)
    delay = 0
    if every != LOAD and batches:
        (now,) = data.ask(f"SELECT {data.dialect.now}")[0]
        since_end = int(now) - (int(batches[-1][0]) + 1) * every
        # A batch that was seen in the making may be so until the next begins. Else it had come by this hour.
        stamp = clock.field.profile.stamp
        early = clock.age - since_end > every // 2 and stamp is not None and stamp.has_time
        delay = every if since_end < 0 or early else min(since_end // HOUR * HOUR, every)
        batches = [
            (batch, n, complete and (at < len(batches) - 1 or since_end >= delay))
            for at, (batch, n, complete) in enumerate(batches)
        ]
    # The first batch may have begun late, or have been pruned in part.
    sizes = [n for _, n, complete in batches[1:] if complete]
    if len(sizes) < FEWEST_PERIODS - 1 or sorted(sizes)[len(sizes) // 10] < FEWEST_ROWS:
        return None
    return replace(clock, every=every, delay=delay, sizes=tuple(sizes))
