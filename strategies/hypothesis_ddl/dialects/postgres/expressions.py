"""How PostgreSQL spells names, text, numbers and counts."""

from __future__ import annotations

from hypothesis_ddl.dialects.expressions import NUMBER, Expressions
from hypothesis_ddl.dialects.postgres.syntax import identifier, literal

_JSON_STRING = r'"(?:[^"\\\x01-\x1F]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_JSON_SCALAR = r"-?(?:0|[1-9][0-9]*)(?:[.][0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null"
_JSON_FLAT = r"\[(?:[SV](?:,[SV])*)?\]|\{(?:S:[SV](?:,S:[SV])*)?\}"


class PostgresExpressions(Expressions):
    identifier = staticmethod(identifier)
    literal = staticmethod(literal)

    def like(self, pattern: str) -> str:
        return f"{super().like(pattern)} ESCAPE ''"

    def has_pattern(self, text: str, pattern: str) -> str:
        spelled = "".join(each if each.isascii() else f"\\u{ord(each):04X}" for each in pattern)
        return f"{text} ~ {literal(spelled)}"

    def number(self, value: str) -> str:
        text = self.exact_text(value)
        exact = f"CAST({text} AS numeric)"
        # The cast to a float fails on a number that is too large or too small for one.
        return (
            f"CASE WHEN NOT {self.has_pattern(text, NUMBER)} THEN NULL WHEN abs({exact}) < 1e-307 THEN 0"
            f" WHEN {self.is_finite(exact)} THEN CAST({exact} AS double precision) END"
        )

    def is_json(self, text: str) -> str:
        """Before version 16 the only test is a cast, which fails. So the text is reduced to one letter, if it can be.

        Each string becomes S and each other scalar V. Then each array or object that holds only these becomes V.
        """
        tokens = f"translate({text}, 'SV', 'xx')"
        for pattern, mark in ((_JSON_STRING, "S"), (_JSON_SCALAR, "V"), (r"[ \t\n\r]+", "")):
            tokens = f"regexp_replace({tokens}, {literal(pattern)}, '{mark}', 'g')"
        folded = f"regexp_replace(_rest, {literal(_JSON_FLAT)}, 'V', 'g')"
        steps = f"SELECT {tokens} UNION SELECT {folded} FROM _folding"
        return f"(WITH RECURSIVE _folding(_rest) AS ({steps}) SELECT bool_or(_rest IN ('S', 'V')) FROM _folding)"
