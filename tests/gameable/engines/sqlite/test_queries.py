import pytest

from gameable._engines.base import Query, Refusal, Rows, Trouble
from tests.support.sqlite import cell, open_sandbox, reply


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT 1, 1.5, 'a', x'00', NULL; -- all types", [(1, 1.5, "a", b"\0", None)]),
        ("SELECT datetime('now'), CURRENT_DATE", [("2031-04-05 06:07:08", "2031-04-05")]),
        ("SELECT 'abc' REGEXP '^a.c$', 'abc' REGEXP 'x', NULL REGEXP 'x'", [(1, 0, None)]),
        ("SELECT printf('%.50c', 'a') REGEXP '(a+)+b'", [(0,)]),
        ("SELECT value FROM generate_series(5, 1, -2)", [(5,), (3,), (1,)]),
        ("SELECT value FROM generate_series(7) LIMIT 2", [(7,), (8,)]),
        ("SELECT count(*) FROM docs, generate_series(1, docs.id) WHERE id < 4", [(6,)]),
        ("SELECT count(*) FROM generate_series(1, NULL)", [(0,)]),
        ("SELECT 'ok', 1 UNION ALL SELECT CAST(x'41ff' AS TEXT), x'ff' -- bad", [("ok", 1), ("A\\xff", b"\xff")]),
        ("SELECT key FROM vectors WHERE embedding MATCH '[3, 1]' AND k = 1", [("v3",)]),
        ("SELECT rowid FROM search('7')", [(7,)]),
        ("PRAGMA integrity_check", [("ok",)]),
        ("pragma main.Journal_Mode;", [("delete",)]),
        ("PRAGMA foreign_keys", [(0,)]),
    ],
)
def test_a_query_gives_typed_rows(sandbox, sql, rows):
    assert reply(sandbox, sql) == Rows(rows)


def test_limit_and_reverse_hold_for_their_own_query_only(sandbox):
    sql = "SELECT id FROM docs NOT INDEXED"
    replies = sandbox.ask([Query(sql, 2), Query(sql, 1, True), Query(sql, 1), Query(f"{sql} ORDER BY id", 1, True)])
    assert [answer.rows for answer in replies] == [[(1,), (2,)], [(60,)], [(1,)], [(1,)]]


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT * FROM gone", "no such table"),
        ("SELECT FROM", "syntax error"),
        ("SELECT json('{')", "malformed JSON"),
        ('SELECT count(*) FROM docs WHERE "gone" IS NULL', "double quotes only name things"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("-- nothing", "one statement"),
        ("SELECT ?", "parameter"),
        ("SELECT '\0'", "NUL"),
        ("SELECT * FROM generate_series", "first argument"),
        ("DELETE FROM docs RETURNING id", "only read"),
        ("WITH x AS (SELECT 1) DELETE FROM docs", "only read"),
        ("ROLLBACK", "only read"),
        ("VACUUM", "only read"),
        ("PRAGMA user_version = 3", "only read"),
        ("EXPLAIN PRAGMA foreign_keys = ON", "only read"),
        ("SELECT * FROM pragma_optimize", "only read"),
        ("SELECT load_extension('x')", "outside"),
    ],
)
def test_a_bad_query_is_refused_and_changes_nothing(sandbox, sql, reason):
    refusal, after = sandbox.ask([Query(sql), Query("SELECT count(*), foreign_keys FROM docs, pragma_foreign_keys")])
    assert isinstance(refusal, Refusal)
    assert reason in refusal.reason
    assert after == Rows([(60, 0)])


@pytest.mark.parametrize("sql", ["SELECT st_area(1)", "SELECT 'a' < 'b' COLLATE icu"])
def test_what_an_extension_might_provide_is_trouble(sandbox, sql):
    assert isinstance(reply(sandbox, sql), Trouble)


def test_a_table_without_its_module_is_trouble_and_spoils_no_other(tmp_path):
    schema = """CREATE TABLE t(a); PRAGMA writable_schema = ON;
        INSERT INTO sqlite_master VALUES ('table', 'geo', 'geo', 0, 'CREATE VIRTUAL TABLE geo USING spatial(a)')"""
    with open_sandbox(tmp_path, schema) as sandbox:
        assert isinstance(reply(sandbox, "SELECT * FROM geo"), Trouble)
        assert cell(sandbox, "SELECT count(*) FROM t") == 0
        assert [table.name for table in sandbox.schema().opaque] == ["geo"]
