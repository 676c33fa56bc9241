"""What each dialect reads from a column's type and default."""

import pytest

from hypothesis_ddl import parse_schema
from hypothesis_ddl.dialects.base import dialect_named


@pytest.mark.parametrize(
    ("dialect", "declared", "now", "utc"),
    [
        ("sqlite", "text", False, False),
        ("sqlite", "timestamp with time zone", False, False),
        ("sqlite", "text DEFAULT CURRENT_TIMESTAMP", True, True),
        ("sqlite", "integer DEFAULT (unixepoch())", True, True),
        ("sqlite", "text DEFAULT (datetime('now', 'localtime'))", True, False),
        ("sqlite", "text DEFAULT (DATETIME('NOW', 'LOCALTIME'))", True, False),
        ("sqlite", "text DEFAULT (datetime('now', '+1 day'))", False, False),
        ("postgresql", "timestamp", False, False),
        ("postgresql", "timestamptz", False, True),
        ("postgresql", "timestamp(3) with time zone", False, True),
        ("postgresql", "timestamp DEFAULT now()", True, True),
        ("duckdb", "timestamp", False, False),
        ("duckdb", "timestamptz", False, True),
        ("duckdb", "TIMESTAMP WITH TIME ZONE DEFAULT current_timestamp", True, True),
    ],
)
def test_a_declaration_tells_whether_a_column_gets_the_time_and_in_which_zone(dialect, declared, now, utc):
    (table,) = parse_schema(f"CREATE TABLE t (seen {declared});", dialect=dialect).tables
    engine, (column,) = dialect_named(dialect), table.columns
    assert (engine.defaults_to_now(column), engine.writes_utc(column)) == (now, utc)
