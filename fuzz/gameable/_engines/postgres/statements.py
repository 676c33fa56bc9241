"""Runs the user's SQL on an open connection: the statements of a mutation or a seed, and the query of a probe."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import psycopg
from psycopg.postgres import types
from psycopg.pq import TransactionStatus
from psycopg.pq.abc import PGresult

from gameable._engines.base import Cell, Query, Refusal, Row, Rows, Trouble, to_cell
from gameable._engines.postgres.address import Connection
from gameable._engines.postgres.failures import classify, classify_on_copy, message
from gameable._engines.postgres.guard import controls_transaction, vet_change, vet_probe
from gameable._engines.postgres.session import SessionLimits, pin_clock, reads_real_clock
from gameable._engines.postgres.state import Sequences
from gameable._engines.sandbox import LEFT_OPEN
from hypothesis_ddl.dialects.postgres.scripts import ScriptStep, read_script, tokenize
from hypothesis_ddl.sql import Cursor

_NEEDS_COMMITS = ("25001", "2D000", "55P04", "55006")
"""Not in a transaction block; COMMIT in a block; a new enum value; DDL on a table with deferred checks pending."""


@dataclass(frozen=True)
class ScriptFailure:
    line: int
    reply: Refusal | Trouble
    needs_commits: bool = False
    """Whether it failed only because all of its statements shared one transaction."""


def vet_script(sql: str) -> Sequence[ScriptStep] | ScriptFailure:
    """Split a script into steps, and refuse all of it if any step must not run."""
    steps = []
    for step in read_script(sql):
        if refusal := vet_change(step.statement):
            return ScriptFailure(step.line, refusal)
        steps.append(step if step.data is None else replace(step, data=list(step.data)))
    return steps


def execute(connection: Connection, step: ScriptStep, limits: SessionLimits) -> int:
    """Run one step, and count the rows that it reports."""
    with connection.cursor() as cursor:
        if step.data is not None:
            with cursor.copy(step.statement.text.encode()) as copy:
                for line in step.data:
                    copy.write(line.encode(errors="surrogateescape"))
        elif not step.statement.at("copy") or not step.statement.has("to stdout"):
            # `binary` selects the extended protocol, in which the server refuses a statement that we did not see.
            cursor.execute(pin_clock(connection, step.statement, limits.moment).encode(errors="replace"), binary=True)
        return max(cursor.rowcount, 0)


def apply(
    connection: Connection, steps: Sequence[ScriptStep], limits: SessionLimits, last: str | None
) -> int | ScriptFailure:
    """Run the steps and then the statement `last`, which checks deferred constraints. Return the rows written."""
    rows, line = 0, 1
    try:
        for step in steps:
            line = step.line
            connection.execute(limits.timeouts_sql().encode())
            rows += execute(connection, step, limits)
        if last:
            connection.execute(last.encode())
    except psycopg.Error as error:
        limits.seconds()
        return ScriptFailure(line, classify_on_copy(error), error.sqlstate in _NEEDS_COMMITS)
    return rows


def commit(
    connection: Connection, steps: Sequence[ScriptStep], limits: SessionLimits, sequences: Sequences
) -> ScriptFailure | None:
    """Commit the steps as one transaction where they allow it, else statement by statement as psql would.

    The second try starts from the same `sequences` as the first.
    """
    if not any(controls_transaction(step.statement) for step in steps):
        connection.execute("BEGIN")
        outcome = apply(connection, steps, limits, "COMMIT")
        if not (isinstance(outcome, ScriptFailure) and outcome.needs_commits):
            return outcome if isinstance(outcome, ScriptFailure) else None
        connection.execute("ROLLBACK")
        sequences.restore(connection)
    outcome = apply(connection, steps, limits, None)
    if isinstance(outcome, ScriptFailure):
        return outcome
    if connection.info.transaction_status is not TransactionStatus.IDLE:
        return ScriptFailure(steps[-1].line, LEFT_OPEN)
    return None


_READERS: dict[int, Callable[[str], Cell | Decimal]] = {
    **{types[name].oid: int for name in ("int2", "int4", "int8", "oid")},
    **{types[name].oid: float for name in ("float4", "float8")},
    types["numeric"].oid: Decimal,
    types["bool"].oid: lambda text: text == "t",
    types["bytea"].oid: lambda text: bytes.fromhex(text[2:]),
}
_UNORDERED_STEP = re.compile(r"(Parallel )?(Seq Scan|Bitmap|Hash|Nested Loop|Limit|Materialize|Subquery Scan|Gather$)")
_UNPINNED = (
    "--now cannot set the clock that this query reads through a view or a function. "
    "Leave out --now, or compare with now() in the probe itself."
)


def run_probe(connection: Connection, query: Query, limits: SessionLimits) -> Rows | Refusal | Trouble:
    """Run a probe's query in a read-only savepoint, and leave the open transaction as it was."""
    statement = vet_probe(query.sql)
    if isinstance(statement, Refusal):
        return statement
    timeouts = limits.timeouts_sql("SET LOCAL")
    try:
        connection.execute(f"SAVEPOINT gameable_probe; SET LOCAL transaction_read_only = on; {timeouts}".encode())
        try:
            return _fetch(connection, statement, query, limits)
        finally:
            if not connection.broken:
                connection.execute("ROLLBACK TO gameable_probe; RELEASE gameable_probe")
    except psycopg.Error as error:
        limits.seconds()
        # The server is not set up for this query, or is a standby. Only an unfilled materialized view is about data.
        unready = error.sqlstate == "55000" and error.diag.source_function != "ExecOpenScanRelation"
        return Trouble(message(error)) if unready else classify(error)


def _fetch(connection: Connection, statement: Cursor, query: Query, limits: SessionLimits) -> Rows | Trouble:
    """Run the query. `binary` selects the extended protocol, in which the server refuses a second statement."""
    sql, limit = pin_clock(connection, statement, limits.moment), query.limit
    if statement.at("show", "explain"):
        return Rows([tuple(map(str, row)) for row in connection.execute(sql.encode(), binary=True)][:limit])
    if limits.moment and reads_real_clock(connection, sql):
        return Trouble(_UNPINNED)
    backward = _without_order(connection, sql) if query.reverse else None
    if backward:
        sql, own = backward
        limit = min((count for count in (limit, own) if count is not None), default=None)
    scroll = "SCROLL" if backward else "NO SCROLL"
    connection.execute(f"DECLARE gameable_rows {scroll} CURSOR FOR {sql}".encode(), binary=True)
    if limit == 0:
        return Rows([])
    if backward:
        connection.execute("MOVE ALL gameable_rows")
    direction = "BACKWARD" if backward else "FORWARD"
    result = connection.execute(f"FETCH {direction} {limit or 'ALL'} gameable_rows".encode()).pgresult
    assert result is not None
    return Rows(_rows(result))


def _without_order(connection: Connection, sql: str) -> tuple[str, int | None] | None:
    """Split a query into the rest and its last LIMIT. None where its text or its plan fixes an order."""
    tokens = list(tokenize(sql))
    if any(token.key in ("order", "offset", "fetch") for token in tokens):
        return None
    plan = connection.execute(f"EXPLAIN (FORMAT YAML, COSTS OFF) {sql}".encode(), binary=True).fetchall()
    if not all(_UNORDERED_STEP.match(step) for step in re.findall(r'Node Type: "(.*)"', str(plan[0][0]))):
        return None
    if len(tokens) > 2 and tokens[-2].key == "limit" and sql[tokens[-1].start : tokens[-1].end].isdecimal():
        return sql[: tokens[-2].start], int(tokens[-1].value)
    return sql, None


def _rows(result: PGresult) -> list[Row]:
    types = list(enumerate(result.ftype(column) for column in range(result.nfields)))
    return [tuple(_cell(oid, result.get_value(row, column)) for column, oid in types) for row in range(result.ntuples)]


def _cell(oid: int, raw: bytes | None) -> Cell:
    """Read a value of the type with that oid from the text that the server sends. Unknown types stay text."""
    return None if raw is None else to_cell(_READERS.get(oid, str)(raw.decode(errors="replace")))
