"""How SQLite reads, writes and moves moments."""

from __future__ import annotations

import re

from hypothesis_ddl.dialects.sqlite import syntax
from hypothesis_ddl.dialects.times import Times, interval
from hypothesis_ddl.profile.facts import DAY, Stamp, Unit
from hypothesis_ddl.schema.model import Column, Family

_FUNCTIONS = {"%Y-%m-%d %H:%M:%S": "datetime", "%Y-%m-%d": "date"}


class SQLiteTimes(Times):
    native_times = False
    clock_words = (*Times.clock_words, "unixepoch")
    now = "unixepoch('now')"

    def read_time(self, value: str, stamp: Stamp) -> str:
        """The arguments with which a date function reads the value."""
        return {Unit.SECONDS: f"{value}, 'unixepoch'", Unit.MILLIS: f"{value} / 1000, 'unixepoch'"}.get(
            stamp.unit, value
        )

    def write_time(self, moment: str, stamp: Stamp) -> str:
        return {
            Unit.SECONDS: f"unixepoch({moment})",
            Unit.MILLIS: f"unixepoch({moment}) * 1000",
            Unit.JULIAN: f"julianday({moment})",
        }.get(stamp.unit, self.format_time(moment, stamp))

    def format_time(self, moment: str, stamp: Stamp) -> str:
        if function := _FUNCTIONS.get(stamp.pattern):
            return f"{function}({moment})"
        return f"strftime({syntax.literal(stamp.pattern)}, {moment})"

    def moment(self, stamp: Stamp, seconds: int = 0, *, midnight: bool = False) -> str:
        steps = ["'now'", *([_modifier(seconds)] if seconds else []), *(["'start of day'"] if midnight else [])]
        return self.write_time(", ".join(steps), stamp)

    def shift(self, value: str, stamp: Stamp, seconds: int) -> str:
        if stamp.unit is Unit.ISO:
            return self.write_time(f"{value}, {_modifier(seconds)}", stamp)
        amount = {Unit.MILLIS: f"{abs(seconds)} * 1000", Unit.JULIAN: f"{abs(seconds)} / {DAY}.0"}
        return f"{value} {'-' if seconds < 0 else '+'} {amount.get(stamp.unit, abs(seconds))}"

    def age(self, value: str, stamp: Stamp) -> str:
        return f"unixepoch('now') - unixepoch({self.read_time(value, stamp)})"

    def default_stamp(self, column: Column) -> Stamp | None:
        default = column.default or ""
        if not re.search(r"(?i)'now'|current_(timestamp|date)|(unixepoch|julianday|date\w*)\(\)", default):
            return None
        if re.search(r"(?i)unixepoch|'%s'|julianday", default) and column.family is not Family.TEXT:
            if re.search(r"\b(1000|86400000)\b", default):
                return Stamp(Unit.MILLIS)
            return Stamp(Unit.JULIAN if re.fullmatch(r"(?i)\(*julianday\([^()]*\)+", default) else Unit.SECONDS)
        if pattern := re.search(r"(?i)strftime\(\s*'(%Y-%m-%d([ T]%H:%M(:%[Sf])?(Z|\+00:00)?)?)'", default):
            return Stamp(Unit.ISO, pattern[1])
        if re.match(r"(?i)\(*(current_date|date\()", default):
            return Stamp(Unit.ISO, "%Y-%m-%d")
        return Stamp(Unit.ISO) if re.match(r"(?i)\(*(current_timestamp|datetime\()", default) else None

    def writes_utc(self, column: Column) -> bool:
        return self.defaults_to_now(column) and "localtime" not in (column.default or "").lower()

    def whole_seconds(self, value: str, unit: str) -> str:
        return f"unixepoch({value})"

    def from_seconds(self, seconds: str) -> str:
        """Only the date, which sorts before every time of its day however that is written."""
        return self.day(seconds)

    def minute(self, seconds: str) -> str:
        return f"strftime('%Y-%m-%d %H:%M', {seconds}, 'unixepoch')"

    def day(self, seconds: str) -> str:
        return f"date({seconds}, 'unixepoch')"

    def not_a_time(self, value: str) -> str:
        return f"julianday({value}) IS NULL"


def _modifier(seconds: int) -> str:
    count, unit = interval(seconds)
    return f"'{count:+} {unit}'"
