"""How much evidence a rule needs, and what a column's declaration and name add to it or take from it."""

from __future__ import annotations

from hypothesis_ddl.faults.sites import Field
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.words import is_a, says
from hypothesis_ddl.rules.base import period_word

ENOUGH_ROWS = 100
"""A guess needs at least so many rows. In fewer, it says little that something has not happened yet."""
STRAYS = 3
"""So many bad rows are no alarm: they can come from chance or from a manual edit."""
FEWEST_CASES = 30
"""A law must have been put to the test by so many rows."""


def held_on(count: int, noun: str = "rows", *, but: int = 0) -> str:
    if but:
        return f"held on {count - but:,} of {count:,} {noun}"
    return f"held on all {count:,} {noun}"


def held_on_batches(count: int, every: int) -> str:
    word = period_word(every)
    return f"held on {count} of {count} {'batches' if word == 'batch' else f'{word}s'}"


def is_required(field: Field) -> bool:
    table = field.site.table
    return field.name in table.primary_key or field.name in table.not_null


def sounds_optional(field: Field) -> bool:
    return says(field.name, words.OPTIONAL) or is_a(field.name, words.ANYTHING) or field.column.default == "''"


def is_keyed(field: Field) -> bool:
    """Whether it is part of a unique key, so that a fault which gives rows one value may be refused."""
    return any(field.name in key for key in field.site.unique_keys)


def records_the_past(field: Field) -> bool:
    """Whether it is the time of something that has happened. A due date is not, even if all are past today."""
    if not field.profile.stamp or says(field.name, words.AHEAD):
        return False
    return words.sounds_past(field.name) or field.site.dialect.defaults_to_now(field.column)
