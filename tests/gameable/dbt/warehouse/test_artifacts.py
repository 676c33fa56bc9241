"""A project of which there is only a manifest and a catalogue. PostgreSQL stands in for its warehouse."""

import json

import pytest
import yaml

from tests.support.dbt import dbt_program, shared_library, small_project

pytestmark = pytest.mark.xdist_group("dbt")


@pytest.fixture(scope="module")
def documented(tmp_path_factory):
    """The project after `dbt docs generate`, with its profile moved to the folder `away`."""
    project = shared_library(tmp_path_factory.getbasetemp(), "postgresql").copy(tmp_path_factory.mktemp("documented"))
    assert project.spawn(dbt_program(), "docs", "generate", env=project.env).exit == 0
    project.write("away/profiles.yml", (project.root / "profiles.yml").read_text("utf-8"))
    for name in ("profiles.yml", "gameable.toml", "target/run_results.json"):
        (project.root / name).unlink()
    project.env = {**project.env, "HOME": project.root}
    return project


@pytest.fixture
def project(documented, tmp_path):
    return documented.copy(tmp_path)


def set_adapter(project, adapter):
    manifest = json.loads((project.root / "target/manifest.json").read_text("utf-8"))
    manifest["metadata"]["adapter_type"] = adapter
    project.write("target/manifest.json", json.dumps(manifest))


def test_tests_that_are_made_on_duckdb_pass_on_postgresql_and_catch_a_bug_there(project):
    run = project.call("harden", "stg_fees", "loans", "members", "--write", "--budget", "10m")
    assert run.out.startswith("Tried 3 of 3 models, on DuckDB and on made-up rows."), run.out + run.err
    assert "dbt test --select tag:gameable" in run.out
    written = yaml.safe_load((project.root / "models/marts/marts.yml").read_text("utf-8"))["unit_tests"]
    assert {"loans", "members"} <= {test["model"] for test in written if "config" in test}

    again = project.call("harden", "stg_fees", "--write", "--budget", "10m")
    assert (again.exit, "The manifest lacks the unit test stg_fees_" in again.err) == (77, True)

    assert project.dbt("compile", "--profiles-dir", "away").exit == 0
    (project.root / "target/run_results.json").unlink()  # It would tell where the profile is.
    gate = project.json("verify")
    assert (gate.exit, set(gate.verdicts.values())) == (0, {"caught"})

    project.edit("models/marts/loans.sql", "left join", "inner join")
    project.spawn(dbt_program(), "test", "--select", "tag:gameable", "--profiles-dir", "away", env=project.env)
    results = json.loads((project.root / "target/run_results.json").read_text("utf-8"))["results"]
    statuses = {(each["unique_id"].split(".")[2], each["status"]) for each in results}
    assert statuses - {("loans", "pass")} == {("stg_fees", "pass"), ("members", "pass"), ("loans", "fail")}


def test_a_warehouse_needs_no_profile_and_owes_what_was_not_tried(project):
    set_adapter(project, "redshift")
    project.write("profiles.yml", "not: [even, valid")
    project.edit("models/staging/stg_loans.sql", "state,", "lower(state) as state,")
    run = project.json("fuzz", "source:raw.members", "stg_members", "stg_loans", "--no-export", "--budget", "10m")
    assert run.report["preface"].startswith("Tried 1 of 2 models")
    assert {each["id"] for each in run.determiner["untried"]} == {"untried-sources", "untried-changed-models"}
    (finding,) = run.results.values()
    assert (run.exit, finding["model"], "on made-up rows" in finding["description"]) == (1, "stg_members", True)


def test_all_models_that_read_a_hard_coded_table_are_one_entry_with_the_cure(tmp_path):
    models = {
        "models/large.sql": "select id from {{ source('raw', 'orders') }} where id > 1",
        "models/names.sql": "select upper(schema_name) as name from information_schema.schemata",
        "models/kinds.sql": "{{ config(materialized='ephemeral') }} select table_type from information_schema.tables",
        "models/views.sql": "select count(*) as n from {{ ref('kinds') }} where table_type = 'VIEW'",
    }
    project = small_project(tmp_path, models, "SELECT 1 AS id")
    assert project.spawn(dbt_program(), "docs", "generate", env=project.env).exit == 0
    set_adapter(project, "snowflake")
    run = project.json("fuzz", "--no-export", "--budget", "10m")
    assert run.report["preface"].startswith("Tried 1 of 4 models")
    (entry,) = (each for each in run.determiner["untried"] if each["id"] != "untried-sources")
    assert (entry["id"], entry["what"]) == ("untried-hard-coded-tables", "kinds, names, views")
    assert "hard-coded name, such as information_schema.tables" in entry["why"]
    assert "Declare each as a source" in entry["advice"]


def test_a_data_test_catches_a_fault_on_made_up_rows(project):
    run = project.json("fuzz", "members", "--no-export", "--budget", "10m")
    caught = {each["id"] for each in run.report["ordinary_faults"]["tried"] if each["caught_by"]}
    assert any(id.startswith("fan-out-members") for id in caught)


@pytest.mark.parametrize(
    ("adapter", "catalogue", "exit", "said"),
    [
        ("snowflake", None, 77, "catalog.json is missing"),
        ("snowflake", '{"nodes": 7}', 77, "catalog.json is damaged"),
        ("abacus", "{}", 2, "cannot translate"),
    ],
)
def test_artifacts_that_do_not_suffice_get_one_message(project, adapter, catalogue, exit, said):
    set_adapter(project, adapter)
    (project.root / "target/catalog.json").unlink()
    if catalogue:
        project.write("target/catalog.json", catalogue)
    run = project.call("fuzz")
    assert (run.exit, said in run.err) == (exit, True)
