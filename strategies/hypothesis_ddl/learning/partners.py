"""Rules that both ends of a link are there: each row has its parent, and each parent a child."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import exp

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.incidents import children_of_newest, faults_of, parent_of_newest
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning.clocks import window
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import ENOUGH_ROWS, STRAYS, held_on
from hypothesis_ddl.learning.links import Join, joins_to
from hypothesis_ddl.profile.facts import UNLIKELY, Link
from hypothesis_ddl.rules import FoundIn


def learn(data: Data, site: Site) -> Iterator[Learned]:
    for link in data.profiler.links_from(site.name):
        yield parent_exists(data, link)
    for join in joins_to(data, site.name):
        yield from _child_exists(data, join)


def parent_exists(data: Data, link: Link) -> Learned:
    """Propose that every row has its parent, whether or not a foreign key says so."""
    site = data.site(link.table)
    recent = window(data, site, guess=not link.declared)
    rule = FoundIn(table=site.name, columns=link.columns, other=link.parent, keys=link.parent_columns, **recent)
    if link.declared and site.dialect.enforces_keys:
        return Learned(rule, Aspect.REFERENCES, link.columns, cure_only=True)
    field = site.field(link.columns[-1])
    faults = faults_of("deleted-parents", field, parent_of_newest(site, link)) if field else ()
    evidence = "" if link.declared else held_on(site.rows)
    return Learned(rule, Aspect.REFERENCES, link.columns, evidence, faults, statistical=not link.declared)


def _child_exists(data: Data, join: Join) -> Iterator[Learned]:
    """Learn that every parent has a child, where children are so few that chance would have left many without one."""
    parent, child = join.parent.site, join.child.site
    if parent is child or parent.rows < ENOUGH_ROWS or join.is_mutual(data):
        return
    rule = FoundIn(table=parent.name, columns=(join.parent.name,), other=child.name, keys=(join.child.name,))
    recent, evidence = window(data, parent, guess=True), held_on(parent.rows)
    if not data.holds(replace(rule, **recent)):
        return
    childless_by_chance = parent.rows * exp(-join.child.profile.filled / parent.rows)
    if childless_by_chance * 2 >= UNLIKELY:
        faults = faults_of("lost-rows", child, children_of_newest(join.parent, join.child))
        yield Learned(replace(rule, strays=STRAYS, **recent), Aspect.VOLUME, (), evidence, faults, statistical=True)
    yield Learned(replace(rule, tolerance=5000), Aspect.VOLUME, (), evidence, cure_only=True)
