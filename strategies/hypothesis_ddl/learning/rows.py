"""Rules that tie the columns of one row together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, permutations
from typing import Any

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.incidents import (
    faults_of,
    few_rows,
)
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.clocks import window
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import MARGIN, held_on, is_required
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import UNLIKELY, Role
from hypothesis_ddl.profile.words import is_state, stems
from hypothesis_ddl.rules import EachRow, NotNull

_FEWEST_CASES = 30
_MOST_NUMBERS = 14


def learn(data: Data, site: Site) -> Iterator[Learned]:
    yield from _arithmetic(data, site)
    yield from _start_before_end(data, site)
    yield from _state_implies_value(data, site)


def numbers(data: Data, site: Site) -> list[Field]:
    """The measures whose sampled values are all numbers."""
    sample = data.sample(site.name)
    fields = [field for field in site.fields(Role.NUMBER) if field.name in sample]
    return [f for f in fields if all(isinstance(value, int | float | None) for value in sample[f.name])][:_MOST_NUMBERS]


def spans(site: Site) -> Iterator[tuple[Field, Field]]:
    """Each two columns whose names differ only in saying start and end, or least and most."""
    for start, end in permutations(site.fields(Role.TIME, Role.NUMBER), 2):
        one, other = set(stems(start.name)), set(stems(end.name))
        named = one - other and other - one and one - other <= words.STARTS and other - one <= words.ENDS
        if named and start.profile.stamp == end.profile.stamp and start.role is end.role:
            yield start, end


def _always(columns: Sequence[Sequence[Any]], difference: Callable[..., float]) -> bool:
    """Whether the difference is zero in every row, and enough rows vary in every column to rule out chance."""
    cases = set()
    for row in zip(*columns, strict=True):
        if None not in row:
            if abs(difference(*row)) > MARGIN:
                return False
            cases.add(row)
    varied = [case for case in cases if all(case)]
    return len(varied) >= _FEWEST_CASES and all(len(set(part)) > 2 for part in zip(*varied, strict=True))


def _arithmetic(data: Data, site: Site) -> Iterator[Learned]:
    """Learn that a column is the sum or the product of two others, or that some add up to 100."""
    sample, fields = data.sample(site.name), numbers(data, site)
    sums: list[tuple[str, Callable[..., float], tuple[Field, ...]]] = []
    for result in fields:
        for pair in combinations([field for field in fields if field is not result], 2):
            sums += [("{} + {} = {}", lambda a, b, c: a + b - c, (*pair, result))]
            sums += [("{} * {} = {}", lambda a, b, c: a * b - c, (*pair, result))]
    for parts in (parts for size in (2, 3, 4) for parts in combinations(fields, size)):
        shares = " + ".join(["{}"] * len(parts))
        sums += [(f"{shares} = 100", lambda *row: sum(row) - 100, parts)]
    for template, difference, parts in sums:
        if _always([sample[part.name] for part in parts], difference):
            names = tuple(part.name for part in parts)
            exact = all(isinstance(value, int | None) for name in names for value in sample[name])
            equation = template.format(*(part.ref for part in parts))
            left, _, right = equation.rpartition(" = ")
            holds, means = (equation, "") if exact else (f"abs({left} - {right}) <= {MARGIN}", equation)
            rule = EachRow(table=site.name, holds=holds, means=means, **window(data, site, guess=True))
            filled = (part.has_value for part in parts[:-1])
            faults = faults_of("misplaced-values", parts[-1], few_rows(parts[-1], *filled))
            yield Learned(rule, Aspect.DOMAIN, names, held_on(site.rows), faults)
            # One NULL makes the whole equation pass.
            for part in (part for part in parts if not (part.sparse or is_required(part))):
                present = NotNull(table=site.name, columns=(part.name,), **window(data, site, guess=True))
                faults = faults_of("null-values", part, few_rows(part))
                yield Learned(present, Aspect.PRESENCE, (part.name,), held_on(site.rows), faults)


def _start_before_end(data: Data, site: Site) -> Iterator[Learned]:
    for start, end in spans(site):
        if (both := min(start.profile.filled, end.profile.filled)) >= _FEWEST_CASES:
            rule = EachRow(table=site.name, holds=f"{start.ref} <= {end.ref}", **window(data, site, guess=True))
            faults = faults_of("misplaced-values", end, few_rows(end, start.has_value))
            yield Learned(rule, Aspect.DOMAIN, (start.name, end.name), held_on(both), faults)


def _state_implies_value(data: Data, site: Site) -> Iterator[Learned]:
    """Learn that a column with many NULLs has none in some states, as a finished job always has its end time."""
    sample = data.sample(site.name)
    for state in (field for field in site.fields(Role.CHOICE) if is_state(field.name) and field.name in sample):
        for field in (f for f in site.fields(Role.TIME, Role.LINK, Role.NUMBER) if f.sparse and f.name in sample):
            rows = list(zip(sample[state.name], sample[field.name], strict=True))
            missing = sum(value is None for _, value in rows) / len(rows)
            states = {str(each) for each, _ in rows if each is not None} - {
                str(each) for each, value in rows if value is None
            }
            if states := {each for each in states if sum(str(own) == each for own, _ in rows) * missing >= UNLIKELY}:
                where = f"{state.text} IN ({', '.join(map(data.dialect.literal, sorted(states)))})"
                rule = NotNull(table=site.name, columns=(field.name,), where=where, **window(data, site, guess=True))
                faults = faults_of("null-values", field, few_rows(field, rows=100))
                yield Learned(rule, Aspect.PRESENCE, (field.name,), held_on(site.rows), faults, statistical=True)
