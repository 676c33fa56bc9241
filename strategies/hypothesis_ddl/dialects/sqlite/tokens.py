"""SQLite's tokens with their offsets, a cursor over them, and edits of the text that they came from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import ClassVar, NamedTuple

from sqlglot.dialects.sqlite import SQLite
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import TokenType

from hypothesis_ddl.dialects.sqlite.quoting import fold

CACHED_STATEMENTS = 16_384


class Unreadable(Exception):
    """The text is not DDL that can be modelled."""


class Kind(Enum):
    WORD = auto()
    QUOTED = auto()
    STRING = auto()
    VALUE = auto()
    SYMBOL = auto()
    BROKEN = auto()
    """All that follows a quote that never closes."""


class Token(NamedTuple):
    kind: Kind
    word: str
    """A bare word in upper case, or a symbol. Empty for all else, so that a quoted keyword is never a keyword."""
    name: str
    """Its text without quotes."""
    start: int
    end: int

    @property
    def is_name(self) -> bool:
        return self.kind in (Kind.WORD, Kind.QUOTED, Kind.STRING)


Tokens = Sequence[Token]
END = Token(Kind.SYMBOL, "", "", -1, -1)


class Span(NamedTuple):
    start: int
    end: int


def span(tokens: Tokens) -> Span:
    return Span(tokens[0].start, tokens[-1].end)


def text(sql: str, tokens: Tokens) -> str:
    return sql[tokens[0].start : tokens[-1].end] if tokens else ""


class _Tokenizer(SQLite.Tokenizer):
    # Without keywords, `PRIMARY KEY` is two tokens and `REPLACE` does not swallow its statement as a command.
    KEYWORDS: ClassVar[dict[str, TokenType]] = {}


# SQLite reads all that is not ASCII as a letter, and only a line feed ends its comments. sqlglot is shown a text of
# the same length in which that holds for it too.
_BLANK = re.compile(r"\r|(?<!\w)\ufeff")
_LETTER = re.compile(r"[^\x00-\x7f]")
_CLOSE_COMMENT = "\n--*/"
_KINDS = {
    TokenType.VAR: Kind.WORD,
    TokenType.IDENTIFIER: Kind.QUOTED,
    TokenType.STRING: Kind.STRING,
    TokenType.NUMBER: Kind.VALUE,
    TokenType.HEX_STRING: Kind.VALUE,
    TokenType.NATIONAL_STRING: Kind.VALUE,
}


def tokenize(sql: str) -> list[Token]:
    tokenizer = _Tokenizer("sqlite")
    broken = False
    try:
        tokenizer.tokenize(_LETTER.sub("_", _BLANK.sub(" ", sql)) + _CLOSE_COMMENT)
    except TokenError:
        broken = True
    tokens = []
    for found in tokenizer.tokens:
        start, end = found.start, found.end + 1
        kind, raw = _KINDS.get(found.token_type, Kind.SYMBOL), sql[start:end]
        if not raw:
            continue
        if kind in (Kind.QUOTED, Kind.STRING):
            tokens.append(Token(kind, "", raw[1:-1].replace(raw[-1] * 2, raw[-1]), start, end))
        else:
            tokens.append(Token(kind, "" if kind is Kind.VALUE else fold(raw), raw, start, end))
    if broken:
        start = tokens[-1].end if tokens else 0
        tokens.append(Token(Kind.BROKEN, "", sql[start:], start, len(sql)))
    return tokens


def split(tokens: Tokens, separator: str = ",") -> list[Tokens]:
    """The runs between the separators that are outside all parentheses, without empty ones."""
    runs, depth, first = [], 0, 0
    for at, token in enumerate(tokens):
        depth += (token.word == "(") - (token.word == ")")
        if not depth and token.word == separator:
            runs.append(tokens[first:at])
            first = at + 1
    return [run for run in (*runs, tokens[first:]) if run]


class Cursor:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.at = 0

    def peek(self, ahead: int = 0) -> Token:
        at = self.at + ahead
        return self.tokens[at] if at < len(self.tokens) else END

    @property
    def done(self) -> bool:
        return self.at >= len(self.tokens)

    def take(self) -> Token:
        if self.done:
            raise Unreadable("it ends too early")
        self.at += 1
        return self.tokens[self.at - 1]

    def accept(self, *words: str) -> bool:
        """Step over these words if they all come next."""
        for ahead, word in enumerate(words):
            if self.peek(ahead).word != word:
                return False
        self.at += len(words)
        return True

    def expect(self, *words: str) -> None:
        if not self.accept(*words):
            raise self.unexpected(" ".join(words))

    def unexpected(self, wanted: str) -> Unreadable:
        found = "the end" if self.done else repr(self.peek().name[:40])
        return Unreadable(f"expected {wanted}, found {found}")

    def name(self) -> str:
        if not self.peek().is_name:
            raise self.unexpected("a name")
        return self.take().name

    def qualified_name(self) -> str:
        """A name, without the database that it may be qualified by."""
        name = self.name()
        return self.name() if self.accept(".") else name

    def group(self) -> Tokens:
        """Step over a pair of parentheses, and give what is between them."""
        self.expect("(")
        first, depth = self.at, 1
        while depth:
            word = self.take().word
            depth += (word == "(") - (word == ")")
        return self.tokens[first : self.at - 1]

    def until(self, *words: str) -> Tokens:
        """Step up to the first of these words outside parentheses, or to the end."""
        first = self.at
        while not self.done and not (self.peek().word in words and self.tokens[self.at - 1].word != "."):
            if self.peek().word == "(":
                self.group()
            else:
                self.at += 1
        return self.since(first)

    def since(self, first: int) -> Tokens:
        return self.tokens[first : self.at]


def splice(sql: str, edits: Iterable[tuple[Span, str]]) -> str:
    """Replace spans and keep every other character. An edit inside an earlier, wider one is void."""
    result, done = "", 0
    for (start, end), replacement in sorted(edits, key=lambda edit: (edit[0].start, -edit[0].end)):
        if start < done:
            continue
        result += sql[done:start]
        done = end
        if not replacement:
            # The blanks before it go too, unless their line feed ends a comment.
            trimmed = result.rstrip(" \t\r\n")
            result = result.rstrip(" \t") if "--" in trimmed[trimmed.rfind("\n") + 1 :] else trimmed
        result += replacement
        if sql[end : end + 1] not in " \t\r\n,)" and not result.endswith("("):
            result += " "
    return result + sql[done:]
