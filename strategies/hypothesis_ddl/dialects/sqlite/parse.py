"""From DDL to the model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeVar

from hypothesis_ddl.dialects.sqlite.dependants import index_layout, uses
from hypothesis_ddl.dialects.sqlite.scripts import read, split
from hypothesis_ddl.dialects.sqlite.syntax import fold, identifier
from hypothesis_ddl.dialects.sqlite.tables import (
    OBJECT_KINDS,
    Definition,
    Setting,
    Spellings,
    TableLayout,
    is_elsewhere,
    read_heading,
    spellings,
    table_layout,
)
from hypothesis_ddl.dialects.sqlite.types import family
from hypothesis_ddl.dialects.sqlite.virtual import shadow_tables, virtual_layout, virtual_table
from hypothesis_ddl.dialects.writes import row_writes
from hypothesis_ddl.schema.expressions import with_choices
from hypothesis_ddl.schema.model import (
    Column,
    Constraint,
    ConstraintKind,
    Index,
    Opaque,
    Schema,
    Table,
    Trigger,
    View,
    Write,
)
from hypothesis_ddl.sql import END, Cursor, Span, TokenKind, Unreadable, splice

_Model = TypeVar("_Model", Table, Index, Trigger, View)
_VERBS = ("insert", "update", "delete")


def parse(ddl: str | Iterable[str]) -> Schema:
    """Model a script, or the statements of sqlite_master. What cannot be modelled is named in a warning."""
    return _parse((ddl,) if isinstance(ddl, str) else tuple(ddl))


@lru_cache(4)
def _parse(ddl: tuple[str, ...]) -> Schema:
    """The baselines of a project mostly have the same schema."""
    script = _ScriptFollower()
    for sql in ddl:
        script.run(sql)
    statements = _without_internals(list(script.standing.values()))
    reasons: dict[_Created, str] = {}

    def models(kind: str, model: Callable[[_Created], _Model]) -> tuple[_Model, ...]:
        found = []
        for statement in statements:
            if statement.kind == kind:
                try:
                    if statement.doubt:
                        raise Unreadable(statement.doubt)
                    found.append(model(statement))
                except Unreadable as why:
                    reasons[statement] = str(why)
        return tuple(found)

    tables = models("TABLE", _table)
    names = _Names(tables, (statement.name for statement in statements if statement.kind in ("TABLE", "VIEW")))
    indexes = models("INDEX", lambda statement: _index(statement, names))
    triggers = models("TRIGGER", lambda statement: _trigger(statement, names))
    views = models("VIEW", _view)
    opaque = tuple(Opaque(s.name, identifier(s.name), s.sql, s.kind, reasons[s]) for s in statements if s in reasons)
    warnings = [
        f"{each.kind.lower()} {each.ref} is not modelled, and can only be dropped: {each.reason}" for each in opaque
    ]
    linked = tuple(_linked(table, names) for table in tables)
    return Schema("sqlite", linked, indexes, triggers, views, opaque, (*script.warnings, *warnings))


@dataclass(frozen=True)
class _Created:
    """A CREATE statement, as sqlite_master would hold it."""

    kind: str
    name: str
    sql: str
    virtual: bool
    owner: str | None
    """The folded table of an index or trigger."""
    doubt: str | None = None
    """Why its text no longer describes it."""


def _key(kind: str, name: str) -> tuple[bool, str]:
    """The key under which an object is kept. Triggers have a namespace of their own, and all else shares one."""
    return kind == "TRIGGER", fold(name)


class _ScriptFollower:
    """Follows statements, and keeps the CREATE statements that stand after them."""

    def __init__(self) -> None:
        self.standing: dict[tuple[bool, str], _Created] = {}
        self.warnings: list[str] = []
        self._elsewhere: set[str] = set()

    def run(self, sql: str) -> None:
        for statement in split(sql):
            cursor = read(statement.sql)
            try:
                self._follow(cursor)
            except Unreadable as why:
                self.warnings.append(f"cannot follow `{' '.join(cursor.text[:80].split())}`: {why}")

    def _follow(self, cursor: Cursor) -> None:
        unclosed = cursor.tokens[-1].kind is TokenKind.UNCLOSED
        if cursor.at("create"):
            self._create(cursor, "a quote is never closed" if unclosed else None)
        elif unclosed:
            raise Unreadable("a quote is never closed, so nothing after it was read")
        elif cursor.take("drop"):
            self._drop(cursor)
        elif cursor.take("alter"):
            self._alter(cursor)
        elif cursor.take("insert into sqlite_master", "insert into sqlite_schema"):
            # This is how the shell's .dump writes a virtual table.
            self.run(cursor.tokens[-2].value)

    def _create(self, cursor: Cursor, doubt: str | None) -> None:
        heading, owner = read_heading(cursor), None
        if heading.kind in ("INDEX", "TRIGGER"):
            cursor.until("on")
            owner = fold(cursor.path()[-1]) if cursor.take("on") else None
        if heading.elsewhere or (owner in self._elsewhere and (False, owner) not in self.standing):
            self._elsewhere.add(fold(heading.name))
        else:
            found = _Created(heading.kind, heading.name, cursor.text, heading.virtual, owner, doubt)
            self.standing.setdefault(_key(found.kind, found.name), found)

    def _drop(self, cursor: Cursor) -> None:
        kind = cursor.expect(*OBJECT_KINDS).upper()
        cursor.take("if exists")
        if is_elsewhere(cursor):
            return
        name = fold(cursor.path()[-1])
        if name in self._elsewhere:
            self._elsewhere.remove(name)
        elif self.standing.pop(_key(kind, name), None) and kind in ("TABLE", "VIEW"):
            self.standing = {key: other for key, other in self.standing.items() if other.owner != name}

    def _alter(self, cursor: Cursor) -> None:
        cursor.expect("table")
        if is_elsewhere(cursor):
            return
        key = _key("TABLE", cursor.path()[-1])
        if (table := self.standing.get(key)) is None:
            raise Unreadable("no such table")
        try:
            if cursor.take("rename to"):
                self._rename(table, cursor.name())
            elif cursor.take("add") and not cursor.at("constraint", "check") and not table.doubt:
                cursor.take("column")
                end = [*table_layout(table.sql).columns.values()][-1].span.end
                added = splice(table.sql, [(Span(end, end), f", {cursor.rest().text}")])
                self.standing[key] = replace(table, sql=added)
            else:
                raise Unreadable("only ADD COLUMN and RENAME TO are followed; give the statements of sqlite_master")
        except Unreadable:
            self._doubt(table)
            if cursor.at("rename"):
                self._doubt_dependants(table)
            raise

    def _rename(self, table: _Created, to: str) -> None:
        old, ref, moved = fold(table.name), identifier(to), {}
        for key, other in self.standing.items():
            if other.owner == old and other.kind == "INDEX":
                sql = splice(other.sql, [(index_layout(other.sql).table.span, ref)])
                moved[key] = replace(other, sql=sql, owner=fold(to))
        self._doubt_dependants(table)
        self.standing |= moved
        cursor = read(table.sql)
        edits = [(read_heading(cursor).name_span, ref)]
        for before, token, after in zip(cursor.tokens, cursor.tokens[1:], cursor.tokens[2:], strict=False):
            if fold(token.value) == old and (before.key == "references" or after.key == "."):
                edits.append((token.span, ref))
        del self.standing[_key("TABLE", old)]
        self.standing[_key("TABLE", to)] = replace(table, name=to, sql=splice(table.sql, edits))

    def _doubt_dependants(self, table: _Created) -> None:
        """Mark as unreadable every statement that names the table, as a rename rewrites their texts."""
        for other in list(self.standing.values()):
            if other.name != table.name and fold(table.name) in uses(other.sql).names:
                self._doubt(other)

    def _doubt(self, statement: _Created) -> None:
        doubted = replace(statement, doubt="an ALTER TABLE changed it in a way that was not followed")
        self.standing[_key(statement.kind, statement.name)] = doubted


class _Names:
    """From a name as some statement writes it to its owner's own spelling. An unknown name stays as written."""

    def __init__(self, tables: Iterable[Table], others: Iterable[str]) -> None:
        self._tables = {fold(table.name): table for table in tables}
        self._spellings = spellings([*others, *(table.name for table in self._tables.values())])
        self._columns = {key: spellings(column.name for column in table.columns) for key, table in self._tables.items()}

    def find(self, table: str) -> Table | None:
        return self._tables.get(fold(table))

    def table(self, name: str) -> str:
        return self._spellings.get(fold(name), name)

    def columns(self, table: str) -> Spellings:
        return self._columns.get(fold(table), {})

    def column(self, table: str, name: str) -> str:
        return self.columns(table).get(fold(name), name)

    def writable(self, table: str) -> tuple[str, ...]:
        """The columns that an INSERT without a list fills."""
        found = self.find(table)
        return tuple(column.name for column in found.columns if not column.generated) if found else ()


def _without_internals(statements: list[_Created]) -> list[_Created]:
    shadows: set[str] = set()
    for statement in statements:
        if statement.virtual:
            with suppress(Unreadable):
                shadows |= shadow_tables(virtual_layout(statement.sql))
    return [
        statement
        for statement in statements
        if not fold(statement.name).startswith("SQLITE_")
        and (fold(statement.name) if statement.kind == "TABLE" else statement.owner) not in shadows
    ]


def _table(statement: _Created) -> Table:
    if statement.virtual:
        return virtual_table(statement.sql)
    layout = table_layout(statement.sql)
    constraints = tuple(layout.constraints.values())
    columns = tuple(_column(column, layout) for column in layout.columns.values())
    name, strict = statement.name, "strict" in layout.options
    table = Table(name, identifier(name), statement.sql, columns, constraints, row_key=_row_key(layout), strict=strict)
    return with_choices(table, "sqlite")


def _column(column: Definition, layout: TableLayout) -> Column:
    serial, collation = column.name == layout.alias, column.setting(Setting.COLLATE)
    return Column(
        column.name,
        identifier(column.name),
        column.type,
        family(column.type),
        default=column.setting(Setting.DEFAULT),
        collation=None if collation is None or fold(collation) == "BINARY" else collation,
        generated=bool(column.having(Setting.GENERATED)),
        formula=column.setting(Setting.GENERATED) or "",
        serial=serial,
        autoincrement=serial and any(clause.autoincrement for clause in layout.clauses),
    )


def _row_key(layout: TableLayout) -> tuple[str, ...]:
    key = layout.primary_key.columns if layout.primary_key else ()
    required = {clause.columns[0] for clause in layout.clauses if clause.kind is ConstraintKind.NOT_NULL}
    # STRICT and WITHOUT ROWID each forbid NULL in a primary key.
    if key and (layout.alias is not None or layout.options or required.issuperset(key)):
        return tuple(map(identifier, key))
    if layout.rowid is None:
        raise Unreadable("nothing tells its rows apart")
    return (layout.rowid,)


def _linked(table: Table, names: _Names) -> Table:
    """The table with each name of another object spelled as that object spells it."""
    table = replace(table, constraints=tuple(dict.fromkeys(_linked_key(rule, names) for rule in table.constraints)))
    if not table.content:
        return table
    return replace(
        table, content=names.table(table.content), content_key=names.column(table.content, table.content_key)
    )


def _linked_key(constraint: Constraint, names: _Names) -> Constraint:
    if constraint.kind is not ConstraintKind.FOREIGN_KEY:
        return constraint
    parent = names.find(constraint.parent)
    columns = tuple(names.column(constraint.parent, column) for column in constraint.parent_columns)
    columns = columns or (parent.primary_key if parent else ())
    return replace(constraint, parent=names.table(constraint.parent), parent_columns=columns)


def _index(statement: _Created, names: _Names) -> Index:
    layout = index_layout(statement.sql)
    if (table := names.find(layout.table.value)) is None:
        raise Unreadable(f"its table {identifier(layout.table.value)} is not modelled")
    name, terms = statement.name, tuple(term.text for term in layout.terms)
    columns, unique = layout.columns(names.columns(table.name)), bool(layout.heading.unique)
    return Index(name, identifier(name), layout.sql, table.name, terms, columns, unique, layout.where.text or None)


def _view(statement: _Created) -> View:
    cursor = read(statement.sql)
    read_heading(cursor)
    if cursor.at("("):
        cursor.group()
    cursor.expect("as")
    cursor.next()
    return View(statement.name, identifier(statement.name), statement.sql)


def _trigger(statement: _Created, names: _Names) -> Trigger:
    cursor = read(statement.sql)
    name = read_heading(cursor).name
    cursor.until(*_VERBS)
    event = cursor.next().key.upper()
    listed = [item.name() for item in cursor.until("on").items()] if cursor.take("of") else []
    cursor.expect("on")
    table, when = names.table(cursor.path()[-1]), cursor.until("begin")
    cursor.next()
    if [token.key for token in cursor.rest().tokens[-2:]] != [";", "end"]:
        raise Unreadable("its body does not close with `; END`")
    body = cursor.items(";")[:-1]
    own, watched = names.columns(table), tuple(names.column(table, column) for column in listed)
    named = [*map(fold, watched), *(name for part in (when, *body) for name in _own_names(part, fold(table)))]
    columns = tuple(dict.fromkeys(own[name] for name in named if name in own))
    raises = any(part.has("raise (") for part in (when, *body))
    writes = tuple(write for part in body for write in _writes(part, names))
    trigger = Trigger(name, identifier(name), statement.sql, table, (event,), watched, columns, writes, raises)
    return replace(trigger, conditional=bool(when.has("when")))


def _own_names(part: Cursor, table: str) -> Iterator[str]:
    """The names that may be the table's columns: after NEW or OLD, or anywhere in a statement that names the table."""
    bare = [token for token in part.tokens if token.kind in (TokenKind.WORD, TokenKind.QUOTED)]
    names_table = any(fold(token.value) == table for token in bare)
    padded = [END, END, *part.tokens, END]
    for qualifier, dot, token, after in zip(padded, padded[1:], part.tokens, padded[3:], strict=False):
        of_row = dot.key == "." and fold(qualifier.value) in ("NEW", "OLD")
        if of_row or (names_table and token in bare and after.key not in ("(", ".")):
            yield fold(token.value)


def _writes(cursor: Cursor, names: _Names) -> Iterator[Write]:
    for write in row_writes(cursor):
        table = names.table(write.table[-1])
        columns = write.columns
        if write.verb == "INSERT" and not columns:
            columns = tuple(names.writable(table))
        yield Write(write.verb, table, tuple(dict.fromkeys(names.column(table, column) for column in columns)))
