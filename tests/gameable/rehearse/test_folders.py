"""A folder that its tool would refuse, or that has lost a migration, is no pass."""

import shutil
import subprocess

import pytest

from tests.support.needs import need, need_confinement
from tests.support.projects import Project

ADD = "ALTER TABLE users ADD x TEXT;"
USERS = "CREATE TABLE users (id INTEGER PRIMARY KEY);"


def dbmate(sql):
    return f"-- migrate:up\n{sql}\n-- migrate:down\n"


DBMATE = {"001_a.sql": dbmate(USERS), "002_b.sql": dbmate("CREATE TABLE posts (id INTEGER);")}


def write(project, files):
    """A file whose text is None is deleted."""
    for name, text in files.items():
        if text is None:
            (project.root / "db/migrations" / name).unlink()
        else:
            project.write(f"db/migrations/{name}", text)


def commit(project):
    git = [need(shutil.which("git"), "git is not installed"), "-c", "user.name=t", "-c", "user.email=t@example.test"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *arguments], cwd=project.root, check=True, capture_output=True)


def changed(root, before, change):
    project = Project(root, None)
    write(project, before)
    commit(project)
    write(project, change)
    return project


def owed(project):
    run = project.json("rehearse", "--since", "HEAD")
    return run.exit, [each["id"] for each in run.report["untried"]]


NEW_FILES = {
    "a sound one": ({"003_c.sql": dbmate(ADD)}, []),
    "a version twice": ({"002_c.sql": dbmate(ADD)}, ["untried-version-002-c"]),
    "a version twice, before a dash": ({"002-c.sql": dbmate(ADD)}, ["untried-version-002-c", "untried-version-002-b"]),
    "the same number in other digits": ({"02_c.sql": dbmate(ADD)}, []),
    "no marker": ({"003_c.sql": ADD}, ["untried-markers-003-c"]),
    "no way down": ({"003_c.sql": f"-- migrate:up\n{ADD}"}, ["untried-markers-003-c"]),
    "an indented marker": ({"003_c.sql": " " + dbmate(ADD)}, ["untried-markers-003-c"]),
    "the way down first": ({"003_c.sql": f"-- migrate:down\n-- migrate:up\n{ADD}"}, ["untried-markers-003-c"]),
}


@pytest.mark.parametrize(("change", "untried"), NEW_FILES.values(), ids=NEW_FILES)
def test_we_pass_just_what_dbmate_runs(tmp_path, change, untried):
    project = changed(tmp_path, DBMATE, change)
    assert owed(project) == (77 if untried else 0, untried)
    program = need(shutil.which("dbmate"), "dbmate is not installed")
    command = [program, "--url", "sqlite:real.db", "--no-dump-schema", "up"]
    real = subprocess.run(command, cwd=project.root, check=False, capture_output=True)
    assert bool(real.returncode) == bool(untried)


@pytest.mark.parametrize(
    ("first", "second", "untried"),
    [
        ("V1__a.sql", "V01__b.sql", ["untried-version-v01-b"]),
        ("1_a.up.sql", "1_b.up.sql", ["untried-version-1-b"]),
        ("V1.1__a.sql", "V1.2__b.sql", []),
        ("1_a/migration.sql", "1_b/migration.sql", []),
        ("1_a.sql", "1_b.sql", []),
    ],
)
def test_a_version_may_repeat_only_where_the_tool_goes_by_names(tmp_path, first, second, untried):
    project = changed(tmp_path, {first: USERS}, {second: "CREATE TABLE posts (id INTEGER);"})
    assert owed(project)[1][:1] == untried


def test_an_old_file_without_a_way_down_has_run_already(tmp_path):
    project = changed(tmp_path, {"001_a.sql": f"-- migrate:up\n{USERS}"}, {"002_b.sql": dbmate(ADD)})
    assert owed(project) == (0, [])


@pytest.mark.parametrize("more", [{}, {"003_c.sql": dbmate(ADD)}], ids=["alone", "beside a new one"])
def test_a_deleted_migration_is_untried_until_that_is_accepted(tmp_path, more):
    project = changed(tmp_path, DBMATE, {"002_b.sql": None, **more})
    assert owed(project) == (77, ["untried-deleted-002-b"])
    project.write("suites/rehearsal.yaml", "untried-deleted-002-b: It never ran anywhere.")
    assert project.call("rehearse", "--since", "HEAD").exit == 0


def test_a_new_description_or_another_deleted_file_is_no_deleted_migration(tmp_path):
    others = {"notes.md": "", "old/seed.sql": ""}
    change = {"002_b.sql": None, "002_posts.sql": DBMATE["002_b.sql"], **dict.fromkeys(others)}
    assert owed(changed(tmp_path, DBMATE | others, change)) == (0, [])


def test_a_failure_is_not_put_down_to_a_fault_of_the_folder(tmp_path):
    project = changed(tmp_path, DBMATE, {"001_a.sql": None, "003_c.sql": dbmate(ADD)})
    assert owed(project) == (1, ["untried-deleted-001-a"])


def test_a_deleted_revision_of_alembic_is_untried(tmp_path):
    need_confinement()
    project = Project(tmp_path, None)
    project.write("alembic.ini", "[alembic]\nscript_location = db\n")
    project.write("db/env.py", "")
    project.write("db/versions/a.py", "revision = 'a'\ndown_revision = None\n")
    last = project.write("db/versions/b.py", "revision = 'b'\ndown_revision = 'a'\n")
    commit(project)
    last.unlink()
    assert owed(project) == (77, ["untried-deleted-b"])
