"""Refuses SQL before it is sent to the host, by the local target's own rules.

The host's `sqlite3` has no authorizer, so each statement is compiled here first, on an empty database. That finds bad
syntax and forbidden actions. What depends on the schema is left to the host.
"""

from __future__ import annotations

import re
from contextlib import closing

import apsw

from gameable._engines.base import Refusal, Trouble
from gameable._engines.sandbox import forbidden
from gameable._engines.sqlite.authorizer import ONLY_READS, Authorizer, Policy
from gameable._engines.sqlite.failures import FAILURES, classify
from gameable._engines.sqlite.session import vet_probe, vet_statement
from hypothesis_ddl.dialects.sqlite.scripts import Statement, split, words

BAD_SYNTAX = re.compile(r'near ".*": syntax error|unrecognized token|incomplete input', re.DOTALL)
_KEY_CHECK = re.compile(r"pragma (?:main \. )?foreign_key_check(?: [(=] (\w+)(?: \))?)?", re.ASCII)


def screen_probe(sql: str) -> Statement | Refusal | Trouble:
    statement = vet_probe(sql)
    if not isinstance(statement, Statement):
        return statement
    if refusal := _compile(statement.sql, Policy.PROBE, statement.verb):
        return refusal
    # Of all that begins with WITH, only a SELECT can be a view.
    if statement.verb == "WITH" and _compile(f"CREATE VIEW v AS {statement.sql}", Policy.OWN, "CREATE"):
        return forbidden(ONLY_READS)
    # The one PRAGMA whose rows grow with the data: as a SELECT it can take a LIMIT.
    if statement.verb == "PRAGMA" and (check := _KEY_CHECK.fullmatch(" ".join(words(statement.sql)))):
        table = f"('{check[1]}')" if check[1] else ""
        return Statement(f"SELECT * FROM pragma_foreign_key_check{table}", "SELECT", 0)
    return statement


def screen_script(script: str) -> list[Statement] | Refusal:
    statements = list(split(script))
    for statement in statements:
        if refusal := vet_statement(statement):
            return refusal
        tokens = words(statement.sql)
        if statement.verb == "VACUUM" and "into" in tokens:
            return forbidden("VACUUM INTO would reach outside the sandbox")
        # The program's own virtual table, which writes files even in safe mode.
        if tokens[:2] == ["create", "virtual"] and "using zipfile" in " ".join(tokens):
            return forbidden("zipfile would reach outside the sandbox")
        if refusal := _compile(statement.sql, Policy.SCRIPT, statement.verb):
            return refusal
    return statements


def _compile(sql: str, mode: Policy, verb: str) -> Refusal | None:
    authorizer = Authorizer()
    authorizer.mode, authorizer.verb = mode, verb
    with closing(apsw.Connection(":memory:")) as db:
        db.authorizer = authorizer
        db.exec_trace = lambda *_: False  # Compile, and never run.
        db.limit(apsw.SQLITE_LIMIT_VARIABLE_NUMBER, 0)  # The host would take a parameter for NULL.
        try:
            db.execute(sql)
        except FAILURES as error:
            if authorizer.denied:
                return forbidden(str(authorizer.denied))
            if str(error).startswith(("too many SQL variables", "variable number must be")):
                return Refusal(classify(apsw.BindingsError()).reason)
            if isinstance(error, ValueError) or BAD_SYNTAX.match(str(error)):
                return Refusal(str(error))
    return None
