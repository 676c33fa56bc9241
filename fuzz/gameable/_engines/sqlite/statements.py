"""SQL as text: where one statement ends, what it begins with, and how a name is written."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import apsw

_COMMENT = r"--[^\n]*+|/\*.*?(?:\*/|\Z)"
_QUOTED = r"""(?:'[^']*+'?)++|(?:"[^"]*+"?)++|(?:`[^`]*+`?)++|\[[^\]]*+\]?"""
_START = re.compile(rf"(?:[\s;\ufeff]++|{_COMMENT})*+(\w*)", re.DOTALL)
_TO_SEMICOLON = re.compile(rf"""(?:[^;'"`\[/-]++|{_QUOTED}|{_COMMENT}|[/-])*+""", re.DOTALL)
_TOKEN = re.compile(rf"{_COMMENT}|({_QUOTED}|[\w$]++|\S)", re.DOTALL)


class Statement(NamedTuple):
    sql: str
    """Without leading comments or the final semicolon."""
    verb: str
    """Its first word, in upper case."""
    offset: int


def split(script: str) -> Iterator[Statement]:
    end = 0
    while (first := _START.match(script, end)) and (start := first.start(1)) < len(script):
        verb = first[1].upper()
        end = _semicolon(script, start)
        # Only a trigger's body holds semicolons of its own.
        while verb in ("CREATE", "EXPLAIN") and end < len(script) and not _complete(script[start : end + 1]):
            end = _semicolon(script, end + 1)
        yield Statement(script[start:end], verb, start)


def _semicolon(script: str, start: int) -> int:
    found = _TO_SEMICOLON.match(script, start)
    assert found is not None
    return found.end()


def _complete(sql: str) -> bool:
    try:
        return apsw.complete(sql)
    except ValueError:  # A NUL or a lone surrogate, which is refused when the statement is run.
        return True


def tokens(sql: str) -> list[str]:
    return [token for token in _TOKEN.findall(sql) if token]


def words(sql: str) -> list[str]:
    """Every token, unquoted and in lower case."""
    return [_unquoted(token).lower() for token in tokens(sql)]


def _unquoted(token: str) -> str:
    if token[0] in "'\"`":
        return token[1:-1].replace(token[0] * 2, token[0])
    return token[1:-1] if token[0] == "[" else token


def quote(name: str) -> str:
    """In backticks, which unlike double quotes never turn a missing name into a string."""
    return "`" + name.replace("`", "``") + "`"
