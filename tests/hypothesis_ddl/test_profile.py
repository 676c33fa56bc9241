"""A column is what its rows say, whatever its declared type."""

from contextlib import closing

import pytest

from hypothesis_ddl.dialects.sqlite.parse import parse
from hypothesis_ddl.profile.clocks import UnusableClock
from hypothesis_ddl.profile.facts import Clock, Derivation, Hints, Link, Role, Stamp, Unit
from hypothesis_ddl.profile.profiler import Profiler
from hypothesis_ddl.profile.stamps import written_stamp
from tests.support.fuzzing import survey_of
from tests.support.schemas import connect, statements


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


@pytest.mark.parametrize(
    ("texts", "pattern"),
    [
        (["03/31/2026", "4/1/2026"], "%m/%d/%Y"),
        (["31.03.2026 23:59", "01.04.2026 00:10"], "%d.%m.%Y %H:%M"),
        (["01/02/2026", "02/02/2026", "03/02/2026"], "%d/%m/%Y"),
        (["02/01/2026", "02/02/2026", "02/03/2026"], "%m/%d/%Y"),
        (["2026/03/31"], "%Y/%m/%d"),
        (["Mar 31, 2026"], "%b %d, %Y"),
        (["20260331"], "%Y%m%d"),
        (["03/31/2026 01:15:00 PM", "04/01/2026 12:00:00 AM"], "%m/%d/%Y %I:%M:%S %p"),
        (["3/31/26", "4/1/26"], "%m/%d/%y"),
        (["30.03.26", "31.03.26", "01.04.26"], "%d.%m.%y"),
        (["30-Mar-26", "31-Mar-26"], "%d-%b-%y"),
        (["March 31, 2026", "May 1, 2026"], "%B %d, %Y"),
        (["1.2.10", "1.2.9", "2.0.0"], None),
        (["2026"], None),
        (["13/13/2026"], None),
        (["Room 2026"], None),
    ],
)
def test_dates_are_known_as_people_write_them(texts, pattern):
    assert written_stamp(texts) == (pattern and Stamp(Unit.WRITTEN, pattern))


SHUFFLED = "(i * i * 31 + i * 7919) % 10007"
HOURS_AGO = "datetime('now', -({}) || ' hours')".format


def profiler_of(clocks=None, **tables):
    """Each table is a number of rows and the SQL of its columns, in which `i` counts from 1."""
    script = ""
    for name, (rows, *columns) in tables.items():
        listed = ", ".join(f"{sql} AS c{at}" for at, sql in enumerate(columns))
        counting = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})"
        script += f"CREATE TABLE {name} AS {counting} SELECT {listed} FROM n;"
    db = connect(script)
    return Profiler(parse(statements(db)), lambda query: db.execute(query).fetchall(), clocks)


@pytest.mark.parametrize(
    ("columns", "found"),
    [
        ([HOURS_AGO(f"600 - i + {SHUFFLED} % 90"), HOURS_AGO("500 - i")], "c1"),
        ([HOURS_AGO("i")], "c0"),
        ([HOURS_AGO(f"{SHUFFLED} % 900")], "c0"),
        ([HOURS_AGO("90000 - i")], "c0"),
        (
            [HOURS_AGO(f"200000 + {SHUFFLED} * 40")],
            "c0 does not follow the order of the rows, and few of its values are recent",
        ),
        ([HOURS_AGO("250 - i")], "c0 lies in the future"),
        ([HOURS_AGO("1")], "c0 is the same in nearly every row"),
        ([f"iif(i % 5, {HOURS_AGO('500 - i')}, NULL)"], "c0 is missing from some rows"),
        (["i"], "no column holds a time that can be read"),
    ],
)
def test_the_rows_choose_the_clock_or_say_why_there_is_none(columns, found):
    clock = profiler_of(t=(500, *columns))["t"].clock
    assert (clock.column if isinstance(clock, Clock) else clock.reason) == found


@pytest.mark.parametrize("column", [f"'week ' || ({SHUFFLED})", "NULL", f"{SHUFFLED} / 7.0"])
def test_a_named_clock_that_cannot_serve_is_an_error(column):
    with pytest.raises(UnusableClock):
        profiler_of({"T": "C0"}, t=(100, column))["t"]


def test_a_named_clock_is_taken_although_the_rows_would_choose_another():
    profiler = profiler_of({"t": "c1"}, t=(100, HOURS_AGO("100 - i"), "i / 10"))
    assert profiler["t"].clock == Clock("c1", None, configured=True)


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        (["7 * i * i", "i + 500"], [("c0",), ("c1",)]),
        (["i % 3", f"{SHUFFLED} * 13 + i"], []),
        (["i % 3", "printf('%x', i * 2654435761)", "'Note number ' || i"], [("c1",)]),
        (["i % 20", "date('now', (i / 20 - 30) || ' days')"], [("c0", "c1")]),
        (["date('now', (i - 400) || ' days')"], [("c0",)]),
        (["i % 2", f"{SHUFFLED} % 4000"], []),
    ],
)
def test_a_key_needs_repeats_that_chance_would_have_caused(columns, keys):
    assert [key.columns for key in profiler_of(t=(400, *columns))["t"].keys] == keys


@pytest.mark.parametrize("parents", [200, 3000])
@pytest.mark.parametrize(
    ("key", "value", "linked"),
    [
        ("5000 + 3 * i", "5000 + 3 * (1 + i % 150)", True),
        ("'k' || i", "'k' || (1 + i % 9)", True),
        ("i", "{parents} - i % 150", True),
        ("i", "1 + i % 90", False),
        ("5000 + 3 * i", "5003 + i % 150", False),
    ],
)
def test_a_link_is_found_under_any_name_but_not_among_any_small_numbers(parents, key, value, linked):
    profiler = profiler_of(t1=(parents, key), t2=(600, "i % 2", value.format(parents=parents)))
    assert profiler.links_to("t1") == [Link("t2", ("c1",), "t1", ("c0",))] * linked
    assert (profiler["t2"].columns["c1"].role is Role.LINK) is linked
