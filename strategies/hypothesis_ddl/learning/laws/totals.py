"""Laws that relate a row to aggregates of other rows: counters, totals and daily roll-ups."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.incidents import faults_of, few_rows
from hypothesis_ddl.faults.operators.plausible import HIGHEST
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.clocks import clock_of
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import held_on
from hypothesis_ddl.learning.laws.equations import Equations, spelled
from hypothesis_ddl.learning.laws.own import own_rows
from hypothesis_ddl.learning.laws.terms import Kind, Term, as_numbers, column_term, computed_term
from hypothesis_ddl.learning.links import joins_from, joins_to
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import DAY, UNLIKELY, Role
from hypothesis_ddl.rules import Total
from hypothesis_ddl.schema.model import Storage

_COMPARED_GROUPS = 2000
_COMPARED_DAYS = 45
_MOST_SUMMED = 30
_MOST_COMBINED = 5
"""So many columns are also multiplied, filtered by a state, averaged, and searched for their least and greatest."""
_MOST_STATES = 8
_LARGEST_SOURCE = 2_000_000
"""A total over more rows than this would make a check that takes seconds."""


@dataclass(frozen=True)
class _Match:
    """Which rows of another table belong to a row of this one."""

    outline: Total
    """The rule, but for its column and its aggregate."""
    own: tuple[str, ...]
    theirs: tuple[str, ...]
    """The expressions on either side that must be equal."""
    recent: str = ""
    """A condition that chooses the other table's rows to compare."""


def learn(data: Data, site: Site) -> Iterator[Learned]:
    waiting = [field for field in site.fields(Role.NUMBER, Role.FLAG) if field.profile.numeric]
    if not waiting:
        return
    for match in (*_over_links(data, site), *_over_days(data, site)):
        if not waiting:
            continue
        for learned in _totals(data, match, waiting):
            waiting = [field for field in waiting if field.name != learned.columns[0]]
            yield learned


def _over_links(data: Data, site: Site) -> Iterator[_Match]:
    """The table's children, those of a parent that it extends one to one, and tables whose triggers write to it."""
    pairs = [(join.parent, join.child) for join in joins_to(data, site.name)]
    for up in (join for join in joins_from(data, site.name) if join.one_to_one):
        siblings = [join for join in joins_to(data, up.parent.site.name) if join.parent is up.parent]
        pairs += [(up.child, join.child) for join in siblings]
    for trigger in (each for each in data.schema.triggers if each.writes_to(site.name)):
        source = data.site(trigger.table)
        own = [field for field in site.all_fields if field.constrained_unique and field.name in trigger.sql]
        pairs += [(key, link) for key in own for name in trigger.columns if (link := source.field(name))]
    for key, link in pairs:
        if link.site is not site and link.site.rows <= _LARGEST_SOURCE and _may_feed(site, link):
            outline = Total(table=site.name, column="", equals="", other=link.site.name)
            yield _Match(replace(outline, by=(key.name,), keys=(link.name,)), (key.ref,), (link.ref,))


def _may_feed(site: Site, link: Field) -> bool:
    """Whether the table may keep a total of the link's rows. Where each group has one row, values cannot show that."""
    if not link.profile.unique:
        return True
    source = link.site
    return any(_is_written_by_trigger(each, source) or _is_named_as_count(each, source) for each in site.fields())


def _over_days(data: Data, site: Site) -> Iterator[_Match]:
    """The larger tables that this one may be a daily roll-up of, perhaps by further columns that both have."""
    clock = clock_of(data, site.name)
    if not clock or not clock.days or not clock.field.profile.stamp or clock.field.profile.stamp.has_time:
        return
    key = next((key.columns for key in site.profile.keys if clock.name in key.columns), None)
    by = tuple(name for name in key or (f.name for f in site.fields(Role.LINK, Role.CHOICE)) if name != clock.name)
    names = [data.dialect.identifier(name) for name in by]
    for table in data.schema.tables:
        if table.storage is not Storage.ORDINARY or table.partition_of or not all(map(table.column, by)):
            continue
        other = clock_of(data, table.name) if data.site(table.name).rows > site.rows else None
        if not other or not other.days:
            continue
        outline = Total(table=site.name, column="", equals="", other=table.name, by=by, keys=by)
        outline = replace(outline, clock=clock.name, unit=clock.unit, other_clock=other.name, other_unit=other.unit)
        here, there = clock.timeline(data, DAY), other.timeline(data, DAY)
        today = there.batch_at(there.newest)
        whole_days = f"{there.batch} > {today} - {_COMPARED_DAYS} AND {there.batch} < {today}"
        recent = f"{there.since(f'({today} - {_COMPARED_DAYS + 1}) * {DAY}')} AND {whole_days}"
        yield _Match(outline, (here.batch, *names), (there.batch, *names), recent)


def _aggregates(data: Data, source: Site) -> list[str]:
    """The aggregates of the source's rows to try, the plainest first."""
    terms, dialect = data.once(own_rows, source.name).terms, data.dialect
    numbers = [term.sql for term in terms if term.kind is Kind.NUMBER][:_MOST_SUMMED]
    few = [term.sql for term in terms if term.kind is Kind.NUMBER and not term.is_state][:_MOST_COMBINED]
    choices = [term for term in terms if term.kind is Kind.CODE and term.is_state]
    conditions = [term.is_among([choice]) for term in choices for choice in term.choices][:_MOST_STATES]
    found = ["count(*)", *(f"sum({number})" for number in numbers)]
    found += [f"sum(1e0 * {one} * {other})" for one, other in combinations(numbers[: _MOST_COMBINED + 3], 2)]
    found += [dialect.count_where(condition) for condition in conditions]
    found += [dialect.aggregate_where("sum", number, condition) for number in few for condition in conditions]
    return found + [f"{function}({number})" for function in ("max", "min", "avg") for number in few]


def _widened(data: Data, match: _Match, fields: Sequence[Field]) -> tuple[list[Term], list[Term]]:
    """The fields of the rows that have partners, and the aggregates of those partners."""
    site, source = fields[0].site, data.site(match.outline.other)
    aggregates, keys = _aggregates(data, source), range(len(match.own))
    here = [*(f"{match.own[at]} AS key_{at}" for at in keys), *(f"{f.ref} AS kept_{n}" for n, f in enumerate(fields))]
    rows = f"(SELECT {', '.join(here)} FROM {data.profiler.newest_rows(site.name, _COMPARED_GROUPS)})"
    chosen = match.recent or data.dialect.these_rows(match.theirs[0], f"SELECT key_0 FROM {rows} AS chosen")
    there = [
        *(f"{match.theirs[at]} AS key_{at}" for at in keys),
        *(f"{a} AS due_{n}" for n, a in enumerate(aggregates)),
    ]
    positions = ", ".join(str(at + 1) for at in keys)
    groups = f"(SELECT {', '.join(there)} FROM {source.table.ref} WHERE {chosen} GROUP BY {positions})"
    same = " AND ".join(f"here.key_{at} = there.key_{at}" for at in keys)
    figures = [*(f"kept_{n}" for n in range(len(fields))), *(f"due_{n}" for n in range(len(aggregates)))]
    answer = data.ask(f"SELECT {', '.join(figures)} FROM {rows} AS here JOIN {groups} AS there ON {same}")
    columns = list(zip(*answer, strict=True))
    kept = [column_term(field, cells) for field, cells in zip(fields, columns, strict=False)]
    due = [
        computed_term(sql, sql, np.nan_to_num(as_numbers(cells)), own=False)
        for sql, cells in zip(aggregates, columns[len(fields) :], strict=False)
    ]
    return kept, due


def _totals(data: Data, match: _Match, fields: Sequence[Field]) -> Iterator[Learned]:
    kept, due = _widened(data, match, fields)
    if not kept:
        return
    # Where each group has one row, a column is a copy and no total.
    grouped = bool((due[0].numbers > 1).any())
    source, rest = data.site(match.outline.other), []
    for term in kept:
        assert term.field is not None
        same = next((each for each in due if _are_equal(term, each)), None)
        if same is None:
            rest.append(term)
            continue
        varied = grouped and len(term.numbers) >= UNLIKELY and len(term.choices) > 2
        backed = varied or _is_written_by_trigger(term.field, source)
        if backed or (same is due[0] and _is_named_as_count(term.field, source)):
            rule = replace(match.outline, column=term.name, equals=same.sql)
            yield from _learned(data, match, rule, term, cure_only=not backed)
    given = data.once(own_rows, fields[0].site.name).given
    rest = [term for term in rest if term.name not in given]
    if not grouped or not rest:
        return
    # With few rows, the plainest aggregates must do.
    for equation in Equations([*due[: len(rest[0].numbers) // 4], *rest], 0, products=False).found:
        theirs = [(factor, part.sql) for factor, part in equation.parts if not part.own]
        mine = [(factor, part.sql) for factor, part in equation.parts if part.own]
        if equation.target.own and theirs:
            rule = replace(match.outline, column=equation.target.name, equals=spelled(theirs))
            rule = replace(rule, plus=spelled(mine, equation.constant), margin=max(equation.margin, rule.margin))
            yield from _learned(data, match, rule, equation.target)


def _are_equal(kept: Term, due: Term) -> bool:
    return bool(np.allclose(np.nan_to_num(kept.numbers), due.numbers, rtol=1e-9, atol=Total.margin))


def _learned(data: Data, match: _Match, rule: Total, column: Term, *, cure_only: bool = False) -> Iterator[Learned]:
    field = column.field
    assert field is not None
    if not data.holds(rule):
        return
    clock = clock_of(data, field.site.name) if rule.clock else None
    complete = f"{match.own[0]} < {clock.timeline(data, DAY).batch_at(data.dialect.now)}" if clock else ""
    faults = faults_of("misplaced-values", field, few_rows(field, complete), HIGHEST)
    faults = faults or faults_of("high-values", field, few_rows(field, complete))
    yield Learned(rule, Aspect.SYNC, (field.name,), held_on(len(column.numbers), "groups"), faults, cure_only)


def _is_written_by_trigger(field: Field, source: Site) -> bool:
    writes = (write for trigger in source.schema.triggers_on(source.name) for write in trigger.writes)
    return any(write.table == field.site.name and field.name in write.columns for write in writes)


def _is_named_as_count(field: Field, source: Site) -> bool:
    """Whether its name says that it counts the source's rows, as `comment_count` does for `comments`."""
    rest = [word for word in words.stems(field.name) if word not in words.COUNTS]
    return words.says(field.name, words.COUNTS) and rest == list(words.stems(source.name)[-1:])
