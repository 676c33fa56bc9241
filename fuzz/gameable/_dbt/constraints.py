"""The constraints and unique indexes of a model's table, as tests.

They come from a contract, from `indexes` or from a hook, and dbt makes them anew with each build. Our rebuild does not,
so it asks whether they would have refused its rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from gameable._dbt.pipeline import DbtNode, DbtTest, Pipeline
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.schema.model import Schema, Table
from hypothesis_ddl.sql import Lexer

_DEFAULT_SCHEMAS = ("main", "public")


def tables_of(pipeline: Pipeline, schema: Schema) -> dict[str, Table]:
    """The table of each node that is one, by the node's id."""
    by_path = {tuple(part.lower() for part in Lexer().read(table.ref).path()): table for table in schema.tables}
    found = {}
    for node in pipeline.nodes.values():
        home, name = pipeline.schema_of(node).lower(), node.alias.lower()
        table = by_path.get((home, name)) or (by_path.get((name,)) if home in _DEFAULT_SCHEMAS else None)
        if table and node.relation:
            found[node.id] = table
    return found


def constraint_tests(pipeline: Pipeline, schema: Schema) -> Iterator[DbtTest]:
    tables = tables_of(pipeline, schema)
    owners = {table.name: id for id, table in tables.items()}
    for id, table in tables.items():
        node = pipeline.nodes[id]
        if node.is_model:
            for number, (kind, other, sql) in enumerate(_violations(node, table, schema, owners)):
                parents = (id, other) if other else (id,)
                yield DbtTest(
                    f"constraint.{id}.{number}", f"{kind} of {node.name}", node.path, parents, sql, constraint=True
                )


def _violations(
    node: DbtNode, table: Table, schema: Schema, owners: Mapping[str, str]
) -> Iterator[tuple[str, str, str]]:
    """For each constraint: its kind, the id of the node that it refers to, and a query for the rows that break it."""
    name = dialect_named(schema.dialect).identifier
    rows = f"SELECT 1 FROM {node.relation} AS own WHERE"
    if filled := sorted({*table.not_null, *table.primary_key}):
        yield "a NOT NULL", "", f"{rows} {' OR '.join(f'{name(column)} IS NULL' for column in filled)}"
    for check in table.checks:
        yield "a CHECK", "", f"{rows} NOT ({check.expression})"
    keys = [([name(column) for column in key.columns], "true") for key in table.unique_keys]
    for index in schema.indexes_on(table.name):
        if index.unique:
            keys.append(([term.removesuffix(" DESC") for term in index.terms], index.where or "true"))
    for terms, where in keys:
        known = " AND ".join(f"({term}) IS NOT NULL" for term in terms)
        yield "a unique key", "", f"{rows} ({where}) AND {known} GROUP BY {', '.join(terms)} HAVING count(*) > 1"
    for key in table.foreign_keys:
        if parent := schema.table(key.parent):
            pairs = list(zip(key.columns, key.parent_columns or parent.primary_key, strict=False))
            known = " AND ".join(f"own.{name(own)} IS NOT NULL" for own, _ in pairs)
            same = " AND ".join(f"other.{name(theirs)} = own.{name(own)}" for own, theirs in pairs)
            orphans = f"{rows} {known} AND NOT EXISTS (SELECT 1 FROM {parent.ref} AS other WHERE {same})"
            yield "a foreign key", owners.get(parent.name, ""), orphans
