"""How SQLite reads, writes and moves moments."""

from __future__ import annotations

import re

from hypothesis_ddl.dialects.sqlite import syntax
from hypothesis_ddl.dialects.times import MONTHS, Times, interval, is_pattern
from hypothesis_ddl.profile.facts import DAY, Stamp, Unit
from hypothesis_ddl.schema.model import Column, Family

_FUNCTIONS = {"%Y-%m-%d %H:%M:%S": "datetime", "%Y-%m-%d": "date"}


class SQLiteTimes(Times):
    native_times = False
    clock_words = (*Times.clock_words, "unixepoch")
    now = "unixepoch('now')"

    def read_time(self, value: str, stamp: Stamp) -> str:
        """The arguments with which a date function reads the value."""
        if stamp.unit is Unit.WRITTEN:
            return self.as_iso(value, stamp.pattern)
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
        pattern = syntax.literal(stamp.pattern)
        for field, text in _missing_fields(moment).items():
            if field in stamp.pattern:
                pattern = f"replace({pattern}, '{field}', {text})"
        formatted = f"strftime({pattern}, {moment})"
        return f"CAST({formatted} AS INTEGER)" if stamp.is_number else formatted

    def moment(self, stamp: Stamp, seconds: int = 0, *, midnight: bool = False) -> str:
        steps = ["'now'", *([_modifier(seconds)] if seconds else []), *(["'start of day'"] if midnight else [])]
        return self.write_time(", ".join(steps), stamp)

    def shift(self, value: str, stamp: Stamp, seconds: int) -> str:
        if stamp.unit in (Unit.ISO, Unit.WRITTEN):
            return self.write_time(f"{self.read_time(value, stamp)}, {_modifier(seconds)}", stamp)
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

    def seconds(self, value: str, unit: str) -> str:
        if is_pattern(unit):
            return self.once(self.as_iso(value, unit), "_iso", self.iso_seconds("_iso"))
        return self.iso_seconds(value) if self.is_iso_text(unit) else super().seconds(value, unit)

    def plain_seconds(self, value: str, unit: str) -> str:
        if is_pattern(unit):
            return f"unixepoch({self.as_iso(value, unit)})"
        return f"unixepoch({value})" if self.is_iso_text(unit) else self.seconds(value, unit)

    def iso_seconds(self, text: str) -> str:
        """`unixepoch` also takes a number, `now`, 30 February and 24:00, and wants a colon in the offset of a zone."""
        day = f"substr({text}, 1, 10)"
        real_day = f"{text} GLOB '????-??-[01]*' OR date({day}, '+0 days') = {day}"
        with_colon = (
            f"CASE WHEN {text} GLOB '*:*[+-]??' THEN {text} || ':00' WHEN {text} GLOB '*:*[+-]????'"
            f" THEN substr({text}, 1, length({text}) - 2) || ':' || substr({text}, -2) END"
        )
        real = f"({real_day}) AND substr({text}, 12, 2) <> '24'"
        return f"CASE WHEN {real} THEN coalesce(unixepoch({text}), unixepoch({with_colon})) END"

    def not_a_time(self, text: str) -> str:
        return f"{self.iso_seconds(text)} IS NULL"

    def local(self, seconds: str) -> str:
        """SQLite has no zone of its own."""
        return seconds

    def minute(self, seconds: str) -> str:
        return f"strftime('%Y-%m-%d %H:%M', {seconds}, 'unixepoch')"

    def day(self, seconds: str) -> str:
        return f"date({seconds}, 'unixepoch')"


def _missing_fields(moment: str) -> dict[str, str]:
    """The SQL for each field of a pattern that the `strftime` of SQLite 3.40 does not know."""
    hour = f"CAST(strftime('%H', {moment}) AS INTEGER)"
    fields = {
        "%y": f"substr(strftime('%Y', {moment}), 3)",
        "%I": f"printf('%02d', ({hour} + 11) % 12 + 1)",
        "%p": f"iif({hour} < 12, 'AM', 'PM')",
    }
    for field, names in MONTHS.items():
        cases = " ".join(f"WHEN '{at:02}' THEN '{name}'" for at, name in enumerate(names, 1))
        fields[field] = f"CASE strftime('%m', {moment}) {cases} END"
    return fields


def _modifier(seconds: int) -> str:
    count, unit = interval(seconds)
    return f"'{count:+} {unit}'"
