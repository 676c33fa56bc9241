"""Refuses SQL that would write from a probe or reach outside the sandbox, judging by its tokens.

This is the first of two defences. The second is the server's: a read-only transaction for a probe, and an unprivileged
role for a mutation or a seed. That also stops SQL which is put together as it runs.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from gameable._engines.base import Refusal
from gameable._engines.sandbox import forbidden
from hypothesis_ddl.dialects.postgres.scripts import read, split
from hypothesis_ddl.sql import Cursor, TokenKind

_READS = ("select", "with", "values", "table", "(", "show", "explain")

OUTSIDE_FUNCTIONS = (
    r"dblink(_\w+)?|lo_(export|import)|http(_(get|post|put|patch|delete|head))?|pg_background_\w+"
    r"|pg_file_(write|rename|unlink|sync)|pg_read_(binary_)?file"
)
_OUTSIDE = re.compile(
    OUTSIDE_FUNCTIONS + r"|pg_(terminate|cancel)_backend|pg_(reload_conf|rotate_logfile|switch_wal|promote)"
    r"|pg_(create|drop|copy)_\w*(slot|point)|pg_replication_(slot|origin)_(advance|create|drop)"
    r"|pg_logical_(emit_message|slot_get_\w+)|pg_stat_\w*reset\w*|pg_(start|stop)_backup|pg_backup_(start|stop)"
    r"|pg_wal_replay_(pause|resume)"
)
# A read-only transaction lets these through.
_WRITES_ANYWAY = re.compile(
    r"lo_(creat|create|from_bytea|put|unlink|truncate\w*)|lowrite|pg_(try_)?advisory_\w+|heap_force_\w+"
    r"|brin_(de)?summarize_\w+|gin_clean_pending_list|pg_truncate_visibility_map|pg_(restore|clear)_\w+_stats"
)
_RUNS_TEXT = re.compile(r"query_to_xml\w*|ts_stat|ts_rewrite|crosstab\d?")
_SHARED = ("database", "role", "user", "group", "tablespace", "subscription", "server", "foreign data wrapper")
SERVER_WIDE = (
    *(f"{verb} {kind}" for verb in ("create", "alter", "drop") for kind in _SHARED),
    *("alter system", "reassign owned", "drop owned", "prepare transaction", "commit prepared", "rollback prepared"),
)
_CHANGES_SERVER = (
    *(f"{verb} {kind}" for verb in ("alter", "drop") for kind in ("database", "role", "user", "group", "tablespace")),
    *("create database", "create subscription", "alter system", "reassign owned", "drop owned"),
)
_IDENTITY = ("set role", "set session role", "set local role", "reset role", "discard all", "import foreign schema")
_BLOCK_OPENERS = ("begin", "then", "else", "loop")

_ENDS_TRANSACTION = ("begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release")
_OUTLIVES_ROLLBACK = ("vacuum", "analyze", "analyse", "cluster", "prepare", "discard", "declare", "reset", "call")
_SESSION_WORDS = frozenset(("temp", "temporary", "pg_temp", "set_config", "concurrently"))
_HARMLESS_SETTINGS = ("set constraints", "set session_replication_role", "set local session_replication_role")
_STORAGE_FACTS = re.compile(r"reltuples|relpages|relhas\w+|pg_(\w+_)?(relation|table|indexes|database)_size", re.I)


def vet_probe(sql: str) -> Cursor | Refusal:
    """The one statement of a probe, or a refusal where it could do more than read."""
    statements = list(split(sql))
    if len(statements) != 1:
        return forbidden(f"a probe is one statement, and this has {len(statements)}")
    if "\0" in sql or not statements[0].at(*_READS):
        return forbidden("a probe can only read: it starts with SELECT, WITH, VALUES, TABLE, SHOW or EXPLAIN")
    statement = statements[0]
    if statement.at("explain") and statement.has("create", "into", "refresh", "execute"):
        return forbidden("a probe can only read: it may explain a query, and no other statement")
    for name in _calls(statement):
        if _OUTSIDE.fullmatch(name) or _WRITES_ANYWAY.fullmatch(name):
            return forbidden(f"a probe can only read its own database, so it cannot call {name}()")
    return statement


def vet_change(statement: Cursor) -> Refusal | None:
    """A refusal for a statement of a mutation or a seed that must not run, else None."""
    if statement.is_command:
        return forbidden(f"{statement.text.split()[0]} is a command of psql, not SQL")
    if "\0" in statement.text:
        return forbidden("the SQL holds a NUL character")
    for part in _parts(statement):
        if what := _outside_action(part):
            return forbidden(f"{what} would reach outside the throwaway database")
    return None


def _outside_action(statement: Cursor) -> str:
    """The words for what the statement would do outside its database. Empty where it stays inside."""
    if phrase := statement.at(*SERVER_WIDE, *_IDENTITY):
        return phrase.upper()
    if statement.at("set", "reset") and statement.has("authorization", "session_authorization"):
        return "SET SESSION AUTHORIZATION"
    if statement.at("copy") and not statement.has("from stdin"):
        return "COPY with a file or a program"
    if statement.at("grant", "revoke", "comment", "security") and (
        statement.has("on database", "on tablespace", "on parameter", "on role") or not statement.has("on")
    ):
        return "a change to the server's roles or databases"
    return next((f"{name}()" for name in _calls(statement) if _OUTSIDE.fullmatch(name)), "")


def harm_to_server(script: str, database: str) -> str:
    """The words for what a program's SQL would change on its server outside that database. Empty for nothing.

    It may add roles, as migrations do, but neither change nor drop what was there before.
    """
    for statement in split(script):
        for part in _parts(statement):
            phrase = part.at(*_CHANGES_SERVER)
            is_about_own = part.at("alter database") and part.peek(2).value == database
            if phrase and not is_about_own:
                return phrase.upper()
            if part.at("copy") and part.has("to", "program") and not part.has("to stdout", "from stdin"):
                return "COPY to a file or with a program"
            # A function's own definition, as an extension's script has it, calls nothing.
            if not part.at("create", "grant", "revoke", "comment", "drop", "alter"):
                for name in filter(_OUTSIDE.fullmatch, _calls(part)):
                    return f"{name}()"
    return ""


def _parts(statement: Cursor) -> Iterator[Cursor]:
    """The statement, and those in the body of a block or a function, or in a string that the body executes."""
    yield statement
    has_body = statement.at("do") or (statement.at("create") and statement.has("function", "procedure"))
    keys = [token.key for token in statement.tokens]
    for index, token in enumerate(statement.tokens):
        executed = keys[index - 1 : index] == ["execute"] or keys[index - 3 : index] == ["execute", "format", "("]
        if token.kind is TokenKind.STRING and (has_body or executed):
            for inner in split(token.value):
                yield from _parts(inner)
                while inner.find(*_BLOCK_OPENERS):
                    yield inner.rest()


def _calls(statement: Cursor) -> Iterator[str]:
    """The names of the functions that a statement calls, also in strings that one of them runs as SQL."""
    tokens = statement.tokens
    for token, following in pairwise(tokens):
        if following.key == "(" and token.is_name:
            yield token.value
            if _RUNS_TEXT.fullmatch(token.value):
                for text in (other.value for other in tokens if other.kind is TokenKind.STRING):
                    yield from _calls(read(text))


def controls_transaction(statement: Cursor) -> bool:
    return bool(statement.at(*_ENDS_TRANSACTION))


def needs_copy(statement: Cursor) -> bool:
    """Whether a rollback would not undo the statement, or would show the probes what no other client sees."""
    if statement.at("set"):
        return not statement.at(*_HARMLESS_SETTINGS)
    return (
        controls_transaction(statement)
        or bool(statement.at(*_OUTLIVES_ROLLBACK))
        or bool(statement.at("alter type") and statement.has("add value"))
        or bool(statement.at("do") and any(part.at("set") for part in _parts(statement)))
        or any(token.key in _SESSION_WORDS for part in _parts(statement) for token in part.tokens)
    )


def reads_storage(query: str) -> bool:
    """Whether a query reads sizes or estimates, which earlier mutants change although they are rolled back."""
    return _STORAGE_FACTS.search(query) is not None
