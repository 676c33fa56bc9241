"""Faults at the size that they have in real incidents: an operator of the catalogue on one batch, or on a few rows.

An extent finds its rows by position and by time. It holds no value of theirs, and stays right as rows arrive.
"""

from __future__ import annotations

from dataclasses import replace

from hypothesis_ddl.faults import ids
from hypothesis_ddl.faults.extents import Extent, FixedExtent, Shape
from hypothesis_ddl.faults.fault import Fault, Step, describe
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import DAY, Link, Unit
from hypothesis_ddl.profile.relations import refs
from hypothesis_ddl.sql import all_of, where_clause

FEW = 5
"""How many rows a small fault touches. It is more than any learned rule lets pass as `strays`."""
ALL_ROWS = FixedExtent(ids.ALL_ROWS, "in every row", "")


def faults_of(operator: str, subject: Site | Field, on: FixedExtent = ALL_ROWS, variant: int = 0) -> tuple[Fault, ...]:
    """The operator's fault for a table or a column, on those rows. Empty where the operator does not apply to it.

    `variant` counts the operator's faults for that subject, from the plainest. -1 is the last.
    """
    site, part = (subject.site, subject.name) if isinstance(subject, Field) else (subject, "")
    variants = OPERATORS[operator].variants(site).get(part, [])
    if not -len(variants) <= variant < len(variants):
        return ()
    fault = variants[variant]
    # On all rows it is the fault that the fuzzer tries anyway, and has that one's id.
    as_it_is = fault.edit is None or (on == ALL_ROWS and not OPERATORS[operator].needs_rule)
    return (replace(fault.fixed(""), sentence=describe(Step(fault))) if as_it_is else fault.on(on),)


def few_rows(subject: Site | Field, *conditions: str, rows: int = FEW) -> FixedExtent:
    """The newest few rows that meet the conditions, and that have a value if the subject is a column."""
    if isinstance(subject, Field):
        return few_rows(subject.site, subject.has_value, *conditions, rows=rows)
    newest = _newest(subject, subject.table.key_terms(), rows, *conditions)
    condition = subject.dialect.these_rows(subject.table.row_value, newest)
    return FixedExtent(ids.FEW_ROWS, "in a few of the newest rows", condition)


def newest_rows(site: Site) -> FixedExtent:
    """The newest batch, whatever the rhythm: the last load or day, or without a clock the last tenth of the rows."""
    clock = site.clock
    stamp = clock.profile.stamp if clock else None
    if clock is None or (stamp and stamp.unit is Unit.WRITTEN):
        tenth = Extent(Shape.TAIL, max(site.rows // 10, 1))
        return FixedExtent(ids.NEWEST_BATCH, "in the newest rows", tenth.where(site.table))
    newest = f"(SELECT max({clock.ref}) FROM {site.table.ref})"
    if stamp is None:
        return FixedExtent(ids.NEWEST_BATCH, "in the newest load", f"{clock.ref} = {newest}")
    return FixedExtent(
        ids.NEWEST_BATCH, "in the newest day", f"{clock.ref} > {site.dialect.shift(newest, stamp, -DAY)}"
    )


def after_first_page(site: Site, page: int) -> FixedExtent:
    """All but the first rows, which is what a full reload loses when it stops early."""
    return FixedExtent("after-first-page", f"after the first {page:,}", Extent(Shape.BUT_FIRST, page).where(site.table))


def parent_of_newest(child: Site, link: Link) -> FixedExtent:
    """In the link's parent table, the row that the newest child points at."""
    own, keys = refs(child.table, link.columns), refs(child.survey.site(link.parent).table, link.parent_columns)
    newest = _newest(child, ", ".join(own), 1, *(f"{column} IS NOT NULL" for column in own))
    return FixedExtent("of-newest-row", "at the newest row", child.dialect.these_rows(f"({', '.join(keys)})", newest))


def children_of_newest(key: Field, link: Field) -> FixedExtent:
    """In the table of `link`, the rows that point at the newest few of the table of `key`."""
    condition = key.site.dialect.these_rows(link.ref, _newest(key.site, key.ref, FEW))
    return FixedExtent("of-newest-parents", f"for a few of the newest rows of {key.site.name}", condition)


def _newest(site: Site, columns: str, rows: int, *conditions: str) -> str:
    """A query for these columns of the newest rows that meet the conditions."""
    order = [f"{key} DESC" for key in site.table.row_key]
    if clock := site.clock:
        stamp = clock.profile.stamp
        moment = site.dialect.read_time(clock.ref, stamp) if stamp and stamp.unit is Unit.WRITTEN else clock.ref
        order.insert(0, f"{moment} DESC")
        conditions = (*conditions, clock.has_value)
    chosen = f"{site.table.ref}{where_clause(all_of(*conditions))} ORDER BY {', '.join(dict.fromkeys(order))}"
    return site.dialect.first_rows(f"SELECT {columns} FROM {chosen}", rows)
