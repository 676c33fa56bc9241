"""Laws by which one term fixes another: it is a copy, or one or two codes always go with the same value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from hypothesis_ddl.learning.evidence import FEWEST_CASES
from hypothesis_ddl.learning.laws.terms import Breaker, Form, Ints, Kind, Law, Term, filled_in, shuffled
from hypothesis_ddl.profile.facts import UNLIKELY

_SCREENED_ROWS = 64
_MOST_DETERMINANTS = 40
_MOST_PAIRED = 8
_ROWS_FOR_A_NUMBER = 10
_FEWEST_GROUPS = 4
"""Fewer groups are states, and `states` says what each implies."""


@dataclass(frozen=True)
class Dependency:
    """All rows that agree in `by` agree in each of `terms`."""

    by: tuple[Term, ...]
    terms: tuple[Term, ...]


def copies(ones: Sequence[Term], others: Sequence[Term], exceptions: int) -> Iterator[Law]:
    """For each of `ones` that is a code or a time, the first of `others` that it always equals."""
    for one in ones:
        if one.kind is Kind.NUMBER or one.is_rewritten:
            continue
        screened = np.flatnonzero(one.filled)[-_SCREENED_ROWS:]
        for other in others:
            if other is one or other.kind is not one.kind or other.is_rewritten:
                continue
            differs = (one.values[screened] != other.values[screened]) & other.filled[screened]
            if differs.sum() <= min(exceptions, 1) and (law := _copy(one, other, exceptions)):
                yield law
                break


def _copy(one: Term, other: Term, exceptions: int) -> Law | None:
    rows = filled_in((one, other))
    broken = rows & (one.values != other.values)
    if broken.sum() > exceptions or rows.sum() < FEWEST_CASES:
        return None
    if (one.codes[rows] != shuffled(one.codes[rows])).sum() < UNLIKELY + 10 * broken.sum():
        return None
    breakers = (Breaker(one), Breaker(other))
    return Law(Form.COPY, f"{one.sql} = {other.sql}", f"{one.name} = {other.name}", (one, other), broken, breakers)


def never_equal(codes: Sequence[Term]) -> Iterator[Law]:
    """Two codes of one vocabulary that always differ, as the two ends of a journey do."""
    for one, other in combinations([term for term in codes if not term.is_state][:_MOST_DETERMINANTS], 2):
        rows = filled_in((one, other))
        if set(one.choices[:_SCREENED_ROWS]).isdisjoint(other.choices) or (one.values == other.values)[rows].any():
            continue
        ones, others = Counter(one.values[rows].tolist()), Counter(other.values[rows].tolist())
        # Few pairs of columns share a vocabulary, so less evidence will do than where all pairs are tried.
        if sum(count * others[value] for value, count in ones.items()) >= rows.sum() * UNLIKELY / 4 > 0:
            breakers = (Breaker(other, "copied-column"), Breaker(one, "copied-column"))
            holds, means = f"{one.sql} <> {other.sql}", f"{one.name} <> {other.name}"
            yield Law(Form.INEQUALITY, holds, means, (one, other), np.zeros(len(rows), dtype=bool), breakers)


def dependencies(terms: Sequence[Term], known: Sequence[Law]) -> list[Dependency]:
    """For each term that no known law gives, the codes with the fewest groups that fix it."""
    repeating = [term for term in terms if term.is_discrete and 1 < len(term.choices) <= term.filled.sum() / 2]
    # A number that few rows share is an amount, and those rows are alike for some other reason.
    repeating = [t for t in repeating if t.kind is Kind.CODE or len(t.choices) * _ROWS_FOR_A_NUMBER <= t.filled.sum()]
    repeating.sort(key=lambda term: term.kind is not Kind.CODE)
    singles = sorted(repeating[:_MOST_DETERMINANTS], key=lambda term: len(term.choices))
    pairs = combinations([term for term in repeating if term.kind is Kind.CODE][:_MOST_PAIRED], 2)
    given = {law.terms[0].name for law in known}
    waiting = [term for term in terms if term.name not in given and not term.is_rewritten]
    found: list[Dependency] = []
    for by in (*((term,) for term in singles), *pairs):
        # A code and its name fix each other, and the same things. One of them is enough.
        if any(term in each.terms and _fix_each_other(each, term) for each in found for term in by):
            continue
        rows, earlier = _neighbours(by)
        fixed = [term for term in waiting if term not in by and _is_fixed(term, rows, earlier)]
        names = {term.name for term in by}
        fixed = [term for term in fixed if not any(names | {term.name} <= law.names for law in known)]
        if fixed:
            found.append(Dependency(by, tuple(fixed)))
            waiting = [term for term in waiting if term not in fixed]
    return found


def _fix_each_other(dependency: Dependency, term: Term) -> bool:
    return len(dependency.by) == 1 and len(dependency.by[0].choices) == len(term.choices)


def _neighbours(by: Sequence[Term]) -> tuple[Ints, Ints]:
    """Each row that has an earlier one in its group, and that one. Nothing where the groups are too few."""
    codes = by[0].codes if len(by) == 1 else by[0].codes * len(by[1].choices) + by[1].codes
    rows, earlier = with_previous(np.where(filled_in(by), codes, -1), np.arange(len(codes)))
    enough = len(np.unique(codes[rows])) >= _FEWEST_GROUPS and len(rows) >= len(codes) / 2
    return (rows, earlier) if enough else (rows[:0], earlier[:0])


def with_previous(groups: Ints, order: Ints) -> tuple[Ints, Ints]:
    """Of the rows in `order`, each that has an earlier one in its group, and that one. The group -1 is none."""
    order = order[groups[order] >= 0]
    order = order[np.argsort(groups[order], kind="stable")]
    follows = groups[order[1:]] == groups[order[:-1]]
    return order[1:][follows], order[:-1][follows]


def _is_fixed(term: Term, rows: Ints, earlier: Ints) -> bool:
    # Most terms differ within the first few groups already.
    for some in (slice(_SCREENED_ROWS), slice(None)):
        both = term.filled[rows[some]] & term.filled[earlier[some]]
        if (both & (term.values[rows[some]] != term.values[earlier[some]])).any():
            return False
    codes = term.codes[rows[both]]
    changed = (codes != shuffled(codes)).sum()
    # A value that nearly all rows have is the same in most groups by chance.
    return bool(changed >= max(2 * UNLIKELY, len(codes) / 4))
