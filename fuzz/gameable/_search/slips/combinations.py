"""Searches the damage that takes several wrong values at once.

Hypothesis draws it, and shrinks it to the values that are needed. But a few columns have few combinations. Those are
all tried, which misses none and is quicker: one draw costs as much as five mutants of a small table.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import NamedTuple

from gameable._search.slips.damage import Damage, Rows, Script, Value, Verb

_EXAMPLES = 80
_MOST_LISTED = 200


class Slot(NamedTuple):
    """One column of one row, and the values that it may be given."""

    rows: Rows
    values: list[Value]
    deciding: list[Value]
    """Those that turn one of the probe's tests. They are far likelier to be needed than any other."""


Space = Sequence[Slot]
"""Slots that may be changed together."""


def smallest_combination(spaces: Sequence[Space], wanted: Callable[[Script], bool], seed: str) -> Script | None:
    """The wanted damage with the fewest values, as far as the search can tell."""
    size = sum(prod(len(slot.values) + 1 for slot in space) for space in spaces)
    if size > _MOST_LISTED:
        return _drawn(spaces, wanted, seed)
    scripts = [_as_script(space, values) for space in spaces for values in product(*map(_options, space))]
    scripts.sort(key=lambda script: sum(len(damage.values) for damage in script))
    return next((script for script in scripts if script and wanted(script)), None)


def _options(slot: Slot) -> list[Value | None]:
    """None, which leaves the column alone, and then its values, the likeliest first."""
    return list(dict.fromkeys([None, *slot.deciding, *slot.values]))


def _drawn(spaces: Sequence[Space], wanted: Callable[[Script], bool], seed: str) -> Script | None:
    # Hypothesis is slow to import, and most checks never need it.
    from hypothesis import strategies as st

    from gameable._search import shrinking

    def values(slot: Slot) -> st.SearchStrategy[Value | None]:
        """Shrinks towards leaving the column alone."""
        often = max(len(slot.values), 1)
        alone: list[Value | None] = [None] * often
        return st.sampled_from(alone + slot.deciding * 2 * often + slot.values)

    scripts = [st.tuples(*map(values, space)).map(partial(_as_script, space)) for space in spaces]
    with shrinking.isolated():
        return shrinking.smallest(st.one_of(scripts).filter(bool), wanted, seed, _EXAMPLES)


def _as_script(space: Space, values: Sequence[Value | None]) -> Script:
    changes: dict[Rows, list[Value]] = {}
    for slot, value in zip(space, values, strict=True):
        if value:
            changes.setdefault(slot.rows, []).append(value)
    return tuple(Damage(rows, Verb.CHANGE, tuple(own)) for rows, own in changes.items())
