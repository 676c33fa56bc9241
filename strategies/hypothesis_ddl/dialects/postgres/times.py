"""Moments, read from and written to the ways in which a column can hold them."""

from __future__ import annotations

import re

from hypothesis_ddl.dialects.postgres.quoting import literal
from hypothesis_ddl.profile.facts import DAY, Stamp, Unit

_FIELDS = {"%Y": "YYYY", "%m": "MM", "%d": "DD", "%H": "HH24", "%M": "MI", "%S": "SS", "%f": "SS.MS"}
_TEXTS = {"T": '"T"', "Z": '"Z"', "+00:00": '"+00:00"'}
_JULIAN_EPOCH = 2_440_587.5


def later(moment: str, seconds: int) -> str:
    if not seconds:
        return moment
    size, unit = next(
        pair for pair in ((DAY, "days"), (3600, "hours"), (60, "minutes"), (1, "seconds")) if seconds % pair[0] == 0
    )
    return f"{moment} {'-' if seconds < 0 else '+'} interval '{abs(seconds) // size} {unit}'"


def shift(value: str, stamp: Stamp, seconds: int) -> str:
    if stamp.unit in (Unit.ISO, Unit.NATIVE):
        return write(later(read(value, stamp), seconds), stamp)
    amount = {Unit.MILLIS: abs(seconds) * 1000, Unit.JULIAN: f"{abs(seconds)} / {DAY}.0"}
    return f"{value} {'-' if seconds < 0 else '+'} {amount.get(stamp.unit, abs(seconds))}"


def read(value: str, stamp: Stamp) -> str:
    return {
        Unit.NATIVE: value,
        Unit.ISO: f"nullif({value}, '')::timestamptz",
        Unit.SECONDS: f"to_timestamp({value})",
        Unit.MILLIS: f"to_timestamp({value} / 1000)",
        Unit.JULIAN: f"to_timestamp(({value} - {_JULIAN_EPOCH}) * {DAY})",
    }[stamp.unit]


def write(moment: str, stamp: Stamp) -> str:
    """A `date` or `timestamp` column converts what it is given by itself."""
    if stamp.unit is Unit.ISO:
        words = _FIELDS | _TEXTS
        pattern = re.sub("|".join(map(re.escape, words)), lambda match: words[match[0]], stamp.pattern)
        if stamp.pattern.endswith(("Z", "+00:00")):
            moment = f"({moment}) AT TIME ZONE 'UTC'"
        return f"to_char({moment}, {literal(pattern)})"
    epoch = f"extract(epoch FROM {moment})"
    return {
        Unit.NATIVE: moment,
        Unit.SECONDS: f"{epoch}::bigint",
        Unit.MILLIS: f"{epoch}::bigint * 1000",
        Unit.JULIAN: f"{epoch} / {DAY} + {_JULIAN_EPOCH}",
    }[stamp.unit]
