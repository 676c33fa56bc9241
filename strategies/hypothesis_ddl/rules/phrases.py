"""The bits of SQL in which engines differ, as far as rules need them. The defaults are PostgreSQL's and DuckDB's."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from importlib import import_module

from hypothesis_ddl.dialects import DIALECTS
from hypothesis_ddl.profile.facts import DAY, JULIAN_EPOCH

UNITS = ("", "text", "seconds", "milliseconds", "julian-days")
"""How a column writes a moment. The first is the engine's own way, and `text` is ISO 8601 in a text column."""


class Phrases(ABC):
    """One engine's SQL for each phrase. Rules get an instance as `say`, as in `say.literal(text)`."""

    now = "floor(extract(epoch FROM now()))"
    """In epoch seconds."""

    @abstractmethod
    def name(self, name: str) -> str:
        """A column's name as SQL."""

    def table(self, name: str) -> str:
        """A table's name in the schema model, as SQL."""
        return ".".join(map(self.name, name_parts(name)))

    @abstractmethod
    def literal(self, value: str) -> str: ...

    @abstractmethod
    def facts(self, table: str, wanted: Sequence[str]) -> list[str]:
        """Queries for what the catalogue declares of a table, each with the columns (fact, kind).

        The kind is `column` for a column with its type, `implied` for a fact that follows from another, such as
        the narrower type that a wider one can stand in for, and `other`. What no wanted fact needs may be left out.
        """

    @abstractmethod
    def definitions(self, table: str) -> str:
        """A query for the DDL of a table or view, and of its indexes and triggers, as the column `ddl`."""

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

    def not_a_time(self, value: str) -> str:
        """A condition on text that starts like a date."""
        return f"NOT ({self.matches(f'substr({self.text(value)}, 1, 4)', ['0-9'] * 4)})"

    def json_start(self, value: str) -> str:
        """The first character of a JSON document, or `?` where the engine can tell that it is none."""
        return f"substr(ltrim({self.text(value)}), 1, 1)"

    def figure(self, number: str) -> str:
        """A number, rounded so that it is short enough for a sentence."""
        return f"round(CAST({number} AS DECIMAL(38, 4)), 2)"

    def whole_part(self, number: str, divisor: int) -> str:
        return f"floor(({number}) / {divisor})"

    def seconds(self, value: str, unit: str) -> str:
        """A column's moment in epoch seconds."""
        if unit in ("", "text"):
            return self.epoch(value, unit)
        scaled = {"milliseconds": f"{value} / 1000", "julian-days": f"({value} - {JULIAN_EPOCH}) * {DAY}"}
        return self.rounded_down(scaled.get(unit, value))

    def near(self, seconds: str, unit: str) -> str:
        """Epoch seconds as a value of such a column, so that its index can be used. It may be up to a day off."""
        if unit in ("", "text"):
            return self.day(seconds) if unit else self.moment(seconds)
        scaled = {"milliseconds": f"({seconds}) * 1000", "julian-days": f"({seconds}) / {DAY}.0 + {JULIAN_EPOCH}"}
        return scaled.get(unit, seconds)

    def rounded_down(self, number: str) -> str:
        return f"floor({number})"

    def epoch(self, value: str, unit: str) -> str:
        moment = f"CAST(nullif({value}, '') AS TIMESTAMPTZ)" if unit else value
        return f"floor(extract(epoch FROM {moment}))"

    def moment(self, seconds: str) -> str:
        return f"to_timestamp({seconds})"

    def minute(self, seconds: str) -> str:
        """As `2026-01-31 09:30`, in UTC."""
        utc = f"{self.moment(seconds)} AT TIME ZONE 'UTC'"
        return f"substr({self.text(utc)}, 1, 16)"

    def day(self, seconds: str) -> str:
        return f"substr({self.minute(seconds)}, 1, 10)"

    def sentence(self, template: str, **values: str) -> str:
        """SQL for a text in which each `slot` of the template is filled with the value of that SQL expression."""
        parts = template.split("\0")
        return " || ".join(
            self.text(values[part]) if at % 2 else self.literal(part) for at, part in enumerate(parts) if part
        )


def name_parts(name: str) -> list[str]:
    """The schema, if any, and the name in a table's name. The model quotes only a part that has a dot of its own."""
    parts = re.findall(r'"((?:[^"]|"")*\.(?:[^"]|"")*)"(?=\.|$)|([^.]+)', name)
    return [quoted.replace('""', '"') or plain for quoted, plain in parts] or [name]


def slot(name: str) -> str:
    """Marks the place of a value in a template for `Phrases.sentence`. No name in a rule can hold a NUL."""
    return f"\0{name}\0"


@cache
def phrases_named(dialect: str) -> Phrases:
    phrases: Phrases = import_module(f"{DIALECTS[dialect]}.phrases").PHRASES
    return phrases
