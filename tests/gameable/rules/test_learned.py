"""`init` on two months of a shop, on each engine: a good day stays green, and each kind of bad day goes red."""

from functools import cache

import pytest

from tests.support.learning import load, project_on
from tests.support.projects import Project, mutation

NOW = ("--now", "2030-03-01T23:59:00Z")
DAYS, A_DAY = 60, 40
TIMES = {
    "sqlite": ("text", "datetime('2030-01-01', (i * 36 - 20) || ' minutes')"),
    "postgresql": ("timestamp", "timestamp '2030-01-01' + (i * 36 - 20) * interval '1 minute'"),
    "duckdb": ("timestamp", "timestamp '2030-01-01' + (i * 36 - 20) * interval '1 minute'"),
}
ORDERS = """
INSERT INTO orders WITH RECURSIVE n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < {last})
SELECT i, 1 + i * 7 % 150, CASE WHEN i % 3 = 0 THEN 'web' ELSE 'shop' END, 200 + i * 37 % 900, 10 + i * 13 % 90,
  210 + i * 37 % 900 + i * 13 % 90, {time} FROM n;
"""
SHOP = """
CREATE TABLE customers (id integer PRIMARY KEY, name text NOT NULL);
CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer, source text, net integer, tax integer, total integer, placed_at {type});
INSERT INTO customers WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 150) SELECT i, 'Customer ' || i FROM n;
"""
LAST = DAYS * A_DAY
NEWEST = f"id > {LAST - 2 * A_DAY}"
BAD_DAYS = {
    "a-day-is-missing": f"DELETE FROM orders WHERE id > {LAST - 4 * A_DAY} AND id <= {LAST - 3 * A_DAY}",
    "only-the-first-page": f"DELETE FROM orders WHERE {NEWEST} AND id % 10 > 0",
    "a-source-is-silent": f"DELETE FROM orders WHERE {NEWEST} AND source = 'web'",
    "a-column-is-not-sent": f"UPDATE orders SET tax = NULL WHERE {NEWEST}",
    "cents-for-euros": f"UPDATE orders SET net = net * 100, tax = tax * 100, total = total * 100 WHERE {NEWEST}",
    "a-total-adrift": f"UPDATE orders SET total = total + 5 WHERE {NEWEST}",
    "an-undeclared-link-breaks": f"UPDATE orders SET customer_id = customer_id + 5000 WHERE {NEWEST}",
    "loaded-twice": f"INSERT INTO orders SELECT id + 9000, customer_id, source, net, tax, total, placed_at FROM orders WHERE {NEWEST}",
    "a-column-is-dropped": "ALTER TABLE orders DROP COLUMN placed_at",
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    @cache
    def on(engine):
        type, time = TIMES[engine]
        sql = SHOP.format(type=type) + ORDERS.format(first=1, last=LAST, time=time)
        project = project_on(tmp_path_factory.mktemp(engine), engine, sql)
        assert project.call("init", *NOW).exit == 0
        return project

    return on


@pytest.mark.parametrize("engine", TIMES)
def test_each_bad_day_is_caught_and_the_gate_outlives_a_good_week(shop, engine):
    project = shop(engine)
    written = (project.root / "suites/mutations/orders.yaml").read_text()
    project.suite("orders", *(mutation(id, sql) for id, sql in BAD_DAYS.items()))
    assert project.json("verify", "orders", *NOW).verdicts == dict.fromkeys(BAD_DAYS, "caught")

    project.write("suites/mutations/orders.yaml", written)
    load(project, engine, ORDERS.format(first=LAST + 1, last=LAST + 7 * A_DAY, time=TIMES[engine][1]))
    later = ("--now", "2030-03-08T23:59:00Z")
    assert [project.call(command, *later).exit for command in ("run", "verify")] == [0, 0]
    assert project.call("run", "--now", "2030-03-20T00:00:00Z").exit == 1


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"rule": "not-nul", "table": "t"}, "not-null"),
        ({"rule": "not-null", "table": "t"}, "has no `columns`"),
        ({"rule": "each-row", "table": "t", "holds": " "}, "has no `holds`"),
        ({"rule": "arrives", "table": "t", "clock": "at", "within": "soon"}, "Write it like 30m"),
        ({"rule": "usual-values", "table": "t", "column": "a"}, "asks for nothing"),
    ],
)
def test_a_wrong_rule_is_named_with_its_line_and_cure(tmp_path, rule, said):
    project = Project(tmp_path)
    project.spec("orders", probe=[rule])
    run = project.call("lint")
    assert (run.exit, "orders.yaml:" in run.out + run.err, said in run.out + run.err) == (2, True, True)
