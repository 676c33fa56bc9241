"""Reads a span of time, as a database prints an interval or as a person writes one."""

from __future__ import annotations

import re
from fractions import Fraction

from hypothesis_ddl.profile.facts import DAY, HOUR, WEEK

_SECONDS = {
    # PostgreSQL and DuckDB order intervals as if each month had 30 days.
    "year": 360 * DAY,
    "month": 30 * DAY,
    "mon": 30 * DAY,
    "week": WEEK,
    "day": DAY,
    "hour": HOUR,
    "minute": 60,
    "min": 60,
    "second": 1,
    "sec": 1,
}
_NUMBER = r"[0-9]{1,20}(?:\.[0-9]{1,20})?"
_AMOUNT = rf"([+-]?{_NUMBER}) ?({'|'.join(_SECONDS)})s?,? ?"
_CLOCK = rf"(?P<sign>[+-]?)(?P<hours>[0-9]{{1,20}}):(?P<minutes>[0-9][0-9])(?::(?P<seconds>{_NUMBER}))?"
_SPAN = re.compile(rf"(?:{_AMOUNT})*(?:{_CLOCK})?")


def seconds_in(text: str) -> Fraction | None:
    """The length of a span such as `1 day 03:00:00` or `2 hours`. None for any other text."""
    text = text.strip().lower()
    found = _SPAN.fullmatch(text)
    if not text or not found:
        return None
    total = Fraction(0)
    for number, unit in re.findall(_AMOUNT, text):
        total += Fraction(number) * _SECONDS[unit]
    if found["hours"]:
        on_clock = int(found["hours"]) * HOUR + int(found["minutes"]) * 60 + Fraction(found["seconds"] or 0)
        total += -on_clock if found["sign"] == "-" else on_clock
    return total
