"""Finds what makes the answer to SQL vary, by tokens, in SQLite's and PostgreSQL's spellings alike."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from gameable.determinism._results import Comment, ForbiddenUse, Hazard

# Square brackets quote a name in SQLite and hold expressions in PostgreSQL: with a call inside, they are the latter.
_TOKEN = re.compile(
    r"""
      (?P<comment> --[^\n]* | /\*.*?\*/ )
    | (?P<string>  [eE]'(?:[^'\\]|\\.|'')*+' | '(?:[^']|'')*+' | (?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag) )
    | (?P<name>    "(?:[^"]|"")*+" | `[^`]*` | \[[^\W\d][^\]()]*\] )
    | (?P<unclosed> /\* | ['"`] )
    | (?P<word>    [:@$]\w++(?!\s*\() | \w[\w$]* )
    | (?P<mark>    :: | \S )
    """,
    re.VERBOSE | re.DOTALL,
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


@dataclass(frozen=True)
class _SqlToken:
    group: str
    text: str
    line: int

    @property
    def word(self) -> str:
        """A keyword or punctuation in lower case. Anything quoted is neither."""
        return self.text.lower() if self.group in ("word", "mark") else ""

    @property
    def content(self) -> str:
        """The text without its quotes."""
        if self.group == "name":
            return self.text[1:-1]
        if self.group != "string":
            return self.text
        if self.text.startswith("$"):
            width = self.text.index("$", 1) + 1
            return self.text[width:-width]
        return self.text.lstrip("eE")[1:-1].replace("''", "'")


_EDGE = _SqlToken("edge", "", 0)


def scan_sql(text: str) -> list[ForbiddenUse]:
    """Randomness, clocks and cuts of unordered rows, by line. Ignore comments have no effect here."""
    tokens = [_EDGE, *(token for token in _tokens(text) if token.group != "comment"), _EDGE, _EDGE, _EDGE]
    return sorted([*_varying_values(tokens), *_unordered_cuts(tokens)], key=lambda hit: hit.line)


def sql_comments(text: str) -> list[Comment]:
    return [Comment(token.line, token.text) for token in _tokens(text) if token.group == "comment"]


def _tokens(text: str) -> Iterator[_SqlToken]:
    line, counted = 1, 0
    for match in _TOKEN.finditer(text):
        line += text.count("\n", counted, match.start())
        counted = match.start()
        yield _SqlToken(str(match.lastgroup), match[0], line)


def _varying_values(tokens: list[_SqlToken]) -> Iterator[ForbiddenUse]:
    for index in range(1, len(tokens) - 3):
        before, token, after, first, second = tokens[index - 1 : index + 4]
        name = token.content.lower()
        if token.group == "unclosed":
            yield ForbiddenUse(token.line, f"unclosed {token.text}", Hazard.UNREADABLE)
        elif token.group == "string":
            if before.word in _BEFORE_CODE:
                yield from (
                    ForbiddenUse(token.line + hit.line - 1, hit.token, hit.kind) for hit in scan_sql(token.content)
                )
            elif name in _CLOCK_STRINGS:
                yield ForbiddenUse(token.line, f"'{name}'", Hazard.CLOCK)
        elif token.word in _CLOCK_WORDS:
            yield ForbiddenUse(token.line, name.upper(), Hazard.CLOCK)
        elif token.word == "tablesample":
            yield ForbiddenUse(token.line, "TABLESAMPLE", Hazard.RANDOMNESS)
        elif after.word == "(" and before.word not in _BEFORE_A_TABLE:
            if _RANDOM_CALL.fullmatch(name):
                yield ForbiddenUse(token.line, f"{name}()", Hazard.RANDOMNESS)
            elif (
                _CLOCK_CALL.fullmatch(name)
                or (name in _CLOCK_WITHOUT_ARGUMENTS and first.word == ")")
                or (name in ("strftime", "age") and second.word == ")")
            ):
                yield ForbiddenUse(token.line, f"{name}()", Hazard.CLOCK)


def _unordered_cuts(tokens: list[_SqlToken]) -> Iterator[ForbiddenUse]:
    # One entry for each open parenthesis: the order of a subquery, a window or an aggregate is its own.
    settled = [False]
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token.word == "(":
            settled.append(False)
        elif token.word == ")":
            settled = settled[:-1] or [False]
        elif token.word in (";", "select", "values"):
            settled[-1] = False
        elif (token.word, after.word) == ("order", "by"):
            settled[-1] = True
        elif not settled[-1] and _cuts_rows(before, token, after):
            settled[-1] = True  # LIMIT … OFFSET … is one hit.
            yield ForbiddenUse(token.line, f"{token.text.upper()} without ORDER BY", Hazard.UNORDERED)


def _cuts_rows(before: _SqlToken, token: _SqlToken, after: _SqlToken) -> bool:
    if before.word in (".", "as", "connection"):
        return False
    if token.word == "fetch":
        return after.word in ("first", "next")
    if token.word == "offset":  # Also a common name for a column.
        return re.match(r"[\d(?:$@]", after.word) is not None
    return token.word == "limit"
