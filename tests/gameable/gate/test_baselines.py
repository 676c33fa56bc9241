"""What the gate mutates, and what it says when that is not healthy."""

import pytest

from tests.support.projects import EMPTIED, ENOUGH_ORDERS, Project, mutation, probe

ADD = "INSERT INTO orders(customer, total) VALUES ('di', 40);"


def baselines(done):
    return {each["id"]: each["baseline"] for each in done.report["determiners"]}


def test_a_red_baseline_fails_the_gate_and_stops_only_its_own_mutations(project):
    project.spec("many", **probe("SELECT count(*) FROM orders", "gte", 100))
    project.suite("many", mutation("never-run", "DELETE FROM orders"))
    project.suite("orders", EMPTIED)
    done = project.json("verify")
    assert (baselines(done), done.verdicts, done.exit) == ({"many": "red", "orders": "green"}, {"emptied": "caught"}, 1)
    assert "RED BASELINE" in project.call("verify").out


def test_a_failed_seed_gives_its_line_and_the_databases_error_and_stops_no_other_suite(project):
    project.spec("other", **ENOUGH_ORDERS)
    project.write("suites/mutations/other.yaml", f"seed: |\n  {ADD}\n  INSERT INTO ordres VALUES (1);\nmutations: []\n")
    project.suite("orders", EMPTIED)
    done = project.call("verify")
    assert done.exit == 1
    assert "suites/mutations/other.yaml:3: the seed failed: no such table: ordres" in done.out
    assert project.json("verify").verdicts == {"emptied": "caught"}


def test_a_failed_schema_fails_the_gate_with_the_databases_error(project):
    project.write("schema.sql", "CREATE TABLE orders (id);\nCREATE TABLE orders (id);\n")
    project.suite("orders", EMPTIED)
    done = project.call("verify")
    assert done.exit == 1
    assert "schema.sql:2" in done.out
    assert "already exists" in done.out


def test_each_suite_gets_the_projects_seed_then_its_own_and_no_others(project):
    project.configure(seed=project.write("seed.sql", ADD).name)
    for id, seed, total in [("a", [ADD, "UPDATE orders SET total = 1"], 5), ("b", [], 100), ("c", ADD, 140)]:
        project.spec(id, **probe("SELECT sum(total) FROM orders", "eq", total))
        project.suite(id, EMPTIED, seed=seed)
    done = project.json("verify")
    assert baselines(done) == {"a": "green", "b": "green", "c": "green", "orders": "skipped"}


@pytest.mark.parametrize("settings", [{}, {"database": "missing.db"}, {"database": "${NO_SUCH_VARIABLE}"}])
def test_no_database_is_cnv_and_creates_none(tmp_path, settings):
    project = Project(tmp_path, None, **settings)
    project.spec(**ENOUGH_ORDERS)
    project.suite("orders", EMPTIED)
    before = project.files()
    done = project.json("verify")
    assert (baselines(done), done.exit) == ({"orders": "cnv"}, 77)
    assert project.files() == before


@pytest.mark.parametrize("how", ["--target", "GAMEABLE_TARGET", "JOSH_SUBSTRATE_TARGET"])
def test_a_named_database_is_copied_unseeded_and_left_as_it_was(project, how):
    real = project.database(sql="CREATE TABLE orders AS SELECT * FROM json_each('[1, 2, 3, 4, 5]')")
    project.suite("orders", EMPTIED, seed="DELETE FROM orders")
    before = project.files()
    args, env = ((how, f"local:{real}"), {}) if how == "--target" else ((), {how: f"local:{real}"})
    done = project.json("verify", *args, env=env)
    assert (done.exit, done.determiner["readings"][0]["seen"]) == (0, "5")
    assert project.files() == before


def test_the_baseline_is_built_afresh_for_each_run(project):
    project.suite("orders", EMPTIED)
    assert project.json("verify").exit == 0
    project.write("schema.sql", "CREATE TABLE orders (id)")
    assert baselines(project.json("verify")) == {"orders": "red"}


def test_seeds_mutations_and_probes_all_see_the_given_clock(project):
    project.spec(**probe("SELECT max(at) || ' ' || date('now') FROM runs", "eq", "2001-02-03 04:05:06 2001-02-03"))
    project.suite(
        "orders",
        mutation("aged", "UPDATE runs SET at = datetime('now', '-1 day')"),
        seed="CREATE TABLE runs (at DEFAULT CURRENT_TIMESTAMP); INSERT INTO runs DEFAULT VALUES",
    )
    done = project.json("verify", "--now", "2001-02-03T04:05:06Z")
    assert done.results["aged"]["readings"][0]["seen"] == "'2001-02-02 04:05:06 2001-02-03'"
    assert project.json("verify").determiner["baseline"] == "red"


def test_the_gate_runs_from_any_folder_below_the_root(project):
    project.suite("orders", EMPTIED)
    project.write("src/deep/pyproject.toml", "[project]\nname = 'other'\n")
    done = project.json("verify", cwd="src/deep")
    assert (done.exit, done.results["emptied"]["location"]["file"]) == (0, "../../suites/mutations/orders.yaml")


def test_ids_choose_the_suites_and_an_unknown_one_is_a_wrong_call(project):
    project.suite("orders", EMPTIED)
    project.write("suites/specs/broken.yaml", "id: [")
    assert (project.call("verify", "orders").exit, project.call("verify").exit) == (0, 2)
    done = project.call("verify", "ordres")
    assert done.exit == 2
    assert "Did you mean `orders`?" in done.err
