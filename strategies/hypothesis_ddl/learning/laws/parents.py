"""Widen each row by its parent's columns, and search the laws that relate the two."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.learning.clocks import window
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import FEWEST_CASES
from hypothesis_ddl.learning.laws import dependencies, equations, orders, states
from hypothesis_ddl.learning.laws.own import OwnRows, own_rows, unimplied
from hypothesis_ddl.learning.laws.proposing import as_learned
from hypothesis_ddl.learning.laws.terms import (
    Floats,
    Form,
    Ints,
    Kind,
    Law,
    Term,
    all_of,
    terms_of,
)
from hypothesis_ddl.learning.links import Join, joins_from
from hypothesis_ddl.profile.facts import UNLIKELY
from hypothesis_ddl.rules import Agrees
from hypothesis_ddl.rules.base import in_words


@dataclass(frozen=True)
class _ParentLaws:
    laws: Sequence[Law] = ()
    days: Floats | None = None
    lasting: bool = False
    """The children of one parent come over a long time, so that the parent may change in between."""


def with_parent(data: Data, join: Join) -> list[Learned]:
    """The laws that relate each row to its parent."""
    own, search = data.once(own_rows, join.child.site.name), data.once(_search_parent, join)
    link = join.link
    base = Agrees(table=link.table, columns=link.columns, other=link.parent, keys=link.parent_columns, holds="")
    found: list[Learned] = []
    for law in search.laws:
        # A line keeps the price that its product once had. Only the newest lines must agree, and a clock finds those.
        measured = any(term.kind is Kind.NUMBER and not term.own and not term.is_state for term in law.terms)
        if search.lasting and measured and law.form is not Form.STATE and search.days is None:
            continue
        habit = search.lasting and any(term.kind is not Kind.TIME for term in law.terms)
        recent = window(data, own.site, guess=True, always=habit)
        rule = replace(base, holds=law.holds, means=law.means, where=law.where, **recent)
        found += as_learned(data, own, law, rule, Aspect.REFERENCES, search.days, habit=habit, join=join)
    return found


def inherited_columns(data: Data, own: OwnRows) -> set[str]:
    """The columns that are copied or computed from a parent's."""
    joins = [join for join in joins_from(data, own.site.name) if join.child.profile.filled >= FEWEST_CASES]
    laws = [law for join in joins for law in data.once(_search_parent, join).laws]
    copied = {term.name for law in laws if law.form is Form.COPY for term in law.terms}
    return copied | {law.terms[0].name for law in laws if law.form is Form.EQUATION}


def _search_parent(data: Data, join: Join) -> _ParentLaws:
    own, parent = data.once(own_rows, join.child.site.name), join.parent.site
    link = own.term(join.child.name)
    theirs = terms_of(parent, data.profiler.parents_sample(join.link)) if link else []
    key = next((term for term in theirs if term.name == join.parent.name), None)
    if link is None or key is None:
        return _ParentLaws()
    places = {value: at for at, value in enumerate(key.values.tolist())}
    partners = np.array([places.get(value, -1) for value in link.values.tolist()], dtype=np.intp)
    rows = np.flatnonzero((partners >= 0) & link.filled)
    if len(rows) < FEWEST_CASES:
        return _ParentLaws()
    mine = _having_values(term.on_rows(rows).qualified("this") for term in own.terms if term is not link)
    owner = "parent" if parent is own.site else parent.name
    others = _having_values(t.on_rows(partners[rows]).qualified("other", owner) for t in theirs if t is not key)
    laws = _parent_laws(data, own, join, mine, others, partners[rows])
    return _ParentLaws(laws, None if own.days is None else own.days[rows], _spread(link, rows) > len(rows) / 20)


def _parent_laws(
    data: Data, own: OwnRows, join: Join, mine: list[Term], others: list[Term], partners: Ints
) -> list[Law]:
    their_given = data.once(own_rows, join.parent.site.name).given
    free = [term for term in others if term.field and term.field.name not in their_given]
    free += [term for term in mine if term.name not in own.given]
    same = list(dependencies.copies(mine, others, own.exceptions))
    laws = [*same]
    laws += map(equations.as_law, equations.Equations(free, own.exceptions).found)
    laws += equations.by_state(free, laws)
    laws = [law for law in laws if law.is_widened]
    # What a copy says of the parent's column, the row's own laws say of the copy.
    copied = {term for law in laws if len(law.terms) == 2 and not law.where for term in law.terms if not term.own}
    terms = [*mine, *(term for term in others if term not in copied)]
    # The children of one parent share its state for one reason, so only one of them counts.
    firsts = np.sort(np.unique(partners, return_index=True)[1])
    each_parent_once = _having_values(term.on_rows(firsts) for term in terms)
    implied = list(states.implications(each_parent_once, laws, timed=False, widened=True))
    unbroken = np.zeros(len(partners), dtype=bool)
    laws += [replace(law, broken=unbroken) for law in implied]
    laws += [replace(law, broken=unbroken) for law in _never_of_parents(data, join, each_parent_once)]
    ordered = [law for law in orders.orders(terms, own.exceptions) if law.is_widened]
    laws += unimplied(ordered, laws)[: orders.MOST_KEPT // 4]
    if same:
        means = f"{in_words(law.terms[0].name for law in same)} are as in {join.parent.site.name}"
        return [all_of(same, means), *laws[len(same) :]]
    return laws


def _never_of_parents(data: Data, join: Join, terms: Sequence[Term]) -> Iterator[Law]:
    """What many rows of the parent table are, and none that has a child: deleted, say, or still unpaid."""
    parent = data.once(own_rows, join.parent.site.name)
    for term in terms:
        everywhere = parent.term(term.field.name) if term.field and not term.own else None
        # A sample of a large table's newest rows says little of the older ones that have children.
        if everywhere is None or len(everywhere.values) * 4 < parent.site.rows:
            continue
        among_all = replace(everywhere, sql=term.sql, name=term.name, own=False)
        for trait in states.traits_of(among_all):
            failing = set(among_all.values[trait.fails].tolist())
            is_mark = trait.about_null or (among_all.is_state and not trait.fixes_value)
            if not is_mark or trait.fails.mean() * len(term.values) < UNLIKELY:
                continue
            # NULL is one value, and its opposite is all the others.
            met = term.filled.any() if trait.about_null and None not in failing else failing & set(term.values.tolist())
            if not met:
                means = trait.sql.replace(term.sql, term.name)
                yield Law(Form.STATE, trait.sql, means, (term,), trait.fails, (trait.breaker,))


def _having_values(terms: Iterable[Term]) -> list[Term]:
    return [term for term in terms if term.filled.any()]


def _spread(link: Term, rows: Ints) -> float:
    """How many rows usually lie between two that have the same parent."""
    later, earlier = dependencies.with_previous(link.codes, rows)
    return float(np.mean(later - earlier)) if len(later) else 0
