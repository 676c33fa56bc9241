"""Rules that values or rows do not repeat."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import prod
from statistics import median

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.incidents import (
    FEW,
    faults_of,
    few_rows,
    newest_rows,
)
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.clocks import FEWEST_PERIODS, clock_of, unit_of, window
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import ENOUGH_ROWS, STRAYS, held_on
from hypothesis_ddl.learning.exceptions import confirmed
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import DAY, HOUR, Key, Role
from hypothesis_ddl.profile.stamps import all_seconds_of
from hypothesis_ddl.profile.words import is_a, says
from hypothesis_ddl.rules import Unique

_LONG_TEXT = 40
_FEW_A_DAY = 10
_COMPARED_COLUMNS = 6


def learn(data: Data, site: Site) -> Iterator[Learned]:
    for at, key in enumerate(site.profile.keys):
        fields = [field for name in key.columns if (field := site.field(name))]
        if len(fields) < len(key.columns):
            continue
        if not key.declared:
            yield from _guessed_key(data, key, fields, is_first=at == 0)
        if len(fields) == 1:
            yield from key_rules(data, fields[0])
    # A second load gives its rows new numbers, and new ids in a primary key. Any other key shows it.
    natural = [key for key in site.profile.keys if not _is_surrogate(site, key)]
    yield from _copies(data, site, cure_only=bool(natural))
    yield from _long_texts(data, site)


def key_rules(data: Data, field: Field) -> Iterator[Learned]:
    """The cures that the field is unique: as it is, and also ignoring padding or letter case."""
    site, columns = field.site, (field.name,)
    rule = Unique(table=site.name, columns=columns, **window(data, site, guess=False))
    yield Learned(rule, Aspect.UNIQUENESS, columns, "" if field.constrained_unique else held_on(site.rows), (), True)
    if field.profile.textual and not field.profile.stamp:
        ignoring = "padding" if is_a(field.name, words.CASED) and not field.column.collation else "case"
        rule = Unique(table=site.name, columns=columns, ignoring=ignoring)
        yield Learned(rule, Aspect.UNIQUENESS, columns, held_on(site.rows), cure_only=True)


def _is_surrogate(site: Site, key: Key) -> bool:
    field = site.field(key.columns[0])
    if len(key.columns) > 1 or field is None or field.profile.stamp:
        return False
    return field.profile.numeric or key.columns == site.table.primary_key


def _guessed_key(data: Data, key: Key, fields: list[Field], *, is_first: bool) -> Iterator[Learned]:
    site = fields[0].site
    # A code that has not repeated yet may do so by chance, unless it is all that tells the rows apart.
    by_chance = len(fields) == 1 and not is_first and not fields[0].profile.stamp
    # Nor need a customer who has never come twice on a day stay away for ever.
    by_chance |= any(field.profile.stamp for field in fields) and _is_sparse(data, fields)
    strays = max(STRAYS * by_chance, _rows_of_an_hour(data, fields))
    timed = site.clock in fields
    rule = Unique(table=site.name, columns=key.columns, strays=strays, **window(data, site, guess=timed))
    if not (checked := confirmed(data, rule, key.repeats)):
        return
    rows = few_rows(site, fields[0].has_value, rows=FEW + checked.strays - key.repeats if strays > STRAYS else FEW)
    faults = faults_of("repeated-rows", site, rows)
    # Each key has a fault of its own too, since one that repeats whole rows breaks them all.
    faults += faults_of("constant-values", fields[-1], few_rows(fields[-1], rows=FEW + strays + 1))
    evidence = held_on(site.rows, but=key.repeats)
    yield Learned(checked, Aspect.UNIQUENESS, key.columns, evidence, faults, first_fault_only=True)


def _is_sparse(data: Data, fields: list[Field]) -> bool:
    """Whether most combinations of the fields' values do not occur."""
    sample = data.sample(fields[0].site.name)
    return 2 * len(sample[fields[0].name]) < prod(len(set(sample[field.name])) for field in fields)


def _rows_of_an_hour(data: Data, fields: list[Field]) -> int:
    """How many rows repeat a key with a local time in it when the clocks go back. 0 for any other key."""
    for field in fields:
        stamp = field.profile.stamp
        if stamp and stamp.has_time and not field.profile.numeric and not stamp.names_utc:
            moments = all_seconds_of(data.sample(field.site.name)[field.name], stamp)
            hours = Counter(moment // HOUR for moment in moments if moment is not None)
            if len(hours) > 12 * len({hour // 24 for hour in hours}):
                return max(hours.values())
    return 0


def _copies(data: Data, site: Site, *, cure_only: bool) -> Iterator[Learned]:
    """Learn that few rows repeat another's content. Ids and load times are left out, as a second load renews them."""
    sample, clock = data.sample(site.name), clock_of(data, site.name)
    ids = {*site.table.primary_key, *(key.columns[0] for key in site.profile.keys if _is_surrogate(site, key))}
    content = [field for field in site.fields() if field.name in sample and field.name not in ids]
    content = [field for field in content if not says(field.name, words.LOADED | words.UPDATED)]
    content.sort(key=lambda field: (field.sparse, field.role is Role.OTHER, -field.profile.distinct))
    names = tuple(field.name for field in content[:_COMPARED_COLUMNS])
    rows = list(zip(*(sample[name] for name in names), strict=True))
    if len(names) < 2 or len(set(rows)) * 100 < len(rows) * 97:
        return
    rule = Unique(table=site.name, columns=names, tolerance=data.tolerance, strays=1)
    if clock and clock.days and site.rows >= ENOUGH_ROWS and (clock.every or len(clock.days) >= FEWEST_PERIODS):
        # Where rows come a few at a time, one form that is sent twice is already a large share.
        strays = 1 if len(set(rows)) == len(rows) and len(rows) < _FEW_A_DAY * len(clock.days) else STRAYS
        rule = replace(rule, strays=strays, clock=clock.name, unit=clock.unit, last=max(DAY, clock.every or 0))
        faults = faults_of("repeated-rows", site, newest_rows(site))
    else:
        # Nothing but a key would stop a table without a clock from being loaded whole once more.
        cure_only = cure_only or bool(site.profile.keys) or site.rows < ENOUGH_ROWS
        faults = faults_of("repeated-rows", site)
    evidence = held_on(len(rows), "of the newest rows" if len(rows) < site.rows else "rows")
    yield Learned(rule, Aspect.UNIQUENESS, names, evidence, () if cure_only else faults, cure_only, statistical=True)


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
