"""Reading a user's real database: through a pool, on a standby, and with a login that cannot see everything."""

import subprocess
from functools import partial
from pathlib import Path

import pytest

from gameable._engines.base import Command, Exited, Query, Refusal, Rows, Trouble
from gameable._engines.postgres.address import Address
from gameable._engines.postgres.cluster import private_cluster
from gameable._model.errors import CouldNotVerify, InputError
from tests.support.postgres import Server, ask_copy, ask_live, pgbouncer, sandbox_of, server

TABLE = "CREATE TABLE t (n int); INSERT INTO t VALUES (1);"
COUNT = Query("SELECT count(*) FROM t")
ONE = Rows([(1,)])
WIPE = Command('psql -X "$DATABASE_URL" -c "DELETE FROM t"')
SESSION = """
    SELECT pg_backend_pid(), current_user::text, (SELECT string_agg(name || setting, ' ' ORDER BY name) FROM pg_settings),
        (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_cursors WHERE is_holdable)
"""


@pytest.fixture
def pool():
    """A pooled URL. After the test, the application must find its one session as it left it."""
    with pgbouncer(server().database(TABLE)) as url:
        before = server().run(SESSION, url)
        yield url
        assert server().run(SESSION, url) == before


def test_a_copy_through_a_pool_is_refused(tmp_path, pool):
    with pytest.raises(CouldNotVerify, match=r"connection pool.*direct URL"):
        ask_copy(tmp_path, pool, COUNT)


def test_a_scratch_server_behind_a_pool_is_refused(tmp_path, pool):
    with pytest.raises(CouldNotVerify, match=r"connection pool.*direct URL"), sandbox_of(tmp_path, TABLE, scratch=pool):
        pass


def test_probes_run_through_a_pool_and_leave_no_trace(tmp_path, pool):
    assert ask_live(tmp_path, f"{pool}&pgbouncer=true&schema=public", COUNT) == ONE
    assert ask_live(tmp_path, pool, Query("SELECT set_config('search_path', '', false)")) == Rows([("",)])
    assert isinstance(ask_live(tmp_path, pool, Query("TABLE missing")), Refusal)


def test_a_probe_may_seed_random_numbers_only_in_a_session_of_its_own(tmp_path, pool):
    query = Query("SELECT count(*) FROM t, setseed(0.5)")
    assert "connection pool" in ask_live(tmp_path, pool, query).reason
    assert ask_live(tmp_path, server().database(TABLE), query) == ONE


@pytest.mark.parametrize("settings", [{}, {"ignore_startup_parameters": "options"}])
def test_a_command_that_a_pool_would_not_keep_read_only_is_trouble(tmp_path, settings):
    with pgbouncer(server().database(TABLE), **settings) as url:
        assert "direct URL" in ask_live(tmp_path, url, WIPE).reason
        assert ask_live(tmp_path, url, COUNT) == ONE


@pytest.mark.parametrize("options", ["", "&options=-c%20work_mem%3D8MB"])
def test_a_command_on_the_real_database_is_read_only(tmp_path, options):
    url = server().database(TABLE) + options
    wiped = ask_live(tmp_path, url, WIPE)
    assert (type(wiped), wiped.code, ask_live(tmp_path, url, COUNT)) == (Exited, 1, ONE)


def test_a_url_may_hold_the_options_of_other_drivers(tmp_path):
    url = server().database(f'CREATE TABLE t (); CREATE SCHEMA "My app"; SET search_path = "My app"; {TABLE}')
    url += "&schema=My%20app&connection_limit=1&pool_timeout=5&statement_cache_size=0&ssl=disable"
    assert ask_live(tmp_path, url, COUNT) == ask_copy(tmp_path, url, COUNT) == ONE
    assert ask_live(tmp_path, url, Command(f'psql -XAt "$DATABASE_URL" -c "{COUNT.sql}"')) == Exited(0, "1")


def test_an_unknown_option_is_named_unless_it_may_be_part_of_a_password():
    with pytest.raises(InputError, match="`sslmod`"):
        Address.parse("postgresql://me:pw@db/app?sslmod=require", "the target")
    with pytest.raises(InputError, match="percent-encode") as raised:
        Address.parse("postgresql://me:a/b?s3cret=c@db/app", "the target")
    assert "s3cret" not in str(raised.value)
    assert Address.parse("postgresql://me:a?schema=b@db/app", "the target").get("password") == "a?schema=b"


@pytest.fixture(scope="module")
def standby():
    """A replica of a small cluster, with pg_stat_statements loaded. Its address is a superuser's."""
    server()
    with private_cluster() as primary:
        Server(primary).run(f"""{TABLE} CREATE UNLOGGED TABLE cache (n int); CREATE EXTENSION pg_stat_statements;
            CREATE ROLE monitor LOGIN IN ROLE pg_monitor; CREATE ROLE plain LOGIN""")
        home = Path(primary.get("host"))
        run = partial(subprocess.run, check=True, cwd="/", stdout=subprocess.DEVNULL, user=home.stat().st_uid)
        run(["pg_basebackup", "-d", primary.url, "-D", home / "standby", "-R", "-c", "fast", "--no-sync"])
        settings = "-c listen_addresses= -c max_connections=300 -c max_locks_per_transaction=256 -c fsync=off"
        options = f"-p 5433 -k {home} {settings} -c shared_preload_libraries=pg_stat_statements"
        run(["pg_ctl", "start", "-D", home / "standby", "-l", home / "standby.log", "-o", options])
        try:
            yield primary.but(port="5433")
        finally:
            run(["pg_ctl", "stop", "-D", home / "standby", "-m", "immediate"])


@pytest.mark.parametrize("query", ["TABLE cache", "SELECT pg_current_wal_lsn()", "SELECT txid_current()"])
def test_what_a_standby_cannot_answer_is_trouble(tmp_path, standby, query):
    assert ask_live(tmp_path, standby.url, COUNT) == ONE
    assert isinstance(ask_live(tmp_path, standby.url, Query(query)), Trouble)


def test_what_the_server_is_not_set_up_for_is_trouble_but_an_unfilled_view_is_red(tmp_path):
    schema = "CREATE EXTENSION pg_stat_statements; CREATE MATERIALIZED VIEW unfilled AS SELECT 1 WITH NO DATA"
    queries = ("TABLE pg_stat_statements", "SELECT pg_last_committed_xact()", "TABLE unfilled")
    with sandbox_of(tmp_path, schema) as sandbox:
        assert [type(reply) for reply in sandbox.ask(list(map(Query, queries)))] == [Trouble, Trouble, Refusal]


@pytest.fixture(scope="module")
def half_seen():
    """A login that may read the table t and two views, and nothing else."""
    url = server().database("""CREATE TABLE t (n int PRIMARY KEY); CREATE TABLE u (id serial);
        CREATE SCHEMA closed; CREATE DOMAIN closed.price AS int;
        CREATE FUNCTION secret() RETURNS int RETURN 1; REVOKE ALL ON FUNCTION secret FROM PUBLIC;
        CREATE VIEW domains AS SELECT 1 AS n;
        CREATE VIEW stuck AS SELECT pid FROM pg_stat_activity WHERE state = 'active';
        CREATE FUNCTION states() RETURNS SETOF text LANGUAGE sql AS 'SELECT state FROM pg_stat_activity';
        CREATE FUNCTION all_states() RETURNS SETOF text LANGUAGE sql SECURITY DEFINER
            AS 'SELECT state FROM pg_stat_activity';
        CREATE ROLE watcher LOGIN; GRANT SELECT ON t, domains, stuck TO watcher""")
    return Address.parse(url, "").but(user="watcher")


@pytest.mark.parametrize(
    ("source", "hidden"),
    [
        ("information_schema.columns WHERE table_name = 't'", None),
        ("information_schema.columns, domains WHERE table_name = 't'", None),
        ("pg_constraint WHERE conrelid = 't'::regclass", None),
        ("pg_tables, pg_stat_user_tables, pg_locks", None),
        ("information_schema.columns WHERE table_schema = 'public'", "public.u"),
        ("information_schema.columns WHERE table_name <> 't'", "public.u"),
        ("information_schema.columns WHERE NOT (table_name = 't')", "public.u"),
        ("information_schema.table_constraints WHERE table_name = 't'", "public.t"),
        ("information_schema.role_table_grants WHERE table_name = 't'", "public.t"),
        ("information_schema.sequences", "public.u_id_seq"),
        ("information_schema.routines", "secret()"),
        ("information_schema.routines WHERE routine_name = 'states'", None),
        ("information_schema.routines WHERE routine_name = 'states' AND routine_definition > ''", "states()"),
        ("information_schema.schemata", "closed"),
        ("information_schema.schemata WHERE schema_name = 'public'", None),
        ("information_schema.views", None),
        ("information_schema.views WHERE view_definition LIKE '%n%'", "public.domains"),
        ("information_schema.domains", "some rows"),
        ("pg_stats_ext", "some rows"),
        ("pg_sequences WHERE last_value > max_value / 2", "public.u_id_seq"),
        ("pg_settings WHERE name = 'fsync'", None),
        ("pg_settings WHERE pending_restart", "some settings"),
        ("pg_stat_activity WHERE datname = current_database()", None),
        ("pg_stat_activity WHERE state = 'idle in transaction'", "other roles' activity"),
        ("pg_stat_replication WHERE replay_lag > '1 minute'", "other roles' activity"),
        ("pg_stat_ssl", "other roles' activity"),
        ("stuck", "other roles' activity"),
        ("states()", "other roles' activity"),
        ("all_states()", None),
    ],
)
def test_a_system_view_that_hides_rows_from_the_login_is_trouble(tmp_path, half_seen, source, hidden):
    query = Query(f"SELECT count(*) > 0 FROM {source}")
    reply = ask_live(tmp_path, half_seen.url, query)
    assert f"hides {hidden} from" in reply.reason if hidden else reply == ONE
    assert isinstance(ask_live(tmp_path, half_seen.but(user="postgres").url, query), Rows)


def test_a_setting_that_the_login_may_not_see_is_trouble(tmp_path, half_seen):
    query = Query("SELECT count(*) FROM pg_settings WHERE name IN ('fsync', 'data_directory')")
    assert isinstance(ask_live(tmp_path, half_seen.url, query), Trouble)


@pytest.mark.parametrize(
    "source", ["pg_stat_activity WHERE backend_type = 'checkpointer'", "pg_stat_statements WHERE query LIKE 'BEGIN%'"]
)
def test_only_a_monitoring_login_sees_what_others_run(tmp_path, standby, source):
    query = Query(f"SELECT count(*) > 0 FROM {source}")
    assert "pg_read_all_stats" in ask_live(tmp_path, standby.but(user="plain").url, query).reason
    assert ask_live(tmp_path, standby.but(user="monitor").url, query) == ONE
