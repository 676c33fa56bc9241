"""Rules that the rows alone would not justify, but that the user's own probes ask for.

They are only offered as cures.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.clocks import unit_of
from hypothesis_ddl.learning.columns import key_rule, shared_keys, values_rule
from hypothesis_ddl.learning.counts import floor_rule
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import ENOUGH_ROWS, held_on, records_the_past, sounds_optional
from hypothesis_ddl.learning.keys import key_rules
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import DAY, HOUR, WEEK, Hints, Role
from hypothesis_ddl.profile.words import is_a, is_state, says
from hypothesis_ddl.rules import Arrives, EachGroup, EachRow, FoundIn, NotNull


def learn(data: Data, site: Site, hints: Hints) -> Iterator[Learned]:
    if not site.ordinary or not site.rows:
        return
    if not site.table.sliced:
        yield from floor(data, site, hints, site.rows)
    for field in (field for field in site.all_fields if field.profile.filled):
        yield from _of_column(data, field, hints)
    yield from _freshness(data, site, hints)
    for one, other in (pair for join in hints.joins for pair in (join, join[::-1]) if pair[0][0] == site.name):
        parent = data.site(other[0]).field(other[1]) if data.schema.table(other[0]) else None
        if parent and parent.profile.unique:
            rule = FoundIn(table=site.name, columns=one[1:], other=other[0], keys=other[1:])
            yield Learned(rule, Aspect.REFERENCES, one[1:], held_on(site.rows), cure_only=True)
    for field in site.fields(Role.CHOICE, Role.TEXT):
        if is_state(field.name):
            yield from _jobs(data, field)


def floor(data: Data, site: Site, hints: Hints, rows: int) -> Iterator[Learned]:
    """A floor for a table of that many rows, if a check counts them."""
    if site.name in hints.counted and rows >= ENOUGH_ROWS and not is_a(site.name, words.TRANSIENT):
        yield floor_rule(data, site, rows, f"it has {rows:,} rows, and your check counts them")


def _of_column(data: Data, field: Field, hints: Hints) -> Iterator[Learned]:
    site, columns, place = field.site, (field.name,), (field.site.name, field.name)
    judged = place in hints.watched if field.role is Role.TIME else bool(hints.literals.get(place))
    doubtful = sounds_optional(field) or says(field.name, words.LATER) or field.role is Role.LINK
    # A NULL slips past the comparison by which the owner judges the values.
    if not field.sparse and (place in hints.required or (judged and not doubtful)):
        # A check that lets some NULLs pass does not ask for none at all.
        slack: dict[str, Any] = {} if judged and not doubtful else {"tolerance": data.tolerance, "strays": 1}
        rule = NotNull(table=site.name, columns=columns, **slack)
        yield Learned(rule, Aspect.PRESENCE, columns, held_on(site.rows), cure_only=True)
    if place in hints.keys and not field.constrained_unique:
        yield from key_rules(data, field)
    wanted = place in hints.required or (place in hints.read and not (field.sparse or sounds_optional(field)))
    if wanted and field.profile.textual and not field.profile.stamp:
        yield values_rule(data, field, Aspect.PRESENCE, are="not-blank")
        yield values_rule(
            data, field, Aspect.PRESENCE, are="not-placeholders" if field.role is Role.TEXT else "not-artefacts"
        )
    if field.role is not Role.JSON:
        return
    for key in shared_keys(field):
        if f"$.{key}" in hints.strings:
            yield from key_rule(data, field, key, 0)


def _freshness(data: Data, site: Site, hints: Hints) -> Iterator[Learned]:
    """Propose that rows keep arriving: in the probe's own window, and in a wider one for each source and time."""
    windows = {name: window for (table, name), window in hints.watched.items() if table == site.name}
    codes = site.fields(Role.CHOICE, Role.LINK, Role.TEXT, Role.KEY)
    sources = [each.name for each in codes if words.is_source(each.name, site.name)]
    if not windows:
        return
    for field in site.fields(Role.TIME):
        window, rules = windows.get(field.name), []
        arrives = {"table": site.name, "clock": field.name, "unit": unit_of(field)}
        # A heartbeat is renewed in place, and says nothing of how often rows are added.
        beside = records_the_past(field) and not field.sparse and not says(field.name, words.CREATED)
        if not is_a(site.name, words.TRANSIENT) and (window is not None or (beside and field.profile.newest < 2 * DAY)):
            rules.append(Arrives(**arrives, within=max(WEEK, 2 * max(windows.values()))))
        if window:
            rules.insert(0, Arrives(**arrives, within=window))
        if window is not None:
            rules += [
                Arrives(**arrives, within=max(2 * window, DAY) if window else 2 * DAY, per=s) for s in sources[:1]
            ]
            ahead = HOUR // 2 if field.profile.stamp and field.profile.stamp.has_time else 2 * DAY
            if not says(field.name, words.AHEAD):
                yield values_rule(data, field, Aspect.FRESHNESS, ahead=ahead, written=unit_of(field))
        yield from (
            Learned(rule, Aspect.FRESHNESS, (field.name,), "your check wants recent rows", cure_only=True)
            for rule in rules
        )


def _jobs(data: Data, field: Field) -> Iterator[Learned]:
    """Propose that no job stays busy and untouched for a day, and that not every job has failed."""
    site, dialect, times = field.site, data.dialect, list(field.site.fields(Role.TIME))
    # An order may be pending for weeks, and a job is not.
    busy = field.known_among(words.RUNNING + (words.WAITING if is_a(site.name, words.WORK) else ()))
    busy += [] if field.column.choices or field.known_among(words.RUNNING[:1]) else words.RUNNING[:1]
    if busy and any(map(records_the_past, times)):
        touched = [f"coalesce({dialect.seconds(time.ref, unit_of(time))}, 0) > {dialect.now} - {DAY}" for time in times]
        holds = " OR ".join([*touched, " AND ".join(f"{time.ref} IS NULL" for time in times)])
        where = f"{field.text} IN ({', '.join(map(dialect.literal, busy))})"
        rule = EachRow(
            table=site.name, holds=holds, means=f"a row is {' or '.join(busy)} for less than a day", where=where
        )
        yield Learned(rule, Aspect.FRESHNESS, (field.name,), held_on(site.rows), cure_only=True)
    failed = next(iter(field.known_among(words.FAILED)), None)
    if failed and any(str(value).lower() in words.DONE for value in field.profile.sample):
        holds = f"count(*) <= 2 OR count(*) FILTER (WHERE {field.text} = {dialect.literal(failed)}) < count(*)"
        group = EachGroup(table=site.name, holds=holds, means="not every row has failed")
        yield Learned(group, Aspect.FRESHNESS, (field.name,), held_on(site.rows), cure_only=True)
