"""Running the statements of a mutation or a seed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import psycopg
from psycopg.pq import TransactionStatus

from gameable._engines.base import Refusal, Trouble
from gameable._engines.postgres.address import Connection
from gameable._engines.postgres.failures import judge
from gameable._engines.postgres.guard import controls_transaction, vet_change
from gameable._engines.postgres.now import pinned
from gameable._engines.postgres.session import Terms
from gameable._engines.postgres.state import Sequences
from hypothesis_ddl.dialects.postgres.scripts import ScriptStep, read_script

_NEEDS_COMMITS = ("25001", "2D000", "55P04", "55006")
"""Not in a transaction block; COMMIT in a block; a new enum value; DDL on a table with deferred checks pending."""


@dataclass(frozen=True)
class Failed:
    line: int
    reply: Refusal | Trouble
    needs_commits: bool = False
    """It failed only because all of its statements shared one transaction."""


def vetted(sql: str) -> Sequence[ScriptStep] | Failed:
    """Every step is vetted before the first runs."""
    steps = []
    for step in read_script(sql):
        if refusal := vet_change(step.statement):
            return Failed(step.line, refusal)
        steps.append(step if step.data is None else replace(step, data=list(step.data)))
    return steps


def execute(connection: Connection, step: ScriptStep, terms: Terms) -> int:
    """Run one step, and count the rows that it reports."""
    with connection.cursor() as cursor:
        if step.data is not None:
            with cursor.copy(step.statement.text.encode()) as copy:
                for line in step.data:
                    copy.write(line.encode(errors="surrogateescape"))
        elif not step.statement.at("copy") or not step.statement.has("to stdout"):
            # `binary` selects the extended protocol, in which the server refuses a statement that we did not see.
            cursor.execute(pinned(step.statement, terms.moment).encode(errors="replace"), binary=True)
        return max(cursor.rowcount, 0)


def apply(connection: Connection, steps: Sequence[ScriptStep], terms: Terms, last: str | None) -> int | Failed:
    """Run the steps and then `last`, at which deferred constraints are checked."""
    rows, line = 0, 1
    try:
        for step in steps:
            line = step.line
            connection.execute(terms.limits().encode())
            rows += execute(connection, step, terms)
        if last:
            connection.execute(last.encode())
    except psycopg.Error as error:
        terms.seconds()
        return Failed(line, judge(error), error.sqlstate in _NEEDS_COMMITS)
    return rows


def commit(connection: Connection, steps: Sequence[ScriptStep], terms: Terms, sequences: Sequences) -> Failed | None:
    """As one transaction where the script allows it, else statement by statement, as psql would.

    The second try starts from the same `sequences` as the first.
    """
    if not any(controls_transaction(step.statement) for step in steps):
        connection.execute("BEGIN")
        outcome = apply(connection, steps, terms, "COMMIT")
        if not (isinstance(outcome, Failed) and outcome.needs_commits):
            return outcome if isinstance(outcome, Failed) else None
        connection.execute("ROLLBACK")
        sequences.restore(connection)
    outcome = apply(connection, steps, terms, None)
    if isinstance(outcome, Failed):
        return outcome
    if connection.info.transaction_status is not TransactionStatus.IDLE:
        return Failed(steps[-1].line, Refusal("it leaves a transaction open, so a client would lose it. Add COMMIT."))
    return None
