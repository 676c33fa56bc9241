"""A dbt project, with dbt itself as the judge of witnesses and of the tests that are written."""

import json
import os
import time
from collections import defaultdict
from functools import cache, partial, reduce
from operator import getitem
from random import Random

import pytest
import yaml

from gameable._dbt.cures import NewTest
from gameable._dbt.manifest import REBUILD, read_pipeline
from gameable._dbt.writing import add_tests
from gameable._model.errors import CouldNotVerify
from tests.support.dbt import shared_library
from tests.support.projects import mutation

pytestmark = pytest.mark.xdist_group("dbt")
MANIFEST = "target/manifest.json"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return partial(shared_library, tmp_path_factory.getbasetemp())


@pytest.fixture
def project(built, tmp_path):
    return built("duckdb").copy(tmp_path)


@pytest.fixture(scope="module")
def fuzzed(built):
    def on(engine):
        before = built(engine).files()
        run = built(engine).json("fuzz", "--no-export", "--budget", "10m")
        assert built(engine).files() == before
        return run

    return cache(on)


def faults(run):
    return {each["id"]: bool(each["caught_by"]) for each in run.report["ordinary_faults"]["tried"]}


def test_each_final_model_gets_one_finding_with_its_line_and_the_exposed_one_leads(fuzzed):
    run = fuzzed("duckdb")
    first, second = (each for each in run.determiner["results"] if each["verdict"] == "gameable")
    assert (run.exit, run.determiner["swept"], first["table"], second["table"]) == (1, True, "members", "daily_loans")
    assert "the sum of members.loans doubles. All 9 tests pass." in first["description"]
    assert first["location"] == {"file": "models/marts/members.sql", "line": 3}


@pytest.mark.parametrize(
    ("fault", "caught"),
    [
        ("lost-coalesce-loans-fees", True),  # By the contract's NOT NULL.
        ("fan-out-loans-loan-fees", True),  # By its primary key.
        ("lost-distinct-daily-loans-borrowers", True),  # By the unit test.
        ("stale-raw-loans", True),  # By source freshness.
        ("fan-out-members-branches", True),  # By `unique`.
        ("emptied-raw-members", False),  # `relationships` only warns.
        ("wrong-aggregate-loan-fees-fees", False),  # In an ephemeral model.
    ],
)
def test_a_fault_is_judged_as_dbt_would(fuzzed, fault, caught):
    assert faults(fuzzed("duckdb"))[fault] is caught


def test_what_cannot_fail_is_named_and_what_cannot_be_judged_is_listed_apart(fuzzed):
    run = fuzzed("duckdb")
    vacuous = {id for id, verdict in run.verdicts.items() if verdict == "vacuous"}
    assert vacuous == {"vacuous-loans-have-a-date", "vacuous-accepted-values-members-branch-name-north-south-west"}
    tests, models = run.determiner["notes"][:2]
    assert "members_keep_their_key (decided while dbt compiles)" in tests
    assert "branch_sizes (its hooks change it)" in models


def test_postgresql_gives_the_same_findings_and_builds_the_tests_that_close_them(built, fuzzed, tmp_path):
    assert fuzzed("postgresql").verdicts == fuzzed("duckdb").verdicts
    assert faults(fuzzed("postgresql")) == faults(fuzzed("duckdb"))
    project = built("postgresql").copy(tmp_path)
    assert "matches_groups" in project.call("harden", "--write", "--budget", "10m").out
    project.build()
    assert set(project.json("verify").verdicts.values()) == {"caught"}


def test_dbt_passes_each_witness_until_the_written_tests_fail_it(project, tmp_path_factory):
    def build_with(witnesses):
        copy = project.copy(tmp_path_factory.mktemp("mutant"))
        for each in witnesses:
            if "model" in each:
                text = (copy.root / each["location"]["file"]).read_text()
                copy.write(each["location"]["file"], f"{{% set unused %}}{text}{{% endset %}}{each['model_sql']}")
            else:
                copy.load(each["apply"])
        return copy.dbt("build"), copy.load(totals)[0]

    totals = "SELECT (SELECT sum(loans) FROM members), (SELECT count(day) FROM daily_loans)"
    witnesses = [each for each in project.json("fuzz").results.values() if each["verdict"] == "gameable"]
    ((loans, days),), (run, spoiled) = project.load(totals), build_with(witnesses)
    assert (run.exit, spoiled[0], spoiled[1] < days) == (0, 2 * loans, True)

    project.call("harden", "--write")
    assert "# Staff borrow too." in (project.root / "models/marts/marts.yml").read_text()
    assert project.call("verify").exit == 77
    project.edit(
        "models/marts/members.sql", "with borrowed as (", "-- Edited.\nwith unused as (select 1), borrowed as ("
    )
    project.build()
    gate = project.json("verify")
    assert (gate.exit, {gate.verdicts[each["id"]] for each in witnesses}) == (0, {"caught"})
    assert build_with(witnesses[1:])[0].exit == 1
    assert [each["state"] for each in project.json("fuzz").results.values() if each["verdict"] == "gameable"] == [
        "open"
    ]


def test_findings_are_exported_once_and_can_be_accepted(project):
    project.call("fuzz")
    before = project.files()
    again = project.json("fuzz")
    assert project.files() == before
    assert {each["state"] for each in again.results.values() if each["verdict"] == "gameable"} == {"open"}
    assert project.call("promote", "dbt", *again.results, "--gap", "Known.").exit == 0
    assert project.call("fuzz", "--fail-on", "open").exit == 0
    assert project.call("lint", "--strict").exit == 0


def test_shards_find_what_one_run_does_and_an_id_narrows_the_run(project, fuzzed):
    for index in (1, 2, 3):
        project.write(f"{index}.json", project.json("fuzz", "--no-export", "--shard", f"{index}/3").out)
    merged = project.json("report", "1.json", "2.json", "3.json")
    assert (merged.verdicts, merged.report["score"]) == (fuzzed("duckdb").verdicts, fuzzed("duckdb").report["score"])
    tried = project.json("fuzz", "loans+", "--no-export").report["ordinary_faults"]["tried"]
    assert {each["table"] for each in tried} == {"loans", "members", "daily_loans"}
    assert "Did you mean `loans`?" in project.call("fuzz", "lones").err


def test_the_gate_runs_sql_on_the_sources_and_skips_a_fault_that_has_no_place(project):
    project.suite(
        "dbt",
        mutation("twice", "INSERT INTO raw.loans SELECT * FROM raw.loans"),
        mutation("no-fees", "DELETE FROM raw.fees"),
        mutation("nothing", "DELETE FROM raw.fees WHERE false"),
        {"id": "gone", "model": "loans", "fault": "inner-join books", "expect": "fail"},
    )
    assert project.json("verify").verdicts == {
        "twice": "caught",
        "no-fees": "gameable",
        "nothing": "error",
        "gone": "skipped",
    }


def test_an_older_dbt_gets_tests_in_its_own_style(project):
    manifest = json.loads((project.root / MANIFEST).read_text())
    manifest["metadata"]["dbt_version"] = "1.7.4"
    project.write(MANIFEST, json.dumps(manifest))
    project.call("harden", "--write")
    (first, *_) = yaml.safe_load((project.root / "models/staging/schema.yml").read_text())["models"]
    assert "arguments" not in str(first)
    assert "'tests'" in str(first)
    assert "data_tests" not in str(first)


def edit_manifest(project, id, change):
    manifest = json.loads((project.root / MANIFEST).read_text())
    change(manifest["nodes"][id])
    project.write(MANIFEST, json.dumps(manifest))


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda p: (p.root / MANIFEST).unlink(), "is missing"),
        (lambda p: p.write(MANIFEST, '{"nodes": ['), "is damaged"),
        (lambda p: p.edit("models/marts/loans.sql", "'void'", "'lost'"), "loans.sql has changed"),
        (lambda p: os.utime(p.root / "models/marts/marts.yml", (time.time() + 9,) * 2), "marts.yml is newer"),
        (lambda p: edit_manifest(p, "model.library.loans", lambda n: n.pop("compiled_code")), "is partial"),
        (
            lambda p: edit_manifest(
                p, "model.library.daily_loans", lambda n: n.update(compiled_code=n["relation_name"])
            ),
            "reads itself",
        ),
        (lambda p: p.load("DROP TABLE members"), "lacks these models"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_cnv_with_the_command_that_mends_it(project, spoil, said):
    spoil(project)
    run = project.call("fuzz")
    assert (run.exit, said in run.err, "dbt compile --full-refresh" in run.err) == (77, True, True)


def test_another_warehouse_gets_one_message(project):
    project.edit("profiles.yml", "{type: duckdb, path: library.duckdb}", "{type: snowflake, password: hunter2}")
    run = project.call("fuzz")
    assert (run.exit, run.err.count("profiles.yml:4"), "DBT_TARGET" in run.err, "hunter2" in run.err) == (
        2,
        1,
        True,
        False,
    )


JUNK = (MISSING := object(), None, 7, True, "x", [None], {"a": None})


def fields_in(holder, path=()):
    """The path to every field and item, however deep."""
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield (*path, key)
        if isinstance(holder[key], dict | list):
            yield from fields_in(holder[key], (*path, key))


def damaged(text, path, junk):
    """The JSON with one field left out or replaced. None where it would keep its type, which no reader can notice."""
    whole = json.loads(text)
    holder = reduce(getitem, path[:-1], whole)
    if type(holder[path[-1]]) is type(junk) or (junk is MISSING and isinstance(holder, list)):
        return None
    if junk is MISSING:
        del holder[path[-1]]
    else:
        holder[path[-1]] = junk
    return json.dumps(whole)


def test_a_manifest_with_any_field_damaged_is_cnv_or_still_shows_the_holes(project):
    manifest = json.loads((project.root / MANIFEST).read_text()) | {"docs": {}, "child_map": {}}
    manifest["macros"] = {id: each for id, each in manifest["macros"].items() if each["package_name"] == "library"}
    text, dice = json.dumps(manifest, sort_keys=True), Random(0)
    project.write(MANIFEST, text)
    sound = read_pipeline(project.root, "duckdb")
    # Each field is tried once for each type of resource.
    kinds = defaultdict(list)
    for path in fields_in(json.loads(text)):
        kinds[tuple(str(key).partition(".")[0] for key in path)].append(path)
    cases = [(dice.choice(paths), dice.choice(JUNK)) for paths in kinds.values()]
    pipelines, cures = [sound], set()
    for path, junk in [*cases, (("sources", "source.library.raw.loans", "freshness"), None)]:
        if changed := damaged(text, path, junk):
            project.write(MANIFEST, changed)
            try:
                pipeline = read_pipeline(project.root, "duckdb")
            except CouldNotVerify as error:
                cures.add(str(error)[-len(REBUILD) :])
                continue
            # A run sees only the pipeline, so each different one is run once.
            if pipeline not in pipelines:
                pipelines.append(pipeline)
                run = project.json("fuzz", "--no-export", "--jobs", 1, "--budget", "10m")
                assert (run.exit, "gameable" in run.verdicts.values()) == (1, True), (path, junk)
    assert (cures, len(pipelines) > 1) == ({REBUILD}, True)


@pytest.mark.parametrize(
    ("path", "said"),
    [
        (("nodes", "model.library.daily_loans"), "lacks `model.library.daily_loans`"),
        (("nodes", "model.library.members", "depends_on"), "see `nodes` in `/nodes/model.library.members/depends_on`"),
        (("nodes", "model.library.loans", "config", "contract"), "see `contract`"),
        (("unit_tests",), "lacks `unit_test.library"),
    ],
)
def test_what_a_manifest_lacks_is_named_and_not_passed_over(project, path, said):
    project.write(MANIFEST, damaged((project.root / MANIFEST).read_text(), path, MISSING))
    with pytest.raises(CouldNotVerify, match=said):
        read_pipeline(project.root, "duckdb")


def test_a_test_that_only_warns_is_not_taken_to_fail_when_its_severity_is_lost(project):
    (warning,) = (test.id for test in read_pipeline(project.root, "duckdb").tests if not test.error_if)
    edit_manifest(project, warning, lambda node: node["config"].pop("severity"))
    with pytest.raises(CouldNotVerify, match="see `severity`"):
        read_pipeline(project.root, "duckdb")


def test_an_incremental_model_may_read_a_table_whose_name_starts_with_its_own(project):
    unquoted = {"relation_name": "library.main.daily", "compiled_code": "select * from library.main.daily_raw"}
    edit_manifest(project, "model.library.daily_loans", lambda node: node.update(unquoted))
    assert read_pipeline(project.root, "duckdb").named("daily_loans").sql == unquoted["compiled_code"]


def test_a_test_is_added_under_the_key_that_dbt_reads_of_two_equal_ones(project):
    project.edit("models/marts/marts.yml", "  - name: members\n", "  - name: members\n    columns: [{name: fees}]\n")
    os.utime(project.root / MANIFEST, (time.time() + 9,) * 2)
    pipeline = read_pipeline(project.root, "duckdb")
    (edit,) = add_tests(pipeline, [NewTest(pipeline.named("members"), "not_null", "fees")])
    assert yaml.safe_load(edit.after)["models"][1]["columns"][-1] == {"name": "fees", "data_tests": ["not_null"]}


def test_a_project_without_data_proves_nothing(project):
    tables = ("raw.fees", "raw.loans", "raw.members", "loans", "members", "daily_loans", "branch_sizes")
    project.load("".join(f"DELETE FROM {table};" for table in tables))
    run = project.call("fuzz", "--fail-on", "never", "--no-export")
    assert (run.exit, "nothing was proved" in " ".join(run.out.split())) == (77, True)


def test_a_slice_is_not_applied_because_no_model_would_match_its_sources(project):
    def baseline():
        determiner = project.json("fuzz", "--no-export", "--max-mutants", 1).determiner
        return determiner["baseline"], determiner["notes"]

    whole = baseline()
    project.write("gameable.toml", "slice = 2\n")
    assert (baseline(), whole[0]) == (whole, "green")
