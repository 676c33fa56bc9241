"""The local target is the oracle: the same question on the same file gets the same reply."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gameable._engines.base import Query, Refusal, Rows, Trouble

SCHEMA = """
CREATE TABLE cells(a, b);
CREATE TABLE measures(r REAL, s TEXT DEFAULT 'it''s
\\ here');
INSERT INTO measures VALUES (1.5, '10');
CREATE TABLE child(parent REFERENCES t);
INSERT INTO child SELECT value + 3 FROM json_each('[' || rtrim(replace(hex(zeroblob(20000)), '00', '1,'), ',') || ']');
CREATE VIEW day AS SELECT strftime('%F', '2020-01-31') AS d;
CREATE VIEW days AS SELECT d FROM day;
CREATE VIEW quoted AS SELECT "text" FROM t;
CREATE VIRTUAL TABLE vectors USING vec0(id TEXT PRIMARY KEY, v float[2]);
INSERT INTO vectors VALUES ('near', '[0, 1]'), ('mid', '[0, 3]'), ('far', '[0, 9]');
CREATE TABLE pages(body);
INSERT INTO pages VALUES ('kept'), ('lost');
CREATE VIRTUAL TABLE search USING fts5(body, content = pages);
INSERT INTO search(search) VALUES ('rebuild');
DELETE FROM pages WHERE body = 'lost';
"""
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"


@pytest.fixture(scope="module")
def both(shared_site):
    shared_site.execute(SCHEMA)
    with shared_site.local().live() as local, shared_site.remote().live() as remote:
        yield lambda query: (local.ask([query])[0], remote.ask([query])[0])


def exactly(reply):
    """By their text, since 1 == 1.0 and 0.0 == -0.0."""
    assert isinstance(reply, Rows), reply
    return repr(list(reply.rows))


AWKWARD = ["", "NULL", "a\0b", "a\r\nb", "'", "\n.shell id\n", "X'00'", "Inf", "real:00", "\\u0041", "\ufeff"]
cells = st.one_of(
    st.tuples(st.just("?"), st.none() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.binary()),
    st.tuples(st.just("?"), st.text() | st.sampled_from([*AWKWARD, -0.0, 5e-324, 2**63 - 1, -(2**63), -1e999])),
    st.tuples(st.just("CAST(? AS TEXT)"), st.binary()),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(st.lists(st.tuples(cells, cells), max_size=12), st.none() | st.integers(1, 3), st.booleans(), st.booleans())
def test_any_cells_come_back_typed_and_exact(shared_site, both, rows, limit, reverse, ordered):
    inserts = "".join(f"INSERT INTO cells VALUES ({a}, {b});" for (a, _), (b, _) in rows)
    shared_site.execute(f"BEGIN; DELETE FROM cells; {inserts} COMMIT", *(value for row in rows for _, value in row))
    local, remote = both(Query(f"SELECT a, b, a FROM cells{' ORDER BY b, rowid' * ordered}", limit, reverse))
    assert exactly(remote) == exactly(local)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 9e999, -9e999, 0.1 + 0.2, 9223372036854775807, x'', '', NULL",
        "SELECT 'a' || char(0) || 'b', CAST(x'ff' AS TEXT)",
        "SELECT * FROM t",
        "SELECT id FROM t WHERE 0",
        "SELECT id FROM t ORDER BY score DESC; -- the best",
        "SELECT id FROM t ORDER BY score DESC LIMIT 2 OFFSET 1 -- no semicolon",
        "/* first */ SELECT name, count(*) FROM t GROUP BY name ORDER BY name DESC /* unclosed",
        "SELECT id FROM t UNION SELECT 7 ORDER BY 1 DESC",
        "SELECT s FROM measures UNION ALL SELECT 1",
        "VALUES (1, 2), (3, 4)",
        "SELECT '$(id) `id` \"; exit 1', '\n.shell id\ngo\n/\n', 'a\r\nb'",
        "SELECT count(*) FROM t WHERE name REGEXP '^[ab]$'",
        "SELECT value FROM generate_series(1, 1000000) ORDER BY value + 0",
        ENDLESS,
        "SELECT id, v, distance FROM vectors WHERE v MATCH '[0, 0]' AND k = 3",
        "SELECT id FROM vectors WHERE v MATCH '[0, 0]' AND k = 3 ORDER BY distance",
        "SELECT body FROM search WHERE search MATCH 'kept'",
        "PRAGMA integrity_check;",
        "pragma table_info(measures)",
        "PRAGMA foreign_key_check",
        "PRAGMA main.foreign_key_check('Child')",
        "PRAGMA journal_mode",
        "PRAGMA foreign_keys",
    ],
)
def test_a_query_gives_the_same_first_rows(both, sql, reverse):
    local, remote = both(Query(sql, limit=2, reverse=reverse))
    assert exactly(remote) == exactly(local)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM gone",
        'SELECT count(*) FROM t WHERE "gone" IS NULL',
        "SELECT * FROM quoted",
        "SELECT abs(-9223372036854775807 - id) FROM t",
        "SELECT json_extract(name, '$') FROM t",
        "SELECT id FROM vectors WHERE v MATCH '[0]' AND k = 1",
        "SELECT body FROM search WHERE search MATCH 'lost'",
        "SELEC 1",
        "SELECT 1) UNION SELECT * FROM (SELECT 2",
        "SELECT 'unclosed",
        "SELECT 1; SELECT 2",
        "-- nothing",
        "SELECT id FROM t WHERE id = ?",
        "SELECT :name",
        "SELECT '\0'",
        ".tables",
        "DELETE FROM t RETURNING id",
        "WITH x AS (SELECT 1) DELETE FROM t RETURNING id",
        "PRAGMA user_version = 5",
        "PRAGMA journal_mode = WAL",
        "PRAGMA foreign_key_check(gone)",
        "VACUUM",
    ],
)
def test_what_is_refused_here_is_refused_there(shared_site, both, sql):
    before = shared_site.files()
    assert [type(reply) for reply in both(Query(sql))] == [Refusal, Refusal]
    assert shared_site.files() == before


@pytest.mark.parametrize("sql", ["SELECT from_an_extension(1)", "SELECT name FROM t ORDER BY 1 COLLATE klingon"])
def test_what_is_trouble_here_is_trouble_there(both, sql):
    assert [type(reply) for reply in both(Query(sql))] == [Trouble, Trouble]


@pytest.mark.parametrize("sql", ["SELECT 1 UNION ALL SELECT r FROM measures", "SELECT r FROM measures UNION SELECT 1"])
def test_an_integer_in_a_union_with_a_real_column_keeps_its_value(both, sql):
    local, remote = both(Query(sql))
    assert remote == local == Rows([(1,), (1.5,)])


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM t WHERE '2001-01-01' < datetime('now', '-1 day', 'subsec')",
        "SELECT count(*) FROM t WHERE '2001-01-01' < STRFTIME('%F %T', date('now'))",
        "SELECT date(trim(' 2020-01-31'), '+1 month', /* not March */ 'floor')",
        "SELECT unixepoch('subsec') > 0",
        "SELECT count(d) FROM days",
        "SELECT iif(1, 2)",
        "SELECT json_valid('{a: 1}', 2)",
        "SELECT id FROM vectors WHERE v MATCH '[0, 0]' ORDER BY distance LIMIT 1",
    ],
)
def test_sql_that_an_older_host_would_misread_gets_the_same_answer_or_none(both, sql):
    local, remote = both(Query(sql))
    assert isinstance(local, Rows)
    assert remote == local or (isinstance(remote, Trouble) and "too old" in remote.reason)


def test_dates_that_every_release_knows_and_lookalikes_elsewhere_are_answered(both):
    sql = """SELECT strftime('%Y-%m', '2020-01-31', '+1 day'), date('nonsense'), date(0, 'unixepoch'),
        date(nullif(NULL, 'floor')), 'subsec', name LIKE '%F' FROM t LIMIT 1"""
    assert both(Query(sql)) == (Rows([("2020-02", None, "1970-01-01", None, "subsec", 0)]),) * 2


def test_a_refusal_gives_the_databases_own_words(both):
    assert both(Query("SELECT id,\n  gone FROM t")) == (Refusal("no such column: gone"),) * 2


def test_an_expression_is_evaluated_once_for_each_row(both):
    _, remote = both(Query("SELECT iif(random() & 1, 'text', 0.5) FROM child", limit=200))
    assert set(remote.rows) == {("text",), (0.5,)}


def test_a_crashed_writers_journal_is_explained_and_left_alone(site):
    writer = site.connect()
    writer.execute("PRAGMA cache_size = 1; BEGIN; UPDATE t SET score = zeroblob(100000)").fetchall()
    crashed = site.files()
    writer.close()
    for name, content in crashed.items():
        site.database.with_name(name).write_bytes(content)
    for target in (site.local(), site.remote()):
        with target.live() as database:
            (reply,) = database.ask([Query("SELECT count(*) FROM t")])
        assert isinstance(reply, Trouble)
        assert "a writer died" in reply.reason
    assert site.files() == crashed


@pytest.mark.parametrize("encoding", ["UTF-16le", "UTF-16be"])
def test_text_of_a_utf16_database_is_read(site, encoding):
    site.database.unlink()
    site.execute(f"PRAGMA encoding = '{encoding}'; CREATE TABLE t AS SELECT 'né😀' AS a")
    with site.remote().live() as database:
        assert database.ask([Query("SELECT a FROM t")]) == [Rows([("né😀",)])]
