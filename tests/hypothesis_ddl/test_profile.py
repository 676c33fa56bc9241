"""A column is what its rows say, whatever its declared type."""

from contextlib import closing

import pytest

from hypothesis_ddl.profile.facts import Derivation, Hints, Link, Role, Stamp, Unit
from tests.support.fuzzing import survey_of
from tests.support.schemas import connect


def profile(declaration, *values):
    rows = ", ".join(f"({value})" for value in values)
    with closing(connect(f"CREATE TABLE t ({declaration}); INSERT INTO t VALUES {rows}")) as db:
        (column,) = survey_of(db).profile.tables["t"].columns.values()
    return column


@pytest.mark.parametrize(
    ("declaration", "values", "stamp"),
    [
        ("x", ["'2026-01-02 03:04:05'"], Stamp(Unit.ISO)),
        ("x TEXT", ["'2026-01-02'"], Stamp(Unit.ISO, "%Y-%m-%d")),
        ("x TEXT", ["'2026-01-02T03:04:05.678Z'"], Stamp(Unit.ISO, "%Y-%m-%dT%H:%M:%fZ")),
        ("x TEXT", ["'2026-01-02T03:04:05+02:00'"], Stamp(Unit.ISO, "%Y-%m-%dT%H:%M:%S+00:00")),
        ("createdAt INTEGER", [1_500_000_000], Stamp(Unit.SECONDS)),
        ("x INTEGER", ["unixepoch() * 1000"], Stamp(Unit.MILLIS)),
        ("x DATETIME", [2_460_000.5], Stamp(Unit.JULIAN)),
        ("bytes INTEGER", [500_000_000, 900_000_000], None),
        ("remote_id INTEGER", ["unixepoch()"], None),
        ("created_at TEXT", ["'soon'"], None),
    ],
)
def test_timestamps_are_known_by_their_values(declaration, values, stamp):
    assert profile(declaration, *values).stamp == stamp


@pytest.mark.parametrize(
    ("declaration", "values", "role"),
    [
        ("x TEXT", ["'a'", "'b'", "'a'", "'b'"], Role.CHOICE),
        ("status TEXT", ["'a'", "'b'"], Role.CHOICE),
        ("x TEXT", ["'a'", "'b'"], Role.TEXT),
        ("x TEXT", ["'{\"a\": 1}'", "'[1, 2]'"], Role.JSON),
        ("x TEXT", ["'[draft] notes'", "'[1] A source'"], Role.TEXT),
        ("x INTEGER", [0, 1, 1, 0], Role.FLAG),
        ("x", [3, 4.5], Role.NUMBER),
        ("OwnerId INTEGER", [3, 4], Role.KEY),
        ("embedding BLOB", ["zeroblob(16)", "x'0000803f0000803f0000803f0000803f'"], Role.VECTOR),
        ("photo BLOB", ["zeroblob(16)"], Role.OTHER),
    ],
)
def test_roles(declaration, values, role):
    assert profile(declaration, *values).role is role


def test_a_join_is_a_link_towards_the_unique_side():
    script = "CREATE TABLE a (code); CREATE TABLE b (a_code); INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (1), (1), (9)"
    with closing(connect(script)) as db:
        found = survey_of(db, Hints(joins=((("a", "code"), ("b", "a_code")),))).profile
    assert found.links == (Link("b", ("a_code",), "a", ("code",), orphans=1),)
    assert found.tables["b"].columns["a_code"].role is Role.LINK


def test_vectors_belong_to_the_table_that_holds_their_keys():
    script = """
    CREATE TABLE people (id TEXT PRIMARY KEY); CREATE TABLE notes (id TEXT PRIMARY KEY);
    CREATE VIRTUAL TABLE v USING vec0 (owner TEXT PRIMARY KEY, e float[1]);
    INSERT INTO people VALUES ('p'); INSERT INTO notes VALUES ('n'); INSERT INTO v VALUES ('n', '[1]');
    """
    with closing(connect(script)) as db:
        assert survey_of(db).profile.derivations == (Derivation("v", "notes"),)


def test_a_refused_query_does_not_count_as_zero():
    with closing(connect("")) as db:
        db.create_scalar_function("app_fn", abs, deterministic=True)
        db.execute("CREATE TABLE t (a INTEGER, b INTEGER AS (app_fn(a))); INSERT INTO t VALUES (1), (2), (3)")
        db.create_scalar_function("app_fn", None)
        table = survey_of(db).profile.tables["t"]
    assert table.unmeasured == ("b",)
    assert table.columns["b"].filled == 3
    assert not table.columns["b"].unique
