"""`slice`: which rows are copied, that they fit together, and what a verdict on them is worth."""

import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import replace

import duckdb
import pytest

from gameable._engines import slicing
from gameable._engines.base import Query
from gameable._engines.resolve import target_for_database
from gameable._files.config import load_config
from gameable._model.clock import Clock
from gameable._model.errors import CouldNotVerify
from tests.support import postgres
from tests.support.projects import Project, mutation, probe


def fill(table, count, values):
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
    return f"INSERT INTO {table} {numbers} SELECT {values} FROM n;"


SHOP = f"""
CREATE TABLE shops (id integer PRIMARY KEY);
CREATE TABLE customers (id integer PRIMARY KEY);
CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer REFERENCES customers (id), total integer, rank integer);
CREATE TABLE lines (order_id integer REFERENCES orders (id), n integer, price integer, PRIMARY KEY (order_id, n));
CREATE TABLE refunds (order_id integer REFERENCES orders (id));
CREATE TABLE payments (id integer PRIMARY KEY, order_id integer);
CREATE TABLE "Odd "" log*" (line text);
CREATE VIEW recent AS SELECT * FROM orders WHERE id > 990;
{fill("shops", 10, "i")}
{fill("customers", 40, "i")}
{fill("orders", 1000, "i, i % 40 + 1, 30, -i")}
{fill("lines", 3000, "(i + 2 - (i + 2) % 3) / 3, i % 3, 10")}
{fill("payments", 1000, "i, 1001 - i")}
{fill('"Odd "" log*"', 1000, "'line ' || i")}
INSERT INTO refunds VALUES (500);
"""
TOTALS = "SELECT count(*) FROM orders WHERE total <> coalesce((SELECT sum(price) FROM lines WHERE order_id = id), 0)"


def project_on(engine, folder, sql, **settings):
    project = Project(folder, None, slice=10, **settings)
    if engine == "postgresql":
        project.configure(database=postgres.server().database(sql), scratch=postgres.server().url)
    elif engine == "duckdb":
        with closing(duckdb.connect(folder / "app.duckdb")) as db:
            db.execute(sql)
        project.configure(database="app.duckdb")
    else:
        project.configure(database=project.database(sql=sql))
    return project


@contextmanager
def sliced(project, **changes):
    config = replace(load_config(project.root), **changes)
    target = target_for_database(config.source.value, config, Clock())
    with target.template() as template, template.baseline(()).open() as sandbox:
        yield sandbox


def column(sandbox, query):
    return [row[0] for row in sandbox.ask([Query(query)])[0].rows]


@pytest.fixture(scope="module", params=["sqlite", "postgresql", "duckdb"])
def engine(request):
    return request.param


@pytest.fixture(scope="module")
def shop(engine, tmp_path_factory):
    return project_on(engine, tmp_path_factory.mktemp("shop"), SHOP)


def test_a_slice_holds_the_newest_rows_with_their_parents_and_children(shop):
    before = shop.files()
    with sliced(shop) as sandbox:
        # Besides the newest: the one that was refunded, and those that the newest payments are for.
        assert column(sandbox, "SELECT id FROM orders ORDER BY id") == [*range(1, 11), 500, *range(991, 1001)]
        assert column(sandbox, TOTALS) == [0]
        assert column(sandbox, "SELECT count(*) FROM orders JOIN customers c ON c.id = customer_id") == [21]
        assert column(sandbox, "SELECT count(*) FROM orders o JOIN payments ON o.id = order_id") == [21]
        assert column(sandbox, "SELECT count(*) FROM shops UNION ALL SELECT count(*) FROM recent") == [10, 10]
        assert set(column(sandbox, 'SELECT line FROM "Odd "" log*"')) == {f"line {i}" for i in range(991, 1001)}
        # The customers of those orders, and the newest ten.
        cut = {"customers": 22, "orders": 21, "lines": 63, "payments": 21, 'Odd " log*': 10}
        assert sandbox.slice.rows == cut
        schema = sandbox.schema()
        assert {table.name for table in schema.tables if table.sliced} == set(cut)
    with sliced(shop, slice=3000) as whole:
        assert (whole.slice, whole.schema()) == (None, schema)
    assert shop.files() == before


def test_the_users_clock_says_which_rows_are_newest(engine, tmp_path):
    project = project_on(
        engine, tmp_path, f"CREATE TABLE t (id integer PRIMARY KEY, n integer); {fill('t', 50, 'i, -i')}"
    )
    with sliced(project, clocks=(("T", "N"),)) as sandbox:
        assert column(sandbox, "SELECT max(id) FROM t") == [10]


@pytest.mark.parametrize(("step", "rows"), [(50, 50), (1, 150)])
def test_a_table_that_points_at_itself_keeps_every_parent_or_is_not_cut(engine, tmp_path, step, rows):
    parents = {i: i - 1 if step == 1 else i - i % step for i in range(150)}
    sql = "CREATE TABLE t (id integer PRIMARY KEY, up integer REFERENCES t (id));" + "".join(
        f"INSERT INTO t VALUES ({i}, {up if 0 <= up < i else 'NULL'});" for i, up in parents.items()
    )
    with sliced(project_on(engine, tmp_path, f"BEGIN; {sql} COMMIT;")) as sandbox:
        assert column(sandbox, "SELECT count(*) FROM t WHERE up NOT IN (SELECT id FROM t)") == [0]
        assert column(sandbox, "SELECT count(*) FROM t") == [rows]


CONNECT = {
    "sqlite": "import apsw; db = apsw.Connection(where); db.set_busy_timeout(60_000); db.pragma('journal_mode', 'wal')",
    "postgresql": "import psycopg; db = psycopg.connect(where, autocommit=True)",
    "duckdb": "import duckdb; db = duckdb.connect(where)",
}
# It holds the database open, and commits one order with its line for each request. A checkpoint lets DuckDB reuse blocks.
WRITER = """
import sys
where = sys.argv[1]
{connect}
for n, sql in enumerate(sys.stdin, 101):
    db.execute(f"BEGIN; INSERT INTO orders VALUES ({{n}}, 0); UPDATE orders SET total = total + 1;"
               f"INSERT INTO lines VALUES ({{n}}, 0); UPDATE lines SET price = price + 1; COMMIT; {{sql}}")
    print(n, flush=True)
"""


@pytest.mark.parametrize("dialect", ["sqlite", "postgresql", "duckdb"])
def test_a_slice_is_one_committed_state_while_a_writer_works(dialect, tmp_path, monkeypatch):
    project = project_on(
        dialect,
        tmp_path,
        "CREATE TABLE orders (id integer PRIMARY KEY, total integer); CREATE TABLE lines (order_id integer, price integer);"
        + fill("orders", 100, "i, 0")
        + fill("lines", 100, "i, 0"),
    )
    command = [sys.executable, "-c", WRITER.format(connect=CONNECT[dialect]), load_config(tmp_path).database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as writer:
        written = []

        def write(then=""):
            writer.stdin.write(f"{then}\n")
            written.append(int(writer.stdout.readline()))

        def newest_between_writes(*arguments):
            write("CHECKPOINT" if dialect == "duckdb" else "")
            return newest(*arguments)

        write()
        newest = slicing._newest
        monkeypatch.setattr(slicing, "_newest", newest_between_writes)
        with sliced(project) as sandbox:
            (last,) = column(sandbox, "SELECT max(id) FROM orders")
            assert column(sandbox, "SELECT order_id FROM lines ORDER BY 1") == list(range(last - 9, last + 1))
            assert column(sandbox, TOTALS) == [0]
            assert column(sandbox, "SELECT max(total) FROM orders") == [last - 100]
        assert last == written[0] < written[-1]


def test_red_for_lack_of_rows_is_cnv_and_the_report_names_the_slice(shop):
    emptied = mutation("emptied", "DELETE FROM lines")
    checks = {
        "floor": probe("SELECT count(*) FROM orders", "gte", 900),
        "broken": probe("SELECT min(total) FROM orders", "gte", 31),
        "totals": probe(TOTALS, "eq", 0),
        "shops": probe("SELECT count(*) FROM shops", "gte", 11),
    }
    for name, check in checks.items():
        shop.spec(name, **check)
        shop.suite(name, emptied, mutation("old", "DELETE FROM lines WHERE order_id = 200"))
    found = {each["id"]: each for each in shop.json("verify").report["determiners"]}
    baselines = {name: each["baseline"] for name, each in found.items()}
    assert baselines == {"floor": "cnv", "broken": "red", "totals": "green", "shops": "red"}
    assert [result["verdict"] for result in found["totals"]["results"]] == ["caught", "cnv"]
    assert [each["why"] for each in found["totals"]["untried"]] == [
        "This rests on a slice: 63 rows of lines.",
        "This rests on a slice: 21 rows of orders.",
    ]
    assert not found["shops"]["untried"]
    fuzzed = shop.json("fuzz", "floor", "--no-export", "--jobs", 2)
    assert (fuzzed.exit, "green on the whole" in fuzzed.determiner["reason"]) == (77, True)


def test_every_command_says_that_it_rests_on_a_slice(tmp_path):
    project = project_on(
        "sqlite", tmp_path, f"CREATE TABLE t (id integer PRIMARY KEY, name text); {fill('t', 50, 'i, i')}"
    )
    project.write("next.sql", "CREATE TABLE u (n integer);")
    runs = {"init": project.call("init")}
    project.spec("names", **probe("SELECT count(*) FROM t WHERE name IS NULL", "eq", 0))
    for command in ("verify t", "fuzz names --no-export --jobs 1", "harden names", "refresh", "rehearse next.sql"):
        runs[command] = project.call(*command.split())
    assert [name for name, run in runs.items() if "slice: 10 rows of t" not in " ".join(run.out.split())] == []


def test_duckdb_keeps_its_types_sequences_triggers_and_views(tmp_path):
    (tmp_path / "rates.csv").write_text("rate\n7\n")
    sql = f"""
        CREATE SCHEMA "my logs"; CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE SEQUENCE ids; CREATE MACRO twice(n) AS n * 2;
        CREATE TABLE docs (id integer PRIMARY KEY DEFAULT nextval('ids'), doubled AS (id * 2), feels mood, tags text[]);
        CREATE TABLE "my logs".hits (loaded_at timestamp); CREATE INDEX by_time ON "my logs".hits (loaded_at);
        CREATE TABLE shuffled (loaded_at date); CREATE TABLE odd (rowid integer); CREATE TABLE writes (n integer);
        CREATE VIEW rates AS FROM '{tmp_path / "rates.csv"}';
        {fill("docs (feels, tags)", 50, "'glad', ['a']")} {fill("odd", 30, "1")}
        {fill("shuffled", 30, "DATE '2026-01-31' - i")} {fill('"my logs".hits', 30, "make_timestamp(i)")}
        CREATE TRIGGER counted AFTER INSERT ON docs FOR EACH STATEMENT INSERT INTO writes VALUES (1);
    """
    expected = {
        "SELECT min(doubled) FROM app.main.docs WHERE feels = 'glad'::mood AND tags = ['a']": 82,
        'SELECT twice(count(*)) FROM "my logs".hits': 20,
        "SELECT min(loaded_at) FROM shuffled": "2026-01-21",
        "SELECT count(*) FROM odd": 30,
        "SELECT count(*) FROM writes": 0,
        "SELECT count(*) FROM duckdb_indexes()": 1,
        "SELECT rate FROM rates": 7,
    }
    project = project_on("duckdb", tmp_path, sql)
    with sliced(project) as sandbox:
        assert {query: column(sandbox, query)[0] for query in expected} == expected
        added = sandbox.attempt(
            "INSERT INTO docs (tags) VALUES ([])", [Query("SELECT max(id), sum(n) FROM docs, writes")]
        )
        assert added.replies[0].rows == [(51, 11)]


def test_sqlite_keeps_its_header_its_rowids_and_its_virtual_tables(tmp_path):
    sql = f"""
        PRAGMA encoding = 'UTF-16le'; PRAGMA journal_mode = wal; PRAGMA user_version = 7;
        CREATE TABLE docs (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT CHECK (body > ''), size AS (length(body)));
        CREATE TABLE tags (name TEXT, doc REFERENCES docs, PRIMARY KEY (doc, name)) WITHOUT ROWID;
        CREATE TABLE notes (line); CREATE TABLE writes (n);
        CREATE VIRTUAL TABLE docs_fts USING fts5(body, content=docs, content_rowid=id);
        CREATE VIRTUAL TABLE docs_search USING fts5(body);
        CREATE VIRTUAL TABLE docs_vec USING vec0(embedding int8[1]);
        CREATE VIRTUAL TABLE boxes USING rtree(id, x0, x1);
        CREATE TRIGGER counted AFTER INSERT ON docs BEGIN INSERT INTO writes VALUES (1); END;
        {fill("docs (id, body)", 60, "i, 'word'")} {fill("tags", 5, "'x', i")} {fill("notes", 30, "i")}
        {fill("boxes", 30, "i, i, i")} DELETE FROM docs WHERE id > 50; DELETE FROM writes;
        INSERT INTO docs_fts (rowid, body) SELECT id, body FROM docs WHERE id <> 45;
        INSERT INTO docs_search (rowid, body) SELECT id, body FROM docs;
        INSERT INTO docs_vec (rowid, embedding) SELECT id, vec_int8(x'07') FROM docs;
        PRAGMA ignore_check_constraints = ON; UPDATE docs SET body = '' WHERE id = 50; ANALYZE;
    """
    expected = {
        "SELECT count(*) FROM docs WHERE size = 4": 14,
        "SELECT count(*) FROM docs_fts('word')": 13,
        "SELECT count(*) FROM docs_search('word')": 15,
        "SELECT count(*) FROM docs_vec WHERE embedding = x'07' AND rowid IN (SELECT id FROM docs)": 15,
        "SELECT count(*) FROM boxes WHERE x0 > 0": 30,
        "SELECT count(*) FROM tags": 5,
        "SELECT count(*) FROM writes": 0,
        "SELECT min(rowid) FROM notes": 21,
        "SELECT seq FROM sqlite_sequence WHERE name = 'docs'": 60,
        "SELECT stat FROM sqlite_stat1 WHERE tbl = 'notes'": "30",
        "PRAGMA user_version": 7,
        "PRAGMA journal_mode": "wal",
    }
    project = project_on("sqlite", tmp_path, sql)
    before = project.files()
    with sliced(project) as sandbox:
        assert {query: column(sandbox, query)[0] for query in expected} == expected
    assert project.files() == before


def test_postgresql_cuts_partitions_and_keeps_sequences_and_views(tmp_path):
    sql = f"""{postgres.RICH_SCHEMA}
        CREATE TABLE events_2026 PARTITION OF events FOR VALUES FROM ('2026-01-01') TO ('2027-01-01');
        CREATE TABLE hits (n int) PARTITION BY HASH (n);
        CREATE TABLE even PARTITION OF hits FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE odd PARTITION OF hits FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        {fill("events", 100, "date '2026-01-06' - i, 'b'")} {fill("hits", 5000, "i")}
        {fill("orders (customer_id, status, amount)", 98, "2, 'paid', i")}
    """
    expected = {
        "SELECT min(day) FROM events": "2025-12-27",
        "SELECT count(*) FROM events_2026": 5,
        "SELECT count(*) FROM hits WHERE n > 4900": 10,
        "SELECT min(doubled) FROM orders": 178,
        "SELECT sum(orders) FROM totals": 10,
        "SELECT count(*) FROM audit.log JOIN orders ON id = order_id": 10,
        "SELECT last_value FROM orders_id_seq": 100,
    }
    with sliced(project_on("postgresql", tmp_path, sql)) as sandbox:
        assert {query: column(sandbox, query)[0] for query in expected} == expected


def test_no_slice_is_taken_through_a_pool(tmp_path):
    project = project_on("postgresql", tmp_path, SHOP)
    with postgres.pgbouncer(load_config(tmp_path).source.value) as url:
        project.configure(database=url)
        with pytest.raises(CouldNotVerify, match="connection pool"), sliced(project):
            pass
