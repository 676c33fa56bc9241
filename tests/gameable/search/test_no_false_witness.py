"""Over generated schemas, judged by a client of the test's own."""

from contextlib import closing

import apsw
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.support.fuzzing import LIBRARY, fuzz
from tests.support.projects import probe
from tests.support.schemas import connect, databases, quoted

CHECKS = (
    "SELECT count(*) >= {rows} FROM {table}",
    "SELECT count(*) = count({column}) FROM {table}",
    "SELECT count({column}) = count(DISTINCT {column}) FROM {table}",
    "SELECT count(*) > 0 FROM pragma_table_info({name})",
)


def contents(db):
    schema = db.execute("SELECT type, name, sql FROM sqlite_master ORDER BY 1, 2").fetchall()
    stored = [name for kind, name, sql in schema if kind == "table" and not sql.startswith("CREATE VIRTUAL")]
    return schema, [sorted(map(repr, db.execute(f"SELECT * FROM {quoted(name)}"))) for name in stored]


def replayed(script, apply, query):
    """Whether the check is green after `apply`, and whether anything changed; None where it is refused."""
    with closing(connect(script)) as db:
        before = contents(db)
        try:
            db.execute(apply).fetchall()
        except apsw.Error:
            return None
        db.config(apsw.SQLITE_DBCONFIG_DQS_DML, 0)
        try:
            green = db.execute(query).fetchall() == [(1,)]
        except apsw.Error:
            green = False
        return green, contents(db) != before


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=12,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(databases(), st.sampled_from(CHECKS), st.data())
def test_every_verdict_and_every_witness_replays_in_a_new_database(tmp_path_factory, script, form, data):
    with closing(connect(script)) as db:
        tables = "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY 1"
        table = data.draw(st.sampled_from([name for (name,) in db.execute(tables) if "vector_chunks" not in name]))
        column = data.draw(
            st.sampled_from([row[1] for row in db.execute("SELECT * FROM pragma_table_info(?)", (table,))])
        )
        ((rows,),) = db.execute(f"SELECT count(*) FROM {quoted(table)}")
        name = "'" + table.replace("'", "''") + "'"
        query = form.format(rows=rows, table=quoted(table), column=quoted(column), name=name)
        if db.execute(query).fetchall() != [(1,)]:
            query = CHECKS[0].format(rows=rows, table=quoted(table))
    run = fuzz(tmp_path_factory.mktemp("project"), script, probe(query, "eq", 1), "--claim-all", mutants=600)
    assert [each for each in run.determiner["untried"] if each["cause"] == "trouble"] == []
    assert run.ids()
    for id in run.ids():
        assert replayed(script, run.results[id]["apply"], query) == (True, True), id
    for line in run.trace[::3]:
        seen = replayed(script, line["apply"], query)
        assert line["result"] == ("rejected" if seen is None else "green" if seen[0] else "red"), line["apply"]


def test_the_sweep_runs_no_mutant_twice(tmp_path, monkeypatch):
    # The search for a slip asks other probes about its mutants, so it may repeat one of the sweep's.
    monkeypatch.setattr("gameable._search.stages.Stages._find_slips", lambda _, beside: iter([[beside]]))
    run = fuzz(tmp_path, LIBRARY, probe("SELECT count(*) = count(fee) FROM loans", "eq", 1), "--claim-all")
    scripts = [line["apply"] for line in run.trace]
    assert len(set(scripts)) == len(scripts) > 50


def test_no_step_of_a_mask_can_be_left_out(tmp_path):
    query = "SELECT count(*) >= 190 AND max(lent_at) > datetime('now', '-1 day') FROM loans"
    run = fuzz(tmp_path, LIBRARY, probe(query, "eq", 1), "--claim-all")
    first, mask = run.results["masked-loans"]["apply"].splitlines()
    assert replayed(LIBRARY, f"{first} {mask}", query) == (True, True)
    assert replayed(LIBRARY, first, query) == (False, True)


def test_a_constraint_is_dropped_only_where_it_stands_in_the_way(tmp_path):
    script = """
    CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT NOT NULL UNIQUE CHECK (a <> '') CHECK (length(a) < 9), b TEXT NOT NULL);
    INSERT INTO t VALUES (1, 'x', 'x'), (2, 'y', 'y');
    """
    run = fuzz(tmp_path, script, probe("SELECT count(*) FROM t WHERE a IS NULL", "eq", 0))
    assert "CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT NOT NULL CHECK (length(a) < 9), b TEXT NOT NULL);" in (
        run.results["blank-values-t-a"]["apply"].splitlines()
    )


NO_NULL = probe("SELECT count(*) FROM t WHERE a IS NULL", "eq", 0)
# A schema, a check, a finding, and what must be true of its mutant for its sentence to be true.
SENTENCES = {
    "a trigger would write another value": (
        """CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT); INSERT INTO t VALUES (1, 'x'), (2, 'y');
        CREATE TRIGGER refill AFTER UPDATE ON t WHEN new.a = '' BEGIN UPDATE t SET a = 'none' WHERE id = new.id; END;""",
        NO_NULL,
        "blank-values-t-a",
        "SELECT sum(a = '') = 2 FROM t",
    ),
    "a conflict clause would delete rows": (
        "CREATE TABLE t (a TEXT UNIQUE ON CONFLICT REPLACE); INSERT INTO t VALUES ('x'), ('y')",
        NO_NULL,
        "blank-values-t-a",
        "SELECT sum(a = '') = 2 FROM t",
    ),
    "NULLs are no values": (
        "CREATE TABLE t (a INTEGER); INSERT INTO t VALUES (5), (NULL), (7)",
        probe("SELECT count(*) FROM t WHERE a < 0", "eq", 0),
        "text-in-number-t-a",
        "SELECT sum(a = 'n/a') = 2 AND count(a) = 2 FROM t",
    ),
    "vectors in partitions": (
        """CREATE VIRTUAL TABLE t USING vec0 (a float[1], owner INTEGER PARTITION KEY);
        INSERT INTO t (rowid, a, owner) VALUES (1, '[1]', 1), (2, '[2]', 2)""",
        probe("SELECT count(*) FROM t WHERE vec_length(a) = 1", "eq", 2),
        "zero-vectors-t-a",
        "SELECT sum(a = zeroblob(4)) = 2 AND sum(owner) = 3 FROM t",
    ),
}


@pytest.mark.parametrize(("script", "check", "id", "truth"), SENTENCES.values(), ids=SENTENCES)
def test_a_findings_sentence_is_true_of_its_mutant(tmp_path, script, check, id, truth):
    finding = fuzz(tmp_path, script, check, mutants=200).results[id]
    assert "ll 2 values of t.a are now" in finding["description"]
    assert replayed(script, finding["apply"], truth) == (True, True)


def test_a_rule_that_another_repeats_is_no_loss(tmp_path):
    script = """
    CREATE TABLE t (a TEXT NOT NULL UNIQUE CHECK (a IS NOT NULL)); CREATE UNIQUE INDEX again ON t (a);
    INSERT INTO t VALUES ('x'), ('y');
    """
    run = fuzz(tmp_path, script, NO_NULL, guards=[{"object": "t.a", "aspects": ["uniqueness", "domain"]}], mutants=300)
    assert [id for id in run.ids() if id.startswith(("lost-", "dropped-", "weakened-", "loosened-"))] == [
        "loosened-check-t-a"
    ]


def test_a_state_or_a_source_that_stopped_long_ago_cannot_go_stale(tmp_path):
    script = """
    CREATE TABLE t (status TEXT, source TEXT, at TEXT);
    INSERT INTO t VALUES ('failed', 'old', datetime('now', '-50 days')), ('done', 'new', datetime()), ('done', 'new', datetime());
    """
    run = fuzz(tmp_path, script, probe("SELECT count(*) FROM t WHERE at > datetime('now', '-1 day')", "gt", 0))
    assert ("t.at", "freshness") in run.claims
    assert "stale-groups-t-at" not in run.results
