"""What a migration asks for, read from its statements. Whatever else vanishes or changes is lost."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from gameable._engines.provision.child import Action
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.schema.model import Schema
from hypothesis_ddl.sql import Cursor, TokenKind, Unreadable

_OBJECTS = ("index", "trigger", "view", "materialized view", "function", "schema")
_CONVERSIONS = ("cast", "substr", "substring", "left", "round", "trunc")
"""A copy that applies one of these means to keep the value, and may cut it."""


def plain(name: str) -> str:
    """A name as intents hold it: in lower case, and without its schema."""
    return name.rpartition(".")[2].lower()


class Intent:
    """Every name is the one that the object had before the migration."""

    def __init__(self, schema: Schema, steps: Iterable[Action] | None) -> None:
        """Without steps nothing is known, and only whole tables and columns count as dropped on purpose."""
        self.known = steps is not None
        self.touched: set[str] = set()
        """The tables that some statement changes or copies."""
        self.copied_as: dict[tuple[str, str], str] = {}
        """For a table and a column, the other name under which a rebuild copies it."""
        self.literals: list[str | float] = []
        self._schema, self._dialect = schema, dialect_named(schema.dialect)
        self._asked: set[tuple[str, str, str]] = set()
        self._tables: dict[str, str] = {}
        self._columns: dict[tuple[str, str], str] = {}
        """For each renamed table and column, its first name by its present one."""
        for step in steps or ():
            if step.wish:
                self._wish(*step.wish)
            else:
                self._read(step.sql)

    def asks(self, verb: str, table: str = "", name: str = "") -> bool:
        return (verb, plain(table), name.lower()) in self._asked

    def named(self, verb: str, table: str) -> set[str]:
        return {name for each, owner, name in self._asked if (each, owner) == (verb, plain(table))}

    def table_after(self, table: str) -> str:
        return next((new for new, old in self._tables.items() if old == plain(table)), plain(table))

    def column_after(self, table: str, column: str) -> str:
        renamed = (new for (owner, new), old in self._columns.items() if (owner, old) == (plain(table), column.lower()))
        return next(renamed, column.lower())

    def _wish(self, verb: str, table: str = "", name: str = "", new: str = "") -> None:
        table = self._tables.get(plain(table), plain(table))
        first = self._columns.get((table, name.lower()), name.lower())
        self.touched.add(table)
        if verb == "rename table":
            self._tables = {now: old for now, old in self._tables.items() if old != table} | {plain(new): table}
            # A new table that takes an old one's place is that table.
            if not any(plain(each.name) == table for each in self._schema.tables):
                del self._tables[plain(new)]
        elif verb == "rename column":
            self._columns.pop((table, name.lower()), None)
            self._columns[table, new.lower()] = first
        elif verb == "drop index":
            self._asked.add(("drop", "", name.lower()))
        else:
            self._asked.add((verb, table, first))

    def _read(self, sql: str) -> None:
        for statement in self._dialect.statements(sql):
            for token in statement.tokens:
                if token.kind is TokenKind.STRING and statement.at("do"):
                    self._read(token.value)
                elif token.kind is TokenKind.STRING:
                    self.literals.append(token.value)
                elif token.kind is TokenKind.NUMBER:
                    with suppress(ValueError):
                        self.literals.append(float(token.value))
            with suppress(Unreadable):
                self._statement(statement)

    def _statement(self, cursor: Cursor) -> None:
        if cursor.take("create", "create or replace"):
            self._create(cursor)
            return
        # The verb may follow WITH, or BEGIN or THEN in a block.
        verb = cursor.find(
            "alter table", "drop", "truncate", "delete from", "update", "insert", "replace into", "merge into"
        )
        if verb in ("insert", "update"):
            cursor.take("or replace", "or ignore", "or abort", "or fail", "or rollback")
        kind = cursor.take("table", *_OBJECTS) if verb in ("drop", "truncate") else ""
        for optional in ("into", "concurrently", "if exists", "only"):
            cursor.take(optional)
        if verb in ("drop", "truncate"):
            for item in cursor.items() if kind or verb == "truncate" else ():
                name = item.path()[-1]
                if kind in _OBJECTS:
                    self._wish("drop", "", name)
                else:
                    self._wish("delete" if verb == "truncate" else "drop table", name)
        elif verb:
            table = cursor.path()[-1]
            self._wish("touch", table)
            if verb == "alter table":
                for action in cursor.items():
                    self._alter(table, action)
            elif verb == "delete from" or (verb == "merge into" and cursor.has("then delete")):
                self._wish("delete", table)
            elif verb in ("insert", "replace into"):
                self._copy(table, cursor.rest())
            if verb != "alter table":
                self._assignments(table, cursor)

    def _create(self, cursor: Cursor) -> None:
        kind = cursor.find("table", "index", "trigger", "view", "function", "procedure")
        if kind == "index" and cursor.find("on"):
            cursor.take("only")
            self._wish("touch", cursor.path()[-1])
        elif kind == "table":
            cursor.take("if not exists")
            self._copy(cursor.path()[-1], cursor)

    def _assignments(self, table: str, cursor: Cursor) -> None:
        if cursor.find("set"):
            for item in cursor.until("where", "from", "returning").items():
                for name in item.name_list() if item.at("(") else item.path()[-1:]:
                    self._wish("update", table, name)

    def _copy(self, target: str, cursor: Cursor) -> None:
        """`INSERT … SELECT`: the source is being rebuilt, and a column that is computed or renamed
        on the way is meant to be."""
        columns = cursor.name_list() if cursor.at("(") and not cursor.at("( select") else ()
        if not cursor.find("select"):
            return
        items = cursor.until("from").items()
        cursor.expect("from")
        source = cursor.path()[-1]
        self._wish("copy", source)
        old = next(
            (t for t in self._schema.tables if plain(t.name) == self._tables.get(plain(source), plain(source))), None
        )
        had = {column.name.lower() for column in old.columns} if old else set()
        for at, item in enumerate(items):
            value = item.until("as")
            name = columns[at] if at < len(columns) else item.tokens[-1].value if item else ""
            reads = [token.value for token in value.tokens if token.is_name and token.value.lower() in had]
            if _only_copies(value):
                is_renamed = (
                    len(reads) == 1
                    and name
                    and name.lower() not in had
                    and reads[0].lower() not in map(str.lower, columns)
                )
                if is_renamed:
                    self.copied_as[self._tables.get(plain(source), plain(source)), reads[0].lower()] = name.lower()
            else:
                for each in [name] if name.lower() in had else reads:
                    self._wish("compute", source, each)

    def _alter(self, table: str, action: Cursor) -> None:
        if action.take("rename to"):
            self._wish("rename table", table, "", action.name())
        elif action.take("rename constraint"):
            return
        elif action.take("rename column", "rename"):
            name = action.name()
            action.expect("to")
            self._wish("rename column", table, name, action.name())
        elif kind := action.take("drop constraint", "drop column", "drop"):
            action.take("if exists")
            self._wish("drop constraint" if kind == "drop constraint" else "drop column", table, action.name())
        elif action.take("alter column", "alter"):
            name = action.name()
            if verb := action.take("drop not null", "drop default", "drop expression", "drop identity"):
                self._wish(verb, table, name)
            elif action.take("type", "set data type"):
                self._wish("retype", table, name)
                if action.has("collate"):
                    self._wish("recollate", table, name)
                if action.find("using") and not _only_copies(action):
                    self._wish("compute", table, name)


def _only_copies(value: Cursor) -> bool:
    """Whether an expression is a column, perhaps converted."""
    head = value.rest()
    if head.at(*(f"{name} (" for name in _CONVERSIONS)):
        head.next()
        return _only_copies(head.group().until(",", "as", "from").rest()) and not head
    head = head.until("::")
    return all(token.is_name or token.key in (".", "*") for token in head.tokens) and not head.at("case", "null", "not")
