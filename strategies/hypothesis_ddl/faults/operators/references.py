"""Rows that point at nothing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.copies import padding
from hypothesis_ddl.faults.extents import Reach
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.operators.registry import operator
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Link, Role
from hypothesis_ddl.profile.relations import has_parent
from hypothesis_ddl.schema.changes import DropTrait, Trait
from hypothesis_ddl.schema.model import ConstraintKind


def _links(site: Site) -> Iterator[tuple[Link, Field]]:
    fields = {field.name: field for field in site.fields(Role.LINK)}
    for link in site.survey.profile.links:
        field = fields.get(link.columns[-1]) if link.table == site.name else None
        if field and link.orphans < field.profile.filled:
            yield link, field


def _with_parents(site: Site, link: Link) -> str:
    return f"{site.evidence()} AS child WHERE {has_parent(site.schema, link)}"


def _orphan_value(field: Field) -> str | None:
    """SQL for a value that no parent has, and that differs wherever the old values did."""
    if field.profile.numeric:
        digits = len(str(int(abs(field.profile.high or 0))))
        offset = 10 ** max(digits + 2, 4)
        return f"{field.ref} + {offset}" if field.holds(field.size + offset) else f"-1 - {field.ref}"
    if field.profile.textual and field.site.dialect.has_room(field.column, field.profile, len("gone-")):
        return f"'gone-' || {field.ref}"
    return field.site.dialect.fresh(field.site.table, field.column, field.profile, field.ref, None)


@operator("orphans", Aspect.REFERENCES, plain=True, common=85)
def orphans(site: Site) -> Iterator[Fault]:
    """Links point at no parent; also beside a parent whose NULL key blinds `NOT IN`."""
    for link, field in _links(site):
        if not (value := _orphan_value(field)):
            continue
        predicate = f"now missing from {link.parent}.{', '.join(link.parent_columns)}"
        reach = Reach.WHOLE if link.orphans else Reach.ANY
        fault = field.becomes(value, predicate, Aspect.REFERENCES, reach=reach, plain=True)
        linked = field.profile.filled - link.orphans
        edit = replace(fault.row_edit, evidence=_with_parents(site, link), population=linked)
        fault = replace(fault, edit=edit, harms=site.claims(link.columns, Aspect.REFERENCES), columns=link.columns)
        yield fault
        if site.survey.hints.not_in:
            yield from _with_null_parent(fault, site.survey.site(link.parent), link)


def _with_null_parent(fault: Fault, parent: Site, link: Link) -> Iterator[Fault]:
    """The fault beside a new parent row with a NULL key, which makes every `NOT IN` unknown."""
    key = parent.field(link.parent_columns[-1])
    if key and (null_key := padding(parent, 1, {key.column: "NULL"})):
        # A key that the database hands out would replace the NULL with the next id.
        keeps_key = parent.dialect.nullable_keys and not key.column.serial
        kinds = [ConstraintKind.NOT_NULL, *([] if keeps_key else [ConstraintKind.PRIMARY_KEY])]
        fault = fault.qualified("which has a NULL that blinds NOT IN")
        identity = (DropTrait(parent.name, key.name, Trait.AUTOINCREMENT),) if key.column.identity else ()
        changes = fault.changes + identity + key.drops(*kinds)
        yield replace(fault, changes=changes, statements=null_key.statements(""), plain=False)


@operator("deleted-parents", Aspect.REFERENCES, common=75)
def deleted_parents(site: Site) -> Iterator[Fault]:
    """Parent rows are deleted, and their children stay."""
    for link, field in _links(site):
        parent = site.survey.site(link.parent)
        if link.parent != site.name and parent.ordinary and parent.rows and not link.orphans:
            edit = parent.deletes(f"now orphaned, by deletes in {link.parent}", Reach.PART)
            noun, evidence = f"rows of {site.name}", _with_parents(site, link)
            edit = replace(edit, noun=noun, evidence=evidence, population=field.profile.filled)
            harms = site.claims(link.columns, Aspect.REFERENCES)
            yield Fault(site.name, field.name, harms, link.columns, parent.key_drops(), edit=edit)
