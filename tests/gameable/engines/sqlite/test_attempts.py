import os
import pickle
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gameable._engines import workspace
from gameable._engines.base import Command, Exited, Obstacle, Query, Refusal, Rows
from gameable._engines.sqlite import sandbox as sqlite_sandbox
from tests.support.sqlite import SCHEMA, cell, files_in, local_target, open_sandbox

COUNT = Query("SELECT count(*) FROM docs")
both_paths = pytest.mark.parametrize("fresh", [False, True])

CHANGES = [
    "DELETE FROM docs",
    "DELETE FROM docs WHERE id % 2",
    "UPDATE docs SET size = size * 1.0",
    "UPDATE docs SET size = iif(id = 60, 1, size)",
    "UPDATE docs SET title = 'renamed' WHERE id = 7",
    'INSERT INTO docs(title, size) VALUES ("quoted", 1)',
    "REPLACE INTO docs VALUES (99, 'doc 5', 5)",
    "UPDATE docs SET title = CAST(x'ff' AS TEXT) WHERE id = 1",
    "DELETE FROM sqlite_sequence WHERE name = 'docs'",
    "DELETE FROM tags",
    "UPDATE tags SET tag = 'other' WHERE doc = 30",
    "UPDATE pairs SET value = 0 WHERE id = 'p9'",
    "INSERT INTO pairs VALUES (CAST(x'ff' AS TEXT), 1)",
    "ALTER TABLE pairs DROP COLUMN value; ALTER TABLE pairs ADD COLUMN value",
    "INSERT INTO search(search) VALUES ('delete-all')",
    "INSERT INTO search(rowid, title) VALUES (7, 'stale')",
    "INSERT INTO notes(notes, rank) VALUES ('rank', 'bm25(9.0)')",
    "UPDATE notes SET body = iif(rowid = 60, 'last', body)",
    "DELETE FROM search_docsize WHERE id = 3",
    "DELETE FROM search_data WHERE id > 10",
    "UPDATE vectors SET embedding = '[0, 0]' WHERE key = 'v59'",
    "UPDATE vectors SET kind = 'odd' WHERE key = 'v2'",
    "DELETE FROM vectors",
    "INSERT INTO vectors VALUES ('new', '[3, 1.5]', 'plain')",
    "DROP TABLE vectors",
    "DROP TABLE vectors; CREATE VIRTUAL TABLE vectors USING vec0(key TEXT PRIMARY KEY, embedding float[3], kind TEXT)",
    "DROP TABLE notes; CREATE VIRTUAL TABLE notes USING fts5(body)",
    "ALTER TABLE notes RENAME TO old_notes",
    "DROP TRIGGER added",
    "DROP INDEX docs_size",
    "PRAGMA legacy_alter_table = ON; ALTER TABLE docs RENAME TO papers",
    "PRAGMA ignore_check_constraints = ON; UPDATE docs SET size = -1",
    "PRAGMA foreign_keys = ON; DELETE FROM docs WHERE id = 3",
    "PRAGMA user_version = 4",
    "PRAGMA journal_mode = WAL",
    "PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = replace(sql, '50', '5') WHERE name = 'big'",
    "BEGIN; DELETE FROM tags WHERE doc = 1; COMMIT",
    "SAVEPOINT a; DELETE FROM pairs; RELEASE a",
    "CREATE TEMP TABLE keep AS SELECT 1 AS id; DELETE FROM docs WHERE id IN keep; DROP TABLE keep",
    "ANALYZE",
]
NO_CHANGES = [
    "-- nothing",
    "DELETE FROM docs WHERE id > 99",
    "UPDATE docs SET size = size",
    "UPDATE docs SET title = title",
    "UPDATE docs SET title = title WHERE id = 2",
    "UPDATE docs SET size = size + 1; UPDATE docs SET size = size - 1",
    "INSERT INTO docs(title) VALUES ('x'); DELETE FROM docs WHERE title = 'x'",
    "UPDATE tags SET tag = tag WHERE doc = 4",
    "UPDATE pairs SET value = value",
    "UPDATE notes SET body = body",
    "INSERT INTO search(search) VALUES ('rebuild')",
    "UPDATE vectors SET embedding = '[5, 1]' WHERE key = 'v5'",
    "DELETE FROM vectors WHERE key = 'v5'; INSERT INTO vectors VALUES ('v5', '[5, 1]', 'plain')",
    "BEGIN; DELETE FROM docs; ROLLBACK",
    "CREATE TABLE x AS SELECT * FROM docs; DROP TABLE x",
    "DROP INDEX docs_size; CREATE INDEX docs_size ON docs(size)",
    "CREATE TEMP TABLE docs(a)",
    "CREATE VIEW temp.big AS SELECT 1",
    "PRAGMA case_sensitive_like = ON",
    "VACUUM",
]
FAILURES = ["INSERT OR ROLLBACK INTO docs(title) VALUES ('doc 1')", "UPDATE OR FAIL docs SET size = 30 - id", "BEGIN"]
QUESTIONS = [
    Query(sql)
    for sql in (
        *(f"SELECT * FROM {table}" for table in ("docs", "tags", "pairs", "big", "terms", "vectors", "search_docsize")),
        "SELECT rowid, rank FROM notes('note')",
        "SELECT rowid FROM search('doc')",
        "SELECT key FROM vectors WHERE embedding MATCH '[3.1, 1]' AND k = 2",
        "SELECT name, sql FROM sqlite_master",
        "SELECT * FROM pragma_user_version, pragma_journal_mode, pragma_legacy_alter_table WHERE 'a' LIKE 'A'",
        "PRAGMA integrity_check",
    )
]


@both_paths
@pytest.mark.parametrize("sql", CHANGES + NO_CHANGES)
def test_watching_reports_the_net_effect_and_the_baseline_comes_back(sandbox, sql, fresh):
    before = sandbox.ask(QUESTIONS)
    for questions in ([], [], QUESTIONS):
        assert sandbox.attempt(sql, questions, watch=True, fresh=fresh).changed == (sql in CHANGES)
    assert sandbox.ask(QUESTIONS) == before


@settings(max_examples=120, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(CHANGES + NO_CHANGES + FAILURES), min_size=1, max_size=4).map("\n;".join))
def test_a_rollback_and_a_real_copy_give_the_same_replies(sandbox, sql):
    assert sandbox.attempt(sql, QUESTIONS, watch=True) == sandbox.attempt(sql, QUESTIONS, watch=True, fresh=True)


@both_paths
@pytest.mark.parametrize(
    ("sql", "obstacle"),
    [
        ("UPDATE docs SET title = NULL", Obstacle.NOT_NULL),
        ("UPDATE OR ROLLBACK docs SET title = 'same'", Obstacle.UNIQUE),
        ("UPDATE docs SET id = 1", Obstacle.UNIQUE),
        ("UPDATE docs SET size = 0", Obstacle.CHECK),
        ("UPDATE docs SET id = 'a'", Obstacle.TYPE),
        ("CREATE TABLE s(a INT) STRICT; INSERT INTO s VALUES ('a')", Obstacle.TYPE),
        ("PRAGMA foreign_keys = ON; UPDATE tags SET doc = -doc", Obstacle.FOREIGN_KEY),
        ("CREATE TRIGGER g DELETE ON tags BEGIN SELECT RAISE(ROLLBACK, 'no'); END; DELETE FROM tags", Obstacle.TRIGGER),
        ("DELETE FROM docs; DELETE FROM gone", None),
        ("BEGIN; DELETE FROM docs", None),
        ("DELETE FROM docs\0 WHERE id = 1", None),
        ("UPDATE vectors SET embedding = '[1]' WHERE key = 'v1'", None),
    ],
)
def test_a_refusal_names_its_obstacle(sandbox, sql, obstacle, fresh):
    refusal = sandbox.attempt(sql, [COUNT], fresh=fresh)
    assert (type(refusal), refusal.obstacle) == (Refusal, obstacle)
    assert sandbox.ask([COUNT]) == [Rows([(60,)])]


@both_paths
@pytest.mark.parametrize(
    "sql",
    [
        "ATTACH '{0}/out.db' AS o; CREATE TABLE o.t(a)",
        "ATTACH '{0}/' || 'out.db' AS o",
        "/**/ vacuum INTO '{0}/out.db'",
        "SELECT load_extension('{0}/out')",
        "PRAGMA temp_store_directory = '{0}'",
        "PRAGMA hard_heap_limit = 1",
        "SELECT 1;\n.output {0}/out.db",
    ],
)
def test_a_mutation_cannot_reach_outside(sandbox, tmp_path, sql, fresh):
    assert isinstance(sandbox.attempt(sql.format(tmp_path), [COUNT], fresh=fresh), Refusal)
    assert not list(tmp_path.iterdir())


@both_paths
def test_a_mutation_sees_the_pinned_clock_and_no_foreign_keys(sandbox, fresh):
    sql = "DELETE FROM docs; CREATE TABLE log(at DEFAULT CURRENT_TIMESTAMP); INSERT INTO log DEFAULT VALUES"
    mutant = sandbox.attempt(sql, [Query("SELECT at, count(*) FROM log, tags")], fresh=fresh)
    assert mutant.replies == [Rows([("2031-04-05 06:07:08", 60)])]


def test_each_command_gets_the_mutant_as_a_file_of_its_own(sandbox, monkeypatch):
    monkeypatch.setenv("GAMEABLE_TARGET", "remote")
    code = "import os, apsw; print(apsw.Connection(os.environ['SUBSTRATE_DB_PATH']).execute('{}').get)"
    count = Command(f'python -c "{code.format("SELECT count(*) FROM pairs")}"')
    spoil = Command('echo junk > "$SUBSTRATE_DB_PATH"')
    names = Command(
        'p=$SUBSTRATE_DB_PATH; test "$DATABASE_URL $GAMEABLE_TARGET $JOSH_SUBSTRATE_TARGET" = '
        '"sqlite:///$p local:$p local:$p"'
    )
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.defpath}")
    mutant = sandbox.attempt("DELETE FROM pairs WHERE value > 7", [spoil, count, COUNT, names, spoil])
    assert mutant.replies == [Exited(0), Exited(0, "7"), Rows([(60,)]), Exited(0), Exited(0)]
    assert sandbox.ask([spoil, count, spoil])[1] == Exited(0, "60")


def test_sandboxes_share_a_baseline_that_none_of_them_writes(tmp_path):
    with local_target(tmp_path, schema=SCHEMA).template() as template:
        baseline = pickle.loads(pickle.dumps(template.baseline([])))
        before = files_in(baseline.file.parent), baseline.file.stat().st_mtime_ns
        with baseline.open() as one, baseline.open() as other:
            for sql in CHANGES + FAILURES:
                one.attempt(sql, [COUNT])
                assert cell(other, COUNT.sql) == 60
        assert (files_in(baseline.file.parent), baseline.file.stat().st_mtime_ns) == before
        assert not [path for path in baseline.file.parent.iterdir() if path.is_dir()]
    assert not baseline.file.parent.exists()


def test_a_change_too_large_for_memory_moves_to_a_copy_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_sandbox, "_PENDING_BYTES", 100_000)
    schema = "CREATE TABLE t AS SELECT zeroblob(1000) AS a FROM generate_series(1, 2000)"
    size = Query(
        "SELECT sum(length(a)), file LIKE '%/gameable-run-________/template.db' FROM t, pragma_database_list WHERE name = 'main'"
    )
    with open_sandbox(tmp_path, schema) as sandbox:
        assert sandbox.ask([size]) == [Rows([(2_000_000, 1)])]
        assert sandbox.attempt("UPDATE t SET a = zeroblob(20000)", [size]).replies == [Rows([(40_000_000, 0)])]
        assert sandbox.ask([size]) == [Rows([(2_000_000, 0)])]


@pytest.mark.parametrize("sql", ["DELETE FROM docs", "BEGIN; DELETE FROM docs; COMMIT; PRAGMA user_version = 1"])
def test_a_commit_copies_no_file(sandbox, monkeypatch, sql):
    monkeypatch.setattr(workspace, "copy_file", None)
    assert sandbox.attempt(sql, [Query("SELECT count(*) FROM docs")], fresh=True).replies[0].rows == [(0,)]


@pytest.mark.parametrize(
    "then",
    [
        "PRAGMA wal_checkpoint(TRUNCATE)",
        "PRAGMA wal_checkpoint",
        "PRAGMA journal_mode = DELETE",
        "PRAGMA wal_autocheckpoint = 1; DELETE FROM pairs",
        "VACUUM",
        "CREATE TABLE large AS SELECT zeroblob(1e5) FROM generate_series(1, 100)",
    ],
)
def test_no_commit_reaches_the_file_that_sandboxes_share(tmp_path, then):
    with local_target(tmp_path, schema=SCHEMA).template() as template, template.baseline([]).open() as sandbox:
        folder = template.baseline([]).address().parent
        before = files_in(folder)
        mutant = sandbox.attempt(f"DELETE FROM docs; {then}", [Query("SELECT count(*) FROM docs")], fresh=True)
        assert (mutant.replies[0].rows, files_in(folder)) == ([(0,)], before)


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("INSERT INTO [a.b] VALUES (1, 1, 2)", {"table": "a.b", "columns": ("c, d", "e.f")}),
        ("INSERT INTO [a.b] VALUES (NULL, 2, 2)", {"table": "a.b", "columns": ("c, d",)}),
        ("INSERT INTO [a.b] VALUES (2, 2, -1)", {"constraint": "it's"}),
        ("INSERT INTO [a.b] VALUES (2, 2, 10)", {"constraint": "g < 10"}),
        ("DELETE FROM [a.b]", {"raised": "UNIQUE constraint failed: x.y"}),
    ],
)
def test_a_refusal_holds_the_names_in_its_message(sandbox, sql, named):
    setup = """
        CREATE TABLE [a.b] ([c, d] NOT NULL, [e.f], g CHECK (g < 10), UNIQUE ([c, d], [e.f]));
        CREATE UNIQUE INDEX [it's] ON [a.b] (abs(g));
        CREATE TRIGGER keep BEFORE DELETE ON [a.b] BEGIN SELECT RAISE(ABORT, 'UNIQUE constraint failed: x.y'); END;
        INSERT INTO [a.b] VALUES (1, 1, 1);
    """
    refusal = sandbox.attempt(setup + sql, [])
    assert refusal == Refusal(refusal.reason, refusal.obstacle, **named)


QUOTING = 'CREATE TRIGGER marks AFTER DELETE ON t BEGIN INSERT INTO t VALUES ("text"); END;'


@both_paths
@pytest.mark.parametrize(
    ("schema", "script"),
    [
        ("", 'UPDATE t SET a = "text"'),
        (QUOTING, "DELETE FROM t"),
        ("", f"{QUOTING} DELETE FROM t"),
        ('CREATE VIEW v AS SELECT "text" AS a;', "UPDATE t SET a = (SELECT a FROM v)"),
        (
            'CREATE TABLE u(a CHECK (a <> "other"), b AS (a || "s"));',
            "INSERT INTO u VALUES (1); UPDATE t SET a = 'text'",
        ),
    ],
)
def test_a_script_may_meet_a_string_in_double_quotes_anywhere(tmp_path, schema, script, fresh):
    with open_sandbox(tmp_path, f"CREATE TABLE t(a); INSERT INTO t VALUES (1); {schema}") as sandbox:
        sandbox.attempt("UPDATE t SET a = 2", [Query("SELECT a FROM t")])
        mutant = sandbox.attempt(script, [Query("SELECT a FROM t")], fresh=fresh)
    assert mutant.replies == [Rows([("text",)])]
