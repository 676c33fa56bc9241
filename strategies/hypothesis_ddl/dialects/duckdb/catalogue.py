"""What a DuckDB table declares, and the queries that ask its catalogue for that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hypothesis_ddl.dialects.catalogue import OR_WIDER, Catalogue, Fact, floors_met
from hypothesis_ddl.dialects.duckdb.syntax import MAIN, literal
from hypothesis_ddl.dialects.expressions import name_parts
from hypothesis_ddl.schema.model import ConstraintKind, Opaque, Schema, Table, View

_INTEGERS = "['TINYINT', 'SMALLINT', 'INTEGER', 'BIGINT', 'HUGEINT']"


def _table(table: Table) -> Iterator[Fact]:
    for column in table.columns:
        name = column.name
        is_sized = column.type.startswith("DECIMAL")
        yield (name,), "columns", f"{name} {column.type}{OR_WIDER * is_sized}"
        if column.generated:
            yield (name,), "ddl", f"{name} {column.type} GENERATED"
        elif column.default is not None or column.serial:
            yield (name,), "has", f"{name} DEFAULT"
        if column.collation:
            yield (name,), "ddl", f"{name} % COLLATE {column.collation}"
    for constraint in table.constraints:
        about = constraint.columns
        if constraint.kind is ConstraintKind.NOT_NULL:
            yield about, "not_null", about[0]
        elif constraint.kind is ConstraintKind.CHECK:
            yield about, "ddl", f"CHECK ({constraint.expression})"
        else:
            parent = f" REFERENCES {constraint.parent.rpartition('.')[2]}" if constraint.parent else ""
            yield about, "has", f"{constraint.kind} ({', '.join(about)}){parent}"


class DuckDBCatalogue(Catalogue):
    def facts(self, schema: Schema, subject: Table | View | Opaque) -> Iterator[Fact]:
        yield from _table(subject) if isinstance(subject, Table) else [((), "ddl", "CREATE VIEW % FROM")]
        for index in schema.indexes_on(subject.name):
            yield (index.name,), "ddl", f"{'UNIQUE ' * index.unique}INDEX % ({', '.join(index.terms)})"
        for trigger in schema.triggers_on(subject.name):
            yield (trigger.name,), "ddl", f"TRIGGER {trigger.name} % {trigger.events[0]}"

    def fact_queries(self, table: str, wanted: Sequence[str]) -> list[str]:
        columns, rules = (f"FROM duckdb_{kind}() WHERE {_own(table)}" for kind in ("columns", "constraints"))
        # A precision may change unless the rule gives it, and a whole number may get wider.
        narrower = f"unnest({_INTEGERS}[:coalesce(list_position({_INTEGERS}, data_type), 0)])"
        key = "constraint_type || ' (' || array_to_string(constraint_column_names, ', ') || ')'"
        return [
            f"SELECT column_name || ' ' || data_type, 'column' {columns}",
            f"SELECT column_name || ' ' || regexp_replace(data_type, '^DECIMAL.*', 'DECIMAL'), 'implied' {columns}",
            f"SELECT column_name || ' ' || {narrower}, 'implied' {columns}",
            *floors_met(wanted, _sizes(columns), literal),
            f"SELECT column_name || ' NOT NULL', 'other' {columns} AND NOT is_nullable",
            f"SELECT column_name || ' DEFAULT', 'other' {columns} AND column_default IS NOT NULL",
            f"SELECT {key} || coalesce(' REFERENCES ' || referenced_table, ''), 'other' {rules}"
            " AND constraint_type NOT IN ('CHECK', 'NOT NULL')",
        ]

    def definitions(self, table: str) -> str:
        parts = [
            f"SELECT sql AS ddl FROM duckdb_{kind}() WHERE {_own(table)}" for kind in ("tables", "indexes", "triggers")
        ]
        return " UNION ALL ".join([*parts, f"SELECT sql FROM duckdb_views() WHERE {_own(table, 'view_name')}"])


def _sizes(columns: str) -> str:
    """What `floors_met` needs. Only a decimal has a size, and the catalogue gives none for a list of decimals."""
    size = "'^DECIMAL[(]([0-9]+),([0-9]+)[)]'"
    digits, scale = (f"TRY_CAST(regexp_extract(data_type, {size}, {at}) AS INTEGER)" for at in (1, 2))
    return f"SELECT column_name || ' ' || regexp_replace(data_type, {size}, 'DECIMAL'), {digits}, {scale} {columns}"


def _own(table: str, column: str = "table_name") -> str:
    *schema, name = name_parts(table)
    home = f"database_name = current_database() AND lower(schema_name) = lower({literal((schema or [MAIN])[-1])})"
    return f"{home} AND lower({column}) = lower({literal(name)})"
