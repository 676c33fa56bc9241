"""Outside a project, a command names the one that suits the folder."""

import pytest

from tests.support.projects import Project


@pytest.fixture
def folder(tmp_path):
    folder = Project(tmp_path, None)
    (tmp_path / "gameable.toml").unlink()
    return folder


@pytest.mark.parametrize("command", [(), ("fuzz",), ("verify",), ("lint",), ("init",)], ids=str)
@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        ("db/migrations/001_users.sql", "CREATE TABLE users (id int);", "gameable rehearse db/migrations"),
        ("prisma/migrations/2026_init/migration.sql", "CREATE TABLE t (n int);", "gameable rehearse prisma/migrations"),
        (
            "my warehouse/dbt_project.yml",
            "name: shop",
            "cd 'my warehouse' && dbt build --full-refresh && gameable fuzz",
        ),
        ("manage.py", "", "gameable rehearse  # try Django's"),
        ("data/app.db", "SQLite format 3\0", "gameable init --db data/app.db"),
    ],
)
def test_it_names_the_command_for_what_is_there(folder, command, file, text, named):
    folder.write(file, text)
    done = folder.call(*command)
    assert done.exit in (2, 77)
    assert named in done.out + done.err


def test_numbered_queries_are_checks_and_no_migrations(folder):
    folder.write("monitoring/01_late.sql", "SELECT 1 WHERE false")
    folder.write("Thumbs.db", "no database")
    shown = folder.call("fuzz").out
    assert 'checks = ["monitoring/*.sql"]' in shown
    assert "For what is in this folder" not in shown
