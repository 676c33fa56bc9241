"""Finds what makes the answer to SQL vary, by tokens, in SQLite's and PostgreSQL's spellings alike."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from gameable.determinism._results import Comment, ForbiddenUse, Hazard, line_finder
from hypothesis_ddl.sql import END, Lexer, Token, TokenKind

_COMMENT = r"--[^\n]*|/\*.*?\*/"
# The dialect is not known, so these rules take the quotes of every engine, and let nothing unclosed hide the rest.
# Square brackets quote a name in SQLite and hold expressions in PostgreSQL: with a call inside, they are the latter.
_LEXER = Lexer(
    rf"""
      (?P<space>\s+|{_COMMENT})
    | [eE]'(?P<escaped>(?:[^'\\]|\\.|'')*+)' | '(?P<string>(?:[^']|'')*+)'
    | (?P<dollar>\$(?:[^\W\d]\w*)?\$)(?=.*?(?P=dollar))
    | "(?P<quoted>(?:[^"]|"")*+)" | `(?P<backticked>[^`]*)` | \[(?P<bracketed>[^\W\d][^\]()]*)\]
    | (?P<unclosed>/\*|['"`])
    | (?P<word>[:@$]\w++(?!\s*\()|\w[\w$]*)
    | (?P<symbol>::|.)
    """
)
_RANDOM_CALL = re.compile(
    r"random(blob|_\w+)?|rand|setseed|array_(shuffle|sample)|gen_(random_\w+|salt)|normal_rand|newid"
    r"|uuid(_?v?[147])?|uuid_generate_v(1|1mc|4|7)"
)
_CLOCK_CALL = re.compile(r"now|timeofday|(clock|statement|transaction)_timestamp")
_CLOCK_WORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_CLOCK_STRINGS = {"now", "today", "tomorrow", "yesterday"}
_CLOCK_WITHOUT_ARGUMENTS = {"date", "time", "datetime", "julianday", "unixepoch"}
_BEFORE_A_TABLE = {"table", "into", "references", "exists", "with", "view"}
_BEFORE_CODE = {"as", "do", "execute", "plpgsql"}
"""A string after one of these is the body of a function or a statement to run."""


_Found = tuple[int, str, Hazard]
"""An offset into the text, what stands there, and why that is forbidden."""


def scan_sql(text: str) -> list[ForbiddenUse]:
    """Randomness, clocks and cuts of unordered rows, by line. Ignore comments have no effect here."""
    tokens, line_at = [END, *_LEXER.tokenize(text), END, END, END], line_finder(text)
    found = (*_varying_values(tokens), *_unordered_cuts(tokens))
    uses = [ForbiddenUse(line_at(offset), token, kind) for offset, token, kind in found]
    for before, body in pairwise(tokens):
        if body.kind is TokenKind.STRING and before.key in _BEFORE_CODE:
            uses += (replace(use, line=line_at(body.start) + use.line - 1) for use in scan_sql(body.value))
    return sorted(uses, key=lambda use: use.line)


def sql_comments(text: str) -> list[Comment]:
    """The comments, which the lexer leaves between its tokens."""
    edges = [0, *(edge for token in _LEXER.tokenize(text) for edge in token.span), len(text)]
    comment, line_at = re.compile(_COMMENT, re.DOTALL), line_finder(text)
    gaps = zip(edges[::2], edges[1::2], strict=True)
    return [Comment(line_at(found.start()), found[0]) for gap in gaps for found in comment.finditer(text, *gap)]


def _varying_values(tokens: list[Token]) -> Iterator[_Found]:
    for index in range(1, len(tokens) - 3):
        before, token, after, first, second = tokens[index - 1 : index + 4]
        name = token.value.lower()
        if token.kind is TokenKind.UNCLOSED:
            yield token.start, f"unclosed {token.value}", Hazard.UNREADABLE
        elif token.kind is TokenKind.STRING:
            if name in _CLOCK_STRINGS and before.key not in _BEFORE_CODE:
                yield token.start, f"'{name}'", Hazard.CLOCK
        elif token.key in _CLOCK_WORDS:
            yield token.start, name.upper(), Hazard.CLOCK
        elif token.key == "tablesample":
            yield token.start, "TABLESAMPLE", Hazard.RANDOMNESS
        elif after.key == "(" and before.key not in _BEFORE_A_TABLE:
            if _RANDOM_CALL.fullmatch(name):
                yield token.start, f"{name}()", Hazard.RANDOMNESS
            elif (
                _CLOCK_CALL.fullmatch(name)
                or (name in _CLOCK_WITHOUT_ARGUMENTS and first.key == ")")
                or (name in ("strftime", "age") and second.key == ")")
            ):
                yield token.start, f"{name}()", Hazard.CLOCK


def _unordered_cuts(tokens: list[Token]) -> Iterator[_Found]:
    # One entry for each open parenthesis: the order of a subquery, a window or an aggregate is its own.
    settled = [False]
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token.key == "(":
            settled.append(False)
        elif token.key == ")":
            settled = settled[:-1] or [False]
        elif token.key in (";", "select", "values"):
            settled[-1] = False
        elif (token.key, after.key) == ("order", "by"):
            settled[-1] = True
        elif not settled[-1] and _cuts_rows(before, token, after):
            settled[-1] = True  # LIMIT … OFFSET … is one hit.
            yield token.start, f"{token.key.upper()} without ORDER BY", Hazard.UNORDERED


def _cuts_rows(before: Token, token: Token, after: Token) -> bool:
    if before.key in (".", "as", "connection"):
        return False
    if token.key == "fetch":
        return after.key in ("first", "next")
    if token.key == "offset":  # Also a common name for a column.
        return re.match(r"[\d(?:$@]", after.key) is not None
    return token.key == "limit"
