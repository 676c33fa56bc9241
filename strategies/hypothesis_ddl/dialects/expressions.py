"""How a dialect spells names, text, numbers and counts."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

NUMBER = r"^[ \t\n\r]*[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,3})?[ \t\n\r]*$"
"""Text that spells a number."""
_LONGEST_UNION = 100

# Engines and locales disagree on letter case beyond ASCII, so the Latin, Greek and Cyrillic letters are listed.
_LETTERS = map(chr, (*range(0xC0, 0x180), *range(0x386, 0x3AC), *range(0x400, 0x430)))
OTHER_CAPITALS = "".join(letter for letter in _LETTERS if letter.isupper() and len(letter.lower()) == 1)
OTHER_SMALL_LETTERS = "".join(letter.lower() for letter in OTHER_CAPITALS)
CAPITALS, SMALL_LETTERS = f"A-Z{OTHER_CAPITALS}", f"a-z{OTHER_SMALL_LETTERS}"


class Expressions(ABC):
    """The part of `Dialect` that spells plain expressions. The defaults are standard SQL."""

    text_type, bigint_type = "text", "bigint"
    """How its casts spell these two types."""
    no_number = "'NaN'"
    """A value that a column of floats takes, and that is no finite number."""
    binary_collation = '"C"'

    @abstractmethod
    def identifier(self, name: str) -> str:
        """A column's name as SQL."""

    @abstractmethod
    def literal(self, value: bool | int | float | str | bytes | None) -> str: ...

    def concat(self, *texts: str) -> str:
        """The texts, one after the other. It is NULL if one of them is."""
        return " || ".join(texts)

    def aggregate_where(self, function: str, value: str, condition: str) -> str:
        """An aggregate, such as `min` or `sum`, over only the rows that meet the condition."""
        return f"{function}({value}) FILTER (WHERE {condition})"

    def count_where(self, condition: str) -> str:
        """An aggregate: how many rows meet the condition."""
        return self.aggregate_where("count", "*", condition)

    def first_rows(self, query: str, rows: int | str, skip: int = 0) -> str:
        """The query, cut to so many rows after it has passed over `skip`."""
        offset = f" OFFSET {skip}" if skip else ""
        return f"{query} LIMIT {rows}{offset}"

    def these_rows(self, key: str, query: str) -> str:
        """A condition: the row's key, which may be a row value, is among those that the query gives."""
        return f"{key} IN ({query})"

    def table_ref(self, name: str) -> str:
        """A table's name in the schema model, as SQL."""
        return ".".join(map(self.identifier, name_parts(name)))

    def series(self, first: int, last: int, table: str, column: str) -> str:
        """A table for a FROM, with a row for each whole number from `first` to `last`."""
        return f"generate_series({first}, {last}) AS {table}({column})"

    def numbered_items(self, texts: Sequence[str], table: str, item: str, place: str) -> str:
        """A table for a FROM, of texts that hold no comma, with their places. A long VALUES is slower to plan."""
        listed = self.literal(",".join(texts))
        return f"unnest(string_to_array({listed}, ',')) WITH ORDINALITY AS {table}({item}, {place})"

    def union_all(self, queries: Sequence[str]) -> str:
        """The rows of all these queries. Long lists are nested, as SQLite joins at most 500 at one level."""
        if len(queries) <= _LONGEST_UNION:
            return "\nUNION ALL ".join(queries)
        groups = [queries[at : at + _LONGEST_UNION] for at in range(0, len(queries), _LONGEST_UNION)]
        return self.union_all([f"SELECT * FROM ({self.union_all(group)}) AS _group" for group in groups])

    def points_at(self, link: str, key: str) -> str:
        """A condition: the link has the key's value, compared as a foreign key would."""
        return f"{key} = {link}"

    def unindexed(self, value: str) -> str:
        """The value in a form that the planner does not take from an index, if it would pick the wrong one."""
        return value

    def text(self, value: str) -> str:
        return f"CAST({value} AS TEXT)"

    def type_of(self, value: str) -> str:
        """The name of a value's type, as text."""
        return self.text(f"pg_typeof({value})")

    def exact_text(self, value: str) -> str:
        """A value as text that compares character by character, whatever its column's collation."""
        return f"({self.text(value)} COLLATE {self.binary_collation})"

    def lower_case(self, text: str) -> str:
        return f"translate(lower({text}), {self.literal(OTHER_CAPITALS)}, {self.literal(OTHER_SMALL_LETTERS)})"

    def matches(self, text: str, characters: Sequence[str]) -> str:
        """A condition: the text has one character of each of these classes in a row. A class is like `A-Z`."""
        return self.has_pattern(text, "".join(f"[{each}]" for each in characters))

    def has_pattern(self, text: str, pattern: str) -> str:
        """A condition: the regular expression is found in the text.

        A dialect without regular expressions replaces every method that calls this one.
        """
        raise NotImplementedError

    def once(self, value: str, name: str, expression: str) -> str:
        """The expression, in which `name` stands for a value that is worked out only once for each row."""
        # The OFFSET keeps the planner from putting the value back into each mention.
        return f"(SELECT {expression} FROM (SELECT {value} AS {name} OFFSET 0) AS _once)"

    def parts(self, text: str) -> str:
        """The list of the parts that `/` divides a text into."""
        return f"string_to_array({text}, '/')"

    def part(self, parts: str, number: int) -> str:
        """An item of such a list, counted from 1. It is NULL past the end."""
        return f"{parts}[{number}]"

    def two_digits(self, digits: str) -> str:
        return f"lpad({digits}, 2, '0')"

    @abstractmethod
    def number(self, value: str) -> str:
        """A value of any type as a float, or NULL where it is no finite number. It never fails."""

    def is_finite(self, number: str) -> str:
        """A condition that is false of infinity, and of NaN, which engines sort above every number."""
        return f"abs({number}) < 1e308"

    def not_a_number(self, value: str) -> str:
        """A condition on a value that is not NULL."""
        return f"{self.number(value)} IS NULL"

    @abstractmethod
    def is_json(self, text: str) -> str:
        """A condition: the text is one JSON document, by RFC 8259."""

    def json_start(self, value: str) -> str:
        """The first character of a JSON document, or `?` where the value is none."""
        text = self.exact_text(value)
        return f"CASE WHEN {self.is_json(text)} THEN substr({self.trimmed(text)}, 1, 1) ELSE '?' END"

    def figure(self, number: str) -> str:
        """A positive number, rounded so that it is short enough for a sentence."""
        short = self.text(f"round(CAST({number} AS DECIMAL(38, 4)), 2)")
        return f"CASE WHEN {number} < 1e30 THEN {short} ELSE {self.text(number)} END"

    def trimmed(self, text: str) -> str:
        """The text without the spaces, tabs and line breaks around it."""
        return f"trim({text}, ' ' || chr(9) || chr(10) || chr(13))"

    def without(self, text: str, codes: Sequence[int]) -> str:
        """The text without the characters of these code points."""
        return f"translate({text}, {' || '.join(f'chr({code})' for code in codes)}, '')"

    def like(self, pattern: str) -> str:
        """What follows a text to ask whether it holds the pattern, in which a backslash means nothing."""
        return f"LIKE '%' || {pattern} || '%'"

    def joined(self, text: str) -> str:
        """An aggregate that lists texts."""
        return f"string_agg({text}, ', ')"

    def whole_part(self, number: str, divisor: int) -> str:
        return f"floor(({number}) / {divisor})"

    def rounded_down(self, number: str) -> str:
        return f"floor({number})"

    def sentence(self, template: str, **values: str) -> str:
        """SQL for a text in which each `slot` of the template is filled with the value of that SQL expression."""
        pieces = []
        for at, part in enumerate(template.split("\0")):
            if at % 2:
                pieces.append(self.text(values[part]))
            elif part:
                pieces.append(self.literal(part))
        return self.concat(*pieces)


def name_parts(name: str) -> list[str]:
    """The schema, if any, and the name in a table's name. The model quotes only a part that has a dot of its own."""
    parts = re.findall(r'"((?:[^"]|"")*\.(?:[^"]|"")*)"(?=\.|$)|([^.]+)', name)
    return [quoted.replace('""', '"') or plain for quoted, plain in parts] or [name]


def slot(name: str) -> str:
    """Marks the place of a value in a template for `Dialect.sentence`. No name in a rule can hold a NUL."""
    return f"\0{name}\0"
