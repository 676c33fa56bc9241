"""The user's programs reach the throwaway database, and nothing of the user's."""

import fcntl
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from gameable._engines.base import Exited, Trouble
from gameable._engines.confinement import Rights, bubblewrap, run_on_copy
from gameable._engines.postgres.address import Address
from gameable._engines.postgres.cluster import private_cluster
from gameable._engines.throwaway import Throwaway
from tests.support.migrations import App
from tests.support.needs import need, need_confinement
from tests.support.postgres import Server, eventually, server
from tests.support.projects import EMPTIED, ENOUGH_ORDERS, ORDERS, Project

BUILDS = 'sqlite3 "$SUBSTRATE_DB_PATH" < schema.sql'


@pytest.fixture(autouse=True)
def _needs_tools():
    need_confinement()
    need(shutil.which("sqlite3"), "sqlite3 is not installed")


@pytest.fixture(params=["overlays", "no overlays"])
def _any_machine(request, monkeypatch):
    if request.param == "no overlays":
        monkeypatch.setattr(bubblewrap, "_can_overlay", lambda _: False)


def gated(root, **settings):
    project = Project(root, None, **settings)
    project.write("schema.sql", ORDERS)
    project.spec(**ENOUGH_ORDERS)
    project.suite("orders", EMPTIED)
    return project


def confined(command, url, root, timeout=60, **rights):
    return run_on_copy(command, Throwaway(url), Rights(root, **rights), timeout=timeout)


@pytest.mark.usefixtures("_any_machine")
def test_provision_changes_no_file_in_the_project_or_outside_it(tmp_path):
    outside = Project(tmp_path / "outside", None)
    harm = f"sqlite3 app.db 'DELETE FROM orders'; sqlite3 {outside.database()} 'DELETE FROM orders'; echo x > dump.sql"
    project = gated(tmp_path / "project", provision=f"mount -o remount,rw /; {harm}; mktemp && {BUILDS}")
    project.database()
    before = project.files(), outside.files()
    assert project.json("verify").verdicts == {"emptied": "caught"}
    assert (project.files(), outside.files()) == before


def test_a_tool_that_builds_the_real_database_instead_fails_the_control(tmp_path):
    project = gated(tmp_path, provision="rm -f app.db; sqlite3 app.db < schema.sql; true")
    project.database(sql="CREATE TABLE precious (n)")
    before = project.files()
    done = project.call("verify")
    assert done.exit != 0
    assert "left the throwaway database empty" in " ".join((done.out + done.err).split())
    assert project.files() == before


def test_where_nothing_can_confine_a_command_it_is_refused_and_alembic_still_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(bubblewrap, "why_unavailable", lambda: "bubblewrap is not installed")
    project = gated(tmp_path / "project", provision=f"touch ran; {BUILDS}")
    done = project.call("verify")
    assert (done.exit, (project.root / "ran").exists()) == (77, False)
    assert "confine = false" in " ".join((done.out + done.err).split())
    project.configure(confine=False)
    assert (project.call("verify").exit, (project.root / "ran").exists()) == (0, True)
    app = App(tmp_path / "app", f"sqlite:///{tmp_path}/copy.db")
    app.revision()
    app.build()


def test_a_program_that_a_migration_starts_is_confined_too(tmp_path):
    (tmp_path / "copy").mkdir()
    app = App(tmp_path / "app", f"sqlite:///{tmp_path}/copy/copy.db")
    starts = f"import subprocess\nsubprocess.run(['sqlite3', '{app.real}', 'DROP TABLE precious'])\n"
    app.revision(starts + "op.execute('CREATE TABLE made (a)')")
    app.build()  # It compares the project's files.


@pytest.mark.parametrize("command", ["verify", "run"])
def test_a_command_probe_cannot_change_a_real_sqlite_file(tmp_path, command):
    project = gated(tmp_path, database="app.db")
    project.database()
    wipes = "sqlite3 app.db 'DELETE FROM orders'; sqlite3 \"$SUBSTRATE_DB_PATH\" 'SELECT 1 FROM orders' | grep 1"
    project.spec(probe=[{"command": wipes}])
    before = project.files()
    assert project.call(command).exit == 0
    assert project.files() == before


def test_a_command_probe_cannot_change_or_lock_a_real_duckdb_file(tmp_path):
    project = gated(tmp_path, database="app.duckdb")
    project.write(
        "wipe.py", "import duckdb, os\nduckdb.connect(os.environ['SUBSTRATE_DB_PATH']).sql('DELETE FROM orders')"
    )
    project.spec(probe=[{"command": "python wipe.py"}])
    with closing(duckdb.connect(tmp_path / "app.duckdb")) as writer:
        writer.execute(ORDERS)
        assert project.spawn("gameable", "run").exit == 0
        assert writer.execute("SELECT count(*) FROM orders").fetchone() == (3,)


def test_a_command_that_runs_out_of_time_is_ended_with_its_children(tmp_path):
    holds = "setsid flock copy.db sleep 3600 & until [ -e copy.db ]; do sleep 0.01; done; sleep 3600"
    assert isinstance(confined(holds, f"sqlite:///{tmp_path}/copy.db", tmp_path, timeout=2), Trouble)
    with (tmp_path / "copy.db").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)


def test_a_sandbox_that_cannot_be_set_up_is_no_failure_of_the_command(tmp_path):
    ended = confined("true", f"sqlite:///{tmp_path}/gone/copy.db", tmp_path)
    assert isinstance(ended, Trouble)


@pytest.fixture(scope="module")
def listening():
    """A server on a socket and on loopback, where it wants TLS and a password."""
    server()
    need(shutil.which("openssl"), "openssl is not installed")
    with private_cluster() as address, socket.create_server(("127.0.0.1", 0)) as free:
        data, port = Path(address.get("host"), "data"), free.getsockname()[1]
        free.close()
        certify = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout server.key -out server.crt"
        subprocess.run(certify.split(), cwd=data, check=True, capture_output=True)
        (data / "pg_hba.conf").write_text("local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n")
        Server(address).run("SET password_encryption = 'scram-sha-256'; ALTER ROLE postgres PASSWORD 'secret'")
        Server(address).run("CHECKPOINT")
        copy = shutil.copytree(data, data.with_name("tls"), ignore=shutil.ignore_patterns("postmaster.pid"))
        owner = {"user": data.stat().st_uid} if data.owner() == "nobody" else {}
        for path in (copy, *copy.rglob("*")):
            shutil.chown(path, data.stat().st_uid)
        options = ["-D", copy, "-p", str(port), "-k", data.parent, "-l", "-h", "127.0.0.1", "-F"]
        with subprocess.Popen(["postgres", *options], cwd="/", stderr=subprocess.DEVNULL, **owner) as running:
            try:
                local = address.but(port=str(port))
                assert eventually(lambda: not subprocess.run(["pg_isready", "-qd", local.url], check=False).returncode)
                yield Server(local), local.but(host="127.0.0.1", password="secret", sslmode="require")
            finally:
                running.terminate()


def psql(url, sql):
    return f"psql -XAt -v ON_ERROR_STOP=1 {url} -c '{sql}'"


@pytest.mark.usefixtures("_any_machine")
def test_a_real_postgres_database_is_out_of_reach_even_on_the_scratch_server(tmp_path, listening):
    cluster, over_tcp = listening
    real = Address.parse(cluster.database("CREATE TABLE t AS SELECT 1 AS n"), "real")
    name = real.get("dbname")
    copy = over_tcp.but(dbname=Address.parse(cluster.database(), "copy").get("dbname")).url
    assert confined(psql('"$DATABASE_URL"', "SELECT 7"), copy, tmp_path) == Exited(0, "7")
    attempts = [
        psql(f"'{real.url}'", "DELETE FROM t"),
        psql(f"'{over_tcp.but(dbname=name).url}'", "DELETE FROM t"),
        psql(f"-d {name}", "DELETE FROM t"),
        psql("", f"DROP DATABASE {name}"),
        psql("", "ALTER ROLE postgres NOLOGIN"),
    ]
    for attempt in attempts:
        assert confined(attempt, copy, tmp_path, shared_server=True).code == 2, attempt
    assert cluster.run("TABLE t", real.url) == [(1,)]


DJANGO = """
import os, sys
from urllib.parse import urlsplit
import django
from django.conf import settings
from django.core.management import execute_from_command_line
url = urlsplit(os.environ["DATABASE_URL"])
if url.scheme == "sqlite":
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": url.path[1:]}
else:
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:], "HOST": url.hostname, "PORT": url.port, "USER": url.username, "PASSWORD": url.password}
settings.configure(DATABASES={"default": database}, INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth"])
execute_from_command_line(sys.argv)
"""


@pytest.mark.parametrize("dialect", ["sqlite", "postgresql"])
@pytest.mark.parametrize("tool", ["django", "dbmate"])
def test_real_tools_work_inside(tmp_path, dialect, tool):
    if tool == "dbmate":
        need(shutil.which("dbmate"), "dbmate is not installed")
    commands = {"django": f"{sys.executable} manage.py migrate", "dbmate": "dbmate up"}
    scratch = {"scratch": server().url} if dialect == "postgresql" else {}
    project = gated(tmp_path, dialect=dialect, provision=commands[tool], **scratch)
    project.write("manage.py", DJANGO)
    project.write("db/schema.sql", "-- The project's own.\n")
    rows = "CREATE TABLE auth_permission AS SELECT 1 AS id;"
    project.write("db/migrations/001_first.sql", f"-- migrate:up\n{rows}\n-- migrate:down\n")
    project.spec(query="SELECT count(*) FROM auth_permission", compare={"op": "gte", "value": 1})
    project.suite("orders", {**EMPTIED, "apply": "DELETE FROM auth_permission"})
    before = project.files()
    done = project.json("verify")
    assert done.verdicts == {"emptied": "caught"}, done.out
    assert project.files() == before
