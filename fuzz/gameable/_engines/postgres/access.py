"""What some SQL reads or writes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

import psycopg

from gameable._engines.base import Access, Refusal
from gameable._engines.postgres.address import Connection
from gameable._engines.postgres.catalogue import OWN_FUNCTIONS, RELATIONS, definitions, strings
from gameable._engines.postgres.guard import vet_probe
from hypothesis_ddl.dialects.postgres.scripts import names, row_writes, split
from hypothesis_ddl.dialects.postgres.syntax import identifier, model_name
from hypothesis_ddl.sql import Cursor, Unreadable

_DESCRIBES = re.compile(r"(to_)?reg(class|type|proc\w*|namespace)|pg_get_\w+|has_\w+_privilege|(col|obj)_description")
_AUDITS = frozenset(("bt_index_check", "bt_index_parent_check", "verify_heapam"))
_RULE = "SELECT oid, ev_action::text FROM pg_rewrite WHERE ev_class = %s AND ev_type = '1'"
_USED = """
    SELECT refobjid, attname FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
    WHERE classid = 'pg_rewrite'::regclass AND objid = %s AND refclassid = 'pg_class'::regclass AND attnum > 0
"""
_RELATIONS = f"""
    SELECT oid, nspname, relname, relkind, ARRAY(
        SELECT attname::text FROM pg_attribute WHERE attrelid = oid AND attnum > 0 AND NOT attisdropped)
    FROM ({RELATIONS}) r WHERE relkind <> 'S'
"""
# An index stands for its table, and a sequence for the table that owns it.
_OWNER = f"""
    SELECT nspname, relname FROM ({RELATIONS}) r, to_regclass(%s) named
    WHERE relkind <> 'S' AND oid IN (named, (SELECT indrelid FROM pg_index WHERE indexrelid = named), (
        SELECT refobjid FROM pg_depend JOIN pg_sequence ON seqrelid = objid
        WHERE classid = 'pg_class'::regclass AND objid = named AND deptype IN ('a', 'i')))
"""
_KINDS = ("table", "view", "materialized view", "index", "sequence")
_FIRST_USER_OID = 16384


def reads(connection: Connection, query: str) -> Access:
    """What a query reads. The server resolves it as a temporary view, which the caller's rollback removes."""
    statement = vet_probe(query)
    if isinstance(statement, Refusal) or statement.at("show"):
        return Access(unbreakable=not isinstance(statement, Refusal))
    explained = bool(statement.take("explain"))
    if explained:
        statement.until("select", "with", "values", "table", "( select", "( with")
    try:
        connection.execute(
            f"CREATE TEMP VIEW gameable_reads AS SELECT FROM ({statement.rest().text}) q".encode(), binary=True
        )
    except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError):
        return Access()
    relations = {row[0]: row[1:] for row in connection.execute(_RELATIONS.encode())}
    named = {oid: model_name(str(schema), str(name)) for oid, (schema, name, *_) in relations.items()}
    views = [connection.execute("SELECT 'pg_temp.gameable_reads'::regclass::oid").fetchall()[0][0]]
    sequences = connection.execute("SELECT seqrelid, seqrelid::regclass::text FROM pg_sequence").fetchall()
    counters: set[str] = set()
    columns: set[tuple[object, object]] = set()
    text, catalogue = query, explained
    for view in views:
        ((rule, tree),) = connection.execute(_RULE, [view])
        # pg_depend leaves out the system's tables, and cannot tell a table that is read from one that is only named.
        read = {int(oid) for oid in re.findall(r":relid (\d+)", str(tree))} - {view, 0}
        catalogue = catalogue or any(oid < _FIRST_USER_OID for oid in read)
        counters |= {str(ref) for oid, ref in sequences if oid in read}
        used = {(oid, column) for oid, column in connection.execute(_USED, [rule]) if oid in read}
        columns |= used | {(oid, "") for oid in read.difference(oid for oid, _ in used)}
        views += [oid for oid in sorted(read) if oid in relations and relations[oid][2] == "v" and oid not in views]
        text += f"\n{connection.execute('SELECT pg_get_viewdef(%s::oid)', [view]).fetchall()[0][0]}"
    words, inner = names(text), set[str]().union(*map(names, definitions(connection, OWN_FUNCTIONS, text)))
    for oid, (_, name, _, attributes) in relations.items():
        if name in inner and isinstance(attributes, list):
            columns |= {(oid, column) for column in inner.intersection(attributes) or ("",)}
    return Access(
        frozenset((named[oid], str(column)) for oid, column in columns if oid in named),
        catalogue=catalogue or bool(counters) or any(_DESCRIBES.fullmatch(word) for word in words | inner),
        unbreakable=not _AUDITS.isdisjoint(words),
        sequences=frozenset(counters),
    )


def writes(connection: Connection, sql: str) -> Access:
    columns = set()
    for path, column in {target for statement in split(sql) for target in _written(statement)}:
        for schema, name in connection.execute(_OWNER.encode(), [".".join(map(identifier, path[-2:]))]):
            columns.add((model_name(str(schema), str(name)), column))
    return Access(frozenset(columns))


def _written(statement: Cursor) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each object that a statement changes, with a column where it changes only that."""
    with suppress(Unreadable):
        if statement.at("do"):
            for body in strings(statement.text):
                for inner in split(body):
                    inner.take("begin")
                    yield from _written(inner.rest())
        elif verb := statement.take("alter", "drop", "refresh"):
            yield from _altered(statement, verb)
        elif not statement.at("create", "grant", "revoke"):
            for verb, path, columns in row_writes(statement.text):
                yield from ((path, column) for column in (columns if verb == "UPDATE" and columns else ("",)))


def _altered(statement: Cursor, verb: str) -> Iterator[tuple[tuple[str, ...], str]]:
    if statement.take("trigger", "policy", "rule"):
        statement.find("on")
        yield statement.path(), ""
    elif statement.take(*_KINDS):
        for noise in ("concurrently", "if exists", "only"):
            statement.take(noise)
        if verb == "drop":
            yield from ((item.path(), "") for item in statement.items())
        else:
            path = statement.path()
            for action in list(statement.items()) or [statement]:
                about_column = not action.at("drop constraint", "alter constraint", "rename to", "rename constraint")
                if about_column and action.take("drop", "alter", "rename"):
                    action.take("column")
                    action.take("if exists")
                    yield path, action.name()
                else:
                    yield path, ""
