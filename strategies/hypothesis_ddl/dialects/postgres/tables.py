"""CREATE TABLE and ALTER TABLE, read into a draft: columns and constraints, with their text as written."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from hypothesis_ddl.dialects.postgres.draft import Draft
from hypothesis_ddl.dialects.postgres.quoting import identifier
from hypothesis_ddl.dialects.postgres.scripts import read
from hypothesis_ddl.dialects.postgres.types import family_of, vector_of
from hypothesis_ddl.schema.model import Column, Constraint, ConstraintKind, Table
from hypothesis_ddl.sql import Cursor, TokenKind, Unreadable

_NO_MATTER = ("owner to", "set (", "replica identity", "cluster on", "force row", "no force row", "set tablespace")
Namer = Callable[[tuple[str, ...]], str]
"""Gives the model's name for a table that the DDL names."""

TABLE_CONSTRAINTS = ("constraint", "check", "unique", "primary key", "foreign key", "exclude using", "exclude (")
_RULES = ("not null", "check", "unique", "primary key", "references")
_CLAUSES = (*_RULES, "constraint", "null", "default", "generated", "collate", "storage", "compression")
_OPTIONS = ("match full", "deferrable", "initially deferred", "no inherit", "nulls not distinct", "not enforced")
_USUAL = ("match simple", "not deferrable", "initially immediate", "nulls distinct", "enforced")


def create_table(draft: Draft, cursor: Cursor, path: tuple[str, ...]) -> None:
    table = Table(draft.name(path), draft.ref(path), cursor.text, ())
    if cursor.take("partition of"):
        parent = draft.table(cursor.path())
        table = replace(_inherit(draft, table, parent, set(ConstraintKind)), partition_of=parent.name)
        items = [item for item in cursor.group().items() if item.at(*TABLE_CONSTRAINTS)] if cursor.at("(") else []
    else:
        if not cursor.at("("):
            raise Unreadable("its columns are not listed")
        items = cursor.group().items()
        if cursor.take("inherits"):
            for item in cursor.group().items():
                table = _inherit(
                    draft, table, draft.table(item.path()), {ConstraintKind.NOT_NULL, ConstraintKind.CHECK}
                )
    table = _add(draft, table, items)
    table = replace(table, partition_values=_listed(cursor))
    if cursor.find("partition by"):
        table = replace(table, partition_by=f"{cursor.name().upper()} ({cursor.group().text})")
    draft.tables[table.name] = table


def _listed(cursor: Cursor) -> tuple[str, ...]:
    return tuple(item.text for item in cursor.group().items()) if cursor.take("for values in") else ()


def _inherit(draft: Draft, table: Table, parent: Table, rules: set[ConstraintKind]) -> Table:
    for column in parent.columns:
        table = draft.with_column(table, column)
    for constraint in parent.constraints:
        if constraint.kind in rules:
            has_index = constraint.kind in (ConstraintKind.PRIMARY_KEY, ConstraintKind.UNIQUE)
            table = draft.constrained(table, replace(constraint, name=None) if has_index else constraint)
    return table


def _add(draft: Draft, table: Table, items: list[Cursor]) -> Table:
    """Columns come first, because a constraint may name one that follows it."""
    constraints = []
    for item in items:
        if item.at("like"):
            raise Unreadable("its columns are copied with LIKE")
        if item.at(*TABLE_CONSTRAINTS):
            try:
                constraints.append(read_constraint(item, draft.relation))
            except Unreadable as error:
                draft.warnings.append(f"{table.name}: {error}")
                table = replace(table, hidden_rules=True)
        else:
            column, own = read_column(item, draft.relation)
            table = draft.with_column(table, column)
            constraints += own
    for constraint in constraints:
        table = draft.constrained(table, constraint)
    return table


def alter_table(draft: Draft, cursor: Cursor) -> None:
    cursor.take("if exists")
    cursor.take("only")
    path = cursor.path()
    for action in cursor.items():
        if switch := action.take(
            "disable trigger", "enable replica trigger", "enable always trigger", "enable trigger"
        ):
            name = None if action.take("all", "user") else action.name()
            enabled = switch in ("enable trigger", "enable always trigger")
            for key, trigger in draft.triggers.items():
                if trigger.table == draft.relation(path) and name in (None, trigger.name):
                    draft.triggers[key] = replace(trigger, enabled=enabled)
        elif switch := action.take("attach partition", "detach partition"):
            child = draft.table(action.path())
            parent = draft.table(path).name if switch == "attach partition" else None
            draft.tables[child.name] = replace(child, partition_of=parent, partition_values=_listed(action))
        elif not action.at(*_NO_MATTER):
            table = draft.table(path)
            draft.tables[table.name] = _altered(draft, table, action)


def _altered(draft: Draft, table: Table, action: Cursor) -> Table:
    if action.take("add column", "add"):
        if action.take("if not exists") and table.column(action.rest().name()):
            return table
        return _add(draft, table, [action])
    if switch := action.take("enable row level security", "disable row level security"):
        return replace(table, row_security=switch.startswith("enable"))
    if action.take("validate constraint"):
        name = action.name()
        return replace(table, constraints=tuple(replace(c, valid=c.valid or c.name == name) for c in table.constraints))
    if what := action.take("drop constraint", "drop column", "drop"):
        action.take("if exists")
        name = action.name()
        if what == "drop constraint":
            return replace(table, constraints=tuple(c for c in table.constraints if c.name != name))
        draft.indexes = {
            key: index for key, index in draft.indexes.items() if index.table != table.name or name not in index.columns
        }
        return replace(
            table,
            columns=tuple(column for column in table.columns if column.name != name),
            constraints=tuple(c for c in table.constraints if name not in c.columns),
        )
    if action.take("alter column", "alter") and (column := table.column(action.name())):
        required = Constraint(ConstraintKind.NOT_NULL, (column.name,))
        if action.take("set not null"):
            return draft.constrained(table, required)
        if action.take("drop not null"):
            return replace(table, constraints=tuple(c for c in table.constraints if c != required))
        if action.take("set default", "drop default"):
            return draft.with_column(table, with_default(column, action.rest().text))
        if action.take("add"):
            return draft.with_column(table, with_generation(column, action))
        if action.take("set data type", "type"):
            declared = read_type(action, "using", "collate")
            retyped = replace(column, type=declared, family=family_of(declared), vector=vector_of(declared))
            return draft.with_column(table, retyped)
        if action.at("set statistics", "set storage", "set compression", "set ("):
            return table
    raise Unreadable("this kind of change is not followed")


def read_column(cursor: Cursor, namer: Namer) -> tuple[Column, list[Constraint]]:
    name = cursor.name()
    declared = read_type(cursor, *_CLAUSES)
    column = Column(name, identifier(name), declared, family_of(declared), vector=vector_of(declared))
    constraints = []
    while cursor:
        label = cursor.name() if cursor.take("constraint") else None
        if cursor.at(*_RULES):
            constraints.append(read_constraint(cursor, namer, (name,), label))
        elif cursor.take("default"):
            column = with_default(column, _default(cursor))
        elif cursor.take("collate"):
            collation = cursor.path()[-1]
            column = replace(column, collation=None if collation == "default" else collation)
        elif cursor.at("generated"):
            column = with_generation(column, cursor)
        elif cursor.take("storage", "compression"):
            cursor.name()
        elif not cursor.take("null"):
            raise Unreadable(f"the column {name} has the unknown clause {cursor.rest().text}")
    return column, constraints


def read_type(cursor: Cursor, *ends: str) -> str:
    """As written, once it is seen to begin with a name."""
    cursor.rest().path()
    return cursor.until(*ends, least=1).text


def _default(cursor: Cursor) -> str:
    """NULL ends a default only where it cannot be part of one."""
    start = cursor.position
    cursor.until(*_CLAUSES, least=1)
    while cursor.at("null", "not null") and cursor.peek(-1).key in ("then", "else", "is"):
        cursor.until(*_CLAUSES, least=len(cursor.at("null", "not null").split()))
    return cursor.since(start).text


def with_default(column: Column, default: str | None) -> Column:
    cursor = read(default or "")
    if [token.key for token in cursor.tokens] in ([], ["null"]):
        return replace(column, default=None, serial=False, sequence=None)
    serial = bool(cursor.take("nextval (")) and cursor.peek().kind is TokenKind.STRING
    return replace(column, default=default, serial=serial, sequence=cursor.peek().value if serial else None)


def with_generation(column: Column, cursor: Cursor) -> Column:
    if cursor.at("generated always as ("):
        cursor.take("generated always as")
        formula = cursor.group().text
        cursor.take("stored", "virtual")
        return replace(column, generated=True, formula=formula)
    phrase = cursor.take("generated always as identity", "generated by default as identity")
    if not phrase:
        raise Unreadable(f"the column {column.name} is generated in an unknown way")
    sequence = None
    if cursor.at("(") and (options := cursor.group()).find("sequence name"):
        sequence = ".".join(map(identifier, options.path()))
    return replace(column, serial=True, identity="ALWAYS" if "always" in phrase else "BY DEFAULT", sequence=sequence)


def read_constraint(cursor: Cursor, namer: Namer, columns: tuple[str, ...] = (), name: str | None = None) -> Constraint:
    """A table's constraint, or that of the one column given. A CHECK's columns are the caller's to fill in."""
    if cursor.take("constraint"):
        name = cursor.name()
    phrase = cursor.take(*_RULES, "foreign key")
    if not phrase:
        raise Unreadable(f"the model has no place for the constraint {cursor.rest().text}")
    options = [cursor.take("nulls not distinct", "nulls distinct")]
    if phrase == "not null":
        found = Constraint(ConstraintKind.NOT_NULL, columns or (cursor.name(),))
    elif phrase == "check":
        found = Constraint(ConstraintKind.CHECK, (), name, cursor.group().text)
    elif phrase in ("unique", "primary key"):
        found = Constraint(ConstraintKind(phrase.upper()), columns or cursor.name_list(), name)
    else:
        columns = columns or cursor.name_list()
        cursor.take("references")
        parent = namer(cursor.path())
        keys = cursor.name_list() if cursor.at("(") else ()
        found = Constraint(ConstraintKind.FOREIGN_KEY, columns, name, parent=parent, parent_columns=keys)
    while True:
        if option := cursor.take(*_OPTIONS, *_USUAL):
            options.append(option)
        elif cursor.take("not valid"):
            found = replace(found, valid=False)
        elif event := cursor.take("on delete", "on update"):
            action = cursor.take("cascade", "restrict", "set null", "set default", "no action")
            only = f" ({cursor.group().text})" if cursor.at("(") else ""
            if action != "no action":
                found = replace(found, actions=tuple(sorted((*found.actions, f"{event} {action}".upper() + only))))
        elif cursor.take("include", "with"):
            cursor.group()
        elif cursor.take("using index tablespace"):
            cursor.name()
        else:
            break
    if "initially deferred" in options:
        options.append("deferrable")
    return replace(found, options=tuple(option.upper() for option in _OPTIONS if option in options))
