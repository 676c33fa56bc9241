"""The words that open every CREATE statement."""

from __future__ import annotations

from dataclasses import dataclass

from hypothesis_ddl.dialects.sqlite.tokens import Cursor, Span, Token, span

KINDS = ("TABLE", "INDEX", "VIEW", "TRIGGER")


@dataclass(frozen=True)
class Heading:
    kind: str
    name: str
    name_span: Span
    virtual: bool
    unique: Token | None
    elsewhere: bool
    """It is temporary or in an attached database, so no part of this schema."""


def read_heading(cursor: Cursor) -> Heading:
    cursor.expect("CREATE")
    temporary = cursor.accept("TEMP") or cursor.accept("TEMPORARY")
    virtual = cursor.accept("VIRTUAL")
    unique = cursor.take() if cursor.peek().word == "UNIQUE" else None
    if cursor.peek().word not in KINDS:
        raise cursor.unexpected("TABLE, INDEX, VIEW or TRIGGER")
    kind = cursor.take().word
    cursor.accept("IF", "NOT", "EXISTS")
    elsewhere = temporary or is_elsewhere(cursor)
    first = cursor.at
    name = cursor.qualified_name()
    return Heading(kind, name, span(cursor.since(first)), virtual, unique, elsewhere)


def is_elsewhere(cursor: Cursor) -> bool:
    """Whether the name that comes next is qualified by a database other than the main one."""
    return cursor.peek(1).word == "." and cursor.peek().name.upper() != "MAIN"
