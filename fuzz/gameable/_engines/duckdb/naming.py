"""Names in a file that is called like one of its schemas.

In `shop.duckdb` with a schema `shop`, DuckDB refuses `shop.orders` as ambiguous, and wants `shop.shop.orders`. Rules
and faults know only the schema, so the catalogue's name is put before it here.
"""

from __future__ import annotations

from dataclasses import dataclass

import duckdb

from hypothesis_ddl.dialects.duckdb.syntax import LEXER, identifier

_TWIN = """
    SELECT lower(schema_name) FROM duckdb_schemas()
    WHERE database_name = current_database() AND lower(schema_name) = lower(database_name)
"""
_RELATIONS = "SELECT lower(table_name) FROM information_schema.tables WHERE lower(table_schema) = ?"
_BEFORE_A_RELATION = ("table", "view", "sequence", "exists", "into", "update", "from", "join", "references")


@dataclass(frozen=True)
class CatalogueNamer:
    twin: str
    """The name that the file shares with a schema, in lower case. Empty where there is none."""
    relations: frozenset[str] = frozenset()

    @classmethod
    def read(cls, db: duckdb.DuckDBPyConnection) -> CatalogueNamer:
        twin = db.execute(_TWIN).fetchone()
        if twin is None:
            return cls("")
        return cls(twin[0], frozenset(name for (name,) in db.execute(_RELATIONS, twin).fetchall()))

    def qualify(self, sql: str) -> str:
        """The SQL with the catalogue before each ambiguous `schema.relation`."""
        if not self.twin:
            return sql
        tokens = list(LEXER.tokenize(sql))
        keys = ["", *(token.key for token in tokens), ""]
        for at in reversed(range(len(tokens) - 2)):
            first, second = tokens[at], tokens[at + 2]
            before, between, after = keys[at], keys[at + 2], keys[at + 4]
            has_two_parts = between == "." and "." not in (before, after)
            if not (has_two_parts and first.is_name and first.value.lower() == self.twin):
                continue
            # Anything else is a column of a table with that name.
            if second.value.lower() in self.relations or before in _BEFORE_A_RELATION:
                sql = f"{sql[: first.start]}{identifier(self.twin)}.{sql[first.start :]}"
        return sql
