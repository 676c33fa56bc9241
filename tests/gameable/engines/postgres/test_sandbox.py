from datetime import UTC, datetime

import pytest

from gameable._engines.base import Mutant, Obstacle, Query, Refusal, Rows, Trouble
from gameable._model.suites import Script
from tests.support.postgres import RICH_SCHEMA, sandbox_of, server

EXTRA = """
CREATE TABLE lines (order_id integer REFERENCES orders);
INSERT INTO lines VALUES (1);
CREATE VIEW recent AS SELECT * FROM customers WHERE joined > now() - interval '1 day';
CREATE FUNCTION paid() RETURNS bigint LANGUAGE plpgsql AS $$BEGIN RETURN (SELECT count(status) FROM orders); END$$;
CREATE FUNCTION today() RETURNS date LANGUAGE plpgsql AS $$BEGIN RETURN current_date; END$$;
"""
NEW_ORDER = "INSERT INTO orders (customer_id, status) VALUES (1, 'paid')"


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with sandbox_of(tmp_path_factory.mktemp("project"), RICH_SCHEMA + EXTRA) as sandbox:
        yield sandbox


def value(sandbox, query, sql="", **options):
    mutant = sandbox.attempt(sql, [Query(query)], **options)
    assert isinstance(mutant, Mutant), mutant
    assert isinstance(mutant.replies[0], Rows), mutant
    return mutant.replies[0].rows[0][0]


@pytest.mark.parametrize(
    ("expression", "cell"),
    [
        ("12345678901234567890123.00", 12345678901234567890123),
        ("7.25", 7.25),
        ("'NaN'::float8", "NaN"),
        ("'Infinity'::numeric", float("inf")),
        ("'\\x00ff'::bytea", b"\0\xff"),
        ("'2025-01-01 02:00+02'::timestamptz", "2025-01-01 00:00:00+00"),
        ("'infinity'::date", "infinity"),
        ("ARRAY[1, 2]", "{1,2}"),
        ("'{\"a\":1}'::jsonb", '{"a": 1}'),
    ],
)
def test_cells_are_exact_numbers_bytes_or_text(sandbox, expression, cell):
    found = value(sandbox, f"SELECT {expression}")
    assert (type(found), found) == (type(cell), cell)


def test_sequences_are_restored(sandbox):
    assert [value(sandbox, "SELECT max(id) FROM orders", NEW_ORDER) for _ in range(2)] == [3, 3]
    assert sandbox.attempt("SELECT setval('orders_id_seq', 1)", [], watch=True).changed
    assert not sandbox.attempt(
        f"{NEW_ORDER}; DELETE FROM orders WHERE id = 3; DELETE FROM audit.log WHERE order_id = 3", [], watch=True
    ).changed
    assert value(sandbox, "SELECT last_value FROM orders_id_seq") == 2


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize(
    ("sql", "obstacle"),
    [
        ("UPDATE orders SET customer_id = 99", Obstacle.FOREIGN_KEY),
        ("DELETE FROM orders", Obstacle.FOREIGN_KEY),
        ("TRUNCATE orders", Obstacle.FOREIGN_KEY),
        ("UPDATE orders SET amount = 2000000", Obstacle.TRIGGER),
        ("UPDATE customers SET mood = ''", Obstacle.TYPE),
    ],
)
def test_foreign_keys_and_triggers_stay_on(sandbox, sql, obstacle, fresh):
    assert sandbox.attempt(sql, [], fresh=fresh).obstacle is obstacle


@pytest.mark.parametrize(
    ("sql", "query", "seen"),
    [
        ("SET session_replication_role = replica; DELETE FROM customers", "SELECT count(*) FROM orders", 2),
        ("CREATE TEMP TABLE orders (id int)", "SELECT count(*) FROM orders", 2),
        ("SET search_path = audit; DELETE FROM log", "SELECT count(*) FROM orders", 2),
        (
            "ALTER TYPE mood ADD VALUE 'new'; UPDATE customers SET mood = 'new'",
            "SELECT max(mood) FROM customers",
            "new",
        ),
        (f"{NEW_ORDER}; ALTER TABLE orders DROP note", "SELECT max(id) FROM orders", 3),
        ("DO $$BEGIN DELETE FROM lines; COMMIT; END$$", "SELECT count(*) FROM lines", 0),
        ("COPY lines FROM stdin;\n2\n\\.\n", "SELECT count(*) FROM lines", 2),
        ("DO $$BEGIN UPDATE orders SET note = 'grant it'; END$$", "SELECT min(note) FROM orders", "grant it"),
    ],
)
def test_probes_see_what_another_client_would(sandbox, sql, query, seen):
    assert value(sandbox, query, sql) == seen
    assert value(sandbox, "SELECT count(*) FROM lines") == 1


@pytest.mark.parametrize(
    "sql",
    [
        "COPY orders TO PROGRAM 'true'",
        "COPY (SELECT 1) TO '{folder}/out'",
        "COPY lines FROM '{folder}/in'",
        "SELECT pg_catalog.\"lo_export\" (1, '{folder}/out')",
        "ALTER SYSTEM SET work_mem = '5MB'",
        "ALTER ROLE CURRENT_USER SET work_mem = '5MB'",
        "DROP DATABASE missing",
        "RESET SESSION AUTHORIZATION",
        "DO $$BEGIN IF true THEN CREATE ROLE extra; END IF; END$$",
        "DO $$BEGIN EXECUTE 'COPY orders TO ''{folder}/out'''; END$$",
        "\\! true",
    ],
)
def test_a_mutation_that_would_leave_the_sandbox_is_refused(sandbox, sql, tmp_path):
    refusal = sandbox.attempt(sql.format(folder=tmp_path), [])
    assert isinstance(refusal, Refusal)
    assert "outside" in refusal.reason or "psql" in refusal.reason


def test_the_server_stops_what_the_words_do_not_show(sandbox):
    assert value(sandbox, "SELECT rolsuper FROM pg_roles WHERE rolname = session_user") == 0
    assert isinstance(sandbox.attempt("DO $$BEGIN EXECUTE 'CREATE' || ' ROLE extra'; END$$", []), Trouble)
    assert "extra" not in server().names()


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT nextval('orders_id_seq')",
        "WITH gone AS (DELETE FROM lines RETURNING 1) SELECT count(*) FROM gone",
        "SELECT * INTO extra FROM orders",
        "SELECT id FROM orders FOR UPDATE",
        "EXPLAIN ANALYZE DELETE FROM lines",
        "EXPLAIN ANALYZE CREATE TABLE extra AS SELECT 1",
        "SELECT lo_create(0)",
        "SELECT query_to_xml('SELECT lo_create(0)', true, true, '')",
    ],
)
def test_a_probe_that_would_write_is_refused(sandbox, sql):
    assert isinstance(sandbox.ask([Query(sql)])[0], Refusal)


def test_a_lost_connection_is_trouble_and_the_sandbox_recovers(sandbox):
    server().run(f"SELECT pg_terminate_backend({value(sandbox, 'SELECT pg_backend_pid()')}, 5000)")
    assert isinstance(sandbox.ask([Query("SELECT 1")])[0], Trouble)
    assert value(sandbox, "SELECT count(*) FROM orders") == 2


@pytest.mark.parametrize(
    ("query", "columns", "catalogue"),
    [
        (
            "SELECT since FROM first_joined",
            {("first_joined", "since"), ("joined", "joined"), ("customers", "id"), ("customers", "joined")},
            False,
        ),
        ("SELECT count(*), count(*) FROM audit.log;", {("audit.log", "")}, False),
        ("SELECT paid()", {("orders", "status")}, False),
        ("SELECT to_regclass('orders') IS NOT NULL", set(), True),
        ("SELECT count(*) FROM pg_index WHERE indrelid = 'orders'::regclass", set(), True),
        ("SELECT count(*) FROM information_schema.columns", set(), True),
    ],
)
def test_reads_follow_views_and_functions(sandbox, query, columns, catalogue):
    access = sandbox.reads(query)
    assert (access.columns, access.catalogue) == (columns, catalogue)


def test_writes_leave_out_what_triggers_do(sandbox):
    sql = "UPDATE orders o SET (amount, note) = (1, ''); TRUNCATE audit.log; ALTER SEQUENCE customers_id_seq RESTART"
    assert sandbox.writes(sql).columns == {
        ("orders", "amount"),
        ("orders", "note"),
        ("audit.log", ""),
        ("customers", ""),
    }


def test_rolled_back_rows_do_not_pile_up(tmp_path):
    pages = "SELECT max((ctid::text::point)[0]) FROM t"
    with sandbox_of(tmp_path, "CREATE TABLE t AS SELECT generate_series(1, 226) n") as sandbox:
        assert max(value(sandbox, pages, "UPDATE t SET n = 0") for _ in range(100)) <= 21


def test_now_is_pinned_or_the_answer_is_trouble(tmp_path):
    seed = Script("UPDATE customers SET joined = now(); DO $$BEGIN UPDATE orders SET note = current_date; END$$")
    with sandbox_of(tmp_path, RICH_SCHEMA + EXTRA, now=datetime(2020, 2, 3, 4, tzinfo=UTC), seeds=[seed]) as sandbox:
        query = """
            SELECT max(joined), (SELECT max(note) FROM orders), pg_catalog.now(), LOCALTIMESTAMP(0) AS current_date,
                   'yesterday'::date, age(timestamp '2020-02-01'), 'now()' FROM customers
        """
        now = "2020-02-03 04:00:00"
        expected = (f"{now}+00", "2020-02-03", f"{now}+00", now, "2020-02-02", "2 days", "now()")
        assert sandbox.ask([Query(query)]) == [Rows([expected])]
        for reply in sandbox.ask([Query("SELECT count(*) FROM recent"), Query("SELECT today()")]):
            assert isinstance(reply, Trouble)
            assert "--now" in reply.reason
