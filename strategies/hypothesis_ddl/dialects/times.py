"""How a dialect reads, writes and moves moments."""

from __future__ import annotations

from abc import abstractmethod

from hypothesis_ddl.dialects.expressions import Expressions
from hypothesis_ddl.profile.facts import DAY, HOUR, JULIAN_EPOCH, Stamp, Unit
from hypothesis_ddl.schema.model import Column

UNITS = ("", "text", "seconds", "milliseconds", "julian-days")
"""How a column writes a moment. The first is the engine's own way, and `text` is ISO 8601 in a text column."""


class Times(Expressions):
    """The part of `Dialect` that spells time. The defaults are PostgreSQL's and DuckDB's."""

    native_times = True
    """It has types for timestamps. Without them, the rows decide how a column writes a moment."""
    clock_words: tuple[str, ...] = ("current_", "now")
    """Parts of the names by which a default reads the clock."""
    now = "floor(extract(epoch FROM now()))"
    """In epoch seconds."""

    def read_time(self, value: str, stamp: Stamp) -> str:
        """A column's value as a moment that the engine's date functions take."""
        return {
            Unit.NATIVE: value,
            Unit.ISO: self.parse_time(value),
            Unit.SECONDS: f"to_timestamp({value})",
            Unit.MILLIS: f"to_timestamp({value} / 1000)",
            Unit.JULIAN: f"to_timestamp(({value} - {JULIAN_EPOCH}) * {DAY})",
        }[stamp.unit]

    def write_time(self, moment: str, stamp: Stamp) -> str:
        """Such a moment as a column of that stamp writes it. A native column converts what it is given by itself."""
        return {
            Unit.NATIVE: moment,
            Unit.ISO: self.format_time(moment, stamp),
            Unit.SECONDS: f"{self.epoch(moment)}::{self.bigint_type}",
            Unit.MILLIS: f"{self.epoch(moment)}::{self.bigint_type} * 1000",
            Unit.JULIAN: f"{self.epoch(moment)} / {DAY} + {JULIAN_EPOCH}",
        }[stamp.unit]

    def parse_time(self, text: str) -> str:
        """ISO text as a moment."""
        return f"nullif({text}, '')::timestamptz"

    @abstractmethod
    def format_time(self, moment: str, stamp: Stamp) -> str:
        """A moment as text in the stamp's pattern."""

    def epoch(self, moment: str) -> str:
        """A moment in seconds since 1970."""
        return f"extract(epoch FROM {moment})"

    def moment(self, stamp: Stamp, seconds: int = 0, *, midnight: bool = False) -> str:
        """That many seconds from now, or the start of that day."""
        moment = _later("now()", seconds)
        return self.write_time(f"date_trunc('day', {moment})" if midnight else moment, stamp)

    def shift(self, value: str, stamp: Stamp, seconds: int) -> str:
        """A timestamp, that many seconds later."""
        if stamp.unit in (Unit.ISO, Unit.NATIVE):
            return self.write_time(_later(self.read_time(value, stamp), seconds), stamp)
        amount = {Unit.MILLIS: abs(seconds) * 1000, Unit.JULIAN: f"{abs(seconds)} / {DAY}.0"}
        return f"{value} {'-' if seconds < 0 else '+'} {amount.get(stamp.unit, abs(seconds))}"

    def restamp(self, value: str, old: Stamp, new: Stamp) -> str:
        """The same moment, written another way."""
        return self.write_time(self.read_time(value, old), new)

    def age(self, value: str, stamp: Stamp) -> str:
        """The seconds from a timestamp to now."""
        moment = self.read_time(value, stamp)
        return f"CASE WHEN isfinite({moment}) THEN extract(epoch FROM now() - {moment}) END"

    def default_stamp(self, column: Column) -> Stamp | None:
        """How the column writes a moment, where its default gives that away and its type does not."""
        return None

    def defaults_to_now(self, column: Column) -> bool:
        """Whether its default is the time at which the row is written, and no later one."""
        default = (column.default or "").lower()
        return any(word in default for word in self.clock_words) and "+" not in default

    def writes_utc(self, column: Column) -> bool:
        """Whether its type or its default rules out that its moments are off by a time zone."""
        return self.defaults_to_now(column)

    def seconds(self, value: str, unit: str) -> str:
        """A column's moment in epoch seconds."""
        if unit in ("", "text"):
            return self.whole_seconds(value, unit)
        scaled = {"milliseconds": f"{value} / 1000", "julian-days": f"({value} - {JULIAN_EPOCH}) * {DAY}"}
        return self.rounded_down(scaled.get(unit, value))

    def near(self, seconds: str, unit: str) -> str:
        """Epoch seconds as a value of such a column, so that its index can be used. It may be up to a day off."""
        if unit in ("", "text"):
            return self.day(seconds) if unit else self.from_seconds(seconds)
        scaled = {"milliseconds": f"({seconds}) * 1000", "julian-days": f"({seconds}) / {DAY}.0 + {JULIAN_EPOCH}"}
        return scaled.get(unit, seconds)

    def whole_seconds(self, value: str, unit: str) -> str:
        moment = f"CAST(nullif({value}, '') AS TIMESTAMPTZ)" if unit else value
        return f"floor(extract(epoch FROM {moment}))"

    def from_seconds(self, seconds: str) -> str:
        return f"to_timestamp({seconds})"

    def minute(self, seconds: str) -> str:
        """As `2026-01-31 09:30`, in UTC."""
        utc = f"{self.from_seconds(seconds)} AT TIME ZONE 'UTC'"
        return f"substr({self.text(utc)}, 1, 16)"

    def day(self, seconds: str) -> str:
        return f"substr({self.minute(seconds)}, 1, 10)"

    def not_a_time(self, value: str) -> str:
        """A condition on text that starts like a date."""
        return f"NOT ({self.matches(f'substr({self.text(value)}, 1, 4)', ['0-9'] * 4)})"


def interval(seconds: int) -> tuple[int, str]:
    """A span of time in the largest unit that divides it: `(-2, "days")`."""
    units = ((DAY, "days"), (HOUR, "hours"), (60, "minutes"), (1, "seconds"))
    return next((seconds // size, unit) for size, unit in units if seconds % size == 0)


def _later(moment: str, seconds: int) -> str:
    count, unit = interval(abs(seconds))
    return f"{moment} {'-' if seconds < 0 else '+'} interval '{count} {unit}'" if seconds else moment
