"""Finds the constraint, index or trigger that refused a fault, so that the fault can drop it first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gameable._engines.base import Obstacle, Refusal, Trouble
from hypothesis_ddl.faults.fault import RowEdit, Step
from hypothesis_ddl.schema.changes import AddDefaultPartition, Change, Drop, DropConstraint, DropStrict
from hypothesis_ddl.schema.model import Constraint, ConstraintKind, Index, Schema

_CONSTRAINT_KINDS: dict[Obstacle | None, tuple[ConstraintKind, ...]] = {
    Obstacle.NOT_NULL: (ConstraintKind.NOT_NULL, ConstraintKind.PRIMARY_KEY),
    Obstacle.UNIQUE: (ConstraintKind.UNIQUE, ConstraintKind.PRIMARY_KEY),
    Obstacle.CHECK: (ConstraintKind.CHECK,),
    Obstacle.FOREIGN_KEY: (ConstraintKind.FOREIGN_KEY,),
    # A rowid alias takes integers only.
    Obstacle.TYPE: (ConstraintKind.PRIMARY_KEY,),
}


# How strongly each kind of evidence points at a suspect. Each outweighs all below it together.
_CERTAIN, _NAMED, _SAME_COLUMNS, _POSSIBLE = 8, 4, 2, 1


def next_drop(schema: Schema, steps: Sequence[Step], failure: Refusal | Trouble) -> tuple[int, Change] | None:
    """The position of the step that was refused, and the change that removes the likeliest cause.

    That is what the refusal names, else something on a column that the step writes. None where nothing is left to drop.
    """
    refusal = failure if isinstance(failure, Refusal) else Refusal(failure.reason, failure.obstacle)
    gone = {change for step in steps for change in step.changes}
    suspects = [
        (score, position, drop)
        for position, step in enumerate(steps)
        if step.fault.edit
        for drop, score in _suspects(schema, step.fault.edit, refusal)
        if score and drop not in gone
    ]
    return max(suspects, key=lambda suspect: suspect[:2])[1:] if suspects else None


def _suspects(schema: Schema, edit: RowEdit, refusal: Refusal) -> Iterator[tuple[Change, int]]:
    """Each change that removes an obstacle of the refusal's kind, with a score that is 0 where it cannot help."""
    table, obstacle = edit.table, refusal.obstacle
    if obstacle is Obstacle.TYPE and table.strict:
        yield DropStrict(table.name), _CERTAIN
    if obstacle is Obstacle.PARTITION:
        for other in schema.tables:
            if other.partition_by and (other is table or other.partition_of == table.name):
                yield AddDefaultPartition(other.name), _POSSIBLE + _is_called(other.name, refusal.table)
    for trigger in schema.triggers_on(table.name):
        if obstacle is Obstacle.FUNCTION and edit.verb in trigger.events:
            yield Drop(trigger), _POSSIBLE
        if obstacle is Obstacle.TRIGGER and edit.verb in trigger.events and trigger.raises:
            # Only the end of the message is sought, because the trigger may compute the rest or escape a quote in it.
            yield Drop(trigger), _POSSIBLE + (refusal.raised[-20:] in trigger.sql)
    for constraint in table.constraints_of(*_CONSTRAINT_KINDS.get(obstacle, ())):
        yield DropConstraint(table.name, constraint), _score(constraint, edit, refusal)
    if obstacle is Obstacle.UNIQUE:
        yield from ((Drop(each), _score(each, edit, refusal)) for each in schema.indexes_on(table.name) if each.unique)
    if obstacle is not Obstacle.FOREIGN_KEY:
        return
    for child in schema.tables:
        for key in child.foreign_keys:
            if key.parent == table.name and (edit.verb == "DELETE" or set(key.parent_columns) & set(edit.written)):
                yield DropConstraint(child.name, key), _POSSIBLE + _NAMED * _is_called(key.name, refusal.constraint)


def _score(suspect: Constraint | Index, edit: RowEdit, refusal: Refusal) -> int:
    expression = suspect.expression.strip() if isinstance(suspect, Constraint) else ""
    named = _is_called(suspect.name, refusal.constraint) or bool(expression and expression == refusal.constraint)
    in_table = not refusal.table or _is_called(edit.table.name, refusal.table)
    same_columns = in_table and bool(refusal.columns) and refusal.columns == suspect.columns
    changed = {*edit.written, *(column.name for column in edit.table.columns if column.generated)}
    return _NAMED * named + _SAME_COLUMNS * same_columns + _POSSIBLE * (not changed.isdisjoint(suspect.columns))


def _is_called(name: str | None, given: str) -> bool:
    """Whether a name of the schema model is the one that a refusal gives, perhaps without its schema."""
    return bool(name and given) and f".{name}".endswith(f".{given}")
