"""How SQLite spells names, text, numbers and counts."""

from __future__ import annotations

from collections.abc import Sequence

from hypothesis_ddl.dialects.expressions import OTHER_CAPITALS, OTHER_SMALL_LETTERS, Expressions
from hypothesis_ddl.dialects.sqlite.syntax import identifier, literal

_MOST_ARGUMENTS = 100
_BEFORE_YEAR_ONE = 10**11


class SQLiteExpressions(Expressions):
    identifier = table_ref = staticmethod(identifier)
    literal = staticmethod(literal)
    no_number = "9e999"
    binary_collation = "BINARY"

    def matches(self, text: str, characters: Sequence[str]) -> str:
        pattern = "*[" + "][".join(characters) + "]*"
        return f"{text} GLOB {self._spelled(pattern)}"

    def _spelled(self, text: str) -> str:
        """A text as SQL. Characters beyond ASCII are spelled by their codes, which no editor or locale garbles."""
        if text.isascii():
            return literal(text)
        codes = [str(ord(each)) for each in text]
        calls = [", ".join(codes[at : at + _MOST_ARGUMENTS]) for at in range(0, len(codes), _MOST_ARGUMENTS)]
        return self.concat(*(f"char({call})" for call in calls))

    def lower_case(self, text: str) -> str:
        """`lower` knows only ASCII. In a text that has other characters, each other capital is replaced in turn."""
        capital, small = (f"substr({self._spelled(each)}, _n, 1)" for each in (OTHER_CAPITALS, OTHER_SMALL_LETTERS))
        last = len(OTHER_CAPITALS)
        step = f"SELECT _n + 1, replace(_text, {capital}, {small}) FROM _cases WHERE _n <= {last}"
        cases = f"WITH RECURSIVE _cases(_n, _text) AS (SELECT 1, lower({text}) UNION ALL {step})"
        has_others = f"length({text}) < length(CAST({text} AS BLOB)) AND {self.matches(text, [OTHER_CAPITALS])}"
        return (
            f"CASE WHEN {has_others} THEN ({cases} SELECT _text FROM _cases WHERE _n > {last}) ELSE lower({text}) END"
        )

    def points_at(self, link: str, key: str) -> str:
        # The plus leaves the type of the comparison to the key, so that its index serves a link of another type.
        return f"{key} = +{link}"

    def type_of(self, value: str) -> str:
        return f"typeof({value})"

    def once(self, value: str, name: str, expression: str) -> str:
        # A subquery without a table is never merged into the query around it.
        return f"(SELECT {expression} FROM (SELECT {value} AS {name}))"

    def parts(self, text: str) -> str:
        # SQLite cannot split a text, but it can index a JSON array.
        return f"""'[' || replace(json_quote({text}), '/', '","') || ']'"""

    def part(self, parts: str, number: int) -> str:
        return f"json_extract({parts}, '$[{number - 1}]')"

    def unindexed(self, value: str) -> str:
        # The sign changes neither the value nor its collation.
        return f"+{value}"

    def two_digits(self, digits: str) -> str:
        return f"printf('%02d', {digits})"

    def number(self, value: str) -> str:
        # A comparison with a cast converts the value too, if all of it spells a number.
        spells_one = f"{value} = CAST({value} AS NUMERIC)"
        real = f"CAST({value} AS REAL)"
        return f"CASE WHEN {spells_one} AND {self.is_finite(real)} THEN {real} END"

    def not_a_number(self, value: str) -> str:
        """Also true of digits that are stored as text outside a TEXT column, where they sort above every number."""
        # Only a TEXT column compares with infinity as with the text 'Inf', which sorts above every digit.
        return f"({super().not_a_number(value)} OR {value} > 9e999)"

    def is_json(self, text: str) -> str:
        return f"json_valid({text})"

    def whole_part(self, number: str, divisor: int) -> str:
        # Division cuts towards zero, which would join the days on either side of 1970-01-01.
        steps = _BEFORE_YEAR_ONE // divisor + 1
        return f"((({number}) + {steps * divisor}) / {divisor} - {steps})"

    def rounded_down(self, number: str) -> str:
        return f"CAST({number} AS INTEGER)"

    def trimmed(self, text: str) -> str:
        return f"trim({text}, char(9, 10, 13, 32))"

    def without(self, text: str, codes: Sequence[int]) -> str:
        for code in codes:
            text = f"replace({text}, char({code}), '')"
        return text

    def joined(self, text: str) -> str:
        return f"group_concat({text}, ', ')"

    def figure(self, number: str) -> str:
        return f"printf(iif({number} < 1000, '%.3g', '%.0f'), {number})"
