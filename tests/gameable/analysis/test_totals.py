"""Which totals of a query are scaled for a slice, and by how much."""

import apsw
import pytest

from gameable._analysis import scaled_totals


def database(first):
    """The newest rows of 1,000 orders: 100 a day, in 4 regions."""
    db = apsw.Connection(":memory:")
    db.execute(f"""
        CREATE TABLE orders AS WITH RECURSIVE n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < 999)
        SELECT i AS id, i / 100 AS day, i % 4 AS region, 5 AS total,
            CASE WHEN i >= 900 THEN '9999-01-01' ELSE '2000-01-01' END AS seen FROM n""")
    return db


def measure(query):
    try:
        return database(0).execute(query).get or 0, database(900).execute(query).get or 0
    except apsw.SQLError:
        return None


@pytest.mark.parametrize(
    ("query", "scaled"),
    [
        ("SELECT [COUNT(*)] >= 900 FROM orders -- all", "1000 / 100"),
        ("SELECT [sum(total)], max(total) FROM orders WHERE region = 1", "250 / 25"),
        ("SELECT [count(*) FILTER (WHERE total < 0)] FROM orders", "1000 / 100"),
        ("SELECT [count(*)] FROM orders WHERE total < 0 AND region > 1", "500 / 50"),
        ("SELECT count(*) FROM orders WHERE total < 0 AND day = 9", ""),
        ("SELECT count(*) FROM orders WHERE day = 9", ""),
        ("SELECT [count(DISTINCT id)], count(DISTINCT region) FROM orders", "1000 / 100"),
        ("SELECT region AS r FROM orders GROUP BY r HAVING [count(*)] < 200 ORDER BY 1 LIMIT 1", "250 / 25"),
        ("SELECT day FROM orders GROUP BY 1 HAVING count(*) < 50", ""),
        ("WITH paid AS (SELECT * FROM orders WHERE total > 0) SELECT (SELECT [count(*)] FROM paid) > 9", "1000 / 100"),
        ("WITH paid AS (SELECT * FROM orders), n AS (SELECT [count(*)] AS n FROM paid) SELECT n FROM n", "1000 / 100"),
        ("SELECT id FROM orders o WHERE total <> (SELECT sum(total) FROM orders WHERE id = o.id)", ""),
        ("SELECT count(*) FILTER (WHERE seen >= date('now')) FROM orders", ""),
        ("SELECT sum(CASE WHEN seen >= date('now') THEN total ELSE 0 END) FROM orders", ""),
        ("SELECT [sum(seen >= date('now') OR total > 0)] FROM orders", "1000 / 100"),
        ("SELECT [sum(CASE WHEN seen >= date('now') THEN 0 ELSE 1 END)] FROM orders", "1000 / 100"),
        ("SELECT count(*) OVER (PARTITION BY id) FROM orders", ""),
        ("this is no SQL (", ""),
    ],
)
def test_a_total_is_scaled_by_the_rows_that_it_adds_up(query, scaled):
    wanted = query.replace("[", "(").replace("]", f" * {scaled})")
    assert scaled_totals(query.replace("[", "").replace("]", ""), "sqlite", measure) == wanted


def test_tables_that_a_where_joins_stay_joined_while_they_are_measured():
    query = "SELECT count(*) FROM orders a, orders b WHERE a.id = b.id AND a.total < 0 AND b.region = 1"
    asked = []
    assert "* 250 / 25" in scaled_totals(query, "sqlite", lambda each: asked.append(each) or measure(each))
    assert all("a.id = b.id" in each for each in asked)
