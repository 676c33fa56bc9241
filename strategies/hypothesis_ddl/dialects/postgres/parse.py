"""DDL text as a schema model. A live database's model takes this path too, from the DDL in its catalogues."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from hypothesis_ddl.dialects.grammar import CONSTRAINTS, Namer, read_constraint, trigger_events
from hypothesis_ddl.dialects.postgres.draft import SchemaDraft, named_columns
from hypothesis_ddl.dialects.postgres.scripts import read, read_script
from hypothesis_ddl.dialects.postgres.syntax import PUBLIC, default_name, family_of, identifier, parts_of, vector_of
from hypothesis_ddl.schema.model import Column, Constraint, ConstraintKind, Index, Opaque, Schema, Table, Trigger, View
from hypothesis_ddl.sql import Cursor, TokenKind, Unreadable

_NO_STRUCTURE = (
    *("set", "reset", "select", "insert", "update", "delete", "with", "copy", "truncate", "refresh", "analyze"),
    *("begin", "start", "commit", "end", "comment", "grant", "revoke", "vacuum", "alter default privileges"),
    *("create schema", "create extension", "create sequence", "alter sequence"),
)
_NO_MATTER = ("owner to", "set (", "replica identity", "cluster on", "force row", "no force row", "set tablespace")

_TABLE_CONSTRAINTS = ("constraint", "check", "unique", "primary key", "foreign key", "exclude using", "exclude (")
_CLAUSES = (*CONSTRAINTS, "constraint", "null", "default", "generated", "collate", "storage", "compression")


def parse(ddl: str | Iterable[str], *, search_path: tuple[str, ...] = (PUBLIC,)) -> Schema:
    """The model of one script or of several. A statement that cannot be modelled becomes a warning."""
    draft = SchemaDraft(search_path)
    for script in [ddl] if isinstance(ddl, str) else ddl:
        for step in read_script(script.removeprefix("\ufeff")):
            try:
                _read(draft, step.statement.rest())
            except Unreadable as error:
                opening = " ".join(step.statement.text.split())[:80]
                draft.warnings.append(f"`{opening}` is not modelled: {error}")
    return draft.finish()


def _read(draft: SchemaDraft, cursor: Cursor) -> None:
    if cursor.is_command or cursor.at(*_NO_STRUCTURE):
        return
    if cursor.take("alter table"):
        _alter_table(draft, cursor)
    elif cursor.at("alter index") and cursor.find("attach partition"):
        # It lives and dies with its parent's index.
        draft.indexes.pop(draft.name(cursor.path(), draft.indexes), None)
    elif cursor.at("alter publication") and cursor.has("add table") and cursor.find("add table"):
        for item in cursor.items():
            item.take("only")
            table = draft.table(item.path())
            draft.tables[table.name] = replace(table, published=True)
    elif cursor.take("create or replace", "create"):
        _create(draft, cursor)
    elif kind := cursor.take("drop table", "drop index", "drop view", "drop materialized view", "drop trigger"):
        _drop(draft, cursor, kind)
    elif not (cursor.at("alter") and cursor.has("owner to")):
        raise Unreadable("this kind of statement is not followed")


def _create(draft: SchemaDraft, cursor: Cursor) -> None:
    if kind := cursor.take("index", "unique index"):
        _index(draft, cursor, unique=kind != "index")
        return
    if cursor.take("policy"):
        _policy(draft, cursor)
        return
    if cursor.take("trigger", "constraint trigger"):
        _trigger(draft, cursor)
        return
    if cursor.take("rule") and cursor.find("to") and (ruled := draft.tables.get(draft.relation(cursor.path()))):
        draft.tables[ruled.name] = replace(ruled, hidden_rules=True)
    cursor.take("unlogged", "recursive")
    kind = cursor.take("table", "view", "materialized view", "function", "type", "domain")
    if not kind:
        raise Unreadable("the model has no place for it")
    optional = cursor.take("if not exists")
    path = cursor.path()
    name = draft.name(path)
    if optional and (name in draft.tables or name in draft.views):
        return
    if kind == "table":
        try:
            _create_table(draft, cursor, path)
        except Unreadable as error:
            draft.opaque.append(Opaque(name, draft.ref(path), cursor.text, "TABLE", str(error)))
            raise
    elif kind.endswith("view"):
        draft.views[name] = View(name, draft.ref(path), cursor.text, materialized=kind != "view")
    elif kind == "function":
        # A trigger's function takes no arguments, so an overload that does is another's.
        if not cursor.group() and cursor.find("as") and cursor:
            draft.functions[name] = cursor.peek().value
    elif kind == "domain":
        cursor.take("as")
        draft.domains[name] = _read_type(cursor, "collate", "default", "constraint", "not null", "null", "check")
        draft.domain_checks[name] = tuple(_checks(cursor))
    elif cursor.take("as enum"):
        draft.enums[name] = cursor.group().strings()


def _policy(draft: SchemaDraft, cursor: Cursor) -> None:
    """Read a CREATE POLICY. The model only notes one that permits everything to everybody."""
    cursor.name()
    cursor.take("on")
    table = draft.table(cursor.path())
    for clause in ("as permissive", "for all", "to public"):
        cursor.take(clause)
    if cursor.take("using ( true ) with check ( true )", "using ( true )") and not cursor:
        draft.tables[table.name] = replace(table, open_policy=True)


def _checks(cursor: Cursor) -> Iterator[str]:
    while cursor.find("check"):
        yield cursor.group().text


def _index(draft: SchemaDraft, cursor: Cursor, *, unique: bool) -> None:
    cursor.take("concurrently")
    cursor.take("if not exists")
    bare = None if cursor.at("on") else cursor.name()
    cursor.take("on only", "on")
    path = cursor.path()
    owner = draft.views.get(draft.relation(path)) or draft.table(path)
    method = cursor.name() if cursor.take("using") else "btree"
    terms = cursor.group().items()
    own = {column.name for column in draft.tables[owner.name].columns} if owner.name in draft.tables else set()
    schema, table = parts_of(owner.ref)
    if bare is None:
        taken = {parts_of(index.ref)[1] for index in draft.indexes.values()}
        bare = default_name(table, [_term_name(term.rest()) for term in terms], "idx", taken)
    name = draft.name((schema, bare))
    texts = tuple(term.text for term in terms)
    where = cursor.rest().text if cursor.find("where") else None
    columns = named_columns(", ".join(texts), own)
    index = Index(
        name, draft.ref((schema, bare)), cursor.text, owner.name, texts, columns, unique, where, method=method
    )
    draft.indexes.setdefault(name, index)


def _term_name(term: Cursor) -> str:
    """A column's or a function's name, else `expr`."""
    if not term.at("("):
        return term.path()[-1]
    inner = term.group()
    with suppress(Unreadable):
        name = inner.path()[-1]
        if inner.at("("):
            inner.group()
        if not inner or inner.at("::"):
            return name
    return "expr"


def _trigger(draft: SchemaDraft, cursor: Cursor) -> None:
    name = cursor.name()
    cursor.take("before", "after", "instead of")
    heading = cursor.until("on")
    events = trigger_events(heading)
    watched = tuple(item.name() for item in heading.until("or").items()) if heading.find("update of") else ()
    cursor.take("on")
    path = cursor.path()
    owner = draft.views.get(draft.relation(path)) or draft.table(path)
    cursor.until("when", "execute")
    if cursor.take("when"):
        cursor.group()
    if not (cursor.take("execute function", "execute procedure") and cursor.path()):
        raise Unreadable("it executes no function")
    draft.triggers[owner.name, name] = Trigger(name, identifier(name), cursor.text, owner.name, events, watched)


def _drop(draft: SchemaDraft, cursor: Cursor, kind: str) -> None:
    cursor.take("concurrently")
    cursor.take("if exists")
    if kind == "drop trigger":
        name = cursor.name()
        cursor.take("on")
        draft.triggers.pop((draft.relation(cursor.path()), name), None)
        return
    for item in cursor.items():
        name = draft.name(item.path(), draft.tables, draft.views, draft.indexes)
        draft.tables.pop(name, None)
        draft.views.pop(name, None)
        draft.indexes = {key: index for key, index in draft.indexes.items() if name not in (key, index.table)}
        draft.triggers = {key: trigger for key, trigger in draft.triggers.items() if trigger.table != name}


def _create_table(draft: SchemaDraft, cursor: Cursor, path: tuple[str, ...]) -> None:
    table = Table(draft.name(path), draft.ref(path), cursor.text, ())
    if cursor.take("partition of"):
        parent = draft.table(cursor.path())
        table = replace(_inherit(draft, table, parent, set(ConstraintKind)), partition_of=parent.name)
        items = [item for item in cursor.group().items() if item.at(*_TABLE_CONSTRAINTS)] if cursor.at("(") else []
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


def _inherit(draft: SchemaDraft, table: Table, parent: Table, rules: set[ConstraintKind]) -> Table:
    for column in parent.columns:
        table = draft.with_column(table, column)
    for constraint in parent.constraints:
        if constraint.kind in rules:
            has_index = constraint.kind in (ConstraintKind.PRIMARY_KEY, ConstraintKind.UNIQUE)
            table = draft.constrained(table, replace(constraint, name=None) if has_index else constraint)
    return table


def _add(draft: SchemaDraft, table: Table, items: list[Cursor]) -> Table:
    """The table with these columns and constraints.

    Columns come first, as a constraint may name one that follows it.
    """
    constraints = []
    for item in items:
        if item.at("like"):
            raise Unreadable("its columns are copied with LIKE")
        if item.at(*_TABLE_CONSTRAINTS):
            try:
                constraints.append(read_constraint(item, draft.relation))
            except Unreadable as error:
                draft.warnings.append(f"{table.name}: {error}")
                table = replace(table, hidden_rules=True)
        else:
            column, own = _read_column(item, draft.relation)
            table = draft.with_column(table, column)
            constraints += own
    for constraint in constraints:
        table = draft.constrained(table, constraint)
    return table


def _alter_table(draft: SchemaDraft, cursor: Cursor) -> None:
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


def _altered(draft: SchemaDraft, table: Table, action: Cursor) -> Table:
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
            return table.without(lambda constraint: constraint.name == name)
        draft.indexes = {
            key: index for key, index in draft.indexes.items() if index.table != table.name or name not in index.columns
        }
        columns = tuple(column for column in table.columns if column.name != name)
        return replace(table, columns=columns).without(lambda constraint: name in constraint.columns)
    if action.take("alter column", "alter") and (column := table.column(action.name())):
        required = Constraint(ConstraintKind.NOT_NULL, (column.name,))
        if action.take("set not null"):
            return draft.constrained(table, required)
        if action.take("drop not null"):
            return table.without(lambda constraint: constraint == required)
        if action.take("set default", "drop default"):
            return draft.with_column(table, _with_default(column, action.rest().text))
        if action.take("add"):
            return draft.with_column(table, _with_generation(column, action))
        if action.take("set data type", "type"):
            declared = _read_type(action, "using", "collate")
            retyped = replace(column, type=declared, family=family_of(declared), vector=vector_of(declared))
            return draft.with_column(table, retyped)
        if action.at("set statistics", "set storage", "set compression", "set ("):
            return table
    raise Unreadable("this kind of change is not followed")


def _read_column(cursor: Cursor, namer: Namer) -> tuple[Column, list[Constraint]]:
    name = cursor.name()
    declared = _read_type(cursor, *_CLAUSES)
    column = Column(name, identifier(name), declared, family_of(declared), vector=vector_of(declared))
    constraints = []
    while cursor:
        label = cursor.name() if cursor.take("constraint") else None
        if cursor.at(*CONSTRAINTS):
            constraints.append(read_constraint(cursor, namer, (name,), label))
        elif cursor.take("default"):
            column = _with_default(column, _default(cursor))
        elif cursor.take("collate"):
            collation = cursor.path()[-1]
            column = replace(column, collation=None if collation == "default" else collation)
        elif cursor.at("generated"):
            column = _with_generation(column, cursor)
        elif cursor.take("storage", "compression"):
            cursor.name()
        elif not cursor.take("null"):
            raise Unreadable(f"the column {name} has the unknown clause {cursor.rest().text}")
    return column, constraints


def _read_type(cursor: Cursor, *ends: str) -> str:
    """Read a type, as it is written. Raises Unreadable unless it begins with a name."""
    cursor.rest().path()
    return cursor.until(*ends, least=1).text


def _default(cursor: Cursor) -> str:
    """Read a DEFAULT's expression. A NULL after THEN, ELSE or IS is part of it, and not the next clause."""
    start = cursor.position
    cursor.until(*_CLAUSES, least=1)
    while cursor.at("null", "not null") and cursor.peek(-1).key in ("then", "else", "is"):
        cursor.until(*_CLAUSES, least=len(cursor.at("null", "not null").split()))
    return cursor.since(start).text


def _with_default(column: Column, default: str | None) -> Column:
    cursor = read(default or "")
    if [token.key for token in cursor.tokens] in ([], ["null"]):
        return replace(column, default=None, serial=False, sequence=None)
    serial = bool(cursor.take("nextval (")) and cursor.peek().kind is TokenKind.STRING
    return replace(column, default=default, serial=serial, sequence=cursor.peek().value if serial else None)


def _with_generation(column: Column, cursor: Cursor) -> Column:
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
