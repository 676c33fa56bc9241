"""Rules about timestamps: that they parse, are not in the future, and keep coming."""

from __future__ import annotations

from collections.abc import Iterator

from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import DAY, Role, Stamp, Unit
from hypothesis_ddl.profile.roles import is_state
from hypothesis_ddl.rules.evidence import (
    ENOUGH_ROWS,
    TRANSIENT,
    harmed,
    is_a,
    records_the_past,
    says,
    stamped_by_default,
    vocabulary,
    watched,
)
from hypothesis_ddl.rules.forms import never, no_value
from hypothesis_ddl.rules.remedy import Remedy, Topic

_HOUR = 3600
_WEEK = 7 * DAY
_SOURCES = vocabulary("source feed sensor device host provider region station connector pipeline")
_ONCE = vocabulary("created registered joined first added inserted")
_WORK = vocabulary("job run queue outbox")
_RUNNING, _WAITING = ("running", "processing"), ("pending", "queued", "waiting", "started", "in_progress")
_FAILED = ("failed", "error", "failure")
_DONE = ("done", "ok", "success", "succeeded", "completed", "complete", "finished")


def _stamps(site: Site, fault: Fault) -> Iterator[tuple[Field, Stamp]]:
    return ((field, field.profile.stamp) for field in harmed(site, fault, Role.TIME) if field.profile.stamp)


def _age(field: Field) -> str:
    assert field.profile.stamp is not None
    return field.site.dialect.age(field.ref, field.profile.stamp)


def _span(seconds: int) -> tuple[str, str]:
    """As SQL, and in words."""
    size, unit = next(pair for pair in ((DAY, "day"), (_HOUR, "hour"), (1, "second")) if seconds % pair[0] == 0)
    number = seconds // size
    return f"{number} * {size}" if 1 not in (number, size) else str(seconds), f"{number} {unit}{'s' * (number != 1)}"


def times_parse(site: Site, fault: Fault) -> Iterator[Remedy]:
    """Timestamps parse, in one format and unit."""
    for field, stamp in _stamps(site, fault):
        for condition, flaw in site.dialect.cures.no_time(field.column, stamp):
            yield no_value(field, Topic.DOMAIN, condition, flaw, guess=True)


def not_epoch(site: Site, fault: Fault) -> Iterator[Remedy]:
    """What has happened is not dated 1970-01-01. A `last_…` column may say "never" that way."""
    for field, stamp in _stamps(site, fault):
        if records_the_past(field) and field.column.default != "0" and not says(field.name, vocabulary("last")):
            epoch = "0" if field.profile.numeric else site.dialect.restamp("0", Stamp(Unit.SECONDS), stamp)
            yield no_value(field, Topic.PRESENCE, f"{field.ref} = {epoch}", "is 1970-01-01", guess=True)


def not_future(site: Site, fault: Fault) -> Iterator[Remedy]:
    """What has happened is not in the future: by half an hour where the zone is sure to be UTC, else by two days."""
    for field, stamp in _stamps(site, fault):
        if records_the_past(field):
            zoned = stamp.unit is not Unit.ISO or stamp.pattern.endswith(("Z", ":00"))
            zoned = zoned and "without time zone" not in field.column.type
            by_default = stamped_by_default(field) and "localtime" not in (field.column.default or "")
            utc = stamp.has_time and (zoned or by_default or watched(field) is not None)
            ahead = f"{_age(field)} < -{_span(_HOUR // 2 if utc else 2 * DAY)[0]}"
            yield no_value(field, Topic.DOMAIN, ahead, "is in the future", guess=True)


def _stale(field: Field, seconds: int) -> Remedy:
    sql, span = _span(seconds)
    none = f"NOT EXISTS (SELECT 1 FROM {field.site.table.ref} WHERE {_age(field)} <= {sql})"
    return never(field.site, Topic.FRESHNESS, none, f"no {field.name} in the last {span}", guess=True)


def recent(site: Site, fault: Fault) -> Iterator[Remedy]:
    """Where the owner wants new rows, or many have long kept coming, one is no older than a week."""
    windows = {other.name: window for other in site.all_fields if (window := watched(other)) is not None}
    for field, _ in _stamps(site, fault) if not is_a(site.name, TRANSIENT) else ():
        profile = field.profile
        # A heartbeat is renewed in place, and says nothing of how often rows are added.
        beside = bool(windows) and not says(field.name, _ONCE) and not field.sparse
        steady = profile.distinct >= max(ENOUGH_ROWS, 2 * profile.oldest // DAY) and profile.oldest > 2 * _WEEK
        if records_the_past(field) and (field.name in windows or ((beside or steady) and profile.newest < 2 * DAY)):
            yield _stale(field, max([_WEEK, *(2 * window for window in windows.values())]))


def within_window(site: Site, fault: Fault) -> Iterator[Remedy]:
    """The owner's own window, measured in seconds and not by comparing text."""
    for field, _ in _stamps(site, fault):
        if window := watched(field):
            yield _stale(field, window)


def every_source_recent(site: Site, fault: Fault) -> Iterator[Remedy]:
    """Where the owner wants new rows, each source, feed or device delivers within twice that window."""
    sources = [other for other in site.fields(Role.CHOICE, Role.LINK, Role.TEXT, Role.KEY) if not other.sparse]
    listed = is_a(site.name, _SOURCES)
    sources = [
        other
        for other in sources
        if is_a(other.name.removesuffix("_id").removesuffix("_name"), _SOURCES) or (listed and other.name == "name")
    ]
    for field, _ in _stamps(site, fault):
        if (window := watched(field)) is not None:
            sql, span = _span(max(2 * window, DAY) if window else 2 * DAY)
            for source in sources[:1]:
                groups = f"SELECT 1 FROM {site.table.ref} GROUP BY {source.ref} HAVING min({_age(field)}) > {sql}"
                problem = f"one {source.name} has no {field.name} in the last {span}"
                yield never(site, Topic.FRESHNESS, f"EXISTS ({groups})", problem, guess=True)


def jobs_move(site: Site, fault: Fault) -> Iterator[Remedy]:
    """No job is busy and untouched for a day, and not every one has failed."""
    literal, table = site.dialect.literal, site.table.ref
    times = [field for field in site.fields(Role.TIME) if field.profile.stamp]
    for field in (field for field in harmed(site, fault) if is_state(field.column)):
        known = {str(value).lower(): str(value) for value in (*field.column.choices, *field.profile.sample)}
        # An order may be pending for weeks, and a job is not.
        busy = [known[word] for word in _RUNNING + (_WAITING if is_a(site.name, _WORK) else ()) if word in known]
        busy += ["running"] if "running" not in known and not field.column.choices else []
        if busy and any(map(records_the_past, times)):
            old = "".join(f"\n  AND coalesce({_age(time)}, {DAY}) >= {DAY}" for time in times)
            dated = " OR ".join(f"{time.ref} IS NOT NULL" for time in times)
            stuck = f"SELECT 1 FROM {table} WHERE {field.text} IN ({', '.join(map(literal, busy))}) AND ({dated}){old}"
            problem = f"a row has been {' or '.join(busy)} for a day"
            yield never(site, Topic.FRESHNESS, f"EXISTS ({stuck})", problem, guess=True)
        failed = next((known[word] for word in _FAILED if word in known), None)
        if failed and any(str(value).lower() in _DONE for value in field.profile.sample):
            all_failed = f"count(*) > 2 AND count(*) FILTER (WHERE {field.text} = {literal(failed)}) = count(*)"
            yield never(
                site, Topic.FRESHNESS, f"(SELECT {all_failed} FROM {table})", "every row has failed", guess=True
            )
