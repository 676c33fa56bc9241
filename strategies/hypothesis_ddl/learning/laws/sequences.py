"""Widen each row by the one before it, and search the laws that relate the two."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.learning.clocks import window
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import FEWEST_CASES
from hypothesis_ddl.learning.laws import dependencies, equations, orders
from hypothesis_ddl.learning.laws.own import OwnRows, groupings
from hypothesis_ddl.learning.laws.proposing import as_learned
from hypothesis_ddl.learning.laws.terms import (
    Ints,
    Kind,
    Law,
    Term,
    correlation,
)
from hypothesis_ddl.profile.facts import UNLIKELY, WEEK
from hypothesis_ddl.rules import InOrder

_MOST_HANDED_ON = 20


def with_previous(data: Data, own: OwnRows) -> Iterator[Learned]:
    """The laws of each row and the one before it, in the whole table or in its group. A column gets only one."""
    found: list[tuple[Law, InOrder, Ints]] = []
    for by in (None, *groupings(own)):
        codes = by.codes if by else np.zeros(len(own.terms[0].values), dtype=np.intp)
        for order in _orders_for(own, by):
            ranks = order.numbers if order.kind is not Kind.CODE else order.values.astype(np.float64)
            rows, earlier = dependencies.with_previous(
                np.where(order.filled, codes, -1), np.argsort(ranks, kind="stable")
            )
            # Rows of one moment are in no order.
            simultaneous = (ranks[rows] == ranks[earlier]).any()
            # What the second row of a pair has to do with the first says nothing of a third.
            if len(np.intersect1d(rows, earlier, assume_unique=True)) >= FEWEST_CASES and not simultaneous:
                found += [(law, rule, rows) for law, rule in _sequence_laws(data, own, by, order, rows, earlier)]
                if order.kind is not Kind.TIME or order.field is own.site.clock:
                    break
    found.sort(key=lambda each: each[0].form)
    guarded: set[str] = set()
    for law, rule, rows in found:
        carried = {term.field.name for term in law.terms if term.field and not term.own}
        if guarded.isdisjoint(carried):
            # A law with exceptions may cost too many alarms to be kept, so a weaker one is proposed beside it.
            if not law.broken.any():
                guarded |= carried
            aspect = Aspect.UNIQUENESS if rule.ends else Aspect.DOMAIN
            yield from as_learned(data, own, law, rule, aspect, None if own.days is None else own.days[rows])


def _orders_for(own: OwnRows, by: Term | None) -> Iterator[Term]:
    """The columns that may put a group's rows in their order: another time, the clock, and then a numbering."""
    times = [term for term in own.terms if term.kind is Kind.TIME and term.filled.all() and not term.is_rewritten]
    # A time as people write it does not sort.
    times = [term for term in times if term.field and term.field.sorts_by_time]
    if own.is_timed:
        # When a thing happened says more than when it was recorded, which may be much later.
        yield from [term for term in times if term.field is not own.site.clock][:1]
        yield from (term for term in times if term.field is own.site.clock)
    # Without a clock the rows may just have been stored sorted, so only those of a group have an order.
    if by is None and not own.is_timed:
        return
    for key in own.site.profile.keys:
        rest = [name for name in key.columns if by is None or name != by.name]
        term = own.term(rest[0]) if len(rest) == 1 else None
        if term and all(isinstance(value, int) for value in term.choices) and term.filled.all():
            yield term


def _sequence_laws(
    data: Data, own: OwnRows, by: Term | None, order: Term, rows: Ints, earlier: Ints
) -> Iterator[tuple[Law, InOrder]]:
    recent = window(data, own.site, guess=True, last=WEEK)
    base = InOrder(table=own.site.name, by=(by.name,) if by else (), order=order.name, **recent)
    mine = [term.on_rows(rows).qualified("this") for term in own.terms]
    pairs = [
        (this, term.on_rows(earlier).qualified("previous", "previous"))
        for this, term in zip(mine, own.terms, strict=True)
        if term.kind is Kind.NUMBER and term is not by and _remembers(term, rows, earlier)
    ]
    yield from _handed_on(base, own, rows, earlier, mine)
    if not pairs:
        return
    numbers = [term for term in mine if term.kind is Kind.NUMBER]
    found = list(equations.differences(pairs, numbers, own.exceptions))
    # With the change and the earlier value left out, the same law is not found twice.
    explained = {part for each in found for part in each.terms if not part.own}
    carried = {this for this, previous in pairs if previous in explained}
    explained |= {part for each in found for part in each.terms} - carried
    free = [term for term in numbers if term.name not in own.given and term not in explained]
    free += [previous for this, previous in pairs if this.name not in own.given and previous not in explained]
    found += equations.Equations(free, own.exceptions, products=False).found
    for law in map(equations.as_law, found):
        if law.is_widened:
            yield law, replace(base, holds=law.holds, means=law.means)
    # A column by which the rows are sorted rises by that alone.
    if order.kind is not Kind.TIME:
        return
    for this, previous in pairs:
        if turn := orders.never_turns(this, previous, own.exceptions):
            rises = turn.terms[0] is previous
            yield (
                turn,
                replace(base, never_falls=this.name) if rises else replace(base, holds=turn.holds, means=turn.means),
            )


def _handed_on(
    base: InOrder, own: OwnRows, rows: Ints, earlier: Ints, mine: Sequence[Term]
) -> Iterator[tuple[Law, InOrder]]:
    """Times and codes that each row takes over from another column of the one before: it begins where that ended."""
    changing = [
        term
        for term in own.terms
        if term.kind is not Kind.NUMBER and (term.values[rows] != term.values[earlier]).sum() >= UNLIKELY
    ]
    names = [term.name for term in changing[:_MOST_HANDED_ON]]
    before = [term.on_rows(earlier).qualified("previous", "previous") for term in changing[:_MOST_HANDED_ON]]
    for law in dependencies.copies([term for term in mine if term.name in names], before, 0):
        start, end = law.terms
        assert end.field is not None
        if start.name == base.order:
            yield law, replace(base, ends=end.field.name)
        else:
            yield law, replace(base, holds=law.holds, means=law.means)


def _remembers(term: Term, rows: Ints, earlier: Ints) -> bool:
    """Whether it changes from row to row, and yet goes with its earlier value. No other term can have such a law."""
    now, before = term.numbers[rows], term.numbers[earlier]
    return (np.abs(now - before) > 0).sum() >= UNLIKELY and abs(correlation(now, before)) > 0.3
