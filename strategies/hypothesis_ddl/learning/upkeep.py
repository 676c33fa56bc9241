"""Learn that sequences, arrays and materialized views are kept up, on the engines that have them."""

from __future__ import annotations

from collections.abc import Iterator

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import ENOUGH_ROWS, held_on
from hypothesis_ddl.rules import EachGroup, EachRow
from hypothesis_ddl.schema.model import View

_ENOUGH_VIEW_ROWS = 20
"""Below this many rows, a few ordinary writes would already exceed the tolerance."""


def learn(data: Data, site: Site) -> Iterator[Learned]:
    if isinstance(site.subject, View):
        yield from _view_is_current(data, site.subject)
    for field in site.all_fields:
        if not field.profile.filled:
            continue
        about = (field.name,)
        if upcoming := site.dialect.next_serial(field.column):
            means = f"the sequence of {field.name} is ahead of its values"
            ahead = EachGroup(table=site.name, holds=f"max({field.ref}) < ({upcoming})", means=means)
            yield Learned(ahead, Aspect.STRUCTURE, about, cure_only=True)
        has_elements = site.dialect.has_elements(field.column)
        if has_elements and field.profile.filled >= ENOUGH_ROWS:
            filled = EachRow(table=site.name, holds=has_elements, tolerance=data.tolerance)
            yield Learned(filled, Aspect.PRESENCE, about, held_on(site.rows), cure_only=True)


def _view_is_current(data: Data, view: View) -> Iterator[Learned]:
    holds = data.dialect.view_is_current(view, data.tolerance)
    if not holds:
        return
    rows = next((each.rows for each in data.derivations if each.table == view.name), 0)
    if rows >= _ENOUGH_VIEW_ROWS:
        rule = EachGroup(table=view.name, holds=holds, means="most rows are what its query gives now")
        yield Learned(rule, Aspect.SYNC, (), held_on(rows), cure_only=True)
