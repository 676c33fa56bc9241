"""Each form of law is found under names that say nothing, and none is found where there is none.

A case gives the columns of a row, and the column to spoil. It is spoiled with values of other rows, so that only the
law can show it. The row may look at its `parent` and at the row `before` it that has the same parent.
"""

from contextlib import closing
from datetime import datetime, timedelta
from random import Random

import numpy as np
import pytest

from hypothesis_ddl.dialects.sqlite.parse import parse
from hypothesis_ddl.learning import Data, laws
from hypothesis_ddl.learning.laws import orders
from tests.support.schemas import connect, statements

START = datetime(2026, 1, 5)


def amount(pick):
    return round(pick.lognormvariate(3, 0.7), 2)


def few(pick):
    return pick.randint(1, 9)


CASES = {
    "a sum with coefficients": lambda p, **_: [
        a := amount(p),
        b := amount(p),
        c := few(p),
        round(1.2 * a - b + 3 * c, 2),
    ],
    "another scale": lambda p, **_: [a := round(p.gauss(10, 8), 1), round(a * 1.8 + 32, 1)],
    "shares of a whole": lambda p, **_: [a := p.randint(0, 50), b := p.randint(0, 50), 100 - a - b],
    "an optional part": lambda p, **_: [a := amount(p), b := p.choice((None, amount(p))), round(a - (b or 0), 2)],
    "a product": lambda p, **_: [a := few(p), b := amount(p), round(a * b, 2)],
    "a quotient": lambda p, **_: [a := amount(p), b := few(p), round(a / b, 2)],
    "a square": lambda p, **_: [a := p.randint(45, 120), b := p.randint(150, 200) / 100, round(a / b / b, 1)],
    "a product and a fee": lambda p, **_: [a := few(p), b := amount(p), c := amount(p), round(a * b + c, 2)],
    "a discount": lambda p, **_: [a := few(p), b := amount(p), c := few(p) / 20, round(a * b * (1 - c), 2)],
    "a rate for each state": lambda p, **_: [
        a := p.choice("xy"),
        b := amount(p),
        round(b * {"x": 1.19, "y": 1.07}[a], 2),
    ],
    "a duration": lambda p, at, **_: [str(at + timedelta(minutes=(a := p.randint(1, 900)))), a],
    "an order": lambda p, **_: [a := p.randint(5, 900), p.randint(0, a)],
    "an order of times": lambda p, at, **_: [str(at + timedelta(minutes=p.randint(1, 900)))],
    "a state and a NULL": lambda p, **_: [a := p.choice("wxyz"), amount(p) if a in "wx" else None],
    "a state and a sign": lambda p, **_: [a := p.choice("xy"), amount(p) * (1 if a == "x" else -1)],
    "a state and a zero": lambda p, **_: [a := p.choice("xyz"), 0 if a != "x" else amount(p)],
    "a state and a value": lambda p, **_: [a := p.choice("xyz"), 4.95 if a == "x" else amount(p)],
    "a state and a code": lambda p, **_: [a := p.choice("xyz"), "k" if a == "x" else p.choice("klm")],
    "a code handed on": lambda p, before, **_: [before[1] if before else "new", f"s{few(p)}"],
    "two ends of a journey": lambda p, **_: p.sample([f"k{n}" for n in range(13)], 2),
    "a dependency": lambda p, **_: [f"k{(a := p.randrange(40))}", f"z{a * a % 13}"],
    "a dependency on two": lambda p, **_: [f"k{(a := few(p))}", f"j{(b := few(p))}", f"z{(a * 7 + b * b) % 17}"],
    "the parent's code": lambda p, parent, **_: [parent[0]],
    "the parent's rate": lambda p, parent, **_: [a := amount(p), round(a * parent[1], 2)],
    "the parent's limit": lambda p, parent, **_: [p.randint(1, parent[1])],
    "a running total": lambda p, before, **_: [a := few(p), a + (before[1] if before else p.randint(0, 900))],
    "an opening balance": lambda p, before, **_: [a := before[1] if before else amount(p), round(a + amount(p), 2)],
}


def database(columns, seed, days=50):
    """Each parent has one to five rows, which come soon after it. Gives the connection and the rows."""
    pick, parents, rows = Random(seed), [], []
    for key in range(1, days * 8):
        parent, before = [f"g{few(pick)}", pick.randint(10, 500)], None
        parents.append([7000 + 3 * key, *parent])
        for nth in range(pick.randint(1, 5)):
            at = START + timedelta(hours=3 * key, seconds=100 * nth + pick.randrange(90))
            before = columns(pick, at=at, parent=parent, before=before)
            rows.append([len(rows) + 1, 7000 + 3 * key, str(at), *before])
    db = connect("")
    for name, table in (("p", parents), ("t", rows)):
        types = [
            {int: "INTEGER", float: "REAL", str: "TEXT"}[type(max(filter(None, cells)))]
            for cells in zip(*table, strict=True)
        ]
        listed = ", ".join(f"{name}{at} {type}" for at, type in enumerate(types))
        db.execute(f"CREATE TABLE {name} ({listed}, PRIMARY KEY ({name}0))")
        db.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(types))})", table)
    return db, rows


def learned(db, table="t"):
    data = Data(parse(statements(db)), lambda query: db.execute(query).fetchall(), 2000)
    return [each for each in laws.learn(data, data.site(table)) if data.holds(each.rule)], data.dialect


def red(db, found, dialect):
    return [each.rule.sentence for each in found if db.execute(each.rule.sql(dialect)).fetchall()]


@pytest.mark.parametrize("name", CASES)
def test_a_law_is_found_holds_on_other_rows_and_is_broken_by_misplaced_values(name):
    db, rows = database(CASES[name], seed=1)
    with closing(db), closing(database(CASES[name], seed=2)[0]) as other:
        found, dialect = learned(db)
        assert red(other, found, dialect) == []
        last = len(rows[0]) - 1
        values = [row[last] for row in rows]
        Random(0).shuffle(values)
        db.executemany(
            f"UPDATE t SET t{last} = ? WHERE t0 = ?", zip(values, range(len(rows) - 100, len(rows)), strict=False)
        )
        assert red(db, found, dialect)


@pytest.mark.parametrize("seed", range(4))
def test_columns_that_are_independent_or_only_correlated_have_no_law(seed):
    def columns(p, **_):
        size = p.gauss(0, 1)
        alike = [round(100 + 10 * size + p.gauss(0, 4), 1) for _ in range(3)]
        return [*alike, amount(p), amount(p), few(p), p.choice("xyz"), f"k{p.randrange(60)}", p.choice((None, few(p)))]

    with closing(database(columns, seed)[0]) as db:
        assert [each.rule.sentence for each in learned(db)[0]] == []


def test_a_total_may_be_a_sum_over_children_and_the_rows_own_columns():
    db, _ = database(lambda p, **_: [few(p), amount(p)], seed=1)
    with closing(db):
        db.execute("ALTER TABLE p ADD p3 REAL; UPDATE p SET p3 = p2 + (SELECT sum(t3 * t4) FROM t WHERE t1 = p0)")
        found, dialect = learned(db, "p")
        assert [each.rule.kind for each in found if each.rule.kind == "total"] == ["total"]
        db.execute("UPDATE t SET t3 = t3 + 1 WHERE t0 = 9")
        assert red(db, found, dialect)


def test_a_table_with_very_many_children_keeps_its_total_and_most_of_them_are_not_profiled():
    db, _ = database(lambda p, **_: [few(p)], seed=1)
    with closing(db):
        db.execute("ALTER TABLE p ADD fee_total INTEGER")
        for name in [*(f"c{number}" for number in range(100)), "fees"]:
            db.execute(f"CREATE TABLE {name} (owner INTEGER REFERENCES p (p0), amount INTEGER)")
        db.execute("INSERT INTO fees SELECT t1, t3 FROM t")
        db.execute("UPDATE p SET fee_total = (SELECT sum(amount) FROM fees WHERE owner = p0)")
        data = Data(parse(statements(db)), lambda query: db.execute(query).fetchall(), 2000)
        found = [each.rule for each in laws.learn(data, data.site("p"))]
        assert [(rule.column, rule.other) for rule in found if rule.kind == "total"] == [("fee_total", "fees")]
        assert len(data.profiles) < 50


def test_the_period_that_all_open_rows_have_today_is_no_law():
    def columns(p, at, **_):
        return ["open" if at.month == 2 and p.random() < 0.5 else "paid", at.year * 100 + at.month]

    with closing(database(columns, seed=1)[0]) as db:
        found, dialect = learned(db)
        db.execute("UPDATE t SET t3 = 'open', t4 = 202603 WHERE t0 > (SELECT max(t0) - 20 FROM t)")
        assert red(db, found, dialect) == []


def test_a_law_outlives_a_bad_row_in_the_history_and_is_red_on_the_next_few():
    db, rows = database(CASES["a product and a fee"], seed=1)
    with closing(db):
        db.execute("UPDATE t SET t6 = 1 WHERE t0 = 500")
        found, dialect = learned(db)
        (law,) = (each for each in found if each.rule.kind == "each-row" and "=" in each.rule.means.split())
        assert law.evidence.startswith(f"held on {len(rows) - 1:,} of")
        assert law.alarms > 0
        db.execute("UPDATE t SET t6 = 1 WHERE t0 BETWEEN 900 AND 904")
        assert law.rule.sentence in red(db, found, dialect)


def test_an_equation_does_not_forbid_a_part_that_has_been_zero_so_far():
    db, _ = database(lambda p, **_: [a := amount(p), b := amount(p), round(a + b, 2)], seed=1)
    with closing(db):
        db.execute("ALTER TABLE t ADD t6 REAL DEFAULT 0")
        found, dialect = learned(db)
        db.execute("UPDATE t SET t6 = 5, t5 = t5 - 5 WHERE t0 > 900")
        assert red(db, found, dialect) == []
        db.execute("UPDATE t SET t6 = 0")
        assert red(db, found, dialect) == ["in t, t5 = t3 + t4"]


def test_gaps_that_are_all_alike_cross_nowhere_even_where_their_mean_is_rounded_up():
    alike = (np.full(rows, gap / 100) for rows in (6, 40, 200) for gap in range(1, 100))
    assert max(map(orders._expected_crossings, alike)) == 0
