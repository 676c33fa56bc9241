"""`fuzz` and what follows from it, on PostgreSQL."""

import json
import signal
import subprocess
import time

import pytest

from tests.support.clinic import CLINIC
from tests.support.postgres import server
from tests.support.projects import PROGRAMS, Project, environment, probe

BOUNDED = ("--budget", "10m", "--random-seed", 1, "--max-mutants")
STAFF = (
    "CREATE TABLE staff (id serial PRIMARY KEY, name text); INSERT INTO staff (name) VALUES ('Ann'), ('Bo'), ('Cy');"
)
NAMED = probe("SELECT count(*) FROM staff WHERE name IS NULL", "eq", 0)

# A check on the clinic, and findings that it must get.
CHECKS = {
    "trigger": ("SELECT count(*) FROM pg_trigger WHERE tgname = 'tidy'", "disabled-trigger-patients-tidy"),
    "policies": ("SELECT relrowsecurity FROM pg_class WHERE relname = 'patients'", "open-policy-patients-policies"),
    "key": (
        "SELECT count(*) FROM pg_constraint WHERE conrelid = 'visits'::regclass AND contype = 'f'",
        "unvalidated-key-visits-patient-id",
    ),
    "view": ("SELECT count(*) >= 10 FROM fees", "stale-view-fees-visits"),
    "partitions": ("SELECT count(*) > 0 FROM lab.samples", "detached-partition-lab-samples-old"),
    # No partition takes an old row, so the plain fault needs one more.
    "fresh": ("SELECT max(taken_on) > current_date - 3 FROM lab.samples", "future-times-lab-samples-taken-on"),
    "flag": ("SELECT count(*) = 0 FROM patients WHERE NOT insured", "emptied-patients"),
    "enum": (
        "SELECT count(*) = 0 FROM visits WHERE triage = ANY (ARRAY['void'::triage])",
        "emptied-visits",
    ),
    "json": ("SELECT count(*) = 0 FROM patients WHERE NOT chart ? 'weight'", "null-values-patients-chart"),
    "array": ("SELECT count(*) = 0 FROM patients WHERE 'latex' = ANY (allergies)", None),
}


def project_on(root, schema):
    return Project(root, schema, dialect="postgresql", scratch=server().url)


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    server().need_pgvector()
    project = project_on(tmp_path_factory.mktemp("clinic"), CLINIC)
    for id, (query, _) in CHECKS.items():
        project.spec(id, **probe(query, "eq", 1))
    return {each["id"]: each for each in project.json("fuzz", "--no-export", *BOUNDED, 1500).report["determiners"]}


def gameable(determiner):
    return {each["id"] for each in determiner["results"] if each["verdict"] == "gameable"}


def is_undecided(determiner):
    return any(each["id"].startswith("untried-probe-") for each in determiner["untried"])


@pytest.mark.parametrize("id", [id for id, (_, finding) in CHECKS.items() if finding])
def test_a_check_on_what_only_postgresql_has_is_gamed(clinic, id):
    holes = (each for each in clinic[id]["results"] if each["verdict"] == "gameable")
    assert CHECKS[id][1] in {name for each in holes for name in each["covers"]}
    assert clinic[id]["notes"] == []


def test_a_check_on_a_trigger_claims_nothing_else_of_its_table(clinic):
    assert gameable(clinic["trigger"]) == {"disabled-trigger-patients-tidy", "emptied-trigger-patients-tidy"}


def test_a_probe_is_not_called_vacuous_for_values_that_no_fault_can_write(clinic):
    assert "vacuous" not in {each["verdict"] for each in clinic["array"]["results"]}
    assert is_undecided(clinic["array"])


@pytest.mark.parametrize(
    ("query", "table"),
    [
        (
            "SELECT count(*) FROM pg_constraint WHERE conrelid = to_regclass('public.\"Shifts\"') AND contype = 'f'",
            "Shifts",
        ),
        ("SELECT count(*) FROM pg_constraint WHERE conname = 'worker'", "Shifts"),
        ("SELECT last_value >= 3 FROM staff_id_seq", "staff"),
    ],
)
def test_a_catalogue_probe_is_about_the_table_that_it_names(tmp_path, query, table):
    project = project_on(tmp_path, STAFF + 'CREATE TABLE "Shifts" (who int CONSTRAINT worker REFERENCES staff);')
    project.spec("named", **probe(query, "eq", 1))
    project.suite("named", guards=[{"object": "staff", "aspects": ["sync"]}])
    results = project.json("fuzz", "--no-export", *BOUNDED, 100).results.values()
    assert {each["table"] for each in results if each["verdict"] == "gameable"} == {table}


def test_init_writes_probes_that_hold_on_the_original(tmp_path):
    """A dump and its restore spell this CHECK differently."""
    url = server().database(STAFF + "ALTER TABLE staff ADD grade varchar(3) CHECK (grade IN ('a', 'b'));")
    project = Project(tmp_path, None)
    (tmp_path / "gameable.toml").unlink()
    assert project.call("init", "--db", url).exit == 0
    assert project.call("run", "staff").exit == 0
    server().run("ALTER TABLE staff DROP CONSTRAINT staff_grade_check", url)
    assert project.call("run", "staff").exit == 1


@pytest.mark.parametrize(
    ("table", "wrong"),
    [
        ("pings (id int, name text)", "count(*) - count(name)"),
        ("pings (id int PRIMARY KEY, name text)", "count(id) - count(DISTINCT id)"),
        (
            "pings (id int, name text) PARTITION BY LIST (id); CREATE TABLE rest PARTITION OF pings DEFAULT",
            "count(*) - count(name)",
        ),
    ],
)
def test_a_publication_keeps_no_fault_from_a_table_without_a_key(tmp_path, table, wrong):
    rows = "INSERT INTO pings VALUES (1, 'Ann'), (2, 'Bo'), (3, 'Cy'); CREATE PUBLICATION changes FOR ALL TABLES;"
    project = project_on(tmp_path, f"CREATE TABLE {table}; {rows}")
    project.spec("pings", **probe(f"SELECT {wrong} FROM pings", "eq", 0))
    results = project.json("fuzz", "--no-export", *BOUNDED, 100).results
    assert "vacuous" not in {each["verdict"] for each in results.values()}
    assert results["emptied-pings"]["verdict"] == "gameable"
    url = server().database(f"CREATE TABLE {table}; {rows}")
    assert server().run(results["emptied-pings"]["apply"] + "TABLE pings", url) == []


@pytest.mark.parametrize(
    "guard",
    [
        "ALTER TABLE staff ADD EXCLUDE USING btree (name WITH =)",
        "CREATE RULE a AS ON UPDATE TO staff DO INSTEAD NOTHING;CREATE RULE b AS ON INSERT TO staff DO INSTEAD NOTHING",
    ],
)
def test_a_probe_is_not_called_vacuous_behind_a_rule_that_no_fault_drops(tmp_path, guard):
    project = project_on(tmp_path, STAFF + guard)
    project.spec("staff", **probe("SELECT count(name) - count(DISTINCT name) FROM staff", "eq", 0))
    (staff,) = project.json("fuzz", "--no-export", *BOUNDED, 300).report["determiners"]
    assert "vacuous" not in {each["verdict"] for each in staff["results"]}
    assert is_undecided(staff)


def test_a_probe_is_not_called_vacuous_behind_an_inherited_rule(tmp_path):
    schema = "CREATE TABLE base (id serial PRIMARY KEY); CREATE TABLE child () INHERITS (base);"
    project = project_on(tmp_path, schema + "INSERT INTO child SELECT generate_series(1, 20)")
    project.spec("child", **probe("SELECT count(*) FROM child WHERE id IS NULL", "eq", 0))
    (child,) = project.json("fuzz", "--no-export", *BOUNDED, 300).report["determiners"]
    verdicts = {each["verdict"] for each in child["results"]}
    assert "vacuous" not in verdicts
    # Before version 18 a child can drop the NOT NULL that it inherits, and the probe then has a claim.
    assert "gameable" in verdicts or is_undecided(child)


def test_a_seed_refreshes_the_materialized_views(tmp_path):
    schema = "CREATE TABLE staff (name text); CREATE MATERIALIZED VIEW names AS SELECT name FROM staff;"
    seed = project_on(tmp_path, schema).call("seed", "--rows", 5).out
    assert server().run("SELECT count(*) FROM names", server().database(schema + seed)) == [(5,)]


def test_a_witness_is_exported_promoted_and_then_fails_the_gate(tmp_path):
    project = project_on(tmp_path, STAFF)
    project.spec("staff", **NAMED)
    assert project.json("fuzz", *BOUNDED, 100).exit == 1
    assert project.call("promote", "staff", "blank-values-staff-name").exit == 0
    assert project.json("verify").verdicts == {"blank-values-staff-name": "gameable"}


def test_one_query_is_fuzzed_on_a_copy_of_a_live_database(tmp_path):
    url = server().database(STAFF)
    state = "SELECT array_agg((xmin, s.*)::text), (SELECT last_value FROM staff_id_seq) FROM staff s"
    before = server().run(state, url)
    run = Project(tmp_path, None).json(
        "fuzz", "--db", url, "--query", NAMED["query"], "--compare", "eq 0", *BOUNDED, 100
    )
    assert (run.exit, run.verdicts["blank-values-staff-name"]) == (1, "gameable")
    assert server().run(state, url) == before


def test_ctrl_c_stops_several_jobs_and_leaves_the_server_as_it_was(tmp_path):
    project, before = project_on(tmp_path, STAFF), server().names()
    project.spec("staff", **probe("SELECT count(*) + length(pg_sleep(0.05)::text) FROM staff", "gte", 2))
    command = [PROGRAMS / "gameable", "fuzz", "--json", "--no-export", "--jobs", "3", "--budget", "10m"]
    sleeping = "SELECT count(DISTINCT datname) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        while child.poll() is None and server().run(sleeping)[0][0] < 2:
            time.sleep(0.02)
        child.send_signal(signal.SIGINT)
        out, err = child.communicate()
    assert "Interrupted" in json.loads(out)["notes"][0]
    assert err == ""
    assert server().names() == before
