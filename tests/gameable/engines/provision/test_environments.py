"""A user's own Alembic environment works unchanged."""

import os
import py_compile
import sys

import pytest

from tests.support.migrations import CREATE


@pytest.mark.parametrize("template", ["generic", "async", "pyproject", "pyproject_async"])
def test_a_stock_template_builds_as_it_comes(make_app, built, template):
    app = make_app(template)
    app.revision()
    app.build()
    assert built() == ["made"]


def test_the_setting_may_name_pyproject_toml(make_app, built):
    app = make_app("pyproject")
    app.settings = app.root / "pyproject.toml"
    app.revision()
    app.build()
    assert built() == ["made"]


@pytest.mark.parametrize(("folder", "location"), [(".", "db"), ("db", "."), ("db", "db")])
def test_relative_paths_resolve_wherever_we_are_started(app, built, monkeypatch, tmp_path, folder, location):
    app.edit(app.settings, f"script_location = {app.scripts}", f"script_location = {location}")
    app.settings = app.settings.rename(app.root / folder / "alembic.ini")
    (app.root / "models.py").write_text("TABLE = 'from_models'")
    app.revision("import models\nop.execute(f'CREATE TABLE {models.TABLE} (a)')")
    monkeypatch.chdir(tmp_path)
    app.build()
    assert built() == ["from_models"]


def test_every_head_is_applied(app, built):
    app.revision()
    for name in ("left", "right"):
        app.revision(CREATE.replace("made", f"made_{name}"), name, after="one")
    app.build()
    assert built() == ["made", "made_left", "made_right"]


def test_an_edit_that_keeps_size_and_time_is_not_hidden_by_bytecode(app, built):
    app.revision()
    revision = app.scripts / "versions" / "one.py"
    py_compile.compile(revision)
    stamp = revision.stat().st_mtime_ns
    app.edit(revision, "made", "anew")
    os.utime(revision, ns=(stamp, stamp))
    app.build()
    assert built() == ["anew"]


def test_a_thread_left_running_and_an_open_wal_do_no_harm(app, built, throwaway):
    app.env(
        "import sqlite3, threading\n"
        "kept = sqlite3.connect(REAL)\n"
        "kept.execute('PRAGMA journal_mode = WAL').fetchall()\n"
        "threading.Thread(target=threading.Event().wait).start()\n"
        "engine = sa.create_engine('sqlite:///' + REAL)"
    )
    app.revision()
    app.build()
    assert list(throwaway.parent.iterdir()) == [throwaway]
    assert built() == ["made"]


@pytest.mark.parametrize(
    "opening",
    [
        pytest.param(
            "engine = sa.create_engine('sqlite:///' + REAL, connect_args={'autocommit': False})",
            marks=pytest.mark.skipif(sys.version_info < (3, 12), reason="sqlite3 has `autocommit` from Python 3.12"),
        ),
        "import sqlite3\nfirst = sqlite3.connect(REAL)\nfirst.execute('BEGIN EXCLUSIVE')\n"
        "second = sqlite3.connect(REAL, timeout=0)\nfirst.close()\nengine = sa.create_engine('sqlite:///' + REAL)",
        "import sqlite3\nsqlite3.connect(REAL).set_authorizer(authorizer_callback=lambda *_: 0)\n"
        "engine = sa.create_engine('sqlite:///' + REAL)",
    ],
    ids=["autocommit-off", "opened-while-locked", "authorizer-by-keyword"],
)
def test_our_own_setup_of_a_connection_refuses_nothing_that_sqlite3_allows(app, built, opening):
    app.env(opening)
    app.revision()
    app.build()
    assert built() == ["made"]
