"""PostgreSQL's lexical rules, and a cursor over the tokens of a statement.

The gate splits and vets SQL with this, and may not import sqlglot. Tokens keep their offsets, so that text is
spliced and never regenerated.
"""

from __future__ import annotations

import re
import string
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple


class Kind(Enum):
    WORD = auto()
    QUOTED = auto()
    STRING = auto()
    NUMBER = auto()
    SYMBOL = auto()
    META = auto()
    """A psql command, from its backslash to the end of the line."""


class Token(NamedTuple):
    kind: Kind
    value: str
    """A word in lower case; a quoted name or a string without its quotes."""
    start: int
    end: int

    @property
    def key(self) -> str:
        """What it spells as a keyword or a symbol, which a string or a quoted name never does."""
        return self.value if self.kind in (Kind.WORD, Kind.SYMBOL) else ""

    @property
    def is_name(self) -> bool:
        return self.kind in (Kind.WORD, Kind.QUOTED)


_LETTER = r"A-Za-z_\x80-\U0010ffff"
_TOKEN = re.compile(
    rf"""
      (?P<space>[ \t\n\r\f\v]+|--[^\n\r]*)
    | (?P<comment>/\*)
    | [eE]'(?P<escaped>(?:[^'\\]++|\\.|''|'[ \t]*+[\r\n]\s*+')*+)'?
    | (?:[uU]&|[bBxXnN])?'(?P<string>(?:[^']++|'')*+)'?
    | (?:[uU]&)?"(?P<quoted>(?:[^"]++|"")*+)"?
    | (?P<dollar>\$(?:[{_LETTER}][{_LETTER}0-9]*)?\$)
    | (?P<word>[{_LETTER}][{_LETTER}0-9$]*)
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<meta>\\[^\n]*)
    | (?P<symbol>::|.)
    """,
    re.VERBOSE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_CODE_POINT = re.compile(r"\\(?:\+([0-9a-fA-F]{6})|([0-9a-fA-F]{4}))")
_FOLD = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def tokenize(sql: str) -> Iterator[Token]:
    """It never fails: an unclosed quote runs to the end, and is the server's to refuse."""
    position = 0
    while found := _TOKEN.match(sql, position):
        start, position = found.span()
        group = found.lastgroup or ""
        text = found[group]
        if group == "comment":
            depth = 0
            for edge in _COMMENT_EDGE.finditer(sql, start):
                depth += 1 if edge[0] == "/*" else -1
                if not depth:
                    position = edge.end()
                    break
            else:
                position = len(sql)
                yield Token(Kind.SYMBOL, text, start, position)
        elif group == "dollar":
            body, close = position, sql.find(text, position)
            close, position = (len(sql), len(sql)) if close < 0 else (close, close + len(text))
            yield Token(Kind.STRING, sql[body:close], start, position)
        elif group in ("string", "escaped"):
            yield Token(Kind.STRING, text.replace("''", "'"), start, position)
        elif group == "quoted":
            if sql[start] != '"':
                text = _CODE_POINT.sub(lambda code: chr(min(int(code[1] or code[2], 16), 0x10FFFF)), text)
            yield Token(Kind.QUOTED, text.replace('""', '"'), start, position)
        elif group != "space":
            yield Token(Kind[group.upper()], text.translate(_FOLD) if group == "word" else text, start, position)


def names(sql: str) -> set[str]:
    """Every word and quoted name in some SQL."""
    return {token.value for token in tokenize(sql) if token.is_name}


def split(sql: str) -> Iterator[Cursor]:
    """Each statement without its semicolon, and each psql command."""
    tokens: list[Token] = []
    depth = blocks = 0
    for token in tokenize(sql):
        key = token.key
        if token.kind is Kind.META and not tokens:
            yield Cursor(sql, [token])
        elif key == ";" and depth <= 0 and not blocks:
            if tokens:
                yield Cursor(sql, tokens)
            tokens, depth = [], 0
        else:
            depth += (key == "(") - (key == ")")
            if blocks:
                blocks += (key == "case") - (key == "end")
            elif key == "atomic" and len(tokens) > 1 and (tokens[0].key, tokens[-1].key) == ("create", "begin"):
                blocks = 1
            tokens.append(token)
    if tokens:
        yield Cursor(sql, tokens)


class Unexpected(Exception):
    """The tokens are not what the grammar allows here."""


class Cursor:
    """Reads tokens from left to right. A phrase is keywords or symbols in lower case, with spaces between."""

    def __init__(self, source: str, tokens: Sequence[Token]) -> None:
        self.source = source
        self.tokens = tokens
        self.position = 0

    def __bool__(self) -> bool:
        return self.position < len(self.tokens)

    @property
    def text(self) -> str:
        """All of it as written, wherever the cursor stands."""
        return self.source[self.tokens[0].start : self.tokens[-1].end] if self.tokens else ""

    @property
    def is_meta(self) -> bool:
        return self.tokens[0].kind is Kind.META

    def rest(self) -> Cursor:
        """A cursor of its own over what is left. This one does not move."""
        return Cursor(self.source, self.tokens[self.position :])

    def at(self, *phrases: str) -> str:
        """The first of the phrases that comes next, or nothing."""
        if not self:
            return ""
        first = self.tokens[self.position].key
        for phrase in phrases:
            if first and phrase.startswith(first):
                words = phrase.split()
                if [token.key for token in self.tokens[self.position : self.position + len(words)]] == words:
                    return phrase
        return ""

    def take(self, *phrases: str) -> str:
        phrase = self.at(*phrases)
        self.position += len(phrase.split())
        return phrase

    def find(self, *phrases: str) -> str:
        """Move past the next of the phrases at any depth, or to the end."""
        while self:
            if phrase := self.take(*phrases):
                return phrase
            self.position += 1
        return ""

    def has(self, *phrases: str) -> str:
        return self.rest().find(*phrases)

    def name(self) -> str:
        if not self or not self.tokens[self.position].is_name:
            raise Unexpected("a name is missing")
        self.position += 1
        return self.tokens[self.position - 1].value

    def path(self) -> tuple[str, ...]:
        """A name and those that qualify it."""
        parts = [self.name()]
        while self.take("."):
            parts.append(self.name())
        return tuple(parts)

    def until(self, *phrases: str, least: int = 0) -> Cursor:
        """At least `least` tokens, and on to the first of the phrases that is outside brackets."""
        start, depth = self.position, 0
        while self and (depth or self.position < start + least or not self.at(*phrases)):
            key = self.tokens[self.position].key
            depth += (key in ("(", "[")) - (key in (")", "]"))
            self.position += 1
        return Cursor(self.source, self.tokens[start : self.position])

    def group(self) -> Cursor:
        """What the parentheses that come next hold."""
        if self.take("("):
            inner = self.until(")")
            if self.take(")"):
                return inner
        raise Unexpected("a parenthesis is missing")

    def items(self) -> Iterator[Cursor]:
        """What is left, cut at its commas."""
        while self:
            yield self.until(",")
            self.take(",")

    def name_list(self) -> tuple[str, ...]:
        return tuple(item.name() for item in self.group().items())
