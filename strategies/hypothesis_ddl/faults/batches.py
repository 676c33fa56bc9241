"""The extents of a table whose rows come in batches."""

from __future__ import annotations

from dataclasses import replace

from hypothesis_ddl.faults import ids
from hypothesis_ddl.faults.extents import Extent, FixedExtent, Shape
from hypothesis_ddl.faults.incidents import few_rows
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import HOUR
from hypothesis_ddl.rules.base import period_word
from hypothesis_ddl.rules.timeline import Timeline


def newest_batch(timeline: Timeline) -> FixedExtent:
    """The newest complete batch, and any later one."""
    timeline = replace(timeline, plain=True)
    condition = timeline.from_batch(timeline.judged)
    return FixedExtent(ids.NEWEST_BATCH, f"in the newest {period_word(timeline.every)}", condition)


def earlier_batch(timeline: Timeline) -> FixedExtent:
    """One recent batch, after which others have come."""
    timeline = replace(timeline, plain=True)
    batch = f"(SELECT newest - 3 FROM ({timeline.bounds}) AS _bounds)"
    condition = f"{timeline.batch} = {batch}"
    return FixedExtent("in-earlier-batch", f"on one recent {period_word(timeline.every)}", condition)


def recent_batches(timeline: Timeline, seconds: int) -> FixedExtent:
    """All rows that have come in the last so many seconds."""
    timeline = replace(timeline, plain=True)
    condition = timeline.since(f"{timeline.dialect.now} - {seconds}")
    return FixedExtent("in-recent-batches", f"in the last {seconds // HOUR} hours", condition)


def most_of_batch(site: Site, timeline: Timeline) -> FixedExtent:
    """The newest complete batch, but for its first row."""
    timeline = replace(timeline, plain=True)
    judged, keys = _judged(timeline), site.table.key_terms()
    first = site.dialect.first_rows(f"SELECT {keys} FROM {site.table.ref} WHERE {judged} ORDER BY {keys}", 1)
    words = f"in the newest complete {period_word(timeline.every)}, but for one row"
    return FixedExtent("in-most-of-batch", words, f"{judged} AND {site.table.row_value} NOT IN ({first})")


def group_of_batch(field: Field, timeline: Timeline) -> FixedExtent:
    """The rows of the newest complete batch that have the field's commonest value."""
    timeline = replace(timeline, plain=True)
    site, judged = field.site, _judged(timeline)
    groups = f"SELECT {field.ref} FROM {site.table.ref} WHERE {judged} GROUP BY 1 ORDER BY count(*) DESC, 1"
    words = f"for the largest {field.name} of the newest complete {period_word(timeline.every)}"
    condition = f"{judged} AND {field.ref} = ({site.dialect.first_rows(groups, 1)})"
    return FixedExtent("in-group-of-batch", words, condition, field.name)


def _judged(timeline: Timeline) -> str:
    return f"{timeline.batch} = {timeline.judged}"


def largest_group(field: Field) -> FixedExtent:
    """All rows that have the field's commonest value."""
    condition = Extent(Shape.GROUP, group=field.ref).where(field.site.table)
    return FixedExtent("in-largest-group", f"for the largest {field.name}", condition, field.name)


def counted_batches(site: Site, rows: int) -> FixedExtent:
    """The newest rows, where a rule counts its batches in rows."""
    return replace(few_rows(site, rows=rows), name="in-newest-rows", words="in the newest rows")
