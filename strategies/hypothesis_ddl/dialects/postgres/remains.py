"""What a later change may still touch once an earlier one is made."""

from __future__ import annotations

from dataclasses import replace

from hypothesis_ddl.dialects.postgres.tokens import names
from hypothesis_ddl.schema import changes as c
from hypothesis_ddl.schema.model import Constraint, ConstraintKind, Index, Schema, Table, Trigger


def after(schema: Schema, change: c.Change) -> Schema:
    """The schema without all that the change removed or redefined, whose old definition must not be used again."""
    match change:
        case c.Drop(Trigger(table=table, name=name)) | c.EmptyTrigger(table, name) | c.DisableTrigger(table, name):
            return replace(schema, triggers=tuple(t for t in schema.triggers if (t.table, t.name) != (table, name)))
        case c.Drop(Index(name=name)) | c.WeakenIndex(name):
            return replace(schema, indexes=tuple(index for index in schema.indexes if index.name != name))
        case c.Drop(target) | c.Decoy(target):
            return _without_relations(schema, {target.name})
        case c.DropColumn() | c.RenameColumn() | c.Retype() | c.Reshape():
            return _without_column(schema, change.table, change.column)
        case c.DropConstraint() | c.LoosenCheck() | c.DropActions() | c.InvalidateConstraint():
            return _without_constraint(schema, change.table, change.constraint)
        case c.DropTrait(name, column, c.Trait.AUTOINCREMENT):
            return replace(schema, tables=tuple(_unfed(t, column) if t.name == name else t for t in schema.tables))
        case c.DetachPartition(name):
            return replace(
                schema, tables=tuple(replace(t, partition_of=None) if t.name == name else t for t in schema.tables)
            )
        case c.DisableRowSecurity(name):
            return replace(
                schema, tables=tuple(replace(t, row_security=False) if t.name == name else t for t in schema.tables)
            )
        case _:
            return schema


def _unfed(table: Table, name: str) -> Table:
    columns = (replace(k, serial=False, identity="", sequence=None) if k.name == name else k for k in table.columns)
    return replace(table, columns=tuple(columns))


def _without_relations(schema: Schema, gone: set[str]) -> Schema:
    if not gone:
        return schema
    tables = (table for table in schema.tables if table.name not in gone)
    left = replace(
        schema,
        tables=tuple(replace(t, constraints=tuple(k for k in t.constraints if k.parent not in gone)) for t in tables),
        indexes=tuple(index for index in schema.indexes if index.table not in gone),
        triggers=tuple(trigger for trigger in schema.triggers if trigger.table not in gone),
        views=tuple(view for view in schema.views if view.name not in gone),
        opaque=tuple(other for other in schema.opaque if other.name not in gone),
    )
    partitions = {table.name for table in left.tables if table.partition_of in gone}
    return _without_relations(left, partitions | {view.name for view in left.views if gone.intersection(view.sources)})


def _without_column(schema: Schema, owner: str, column: str) -> Schema:
    def trimmed(table: Table) -> Table:
        own = table.name == owner
        kept = (k for k in table.constraints if not (k.parent == owner and column in k.parent_columns))
        return replace(
            table,
            columns=tuple(other for other in table.columns if not (own and other.name == column)),
            constraints=tuple(k for k in kept if not (own and column in k.columns)),
        )

    left = replace(
        schema,
        tables=tuple(map(trimmed, schema.tables)),
        indexes=tuple(i for i in schema.indexes if i.table != owner or column not in names(i.sql)),
        triggers=tuple(t for t in schema.triggers if t.table != owner or column not in names(t.sql)),
    )
    return _without_relations(left, {v.name for v in schema.views if owner in v.sources and column in names(v.sql)})


def _without_constraint(schema: Schema, owner: str, gone: Constraint) -> Schema:
    def goes(table: Table, other: Constraint) -> bool:
        is_key = gone.kind in (ConstraintKind.PRIMARY_KEY, ConstraintKind.UNIQUE)
        needs_it = is_key and other.parent == owner and set(other.parent_columns) == set(gone.columns)
        return needs_it or (table.name == owner and other == gone)

    tables = (replace(t, constraints=tuple(k for k in t.constraints if not goes(t, k))) for t in schema.tables)
    return replace(schema, tables=tuple(tables))
