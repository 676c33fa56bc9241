"""A table's sample, and the laws among its own columns that the wider searches build on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning.data import Data
from hypothesis_ddl.learning.evidence import FEWEST_CASES
from hypothesis_ddl.learning.laws import dependencies, equations
from hypothesis_ddl.learning.laws.terms import (
    Floats,
    Kind,
    Law,
    Term,
    terms_of,
)
from hypothesis_ddl.profile.facts import DAY, Role

_ROWS_FOR_EACH_EXCEPTION = 200
_MOST_GROUPINGS = 12
_UNDATED_HISTORY = 60
"""How many days a table without a clock is taken to have been watched."""


@dataclass(frozen=True, eq=False)
class OwnRows:
    """A table's sample, and the laws among its own columns."""

    site: Site
    terms: list[Term]
    days: Floats | None
    """The day on which each row arrived."""
    laws: list[Law]
    given: frozenset[str]
    """The columns that an equation gives from the others. No further equation needs them."""

    @property
    def is_timed(self) -> bool:
        return self.days is not None

    @property
    def exceptions(self) -> int:
        return _exceptions(self.days)

    @property
    def span(self) -> float:
        """Over how many days the sampled rows arrived."""
        return _UNDATED_HISTORY if self.days is None else float(np.nanmax(self.days) - np.nanmin(self.days)) + 1

    def term(self, name: str) -> Term | None:
        return next((term for term in self.terms if term.name == name), None)


def own_rows(data: Data, name: str) -> OwnRows:
    site = data.site(name)
    terms = terms_of(site, data.sample(name))
    days = next((t.numbers // DAY for t in terms if t.field is site.clock and t.kind is Kind.TIME), None)
    exceptions = _exceptions(days)
    found = equations.Equations(terms, exceptions).found
    # Two times that are always equal are how rows begin, and part when one is first changed.
    found = [each for each in found if each.constant or [t.kind for t in each.terms] != [Kind.TIME] * 2]
    laws = [equations.as_law(each) for each in found]
    given = frozenset(each.target.name for each in found)
    laws += equations.by_state([term for term in terms if term.name not in given], laws)
    # Two numberings that have kept in step so far part with the first row that is rolled back.
    codes = [term for term in terms if term.kind is Kind.CODE and len(term.choices) < term.filled.sum()]
    for at, code in enumerate(codes):
        laws += dependencies.copies([code], codes[:at], exceptions)
    return OwnRows(site, terms, days, laws, given)


def _exceptions(days: Floats | None) -> int:
    """How many rows may break a law. Without a clock, nothing says how often that happens."""
    return 0 if days is None else len(days) // _ROWS_FOR_EACH_EXCEPTION


def groupings(own: OwnRows) -> list[Term]:
    """The codes by which rows may belong together: links and parts of keys first, and of equivalent ones the first."""
    keyed = {name for key in own.site.profile.keys if len(key.columns) > 1 for name in key.columns}
    repeating = [t for t in own.terms if t.is_discrete and 1 < len(t.choices) <= t.filled.sum() - FEWEST_CASES]
    repeating = [term for term in repeating if term.kind is Kind.CODE or len(term.choices) <= term.filled.sum() / 2]

    def rank(term: Term) -> tuple[bool, bool]:
        is_link = term.field is not None and term.field.role is Role.LINK
        return not (is_link or term.name in keyed), term.kind is not Kind.CODE

    found: dict[bytes, Term] = {}
    for term in sorted(repeating, key=rank):
        found.setdefault(bytes(term.codes), term)
    return list(found.values())[:_MOST_GROUPINGS]


def unimplied(laws: Iterable[Law], known: Sequence[Law]) -> list[Law]:
    """The laws whose terms no stronger law relates already."""
    return [law for law in laws if not any(law.names <= other.names for other in known if not other.is_selective)]
