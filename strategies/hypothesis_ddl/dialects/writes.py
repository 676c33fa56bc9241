"""The one reader of what SQL writes, for scripts and for the bodies of triggers, in every dialect.

It reads tokens, because sqlglot parses no trigger. SQL that is put together in strings is not seen.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.schema.model import Schema, Storage, Table, View
from hypothesis_ddl.sql import Cursor, Unreadable

Path = tuple[str, ...]
"""A name, after those that qualify it."""

_ON_CONFLICT = ("or replace", "or ignore", "or abort", "or fail", "or rollback")
_ROW_VERBS = ("insert", "replace into", "merge into", "update", "delete from", "truncate")
_RELATIONS = ("table", "view", "materialized view", "index", "sequence")
_BELONG_TO_A_TABLE = ("trigger", "policy", "rule")
_ABOUT_NO_COLUMN = ("drop constraint", "alter constraint", "rename to", "rename constraint")


@dataclass(frozen=True)
class RowWrite:
    verb: str
    """INSERT, UPDATE or DELETE."""
    table: Path
    """As the SQL spells it, which may be the name of no table."""
    columns: tuple[str, ...] = ()
    """Those that an INSERT lists, or that an UPDATE sets."""


def row_writes(cursor: Cursor) -> Iterator[RowWrite]:
    """Each change to rows in the SQL, at any depth. An upsert is an INSERT and an UPDATE."""
    while verb := cursor.find(*_ROW_VERBS):
        with suppress(Unreadable):
            yield from _row_writes(verb, cursor.rest().until(";"))


def _row_writes(verb: str, cursor: Cursor) -> Iterator[RowWrite]:
    if verb == "truncate":
        cursor.take("table")
        for item in cursor.items():
            item.take("only")
            yield RowWrite("DELETE", item.path())
        return
    cursor.take(*_ON_CONFLICT)
    if verb == "insert":
        cursor.expect("into")
    cursor.take("only")
    # UPDATE is also a word of upserts, of foreign keys and of triggers' headings.
    if cursor.at("set", "on", "of"):
        return
    table = cursor.path()
    if verb == "delete from":
        yield RowWrite("DELETE", table)
    elif verb == "merge into":
        yield RowWrite("UPDATE", table)
    elif verb == "update":
        # At most an alias, or SQLite's INDEXED BY, stands before SET.
        if len(cursor.until("set").tokens) <= 3 and cursor.take("set"):
            yield RowWrite("UPDATE", table, _assigned(cursor))
    else:
        yield from _inserts(table, cursor)


def _inserts(table: Path, cursor: Cursor) -> Iterator[RowWrite]:
    if cursor.take("as"):
        cursor.name()
    lists_columns = cursor.at("(") and not cursor.at("( select", "( with", "( values")
    yield RowWrite("INSERT", table, cursor.name_list() if lists_columns else ())
    while cursor.find("do update set"):
        yield RowWrite("UPDATE", table, _assigned(cursor))


def _assigned(cursor: Cursor) -> tuple[str, ...]:
    """The columns of the SET list that comes next."""
    items = cursor.until("where", "returning", "on conflict").items()
    return tuple(name for item in items for name in item.assigned("=", "[", "."))


def written(schema: Schema, script: str) -> frozenset[tuple[str, str]]:
    """The tables and views that a script's own statements change, each with a column where they change only that.

    Names are those of the schema model. A change to an index, a trigger or a sequence is one to its table.
    """
    found = set()
    for statement in dialect_named(schema.dialect).statements(script):
        for path, column in _changes(statement, schema.dialect):
            if relation := _owner(schema, path):
                found.add((relation.name, _spelled(relation, column)))
    return frozenset(found)


def _changes(statement: Cursor, dialect: str) -> Iterator[tuple[Path, str]]:
    with suppress(Unreadable):
        if statement.at("do"):
            for body in statement.strings():
                for inner in dialect_named(dialect).statements(body):
                    inner.take("begin")
                    yield from _changes(inner.rest(), dialect)
        elif verb := statement.take("alter", "drop", "refresh", "create or replace"):
            yield from _redefined(statement, verb)
        elif not statement.at("create", "grant", "revoke"):
            for write in row_writes(statement):
                columns = write.columns if write.verb == "UPDATE" else ()
                for column in columns or ("",):
                    yield write.table, column


def _redefined(statement: Cursor, verb: str) -> Iterator[tuple[Path, str]]:
    kind = statement.expect(*_RELATIONS, *_BELONG_TO_A_TABLE)
    # SQLite names a trigger without its table.
    if kind in _BELONG_TO_A_TABLE and statement.has("on"):
        statement.find("on")
    for optional in ("concurrently", "if exists", "only"):
        statement.take(optional)
    if verb == "drop":
        for item in statement.items():
            yield item.path(), ""
        return
    path = statement.path()
    actions = statement.items() if verb == "alter" else []
    for action in actions:
        if not action.at(*_ABOUT_NO_COLUMN) and action.take("drop", "alter", "rename"):
            action.take("column")
            action.take("if exists")
            yield path, action.name()
        else:
            yield path, ""
    if not actions:
        yield path, ""


def _owner(schema: Schema, path: Path) -> Table | View | None:
    """The table or view of that name, or the one to which the object of that name belongs."""
    relations: list[Table | View] = [*schema.tables, *schema.views]
    by_name = {each.name: each for each in relations}
    named = [(each.ref, each.name) for each in relations]
    named += [(each.ref, each.table) for each in schema.indexes]
    named += [(each.ref, each.table) for each in schema.triggers]
    named += [(column.sequence, table.name) for table in schema.tables for column in table.columns if column.sequence]
    dialect = dialect_named(schema.dialect)
    # Only a name that occurs in a ref is worth reading it for.
    last = path[-1].lower()
    alike = [(ref, owner) for ref, owner in named if last in ref.lower().replace('""', '"')]
    matches = []
    for ref, owner in alike:
        (cursor,) = dialect.statements(ref)
        if (distance := _distance(path, cursor.path())) is not None:
            matches.append((distance, len(owner), owner))
    if matches:
        return by_name.get(min(matches)[2])
    # A virtual table keeps its rows in shadow tables, whose names start with its own.
    virtual = (table for table in schema.tables if table.storage is not Storage.ORDINARY)
    return next((table for table in virtual if last.startswith(f"{table.name.lower()}_")), None)


def _distance(path: Path, ref: Path) -> int | None:
    """None where `path` cannot mean `ref`. Otherwise 0, or 1 where only their letter case differs."""
    pairs = list(zip(reversed(path), reversed(ref), strict=False))
    if any(given.lower() != own.lower() for given, own in pairs):
        return None
    return int(any(given != own for given, own in pairs))


def _spelled(relation: Table | View, column: str) -> str:
    """The column as the model spells it. Empty where the relation has none of that name."""
    names = [each.name for each in relation.columns] if isinstance(relation, Table) else []
    if column in names:
        return column
    return next((name for name in names if name.lower() == column.lower()), "")
