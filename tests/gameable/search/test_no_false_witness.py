"""Over generated schemas, judged by a client of the test's own."""

from contextlib import closing

import apsw
from hypothesis import HealthCheck, given, settings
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


@settings(derandomize=True, database=None, deadline=None, max_examples=12, suppress_health_check=list(HealthCheck))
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
    run = fuzz(tmp_path_factory.mktemp("project"), script, probe(query, "eq", 1), "--claim-all", mutants=300)
    assert not [note for note in run.determiner["notes"] if "could not be judged" in note]
    assert run.ids()
    for id in run.ids():
        assert replayed(script, run.results[id]["apply"], query) == (True, True), id
    for line in run.trace[::3]:
        seen = replayed(script, line["apply"], query)
        assert line["result"] == ("rejected" if seen is None else "green" if seen[0] else "red"), line["apply"]
    assert len({line["apply"] for line in run.trace}) == len(run.trace)


def test_no_step_of_a_mask_can_be_left_out(tmp_path):
    query = "SELECT count(*) >= 190 AND max(lent_at) > datetime('now', '-1 day') FROM loans"
    first, mask = fuzz(tmp_path, LIBRARY, probe(query, "eq", 1)).results["masked-loans"]["apply"].splitlines()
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
