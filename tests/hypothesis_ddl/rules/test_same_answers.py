"""One table and one rule give one answer on SQLite, PostgreSQL and DuckDB, in any zone, and no odd row blinds it."""

import json
from datetime import datetime, timedelta
from math import inf, nan

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.rules import three_engines

pytestmark = pytest.mark.xdist_group("same-answers")
NOW = "2026-06-11 01:00:00"
ZONES = ("UTC", "Asia/Tokyo", "America/Los_Angeles", "Asia/Kolkata")
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=30)


@pytest.fixture(scope="module")
def opened():
    with three_engines() as engines:
        yield engines


@pytest.fixture
def engines(opened):
    opened.move_to("UTC")
    return opened


GOOD_AND_BAD = {
    "json": (
        ["{}", ' [1, {"a": "S\\"V"}]\n', "-1.5e3", '"NaN,]"', "null"],
        ['{"cut": ', "[1,]", "NaN", "V", "1 2", "01", "", "{1: 2}", "'a'", "[1] x"],
    ),
    "json-objects": (['\n{"a": []}'], ["[]", '{"a": }']),
    "numbers": (
        ["12", "-1.50", " 1e3 ", ".5"],
        ["twelve", "", "1,5", "NaN", "Infinity", "1e999", "0x10", "1_0", "1 2"],
    ),
    "dates": (
        ["2024-02-29", "2026-01-31T10:00Z", "2026-01-31 10:00:00.5+01", "2026-01-31 10:00:00 -0530"],
        ["2026-99-99", "2026-02-29", "2026-04-31", "2026-1-5", "2026-01-31 25:00", "2026-01-31x", "now", "", "2460000"],
    ),
    "iso-times": (["2026-01-31T10:00"], ["2026-01-31t10:00", "2026-01-31T24:00:00Z", "2026-01-31 10:00", "2026-01-31"]),
    "lower-case": (["paid", "école", "straße", "1"], ["Paid", "École", "Łódź", "Жук", " paid"]),
    "upper-case": (["PAID", "ÉCOLE"], ["pAID", "CAFé", "PAID "]),
    "not-negative": (["0", "abc", "1e3"], ["-1", "-0.5e1", "-Infinity"]),
    "trimmed": (["a b", "\u00a0a"], [" a", "a "]),
    "not-blank": (["a"], ["", " \t\n"]),
    "not-artefacts": (["UnDeFiNeD"], ["undefined"]),
    "clean-text": (["café"], ["cafÃ©"]),
}


@pytest.mark.parametrize("form", GOOD_AND_BAD)
def test_each_form_takes_the_good_and_refuses_each_bad_value_whatever_the_collation(engines, form):
    good, bad = GOOD_AND_BAD[form]
    engines.load({"id": "int", "v": "blind"}, list(enumerate(bad + good)))
    rule = {"rule": "values", "columns": ["v"], "are": form}
    assert not engines.is_red({**rule, "where": f"id >= {len(bad)}"}, NOW)
    assert [text for at, text in enumerate(bad) if not engines.is_red({**rule, "where": f"id = {at}"}, NOW)] == []


def is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


@SEEDED
@given(
    st.lists(
        st.lists(st.sampled_from([*'[]{},:" 1-.eS\\', '"a"', '"a":', "true", "[1]", "{}"]), max_size=6), max_size=30
    )
)
def test_every_engine_takes_the_json_that_python_takes(opened, pieces):
    texts = ["".join(each) for each in pieces]
    opened.load({"sound": "int", "v": "text"}, [(int(is_json(text)), text) for text in texts])
    rule, broken = {"rule": "values", "columns": ["v"], "are": "json"}, sum(not is_json(text) for text in texts)
    assert not opened.is_red({**rule, "strays": broken}, NOW)
    assert not broken or opened.is_red({**rule, "where": "sound = 0", "strays": broken - 1}, NOW)


def days(count=10, until="2026-06-11", hours=range(0, 24, 2)):
    """A healthy feed of (at, source, v) up to that midnight."""
    end = datetime.fromisoformat(until)
    moments = [end - timedelta(days=day, hours=-hour) for day in range(count, 0, -1) for hour in hours]
    return [(str(moment), "ab"[at % 2], 10.5 + at % 7) for at, moment in enumerate(moments)]


def spoiled(change, rows=None, since="2026-06-10"):
    """The feed, with `change` made to each row from that day on. A row that it turns into None is gone."""
    changed = (change(*row) if row[0] >= since else row for row in rows or days())
    return [row for row in changed if row]


BATCHES = {"clock": "at", "every": "1d"}
USUAL = {"rule": "usual-values", "column": "v", **BATCHES}
RULES_AND_FAULTS = [
    ({"rule": "not-null", "columns": ["v"], "clock": "at", "last": "1d", "strays": 3}, lambda at, s, v: (at, s, None)),
    ({"rule": "arrives", "clock": "at", "within": "12h"}, lambda *_: None),
    ({"rule": "arrives", "clock": "at", "within": "12h", "per": "source"}, lambda *row: row[1] == "a" and row),
    ({"rule": "batch-size", **BATCHES, "at_least": "50%", "at_most": "150%"}, lambda *row: row[2] < 12 and row),
    ({"rule": "batch-size", **BATCHES, "per": "source", "each_of": ["a", "b"]}, lambda at, s, v: (at, s.upper(), v)),
    ({**USUAL, "scale": 3}, lambda at, s, v: (at, s, v * 100)),
    ({**USUAL, "scale": 3}, lambda at, s, v: (at, s, nan)),
    ({**USUAL, "scale": 1000, "highest": 100}, lambda at, s, v: (at, s, v * 100)),
    ({**USUAL, "negatives": "50%", "whole": "50%"}, lambda at, s, v: (at, s, -v)),
    ({**USUAL, "nulls": "50%", "rows": 12}, lambda at, s, v: (at, s, None)),
    ({**USUAL, "column": "source", "unknown": "50%"}, lambda at, s, v: (at, s.upper(), v)),
    ({**USUAL, "column": "source", "odd": "50%", "forms": ["a"]}, lambda at, s, v: (at, s.upper(), v)),
    (
        {"rule": "series", "steady": ["v"], "by": ["source"], "clock": "at", "last": "3d"},
        lambda at, s, v: (at, s, v * 10),
    ),
    (
        {"rule": "series", "moving": ["v"], "clock": "at", "last": "3d", "tolerance": "50%"},
        lambda at, s, v: (at, s, 12.25),
    ),
]
ODD_ROWS = st.tuples(
    st.sampled_from([None, "2026-06-12 00:54:00", "2026-06-12 20:00:00", "2099-01-01 00:00:00", "infinity"]),
    st.sampled_from([None, "a", "b"]),
    st.sampled_from([None, nan, inf, -inf, 12.5]),
) | st.tuples(
    st.sampled_from(["2026-06-04 03:00:00", "1970-01-01 00:00:00", "0001-01-01 00:00:00", "-infinity"]),
    st.sampled_from([None, "a", "B"]),
    st.sampled_from([None, nan, inf, -inf, 1e300, 1e-300, 0.0]),
)


@pytest.mark.parametrize(("rule", "fault"), RULES_AND_FAULTS, ids=lambda each: getattr(each, "get", str)("rule"))
@settings(SEEDED, max_examples=4)
@given(st.lists(ODD_ROWS, max_size=2), st.sampled_from(ZONES), st.sampled_from(["time", "text"]))
def test_a_rule_is_green_on_a_good_day_and_red_on_a_bad_one_whatever_odd_rows_there_are(
    opened, rule, fault, odd, zone, type
):
    opened.move_to(zone)
    keys, answers = {**rule, "unit": "text" if type == "text" else ""}, []
    for rows in (days(), spoiled(fault)):
        opened.load({"at_": type, "source": "blind", "v": "double precision"}, rows + odd)
        answers.append(opened.is_red({**keys, "clock": "at_"}, NOW))
    assert answers == [False, True]


FEED = {"taken": "time", "source": "text", "v": "double precision"}


@pytest.mark.parametrize("odd", ["2099-01-01 00:00:00", "infinity", "2026-06-11 00:30:00"])
def test_one_odd_row_is_not_the_load_that_is_judged(engines, odd):
    loads = [(at[:10], source, v) for at, source, v in spoiled(lambda at, source, v: (at, source, None))]
    engines.load(FEED, [*loads, (odd, "a", 1.0)])
    assert engines.is_red({**USUAL, "clock": "taken", "every": "load", "nulls": "20%"}, NOW)


@pytest.mark.parametrize("clock", [None, "31/03/2026", "2026-06-31 10:00:00"])
def test_a_row_that_its_clock_does_not_place_is_in_the_window(engines, clock):
    engines.load({**FEED, "taken": "text"}, [*days(), (clock, "a", None)])
    assert engines.is_red({"rule": "not-null", "columns": ["v"], "clock": "taken", "unit": "text", "last": "1d"}, NOW)


@pytest.mark.parametrize(("kept", "price"), [(30.0, nan), (30.0, inf), (nan, 20.0), (inf, inf), (30.0, -inf)])
def test_a_total_that_is_no_number_is_red(engines, kept, price):
    engines.load({"id": "int", "total": "double precision"}, [(1, kept)])
    engines.load({"t_id": "int", "price": "double precision"}, [(1, 10.0), (1, price)], table="u")
    keys = {"column": "total", "equals": "sum(price)", "other": "u", "by": ["id"], "keys": ["t_id"]}
    assert engines.is_red({"rule": "total", **keys}, NOW)


@pytest.mark.parametrize(
    "pattern",
    [
        *("%m/%d/%Y", "%d.%m.%Y %H:%M", "%Y%m%d", "%b %d, %Y %H:%M:%S", "%d-%b-%Y"),
        *("%m/%d/%y", "%m/%d/%Y %I:%M:%S %p", "%d %B %Y %I:%M %p"),
    ],
)
def test_dates_are_read_as_people_write_them(engines, pattern):
    def written(rows):
        texts = (datetime.fromisoformat(at).strftime(pattern) for at, _, _ in rows)
        return [(text.replace("/0", "/").lstrip("0"), *row[1:]) for text, row in zip(texts, rows, strict=True)]

    keys, now = {"clock": "taken", "unit": pattern}, "2026-01-04 01:00:00"
    rules = [{"rule": "arrives", "within": "2d"}, {"rule": "no-gaps", "every": "1d"}]
    engines.load({**FEED, "taken": "text"}, [*written(days(until="2026-01-04")), ("soon", "a", 1.0)])
    assert [engines.is_red({**rule, **keys}, now) for rule in rules] == [False, False]
    assert engines.is_red({"rule": "values", "columns": ["taken"], "are": "dates", "written": pattern}, now)
    engines.load({**FEED, "taken": "text"}, [(f"{text} or so", *rest) for text, *rest in written(days())])
    assert engines.is_red({"rule": "values", "columns": ["taken"], "are": "dates", "written": pattern}, now)
    rows = [row for row in days(until="2026-01-02") if not row[0].startswith("2025-12-31")]
    engines.load({**FEED, "taken": "text"}, written(rows))
    assert [engines.is_red({**rule, **keys}, now) for rule in rules] == [True, True]


@pytest.mark.parametrize("now", ["2026-10-27 12:00:00", "2026-11-01 12:00:00", "2026-11-02 12:00:00"])
def test_a_daily_job_is_not_missing_because_the_clocks_went_back(engines, now):
    """It runs at 00:30 in London, and writes UTC."""
    runs = [datetime(2026, 10, 10, 0, 30) + timedelta(days=day, hours=-(day < 16)) for day in range(24)]
    engines.load({"taken": "time"}, [(str(run),) for run in runs if str(run) < now])
    assert not engines.is_red({"rule": "no-gaps", "clock": "taken", "every": "1d"}, now)


def test_days_are_those_of_the_zone_when_its_clocks_change(engines):
    engines.move_to("Europe/London")
    engines.load({**FEED, "taken": "date"}, [(at[:10], *rest) for at, *rest in days(until="2026-03-31")])
    rule = {"rule": "batch-size", "clock": "taken", "every": "1d", "at_least": "99%", "at_most": "101%"}
    assert not engines.is_red(rule, "2026-03-31 00:30:00")


def test_a_rule_on_a_thousand_columns_finds_the_last(engines):
    names = [f"c{at}" for at in range(1001)]
    engines.load(dict.fromkeys(names, "int"), [[1] * 1000 + [None]])
    problems = engines.problems({"rule": "not-null", "columns": names}, NOW)
    assert list(problems.values()) == [["c1000 is NULL in 1 of 1 rows"]] * 3


@pytest.mark.parametrize(("twin", "repeats"), [("éCOLE жук ", True), ("ecole жук", False)])
def test_letter_case_is_ignored_beyond_ascii_too(engines, twin, repeats):
    engines.load({"v": "text"}, [("École Жук",), (twin,)])
    assert engines.is_red({"rule": "unique", "columns": ["v"], "ignoring": "case"}, NOW) is repeats


@pytest.mark.parametrize(
    "rule",
    [
        {"rule": "no-gaps", "every": "1d"},
        {"rule": "batch-size", "every": "1d", "fewest": 5},
        {"rule": "batch-size", "every": "1d", "per": "v"},
        {"rule": "usual-values", "column": "v", "nulls": "10%"},
        {"rule": "usual-values", "column": "v", "nulls": "10%", "rows": 20},
        {"rule": "series", "steady": ["v"], "last": "7d"},
        {
            "rule": "total",
            "column": "v",
            "equals": "sum(v)",
            "other": "t",
            "other_clock": "taken",
            "other_unit": "text",
        },
    ],
    ids=str,
)
def test_a_rule_about_batches_is_red_when_no_clock_can_be_read(engines, rule):
    rule = {**rule, "clock": "taken", "unit": "text"}
    engines.load({"taken": "text", "v": "int"}, [(f"2026-06-{day:02}", 1) for day in range(1, 11)] * 30)
    assert not engines.is_red(rule, NOW)
    engines.load({"taken": "text", "v": "int"}, [("10.06.2026", 1)] * 30)
    assert list(engines.problems(rule, NOW).values()) == [["no taken of t can be read as a time that has come"]] * 3


def test_a_batch_that_is_due_is_missing_from_an_empty_table(engines):
    engines.load({"taken": "time"}, [])
    problems = engines.problems({"rule": "no-gaps", "clock": "taken", "every": "1d", "due": "30m"}, NOW)
    assert list(problems.values()) == [["t has no row of 2026-06-10 yet"]] * 3
