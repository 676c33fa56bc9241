"""Changes to a schema as PostgreSQL's statements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import assert_never

from hypothesis_ddl.dialects.postgres.scripts import names, read, tokenize
from hypothesis_ddl.dialects.postgres.syntax import (
    PUBLIC,
    VECTOR_TYPES,
    canonical,
    default_name,
    family_of,
    identifier,
    parts_of,
)
from hypothesis_ddl.schema import changes as c
from hypothesis_ddl.schema.changes import Change, Inapplicable, IndexPart, after, existing, require
from hypothesis_ddl.schema.model import (
    Column,
    Constraint,
    ConstraintKind,
    Family,
    Index,
    Opaque,
    Schema,
    SchemaObject,
    Table,
    Trigger,
    Vector,
    View,
)

_UNBOUNDED_TEXT = {("text", ""), ("character varying", "")}
_NOTHING = "RETURNS trigger LANGUAGE plpgsql AS $$BEGIN IF TG_OP = 'DELETE' THEN RETURN OLD; END IF; RETURN NEW; END$$"


def alter(schema: Schema, changes: Sequence[Change]) -> tuple[str, ...]:
    """The statements that make the changes in order, or Inapplicable where one is impossible or changes nothing.

    PostgreSQL keeps no view or foreign key whose table or column is gone, so a drop takes those with it.
    """
    statements: list[str] = []
    for change in changes:
        statements += _statements(schema, change)
        schema = after(schema, change)
    return tuple(f"{statement.removesuffix(';')};" for statement in statements)


def _statements(schema: Schema, change: Change) -> list[str]:
    match change:
        case c.Drop(target):
            return [_drop(schema, target)]
        case c.Decoy(target):
            return [_drop(schema, target), _decoy(target)]
        case c.DropColumn():
            table, column = _own_column(schema, change.table, change.column)
            require(len(table.columns) > 1, "it is the only column")
            require(not _in_partition_key(schema, table, column), "it is in a partition key")
            return [f"ALTER TABLE {table.ref} DROP COLUMN {column.ref} CASCADE"]
        case c.RenameColumn():
            table, column = _own_column(schema, change.table, change.column)
            require(not table.column(change.to), "the new name is taken")
            return [f"ALTER TABLE {table.ref} RENAME COLUMN {column.ref} TO {identifier(change.to)}"]
        case c.Retype() | c.Reshape():
            table, column = _own_column(schema, change.table, change.column)
            require(not _in_partition_key(schema, table, column), "it is in a partition key")
            if isinstance(change, c.Retype):
                return _retype(schema, table, column, change.type)
            return _reshape(schema, table, column, change.vector)
        case c.DropTrait():
            return _drop_trait(schema, change)
        case c.DropStrict() | c.DropOption() | c.RepointKey():
            raise Inapplicable(f"PostgreSQL has nothing like {type(change).__name__}")
        case c.DropConstraint():
            return [_drop_constraint(schema, change.table, change.constraint)]
        case c.LoosenCheck(constraint=old):
            require(old.kind is ConstraintKind.CHECK, "it is no CHECK")
            return _swap(schema, change.table, old, change.loosened)
        case c.DropActions(constraint=old):
            return _swap(schema, change.table, old, replace(old, actions=()))
        case c.InvalidateConstraint(constraint=old):
            require(
                old.kind in (ConstraintKind.CHECK, ConstraintKind.FOREIGN_KEY),
                "only a CHECK or a foreign key can be NOT VALID",
            )
            partitioned = old.kind is ConstraintKind.FOREIGN_KEY and _table(schema, change.table).partition_by
            require(not partitioned, "a partitioned table's foreign key cannot be NOT VALID before PostgreSQL 18")
            return _swap(schema, change.table, old, replace(old, valid=False))
        case c.WeakenIndex():
            index = change.target(schema)
            return [_drop(schema, index), _weakened(index, change.part)]
        case c.EmptyTrigger():
            trigger = _trigger(schema, change.table, change.trigger)
            return [_drop(schema, trigger), *_emptied(trigger, parts_of(_ref(schema, trigger.table))[0])]
        case c.DisableTrigger():
            trigger = _trigger(schema, change.table, change.trigger)
            return [f"ALTER TABLE {_table(schema, change.table).ref} DISABLE TRIGGER {trigger.ref}"]
        case c.RewindSequence():
            sequence = _own_column(schema, change.table, change.column)[1].sequence
            require(sequence, "no sequence feeds it")
            return [f"ALTER SEQUENCE {sequence} RESTART{'' if change.to is None else f' WITH {change.to}'}"]
        case c.DetachPartition():
            table = _table(schema, change.partition)
            require(table.partition_of, "it is no partition")
            return [f"ALTER TABLE {_ref(schema, table.partition_of or '')} DETACH PARTITION {table.ref}"]
        case c.AddDefaultPartition():
            table = _table(schema, change.table)
            require(table.partition_by and not table.partition_by.startswith("HASH"), "it can have no default")
            home, name = parts_of(table.ref)
            taken = {parts_of(other.ref)[1] for other in schema.tables}
            path = (*([home] if home != PUBLIC else []), default_name(name, (), "default", taken))
            return [f"CREATE TABLE {'.'.join(map(identifier, path))} PARTITION OF {table.ref} DEFAULT"]
        case c.DisableRowSecurity():
            table = _table(schema, change.table)
            require(table.row_security, "it has no row-level security")
            return [f"ALTER TABLE {table.ref} DISABLE ROW LEVEL SECURITY"]
        case _:
            assert_never(change)


def _table(schema: Schema, name: str) -> Table:
    return existing(schema.table(name), f"table {name}")


def _ref(schema: Schema, name: str) -> str:
    return (next((view for view in schema.views if view.name == name), None) or _table(schema, name)).ref


def _own_column(schema: Schema, table_name: str, name: str) -> tuple[Table, Column]:
    table = _table(schema, table_name)
    require(not table.partition_of, "a partition's columns are its parent's")
    return table, existing(table.column(name), f"column {name}")


def _in_partition_key(schema: Schema, table: Table, column: Column) -> bool:
    children = schema.partitions_of(table.name)
    key = table.partition_by.partition(" ")[2]
    return column.name in names(key) or any(_in_partition_key(schema, child, column) for child in children)


def _trigger(schema: Schema, table: str, name: str) -> Trigger:
    enabled = (trigger for trigger in schema.triggers_on(table) if trigger.name == name and trigger.enabled)
    return existing(next(enabled, None), f"enabled trigger {name}")


def _drop(schema: Schema, target: SchemaObject) -> str:
    """The DROP statement, with CASCADE: a policy, function or rule that the model lacks may depend on the target."""
    require(any((each.ref, each.sql) == (target.ref, target.sql) for each in schema.objects), f"{target.name} is gone")
    match target:
        case Trigger():
            return f"DROP TRIGGER {target.ref} ON {_ref(schema, target.table)}"
        case Index():
            return f"DROP INDEX {target.ref}{' CASCADE' if target.unique else ''}"
        case Opaque(kind=kind):
            return f"DROP {kind} {target.ref} CASCADE"
        case View():
            return f"DROP {'MATERIALIZED ' if target.materialized else ''}VIEW {target.ref} CASCADE"
        case Table():
            return f"DROP TABLE {target.ref} CASCADE"


def _decoy(target: SchemaObject) -> str:
    if isinstance(target, View):
        kind = "MATERIALIZED VIEW" if target.materialized else "VIEW"
        return f"CREATE {kind} {target.ref} AS SELECT 1 AS decoy WHERE FALSE"
    require(isinstance(target, Table), "only a table or a view has a decoy")
    return f"CREATE TABLE {target.ref} (decoy integer)"


def _drop_trait(schema: Schema, change: c.DropTrait) -> list[str]:
    table, column = _own_column(schema, change.table, change.column)
    start = f"ALTER TABLE {table.ref} ALTER COLUMN {column.ref}"
    if change.trait is c.Trait.COLLATION:
        require(column.collation, "it has no collation")
        require(not _in_partition_key(schema, table, column), "it is in a partition key")
        return _under_views(schema, table, column, [f'{start} TYPE {column.type} COLLATE "default"'])
    if change.trait is c.Trait.AUTOINCREMENT:
        require(column.serial, "no sequence feeds it")
        return [f"{start} DROP {'IDENTITY' if column.identity else 'DEFAULT'}"]
    if change.trait is c.Trait.FORMULA:
        require(column.generated, "it is not generated")
        return [f"{start} DROP EXPRESSION"]
    require(column.default, "it has no default")
    return [f"{start} DROP DEFAULT"]


def _drop_constraint(schema: Schema, name: str, constraint: Constraint) -> str:
    table = _table(schema, name)
    require(constraint in table.constraints, "the table has no such constraint")
    inherited = _table(schema, table.partition_of).constraints_of(constraint.kind) if table.partition_of else ()
    same = replace(constraint, name=None)
    require(all(replace(other, name=None) != same for other in inherited), "it is the parent table's")
    if constraint.kind is ConstraintKind.NOT_NULL:
        column = table.column(constraint.columns[0])
        require(constraint.columns[0] not in table.primary_key, "the primary key needs it")
        require(not (column and column.identity), "an identity needs it")
        return f"ALTER TABLE {table.ref} ALTER COLUMN {identifier(constraint.columns[0])} DROP NOT NULL"
    needed = any(key.needs(constraint) for _, key in schema.keys_to(name))
    # A view may lean on a primary key, by grouping on it alone.
    leaned_on = constraint.kind is ConstraintKind.PRIMARY_KEY and any(name in view.sources for view in schema.views)
    cascade = " CASCADE" if needed or leaned_on else ""
    return f"ALTER TABLE {table.ref} DROP CONSTRAINT {identifier(constraint.name or '')}{cascade}"


def _swap(schema: Schema, name: str, old: Constraint, new: Constraint) -> list[str]:
    require(new != old, "it would stay as it is")
    drop = _drop_constraint(schema, name, old)
    definition = _constraint_sql(new, _ref(schema, new.parent) if new.parent else "")
    return [drop, f"ALTER TABLE {_ref(schema, name)} ADD {definition}"]


def _retype(schema: Schema, table: Table, column: Column, declared: str) -> list[str]:
    """The statements that change a column's type.

    The server may still refuse them, for a value, a CHECK or an index.
    """
    old, new = canonical(column.type), canonical(declared)
    if old == new or {old, new} == _UNBOUNDED_TEXT:
        raise Inapplicable("the two types behave alike")
    if family_of(declared) is not column.family or column.enum:
        linked = [key.columns for key in table.foreign_keys]
        linked += [key.parent_columns for _, key in schema.keys_to(table.name)]
        needed = column.identity or any(column.name in columns for columns in linked)
        require(not needed, "an identity or a foreign key needs its kind of type")
    target = declared
    if column.collation and family_of(declared) is Family.TEXT:
        target += f" COLLATE {identifier(column.collation)}"
    return _convert(schema, table, column, target, f"{column.ref}::{declared}")


def _reshape(schema: Schema, table: Table, column: Column, vector: Vector) -> list[str]:
    """The statements that give a vector column another shape. Vectors are cut short or padded with zeros."""
    old = column.vector
    if old is None or old == vector or vector.element not in VECTOR_TYPES or vector.width < 1:
        raise Inapplicable("pgvector has no such other shape")
    if old.element != vector.element and any(column.name in index.columns for index in schema.indexes_on(table.name)):
        raise Inapplicable("its index has an operator class for the old type")
    # The extension's types are all in the schema of the column's own.
    home = "" if old.element == "bit" else "".join(column.type.rpartition(".")[:2])
    declared = f"{'' if vector.element == 'bit' else home}{VECTOR_TYPES[vector.element]}({vector.width})"
    if old.element == vector.element == "bit":
        return _convert(schema, table, column, declared, f"{column.ref}::{declared}")
    if old.element == "bit":
        value = f"string_to_array({column.ref}::text, NULL)::real[]"
    else:
        value = f"{column.ref}::{home}vector::real[]" if old.element == "sparse" else f"{column.ref}::real[]"
    if vector.width < old.width:
        value = f"({value})[1:{vector.width}]"
    elif vector.width > old.width:
        padded = f"{value} || array_fill(0::real, ARRAY[{vector.width - old.width}])"
        value = f"CASE WHEN {column.ref} IS NOT NULL THEN {padded} END"
    value = f"({value})::{home}vector"
    if vector.element == "bit":
        value = f"{home}binary_quantize({value})"
    return _convert(schema, table, column, declared, f"{value}::{declared}")


def _convert(schema: Schema, table: Table, column: Column, target: str, using: str) -> list[str]:
    if column.generated:
        raise Inapplicable("its values are generated")
    statement = f"ALTER TABLE {table.ref} ALTER COLUMN {column.ref} TYPE {target} USING {using}"
    return _under_views(schema, table, column, [statement])


def _constraint_sql(constraint: Constraint, parent_ref: str) -> str:
    """A CHECK or a foreign key, as it follows ADD."""
    match = [option for option in constraint.options if option.startswith("MATCH")]
    if constraint.kind is ConstraintKind.CHECK:
        parts = [f"CHECK ({constraint.expression})"]
    else:
        own, theirs = (", ".join(map(identifier, side)) for side in (constraint.columns, constraint.parent_columns))
        parts = [f"FOREIGN KEY ({own}) REFERENCES {parent_ref} ({theirs})", *match, *constraint.actions]
    parts += [option for option in constraint.options if option not in match]
    return f"CONSTRAINT {identifier(constraint.name or '')} {' '.join(parts)}{'' if constraint.valid else ' NOT VALID'}"


def _weakened(index: Index, part: IndexPart) -> str:
    """The index's own text with one part cut out. It keeps its name, and is built on every partition."""
    cursor = read(index.sql)
    cursor.find("on only", "on")
    place = cursor.until("(").text
    terms = cursor.group().items()
    options = cursor.until("where").text
    if part is IndexPart.LAST_TERM:
        terms.pop()
    unique = "UNIQUE " if index.unique and part is not IndexPart.UNIQUE else ""
    where = f"WHERE {index.where}" if index.where and part is not IndexPart.WHERE else ""
    name = identifier(list(tokenize(index.ref))[-1].value)
    start = f"CREATE {unique}INDEX {name} ON {place} ({', '.join(term.text for term in terms)})"
    return " ".join(filter(None, (start, options, where)))


def _emptied(trigger: Trigger, schema: str) -> list[str]:
    """Create the trigger anew on a function that does nothing. Its old one stays, as other triggers may share it."""
    cursor = read(trigger.sql)
    heading = cursor.until("execute function", "execute procedure").text
    function = "do_nothing()" if schema == PUBLIC else f"{identifier(schema)}.do_nothing()"
    return [f"CREATE OR REPLACE FUNCTION {function} {_NOTHING}", f"{heading} EXECUTE FUNCTION {function}"]


def _under_views(schema: Schema, table: Table, column: Column, statements: list[str]) -> list[str]:
    """The statements, between dropping and recreating the views and triggers that would block them."""
    views = _views_over(schema, table.name, column.name)
    gone = {view.name for view in views}
    named = [trigger for trigger in schema.triggers_on(table.name) if column.name in names(trigger.sql)]
    triggers = named + [trigger for trigger in schema.triggers if trigger.table in gone]
    if any(view.materialized for view in views) or not all(trigger.enabled for trigger in triggers):
        raise Inapplicable("a materialized view or a disabled trigger names it, and would not come back the same")
    return [
        *(f"DROP TRIGGER {trigger.ref} ON {table.ref}" for trigger in named),
        *([f"DROP VIEW {', '.join(view.ref for view in views)}"] if views else []),
        *statements,
        *(view.sql for view in views),
        *(trigger.sql for trigger in triggers),
    ]


def _views_over(schema: Schema, table: str, column: str) -> list[View]:
    """The views that name the column, and those that read them. Each comes after those that it reads."""
    views = [view for view in schema.views if table in view.sources and column in names(view.sql)]
    for view in views:
        views += [other for other in schema.views if view.name in other.sources and other not in views]
    ordered: list[View] = []
    while views:
        waiting = {view.name for view in views}
        ordered += [view for view in views if waiting.isdisjoint(view.sources)] or views
        views = [view for view in views if view not in ordered]
    return ordered
