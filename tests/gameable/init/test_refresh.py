import pytest

from tests.support.projects import Project, probe

SCHEMA = """
CREATE TABLE makers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, fax TEXT NOT NULL);
CREATE TABLE flyers (id INTEGER PRIMARY KEY);
CREATE INDEX by_name ON makers (name);
INSERT INTO makers VALUES (1, 'Ash', '1'), (2, 'Birch', '2'); INSERT INTO flyers VALUES (1);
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
