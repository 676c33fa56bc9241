"""A column's type changed, with its rows converted."""

from __future__ import annotations

from hypothesis_ddl.dialects.postgres.quoting import identifier
from hypothesis_ddl.dialects.postgres.redefine import under_views
from hypothesis_ddl.dialects.postgres.types import VECTOR_TYPES, canonical, family_of
from hypothesis_ddl.schema.changes import Inapplicable
from hypothesis_ddl.schema.model import Column, Family, Schema, Table, Vector

_UNBOUNDED_TEXT = {("text", ""), ("character varying", "")}


def retype(schema: Schema, table: Table, column: Column, declared: str) -> list[str]:
    """The server may still refuse: a value may not fit, or a CHECK or an index may have no sense for the new type."""
    old, new = canonical(column.type), canonical(declared)
    if old == new or {old, new} == _UNBOUNDED_TEXT:
        raise Inapplicable("the two types behave alike")
    if family_of(declared) is not column.family or column.enum:
        keys = ((other, key) for other in schema.tables for key in other.foreign_keys)
        if column.identity or any(
            (other is table and column.name in key.columns)
            or (key.parent == table.name and column.name in key.parent_columns)
            for other, key in keys
        ):
            raise Inapplicable("an identity or a foreign key needs its kind of type")
    target = declared
    if column.collation and family_of(declared) is Family.TEXT:
        target += f" COLLATE {identifier(column.collation)}"
    return _convert(schema, table, column, target, f"{column.ref}::{declared}")


def reshape(schema: Schema, table: Table, column: Column, vector: Vector) -> list[str]:
    """Vectors are cut short or padded with zeros."""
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
    return under_views(schema, table, column, [statement])
