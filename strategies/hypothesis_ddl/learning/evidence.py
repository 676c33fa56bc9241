"""What a column's declaration and name say of it. A name that raises doubt overrules what the rows show."""

from __future__ import annotations

from hypothesis_ddl.faults.sites import Field
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.words import is_a, says
from hypothesis_ddl.rules.base import period_word

ENOUGH_ROWS = 100
"""In fewer rows, what has not happened yet says little."""
STRAYS = 3
"""So many rows can come about by chance or by hand. More take a program."""
MARGIN = 0.011
"""What rounding two parts to the cent may account for."""
UNLIKELY = 20
"""Something that chance would have brought about so many times, and that never happened, is ruled out."""


def held_on(count: int, noun: str = "rows") -> str:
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
    """It is part of a unique key, so a fault that gives rows one value may be refused: if not today, then later."""
    return any(field.name in key for key in field.site.unique_keys)


def stamped_by_default(field: Field) -> bool:
    default = (field.column.default or "").lower()
    return any(clock in default for clock in ("current_", "now", "unixepoch")) and "+" not in default


def records_the_past(field: Field) -> bool:
    """A timestamp of something that has happened. A due date may lie in the past in every row today."""
    if not field.profile.stamp or says(field.name, words.AHEAD):
        return False
    return words.sounds_past(field.name) or stamped_by_default(field)
