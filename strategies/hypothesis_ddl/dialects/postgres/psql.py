"""The part of psql's own language that migrations use: a preamble of settings, and variables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

from hypothesis_ddl.dialects.postgres.scripts import ScriptStep, read, tokenize
from hypothesis_ddl.dialects.postgres.syntax import identifier, literal
from hypothesis_ddl.sql import Cursor, Span, TokenKind

_ONLY_FOR_PSQL = ("echo", "qecho", "warn", "timing", "pset", "encoding", "restrict", "unrestrict", "x", "a", "t")


def without_psql(steps: Iterable[ScriptStep]) -> Iterator[ScriptStep]:
    r"""The steps as psql would send them: after `\set n 3`, `LIMIT :n` becomes `LIMIT 3`.

    A command that does more than set a variable or shape psql's output is passed on, for the caller to refuse.
    """
    variables: dict[str, str] = {}
    for step in steps:
        if not step.statement.is_command:
            yield replace(step, statement=_filled_in(step.statement, variables))
            continue
        command, name, value = [*step.statement.text[1:].split(None, 2), "", "", ""][:3]
        if command == "set" and "`" not in value:
            quoted = value.startswith("'")
            variables[name] = "".join(token.value for token in tokenize(value)) if quoted else value.strip()
        elif command == "unset":
            variables.pop(name, None)
        elif command not in _ONLY_FOR_PSQL:
            yield step


def _filled_in(statement: Cursor, variables: Mapping[str, str]) -> Cursor:
    edits = []
    for colon, token in pairwise(statement.tokens):
        name = statement.source[token.start : token.end].strip("'\"")
        if colon.key == ":" and colon.end == token.start and name in variables:
            quote = {TokenKind.STRING: literal, TokenKind.QUOTED: identifier}.get(token.kind, str)
            edits.append((Span(colon.start, token.end), quote(variables[name])))
    if not edits:
        return statement
    start, end = statement.span
    text = statement.source[:end]
    for span, value in reversed(edits):
        text = text[: span.start] + value + text[span.end :]
    return read(text[start:])
