"""A fault: one way to harm one aspect of one table or column."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.extents import Reach
from hypothesis_ddl.schema.changes import Change
from hypothesis_ddl.schema.model import Table

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

T = TypeVar("T")

VALUE_ASPECTS = (Aspect.PRESENCE, Aspect.UNIQUENESS, Aspect.REFERENCES, Aspect.DOMAIN, Aspect.FRESHNESS)
"""The aspects that are about a column's values: with no values left, each passes with nothing to check."""


class Claim(NamedTuple):
    """One aspect of a table, or of one of its columns, indexes or triggers."""

    table: str
    part: str
    """Empty for the table: as a claim that takes in all of its parts."""
    aspect: Aspect


class Effect(Enum):
    """What an edit does to values. A check that bounds a column on one side answers for only some of these."""

    LOWER = auto()
    HIGHER = auto()
    SHRUNK = auto()
    """Numbers move towards zero, and keep their sign."""
    UNSEEN = auto()
    """Comparisons misread the values or pass over them, as with text in a number column."""
    MALFORMED = auto()
    """Text, codes or JSON lose their usual form."""
    OTHER = auto()
    """Each value is still plausible by itself."""


@dataclass(frozen=True, eq=False, repr=False)
class RowEdit:
    """The part of a fault that changes rows."""

    table: Table
    """The table from which an extent picks rows."""
    verb: str
    """`INSERT`, `UPDATE` or `DELETE`."""
    statements: Callable[[str], tuple[str, ...]]
    """The SQL, given the condition that picks the rows."""
    noun: str
    predicate: str
    """With `noun` it says what is wrong: so many of the `values of t.c` are `now NULL`."""
    population: int
    """How many of `noun` the baseline has."""
    evidence: str = ""
    """A query with one row for each of `noun`. The damage is the rows that it loses, or with `grows` gains."""
    grows: bool = False
    written: tuple[str, ...] = ()
    reach: Reach = Reach.ANY
    effect: Effect = Effect.OTHER


@dataclass(frozen=True, eq=False, repr=False)
class Fault:
    """Faults of one operator with the same table and part are variants of each other, the plainest first."""

    table: str
    part: str
    """The column, index, trigger or constraint that it harms; empty for the table."""
    harms: frozenset[Claim]
    columns: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    """Changes to the schema. They come before `statements` and `edit`."""
    statements: tuple[str, ...] = ()
    sentence: str = ""
    """What is wrong, for a fault without an edit."""
    edit: RowEdit | None = None
    voids: frozenset[Claim] = frozenset()
    """What it also harms when it touches every row."""
    refused_by: tuple[Change, ...] = ()
    """Drops of the constraints and triggers that are sure to refuse or undo it. Others show when it is tried."""
    plain: bool = False
    """Catching it makes a claim."""
    harmful: bool = True
    """False for a fault that only finds out what a probe looks at, and is never a witness."""
    drawn: Callable[[], SearchStrategy[Fault]] | None = None
    """Further variants with other parameters, for the search."""
    operator: str = ""
    aspect: Aspect = Aspect.STRUCTURE


def with_ladder(make: Callable[[T], Fault], first: T, others: Iterable[T]) -> Fault:
    """The fault for one parameter. The search draws the others, and shrinks towards the earliest."""

    def drawn() -> SearchStrategy[Fault]:
        from hypothesis.strategies import sampled_from

        return sampled_from(ladder)

    ladder = [make(parameter) for parameter in others]
    return replace(make(first), drawn=drawn if ladder else None)
