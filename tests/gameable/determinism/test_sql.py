import pytest

from gameable.determinism._sql import scan_sql

UNORDERED = "LIMIT without ORDER BY"
FOUND = {
    "randomness": [
        ("SELECT random()", "random()"),
        ("SELECT a FROM t ORDER BY RANDOM /* gap */ () LIMIT 1", "random()"),
        ('SELECT "random"()', "random()"),
        ("SELECT [random]()", "random()"),
        ("SELECT pg_catalog.random()", "random()"),
        ("SELECT ARRAY[random()]", "random()"),
        ("SELECT a[1:random()]", "random()"),
        ("SELECT '--', 'it''s', '\\', random()", "random()"),
        ("SELECT E'\\'', random(), ''", "random()"),
        ("SELECT $a$ ' $a$, random(), ''", "random()"),
        ("SELECT hex(randomblob(4))", "randomblob()"),
        ("SELECT gen_random_uuid()", "gen_random_uuid()"),
        ("SELECT uuid_generate_v4()", "uuid_generate_v4()"),
        ("SELECT * FROM t TABLESAMPLE SYSTEM (1)", "TABLESAMPLE"),
        ("CREATE FUNCTION f() RETURNS float AS $$ SELECT random() $$", "random()"),
        ("CREATE FUNCTION f() RETURNS float AS 'SELECT ''a'', random()'", "random()"),
    ],
    "clock": [
        ("SELECT datetime('NOW')", "'now'"),
        ("SELECT unixepoch()", "unixepoch()"),
        ("SELECT strftime('%s')", "strftime()"),
        ("SELECT now()", "now()"),
        ("SELECT current_timestamp", "CURRENT_TIMESTAMP"),
    ],
    "unordered": [
        ("select a from t limit 1 offset 2", UNORDERED),
        ("SELECT * FROM (SELECT a FROM t ORDER BY a) LIMIT 1", UNORDERED),
        ("SELECT * FROM (SELECT a FROM t LIMIT 1) ORDER BY a", UNORDERED),
        ("SELECT a FROM t ORDER BY (SELECT b FROM u LIMIT 1)", UNORDERED),
        ("SELECT rank() OVER (ORDER BY a) FROM t LIMIT 1", UNORDERED),
        ("SELECT a FROM t ORDER BY a; DELETE FROM t LIMIT 1", UNORDERED),
        ("SELECT 'ORDER BY' /* ORDER BY */ FROM t) LIMIT 1", UNORDERED),
        ("SELECT a FROM t FETCH FIRST ROW ONLY", "FETCH without ORDER BY"),
        ("SELECT a FROM t OFFSET 5", "OFFSET without ORDER BY"),
    ],
    "unreadable": [("SELECT 'a", "unclosed '"), ("SELECT /* a", "unclosed /*")],
}


@pytest.mark.parametrize(("kind", "sql", "token"), [(kind, *case) for kind, cases in FOUND.items() for case in cases])
def test_each_spelling_is_found(kind, sql, token):
    assert [(hit.line, hit.token, hit.kind) for hit in scan_sql(sql)] == [(1, token, kind)]


@pytest.mark.parametrize(
    "sql",
    [
        "",
        "SELECT 'random()', $$random()$$, random, my_random(1) -- random() LIMIT 1",
        'SELECT "limit", [limit], `limit`, t.limit, :limit, offset, 1 AS limit FROM t',
        "SELECT a FROM t ORDER\nBY lower(a) LIMIT 1 OFFSET 2",
        "WITH a AS (SELECT b FROM t ORDER BY b LIMIT 1) SELECT b FROM a UNION SELECT 1 ORDER BY 1 LIMIT 1",
        "SELECT date(a), strftime('%Y', a), 0.5 FROM t",
        "CREATE TABLE uuid (a); INSERT INTO uuid (a) VALUES (1)",
    ],
)
def test_text_names_and_ordered_limits_do_not_count(sql):
    assert scan_sql(sql) == []


def test_lines_are_counted_through_comments_and_bodies():
    sql = "/*\n*/ SELECT 1 LIMIT 1;\nDO $$\nBEGIN PERFORM random(); END $$"
    assert [(hit.line, hit.token) for hit in scan_sql(sql)] == [(2, UNORDERED), (4, "random()")]
