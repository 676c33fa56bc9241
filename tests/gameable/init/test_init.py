import shutil
import subprocess
import tomllib
from uuid import NAMESPACE_OID, uuid5

import pytest
import sqlite_vec

from gameable import probes_for
from gameable._init.setup import set_up
from tests.support.hardening import SEARCH, SEARCH_ROWS
from tests.support.needs import need
from tests.support.projects import CHECKOUT, ORDERS, Project, mutation, probe


def bare(root):
    project = Project(root, None)
    (root / "gameable.toml").unlink()
    return project


def probes(project):
    specs = (project.root / "suites/specs").iterdir()
    return [probe for spec in specs for probe in probes_for(spec.stem, root=project.root)]


def settings(project):
    return tomllib.loads((project.root / "gameable.toml").read_text("utf-8"))


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    project = bare(tmp_path_factory.mktemp("search"))
    original = project.database(sql=SEARCH + SEARCH_ROWS).read_bytes()
    run = project.call("init", "--db", project.root / "app.db")
    assert (run.exit, (project.root / "app.db").read_bytes()) == (0, original)
    return project, run


def test_a_database_gets_a_spec_for_each_table_that_passes_lint_the_gate_and_run(search):
    project, run = search
    assert settings(project) == {"database": "app.db"}
    assert "gameable verify" in run.out
    assert project.call("lint", "--strict").exit == 0
    gate = project.json("verify")
    assert gate.exit == 0
    assert [each["id"] for each in gate.report["determiners"]] == ["authors", "docs", "docs-fts", "docs-vec"]
    assert project.call("run", "docs-vec").exit == 0


def test_a_second_run_changes_nothing(search):
    project, _ = search
    before = project.files()
    assert [project.call("init", *flags).exit for flags in ((), ("--db", "app.db"))] == [0, 0]
    assert project.call("init", "--db", "other.db").exit == 2
    assert project.files() == before


def test_every_probe_is_green_in_the_sqlite3_shell_too(search):
    project, _ = search
    need(shutil.which("sqlite3"), "the sqlite3 program")
    script = f".load {sqlite_vec.loadable_path()}\n" + "".join(f"{each.query};\n" for each in probes(project))
    command = ["sqlite3", "-readonly", "-bail", project.root / "app.db"]
    done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_an_empty_database_gets_a_seed_and_no_guess_from_it(tmp_path):
    project = bare(tmp_path)
    project.database(sql=SEARCH)
    assert project.call("init", "--db", "app.db").exit == 0
    assert settings(project) == {"database": "app.db", "seed": "suites/seed.sql"}
    assert not any("  # " in path.read_text() for path in (tmp_path / "suites/specs").iterdir())
    assert project.call("verify").exit == 0
    real = project.database("real.db", SEARCH + SEARCH_ROWS)
    assert project.call("run", "schema", "--target", f"local:{real}").exit == 0


def test_a_configuration_without_a_seed_is_kept_and_each_suite_gets_its_own(tmp_path):
    project = Project(tmp_path, SEARCH)
    assert project.call("init").exit == 0
    assert settings(project) == {"schema": "schema.sql"}
    assert ("found-in", "docs") in [(each.rule.kind, each.rule.table) for each in probes(project)]
    assert [project.call(*command).exit for command in (("lint", "--strict"), ("verify",))] == [0, 0]


def test_a_migration_tools_rows_get_no_spec_and_are_not_taken_for_real_ones(tmp_path):
    project = bare(tmp_path)
    project.database(sql="CREATE TABLE t (a); CREATE TABLE ar_internal_metadata AS SELECT 'environment' AS key")
    assert project.call("init", "--db", "app.db").exit == 0
    assert [path.stem for path in (tmp_path / "suites/specs").iterdir()] == ["t"]
    assert settings(project)["seed"] == "suites/seed.sql"


def test_the_empty_tables_of_a_real_database_are_named(tmp_path):
    project = bare(tmp_path)
    project.database(sql=f"{ORDERS} CREATE TABLE refunds (a)")
    assert "only their structure is checked: refunds." in project.call("init", "--db", "app.db").out


def test_an_alembic_environment_is_found_in_a_folder_below(tmp_path):
    project = bare(tmp_path)
    shutil.copytree(CHECKOUT / "migrations", tmp_path / "backend/migrations")
    project.write(".venv/alembic.ini", "")
    project.spec("mine", **probe("SELECT count(*) FROM alembic_version", "eq", 1))
    project.suite("mine", mutation("unstamped", "DELETE FROM alembic_version"))
    assert project.call("init").exit == 0
    assert settings(project) == {"alembic": "backend/migrations/alembic.ini"}
    assert project.json("verify").verdicts == {"unstamped": "caught"}


@pytest.mark.parametrize(
    ("inis", "flags", "code", "said"),
    [
        ((), (), 2, "--db"),
        (("a/alembic.ini", "b/alembic.ini"), (), 2, "a/alembic.ini, b/alembic.ini"),
        ((), ("--db", "missing.db"), 77, "missing.db"),
        ((), ("--db", "mysql://me:hunter2@localhost/app"), 2, "postgresql://"),
    ],
)
def test_without_one_baseline_it_says_why_and_writes_nothing(tmp_path, inis, flags, code, said):
    project = bare(tmp_path)
    for name in inis:
        project.write(name, "[alembic]\n")
    before = project.files()
    run = project.call("init", *flags)
    assert run.exit == code
    assert said in run.err
    assert "hunter2" not in run.out + run.err
    assert project.files() == before


@pytest.mark.parametrize(
    ("url", "saved"),
    [
        ("postgresql://me:hunter2@db/app", "${GAMEABLE_DATABASE_URL}"),
        ("postgresql://me@db/app?password=hunter2", "${GAMEABLE_DATABASE_URL}"),
        ("postgresql://me:${SECRET}@db/app", "postgresql://me:${SECRET}@db/app"),
        ("postgresql://me@db/app", "postgresql://me@db/app"),
        ("sqlite:///data/app.db", "data/app.db"),
    ],
)
def test_no_password_is_saved(tmp_path, monkeypatch, url, saved):
    monkeypatch.setenv("SECRET", "hunter2")
    assert tomllib.loads(set_up(tmp_path, url).edit().after) == {"database": saved}


def test_tables_whose_names_would_clash_each_get_their_spec(tmp_path):
    project = bare(tmp_path)
    project.database(sql='CREATE TABLE a_b (x); CREATE TABLE "a b" (x); CREATE TABLE "東京" (x);')
    assert project.call("init", "--db", "app.db").exit == 0
    gate = project.json("verify")
    assert (gate.exit, len(gate.report["determiners"])) == (0, 3)


def test_rules_that_the_same_fault_shows_each_get_a_mutation(tmp_path):
    project = bare(tmp_path)
    codes = (", ".join(f"'{uuid5(NAMESPACE_OID, name + str(row))}'" for name in "abcd") for row in range(300))
    rows = ", ".join(f"({number}, {each})" for number, each in enumerate(codes, 1))
    table = "CREATE TABLE t (id INTEGER PRIMARY KEY, token TEXT, api_key TEXT, external_id TEXT, uuid TEXT)"
    project.database(sql=f"{table}; INSERT INTO t VALUES {rows}")
    assert project.call("init", "--db", "app.db").exit == 0
    gate = project.json("verify")
    assert (gate.exit, list(gate.verdicts.values()).count("caught")) == (0, len(probes(project)))


def test_tables_that_the_budget_left_without_a_spec_are_named_in_a_short_warning(tmp_path):
    project = bare(tmp_path)
    project.database(
        sql="".join(f"CREATE TABLE t{n:02} (a TEXT); INSERT INTO t{n:02} VALUES ('x');" for n in range(14))
    )
    run = project.json("init", "--db", project.root / "app.db", "--budget", "0.001s")
    messages = [each["message"] for each in run.report["problems"]]
    named = ", ".join(f"t{n:02}" for n in range(10))
    assert (run.exit, messages[0]) == (77, f"The budget ended before any spec was written for {named} and 4 more.")


@pytest.mark.parametrize(("clock", "said"), [("note", "neither times"), ("n every 1h", "`every` needs")])
def test_a_configured_clock_that_cannot_be_used_is_an_error(tmp_path, clock, said):
    project = bare(tmp_path)
    project.database(sql="CREATE TABLE t (n INTEGER, note TEXT); INSERT INTO t VALUES (1, 'z'), (2, 'a')")
    project.write("gameable.toml", f'database = "app.db"\nclocks = {{t = "{clock}"}}\n')
    run = project.call("init")
    assert run.exit == 2
    assert said in run.err


SMALL = "CREATE TABLE a (x); CREATE TABLE b (x); CREATE TABLE c (x INTEGER PRIMARY KEY); CREATE TABLE d (x); INSERT INTO c VALUES (1);"
LOG = """CREATE TABLE log AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
SELECT i AS id, datetime('now', (i - 600) || ' hours') AS seen FROM n;"""


def test_tables_with_only_a_schema_to_guard_share_a_spec_and_each_clock_is_told(tmp_path):
    project = bare(tmp_path)
    project.database(sql=SMALL + LOG)
    run = project.call("init", "--db", "app.db")
    assert sorted(path.stem for path in (tmp_path / "suites/specs").iterdir()) == ["log", "schema"]
    assert "The clock of log is seen." in run.out
    assert "c has no clock: no column holds a time that can be read." in run.out
    assert project.call("verify").exit == 0

    whole = project.files()
    (tmp_path / "suites/mutations/schema.yaml").unlink()
    assert project.call("init").exit == 0
    assert project.files() == whole

    project.database(sql="DROP TABLE b")
    assert project.call("run", "schema").exit == 1
