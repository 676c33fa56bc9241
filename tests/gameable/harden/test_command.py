import json

import pytest
import yaml

from tests.support.postgres import server
from tests.support.projects import ENOUGH_ORDERS, Project, mutation, probe

SPEC = """\
# Paged at night.
id: orders
success_determiner:
  kind: sql
  query: SELECT count(*) FROM orders WHERE customer IS NULL  # the loader's favourite
  compare: {op: eq, value: 0}
"""
BLANK = "blank-values-orders-customer"


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("suites/specs/orders.yaml", SPEC)
    return project


def text(project, folder):
    return (project.root / "suites" / folder / "orders.yaml").read_text("utf-8")


def entries(project, folder):
    return {entry["id"]: entry for entry in yaml.safe_load(text(project, folder))["mutations"] or ()}


def test_without_write_it_prints_the_diff_and_changes_nothing(project):
    before = project.files()
    run = project.call("harden")
    assert run.exit == 0
    assert "- {rule: values, table: orders, columns: [customer" in run.out
    assert "It scans a whole table." in " ".join(run.out.split())
    assert project.files() == before


def test_write_keeps_comments_and_moves_each_witness_into_the_suite(project):
    assert project.call("fuzz").exit == 1
    exported = set(entries(project, "witnesses"))
    assert BLANK in exported

    assert project.call("harden", "--write").exit == 0

    assert text(project, "specs").startswith(SPEC)
    assert not (project.root / "suites/witnesses/orders.yaml").exists()
    assert exported <= set(entries(project, "mutations"))
    assert set(project.json("verify").verdicts.values()) == {"caught"}
    assert project.call("lint", "--strict").exit == 0


@pytest.mark.parametrize("flags", [(), ("--claim-all",)])
def test_a_second_run_changes_nothing(project, flags):
    first = project.call("harden", "--write", *flags)
    after = project.files()
    second = project.json("harden", "--write", *flags)
    assert project.files() == after
    assert second.exit == first.exit
    assert not any(result.get("cure") for result in second.results.values())


def test_a_finding_without_a_sound_probe_is_left_open_with_the_gap_on_offer(project):
    project.spec("orders", **probe("SELECT count(*) FROM orders", "gt", 0))
    run = project.call("harden", "--write")
    assert run.exit == 1
    assert "No cure: the rows obey no rule" in run.out
    assert "gameable promote orders lost-rows-orders --gap" in run.out


def test_an_accepted_gap_is_left_alone(project):
    project.call("promote", "orders", BLANK, "--gap", "Guests have no name.")
    project.call("harden", "--write")
    assert "is blank" not in text(project, "specs")
    assert project.json("verify").verdicts[BLANK] == "gap"


def test_a_curated_harmless_mutation_rules_out_the_probe_that_it_would_trip(project):
    project.suite("orders", mutation("guest", "INSERT INTO orders VALUES (4, '', 5)", "pass", harmless=True))
    run = project.json("harden", "--write")
    assert run.exit == 1
    assert not run.results[BLANK].get("cure")
    assert project.json("verify").verdicts["guest"] == "stable"


def test_a_curated_mutation_that_was_gameable_is_closed_and_not_added_again(project):
    project.suite("orders", mutation("text-total", "UPDATE orders SET total = 'ten' WHERE id = 1"))
    project.call("harden", "--write")
    assert project.json("verify").verdicts["text-total"] == "caught"
    assert text(project, "mutations").count("'ten'") == 1


def test_a_red_baseline_fails_and_writes_nothing(project):
    project.spec("orders", **probe("SELECT count(*) FROM orders", "gt", 9))
    before = project.files()
    run = project.json("harden", "--write")
    assert (run.exit, run.determiner["baseline"]) == (1, "red")
    assert project.files() == before


def test_a_budget_too_short_to_look_is_never_a_pass(project):
    before = project.files()
    assert project.call("harden", "--write", "--budget", "0.001s").exit == 77
    assert project.files() == before


def test_a_lasting_trouble_ends_the_rounds_and_is_named_in_place_of_the_budget(project, monkeypatch):
    def broken(*_):
        raise ZeroDivisionError

    monkeypatch.setattr("gameable._runner.scheduler.cores", lambda: 1)
    monkeypatch.setattr("gameable._search.stages.brittle", broken)
    run = project.json("harden", "--budget", "10m")
    assert (run.exit, [each["id"] for each in run.report["untried"]]) == (77, ["untried-probes"])


def test_the_remote_host_is_refused(project):
    run = project.call("harden", "--target", "remote")
    assert run.exit == 2
    assert "remote" in run.err


def test_a_fuzz_report_shows_a_cure_that_works_when_pasted_and_is_no_mutant(project):
    run = project.json("fuzz", "--no-export", "--trace", "trace.jsonl")
    finding = run.results[BLANK]
    traced = [json.loads(line)["apply"] for line in (project.root / "trace.jsonl").read_text().splitlines()]
    assert len(traced) == run.report["mutants"]
    assert not any("revised" in sql for sql in traced)

    project.spec("orders", **ENOUGH_ORDERS, probe=[finding["cure"]["probe"]])
    project.suite("orders", mutation("witness", finding["apply"]))
    assert project.json("verify").verdicts == {"witness": "caught"}


def test_names_and_values_stay_text(tmp_path):
    table, column = '''"it's ""odd"""''', '"select: #1"'
    project = Project(
        tmp_path,
        f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, {column} TEXT NOT NULL CHECK ({column} <> 'x''%'));"
        f"INSERT INTO {table} VALUES (1, 'a'), (2, 'b');",
    )
    project.spec("odd", **probe(f"SELECT count(*) FROM {table}", "gt", 0))
    run = project.json("harden", "--claim-all", "--write")
    closed = {name.split("-it-s")[0] for name, result in run.results.items() if result.get("cure")}
    assert {"dropped-column", "lost-check", "lost-not-null", "null-values", "blank-values"} <= closed
    assert project.call("verify").exit == 0


def test_on_postgresql_the_rules_in_standard_sql_are_offered(tmp_path):
    schema = """
    CREATE TABLE teams (id serial PRIMARY KEY, name text NOT NULL, created_at timestamptz NOT NULL DEFAULT now());
    CREATE TABLE staff (id serial PRIMARY KEY, team_id int NOT NULL REFERENCES teams, name text);
    INSERT INTO teams (name) VALUES ('Red'), ('Blue'); INSERT INTO staff (team_id, name) VALUES (1, 'Ann'), (2, 'Bo');
    """
    project = Project(tmp_path, schema, dialect="postgresql", scratch=server().url)
    project.spec("staff", **probe("SELECT count(*) FROM staff JOIN teams ON teams.id = team_id", "gt", 0))
    run = project.json("harden", "--claim-all", "--write")
    closed = {name for name, result in run.results.items() if result.get("cure")}
    assert {"blank-values-teams-name", "future-times-teams-created-at"} <= closed
    assert project.call("verify").exit == 0


def test_a_probe_that_answers_by_the_order_of_rows_is_shown_and_fails(tmp_path):
    project = Project(tmp_path, "CREATE TABLE stamp (name TEXT PRIMARY KEY); INSERT INTO stamp VALUES ('b7');")
    project.spec("stamp", **probe("SELECT name FROM stamp", "eq", "b7"))
    run = project.call("harden", "--claim-all")
    assert (run.exit, "FLAKY  stamp  repeated-rows-stamp" in run.out, "ORDER BY" in run.out) == (1, True, True)


def test_a_sql_file_is_mended_where_it_stands_and_the_mend_brings_no_further_rules(tmp_path):
    schema = """
    CREATE TABLE jobs (id INTEGER PRIMARY KEY, doc TEXT NOT NULL);
    INSERT INTO jobs VALUES (1, '{"tries": 1}'), (2, '{"tries": 2}'), (3, '{"tries": 0}');
    """
    project = Project(tmp_path, schema, checks=["stuck.sql"])
    check = project.write("stuck.sql", "-- Jobs that keep failing.\nSELECT id FROM jobs WHERE doc ->> 'tries' > 5;\n")
    project.call("harden", "--write", "--budget", "10m")
    comment, query = check.read_text().splitlines()
    assert comment == "-- Jobs that keep failing."
    assert query.startswith("SELECT id FROM jobs WHERE ")
    written = "".join(path.read_text() for path in tmp_path.glob("suites/specs/*"))
    assert ("query" in written, "declared" in written) == (False, False)
    project.suite("stuck", mutation("no-key", "UPDATE jobs SET doc = '{}' WHERE id = 1"))
    assert project.json("verify").verdicts == {"no-key": "caught"}


def sql_project(tmp_path, query):
    schema = """
    CREATE TABLE users (id INTEGER PRIMARY KEY);
    CREATE TABLE jobs (id INTEGER PRIMARY KEY, user_id INTEGER NOT NULL, finished_at TEXT);
    INSERT INTO users SELECT value FROM generate_series(1, 20);
    INSERT INTO jobs SELECT value, 1 + value % 20, datetime('now', (3 * value - 721) || ' hours') FROM generate_series(1, 240);
    """
    project = Project(tmp_path, schema, checks=["check.sql"])
    project.write("check.sql", query)
    return project


def rules(project):
    spec = yaml.safe_load((project.root / "suites/specs/check.yaml").read_text("utf-8"))
    return [each["rule"] for each in spec["success_determiner"]["probe"]]


RECENT = "-- compare: gte 1\nSELECT count(*) FROM jobs WHERE finished_at > datetime('now', '-6 hours')"


def test_a_hardened_sql_file_passes_the_gate_and_keeps_no_empty_witness_file(tmp_path):
    project = sql_project(tmp_path, RECENT)
    assert project.call("fuzz", "--budget", "10m").exit == 1
    assert project.call("harden", "--write", "--budget", "10m").exit == 0
    folders = sorted(path.parent.name for path in tmp_path.glob("suites/*/*"))
    assert folders == ["mutations", "specs"]
    assert project.call("verify").exit == 0
    assert project.call("fuzz", "--budget", "10m", "--fail-on", "open").exit == 0


@pytest.mark.parametrize(
    ("query", "repeating"),
    [(RECENT, "arrives"), ("SELECT id FROM jobs WHERE user_id NOT IN (SELECT id FROM users)", "found-in")],
)
def test_no_rule_says_again_what_the_query_and_the_other_rules_say(tmp_path, query, repeating):
    project = sql_project(tmp_path, query)
    assert project.call("harden", "--write", "--budget", "10m").exit == 0
    assert repeating not in rules(project)
