"""Learn how many rows a table has, in all and in each large group."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from math import ceil

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.batches import largest_group
from hypothesis_ddl.faults.incidents import after_first_page, faults_of
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.clocks import FEWEST_PERIODS, TableClock, clock_of
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import ENOUGH_ROWS, held_on
from hypothesis_ddl.learning.links import joins_from
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import DAY, Role, Unit
from hypothesis_ddl.rules import EachGroup, RowCount
from hypothesis_ddl.rules.base import WHOLE

_FEWEST_COUNTED = 4
_FEWEST_STUDIED, _FEWEST_IN_A_LIST = 30, 8
_KEPT = 6000
_KEPT_IF_PRUNED = 2500
"""The share of its rows, in basis points, that a table keeps: a small or a young one, and one that loses rows."""
_YEAR = 365 * DAY
_MOST_GROUPS = 30
_LONGEST_NAME = 60
_LARGE_GROUP = 20
_CHEAP_TO_SCAN = 200_000


def learn(data: Data, site: Site) -> Iterator[Learned]:
    clock = clock_of(data, site.name)
    kept = _kept(data, site, clock)
    emptied = faults_of("emptied", site) or faults_of("emptied-index", site)
    has_rows = "it has rows" if site.table.sliced else f"it has {site.rows:,}"
    # Of a slice, and of an index, only this much can be said.
    alone = site.table.sliced or not site.ordinary
    # A few rows cannot show that a queue drains, so there its name must do.
    if site.rows >= ENOUGH_ROWS or not words.is_a(site.name, words.TRANSIENT):
        yield Learned(RowCount(table=site.name, at_least=1), Aspect.VOLUME, (), has_rows, emptied, cure_only=not alone)
    if kept and not alone:
        grown = clock is not None and _only_grew(site, clock)
        yield floor_rule(data, site, site.rows, has_rows + ", and has only grown" * grown, kept)
        if not (clock and clock.every is not None) and not _loses_rows(site):
            yield from _groups(data, site)
        if clock and not _loses_rows(site):
            yield from _archive(data, site, clock)


def floor_rule(data: Data, site: Site, rows: int, evidence: str, kept: int = 0) -> Learned:
    """A floor under the row count, to two digits: the share `kept` of today's, or else all but the tolerance."""
    least = rows * (kept or WHOLE - data.tolerance) // WHOLE
    step = 10 ** max(len(str(least)) - 2, 0)
    floor = max(min(ceil(least / step) * step, rows), 2)
    page = min(floor // 2, 10 ** (len(str(floor // 2)) - 1) * 5)
    faults = faults_of("lost-rows", site, after_first_page(site, page)) + faults_of("emptied", site)
    return Learned(RowCount(table=site.name, at_least=floor), Aspect.VOLUME, (), evidence, faults)


def serial_of(site: Site) -> Field | None:
    """The table's numeric id, if it has one."""
    first = site.field(key.name) if (key := site.table.key_column) else next(iter(site.all_fields), None)
    return first if first and first.role is Role.KEY and first.profile.numeric and first.profile.unique else None


def _kept(data: Data, site: Site, clock: TableClock | None) -> int:
    """The share of its rows that the table should keep. 0 where normal use may empty it."""
    if site.rows < _FEWEST_COUNTED or _is_optional(data, site, clock):
        return 0
    if clock and _only_grew(site, clock):
        return WHOLE - data.tolerance
    if not _loses_rows(site):
        # A table that keeps only its last weeks shrinks in a quiet season.
        rolling = clock is not None and _span(clock) < _YEAR // 2
        return _KEPT if rolling or site.rows < ENOUGH_ROWS else WHOLE - data.tolerance
    # A queue holds only its last hours. A log that is pruned holds days.
    short_lived = clock is not None and _span(clock) < 2 * DAY
    return 0 if short_lived or site.rows < ENOUGH_ROWS else _KEPT_IF_PRUNED


def _is_optional(data: Data, site: Site, clock: TableClock | None) -> bool:
    """Whether it is small, and only some of its parents have rows in it."""
    joins = [join for join in joins_from(data, site.name) if join.parent.site is not site and not join.child.sparse]
    partial = bool(joins) and all(join.child.profile.distinct < join.parent.site.rows for join in joins)
    return partial and site.rows < ENOUGH_ROWS and not (clock and len(clock.days) >= FEWEST_PERIODS)


def _span(clock: TableClock) -> int:
    return clock.field.profile.oldest - max(clock.field.profile.newest, 0)


def _loses_rows(site: Site) -> bool:
    """Whether most of the ids that the database has handed out are gone."""
    key = serial_of(site)
    return key is not None and key.column.serial and (key.profile.high or 0) > 2 * site.rows


def _only_grew(site: Site, clock: TableClock) -> bool:
    """Whether four weeks show no deletion: its ids count its rows."""
    key = serial_of(site)
    if key is None or site.rows < ENOUGH_ROWS or _span(clock) < 2 * FEWEST_PERIODS * DAY:
        return False
    return (key.profile.high or 0) * 98 <= site.rows * 100


def group_columns(data: Data, site: Site) -> list[Field]:
    """The columns that divide the rows into a few groups which a spec may name. Each division counts once."""
    sample, divisions = data.sample(site.name), dict[tuple[int, ...], Field]()
    fields = [field for field in site.fields(Role.CHOICE, Role.TEXT, Role.LINK) if field.name in sample]
    for field in sorted(fields, key=lambda field: (field.profile.distinct, not field.profile.textual)):
        values = sample[field.name]
        numbers = {value: at for at, value in enumerate(dict.fromkeys(values))}
        if 1 < len(numbers) <= _MOST_GROUPS and len(numbers) * 5 <= len(values):
            divisions.setdefault(tuple(map(numbers.__getitem__, values)), field)
    return list(divisions.values())


def can_be_named(value: object) -> bool:
    """Whether a value that many rows share may stand in a spec. An address or a long text may be somebody's own."""
    if isinstance(value, bool) or not isinstance(value, str | int):
        return False
    text = str(value)
    return bool(text.strip()) and text.isprintable() and len(text) <= _LONGEST_NAME and "@" not in text


def _archive(data: Data, site: Site, clock: TableClock) -> Iterator[Learned]:
    """Learn that a table which keeps years of rows still has them. New rows cannot make up for a loss here."""
    stamp = clock.field.profile.stamp
    if not stamp or stamp.unit not in (Unit.ISO, Unit.NATIVE) or not clock.days:
        return
    if _span(clock) < 2 * _YEAR or not ENOUGH_ROWS <= site.rows <= _CHEAP_TO_SCAN:
        return
    until = date(1970, 1, 1) + timedelta(clock.days[-1])
    where = f"{clock.field.ref} < {data.dialect.literal(str(until))}"
    for (rows,) in data.ask(f"SELECT count(*) FROM {site.table.ref} WHERE {where}"):
        least = rows * 199 // 200
        means = f"the rows from before {until} are still there"
        rule = EachGroup(table=site.name, holds=f"count(*) >= {least}", means=means, where=where)
        faults = faults_of("lost-rows", site, after_first_page(site, rows * 9 // 10))
        yield Learned(rule, Aspect.VOLUME, (), f"it has {rows:,} of them", faults)


def _groups(data: Data, site: Site) -> Iterator[Learned]:
    """Learn that each large group keeps some rows."""
    if site.rows > _CHEAP_TO_SCAN:
        return
    for field in group_columns(data, site)[:2]:
        values = data.sample(site.name)[field.name]
        least = max(_LARGE_GROUP, len(values) // _MOST_GROUPS)
        large = sorted(str(value) for value, rows in Counter(values).items() if rows >= least and can_be_named(value))
        if large:
            rule = RowCount(table=site.name, at_least=1, per=field.name, each_of=tuple(large))
            faults = faults_of("lost-rows", site, largest_group(field))
            yield Learned(rule, Aspect.VOLUME, (field.name,), held_on(site.rows), faults, statistical=True)


def is_studied(site: Site) -> bool:
    """Whether it has the rows for guesses about all of them.

    A short list that was imported without a key is worth guarding. An application's own small tables are not.
    """
    return site.rows >= (_FEWEST_STUDIED if site.unique_keys else _FEWEST_IN_A_LIST)
