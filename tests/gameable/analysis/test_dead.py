"""A clause is called dead only if no row can meet it."""

from itertools import product

import apsw
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gameable._analysis import Lineage, dead_clauses
from gameable._model.specs import QueryProbe
from hypothesis_ddl.dialects.sqlite.parse import parse

TABLE = "CREATE TABLE t (a REAL, b REAL, s TEXT)"


def dead(query):
    return dead_clauses(QueryProbe(query, no_rows=True), Lineage(query, parse(TABLE)))


@pytest.mark.parametrize(
    ("rest", "sentence"),
    [
        ("WHERE a < 0 OR b <> b", "`b <> b` is never true"),
        ("WHERE s NOT IN ('x', NULL)", "`s NOT IN ('x', NULL)` is never true"),
        ("WHERE s = 'x' AND a > 0 AND s = 'y'", "`s = 'x'` and `s = 'y'` are never both true"),
        ("WHERE a IS NULL AND a < b", "`a IS NULL` and `a < b` are never both true"),
        ("WHERE NOT (a >= 0 OR a <= 9)", "`NOT (a >= 0 OR a <= 9)` is never true"),
        ("WHERE abs(a - b) < 0", "`abs(a - b) < 0` is never true"),
        ("GROUP BY s HAVING count(*) = 0", "`count(*) = 0` is never true"),
    ],
)
def test_a_dead_clause_is_quoted(rest, sentence):
    assert [each.sentence for each in dead(f"SELECT s FROM t {rest}")] == [sentence]


@pytest.mark.parametrize(
    "rest",
    [
        "WHERE 1 = 0 OR a < 0",
        "WHERE s = 'x' AND s = 'X'",
        "WHERE a > 1 AND a < 1.1",
        "WHERE random() < random()",
        "GROUP BY s HAVING count(a) = 0",
        "GROUP BY s HAVING count(*) FILTER (WHERE a > 0) = 0",
    ],
)
def test_a_clause_that_can_hold_is_not_dead(rest):
    assert dead(f"SELECT s FROM t {rest}") == []


OPERANDS = st.sampled_from(["a", "a", "b", "0", "1", "NULL", "abs(a)"])
TESTS = st.builds(
    str.format,
    st.sampled_from(
        ["{} < {}", "{} = {}", "{} <> {}", "NOT {} >= {}", "{} NOT IN (1, {})", "{} IS NULL", "{} BETWEEN {} AND 1"]
    ),
    OPERANDS,
    OPERANDS,
)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(TESTS, TESTS)
def test_the_engine_finds_no_row_for_a_dead_conjunction(one, other):
    query = f"SELECT s FROM t WHERE {one} AND {other}"
    db = apsw.Connection(":memory:")
    db.execute(TABLE)
    db.executemany("INSERT INTO t (a, b) VALUES (?, ?)", product([None, -2, -1, 0, 0.3, 0.6, 1, 2, 3], repeat=2))
    assert not (dead(query) and db.execute(query).fetchall())
