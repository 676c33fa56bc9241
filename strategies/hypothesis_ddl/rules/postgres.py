"""Rules for the faults that only PostgreSQL can have."""

from __future__ import annotations

from collections.abc import Iterator

from hypothesis_ddl.dialects.postgres.cures import fact, relation
from hypothesis_ddl.dialects.postgres.scripts import names
from hypothesis_ddl.dialects.postgres.views import due_and_kept
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.rules.evidence import harmed, plenty
from hypothesis_ddl.rules.forms import never, seldom
from hypothesis_ddl.rules.remedy import Remedy, Topic
from hypothesis_ddl.schema.model import View

_CLOCK = frozenset(("now", "age", "current_date", "current_timestamp", "localtimestamp"))
_ENOUGH_VIEW_ROWS = 20
"""In fewer, a handful of writes outdates a fifth."""


def _holds(site: Site, wanted: str, condition: str, *, guess: bool = False) -> Remedy:
    return fact(site.name, Topic.DEFINITIONS, wanted, f"{site.dialect.literal(wanted)} WHERE {condition}", guess=guess)


def sequence_ahead(site: Site, fault: Fault) -> Iterator[Remedy]:
    """The sequence's next id is above every id in its column."""
    column = site.table.column(fault.part)
    if column and (upcoming := site.dialect.next_serial(column)):
        behind = f"({upcoming}) <= (SELECT max({column.ref}) FROM {site.table.ref})"
        yield never(site, Topic.UNIQUENESS, behind, f"the sequence of {column.name} is behind", scans=False)


def rows_secured(site: Site, fault: Fault) -> Iterator[Remedy]:
    """Row-level security is on, and no policy permits everything to everybody."""
    table = relation(site.table.ref)
    yield _holds(site, "row-level security is on", f"(SELECT relrowsecurity FROM pg_class WHERE oid = {table})")
    everything = "polpermissive AND polcmd = '*' AND polroles = '{0}' AND pg_get_expr(polqual, polrelid) = 'true'"
    policies = f"SELECT FROM pg_policy WHERE polrelid = {table}\n  AND {everything}"
    yield _holds(site, "no policy lets everybody through", f"NOT EXISTS (\n  {policies})")


def partition_attached(site: Site, fault: Fault) -> Iterator[Remedy]:
    """A partition is attached for as long as it exists. One that is detached to be archived turns this red."""
    if partition := site.schema.table(fault.part):
        detached = f"SELECT FROM pg_class WHERE oid = {relation(partition.ref)} AND NOT relispartition"
        yield _holds(site, f"{partition.name} is attached", f"NOT EXISTS (\n  {detached})", guess=True)


def view_current(site: Site, fault: Fault) -> Iterator[Remedy]:
    """Four rows in five are what the view's query gives now. None for a small view, or one that reads the clock."""
    view, feeds = site.subject, [each for each in site.survey.profile.derivations if each.table == site.name]
    if isinstance(view, View) and feeds[0].rows >= _ENOUGH_VIEW_ROWS and _CLOCK.isdisjoint(names(view.sql)):
        due, kept = due_and_kept(view)
        stale = (
            f"(WITH _due AS ({due}),\n  _kept AS ({kept})\n"
            "  SELECT 5 * count(*) < 4 * greatest((SELECT count(*) FROM _due), (SELECT count(*) FROM _kept))\n"
            "  FROM (TABLE _due INTERSECT ALL TABLE _kept) AS same)"
        )
        sources = tuple(each.source for each in feeds if each.source)
        yield never(site, Topic.SYNC, stale, f"over a fifth of {site.name} is out of date", guess=True, others=sources)


def seldom_empty(site: Site, fault: Fault) -> Iterator[Remedy]:
    """An array that is never empty in many rows seldom is."""
    for field in harmed(site, fault):
        if plenty(field) and "{}" not in field.profile.sample:
            yield seldom(field, f"cardinality({field.ref}) = 0", "is empty")


def labels_known(site: Site, fault: Fault) -> Iterator[Remedy]:
    """Most values of an enum are labels that it has today."""
    for field in harmed(site, fault):
        labels = ", ".join(map(site.dialect.literal, field.column.choices))
        yield seldom(field, f"{field.text} NOT IN ({labels})", "is unknown")
