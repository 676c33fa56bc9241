"""A materialized view set against its own query."""

from __future__ import annotations

from hypothesis_ddl.dialects.postgres.scripts import read
from hypothesis_ddl.schema.model import View


def query_of(view: View) -> str:
    cursor = read(view.sql)
    cursor.until("as")
    cursor.take("as")
    return cursor.until("with data", "with no data").text


def due_and_kept(view: View) -> tuple[str, str]:
    """Queries for the rows that it should hold and for those that it does, as text. A later column is left out."""
    query = query_of(view)
    cursor = read(query)
    cursor.until("select")
    # The server ends each item with its column's name.
    ends = [item.tokens[-1] for item in cursor.until("from", "union").items()]
    columns = ", ".join(query[end.start : end.end] for end in ends if end.is_name) or "kept.*"
    due = f"SELECT ROW(due.*)::text AS c0 FROM ({query}) AS due"
    return due, f"SELECT ROW({columns})::text FROM {view.ref} AS kept"


def compared(view: View, operation: str) -> str:
    """The rows that a set operation leaves of the query's and the view's. Equal rows are numbered apart."""
    rows = f" {operation} ".join(due_and_kept(view))
    return f"SELECT c0, row_number() OVER (PARTITION BY c0) AS c1 FROM ({rows}) AS compared"
