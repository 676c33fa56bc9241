"""What only DuckDB can tell the learners: its declarations, and conditions on its vectors and JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hypothesis_ddl.dialects.duckdb.syntax import literal
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning.data import EngineRules, Fact
from hypothesis_ddl.schema.model import Column, ConstraintKind, Table, Vector


def _table(table: Table) -> Iterator[Fact]:
    for column in table.columns:
        name = column.name
        yield (name,), "columns", f"{name} {re.sub('^DECIMAL.*', 'DECIMAL', column.type)}"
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


class DuckDBRules(EngineRules):
    def facts(self, site: Site) -> Iterator[Fact]:
        yield from _table(site.subject) if isinstance(site.subject, Table) else [((), "ddl", "CREATE VIEW % FROM")]
        for index in site.schema.indexes_on(site.name):
            yield (index.name,), "ddl", f"{'UNIQUE ' * index.unique}INDEX % ({', '.join(index.terms)})"
        for trigger in site.schema.triggers_on(site.name):
            yield (trigger.name,), "ddl", f"TRIGGER {trigger.name} % {trigger.events[0]}"

    def live_vector(self, column: Column, vector: Vector) -> str | None:
        norm = f"array_inner_product({column.ref}, {column.ref})"
        return f"{norm} > 0 AND isfinite({norm})" if column.vector else None

    def has_key(self, column: Column, key: str) -> str:
        return f"CASE WHEN json_valid({column.ref}) THEN json_exists({column.ref}, {literal(f'$.{key}')}) END"


RULES = DuckDBRules()
