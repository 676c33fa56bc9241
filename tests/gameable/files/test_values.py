from datetime import UTC, datetime

import pytest

from gameable._files.values import parse_duration, parse_share, parse_time, probe_from_words
from gameable._model.specs import Compare, Op


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("60s", 60), ("2m", 120), ("500ms", 0.5), ("1h", 3600), ("7", 7), (" 1.5 Min ", 90), ("1m30s", 90)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "0", "-1s", "soon", "nan", "1,5s", "1m30", "999999h"])
def test_what_is_no_duration_gets_an_example(text):
    with pytest.raises(ValueError, match="like 500ms"):
        parse_duration(text)


@pytest.mark.parametrize(("text", "points"), [("20%", 2000), ("0", 0), ("0.29 %", 29), ("100%", 10_000)])
def test_shares_are_exact(text, points):
    assert parse_share(text) == points


@pytest.mark.parametrize("text", ["0.2", "20", "101%", "-1%", "0.001%", ""])
def test_an_ambiguous_or_impossible_share_is_refused(text):
    with pytest.raises(ValueError, match="like 20%"):
        parse_share(text)


@pytest.mark.parametrize("text", ["2026-01-31", "2026-01-31 00:00 UTC", "2026-01-31t00:00:00z", "2026-01-31T02:00+02"])
def test_times_come_back_in_utc(text):
    assert repr(parse_time(text)) == repr(datetime(2026, 1, 31, tzinfo=UTC))


@pytest.mark.parametrize("text", ["01/02/2026", "yesterday", "0001-01-01T00:00+05:00"])
def test_what_is_no_time_gets_an_example(text):
    with pytest.raises(ValueError, match="like 2026"):
        parse_time(text)


@pytest.mark.parametrize(
    ("words", "op", "value"),
    [
        ("gte 100", Op.GTE, 100),
        (">=100", Op.GTE, 100),
        ("LT -0.5", Op.LT, -0.5),
        ("= null", Op.EQ, None),
        ("eq true", Op.EQ, True),
        ("eq '007'", Op.EQ, "007"),
        ("gt 2026-01-31", Op.GT, "2026-01-31"),
        ("contains foo bar", Op.CONTAINS, "foo bar"),
        ("contains 007", Op.CONTAINS, "007"),
        ("eq-col 1", Op.EQ_COL, 1),
    ],
)
def test_assertions_in_words(words, op, value):
    assert repr(probe_from_words("SELECT 1", words).compare) == repr((Compare(op, value),))


def test_no_rows_in_words():
    assert probe_from_words("SELECT 1", "no-rows").no_rows


@pytest.mark.parametrize("words", ["", "gte", "100", "=> 1", "gte 20,000", "matches (", "gt null", "lt 1e999"])
def test_a_senseless_assertion_is_refused(words):
    with pytest.raises(ValueError, match=r"Write|Escape|Give"):
        probe_from_words("SELECT 1", words)
