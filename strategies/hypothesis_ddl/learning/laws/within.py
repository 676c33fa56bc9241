"""The laws that need no other table."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.incidents import faults_of, few_rows
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning.clocks import clock_of, window
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import STRAYS, held_on, is_required
from hypothesis_ddl.learning.laws import dependencies, groups, orders, states
from hypothesis_ddl.learning.laws.own import OwnRows, groupings, own_rows, unimplied
from hypothesis_ddl.learning.laws.parents import inherited_columns
from hypothesis_ddl.learning.laws.proposing import as_learned
from hypothesis_ddl.learning.laws.sequences import with_previous
from hypothesis_ddl.learning.laws.terms import (
    Breaker,
    Form,
    Kind,
    Law,
)
from hypothesis_ddl.profile.facts import WEEK, Role
from hypothesis_ddl.rules import EachGroup, EachRow, NotNull
from hypothesis_ddl.rules.base import in_words

_MOST_UNUSED = 4


def within_table(data: Data, name: str) -> list[Learned]:
    """The laws of each row by itself, of rows that share a code, and of each row with the one before it."""
    own = data.once(own_rows, name)
    if not own.terms:
        return []
    sequences = list(with_previous(data, own))
    fixing = list(_dependencies(data, own))
    laws = [*own.laws]
    laws += states.implications(own.terms, [*laws, *(law for law, _ in fixing)], timed=own.is_timed, widened=False)
    laws += unimplied(orders.orders(own.terms, own.exceptions), laws)[: orders.MOST_KEPT]
    laws += dependencies.never_equal([term for term in own.terms if term.kind is Kind.CODE])
    strong: list[Learned] = []
    weak: list[Learned] = []
    for law in laws:
        means = "" if law.means == law.holds else law.means
        where = law.where or (_unused_are_zero(own.site) if law.form is Form.EQUATION else "")
        rule = EachRow(table=name, holds=law.holds, means=means, where=where, **window(data, own.site, guess=True))
        found = strong if law.form < Form.STATE else weak
        found += as_learned(data, own, law, rule, Aspect.DOMAIN, own.days)
    strong += _operands_present(data, own)
    # Of two rules that name the same faults, the earlier is kept.
    return [*strong, *sequences, *(each for _, learned in fixing for each in learned), *_groups(data, own), *weak]


def _unused_are_zero(site: Site) -> str:
    """A condition: the amounts that have always been 0 or NULL still are. Any of them may be a part of an equation."""
    amounts = [field for field in site.all_fields if field.profile.numeric and field.role in (Role.NUMBER, Role.FLAG)]
    unused = [field for field in amounts if field.profile.blanks == field.profile.filled]
    return " AND ".join(f"coalesce({field.ref}, 0) = 0" for field in unused[:_MOST_UNUSED])


def _dependencies(data: Data, own: OwnRows) -> Iterator[tuple[Law, list[Learned]]]:
    unbroken = np.zeros(len(own.terms[0].values), dtype=bool)
    inherited = inherited_columns(data, own)
    for each in dependencies.dependencies(own.terms, own.laws):
        # A price or a rate is changed one day, and without a clock the old rows would then be red for ever.
        fixed = tuple(term for term in each.terms if term.is_discrete or own.is_timed)
        fixed = tuple(term for term in fixed if term.name not in inherited)
        if not fixed:
            continue
        holds = " AND ".join(f"count(DISTINCT {term.sql}) <= 1" for term in fixed)
        means = f"there is one {in_words(term.name for term in fixed)}"
        law = Law(Form.DEPENDENCY, holds, means, (*fixed, *each.by), unbroken, tuple(map(Breaker, (*fixed, *each.by))))
        # Over months things change hands and names, so where rows keep coming only those of a week must agree.
        clock = clock_of(data, own.site.name)
        recent = window(data, own.site, guess=True, last=WEEK, always=clock is not None and clock.every is not None)
        rule = EachGroup(table=own.site.name, by=tuple(t.name for t in each.by), holds=holds, means=means, **recent)
        # One code in ten, and no more than a few, may get another name.
        rule = replace(rule, strays=min(STRAYS, max(len(term.choices) for term in each.by) // 10))
        yield law, list(as_learned(data, own, law, rule, Aspect.DOMAIN, None, habit=True))


def _groups(data: Data, own: OwnRows) -> Iterator[Learned]:
    terms = [term for term in own.terms if term.name not in own.given]
    for by in groupings(own):
        for law in groups.group_laws(by, terms):
            rule = EachGroup(table=own.site.name, by=(by.name,), holds=law.holds, means=law.means)
            yield from as_learned(data, own, law, rule, Aspect.SYNC, None)


def _operands_present(data: Data, own: OwnRows) -> Iterator[Learned]:
    """One NULL makes a whole equation pass, so the columns that have had none must keep a value."""
    recent = window(data, own.site, guess=True)
    for law in (law for law in own.laws if law.terms[0].name in own.given):
        for field in (term.field for term in law.terms):
            if field and not (field.sparse or is_required(field)):
                rule = NotNull(table=own.site.name, columns=(field.name,), **recent)
                faults = faults_of("null-values", field, few_rows(field))
                yield Learned(rule, Aspect.PRESENCE, (field.name,), held_on(own.site.rows), faults)
