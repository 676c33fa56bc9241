"""How DuckDB spells names, text, numbers and counts."""

from __future__ import annotations

from hypothesis_ddl.dialects.duckdb.syntax import identifier, literal
from hypothesis_ddl.dialects.expressions import NUMBER, Expressions

_JSON_STRING = r'"(?:[^"\\]|\\.)*"'
_NOT_STANDARD = r"(?i)nan|inf|,\s*[\]}]"


class DuckDBExpressions(Expressions):
    text_type, bigint_type = "VARCHAR", "BIGINT"
    identifier = staticmethod(identifier)
    literal = staticmethod(literal)

    def whole_part(self, number: str, divisor: int) -> str:
        return f"({number}) // {divisor}"

    def rounded_down(self, number: str) -> str:
        return f"TRY_CAST(floor({number}) AS BIGINT)"

    def has_pattern(self, text: str, pattern: str) -> str:
        spelled = "".join(each if each.isascii() else f"\\x{{{ord(each):X}}}" for each in pattern)
        return f"regexp_matches({text}, {literal(spelled)})"

    def number(self, value: str) -> str:
        # The cast alone would also take `1_000` and `true`.
        spells_one, real = self.has_pattern(self.exact_text(value), NUMBER), f"TRY_CAST({value} AS DOUBLE)"
        return f"CASE WHEN {spells_one} AND {self.is_finite(real)} THEN {real} END"

    def is_json(self, text: str) -> str:
        """`json_valid` also takes NaN, infinity and a comma after the last item."""
        outside_strings = f"regexp_replace({text}, {literal(_JSON_STRING)}, '0', 'g')"
        return f"(json_valid({text}) AND NOT {self.has_pattern(outside_strings, _NOT_STANDARD)})"
