"""The statements that change rows, wherever they stand in a script or in a function's body."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from hypothesis_ddl.dialects.postgres.tokens import Cursor, Unexpected, tokenize

RowWrite = tuple[str, tuple[str, ...], tuple[str, ...]]
"""The verb, the table's name in its parts, and the columns that are listed or set."""


def row_writes(sql: str) -> Iterator[RowWrite]:
    """Best effort: SQL that is built in strings is not seen, and a name may turn out to be no table's."""
    cursor = Cursor(sql, list(tokenize(sql)))
    while verb := cursor.find("insert into", "merge into", "update", "delete from", "truncate"):
        with suppress(Unexpected):
            yield from _writes(verb, cursor.rest().until(";"))


def assigned_fields(body: str) -> list[str]:
    """The columns of NEW that a trigger's function sets."""
    cursor, found = Cursor(body, list(tokenize(body))), []
    while start := cursor.find("begin", ";", "then", "else", "loop", "into"):
        if cursor.take("new .") and cursor:
            name = cursor.tokens[cursor.position].value
            cursor.position += 1
            if start == "into" or cursor.at(": =", "="):
                found.append(name)
    return list(dict.fromkeys(found))


def _writes(verb: str, cursor: Cursor) -> Iterator[RowWrite]:
    if verb == "truncate":
        cursor.take("table")
        for item in cursor.items():
            item.take("only")
            yield "DELETE", item.path(), ()
        return
    cursor.take("only")
    if cursor.at("set", "on", "of"):
        return
    table = cursor.path()
    if verb == "delete from":
        yield "DELETE", table, ()
    elif verb == "merge into":
        yield "UPDATE", table, ()
    elif verb == "insert into":
        if cursor.take("as"):
            cursor.name()
        listed = cursor.at("(") and not cursor.at("( select", "( with", "( values")
        yield "INSERT", table, cursor.name_list() if listed else ()
    elif len(cursor.until("set").tokens) <= 2 and cursor.take("set"):
        items = cursor.until("where", "returning").items()
        yield "UPDATE", table, tuple(name for item in items for name in _assigned(item))


def _assigned(item: Cursor) -> tuple[str, ...]:
    """Nothing for an item of the FROM list."""
    columns = item.name_list() if item.at("(") else (item.name(),)
    return columns if item.at("=", "[", ".") else ()
