"""Data that has stopped arriving, and timestamps that hide it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.extents import Extent, Reach, Shape
from hypothesis_ddl.faults.fault import Effect, Fault, with_variants
from hypothesis_ddl.faults.operators.registry import operator
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import DAY, HOUR, Role, Stamp, Unit
from hypothesis_ddl.profile.words import BIRTH, BUSY, DONE, FAILED, LOADS, TALLIES, is_source, is_state, says

_RECENT = 2 * DAY


def _times(site: Site) -> Iterator[tuple[Field, Stamp]]:
    for field in site.fields(Role.TIME):
        if field.profile.stamp:
            yield field, field.profile.stamp


def _ageing(site: Site) -> Iterator[tuple[Field, Stamp]]:
    """The timestamps that can go stale, which a date of birth cannot."""
    return (pair for pair in _times(site) if not says(pair[0].name, BIRTH))


def _aged(field: Field, stamp: Stamp, *, reach: Reach = Reach.WHOLE, only: str = "", days: int = 3650) -> Fault:
    older = field.site.dialect.shift(field.ref, stamp, -days * DAY)
    by = f"{days // 365} years" if days > 365 else f"{days} days"
    return field.becomes(older, f"now {by} older", Aspect.FRESHNESS, reach=reach, only=only)


@operator("stale-times", Aspect.FRESHNESS, plain=True, common=85)
def stale_times(site: Site) -> Iterator[Fault]:
    """All timestamps are old. Where every row was recent, also some of them."""
    for field, stamp in _ageing(site):
        reach = Reach.ANY if field.profile.oldest < _RECENT else Reach.WHOLE
        yield replace(_aged(field, stamp, reach=reach), plain=True)


def _must_keep_arriving(group: Field) -> bool:
    """Whether each of its values needs new rows: a probe groups by it, or it names a source. Any category may rest."""
    site = group.site
    return (site.name, group.name) in site.survey.hints.grouped or is_source(group.name, site.name)


@operator("stale-groups", Aspect.FRESHNESS, common=75)
def stale_groups(site: Site) -> Iterator[Fault]:
    """Every group but one has gone stale, as when one source still delivers."""
    for field, stamp in _ageing(site):
        # That nothing has failed lately is no fault, and nor is the ageing of a group that stopped long ago.
        groups = [group for group in site.groups if not is_state(group.name)]
        for group in list(filter(_must_keep_arriving, groups))[:2]:
            table, known = site.table.ref, f"{field.ref} IS NOT NULL AND {group.ref} IS NOT NULL"
            newest = f"SELECT {group.ref} FROM {table} WHERE {known} ORDER BY {field.ref} DESC, 1 LIMIT 1"
            lately = site.dialect.shift(f"(SELECT max({field.ref}) FROM {table})", stamp, -7 * DAY)
            alive = f"SELECT {group.ref} FROM {table} WHERE {field.ref} > {lately}"
            fault = _aged(field, stamp, only=f"{group.ref} <> ({newest}) AND {group.ref} IN ({alive})")
            yield fault.qualified(f"for every active {group.name} but one")


@operator("stale-content", Aspect.FRESHNESS, common=65)
def stale_content(site: Site) -> Iterator[Fault]:
    """One timestamp of a row has gone stale while another, such as the time of loading, stays fresh."""
    recent = [(field, stamp) for field, stamp in _ageing(site) if abs(field.profile.newest) < _RECENT]
    for field, stamp in recent:
        others = [other.name for other, _ in recent if other is not field and other.read]
        # A time that few rows have, such as that of deletion, need not be recent.
        if others and not field.read and field.profile.filled * 2 > site.rows:
            fault = _aged(field, stamp, days=30).qualified(f"while {others[0]} stays fresh")
            yield replace(fault, harms=site.claims(others, Aspect.FRESHNESS))


@operator("vanished-group", Aspect.FRESHNESS, common=75)
def vanished_group(site: Site) -> Iterator[Fault]:
    """One group has no rows left, so a check of each group's age has nothing to say about it."""
    times = [field.name for field, _ in _ageing(site) if field.read]
    if not times:
        return
    for group in site.groups:
        if (site.name, group.name) in site.survey.hints.grouped:
            largest = Extent(Shape.GROUP, group=group.ref).where(site.table)
            edit = site.deletes(f"gone, all of one {group.name}", Reach.WHOLE, largest)
            yield Fault(site.name, group.name, site.claims(times, Aspect.FRESHNESS), (group.name,), edit=edit)


@operator("empty-runs", Aspect.FRESHNESS, common=75)
def empty_runs(site: Site) -> Iterator[Fault]:
    """Jobs still run on time, and each has loaded nothing."""
    times = [field.name for field, _ in _ageing(site) if field.read]
    if times and says(site.name, LOADS):
        for field in site.fields(Role.NUMBER):
            if says(field.name, TALLIES) and field.profile.blanks < field.profile.filled:
                fault = field.becomes("0", f"now 0, while {times[0]} stays fresh", reach=Reach.WHOLE)
                yield replace(fault, harms=site.claims(times, Aspect.FRESHNESS))


@operator("stale-today", Aspect.FRESHNESS, common=35)
def stale_today(site: Site) -> Iterator[Fault]:
    """Timestamps are older than the probe allows, but of the same day: as text, `…T00:00` sorts above `… 23:59`."""
    for field, stamp in _ageing(site):
        window = site.survey.hints.window
        if window and field.read and stamp.unit is Unit.ISO and stamp.has_time:
            with_t = Stamp(Unit.ISO, stamp.pattern.replace(" ", "T"))
            # A minute more, so that a limit which falls on midnight is passed as well.
            new, old = (site.dialect.moment(each, -window - 60, midnight=True) for each in (with_t, stamp))
            predicate = "now the midnight before the probe's own limit, written with a T; none is newer"
            yield field.becomes(new, predicate, Aspect.FRESHNESS, reach=Reach.WHOLE, only=f"{field.ref} > {old}")


def _zone_shifted(field: Field, stamp: Stamp, hours: int) -> Fault:
    later = field.site.dialect.shift(field.ref, stamp, hours * HOUR)
    predicate = f"now {hours} hours ahead, like local time taken for UTC"
    return field.becomes(later, predicate, Aspect.FRESHNESS, Aspect.DOMAIN, reach=Reach.WHOLE, effect=Effect.HIGHER)


def _in_future(field: Field, stamp: Stamp, days: int) -> Fault:
    predicate = "now a year in the future" if days == 365 else f"now {days} days in the future"
    later = field.site.dialect.moment(stamp, days * DAY)
    return field.becomes(later, predicate, Aspect.FRESHNESS, Aspect.DOMAIN, effect=Effect.HIGHER)


@operator("future-times", Aspect.FRESHNESS, common=65)
def future_times(site: Site) -> Iterator[Fault]:
    """Timestamps lie in the future: far, or by the hours of a time zone. Such a row stays fresh however old it gets."""
    for field, stamp in _times(site):
        if field.profile.newest < -HOUR:
            continue
        yield with_variants(partial(_in_future, field, stamp), 365, (30, 7, 2))
        # Only a shift that carries the newest row past the clock can be told from the truth.
        hours = [hours for hours in (9, 14, 5, 3, 2, 1) if hours * HOUR > field.profile.newest + 1800]
        if hours and stamp.has_time:
            yield with_variants(partial(_zone_shifted, field, stamp), hours[0], hours[1:])


@operator("garbled-times", Aspect.DOMAIN, plain=True, common=35)
def garbled_times(site: Site) -> Iterator[Fault]:
    """Timestamps are text that is no time, which sorts above every date."""
    for field, _ in _times(site):
        if site.dialect.stores_any_type or field.profile.textual:
            yield field.is_now("unknown", Aspect.DOMAIN, Aspect.FRESHNESS, plain=True, effect=Effect.UNSEEN)


def _restamped(field: Field, old: Stamp, new: Stamp, how: str) -> Fault:
    value = field.site.dialect.restamp(field.ref, old, new)
    return field.becomes(
        value, f"now written {how}", Aspect.FRESHNESS, Aspect.DOMAIN, reach=Reach.MIXED, effect=Effect.UNSEEN
    )


@operator("wrong-epoch-unit", Aspect.FRESHNESS)
def wrong_epoch_unit(site: Site) -> Iterator[Fault]:
    """Epoch seconds are written as milliseconds, or the reverse."""
    for field, stamp in _times(site):
        swap = {Unit.SECONDS: ("*", Unit.MILLIS), Unit.MILLIS: ("/", Unit.SECONDS)}.get(stamp.unit)
        if swap and field.holds(10**12):
            value, predicate = f"{field.ref} {swap[0]} 1000", f"now {swap[1]}, not {stamp.unit}"
            effect = Effect.HIGHER if stamp.unit is Unit.SECONDS else Effect.LOWER
            yield field.becomes(value, predicate, Aspect.FRESHNESS, Aspect.DOMAIN, reach=Reach.MIXED, effect=effect)


@operator("wrong-time-format", Aspect.FRESHNESS)
def wrong_time_format(site: Site) -> Iterator[Fault]:
    """Timestamps are written in another format, so that they no longer sort or compare with the rest."""
    for field, stamp in _times(site):
        if stamp.unit is Unit.ISO:
            if stamp.has_time and "T" not in stamp.pattern:
                yield _restamped(
                    field, stamp, Stamp(Unit.ISO, stamp.pattern.replace(" ", "T")), "with a T before the time"
                )
            yield _restamped(field, stamp, Stamp(Unit.ISO, stamp.pattern.replace("-", "/")), "with slashes")
            if "T" in stamp.pattern:
                yield _restamped(field, stamp, Stamp(Unit.ISO), "with a space before the time")
            yield _restamped(field, stamp, Stamp(Unit.SECONDS), "as epoch seconds")
        elif stamp.unit is not Unit.NATIVE and site.dialect.stores_any_type:
            yield _restamped(field, stamp, Stamp(Unit.ISO), "as ISO text")


@operator("stuck-jobs", Aspect.FRESHNESS, common=75)
def stuck_jobs(site: Site) -> Iterator[Fault]:
    """Every job is stuck in a busy state, or has failed, while new ones still arrive."""
    times = list(_ageing(site))
    for field in site.fields(Role.CHOICE, Role.TEXT):
        if not is_state(field.name) or not field.known_among((*BUSY, *FAILED, *DONE)):
            continue
        harms = site.claims([field.name, *(time.name for time, _ in times)], Aspect.FRESHNESS)
        busy = next(iter(field.known_among(BUSY)), None if field.column.choices else BUSY[0])
        if busy:
            values = {field.column: site.dialect.literal(busy)} | {
                # Stuck means old: where no row is, all but the newest are aged.
                time.column: f"CASE WHEN {time.ref} < (SELECT max({time.ref}) FROM {site.table.ref}) "
                f"THEN {site.dialect.shift(time.ref, stamp, -3 * DAY)} ELSE {time.ref} END"
                for time, stamp in times
                if time.profile.oldest < _RECENT
            }
            edit = site.updates(values, f"now stuck as {values[field.column]}", Reach.WHOLE)
            edit = replace(edit, effect=Effect.UNSEEN)
            stuck = harms | site.claims([field.name], Aspect.DOMAIN)
            yield Fault(
                site.name, field.name, stuck, edit.written, edit=edit, refused_by=site.trigger_drops(edit.written)
            )
        for failed in field.known_among(FAILED)[:1]:
            yield replace(field.is_now(failed, reach=Reach.WHOLE), harms=harms)
