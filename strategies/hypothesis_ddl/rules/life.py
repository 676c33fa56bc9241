"""A table's ordinary life, through which a rule must stay green before it is offered."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from hypothesis_ddl.faults import harmless
from hypothesis_ddl.faults.copies import padding
from hypothesis_ddl.faults.extents import FIRST, LAST
from hypothesis_ddl.faults.harmless import Harmless
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Role
from hypothesis_ddl.profile.relations import refs
from hypothesis_ddl.profile.roles import is_state
from hypothesis_ddl.rules.evidence import records_the_past
from hypothesis_ddl.rules.pairs import Pairing, pairings, totals
from hypothesis_ddl.schema.model import Column, Storage

_HOUR = 3600


def life(site: Site) -> Iterator[Harmless]:
    """A search index or a vector table lives through its source."""
    if not site.ordinary:
        return
    yield harmless.new_column(site)
    if site.rows and site.table.row_key:
        changes = (arrival(site), _sparse_arrival(site), _family(site), _progress(site), _edit(site), _removal(site))
        yield from filter(None, changes)


def hour_passes(site: Site) -> Harmless | None:
    """A sandbox's clock stands still, so the rows age instead."""
    stamps = ((field, field.profile.stamp) for field in site.fields(Role.TIME))
    older = {field.column: site.dialect.shift(field.ref, stamp, -_HOUR) for field, stamp in stamps if stamp}
    if not older:
        return None
    return Harmless("hour-passes", site.name, "\n".join(site.dialect.update(site.table, older, "")), "an hour passes")


def arrival(site: Site, given: Mapping[Column, str] | None = None) -> Harmless | None:
    """A new row with new texts, larger numbers and this moment's time, and with its entries elsewhere."""
    counters = {total.column: "0" for total in totals(site)}
    new = {f.column: text for f in site.fields(Role.TEXT, Role.KEY) if (text := _new_value(f))} | _now(site)
    larger = {field.column: f"{field.ref} * 2 + 1" for field in site.fields(Role.NUMBER)}
    change = None
    for values in ({}, new, new | larger):
        if edit := padding(site, 1, {**values, **counters, **(given or {})}):
            sql = "\n".join((*edit.statements(""), *_upkeep(site)))
            change = Harmless("new-row", site.name, sql, f"{site.name} gains a row", change)
    return change


def _new_value(field: Field) -> str | None:
    if not field.profile.unique or field.column.serial:
        return None
    return field.site.dialect.fresh(field.site.table, field.column, field.profile, field.ref, "1")


def _now(site: Site) -> dict[Column, str]:
    past = (field for field in site.fields(Role.TIME) if records_the_past(field))
    return {field.column: site.dialect.moment(field.profile.stamp) for field in past if field.profile.stamp}


def _sparse_arrival(site: Site) -> Harmless | None:
    missing = {field.column: "NULL" for field in site.all_fields if field.sparse}
    return arrival(site, missing) if missing else None


def _family(site: Site) -> Harmless | None:
    """A new parent, and a row of this table that points at it."""
    for link in site.survey.profile.links:
        parent, column = site.survey.site(link.parent), site.table.column(link.columns[0])
        if link.table == site.name != parent.name and column and len(link.columns) == 1 and parent.rows:
            (key,) = refs(parent.table, link.parent_columns)
            first = arrival(parent) if parent.ordinary and parent.table.row_key else None
            second = arrival(site, {column: f"(SELECT max({key}) FROM {parent.table.ref})"})
            if first and second:
                return replace(second, name="new-family", sql=f"{first.sql}\n{second.sql}")
    return None


def _progress(site: Site) -> Harmless | None:
    states = {field.column: field.first for field in site.fields(Role.CHOICE) if is_state(field.column)}
    return _updated(site, "new-state", states | _now(site), "moves to another state") if states else None


def _edit(site: Site) -> Harmless | None:
    """Where the application keeps the entries, we could not rewrite them as it does."""
    texts = [field for field in site.fields(Role.TEXT) if not field.constrained_unique and field.profile.textual]
    fed = all(any("UPDATE" in trigger.events for trigger in pair.triggers) for pair in _derived(site))
    values = {field.column: f"{field.ref} || ' revised'" for field in texts}
    return _updated(site, "edited-row", values, "is edited") if values and fed else None


def _updated(site: Site, name: str, values: Mapping[Column, str], what: str) -> Harmless:
    sql = "\n".join(site.dialect.update(site.table, values, LAST.where(site.table)))
    return Harmless(name, site.name, sql, f"a row of {site.name} {what}")


def _removal(site: Site) -> Harmless | None:
    """The first row goes, where nothing points at it and its entries go with it."""
    parents = {key.parent for table in site.schema.tables for key in table.foreign_keys}
    parents |= {link.parent for link in site.survey.profile.links}
    fed = all(any("DELETE" in trigger.events for trigger in pair.triggers) for pair in _derived(site))
    if site.rows < 3 or site.name in parents or not fed:
        return None
    sql = "\n".join((f"DELETE FROM {site.table.ref} WHERE {FIRST.where(site.table)};", *_recounts(site)))
    return Harmless("removed-row", site.name, sql, f"a row of {site.name} is deleted")


def _derived(site: Site) -> list[Pairing]:
    return [pair for pair in pairings(site.survey) if pair.source is site]


def _upkeep(site: Site) -> Iterator[str]:
    """What the application writes beside a new row, where no trigger does."""
    for pair in _derived(site):
        if not any("INSERT" in trigger.events for trigger in pair.triggers):
            table = pair.derived.table
            values = {pair.key: pair.source_key}
            for column in (column for column in table.columns if column.ref != pair.key):
                if table.storage is Storage.SEARCH:
                    values[column.ref] = column.ref if site.table.column(column.name) else "'text'"
                elif column.ref not in table.row_key:
                    values[column.ref] = site.dialect.stored(column, f"(SELECT {column.ref} FROM {table.ref} LIMIT 1)")
            lacking = f"{pair.source_key} NOT IN ({site.dialect.cures.entries(table, pair.key)})"
            rows = f"SELECT {', '.join(values.values())} FROM {site.table.ref} WHERE {lacking} LIMIT 1"
            yield f"INSERT INTO {table.ref} ({', '.join(values)}) {rows};"
    yield from _recounts(site)


def _recounts(site: Site) -> Iterator[str]:
    for name in dict.fromkeys(key.parent for key in site.table.foreign_keys):
        for total in totals(site.survey.site(name)) if site.schema.table(name) else ():
            if total.child is site.table and not total.by_trigger:
                yield from site.dialect.update(site.survey.site(name).table, {total.column: total.sql}, "")
