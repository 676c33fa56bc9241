"""Rows that are lost, or whose content is lost while their number stays."""

from __future__ import annotations

from collections.abc import Iterator

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.extents import Reach
from hypothesis_ddl.faults.fault import VALUE_ASPECTS, Fault
from hypothesis_ddl.faults.operators.registry import operator
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Role
from hypothesis_ddl.schema.model import Column, Storage


@operator("emptied", Aspect.VOLUME, plain=True, common=85)
def emptied(site: Site) -> Iterator[Fault]:
    """A table is emptied. A check on its values then passes with nothing to check."""
    if site.table.storage in (Storage.ORDINARY, Storage.VIRTUAL):
        voids = site.claims(["", *(column.name for column in site.table.columns)], *VALUE_ASPECTS)
        edit = site.deletes("gone", Reach.WHOLE)
        harms = site.claims([""], Aspect.VOLUME)
        yield Fault(site.name, "", harms, edit=edit, voids=voids, refused_by=site.key_drops(), plain=True)


@operator("lost-rows", Aspect.VOLUME, common=85)
def lost_rows(site: Site) -> Iterator[Fault]:
    """Most rows, the head, the tail or one group are lost."""
    if site.ordinary:
        edit = site.deletes("gone", Reach.PART)
        yield Fault(site.name, "", site.claims([""], Aspect.VOLUME), edit=edit, refused_by=site.key_drops())


def _content(site: Site) -> list[Field]:
    kept = site.trigger_written.union(site.table.primary_key)
    return [field for field in site.fields() if field.name not in kept and site.ordinary]


def _replaced(site: Site, values: dict[Column, str], predicate: str) -> Fault:
    edit = site.updates(values, predicate, Reach.ANY)
    harms = site.claims([""], Aspect.VOLUME)
    return Fault(site.name, "", harms, edit.written, edit=edit)


@operator("copied-rows", Aspect.VOLUME)
def copied_rows(site: Site) -> Iterator[Fault]:
    """Rows keep their keys and become copies of one row, as when a loader fetches the same page again and again."""
    first = f"FROM {site.table.ref} ORDER BY {site.table.key_terms()} LIMIT 1"
    # Rows that differ only in a code or a flag look alike anyway.
    if any(field.profile.distinct > 1 and field.role not in (Role.CHOICE, Role.FLAG) for field in _content(site)):
        values = {field.column: f"(SELECT {field.ref} {first})" for field in _content(site)}
        yield _replaced(site, values, "now the same as the first row")


@operator("junk-rows", Aspect.VOLUME, common=35)
def junk_rows(site: Site) -> Iterator[Fault]:
    """Rows keep their keys, links, states and times, and hold junk in place of their text and numbers."""
    fields = [field for field in _content(site) if field.role in (Role.TEXT, Role.NUMBER)]
    if values := {field.column: field.fitted("junk") if field.role is Role.TEXT else "0" for field in fields}:
        names = ", ".join(field.name for field in fields) if len(fields) < 4 else f"{len(fields)} columns"
        yield _replaced(site, values, f"now junk in {names}")
