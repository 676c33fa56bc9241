"""Each operator does what its name says. A new operator needs one line in CASES."""

from contextlib import closing

import pytest

from hypothesis_ddl.faults.fault import Step, render
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.profile.facts import Hints
from tests.support.fuzzing import survey_of
from tests.support.schemas import connect

DATABASE = """
CREATE TABLE feeds (id INTEGER PRIMARY KEY AUTOINCREMENT, slug TEXT UNIQUE COLLATE NOCASE, posts INTEGER DEFAULT 0);
CREATE TABLE posts (
    id INTEGER PRIMARY KEY, feed_id INTEGER REFERENCES feeds (id) ON DELETE CASCADE, title TEXT, origin TEXT,
    score REAL, extra TEXT, seen_at TEXT, written_at TEXT, synced INTEGER, status TEXT
);
CREATE TABLE limits (name TEXT NOT NULL, most INTEGER CHECK (most > 0)) STRICT;
CREATE TABLE trips (start TEXT, goal TEXT);
INSERT INTO trips VALUES ('AMS', 'OSL'), ('OSL', 'AMS');
CREATE TABLE loads (ended_at TEXT, rows_written INTEGER, trace INTEGER);
INSERT INTO loads VALUES (datetime(), 12, 9007199254740993);
CREATE UNIQUE INDEX one_name ON limits (name);
CREATE VIEW titles AS SELECT title FROM posts;
CREATE VIRTUAL TABLE posts_fts USING fts5 (title, content = 'posts', content_rowid = 'id', tokenize = 'porter');
CREATE VIRTUAL TABLE post_vectors USING vec0 (embedding float[8], coarse bit[8]);
CREATE TRIGGER posts_in AFTER INSERT ON posts BEGIN
    INSERT INTO posts_fts (rowid, title) VALUES (new.id, new.title);
    UPDATE feeds SET posts = posts + 1 WHERE id = new.feed_id;
END;
CREATE TRIGGER posts_out AFTER DELETE ON posts BEGIN
    INSERT INTO posts_fts (posts_fts, rowid, title) VALUES ('delete', old.id, old.title);
END;
INSERT INTO feeds (slug) VALUES ('birds'), ('trees');
INSERT INTO limits VALUES ('daily', 5);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 8)
INSERT INTO posts SELECT i, 1 + i % 2, 'Café number ' || i, iif(i < 5, 'web', 'mail'), i + 0.25, '{"n":' || i || '}',
    datetime('now', -i || ' minutes'), datetime('now', -i || ' hours'), unixepoch() - i, 'done' FROM n;
INSERT INTO post_vectors (rowid, embedding, coarse) SELECT id, '[' || id || ',1,1,1,1,1,1,1]', vec_bit(x'0f') FROM posts;
"""
HINTS = Hints(
    read=frozenset({("posts", "seen_at"), ("loads", "ended_at")}),
    grouped=frozenset({("posts", "origin")}),
    literals={("posts", "status"): ("lost",)},
    window=3600,
)
DDL = "(SELECT sql FROM sqlite_master WHERE name = '{}')".format
INDEXED = "(SELECT count(*) FROM posts_fts_docsize)"

# The operator, its table and part, and what is true after it and not before.
CASES = [
    ("dropped", "titles", "", f"{DDL('titles')} IS NULL"),
    ("dropped-index", "limits", "one_name", f"{DDL('one_name')} IS NULL"),
    ("dropped-trigger", "posts", "posts_in", f"{DDL('posts_in')} IS NULL"),
    ("decoy", "limits", "", "count(*) = 1 FROM pragma_table_info('limits')"),
    ("decoy-index", "limits", "one_name", "name = 'most' FROM pragma_index_info('one_name')"),
    ("weakened-index", "limits", "one_name", "NOT \"unique\" FROM pragma_index_list('limits')"),
    ("emptied-trigger", "posts", "posts_in", f"{DDL('posts_in')} NOT LIKE '%posts_fts%'"),
    ("dropped-column", "posts", "score", f"{DDL('posts')} NOT LIKE '%score%'"),
    ("missing-companion", "post_vectors", "coarse", f"{DDL('post_vectors')} NOT LIKE '%bit[%'"),
    ("renamed-column", "posts", "score", "count(*) FROM pragma_table_info('posts') WHERE name = 'score_old'"),
    ("retyped-column", "posts", "score", "typeof(score) = 'text' FROM posts"),
    ("wrong-vector-width", "post_vectors", "embedding", "sum(vec_length(embedding) = 4) = 8 FROM post_vectors"),
    ("wrong-vector-type", "post_vectors", "embedding", f"{DDL('post_vectors')} LIKE '%int8[8]%'"),
    ("lost-default", "feeds", "posts", f"{DDL('feeds')} NOT LIKE '%DEFAULT%'"),
    ("lost-collation", "feeds", "slug", "count(*) = 0 FROM feeds WHERE slug = 'BIRDS'"),
    ("lost-autoincrement", "feeds", "id", f"{DDL('feeds')} NOT LIKE '%AUTOINCREMENT%'"),
    ("lost-strict", "limits", "", "NOT strict FROM pragma_table_list('limits')"),
    ("lost-option", "posts_fts", "", "count(*) = 0 FROM posts_fts('numbers')"),
    ("stray-foreign-key", "posts", "feed_id", "\"table\" = 'feeds_old' FROM pragma_foreign_key_list('posts')"),
    (
        "renumbered-source",
        "post_vectors",
        "",
        "count(*) = 8 FROM posts WHERE id NOT IN (SELECT rowid FROM post_vectors)",
    ),
    ("lost-key-action", "posts", "feed_id", "on_delete = 'NO ACTION' FROM pragma_foreign_key_list('posts')"),
    ("emptied", "posts", "", "count(*) = 0 FROM posts"),
    ("lost-rows", "posts", "", "count(*) = 1 FROM posts"),
    ("copied-rows", "posts", "", "count(*) = 8 AND count(DISTINCT title) = 1 FROM posts"),
    ("junk-rows", "posts", "", "sum(title = 'junk' AND score = 0 AND status = 'done') = 8 FROM posts"),
    ("null-values", "limits", "name", "name IS NULL FROM limits"),
    ("lost-not-null", "limits", "name", "NOT \"notnull\" FROM pragma_table_info('limits') WHERE name = 'name'"),
    ("blank-values", "posts", "title", "max(title) = '' FROM posts"),
    ("placeholder-values", "posts", "title", "max(title) = 'N/A' FROM posts"),
    ("zero-values", "posts", "seen_at", "max(seen_at) = '1970-01-01 00:00:00' FROM posts"),
    ("zero-vectors", "post_vectors", "embedding", "sum(embedding = zeroblob(32)) = 8 FROM post_vectors"),
    ("nan-vectors", "post_vectors", "embedding", "vec_distance_l2(embedding, embedding) IS NULL FROM post_vectors"),
    ("equal-vectors", "post_vectors", "embedding", "count(*) = 8 AND count(DISTINCT embedding) = 1 FROM post_vectors"),
    ("repeated-value", "feeds", "slug", "count(*) = 2 AND count(DISTINCT slug) = 1 FROM feeds"),
    ("repeated-rows", "posts", "", "count(DISTINCT id) = 16 AND count(DISTINCT title) = 8 FROM posts"),
    ("lost-unique", "feeds", "slug", "count(*) = 0 FROM pragma_index_list('feeds')"),
    ("recased-duplicates", "limits", "name", "group_concat(name) LIKE '%,%' AND min(name) = 'DAILY' FROM limits"),
    ("padded-duplicates", "limits", "name", "count(*) = 2 AND max(name) = 'daily ' FROM limits"),
    ("orphans", "posts", "feed_id", "count(*) = 8 FROM pragma_foreign_key_check"),
    ("lost-foreign-key", "posts", "feed_id", "count(*) = 0 FROM pragma_foreign_key_list('posts')"),
    ("deleted-parents", "posts", "feed_id", "count(*) = 4 FROM pragma_foreign_key_check"),
    ("low-values", "posts", "score", "max(score) < -1000 FROM posts"),
    ("high-values", "posts", "score", "min(score) > 1000 FROM posts"),
    ("unknown-values", "posts", "origin", "max(origin) = '???' FROM posts"),
    ("probed-values", "posts", "status", "min(status) = 'lost' FROM posts"),
    ("garbled-times", "posts", "seen_at", "count(seen_at) = 8 AND count(datetime(seen_at)) = 0 FROM posts"),
    ("lost-check", "limits", "most", f"{DDL('limits')} NOT LIKE '%CHECK%'"),
    ("loosened-check", "limits", "most", f"{DDL('limits')} LIKE '%CHECK (most > 0 OR %'"),
    ("text-in-number", "posts", "score", "typeof(min(score)) = 'text' FROM posts"),
    ("flipped-sign", "posts", "score", "max(score) = -1.25 FROM posts"),
    ("wrong-scale", "posts", "score", "min(score) = 125 FROM posts"),
    ("swapped-columns", "posts", "seen_at", "sum(seen_at < written_at) = 8 FROM posts"),
    ("truncated-values", "posts", "title", "max(title) = 'Café' FROM posts"),
    ("mojibake", "posts", "title", "min(title) = 'CafÃ© number 1' FROM posts"),
    ("respelled-choices", "posts", "origin", "max(origin) = 'WEB' FROM posts"),
    ("wrong-json-shape", "posts", "extra", "json_type(extra) = 'array' FROM posts"),
    ("stale-times", "posts", "synced", "max(synced) < unixepoch('now', '-9 years') FROM posts"),
    (
        "stale-groups",
        "posts",
        "seen_at",
        "count(DISTINCT feed_id) = 1 FROM posts WHERE seen_at > date('now', '-9 days')",
    ),
    ("stale-content", "posts", "written_at", "max(written_at) < date('now', '-9 days') FROM posts"),
    (
        "stale-today",
        "posts",
        "seen_at",
        "max(datetime(seen_at)) < datetime('now', '-1 hour') AND max(seen_at) LIKE '%T00:00:00' FROM posts",
    ),
    ("vanished-group", "posts", "origin", "count(*) = 4 AND count(DISTINCT origin) = 1 FROM posts"),
    ("empty-runs", "loads", "rows_written", "rows_written = 0 FROM loads"),
    ("future-times", "posts", "synced", "min(synced) > unixepoch('now', '+300 days') FROM posts"),
    ("wrong-epoch-unit", "posts", "synced", "max(synced) / min(synced) BETWEEN 999 AND 1000 FROM posts"),
    ("wrong-time-format", "posts", "seen_at", "sum(seen_at LIKE '%T%') = 7 FROM posts"),
    (
        "stuck-jobs",
        "posts",
        "status",
        "count(*) FROM posts WHERE status = 'running' AND seen_at < date('now', '-1 day')",
    ),
    ("misplaced-values", "posts", "score", "count(DISTINCT score) = 2 FROM posts"),
    ("copied-column", "trips", "goal", "min(goal = start) FROM trips"),
    ("constant-values", "posts", "origin", "count(DISTINCT origin) = 1 FROM posts"),
    ("recased-values", "posts", "origin", "min(origin IN ('WEB', 'MAIL')) FROM posts"),
    ("floated-ids", "loads", "trace", "trace % 2 = 0 FROM loads"),
    ("frozen-figures", "posts", "", "count(DISTINCT score) = 1 FROM posts"),
    ("no-numbers", "posts", "score", "min(score > 1e308) FROM posts"),
    ("missing-figures", "posts", "", "count(score) = 0 FROM posts"),
    ("rounded-figures", "posts", "", "min(score = round(score)) FROM posts"),
    ("emptied-index", "posts_fts", "", f"{INDEXED} = 0 AND count(*) = 8 FROM posts"),
    ("drifted-totals", "feeds", "posts", "sum(posts) = 10 FROM feeds"),
    ("missing-entries", "posts_fts", "", f"{INDEXED} = 1 AND count(*) = 8 FROM posts"),
    ("unsynced-rows", "posts_fts", "", f"{INDEXED} = 8 AND count(*) = 16 FROM posts"),
    (
        "orphaned-entries",
        "post_vectors",
        "",
        "count(*) = 7 FROM post_vectors WHERE rowid NOT IN (SELECT id FROM posts)",
    ),
    ("emptied-with-source", "post_vectors", "", "count(*) + (SELECT count(*) FROM posts) = 0 FROM post_vectors"),
    ("stale-entries", "posts_fts", "", "count(*) = 8 FROM posts_fts('number') WHERE title NOT LIKE '%number%'"),
]


@pytest.mark.parametrize(("name", "table", "part", "tell"), CASES, ids=[case[0] for case in CASES])
def test_the_operator_does_what_it_says(name, table, part, tell):
    with closing(connect(DATABASE)) as db:
        survey = survey_of(db, HINTS)
        fault = OPERATORS[name].variants(survey.site(table))[part][0]
        assert not db.execute(f"SELECT {tell}").fetchall()[0][0]
        db.execute(render(survey.schema, [Step.of(fault, survey.named_extents(fault)[0])])).fetchall()
        assert db.execute(f"SELECT {tell}").fetchall()[0][0]


def test_every_operator_for_sqlite_has_a_case():
    ours = {name for name, operator in OPERATORS.items() if operator.dialect in (None, "sqlite")}
    assert {case[0] for case in CASES} == ours - {"lost-formula"}


def test_no_fault_holds_a_value_of_the_rows():
    with closing(connect(DATABASE)) as db:
        survey = survey_of(db, HINTS)
    faults = [
        fault
        for table in survey.schema.tables
        for operator in OPERATORS.values()
        for variants in operator.variants(survey.site(table.name)).values()
        for fault in variants
    ]
    sql = "\n".join(
        statement
        for fault in faults
        for extent in survey.named_extents(fault)
        for statement in Step(fault, extent).statements
    )
    assert len(faults) > 200
    assert [value for value in ("birds", "daily", "number", "mail", "1.25") if value in sql] == []


def test_a_generated_column_can_turn_plain():
    with closing(connect("CREATE TABLE t (a INTEGER, b INTEGER AS (a + 1) STORED); INSERT INTO t VALUES (1)")) as db:
        survey = survey_of(db)
        (fault,) = OPERATORS["lost-formula"].faults(survey.site("t"))
        db.execute(render(survey.schema, [Step.of(fault)]) + "UPDATE t SET a = 5;").fetchall()
        assert db.execute("SELECT a, b FROM t").fetchall() == [(5, 2)]
