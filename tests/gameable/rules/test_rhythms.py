"""Whatever its rhythm, a table's learned rules stay green on good days, go red on a bad one, and stay red."""

from contextlib import closing
from datetime import datetime, timedelta
from math import exp
from random import Random

import pytest

from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.dialects.sqlite.parse import parse
from hypothesis_ddl.learning import Data, Learner
from hypothesis_ddl.rules import Unique
from tests.support.schemas import connect, statements

START, LEARNED = datetime(2030, 1, 7), 84
"""A Monday, and the day on which the rules are learned."""


def at(day, hours=12.0, pattern="%Y-%m-%d %H:%M:%S"):
    return (START + timedelta(day, hours=hours)).strftime(pattern)


def one_a_day(day, pick):
    return [(at(day, pattern="%m/%d/%Y"), "fund", round(50 + day / 10 + pick.random(), 2))]


def weekly(day, pick):
    rows = pick.randrange(100, 110) if day % 7 < 5 else pick.randrange(45, 50)
    return [(at(day, 24 * n / rows), pick.choice(("web", "shop")), pick.randrange(5, 500) + 0.5) for n in range(rows)]


def odd_arrivals(day, pick):
    times = sorted(pick.random() * 24 for _ in range(pick.choice((0, 0, 3, 5, 8))))
    return [(at(day, hours), "desk", round(exp(pick.gauss(4, 2)), 2)) for hours in times]


def running_totals(day, pick):
    return [(at(day), f"meter {n}", 3**n * (day + 20) * 10 + pick.randrange(9)) for n in range(12)]


def dirty(day, pick):
    rows = [(at(day, n), "ab"[n % 2], None if day in (20, 21) else 9 + pick.random()) for n in range(24)]
    return rows[:3] if day == 50 else rows


def around_midnight(day, pick):
    """A job at half past midnight, written in UTC, in a country whose clocks change twice."""
    hours = -0.5 if 40 <= day < 100 else 0.5
    return [(at(day + 1, hours + n / 3600), "job", 7 + pick.random()) for n in range(30)]


def scaled(factor, only=""):
    return lambda rows: [(time, name, value * factor if only in name else value) for time, name, value in rows]


def unsent(rows):
    return [(time, name, None) for time, name, _ in rows]


def cut_short(rows):
    return rows[: len(rows) // 5]


def recased(rows):
    return [(time, name.upper(), value) for time, name, value in rows]


def without(source):
    return lambda rows: [row for row in rows if row[1] != source]


def database(feed, days, fault=None, since=0):
    db = connect("CREATE TABLE t (c0 TEXT, c1 TEXT, c2 REAL)")
    for day in range(days):
        rows = feed(day, Random(day))
        db.executemany("INSERT INTO t VALUES (?, ?, ?)", fault(rows) if fault and day >= since else rows)
    return closing(db)


def asking(db, days):
    """Asks as of one o'clock in the night after the last of so many days."""
    return lambda query: db.execute(query.replace("'now')", f"'{at(days, 1)}')")).fetchall()


def learn(feed):
    with database(feed, LEARNED) as db:
        data = Data(parse(statements(db)), asking(db, LEARNED), 2000)
        return {each.rule.sql(data.dialect): each for each in Learner(data).obeyed("t")}


def problems(rules, feed, days, fault=None, since=0):
    with database(feed, days, fault, since) as db:
        return [problem for sql in rules for (problem,) in asking(db, days)(sql)]


@pytest.mark.parametrize(
    ("feed", "faults", "slow_faults"),
    [
        (one_a_day, [unsent, scaled(100), scaled(0), recased, lambda rows: rows * 2], []),
        (weekly, [cut_short, scaled(100), recased, without("web")], []),
        (odd_arrivals, [], [unsent, scaled(1000), scaled(-1), lambda _: []]),
        (running_totals, [scaled(100), without("meter 3")], []),
        (dirty, [unsent, cut_short, scaled(100)], []),
        (around_midnight, [], [cut_short, lambda _: []]),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_good_days_are_green_and_a_fault_is_red_for_as_long_as_it_lasts(feed, faults, slow_faults):
    rules, first_bad = learn(feed), LEARNED + 8
    assert [each for days in range(LEARNED, LEARNED + 30) for each in problems(rules, feed, days)] == []
    for number, fault in enumerate(faults + slow_faults):
        for lasting in (1, 60) if fault in faults else (21, 60):
            assert problems(rules, feed, first_bad + lasting, fault, first_bad), (number, lasting)


def test_one_digit_too_many_in_one_running_total_is_red():
    found = problems(learn(running_totals), running_totals, LEARNED + 9, scaled(10, "meter 4"), LEARNED + 8)
    assert "c2 leaps by more than 5 times in 1 of 12 rows of its newest day, such as c1 meter 4" in found


def test_the_evidence_names_the_bad_days_of_the_history():
    evidence = " ".join(each.evidence for each in learn(dirty).values())
    assert "past incidents: 2030-01-27 and 2030-01-28" in evidence
    assert "past incidents: 2030-02-26" in evidence


@pytest.mark.parametrize(
    "fault",
    [
        "DELETE FROM t WHERE rowid > 100",
        "DELETE FROM t WHERE c1 = 'Energy'",
        "UPDATE t SET c0 = lower(c0)",
        "UPDATE t SET c2 = c2 / 100",
        "UPDATE t SET c2 = NULL",
    ],
)
def test_a_list_that_is_replaced_whole_is_guarded_too(fault):
    def companies(day, pick):
        sectors = ("Energy", "Health", "Retail")
        return [(f"S{n}", sectors[n % 3], pick.randrange(100, 9000)) for n in range(300)] if day == 0 else []

    rules = learn(companies)
    with database(companies, 1) as db:
        db.execute("DELETE FROM t WHERE rowid % 20 = 0; UPDATE t SET c2 = c2 * 1.5").fetchall()
        assert not any(map(asking(db, 400), rules))
        db.execute(fault)
        assert any(map(asking(db, 400), rules))


@pytest.mark.parametrize("columns", [("c0", "c1"), ("c1", "c2")])
def test_a_rule_about_recent_rows_does_no_more_work_as_the_history_grows(columns):
    rule = Unique(table="t", columns=columns, clock="c0", last=86_400, strays=20)

    def steps(days):
        counted = []
        with database(weekly, days) as db:
            db.execute("CREATE INDEX by_time ON t (c0); CREATE INDEX by_source ON t (c1)")
            db.set_progress_handler(lambda: bool(counted.append(1)), 100)
            assert asking(db, days)(rule.sql(dialect_named("sqlite"))) == []
        return len(counted)

    assert steps(280) < 1.5 * steps(28)


def month(day):
    return at(day, pattern="%Y-%m")


def year(day):
    return at(day + 250, pattern="FY%Y")


def week(day):
    return (START + timedelta(day + 250)).isocalendar().week


@pytest.mark.parametrize(("label", "number"), [(month, week), (year, week)])
def test_a_column_that_follows_the_calendar_may_take_its_next_value(label, number):
    def feed(day, pick):
        return [(at(day, n / 2), label(day), number(day)) for n in range(40)]

    rules = learn(feed)
    assert [each for days in range(LEARNED, LEARNED + 45) for each in problems(rules, feed, days)] == []
    assert problems(rules, feed, LEARNED + 1, unsent, LEARNED)
