"""What a column's declaration and name say of it. A name that raises doubt overrules what the rows show."""

from __future__ import annotations

from hypothesis_ddl.faults.sites import Field
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.words import is_a, says
from hypothesis_ddl.schema.model import ConstraintKind


def is_required(field: Field) -> bool:
    table = field.site.table
    return field.name in table.primary_key or any(
        rule.columns == (field.name,) for rule in table.constraints_of(ConstraintKind.NOT_NULL)
    )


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
    participle = any(word.endswith("ed") for word in words.words(field.name))
    return (
        (participle and "published" not in words.words(field.name))
        or says(field.name, words.PAST)
        or stamped_by_default(field)
    )
