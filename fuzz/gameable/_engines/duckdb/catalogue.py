"""What a database holds, and what some SQL reads or writes of it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from gameable._engines.base import Access
from gameable._engines.duckdb.session import DuckdbSession
from hypothesis_ddl.dialects.duckdb.parse import parse
from hypothesis_ddl.dialects.duckdb.syntax import LEXER, name_and_ref
from hypothesis_ddl.schema.model import Schema, Table, View

_OWN = "database_name = current_database()"
DDL = f"""
    SELECT sql FROM (
        SELECT 1, table_oid, sql FROM duckdb_tables() WHERE {_OWN}
        UNION ALL SELECT 2, index_oid, sql FROM duckdb_indexes() WHERE {_OWN}
        UNION ALL SELECT 3, trigger_oid, sql FROM duckdb_triggers() WHERE {_OWN}
        UNION ALL SELECT 4, view_oid, sql FROM duckdb_views() WHERE {_OWN} AND NOT internal
        ORDER BY 1, 2)
"""
DEFINITIONS = f"""
    ({DDL})
    UNION ALL SELECT schema_name FROM duckdb_schemas() WHERE {_OWN}
    UNION ALL SELECT concat(function_name, parameters::VARCHAR, macro_definition) FROM duckdb_functions() WHERE {_OWN}
    UNION ALL SELECT concat(type_name, labels::VARCHAR) FROM duckdb_types() WHERE {_OWN}
    UNION ALL SELECT concat(table_name, comment) FROM duckdb_tables() WHERE comment NOTNULL
    UNION ALL SELECT concat(table_name, column_name, comment) FROM duckdb_columns() WHERE comment NOTNULL
    ORDER BY 1
"""
SEQUENCES = f"SELECT schema_name, sequence_name, sql FROM duckdb_sequences() WHERE {_OWN} ORDER BY ALL"
_PLAN = "SELECT json_serialize_plan(?, skip_null := true, skip_empty := true)"
_DESCRIBERS = ("duckdb_", "pragma_")


def model(ddl: list[tuple[Any, ...]]) -> Schema:
    """Parse the rows of the query `DDL` into the schema model."""
    return parse("\n".join(sql for (sql,) in ddl))


def reads(session: DuckdbSession, schema: Schema, query: str) -> Access:
    """The tables, views and columns that a query reads.

    Tables are taken from the unoptimized plan. That no longer shows views, so they are found by their names in the SQL.
    """
    ((text,),) = session.rows(_PLAN, session.unambiguous(query))
    plan, cursor = json.loads(text), LEXER.read(query)
    catalogue = bool(cursor.at("pragma") or cursor.has("describe", "show"))
    columns: set[tuple[str, str]] = set()
    for scan in _scans(plan):
        source, names = scan.get("function_data", {}), scan["names"]
        catalogue = catalogue or scan["qname"]["path"][-1].startswith(_DESCRIBERS)
        if "table" in source:
            table = name_and_ref((source["schema"], source["table"]))[0]
            used = (column["index"] for column in scan["column_indexes"])
            columns |= {(table, names[at] if at < len(names) else "") for at in used}
    views, texts = _views_named(schema, query)
    # A plan that cannot be serialized, such as a PIVOT's, leaves only the names for the tables too.
    relations: list[Table | View] = [*views, *(t for t in schema.tables if plan["error"] and _names(texts, t.ref))]
    for relation in relations:
        own = [row[0] for row in session.rows(f"DESCRIBE {relation.ref}")]
        others = " ".join(text for text in texts if text != relation.sql)
        words = {name.lower() for name in LEXER.names_in(others)}
        columns |= {(relation.name, name) for name in [name for name in own if name.lower() in words] or [""]}
    return Access(frozenset(columns), catalogue=catalogue)


def _scans(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict) and node.get("type") == "LOGICAL_GET":
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _scans(child)


def _views_named(schema: Schema, query: str) -> tuple[list[View], list[str]]:
    """The views that a query names, through other views too, and the SQL of all of them."""
    views, texts = list[View](), [query]
    while found := [view for view in schema.views if view not in views and _names(texts, view.ref)]:
        views += found
        texts += [view.sql for view in found]
    return views, texts


def _names(texts: list[str], ref: str) -> bool:
    """Whether any of the SQL texts mentions the object's name."""
    name = LEXER.read(ref).path()[-1].lower()
    return any(name in text.lower() and name in map(str.lower, LEXER.names_in(text)) for text in texts)
