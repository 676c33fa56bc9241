"""A dbt project, with dbt itself as the judge of witnesses and of the tests that are written."""

import json
import os
import re
import time
from collections import defaultdict
from functools import cache, partial, reduce
from operator import getitem
from random import Random

import pytest
import yaml

from gameable._dbt.cures import NewTest
from gameable._dbt.manifest import REBUILD, read_pipeline
from gameable._dbt.selectors import select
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


def findings(run):
    return {each["table"]: each for each in run.determiner["results"] if each["verdict"] == "gameable"}


def untried(run):
    return {each["id"]: each["cause"] for each in run.determiner["untried"]}


def test_each_model_gets_one_finding_that_shows_its_worst_fault_at_its_line(fuzzed):
    run = fuzzed("duckdb")
    assert (run.exit, run.determiner["swept"]) == (1, True)
    assert len(findings(run)) == list(run.verdicts.values()).count("gameable")
    members = findings(run)["members"]
    assert "the sum of members.loans goes from 543 to 1,086" in members["description"]
    assert members["location"] == {"file": "models/marts/members.sql", "line": 3}
    assert members["diff"].startswith("- from {{ ref('loans') }}\n+ from (select * from {{ ref('loans') }} union all")
    assert "1 test could not be judged" in members["reason"]


@pytest.mark.parametrize(
    ("fault", "caught"),
    [
        ("lost-coalesce-loans-fees", True),  # By the contract's NOT NULL.
        ("fan-out-loans-loan-fees-loan-id", True),  # By its primary key.
        ("lost-cast-loans-fees", True),  # By its types.
        ("lost-distinct-daily-loans-borrowers-member-id", True),  # By the unit test.
        ("stale-raw-loans", True),  # By source freshness.
        ("fan-out-members-branches-code-branch", True),  # By `unique`.
        ("emptied-raw-members", False),  # `relationships` only warns.
        ("wrong-aggregate-loan-fees-fees-amount-max", False),  # In an ephemeral model.
        ("wrong-aggregate-members-last-loan-at-lent-at-min", False),  # It changes no count and no sum.
        ("incremental-moved-boundary-daily-loans-lent-at-day", False),  # The last day is never made whole.
    ],
)
def test_a_fault_is_judged_as_dbt_would(fuzzed, fault, caught):
    assert faults(fuzzed("duckdb"))[fault] is caught


def test_what_cannot_fail_is_named_and_what_cannot_be_judged_is_untried(fuzzed):
    run = fuzzed("duckdb")
    vacuous = {id for id, verdict in run.verdicts.items() if verdict == "vacuous"}
    assert vacuous == {"vacuous-loans-have-a-date", "vacuous-accepted-values-members-branch-name-north-south-west"}
    assert {"untried-branch-sizes", "untried-tests-decided-at-compile-time"} <= untried(run).keys()


def test_postgresql_gives_the_same_findings_and_builds_the_tests_that_close_them(built, fuzzed, tmp_path):
    ours, theirs = faults(fuzzed("duckdb")), faults(fuzzed("postgresql"))
    common = ours.keys() & theirs.keys()  # One engine refuses some edits that the other runs.
    assert findings(fuzzed("postgresql")).keys() == findings(fuzzed("duckdb")).keys()
    assert len(common) > 0.9 * len(ours)
    assert {id for id in common if ours[id] != theirs[id]} == set()
    project = built("postgresql").copy(tmp_path)
    out = project.call("harden", "+stg_fees", "loan_fees", "--write", "--budget", "10m").out
    assert "unit_tests:" in out
    project.build()
    gate = project.json("verify")
    assert (gate.exit, set(gate.verdicts.values())) == (0, {"caught"})


def test_dbt_passes_each_witness_until_the_written_tests_fail_it(project, fuzzed, tmp_path_factory):
    def build_with(*witnesses):
        copy = project.copy(tmp_path_factory.mktemp("mutant"))
        for each in witnesses:
            if "model" in each:
                removed, added = (line[2:] for line in each["diff"].split("\n"))
                copy.edit(each["location"]["file"], removed, added)
            else:
                copy.load(each["apply"])
        return copy.dbt("build"), copy.load(totals)[0]

    totals = "SELECT sum(loans), count(fees) FILTER (WHERE fees > 0) FROM members"
    witnesses = [findings(fuzzed("duckdb"))[name] for name in ("members", "raw.fees")]
    run, spoiled = build_with(*witnesses)
    assert (run.exit, spoiled[0]) == (0, 2 * project.load(totals)[0][0])

    project.call("harden", "members", "raw.fees", "--write", "--budget", "10m")
    assert "# Staff borrow too." in (project.root / "models/marts/marts.yml").read_text()
    assert project.call("verify").exit == 77
    failed = build_with(*witnesses[:1])[0]
    assert (failed.exit, "FAIL 1 members::" in failed.out) == (1, True)

    # The gate finds its faults again after an edit.
    project.write(
        "models/marts/members.sql", (project.root / "models/marts/members.sql").read_text().replace("borrowed", "lent")
    )
    project.build()
    gate = project.json("verify")
    assert (gate.exit, set(gate.verdicts.values()), witnesses[0]["id"] in gate.verdicts) == (0, {"caught"}, True)


def test_findings_are_exported_once_and_can_be_accepted(project):
    chosen = ("stg_fees", "raw.fees")
    project.call("fuzz", *chosen)
    before = project.files()
    again = project.json("fuzz", *chosen)
    assert project.files() == before
    assert {each["state"] for each in findings(again).values()} == {"open"}
    assert findings(project.json("fuzz", "stg_fees")).keys() == {"stg_fees"}
    assert project.call("promote", "dbt", *again.results, "--gap", "Known.").exit == 0
    assert {each["state"] for each in findings(project.json("fuzz", *chosen)).values()} == {"accepted"}
    assert project.call("lint", "--strict").exit == 0


def test_a_source_that_has_moved_on_since_the_build_hides_no_fault(project, fuzzed):
    project.load("UPDATE raw.fees SET pence = pence + 1; UPDATE raw.loans SET member_id = 2 WHERE id = 1")
    run = project.json("fuzz", "loans", "--no-export", "--budget", "10m")
    assert findings(run)["loans"]["covers"] == findings(fuzzed("duckdb"))["loans"]["covers"]


def test_the_report_speaks_of_models_and_tests(project):
    out = project.call("fuzz", "stg_members", "raw.members", "--no-export", "--all").out
    assert "- where not is_staff" in out
    assert "gameable harden stg_members --write" in out
    assert not re.search("determiner|aspect|probe|CNV", out)


def test_a_run_that_is_cut_short_says_so_and_forgets_no_known_fault(project):
    project.call("fuzz", "stg_fees")
    short = project.json("fuzz", "stg_fees", "--max-mutants", 2)
    assert (short.exit, untried(short)["untried-budget"]) == (77, "budget")
    assert findings(project.json("fuzz", "stg_fees"))["stg_fees"]["state"] == "open"


def test_shards_find_what_one_run_does(project, fuzzed):
    for index in (1, 2):
        project.write(f"{index}.json", project.json("fuzz", "staging", "--no-export", "--shard", f"{index}/2").out)
    merged, staging = project.json("report", "1.json", "2.json"), ("stg_fees", "stg_loans", "stg_members")
    assert {name: each["covers"] for name, each in findings(merged).items()} == {
        name: findings(fuzzed("duckdb"))[name]["covers"] for name in staging
    }


@pytest.mark.parametrize(
    ("selectors", "excluded", "names"),
    [
        (["loans+"], [], "loans members daily_loans"),
        (["1+loans"], ["loan_fees"], "loans stg_loans"),
        (["models/staging"], ["source:raw.fees", "stg_l*"], "stg_fees stg_members raw.loans raw.members"),
        (["path:models/marts/loans.sql members.sql"], [], "loans members"),
        (["library.marts,config.materialized:incremental"], [], "daily_loans"),
        (["source:raw.members+1", "exposure:annual_report"], [], "raw.members stg_members members"),
        (["@stg_members"], ["+loans", "resource_type:seed"], "raw.members stg_members members branch_sizes"),
    ],
)
def test_selectors_mean_what_they_do_in_dbt(built, selectors, excluded, names):
    pipeline = read_pipeline(built("duckdb").root, "duckdb")
    assert {pipeline.nodes[id].name for id in select(pipeline, selectors, excluded)} == set(names.split())


def test_a_misspelt_selector_is_refused(project):
    assert "Did you mean `loans`?" in project.call("fuzz", "lones").err
    assert "dbt ls" in project.call("fuzz", "result:error").err


def test_slim_ci_needs_only_the_sql_of_what_has_changed(project):
    manifest = json.loads((project.root / MANIFEST).read_text())
    manifest["nodes"]["model.library.members"]["checksum"]["checksum"] = "earlier"
    project.write("state/manifest.json", json.dumps(manifest))
    for name in ("stg_fees", "daily_loans"):
        edit_manifest(project, f"model.library.{name}", lambda node: node.pop("compiled_code"))
    run = project.json("fuzz", "state:modified+", "--no-export", "--max-mutants", 5, env={"DBT_STATE": "state"})
    assert (run.exit, findings(run).keys()) == (1, {"members"})


def test_the_gate_runs_sql_on_the_sources_and_owes_a_fault_that_has_no_place(project):
    def stored(id, model, fault):
        return {"id": id, "model": model, "fault": fault, "expect": "fail"}

    project.suite(
        "dbt",
        mutation("twice", "INSERT INTO raw.loans SELECT * FROM raw.loans"),
        mutation("no-fees", "DELETE FROM raw.fees"),
        mutation("nothing", "DELETE FROM raw.fees WHERE false"),
        stored("released", "loans", "fan-out loan_fees"),
        stored("found-again", "loans", "lost-coalesce charges"),
        stored("gone", "loans", "lost-distinct books"),
        stored("no-model", "books", "fan-out loans"),
    )
    run = project.json("verify")
    assert run.verdicts == {
        "twice": "caught",
        "no-fees": "gameable",
        "nothing": "error",
        "released": "caught",
        "found-again": "caught",
    }
    assert untried(run) == {"untried-gone": "stale", "untried-no-model": "stale"}


def test_an_older_dbt_gets_tests_in_its_own_style(project):
    manifest = json.loads((project.root / MANIFEST).read_text())
    manifest["metadata"]["dbt_version"] = "1.7.4"
    project.write(MANIFEST, json.dumps(manifest))
    project.call("harden", "stg_loans", "--write")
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
            "no SQL for a full build of daily_loans",
        ),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_cnv_with_the_command_that_mends_it(project, spoil, said):
    spoil(project)
    run = project.call("fuzz")
    assert (run.exit, said in run.err, "dbt compile --full-refresh" in run.err) == (77, True, True)


def test_a_warehouse_target_with_the_manifest_of_another_gets_one_message(project):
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


def substance(pipeline):
    nodes = [(node.kind, node.sql, node.parents) for node in pipeline.nodes.values()]
    return nodes, [(test.query, test.parents) for test in pipeline.tests]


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
            # A run sees only the pipeline, so one is run only where the models' SQL or the tests differ.
            if substance(pipeline) not in map(substance, pipelines):
                pipelines.append(pipeline)
                run = project.json("fuzz", "stg_members", "--no-export", "--max-mutants", 1, "--budget", "10m")
                assert run.exit == 77 or "gameable" in run.verdicts.values(), (path, junk)
                assert "a bug in gameable" not in run.out, (path, junk)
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
    add_tests(pipeline, [NewTest(pipeline.named("members"), "not_null", "fees")], edits := {})
    (edit,) = edits.values()
    added = {"name": "fees", "data_tests": [{"not_null": {"config": {"severity": "error"}}}]}
    assert yaml.safe_load(edit.after)["models"][1]["columns"][-1] == added


def test_a_project_without_data_proves_nothing(project):
    tables = ("raw.fees", "raw.loans", "raw.members", "loans", "members", "daily_loans", "branch_sizes")
    project.load("".join(f"DELETE FROM {table};" for table in tables))
    run = project.json("fuzz", "+stg_fees", "--fail-on", "never", "--no-export")
    assert (run.exit, untried(run)["untried-raw-fees"], run.report["score"]["caught"]) == (77, "no-rows", 0)


def test_a_slice_is_not_applied_because_no_model_would_match_its_sources(project):
    def baseline():
        determiner = project.json("fuzz", "loans", "--no-export", "--max-mutants", 2).determiner
        return determiner["baseline"], determiner["results"]

    whole = baseline()
    project.write("gameable.toml", "slice = 2\n")
    assert (baseline(), whole[0]) == (whole, "green")
