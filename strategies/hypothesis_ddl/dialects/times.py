"""How a dialect reads, writes and moves moments."""

from __future__ import annotations

import re
from abc import abstractmethod

from hypothesis_ddl.dialects.expressions import Expressions
from hypothesis_ddl.profile.facts import DAY, HOUR, JULIAN_EPOCH, Stamp, Unit
from hypothesis_ddl.schema.model import Column

UNITS = ("", "text", "seconds", "milliseconds", "julian-days")
"""How a column writes a moment. The first is the engine's own way, and `text` is ISO 8601 in a text column."""
_MONTH_NAMES = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]
MONTHS = {"%B": _MONTH_NAMES, "%b": [name[:3] for name in _MONTH_NAMES]}
"""The names that each field of a pattern stands for. The standard library's would follow the machine's language."""
_FIRST_SHORT_YEAR = 1969
"""A year of two digits lies in the hundred years from this one on, as in POSIX."""
_FIELDS = re.compile(r"(?:%\w)+")
_LEAP_YEAR = "[0-9]{2}(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00"
_YEAR = "[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9]"
_DAY_OF_YEAR = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_TIME = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?( ?(Z|[-+](0[0-9]|1[0-4])(:?[0-5][0-9])?))?"
_ISO_TIME = f"^(({_YEAR})-({_DAY_OF_YEAR})|({_LEAP_YEAR})-02-29)([ T]{_TIME})? *$"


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
        if stamp.unit is Unit.WRITTEN:
            return self.parse_written(value, stamp.pattern)
        return {
            Unit.NATIVE: value,
            Unit.ISO: self.parse_time(value),
            Unit.SECONDS: f"to_timestamp({value})",
            Unit.MILLIS: f"to_timestamp({value} / 1000)",
            Unit.JULIAN: f"to_timestamp(({value} - {JULIAN_EPOCH}) * {DAY})",
        }[stamp.unit]

    def write_time(self, moment: str, stamp: Stamp) -> str:
        """Such a moment as a column of that stamp writes it. A native column converts what it is given by itself."""
        if stamp.is_number:
            return f"CAST({self.format_time(moment, stamp)} AS INTEGER)"
        return {
            Unit.NATIVE: moment,
            Unit.ISO: self.format_time(moment, stamp),
            Unit.WRITTEN: self.format_time(moment, stamp),
            Unit.SECONDS: f"{self.epoch(moment)}::{self.bigint_type}",
            Unit.MILLIS: f"{self.epoch(moment)}::{self.bigint_type} * 1000",
            Unit.JULIAN: f"{self.epoch(moment)} / {DAY} + {JULIAN_EPOCH}",
        }[stamp.unit]

    def parse_time(self, text: str) -> str:
        """ISO text as a moment, or NULL where it is none."""
        exact = self.exact_text(text)
        return f"CASE WHEN {self.has_pattern(exact, _ISO_TIME)} THEN CAST({exact} AS TIMESTAMPTZ) END"

    @abstractmethod
    def format_time(self, moment: str, stamp: Stamp) -> str:
        """A moment as text in the stamp's pattern."""

    def epoch_as_utc(self, moment: str) -> str:
        """A moment in epoch seconds. One without a zone is taken for UTC, whatever the session's zone is."""
        return f"extract(epoch FROM {moment})"

    def epoch(self, moment: str) -> str:
        """A moment in seconds since 1970."""
        return f"extract(epoch FROM {moment})"

    def moment(self, stamp: Stamp, seconds: int = 0, *, midnight: bool = False) -> str:
        """That many seconds from now, or the start of that day."""
        moment = _later("now()", seconds)
        return self.write_time(f"date_trunc('day', {moment})" if midnight else moment, stamp)

    def shift(self, value: str, stamp: Stamp, seconds: int) -> str:
        """A timestamp, that many seconds later."""
        if stamp.unit in (Unit.ISO, Unit.WRITTEN, Unit.NATIVE):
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

    def is_iso_text(self, unit: str) -> bool:
        """Whether a column of this unit holds ISO 8601 as text."""
        return unit == "text" or (not unit and not self.native_times)

    def seconds(self, value: str, unit: str) -> str:
        """A column's moment in epoch seconds, or NULL where it is none. No value makes it fail.

        A moment without a zone is in the zone of the session, as the database's own `now()` would have written it.
        """
        if is_pattern(unit):
            return self.finite_seconds(self.parse_written(value, unit))
        if self.is_iso_text(unit):
            return self.iso_seconds(self.exact_text(value))
        if not unit:
            return self.native_seconds(value)
        scaled = {"milliseconds": f"{value} / 1000", "julian-days": f"({value} - {JULIAN_EPOCH}) * {DAY}"}
        number = scaled.get(unit, value)
        return f"CASE WHEN {value} < 1e15 THEN {self.rounded_down(number)} END"

    def plain_seconds(self, value: str, unit: str) -> str:
        """As `seconds`, in fewer words, for a value that is known to be a moment."""
        if unit in ("", "text"):
            return self.finite_seconds(f"CAST({value} AS TIMESTAMPTZ)")
        return self.seconds(value, unit)

    def native_seconds(self, moment: str) -> str:
        """A value of one of the engine's own types for moments, which may be infinite."""
        return self.finite_seconds(f"CAST({moment} AS TIMESTAMPTZ)")

    def iso_seconds(self, text: str) -> str:
        return self.finite_seconds(self.parse_time(text))

    def finite_seconds(self, moment: str) -> str:
        return self.rounded_down(self.epoch(moment))

    def parse_written(self, value: str, pattern: str) -> str:
        """Text that is written by a pattern such as `%m/%d/%Y` as a moment, or NULL where it is none."""
        return self.once(self.as_iso(value, pattern), "_iso", self.parse_time("_iso"))

    def not_a_time(self, text: str) -> str:
        """A condition: the text is no date of the calendar in ISO 8601, with or without a time."""
        return f"NOT {self.has_pattern(text, _ISO_TIME)}"

    def as_iso(self, value: str, pattern: str) -> str:
        """Text that is written by a pattern such as `%m/%d/%Y`, put in the order of ISO 8601."""
        text = self.exact_text(value)
        for separator in sorted(set(_FIELDS.split(pattern)) - {"", "/"}, key=lambda each: (-len(each), each)):
            text = f"replace({text}, {self.literal(separator)}, '/')"
        fields = {"%H": "'00'", "%M": "'00'", "%S": "'00'"}
        runs = _FIELDS.findall(pattern)
        for number, run in enumerate(runs, 1):
            fields |= self._fields_of(self.part("_parts", number), run)
        if "%p" in fields:
            fields["%H"] = self._hour_of_day(fields["%I"], fields["%p"])
        date = self.concat(fields["%Y"], "'-'", fields["%m"], "'-'", fields["%d"])
        time = self.concat(fields["%H"], "':'", fields["%M"], "':'", fields["%S"])
        nothing_follows = f"{self.part('_parts', len(runs) + 1)} IS NULL"
        iso = self.concat(date, "' '", time)
        return self.once(self.parts(text), "_parts", f"CASE WHEN {nothing_follows} THEN {iso} END")

    def _fields_of(self, part: str, run: str) -> dict[str, str]:
        """The digits of each field in a part of a date, such as `%d` or `%Y%m%d`."""
        if run in MONTHS:
            cases = " ".join(f"WHEN '{name.lower()}' THEN '{at:02}'" for at, name in enumerate(MONTHS[run], 1))
            return {"%m": f"CASE lower({part}) {cases} END"}
        if run == "%y":
            century = f"CASE WHEN {part} < '{_FIRST_SHORT_YEAR % 100}' THEN '20' ELSE '19' END"
            return {"%Y": self.concat(century, part)}
        if run == "%Y%m%d":
            return {"%Y": f"substr({part}, 1, 4)", "%m": f"substr({part}, 5, 2)", "%d": f"substr({part}, 7)"}
        return {run: part if run in ("%Y", "%p") else self.two_digits(part)}

    def _hour_of_day(self, hour: str, half: str) -> str:
        """The two digits of an hour that is written with AM or PM. A table needs no cast, which junk would fail."""
        cases = []
        for of_day in range(24):
            written = f"{of_day % 12 or 12:02}{'am' if of_day < 12 else 'pm'}"
            cases.append(f"WHEN '{written}' THEN '{of_day:02}'")
        return f"CASE {self.concat(hour, f'lower({half})')} {' '.join(cases)} END"

    def near(self, seconds: str, unit: str) -> str:
        """Epoch seconds as a value of such a column, so that its index can be used. It may be up to a day early.

        There is none for a pattern, since such text does not sort by time.
        """
        if self.is_iso_text(unit):
            # Only the date, which sorts before every time of its day however that is written.
            return self.day(seconds)
        if not unit:
            return f"to_timestamp({seconds})"
        scaled = {"milliseconds": f"({seconds}) * 1000", "julian-days": f"({seconds}) / {DAY}.0 + {JULIAN_EPOCH}"}
        return scaled.get(unit, seconds)

    def local(self, seconds: str) -> str:
        """Epoch seconds, moved by the offset of the session's zone. In these, every day has 24 hours."""
        # Seconds that are far beyond the calendar would make the conversion fail.
        bounded = f"CASE WHEN abs({seconds}) < 1e11 THEN {seconds} END"
        return self.rounded_down(f"extract(epoch FROM CAST(to_timestamp({bounded}) AS TIMESTAMP))")

    def minute(self, seconds: str) -> str:
        """As `2026-01-31 09:30`, without regard to any zone."""
        return self.format_time(f"to_timestamp({seconds}) AT TIME ZONE 'UTC'", Stamp(Unit.ISO, "%Y-%m-%d %H:%M"))

    def day(self, seconds: str) -> str:
        return f"substr({self.minute(seconds)}, 1, 10)"


def is_pattern(unit: str) -> bool:
    """Whether a rule's `unit` is a pattern such as `%m/%d/%Y` that has a whole date, and perhaps a time."""
    if not re.fullmatch(r"(%[YymbBdHIMSp]|[-/.,: T])+", unit):
        return False
    runs = _FIELDS.findall(unit)
    if not all(len(run) == 2 or run == "%Y%m%d" for run in runs):
        return False
    # Each way to write a year or a month counts as the plain one.
    letters = "".join(runs).translate(str.maketrans("ybB", "Ymm", "%"))
    return sorted(letters) in [sorted("Ymd" + time) for time in ("", "HM", "HMS", "IMp", "IMSp")]


def interval(seconds: int) -> tuple[int, str]:
    """A span of time in the largest unit that divides it: `(-2, "days")`."""
    units = ((DAY, "days"), (HOUR, "hours"), (60, "minutes"), (1, "seconds"))
    return next((seconds // size, unit) for size, unit in units if seconds % size == 0)


def _later(moment: str, seconds: int) -> str:
    count, unit = interval(abs(seconds))
    return f"{moment} {'-' if seconds < 0 else '+'} interval '{count} {unit}'" if seconds else moment
