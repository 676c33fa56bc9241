"""SQL that places a table's rows in time: the newest row, a recent window, and batches."""

from __future__ import annotations

from dataclasses import dataclass

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.times import UNITS
from hypothesis_ddl.profile.facts import DAY
from hypothesis_ddl.rules.base import LOAD, Duration, InvalidKey, Period, read_period

_AHEAD = 2 * DAY
"""A row that is dated further ahead than this is taken for a mistake, and does not count as the newest."""


def check_unit(key: str, unit: str) -> None:
    if unit not in UNITS:
        raise InvalidKey(key, f"`{key}` cannot be {unit}. Use one of {', '.join(filter(None, UNITS))}.")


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
    alias: str = ""
    """What the query calls the table, with the dot."""

    @property
    def column(self) -> str:
        return self.alias + self.dialect.identifier(self.clock)

    @property
    def seconds(self) -> str:
        return self.dialect.seconds(self.column, self.unit)

    @property
    def newest(self) -> str:
        """A subquery for the time of the newest row. Windows end there, so that they are not empty after a pause."""
        dialect, clock = self.dialect, self.dialect.identifier(self.clock)
        plausible = f"{clock} < {dialect.near(f'{dialect.now} + {_AHEAD}', self.unit)}"
        table = dialect.table_ref(self.table)
        return f"(SELECT {dialect.seconds(f'max({clock})', self.unit)} FROM {table} WHERE {plausible})"

    def since(self, seconds: str) -> str:
        """A condition: the row is no older than these epoch seconds. Its first half can use an index on the clock."""
        return f"{self.column} >= {self.dialect.near(f'{seconds} - {DAY}', self.unit)} AND {self.seconds} >= {seconds}"

    @property
    def batch(self) -> str:
        """The batch of a row. Later batches sort higher."""
        return self.column if self.every == LOAD else self.batch_at(self.seconds)

    def batch_at(self, seconds: str) -> str:
        return self.dialect.whole_part(seconds, self.every)

    @property
    def bounds(self) -> str:
        """A query for the `newest` batch, and the newest complete one, `judged`."""
        dialect = self.dialect
        if self.every == LOAD:
            newest = f"max({dialect.identifier(self.clock)})"
            return f"SELECT {newest} AS newest, {newest} AS judged FROM {dialect.table_ref(self.table)}"
        ended = f"newest < {self.batch_at(f'{dialect.now} - {self.delay}' if self.delay else dialect.now)}"
        newest = f"SELECT {self.batch_at(self.newest)} AS newest"
        return f"SELECT newest, CASE WHEN {ended} THEN newest ELSE newest - 1 END AS judged FROM ({newest}) AS _last"

    @property
    def judged(self) -> str:
        """A subquery for the newest complete batch."""
        if self.every == LOAD:
            return f"(SELECT max({self.dialect.identifier(self.clock)}) FROM {self.dialect.table_ref(self.table)})"
        return f"(SELECT judged FROM ({self.bounds}) AS _bounds)"

    def recent(self, earlier: int) -> str:
        """A condition: the row is in the judged batch, a later one, or one of so many before. It needs `_bounds`."""
        if self.every == LOAD:
            clock, table = self.dialect.identifier(self.clock), self.dialect.table_ref(self.table)
            loads = f"SELECT DISTINCT {clock} AS _load FROM {table} WHERE {clock} IS NOT NULL ORDER BY 1 DESC"
            return f"{self.column} >= (SELECT min(_load) FROM ({loads} LIMIT {earlier + 1}) AS _loads)"
        first = f"(SELECT (judged - {earlier}) * {self.every} FROM _bounds)"
        return f"{self.since(first)} AND {self.batch} <= (SELECT newest FROM _bounds)"

    def shown(self, batch: str) -> str:
        """A batch as people name it: its day, its first minute, or its load."""
        if self.every == LOAD:
            return f"'load ' || {self.dialect.text(batch)}"
        start = f"({batch}) * {self.every}"
        if self.every == DAY:
            return self.dialect.day(start)
        return f"'the batch from ' || {(self.dialect.minute if self.every % DAY else self.dialect.day)(start)}"
