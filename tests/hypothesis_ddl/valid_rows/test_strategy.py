import subprocess
import sys

import pytest
from hypothesis import HealthCheck, find, given, settings
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from hypothesis_ddl.dialects.sqlite.parse import parse
from hypothesis_ddl.valid_rows.strategy import row_strategy
from tests.support.checked import SATISFIABLE
from tests.support.schemas import connect, databases, statements

SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow])
WRAPPED = {"bit": "vec_bit(?)", "int8": "vec_int8(?)"}


def rows_of(inside, **options):
    schema = parse(f"CREATE TABLE t ({inside})")
    return row_strategy(schema, schema.tables[0], **options)


def insert_alone(table, row):
    db = connect(table.sql)
    columns = [table.column(name) for name in row]
    marks = [WRAPPED.get(column.vector and column.vector.element, "?") for column in columns]
    db.execute(
        f"INSERT INTO {table.ref} ({', '.join(c.ref for c in columns)}) VALUES ({', '.join(marks)})", [*row.values()]
    )
    assert db.total_changes() > 0


@pytest.mark.parametrize("inside", SATISFIABLE.values(), ids=SATISFIABLE)
def test_every_row_satisfies_the_checks(inside):
    schema, seen = parse(f"CREATE TABLE t ({inside})"), set()

    @settings(SEEDED, max_examples=30)
    @given(row_strategy(schema, schema.tables[0]))
    def accepted(row):
        insert_alone(schema.tables[0], row)
        seen.add(tuple(row.values()))

    accepted()
    assert len(seen) > 1


@settings(SEEDED, max_examples=60)
@given(databases(), st.data())
def test_every_row_of_a_generated_schema_is_accepted(script, data):
    schema = parse(";\n".join(statements(connect(script))))
    for table in schema.tables:
        insert_alone(table, data.draw(row_strategy(schema, table)))


def test_it_shrinks_to_the_plainest_row():
    inside = (
        "id INTEGER PRIMARY KEY, note TEXT, name TEXT NOT NULL, qty INT NOT NULL CHECK (qty > 2), at DATETIME NOT NULL,"
        " kind TEXT NOT NULL CHECK (kind IN ('zoo', 'ant')), doc JSON NOT NULL, twice AS (qty * 2)"
    )
    row = find(rows_of(inside), lambda row: True, settings=SEEDED)
    assert row == {"id": 0, "note": None, "name": "", "qty": 3, "at": "2000-01-01 00:00:00", "kind": "zoo", "doc": "[]"}


@settings(SEEDED, max_examples=60)
@given(rows_of("a VARCHAR(2) NOT NULL, b NUMERIC(3, 1) NOT NULL, c BIGINT NOT NULL, d TEXT NOT NULL"))
def test_declared_sizes_hold_though_sqlite_ignores_them(row):
    assert len(row["a"]) <= 2
    assert abs(row["b"]) <= 99.9
    assert round(row["b"], 1) == row["b"]
    assert -(2**63) <= row["c"] < 2**63
    assert b"\0" not in row["d"].encode()


@pytest.mark.parametrize(
    ("inside", "named"),
    [
        ("a TEXT, CONSTRAINT sounds CHECK (soundex(a) = 'A000')", r"CHECK sounds \(soundex\(a\) = 'A000'\) cannot be"),
        ("a TEXT, b AS (hex(a)) CHECK (b <> '')", r"CHECK \(b <> ''\) cannot be evaluated"),
        ("a INT NOT NULL CHECK (a > 5 AND a < 3)", r"no value of a .* CHECK \(a > 5 AND a < 3\)"),
        ("a BLOB NOT NULL CHECK (length(a) < 0)", r"no row .* CHECK \(length\(a\) < 0\)"),
        ("a INT NOT NULL, b INT NOT NULL, CHECK (a < b AND b < a)", r"no row .* CHECK \(a < b AND b < a\)"),
    ],
)
def test_a_check_that_cannot_be_held_is_named(inside, named):
    with pytest.raises(InvalidArgument, match=named):
        rows_of(inside)


@settings(SEEDED, max_examples=30)
@given(rows_of("a INT, b TEXT CHECK (soundex(b) > ''), c TEXT CHECK (c IN ('x', 'y')), d BLOB, e DATE", plain=True))
def test_plain_rows_are_small_never_null_and_ignore_unknown_checks(row):
    assert list(row) == ["a", "b", "c"]
    assert 0 <= row["a"] <= 100
    assert row["b"] in ("a", "b", "sample")
    assert row["c"] in ("x", "y")


def test_plain_rows_need_no_table_of_encodable_characters(tmp_path):
    program = (
        "from hypothesis import find, settings\n"
        "from hypothesis_ddl.dialects.sqlite.parse import parse\n"
        "from hypothesis_ddl.valid_rows.strategy import row_strategy\n"
        "schema = parse(\"CREATE TABLE t (a TEXT CHECK (a LIKE 'x%'), b TEXT)\")\n"
        "print(find(row_strategy(schema, schema.tables[0], plain=True), bool, settings=settings(database=None)))"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "{'a': 'xaaa', 'b': 'a'}\n"
    assert not list(tmp_path.rglob("codec-*"))
