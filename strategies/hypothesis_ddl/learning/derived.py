"""Rules that keep derived data in step with its source: counters, totals, roll-ups, search indexes and vectors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.incidents import (
    faults_of,
    few_rows,
)
from hypothesis_ddl.faults.operators.plausible import HIGHEST
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.clocks import clock_of
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import MARGIN, held_on
from hypothesis_ddl.learning.links import joins_from, joins_to
from hypothesis_ddl.learning.rows import numbers
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import DAY, Role
from hypothesis_ddl.profile.relations import Pairing, pairings
from hypothesis_ddl.profile.words import is_a, is_state, says, stems
from hypothesis_ddl.rules import EachGroup, FoundIn, Total
from hypothesis_ddl.rules.base import in_words
from hypothesis_ddl.schema.model import Storage, Table

_FEWEST_GROUPS = 20
_COMPARED_GROUPS = 2000
_MOST_FACTORS = 4
_LARGEST_SOURCE = 2_000_000
"""A total over more rows than this would make a check that takes seconds."""


def learn_totals(data: Data, site: Site) -> Iterator[Learned]:
    found: set[str] = set()
    for outline, own, theirs in (*_over_links(data, site), *_over_days(data, site)):
        source = data.site(outline.other)
        kept = [
            field for field in site.fields(Role.NUMBER, Role.FLAG) if field.profile.numeric and field.name not in found
        ]
        for learned in _matches(data, outline, kept, source, own, theirs) if kept else ():
            found.update(learned.columns)
            yield learned


Match = tuple[Total, list[str], list[str]]
"""A `total` rule without its column and aggregate, and the expressions on either side by which rows match."""


def _over_links(data: Data, site: Site) -> Iterator[Match]:
    """The rows that a column may sum up by a link.

    They are the table's children, the children of a parent that it extends one to one, and the rows of tables whose
    triggers write to it.
    """
    pairs = [(join.parent, join.child) for join in joins_to(data, site.name)]
    for up in (join for join in joins_from(data, site.name) if join.one_to_one):
        pairs += [
            (up.child, join.child) for join in joins_to(data, up.parent.site.name) if join.parent.name == up.parent.name
        ]
    for trigger in (each for each in data.schema.triggers if each.writes_to(site.name)):
        source = data.site(trigger.table)
        own = [field for field in site.all_fields if field.constrained_unique and field.name in trigger.sql]
        pairs += [(key, link) for key in own for name in trigger.columns if (link := source.field(name))]
    for own_key, key in pairs:
        if key.site.name != site.name and key.site.rows <= _LARGEST_SOURCE:
            outline = Total(
                table=site.name, column="", equals="", other=key.site.name, by=(own_key.name,), keys=(key.name,)
            )
            yield outline, [own_key.ref], [key.ref]


def _over_days(data: Data, site: Site) -> Iterator[Match]:
    """The larger tables that this one may be a daily roll-up of, perhaps by further columns that both have."""
    clock = clock_of(data, site.name)
    if not clock or not clock.days or not clock.field.profile.stamp or clock.field.profile.stamp.has_time:
        return
    key = next((key.columns for key in site.table.unique_keys if clock.name in key.columns), None)
    by = tuple(name for name in key or (f.name for f in site.fields(Role.LINK, Role.CHOICE)) if name != clock.name)
    for table in data.schema.tables:
        if (
            table.storage is Storage.ORDINARY
            and table is not site.table
            and not table.partition_of
            and all(map(table.column, by))
        ):
            source = data.site(table.name)
            if source.rows > site.rows and (other := clock_of(data, table.name)) and other.days:
                outline = Total(table=site.name, column="", equals="", other=table.name, by=by, keys=by)
                outline = replace(
                    outline, clock=clock.name, unit=clock.unit, other_clock=other.name, other_unit=other.unit
                )
                names = [data.dialect.identifier(name) for name in by]
                yield outline, [clock.timeline(data, DAY).batch, *names], [other.timeline(data, DAY).batch, *names]


def _matches(
    data: Data, outline: Total, kept: Sequence[Field], source: Site, own: list[str], theirs: list[str]
) -> Iterator[Learned]:
    """Learn, for each of the `kept` columns, the aggregate of the source's rows that it equals."""
    site, terms = kept[0].site, numbers(data, source)
    aggregates = ["count(*)", *(f"sum({term.ref})" for term in terms)]
    aggregates += [f"sum(1.0 * {one.ref} * {other.ref})" for one, other in combinations(terms[:_MOST_FACTORS], 2)]
    keys = range(len(own))
    here = ", ".join(
        [*(f"{own[at]} AS key_{at}" for at in keys), *(f"{f.ref} AS kept_{at}" for at, f in enumerate(kept))]
    )
    there = ", ".join(
        [*(f"{theirs[at]} AS key_{at}" for at in keys), *(f"{a} AS due_{at}" for at, a in enumerate(aggregates))]
    )
    recent = ""
    if outline.clock and (other := clock_of(data, source.name)):
        timeline = other.timeline(data, DAY)
        recent = f" WHERE {timeline.since(f'({timeline.batch_at(timeline.newest)} - {_FEWEST_GROUPS + 1}) * {DAY}')}"
        recent += f" AND {timeline.batch} < {timeline.batch_at(timeline.newest)}"
    groups = (
        f"(SELECT {there} FROM {source.table.ref}{recent} GROUP BY {', '.join(str(at + 1) for at in keys)}) AS there"
    )
    same = " AND ".join(f"here.key_{at} = there.key_{at}" for at in keys)
    figures = [*(f"kept_{at}" for at in range(len(kept))), *(f"due_{at}" for at in range(len(aggregates)))]
    joined = f"(SELECT {here} FROM {site.table.ref}) AS here JOIN {groups} ON {same}"
    rows = data.ask(f"SELECT {', '.join(figures)} FROM {joined} LIMIT {_COMPARED_GROUPS}")
    for at, field in enumerate(kept if rows else ()):
        for aggregate, equals in enumerate(aggregates, len(kept)):
            pairs = [(row[at] or 0, row[aggregate] or 0) for row in rows]
            # Where each group has one row, the column is a copy and no total.
            varied = len(rows) >= _FEWEST_GROUPS and len(set(pairs)) > 2 and any(row[len(kept)] > 1 for row in rows)
            backed = varied or _written_by_trigger(field, source)
            rule = replace(outline, column=field.name, equals=equals.replace("1.0 * ", ""))
            if _same(pairs) and (backed or (equals == "count(*)" and _counts(field, source))) and data.holds(rule):
                clock = clock_of(data, site.name) if outline.clock else None
                complete = f"{own[0]} < {clock.timeline(data, DAY).batch_at(data.dialect.now)}" if clock else ""
                faults = faults_of("misplaced-values", field, few_rows(field, complete), HIGHEST)
                yield Learned(rule, Aspect.SYNC, (field.name,), held_on(len(rows), "groups"), faults, not backed)
                break


def _same(pairs: Sequence[tuple[Any, Any]]) -> bool:
    return all(isinstance(kept, int | float) and abs(kept - due) <= MARGIN + abs(due) / 1e9 for kept, due in pairs)


def _written_by_trigger(field: Field, source: Site) -> bool:
    writes = (write for trigger in source.schema.triggers_on(source.name) for write in trigger.writes)
    return any(write.table == field.site.name and field.name in write.columns for write in writes)


def _counts(field: Field, source: Site) -> bool:
    """Whether its name says that it counts the source's rows, as `comment_count` does for `comments`."""
    rest = [word for word in stems(field.name) if word not in words.COUNTS]
    return says(field.name, words.COUNTS) and rest == list(stems(source.name)[-1:])


def learn_entries(data: Data, site: Site) -> Iterator[Learned]:
    for pair in pairings(data.schema, site.table, data.derivations):
        yield from _entries(data, site, pair)


def _may_lag(data: Data, pair: Pairing) -> bool:
    """Whether a row may rightly lack its entry: a trigger is conditional, or a queue or column says that some wait."""
    if pair.triggers:
        return any(trigger.conditional for trigger in pair.triggers if "INSERT" in trigger.events)
    queued = any(is_a(table.name, words.QUEUES) for table in data.schema.tables)
    return queued or any(is_state(column.name) or says(column.name, words.PROGRESS) for column in pair.source.columns)


def _name(table: Table, ref: str) -> str:
    return next((column.name for column in table.columns if column.ref == ref), ref)


def _entries(data: Data, site: Site, pair: Pairing) -> Iterator[Learned]:
    """Learn that each row has its entry, and each entry its row.

    Where entries may lag, only that most rows have one.
    """
    dialect, table, source = data.dialect, site.table, data.site(pair.source.name)
    holder, key = dialect.entries(table, _name(table, pair.key))
    source_key, lags = _name(source.table, pair.source_key), _may_lag(data, pair)
    evidence = "" if pair.triggers or table.content == source.name else held_on(source.rows)
    emptied = faults_of("emptied-index", site)
    rule = FoundIn(table=source.name, columns=(source_key,), other=holder, keys=(key,))
    rule = replace(rule, tolerance=data.tolerance, strays=1) if lags else rule
    yield Learned(rule, Aspect.SYNC, (), held_on(source.rows) if lags else evidence, emptied)
    orphaned = faults_of("orphaned-entries", site, few_rows(source))
    rule = FoundIn(table=holder, columns=(key,), other=source.name, keys=(source_key,))
    yield Learned(rule, Aspect.SYNC, (), evidence, () if pair.triggers else orphaned, cure_only=bool(pair.triggers))
    shared = filter(None, (source.table.column(each.name) for each in table.columns if each.ref != pair.key))
    columns = list(shared) if table.storage is Storage.SEARCH and not lags else []
    tests = (dialect.has_words(table, pair.key, source.table, pair.source_key, column) for column in columns)
    if holds := " AND ".join(filter(None, tests)):
        means = f"{site.name} has the present {in_words(column.name for column in columns)}"
        yield Learned(EachGroup(table=source.name, holds=holds, means=means), Aspect.SYNC, (), evidence, cure_only=True)
