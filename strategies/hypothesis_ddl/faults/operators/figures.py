"""Faults in the numbers that a row measures."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.extents import Reach
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.operators.registry import operator
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Role
from hypothesis_ddl.schema.model import Family


def figures(site: Site) -> list[Field]:
    """The numbers that are measured: they vary, and are in no key."""
    keyed = {name for key in site.unique_keys for name in key}
    return [field for field in site.fields(Role.NUMBER) if field.profile.distinct > 1 and field.name not in keyed]


def _changed(site: Site, value_of: Callable[[Field], str], predicate: str, aspect: Aspect) -> Iterator[Fault]:
    if values := {field.column: value_of(field) for field in figures(site)}:
        edit = site.updates(values, predicate, Reach.ANY)
        yield Fault(site.name, "", site.claims([""], aspect), edit.written, edit=edit)


@operator("frozen-figures", Aspect.FRESHNESS, needs_rule=True, common=65)
def frozen_figures(site: Site) -> Iterator[Fault]:
    """New rows arrive on time and all have the same numbers, as when a source serves a stale copy."""
    return _changed(site, lambda field: field.first, "now all with the same figures", Aspect.FRESHNESS)


@operator("rounded-figures", Aspect.DOMAIN, needs_rule=True)
def rounded_figures(site: Site) -> Iterator[Fault]:
    """Every number of a row has lost its decimals."""
    return _changed(site, lambda field: f"round({field.ref})", "now without decimals", Aspect.DOMAIN)


@operator("missing-figures", Aspect.PRESENCE, needs_rule=True, common=65)
def missing_figures(site: Site) -> Iterator[Fault]:
    """Rows arrive without any of their numbers, as when a scraper finds an empty page."""
    return _changed(site, lambda _: "NULL", "now without any figure", Aspect.PRESENCE)


@operator("no-numbers", Aspect.DOMAIN, needs_rule=True, common=45)
def no_numbers(site: Site) -> Iterator[Fault]:
    """Floats are NaN or infinite, as after a division by zero. Such a value passes as above every number."""
    for field in site.fields(Role.NUMBER):
        if field.column.family is Family.REAL:
            yield field.becomes(site.dialect.no_number, "now no finite number", Aspect.DOMAIN)
