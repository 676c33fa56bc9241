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
from hypothesis_ddl.profile.stamps import seconds_of
from hypothesis_ddl.schema.model import Schema, Table

_FEWEST_CODES = 100
"""So many codes must all differ before they are taken for a key."""
_MOST_PAIRS = 2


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
    singles = [(name,) for name in sample if name not in partial and _is_key(table, profile, name, sample[name])]
    singles.sort(key=lambda key: not words.says(key[0], words.KEYS))
    known = [set(key.columns) for key in declared]
    found = [key for key in (*singles, *_pairs(profile, filled)) if not any(other <= set(key) for other in known)]
    return (*declared, *map(Key, found))


def _is_key(table: Table, profile: TableProfile, name: str, values: Sequence[Any]) -> bool:
    column = profile.columns[name]
    values = [value for value in values if value is not None]
    if not column.unique or len(values) < UNLIKELY:
        return False
    if column.stamp:
        is_clock = isinstance(profile.clock, Clock) and profile.clock.column == name
        return is_clock and _fills_a_calendar([seconds_of(value, column.stamp) for value in values])
    if all(isinstance(value, int) for value in values):
        # Ids that another system hands out are far apart. They stand first, or are known as ids.
        leads = not table.primary_key and name == table.columns[0].name
        identifies = leads or column.role in (Role.KEY, Role.LINK)
        return _is_numbering(values) or (identifies and len(values) >= _FEWEST_CODES)
    return len(values) >= _FEWEST_CODES and _are_codes(values)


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


def _are_codes(values: Sequence[Any]) -> bool:
    """Whether the values were made to tell rows apart. Prose, and words such as names, only happen to differ."""
    if not all(isinstance(value, str) for value in values):
        return False
    spaced = sum(" " in value for value in values)
    names = sum(value.isalpha() and value.istitle() for value in values)
    return (spaced + names) * 10 < len(values)


def _pairs(profile: TableProfile, sample: Sample) -> list[tuple[str, ...]]:
    """The pairs of columns that never repeat together, although they would if one of them were shuffled."""
    counts = {name: Counter(values) for name, values in sample.items() if not _is_measured(profile, name, values)}
    # How many pairs of rows share a value of the column.
    shared = {name: sum(n * (n - 1) // 2 for n in counted.values()) for name, counted in counts.items()}
    repeating = [name for name in counts if shared[name] and len(counts[name]) > 1]
    found = {}
    for one, other in combinations(repeating, 2):
        rows = len(sample[one])
        by_chance = shared[one] * shared[other] / (rows * (rows - 1) / 2)
        possible = len(counts[one]) * len(counts[other]) >= rows
        if by_chance >= UNLIKELY and possible and not _repeats(zip(sample[one], sample[other], strict=True)):
            found[one, other] = by_chance
    clock = profile.clock.column if isinstance(profile.clock, Clock) else ""

    def rank(pair: tuple[str, ...]) -> tuple[bool, float, int]:
        measures = sum(profile.columns[name].role is Role.NUMBER for name in pair)
        return clock not in pair, -found[pair[0], pair[1]], measures

    return _unlike(sorted(found, key=rank))


def _is_measured(profile: TableProfile, name: str, values: Sequence[Any]) -> bool:
    """Whether it holds fractions, which identify nothing."""
    return not profile.columns[name].stamp and any(isinstance(v, float) and not v.is_integer() for v in values)


def _repeats(rows: Iterator[tuple[Any, ...]]) -> bool:
    """Stops at the first repeat, which for most pairs of columns comes early."""
    seen = set()
    for row in rows:
        if row in seen:
            return True
        seen.add(row)
    return False


def _unlike(pairs: Sequence[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """The best few pairs that share no column. Beside (day, region), (day, region's name) says nothing new."""
    kept: list[tuple[str, ...]] = []
    for pair in pairs:
        if all(set(pair).isdisjoint(other) for other in kept):
            kept.append(pair)
    return kept[:_MOST_PAIRS]
