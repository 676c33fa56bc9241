"""CREATE statements as a schema model. A live database's model takes this path too, from the DDL in its catalogue."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from hypothesis_ddl.dialects.duckdb.syntax import LEXER, family_of, identifier, name_and_ref, vector_of
from hypothesis_ddl.dialects.grammar import CONSTRAINTS, column_uses, read_constraint, trigger_events
from hypothesis_ddl.dialects.writes import row_writes
from hypothesis_ddl.schema.model import (
    Column,
    Constraint,
    ConstraintKind,
    Family,
    Index,
    Opaque,
    Schema,
    Table,
    Trigger,
    View,
    Write,
)
from hypothesis_ddl.sql import Cursor, TokenKind, Unreadable

_CLAUSES = (*CONSTRAINTS, "constraint", "null", "default", "generated always as", "as", "collate", "using compression")
_NO_STRUCTURE = (
    *("insert", "update", "delete", "select", "from", "with", "copy", "set", "pragma", "begin", "commit", "comment"),
    *("checkpoint", "analyze", "load", "install"),
)

Named = TypeVar("Named", Table, View, Column)


def parse(ddl: str) -> Schema:
    """The model of a script. A statement that cannot be modelled becomes a warning."""
    reader = _DDLReader()
    for statement in LEXER.read(ddl.removeprefix("\ufeff")).items(";"):
        try:
            reader.read(statement)
        except Unreadable as error:
            reader.warnings.append(f"`{' '.join(statement.text.split())[:80]}` is not modelled: {error}")
    return reader.finish()


def named(objects: Iterable[Named], name: str) -> Named | None:
    """The object of that name, in any letter case."""
    return next((each for each in objects if each.name.lower() == name.lower()), None)


def named_columns(sql: str, columns: Iterable[Column]) -> tuple[str, ...]:
    """The columns that an expression names, in the order in which it does."""
    spellings = {column.name.lower(): column.name for column in columns}
    used = (name.lower() for name in column_uses(LEXER.read(sql), "as"))
    return tuple(dict.fromkeys(spellings[name] for name in used if name in spellings))


def _trigger_writes(body: Cursor) -> Iterator[Write]:
    """The changes to rows that a trigger makes, with their tables as it spells them."""
    for write in row_writes(body):
        columns = write.columns if write.verb == "UPDATE" else ()
        yield Write(write.verb, name_and_ref(write.table)[0], columns)


class _DDLReader:
    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._tables: dict[str, Table] = {}
        self._views: dict[str, View] = {}
        self._indexes: list[Index] = []
        self._triggers: list[Trigger] = []
        self._opaque: list[Opaque] = []
        self._enums: dict[str, tuple[str, ...]] = {}

    def read(self, cursor: Cursor) -> None:
        if cursor.at(*_NO_STRUCTURE):
            return
        if not cursor.take("create or replace", "create"):
            raise Unreadable("only CREATE statements are followed")
        kind = cursor.expect(
            "table", "view", "index", "unique index", "trigger", "type", "schema", "sequence", "macro", "function"
        )
        cursor.take("if not exists")
        name, ref = name_and_ref(cursor.path())
        if kind == "table":
            try:
                self._tables[name.lower()] = self._table(Table(name, ref, cursor.text, ()), cursor)
            except Unreadable as error:
                self._opaque.append(Opaque(name, ref, cursor.text, "TABLE", str(error)))
                raise
        elif kind == "view":
            self._views[name.lower()] = View(name, ref, cursor.text)
        elif kind.endswith("index"):
            self._indexes.append(self._index(name, cursor, unique=kind != "index"))
        elif kind == "trigger":
            self._triggers.append(self._trigger(name, cursor))
        elif kind == "type" and cursor.take("as enum"):
            self._enums[ref.lower()] = cursor.strings()

    def finish(self) -> Schema:
        tables = (replace(t, constraints=tuple(map(self._linked, t.constraints))) for t in self._tables.values())
        return Schema(
            "duckdb",
            tables=tuple(tables),
            indexes=tuple(self._indexes),
            triggers=tuple(self._triggers),
            views=tuple(self._views.values()),
            opaque=tuple(self._opaque),
            warnings=tuple(self.warnings),
        )

    def _table(self, table: Table, cursor: Cursor) -> Table:
        columns, declared = [], []
        for item in cursor.group().items():
            if item.at("constraint", *CONSTRAINTS):
                declared.append(_constraint(item, ()))
            else:
                column, own = self._column(item)
                columns.append(column)
                declared += own
        constraints: list[Constraint] = []
        for constraint in declared:
            text = constraint.expression or ", ".join(map(identifier, constraint.columns))
            constraints.append(replace(constraint, columns=named_columns(text, columns)))
            if constraint.kind is ConstraintKind.PRIMARY_KEY:
                constraints += [Constraint(ConstraintKind.NOT_NULL, (name,)) for name in constraints[-1].columns]
        table = replace(table, constraints=tuple(dict.fromkeys(constraints)))
        # A key of several columns will not do: DuckDB cannot compare it with a subquery's row.
        single = (key.columns[0] for key in table.unique_keys if len(key.columns) == 1)
        key = next((identifier(name) for name in single if name in table.not_null), "rowid")
        return replace(table, columns=tuple(_with_choices(column, table) for column in columns), row_key=(key,))

    def _column(self, cursor: Cursor) -> tuple[Column, list[Constraint]]:
        name, declared, constraints = cursor.name(), cursor.until(*_CLAUSES), []
        column = Column(
            name, identifier(name), declared.text, family_of(declared.text), vector=vector_of(declared.text)
        )
        if choices := declared.strings() if column.family is Family.TEXT else self._enums.get(column.type.lower()):
            column = replace(column, family=Family.TEXT, enum=True, choices=choices)
        while cursor:
            if cursor.at("constraint", *CONSTRAINTS):
                constraints.append(_constraint(cursor, (name,)))
            elif cursor.take("default"):
                column = _with_default(column, cursor.until(*_CLAUSES, least=1))
            elif cursor.take("collate"):
                column = replace(column, collation=".".join(cursor.path()))
            elif cursor.take("generated always as", "as"):
                column = replace(column, generated=True, formula=_bare(cursor.group()).text)
                cursor.take("virtual")
            elif cursor.take("using compression"):
                cursor.next()
            else:
                cursor.expect("null")
        return column, constraints

    def _owner(self, cursor: Cursor) -> Table:
        cursor.expect("on")
        name = name_and_ref(cursor.path())[0]
        if table := self._tables.get(name.lower()):
            return table
        raise Unreadable(f"there is no table {name}")

    def _index(self, name: str, cursor: Cursor, *, unique: bool) -> Index:
        """Read the rest of a CREATE INDEX. An index is in the schema of its table."""
        table = self._owner(cursor)
        name, ref = name_and_ref((*LEXER.read(table.ref).path()[:-1], name))
        method = cursor.name().lower() if cursor.take("using") else "btree"
        terms = tuple(item.text for item in cursor.group().items())
        columns = named_columns(", ".join(terms), table.columns)
        return Index(name, ref, cursor.text, table.name, terms, columns, unique, method=method)

    def _trigger(self, name: str, cursor: Cursor) -> Trigger:
        heading = cursor.until("on")
        events = trigger_events(heading)
        table = self._owner(cursor)
        watched = named_columns(heading.rest().text, table.columns) if heading.find("update of") else ()
        columns = tuple(dict.fromkeys(watched + named_columns(cursor.rest().text, table.columns)))
        targets = ((write, self._tables.get(write.table.lower())) for write in _trigger_writes(cursor))
        writes = tuple(replace(write, table=target.name) for write, target in targets if target)
        return Trigger(name, identifier(name), cursor.text, table.name, events, watched, columns, writes)

    def _linked(self, key: Constraint) -> Constraint:
        """A foreign key, with its parent's own spellings."""
        if (parent := self._tables.get(key.parent.lower())) is None:
            return key
        columns = named_columns(", ".join(map(identifier, key.parent_columns)), parent.columns)
        return replace(key, parent=parent.name, parent_columns=columns or parent.primary_key)


def _constraint(cursor: Cursor, columns: tuple[str, ...]) -> Constraint:
    """A table's constraint, or that of the one column given. DuckDB keeps neither its name nor its actions."""
    found = read_constraint(cursor, lambda path: name_and_ref(path)[0], columns)
    return replace(found, name=None, actions=(), expression=_bare(LEXER.read(found.expression)).text)


def _bare(expression: Cursor) -> Cursor:
    """The expression without the parentheses that DuckDB puts around the whole of it."""
    whole = expression.rest()
    inner = whole.group() if whole.at("(") else None
    return _bare(inner) if inner and not whole else expression


def _with_default(column: Column, default: Cursor) -> Column:
    default = _bare(default)
    sequence = next(iter(default.strings()), None) if default.at("nextval (") else None
    text = None if default.text.lower() == "null" else default.text
    return replace(column, default=text, serial=bool(sequence), sequence=sequence)


def _with_choices(column: Column, table: Table) -> Column:
    """With the values that a `CHECK (c IN (…))` of strings or whole numbers allows."""
    for check in table.checks:
        cursor = LEXER.read(check.expression)
        if check.columns == (column.name,) and cursor.next().is_name and cursor.at("in ("):
            cursor.next()
            values = [_choice(item) for item in cursor.group().items()]
            if not cursor and None not in values:
                return replace(column, choices=tuple(value for value in values if value is not None))
    return column


def _choice(item: Cursor) -> str | int | None:
    if [token.kind for token in item.tokens] == [TokenKind.STRING]:
        return item.next().value
    return int(item.text) if item.text.removeprefix("-").isdecimal() else None
