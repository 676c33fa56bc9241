"""Finds forbidden operations in JavaScript and TypeScript.

The text is split into tokens first, so that code is told from comments, strings, patterns and JSX text.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from gameable.determinism._results import Comment, ForbiddenUse, Hazard, line_finder


class JsTokenKind(Enum):
    NAME = auto()
    NUMBER = auto()
    STRING = auto()
    MARK = auto()
    OTHER = auto()
    """A regular expression, the end of a template or of a JSX element: a value with no text of interest."""


@dataclass(frozen=True)
class JsToken:
    kind: JsTokenKind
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


class _JsLexer:
    """Collects tokens and comments. It raises `SyntaxError` where a string, comment or bracket is not closed."""

    def __init__(self, text: str, jsx: bool) -> None:
        self._text = text
        self._jsx = jsx
        self._position = 0
        self._line_at = line_finder(text)
        self.tokens = [JsToken(JsTokenKind.MARK, ";", 1)]
        self.comments: list[Comment] = []

    def code(self, *, embedded: bool) -> None:
        """Read to the end of the text or, if embedded in a template or in JSX, through the closing brace."""
        brackets: list[tuple[JsToken, bool]] = []  # With each: whether a statement follows it, as after `if (…)`.
        value_next = True  # Where a value can start, `/` opens a pattern and `<` an element.
        while self._take(_SPACE) is not None and self._position < len(self._text):
            line, before = self._line(), self.tokens[-1]
            if comment := self._take(_COMMENT):
                self.comments.append(Comment(line, comment))
                continue
            # After a brace, only the line break tells the next statement from the rest of an expression.
            value_next |= (before.kind, before.text) == (JsTokenKind.MARK, "}") and before.line < line
            kind, text = self._token(value_next)
            token = JsToken(kind, text, line, brackets[-1][0].text if brackets else "")
            self.tokens.append(token)
            if kind is not JsTokenKind.MARK:
                is_keyword = kind is JsTokenKind.NAME and before.text not in (".", "?.", "#")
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
            opening = brackets[-1][0] if brackets else JsToken(JsTokenKind.MARK, "{", self._line())
            raise _error(f"unclosed {opening.text}", opening.line)

    def _token(self, value_next: bool) -> tuple[JsTokenKind, str]:
        if string := self._take(_STRING):
            return JsTokenKind.STRING, string[1:-1]
        if unclosed := self._take(_UNCLOSED):
            raise _error(f"unclosed {unclosed}", self._line())
        if self._skip("`"):
            return self._template()
        if value_next and (self._take(_REGEX) or (self._jsx and self._try_element())):
            return JsTokenKind.OTHER, ""
        if number := self._take(_NUMBER):
            return JsTokenKind.NUMBER, number
        if name := self._take(_NAME):
            return JsTokenKind.NAME, _ESCAPE.sub(lambda escape: chr(int(escape[1] or escape[2], 16)), name)
        return JsTokenKind.MARK, self._take(_MARK) or ""

    def _template(self) -> tuple[JsTokenKind, str]:
        line = self._line()
        kind, text = JsTokenKind.STRING, self._take(_TEMPLATE_TEXT) or ""
        while self._skip("${"):
            self._embedded()
            self._take(_TEMPLATE_TEXT)
            kind, text = JsTokenKind.OTHER, ""
        if not self._skip("`"):
            raise _error("unclosed `", line)
        return kind, text

    def _embedded(self) -> None:
        self.tokens.append(JsToken(JsTokenKind.MARK, "{", self._line()))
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
        return self._line_at(self._position)


def _error(message: str, line: int) -> SyntaxError:
    return SyntaxError(message, (None, line, None, None))


_OBJECTS = {"Math": Hazard.FLOAT, "Date": Hazard.CLOCK, "crypto": Hazard.RANDOMNESS}
"""Forbidden with any member, and bare too: `const { random } = Math`."""
_NAMES = {
    **dict.fromkeys(("setTimeout", "setInterval", "setImmediate", "requestAnimationFrame"), Hazard.TIMER),
    **dict.fromkeys(("fetch", "XMLHttpRequest", "WebSocket", "EventSource"), Hazard.NETWORK),
    **dict.fromkeys(("await", "queueMicrotask"), Hazard.ASYNC),
    **dict.fromkeys(("eval", "createRequire"), Hazard.DYNAMIC),
    "parseFloat": Hazard.FLOAT,
}
_OF_PROCESS = {"hrtime": Hazard.CLOCK, "nextTick": Hazard.TIMER}
"""Forbidden under their own names, which catches `const { hrtime } = process`."""
_MEMBERS = {"performance.now": Hazard.CLOCK, "process.uptime": Hazard.CLOCK, "Temporal.Now": Hazard.CLOCK}
_GLOBAL_OBJECTS = ("globalThis", "window", "global", "self", "process")
_MODULES = {
    **dict.fromkeys(("fs", "fs-extra", "graceful-fs"), Hazard.FILE_SYSTEM),
    **dict.fromkeys(("http", "https", "http2", "net", "tls", "dns", "dgram"), Hazard.NETWORK),
    "crypto": Hazard.RANDOMNESS,
    "timers": Hazard.TIMER,
    "perf_hooks": Hazard.CLOCK,
    "child_process": Hazard.ENVIRONMENT,
}
_LOADERS = ("require", "import", "getBuiltinModule")
_FLOAT = re.compile(r"[\d_]*[.eE].*")
# Places where `Date` can only be a type. They are matched against the innermost bracket and the tokens around it.
_DATE_AS_TYPE = re.compile(
    r"""
      .*\ instanceof\ Date\ .* | .*\ <\ Date\ >\ .* | .*\ Date\ \[\ \]
    | \(.*\ [(,]\ \w+(\ \?)?\ :\ Date\ [,)|=].*
    | .*\ \)\ :\ Date\ (\{|=>).*
    | .*\ (let|const|var|readonly|private|protected|public)\ \w+(\ \?)?\ :\ Date\ [;|=].*
    | .*\ [;{]\ \w+(\ \?)?\ :\ Date\ ;.*
    """,
    re.VERBOSE,
)
_EDGE = JsToken(JsTokenKind.MARK, ";", 0)
_REACH = 4


def scan_javascript(text: str, *, jsx: bool = True) -> tuple[list[ForbiddenUse], list[Comment]]:
    """The forbidden uses and the comments. Raises `SyntaxError` for text that cannot be split into tokens."""
    lexer = _JsLexer(text, jsx)
    lexer.code(embedded=False)
    tokens = [*[_EDGE] * _REACH, *_plain_members(lexer.tokens), *[_EDGE] * _REACH]
    hits = []
    for index, token in enumerate(tokens):
        if token.kind is JsTokenKind.NUMBER and _FLOAT.fullmatch(token.text):
            hits.append(ForbiddenUse(token.line, token.text, Hazard.FLOAT))
        elif token.kind is JsTokenKind.NAME:
            before, after = tokens[index - _REACH : index], tokens[index + 1 : index + 1 + _REACH]
            if verdict := _module(token, after) or _name(before, token, after):
                hits.append(ForbiddenUse(token.line, *verdict))
    return hits, lexer.comments


def _plain_members(tokens: list[JsToken]) -> Iterator[JsToken]:
    """Spell `a?.b`, `a!.b` and `a["b"]` as `a.b`."""
    index = 0
    while index < len(tokens):
        token, following = tokens[index], [_code(token) for token in tokens[index + 1 : index + 3]]
        indexes = _code(tokens[index - 1]) in (")", "]", "?.", "!") or tokens[index - 1].kind is JsTokenKind.NAME
        if _code(token) == "[" and following == ['"', "]"] and indexes:
            yield replace(token, text=".")
            yield replace(tokens[index + 1], kind=JsTokenKind.NAME)
            index += 2
        elif _code(token) not in ("?.", "!") or following[:1] not in (["."], ["["], ["("]):
            yield replace(token, text=".") if _code(token) == "?." else token
        index += 1


def _code(token: JsToken) -> str:
    """The text of a token, such that no string can pass for code."""
    return '"' if token.kind is JsTokenKind.STRING else token.text


def _module(token: JsToken, after: list[JsToken]) -> tuple[str, Hazard] | None:
    following = [_code(token) for token in after]
    if token.text in ("from", "import") and following[0] == '"':
        module = after[0].text
    elif token.text in _LOADERS and following[:2] == ["(", '"'] and following[2] in (")", ","):
        module = after[1].text
    elif token.text in _LOADERS and (following[0] == "(" or (token.text == "require" and following[0] not in ".:")):
        return token.text, Hazard.DYNAMIC
    else:
        return None
    kind = Hazard.DYNAMIC if "\\" in module else _MODULES.get(module.removeprefix("node:").partition("/")[0])
    return (module, kind) if kind else None


def _name(before: list[JsToken], token: JsToken, after: list[JsToken]) -> tuple[str, Hazard] | None:
    name, following = token.text, _code(after[0])
    member = f"{name}.{after[1].text}" if following == "." else name
    if name == "Date" and member == name:
        if _code(before[-1]) == "new":
            return "new Date", Hazard.CLOCK
        if _DATE_AS_TYPE.fullmatch(" ".join([token.within, *map(_code, [*before, token, *after[:2]])])):
            return None
    if name in _OBJECTS:
        return member, Hazard.RANDOMNESS if member == "Math.random" else _OBJECTS[name]
    if name in _NAMES:
        return name, _NAMES[name]
    if name in _OF_PROCESS:
        return f"process.{name}", _OF_PROCESS[name]
    if member in _MEMBERS:
        return member, _MEMBERS[member]
    if name == "async" and (after[0].kind is not JsTokenKind.MARK or following in ("(", "*", "<", "[", "#", ".")):
        return name, Hazard.ASYNC
    if (name in _GLOBAL_OBJECTS and following == "[") or (name == "Function" and following == "("):
        return name, Hazard.DYNAMIC
    return None
