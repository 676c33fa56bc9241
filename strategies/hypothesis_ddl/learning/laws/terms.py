"""What the search works on: the terms of a widened row, and the laws that it finds among them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, IntEnum, auto
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hypothesis_ddl.faults.operators.plausible import LOWEST
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.counts import can_be_named
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import Role, Sample, Stamp, Unit
from hypothesis_ddl.profile.profiling import MOST_CHOICES
from hypothesis_ddl.profile.stamps import all_seconds_of

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

_LARGEST = 1e15
"""Beyond this a float has lost the digits that an equation needs."""
_MOST_DECIMALS = 6


class Kind(Enum):
    NUMBER = auto()
    TIME = auto()
    CODE = auto()
    """Its values can only be told apart: a key, a link, a choice or a text."""


@dataclass(frozen=True, eq=False)
class Term:
    """One value of each sampled row: a column of its own or of a related row, an aggregate, or a product of those."""

    name: str
    """How a sentence calls it."""
    sql: str
    kind: Kind
    values: NDArray[Any]
    """As the database gave them."""
    numbers: Floats
    """Times are in epoch seconds. NaN stands for NULL, and for all that is no number."""
    field: Field | None = None
    own: bool = True
    """It is of the row itself, and not of its parent, its children or the row before it."""
    factors: tuple[Term, ...] = ()

    @property
    def columns(self) -> tuple[Term, ...]:
        """The plain terms that it is made of."""
        return self.factors or (self,)

    @property
    def number_sql(self) -> str:
        if self.field and (stamp := self.field.profile.stamp) and stamp.unit is not Unit.SECONDS:
            return f"({self.field.site.dialect.restamp(self.sql, stamp, Stamp(Unit.SECONDS))})"
        return self.sql

    @cached_property
    def choices(self) -> list[Any]:
        """Its different values, in the order of their `codes`."""
        return [value for value in dict.fromkeys(self.values.tolist()) if value is not None]

    @cached_property
    def codes(self) -> Ints:
        """A number for each value, and -1 for NULL."""
        places = {value: at for at, value in enumerate(self.choices)}
        return np.array([places.get(value, -1) for value in self.values.tolist()], dtype=np.intp)

    @cached_property
    def filled(self) -> Mask:
        filled: Mask = self.codes >= 0 if self.kind is Kind.CODE else ~np.isnan(self.numbers)
        return filled

    @cached_property
    def step(self) -> float:
        """The last decimal place that its numbers use, which is what they may have been rounded to."""
        numbers = self.numbers[self.filled]
        for decimals in range(_MOST_DECIMALS + 1):
            scaled = numbers * 10**decimals
            if np.all(np.abs(scaled - np.round(scaled)) <= 1e-6 + 1e-14 * np.abs(scaled)):
                return 10.0**-decimals
        # They were never rounded, except perhaps to a float of four bytes.
        return float(np.abs(numbers).max()) * 1e-6

    @property
    def is_discrete(self) -> bool:
        """Whether its values can name things, as codes and whole numbers do."""
        return self.kind is Kind.CODE or (self.kind is Kind.NUMBER and self.step == 1)

    @cached_property
    def is_state(self) -> bool:
        """Whether it sorts the rows into a few kinds."""
        few = self.is_discrete and 1 < len(self.choices) <= MOST_CHOICES
        return few and all(map(can_be_named, self.choices))

    @property
    def is_rewritten(self) -> bool:
        """Whether it is a time that is named like `updated_at`. What it equals today, it need not equal tomorrow."""
        return self.kind is Kind.TIME and words.says(self.name.rpartition(".")[2], words.UPDATED | words.LOADED)

    def on_rows(self, rows: Ints | Mask) -> Term:
        return replace(self, values=self.values[rows], numbers=self.numbers[rows])

    def qualified(self, alias: str, owner: str = "") -> Term:
        """The column under a table's alias. With an `owner`, such as its table's name, it is of another row."""
        name = f"{owner}.{self.name}" if owner else self.name
        return replace(self, name=name, sql=f"{alias}.{self.sql}", own=not owner)

    def is_among(self, choices: Iterable[Any]) -> str:
        """A condition: it has one of these values."""
        assert self.field is not None
        dialect, listed = self.field.site.dialect, sorted(choices, key=str)
        if self.field.role is Role.FLAG and not self.field.profile.numeric and not dialect.stores_any_type:
            listed = [bool(choice) for choice in listed]
        # An enum refuses to be compared with a value that it has since lost, and its text does not.
        value = dialect.as_text(self.field.column, self.sql) if isinstance(listed[0], str) else self.sql
        literals = ", ".join(map(dialect.literal, listed))
        return f"{value} = {literals}" if len(listed) == 1 else f"{value} IN ({literals})"


@dataclass(frozen=True)
class Breaker:
    """A fault of the catalogue that breaks a law."""

    term: Term
    operator: str = "misplaced-values"
    variant: int = LOWEST


class Form(IntEnum):
    """The forms of law, the strongest first."""

    EQUATION = auto()
    COPY = auto()
    DEPENDENCY = auto()
    GROUP = auto()
    STATE = auto()
    ORDER = auto()
    INEQUALITY = auto()


@dataclass(frozen=True, eq=False)
class Law:
    """A condition that the sampled rows meet."""

    form: Form
    holds: str
    means: str
    terms: tuple[Term, ...]
    """The plain terms that it relates."""
    broken: Mask
    """The few rows that are exceptions to it."""
    breakers: tuple[Breaker, ...]
    where: str = ""

    @property
    def is_selective(self) -> bool:
        """Whether a wrong value often meets it all the same, so that a fault must touch many rows to break it."""
        return bool(self.where) or self.form in (Form.DEPENDENCY, Form.STATE)

    @property
    def names(self) -> frozenset[str]:
        return frozenset(term.name for term in self.terms)

    @property
    def is_widened(self) -> bool:
        """Whether it relates the row itself to another."""
        return {term.own for term in self.terms} == {True, False}


def all_of(laws: Sequence[Law], means: str) -> Law:
    """Laws of one form as one, which takes one line of a spec."""
    if len(laws) == 1:
        return laws[0]
    terms = tuple(dict.fromkeys(term for law in laws for term in law.terms))
    breakers = tuple(dict.fromkeys(breaker for law in laws for breaker in law.breakers))
    broken = np.logical_or.reduce([law.broken for law in laws])
    return Law(laws[0].form, " AND ".join(law.holds for law in laws), means, terms, broken, breakers)


def terms_of(site: Site, sample: Sample) -> list[Term]:
    """A term for each column of the sample that has a value."""
    fields = [field for field in site.all_fields if field.name in sample]
    terms = [column_term(field, sample[field.name]) for field in fields]
    return [term for term in terms if term.filled.any()]


def column_term(field: Field, cells: Sequence[Any]) -> Term:
    values = np.array(cells, dtype=object)
    if stamp := field.profile.stamp:
        return Term(field.name, field.ref, Kind.TIME, values, as_numbers(all_seconds_of(cells, stamp)), field)
    if field.profile.numeric and field.role in (Role.NUMBER, Role.FLAG):
        return Term(field.name, field.ref, Kind.NUMBER, values, as_numbers(cells), field)
    return Term(field.name, field.ref, Kind.CODE, values, np.full(len(cells), np.nan), field)


def computed_term(name: str, sql: str, numbers: Floats, factors: tuple[Term, ...] = (), *, own: bool = True) -> Term:
    return Term(name, sql, Kind.NUMBER, numbers, numbers, None, own, factors)


def as_numbers(cells: Sequence[Any]) -> Floats:
    numbers = np.array([cell if isinstance(cell, int | float) else np.nan for cell in cells], dtype=np.float64)
    numbers[np.abs(numbers) > _LARGEST] = np.nan
    return numbers


def filled_in(terms: Iterable[Term]) -> Mask:
    """The rows in which all of the terms have a value."""
    filled: Mask = np.logical_and.reduce([term.filled for term in terms])
    return filled


def shuffled(values: NDArray[Any]) -> NDArray[Any]:
    """The values in another order, which is the same in every run."""
    return values[_permutation(len(values))]


@cache
def _permutation(size: int) -> Ints:
    # Sorting by a multiplicative hash needs no generator, whose stream could change with numpy's version.
    mixed = np.arange(1, size + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.argsort(mixed ^ (mixed >> np.uint64(32)))


def correlation(one: Floats, other: Floats) -> float:
    """Pearson's, over the rows that have both. 0 where either does not vary."""
    both = ~(np.isnan(one) | np.isnan(other))
    if both.sum() < 2:
        return 0
    one, other = one[both] - one[both].mean(), other[both] - other[both].mean()
    spread = float(np.sqrt((one * one).sum() * (other * other).sum()))
    return float((one * other).sum()) / spread if spread else 0
