"""Laws that are equations: sums with any coefficients, products and quotients, in all rows or in those of one state."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np

from hypothesis_ddl.learning.evidence import FEWEST_CASES
from hypothesis_ddl.learning.laws.fitting import Equation, find_dependent, fit
from hypothesis_ddl.learning.laws.terms import (
    Breaker,
    Floats,
    Form,
    Ints,
    Kind,
    Law,
    Mask,
    Term,
    computed_term,
    filled_in,
    shuffled,
)

_MOST_PRODUCTS = 120
"""Sums of products are searched while the products of two columns, and then of three, are no more than this."""
_MOST_GAPS = 6
"""So many different patterns of NULLs are each searched on the rows that they leave."""
_SMALL_FIT = 100
_MOST_STATES = 4
_MOST_NUMBERS_BY_STATE = 30


class Equations:
    """The equations among some terms. None of them follows from the others."""

    def __init__(self, terms: Iterable[Term], exceptions: int, *, products: bool = True) -> None:
        """So many rows may be `exceptions` to an equation."""
        self.found: list[Equation] = []
        self._exceptions = exceptions
        self._terms = [term for term in terms if term.kind is not Kind.CODE and not term.is_rewritten and _varies(term)]
        if len(self._terms) < 2:
            return
        for rows in self._gapless_rows():
            self._sums(self._free(rows), rows)
            if products:
                self._products(rows)
        self._sums_with_nulls()

    def _free(self, rows: Ints) -> list[Term]:
        """The terms that these rows have, but for those that an equation gives already."""
        given = {each.target for each in self.found if filled_in(each.terms)[rows].all()}
        return [term for term in self._terms if term not in given and term.filled[rows].all()]

    def _gapless_rows(self) -> list[Ints]:
        """The rows that all nearly full terms have, and then those that each of the others has too."""
        size = len(self._terms[0].numbers)
        full = [term for term in self._terms if term.filled.sum() >= 0.98 * size]
        base = filled_in(full) if full else np.ones(size, dtype=bool)
        masks = {bytes(mask): mask for mask in (base, *(base & term.filled for term in self._terms))}
        largest = sorted(masks.values(), key=lambda mask: -int(mask.sum()))[:_MOST_GAPS]
        return [np.flatnonzero(mask) for mask in largest if mask.sum() >= FEWEST_CASES]

    def _fitting_rows(self, rows: Ints, width: int) -> Iterator[Ints]:
        """Rows to fit on: many, for terms that are seldom other than 0, and then a few that may hold no exception."""
        mixed, few = shuffled(rows), max(_SMALL_FIT, 2 * width)
        yield mixed[: 10 * few]
        if self._exceptions and len(rows) > 2 * few:
            yield mixed[-few:]
            yield rows[-few:]

    def _sums(self, terms: Sequence[Term], rows: Ints) -> None:
        # With more columns than rows all depend on each other, so a wide table is searched in overlapping parts.
        width = max(len(rows) - FEWEST_CASES // 2, 2) * 2 // 3
        starts = range(0, max(len(terms) - width // 2, 1), max(width // 2, 1)) if len(terms) > width else [0]
        for part in (terms[start : start + width] for start in starts):
            for fitting in self._fitting_rows(rows, len(part)):
                given = {each.target for each in self.found if set(each.terms) <= set(part)}
                self._search([term for term in part if term not in given], fitting)

    def _search(self, terms: Sequence[Term], rows: Ints) -> None:
        def explain(places: list[int], _: Floats) -> bool:
            equation = fit([terms[place] for place in places], rows, self._exceptions)
            return self._keep(equation and self._shortened(equation, rows))

        if len(terms) > 1:
            find_dependent(np.column_stack([term.numbers[rows] for term in terms]), explain)

    def _shortened(self, equation: Equation, rows: Ints) -> Equation:
        """The equation with each subtotal in place of its parts: `total = net + tax`, and not all that `net` is."""
        for known in reversed(self.found):
            parts = {part for _, part in known.parts}
            terms = [*(part for _, part in equation.parts), equation.target]
            if 1 < len(parts) < len(terms) and parts <= set(terms) and known.target.filled[rows].all():
                rest = [term for term in terms if term not in parts]
                equation = fit([known.target, *rest], rows, self._exceptions) or equation
        return equation

    def _keep(self, equation: Equation | None) -> bool:
        if equation and not any(set(equation.terms) == set(known.terms) for known in self.found):
            self.found.append(equation)
        return equation is not None

    def _sums_with_nulls(self) -> None:
        """Search once more with NULL taken for 0, as in a total whose discount is optional."""
        related = {term for equation in self.found for term in equation.terms}
        sparse = [
            t for t in self._terms if t.kind is Kind.NUMBER and t.field and t not in related and not t.filled.all()
        ]
        zeroed = [replace(term, sql=f"coalesce({term.sql}, 0)", numbers=np.nan_to_num(term.numbers)) for term in sparse]
        rows = np.arange(len(self._terms[0].numbers))
        if zeroed and len(rows) >= FEWEST_CASES:
            self._sums([*self._free(rows), *zeroed], rows)

    def _products(self, rows: Ints) -> None:
        self._pure_products([term for term in self._free(rows) if term.kind is Kind.NUMBER], rows)
        numbers = [term for term in self._free(rows) if term.kind is Kind.NUMBER]
        groups: list[tuple[Term, ...]] = []
        for degree in (2, 3):
            if len(groups) + comb(len(numbers), degree) <= min(_MOST_PRODUCTS, len(rows) // 2 - len(numbers)):
                groups += combinations(numbers, degree)
        if groups and len(numbers) > 2:
            terms = [*numbers, *(_product(group, ()) for group in groups)]
            self._search(terms, shuffled(rows)[: 3 * len(terms) + _SMALL_FIT])

    def _pure_products(self, terms: Sequence[Term], rows: Ints) -> None:
        """A product of any number of factors and divisors is a sum of logarithms, however wide the table is."""
        terms = [term for term in terms if np.count_nonzero(term.numbers[rows]) >= 0.7 * len(rows)]
        if len(terms) < 2:
            return
        matrix = np.abs(np.column_stack([term.numbers[rows] for term in terms]))
        usable = shuffled(np.flatnonzero(matrix.all(axis=1)))[: 3 * len(terms) + _SMALL_FIT]

        def explain(places: list[int], coefficients: Floats) -> bool:
            powers = np.append(np.round(coefficients), -1).astype(int).tolist()
            if np.abs(coefficients - powers[:-1]).max() > 0.1 or max(map(abs, powers)) > 2:
                return False
            powered = {terms[place]: power for place, power in zip(places, powers, strict=True) if power}
            return any(self._keep(self._as_product(powered, target, rows[usable])) for target in reversed(powered))

        if len(usable) >= len(terms) + FEWEST_CASES:
            find_dependent(np.log(matrix[usable]), explain)

    def _as_product(self, powers: dict[Term, int], target: Term, rows: Ints) -> Equation | None:
        """The equation for `target`, given that the product of the terms to these powers is constant."""
        others = {term: -power * powers[target] for term, power in powers.items() if term is not target}
        factors = [term for term, power in others.items() for _ in range(power)]
        divisors = [term for term, power in others.items() for _ in range(-power)]
        if abs(powers[target]) != 1 or not (divisors or len(factors) > 1):
            return None
        return fit([_product(factors, divisors), target], rows, self._exceptions)


def _varies(term: Term) -> bool:
    return term.filled.sum() >= FEWEST_CASES and bool(np.nanmin(term.numbers) < np.nanmax(term.numbers))


def _product(factors: Sequence[Term], divisors: Sequence[Term]) -> Term:
    numbers = np.ones(len((*factors, *divisors)[0].numbers))
    for term in factors:
        numbers = numbers * term.numbers
    for term in divisors:
        numbers = numbers / np.where(term.numbers == 0, np.nan, term.numbers)
    name = " / ".join([" * ".join(term.name for term in factors) or "1", *(term.name for term in divisors)])
    # Whole numbers would overflow, or be divided without a remainder.
    above = " * ".join(["1e0", *(term.sql for term in factors)])
    sql = " / ".join([above, *(f"nullif({term.sql}, 0)" for term in divisors)])
    return computed_term(name, sql, numbers, (*factors, *divisors))


def differences(pairs: Sequence[tuple[Term, Term]], terms: Sequence[Term], exceptions: int) -> Iterator[Equation]:
    """Where one of the terms is the change from the second of a pair to the first, that equation.

    `Equations` would find it too, but spelled out in the parts of a total.
    """
    if not pairs:
        return
    rows = shuffled(np.arange(len(terms[0].numbers)))[:_SMALL_FIT]
    sizes = np.abs(np.array([term.numbers[rows] for term in terms]))
    for this, previous in pairs:
        change = np.abs(this.numbers - previous.numbers)[rows]
        for at in np.flatnonzero((np.abs(sizes - change) < this.step).mean(axis=1) > 0.9).tolist():
            three = [previous, terms[at], this]
            usable = rows[filled_in(three)[rows]]
            if terms[at] is not this and (equation := fit(three, usable, exceptions)):
                yield equation
                break


def as_law(equation: Equation) -> Law:
    target = equation.target
    means = f"{target.name} = {spelled([(f, part.name) for f, part in equation.parts], equation.constant)}"
    other_side = spelled([(factor, part.number_sql) for factor, part in equation.parts], equation.constant)
    whole = all(abs(factor) == 1 and part.step == 1 and not part.factors for factor, part in equation.parts)
    if equation.exact and whole and target.step == 1:
        holds = f"{target.number_sql} = {other_side}"
    else:
        holds = f"abs({other_side} - {target.number_sql}) <= {equation.margin:g}"
    breakers = tuple(Breaker(term) for term in equation.terms)
    return Law(Form.EQUATION, holds, means, equation.terms, equation.broken, breakers)


def spelled(parts: Iterable[tuple[float, str]], constant: float = 0) -> str:
    """A sum, such as `net + 0.5 * tax - 3`, with what is added before what is taken away."""
    pieces = [(factor, text if abs(factor) == 1 else f"{abs(factor):.10g} * {text}") for factor, text in parts]
    if constant:
        pieces.append((constant, f"{abs(constant):.10g}"))
    pieces.sort(key=lambda piece: piece[0] < 0)
    return " ".join(f"{'-' if factor < 0 else '+'} {text}" for factor, text in pieces).removeprefix("+ ")


def by_state(terms: Sequence[Term], known: Sequence[Law]) -> Iterator[Law]:
    """Sums that hold in the rows of some states only, as a rate may differ by currency."""
    numbers = [term for term in terms if term.kind is Kind.NUMBER]
    states = [term for term in terms if term.kind is Kind.CODE and term.is_state][:_MOST_STATES]
    if not 2 <= len(numbers) <= _MOST_NUMBERS_BY_STATE:
        return
    taken = [law.names for law in known]
    for state in states:
        found: dict[str, tuple[Law, list[object]]] = {}
        for code, choice in enumerate(state.choices):
            rows: Mask = state.codes == code
            if rows.sum() < FEWEST_CASES:
                continue
            for equation in Equations([term.on_rows(rows) for term in numbers], 0, products=False).found:
                law = as_law(equation)
                if not any(law.names <= names for names in taken) and _is_telling(equation):
                    found.setdefault(law.holds, (law, []))[1].append(choice)
        for law, choices in found.values():
            unbroken = np.zeros(len(state.codes), dtype=bool)
            yield replace(law, terms=(*law.terms, state), broken=unbroken, where=state.is_among(choices))
        taken += [law.names for law, _ in found.values()]


def _is_telling(equation: Equation) -> bool:
    """Among the few rows of one state, columns with few values fall on a line by chance."""
    return len(equation.target.choices) >= FEWEST_CASES // 2
