"""What may be believed of a column beyond its declaration.

A guess needs backing: many rows, the owner's own probes, or a name that leaves little doubt.
A name that raises doubt overrules the rest.
"""

from __future__ import annotations

from collections.abc import Iterator

from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Role
from hypothesis_ddl.profile.words import words
from hypothesis_ddl.schema.model import ConstraintKind

ENOUGH_ROWS = 100


def _singular(word: str) -> str:
    return f"{word[:-3]}y" if word.endswith("ies") else word.removesuffix("s")


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(map(_singular, text.split()))


_OPTIONAL = vocabulary(
    """note comment remark description detail error reason message memo middle suffix prefix nickname bio extra optional
    subtitle summary alt caption output log stderr stdout result cursor etag parent previous next phone fax tag"""
)
_LATER = vocabulary("finished completed ended closed deleted archived resolved shipped paid processed started last")
_AHEAD = vocabulary(
    """expires expiry expiration expire expired due until till next scheduled schedule planned expected estimated eta
    deadline start end begin valid effective from to after before retry renew renewal remind available publish promised
    delayed snoozed locked reserved booked forecast departure arrival release delivery"""
)
_PAST = vocabulary("ts timestamp stamp mtime ctime heartbeat last seen sent taken written built paid sold done")
TRANSIENT = vocabulary(
    """queue job outbox inbox lock lease session cache tmp temp staging pending token nonce cart error failure letter
    alert reject quarantine conflict"""
)
"""Tables that may well be empty."""


def says(name: str, known: frozenset[str]) -> bool:
    return any(_singular(word) in known for word in words(name))


def is_a(name: str, known: frozenset[str]) -> bool:
    """By its last word: `job_titles` holds no jobs."""
    return says(" ".join(words(name)[-1:]), known)


def harmed(site: Site, fault: Fault, *roles: Role) -> Iterator[Field]:
    """The columns of these roles, or of any, that the fault damages."""
    for field in site.all_fields if fault.edit and fault.edit.table.name == site.name else ():
        if field.name in fault.columns and (not roles or field.role in roles):
            yield field


def plenty(field: Field) -> bool:
    return field.profile.filled >= ENOUGH_ROWS


def declared_required(field: Field) -> bool:
    table = field.site.table
    return field.name in table.primary_key or any(
        rule.columns == (field.name,) for rule in table.constraints_of(ConstraintKind.NOT_NULL)
    )


def sounds_optional(field: Field) -> bool:
    return says(field.name, _OPTIONAL) or field.column.default == "''"


def watched(field: Field) -> int | None:
    """The window in which the owner wants a new value, in seconds: 0 where it is not known, None where they do not."""
    return field.site.survey.hints.watched.get((field.site.name, field.name))


def tested(field: Field) -> bool:
    """The owner's probes judge its values, which a NULL would slip past."""
    if field.sparse or sounds_optional(field) or says(field.name, _LATER) or field.role is Role.LINK:
        return False
    if field.role is Role.TIME:
        return watched(field) is not None
    return bool(field.site.survey.hints.literals.get((field.site.name, field.name)))


def records_the_past(field: Field) -> bool:
    """A timestamp of something that has happened. A due date may lie in the past in every row today."""
    if not field.profile.stamp or says(field.name, _AHEAD):
        return False
    # A post may be published ahead.
    participle = any(word.endswith("ed") and word != "published" for word in words(field.name))
    return participle or says(field.name, _PAST) or stamped_by_default(field) or watched(field) is not None


def stamped_by_default(field: Field) -> bool:
    default = (field.column.default or "").lower()
    return any(clock in default for clock in ("current_", "now", "unixepoch")) and "+" not in default
