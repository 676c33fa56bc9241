"""What SQL reads and writes, as SQLite's authorizer hears it while compiling."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import apsw

from gameable._engines.base import Access
from gameable._engines.sandbox import NeedsCopy
from gameable._engines.sqlite.authorizer import ROW_WRITES, SCHEMA_PRAGMAS, Event, Mode
from gameable._engines.sqlite.catalogue import Catalogue, Entry
from gameable._engines.sqlite.session import Session
from hypothesis_ddl.dialects.sqlite.scripts import Statement, split, words

_CATALOGUES = {"sqlite_master", "sqlite_schema", "sqlite_temp_master", "sqlite_temp_schema", "dbstat"}
_ENGINE_FUNCTIONS = {"sqlite_version", "sqlite_source_id", "sqlite_compileoption_used", "vec_version", "fts5_source_id"}
_DROPS = {apsw.SQLITE_DROP_TABLE, apsw.SQLITE_DROP_VIEW, apsw.SQLITE_DROP_VTABLE}


def reads(session: Session, catalogue: Catalogue, query: str) -> Access:
    columns: set[tuple[str, str]] = set()
    pragmas: set[str] = set()
    views: set[Entry] = set()
    describes = engine = False
    for statement in split(query):
        for action, a, b, _, source in _events(session, statement, Mode.PROBE):
            if (view := catalogue.relations.get(source.lower())) and view.kind == "view":
                views.add(view)
            if action == apsw.SQLITE_PRAGMA:
                pragmas.add(a.lower())
            elif action == apsw.SQLITE_FUNCTION:
                engine |= b.lower() in _ENGINE_FUNCTIONS
            elif action == apsw.SQLITE_READ:
                columns.update(_known(catalogue, a, b))
                describes |= a.lower() in _CATALOGUES
                if a.lower().startswith("pragma_") and a.lower() not in catalogue.relations:
                    pragmas.add(a.lower().removeprefix("pragma_"))
    for sql in (query, *(view.sql for view in views)):
        columns.update(_joined(catalogue, words(sql)))
    named = {table for table, _ in columns}
    columns.update((view.name, "") for view in views if view.name not in named)
    return Access(
        frozenset(columns),
        catalogue=describes or bool(pragmas & SCHEMA_PRAGMAS),
        audit="foreign_key_check" in pragmas,
        unbreakable=engine or bool(pragmas - SCHEMA_PRAGMAS - {"foreign_key_check"}),
    )


def writes(session: Session, catalogue: Catalogue, script: str) -> Access:
    """To be called in a transaction that is rolled back: DDL is run, so that later statements find their tables."""
    columns: set[tuple[str, str]] = set()
    for statement in split(script):
        events = [event for event in _events(session, statement, Mode.ROLLED_BACK) if not event[4]]
        for action, a, b, database, _ in events:
            if action in ROW_WRITES | _DROPS and database == "main":
                columns.update(_known(catalogue, a, b if action == apsw.SQLITE_UPDATE else ""))
            elif action in (apsw.SQLITE_DROP_INDEX, apsw.SQLITE_DROP_TRIGGER):
                columns.update(_known(catalogue, b, ""))
            elif action == apsw.SQLITE_ALTER_TABLE and a == "main":
                # For DROP COLUMN the column stands in the database's place.
                columns.update(_known(catalogue, b, database))
        if statement.verb in ("CREATE", "ALTER", "DROP", "PRAGMA"):
            with suppress(NeedsCopy):
                session.run(statement, Mode.ROLLED_BACK)
    return Access(frozenset(columns))


def _events(session: Session, statement: Statement, mode: Mode) -> list[Event]:
    """Compiled twice and never run: the first time connects the virtual tables, which compile SQL of their own."""
    explained = statement._replace(sql=f"EXPLAIN {statement.sql}")
    log: list[Event] = []
    try:
        for session.authorizer.log in (None, log):
            with suppress(NeedsCopy):
                session.run(explained, mode)
    finally:
        session.authorizer.log = None
    return log


def _known(catalogue: Catalogue, table: str, column: str) -> Iterator[tuple[str, str]]:
    """The table and column as the schema model names them, if it has the table."""
    owner = catalogue.owner(table)
    if owner and not owner.name.lower().startswith("sqlite_"):
        own = owner.name.lower() == table.lower() and not (owner.module == "vec0" and column == "rowid")
        yield owner.name, column if own and column in _columns(catalogue, owner) else ""


def _columns(catalogue: Catalogue, entry: Entry) -> list[str]:
    try:
        return [field.name for field in catalogue.fields(entry.name) if not field.hidden]
    except apsw.SQLError:  # A broken view, or a missing module.
        return []


def _joined(catalogue: Catalogue, tokens: list[str]) -> Iterator[tuple[str, str]]:
    """The authorizer hears nothing of the columns of USING and NATURAL joins, nor of a table that has only those."""
    if "using" not in tokens and "natural" not in tokens:
        return
    tables = {catalogue.relations[token] for token in tokens if token in catalogue.relations}
    fields = [(table.name, column) for table in tables for column in _columns(catalogue, table)]
    shared: set[str] = set()
    for i, token in enumerate(tokens):
        if tokens[i : i + 2] == ["using", "("] and ")" in tokens[i:]:
            shared.update(tokens[i + 2 : tokens.index(")", i)])
        elif token == "natural":
            names = [column.lower() for _, column in fields]
            shared.update(name for name in names if names.count(name) > 1)
    for table, column in fields:
        if column.lower() in shared:
            yield from _known(catalogue, table, column)
