"""Alembic's revisions, in the layouts that applications have."""

import sys
import sysconfig
import venv

import pytest

from tests.support.migrations import App
from tests.support.postgres import server
from tests.support.projects import Project

FIRST = """op.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT COLLATE NOCASE, tag TEXT NOT NULL DEFAULT 'a', old TEXT)")"""
PLAIN = "op.create_table('notes', sa.Column('id', sa.Integer, primary_key=True), sa.Column('title', sa.Text), sa.Column('tag', sa.Text, nullable=False, server_default='a'), sa.Column('old', sa.Text), sa.UniqueConstraint('old'))"


def batch(*lines, options=""):
    return f"with op.batch_alter_table('notes'{options}) as batch:\n" + "".join(f"    batch.{line}\n" for line in lines)


@pytest.fixture
def app(tmp_path):
    return App(tmp_path, "")


def rehearsed(app, *arguments, **settings):
    run = Project(app.root, None, **settings).json("rehearse", *arguments)
    return run.exit, {id for id, verdict in run.verdicts.items() if verdict in ("lost", "fails")}


def test_batch_mode_loses_what_it_cannot_reflect(app):
    app.revision(FIRST)
    app.revision(batch("drop_column('old')"), "two", after="one")
    assert rehearsed(app) == (1, {"lost-autoincrement-notes-id", "lost-collation-notes-title"})


def test_what_a_batch_asks_for_is_intended(app):
    app.revision(PLAIN)
    asks = (
        "alter_column('tag', nullable=True, server_default=None, new_column_name='kind')",
        "drop_constraint('uq_old', type_='unique')",
    )
    app.revision(batch(*asks, options=", naming_convention={'uq': 'uq_%(column_0_name)s'}"), "two", after="one")
    assert rehearsed(app) == (0, set())


def test_python_code_that_stumbles_over_a_row_is_found(app):
    app.revision(PLAIN)
    app.revision(
        "for (title,) in op.get_bind().execute(sa.text('SELECT title FROM notes')):\n    title.strip()\nop.create_index('by_tag', 'notes', ['tag'])",
        "two",
        after="one",
    )
    assert rehearsed(app) == (1, {"fails-on-notes-title"})


def reading(body):
    return f"import json\nfor (title,) in op.get_bind().execute(sa.text('SELECT title FROM notes')):\n    {body}"


@pytest.mark.parametrize(
    ("code", "wanted"),
    [
        (reading("title and json.loads(title)"), (0, set())),
        (reading("json.loads(title)"), (1, {"fails-on-notes-title"})),
        (reading("title and json.loads(title)['name']"), (77, set())),
        (reading("misspelled(title)"), (1, {"fails-on-notes"})),
        ("op.get_bind().execute(sa.table('notes', sa.column('tag', sa.Enum('a', 'b'))).select()).all()", (0, set())),
    ],
    ids=["parsed", "parsed and NULL", "of a form that we cannot guess", "a fault on any row", "an enum"],
)
def test_code_is_not_blamed_for_the_text_that_we_made_up(app, code, wanted):
    app.revision(PLAIN)
    app.revision(code, "two", after="one")
    assert rehearsed(app, "--budget", "300s") == wanted


def test_nor_is_it_blamed_for_the_keys_of_a_document_that_we_made_up(app):
    app.revision("op.create_table('notes', sa.Column('title', sa.JSON, nullable=False))")
    app.revision(reading("assert not json.loads(str(title))"), "two", after="one")
    assert rehearsed(app, "--budget", "300s") == (0, set())


def test_after_a_downgrade_that_does_nothing_the_upgrade_is_not_run_again(app):
    app.revision(PLAIN)
    with (app.scripts / "versions" / "one.py").open("a") as file:
        file.write("def downgrade():\n    pass\n")
    assert rehearsed(app) == (0, set())


def test_every_head_is_rehearsed_and_from_goes_further_back(app):
    app.revision(FIRST)
    app.revision(batch("drop_column('old')"), "two", after="one")
    app.revision("op.create_table('left', sa.Column('a', sa.Text))", "left", after="two")
    app.revision("op.create_table('right', sa.Column('a', sa.Text))", "right", after="two")
    assert set(Project(app.root, None).json("rehearse").results) == {
        "intended-new-table-left",
        "intended-new-table-right",
    }
    assert rehearsed(app, "--from", "one")[0] == 1


def test_a_merge_stands_for_what_it_merges_and_a_downgrade_is_run(app):
    app.revision(PLAIN)
    for name in ("left", "right"):
        app.revision(f"op.create_table('{name}', sa.Column('a', sa.Text))", name, after="one")
    app.revision("pass", "merge", after=("left", "right"))
    for name, body in (("left", "op.drop_table('left')"), ("right", "op.drop_table('wrong')"), ("merge", "pass")):
        with (app.scripts / "versions" / f"{name}.py").open("a") as file:
            file.write(f"def downgrade():\n    {body}\n")
    verdicts = Project(app.root, None).json("rehearse").verdicts
    assert set(verdicts) == {"intended-new-table-left", "intended-new-table-right", "fails-downgrade"}


def test_a_snapshot_starts_at_its_own_revision(app):
    app.revision("raise RuntimeError('not from an empty database')")
    app.revision("op.execute('UPDATE precious SET a = 2')", "two", after="one")
    project = Project(app.root, None)
    project.database(
        app.real, "CREATE TABLE alembic_version (version_num TEXT); INSERT INTO alembic_version VALUES ('one')"
    )
    before = project.files()
    assert project.json("rehearse", "--target", f"local:{app.real}").verdicts == {
        "intended-values-precious-a": "intended"
    }
    assert project.files() == before
    project.database(app.real, "UPDATE alembic_version SET version_num = 'two'")
    assert project.call("rehearse", "--target", f"local:{app.real}").exit == 77


def test_on_postgresql(app):
    app.revision(PLAIN)
    app.revision(
        "op.alter_column('notes', 'title', nullable=False)\nop.drop_column('notes', 'old')", "two", after="one"
    )
    assert rehearsed(app, scratch=server().url) == (1, {"fails-on-notes-title"})


def test_flask_migrate(tmp_path):
    project = Project(tmp_path, None, alembic="migrations/alembic.ini")
    project.write(
        "app.py",
        "from flask import Flask\nfrom flask_migrate import Migrate\nfrom flask_sqlalchemy import SQLAlchemy\n"
        f"app = Flask(__name__, instance_path={str(tmp_path)!r})\napp.config['SQLALCHEMY_DATABASE_URI'] = 'sqlite:///real.db'\n"
        "db = SQLAlchemy(app)\nMigrate(app, db)\n",
    )
    assert project.spawn("flask", "db", "init").exit == 0
    project.write(
        "migrations/versions/a.py",
        f"import sqlalchemy as sa\nfrom alembic import op\nrevision, down_revision = 'a', None\ndef upgrade():\n    {PLAIN}\n",
    )
    assert "INSERT INTO notes" in project.call("seed").out
    assert not (tmp_path / "real.db").exists()


def test_an_installed_package_is_migrated_by_its_own_python(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    packages = tmp_path / "env/lib" / f"python{sys.version_info[0]}.{sys.version_info[1]}" / "site-packages"
    # It finds Alembic there, but not gameable, which is installed by a .pth file of its own.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    app = App(packages / "shop", "")
    (app.root / "__init__.py").touch()
    app.settings.write_text("[alembic]\nscript_location = set/in/code\n")
    app.env("engine = sa.create_engine(f'sqlite:///{REAL}')")
    app.revision(f"import shop\n{PLAIN}")
    (tmp_path / "project").mkdir()
    project = Project(tmp_path / "project", None, alembic="shop:alembic.ini")
    assert "Set `python`" in project.call("seed").err
    project.configure(python="../env/bin/python")
    assert "INSERT INTO notes" in project.call("seed").out


@pytest.mark.parametrize("sql", ["CREATE ROLE nobody_yet", "GRANT SELECT ON notes TO nobody_yet"])
def test_a_revision_that_needs_the_real_server_is_no_finding(app, sql):
    app.revision(PLAIN)
    app.revision(f"op.execute({sql!r})", "two", after="one")
    assert rehearsed(app, scratch=server().url) == (77, set())


def test_the_first_revision_is_rehearsed_on_an_empty_database(app):
    app.revision(PLAIN)
    run = Project(app.root, None).json("rehearse")
    assert (run.exit, run.verdicts) == (0, {"intended-new-table-notes": "intended"})


def test_code_that_only_counts_an_empty_table_gets_awkward_rows_that_meet_its_filter(app):
    app.revision(PLAIN)
    code = """ask = lambda what: op.get_bind().execute(sa.text(f"SELECT {what} FROM notes WHERE tag = 'new'"))
if ask("count(*)").scalar():
    [title.strip() for (title,) in ask("title")]"""
    app.revision(code, "two", after="one")
    assert rehearsed(app, "--budget", "300s") == (1, {"fails-on-notes-tag-title"})
