"""What the text of a template shows: the macros that it defines or calls, and whether it asks the database."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache

MATERIALIZATION = "materialization_"
"""dbt puts this before the name of a materialization when it lists that as a macro."""

_ASKS_DATABASE = re.compile(r"\b(get_columns_in_relation|get_columns_in_query|run_query|load_result|get_relation)\s*\(")
_PREFIXES = {"macro": "", "test": "test_", "data_test": "test_", "materialization": MATERIALIZATION}
_DEFINITION = re.compile(rf"(?s)\{{%[-+]?\s*({'|'.join(_PREFIXES)})\s+(\w+).*?\{{%[-+]?\s*end\1\b")
OPENING = re.compile(r"{[{%#]")
COMMENT = re.compile(r"(?s)\{#.*?#}")
TAG = re.compile(r"(?s)\{\{.*?}}|\{%.*?%}")


def names_of(macro: str) -> set[str]:
    """The names that may call the macro with this id or name. `adapter.dispatch` leaves out the adapter's prefix.

    >>> sorted(names_of("macro.shop.duckdb__cents"))
    ['cents', 'duckdb__cents']
    """
    name = macro.rpartition(".")[2]
    return {name, name.split("__", 1)[-1]}


@cache
def words_in_tags(text: str) -> frozenset[str]:
    """Each word in the Jinja of a template. The name of any macro that it uses is among them."""
    tags = TAG.findall(COMMENT.sub("", text))
    return frozenset(re.findall(r"\w+", " ".join(tags)))


def names_used(jinja: Mapping[str, str]) -> set[str]:
    """The names of the macros that a model or a test may call, with those that are defined no longer."""
    found: set[str] = set()
    for id, text in jinja.items():
        found |= names_of(id)
        found |= words_in_tags(text)
    return found


def asks_database(text: str) -> bool:
    """Whether a template itself may, while dbt compiles it."""
    return bool(_ASKS_DATABASE.search(text))


def definitions_in(text: str) -> set[tuple[str, str]]:
    """The name and the text of each macro, generic test and materialization in a file, named as dbt does."""
    found = _DEFINITION.finditer(COMMENT.sub("", text))
    return {(_PREFIXES[each[1]] + each[2], each[0]) for each in found}
