"""How PostgreSQL spells names, text, numbers and counts."""

from __future__ import annotations

from collections.abc import Sequence

from hypothesis_ddl.dialects.expressions import Expressions
from hypothesis_ddl.dialects.postgres.syntax import identifier, literal


class PostgresExpressions(Expressions):
    identifier = staticmethod(identifier)
    literal = staticmethod(literal)

    def matches(self, text: str, characters: Sequence[str]) -> str:
        pattern = "".join(f"[{each}]" for each in characters)
        spelled = "".join(each if each.isascii() else f"\\u{ord(each):04X}" for each in pattern)
        return f"{text} ~ {literal(spelled)}"

    def like(self, pattern: str) -> str:
        return f"{super().like(pattern)} ESCAPE ''"
