"""In what rhythm a table's rows come, by the clock that its profile gives."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple, TypedDict

from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.data import Data
from hypothesis_ddl.learning.evidence import STRAYS
from hypothesis_ddl.profile.facts import DAY, HOUR, Unit
from hypothesis_ddl.profile.stamps import all_seconds_of
from hypothesis_ddl.rules import BatchSize
from hypothesis_ddl.rules.base import LOAD
from hypothesis_ddl.rules.batches import FEWEST_ROWS
from hypothesis_ddl.rules.timeline import Timeline, read_clock

FEWEST_PERIODS = 14
"""A guess about batches needs at least so many. Two weeks of days show each weekday twice."""
COMPARED = 7
"""With how many earlier batches a learned rule compares one. So few keep up with a trend."""
_REPLAYED = 120
_LARGE_BATCH = 3000
_LONGEST_HISTORY = 3650
_ROWS_REPLAYED = 300_000
_WINDOWED_ROWS = {True: 20_000, False: 500_000}
"""From this many rows a rule looks only at recent ones: a guess (True) so that its alarm clears, others for speed."""
_NEAR_MIDNIGHT = 2 * HOUR
_UNTIL_THE_NEXT = 30 * DAY
"""The delay of a batch that goes on filling until the next one begins."""


class Window(TypedDict, total=False):
    clock: str
    unit: str
    last: int


class Batch(NamedTuple):
    key: Any
    """Its number, or the id of its load."""
    rows: int
    complete: bool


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
    """The period of its batches. None where they are too few to compare."""
    delay: int = 0
    starts: int = 0
    batches: tuple[Batch, ...] = ()
    """The complete ones, the oldest first."""

    @property
    def name(self) -> str:
        return self.field.name

    @property
    def sizes(self) -> list[int]:
        return [batch.rows for batch in self.batches]

    @property
    def quiet(self) -> int:
        """So many rows have nine batches in ten."""
        return sorted(self.sizes)[len(self.sizes) // 10]

    @property
    def fewest(self) -> int:
        """From how many rows a batch is judged. It leaves room for a season that is quieter than those seen."""
        return min(self.quiet, max(self.quiet // 2, FEWEST_ROWS // 2), FEWEST_ROWS)

    @property
    def small(self) -> bool:
        """Whether its batches are so small that a whole bad one could pass for a few stray rows."""
        return self.every is not None and self.quiet < FEWEST_ROWS

    @property
    def large(self) -> bool:
        """Whether its batches are so large that a daily run should read few of them."""
        return median(self.sizes) > _LARGE_BATCH

    def periods(self, batches: int) -> int:
        """The `history` that holds about so many batches, where some periods have none."""
        if self.every == LOAD:
            return batches
        spanned = int(self.batches[-1].key - self.batches[0].key) + 1
        return max(round(batches * spanned / len(self.batches)), batches)

    @property
    def replayed(self) -> int:
        """The `history` over which a rule is replayed."""
        affordable = _ROWS_REPLAYED // int(median(self.sizes))
        return self.periods(max(FEWEST_PERIODS, min(_REPLAYED, affordable)))

    @property
    def batch_keys(self) -> dict[str, Any]:
        """The keys by which a rule about this table's batches finds them."""
        return {"clock": self.name, "unit": self.unit, "every": self.every, "delay": self.delay, "starts": self.starts}

    def timeline(self, data: Data, every: int | None = None) -> Timeline:
        period = every or (DAY if self.every is None else self.every)
        delay = self.delay if period == self.every else 0
        return Timeline(data.dialect, self.field.site.name, self.name, self.unit, period, delay, self.starts)

    def shown(self, key: Any) -> str:
        """A batch as people name it."""
        if not self.every:
            return f"load {key}"
        start = datetime.fromtimestamp(int(key) * self.every + self.starts, UTC)
        return start.strftime("%Y-%m-%d %H:%M" if self.every % DAY else "%Y-%m-%d")


def unit_of(field: Field) -> str:
    """The value of a rule's `unit` for this column."""
    stamp = field.profile.stamp
    if stamp and stamp.unit is Unit.ISO:
        return "text" if field.site.dialect.native_times else ""
    if stamp and stamp.unit is Unit.WRITTEN:
        return stamp.pattern
    units = {Unit.SECONDS: "seconds", Unit.MILLIS: "milliseconds", Unit.JULIAN: "julian-days"}
    return units.get(stamp.unit, "") if stamp else ""


def clock_of(data: Data, table: str) -> TableClock | None:
    return data.once(_clock, table)


def window(data: Data, site: Site, *, guess: bool, last: int = DAY, always: bool = False) -> Window:
    """The keys that keep a rule about a large table, or with `always` any that has a clock, to its recent rows."""
    clock = clock_of(data, site.name) if always or site.rows >= _WINDOWED_ROWS[guess] else None
    return Window(clock=clock.name, unit=clock.unit, last=max(last, clock.every or 0)) if clock and clock.days else {}


def newest_day(data: Data, clock: TableClock) -> Window:
    """The keys that keep a rule to one day's rows. A whole day would reach the last but one of daily stamps."""
    moments = set(_moments(data, clock))
    daily = len(moments) <= len({moment // DAY for moment in moments}) * 1.1
    return Window(clock=clock.name, unit=clock.unit, last=DAY // 2 if daily else DAY - HOUR)


def strays(data: Data, site: Site) -> int:
    """How many bad rows a guess about single rows lets pass: none where they could be a whole batch."""
    clock = clock_of(data, site.name)
    return 0 if clock and clock.small else STRAYS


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
    (age,) = next(iter(data.ask(f"SELECT {data.dialect.now} - {clock.timeline(data).newest}")), (None,))
    if age is None:
        return None
    clock = replace(clock, age=int(age), starts=_starts(data, clock))
    clock = replace(clock, days=tuple(int(batch.key) for batch in _batches(data, clock, DAY)))
    if every is not None:
        return _in_batches(data, clock, every) or clock
    if _comes_in_loads(data, clock) and (in_loads := _in_batches(data, clock, LOAD)):
        return in_loads
    if len(clock.days) >= FEWEST_PERIODS:
        return _in_batches(data, clock, DAY) or clock
    hourly = _in_batches(data, clock, HOUR)
    return hourly if hourly and not hourly.small else clock


def _moments(data: Data, clock: TableClock) -> list[float]:
    """The times of the newest rows, in epoch seconds."""
    stamp = clock.field.profile.stamp
    assert stamp is not None
    moments = all_seconds_of(data.sample(clock.field.site.name).get(clock.name, ()), stamp)
    return [moment for moment in moments if moment is not None]


def _starts(data: Data, clock: TableClock) -> int:
    """Noon if the rows come from a job that runs around midnight, which a change of the clocks moves across it."""
    times = {moment % DAY for moment in _moments(data, clock)}
    near_midnight = all(min(time, DAY - time) <= _NEAR_MIDNIGHT for time in times)
    return DAY // 2 if near_midnight and times - {0} else 0


def _batches(data: Data, clock: TableClock, every: int) -> list[Batch]:
    """The recent batches, the oldest first. Where they are rare, it looks further back."""
    site, found = clock.field.site, list[Batch]()
    keys = {**clock.batch_keys, "every": every, "delay": 0}
    for history in (_REPLAYED, _LONGEST_HISTORY):
        sizes = BatchSize(table=site.name, history=history, **keys).sizes(data.dialect)
        query = f"{sizes} SELECT batch, n, batch <= judged FROM _sizes, _bounds WHERE batch <= newest ORDER BY 1"
        found = [Batch(key, int(rows), bool(complete)) for key, rows, complete in data.ask(query)]
        if every != DAY or len(found) * 2 >= _REPLAYED or site.rows > _ROWS_REPLAYED:
            break
    return found[-_REPLAYED - 2 :]


def _comes_in_loads(data: Data, clock: TableClock) -> bool:
    """Whether the clock stamps whole loads: many rows share each moment, and the moments are far apart.

    Times that were merely cut to the hour or the day do not count, as rows may still trickle into those.
    """
    sampled = _moments(data, clock)
    if len(set(sampled)) * FEWEST_ROWS > len(sampled):
        return False
    timeline, table = clock.timeline(data), clock.field.site.table.ref
    recent = timeline.since(f"{timeline.newest} - {FEWEST_PERIODS * DAY}")
    newest = data.dialect.first_rows(
        f"SELECT DISTINCT {timeline.seconds} FROM {table} WHERE {recent} ORDER BY 1 DESC", 30
    )
    moments = [row[0] for row in data.ask(newest)]
    apart = len(moments) > 1 and median(later - earlier for later, earlier in pairwise(moments)) * 2 >= HOUR
    return apart and any(moment % HOUR for moment in sampled)


def _in_batches(data: Data, clock: TableClock, every: int) -> TableClock | None:
    """The clock with this period, if there are enough batches to compare."""
    # The first batch may have begun late, or have been pruned in part.
    batches = _batches(data, clock, every)[1:]
    if len(batches) < FEWEST_PERIODS - 1:
        return None
    delay = 0
    if every != LOAD:
        delay, filling = _delay(data, clock, every, batches)
        batches = batches[:-1] if filling else batches
    return replace(clock, every=every, delay=delay, batches=tuple(batches))


def _delay(data: Data, clock: TableClock, every: int, batches: list[Batch]) -> tuple[int, bool]:
    """How long after its end a batch is complete, and whether the newest is still filling."""
    newest = batches[-1]
    if not newest.complete:
        return every, True
    if newest.rows * 2 < min(batch.rows for batch in batches[-FEWEST_PERIODS:-1]):
        return _UNTIL_THE_NEXT, True
    now = data.dialect.local(data.dialect.now) if every % DAY == 0 else data.dialect.now
    since_end = int(data.ask(f"SELECT {now}")[0][0]) - (int(newest.key) + 1) * every - clock.starts
    # It had come by this hour. If it has only early rows, and others have late ones too, the rest may yet come.
    late_rows = sum(moment % every > every // 2 for moment in _moments(data, clock)) > len(batches)
    early = late_rows and clock.age - since_end > every // 2
    if early and since_end < every and newest.rows < median(batch.rows for batch in batches):
        return every, True
    return min(since_end // HOUR * HOUR, every), False
