"""Rules that values or rows do not repeat."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.incidents import (
    faults_of,
    few_rows,
    newest_rows,
)
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.clocks import clock_of, unit_of, window
from hypothesis_ddl.learning.data import Data, Learned, sampled
from hypothesis_ddl.learning.evidence import ENOUGH_ROWS, STRAYS, held_on, is_keyed
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import DAY, Role
from hypothesis_ddl.profile.words import is_a, says, stems, vocabulary
from hypothesis_ddl.rules import Unique

_LONG_TEXT = 40
_COMPARED_COLUMNS = 6


def learn(data: Data, site: Site) -> Iterator[Learned]:
    natural = False
    for field in site.all_fields:
        if (scope := _key_scope(field)) is not None:
            natural |= not field.constrained_unique and site.rows >= ENOUGH_ROWS
            yield from key_rules(data, field, scope)
    grid = [] if natural or site.unique_keys else list(_grid(data, site))
    yield from grid
    yield from _copies(
        data, site, cure_only=natural or bool(grid) or any(key != site.table.primary_key for key in site.unique_keys)
    )
    yield from _long_texts(data, site)


def key_rules(data: Data, field: Field, scope: list[str]) -> Iterator[Learned]:
    """The rules that the field is unique together with `scope`: as it is, and also ignoring padding or letter case."""
    site, columns = field.site, (field.name, *scope)
    evidence = "" if field.constrained_unique else held_on(site.rows)
    backed = bool(evidence) and site.rows >= ENOUGH_ROWS
    faults = faults_of("repeated-rows", site, few_rows(site)) if backed else ()
    rule = Unique(table=site.name, columns=columns, **window(data, site, guess=False))
    yield Learned(rule, Aspect.UNIQUENESS, columns, evidence, faults, cure_only=not backed)
    if field.profile.textual:
        ignoring = "padding" if is_a(field.name, words.CASED) and not field.column.collation else "case"
        rule = Unique(table=site.name, columns=columns, ignoring=ignoring)
        yield Learned(rule, Aspect.UNIQUENESS, columns, held_on(site.rows), cure_only=True)


def _key_scope(field: Field) -> list[str] | None:
    """The other columns within which the field is a key, as an external id is within its source. None for no key."""
    site, named = field.site, stems(field.name)
    if any(index.where and field.name in index.columns for index in site.schema.indexes_on(site.name)):
        return None
    if field.constrained_unique:
        return []
    if is_keyed(field) or not (field.profile.unique and field.profile.filled and named):
        return None
    if not site.table.primary_key and field is site.all_fields[0] and is_a(field.name, words.IDS):
        return []
    if field.role not in (Role.KEY, Role.TEXT) or is_a(site.name, words.PRUNED):
        return None
    own = is_a(field.name, words.IDS) and (says(field.name, words.ELSEWHERE) or is_a(site.name, vocabulary(named[0])))
    if own or words.is_uuid(field.name) or (is_a(field.name, words.LOGINS) and is_a(site.name, words.PEOPLE)):
        return [other.name for other in site.all_fields if other is not field and says(other.name, words.SCOPES)]
    return None


def _grid(data: Data, site: Site) -> Iterator[Learned]:
    """Learn that there is one row for each thing and time. Most pairs must occur, or chance would explain it."""
    clock, sample = clock_of(data, site.name), data.sample(site.name)
    for field in site.fields(Role.LINK, Role.CHOICE, Role.KEY) if clock and site.rows >= ENOUGH_ROWS else ():
        assert clock is not None
        things, times = sample.get(field.name, []), sample.get(clock.name, [])
        cells = len(set(zip(things, times, strict=False)))
        if 1 < len(set(things)) < cells == len(things) and cells * 2 >= len(set(things)) * len(set(times)):
            key = (field.name, clock.name)
            rule = Unique(table=site.name, columns=key, **window(data, site, guess=True))
            yield Learned(
                rule, Aspect.UNIQUENESS, key, held_on(site.rows), faults_of("repeated-rows", site, few_rows(site))
            )
            return


def _copies(data: Data, site: Site, *, cure_only: bool) -> Iterator[Learned]:
    """Learn that few rows repeat another's content. Ids and load times are left out, as a second load renews them."""
    sample, clock, key = data.sample(site.name), clock_of(data, site.name), site.table.primary_key
    content = [f for f in sampled(site) if f.name not in key and not says(f.name, words.LOADED | words.UPDATED)]
    content.sort(key=lambda field: (field.sparse, -len(set(sample[field.name]))))
    names = tuple(field.name for field in content[:_COMPARED_COLUMNS])
    rows = list(zip(*(sample[name] for name in names), strict=True))
    if len(names) < 2 or len(set(rows)) * 100 < len(rows) * 99:
        return
    rule = Unique(table=site.name, columns=names, tolerance=data.tolerance, strays=1)
    if site.rows < ENOUGH_ROWS or not clock or clock.every is None or not clock.days:
        yield Learned(rule, Aspect.UNIQUENESS, names, held_on(site.rows), cure_only=True)
        return
    last = max(DAY, clock.every)
    rule = replace(rule, strays=STRAYS, clock=clock.name, unit=clock.unit, last=last)
    faults = faults_of("repeated-rows", site, newest_rows(site))
    cure_only = cure_only or clock.name in key
    evidence = held_on(len(rows), "of the newest rows")
    yield Learned(rule, Aspect.UNIQUENESS, names, evidence, () if cure_only else faults, cure_only)


def _long_texts(data: Data, site: Site) -> Iterator[Learned]:
    """Learn that long texts stay all different, which a marker such as `unchanged` in place of them would break."""
    clock = clock_of(data, site.name)
    changed = (field for field in site.fields(Role.TIME) if says(field.name, words.UPDATED) and not field.sparse)
    stamp = next(changed, clock.field if clock and clock.days else None)
    for field in site.fields(Role.TEXT, Role.KEY):
        lengths = [len(value) for value in field.profile.sample if isinstance(value, str)]
        if not lengths or not field.profile.unique or field.constrained_unique or field.profile.filled < ENOUGH_ROWS:
            continue
        evidence, columns = held_on(field.profile.filled), (field.name,)
        if stamp and median(lengths) >= _LONG_TEXT and field.profile.filled >= 10 * ENOUGH_ROWS:
            unit = unit_of(stamp)
            rule = Unique(
                table=site.name, columns=columns, tolerance=100, strays=STRAYS, clock=stamp.name, unit=unit, last=DAY
            )
            faults = faults_of("constant-values", field, newest_rows(site))
            yield Learned(rule, Aspect.UNIQUENESS, columns, evidence, faults, statistical=True)
        rule = Unique(table=site.name, columns=columns, tolerance=data.tolerance, strays=STRAYS)
        yield Learned(rule, Aspect.UNIQUENESS, columns, evidence, cure_only=True)
