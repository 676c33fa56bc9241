"""Which rule refused a fault, so that it can be dropped first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gameable._engines.base import Obstacle, Refusal, Trouble
from hypothesis_ddl.faults.fault import RowEdit, Step
from hypothesis_ddl.schema.changes import AddDefaultPartition, Change, Drop, DropConstraint, DropStrict
from hypothesis_ddl.schema.model import Constraint, ConstraintKind, Index, Schema

_RULES = {
    Obstacle.NOT_NULL: (ConstraintKind.NOT_NULL, ConstraintKind.PRIMARY_KEY),
    Obstacle.UNIQUE: (ConstraintKind.UNIQUE, ConstraintKind.PRIMARY_KEY),
    Obstacle.CHECK: (ConstraintKind.CHECK,),
    Obstacle.FOREIGN_KEY: (ConstraintKind.FOREIGN_KEY,),
    # A rowid alias takes integers only.
    Obstacle.TYPE: (ConstraintKind.PRIMARY_KEY,),
}


def next_drop(schema: Schema, steps: Sequence[Step], refusal: Refusal | Trouble) -> tuple[int, Change] | None:
    """The likeliest rule that is still in the way, and the step that it refuses.

    That is one that the error names, else one on a written column.
    """
    gone = {change for step in steps for change in step.changes}
    suspects = [
        (suspicion, position, drop)
        for position, step in enumerate(steps)
        if step.fault.edit and refusal.obstacle
        for drop, suspicion in _suspects(schema, step.fault.edit, refusal)
        if suspicion and drop not in gone
    ]
    return max(suspects, key=lambda suspect: suspect[:2])[1:] if suspects else None


def _suspects(schema: Schema, edit: RowEdit, refusal: Refusal | Trouble) -> Iterator[tuple[Change, int]]:
    table, obstacle = edit.table, refusal.obstacle
    assert obstacle is not None
    if obstacle is Obstacle.TYPE and table.strict:
        yield DropStrict(table.name), 9
    if obstacle is Obstacle.PARTITION:
        for other in schema.tables:
            if other.partition_by and (other is table or other.partition_of == table.name):
                yield AddDefaultPartition(other.name), 1 + (f'"{other.name.rpartition(".")[2]}"' in refusal.reason)
    if obstacle is Obstacle.TRIGGER:
        for trigger in schema.triggers_on(table.name):
            yield (
                Drop(trigger),
                (trigger.raises and edit.verb in trigger.events) * (1 + (refusal.reason[-20:] in trigger.sql)),
            )
    if obstacle is Obstacle.FUNCTION:
        yield from ((Drop(trigger), int(edit.verb in trigger.events)) for trigger in schema.triggers_on(table.name))
    for rule in _RULES.get(obstacle, ()):
        for constraint in table.constraints_of(rule):
            yield DropConstraint(table.name, constraint), _suspicion(constraint, edit, refusal.reason)
    for index in schema.indexes_on(table.name) if obstacle is Obstacle.UNIQUE else ():
        yield Drop(index), index.unique * _suspicion(index, edit, refusal.reason)
    for child in schema.tables if obstacle is Obstacle.FOREIGN_KEY else ():
        for key in child.foreign_keys:
            if key.parent == table.name and (edit.verb == "DELETE" or set(key.parent_columns) & set(edit.written)):
                yield DropConstraint(child.name, key), 1 + 4 * bool(key.name and key.name in refusal.reason)


def _suspicion(rule: Constraint | Index, edit: RowEdit, reason: str) -> int:
    expression = rule.expression.strip() if isinstance(rule, Constraint) else ""
    named = any(text and text in reason for text in (rule.name, expression))
    listed = reason.endswith(", ".join(f"{edit.table.name}.{column}" for column in rule.columns) or "\0")
    generated = {column.name for column in edit.table.columns if column.generated}
    return 4 * named + 2 * listed + bool(generated.union(edit.written).intersection(rule.columns))
