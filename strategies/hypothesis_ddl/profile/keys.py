"""The keys of a table: those that it declares, and those of one or two columns that a sample of its rows shows.

That no value has repeated yet says little by itself. So a key counts only where chance would have caused many repeats.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from math import gcd
from typing import Any

from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import DAY, UNLIKELY, Clock, Key, Role, Sample, TableProfile
from hypothesis_ddl.profile.stamps import all_seconds_of
from hypothesis_ddl.schema.model import Schema, Table

_FEWEST_CODES = 100
"""So many codes must all differ before they are taken for a key."""
_MOST_PAIRS = 3
_ROWS_FOR_EACH_REPEAT = 40
"""A key that has the clock in it outlives a few days that were loaded twice."""


def declared_keys(schema: Schema, table: Table) -> list[Key]:
    """Its primary key, its UNIQUE constraints, and the unique indexes that cover all its rows."""
    indexes = [index.columns for index in schema.indexes_on(table.name) if index.unique and not index.where]
    keys = dict.fromkeys([*(key.columns for key in table.unique_keys), *filter(None, indexes)])
    return [Key(columns, declared=True) for columns in keys]


def find_keys(schema: Schema, table: Table, profile: TableProfile, sample: Sample) -> tuple[Key, ...]:
    declared = declared_keys(schema, table)
    # A column of a partial index is meant to repeat outside it.
    partial = {
        name for index in schema.indexes_on(table.name) if index.unique and index.where for name in index.columns
    }
    filled = {name: values for name, values in sample.items() if None not in values and name not in partial}
    singles = [key for name in sample if name not in partial and (key := _single(table, profile, name, sample[name]))]
    singles.sort(key=lambda key: not words.says(key.columns[0], words.KEYS))
    found = [*declared]
    for key in (*singles, *_pairs(profile, filled)):
        if not any(set(known.columns) <= set(key.columns) for known in found):
            found.append(key)
    return tuple(found)


def _single(table: Table, profile: TableProfile, name: str, values: Sequence[Any]) -> Key | None:
    column = profile.columns[name]
    values = [value for value in values if value is not None]
    if len(values) < UNLIKELY:
        return None
    if column.stamp:
        repeats = len(values) - len(set(values))
        if name != _clock_of(profile) or repeats > len(values) // _ROWS_FOR_EACH_REPEAT:
            return None
        moments = all_seconds_of(values, column.stamp)
        return Key((name,), repeats=repeats) if _fills_a_calendar(moments) else None
    if not column.unique:
        return None
    if all(isinstance(value, int) for value in values):
        # Ids that another system hands out are far apart. They stand first, or are known as ids.
        leads = not table.primary_key and name == table.columns[0].name
        identifies = leads or column.role in (Role.KEY, Role.LINK)
        is_key = _is_numbering(values) or (identifies and len(values) >= _FEWEST_CODES)
    else:
        is_key = len(values) >= _FEWEST_CODES and _are_codes(values, keyless=not table.unique_keys)
    return Key((name,)) if is_key else None


def _clock_of(profile: TableProfile) -> str:
    return profile.clock.column if isinstance(profile.clock, Clock) else ""


def _neighbours(numbers: Sequence[int], step: int) -> int:
    """How many numbers are followed by the very next one. By chance, half as many would have been equal."""
    return sum(later - earlier == step for earlier, later in pairwise(sorted(numbers)))


def _is_numbering(numbers: Sequence[int]) -> bool:
    return _neighbours(numbers, 1) >= max(2 * UNLIKELY, len(numbers) / 2)


def _fills_a_calendar(moments: Sequence[float | None]) -> bool:
    """Whether the times stand on a grid of minutes, hours or days, and fill much of it."""
    seconds = [int(moment) for moment in moments if moment is not None]
    step = gcd(*(second - seconds[0] for second in seconds))
    on_grid = step >= 60 and (DAY % step == 0 or step % DAY == 0) and seconds[0] % 60 == 0
    return on_grid and _neighbours(seconds, step) >= max(UNLIKELY, len(seconds) / 2)


def _are_codes(values: Sequence[Any], *, keyless: bool) -> bool:
    """Whether the values were made to tell rows apart. Prose, and words such as names, only happen to differ."""
    if not all(isinstance(value, str) for value in values):
        return False
    spaced = sum(" " in value for value in values)
    # A word in capitals may be a symbol or a surname. It is taken for a key only where the table declares none.
    names = sum(value.isalpha() and (value.istitle() or not keyless) for value in values)
    return (spaced + names) * 10 < len(values)


def _pairs(profile: TableProfile, sample: Sample) -> list[Key]:
    """The pairs of columns that never repeat together, although they would if one of them were shuffled."""
    counts = {name: Counter(values) for name, values in sample.items() if not _is_measured(profile, name, values)}
    # How many pairs of rows share a value of the column.
    shared = {name: sum(n * (n - 1) // 2 for n in counted.values()) for name, counted in counts.items()}
    repeating = [name for name in counts if shared[name] and len(counts[name]) > 1]
    clock = _clock_of(profile)
    found = {}
    for one, other in combinations(repeating, 2):
        rows = len(sample[one])
        by_chance = shared[one] * shared[other] / (rows * (rows - 1) / 2)
        allowed = int(min(rows // _ROWS_FOR_EACH_REPEAT, by_chance // UNLIKELY)) if clock in (one, other) else 0
        if by_chance < UNLIKELY or len(counts[one]) * len(counts[other]) < rows - allowed:
            continue
        repeats = _repeats(zip(sample[one], sample[other], strict=True), allowed)
        if repeats <= allowed:
            found[Key((one, other), repeats=repeats)] = by_chance

    def rank(key: Key) -> tuple[bool, int, float, int]:
        measures = sum(profile.columns[name].role is Role.NUMBER for name in key.columns)
        return clock not in key.columns, key.repeats, -found[key], measures

    return _unlike(profile, sorted(found, key=rank))


def _is_measured(profile: TableProfile, name: str, values: Sequence[Any]) -> bool:
    """Whether it is an amount, which identifies nothing: it has fractions, or is a number that seldom repeats."""
    column = profile.columns[name]
    if column.role is Role.NUMBER and len(set(values)) * 3 > len(values) * 2:
        return True
    return not column.stamp and any(isinstance(value, float) and not value.is_integer() for value in values)


def _repeats(rows: Iterator[tuple[Any, ...]], most: int) -> int:
    """How many rows repeat an earlier one. It stops counting above `most`, which most pairs of columns pass early."""
    seen = set()
    for count, row in enumerate(rows, 1):
        seen.add(row)
        if count - len(seen) > most:
            break
    return count - len(seen)


def _unlike(profile: TableProfile, pairs: Sequence[Key]) -> list[Key]:
    """The best few pairs that each say something new. Beside (day, region), (day, region's name) does not."""

    def sizes(pair: Key) -> list[int]:
        return sorted(profile.columns[name].distinct for name in pair.columns)

    kept: list[Key] = []
    for pair in pairs:
        overlapping = [other for other in kept if not set(pair.columns).isdisjoint(other.columns)]
        # A number beside a column of a known key is mostly a counter that follows from that key.
        has_number = any(profile.columns[name].role is Role.NUMBER for name in pair.columns)
        if not overlapping or not (has_number or sizes(pair) in map(sizes, overlapping)):
            kept.append(pair)
    return kept[:_MOST_PAIRS]
