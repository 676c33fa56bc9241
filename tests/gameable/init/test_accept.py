"""`refresh --accept`: the owner says that an alarm was fine."""

import shutil

import pytest

from tests.support.projects import Project

NOW = ("--now", "2030-03-02T01:00:00Z")
SQL = """
CREATE TABLE pings (id INTEGER PRIMARY KEY, host TEXT, millis REAL, bytes INTEGER, sent_at TEXT);
INSERT INTO pings WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1440)
SELECT i, iif(i % 2, 'east', 'west'), 20.25 + i * 37 % 50, 500 + i * 91 % 400,
  datetime('2030-01-31', (i * 30 - 10) || ' minutes') FROM n;
"""
NEWEST = "sent_at >= '2030-03-01'"
ACCEPT = ("refresh", "--accept", "We meant it:\n# really", *NOW)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("learned"), None, database="app.db")
    project.database(sql=SQL)
    assert project.call("init", *NOW).exit == 0
    return project.root


@pytest.fixture
def project(learned, tmp_path):
    shutil.copytree(learned, tmp_path, dirs_exist_ok=True)
    return Project(tmp_path, None, database="app.db")


@pytest.mark.parametrize(
    ("change", "still_a_fault"),
    [
        ("DELETE FROM pings WHERE id <= 720", "DELETE FROM pings WHERE id <= 1300"),
        (f"DELETE FROM pings WHERE {NEWEST} AND host = 'west'", f"UPDATE pings SET host = 'north' WHERE {NEWEST}"),
        (
            "DELETE FROM pings WHERE date(sent_at) = '2030-02-26'",
            "DELETE FROM pings WHERE date(sent_at) = '2030-02-28'",
        ),
        (
            f"UPDATE pings SET millis = millis * 6 WHERE {NEWEST}",
            f"UPDATE pings SET millis = millis * 9 WHERE {NEWEST}",
        ),
        ("UPDATE pings SET bytes = NULL WHERE id > 1435", "UPDATE pings SET millis = NULL WHERE id > 1435"),
    ],
)
def test_it_turns_the_alarm_green_and_a_worse_day_is_still_red(project, change, still_a_fault):
    project.database(sql=change)
    red, before = project.call("run", *NOW), project.files()
    assert (red.exit, "gameable refresh pings --accept" in red.out) == (1, True)
    shown = project.call(*ACCEPT)
    assert "+    # Accepted on 2030-03-02: We meant it: # really." in shown.out
    assert project.files() == before

    assert project.call(*ACCEPT, "--write").exit == 0
    assert [project.call(command, *NOW).exit for command in ("run", "verify")] == [0, 0]
    project.database(sql=still_a_fault)
    assert project.call("run", *NOW).exit == 1


def test_it_never_touches_a_rule_that_a_person_wrote_or_changed(project):
    spec = project.root / "suites/specs/pings.yaml"
    spec.write_text(spec.read_text().replace("at_least: 1200", "at_least: 1201"))
    project.database(sql="DELETE FROM pings WHERE id <= 260")
    before = project.files()
    run = project.call(*ACCEPT, "--write")
    assert (run.exit, "A person wrote it" in run.out + run.err, project.files()) == (1, True, before)
    assert "--accept" not in project.call("run", *NOW).out


def test_it_needs_a_reason_and_changes_nothing_while_all_is_green(project):
    before = project.files()
    assert project.call("refresh", "--accept", " ", "--write", *NOW).exit == 2
    assert "nothing to accept" in project.call(*ACCEPT, "--write").out
    assert project.files() == before
