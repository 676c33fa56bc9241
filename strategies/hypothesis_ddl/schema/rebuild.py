"""What every dialect needs to plan a change that it cannot make in place.

That is: what stands on a table and has to be made again, how rows are carried over, and what is left afterwards.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, count

from hypothesis_ddl.schema import changes as c
from hypothesis_ddl.schema.model import Constraint, ConstraintKind, Index, Schema, Table, Trigger, View
from hypothesis_ddl.sql import Lexer

_names = Lexer().names_in


def scratch_name(table: Table, is_taken: Callable[[str], bool]) -> str:
    """A free name for the table that holds this one's rows during its rebuild."""
    candidates = (f"old{number}_{table.name}" for number in chain([""], map(str, count(2))))
    return next(name for name in candidates if not is_taken(name))


def copy_through(scratch: str, table: Table, sql: str, saved: str, filled: str, restored: str = "*") -> list[str]:
    """Make a table anew and keep its rows. Nothing is renamed, so no view, trigger or foreign key is touched."""
    return [
        f"CREATE TABLE {scratch} AS {saved}",
        f"DROP TABLE {table.ref}",
        sql,
        f"{filled} SELECT {restored} FROM {scratch}",
        f"DROP TABLE {scratch}",
    ]


def views_over(schema: Schema, table: str, column: str) -> list[View]:
    """The views that name the column, and those that read them. Each comes after those that it reads."""
    views = [view for view in schema.views if table in view.sources and column in _names(view.sql)]
    for view in views:
        views += [other for other in schema.views if view.name in other.sources and other not in views]
    ordered: list[View] = []
    while views:
        waiting = {view.name for view in views}
        ordered += [view for view in views if waiting.isdisjoint(view.sources)] or views
        views = [view for view in views if view not in ordered]
    return ordered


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
        indexes=tuple(i for i in schema.indexes if i.table != owner or column not in _names(i.sql)),
        triggers=tuple(t for t in schema.triggers if t.table != owner or column not in _names(t.sql)),
    )
    return _without_relations(left, {v.name for v in schema.views if owner in v.sources and column in _names(v.sql)})


def _without_constraint(schema: Schema, owner: str, gone: Constraint) -> Schema:
    def goes(table: Table, other: Constraint) -> bool:
        is_key = gone.kind in (ConstraintKind.PRIMARY_KEY, ConstraintKind.UNIQUE)
        needs_it = is_key and other.parent == owner and set(other.parent_columns) == set(gone.columns)
        return needs_it or (table.name == owner and other == gone)

    tables = (replace(t, constraints=tuple(k for k in t.constraints if not goes(t, k))) for t in schema.tables)
    return replace(schema, tables=tuple(tables))
