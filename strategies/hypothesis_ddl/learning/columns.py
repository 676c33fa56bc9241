"""Rules about the values of one column, each by itself."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from math import ceil, log10
from statistics import median
from typing import Any

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.incidents import (
    faults_of,
    few_rows,
    newest_rows,
)
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning import replay
from hypothesis_ddl.learning.clocks import Window, clock_of, newest_day, strays, unit_of, window
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import (
    ENOUGH_ROWS,
    STRAYS,
    held_on,
    is_keyed,
    is_required,
    records_the_past,
    sounds_optional,
)
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import DAY, HOUR, Role, Unit
from hypothesis_ddl.profile.stamps import all_seconds_of
from hypothesis_ddl.profile.words import is_a, is_state, says
from hypothesis_ddl.rules import EachGroup, EachRow, NotNull, Values
from hypothesis_ddl.rules.base import WHOLE
from hypothesis_ddl.schema.model import Family

NEVER_NULL_ROWS = 10 * ENOUGH_ROWS
_FEWEST_CODES = 50
_FEWEST_BITS = 64
_ROWS_FOR_EACH_CHOICE = 20
_MOST_JSON_KEYS = 4
_EPOCHS = {Unit.SECONDS: "epoch-seconds", Unit.MILLIS: "epoch-milliseconds", Unit.JULIAN: "julian-days"}


def learn(data: Data, site: Site) -> Iterator[Learned]:
    for field in (field for field in site.all_fields if field.profile.filled and not field.column.serial):
        if field.role is Role.VECTOR:
            yield from _vectors(data, field)
        if site.ordinary:
            yield from _presence(data, field)
            if field.profile.stamp:
                yield from _times(data, field)
            elif field.role is Role.JSON:
                yield from _documents(data, field)
            elif field.profile.numeric:
                yield from _numbers(data, field)
                yield from _size_bound(data, field)
            elif field.profile.textual or field.column.enum:
                yield from _texts(data, field)
    for check in site.table.checks:
        yield Learned(
            EachRow(table=site.name, holds=check.expression.strip()), Aspect.DOMAIN, check.columns, cure_only=True
        )


def is_clock(field: Field) -> bool:
    return field.site.clock is not None and field.site.clock.name == field.name


def never_null(data: Data, field: Field) -> bool:
    """Whether a NULL would be a fault: very many rows all have a value, and had it when they arrived."""
    clock = clock_of(data, field.site.name)
    # Where rows come a few at a time, a hundred of them are months of evidence.
    enough = ENOUGH_ROWS if clock and clock.small else NEVER_NULL_ROWS
    if field.sparse or is_required(field) or field.site.rows < enough:
        return False
    return not is_filled_later(data, field)


def never_negative(field: Field) -> bool:
    low = field.profile.low
    return field.role is Role.NUMBER and low is not None and low >= 0 and field.profile.filled >= ENOUGH_ROWS


def is_filled_later(data: Data, field: Field) -> bool:
    """Whether it is the time of something that happens to a row after it has arrived, and that none has ahead."""
    clock, stamp = field.site.clock, field.profile.stamp
    if not (clock and clock.profile.stamp and stamp) or clock.name == field.name or field.profile.newest < 0:
        return False
    sample, later = data.sample(field.site.name), []
    own = all_seconds_of(sample.get(field.name, ()), stamp)
    arrived = all_seconds_of(sample.get(clock.name, ()), clock.profile.stamp)
    for happened, began in zip(own, arrived, strict=False):
        if happened is not None and began is not None:
            later.append(happened > began)
    return sum(later) * 10 > len(later) * 9


def values_rule(
    data: Data, field: Field, aspect: Aspect, faults: tuple[Fault, ...] = (), *, guess: bool = True, **keys: Any
) -> Learned:
    """A `values` rule with these keys. Without a fault that shows it to work, it is only offered as a cure."""
    site = field.site
    rule = Values(table=site.name, columns=(field.name,), **keys, **(window(data, site, guess=guess) if faults else {}))
    evidence = held_on(site.rows) if guess else ""
    learned = Learned(rule, aspect, (field.name,), evidence, faults, cure_only=not faults)
    return _despite_incidents(data, site, learned) if faults and not data.holds(rule) else learned


def _despite_incidents(data: Data, site: Site, learned: Learned) -> Learned:
    """The rule for only the newest rows, if those that break it lie in a few old batches."""
    rule, clock = learned.rule, clock_of(data, site.name)
    assert isinstance(rule, Values)
    if clock is None or clock.every is None or not clock.days:
        return learned
    timeline = clock.timeline(data)
    flawed = " OR ".join(f"({flaw.condition})" for flaw in rule.flaws(data.dialect))
    rows = f"{site.table.ref} WHERE {timeline.recent(clock.replayed)} AND ({flawed})"
    keys = {
        key for (key,) in data.ask(f"WITH _bounds AS ({timeline.bounds}) SELECT DISTINCT {timeline.batch} FROM {rows}")
    }
    bad = [at for at, batch in enumerate(clock.batches) if batch.key in keys]
    if not replay.are_incidents(bad, len(clock.batches)):
        return learned
    evidence = replay.evidence(clock, len(clock.batches), [clock.batches[at].key for at in bad])
    alarms = replay.per_day(clock, replay.Fit(0, tuple(bad)).alarms)
    recent = replace(rule, **window(data, site, guess=True, always=True))
    return replace(learned, rule=recent, evidence=evidence, alarms=alarms)


def _recent(data: Data, site: Site) -> Window:
    """The window of a guess about a table that comes in batches, so that a bad batch alarms only while it is new."""
    clock = clock_of(data, site.name)
    return window(data, site, guess=True, always=clock is not None and clock.every is not None)


def _presence(data: Data, field: Field) -> Iterator[Learned]:
    site, columns = field.site, (field.name,)
    faults = faults_of("null-values", field, few_rows(field))
    if is_required(field):
        yield Learned(NotNull(table=site.name, columns=columns), Aspect.PRESENCE, columns, cure_only=True)
    elif never_null(data, field):
        rule = NotNull(table=site.name, columns=columns, strays=strays(data, site), **_recent(data, site))
        clock = clock_of(data, site.name)
        if clock and clock.small and clock.days and site.rows < NEVER_NULL_ROWS and not is_clock(field):
            # So few rows rule out a day without values, but not a single row.
            rule = replace(rule, tolerance=WHOLE // 2, **newest_day(data, clock))
            faults += faults_of("null-values", field, newest_rows(site))
        yield Learned(rule, Aspect.PRESENCE, columns, held_on(site.rows), faults, statistical=True)
    elif is_clock(field) and site.rows >= ENOUGH_ROWS:
        # A row without its clock is in no batch, so there may hardly be more of them than now.
        unplaced = site.rows - field.profile.filled
        allowed = strays(data, site) + 2 * unplaced
        share = ceil(2 * 100 * unplaced / site.rows) * 100
        rule = NotNull(table=site.name, columns=columns, strays=allowed, tolerance=share)
        if unplaced:
            faults = faults_of("null-values", field)
        yield Learned(rule, Aspect.PRESENCE, columns, held_on(site.rows), faults)


def _numbers(data: Data, field: Field) -> Iterator[Learned]:
    site, low, high = field.site, field.profile.low, field.profile.high
    loose = site.dialect.stores_any_type and not site.table.strict and not is_keyed(field)
    text = faults_of("blank-values", field, few_rows(field)) if loose else ()
    if not site.dialect.stores_any_type:
        text = faults_of("no-numbers", field, few_rows(field))
    yield values_rule(
        data, field, Aspect.DOMAIN, text, guess=field.column.family not in (Family.INTEGER, Family.REAL), are="numbers"
    )
    if low is None or high is None or field.role not in (Role.NUMBER, Role.FLAG):
        return
    if field.column.family is Family.BOOLEAN or (words.is_switch(field.name) and low >= 0 and high <= 1):
        yield values_rule(data, field, Aspect.DOMAIN, one_of=("0", "1"))
    elif never_negative(field) or (low >= 0 and is_a(field.name, words.SIZES)):
        yield values_rule(data, field, Aspect.DOMAIN, are="not-negative")
    if never_negative(field):
        recent = _recent(data, site)
        # A count may be corrected downwards. What keeps far from zero is negative only as an error code, such as -999.
        allowed = 0 if low * 10 > high else strays(data, site)
        rule = Values(table=site.name, columns=(field.name,), are="not-negative", strays=allowed, **recent)
        faults = faults_of("flipped-sign", field, few_rows(field, f"{field.ref} > 0"))
        yield Learned(rule, Aspect.DOMAIN, (field.name,), held_on(site.rows), faults, statistical=True)


def _size_bound(data: Data, field: Field) -> Iterator[Learned]:
    """Learn that no single number is far beyond the largest so far, unless that grows or is itself far out."""
    site, values = field.site, data.sample(field.site.name).get(field.name, ())
    numbers = [abs(value) for value in values if isinstance(value, int | float)]
    sizes = [number for number in numbers if 0 < number < 1e12]
    if field.role is not Role.NUMBER or len(numbers) < ENOUGH_ROWS or len(sizes) < 10 or not 0 < field.size < 1e12:
        return
    plenty = len(sizes) >= ENOUGH_ROWS
    grows = max(sizes[len(sizes) // 2 :]) > (1.5 if plenty else 5) * max(sizes[: len(sizes) // 2])
    if not grows and field.size <= 50 * median(sizes):
        room = 5 if plenty and field.size <= 10 * median(sizes) else 25
        # Error codes are often all nines.
        bound = 10 ** max(ceil(log10(room * field.size)), 2) - 1
        rule = Values(table=site.name, columns=(field.name,), below=bound, **_recent(data, site))
        faults = faults_of("high-values", field, few_rows(field))
        yield Learned(rule, Aspect.DOMAIN, (field.name,), held_on(site.rows), faults, statistical=True)


def _times(data: Data, field: Field) -> Iterator[Learned]:
    stamp = field.profile.stamp
    assert stamp is not None
    if stamp.unit is Unit.WRITTEN:
        faults = faults_of("garbled-times", field, few_rows(field))
        yield values_rule(data, field, Aspect.DOMAIN, faults, are="dates", written=stamp.pattern)
    elif stamp.unit is not Unit.NATIVE:
        form = _EPOCHS.get(stamp.unit) or {"": "dates", " ": "times", "T": "iso-times"}[stamp.pattern[8:9]]
        operators = ("wrong-epoch-unit", "wrong-time-format", "garbled-times")
        faults = tuple(fault for operator in operators for fault in faults_of(operator, field, few_rows(field)))
        yield values_rule(data, field, Aspect.DOMAIN, faults, are=form)
    if _is_in_the_past(field):
        faults = faults_of("future-times", field, few_rows(field))
        # An end that is known in advance looks like any other time until the first such row comes.
        allowed = 0 if is_clock(field) or field.site.dialect.defaults_to_now(field.column) else STRAYS
        yield values_rule(data, field, Aspect.FRESHNESS, faults, ahead=2 * DAY, written=unit_of(field), strays=allowed)
    if records_the_past(field) and surely_utc(field):
        yield values_rule(data, field, Aspect.FRESHNESS, ahead=HOUR // 2, written=unit_of(field))


def _is_in_the_past(field: Field) -> bool:
    """Whether it says when something happened. A due date that is in use would have values ahead."""
    if field.column.default == "0":
        return False
    in_use = field.profile.filled >= ENOUGH_ROWS and 0 <= field.profile.newest < 2 * DAY
    return is_clock(field) or in_use or field.site.dialect.defaults_to_now(field.column)


def surely_utc(field: Field) -> bool:
    stamp = field.profile.stamp
    assert stamp is not None
    zoned = stamp.names_utc if stamp.unit in (Unit.ISO, Unit.WRITTEN) else stamp.unit is not Unit.NATIVE
    return stamp.has_time and (zoned or field.site.dialect.writes_utc(field.column))


def _texts(data: Data, field: Field) -> Iterator[Learned]:
    profile, texts = field.profile, [str(value) for value in field.profile.sample]
    if is_required(field) and not sounds_optional(field):
        yield values_rule(data, field, Aspect.PRESENCE, are="not-blank")
        yield values_rule(data, field, Aspect.PRESENCE, are="not-artefacts")
    elif profile.filled >= ENOUGH_ROWS:
        yield values_rule(data, field, Aspect.PRESENCE, are="not-blank", tolerance=data.tolerance)
    if profile.filled >= ENOUGH_ROWS:
        yield values_rule(data, field, Aspect.PRESENCE, are="not-placeholders", tolerance=data.tolerance)
    yield values_rule(data, field, Aspect.DOMAIN, guess=False, are="clean-text")
    yield from _width(data, field)
    if field.role is Role.CHOICE:
        case = "lower" if all(map(str.islower, texts)) else "upper" if all(map(str.isupper, texts)) else ""
        if is_state(field.name) and case:
            yield values_rule(data, field, Aspect.DOMAIN, are=f"{case}-case")
        elif is_state(field.name) or profile.filled >= ENOUGH_ROWS:
            yield values_rule(data, field, Aspect.DOMAIN, are="trimmed")
        # Other codes than states gain values as a matter of course.
        backed = profile.filled >= ENOUGH_ROWS and 1 < profile.distinct <= profile.filled // _ROWS_FOR_EACH_CHOICE
        known = tuple(map(str, field.column.choices)) if field.column.enum else tuple(sorted(texts))
        if (field.column.enum or (backed and is_state(field.name))) and all(map(str.strip, known)):
            yield values_rule(data, field, Aspect.DOMAIN, one_of=known, tolerance=data.tolerance)


def _width(data: Data, field: Field) -> Iterator[Learned]:
    """Learn that codes of one width, or digests, are never shorter. They may get longer, as a counter in them grows."""
    values = {value for value in data.sample(field.site.name).get(field.name, ()) if isinstance(value, str)}
    widths = {len(value) for value in values}
    if len(widths) != 1 or not 2 <= (width := widths.pop()) < 200 or any(" " in value for value in values):
        return
    digest = says(field.name, words.DIGESTS) and all(re.fullmatch(r"[0-9a-fA-F-]{32,}", value) for value in values)
    if digest or (len(values) >= _FEWEST_CODES and field.role is not Role.LINK):
        faults = faults_of("truncated-values", field, few_rows(field))
        backed = len(values) >= _FEWEST_CODES and not is_keyed(field)
        learned = values_rule(
            data, field, Aspect.DOMAIN, faults if backed else (), shortest=width, strays=0 if digest else STRAYS
        )
        yield replace(learned, statistical=not digest)


def _documents(data: Data, field: Field) -> Iterator[Learned]:
    site = field.site
    openings = "".join({str(value).lstrip()[:1] for value in field.profile.sample})
    form = (
        "json" if is_a(field.name, words.ANYTHING) else {"{": "json-objects", "[": "json-arrays"}.get(openings, "json")
    )
    faults = faults_of("wrong-json-shape", field, few_rows(field))
    backed = form != "json" and field.profile.filled >= ENOUGH_ROWS
    yield replace(values_rule(data, field, Aspect.DOMAIN, faults if backed else (), are=form), statistical=True)
    # Where rows come in kinds, a new kind brings other keys.
    if form == "json-objects" and not any(is_a(each.name, words.KINDS) for each in site.fields(Role.CHOICE)):
        plenty = field.profile.filled >= ENOUGH_ROWS
        for key in shared_keys(field)[: _MOST_JSON_KEYS if plenty else is_required(field)]:
            yield from key_rule(data, field, key, data.tolerance if plenty else 5000)


def shared_keys(field: Field) -> list[str]:
    """The keys that all of its JSON objects have, and that a path can name without quotes."""
    return [key for key in field.json_keys if re.fullmatch(r"[A-Za-z_]\w*", key)]


def key_rule(data: Data, field: Field, key: str, tolerance: int) -> Iterator[Learned]:
    if holds := data.dialect.has_key(field.column, key):
        means = f"{field.name} has the key {key}"
        rule = EachRow(
            table=field.site.name, holds=holds, means=means, where=f"{field.ref} IS NOT NULL", tolerance=tolerance
        )
        yield Learned(rule, Aspect.DOMAIN, (field.name,), held_on(field.profile.filled), cure_only=True)


def _vectors(data: Data, field: Field) -> Iterator[Learned]:
    site, columns, vector = field.site, (field.name,), field.vector
    live = data.dialect.live_vector(field.column, vector)
    # A short run of bits can be all zeros by chance.
    if live and (vector.element != "bit" or vector.width >= _FEWEST_BITS):
        rule = EachRow(table=site.name, holds=live, means=f"{field.name} is a whole vector, not all zeros or NaN")
        faults = faults_of("zero-vectors", field, few_rows(field))
        yield Learned(rule, Aspect.PRESENCE, columns, "" if field.column.vector else held_on(site.rows), faults)
    value = site.dialect.comparable(field.column, field.ref)
    varies = f"count({field.ref}) <= 2 OR min({value}) <> max({value})"
    group = EachGroup(table=site.name, holds=varies, means=f"not every {field.name} is the same vector")
    yield Learned(group, Aspect.PRESENCE, columns, held_on(site.rows), cure_only=True)
