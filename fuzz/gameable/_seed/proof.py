"""Asks the sandbox what some SQL leaves behind."""

from __future__ import annotations

from collections.abc import Sequence

from gameable._engines.base import Mutant, Obstacle, Query, Refusal, Row, Rows, Sandbox, Trouble
from gameable._model.errors import CouldNotVerify
from gameable._seed.plan import ParentLink, SeedPlan
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.facts import Link
from hypothesis_ddl.profile.relations import orphan_count, refs
from hypothesis_ddl.schema.model import Schema, Table

Expected = Sequence[tuple[Table, int]]
"""Tables, each with the fewest rows that it must have."""


def empty_tables(sandbox: Sandbox, schema: Schema, tables: Sequence[Table], sql: str = "") -> list[str]:
    found = _answers(sandbox, sql, [f"SELECT 1 FROM {_holder(schema, table)} LIMIT 1" for table in tables])
    return [table.name for table, rows in zip(tables, found, strict=True) if not rows]


def parent_keys(sandbox: Sandbox, parent: Table, link: ParentLink, sql: str, limit: int) -> Sequence[Row]:
    columns = refs(parent, link.parent_columns)
    known = " AND ".join(f"{column} IS NOT NULL" for column in (columns[:1] if link.mirror else columns))
    order = ", ".join(parent.row_key if link.mirror and parent.row_key else columns)
    query = f"SELECT {', '.join(columns)} FROM {parent.ref} WHERE {known} ORDER BY {order}"
    return _answers(sandbox, sql, [query if link.mirror else f"{query} LIMIT {limit}"])[0]


def objection(sandbox: Sandbox, plan: SeedPlan, sql: str, expected: Expected, *, fresh: bool = False) -> Refusal | None:
    """Why the SQL is not sound: it is refused, rows are missing afterwards, or a foreign key has orphans."""
    schema = plan.schema
    tests: dict[str, Refusal] = {}
    for table, rows in expected:
        tests[f"SELECT {rows} - count(*) FROM {_holder(schema, table)}"] = rows_skipped(table)
        for link in plan.links[table.name]:
            if link.declared and schema.table(link.parent) and len(link.columns) == len(link.parent_columns):
                key = Link(table.name, link.columns, link.parent, link.parent_columns)
                reason = f"FOREIGN KEY ({', '.join(link.columns)}) finds no row in {link.parent}"
                tests[orphan_count(schema, key)] = Refusal(reason, Obstacle.FOREIGN_KEY)
    outcome = sandbox.attempt(sql, [Query(query) for query in tests], fresh=fresh)
    if isinstance(outcome, Refusal):
        return outcome
    for refusal, reply in zip(tests.values(), _applied(outcome).replies, strict=True):
        if isinstance(reply, Refusal):
            return reply
        if int(_rows(reply)[0][0] or 0) > 0:
            return refusal
    return None


def rows_skipped(table: Table) -> Refusal:
    return Refusal(f"{table.name} skips rows without an error")


def _holder(schema: Schema, table: Table) -> str:
    """Where to count a table's rows. A search table may show its source's rows even while it has indexed none."""
    search = dialect_named(schema.dialect).text_search
    return search.entries(table) if search and table.content else table.ref


def _answers(sandbox: Sandbox, sql: str, queries: Sequence[str]) -> list[Sequence[Row]]:
    questions = [Query(query) for query in queries]
    replies = _applied(sandbox.attempt(sql, questions)).replies if sql else sandbox.ask(questions)
    return [() if isinstance(reply, Refusal) else _rows(reply) for reply in replies]


def _applied(outcome: Mutant | Refusal | Trouble) -> Mutant:
    if not isinstance(outcome, Mutant):
        raise CouldNotVerify(f"could not try the seed: {outcome.reason}")
    return outcome


def _rows(reply: object) -> Sequence[Row]:
    if isinstance(reply, Trouble):
        raise CouldNotVerify(f"could not read the baseline: {reply.reason}")
    assert isinstance(reply, Rows)
    return reply.rows
