"""Reads which migrations a database has had, from the table in which their tool records that."""

from __future__ import annotations

from collections.abc import Sequence

from gameable._engines.base import Query, Rows, Sandbox
from gameable._engines.stage import Session
from gameable._files.migrations import SqlMigration
from gameable._rehearse.statements import own_name


def applied_files(database: Sandbox | Session, found: Sequence[SqlMigration]) -> list[str]:
    """The names of those that their tool would not run again. Empty where the database has no such records."""
    tool = found[-1].tool
    name, column = tool.history
    tables = [table for table in database.schema().tables if own_name(table.name) == name]
    versions = {row[0].lstrip("0") for table in tables for row in _rows(database, f"SELECT {column} FROM {table.ref}")}
    recorded = [each for each in found if each.version.lstrip("0") in versions]
    if recorded and not tool.runs_latecomers:
        recorded = list(found[: found.index(recorded[-1]) + 1])
    return [each.name for each in recorded]


def applied_by_alembic(database: Sandbox) -> list[str]:
    """Its table may have any name, so it is known by its one column."""
    tables = [table for table in database.schema().tables if [c.name for c in table.columns] == ["version_num"]]
    return [name for table in tables for (name,) in _rows(database, f"SELECT * FROM {table.ref}")]


def applied_by_django(database: Sandbox) -> list[str]:
    return [".".join(row) for row in _rows(database, "SELECT app, name FROM django_migrations")]


def _rows(database: Sandbox | Session, query: str) -> list[tuple[str, ...]]:
    (reply,) = database.ask([Query(query)])
    return [tuple(map(str, row)) for row in reply.rows] if isinstance(reply, Rows) else []
