"""A mutation is a sequence of steps: each a fault, on some rows, with whatever stood in its way dropped first."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.faults.extents import ALL, Extent
from hypothesis_ddl.faults.fault import Claim, Fault
from hypothesis_ddl.schema.changes import Change, Drop, DropConstraint, DropStrict
from hypothesis_ddl.schema.model import Constraint, ConstraintKind, Schema


@dataclass(frozen=True)
class Step:
    fault: Fault
    extent: Extent = ALL
    cleared: tuple[Change, ...] = ()
    """Drops of the rules that refuse the fault. That is how it happens in life."""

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
    """What a change that only clears the way has dropped."""
    if isinstance(change, DropConstraint):
        return name_constraint(change.constraint)
    if isinstance(change, Drop):
        return f"{type(change.target).__name__.lower()} {change.target.name}"
    return "STRICT" if isinstance(change, DropStrict) else ""
