"""A finding names the other determiners that go red on its witness."""

from tests.support.projects import Project, probe

ROWS = """
CREATE TABLE orders (id integer PRIMARY KEY, total integer);
CREATE TABLE lines (id integer PRIMARY KEY, order_id integer NOT NULL REFERENCES orders (id));
INSERT INTO orders WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30) SELECT i, i FROM n;
INSERT INTO lines SELECT id, id FROM orders;
"""


def test_one_witness_for_findings_on_two_tables_is_shown_to_the_readers_of_both(tmp_path):
    project = Project(tmp_path, None)
    project.configure(database=project.database(sql=ROWS))
    project.spec("any-line", **probe("SELECT count(*) FROM lines", "gte", 1))
    project.spec("many-lines", **probe("SELECT count(*) FROM lines", "gte", 30))
    project.spec("any-order", **probe("SELECT count(*) FROM orders", "gte", 1))
    project.spec("many-orders", **probe("SELECT count(*) FROM orders", "gte", 30))
    report = project.json("fuzz", "--claim-all", "--jobs", 1, "--random-seed", 1, "--budget", "10m").report
    found = {(each["id"], result["id"]): result for each in report["determiners"] for result in each["results"]}
    orphaning, losing = found["any-line", "deleted-parents-lines-order-id"], found["any-order", "lost-rows-orders"]
    assert orphaning["apply"] == losing["apply"]
    assert orphaning["caught_elsewhere"] == losing["caught_elsewhere"] == ["many-orders"]
