"""DDL text as a schema model. A live database's model takes this path too, from the DDL in its catalogues."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from hypothesis_ddl.dialects.postgres.draft import Draft, named_columns
from hypothesis_ddl.dialects.postgres.quoting import PUBLIC, default_name, identifier, parts_of
from hypothesis_ddl.dialects.postgres.scripts import read_script
from hypothesis_ddl.dialects.postgres.tables import alter_table, create_table, read_type
from hypothesis_ddl.schema.model import Index, Opaque, Schema, Trigger, View
from hypothesis_ddl.sql import Cursor, TokenKind, Unreadable

_NO_STRUCTURE = (
    *("set", "reset", "select", "insert", "update", "delete", "with", "copy", "truncate", "refresh", "analyze"),
    *("begin", "start", "commit", "end", "comment", "grant", "revoke", "vacuum", "alter default privileges"),
    *("create schema", "create extension", "create sequence", "alter sequence"),
)


def parse(ddl: str | Iterable[str], *, search_path: tuple[str, ...] = (PUBLIC,)) -> Schema:
    """The model of one script or of several. A statement that cannot be modelled becomes a warning."""
    draft = Draft(search_path)
    for script in [ddl] if isinstance(ddl, str) else ddl:
        for step in read_script(script.removeprefix("\ufeff")):
            try:
                _read(draft, step.statement.rest())
            except Unreadable as error:
                opening = " ".join(step.statement.text.split())[:80]
                draft.warnings.append(f"`{opening}` is not modelled: {error}")
    return draft.finish()


def _read(draft: Draft, cursor: Cursor) -> None:
    if cursor.is_command or cursor.at(*_NO_STRUCTURE):
        return
    if cursor.take("alter table"):
        alter_table(draft, cursor)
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


def _create(draft: Draft, cursor: Cursor) -> None:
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
            create_table(draft, cursor, path)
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
        draft.domains[name] = read_type(cursor, "collate", "default", "constraint", "not null", "null", "check")
        draft.domain_checks[name] = tuple(_checks(cursor))
    elif cursor.take("as enum"):
        draft.enums[name] = tuple(token.value for token in cursor.group().tokens if token.kind is TokenKind.STRING)


def _policy(draft: Draft, cursor: Cursor) -> None:
    """Only a policy that permits everything to everybody matters to the model."""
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


def _index(draft: Draft, cursor: Cursor, *, unique: bool) -> None:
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


def _trigger(draft: Draft, cursor: Cursor) -> None:
    name = cursor.name()
    cursor.take("before", "after", "instead of")
    heading = cursor.until("on")
    events = tuple(event.upper() for event in ("insert", "update", "delete") if heading.has(event))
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


def _drop(draft: Draft, cursor: Cursor, kind: str) -> None:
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
