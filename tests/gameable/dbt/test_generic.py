"""The generic tests that `harden` copies into a project: one NaN neither blinds them nor turns them red."""

from pathlib import Path

import duckdb
import pytest

from gameable._dbt.cures import NewTest
from gameable._dbt.pipeline import DbtNode, NodeKind

MODEL, PARENT = (DbtNode(name, name, NodeKind.TABLE, Path(), relation=name) for name in ("model", "parent"))
ROWS = "SELECT i AS k, CASE WHEN i % 4 = 0 THEN 'NaN'::double ELSE 10 + i % 7 END AS n FROM range(400) AS t(i)"


@pytest.mark.parametrize(
    "test",
    [
        NewTest(MODEL, "matches_total", "n", {"field": "n"}, PARENT),
        NewTest(MODEL, "matches_groups", "n", {"key": "k", "per": "k", "aggregate": "sum(n)"}, PARENT),
        NewTest(MODEL, "stays_in_scale", "n"),
    ],
    ids=lambda test: test.generic,
)
@pytest.mark.parametrize(("change", "fails"), [("n", False), ("n * 100", True)])
def test_a_generic_test_sees_past_nan(test, change, fails):
    with duckdb.connect() as db:
        db.execute(f"CREATE TABLE parent AS {ROWS}; CREATE TABLE model AS FROM parent")
        db.execute(f"UPDATE model SET n = {change} WHERE k > 370")
        assert db.execute(test.as_test().query).fetchone()[0] is fails


def test_a_value_that_has_become_nan_does_not_match_its_group():
    test = NewTest(MODEL, "matches_groups", "n", {"key": "k", "per": "k", "aggregate": "sum(n)"}, PARENT)
    with duckdb.connect() as db:
        db.execute(f"CREATE TABLE parent AS {ROWS}; CREATE TABLE model AS FROM parent")
        db.execute("UPDATE model SET n = 'NaN' WHERE k = 1")
        assert db.execute(test.as_test().query).fetchone()[0] is True


@pytest.mark.parametrize(("type", "fails"), [("decimal(9,2)", False), ("integer", True)])
def test_a_type_is_checked_even_without_rows(type, fails):
    test = NewTest(MODEL, "has_type", "n", {"type": "decimal(9,2)"})
    with duckdb.connect() as db:
        db.execute(f"CREATE TABLE model (n {type})")
        assert db.execute(test.as_test().query).fetchone()[0] is fails


def test_a_long_name_is_cut_to_63_bytes_and_stays_its_own():
    long = DbtNode("m", "größe_" * 12, NodeKind.TABLE, Path())
    names = {NewTest(long, "stays_in_scale", column).name for column in ("a", "b")}
    assert [len(name.encode()) <= 63 for name in names] == [True, True]
