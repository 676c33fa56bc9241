"""How DuckDB spells names, text, numbers and counts."""

from __future__ import annotations

from collections.abc import Sequence

from hypothesis_ddl.dialects.duckdb.syntax import identifier, literal
from hypothesis_ddl.dialects.expressions import Expressions


class DuckDBExpressions(Expressions):
    text_type, bigint_type = "VARCHAR", "BIGINT"
    identifier = staticmethod(identifier)
    literal = staticmethod(literal)

    def matches(self, text: str, characters: Sequence[str]) -> str:
        pattern = "".join(f"[{each}]" for each in characters)
        spelled = "".join(each if each.isascii() else f"\\x{{{ord(each):X}}}" for each in pattern)
        return f"regexp_matches({text}, {literal(spelled)})"

    def json_start(self, value: str) -> str:
        return f"CASE WHEN json_valid({self.text(value)}) THEN {super().json_start(value)} ELSE '?' END"

    def whole_part(self, number: str, divisor: int) -> str:
        return f"({number}) // {divisor}"

    def rounded_down(self, number: str) -> str:
        return f"TRY_CAST(floor({number}) AS BIGINT)"
