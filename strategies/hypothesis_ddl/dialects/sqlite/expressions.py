"""How SQLite spells names, text, numbers and counts."""

from __future__ import annotations

from collections.abc import Sequence

from hypothesis_ddl.dialects.expressions import Expressions
from hypothesis_ddl.dialects.sqlite.syntax import identifier, literal


class SQLiteExpressions(Expressions):
    identifier = table_ref = staticmethod(identifier)
    literal = staticmethod(literal)

    def matches(self, text: str, characters: Sequence[str]) -> str:
        """A GLOB. Characters beyond ASCII are spelled by their codes, which no editor or locale garbles."""
        pattern = "*[" + "][".join(characters) + "]*"
        spelled = literal(pattern) if pattern.isascii() else f"char({', '.join(str(ord(each)) for each in pattern)})"
        return f"{text} GLOB {spelled}"

    def trimmed(self, text: str) -> str:
        return f"trim({text}, char(9, 10, 13, 32))"

    def without(self, text: str, codes: Sequence[int]) -> str:
        for code in codes:
            text = f"replace({text}, char({code}), '')"
        return text

    def joined(self, text: str) -> str:
        return f"group_concat({text}, ', ')"

    def differs(self, one: str, other: str) -> str:
        return f"{one} <> {other} COLLATE BINARY"

    def not_a_number(self, value: str) -> str:
        return f"typeof({value}) IN ('text', 'blob')"

    def json_start(self, value: str) -> str:
        return f"iif(json_valid({value}), {super().json_start(value)}, '?')"

    def figure(self, number: str) -> str:
        return f"printf(iif({number} < 1000, '%.3g', '%.0f'), {number})"

    def whole_part(self, number: str, divisor: int) -> str:
        return f"({number}) / {divisor}"

    def rounded_down(self, number: str) -> str:
        return f"CAST({number} AS INTEGER)"
