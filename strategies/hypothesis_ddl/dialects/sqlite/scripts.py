"""SQLite's lexical rules, and where each statement of a script ends."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from hypothesis_ddl.sql import WORD, Cursor, Lexer, TokenKind

_COMMENT = r"--[^\n]*+|/\*.*?(?:\*/|\Z)"
_RULES = rf"""
      (?P<space>[ \t\n\r\f\v\ufeff]+|{_COMMENT})
    | [xX]'(?P<blob>[^']*+)'
    | '(?P<string>(?:[^']++|'')*+)'
    | "(?P<quoted>(?:[^"]++|"")*+)"
    | `(?P<backticked>(?:[^`]++|``)*+)`
    | \[(?P<bracketed>[^\]]*+)\]
    | (?P<unclosed>['"`\[].*)
    | (?P<word>{WORD})
    | (?P<number>(?:[0-9][0-9_]*\.?|\.[0-9])[0-9_]*(?:[eE][-+][0-9])?\w*)
    | (?P<symbol>.)
"""
_LEXER = Lexer(_RULES, folds_names=False, names=(TokenKind.WORD, TokenKind.QUOTED, TokenKind.STRING))
tokenize, read = _LEXER.tokenize, _LEXER.read

_HEADING_WORDS = 6
"""As many as EXPLAIN QUERY PLAN CREATE TEMP TRIGGER has."""

# A dump has millions of tokens, so its statements are found without making any.
_START = re.compile(rf"(?:[\s;\ufeff]++|{_COMMENT})*+(\w*)", re.DOTALL)
_TO_SEMICOLON = re.compile(
    rf"""(?:[^;'"`\[/-]++|'[^']*+'?|"[^"]*+"?|`[^`]*+`?|\[[^\]]*+\]?|{_COMMENT}|[/-])*+""", re.DOTALL
)


class Statement(NamedTuple):
    sql: str
    """Without leading comments or the final semicolon."""
    verb: str
    """Its first word, in upper case."""
    offset: int


def split(script: str) -> Iterator[Statement]:
    end = 0
    while (first := _START.match(script, end)) and (start := first.start(1)) < len(script):
        verb, end = first[1].upper(), _semicolon(script, start)
        if verb in ("CREATE", "EXPLAIN") and _opens_trigger(script[start:end]):
            end = _trigger_end(script, end)
        yield Statement(script[start:end], verb, start)


def words(sql: str) -> list[str]:
    """Every token, unquoted and in lower case."""
    return [token.value.lower() for token in tokenize(sql)]


def _semicolon(script: str, start: int) -> int:
    found = _TO_SEMICOLON.match(script, start)
    assert found is not None
    return found.end()


def _opens_trigger(statement: str) -> bool:
    cursor = Cursor(statement, list(islice(tokenize(statement), _HEADING_WORDS)))
    cursor.take("explain query plan", "explain")
    return bool(cursor.at("create trigger", "create temp trigger", "create temporary trigger"))


def _trigger_end(script: str, end: int) -> int:
    """Where the semicolon after `; END` is. Without an END, the trigger stops before the next CREATE."""
    while end < len(script):
        following = _semicolon(script, end + 1)
        keys = [token.key for token in islice(tokenize(script[end + 1 : following]), 2)]
        if keys[:1] == ["create"]:
            break
        end = following
        if keys == ["end"]:
            break
    return end
