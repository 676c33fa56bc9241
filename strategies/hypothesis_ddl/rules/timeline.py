"""SQL that places a table's rows in time: the newest row, a recent window, and batches.

No odd row may move a window off the real ones. So a row whose clock is ahead, NULL or unreadable is never the newest.
"""

from __future__ import annotations

from dataclasses import dataclass

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.times import UNITS, is_pattern
from hypothesis_ddl.profile.facts import DAY
from hypothesis_ddl.rules.base import LOAD, Duration, InvalidKey, Period, read_period

_SKEW = 5 * 60
"""By so much the clocks of two machines may differ."""
AHEAD = 2 * DAY
"""A time zone, or a batch that is dated by its end, can put a sound row this far into the future."""
_MOST_LOADS_AHEAD = 1000


def check_unit(key: str, unit: str) -> None:
    if unit not in UNITS and not is_pattern(unit):
        advice = f"Use one of {', '.join(filter(None, UNITS))}, or a pattern such as '%m/%d/%Y'."
        raise InvalidKey(key, f"`{key}` cannot be {unit}. {advice}")


def read_clock(text: str) -> tuple[str, Period | None]:
    """The column and the period in `loaded_at every 1h`. The period may be left out."""
    column, every, period = text.rpartition(" every ")
    return (column.strip(), read_period("every", period.strip())) if every else (text.strip(), None)


@dataclass(frozen=True)
class Timeline:
    dialect: Dialect
    table: str
    clock: str
    unit: str = ""
    every: Period = DAY
    delay: Duration = 0
    """How long after its end a batch may still gain rows."""
    starts: Duration = 0
    """How long after midnight a batch begins."""
    alias: str = ""
    """What the query calls the table, with the dot."""
    plain: bool = False
    """It trusts every clock to be readable. A fault may, and its SQL is then short enough to review."""

    @property
    def column(self) -> str:
        return self.alias + self.dialect.identifier(self.clock)

    @property
    def seconds(self) -> str:
        read = self.dialect.plain_seconds if self.plain else self.dialect.seconds
        return read(self.column, self.unit)

    @property
    def order(self) -> str:
        """What sorts the rows by time."""
        return self.seconds if is_pattern(self.unit) else self.column

    @property
    def newest_of_group(self) -> str:
        """An aggregate: the time of the newest row that is not ahead. If all are a little ahead, that of the first."""
        return self._newest_of(self.dialect.seconds(self.dialect.identifier(self.clock), self.unit))

    def _newest_of(self, seconds: str) -> str:
        dialect = self.dialect
        past = dialect.aggregate_where("max", seconds, f"{seconds} <= {dialect.now} + {_SKEW}")
        soon = dialect.aggregate_where("min", seconds, f"{seconds} <= {dialect.now} + {AHEAD}")
        return f"coalesce({past}, {soon})"

    @property
    def newest(self) -> str:
        """A subquery for the time of the newest row. Windows end there, so that they are not empty after a pause."""
        dialect = self.dialect
        table, clock = dialect.table_ref(self.table), dialect.identifier(self.clock)
        if self.plain:
            seconds = dialect.plain_seconds(clock, self.unit)
            if is_pattern(self.unit):
                return f"(SELECT max({seconds}) FROM {table} WHERE {seconds} <= {dialect.now})"
            last = dialect.plain_seconds(f"max({clock})", self.unit)
            return f"(SELECT {last} FROM {table} WHERE {seconds} <= {dialect.now})"
        # Reading a time from text is slow, so each different one is read once.
        clocks = f"SELECT DISTINCT {clock} FROM {table}"
        moments = f"SELECT DISTINCT {dialect.seconds(clock, self.unit)} AS _second FROM ({clocks}) AS _clocks"
        scanned = f"(SELECT {self._newest_of('_second')} FROM ({moments}) AS _seconds)"
        if is_pattern(self.unit):
            return scanned
        # An index finds it at once. Only if the clock that sorts last is unreadable are all rows read.
        before, after = (dialect.near(f"{dialect.now} {sign} {AHEAD}", self.unit) for sign in "-+")
        not_ahead = f"{dialect.seconds(clock, self.unit)} <= {dialect.now} + {_SKEW}"
        last = f"SELECT max({clock}) AS _last FROM {table} WHERE {clock} < {after}"
        last += f" AND ({clock} < {before} OR {not_ahead})"
        return f"(SELECT coalesce({dialect.seconds('_last', self.unit)}, {scanned}) FROM ({last}) AS _indexed)"

    def unreadable(self, has_no_newest: str) -> str:
        """A query for the problem that no row can be placed in time. A rule would otherwise have nothing to judge."""
        dialect = self.dialect
        text = dialect.literal(f"no {self.clock} of {self.table} can be read as a time that has come")
        return f"SELECT {text} WHERE {has_no_newest} AND EXISTS (SELECT 1 FROM {dialect.table_ref(self.table)})"

    def since(self, seconds: str) -> str:
        """A condition: the row is no older than these epoch seconds."""
        return self._from_about(seconds, f"{self.seconds} >= {seconds}")

    def window(self, seconds: str) -> str:
        """A condition: the row is not known to be older. One whose clock is NULL or unreadable may well be new."""
        recent = self._from_about(seconds, f"coalesce({self.seconds} >= {seconds}, TRUE)")
        chosen = [recent, f"{self.column} IS NULL"]
        if self.dialect.is_iso_text(self.unit):
            # Dates in another form, such as 03/31/2026 and 20/03/2026, sort here or above the recent ones.
            below = (f"{self.column} < '1900-'", f"{self.column} BETWEEN '20-' AND '20/z'")
            chosen += (f"{each} AND {self.seconds} IS NULL" for each in below)
        return f"({' OR '.join(chosen)})"

    def _from_about(self, seconds: str, condition: str) -> str:
        """The condition, behind a rough lower bound that can use an index on the clock."""
        if is_pattern(self.unit):
            return condition
        return f"{self.column} >= {self.dialect.near(f'{seconds} - {DAY}', self.unit)} AND {condition}"

    @property
    def batch(self) -> str:
        """The batch of a row. Later batches sort higher."""
        return self.order if self.every == LOAD else self.batch_at(self.seconds)

    def batch_at(self, seconds: str) -> str:
        """The batch of a moment. Days are those of the database's zone, also when its clocks change."""
        if self.every % DAY == 0:
            seconds = self.dialect.local(seconds)
        return self.dialect.whole_part(f"{seconds} - {self.starts}" if self.starts else seconds, self.every)

    @property
    def bounds(self) -> str:
        """A query for the `newest` batch, and the newest complete one, `judged`."""
        dialect = self.dialect
        if self.every == LOAD and self.plain:
            return (
                f"SELECT max({self.order}) AS newest, max({self.order}) AS judged FROM {dialect.table_ref(self.table)}"
            )
        if self.every == LOAD:
            return f"SELECT max(_load) AS newest, max(_load) AS judged FROM ({self._loads(1)}) AS _loads"
        ended = f"newest < {self.batch_at(f'{dialect.now} - {self.delay}' if self.delay else dialect.now)}"
        # The aggregate keeps an engine from working the subquery out again for each mention.
        newest = f"SELECT {self.batch_at('max(_at)')} AS newest FROM (SELECT {self.newest} AS _at) AS _moment"
        return f"SELECT newest, CASE WHEN {ended} THEN newest ELSE newest - 1 END AS judged FROM ({newest}) AS _last"

    @property
    def judged(self) -> str:
        """A subquery for the newest complete batch."""
        return f"(SELECT judged FROM ({self.bounds}) AS _bounds)"

    def _loads(self, count: int) -> str:
        """A query for the newest loads, as `_load`. A load is a number, any text, or a time that is not far ahead."""
        dialect = self.dialect
        order = Timeline(dialect, self.table, self.clock, self.unit).order
        loads = f"SELECT DISTINCT {order} AS _load FROM {dialect.table_ref(self.table)} WHERE {order} IS NOT NULL"
        latest = dialect.first_rows(f"{loads} ORDER BY 1 DESC", count + _MOST_LOADS_AHEAD)
        seconds = "_load" if is_pattern(self.unit) else dialect.seconds("_load", self.unit or "text")
        sound = f"coalesce({seconds} <= {dialect.now} + {AHEAD}, {dialect.text('_load')} <> 'infinity')"
        return dialect.first_rows(f"SELECT _load FROM ({latest}) AS _latest WHERE {sound} ORDER BY 1 DESC", count)

    def recent(self, earlier: int) -> str:
        """A condition: the row is in the judged batch, a later one, or one of so many before. It needs `_bounds`."""
        if self.every == LOAD:
            return f"{self.order} >= (SELECT min(_load) FROM ({self._loads(earlier + 1)}) AS _loads)"
        return self.from_batch(f"(SELECT judged - {earlier} FROM _bounds)")

    def from_batch(self, first: str) -> str:
        """A condition: the row is in this batch, or a later one."""
        if self.every == LOAD:
            return f"{self.batch} >= {first}"
        return self._from_about(f"{first} * {self.every}", f"{self.batch} >= {first}")

    def shown(self, batch: str) -> str:
        """A batch as people name it: its day, its first minute, or its load."""
        dialect = self.dialect
        if self.every == LOAD:
            return dialect.concat("'load '", dialect.minute(batch) if is_pattern(self.unit) else dialect.text(batch))
        start = f"({batch}) * {self.every} + {self.starts}"
        if self.every == DAY and not self.starts:
            return dialect.day(start)
        if self.every % DAY:
            start = dialect.local(start)
        whole_days = self.every % DAY == self.starts == 0
        return dialect.concat("'the batch from '", dialect.day(start) if whole_days else dialect.minute(start))
