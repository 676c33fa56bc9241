"""Projects with what real ones have: other files, snapshots, failing tests, keys and materialized views."""

import json
from contextlib import closing

import duckdb
import pytest

from gameable._engines.throwaway import Throwaway
from tests.support.dbt import DbtProject, dbt_program
from tests.support.postgres import server

pytestmark = pytest.mark.xdist_group("dbt")

ORDERS = "SELECT i AS id, i % 10 AS shop, i * 3 AS amount FROM generate_series(1, 100) AS t(i)"
TABLE = "{{ config(materialized='table') }} "
ON_DUCKDB = {
    "dbt_project.yml": "name: shop\nprofile: shop\nflags: {warn_error: true}\ndata_tests: {+severity: warn}\n",
    "profiles.yml": """
shop:
  target: prod
  outputs:
    prod: {type: duckdb, path: prod/library.duckdb}
    ci: {type: duckdb, path: library.duckdb, attach: [{path: lake.duckdb}], settings: {TimeZone: Asia/Tokyo}}
""",
    "fees.csv": "id,cents\n" + "".join(f"{i},{i * 7}\n" for i in range(1, 61)),
    "models/sources.yml": """
sources:
  - {name: lake, database: lake, schema: main, tables: [{name: orders}]}
  - {name: files, config: {meta: {external_location: "{name}.csv"}}, tables: [{name: fees}]}
  - {name: raw, tables: [{name: prices}, {name: visits}]}
models:
  - {name: shops, columns: [{name: shop, data_tests: [unique]}]}
unit_tests:
  - name: cents_become_euros
    model: euros
    given: [{input: "source('raw', 'visits')", rows: [{amount: 424}]}]
    expect: {rows: [{euros: "4.24"}]}
""",
    "models/orders.sql": TABLE + "select id, amount from {{ source('lake', 'orders') }}",
    "models/fees.sql": "select id, cast(cents / 100 as decimal(9, 2)) as euros from {{ source('files', 'fees') }}",
    "models/euros.sql": "select cast(amount / 100 as decimal(9, 2)) as euros from {{ source('raw', 'visits') }}",
    "models/shops.sql": "select shop, amount * 2 as twice from {{ source('raw', 'visits') }}",
    "models/history.sql": """{{ config(materialized='incremental', full_refresh=false) }}
select id from {{ source('raw', 'visits') }}
{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}""",
    "models/events.sql": """{{ config(materialized='incremental') }}
select id, amount from {{ source('raw', 'visits') }}
{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}""",
    "models/latest.sql": "select id, amount from {{ ref('kept') }} where dbt_valid_to is null",
    "snapshots/kept.sql": """{% snapshot kept %}{{ config(unique_key='id', strategy='check', check_cols='all') }}
select * from {{ source('raw', 'prices') }}{% endsnapshot %}""",
    "tests/no_order_is_lost.sql": "select id from {{ source('lake', 'orders') }} except select id from {{ ref('orders') }}",
    "tests/it_is_tokyo.sql": "select 1 from {{ ref('orders') }} where hour(timestamptz '2024-01-01 00:00Z') <> 9",
    "tests/misspelt.sql": "select 1 from {{ ref('fees') }} where euro < 0",
}
ON_POSTGRESQL = {
    "dbt_project.yml": "name: shop\nprofile: shop\ndata_tests: {+store_failures: true, +severity: warn}\n",
    "models/sources.yml": """
sources: [{name: raw, tables: [{name: orders}]}]
models:
  - name: shops
    config: {materialized: table, contract: {enforced: true}}
    columns: [{name: shop, data_type: integer, constraints: [{type: primary_key}]}]
  - name: sales
    config: {materialized: table, contract: {enforced: true}}
    columns:
      - {name: id, data_type: integer}
      - {name: shop, data_type: integer, constraints: [{type: foreign_key, to: "ref('shops')", to_columns: [shop]}]}
""",
    "models/orders_of_every_shop_that_we_have_ever_had.sql": "select id, shop from {{ source('raw', 'orders') }}",
    "models/staged.sql": "select id, shop, halved(amount) as amount from {{ source('raw', 'orders') }} where id > 5",
    "models/counts.sql": "{{ config(materialized='materialized_view') }} select shop, count(*) as n from {{ ref('staged') }} group by 1",
    "models/report.sql": """{{ config(materialized='table', indexes=[{'columns': ['id'], 'unique': true}]) }}
select s.id, s.amount, c.n from {{ ref('staged') }} s join {{ ref('counts') }} c on c.shop = s.shop""",
    "models/shops.sql": "select distinct shop from {{ source('raw', 'orders') }} where shop >= 0",
    "models/sales.sql": "select id, shop from {{ source('raw', 'orders') }}",
}


def written(folder, files):
    dbt_program()
    project = DbtProject(folder)
    for name, text in files.items():
        project.write(name, text)
    return project


@pytest.fixture(scope="module")
def on_duckdb(tmp_path_factory):
    project = written(tmp_path_factory.mktemp("duckdb"), ON_DUCKDB)
    project.load(f"CREATE SCHEMA raw; CREATE TABLE raw.prices AS {ORDERS}; CREATE TABLE raw.visits AS {ORDERS}")
    project.load(ORDERS.join(["CREATE TABLE events AS SELECT id, amount FROM (", ")"]))
    with closing(duckdb.connect(project.root / "lake.duckdb")) as lake:
        lake.execute(f"CREATE TABLE orders AS {ORDERS}")
    # Without --full-refresh, and with two tests that fail.
    built = project.spawn(dbt_program(), "build", "--target", "ci", env=project.env)
    assert "ERROR=2 SKIP=0" in built.out
    return project


@pytest.fixture(scope="module")
def fuzzed(on_duckdb):
    return on_duckdb.json("fuzz", "--no-export", "--budget", "10m")


def caught(run, prefix):
    """Whether each scored fault whose id starts so is caught."""
    return {bool(each["caught_by"]) for each in run.report["ordinary_faults"]["tried"] if each["id"].startswith(prefix)}


def untried(run):
    return {each["id"]: each for each in run.determiner["untried"]}


def test_sources_in_other_files_get_their_own_faults_and_the_files_stay_as_they_are(on_duckdb, fuzzed):
    assert (caught(fuzzed, "emptied-lake-orders"), caught(fuzzed, "emptied-files-fees")) == ({False}, {False})
    assert '"main"."orders"' not in fuzzed.results["emptied-lake-orders"]["apply"]
    with closing(duckdb.connect(on_duckdb.root / "lake.duckdb", read_only=True)) as lake:
        assert lake.execute("SELECT count(*) FROM orders").fetchall() == [(100,)]


def test_a_warning_catches_where_the_project_makes_it_an_error(fuzzed):
    assert caught(fuzzed, "stray-filter-orders") == {True}


def test_what_only_dbt_can_build_is_untried_with_the_faults_behind_it(fuzzed):
    assert "of raw.prices" in untried(fuzzed)["untried-kept"]["what"]
    assert untried(fuzzed)["untried-history"]["cause"] == "unsupported"
    assert caught(fuzzed, "emptied-raw-prices") == set()


def test_a_failing_test_and_a_broken_one_catch_nothing_and_hide_no_finding(fuzzed):
    tests = {id: each["cause"] for id, each in untried(fuzzed).items() if id.startswith("untried-test")}
    assert tests == {"untried-test-unique-shops-shop": "control", "untried-test-misspelt": "control"}
    assert (caught(fuzzed, "wrong-operator-shops"), caught(fuzzed, "stray-filter-fees")) == ({False}, {False})


def test_a_unit_test_misses_a_narrower_type_as_it_does_in_dbt(fuzzed):
    assert (caught(fuzzed, "changed-unit-euros"), caught(fuzzed, "narrowed-cast-euros")) == ({True}, {False})


def test_the_incremental_branch_gets_faults_that_a_full_run_would_not_show(fuzzed):
    assert caught(fuzzed, "incremental-lost-filter-events") == {False}
    assert caught(fuzzed, "incremental-moved-boundary-events") == {False}


def test_no_database_is_opened_but_the_one_that_the_manifest_was_built_for(on_duckdb, tmp_path):
    project = on_duckdb.copy(tmp_path)
    asked = project.call("fuzz", env={"DBT_ENGINE_TARGET": "prod", "DBT_TARGET": "ci"})
    assert (asked.exit, "built for the target `ci`" in asked.err) == (77, True)
    (project.root / "target/run_results.json").unlink()
    unrecorded = project.call("fuzz")
    assert (unrecorded.exit, "fits the target `prod` as well as `ci`" in unrecorded.err) == (77, True)
    project.edit("profiles.yml", "path: library.duckdb", "path: other.duckdb")
    moved = project.call("fuzz", env={"DBT_TARGET": "ci"})
    assert (moved.exit, "which was not opened" in moved.err) == (77, True)


@pytest.mark.parametrize(("version", "exit"), [("1.11.0", 77), ("1.12.0", 1)])
def test_dotenv_is_read_only_if_that_version_of_dbt_reads_it(on_duckdb, tmp_path, version, exit):
    project = on_duckdb.copy(tmp_path)
    manifest = json.loads((project.root / "target/manifest.json").read_text())
    manifest["metadata"] |= {"dbt_version": version, "invocation_id": "another call"}
    project.write("target/manifest.json", json.dumps(manifest))
    project.write(".env", "export DBT_ENGINE_TARGET='ci'\n")
    assert project.call("fuzz", "shops", "--no-export", "--jobs", 1).exit == exit


@pytest.fixture(scope="module")
def on_postgresql(tmp_path_factory):
    project = written(tmp_path_factory.mktemp("postgresql"), ON_POSTGRESQL)
    function = "CREATE FUNCTION raw.halved(n integer) RETURNS integer LANGUAGE sql AS 'SELECT n / 2'"
    known = Throwaway(
        server().database(f"CREATE SCHEMA raw; CREATE TABLE raw.orders AS {ORDERS}; {function}")
    ).parameters()
    output = {"password": "", **{key: known[key] for key in ("host", "user", "password", "dbname") if key in known}}
    output |= {"type": "postgres", "port": int(known.get("port", 5432)), "schema": "marts", "search_path": "raw"}
    project.write("profiles.yml", json.dumps({"shop": {"target": "dev", "outputs": {"dev": output}}}))
    project.write("gameable.toml", f"scratch = {server().url!r}\n")
    assert project.dbt("build").exit == 0
    return project


def test_keys_and_indexes_catch_and_a_materialized_view_is_rebuilt(on_postgresql):
    run = on_postgresql.json("fuzz", "staged", "report", "shops", "--no-export", "--budget", "10m")
    assert (run.exit, untried(run)) == (1, {})
    assert caught(run, "lost-filter-staged") == {False}
    assert caught(run, "fan-out-report") == {True}  # By the unique index.
    assert caught(run, "moved-boundary-shops") == {True}  # By the foreign key of sales.


def test_a_new_test_has_a_name_that_postgresql_takes_and_inherits_no_warning(on_postgresql, tmp_path):
    project = on_postgresql.copy(tmp_path)
    assert "- keeps_rows_of:" in project.call("harden", "orders_of_*", "--write", "--budget", "10m").out
    assert project.dbt("build", "--select", "orders_of_*").exit == 0
    gate = project.json("verify")
    assert (gate.exit, set(gate.verdicts.values())) == (0, {"caught"})
