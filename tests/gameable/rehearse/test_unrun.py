"""A migration that only its own tool can run is owed, and never passed over."""

import pytest

from tests.support.projects import Project


@pytest.mark.parametrize(
    ("name", "id"), [("002_backfill.go", "untried-002-backfill-go"), ("R__views.sql", "untried-r-views-sql")]
)
def test_it_is_untried_until_it_is_accepted(tmp_path, name, id):
    project = Project(tmp_path, None)
    project.write("migrations/001_users.sql", "CREATE TABLE users (id INTEGER PRIMARY KEY);")
    project.write(f"migrations/{name}", "")
    done = project.json("rehearse", "migrations")
    assert (done.exit, [each["id"] for each in done.report["untried"]]) == (77, [id])
    project.write("suites/rehearsal.yaml", f"{id}: It is tested elsewhere.")
    assert project.call("rehearse", "migrations").exit == 0
