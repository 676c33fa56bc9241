import pytest
import yaml

from gameable._files.specs import parse_spec
from gameable._model.specs import rule_signature
from tests.support.fuzzing import LIBRARY
from tests.support.projects import Project, probe

SCHEMA = """
CREATE TABLE makers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, fax TEXT NOT NULL);
CREATE TABLE flyers (id INTEGER PRIMARY KEY);
CREATE INDEX by_name ON makers (name);
INSERT INTO makers VALUES (1, 'Ash', '1'), (2, 'Birch', '2'), (3, 'Cedar', '3'), (4, 'Date', '4');
INSERT INTO flyers VALUES (1), (2), (3), (4);
"""
MIGRATION = """
ALTER TABLE makers DROP COLUMN fax; ALTER TABLE makers ADD COLUMN town TEXT; DROP INDEX by_name; DROP TABLE flyers;
CREATE TABLE parts (id INTEGER PRIMARY KEY, label TEXT NOT NULL);
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, None, database="app.db")
    project.database(sql=SCHEMA)
    assert project.call("init").exit == 0
    return project


def test_it_lists_what_it_weakens_and_then_the_gate_passes_again(project):
    project.database(sql=MIGRATION)
    assert project.call("verify").exit == 1
    before = project.files()
    out = project.call("refresh").out
    for lost in ("makers has fax TEXT", "makers has INDEX (name)", "flyers is as declared", "New starters: parts"):
        assert lost in out
    assert project.files() == before

    assert project.call("refresh", "--write").exit == 0
    assert [project.call(*command).exit for command in (["verify"], ["run"], ["lint", "--strict"])] == [0, 0, 0]
    assert "town TEXT" in (project.root / "suites/specs/makers.yaml").read_text()
    after = project.files()
    assert "Every rule fits" in project.call("refresh", "--write").out
    assert project.files() == after


def test_a_rules_evidence_stays_behind_it_or_goes_with_it(project):
    rules = """
    - {rule: not-null, table: makers, columns: [fax]}  # every maker has one
    # About the names.
    - {rule: values, table: makers, columns: [name, fax], are: not-blank}  # held on all 2 rows
"""
    spec = project.write("suites/specs/own.yaml", f"id: own\nsuccess_determiner:\n  kind: sql\n  probe:{rules}")
    signatures = " ".join(map(rule_signature, parse_spec(spec.read_text(), spec)[0].rules))
    spec.write_text(f"written_by_gameable: [{signatures}]\n{spec.read_text()}")
    project.database(sql="ALTER TABLE makers DROP COLUMN fax")
    project.call("refresh", "--write")
    assert spec.read_text().split("probe:\n")[1] == (
        "    # About the names.\n"
        "    - {rule: values, table: makers, columns: [name], are: not-blank}  # held on all 2 rows\n"
    )


def test_it_leaves_a_persons_probe_and_a_rule_that_the_rows_break(project):
    project.spec("faxes", **probe("SELECT count(fax) FROM makers", "gt", 0))
    project.database(sql="ALTER TABLE makers DROP COLUMN fax; DELETE FROM flyers")
    kept = [(project.root / f"suites/specs/{id}.yaml") for id in ("faxes", "flyers")]
    before = [path.read_bytes() for path in kept]
    run = project.call("refresh", "--write")
    assert (run.exit, (run.out + run.err).count("is left as it is"), [path.read_bytes() for path in kept]) == (
        1,
        2,
        before,
    )


def test_a_new_column_gets_the_rules_that_its_rows_obey_and_a_deleted_guess_stays_deleted(tmp_path):
    project = Project(tmp_path, None, database="app.db")
    project.database(sql=LIBRARY)
    assert project.call("init").exit == 0
    spec, suite = (project.root / f"suites/{folder}/loans.yaml" for folder in ("specs", "mutations"))
    spec.write_text("".join(line for line in spec.read_text().splitlines(True) if "are: times" not in line))
    suite.write_text("mutations: []\n")
    project.database(sql="ALTER TABLE loans ADD COLUMN noted_at TEXT; UPDATE loans SET noted_at = lent_at")

    run = project.call("refresh", "--write")
    assert (run.exit, "New columns: loans.noted_at." in run.out, "weakened" in run.out) == (0, True, False)
    rules = yaml.safe_load(spec.read_text())["success_determiner"]["probe"]
    assert [each["columns"] for each in rules if each.get("are") == "times"] == [["noted_at"]]
    gate = project.json("verify", "loans")
    assert set(gate.verdicts.values()) == {"caught"}
    assert all("noted_at" in each["apply"] for each in gate.results.values())
    after = project.files()
    assert "Every rule fits" in project.call("refresh", "--write").out
    assert project.files() == after
    project.database(sql="UPDATE loans SET noted_at = 'soon'")
    assert project.call("run", "loans").exit == 1


def test_no_rule_for_a_new_column_is_guessed_from_seed_rows(tmp_path):
    schema = "CREATE TABLE makers (id INTEGER PRIMARY KEY, name TEXT{});"
    project = Project(tmp_path, schema.format(""))
    assert project.call("init").exit == 0
    project.write("schema.sql", schema.format(", town TEXT DEFAULT 'Ely'"))
    assert project.call("refresh", "--write").exit == 0
    assert "town TEXT" in (text := (project.root / "suites/specs/makers.yaml").read_text())
    assert not [line for line in text.splitlines() if "town" in line and "{rule:" in line and "declared" not in line]


def test_what_a_person_added_or_changed_in_a_starter_stays(project):
    spec, suite = (project.root / f"suites/{folder}/makers.yaml" for folder in ("specs", "mutations"))
    own_rule = "    - {rule: not-null, table: makers, columns: [fax]}\n"
    spec.write_text(spec.read_text().replace("  probe:\n", f"  probe:\n{own_rule}"))
    project.database(sql="ALTER TABLE makers DROP COLUMN fax")
    assert project.call("refresh", "--write").exit == 1
    assert own_rule in spec.read_text()
    assert "fax TEXT" not in spec.read_text()
    assert suite.exists()


@pytest.mark.parametrize("table", ["makers", "flyers"])
def test_a_persons_mutation_stays_whatever_its_id_and_even_when_its_table_is_gone(project, table):
    suite = project.root / f"suites/mutations/{table}.yaml"
    own = f"  - {{id: dropped-in-march, apply: 'UPDATE {table} SET fax = NULL', expect: fail}}\n"
    edited = suite.read_text().replace("description: ", "description: Seen in May. ", 1)
    suite.write_text(edited + own)
    project.database(sql=MIGRATION)
    project.call("refresh", "--write")
    assert own in suite.read_text()
    assert "Seen in May." in suite.read_text()


def test_it_keeps_its_own_rule_when_a_bad_row_makes_the_query_fail(project):
    rule = "{rule: each-row, table: makers, holds: \"json_extract(fax, '$') > 0\"}"
    spec = project.write("suites/specs/own.yaml", f"id: own\nsuccess_determiner:\n  kind: sql\n  probe: [{rule}]\n")
    signatures = " ".join(map(rule_signature, parse_spec(spec.read_text(), spec)[0].rules))
    spec.write_text(f"written_by_gameable: [{signatures}]\n{spec.read_text()}")
    project.database(sql="UPDATE makers SET fax = '{broken' WHERE id = 1")
    before = project.files()
    assert [project.call("refresh", "--write", *more).exit for more in ((), ("--accept", "fine"))] == [1, 1]
    assert project.files() == before


def test_a_rule_that_only_the_slice_breaks_is_not_red(tmp_path):
    project = Project(tmp_path, None, database="app.db", slice=200)
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000) SELECT i FROM n"
    project.database(sql=f"CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t {numbers}")
    for floor, exit in ((4000, 0), (6000, 1)):
        project.spec("t", probe=[{"rule": "row-count", "table": "t", "at_least": floor}])
        assert project.call("refresh").exit == exit


@pytest.mark.parametrize(
    ("file", "addition"), [("specs", "owner: Sam"), ("specs", "# Ask Sam."), ("mutations", "guards: [flyers]")]
)
def test_a_starter_to_which_a_person_has_added_is_not_deleted_with_its_table(project, file, addition):
    path = project.root / f"suites/{file}/flyers.yaml"
    path.write_text(f"{path.read_text()}{addition}\n")
    project.database(sql="DROP TABLE flyers")
    before = project.files()
    assert (project.call("refresh", "--write").exit, project.files()) == (1, before)
