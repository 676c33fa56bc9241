"""`pytest --gameable`, run as a program in a user's project."""

from xml.etree import ElementTree

import pytest

from tests.support.projects import BLANKED, EMPTIED, ENOUGH_ORDERS, ORDERS, Project, mutation, probe

SUITE = "suites/mutations/orders.yaml"
DROPPED = mutation("dropped", "DROP TABLE orders")
PROVISION = f"""
import os, sqlite3
print("built", file=open("builds", "a"))
sqlite3.connect(os.environ["SUBSTRATE_DB_PATH"]).executescript({ORDERS!r})
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project")
    project.spec(**ENOUGH_ORDERS)
    project.suite("orders", EMPTIED, DROPPED)
    project.write("pytest.ini", "[pytest]\ntestpaths = tests\naddopts = --strict-markers\n")
    project.write("tests/test_own.py", "def test_own():\n    assert 1 + 1 == 2\n")
    return project


def run(project, *args, cwd="."):
    """The run, and each test's outcome. However it ends, it leaves no throwaway file."""
    results, scratch = project.root.parent / "junit.xml", project.root.parent / "tmp"
    scratch.mkdir(exist_ok=True)
    # Loading every installed plugin would take most of the time.
    env = {"TMPDIR": scratch, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1, "COLUMNS": 200}
    plugins = ("-p", "gameable", *(("-p", "xdist") if "-n" in args else ()))
    done = project.spawn("pytest", *plugins, "--gameable", "-ra", f"--junitxml={results}", *args, cwd=cwd, env=env)
    assert not list(scratch.glob("gameable*"))
    assert "Traceback" not in done.out + done.err
    cases = ElementTree.parse(results).iter("testcase") if results.exists() else ()
    tags = [(case.get("name"), [child.tag for child in case if child.tag != "properties"]) for case in cases]
    assert len(dict(tags)) == len(tags)
    return done, {name: next(iter(outcome), "passed") for name, outcome in tags}


def test_each_verdict_becomes_the_outcome_that_the_gate_gives_it(project):
    project.configure(timeout="300ms")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
    project.suite(
        "orders",
        BLANKED,
        EMPTIED,
        mutation("gap", "UPDATE orders SET total = 0", "pass", gap="Totals are not checked."),
        mutation("closed", "DELETE FROM orders", "pass", gap="Old."),
        mutation("stable", "INSERT INTO orders(id) VALUES (4)", "pass", harmless=True),
        mutation("brittle", "DELETE FROM orders", "pass", harmless=True),
        mutation("error", "DELETE FROM ordres"),
        mutation("cnv", f"DROP TABLE orders; CREATE VIEW orders AS {endless}"),
        mutation("manual", "DELETE FROM orders", mode="manual"),
    )
    done, outcomes = run(project)
    assert done.exit == 1
    assert outcomes == {
        **dict.fromkeys(["test_own", "emptied", "closed", "stable"], "passed"),
        **dict.fromkeys(["blanked", "brittle", "error", "cnv"], "failure"),
        **dict.fromkeys(["gap", "manual"], "skipped"),
    }
    for text in (f"FAILED {SUITE}::blanked", f"{SUITE}:2\n", BLANKED["apply"], "saw 3 as before", "CNV  orders  cnv"):
        assert text in done.out
    assert f"XFAIL {SUITE}::gap - gap: Totals are not checked." in done.out
    assert "make it `expect: fail`" in done.out


@pytest.mark.parametrize(
    ("cwd", "args", "tests"),
    [
        (".", [], "test_own emptied dropped"),
        (".", ["tests/test_own.py::test_own"], "test_own emptied dropped"),
        (".", [".", "suites", "-o", "norecursedirs=suites"], "test_own emptied dropped"),
        ("tests", [], "test_own emptied dropped"),
        ("..", ["project"], "test_own emptied dropped"),
        (".", ["suites"], "emptied dropped"),
        (".", [SUITE], "emptied dropped"),
        (".", [".", SUITE], "test_own emptied dropped"),
        (".", [f"{SUITE}::dropped"], "dropped"),
        (".", ["-k", "orders and not dropped"], "emptied"),
        (".", ["-m", "gameable"], "emptied dropped"),
    ],
)
def test_the_usual_ways_to_choose_tests_work(project, cwd, args, tests):
    done, outcomes = run(project, *args, cwd=cwd)
    assert (done.exit, outcomes) == (0, dict.fromkeys(tests.split(), "passed"))


def test_a_project_needs_no_pytest_configuration(project):
    (project.root / "pytest.ini").unlink()
    done, outcomes = run(project, cwd="tests")
    assert (done.exit, set(outcomes)) == (0, {"test_own", "emptied", "dropped"})


def test_each_project_among_the_arguments_is_tested(project):
    other = Project(project.root.parent / "other")
    other.spec(**ENOUGH_ORDERS)
    other.suite("orders", BLANKED)
    _, outcomes = run(project, "project/suites", "other", cwd="..")
    assert outcomes == {"emptied": "passed", "dropped": "passed", "blanked": "failure"}


def test_last_failed_runs_only_the_failed_mutation(project):
    project.suite("orders", EMPTIED, BLANKED)
    run(project)
    assert run(project, "--lf")[1] == {"blanked": "failure"}


@pytest.fixture
def provisioned(tmp_path):
    project = Project(tmp_path / "project", None, provision="python build.py", confine=False)
    project.write("build.py", PROVISION)
    for id in "abc":
        project.spec(id, **ENOUGH_ORDERS)
        project.suite(id, *({**EMPTIED, "id": f"{id}{n}"} for n in range(4)), seed=f"CREATE TABLE {id} (x)")
    return project


@pytest.mark.parametrize(("args", "builds"), [([], 1), (["-n", "2"], 2)])
def test_each_process_builds_one_template(provisioned, args, builds):
    done, outcomes = run(provisioned, *args)
    assert (done.exit, list(outcomes.values())) == (0, ["passed"] * 12)
    assert (provisioned.root / "builds").read_text().count("built") == builds


def test_collecting_builds_nothing(provisioned):
    assert "suites/mutations/c.yaml::c3" in run(provisioned, "--collect-only", "-q")[0].out
    assert not (provisioned.root / "builds").exists()


def test_a_failed_build_is_tried_once_and_fails_every_mutation(provisioned):
    provisioned.write("build.py", PROVISION + "raise SystemExit('the migration broke')")
    done, outcomes = run(provisioned)
    assert list(outcomes.values()) == ["failure"] * 12
    assert "the migration broke" in done.out
    assert (provisioned.root / "builds").read_text().count("built") == 1


def test_an_interrupted_run_cleans_up(project):
    project.write("conftest.py", "def pytest_runtest_teardown(item):\n    raise KeyboardInterrupt\n")
    done, outcomes = run(project, SUITE)
    assert (done.exit, outcomes) == (2, {"emptied": "passed"})


@pytest.mark.parametrize(("mutations", "failed"), [([EMPTIED], "emptied"), ([], "baseline")])
def test_a_red_baseline_fails_even_with_no_mutation_to_try(project, mutations, failed):
    project.spec("many", **probe("SELECT count(*) FROM orders", "gte", 100))
    project.suite("many", *mutations)
    project.suite("orders", DROPPED)
    done, outcomes = run(project)
    assert outcomes == {"test_own": "passed", "dropped": "passed", failed: "failure"}
    assert "RED BASELINE  many  suites/specs/many.yaml" in done.out
    assert "saw 3, wants gte 100" in done.out


def test_a_spec_without_a_suite_is_a_visible_skip(project):
    project.spec("lonely", **ENOUGH_ORDERS)
    done, outcomes = run(project)
    assert (done.exit, outcomes["baseline"]) == (0, "skipped")
    assert "It has no suite." in done.out


def test_a_missing_database_is_never_a_pass(project):
    done, outcomes = run(project, f"--gameable-target=local:{project.root}/missing.db")
    assert (done.exit, outcomes["emptied"]) == (1, "failure")
    assert "CNV  orders" in done.out


@pytest.mark.parametrize("args", [[], [SUITE], ["-k", "own"], ["-n", "1"]])
def test_an_invalid_file_stops_the_run_with_its_line(project, args):
    project.write(SUITE, "mutations:\n  - id: a\n    apply: DELETE FROM orders\n    expect: fial\n")
    done, _ = run(project, *args)
    assert done.exit != 0
    assert f"{SUITE}:4:" in done.out


@pytest.mark.parametrize("args", [[], [SUITE]])
def test_a_project_with_nothing_to_evaluate_is_never_a_pass(project, args):
    project.suite("orders", {**EMPTIED, "mode": "manual"})
    done, _ = run(project, *args)
    assert done.exit == 2
    assert "CNV: no suite has a mutation" in done.out


def test_a_folder_without_any_suite_is_never_a_pass(tmp_path):
    project = Project(tmp_path / "project", None)
    (project.root / "gameable.toml").unlink()
    assert "CNV: no suite has a mutation" in run(project)[0].out


def test_the_options_reach_the_gate(project):
    real = project.database(sql=ORDERS + "CREATE TABLE only_here (a)")
    project.spec(**probe("SELECT count(*) FROM orders LEFT JOIN only_here WHERE date('now') = '2001-02-03'", "gte", 3))
    project.witnesses("orders", BLANKED)
    _, outcomes = run(project, f"--gameable-target=local:{real}", "--gameable-now=2001-02-03", "--gameable-witnesses")
    assert (outcomes["emptied"], outcomes["blanked"]) == ("passed", "failure")


def test_a_wrong_time_is_a_usage_error(project):
    done, _ = run(project, "--gameable-now=soon")
    assert done.exit == 4
    assert "--gameable-now" in done.err


def test_workers_are_refused_for_the_remote_host(project):
    # With this proxy, ssh could only leave a file: it would open no connection.
    project.write(
        "gameable.toml", '[remote]\nhost = "h"\ndatabase = "/a.db"\nssh-options = ["-oProxyCommand=touch tried"]\n'
    )
    done, _ = run(project, "--gameable-target=remote", "-n", "1")
    assert done.exit != 0
    assert "without -n" in done.out
    assert not (project.root / "tried").exists()


def test_without_the_flag_nothing_is_imported_or_collected(project):
    project.write(SUITE, "not: [valid")
    project.write(
        "tests/test_own.py",
        "import sys\ndef test_own():\n"
        "    ours = {name for name in sys.modules if name.startswith(('gameable', 'hypothesis_ddl', 'apsw'))}\n"
        "    assert ours == {'gameable', 'gameable._pytest'}\n",
    )
    done = project.spawn("pytest", ".", "-q")
    assert done.exit == 0
    assert done.out.splitlines()[-1].startswith("1 passed in")


@pytest.mark.parametrize("option", ["--gameable-witnesses", "--gameable-target=local", "--gameable-now=2026-01-31"])
def test_an_option_typed_without_the_flag_is_no_pass(project, option):
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    typed = project.spawn("pytest", "-p", "gameable", option, env=env)
    assert (typed.exit, "Add --gameable." in typed.err) == (pytest.ExitCode.USAGE_ERROR, True)
    assert project.spawn("pytest", "-p", "gameable", env={**env, "PYTEST_ADDOPTS": option}).exit == 0
