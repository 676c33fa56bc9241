"""`--since` and `--markdown`: a pull request hears of what it changed, and of nothing else."""

import pytest

from tests.support.dbt import shared_library
from tests.support.projects import EMPTIED, ENOUGH_ORDERS, ORDERS, Project, probe

USERS = "CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT);\nCREATE VIEW people AS SELECT * FROM users;\n"
SOME_USERS = "INSERT INTO users SELECT value, value || '@example.test' FROM generate_series(1, 40);\n"


@pytest.fixture
def shop(tmp_path, commit):
    shop = Project(tmp_path, None)
    shop.configure(schema="migrations", checks=["checks"])
    shop.write("migrations/001_start.sql", ORDERS + USERS + SOME_USERS)
    shop.write("checks/emails.sql", "SELECT id FROM people WHERE email IS NULL")
    shop.spec("orders", **ENOUGH_ORDERS)
    shop.suite("orders", EMPTIED)
    commit(shop.root)
    return shop


def changed(project, command="verify"):
    return project.json(command, "--since", "main").report["since"]["changed"]


def test_an_unrelated_change_owes_nothing(shop):
    shop.write("README.md", "Orders and users.")
    done = shop.call("fuzz", "--since", "main", "--markdown", "out/comment.md")
    assert done.exit == 0
    assert "Nothing that this command tests has changed since main" in (shop.root / "out/comment.md").read_text()


@pytest.mark.parametrize(
    ("file", "text", "checks"),
    [
        ("checks/emails.sql", "SELECT id FROM people WHERE email = ''", ["check emails"]),
        ("migrations/002_nick.sql", "ALTER TABLE users ADD nick TEXT;", ["check emails"]),
        ("migrations/002_free.sql", "UPDATE orders SET total = 0;", ["check orders"]),
        ("migrations/002_new.sql", "CREATE TABLE notes (line TEXT);", []),
        ("suites/mutations/orders.yaml", "mutations: []", ["check orders"]),
        (
            "gameable.toml",
            'schema = "migrations"\nchecks = ["checks"]\ntolerance = "1%"',
            ["check emails", "check orders"],
        ),
    ],
)
def test_a_check_is_tried_when_it_or_a_table_that_it_reads_changes(shop, file, text, checks):
    shop.write(file, text)
    assert changed(shop) == checks


def test_a_removed_check_is_named(shop):
    for folder in ("specs", "mutations"):
        (shop.root / "suites" / folder / "orders.yaml").unlink()
    assert changed(shop) == ["check orders (removed)"]


def test_what_main_has_gained_since_the_branch_began_is_no_change(shop, git):
    git(shop.root, "branch", "feature")
    shop.spec("orders", **probe("SELECT count(*) FROM orders", "gte", 2))
    git(shop.root, "commit", "--all", "--message=Lower the floor")
    git(shop.root, "switch", "feature")
    assert changed(shop) == []


@pytest.mark.parametrize("ref", ["absent", "--output=x"])
def test_an_unknown_revision_is_a_wrong_call(shop, ref):
    done = shop.call("verify", f"--since={ref}")
    assert (done.exit, "fetch-depth" in done.err) == (2, True)


def test_the_comment_on_a_check_has_its_hole_and_the_mend(shop):
    shop.write("checks/emails.sql", "SELECT id FROM users WHERE email IS NULL -- @everyone <img src=x>")
    assert shop.call("fuzz", "--since", "main", "--no-export", "--markdown", "c.md").exit == 1
    comment = (shop.root / "c.md").read_text()
    assert "`check emails`" in comment
    assert "UPDATE users SET email = ''" in comment
    assert "```diff" in comment
    assert "orders" not in comment


def test_one_model_and_one_migration(tmp_path, tmp_path_factory, commit):
    project = shared_library(tmp_path_factory.getbasetemp(), "duckdb").copy(tmp_path / "warehouse")
    app = Project(tmp_path / "app", None)
    app.write("migrations/001_start.sql", USERS + SOME_USERS)
    app.write("migrations/002_old_sin.sql", "CREATE TABLE a (n int); INSERT INTO a VALUES (1); DROP TABLE a;")
    (tmp_path / ".gitignore").write_text("target\nlogs\n*.duckdb\n.user.yml\n")
    commit(tmp_path)
    model = "models/marts/daily_loans.sql"
    project.edit(model, "sum(fees) as fees", "sum(fees) as fees, max(fees) as dearest")
    assert project.dbt("build").exit == 0
    app.write("migrations/003_required.sql", "CREATE UNIQUE INDEX one_email ON users (email);")

    project.call("fuzz", "--since", "main", "--no-export", "--markdown", tmp_path / "fuzz.md")
    on_model = (tmp_path / "fuzz.md").read_text()
    assert "Changed since `main`: `model daily_loans`." in on_model
    assert "New, and in no test: `column daily_loans.dearest`." in on_model
    assert f"`{model}:" in on_model
    assert [name for name in ("branch_sizes", "loan_fees", "stg_fees") if name in on_model.replace("\\", "")] == []

    assert app.call("rehearse", "--since", "main", "--markdown", tmp_path / "rehearse.md").exit == 1
    on_migration = (tmp_path / "rehearse.md").read_text()
    assert "`migrations/003_required.sql:1`" in on_migration
    assert "INSERT INTO users" in on_migration
    assert "old_sin" not in on_migration.replace("\\", "")
