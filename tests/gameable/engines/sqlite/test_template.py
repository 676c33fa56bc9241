import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gameable._model.errors import BaselineError, CouldNotVerify, Location
from gameable._model.project import Source, SourceKind
from gameable._model.suites import Script
from tests.support.needs import need, need_confinement
from tests.support.sqlite import cell, local_target, make_database, open_sandbox

ADD = Script("INSERT INTO t VALUES (datetime('now'))")


def seen(template, seeds, sql="SELECT count(*) FROM t"):
    with template.baseline(seeds).open() as sandbox:
        return cell(sandbox, sql)


def test_seeds_run_once_on_the_pinned_clock_and_leave_the_template_alone(tmp_path):
    shared = Script("INSERT INTO t VALUES (random())")
    first = "SELECT a FROM t WHERE rowid = 1"
    with local_target(tmp_path, schema="CREATE TABLE t(a)", seed=shared).template() as template:
        assert seen(template, [ADD], first) == "2031-04-05 06:07:08"
        assert template.baseline([ADD]) is template.baseline([Script(ADD.sql, Location(tmp_path))])
        assert seen(template, [shared, ADD], first) == seen(template, [shared], first)
        assert [seen(template, seeds) for seeds in ([shared, ADD], [shared], [])] == [2, 1, 0]


def test_seeds_run_on_the_configured_database_but_not_on_a_named_one(tmp_path):
    file = make_database(tmp_path / "app.db")
    with local_target(tmp_path, database=file).template() as template:
        assert seen(template, [ADD]) == 4
    with local_target(tmp_path, f"local:{file}").template() as template:
        assert seen(template, [ADD]) == 3


@pytest.mark.parametrize(
    ("sql", "error"),
    [
        ("SELECT 1;\n-- a comment\nDELETE FROM gone", "suite.yaml:12: the seed failed: no such table: gone"),
        ("\nINSERT INTO t VALUES (NULL)", "suite.yaml:11: the seed failed: NOT NULL"),
        ("BEGIN; INSERT INTO t VALUES (1)", "End it with COMMIT"),
        ("ATTACH ':memory:' AS o", "outside the sandbox"),
        (".import rows.csv t", ".import is a command of the sqlite3 program"),
    ],
)
def test_a_failed_seed_gives_its_line_and_the_database_s_error(tmp_path, sql, error):
    target = local_target(tmp_path, schema="CREATE TABLE t(a NOT NULL)")
    with target.template() as template, pytest.raises(BaselineError, match=error):
        template.baseline([Script(sql, Location(Path("suite.yaml"), 10))])


def test_a_failed_schema_gives_its_line(tmp_path):
    with (
        pytest.raises(BaselineError, match=r"schema.sql:2: .*syntax error"),
        open_sandbox(tmp_path, "\nCREATE TABEL t"),
    ):
        pass


def test_a_schema_script_may_set_up_the_file(tmp_path):
    schema = "PRAGMA page_size = 8192; PRAGMA encoding = 'UTF-16le'; PRAGMA journal_mode = WAL; CREATE TABLE t(a)"
    sql = "SELECT concat_ws(' ', page_size, encoding, journal_mode)"
    with local_target(tmp_path, schema=schema).template() as template:
        answer = seen(template, [ADD], f"{sql} FROM pragma_page_size, pragma_encoding, pragma_journal_mode")
    assert answer == "8192 UTF-16le wal"


@pytest.mark.parametrize(("command", "hits"), [(".dump", 1), (".schema", 0)])
def test_what_the_sqlite3_program_prints_is_a_schema_script(tmp_path, command, hits):
    program = need(shutil.which("sqlite3"), "the sqlite3 program")
    file = make_database(
        tmp_path / "app.db",
        """CREATE TABLE t(id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO t VALUES (1);
        CREATE VIRTUAL TABLE f USING fts5(a); INSERT INTO f VALUES ('word'); ANALYZE""",
    )
    script = subprocess.run([program, file, command], capture_output=True, text=True, check=True).stdout
    with open_sandbox(tmp_path, script) as sandbox:
        assert cell(sandbox, "SELECT count(*) FROM f('word')") == hits


def test_a_provision_command_s_unfinished_log_is_included(tmp_path):
    need_confinement()
    (tmp_path / "build.py").write_text(
        "import os, apsw\n"
        "db = apsw.Connection(os.environ['SUBSTRATE_DB_PATH'])\n"
        "db.execute('PRAGMA journal_mode = WAL; CREATE TABLE t(a); INSERT INTO t VALUES (1)').fetchall()\n"
        "os._exit(0)\n"
    )
    source = Source(SourceKind.PROVISION, f"'{sys.executable}' build.py")
    with local_target(tmp_path, source=source).template() as template:
        assert seen(template, [ADD]) == 2


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({}, "`alembic`, `schema`, `database` or `provision`"),
        ({"database": "${NOWHERE}/app.db"}, "NOWHERE"),
        ({"database": "mysql://me:secret@db/x"}, "^a mysql:// URL names no database file"),
        ({"schema": "", "extensions": ("/missing/ext",)}, "could not load the SQLite extension /missing/ext"),
    ],
)
def test_nothing_to_build_from_is_cnv(tmp_path, settings, error):
    with pytest.raises(CouldNotVerify, match=error), local_target(tmp_path, **settings).template():
        pass
