"""Recognise how a column writes moments, and read them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import pairwise, product

from hypothesis_ddl.profile.facts import DAY, JULIAN_EPOCH, Stamp, Unit, Value
from hypothesis_ddl.profile.words import TIMES, is_id, is_moment, words
from hypothesis_ddl.schema.model import Column, Family

_ISO = re.compile(
    r"\d{4}-[01]\d-[0-3]\d(?:(?P<gap>[ T])\d\d:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<zone>Z|[+-]\d\d:\d\d)?)?"
)
# From 1973 to 2100.
_EPOCHS = {Unit.SECONDS: (10**8, 41 * 10**8), Unit.MILLIS: (10**11, 41 * 10**11), Unit.JULIAN: (2_441_700, 2_488_100)}
_MAY_BE_DATE = re.compile(r"(?<!\d)(19|20)\d\d(\d{4})?(?!\d)|^\d\d?([/.-])\w{1,3}\3\d\d(?!\S)")
"""It has a year of four digits, or three short parts. Trying every pattern on all other texts would be slow."""
_LONGEST_WRITTEN = len("September 30, 2026 11:59:59 PM")
_DATE_NUMBER = Stamp(Unit.WRITTEN, "%Y%m%d", is_number=True)


def stamp_of(column: Column, sample: Sequence[Value], *, native: bool, now: int | None) -> Stamp | None:
    """How the column writes timestamps, if it holds them. `now` is in epoch seconds."""
    declared = column.family is Family.TIMESTAMP
    if declared and native:
        return Stamp(Unit.NATIVE, "%Y-%m-%d") if column.type.lower() == "date" else Stamp(Unit.NATIVE)
    values = [value for value in sample if value not in ("", 0)]
    if not values:
        if declared or (is_moment(column.name) and column.family in (Family.TEXT, Family.INTEGER)):
            return Stamp(Unit.SECONDS if column.family is Family.INTEGER else Unit.ISO)
        return None
    texts = [value for value in values if isinstance(value, str)]
    if len(texts) == len(values):
        return _iso_stamp(texts) or written_stamp(texts)
    if texts or column.serial or is_id(column.name):
        return None
    if all(map(_is_date_number, values)):
        return _DATE_NUMBER
    return _epoch_stamp(column, [value for value in values if not isinstance(value, str)], now)


def seconds_of(value: object, stamp: Stamp) -> float | None:
    """A column's value in epoch seconds, or None if it is no moment. One without a zone is taken to be in UTC."""
    if stamp.is_number and isinstance(value, int):
        value = str(value)
    if isinstance(value, int | float):
        if stamp.unit is Unit.JULIAN:
            return round((value - JULIAN_EPOCH) * DAY, 3)
        return value / 1000 if stamp.unit is Unit.MILLIS else value
    if not isinstance(value, str):
        return None
    try:
        if stamp.unit is Unit.WRITTEN:
            moment = datetime.strptime(value, stamp.pattern)
        else:
            moment = datetime.fromisoformat(value)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def all_seconds_of(values: Sequence[object], stamp: Stamp) -> list[float | None]:
    """`seconds_of` each value. Many rows share their time, so each is read only once."""
    known = {value: seconds_of(value, stamp) for value in set(values)}
    return [known[value] for value in values]


def _is_date_number(value: Value) -> bool:
    """Whether it is a day as a warehouse often stores one, such as 20260331."""
    return isinstance(value, int) and 19000101 <= value <= 20991231 and seconds_of(value, _DATE_NUMBER) is not None


def _nearly_all(count: int, of: Sequence[object]) -> bool:
    return count * 10 >= len(of) * 9


def _iso_stamp(texts: Sequence[str]) -> Stamp | None:
    matches = [match for text in texts if (match := _ISO.fullmatch(text))]
    if not _nearly_all(len(matches), texts):
        return None
    first = matches[0]
    if not first["gap"]:
        return Stamp(Unit.ISO, "%Y-%m-%d")
    seconds = ":%f" if first["fraction"] else ":%S" if first["seconds"] else ""
    zone = "" if not first["zone"] else "Z" if first["zone"] == "Z" else "+00:00"
    return Stamp(Unit.ISO, f"%Y-%m-%d{first['gap']}%H:%M{seconds}{zone}")


def _epoch_stamp(column: Column, numbers: Sequence[int | float], now: int | None) -> Stamp | None:
    """Sizes and ids can be as large as a time. So the numbers must also be recent, or be declared or named as times."""
    for unit, (low, high) in _EPOCHS.items():
        if low <= min(numbers) and max(numbers) <= high:
            newest = seconds_of(max(numbers), Stamp(unit))
            recent = now is not None and newest is not None and abs(now - newest) < 30 * DAY
            if recent or column.family is Family.TIMESTAMP or TIMES.intersection(words(column.name)):
                return Stamp(unit)
    return None


def written_stamp(texts: Sequence[str]) -> Stamp | None:
    """The pattern of dates that are written as people do, such as `03/31/2026` or `31 Mar 2026`."""
    dated = [text for text in texts if len(text) <= _LONGEST_WRITTEN and _MAY_BE_DATE.search(text)]
    if not dated or not _nearly_all(len(dated), texts):
        return None
    readings: dict[Stamp, list[float]] = {}
    for pattern in _written_patterns():
        stamp = Stamp(Unit.WRITTEN, pattern)
        # Most patterns fail on the first values already.
        if any(seconds_of(text, stamp) is not None for text in dated[:3]):
            moments = [moment for text in dated if (moment := seconds_of(text, stamp)) is not None]
            if _nearly_all(len(moments), texts):
                readings[stamp] = sorted(moments)
    # 01/02 and 01/03 may be days or months apart. Read the wrong way round, dates come in clumps with long gaps.
    return min(readings, key=lambda stamp: (-len(readings[stamp]), _clumping(readings[stamp])), default=None)


def _written_patterns() -> Iterator[str]:
    orders = (("%m", "%d", "%Y"), ("%d", "%m", "%Y"), ("%Y", "%m", "%d"))
    dates = [separator.join(order) for order, separator in product(orders, "/.-")]
    dates.append("%d-%b-%Y")
    dates += [date.replace("%Y", "%y") for date in dates]
    dates += ["%Y%m%d", "%d %b %Y", "%b %d, %Y", "%b %d %Y", "%d %B %Y", "%B %d, %Y"]
    for date, time in product(dates, ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")):
        yield date + time


def _clumping(moments: Sequence[float]) -> float:
    return sum((later - earlier) ** 2 for earlier, later in pairwise(moments))
