"""On PostgreSQL too, every driver builds the throwaway database and none reaches the real one beside it."""

import shlex
import sys
from dataclasses import replace

import pytest

from gameable._engines.provision import build
from gameable._engines.throwaway import Throwaway
from gameable._model.errors import BaselineError
from gameable._model.project import Config, Source, SourceKind
from tests.support.migrations import BODY_LINE, CREATE, is_empty
from tests.support.postgres import server


def tables(url):
    query = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'alembic_version' ORDER BY 1"
    return [name for (name,) in server().run(query, url)]


def through(driver, url):
    return url.replace("postgresql:", f"postgresql+{driver}:")


@pytest.fixture
def new_database():
    """With a parameter that only libpq knows, as a `scratch` URL may have."""
    return lambda: server().database("SELECT 1") + "&connect_timeout=30"


@pytest.fixture
def real():
    url = server().database("CREATE TABLE precious (a int)")
    yield url
    assert tables(url) == ["precious"]


@pytest.fixture
def app(make_app, new_database):
    return make_app(url=new_database())


@pytest.mark.parametrize(
    ("template", "driver"),
    [("generic", "psycopg"), ("generic", "psycopg2"), ("async", "asyncpg"), ("async", "psycopg")],
)
def test_the_driver_that_the_users_url_names_is_kept(make_app, new_database, real, template, driver):
    app = make_app(template, new_database())
    app.set_url(through(driver, real).replace("%", "%%"))
    app.revision("op.execute(f'CREATE TABLE by_{op.get_bind().dialect.driver} (a int)')")
    app.build()
    assert tables(app.url) == [f"by_{driver}"]


@pytest.mark.parametrize("template", ["generic", "async"])
def test_a_placeholder_url_gets_a_driver_that_suits_the_template(make_app, new_database, template):
    app = make_app(template, new_database())
    app.revision()
    app.build()
    assert tables(app.url) == ["made"]


def test_every_way_to_connect_leads_to_the_throwaway_database(app, real):
    app.env(f"""
import asyncio, asyncpg, psycopg, psycopg2, psycopg2.pool
URL = {real!r}
psycopg.connect(URL, autocommit=True).execute("CREATE TABLE way0 (a int)")
keywords = psycopg.conninfo.conninfo_to_dict(URL)
psycopg.Connection.connect(autocommit=True, **keywords).execute("CREATE TABLE way1 (a int)")
for n, connection in [(2, psycopg2.connect(URL)), (3, psycopg2.pool.SimpleConnectionPool(1, 1, URL).getconn())]:
    connection.cursor().execute(f"CREATE TABLE way{{n}} (a int)")
    connection.commit()
async def awaited():
    await (await psycopg.AsyncConnection.connect(URL, autocommit=True)).execute("CREATE TABLE way4 (a int)")
    await (await asyncpg.connect(URL)).execute("CREATE TABLE way5 (a int)")
    await (await asyncpg.create_pool(URL, min_size=1)).execute("CREATE TABLE way6 (a int)")
asyncio.run(awaited())
sa.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(URL), isolation_level="AUTOCOMMIT") \\
    .connect().exec_driver_sql("CREATE TABLE way7 (a int)")
engine = sa.create_engine({through("psycopg2", real)!r})
""")
    app.revision()
    app.build()
    assert tables(app.url) == ["made", *(f"way{n}" for n in range(8))]


def test_database_url_keeps_its_driver_and_fits_into_alembics_settings(app, real, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", through("psycopg", real))
    own = "config = context.config\nimport os\nconfig.set_main_option('sqlalchemy.url', os.environ['DATABASE_URL'])"
    app.edit(app.scripts / "env.py", "config = context.config", own)
    app.revision("op.execute(f'CREATE TABLE by_{op.get_bind().dialect.driver} (a int)')")
    app.build()
    assert tables(app.url) == ["by_psycopg"]


@pytest.mark.parametrize("template", ["generic", "async"])
def test_the_servers_own_error_comes_with_the_revisions_line(make_app, new_database, template):
    app = make_app(template, new_database())
    app.revision(f"{CREATE}\nop.execute('DROP TABLE absent')")
    with pytest.raises(BaselineError, match=rf'one\.py:{BODY_LINE + 1}: Alembic failed: table "absent" does not exist'):
        app.build()


def test_the_real_database_cannot_be_dropped_from_next_door(app, real):
    name = Throwaway(real).parameters()["dbname"]
    app.revision(f"with op.get_context().autocommit_block():\n    op.execute('DROP DATABASE IF EXISTS {name}')")
    with pytest.raises(BaselineError, match=f"refused DROP DATABASE IF EXISTS {name},"):
        app.build()


def test_a_sqlite_file_is_refused_when_the_baseline_is_on_a_server(app):
    app.env("engine = sa.create_engine('sqlite:///' + REAL)")
    app.revision()
    with pytest.raises(BaselineError, match=r'refused a sqlite connection.*dialect = "sqlite"'):
        app.build()


def test_a_command_finds_the_throwaway_database_in_libpqs_variables(new_database, real, tmp_path, monkeypatch):
    url = new_database()
    (tmp_path / "services").write_text(f"[real]\ndbname={Throwaway(real).parameters()['dbname']}\n")
    script = "import psycopg; psycopg.connect(autocommit=True).execute('CREATE TABLE made (a int)')"
    with pytest.raises(BaselineError, match="left the throwaway database empty"):
        build(Source(SourceKind.PROVISION, "true"), url, Config.default(tmp_path), is_empty)
    with monkeypatch.context() as inherited:
        inherited.setenv("PGSERVICEFILE", str(tmp_path / "services"))
        inherited.setenv("PGSERVICE", "real")
        build(
            Source(SourceKind.PROVISION, shlex.join([sys.executable, "-c", script])),
            url,
            Config.default(tmp_path),
            is_empty,
        )
    assert tables(url) == ["made"]


def test_the_throwaway_password_is_hidden_even_where_it_stands_alone(tmp_path):
    url = f"postgresql://app:hunter%402@/made?host={tmp_path}"
    with pytest.raises(BaselineError) as raised:
        build(
            Source(SourceKind.PROVISION, 'echo "tried $PGPASSWORD on $DATABASE_URL"; false'),
            url,
            replace(Config.default(tmp_path), confine=False),
            is_empty,
        )
    assert "tried *** on postgresql://app:***@" in str(raised.value)


@pytest.mark.parametrize(
    ("url", "given"),
    [
        ("postgresql://me@/made?host=%2Frun%2Fpg&port=7", "postgresql+asyncpg://me@/made?host=/run/pg&port=7"),
        ("postgresql://me:p%40ss@localhost:7/made?sslmode=disable", "postgresql+asyncpg://me@localhost:7/made"),
        ("postgresql://[::1]/made", "postgresql+asyncpg:///made?host=::1&port=5432"),
    ],
)
def test_the_url_given_to_alembic_has_no_password_and_no_needless_escape(url, given):
    assert Throwaway(url).url_for("asyncpg") == given
