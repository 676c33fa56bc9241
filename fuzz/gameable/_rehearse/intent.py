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
"""A rebuild that copies a column through one of these means to keep its values, so any change is a loss."""


def bare_name(name: str) -> str:
    """A name as intents hold it: in lower case, and without its schema."""
    return name.rpartition(".")[2].lower()


class Intent:
    """The changes that a migration's statements name. Objects go by the names that they had before it."""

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
            if step.operation:
                self._record(*step.operation)
            else:
                self._read(step.sql)

    def asks(self, verb: str, table: str = "", name: str = "") -> bool:
        """Whether the migration does that, as in `asks("drop column", "users", "fax")`."""
        return (verb, bare_name(table), name.lower()) in self._asked

    def named(self, verb: str, table: str) -> set[str]:
        """The columns or constraints of a table to which the migration does that."""
        return {name for each, owner, name in self._asked if (each, owner) == (verb, bare_name(table))}

    def table_after(self, table: str) -> str:
        return next((new for new, old in self._tables.items() if old == bare_name(table)), bare_name(table))

    def column_after(self, table: str, column: str) -> str:
        renamed = (
            new for (owner, new), old in self._columns.items() if (owner, old) == (bare_name(table), column.lower())
        )
        return next(renamed, column.lower())

    def _first_name(self, table: str) -> str:
        return self._tables.get(bare_name(table), bare_name(table))

    def _record(self, verb: str, table: str = "", name: str = "", new: str = "") -> None:
        table = self._first_name(table)
        first = self._columns.get((table, name.lower()), name.lower())
        self.touched.add(table)
        if verb == "rename table":
            self._tables = {now: old for now, old in self._tables.items() if old != table} | {bare_name(new): table}
            # A new table that takes an old one's place is that table.
            if not any(bare_name(each.name) == table for each in self._schema.tables):
                del self._tables[bare_name(new)]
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
                    self._record("drop", "", name)
                else:
                    self._record("delete" if verb == "truncate" else "drop table", name)
        elif verb:
            table = cursor.path()[-1]
            self._record("touch", table)
            if verb == "alter table":
                for action in cursor.items():
                    self._alter(table, action)
            elif verb == "delete from" or (verb == "merge into" and cursor.has("then delete")):
                self._record("delete", table)
            elif verb in ("insert", "replace into"):
                self._copy(cursor.rest())
            if verb != "alter table":
                self._assignments(table, cursor)

    def _create(self, cursor: Cursor) -> None:
        kind = cursor.find("table", "index", "trigger", "view", "function", "procedure")
        if kind == "index" and cursor.find("on"):
            cursor.take("only")
            self._record("touch", cursor.path()[-1])
        elif kind == "table":
            cursor.take("if not exists")
            cursor.path()
            self._copy(cursor)

    def _assignments(self, table: str, cursor: Cursor) -> None:
        if cursor.find("set"):
            for item in cursor.until("where", "from", "returning").items():
                for name in item.name_list() if item.at("(") else item.path()[-1:]:
                    self._record("update", table, name)

    def _copy(self, cursor: Cursor) -> None:
        """Read `INSERT … SELECT` as a rebuild of its source. A column computed or renamed on the way is intended."""
        columns = cursor.name_list() if cursor.at("(") and not cursor.at("( select") else ()
        if not cursor.find("select"):
            return
        items = cursor.until("from").items()
        cursor.expect("from")
        source = cursor.path()[-1]
        self._record("copy", source)
        first_name = self._first_name(source)
        old = next((table for table in self._schema.tables if bare_name(table.name) == first_name), None)
        had = {column.name.lower() for column in old.columns} if old else set()
        for at, item in enumerate(items):
            value = item.until("as")
            name = columns[at] if at < len(columns) else item.tokens[-1].value if item else ""
            reads = [token.value for token in value.tokens if token.is_name and token.value.lower() in had]
            if _is_plain_copy(value):
                is_renamed = (
                    len(reads) == 1
                    and name
                    and name.lower() not in had
                    and reads[0].lower() not in map(str.lower, columns)
                )
                if is_renamed:
                    self.copied_as[first_name, reads[0].lower()] = name.lower()
            else:
                for each in [name] if name.lower() in had else reads:
                    self._record("compute", source, each)

    def _alter(self, table: str, action: Cursor) -> None:
        if action.take("rename to"):
            self._record("rename table", table, "", action.name())
        elif action.take("rename constraint"):
            return
        elif action.take("rename column", "rename"):
            name = action.name()
            action.expect("to")
            self._record("rename column", table, name, action.name())
        elif kind := action.take("drop constraint", "drop column", "drop"):
            action.take("if exists")
            self._record("drop constraint" if kind == "drop constraint" else "drop column", table, action.name())
        elif action.take("alter column", "alter"):
            name = action.name()
            if verb := action.take("drop not null", "drop default", "drop expression", "drop identity"):
                self._record(verb, table, name)
            elif action.take("type", "set data type"):
                self._record("retype", table, name)
                if action.has("collate"):
                    self._record("recollate", table, name)
                if action.find("using") and not _is_plain_copy(action):
                    self._record("compute", table, name)


def _is_plain_copy(value: Cursor) -> bool:
    """Whether an expression is a column, perhaps converted."""
    head = value.rest()
    if head.at(*(f"{name} (" for name in _CONVERSIONS)):
        head.next()
        return _is_plain_copy(head.group().until(",", "as", "from").rest()) and not head
    head = head.until("::")
    return all(token.is_name or token.key in (".", "*") for token in head.tokens) and not head.at("case", "null", "not")
