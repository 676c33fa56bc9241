import pytest

from gameable._engines.base import Access
from tests.support.sqlite import cell, open_sandbox


def names(access):
    return " ".join(sorted(f"{table}.{column}".rstrip(".") for table, column in access.columns))


@pytest.mark.parametrize(
    ("query", "read"),
    [
        ("SELECT count(*) FROM DOCS", "docs"),
        ("SELECT max(rowid), min(Size) FROM docs", "docs.id docs.size"),
        ("SELECT title FROM big", "big.title docs.id docs.size docs.title"),
        ("SELECT count(*) FROM big", "big docs.id docs.size docs.title"),
        ("WITH x AS (SELECT tag FROM tags) SELECT * FROM x", "tags.tag"),
        ("SELECT count(*) FROM search_docsize", "search"),
        ("SELECT term FROM terms", "search"),
        ("SELECT rowid FROM search WHERE search MATCH 'doc'", "search"),
        ("SELECT embedding FROM vectors", "vectors.embedding"),
        ("SELECT id FROM vectors_rowids, vectors_vector_chunks00", "vectors"),
        ("SELECT size FROM docs JOIN pairs USING (id)", "docs.id docs.size pairs.id"),
        ("SELECT count(*) FROM docs NATURAL JOIN search", "docs.title search.title"),
        ("SELECT * FROM generate_series(1, 2), json_each('[]')", ""),
    ],
)
def test_reads_names_what_users_know(tmp_path, query, read):
    with open_sandbox(tmp_path) as sandbox:
        access = sandbox.reads(query)
    assert names(access) == read
    assert access == Access(access.columns)


@pytest.mark.parametrize(
    ("query", "kind"),
    [
        ("SELECT count(*) FROM sqlite_schema", "catalogue"),
        ("SELECT name FROM pragma_table_info('vectors')", "catalogue"),
        ("PRAGMA INDEX_LIST(docs)", "catalogue"),
        ("PRAGMA foreign_key_check", "audit"),
        ("SELECT count(*) FROM pragma_foreign_key_check", "audit"),
        ("PRAGMA quick_check", "unbreakable"),
        ("SELECT * FROM pragma_integrity_check", "unbreakable"),
        ("PRAGMA journal_mode", "unbreakable"),
        ("SELECT sqlite_version()", "unbreakable"),
    ],
)
def test_reads_tells_the_engine_s_own_reports_apart(sandbox, query, kind):
    assert sandbox.reads(query) == Access(**{kind: True})


@pytest.mark.parametrize(
    ("script", "written"),
    [
        ("DELETE FROM docs WHERE id IN (SELECT doc FROM tags)", "docs"),
        ("UPDATE docs SET title = NULL", "docs.title"),
        ("BEGIN; INSERT INTO notes VALUES ('a'); COMMIT; VACUUM", "notes"),
        ("DROP TABLE vectors; DROP VIEW big", "big vectors"),
        ("DROP INDEX docs_size", "docs"),
        ("DROP TRIGGER added", "docs"),
        ("ALTER TABLE pairs DROP COLUMN value", "pairs.value"),
        ("CREATE TABLE x(a); UPDATE pairs SET value = (SELECT a FROM x)", "pairs.value"),
        ("DELETE FROM gone", ""),
    ],
)
def test_writes_names_a_script_s_own_targets_and_changes_nothing(sandbox, script, written):
    assert names(sandbox.writes(script)) == written
    assert cell(sandbox, "SELECT count(*) FROM big, vectors, pairs WHERE value = 1") == 600


def test_the_schema_leaves_out_internal_and_shadow_tables(sandbox):
    schema = sandbox.schema()
    assert [table.name for table in schema.tables] == ["docs", "tags", "pairs", "search", "terms", "notes", "vectors"]
    assert not schema.warnings


def test_a_content_table_named_like_a_shadow_is_the_user_s(tmp_path):
    schema = "CREATE TABLE f_content(a); CREATE VIRTUAL TABLE f USING fts5(a, content=f_content)"
    with open_sandbox(tmp_path, schema) as sandbox:
        assert [table.name for table in sandbox.schema().tables] == ["f_content", "f"]


def test_a_table_that_the_parser_misreads_becomes_opaque(sandbox, monkeypatch):
    from hypothesis_ddl.dialects.sqlite import parse as parser

    parse = parser.parse
    monkeypatch.setattr(parser, "parse", lambda ddl: parse([sql.replace("KEY, value)", "KEY)") for sql in ddl]))
    schema = sandbox.schema()
    assert schema.table("pairs") is None
    assert [table.name for table in schema.opaque] == ["pairs"]
    assert "SQLite has (id, value)" in schema.warnings[0]
