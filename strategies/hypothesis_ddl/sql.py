"""SQL as tokens: one lexer, one cursor and one splicer for every dialect.

Tokens keep their offsets, so that a statement is edited in place and never written anew. Nothing here needs sqlglot,
which the gate may not import, and whose parser refuses or loses parts of real DDL.
"""

from __future__ import annotations

import re
import string
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

# Each class lists the ASCII characters that it leaves out. A range up to U+10FFFF would take long to compile.
_LETTER = r"[^\x00-@\[-^`{-\x7f]"
_LETTER_OR_DIGIT = r"[^\x00-/:-@\[-^`{-\x7f]"
_LETTER_DIGIT_OR_DOLLAR = r"[^\x00-\x23%-/:-@\[-^`{-\x7f]"
WORD = f"{_LETTER}{_LETTER_DIGIT_OR_DOLLAR}*"
"""A name without quotes. An underscore, and all that is not ASCII, counts as a letter."""
_USUAL_RULES = rf"""
      (?P<space>[ \t\n\r\f\v]+|--[^\n\r]*)
    | (?P<nesting>/\*)
    | [eE]'(?P<escaped>(?:[^'\\]++|\\.|''|'[ \t]*+[\r\n]\s*+')*+)'?
    | (?:[uU]&|[bBxXnN])?'(?P<string>(?:[^']++|'')*+)'?
    | (?:[uU]&)?"(?P<quoted>(?:[^"]++|"")*+)"?
    | (?P<dollar>\$(?:{_LETTER}{_LETTER_OR_DIGIT}*)?\$)
    | (?P<word>{WORD})
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<command>\\[^\n]*)
    | (?P<symbol>::|.)
"""
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_CODE_POINT = re.compile(r"\\(?:\+([0-9a-fA-F]{6})|([0-9a-fA-F]{4}))")
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Unreadable(Exception):
    """The tokens are not what the grammar allows here."""


class TokenKind(Enum):
    WORD = auto()
    QUOTED = auto()
    """A name in quotes."""
    STRING = auto()
    BLOB = auto()
    NUMBER = auto()
    SYMBOL = auto()
    COMMAND = auto()
    """A client's own command, from its backslash to the end of the line."""
    UNCLOSED = auto()
    """All that follows a quote or a comment that never closes."""


_KINDS = {kind.name.lower(): kind for kind in TokenKind}


class Span(NamedTuple):
    start: int
    end: int


class Token(NamedTuple):
    kind: TokenKind
    value: str
    """Its text without quotes."""
    key: str
    """A word in lower case, or a symbol. Empty for all else, so that a quoted keyword is never a keyword."""
    is_name: bool
    start: int
    end: int

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)


END = Token(TokenKind.SYMBOL, "", "", False, -1, -1)
"""What a cursor sees beyond its last token."""


@dataclass(frozen=True)
class Lexer:
    """One engine's lexical rules. The defaults are PostgreSQL's, which many engines follow."""

    rules: str = _USUAL_RULES
    """A verbose regular expression with a group for each kind of token, named after it."""
    folds_names: bool = True
    """A name without quotes stands for its lower-case form."""
    names: Collection[TokenKind] = (TokenKind.WORD, TokenKind.QUOTED)
    """The kinds of token that can name an object."""

    def read(self, sql: str) -> Cursor:
        return Cursor(sql, list(self.tokenize(sql)))

    def names_in(self, sql: str) -> set[str]:
        """Every word and quoted name in some SQL."""
        return {token.value for token in self.tokenize(sql) if token.is_name}

    def tokenize(self, sql: str) -> Iterator[Token]:
        """The tokens, without comments. It never fails: what is malformed is the engine's to refuse."""
        pattern, end = re.compile(self.rules, re.VERBOSE | re.DOTALL), 0
        while found := pattern.match(sql, end):
            start, end = found.span()
            group = found.lastgroup or ""
            value, key = found[group], ""
            match group:
                case "space":
                    continue
                case "word" | "symbol":
                    key = value.translate(_LOWER)
                    value = key if self.folds_names else value
                case "nesting":
                    if end := _comment_end(sql, start):
                        continue
                    group, end = "unclosed", len(sql)
                case "dollar":
                    close = sql.find(value, end)
                    close, after = (len(sql), len(sql)) if close < 0 else (close, close + len(value))
                    group, value, end = "string", sql[end:close], after
                case "string" | "escaped":
                    group, value = "string", value.replace("''", "'")
                case "quoted" | "backticked" | "bracketed":
                    group, value = "quoted", _unescaped(value, sql[start])
            kind = _KINDS[group]
            yield Token(kind, value, key, kind in self.names, start, end)


def _comment_end(sql: str, start: int) -> int:
    """The offset after a comment that may hold others, or 0 where it never closes."""
    depth = 0
    for edge in _COMMENT_EDGE.finditer(sql, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return 0


def _unescaped(name: str, opening: str) -> str:
    if opening in "uU":
        name, opening = _CODE_POINT.sub(lambda code: chr(min(int(code[1] or code[2], 16), 0x10FFFF)), name), '"'
    return name if opening == "[" else name.replace(opening * 2, opening)


class Cursor:
    """Reads tokens from left to right, and is true while some are left.

    A phrase is keywords or symbols in lower case, with spaces between: `"primary key ("`.
    """

    def __init__(self, source: str, tokens: Sequence[Token]) -> None:
        self.source = source
        self.tokens = tokens
        self.position = 0

    def __bool__(self) -> bool:
        return self.position < len(self.tokens)

    @property
    def span(self) -> Span:
        """Where all of its tokens stand in the source, wherever the cursor is."""
        return Span(self.tokens[0].start, self.tokens[-1].end) if self.tokens else Span(0, 0)

    @property
    def text(self) -> str:
        """All of its tokens as written, wherever the cursor is."""
        return self.source[slice(*self.span)]

    @property
    def is_command(self) -> bool:
        return self.tokens[0].kind is TokenKind.COMMAND

    def rest(self) -> Cursor:
        """A cursor of its own over what is left. This one does not move."""
        return Cursor(self.source, self.tokens[self.position :])

    def since(self, position: int) -> Cursor:
        """A cursor of its own over what was read since that position."""
        return Cursor(self.source, self.tokens[position : self.position])

    def peek(self, ahead: int = 0) -> Token:
        at = self.position + ahead
        return self.tokens[at] if 0 <= at < len(self.tokens) else END

    def next(self) -> Token:
        if not self:
            raise Unreadable("it ends too early")
        self.position += 1
        return self.peek(-1)

    def at(self, *phrases: str) -> str:
        """The first of the phrases that comes next, or nothing."""
        first = self.peek().key
        for phrase in phrases:
            if first and phrase.startswith(first):
                words = phrase.split()
                if [token.key for token in self.tokens[self.position : self.position + len(words)]] == words:
                    return phrase
        return ""

    def take(self, *phrases: str) -> str:
        """Like `at`, and moves past the phrase."""
        phrase = self.at(*phrases)
        self.position += len(phrase.split())
        return phrase

    def expect(self, *phrases: str) -> str:
        """Like `take`, and raises Unreadable where none of the phrases comes next."""
        if phrase := self.take(*phrases):
            return phrase
        raise self.unexpected(" or ".join(map(str.upper, phrases)))

    def unexpected(self, wanted: str) -> Unreadable:
        return Unreadable(f"expected {wanted}, found {repr(self.peek().value[:40]) if self else 'the end'}")

    def find(self, *phrases: str) -> str:
        """Move past the next of the phrases at any depth, or to the end."""
        while self:
            if phrase := self.take(*phrases):
                return phrase
            self.position += 1
        return ""

    def has(self, *phrases: str) -> str:
        """Like `find`, without moving."""
        return self.rest().find(*phrases)

    def name(self) -> str:
        if not self.peek().is_name:
            raise self.unexpected("a name")
        return self.next().value

    def path(self) -> tuple[str, ...]:
        """A name and those that qualify it."""
        parts = [self.name()]
        while self.take("."):
            parts.append(self.name())
        return tuple(parts)

    def until(self, *phrases: str, least: int = 0) -> Cursor:
        """Read `least` tokens, and on to the first of the phrases outside brackets. `t.end` is no keyword."""
        start, depth = self.position, 0
        while self:
            may_end = not depth and self.position >= start + least
            if may_end and self.at(*phrases) and not (self.peek().is_name and self.peek(-1).key == "."):
                break
            key = self.next().key
            depth += (key in ("(", "[")) - (key in (")", "]"))
        return self.since(start)

    def group(self) -> Cursor:
        """What the parentheses that come next hold."""
        self.expect("(")
        inner = self.until(")")
        self.expect(")")
        return inner

    def items(self, separator: str = ",") -> list[Cursor]:
        """What is left, cut at each separator outside brackets. Empty items are left out."""
        found = []
        while self:
            found.append(self.until(separator))
            self.take(separator)
        return [item for item in found if item]

    def name_list(self) -> tuple[str, ...]:
        """The name that opens each item in the parentheses that come next."""
        return tuple(item.name() for item in self.group().items())

    def assigned(self, *signs: str) -> tuple[str, ...]:
        """The columns that this item of a SET list assigns: those before one of the signs. None in a FROM list."""
        columns = self.name_list() if self.at("(") else (self.next().value,)
        return columns if self.at(*signs) else ()

    def strings(self) -> tuple[str, ...]:
        """The values of the string literals that are left. It does not move."""
        return tuple(token.value for token in self.rest().tokens if token.kind is TokenKind.STRING)

    def commas(self) -> tuple[Span, ...]:
        """Where the commas between its items stand, wherever the cursor is."""
        cursor, found = Cursor(self.source, self.tokens), []
        while cursor:
            cursor.until(",")
            found += [cursor.next().span] if cursor else []
        return tuple(found)


def splice(sql: str, edits: Iterable[tuple[Span, str]]) -> str:
    """Replace spans and keep every other character. An edit inside an earlier, wider one is ignored."""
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


def cut_items(items: Iterable[Span], commas: Sequence[Span], gone: Collection[Span]) -> list[tuple[Span, str]]:
    """The edits that take items out of a list, and leave one comma between each two that stay."""
    if not gone:
        return []
    cuts, waiting, started, separators = [], list[Span](), False, set(commas)
    for item in sorted([*items, *commas]):
        if item in gone:
            cuts.append(item)
        elif item in separators:
            waiting.append(item)
        else:
            cuts += waiting[started:]
            waiting, started = [], True
    return [(cut, "") for cut in (*cuts, *waiting)]


def quoted_name(name: str) -> str:
    """A name in double quotes."""
    return '"' + name.replace('"', '""') + '"'


def standard_literal(value: bool | int | float | str | None) -> str:
    """A value as standard SQL writes it. Each dialect's `literal` deals with the values that it writes otherwise."""
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else str(value).upper() if isinstance(value, bool) else repr(value)


def where_clause(condition: str) -> str:
    """A WHERE clause with the space before it, or nothing for an empty condition."""
    return f" WHERE {condition}" if condition else ""


def all_of(*conditions: str) -> str:
    """The conditions that are not empty, joined by AND."""
    return " AND ".join(filter(None, conditions))
