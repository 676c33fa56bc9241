"""How rules are said in DuckDB."""

from __future__ import annotations

from collections.abc import Sequence

from hypothesis_ddl.dialects.duckdb.syntax import MAIN, identifier, literal
from hypothesis_ddl.rules.phrases import Phrases, name_parts

_INTEGERS = "['TINYINT', 'SMALLINT', 'INTEGER', 'BIGINT', 'HUGEINT']"


class DuckDBPhrases(Phrases):
    name = staticmethod(identifier)
    literal = staticmethod(literal)
    now = "CAST(floor(epoch(now())) AS BIGINT)"

    def facts(self, table: str, wanted: Sequence[str]) -> list[str]:
        columns, rules = (f"FROM duckdb_{kind}() WHERE {_own(table)}" for kind in ("columns", "constraints"))
        # A precision may change, and a whole number may get wider.
        narrower = f"unnest({_INTEGERS}[:coalesce(list_position({_INTEGERS}, data_type), 0)])"
        key = "constraint_type || ' (' || array_to_string(constraint_column_names, ', ') || ')'"
        return [
            f"SELECT column_name || ' ' || regexp_replace(data_type, '^DECIMAL.*', 'DECIMAL'), 'column' {columns}",
            f"SELECT column_name || ' ' || {narrower}, 'implied' {columns}",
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

    def matches(self, text: str, characters: Sequence[str]) -> str:
        pattern = "".join(f"[{each}]" for each in characters)
        spelled = "".join(each if each.isascii() else f"\\x{{{ord(each):X}}}" for each in pattern)
        return f"regexp_matches({text}, {literal(spelled)})"

    def json_start(self, value: str) -> str:
        return f"CASE WHEN json_valid({self.text(value)}) THEN {super().json_start(value)} ELSE '?' END"

    def not_a_time(self, value: str) -> str:
        return f"TRY_CAST({value} AS TIMESTAMPTZ) IS NULL"

    def whole_part(self, number: str, divisor: int) -> str:
        return f"({number}) // {divisor}"

    def rounded_down(self, number: str) -> str:
        return f"TRY_CAST(floor({number}) AS BIGINT)"

    def epoch(self, value: str, unit: str) -> str:
        return self.rounded_down(f"epoch(TRY_CAST({value} AS TIMESTAMPTZ))" if unit else f"epoch({value})")


def _own(table: str, column: str = "table_name") -> str:
    *schema, name = name_parts(table)
    home = f"database_name = current_database() AND lower(schema_name) = lower({literal((schema or [MAIN])[-1])})"
    return f"{home} AND lower({column}) = lower({literal(name)})"


PHRASES = DuckDBPhrases()
