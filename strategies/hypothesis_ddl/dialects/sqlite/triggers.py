"""CREATE TRIGGER, which sqlglot leaves unparsed: what fires it, what it names and what it writes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from hypothesis_ddl.dialects.sqlite.heading import read_heading
from hypothesis_ddl.dialects.sqlite.names import Names
from hypothesis_ddl.dialects.sqlite.quoting import fold, identifier
from hypothesis_ddl.dialects.sqlite.tokens import (
    CACHED_STATEMENTS,
    END,
    Cursor,
    Kind,
    Tokens,
    Unreadable,
    split,
    tokenize,
)
from hypothesis_ddl.schema.model import Trigger, Write

_VERBS = ("INSERT", "UPDATE", "DELETE")


@dataclass(frozen=True, eq=False)
class TriggerLayout:
    name: str
    table: str
    event: str
    watched: tuple[str, ...]
    when: Tokens
    statements: list[Tokens]
    body_start: int
    """Just after BEGIN."""


@lru_cache(CACHED_STATEMENTS)
def trigger_layout(sql: str) -> TriggerLayout:
    cursor = Cursor(tokenize(sql))
    name = read_heading(cursor).name
    cursor.until(*_VERBS)
    event = cursor.take().word
    watched = _first_names(cursor.until("ON")) if cursor.accept("OF") else ()
    cursor.expect("ON")
    table, when, begin = cursor.qualified_name(), cursor.until("BEGIN"), cursor.take()
    body = cursor.tokens[cursor.at :]
    if [token.word for token in body[-2:]] != [";", "END"]:
        raise Unreadable("its body does not close with `; END`")
    return TriggerLayout(name, table, event, watched, when, split(body[:-1], ";"), begin.end)


def emptied(sql: str) -> str:
    return sql[: trigger_layout(sql).body_start] + " SELECT 1; END"


def trigger_model(sql: str, names: Names) -> Trigger:
    layout = trigger_layout(sql)
    table, own = names.table(layout.table), names.columns(layout.table)
    watched = tuple(names.column(table, column) for column in layout.watched)
    parts = (layout.when, *layout.statements)
    named = [*map(fold, watched), *(name for part in parts for name in _own_names(part, fold(table)))]
    columns = tuple(dict.fromkeys(own[name] for name in named if name in own))
    writes = tuple(write for statement in layout.statements for write in _writes(statement, names))
    raises = any((token.word, after.word) == ("RAISE", "(") for part in parts for token, after in pairwise(part))
    return Trigger(layout.name, identifier(layout.name), sql, table, (layout.event,), watched, columns, writes, raises)


def _first_names(tokens: Tokens) -> tuple[str, ...]:
    return tuple(item[0].name for item in split(tokens))


def _own_names(tokens: Tokens, table: str) -> Iterator[str]:
    """What follows NEW or OLD; and where the statement names the table itself, whatever could be its column."""
    names_table = any(token.is_name and token.kind is not Kind.STRING and fold(token.name) == table for token in tokens)
    padded = [END, END, *tokens, END]
    for qualifier, dot, token, after in zip(padded, padded[1:], tokens, padded[3:], strict=False):
        of_row = dot.word == "." and fold(qualifier.name) in ("NEW", "OLD")
        could_be = names_table and token.kind in (Kind.WORD, Kind.QUOTED) and after.word not in ("(", ".")
        if of_row or could_be:
            yield fold(token.name)


def _writes(statement: Tokens, names: Names) -> Iterator[Write]:
    cursor = Cursor(statement)
    verb = cursor.take().word.replace("REPLACE", "INSERT")
    if verb not in _VERBS:
        return
    if cursor.accept("OR"):
        cursor.take()
    cursor.at += cursor.peek().word in ("INTO", "FROM")
    table = names.table(cursor.qualified_name())

    def write(verb: str, columns: tuple[str, ...]) -> Write:
        return Write(verb, table, tuple(dict.fromkeys(names.column(table, column) for column in columns)))

    if verb == "DELETE":
        yield write(verb, ())
    elif verb == "INSERT":
        if cursor.accept("AS"):
            cursor.take()
        yield write(verb, _first_names(cursor.group()) if cursor.peek().word == "(" else names.writable(table))
    # An UPDATE's assignments, or those of each upsert.
    cursor.until("SET")
    while cursor.accept("SET"):
        yield write("UPDATE", _assigned(cursor.until("WHERE", "ON")))
        cursor.until("SET")


def _assigned(tokens: Tokens) -> tuple[str, ...]:
    columns: list[str] = []
    for assignment in split(tokens):
        cursor = Cursor(assignment)
        targets = _first_names(cursor.group()) if assignment[0].word == "(" else (cursor.take().name,)
        # What follows a comma of UPDATE … FROM is a table.
        if cursor.accept("="):
            columns += targets
    return tuple(columns)
