"""A fault is one way to harm one aspect of one table or column.

An operator derives it. A step is a fault on some rows, with whatever would refuse it dropped first.
A mutation is a sequence of steps.
"""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.faults.extents import ALL, Extent, FixedExtent, Reach
from hypothesis_ddl.faults.ids import FaultId
from hypothesis_ddl.schema.changes import Change, Drop, DropConstraint, DropStrict, Inapplicable
from hypothesis_ddl.schema.model import Constraint, ConstraintKind, Schema, Table

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

T = TypeVar("T")
Statements = Callable[[str], tuple[str, ...]]

VALUE_ASPECTS = (Aspect.PRESENCE, Aspect.UNIQUENESS, Aspect.REFERENCES, Aspect.DOMAIN, Aspect.FRESHNESS)
"""The aspects that are about a column's values. A check of any of them passes once no value is left."""


class Claim(NamedTuple):
    """One aspect of a table, or of one of its columns, indexes or triggers."""

    table: str
    part: str
    """Empty for the table itself. A claim on the table covers all of its parts."""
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
    statements: Statements
    """The SQL, given the condition that picks the rows."""
    noun: str
    predicate: str
    """With `noun` it makes the description: 12 of the `values of t.c` are `now NULL`."""
    population: int
    """How many of `noun` the baseline has."""
    evidence: str = ""
    """A query with one row for each of `noun`. The damage is how many rows it loses, or with `grows` gains."""
    grows: bool = False
    written: tuple[str, ...] = ()
    reach: Reach = Reach.ANY
    effect: Effect = Effect.OTHER


@dataclass(frozen=True, eq=False, repr=False)
class Fault:
    """One way to harm a table. Those of one operator, table and part are variants of each other, the plainest first."""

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
    """The claims that it also breaks when it touches every row, because nothing is then left to check."""
    refused_by: tuple[Change, ...] = ()
    """Drops of the constraints and triggers that are sure to refuse or undo it. Others show when it is tried."""
    plain: bool = False
    """A determiner that catches it is taken to claim what it harms."""
    harmful: bool = True
    """False for a fault that only finds out what a probe looks at, and is never a witness."""
    listed: tuple[Callable[[], Fault], ...] = ()
    """Each makes a further variant with another parameter, for the search. The plainest comes first."""
    drawn: Callable[[], SearchStrategy[Fault]] | None = None
    """The same, where the parameters are too many to list."""
    operator: str = ""
    aspect: Aspect = Aspect.STRUCTURE
    rows: str = ""
    """The name of its extent, where `on` has fixed that."""

    @property
    def id(self) -> FaultId:
        # An index or a trigger is often named after its table, which the id has already.
        part = self.part if self.columns else self.part.removeprefix(f"{self.table}_")
        return FaultId(self.operator, self.table, part, self.rows)

    def on(self, extent: FixedExtent) -> Fault:
        """The same fault on these rows and no others. Catching it claims nothing, and the search does not vary it."""
        edit = self.row_edit
        return replace(
            self.fixed(extent.condition),
            part=self.part or extent.part,
            columns=self.columns or tuple(filter(None, [extent.part])),
            sentence=f"{extent.words}, the {edit.noun} are {edit.predicate.removeprefix('now ')}",
            voids=frozenset(),
            plain=False,
            rows=extent.name,
        )

    def fixed(self, condition: str) -> Fault:
        """The fault with its SQL written out for the rows that meet the condition, or for all where that is empty.

        It takes no other extent or parameter any more, and as plain data it can be pickled.
        """
        edit = self.edit
        if edit:
            statements = partial(_regardless, edit.statements(condition))
            edit = replace(edit, statements=statements, evidence="", reach=Reach.WHOLE)
        return replace(self, edit=edit, listed=(), drawn=None)

    @property
    def row_edit(self) -> RowEdit:
        """The edit of a fault that is known to have one."""
        assert self.edit is not None
        return self.edit

    def varied(self, other: Fault) -> Fault:
        """One of its further variants, as a fault of the same operator."""
        return replace(other, operator=self.operator, aspect=self.aspect)

    def qualified(self, remark: str) -> Fault:
        """The same fault, whose description goes on with the remark."""
        return replace(self, edit=replace(self.row_edit, predicate=f"{self.row_edit.predicate}, {remark}"))


def _regardless(statements: tuple[str, ...], _condition: str) -> tuple[str, ...]:
    return statements


def with_variants(make: Callable[[T], Fault], first: T, others: Iterable[T]) -> Fault:
    """The fault for one parameter. The search tries the others, in their order."""
    return replace(make(first), listed=tuple(partial(make, parameter) for parameter in others))


@dataclass(frozen=True)
class Step:
    fault: Fault
    extent: Extent = ALL
    cleared: tuple[Change, ...] = ()
    """Drops of the constraints and triggers that would refuse the fault. In a real incident they are gone too."""

    @classmethod
    def of(cls, fault: Fault, extent: Extent = ALL) -> Step:
        return cls(fault, extent, fault.refused_by)

    @property
    def harms(self) -> frozenset[Claim]:
        return self.fault.harms | self.fault.voids if self.extent == ALL else self.fault.harms

    @property
    def changes(self) -> tuple[Change, ...]:
        return self.cleared + self.fault.changes

    @property
    def statements(self) -> tuple[str, ...]:
        edit = self.fault.edit
        return self.fault.statements + (edit.statements(self.extent.where(edit.table)) if edit else ())


def render(schema: Schema, steps: Sequence[Step]) -> str:
    """The SQL of a mutation, or Inapplicable. Schema changes come first, so that a table is rebuilt only once."""
    changes = tuple(dict.fromkeys(change for step in steps for change in step.changes))
    dialect = dialect_named(schema.dialect)
    statements = dialect.alter(schema, changes) if changes else ()
    edits = (step.fault.edit for step in steps)
    for table in {edit.table.name: edit.table for edit in edits if edit and edit.verb != "INSERT"}.values():
        statements += dialect.unlocking(schema, changes, table)
    return "\n".join((*statements, *(statement for step in steps for statement in step.statements)))


def render_or_empty(schema: Schema, steps: Sequence[Step]) -> str:
    """Like `render`, and empty where the steps are inapplicable."""
    try:
        return render(schema, steps)
    except Inapplicable:
        return ""


def describe(step: Step, damaged: int | None = None) -> str:
    """What is wrong, as a clause. `damaged` is the measured figure; without it there is none."""
    edit = step.fault.edit
    if edit is None or step.fault.sentence:
        return step.fault.sentence
    if damaged is None:
        return f"{'the' if step.extent == ALL else 'some'} {edit.noun} are {edit.predicate.removeprefix('now ')}"
    if damaged == edit.population > 1:
        return f"all {damaged:,} {edit.noun} are {edit.predicate}"
    return f"{damaged:,} of {edit.population:,} {edit.noun} {'is' if damaged == 1 else 'are'} {edit.predicate}"


def name_constraint(constraint: Constraint) -> str:
    if constraint.kind is ConstraintKind.CHECK:
        return f"CHECK ({textwrap.shorten(constraint.expression, 60, placeholder=' …')})"
    if constraint.kind is ConstraintKind.NOT_NULL:
        return f"NOT NULL on {constraint.columns[0]}"
    return f"{constraint.kind} ({', '.join(constraint.columns)})"


def name_cleared(change: Change) -> str:
    """The name of the constraint, trigger or index that a change in `Step.cleared` drops."""
    if isinstance(change, DropConstraint):
        return name_constraint(change.constraint)
    if isinstance(change, Drop):
        return f"{type(change.target).__name__.lower()} {change.target.name}"
    return "STRICT" if isinstance(change, DropStrict) else ""
