"""Migrations as teams have them: each tool's folder, real Django, and real dbmate."""

import shutil
import subprocess

import pytest

from gameable._files.migrations import Transaction, read_folder
from tests.support.needs import need, need_confinement
from tests.support.postgres import server
from tests.support.projects import Project

FIRST = "CREATE TABLE users (id integer PRIMARY KEY, mail text);"
SECOND = "CREATE UNIQUE INDEX one ON users (mail);"
DOWN = "DROP INDEX one;"
JOURNAL = '{"entries": [{"tag": "z", "when": 1}, {"tag": "a", "when": 2}]}'


def marked(up, down):
    return {"09_a.sql": f"{up}\n{FIRST}\n{down}\nDROP TABLE users;", "10_b.sql": f"{up}\n{SECOND}\n{down}\n{DOWN}"}


FOLDERS = {
    "dbmate": marked("-- migrate:up", "-- migrate:down"),
    "goose": marked("-- +goose Up", "-- +goose Down"),
    "sql-migrate": marked("-- +migrate Up", "-- +migrate Down"),
    "golang-migrate": {"9_a.up.sql": FIRST, "10_b.up.sql": SECOND, "10_b.down.sql": DOWN},
    "sqlx": {"../Cargo.toml": "", "9_a.sql": FIRST, "10_b.sql": SECOND},
    "diesel": {"2031-01-09_a/up.sql": FIRST, "2031-01-10_b/up.sql": SECOND, "2031-01-10_b/down.sql": DOWN},
    "Prisma": {"09_a/migration.sql": FIRST, "10_b/migration.sql": SECOND},
    "Flyway": {"V1.9__a.sql": FIRST, "later/V1.10__b.sql": SECOND, "later/U1.10__b.sql": DOWN},
    "Drizzle": {"meta/_journal.json": JOURNAL, "z.sql": FIRST, "a.sql": SECOND},
}


def with_folder(root, files, **settings):
    project = Project(root, None, **settings)
    for name, text in files.items():
        project.write(f"migrations/{name}", text)
    return project


def findings(run):
    return {id for id, verdict in run.verdicts.items() if verdict in ("lost", "fails")}


@pytest.mark.parametrize("tool", FOLDERS)
def test_a_tools_folder_is_both_baseline_and_subject(tmp_path, tool):
    project = with_folder(tmp_path, FOLDERS[tool])
    assert {each.tool.name for each in read_folder(tmp_path / "migrations")} == {tool}
    assert findings(project.json("rehearse")) == {"fails-on-users-mail-twice"}


@pytest.mark.parametrize(
    "files",
    [
        {"1_a.sql": "-- migrate:up transaction:false\nVACUUM;"},
        {"1_a.sql": "-- +goose NO TRANSACTION\n-- +goose Up\nVACUUM;"},
        {"1_a.sql": "-- +migrate Up notransaction\nVACUUM;"},
        {"1_a.up.sql": "-- no-transaction\nVACUUM;"},
        {"1_a/up.sql": "VACUUM;", "1_a/metadata.toml": "run_in_transaction = false"},
    ],
)
def test_a_file_can_opt_out_of_its_transaction(tmp_path, files):
    with_folder(tmp_path, files)
    assert read_folder(tmp_path / "migrations")[0].up.transaction is Transaction.NEVER


@pytest.mark.parametrize(
    "marker", ["-- Down Migration", "---- create above / drop below ----", "-- //@UNDO", "# --- !Downs", "-- rollback:"]
)
def test_the_way_down_is_never_run_as_part_of_the_way_up(tmp_path, marker):
    with_folder(tmp_path, {"1_a.sql": f"-- Look up users by mail.\n{SECOND}\n{marker}\n{DOWN}"})
    (found,) = read_folder(tmp_path / "migrations")
    assert (found.up.sql.split("\n")[1:], found.down.sql.strip()) == ([SECOND, "", ""], DOWN)


@pytest.mark.parametrize(
    ("name", "text", "cure"),
    [
        ("2_b.SQL", SECOND, "End its name in .sql"),
        ("2_b.sql", f"-- migrate: up\n{SECOND}\n-- migrate:down\n", "Move it below the marker"),
    ],
)
def test_no_statement_is_passed_over_in_silence(tmp_path, name, text, cure):
    run = with_folder(tmp_path, {"1_a.sql": FIRST, name: text}).call("rehearse")
    assert (run.exit, cure in run.err) == (2, True)


def test_migrations_for_an_engine_that_we_lack_are_no_pass(tmp_path):
    project = with_folder(tmp_path, {"1_a/migration.sql": FIRST, "migration_lock.toml": 'provider = "mysql"'})
    run = project.json("rehearse")
    assert (run.exit, run.determiner["untried"][0]["id"]) == (77, "untried-engine")


def test_a_command_that_only_keeps_its_books_or_ignores_an_error_is_no_pass(tmp_path):
    project = Project(tmp_path, None, scratch=server().url)
    schema = f"{FIRST} INSERT INTO users VALUES (1); CREATE TABLE knex_migrations_lock AS SELECT 0 AS is_locked"
    project.configure(schema=project.write("schema.sql", schema).name)
    psql = need(shutil.which("psql"), "psql is not installed")
    for sql, exit in {
        "UPDATE knex_migrations_lock SET is_locked = 1": 77,
        "ALTER TABLE users ADD n int NOT NULL": 1,
    }.items():
        assert project.call("rehearse", "--command", f'echo "{sql}" | {psql} -X "$DATABASE_URL"').exit == exit


def test_from_to_since_and_a_databases_own_records_choose_the_migrations(tmp_path):
    files = {f"{number}_t.sql": f"-- migrate:up\nCREATE TABLE t{number} (a);" for number in range(1, 5)}
    project = with_folder(tmp_path, files)

    def made(*options):
        return "".join(sorted(id[-1] for id in project.json("rehearse", *options).results))

    assert (made(), made("--to", "3"), made("--from", "1", "--to", "3_t"), made("migrations/2_t.sql")) == (
        "4",
        "3",
        "23",
        "2",
    )
    assert "Did you mean" in project.call("rehearse", "--to", "3_x").err
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.test"]
    need(shutil.which("git"), "git is not installed")
    for arguments in (["init"], ["add", "migrations/1_t.sql", "migrations/2_t.sql"], ["commit", "-m", "Two"]):
        subprocess.run([*git, *arguments], cwd=tmp_path, check=True, capture_output=True)
    assert made("--since", "HEAD") == "34"
    project.configure(
        database=project.database(
            sql="CREATE TABLE schema_migrations (version); INSERT INTO schema_migrations VALUES ('1')"
        )
    )
    assert made("migrations") == "234"


def test_inside_its_tools_transaction_a_pragma_does_not_stop_a_cascade(tmp_path):
    first = f"{FIRST} CREATE TABLE posts (user_id integer NOT NULL REFERENCES users ON DELETE CASCADE);"
    rebuild = "PRAGMA foreign_keys = OFF; CREATE TABLE u (id integer PRIMARY KEY, mail text); INSERT INTO u SELECT * FROM users; DROP TABLE users; ALTER TABLE u RENAME TO users;"
    drizzle = with_folder(tmp_path / "drizzle", {"meta/_journal.json": JOURNAL, "z.sql": first, "a.sql": rebuild})
    prisma = with_folder(tmp_path / "prisma", {"1_a/migration.sql": first, "2_b/migration.sql": rebuild})
    assert (findings(drizzle.json("rehearse")), findings(prisma.json("rehearse"))) == ({"lost-rows-posts"}, set())


def test_psql_variables_are_filled_in_and_a_placeholder_is_no_finding(tmp_path):
    files = {
        "V1__a.sql": f"\\set ON_ERROR_STOP on\n{FIRST}",
        "V2__b.sql": "\\set name bio\nALTER TABLE users ADD :name text;",
    }
    project = with_folder(tmp_path, files, scratch=server().url)
    assert "intended-new-column-users-bio" in project.json("rehearse").results
    project.write("migrations/V3__c.sql", "ALTER TABLE ${home}.users ADD age int;")
    assert project.call("rehearse").exit == 77
    assert project.call("rehearse", env={"FLYWAY_PLACEHOLDERS_HOME": "public"}).exit == 0


def test_real_dbmate_is_watched_and_agrees_with_our_reading_of_its_file(tmp_path):
    need(shutil.which("dbmate"), "dbmate is not installed")
    project = Project(tmp_path, None, scratch=server().url)
    project.configure(schema="schema.sql")
    project.write("schema.sql", f"{FIRST} INSERT INTO users VALUES (1, 'A');")
    file = project.write(
        "db/migrations/1_a.sql", f"-- migrate:up\nUPDATE users SET mail = lower(mail);\n{SECOND}\n-- migrate:down\n"
    )
    watched, read = project.json("rehearse", "--command", "dbmate --no-dump-schema up"), project.json("rehearse", file)
    assert watched.verdicts == read.verdicts
    assert {"intended-values-users-mail", "fails-on-users-mail-twice", "risk-lock-users"} <= watched.verdicts.keys()
    idle = project.json("rehearse", "--command", "dbmate status")
    assert (idle.exit, idle.determiner["untried"][0]["cause"]) == (77, "unreached")


UNSEEN = {
    "an update beside a new column": ("ALTER TABLE users ADD n int; UPDATE users SET mail = lower(mail);", 0),
    "a rebuild that leaves the same table": (
        f"CREATE TABLE b AS SELECT * FROM users; DROP TABLE users; {FIRST} INSERT INTO users SELECT * FROM b WHERE id > 1;",
        1,
    ),
}


@pytest.mark.parametrize(("sql", "exit"), UNSEEN.values(), ids=UNSEEN)
def test_on_sqlite_a_tools_records_tell_what_it_ran_and_without_them_a_change_is_untried(tmp_path, sql, exit):
    need(shutil.which("dbmate"), "dbmate is not installed")
    need_confinement()
    project = Project(tmp_path, None)
    project.configure(database=project.database(sql=f"{FIRST} INSERT INTO users VALUES (1, 'A')"))
    file = project.write("steps/1_a.sql", f"-- migrate:up\n{sql}\n-- migrate:down\n")
    named = project.json("rehearse", "--command", "dbmate --migrations-dir=steps --no-dump-schema up")
    assert (named.exit, named.verdicts) == (exit, project.json("rehearse", file).verdicts)
    hidden = project.json("rehearse", "--command", "dbmate -d s*ps --no-dump-schema up")
    assert (hidden.exit, findings(hidden)) == (77, set())
    assert {each["id"] for each in hidden.determiner["untried"]} <= {"untried-values-users-mail", "untried-rows-users"}


def test_a_file_that_was_merged_late_is_still_due(tmp_path):
    project = with_folder(tmp_path, {f"{n}_t.sql": f"-- migrate:up\nCREATE TABLE t{n} (a);" for n in (1, 2, 3)})
    records = "CREATE TABLE schema_migrations (version); INSERT INTO schema_migrations VALUES ('1'), ('3')"
    project.configure(database=project.database(sql=records))
    assert list(project.json("rehearse", "migrations").results) == ["intended-new-table-t2"]


MANAGE = """import os, sys
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
from django.core.management import execute_from_command_line
execute_from_command_line(sys.argv)
"""
INITIAL = """from django.db import migrations, models
class Migration(migrations.Migration):
    operations = [migrations.CreateModel("Book", [
        ("id", models.AutoField(primary_key=True)), ("title", models.TextField(null=True)),
        ("shelf", models.IntegerField()), ("code", models.TextField(unique=True))])]
"""
LATER = """from django.db import migrations, models
def tidy(apps, editor):
    for book in apps.get_model("shop", "Book").objects.only("title"):
        book.title = book.title.upper()
        book.save(update_fields=["title"])
class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial")]
    operations = [
        migrations.AlterField("Book", "shelf", models.IntegerField(null=True)),
        migrations.RemoveField("Book", "code"),
        migrations.RunPython(tidy)]
"""


@pytest.mark.parametrize("backend", ["sqlite3", "postgresql"])
def test_django_needs_no_wrapper_and_its_data_migration_is_probed(tmp_path, backend):
    need_confinement()
    project = Project(tmp_path, None, **({"scratch": server().url} if backend == "postgresql" else {}))
    database = {"ENGINE": f"django.db.backends.{backend}", "NAME": "real.db", "HOST": "db.invalid"}
    project.write("manage.py", MANAGE)
    project.write("settings.py", f"INSTALLED_APPS = ['shop']\nDATABASES = {{'default': {database}}}")
    for name, text in {"__init__": "", "0001_initial": INITIAL, "0002_tidy": LATER}.items():
        project.write(f"shop/migrations/{name}.py", text)
    before = project.files()
    run = project.json("rehearse")
    assert (run.determiner["id"], findings(run)) == ("shop.0002_tidy", {"fails-on-shop-book-title"})
    assert (run.verdicts["intended-column-shop-book-code"], project.files()) == ("intended", before)


@pytest.mark.parametrize(
    ("engine", "settings"),
    [
        ("'sqlite3' if 'sqlite' in os.environ.get('DATABASE_URL', '') else 'postgresql'", {}),
        ("os.environ['DATABASE_URL'] and 'sqlite3'", {"dialect": "postgresql"}),
    ],
    ids=["by the settings' default", "by our own setting"],
)
def test_django_is_rehearsed_on_the_engine_of_production(tmp_path, engine, settings):
    need_confinement()
    server()  # That puts PostgreSQL's programs on the PATH.
    project = Project(tmp_path, None, **settings)
    project.write("manage.py", MANAGE)
    databases = f"{{'default': {{'ENGINE': 'django.db.backends.' + ({engine}), 'NAME': 'real'}}}}"
    project.write("settings.py", f"import os\nINSTALLED_APPS = ['shop']\nDATABASES = {databases}")
    for name, text in {"__init__": "", "0001_initial": INITIAL, "0002_loosen": LATER}.items():
        project.write(f"shop/migrations/{name}.py", text.replace("migrations.RunPython(tidy)", ""))
    assert "intended-locks" in project.json("rehearse").results
