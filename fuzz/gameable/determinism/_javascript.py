"""Finds forbidden operations in JavaScript and TypeScript, by tokens."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from gameable.determinism._hits import Comment, Hazard, Hit
from gameable.determinism._js_tokens import Group, Token, tokenize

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
_EDGE = Token(Group.MARK, ";", 0)
_REACH = 4


def scan_javascript(text: str, *, jsx: bool = True) -> tuple[list[Hit], list[Comment]]:
    """Raises `SyntaxError` for text that cannot be split into tokens."""
    found, comments = tokenize(text, jsx=jsx)
    tokens = [*[_EDGE] * _REACH, *_plain_members(found), *[_EDGE] * _REACH]
    hits = []
    for index, token in enumerate(tokens):
        if token.group is Group.NUMBER and _FLOAT.fullmatch(token.text):
            hits.append(Hit(token.line, token.text, Hazard.FLOAT))
        elif token.group is Group.NAME:
            before, after = tokens[index - _REACH : index], tokens[index + 1 : index + 1 + _REACH]
            if verdict := _module(token, after) or _name(before, token, after):
                hits.append(Hit(token.line, *verdict))
    return hits, comments


def _plain_members(tokens: list[Token]) -> Iterator[Token]:
    """Spell `a?.b`, `a!.b` and `a["b"]` as `a.b`."""
    index = 0
    while index < len(tokens):
        token, following = tokens[index], [_code(token) for token in tokens[index + 1 : index + 3]]
        indexes = _code(tokens[index - 1]) in (")", "]", "?.", "!") or tokens[index - 1].group is Group.NAME
        if _code(token) == "[" and following == ['"', "]"] and indexes:
            yield replace(token, text=".")
            yield replace(tokens[index + 1], group=Group.NAME)
            index += 2
        elif _code(token) not in ("?.", "!") or following[:1] not in (["."], ["["], ["("]):
            yield replace(token, text=".") if _code(token) == "?." else token
        index += 1


def _code(token: Token) -> str:
    """The text of a token, such that no string can pass for code."""
    return '"' if token.group is Group.STRING else token.text


def _module(token: Token, after: list[Token]) -> tuple[str, Hazard] | None:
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


def _name(before: list[Token], token: Token, after: list[Token]) -> tuple[str, Hazard] | None:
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
    if name == "async" and (after[0].group is not Group.MARK or following in ("(", "*", "<", "[", "#", ".")):
        return name, Hazard.ASYNC
    if (name in _GLOBAL_OBJECTS and following == "[") or (name == "Function" and following == "("):
        return name, Hazard.DYNAMIC
    return None
