"""Nothing reaches the user's real SQLite file: `App.build` compares every byte of the project."""

import pytest

from gameable._model.errors import BaselineError
from tests.support.migrations import BODY_LINE, CREATE


@pytest.mark.parametrize(
    "opening",
    [
        "engine = sa.create_engine('sqlite:///' + REAL)",
        "engine = sa.create_engine('sqlite:///data/real.db')",
        "engine = sa.create_engine('sqlite:///data/not-made-yet.db')",
        "engine = sa.create_engine(f'sqlite:///file:{REAL}?mode=rw&uri=true')",
        "from settings import engine",
        "import sqlite3\nengine = sa.create_engine('sqlite://', creator=lambda: sqlite3.connect(REAL))",
    ],
    ids=["absolute", "relative", "absent", "uri", "imported", "creator"],
)
def test_an_environment_with_its_own_url_builds_the_throwaway_database(app, built, opening):
    (app.root / "settings.py").write_text(
        "import sqlalchemy\nengine = sqlalchemy.create_engine('sqlite:///data/real.db')"
    )
    app.env(opening)
    app.revision()
    app.build()
    assert built() == ["made"]


def test_an_async_environment_with_its_own_url_builds_the_throwaway_database(make_app, built):
    app = make_app("async")
    own = "config = context.config\nconfig.set_main_option('sqlalchemy.url', 'sqlite+aiosqlite:///data/real.db')"
    app.edit(app.scripts / "env.py", "config = context.config", own)
    app.revision()
    app.build()
    assert built() == ["made"]


def test_every_way_to_connect_leads_to_the_throwaway_database(app, built):
    ways = [
        "sqlite3.connect(REAL)",
        "sqlite3.connect(database=pathlib.Path(REAL))",
        "sqlite3.connect(f'file:{REAL}?mode=rw', uri=True)",
        "sqlite3.connect(REAL, factory=type('Own', (sqlite3.Connection,), {}))",
        "sqlite3.dbapi2.connect(REAL.encode())",
        "sqlite3.Connection(REAL)",
        "apsw.Connection(REAL)",
        "apsw.Connection(filename=REAL)",
    ]
    writes = [f"{way}.execute('CREATE TABLE way{n} (a)')" for n, way in enumerate(ways)]
    private = "sqlite3.connect(':memory:').execute(\"ATTACH ':memory:' AS spare\").execute('CREATE TABLE scrap (a)')"
    app.env(
        "\n".join(["import apsw, pathlib, sqlite3", *writes, private, "engine = sa.create_engine('sqlite:///' + REAL)"])
    )
    app.revision()
    app.build()
    assert built() == ["made", *(f"way{n}" for n in range(len(ways)))]


@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        ("op.execute(\"ATTACH 'data/real.db' AS r\"); op.execute('DROP TABLE r.precious')", "attach data/real.db"),
        ("op.get_bind().exec_driver_sql('ATTACH ? AS r', ('data/real.db',))", "attach a file"),
        ("op.execute(\"VACUUM INTO 'data/copy.db'\")", "attach data/copy.db"),
        ("import apsw; apsw.Connection('data/real.db').execute(\"ATTACH 'data/real.db' AS r\")", "attach"),
        ("import sqlite3; sqlite3.connect('data/real.db'); sqlite3.connect('other.db')", "open .*other.db as well as"),
        ("import os; os.remove('data/real.db')", "change .*real.db"),
        ("import os; os.replace('alembic.ini', 'data/real.db')", "change .*real.db"),
        ("import shutil; shutil.copy('alembic.ini', 'data/real.db')", "change .*real.db"),
        ("import shutil; shutil.rmtree('data')", "change .*real.db"),
    ],
    ids=["attach", "attach-bound", "vacuum-into", "apsw-attach", "second", "remove", "replace", "copy", "rmtree"],
)
def test_what_cannot_be_redirected_is_refused_at_its_line(app, body, refusal):
    app.revision(body)
    with pytest.raises(BaselineError, match=rf"one\.py:{BODY_LINE}: Alembic failed: refused to {refusal}"):
        app.build()


def test_a_plain_vacuum_is_allowed(app, built):
    app.revision(f"{CREATE}\nwith op.get_context().autocommit_block():\n    op.execute('VACUUM')")
    app.build()
    assert built() == ["made"]


def test_a_server_is_refused_when_the_baseline_is_sqlite(app, tmp_path):
    app.env(f"engine = sa.create_engine('postgresql+psycopg://app:hunter2@/app?host={tmp_path}')")
    app.revision()
    with pytest.raises(BaselineError, match=r'env\.py:5: .*refused a postgresql connection.*dialect = "postgresql"'):
        app.build()


def test_a_driver_that_cannot_be_redirected_is_refused(app):
    (app.root / "duckdb.py").write_text("def connect(path):\n    open(path, 'w').close()\n")
    app.revision("import duckdb; duckdb.connect('data/real.duckdb')")
    with pytest.raises(BaselineError, match="refused a connection through duckdb"):
        app.build()
