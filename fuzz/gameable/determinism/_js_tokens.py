"""Splits JavaScript and TypeScript into tokens, so that code is told from comments, strings, patterns and JSX text."""

from __future__ import annotations

import re
from bisect import bisect_left
from dataclasses import dataclass
from enum import Enum, auto

from gameable.determinism._hits import Comment


class Group(Enum):
    NAME = auto()
    NUMBER = auto()
    STRING = auto()
    MARK = auto()
    OTHER = auto()
    """A regular expression, the end of a template or of a JSX element: a value with no text of interest."""


@dataclass(frozen=True)
class Token:
    group: Group
    text: str
    """For a string, what lies between the quotes."""
    line: int
    within: str = ""
    """The innermost open bracket."""


_SPACE = re.compile(r"[\s\ufeff]*")
_COMMENT = re.compile(r"(?://|\A#!)[^\n\u2028\u2029]*|/\*.*?\*/", re.DOTALL)
_STRING = re.compile(r""" "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+' """, re.VERBOSE | re.DOTALL)
_REGEX = re.compile(r"/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++/\w*")
_NUMBER = re.compile(r"0[xXoObB]\w+|(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:[eE][+-]?[\d_]+)?n?")
_ESCAPE = re.compile(r"\\u(?:([0-9a-fA-F]{4})|\{0*([0-9a-fA-F]{1,5})\})")
_NAME = re.compile(rf"(?:[\w$]|{_ESCAPE.pattern})+")
_MARK = re.compile(r"\.\.\.|\?\.(?!\d)|=>|\+\+|--|<<|.", re.DOTALL)
_UNCLOSED = re.compile(r"""/\*|["']""")
_TEMPLATE_TEXT = re.compile(r"(?:[^`\\$]|\\.|\$(?!\{))*+", re.DOTALL)
_JSX_OPEN = re.compile(r"<\s*(?:[^\W\d][\w$.:-]*(?:<[^<>]*>)?|(?=>))")
_JSX_ATTRIBUTES = re.compile(r"""(?:[\s\w$:=-]|"[^"]*"|'[^']*'|//[^\n]*|/\*.*?\*/)*+""", re.DOTALL)
_JSX_TEXT = re.compile(r"[^<>{}]*")
_JSX_CLOSE = re.compile(r"</[\s\w$.:-]*>")
_BEFORE_A_VALUE = re.compile(r"return|typeof|instanceof|in|new|delete|void|throw|case|default|do|else|yield|await")


def tokenize(text: str, *, jsx: bool) -> tuple[list[Token], list[Comment]]:
    """Raises `SyntaxError` where a string, comment, template or bracket is not closed."""
    lexer = _Lexer(text, jsx)
    lexer.code(embedded=False)
    return lexer.tokens, lexer.comments


class _Lexer:
    def __init__(self, text: str, jsx: bool) -> None:
        self._text = text
        self._jsx = jsx
        self._position = 0
        self._newlines = [match.start() for match in re.finditer("\n", text)]
        self.tokens = [Token(Group.MARK, ";", 1)]
        self.comments: list[Comment] = []

    def code(self, *, embedded: bool) -> None:
        """Read to the end of the text or, if embedded in a template or in JSX, through the closing brace."""
        brackets: list[tuple[Token, bool]] = []  # With each: whether a statement follows it, as after `if (…)`.
        value_next = True  # Where a value can start, `/` opens a pattern and `<` an element.
        while self._take(_SPACE) is not None and self._position < len(self._text):
            line, before = self._line(), self.tokens[-1]
            if comment := self._take(_COMMENT):
                self.comments.append(Comment(line, comment))
                continue
            # After a brace, only the line break tells the next statement from the rest of an expression.
            value_next |= (before.group, before.text) == (Group.MARK, "}") and before.line < line
            group, text = self._token(value_next)
            token = Token(group, text, line, brackets[-1][0].text if brackets else "")
            self.tokens.append(token)
            if group is not Group.MARK:
                is_keyword = group is Group.NAME and before.text not in (".", "?.", "#")
                value_next = is_keyword and _BEFORE_A_VALUE.fullmatch(text) is not None
            elif text in ("(", "[", "{"):
                is_header = before.text in ("if", "while", "for", "with") and self.tokens[-3].text not in (".", "?.")
                brackets.append((token, is_header))
                value_next = True
            elif text in (")", "]", "}"):
                if embedded and text == "}" and not brackets:
                    return
                if token.within + text not in ("()", "[]", "{}"):
                    raise _error(f"unmatched {text}", line)
                value_next = brackets.pop()[1]
            elif text == "!":  # After a value on the same line it is TypeScript's "not null".
                value_next |= before.line < line
            else:
                value_next = text not in ("++", "--", ">")
        if brackets or embedded:
            opening = brackets[-1][0] if brackets else Token(Group.MARK, "{", self._line())
            raise _error(f"unclosed {opening.text}", opening.line)

    def _token(self, value_next: bool) -> tuple[Group, str]:
        if string := self._take(_STRING):
            return Group.STRING, string[1:-1]
        if unclosed := self._take(_UNCLOSED):
            raise _error(f"unclosed {unclosed}", self._line())
        if self._skip("`"):
            return self._template()
        if value_next and (self._take(_REGEX) or (self._jsx and self._try_element())):
            return Group.OTHER, ""
        if number := self._take(_NUMBER):
            return Group.NUMBER, number
        if name := self._take(_NAME):
            return Group.NAME, _ESCAPE.sub(lambda escape: chr(int(escape[1] or escape[2], 16)), name)
        return Group.MARK, self._take(_MARK) or ""

    def _template(self) -> tuple[Group, str]:
        line = self._line()
        group, text = Group.STRING, self._take(_TEMPLATE_TEXT) or ""
        while self._skip("${"):
            self._embedded()
            self._take(_TEMPLATE_TEXT)
            group, text = Group.OTHER, ""
        if not self._skip("`"):
            raise _error("unclosed `", line)
        return group, text

    def _embedded(self) -> None:
        self.tokens.append(Token(Group.MARK, "{", self._line()))
        self.code(embedded=True)

    def _try_element(self) -> bool:
        """Read a JSX element. What only starts like one, such as `<T,>(x: T) => x`, is left to be read as code."""
        position, tokens, comments = self._position, len(self.tokens), len(self.comments)
        if self._element():
            return True
        self._position = position
        del self.tokens[tokens:], self.comments[comments:]
        return False

    def _element(self) -> bool:
        if not self._take(_JSX_OPEN):
            return False
        while self._take(_JSX_ATTRIBUTES) is not None and self._skip("{"):
            self._embedded()
        if not self._skip(">"):
            return self._skip("/>")
        while self._take(_JSX_TEXT) is not None and not self._take(_JSX_CLOSE):
            if self._skip("{"):
                self._embedded()
            elif not self._element():
                return False
        return True

    def _take(self, pattern: re.Pattern[str]) -> str | None:
        match = pattern.match(self._text, self._position)
        if match is None:
            return None
        self._position = match.end()
        return match[0]

    def _skip(self, text: str) -> bool:
        found = self._text.startswith(text, self._position)
        self._position += len(text) if found else 0
        return found

    def _line(self) -> int:
        return bisect_left(self._newlines, self._position) + 1


def _error(message: str, line: int) -> SyntaxError:
    return SyntaxError(message, (None, line, None, None))
