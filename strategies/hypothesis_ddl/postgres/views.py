"""A materialized view set against its own query."""

from __future__ import annotations

from hypothesis_ddl.model import View
from hypothesis_ddl.postgres.tokens import Cursor, tokenize


def query_of(view: View) -> str:
    cursor = Cursor(view.sql, list(tokenize(view.sql)))
    cursor.until("as")
    cursor.take("as")
    return cursor.until("with data", "with no data").text


def compared(view: View, operation: str) -> str:
    """The rows that a set operation leaves of the query's and the view's. Equal rows are numbered apart."""
    rows = f"SELECT ROW(due.*)::text AS c0 FROM ({query_of(view)}) AS due"
    rows += f" {operation} SELECT ROW(kept.*)::text FROM {view.ref} AS kept"
    return f"SELECT c0, row_number() OVER (PARTITION BY c0) AS c1 FROM ({rows}) AS compared"
