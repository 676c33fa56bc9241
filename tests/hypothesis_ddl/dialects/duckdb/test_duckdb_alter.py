"""DuckDB rebuilds a table for most changes. Each schema fault must run, change the schema, and keep the rows."""

from contextlib import closing

import duckdb
import pytest

from hypothesis_ddl import parse_schema
from hypothesis_ddl.faults.fault import Step, render_or_empty
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.faults.sites import Survey
from hypothesis_ddl.profile.facts import Hints, Profile

DDL = """
CREATE TABLE shelves (id INTEGER PRIMARY KEY, code VARCHAR NOT NULL UNIQUE COLLATE nocase, place FLOAT[4]);
CREATE TABLE books (
    id INTEGER, shelf_id INTEGER CONSTRAINT stands REFERENCES shelves (id), "order" BIGINT DEFAULT 1,
    PRIMARY KEY (id), CHECK ("order" IS NOT NULL OR id IS NULL)
);
CREATE UNIQUE INDEX one_order ON books ("order", shelf_id);
CREATE TABLE notes (text VARCHAR NOT NULL, stars DOUBLE);
"""
ROWS = """
INSERT INTO shelves VALUES (1, 'a', [1, 2, 3, 4]), (2, 'b', [4, 3, 2, 1]);
INSERT INTO books VALUES (1, 1, 5), (2, 2, 7);
INSERT INTO notes VALUES ('x', 2.5), ('y', 4);
"""
DEFINITIONS = "SELECT sql FROM duckdb_tables() UNION ALL SELECT sql FROM duckdb_indexes() ORDER BY 1"
COUNTS = "SELECT count(*) FROM shelves UNION ALL SELECT count(*) FROM books UNION ALL SELECT count(*) FROM notes"
SCHEMA = parse_schema(DDL, dialect="duckdb")
SURVEY = Survey(SCHEMA, Profile({}), Hints())
NAMES = [
    *("dropped-index", "weakened-index", "dropped-column", "renamed-column", "retyped-column", "wrong-vector-width"),
    *("lost-default", "lost-collation", "lost-not-null", "lost-unique", "lost-foreign-key", "lost-check"),
    "loosened-check",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_schema_fault_changes_the_schema_and_keeps_every_row(name):
    faults = (fault for table in SCHEMA.tables for fault in OPERATORS[name].faults(SURVEY.site(table.name)))
    scripts = [sql for fault in faults if (sql := render_or_empty(SCHEMA, [Step.of(fault)]))]
    assert scripts
    with closing(duckdb.connect()) as db:
        for sql in scripts:
            db.execute(f"BEGIN; {DDL} {ROWS}")
            before = db.execute(DEFINITIONS).fetchall()
            db.execute(sql)
            assert db.execute(DEFINITIONS).fetchall() != before, sql
            assert db.execute(COUNTS).fetchall() == [(2,)] * 3, sql
            db.execute("ROLLBACK")
