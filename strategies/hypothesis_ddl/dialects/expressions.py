"""How a dialect spells names, text, numbers and counts."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence


class Expressions(ABC):
    """The part of `Dialect` that spells plain expressions. The defaults are standard SQL."""

    text_type, bigint_type = "text", "bigint"
    """How its casts spell these two types."""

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

    @abstractmethod
    def matches(self, text: str, characters: Sequence[str]) -> str:
        """A condition: the text has one character of each of these classes in a row. A class is like `A-Z`."""

    def text(self, value: str) -> str:
        return f"CAST({value} AS TEXT)"

    def trimmed(self, text: str) -> str:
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

    def differs(self, one: str, other: str) -> str:
        """A condition on two texts that heeds case, whatever their collation."""
        return f"{one} <> {other}"

    def not_a_number(self, value: str) -> str:
        return f"lower({self.text(value)}) = 'nan'"

    def json_start(self, value: str) -> str:
        """The first character of a JSON document, or `?` where the engine can tell that it is none."""
        return f"substr(ltrim({self.text(value)}), 1, 1)"

    def figure(self, number: str) -> str:
        """A number, rounded so that it is short enough for a sentence."""
        return f"round(CAST({number} AS DECIMAL(38, 4)), 2)"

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
