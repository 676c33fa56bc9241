"""Laws of the rows that share a code: their amounts balance or add up to a constant, or just one has a flag set."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from hypothesis_ddl.faults.operators.plausible import HIGHEST
from hypothesis_ddl.learning.evidence import FEWEST_CASES
from hypothesis_ddl.learning.laws.terms import Breaker, Floats, Form, Kind, Law, Term, shuffled
from hypothesis_ddl.profile.facts import UNLIKELY

_MOST_SIDES = 4


def group_laws(by: Term, terms: Sequence[Term]) -> Iterator[Law]:
    """The laws of the groups of `by`. Each `holds` is a condition on aggregates."""
    sizes = np.bincount(by.codes[by.filled])
    if (sizes > 1).sum() < FEWEST_CASES:
        return
    others = [term for term in terms if term is not by]
    sides = [term for term in others if term.is_state and len(term.choices) == 2 and term.filled.all()][:_MOST_SIDES]
    # A line's number may alternate with its side so far, and will not in a group of three.
    sides.sort(key=lambda term: term.kind is not Kind.CODE)
    amounts = [term for term in others if term.kind is Kind.NUMBER and not term.is_state]
    for amount in amounts:
        if law := next(_balances(by, amount, sides), None):
            yield law
    yield from _equal_sums(by, amounts)
    # Where all groups have two rows, one of each side is only how they have come so far.
    if (sizes != 2).mean() > 0.1:
        for side in sides:
            yield from _just_one(by, side)


def _sums(by: Term, numbers: Floats) -> Floats:
    return np.bincount(by.codes[by.filled], np.nan_to_num(numbers[by.filled])).astype(np.float64)


def _constant_sum(by: Term, numbers: Floats, margin: float) -> float | None:
    """What the numbers add up to in nearly each group. The sample may have cut some groups, and SQL tries them all."""
    sums = _sums(by, numbers)
    constant = float(f"{np.median(sums):.3g}") if abs(np.median(sums)) > margin else 0
    moved = _sums(by, np.abs(numbers - np.nanmedian(numbers))) > 0
    if moved.sum() < FEWEST_CASES or (np.abs(sums[moved] - constant) > margin).mean() > 0.1:
        return None
    by_chance = np.abs(_sums(by, shuffled(numbers)) - constant) > margin
    return constant if by_chance.sum() >= max(UNLIKELY, len(sums) / 4) else None


def _law(by: Term, holds: str, means: str, *terms: Term) -> Law:
    breakers = tuple(Breaker(term, variant=HIGHEST) for term in terms)
    return Law(Form.GROUP, holds, means, (*terms, by), np.zeros(len(by.codes), dtype=bool), breakers)


def _margin(by: Term, amount: Term) -> float:
    """Each of a group's amounts may have been rounded. Whole numbers have not."""
    largest = int(np.bincount(by.codes[by.filled]).max())
    return 0.5 if amount.step == 1 else float(f"{amount.step * 0.55 * largest:.2g}")


def _balances(by: Term, amount: Term, sides: Sequence[Term]) -> Iterator[Law]:
    margin = _margin(by, amount)
    constant = _constant_sum(by, amount.numbers, margin)
    if constant is not None:
        total = f"sum({amount.sql}) - {constant:g}" if constant else f"sum({amount.sql})"
        yield _law(by, f"abs({total}) <= {margin:g}", f"{amount.name} adds up to {constant:g}", amount)
    for side in sides:
        first = min(side.choices, key=str)
        if _constant_sum(by, np.where(side.values == first, amount.numbers, -amount.numbers), margin) == 0:
            signed = f"CASE WHEN {side.is_among([first])} THEN {amount.sql} ELSE -{amount.sql} END"
            yield _law(by, f"abs(sum({signed})) <= {margin:g}", f"{amount.name} balances by {side.name}", amount, side)


def _equal_sums(by: Term, amounts: Sequence[Term]) -> Iterator[Law]:
    """Two columns, such as debit and credit, that differ in their rows and agree in their groups."""
    seen: dict[bytes, Term] = {}
    for amount in amounts:
        sums = _sums(by, amount.numbers)
        # The groups in the middle of the sample are whole. Comparing them finds the pair without trying all pairs.
        middle = np.round(sums[len(sums) // 2 :][: FEWEST_CASES // 2], 2) + 0.0
        other = seen.setdefault(bytes(middle), amount)
        margin = _margin(by, amount)
        difference = np.nan_to_num(other.numbers) - np.nan_to_num(amount.numbers)
        if other is not amount and _constant_sum(by, difference, margin) == 0:
            net = f"sum(coalesce({other.sql}, 0) - coalesce({amount.sql}, 0))"
            yield _law(by, f"abs({net}) <= {margin:g}", f"{other.name} and {amount.name} balance", other, amount)


def _just_one(by: Term, side: Term) -> Iterator[Law]:
    assert side.field is not None
    for choice in side.choices:
        marked = (side.values == choice).astype(np.float64)
        wrong, by_chance = (int((_sums(by, each) != 1).sum()) for each in (marked, shuffled(marked)))
        if wrong * 10 <= min(len(by.choices), by_chance - UNLIKELY):
            holds = f"{side.field.site.dialect.count_where(side.is_among([choice]))} = 1"
            yield _law(by, holds, f"exactly one row has {side.name} {choice}", side)
            return
