"""A connection and a copy give the answer that the user's own client gives, and never hold up the application."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import duckdb
import pytest

from gameable._engines.base import Query, Rows
from gameable._engines.postgres import slicing
from gameable._engines.postgres.address import Address
from gameable._engines.postgres.target import PostgresTarget
from gameable._model.clock import Clock
from tests.support.postgres import ask_copy, config_for, sandbox_of, server, target_for
from tests.support.projects import Project, probe

MEANING = Query(
    "SELECT (timestamptz '2026-01-01 20:00Z')::timestamp, '01/02/2026'::date, current_setting('app.tenant'), hour FROM stored"
)


def test_postgres_answers_in_the_databases_own_settings(tmp_path):
    url = server().database()
    name = Address.parse(url, "the URL").get("dbname")
    for setting in ("timezone = 'Asia/Tokyo'", "datestyle = 'SQL, DMY'", "search_path = shop"):
        server().run(f"ALTER DATABASE {name} SET {setting}")
    server().run(f"ALTER ROLE postgres IN DATABASE {name} SET app.tenant = 'seven'")
    view = "CREATE MATERIALIZED VIEW stored AS SELECT extract(hour FROM timestamptz '2026-01-01 20:00Z') AS hour"
    server().run(f"CREATE SCHEMA shop; {view}", url)
    expected = Rows([("2026-01-02 05:00:00", "2026-02-01", "seven", 5)])
    with target_for(tmp_path, url).live() as live:
        assert live.ask([MEANING]) == [expected]
    assert ask_copy(tmp_path, url, MEANING) == expected


def test_a_given_time_is_read_in_the_sessions_zone(tmp_path):
    config = config_for(tmp_path, "", settings=(("TimeZone", "Asia/Tokyo"),))
    target = PostgresTarget(config, Clock(datetime(2026, 1, 1, 20, tzinfo=UTC)), server().database())
    with target.live() as live:
        (reply,) = live.ask([Query("SELECT current_date, localtimestamp, 'today'::date")])
    assert reply == Rows([("2026-01-02", "2026-01-02 05:00:00", "2026-01-02")])


@pytest.mark.parametrize(
    ("script", "settings", "zone"),
    [
        ("", (), "UTC"),
        ("ALTER DATABASE app SET timezone = 'Europe/Rome';", (), "Europe/Rome"),
        ("", (("TimeZone", "Asia/Tokyo"),), "Asia/Tokyo"),
    ],
)
def test_a_built_baseline_has_the_zone_that_its_schema_or_the_settings_give(tmp_path, script, settings, zone):
    with sandbox_of(tmp_path, f"CREATE TABLE t (n int); {script}", settings=settings) as sandbox:
        assert sandbox.ask([Query("SHOW timezone")]) == [Rows([(zone,)])]


def test_the_configured_role_reads_and_copies(tmp_path):
    url = server().database(
        "CREATE ROLE settings_reader; CREATE ROLE settings_login LOGIN NOINHERIT IN ROLE settings_reader;"
        "CREATE TABLE t AS SELECT 1 AS n; GRANT SELECT ON t TO settings_reader"
    )
    login = Address.parse(url, "the URL").but(user="settings_login").url
    settings = (("role", "settings_reader"),)
    with target_for(tmp_path, login, settings=settings).live() as live:
        assert live.ask([Query("TABLE t")]) == [Rows([(1,)])]
    assert ask_copy(tmp_path, login, Query("TABLE t"), settings=settings) == Rows([(1,)])


def test_a_copy_gives_way_to_a_change_of_schema_and_starts_again(tmp_path, monkeypatch):
    url = server().database("CREATE TABLE big AS SELECT generate_series(1, 50) AS id")
    choose_rows, deploys = slicing.choose_rows, []

    def choose_during_a_deploy(*arguments):
        chosen = choose_rows(*arguments)
        if not deploys:
            # It fails on its own lock time-out, unless the copy lets go of the table.
            with ThreadPoolExecutor(1) as thread:
                deploys.append(thread.submit(server().run, "SET lock_timeout = '20s'; ALTER TABLE big ADD z int", url))
        return chosen

    monkeypatch.setattr(slicing, "choose_rows", choose_during_a_deploy)
    assert ask_copy(tmp_path, url, Query("SELECT count(*), count(z) FROM big"), slice=10) == Rows([(10, 0)])
    assert deploys[0].exception() is None


def duckdb_project(folder, name, sql):
    with closing(duckdb.connect(folder / name)) as db:
        db.execute(sql)
    return Project(folder, None, database=name)


@pytest.mark.parametrize(("line", "hour"), [("", 20), ('settings = {TimeZone = "Asia/Tokyo", threads = 99}', 5)])
def test_duckdb_answers_alike_on_every_machine(tmp_path, line, hour):
    project = duckdb_project(tmp_path, "app.duckdb", "CREATE TABLE t AS SELECT timestamptz '2026-01-01 20:00Z' AS seen")
    project.write("gameable.toml", f'database = "app.duckdb"\n{line}\n')
    project.spec("hour", **probe("SELECT hour(seen) FROM t", "eq", hour))
    assert project.spawn("gameable", "run", env={"TZ": "America/Los_Angeles"}).exit == 0


@pytest.mark.parametrize("settings", [{}, {"slice": 20}])
def test_a_duckdb_file_may_be_called_like_one_of_its_schemas(tmp_path, settings):
    sql = "CREATE SCHEMA shop; CREATE TABLE shop.shop.orders AS SELECT i AS id FROM range(50) t(i)"
    project = duckdb_project(tmp_path, "shop.duckdb", sql)
    project.configure(**settings)
    aliased = probe("SELECT count(shop.id) FROM shop.shop.orders AS shop", "gte", 1)
    project.spec("ids", probe=[{"rule": "not-null", "table": "shop.orders", "columns": ["id"]}, aliased])
    project.suite("ids", {"id": "nulled", "apply": "UPDATE shop.orders SET id = NULL", "expect": "fail"})
    assert project.json("verify").verdicts == {"nulled": "caught"}
