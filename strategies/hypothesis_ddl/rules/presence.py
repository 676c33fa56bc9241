"""Rules against missing values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Role
from hypothesis_ddl.profile.words import PLACEHOLDERS
from hypothesis_ddl.rules.evidence import (
    TRANSIENT,
    declared_required,
    harmed,
    is_a,
    plenty,
    says,
    sounds_optional,
    tested,
    vocabulary,
)
from hypothesis_ddl.rules.forms import no_value, overall, seldom
from hypothesis_ddl.rules.remedy import Remedy, Topic
from hypothesis_ddl.schema.model import Vector

_ARTEFACTS = ("N/A", "null", "NULL", "undefined", "NaN", "nan")
"""What a program writes by mistake. A person may well mean `unknown` or `None`."""
_PASSING = vocabulary(
    """locked lock lease leased claimed owner holder assignee assigned worker current active pending remaining unread
    balance stock qty quantity failure failed retry attempt token"""
)
"""Columns that ordinary life may clear in every row."""
_FEWEST_BITS = 64


def not_null(site: Site, fault: Fault) -> Iterator[Remedy]:
    """A column that is required, or that the owner's probes judge, has no NULL. Others stay mostly filled."""
    for field in harmed(site, fault):
        missing, declared = f"{field.ref} IS NULL", declared_required(field)
        if declared or tested(field):
            yield no_value(field, Topic.PRESENCE, missing, "is NULL", guess=not declared)
        elif _usually_filled(field):
            yield _seldom_missing(field)
        elif (plenty(field) and field.profile.filled * 2 > site.rows) or (not field.sparse and _lasting(field)):
            none = f"count({field.ref}) = 0 AND count(*) > 0"
            yield overall(site, none, f"{field.name} is NULL in every row", Topic.FILL)


def _lasting(field: Field) -> bool:
    """Few rows back one rule only: that the column is not wiped in all of them. Its names must raise no doubt."""
    doubtful = sounds_optional(field) or says(field.name, _PASSING) or is_a(field.site.name, TRANSIENT)
    return field.site.rows > 1 and not doubtful


def _usually_filled(field: Field) -> bool:
    blanks = field.profile.textual and field.profile.blanks
    return plenty(field) and not (field.sparse or blanks or sounds_optional(field))


def _seldom_missing(field: Field) -> Remedy:
    """One rule for NULL, blanks and placeholders alike."""
    if not field.profile.textual or field.profile.stamp:
        return seldom(field, f"{field.ref} IS NULL", "is NULL", Topic.FILL)
    text = field.site.dialect.cures.trimmed(f"coalesce({field.text}, '')")
    return seldom(field, f"{text} IN ({_unseen(field, ('', *PLACEHOLDERS))})", "is missing", Topic.FILL)


def _needs_text(field: Field) -> bool:
    return not sounds_optional(field) and (declared_required(field) or (field.read and not field.sparse))


def not_blank(site: Site, fault: Fault) -> Iterator[Remedy]:
    """Required text is not empty or white space. Other text seldom is."""
    for field in harmed(site, fault):
        if field.profile.textual and not field.profile.stamp and not field.profile.blanks:
            blank = f"{site.dialect.cures.trimmed(field.text)} = ''"
            if _needs_text(field):
                yield no_value(field, Topic.PRESENCE, blank, "is blank", guess=True)
            elif _usually_filled(field):
                yield _seldom_missing(field)


def _unseen(field: Field, texts: Iterable[str]) -> str:
    known = (*field.profile.sample, *field.column.choices)
    return ", ".join(field.site.dialect.literal(text) for text in texts if text not in known)


def no_placeholder(site: Site, fault: Fault) -> Iterator[Remedy]:
    """Required text is not 'N/A', 'null' or the like. Other text seldom is."""
    for field in harmed(site, fault, Role.TEXT, Role.CHOICE):
        required, judged = _needs_text(field), field.read and field.role is Role.TEXT
        if _usually_filled(field) and not (required and judged):
            yield _seldom_missing(field)
        elif required and (texts := _unseen(field, PLACEHOLDERS if judged else _ARTEFACTS)):
            yield no_value(field, Topic.PRESENCE, f"{field.text} IN ({texts})", "is a placeholder", guess=True)


def seldom_zero(site: Site, fault: Fault) -> Iterator[Remedy]:
    """A number that is never 0 in many rows seldom is. One that is never 0 in a few is not 0 in all."""
    for field in harmed(site, fault, Role.NUMBER):
        if field.profile.blanks or field.column.default == "0":
            continue
        if plenty(field):
            yield seldom(field, f"{field.ref} = 0", "is 0")
        elif _lasting(field):
            yield overall(site, f"min({field.ref}) = 0 AND max({field.ref}) = 0", f"{field.name} is 0 in every row")


def live_vectors(site: Site, fault: Fault) -> Iterator[Remedy]:
    """No vector is all zeros, holds NaN or has another width."""
    for field in harmed(site, fault, Role.VECTOR):
        vector = field.column.vector or Vector("float", int(field.profile.high or 4) // 4)
        # A short run of bits can be all zeros by chance.
        if vector.element != "bit" or vector.width >= _FEWEST_BITS:
            for condition, flaw in site.dialect.cures.dead_vector(field.column, vector):
                yield no_value(field, Topic.PRESENCE, condition, flaw, guess=not field.column.vector)


def vectors_vary(site: Site, fault: Fault) -> Iterator[Remedy]:
    """The vectors are not all the same."""
    for field in harmed(site, fault, Role.VECTOR):
        value = site.dialect.comparable(field.column, field.ref)
        same = f"count({field.ref}) > 2 AND min({value}) = max({value})"
        yield overall(site, same, f"every {field.name} is the same vector")
