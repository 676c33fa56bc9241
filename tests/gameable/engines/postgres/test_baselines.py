import signal
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from gameable._engines.base import Mutant, Query, Refusal, Rows, Trouble
from gameable._engines.postgres.address import Address
from gameable._engines.postgres.cluster import private_cluster
from gameable._engines.postgres.loading import Original
from gameable._engines.postgres.scratch import new_name
from gameable._engines.postgres.target import PostgresTarget
from gameable._model.clock import Clock
from gameable._model.errors import BaselineError, CouldNotVerify, InputError
from gameable._model.project import Config, Source, SourceKind
from tests.support.postgres import (
    RICH_SCHEMA,
    Server,
    ask_copy,
    ask_live,
    config_for,
    eventually,
    sandbox_of,
    server,
    target_for,
)

TABLE = "CREATE TABLE t (n int); INSERT INTO t VALUES (1);"
COUNT = Query("SELECT count(*) FROM t")
ONE = [Rows([(1,)])]


@pytest.mark.parametrize("ending", [None, RuntimeError, KeyboardInterrupt])
def test_nothing_is_left_on_the_scratch_server(tmp_path, ending):
    before = server().names()
    try:
        with sandbox_of(tmp_path, TABLE) as sandbox:
            assert sandbox.ask([COUNT]) == ONE
            assert len(server().names() - before) == 3
            if ending:
                raise ending
    except (RuntimeError, KeyboardInterrupt):
        pass
    assert server().names() == before


def test_only_what_dead_runs_made_is_swept(tmp_path):
    dead = new_name("gameable_0123456789ab")
    lookalikes = {f"{dead}_keep", "gameable_0123456789ab_00000000_00000000"}
    with sandbox_of(tmp_path, TABLE) as running:
        for name in (dead, *lookalikes):
            server().run(f"CREATE DATABASE {name}")
        before = server().names()
        with sandbox_of(tmp_path, TABLE):
            pass
        assert before - server().names() == {dead}
        assert running.ask([COUNT]) == ONE


CHILD = """
import sys
from gameable._engines.postgres.cluster import private_cluster
with private_cluster() as address:
    print(address.get("host"), flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_private_cluster_ends_with_its_run(tmp_path, ending):
    server()
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", CHILD], stdin=pipe, stdout=pipe, stderr=pipe, text=True) as child:
        home = Path(child.stdout.readline().strip())
        assert (home / ".s.PGSQL.5432").exists()
        child.send_signal(ending)
        child.wait()
    assert eventually(lambda: not (home / "data" / "postmaster.pid").exists())
    if ending is signal.SIGKILL:
        with sandbox_of(tmp_path, TABLE + "GRANT SELECT ON t TO reporter", scratch=None) as sandbox:
            query = "SELECT current_setting('listen_addresses'), has_table_privilege('reporter', 't', 'SELECT')"
            assert sandbox.ask([Query(query)]) == [Rows([("", 1)])]
    assert not home.parent.exists()


def test_a_dump_loads_and_never_touches_the_database_that_it_names(tmp_path):
    url = server().database(RICH_SCHEMA + "UPDATE orders SET note = E'it''s;\\n\\\\.' WHERE id = 1")
    server().run("CREATE ROLE departed; GRANT SELECT ON orders TO departed; ALTER TABLE events OWNER TO departed", url)
    dump = subprocess.run(["pg_dump", "--create", "--clean", url], capture_output=True, text=True, check=True).stdout
    server().run("DROP OWNED BY departed; DROP ROLE departed; UPDATE orders SET note = 'since'", url)
    with sandbox_of(tmp_path, "\ufeff" + dump.replace("\n", "\r\n")) as sandbox:
        assert sandbox.ask([Query("SELECT max(note), max(id) FROM orders")]) == [Rows([("it's;\n\\.", 2)])]
    assert server().run("SELECT max(note) FROM orders", url) == [("since",)]


@pytest.mark.parametrize(
    ("script", "error", "words"),
    [
        (f"{TABLE}\n\nDROP TABLE gone;", BaselineError, r"schema\.sql:3: .*gone"),
        ("CREATE EXTENSION no_such_thing", CouldNotVerify, "no_such_thing.*Install"),
        ("\\! true", BaselineError, "psql"),
        ("\\ir schema.sql", BaselineError, "includes itself"),
    ],
)
def test_a_bad_script_is_explained(tmp_path, script, error, words):
    with pytest.raises(error, match=words), sandbox_of(tmp_path, script):
        pass


def test_a_database_in_use_is_copied_with_its_search_path(tmp_path):
    url = server().database(f"CREATE SCHEMA app; SET search_path = app; {TABLE} CREATE TABLE public.t ()")
    server().run(f"ALTER DATABASE {Address.parse(url, '').get('dbname')} SET search_path = app, public")
    with closing(Address.parse(url, "").connect()) as client:
        client.execute("BEGIN; INSERT INTO t VALUES (2)")
        target = target_for(tmp_path, url.replace("postgresql:", "postgresql+asyncpg:"))
        with target.template() as template, template.baseline(()).open() as sandbox:
            assert sandbox.ask([COUNT]) == ONE
            assert [(table.name, table.ref) for table in sandbox.schema().tables] == [
                ("app.t", "app.t"),
                ("t", "public.t"),
            ]


def test_a_copy_cannot_write_through_a_foreign_table(tmp_path):
    real = server().database(TABLE)
    host, name = (Address.parse(real, "").get(part) for part in ("host", "dbname"))
    script = f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{host}', port '5432', dbname '{name}');
        CREATE USER MAPPING FOR PUBLIC SERVER far OPTIONS (user 'postgres', password_required 'false');
        CREATE FOREIGN TABLE t (n int) SERVER far;
        GRANT ALL ON t TO PUBLIC;
    """
    with sandbox_of(tmp_path, script) as sandbox:
        assert isinstance(sandbox.attempt("DELETE FROM t", [], fresh=True), Refusal)
    assert server().run(COUNT.sql, real) == [(1,)]


def test_a_role_that_can_only_create_databases_is_enough(tmp_path):
    server().run("CREATE ROLE builder LOGIN CREATEDB")
    before = server().names()
    with sandbox_of(tmp_path, TABLE, scratch=server().address.but(user="builder").url) as sandbox:
        assert sandbox.attempt("DELETE FROM t", [COUNT], watch=True) == Mutant([Rows([(0,)])], changed=True)
    assert server().names() == before


def test_such_a_role_copies_a_database_whose_extras_need_a_superuser(tmp_path):
    url = server().database(f"""{TABLE} CREATE ROLE copier LOGIN CREATEDB; CREATE ROLE app;
        ALTER DEFAULT PRIVILEGES FOR ROLE app GRANT SELECT ON TABLES TO copier;
        GRANT SELECT ON pg_authid TO app; REVOKE ALL ON LANGUAGE plpgsql FROM PUBLIC;
        CREATE PUBLICATION everything FOR ALL TABLES; COMMENT ON PUBLICATION everything IS 'for the warehouse';
        CREATE PUBLICATION one_schema FOR TABLES IN SCHEMA public;
        CREATE FUNCTION noted() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
        CREATE EVENT TRIGGER noted ON sql_drop EXECUTE FUNCTION noted();
        ALTER EVENT TRIGGER noted DISABLE; COMMENT ON EVENT TRIGGER noted IS 'audit'""")
    assert [ask_copy(tmp_path, url, COUNT, scratch=server().address.but(user="copier").url)] == ONE


def database_in(locale, version=15):
    if server().run("SELECT current_setting('server_version_num')::int / 10000")[0][0] < version:
        pytest.skip(f"this locale needs PostgreSQL {version}")
    return server().database(options=f"TEMPLATE template0 {locale}")


SPELLING = Query("""SELECT 'a' < 'B', 'a9' < 'a10', 'b' < 'a', upper('ißé'), '٣' ~ '[[:digit:]]', length('é'),
    to_tsvector('Häuser')""")


@pytest.mark.parametrize(
    ("locale", "version"),
    [
        ("LOCALE_PROVIDER icu ICU_LOCALE 'tr-u-kn'", 15),
        ("LOCALE_PROVIDER icu ICU_LOCALE 'und' ICU_RULES '&b < a'", 16),
        ("LOCALE_PROVIDER builtin BUILTIN_LOCALE 'C'", 17),
        ("ENCODING 'SQL_ASCII' LOCALE 'C'", 13),
    ],
)
def test_a_copy_compares_text_as_its_original_does(tmp_path, locale, version):
    url = database_in(locale, version)
    name = Address.parse(url, "").get("dbname")
    server().run(f"ALTER DATABASE {name} SET default_text_search_config = 'pg_catalog.german'")
    assert ask_copy(tmp_path, url, SPELLING) == ask_live(tmp_path, url, SPELLING)


@pytest.mark.parametrize("locale", ["sv_SE.UTF-8", "Swedish_Sweden.1252"])
def test_a_system_locale_that_scratch_lacks_is_stood_in_for_by_icu_or_is_trouble(tmp_path, monkeypatch, locale):
    url = database_in("LOCALE 'C'")
    # No database can be made in a locale that the machine lacks, so the original only reports it.
    inspect = Original.inspect

    def elsewhere(address):
        original = inspect(address)
        return replace(original, locale={**original.locale, "LC_COLLATE": locale, "LC_CTYPE": locale})

    monkeypatch.setattr(Original, "inspect", elsewhere)
    query = Query("SELECT 'a' < 'B' AND 'z' < 'ä' AND upper('ä') = 'Ä'")
    if locale.startswith("sv_"):
        assert [ask_copy(tmp_path, url, query)] == ONE
    else:
        with pytest.raises(CouldNotVerify, match=f"{locale}.*Install"):
            ask_copy(tmp_path, url, query)


def test_a_command_builds_the_baseline(tmp_path):
    source = Source(SourceKind.PROVISION, f'psql -X "$DATABASE_URL" -c "{TABLE}"')
    with sandbox_of(tmp_path, "", source=source) as sandbox:
        assert sandbox.attempt("ALTER TABLE t ADD m int", [COUNT]) == Mutant(ONE)


def test_a_lock_a_missing_privilege_and_hidden_rows_are_trouble(tmp_path):
    url = server().database(f"""{TABLE} CREATE ROLE reader LOGIN; CREATE TABLE private (); CREATE TABLE policed ();
        GRANT SELECT ON t, policed TO reader; ALTER TABLE policed ENABLE ROW LEVEL SECURITY""")
    target = target_for(tmp_path, Address.parse(url, "").but(user="reader").url, timeout=0.3)
    with target.live() as live, closing(Address.parse(url, "").connect()) as client:
        assert live.ask([COUNT]) == ONE
        client.execute("BEGIN; LOCK t")
        replies = live.ask([COUNT, Query("TABLE private"), Query("TABLE policed")])
        assert [type(reply) for reply in replies] == [Trouble] * 3
    with pytest.raises(CouldNotVerify, match=r"denied for table \w+\. A copy needs SELECT"), target.template():
        pass


def test_an_extension_that_needs_a_superuser_says_so(tmp_path):
    server().need_pgvector()
    server().run("CREATE ROLE humble LOGIN CREATEDB")
    target = PostgresTarget(
        config_for(tmp_path, "CREATE EXTENSION vector", scratch=server().address.but(user="humble").url), Clock(), None
    )
    with pytest.raises(CouldNotVerify, match="Give `scratch` a superuser"), target.template():
        pass


def test_live_takes_the_specs_database_before_the_projects(tmp_path):
    first, second = server().database(TABLE), server().database("CREATE TABLE t ()")
    target = target_for(tmp_path, None, candidates=("app.db", second))
    with target.live(first) as specs, target.live() as projects:
        assert (specs.ask([COUNT]), projects.ask([COUNT])) == (ONE, [Rows([(0,)])])
    with pytest.raises(CouldNotVerify, match="--target"), target_for(tmp_path, None).live():
        pass


@pytest.mark.parametrize("login", ["me:s3cret@", "me:x@s3cret@", "me:s3cret/x@", "me:%s3cret@"])
def test_no_password_is_shown(tmp_path, login):
    shown = []
    with pytest.raises((InputError, CouldNotVerify)) as raised:  # noqa: PT012
        target = PostgresTarget(Config.default(tmp_path), Clock(), f"postgresql://{login}/db?host={tmp_path}")
        shown.append(target.name)
        with target.live():
            pass
    assert "s3cret" not in f"{shown} {raised.value}"


def test_mutations_are_unprivileged_even_where_the_owner_cannot_log_in(tmp_path):
    server()
    with private_cluster() as address:
        Path(address.get("host"), "data", "pg_hba.conf").write_text("local all postgres trust\n")
        Server(address).run("SELECT pg_reload_conf(), pg_sleep(0.2)")
        before = Server(address).names()
        with sandbox_of(tmp_path, TABLE, scratch=address.url) as sandbox:
            query = Query("SELECT count(*), current_setting('is_superuser') FROM t")
            assert sandbox.attempt("DELETE FROM t", [query]) == Mutant([Rows([(0, "off")])])
        assert Server(address).names() == before
