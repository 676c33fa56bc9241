"""A script as psql reads it: its statements, the rows of a COPY, and the tables that it writes to."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hypothesis_ddl.sql import Cursor, Lexer, Token, TokenKind

_LEXER = Lexer()
tokenize, read, names = _LEXER.tokenize, _LEXER.read, _LEXER.names_in
_MAYBE_COPY = re.compile(r"\bstdin\b", re.IGNORECASE)


def split(sql: str) -> Iterator[Cursor]:
    """Each statement without its semicolon, and each psql command."""
    tokens: list[Token] = []
    depth = blocks = 0
    for token in tokenize(sql):
        key = token.key
        if token.kind is TokenKind.COMMAND and not tokens:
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


@dataclass(frozen=True)
class ScriptStep:
    statement: Cursor
    line: int
    data: Iterable[str] | None = None
    """The lines of a COPY. They can be read only until the next step is asked for."""


def read_script(script: str | Iterable[str]) -> Iterator[ScriptStep]:
    """The steps of a text, or of lines with their ends. Rows are streamed, and never read as SQL."""
    lines = enumerate(io.StringIO(script, newline="\n") if isinstance(script, str) else script, 1)
    held: list[str] = []
    first, suspect = 1, False
    for number, line in lines:
        if not held:
            first = number
        held.append(line)
        suspect = suspect or bool(_MAYBE_COPY.search(line))
        if not (suspect and ";" in line):
            continue
        suspect = False
        steps = list(_steps("".join(held), first))
        last = steps[-1].statement if steps else None
        if last and last.at("copy") and last.has("from stdin"):
            yield from steps[:-1]
            data = _rows(lines)
            yield ScriptStep(last, steps[-1].line, data)
            for _ in data:
                pass
            held = []
    yield from _steps("".join(held), first)


def _steps(text: str, line: int) -> Iterator[ScriptStep]:
    position = 0
    for statement in split(text):
        line += text.count("\n", position, statement.tokens[0].start)
        position = statement.tokens[0].start
        yield ScriptStep(statement, line)


def _rows(lines: Iterator[tuple[int, str]]) -> Iterator[str]:
    for _, line in lines:
        if line.rstrip("\r\n") == "\\.":
            return
        yield line


def assigned_fields(body: str) -> list[str]:
    """The columns of NEW that a trigger's function sets."""
    cursor, found = read(body), []
    while start := cursor.find("begin", ";", "then", "else", "loop", "into"):
        if cursor.take("new .") and cursor:
            name = cursor.next().value
            if start == "into" or cursor.at(": =", "="):
                found.append(name)
    return list(dict.fromkeys(found))
