"""Rules across a link: that parent and child are both there, and that they agree."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import copysign, exp, log10
from typing import Any

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.incidents import (
    children_of_newest,
    faults_of,
    few_rows,
    parent_of_newest,
)
from hypothesis_ddl.faults.operators.plausible import HIGHEST
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.clocks import window
from hypothesis_ddl.learning.data import Data, Learned, sampled, sampled_value
from hypothesis_ddl.learning.evidence import ENOUGH_ROWS, MARGIN, STRAYS, held_on, is_keyed
from hypothesis_ddl.learning.links import Join, joins_from, joins_to
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import UNLIKELY, Link, Role
from hypothesis_ddl.profile.profiling import MOST_CHOICES
from hypothesis_ddl.profile.words import is_a, is_state, says, stems
from hypothesis_ddl.rules import Agrees, FoundIn

_FEWEST_PAIRS = 50
Columns = dict[str, list[Any]]


def learn(data: Data, site: Site) -> Iterator[Learned]:
    for link in data.profiler.links_from(site.name):
        yield from _parent_exists(data, site, link)
    for join in joins_to(data, site.name):
        yield from _child_exists(data, join)
    for join in joins_from(data, site.name):
        if join.child.profile.filled >= _FEWEST_PAIRS and join.parent.site is not site and not _is_mirrored(data, join):
            own, theirs = _pairs(data, join)
            for find in (_equal, _proportional, _exclusive):
                yield from find(data, join, own, theirs) if len(next(iter(own.values()), ())) >= _FEWEST_PAIRS else ()


def _parent_exists(data: Data, site: Site, link: Link) -> Iterator[Learned]:
    """Learn that every row has its parent, whether or not a foreign key says so."""
    declared = link.declared
    recent = window(data, site, guess=not declared)
    rule = FoundIn(table=site.name, columns=link.columns, other=link.parent, keys=link.parent_columns, **recent)
    field = site.field(link.columns[-1])
    faults = faults_of("deleted-parents", field, parent_of_newest(site, link)) if field else ()
    enforced = declared and site.dialect.enforces_keys
    evidence = "" if declared else held_on(site.rows)
    yield Learned(rule, Aspect.REFERENCES, link.columns, evidence, () if enforced else faults, enforced, not declared)


def _is_mirrored(data: Data, join: Join) -> bool:
    """Whether the parent links back by the same columns and comes later in the schema. It then gets the rules."""
    back = any(
        (other.child.name, other.parent.name, other.parent.site.name)
        == (join.parent.name, join.child.name, join.child.site.name)
        for other in joins_from(data, join.parent.site.name)
    )
    names = [table.name for table in data.schema.tables]
    return back and names.index(join.child.site.name) < names.index(join.parent.site.name)


def _child_exists(data: Data, join: Join) -> Iterator[Learned]:
    """Learn that every parent has a child, where children are so few that chance would have left many without one."""
    parent, child = join.parent.site, join.child.site
    if parent is child or parent.rows < ENOUGH_ROWS or is_a(child.name, words.TRANSIENT | words.PRUNED):
        return
    if any(each.child is join.parent and each.parent is join.child for each in joins_from(data, parent.name)):
        return
    rule = FoundIn(table=parent.name, columns=(join.parent.name,), other=child.name, keys=(join.child.name,))
    recent, evidence = window(data, parent, guess=True), held_on(parent.rows)
    if not data.holds(replace(rule, **recent)):
        return
    if parent.rows * exp(-join.child.profile.filled / parent.rows) * 2 >= UNLIKELY:
        faults = faults_of("lost-rows", child, children_of_newest(join.parent, join.child))
        yield Learned(replace(rule, strays=STRAYS, **recent), Aspect.VOLUME, (), evidence, faults, statistical=True)
    yield Learned(replace(rule, tolerance=5000), Aspect.VOLUME, (), evidence, cure_only=True)


def _pairs(data: Data, join: Join) -> tuple[Columns, Columns]:
    """The sampled columns of the child's last rows, and of each one's parent."""
    own, theirs = sampled(join.child.site), sampled(join.parent.site)
    values = [*(sampled_value(each, "this.") for each in own), *(sampled_value(each, "other.") for each in theirs)]
    joined = f"{join.parent.site.table.ref} AS other ON other.{join.parent.ref} = this.{join.child.ref}"
    newest = data.profiler.newest_rows(join.child.site.name)
    rows = data.ask(f"SELECT {', '.join(values)} FROM (SELECT * FROM {newest}) AS this JOIN {joined}")
    columns = list(map(list, zip(*rows, strict=True)))
    return (
        {field.name: column for field, column in zip(own, columns, strict=False)},
        {field.name: column for field, column in zip(theirs, columns[len(own) :], strict=False)},
    )


def _agrees(
    data: Data,
    join: Join,
    field: Field,
    holds: str,
    faults: tuple[Fault, ...],
    means: str = "",
    *,
    statistical: bool = False,
) -> Learned:
    site = join.child.site
    rule = Agrees(
        table=site.name,
        columns=(join.child.name,),
        other=join.parent.site.name,
        keys=(join.parent.name,),
        holds=holds,
        means=means,
        **window(data, site, guess=True),
    )
    return Learned(
        rule, Aspect.REFERENCES, (field.name,), held_on(join.child.profile.filled), faults, statistical=statistical
    )


def _candidates(join: Join, own: Columns, theirs: Columns) -> Iterator[tuple[Field, Field, list[tuple[Any, Any]]]]:
    """Each pair of columns besides the link, with the values of the rows that have both."""
    for mine in (field for field in sampled(join.child.site) if field.name != join.child.name):
        for other in (field for field in sampled(join.parent.site) if field.name != join.parent.name):
            if mine.profile.numeric == other.profile.numeric and set(stems(mine.name)) & set(stems(other.name)):
                pairs = zip(own[mine.name], theirs[other.name], strict=True)
                yield mine, other, [pair for pair in pairs if None not in pair]


def _equal(data: Data, join: Join, own: Columns, theirs: Columns) -> Iterator[Learned]:
    """Learn that a child has its parent's tenant or revision. An only child may equal its parent in any column."""
    for mine, other, pairs in _candidates(join, own, theirs):
        inherited = stems(mine.name) == stems(other.name) and (
            is_a(mine.name, words.IDS) or says(mine.name, words.INHERITED)
        )
        copied = join.one_to_one and not says(mine.name, words.UPDATED | words.LOADED) and not is_state(mine.name)
        varied = len(pairs) >= _FEWEST_PAIRS and len(set(pairs)) > 1
        if (inherited or copied) and varied and all(one == another for one, another in pairs) and not is_keyed(mine):
            faults = faults_of("misplaced-values", mine, few_rows(mine, join.child.has_value))
            yield _agrees(data, join, mine, f"this.{mine.ref} = other.{other.ref}", faults)


def _power_of_ten(pairs: list[tuple[float, float]]) -> float | None:
    """The power of ten, of either sign, by which the first of every pair gives the second."""
    one, other = next((pair for pair in pairs if all(pair)), (0, 0))
    ratio = other / one if one else 0
    factor = copysign(10.0 ** round(log10(abs(ratio))), ratio) if 1e-30 < abs(ratio) < 1e30 else 0
    fits = factor and all(abs(one * factor - other) <= MARGIN * max(abs(factor), 1) for one, other in pairs)
    return factor if fits else None


def _proportional(data: Data, join: Join, own: Columns, theirs: Columns) -> Iterator[Learned]:
    """Learn that a number is its parent's in another unit or with another sign, perhaps by currency or kind."""
    codes = join.child.site.fields(Role.CHOICE, Role.LINK)
    choices = [field for field in codes if field.profile.textual and field.profile.distinct <= MOST_CHOICES]
    for mine, other, pairs in _candidates(join, own, theirs) if join.one_to_one else ():
        measured = mine.role is other.role is Role.NUMBER and not any(
            isinstance(v, str | bytes) for pair in pairs for v in pair
        )
        if not measured or len(set(pairs)) < _FEWEST_PAIRS or all(one == another for one, another in pairs):
            continue
        for by in (None, *choices):
            groups: dict[object, list[tuple[float, float]]] = defaultdict(list)
            for at, pair in enumerate(zip(own[mine.name], theirs[other.name], strict=True)):
                groups[own[by.name][at] if by else ""] += [] if None in pair else [pair]
            factors = {
                key: _power_of_ten(group) for key, group in groups.items() if key is not None and len(group) >= UNLIKELY
            }
            if factors and all(factors.values()):
                cases = " ".join(
                    f"WHEN {data.dialect.literal(str(key))} THEN {factor:g}" for key, factor in sorted(factors.items())
                )
                factor = f"CASE this.{by.ref} {cases} END" if by else f"{factors['']:g}"
                holds = f"abs(this.{mine.ref} * {factor} - other.{other.ref}) <= {MARGIN} * abs(other.{other.ref}) + 1"
                means = f"{mine.name} is {other.name} in its usual unit" + (f" for each {by.name}" if by else "")
                faults = faults_of("misplaced-values", mine, few_rows(mine))
                yield _agrees(data, join, mine, holds, faults, means)
                break


def _exclusive(data: Data, join: Join, own: Columns, theirs: Columns) -> Iterator[Learned]:
    """Learn that a deleted parent has no children, and which states of a child and its parent never go together."""
    parent, site, dialect = join.parent.site, join.child.site, data.dialect
    all_parents = data.sample(parent.name)
    newest = f"{join.parent.ref} IN (SELECT {join.child.ref} FROM {site.table.ref})"
    for flag in (f for f in parent.fields(Role.FLAG, Role.TIME) if says(f.name, words.DELETED) and f.name in theirs):
        deleted = sum(map(bool, all_parents[flag.name])) / len(all_parents[flag.name])
        if not any(theirs[flag.name]) and deleted * len(set(own[join.child.name])) >= UNLIKELY:
            stamp, ref = flag.profile.stamp, f"other.{flag.ref}"
            holds = f"{ref} = 0" if flag.profile.numeric else f"NOT {ref}"
            holds = f"{ref} IS NULL" if stamp else holds
            faults = faults_of("misplaced-values", flag, few_rows(flag, newest), HIGHEST)
            yield _agrees(data, join, join.child, holds, faults, statistical=True)
    for state in (f for f in parent.fields(Role.CHOICE) if is_state(f.name) and f.name in theirs and not f.sparse):
        counts = Counter(map(str, all_parents[state.name]))
        for mine in (field for field in site.fields(Role.CHOICE) if is_state(field.name) and field.name in own):
            parents, met = defaultdict(set), defaultdict(set)
            for value, key, their_value in zip(own[mine.name], own[join.child.name], theirs[state.name], strict=True):
                parents[str(value)].add(key)
                met[str(value)].add(str(their_value))
            barred = {
                value: sorted(
                    each for each in counts.keys() - met[value] if len(keys) * counts[each] >= UNLIKELY * counts.total()
                )
                for value, keys in sorted(parents.items(), key=lambda item: (-len(item[1]), item[0]))
            }
            if not (barred := {value: states for value, states in barred.items() if states}):
                continue
            own_text, their_text = (
                site.dialect.as_text(f.column, f"{alias}.{f.ref}") for alias, f in (("this", mine), ("other", state))
            )
            holds = " AND ".join(
                f"NOT ({own_text} = {dialect.literal(value)}"
                f" AND {their_text} IN ({', '.join(map(dialect.literal, states))}))"
                for value, states in barred.items()
            )
            faults = faults_of("misplaced-values", state, few_rows(state, newest))
            yield _agrees(
                data, join, mine, holds, faults, f"{mine.name} fits {parent.name}.{state.name}", statistical=True
            )
