"""From DDL to the model."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from hypothesis_ddl.dialects.sqlite.affinity import family
from hypothesis_ddl.dialects.sqlite.clauses import Extra
from hypothesis_ddl.dialects.sqlite.expressions import Choices, choices
from hypothesis_ddl.dialects.sqlite.heading import read_heading
from hypothesis_ddl.dialects.sqlite.indexes import index_layout, index_model
from hypothesis_ddl.dialects.sqlite.layout import Definition, Layout, table_layout
from hypothesis_ddl.dialects.sqlite.names import Names
from hypothesis_ddl.dialects.sqlite.quoting import fold, identifier
from hypothesis_ddl.dialects.sqlite.script import Script, Statement
from hypothesis_ddl.dialects.sqlite.tokens import Cursor, Unreadable, tokenize
from hypothesis_ddl.dialects.sqlite.triggers import trigger_model
from hypothesis_ddl.dialects.sqlite.virtual import shadow_tables, virtual_layout, virtual_table
from hypothesis_ddl.schema.model import Column, Constraint, ConstraintKind, Index, Opaque, Schema, Table, Trigger, View

_Model = TypeVar("_Model", Table, Index, Trigger, View)


def parse(ddl: str | Iterable[str]) -> Schema:
    """Model a script, or the statements of sqlite_master. What cannot be modelled is named in a warning."""
    script = Script()
    for sql in [ddl] if isinstance(ddl, str) else ddl:
        script.run(sql)
    statements = _without_internals(list(script.standing.values()))
    reasons: dict[Statement, str] = {}

    def models(kind: str, model: Callable[[Statement], _Model]) -> tuple[_Model, ...]:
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
    names = Names(tables, (statement.name for statement in statements if statement.kind in ("TABLE", "VIEW")))
    indexes = models("INDEX", lambda statement: _index(statement, names))
    triggers = models("TRIGGER", lambda statement: trigger_model(statement.sql, names))
    views = models("VIEW", _view)
    opaque = tuple(Opaque(s.name, identifier(s.name), s.sql, s.kind, reasons[s]) for s in statements if s in reasons)
    warnings = [
        f"{each.kind.lower()} {each.ref} is not modelled, and can only be dropped: {each.reason}" for each in opaque
    ]
    linked = tuple(_linked(table, names) for table in tables)
    return Schema("sqlite", linked, indexes, triggers, views, opaque, (*script.warnings, *warnings))


def _without_internals(statements: list[Statement]) -> list[Statement]:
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


def _table(statement: Statement) -> Table:
    if statement.virtual:
        return virtual_table(statement.sql)
    layout = table_layout(statement.sql)
    constraints = tuple(layout.constraints.values())
    allowed = _choices(constraints)
    columns = tuple(_column(column, layout, allowed.get(column.name, ())) for column in layout.columns.values())
    name, strict = statement.name, "STRICT" in layout.options
    return Table(name, identifier(name), statement.sql, columns, constraints, row_key=_row_key(layout), strict=strict)


def _choices(constraints: Iterable[Constraint]) -> dict[str, Choices]:
    allowed: dict[str, Choices] = {}
    for constraint in constraints:
        if constraint.kind is ConstraintKind.CHECK and len(constraint.columns) == 1:
            (column,) = constraint.columns
            if listed := choices(constraint.expression, column):
                allowed[column] = tuple(value for value in allowed.get(column, listed) if value in listed)
    return allowed


def _column(column: Definition, layout: Layout, allowed: Choices) -> Column:
    serial, collation = column.name == layout.alias, column.setting(Extra.COLLATE)
    return Column(
        column.name,
        identifier(column.name),
        column.type,
        family(column.type),
        default=column.setting(Extra.DEFAULT),
        collation=None if collation is None or fold(collation) == "BINARY" else collation,
        generated=bool(column.having(Extra.GENERATED)),
        formula=column.setting(Extra.GENERATED) or "",
        serial=serial,
        autoincrement=serial and any(clause.autoincrement for clause in layout.clauses),
        choices=allowed,
    )


def _row_key(layout: Layout) -> tuple[str, ...]:
    key = layout.primary_key.columns if layout.primary_key else ()
    required = {clause.columns[0] for clause in layout.clauses if clause.kind is ConstraintKind.NOT_NULL}
    # STRICT and WITHOUT ROWID each forbid NULL in a primary key.
    if key and (layout.alias is not None or layout.options or required.issuperset(key)):
        return tuple(map(identifier, key))
    if layout.rowid is None:
        raise Unreadable("nothing tells its rows apart")
    return (layout.rowid,)


def _linked(table: Table, names: Names) -> Table:
    """With each name of another object in that object's spelling."""
    table = replace(table, constraints=tuple(dict.fromkeys(_linked_key(rule, names) for rule in table.constraints)))
    if not table.content:
        return table
    return replace(
        table, content=names.table(table.content), content_key=names.column(table.content, table.content_key)
    )


def _linked_key(constraint: Constraint, names: Names) -> Constraint:
    if constraint.kind is not ConstraintKind.FOREIGN_KEY:
        return constraint
    parent = names.find(constraint.parent)
    columns = tuple(names.column(constraint.parent, column) for column in constraint.parent_columns)
    columns = columns or (parent.primary_key if parent else ())
    return replace(constraint, parent=names.table(constraint.parent), parent_columns=columns)


def _index(statement: Statement, names: Names) -> Index:
    layout = index_layout(statement.sql)
    if names.find(layout.table) is None:
        raise Unreadable(f"its table {identifier(layout.table)} is not modelled")
    return index_model(layout, names.table(layout.table), names.columns(layout.table))


def _view(statement: Statement) -> View:
    cursor = Cursor(tokenize(statement.sql))
    read_heading(cursor)
    if cursor.peek().word == "(":
        cursor.group()
    cursor.expect("AS")
    cursor.take()
    return View(statement.name, identifier(statement.name), statement.sql)
