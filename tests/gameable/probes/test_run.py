"""`gameable run`: each kind of determiner, and where it looks."""

from contextlib import closing
from datetime import UTC, datetime

import apsw
import pytest

from tests.support.projects import ENOUGH_ORDERS, ORDERS, Project, probe

TOO_FEW = probe("SELECT count(*) FROM orders", "gte", 4)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, None, database="app.db")
    project.database()
    return project


def run(project, *args, **where):
    return project.json("run", "orders", *args, **where)


def test_a_sql_determiner_needs_its_implicit_probe_and_every_further_one(project):
    for first, further, status in [
        (ENOUGH_ORDERS,) * 2 + (0,),
        (TOO_FEW, ENOUGH_ORDERS, 1),
        (ENOUGH_ORDERS, TOO_FEW, 1),
    ]:
        project.spec(**first, probe=[dict(further)])
        done = run(project)
        assert (done.exit, len(done.determiner["readings"])) == (status, 2)


def test_a_query_without_an_assertion_is_shown_and_cnv(project):
    project.spec(query="SELECT sum(total), min(customer) FROM orders", expect="About sixty.")
    done = project.call("run", "orders")
    assert done.exit == 77
    assert "60, 'ann'" in done.out
    assert "About sixty." in done.out


def test_a_query_without_an_assertion_is_red_where_it_is_refused(project):
    project.spec(query="SELECT * FROM gone", probe=[ENOUGH_ORDERS])
    assert run(project).exit == 1


@pytest.mark.parametrize(
    ("command", "check", "status"),
    [
        *((f"exit {code}", ENOUGH_ORDERS, status) for code, status in [(0, 0), (1, 1), (2, 1), (77, 77)]),
        ("no-such-program-anywhere", ENOUGH_ORDERS, 1),
        ("exit 0", TOO_FEW, 1),
        ("exit 77", TOO_FEW, 1),
    ],
)
def test_a_bash_determiner_needs_both_its_command_and_its_probes(project, command, check, status):
    project.spec(kind="bash", command=command, probe=[check])
    assert run(project).exit == status


def test_probe_leaves_out_the_command(project):
    project.spec(kind="bash", command="touch ran; exit 1", probe=[ENOUGH_ORDERS])
    assert run(project, "--probe").exit == 0
    assert not (project.root / "ran").exists()


def test_probe_is_cnv_where_there_is_none(project):
    project.spec(kind="bash", command="true")
    assert (run(project).exit, run(project, "--probe").exit) == (0, 77)


def test_a_remote_only_command_never_runs_here(project):
    project.spec(kind="bash", command="touch ran", remote_only=True)
    assert run(project).exit == 77
    assert not (project.root / "ran").exists()


@pytest.mark.parametrize(("code", "status"), [(0, 0), (3, 1), (77, 77)])
def test_a_test_file_is_judged_by_its_runner(project, code, status):
    project.write("my checks/it's $HOME.sh", f"exit {code}")
    project.spec(kind="test_file", path="my checks/it's $HOME.sh", runner="sh")
    assert run(project, cwd="suites").exit == status


@pytest.mark.parametrize(("claim", "status"), [("1 == 1", 0), ("1 == 2", 1)])
def test_a_python_test_file_runs_under_pytest(project, claim, status):
    project.write("check.py", f"def test_it():\n    assert {claim}\n")
    project.spec(kind="test_file", path="check.py")
    assert run(project, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}).exit == status


@pytest.mark.parametrize(
    ("keys", "printed"),
    [
        ({"kind": "manual", "checklist": ["Open the page", "Count the rows"]}, ["Open the page", "Count the rows"]),
        ({"kind": "expected_output", "source": "the nightly log", "expect": "No error"}, ["nightly log", "No error"]),
    ],
)
def test_what_needs_a_person_is_printed_and_cnv(project, keys, printed):
    project.spec(**keys)
    done = project.call("run", "orders")
    assert done.exit == 77
    assert all(text in done.out for text in printed)


def test_no_database_is_cnv_and_creates_none(tmp_path):
    project = Project(tmp_path, None, candidates=["missing.db"])
    project.spec(**ENOUGH_ORDERS)
    before = project.files()
    assert run(project).exit == 77
    assert run(project, "--target", f"local:{tmp_path}/other.db").exit == 77
    assert project.files() == before


def test_a_file_that_is_no_database_is_cnv(project):
    project.write("app.db", "version https://git-lfs.github.com/spec/v1\n" * 40)
    project.spec(**ENOUGH_ORDERS)
    assert run(project).exit == 77


def test_a_locked_database_is_cnv(project):
    project.configure(timeout="100ms")
    project.spec(**ENOUGH_ORDERS)
    with closing(apsw.Connection(str(project.root / "app.db"))) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        assert run(project).exit == 77


def test_a_probe_that_writes_is_red_and_changes_nothing(project):
    project.spec(query="DELETE FROM orders WHERE total > 0", compare="no-rows")
    before = project.files()
    assert run(project).exit == 1
    assert project.files() == before


def named(project, *names):
    project.spec(**probe("SELECT name FROM me", "ne", ""), db="spec.db")
    return [project.database(f"{name}.db", f"CREATE TABLE me AS SELECT '{name}' AS name") for name in names]


def seen(done):
    return done.determiner["readings"][0]["seen"].strip("'")


def test_the_first_candidate_that_exists_is_read(project):
    project.configure(database="configured.db", candidates=["first.db", "second.db"])
    files = named(project, "variable", "spec", "configured", "first", "second")
    for file in files:
        assert seen(run(project, env={"SUBSTRATE_DB_PATH": files[0]}, cwd="suites/specs")) == file.stem
        file.unlink()


def test_the_option_beats_the_variable_which_beats_the_older_one(project):
    option, new, old = (f"local:{file}" for file in named(project, "option", "new", "old"))
    both = {"GAMEABLE_TARGET": new, "JOSH_SUBSTRATE_TARGET": old}
    assert seen(run(project, "--target", option, env=both)) == "option"
    assert seen(run(project, env=both)) == "new"
    assert seen(run(project, env={**both, "GAMEABLE_TARGET": ""})) == "old"


@pytest.mark.parametrize("target", ["locale", "local:app.db", "prod"])
def test_an_unknown_target_is_a_wrong_call(project, target):
    project.spec(**ENOUGH_ORDERS)
    done = project.call("run", "orders", env={"GAMEABLE_TARGET": target})
    assert done.exit == 2
    assert "GAMEABLE_TARGET" in done.err


@pytest.mark.parametrize(
    ("now", "status"), [("2020-05-01T23:30:00Z", 0), ("2020-05-01T23:30:00-02:00", 1), ("soon", 2)]
)
def test_now_is_the_clock_that_probes_see_in_utc(project, now, status):
    project.spec(**probe("SELECT date('now')", "eq", "2020-05-01"))
    assert run(project, "--now", now).exit == status


def test_a_command_probe_finds_the_target_in_both_variables(project):
    other = project.database("other.db", ORDERS)
    check = f'test "$SUBSTRATE_DB_PATH" = "{other}" && test "$DATABASE_URL" = "sqlite:///{other}"'
    project.spec(kind="bash", command="true", probe=[{"command": check}])
    assert (run(project, "--target", f"local:{other}").exit, run(project).exit) == (0, 1)


@pytest.mark.parametrize(
    "cell",
    [f"nope, '{'é' * 600}'", f"nope, 'x{'é' * 600}'", "json_extract('{}', CAST(x'ff' AS TEXT))"],
    ids=["long", "one byte longer", "no UTF-8"],
)
def test_a_refusal_that_sqlite_logs_as_broken_text_prints_no_traceback(project, cell):
    project.spec(**probe(f"SELECT {cell} FROM orders", "gte", 1))
    done = project.spawn("gameable", "run", "orders", "--json")
    assert (done.exit, done.err, done.determiner["baseline"]) == (1, "", "red")


MANY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1234) SELECT i, 'a' FROM n"
ANSWERS = {
    "green": ENOUGH_ORDERS,
    "red": TOO_FEW,
    "cnv": {"kind": "bash", "command": "exit 77"},
    "manual": {"kind": "manual", "checklist": ["Look"]},
    "unasserted": {"query": "SELECT 1"},
    "elsewhere": {"kind": "bash", "command": "false", "remote_only": True},
}


@pytest.mark.parametrize(
    ("specs", "ids", "status"),
    [
        ("green manual unasserted elsewhere", "", 0),
        ("green cnv", "", 77),
        ("green cnv red", "", 1),
        ("manual", "", 77),
        ("", "", 77),
        ("green manual red", "green manual", 77),
        ("green red", "green gone", 2),
    ],
)
def test_the_worst_answer_decides_among_those_chosen_or_all_that_a_machine_can_judge(project, specs, ids, status):
    for id in specs.split():
        project.spec(id, **ANSWERS[id])
    assert project.call("run", *ids.split()).exit == status


def test_a_run_of_all_says_when_where_and_what_each_probe_measured(project):
    for id, keys in ANSWERS.items():
        project.spec(id, **keys)
    report = project.json("run", "--target", f"local:{project.root}/app.db").report
    found = {each["id"]: each for each in report["determiners"]}
    assert abs(datetime.now(UTC) - datetime.fromisoformat(report["time"])).total_seconds() < 600
    assert (report["project"], report["target"]) == (project.root.name, f"local:{project.root}/app.db")
    assert [found[id]["baseline"] for id in ANSWERS] == ["green", "red", "cnv", *["skipped"] * 3]
    assert [found[id]["readings"][0]["value"] for id in ("green", "red", "cnv")] == [3, 3, 77]
    assert "1 green, 1 RED, 1 not verified, 3 skipped; 3 probes" in project.call("run").out


@pytest.mark.parametrize(
    ("check", "count", "sample"),
    [
        ({"query": "SELECT id, customer FROM orders WHERE id > 1", "compare": "no-rows"}, 2, ["2, 'bob'", "3, 'cy'"]),
        ({"query": f"{MANY}; -- many", "compare": "no-rows"}, 1234, [f"{n}, 'a'" for n in range(1, 6)]),
        (probe(MANY, "lte", 1231, each_row=True), 3, ["1232, 'a'", "1233, 'a'", "1234, 'a'"]),
    ],
)
def test_a_red_probe_counts_its_bad_rows_and_shows_a_few(project, check, count, sample):
    project.spec(**check)
    (reading,) = run(project).determiner["readings"]
    assert (reading["bad_rows"], reading["value"], reading["sample"]) == (count, count, sample)
    assert all(text in project.call("run").out for text in (f"{count:,} bad rows", *sample))


def test_bad_rows_that_take_too_long_to_count_are_still_red(project):
    project.configure(timeout="100ms")
    project.spec(query=MANY.replace("i < 1234", "true"), compare="no-rows")
    done = run(project)
    assert (done.exit, done.determiner["readings"][0]["bad_rows"]) == (1, None)


def test_a_rule_that_names_many_bad_rows_in_one_sentence_is_not_said_to_have_one(tmp_path):
    project = Project(tmp_path, None, database="app.db")
    project.database(sql="CREATE TABLE t (a); INSERT INTO t VALUES (NULL), (NULL), (1)")
    project.spec("t", probe=[{"rule": "not-null", "table": "t", "columns": ["a"]}])
    out = project.call("run").out
    assert ("1 problem" in out, "2 of 3 rows" in out, "bad row" in out) == (True, True, False)
