import pytest

from hypothesis_ddl.dialects.sqlite.parse import parse
from hypothesis_ddl.schema.model import Constraint, ConstraintKind, Family, Storage, Vector, Write
from tests.support.schemas import connect, statements


def cases(table):
    return pytest.mark.parametrize(("given", "expected"), table.values(), ids=table)


def model(script):
    """Read from sqlite_master, so that each case is known to be valid SQLite."""
    schema = parse(statements(connect(script)))
    assert schema.warnings == ()
    return schema


@cases(
    {
        "several words": ("a UNSIGNED BIG INT", ("a", "UNSIGNED BIG INT", Family.INTEGER)),
        "text wins over blob": ("a BLOB SUB_TYPE TEXT", ("a", "BLOB SUB_TYPE TEXT", Family.TEXT)),
        "a size": ("a DECIMAL(10, 2) NOT NULL", ("a", "DECIMAL(10, 2)", Family.REAL)),
        "no type": ("a DEFAULT 1", ("a", "", Family.OTHER)),
        "a keyword as its name": ("like ANY", ("like", "ANY", Family.OTHER)),
        "a string as its name": ("'it''s' DATETIME", ("it's", "DATETIME", Family.TIMESTAMP)),
        "a quoted keyword": ('"check" BOOLEAN', ("check", "BOOLEAN", Family.BOOLEAN)),
        "backticks": ("`a``b` JSON", ("a`b", "JSON", Family.JSON)),
        "a space that is a letter to SQLite": ("a\u00a0b$ BLOB", ("a\u00a0b$", "BLOB", Family.BLOB)),
        "a carriage return in a comment": ("-- x\ry,\n a TEXT", ("a", "TEXT", Family.TEXT)),
    }
)
def test_a_column_has_its_name_and_type_as_declared(given, expected):
    (column,) = model(f"CREATE TABLE t ({given})").tables[0].columns
    assert (column.name, column.type, column.family) == expected


@pytest.mark.parametrize(
    "value", ["-1.5e-3", ".5", "1.", "0x1F", "1_000", "x'00'", "'a''b'", "(1 + (2))", "CURRENT_DATE", '"s"']
)
def test_a_default_is_kept_as_written(value):
    table = model(f"CREATE TABLE t (a DEFAULT {value} NOT NULL)").tables[0]
    assert (table.columns[0].default, table.constraints) == (value, (Constraint(ConstraintKind.NOT_NULL, ("a",)),))


@cases(
    {
        "a rowid alias": ("(a INTEGER PRIMARY KEY)", (("a",), True)),
        "an alias by a table constraint": ("(a INTEGER, PRIMARY KEY (A DESC))", (("a",), True)),
        "inline DESC is no alias": ("(a INTEGER PRIMARY KEY DESC)", (("rowid",), False)),
        "INT is no alias": ("(a INT PRIMARY KEY)", (("rowid",), False)),
        "a key that is never NULL": ("(a TEXT PRIMARY KEY NOT NULL)", (("a",), False)),
        "WITHOUT ROWID": ("(a INTEGER, [b c], PRIMARY KEY ([b c], a)) WITHOUT ROWID", (('"b c"', "a"), False)),
        "a hidden rowid": ("(RowId, a)", (("_rowid_",), False)),
    }
)
def test_the_row_key_tells_rows_apart(given, expected):
    table = model(f"CREATE TABLE t {given}").tables[0]
    assert (table.row_key, table.columns[0].serial) == expected


@cases(
    {
        "keywords": ("CASE WHEN a NOT LIKE 'x' THEN 1 END", ("a",)),
        "columns called like keywords": ("like LIKE end", ("like", "end")),
        "a function, a type and a collation": ("length(CAST(A AS text)) COLLATE nocase > t.end", ("a", "end")),
        "a string": ("'a' <> \"TEXT\"", ("text",)),
    }
)
def test_a_check_names_its_columns_and_no_others(given, expected):
    table = model(f"CREATE TABLE t (a, like, end, length, text, nocase, t, CHECK ({given}))").tables[0]
    assert table.constraints == (Constraint(ConstraintKind.CHECK, expected, expression=given),)


@cases(
    {
        "a list": ("like IN ('a', 'it''s')", ("a", "it's")),
        "numbers": ("(like) in (-1, 0, TRUE)", (-1, 0, 1)),
        "or NULL": ("like IS NULL OR like IN ('a')", ("a",)),
        "alternatives": ("like = 'a' OR like = \"b\"", ("a", "b")),
        "and more": ("length(like) > 0 AND like IN ('a')", ("a",)),
        "a way round": ("like IN ('a') OR length(like) > 3", ()),
        "not NULL as a way round": ("like IN ('a') OR like IS NOT NULL", ()),
        "forbidden values": ("like NOT IN ('a')", ()),
        "of a function": ("lower(like) IN ('a')", ()),
        "deep nesting": ("(" * 90 + "like = 1 OR 1" + ")" * 90, ()),
    }
)
def test_choices_are_the_only_values_allowed(given, expected):
    assert model(f"CREATE TABLE t (like CHECK ({given}))").tables[0].columns[0].choices == expected


def test_a_foreign_key_is_spelled_as_its_parent_and_gets_its_key():
    schema = model(
        "CREATE TABLE c (x, y, CONSTRAINT fk FOREIGN KEY (X, Y) REFERENCES PARENT on delete set null"
        " ON UPDATE NO ACTION NOT DEFERRABLE); CREATE TABLE Parent (A, B, PRIMARY KEY (b, a))"
    )
    assert schema.tables[0].constraints == (
        Constraint(ConstraintKind.FOREIGN_KEY, ("x", "y"), "fk", "", "Parent", ("B", "A"), ("ON DELETE SET NULL",)),
    )


def test_an_index_has_its_terms_columns_and_condition():
    (index,) = model(
        "CREATE TABLE T (A, b, c); CREATE UNIQUE INDEX i ON t (a DESC, substr(B, 1, 2)) WHERE c > 0"
    ).indexes
    assert (index.table, index.terms, index.columns) == ("T", ("a DESC", "substr(B, 1, 2)"), ("A", "b"))
    assert (index.unique, index.where) == (True, "c > 0")


def test_a_trigger_has_its_event_columns_and_writes():
    (trigger,) = model("""
        CREATE TABLE T (A, b, begin, d); CREATE TABLE Log (K PRIMARY KEY, n);
        CREATE TRIGGER x BEFORE UPDATE OF a ON t WHEN new.begin BEGIN
            REPLACE INTO log VALUES (old.B, ';');
            INSERT INTO log (k) VALUES (1) ON CONFLICT (k) DO UPDATE SET N = n + 1;
            UPDATE OR IGNORE log SET (k, n) = (1, CASE WHEN 1 THEN RAISE(IGNORE) END);
            DELETE FROM log;
        END""").triggers
    assert (trigger.table, trigger.events, trigger.watched) == ("T", ("UPDATE",), ("A",))
    assert (trigger.columns, trigger.raises) == (("A", "begin", "b"), True)
    assert trigger.writes == (
        Write("INSERT", "Log", ("K", "n")),
        Write("INSERT", "Log", ("K",)),
        Write("UPDATE", "Log", ("n",)),
        Write("UPDATE", "Log", ("K", "n")),
        Write("DELETE", "Log"),
    )


def test_vec0_has_every_kind_of_column_and_no_shadow_tables():
    (table,) = model(
        "CREATE VIRTUAL TABLE v USING vec0(id TEXT PRIMARY KEY, e FLOAT[4] distance_metric=cosine, q i8[2], b bit[8],"
        " shard integer partition key, label text, +raw blob, chunk_size=8)"
    ).tables
    assert (table.storage, table.row_key, table.primary_key) == (Storage.VECTOR, ("id",), ("id",))
    assert [(column.name, column.vector or column.family) for column in table.columns] == [
        ("id", Family.TEXT),
        ("e", Vector("float", 4)),
        ("q", Vector("int8", 2)),
        ("b", Vector("bit", 8)),
        ("shard", Family.INTEGER),
        ("label", Family.TEXT),
        ("raw", Family.BLOB),
    ]


@cases(
    {
        "its own text": ("", (None, "rowid")),
        "contentless": (", content=''", ("", "rowid")),
        "external content": (", tokenize='porter ascii', content=\"DOCS\", content_rowid=id", ("Docs", "Id")),
    }
)
def test_fts5_knows_where_its_text_is(given, expected):
    _, table = model(f"CREATE TABLE Docs (Id, a, b); CREATE VIRTUAL TABLE f USING FTS5(a, b UNINDEXED{given})").tables
    assert ([column.name for column in table.columns], (table.content, table.content_key)) == (["a", "b"], expected)


def test_only_real_shadow_tables_are_left_out():
    schema = model("""
        CREATE TABLE f_content (a); CREATE VIRTUAL TABLE f USING fts5(a, content=f_content); CREATE TABLE f_log (a);
        CREATE VIRTUAL TABLE r USING rtree(id, x, y); CREATE VIRTUAL TABLE g USING fts4(a); ANALYZE""")
    assert [table.name for table in schema.tables] == ["f_content", "f", "f_log", "r", "g"]
    assert schema.table("r").storage is Storage.VIRTUAL


@cases(
    {
        "other statements": (
            "PRAGMA x; BEGIN; CREATE TABLE t (a); REPLACE INTO t VALUES ('; CREATE'); COMMIT",
            {"t": "a"},
        ),
        "BOM, CRLF and lower case": ("\ufeffcreate table t (a,\r\n b);\r\n/* open", {"t": "ab"}),
        "a drop": ("CREATE TABLE t (a); CREATE INDEX i ON t (a); DROP TABLE T; CREATE TABLE t (b)", {"t": "b"}),
        "IF NOT EXISTS": ("CREATE TABLE main.t (a); CREATE TABLE IF NOT EXISTS T (b)", {"t": "a"}),
        "temporary": ("CREATE TABLE t (a); CREATE TEMP TABLE u (b); CREATE INDEX i ON u (b); DROP TABLE u", {"t": "a"}),
        "an added column": (
            "CREATE TABLE t (a, UNIQUE (a)); ALTER TABLE t ADD COLUMN b NOT NULL DEFAULT 1",
            {"t": "ab"},
        ),
        "a rebuild": ("CREATE TABLE t (a); CREATE TABLE n (b); DROP TABLE t; ALTER TABLE n RENAME TO t", {"t": "b"}),
        "a dump": (
            "INSERT INTO sqlite_schema VALUES ('table', 'f', 'f', 0, 'CREATE VIRTUAL TABLE f USING fts5(a)');"
            "CREATE TABLE IF NOT EXISTS 'f_data' (id)",
            {"f": "a"},
        ),
    }
)
def test_a_script_gives_what_stands_at_its_end(given, expected):
    schema = parse(given)
    assert {table.name: "".join(column.name for column in table.columns) for table in schema.tables} == expected
    assert (schema.indexes, schema.warnings) == ((), ())


@cases(
    {
        "from a query": ("CREATE TABLE x AS SELECT 1", "come from a query"),
        "an ALTER that is not followed": ("CREATE TABLE x (a, b); ALTER TABLE x DROP COLUMN b", "ALTER TABLE x DROP"),
        "an unknown option": ("CREATE TABLE x (a) ENGINE = InnoDB", "found 'ENGINE'"),
        "an open quote": ("CREATE TABLE x (a DEFAULT 'b)", "never closed"),
        "an index without its table": ("CREATE INDEX x ON gone (a)", "gone is not modelled"),
        "a trigger without END": (
            "CREATE TRIGGER x AFTER INSERT ON t BEGIN SELECT 1; CREATE VIEW v AS SELECT 1",
            "END",
        ),
        "rows that cannot be told apart": ("CREATE TABLE x (rowid, _rowid_, oid)", "tells its rows apart"),
    }
)
def test_what_cannot_be_modelled_is_opaque_and_named(given, expected):
    schema = parse(f"CREATE TABLE t (a); {given}")
    assert ([table.name for table in schema.tables], [each.name for each in schema.opaque]) == (["t"], ["x"])
    assert expected in schema.warnings[0]
