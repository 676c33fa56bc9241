"""CREATE TABLE and ALTER TABLE, read into a draft."""

from __future__ import annotations

from dataclasses import replace

from hypothesis_ddl.dialects.postgres.clauses import (
    TABLE_CONSTRAINTS,
    read_column,
    read_constraint,
    read_type,
    with_default,
    with_generation,
)
from hypothesis_ddl.dialects.postgres.draft import Draft
from hypothesis_ddl.dialects.postgres.tokens import Cursor, Unexpected
from hypothesis_ddl.dialects.postgres.types import family_of, vector_of
from hypothesis_ddl.schema.model import Constraint, ConstraintKind, Table

_NO_MATTER = ("owner to", "set (", "replica identity", "cluster on", "force row", "no force row", "set tablespace")


def create_table(draft: Draft, cursor: Cursor, path: tuple[str, ...]) -> None:
    table = Table(draft.name(path), draft.ref(path), cursor.text, ())
    if cursor.take("partition of"):
        parent = draft.table(cursor.path())
        table = replace(_inherit(draft, table, parent, set(ConstraintKind)), partition_of=parent.name)
        items = [item for item in cursor.group().items() if item.at(*TABLE_CONSTRAINTS)] if cursor.at("(") else []
    else:
        if not cursor.at("("):
            raise Unexpected("its columns are not listed")
        items = list(cursor.group().items())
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
            raise Unexpected("its columns are copied with LIKE")
        if item.at(*TABLE_CONSTRAINTS):
            try:
                constraints.append(read_constraint(item, draft.relation))
            except Unexpected as error:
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
    raise Unexpected("this kind of change is not followed")
