"""Laws by which a row's state decides something of another term: a NULL, a sign, or a value that it has or lacks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hypothesis_ddl.faults.operators.plausible import FILLED, HIGHEST, variant_for
from hypothesis_ddl.learning.calendars import moves_on
from hypothesis_ddl.learning.counts import can_be_named
from hypothesis_ddl.learning.laws.terms import Breaker, Form, Ints, Kind, Law, Mask, Term, all_of
from hypothesis_ddl.profile.facts import UNLIKELY, Role
from hypothesis_ddl.rules.base import in_words

_MOST_STATES = 30
_MOST_VALUES = 6


@dataclass(frozen=True, eq=False)
class Trait:
    """Something that may be true of a term."""

    term: Term
    sql: str
    fails: Mask
    breaker: Breaker
    about_null: bool = False
    fixes_value: bool = False
    fixes_amount: bool = False


@dataclass(frozen=True, eq=False)
class _State:
    """What sorts the rows into a few kinds: a term's values, or whether it has one."""

    term: Term
    codes: Ints
    """The kind of each row, and -1 for none."""
    of_null: bool
    rows: Ints
    """How many rows each kind has."""
    spells: Ints
    """How often each kind came up anew. A run of rows may be of one kind for one reason, and so counts once."""

    def condition(self, kinds: Sequence[int]) -> str:
        if self.of_null:
            return f"{self.term.sql} IS {'NOT NULL' if kinds[0] else 'NULL'}"
        return self.term.is_among(self.term.choices[kind] for kind in kinds)


@dataclass(frozen=True)
class _Implication:
    state: _State
    traits: dict[int, list[Trait]]
    """By the state's kind: what is true of all its rows."""
    strength: float
    """How many rows would break it if the term were shuffled."""


def traits_of(term: Term) -> Iterator[Trait]:
    null: Mask = term.codes < 0
    if null.any():
        yield Trait(term, f"{term.sql} IS NOT NULL", null, Breaker(term, "null-values"), about_null=True)
        yield Trait(term, f"{term.sql} IS NULL", ~null, Breaker(term, variant=FILLED), about_null=True)
    for code in _common_codes(term):
        fails = ~null & (term.codes != code)
        is_amount = not term.is_discrete and term.choices[code] != 0
        sql = term.is_among([term.choices[code]])
        yield Trait(term, sql, fails, Breaker(term), fixes_value=True, fixes_amount=is_amount)
    if term.is_state and term.field:
        for code, choice in enumerate(term.choices):
            breaker = Breaker(term, variant=variant_for(term.field, choice))
            yield Trait(term, f"NOT ({term.is_among([choice])})", term.codes == code, breaker)
    elif term.kind is Kind.NUMBER:
        yield Trait(term, f"{term.sql} > 0", term.numbers <= 0, Breaker(term))
        yield Trait(term, f"{term.sql} < 0", term.numbers >= 0, Breaker(term, variant=HIGHEST))


def _common_codes(term: Term) -> list[int]:
    """The codes of the values that so many rows share that a state might fix them, and that a spec may name."""
    if term.kind is Kind.TIME:
        return []
    rows = np.bincount(term.codes[term.filled])
    commonest = np.argsort(-rows, kind="stable")[:_MOST_VALUES].tolist()
    common = [code for code in commonest if rows[code] >= max(UNLIKELY, len(term.codes) / 50)]
    return [code for code in common if term.kind is Kind.NUMBER or can_be_named(term.choices[code])]


def implications(terms: Sequence[Term], known: Sequence[Law], *, timed: bool, widened: bool) -> Iterator[Law]:
    """For each term, what the state that says most about it implies. Terms with the same states share one law.

    With `timed` the rows are in the order of their arrival. With `widened`, state and term must be of different rows.
    """
    # Across a link, the few values of another link name things, and what those have had so far is no law.
    causes = [term for term in terms if not (widened and term.field and term.field.role is Role.LINK)]
    states = [state for term in causes for state in _states_of(term, timed)][:_MOST_STATES]
    related = [law.names for law in known]
    shared: dict[tuple[_State, tuple[int, ...]], list[_Implication]] = {}
    found: list[tuple[Term, _Implication]] = []
    if states:
        for term in terms:
            traits = [trait for trait in traits_of(term) if trait.fails.sum() >= UNLIKELY and not trait.fails.all()]
            # A price is changed one day. Without a clock, nothing says for how long this one has lasted.
            traits = [trait for trait in traits if timed or not trait.fixes_amount]
            if timed and traits and term.is_state and moves_on(term.codes[term.filled].tolist()):
                # The open invoices are of this month today, and of the next one soon.
                traits = [trait for trait in traits if trait.about_null]
            others = [state for state in states if state.term is not term and (state.term.own != term.own) is widened]
            found += [(term, each) for state in others if traits and (each := _implication(state, traits))]
    explained: set[Term] = set()
    # That the state decides the NULL says more than the reverse, and reads better.
    for term, each in sorted(found, key=lambda pair: (pair[1].state.of_null, -pair[1].strength)):
        pair = frozenset((each.state.term.name, term.name))
        if term not in explained and not any(pair <= names for names in related):
            explained.add(term)
            related.append(pair)
            shared.setdefault((each.state, tuple(each.traits)), []).append(each)
    yield from (_law(state, members) for (state, _), members in shared.items() if not state.of_null)
    if gaps := [_law(state, members) for (state, _), members in shared.items() if state.of_null]:
        names = dict.fromkeys(term.name for law in gaps for term in law.terms)
        yield all_of(gaps, f"the NULLs of {in_words(names)} go together as before")


def _states_of(term: Term, timed: bool) -> Iterator[_State]:
    if term.is_state:
        yield _state(term, term.codes, False, timed)
    elif UNLIKELY <= (term.codes < 0).sum() < len(term.codes):
        yield _state(term, (term.codes >= 0).astype(np.intp), True, timed)


def _state(term: Term, codes: Ints, of_null: bool, timed: bool) -> _State:
    rows = np.bincount(codes[codes >= 0])
    starts = codes[np.append(True, codes[1:] != codes[:-1])]
    return _State(term, codes, of_null, rows, np.bincount(starts[starts >= 0]) if timed else rows)


def _implication(state: _State, traits: Sequence[Trait]) -> _Implication | None:
    implied: dict[int, list[Trait]] = {}
    strength = 0.0
    for trait in traits:
        failing = state.codes[trait.fails]
        failures = np.bincount(failing[failing >= 0], minlength=len(state.rows))
        # A trait that other states only lack now and then is a matter of degree, and this state will lack it one day.
        if failures.all() or (failures / state.rows).max() < 0.4:
            continue
        # Whether a finished job has its end time is settled for each row, even where all old rows are finished.
        cases = state.rows if trait.about_null and not state.of_null else state.spells
        expected = cases * trait.fails.mean()
        for kind in np.flatnonzero((failures == 0) & (expected >= UNLIKELY)).tolist():
            # Where the term is always NULL, or has one value, nothing else is worth saying of it.
            has_values = trait.about_null or trait.term.filled[state.codes == kind].any()
            if has_values and not any(known.fixes_value for known in implied.get(kind, ())):
                implied.setdefault(kind, []).append(trait)
                strength += float(expected[kind])
    return _Implication(state, dict(sorted(implied.items())), strength) if implied else None


def _law(state: _State, members: Sequence[_Implication]) -> Law:
    kinds_of: dict[str, list[int]] = {}
    traits: list[Trait] = []
    for kind in members[0].traits:
        its = [trait for member in members for trait in member.traits[kind]]
        kinds_of.setdefault(" AND ".join(trait.sql for trait in its), []).append(kind)
        traits += its
    # A state that is new meets no branch, and passes.
    branches = " ".join(f"WHEN {state.condition(kinds)} THEN {implied}" for implied, kinds in kinds_of.items())
    terms = tuple(dict.fromkeys(trait.term for trait in traits))
    means = f"{in_words(term.name for term in terms)} {'fits' if len(terms) == 1 else 'fit'} {state.term.name}"
    breakers = (*dict.fromkeys(trait.breaker for trait in traits), Breaker(state.term))
    unbroken = np.zeros(len(state.codes), dtype=bool)
    return Law(Form.STATE, f"CASE {branches} END", means, (*terms, state.term), unbroken, breakers)
