"""SQL that compares a materialized view with what its query gives now."""

from __future__ import annotations

from hypothesis_ddl.dialects.postgres.scripts import names, read
from hypothesis_ddl.schema.model import View

_CLOCK = frozenset(("now", "age", "current_date", "current_timestamp", "localtimestamp"))


def is_current(view: View, tolerance: int) -> str | None:
    """A condition: most of its rows are what its query gives now. None if that query reads the clock."""
    if not _CLOCK.isdisjoint(names(view.sql)):
        return None
    due, kept = due_and_kept(view)
    return (
        f"(WITH _due AS ({due}), _kept AS ({kept}) SELECT 10000 * count(*) >= {10_000 - tolerance}"
        " * greatest((SELECT count(*) FROM _due), (SELECT count(*) FROM _kept))"
        " FROM (TABLE _due INTERSECT ALL TABLE _kept) AS same)"
    )


def _query_of(view: View) -> str:
    cursor = read(view.sql)
    cursor.until("as")
    cursor.take("as")
    return cursor.until("with data", "with no data").text


def due_and_kept(view: View) -> tuple[str, str]:
    """Queries for the rows that it should hold and for those that it does, as text. A later column is left out."""
    query = _query_of(view)
    cursor = read(query)
    cursor.until("select")
    # The server ends each item with its column's name.
    ends = [item.tokens[-1] for item in cursor.until("from", "union").items()]
    columns = ", ".join(query[end.start : end.end] for end in ends if end.is_name) or "kept.*"
    due = f"SELECT ROW(due.*)::text AS c0 FROM ({query}) AS due"
    return due, f"SELECT ROW({columns})::text FROM {view.ref} AS kept"
