"""The algebra behind equations: which terms depend linearly on others, and the simplest equation that says so."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hypothesis_ddl.learning.evidence import FEWEST_CASES
from hypothesis_ddl.learning.laws.terms import Floats, Ints, Kind, Mask, Term, filled_in, shuffled
from hypothesis_ddl.profile.facts import UNLIKELY

MOST_TERMS = 16
_MOST_DIGITS = 6
"""A coefficient that needs more has been fitted to the rows, and is no law."""
_NEARLY_EXPLAINED = 0.1
"""A column is tried as an equation where the others explain all but this share of its spread."""
_FLOAT_NOISE = 1e-9


@dataclass(frozen=True, eq=False)
class Equation:
    """`target` is the sum of `parts`, each times its coefficient, and of `constant`."""

    target: Term
    parts: tuple[tuple[float, Term], ...]
    constant: float
    margin: float
    """What rounding may account for."""
    exact: bool
    broken: Mask

    @property
    def terms(self) -> tuple[Term, ...]:
        """The plain terms that it relates, the target first."""
        return tuple(dict.fromkeys([self.target, *(column for _, part in self.parts for column in part.columns)]))


def find_dependent(matrix: Floats, explain: Callable[[list[int], Floats], bool]) -> None:
    """Call `explain` for each column that the earlier ones nearly determine.

    It gets the places of those that take part, with that column last, and their coefficients. A column that it has
    explained is not used to explain others. This is Gram-Schmidt, so the time grows with the square of the columns.
    """
    rows, width = matrix.shape
    centred = (matrix - matrix.mean(axis=0)).T
    lengths = np.sqrt((centred * centred).sum(axis=1))
    basis: list[int] = []
    axes = np.empty((width, rows))
    # Turns a column's place along the axes into a coefficient for each column of the basis.
    inverse = np.zeros((width, width))
    for place in np.flatnonzero(lengths > _FLOAT_NOISE * np.abs(matrix).max(axis=0)).tolist():
        size = len(basis)
        rest, along = centred[place] / lengths[place], np.zeros(size)
        # The second round removes what the floats of the first have left.
        for _ in range(2):
            share = np.einsum("ij,j->i", axes[:size], rest)
            rest, along = rest - np.einsum("i,ij->j", share, axes[:size]), along + share
        left = float(np.sqrt((rest * rest).sum()))
        weights = np.einsum("ij,j->i", inverse[:size, :size], along)
        if left < _NEARLY_EXPLAINED:
            errors = max(left, _FLOAT_NOISE) * np.sqrt((inverse[:size, :size] ** 2).sum(axis=1) / max(rows - size, 1))
            taking_part = np.flatnonzero(np.abs(weights) > 5 * errors)
            others = [basis[at] for at in taking_part]
            coefficients = weights[taking_part] * lengths[place] / lengths[others]
            if 0 < len(others) < MOST_TERMS and explain([*others, place], coefficients):
                continue
        if left > 100 * _FLOAT_NOISE:
            axes[size] = rest / left
            inverse[:size, size], inverse[size, size] = -weights / left, 1 / left
            basis.append(place)


def fit(terms: Sequence[Term], rows: Ints, exceptions: int) -> Equation | None:
    """The simplest equation among the terms, or None. It is fitted on `rows`, and then tried on all.

    So many rows may be `exceptions` to it.
    """
    matrix = np.column_stack([term.numbers[rows] for term in terms])
    centred = matrix - matrix.mean(axis=0)
    lengths = np.sqrt((centred * centred).sum(axis=0))
    if not lengths.all():
        return None
    weights = np.linalg.svd(centred / lengths, full_matrices=False)[2][-1] / lengths
    # Most candidates are only correlated, and miss by far more than any rounding could.
    if np.std(centred @ weights) > np.abs(weights) @ [term.step for term in terms]:
        return None
    factors = {factor for term in terms for factor in term.factors}
    targets = [at for at, term in enumerate(terms) if not term.factors and term not in factors and weights[at]]
    targets = [at for at in targets if terms[at].own] or targets
    found = [each for at in reversed(targets) for each in _solved(terms, at, -weights / weights[at], exceptions)]
    best = min(found, key=_complexity, default=None)
    return best if best and _is_no_chance(best) else None


def _solved(terms: Sequence[Term], at: int, coefficients: Floats, exceptions: int) -> Iterator[Equation]:
    """The equations for one of the terms, with its coefficients rounded to ever more digits until none is broken."""
    target, others = terms[at], [place for place in range(len(terms)) if place != at]
    filled = filled_in(terms)
    for digits in range(1, _MOST_DIGITS + 1):
        parts = tuple((_rounded(coefficients[place], digits), terms[place]) for place in others)
        # Only the distance between times means anything.
        if sum(factor for factor, part in parts if part.kind is Kind.TIME) != (target.kind is Kind.TIME):
            continue
        misses = target.numbers - sum(factor * part.numbers for factor, part in parts)
        equation = _closest(target, parts, misses, filled)
        if equation.broken.sum() <= exceptions:
            yield equation
            if not equation.broken.any():
                return


def _closest(target: Term, parts: tuple[tuple[float, Term], ...], misses: Floats, filled: Mask) -> Equation:
    """The equation with the plainest constant and the narrowest margin that leave the fewest rows broken."""
    # A whole number that goes into a sum is exact. One that comes out of it may have been rounded.
    inexact = [abs(factor) * part.step for factor, part in parts if not part.factors and part.step < 1]
    rounding = _rounded((target.step + sum(inexact)) * 0.55, 2)
    noise = max(1e-12 * float(np.abs(target.numbers[filled]).max()), target.step * 1e-4)
    middle = float(np.median(misses[filled]))
    constants = dict.fromkeys([0.0, *(_rounded(middle, digits) for digits in (1, 2, 4, _MOST_DIGITS))])
    options = [(constant, exact) for constant in constants for exact in (True, False)]
    broken = {
        (constant, exact): filled & (np.abs(misses - constant) > (noise if exact else rounding))
        for constant, exact in options
    }
    constant, exact = min(options, key=lambda option: np.count_nonzero(broken[option]))
    margin = _rounded(max(target.step / 2, noise), 1) if exact else rounding
    return Equation(target, parts, constant, margin, exact, broken[constant, exact])


def _complexity(equation: Equation) -> tuple[int, int, bool, int]:
    """What makes `total = net + tax` better than `net = total - tax`, and `tax = 0.06 * net` than its inverse."""
    digits = sum(len(f"{abs(factor):e}".split("e")[0].rstrip("0")) for factor, _ in equation.parts)
    negative = sum(factor < 0 for factor, _ in equation.parts)
    return int(equation.broken.sum()), digits, not equation.exact, negative


def _is_no_chance(equation: Equation) -> bool:
    """Whether enough different rows obey it, and shuffling any one of its terms would break it."""
    parts = ((1.0, equation.target), *equation.parts)
    filled = filled_in(term for _, term in parts)
    shares = np.column_stack([factor * term.numbers[filled] for factor, term in parts])
    # Any two different rows lie on a line, and any three on a plane.
    is_copy = len(parts) == 2 and equation.parts[0][0] == 1 and not equation.constant
    fewest = FEWEST_CASES if not equation.exact else 2 if is_copy else len(parts) + 2
    if filled.sum() < FEWEST_CASES or len(set(map(bytes, shares))) < fewest:
        return False
    moved = np.abs(shares - shuffled(shares))
    if not equation.exact and moved.mean(axis=0).min() < 5 * equation.margin:
        return False
    needed = UNLIKELY + 10 * equation.broken.sum()
    return bool((moved > equation.margin).sum(axis=0).min() >= needed)


def _rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")
