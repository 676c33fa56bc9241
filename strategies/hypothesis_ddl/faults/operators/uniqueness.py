"""Values and rows that are there twice."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.copies import copies, keys_to_renew
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.operators.registry import operator
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Role
from hypothesis_ddl.profile.words import KEYS, says
from hypothesis_ddl.schema.model import ConstraintKind


def _looks_like_a_key(field: Field) -> bool:
    return field.constrained_unique or says(field.name, KEYS)


def _identifying(site: Site) -> Iterator[Field]:
    """The columns whose values are all different by design, and not by chance as measurements are."""
    # A finding shows its first member, and a natural key makes the best one.
    for field in sorted(site.fields() if site.ordinary else (), key=lambda field: not _looks_like_a_key(field)):
        meant = field.role in (Role.KEY, Role.TEXT) or field.constrained_unique or field.read
        if field.profile.unique and meant and field.role is not Role.VECTOR:
            yield field


@operator("repeated-value", Aspect.UNIQUENESS, plain=True)
def repeated_value(site: Site) -> Iterator[Fault]:
    """A column whose values were all different repeats one."""
    for field in _identifying(site):
        if field.profile.filled > 1:
            fault = field.becomes(field.first, "now repeats of the first", Aspect.UNIQUENESS, plain=True)
            yield replace(
                fault, refused_by=fault.refused_by + field.drops(ConstraintKind.PRIMARY_KEY, ConstraintKind.UNIQUE)
            )


@operator("repeated-rows", Aspect.UNIQUENESS, plain=True, common=85)
def repeated_rows(site: Site) -> Iterator[Fault]:
    """Rows are loaded twice, under fresh ids."""
    fresh = keys_to_renew(site, every_key=False)
    if site.ordinary and (edit := copies(site, "loaded twice", fresh)):
        columns = tuple(name for name in edit.written if name not in [field.name for field in fresh])
        # Fresh ids are how a double load gets past a check that the ids are unique.
        harms, voids = (site.claims(each, Aspect.UNIQUENESS) for each in (["", *columns], site.table.primary_key))
        yield Fault(site.name, "", harms, columns, edit=edit, voids=voids, plain=True)


def _near_copies(field: Field, value: str, predicate: str) -> Iterator[Fault]:
    site = field.site
    others = [other for other in site.all_fields if other.profile.unique and other.read and other.profile.textual]
    fresh = dict.fromkeys(keys_to_renew(site, every_key=True) + others)
    if edit := copies(site, predicate, fresh, {field.column: value}, field.has_value):
        harms, undoers = (site.claims([field.name], Aspect.UNIQUENESS), site.trigger_drops([field.name], "INSERT"))
        yield Fault(site.name, field.name, harms, (field.name,), undoers, edit=field.counting_values(edit))


@operator("recased-duplicates", Aspect.UNIQUENESS, common=65)
def recased_duplicates(site: Site) -> Iterator[Fault]:
    """Rows come again with a text value in another letter case."""
    for field in _identifying(site):
        texts = [text for text in map(str, field.profile.sample) if text.isascii()] or ["text"]
        for function, recase in (("upper", str.upper), ("lower", str.lower)):
            if field.profile.textual and not field.profile.stamp and all(recase(text) != text for text in texts):
                yield from _near_copies(field, f"{function}({field.ref})", f"there again in {function} case")
                break


@operator("padded-duplicates", Aspect.UNIQUENESS, common=35)
def padded_duplicates(site: Site) -> Iterator[Fault]:
    """Rows come again with a space after a text value."""
    for field in _identifying(site):
        if (
            field.profile.textual
            and not field.profile.stamp
            and site.dialect.keeps_padding(field.column, field.profile)
        ):
            yield from _near_copies(field, f"{field.ref} || ' '", "there again with a trailing space")
