"""Values that are missing, openly or in disguise."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.extents import Reach
from hypothesis_ddl.faults.fault import VALUE_ASPECTS, Fault
from hypothesis_ddl.faults.operators.registry import operator
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.profile.facts import Role, Stamp, Unit
from hypothesis_ddl.profile.words import PLACEHOLDERS
from hypothesis_ddl.schema.model import ConstraintKind


def _reach(normal: bool) -> Reach:
    """The reach of a fault. Where the baseline already has some of its damage, only all rows make a fault."""
    return Reach.WHOLE if normal else Reach.ANY


@operator("null-values", Aspect.PRESENCE, plain=True, common=85)
def null_values(site: Site) -> Iterator[Fault]:
    """A column's values are NULL, which most comparisons pass over."""
    if not site.ordinary:
        return
    for field in site.fields():
        fault = field.becomes("NULL", "now NULL", Aspect.PRESENCE, reach=_reach(field.sparse), plain=True)
        yield replace(
            fault,
            voids=site.claims([field.name], *VALUE_ASPECTS),
            refused_by=fault.refused_by + field.drops(ConstraintKind.NOT_NULL),
        )


@operator("blank-values", Aspect.PRESENCE, common=75)
def blank_values(site: Site) -> Iterator[Fault]:
    """A column's values are '' or only spaces, as an empty CSV cell arrives."""
    for field in site.fields():
        profile = field.profile
        if profile.textual and profile.blanks < profile.filled:
            reach = _reach(profile.blanks > 0)
            yield field.is_now("", Aspect.PRESENCE, reach=reach)
            yield field.is_one_of((" ", "\t", "\n"), Aspect.PRESENCE, reach=reach)
        elif profile.numeric and site.dialect.stores_any_type and not field.column.serial:
            yield field.is_now("", Aspect.PRESENCE)


@operator("placeholder-values", Aspect.PRESENCE)
def placeholder_values(site: Site) -> Iterator[Fault]:
    """Text is 'N/A' or a like placeholder, or JSON is `null`."""
    for field in site.fields(Role.TEXT, Role.CHOICE):
        known = (*field.profile.sample, *field.column.choices)
        if field.profile.textual and (
            texts := [text for text in PLACEHOLDERS if text not in known and field.holds(text)]
        ):
            yield field.is_one_of(texts, Aspect.PRESENCE)
    for field in site.fields(Role.JSON):
        yield field.is_now("null", Aspect.PRESENCE)


@operator("zero-values", Aspect.PRESENCE, common=65)
def zero_values(site: Site) -> Iterator[Fault]:
    """Numbers are 0, or timestamps 1970-01-01: the default of a value that never arrived."""
    for field in site.fields(Role.NUMBER, Role.TIME):
        profile = field.profile
        if profile.numeric and profile.blanks < profile.filled:
            yield field.is_now(0, Aspect.PRESENCE, reach=_reach(profile.blanks > 0))
        elif profile.stamp and not profile.numeric:
            epoch = site.dialect.restamp("0", Stamp(Unit.SECONDS), profile.stamp)
            yield field.becomes(epoch, "now 1970-01-01", Aspect.PRESENCE)


def _voiding_sync(fault: Fault, site: Site) -> Fault:
    """The fault, which on all rows of a vector table also breaks the claim that this is in step with its source."""
    return fault if site.ordinary else replace(fault, voids=site.claims([""], Aspect.SYNC))


@operator("zero-vectors", Aspect.PRESENCE, plain=True, common=75)
def zero_vectors(site: Site) -> Iterator[Fault]:
    """Vectors have the right width and are all zeros, as when the embedding call fails quietly."""
    for field in site.fields(Role.VECTOR):
        zeros = site.dialect.zero_vector(field.column, field.vector)
        yield _voiding_sync(field.becomes(zeros, "now all zeros", Aspect.PRESENCE, plain=True), site)


@operator("nan-vectors", Aspect.PRESENCE, common=35)
def nan_vectors(site: Site) -> Iterator[Fault]:
    """Vectors have the right width and hold NaN."""
    for field in site.fields(Role.VECTOR):
        if nans := site.dialect.nan_vector(field.column, field.vector):
            yield _voiding_sync(field.becomes(nans, "now all NaN", Aspect.PRESENCE), site)


@operator("equal-vectors", Aspect.PRESENCE)
def equal_vectors(site: Site) -> Iterator[Fault]:
    """Every vector is the same one, as when the same text is embedded for every row."""
    for field in site.fields(Role.VECTOR):
        if field.profile.filled > 1:
            first = site.dialect.stored(field.column, field.first)
            yield field.becomes(first, "now the same as the first vector", Aspect.PRESENCE, reach=Reach.WHOLE)
