import apsw
import pytest

from hypothesis_ddl.dialects.sqlite.alter import alter
from hypothesis_ddl.dialects.sqlite.parse import parse
from hypothesis_ddl.schema.changes import (
    Decoy,
    DisableRowSecurity,
    Drop,
    DropActions,
    DropColumn,
    DropConstraint,
    DropStrict,
    DropTrait,
    EmptyTrigger,
    Inapplicable,
    IndexPart,
    LoosenCheck,
    RenameColumn,
    Reshape,
    Retype,
    Trait,
    WeakenIndex,
)
from hypothesis_ddl.schema.model import Vector
from tests.support.schemas import connect, statements


def cases(table):
    return pytest.mark.parametrize("case", table.values(), ids=table)


def rule(position, change=DropConstraint, *more):
    """A change to one of the constraints of t, which are only known once it is parsed."""
    return lambda schema: change("t", schema.table("t").constraints[position], *more)


def changed(script, *changes):
    db = connect(script)
    schema = parse(statements(db))
    sql = alter(schema, [change(schema) if callable(change) else change for change in changes])
    db.execute("\n".join(["BEGIN;", *sql, "COMMIT;"]))
    return db, sql


@cases(
    {
        "NOT NULL": ("(a INT CONSTRAINT n NOT NULL ON CONFLICT FAIL, b)", rule(0), "(a INT, b)"),
        "written twice": ("(a NOT NULL DEFAULT 1 NOT NULL)", rule(0), "(a DEFAULT 1)"),
        "after a comment": ("(a INT -- why\n NOT NULL, b)", rule(0), "(a INT -- why\n, b)"),
        "without spaces": ("(a INT CHECK(a)UNIQUE)", rule(0), "(a INT UNIQUE)"),
        "without commas": ("(a, UNIQUE (a) CHECK (a))", rule(0), "(a, CHECK (a))"),
        "a key takes AUTOINCREMENT": ("(a INTEGER PRIMARY KEY AUTOINCREMENT)", rule(0), "(a INTEGER)"),
        "a key takes WITHOUT ROWID": ("(a INT, PRIMARY KEY (a)) WITHOUT ROWID, STRICT", rule(0), "(a INT) STRICT"),
        "NOT NULL with its key": ("(a INTEGER NOT NULL PRIMARY KEY)", rule(0), rule(1), "(a INTEGER)"),
        "a stricter UNIQUE": ("(a PRIMARY KEY, UNIQUE (a COLLATE NOCASE))", rule(1), "(a PRIMARY KEY)"),
        "actions": ("(a REFERENCES p ON DELETE SET NULL NOT NULL)", rule(0, DropActions), "(a REFERENCES p NOT NULL)"),
        "a looser CHECK": (
            "(a CHECK (a > 0 -- c\n))",
            rule(0, LoosenCheck, "a < 0"),
            "(a CHECK (a > 0 OR a < 0 -- c\n))",
        ),
        "a default": ("(a DEFAULT (1 + 2) NOT NULL)", DropTrait("t", "a", Trait.DEFAULT), "(a NOT NULL)"),
        "a collation": ("(a TEXT COLLATE NOCASE)", DropTrait("t", "a", Trait.COLLATION), "(a TEXT)"),
        "AUTOINCREMENT": (
            "(a INTEGER, PRIMARY KEY (a AUTOINCREMENT))",
            DropTrait("t", "a", Trait.AUTOINCREMENT),
            "(a INTEGER, PRIMARY KEY (a))",
        ),
        "STRICT": ("(a INT) /* c */ STRICT", DropStrict("t"), "(a INT) /* c */"),
        "a type": (
            "(a DECIMAL(5, 2) UNIQUE, b)",
            Retype("t", "a", "TEXT"),
            Retype("t", "b", "INT"),
            "(a TEXT UNIQUE, b INT)",
        ),
        "a column and its rules": ("(a, b CHECK (b > a), c, UNIQUE (a, c))", DropColumn("t", "a"), "( b, c)"),
        "a last column after a comma in a comment": ("(a, /* x, y */ b)", DropColumn("t", "b"), "(a /* x, y */)"),
        "a column called rowid": ("(a, rowid)", DropColumn("t", "rowid"), "(a)"),
        "by its new name": ("(a INT)", RenameColumn("t", "a", "b"), Retype("t", "b", "TEXT"), "(b TEXT)"),
    }
)
def test_the_rest_of_the_text_is_kept(case):
    before, *changes, after = case
    db, _ = changed(f"CREATE TABLE t {before}", *changes)
    assert parse(statements(db)).table("t").sql == parse(f"CREATE TABLE t {after}").table("t").sql


INDEXED = "CREATE TABLE t (a, b); CREATE UNIQUE INDEX i ON t (a, b) WHERE b > 0"
GUARDED = "CREATE TABLE t (a); CREATE TRIGGER g BEFORE DELETE ON t BEGIN SELECT RAISE(ABORT, 'no'); END"


@cases(
    {
        "a plain column": (
            "CREATE TABLE t (a, [b c] NOT NULL)",
            DropColumn("t", "b c"),
            ['ALTER TABLE t DROP COLUMN "b c";'],
        ),
        "an indexed column": (INDEXED, DropColumn("t", "b"), ["DROP INDEX i;", "ALTER TABLE t DROP COLUMN b;"]),
        "a rename": (INDEXED, RenameColumn("t", "a", "z"), ["ALTER TABLE t RENAME COLUMN a TO z;"]),
        "an index": (
            INDEXED,
            *(WeakenIndex("i", part) for part in IndexPart),
            ["DROP INDEX i;", "CREATE INDEX i ON t (a);"],
        ),
        "a trigger": (
            GUARDED,
            EmptyTrigger("t", "g"),
            ["DROP TRIGGER g;", "CREATE TRIGGER g BEFORE DELETE ON t BEGIN SELECT 1; END;"],
        ),
        "a decoy": (GUARDED, lambda schema: Decoy(schema.tables[0]), ["DROP TABLE t;", "CREATE TABLE t (decoy);"]),
        "an opaque table": (
            "CREATE TABLE t (rowid, oid, _rowid_)",
            lambda schema: Drop(schema.opaque[0]),
            ["DROP TABLE t;"],
        ),
        "one rebuild, by a free name": (
            "CREATE TABLE t (a NOT NULL, b UNIQUE); CREATE TABLE OLD_T (a)",
            rule(0),
            rule(1),
            [
                "CREATE TABLE old2_t AS SELECT rowid, * FROM t;",
                "DROP TABLE t;",
                "CREATE TABLE t (a, b);",
                "INSERT INTO t (rowid, a, b) SELECT * FROM old2_t;",
                "DROP TABLE old2_t;",
            ],
        ),
    }
)
def test_the_sql_is_as_short_as_it_can_be(case):
    script, *changes, expected = case
    assert list(changed(script, *changes)[1]) == expected


@cases(
    {
        "NOT NULL on a rowid": ("(a INTEGER NOT NULL PRIMARY KEY)", rule(0)),
        "NOT NULL on a WITHOUT ROWID key": ("(a NOT NULL PRIMARY KEY) WITHOUT ROWID", rule(0)),
        "NOT NULL on a STRICT key": ("(a TEXT NOT NULL PRIMARY KEY) STRICT", rule(0)),
        "UNIQUE on the key": ("(a UNIQUE PRIMARY KEY)", rule(0)),
        "UNIQUE on more than the key": ("(a PRIMARY KEY, b, UNIQUE (a, b))", rule(1)),
        "UNIQUE that an index repeats": ("(a UNIQUE); CREATE UNIQUE INDEX i ON t (A)", rule(0)),
        "an index that UNIQUE repeats": (
            "(a UNIQUE); CREATE UNIQUE INDEX i ON t (a)",
            WeakenIndex("i", IndexPart.UNIQUE),
        ),
        "a CHECK with a twin": ("(a CHECK (a > 0), CONSTRAINT c CHECK (a > 0))", rule(0)),
        "the same affinity": ("(a VARCHAR(9))", Retype("t", "a", "TEXT")),
        "COLLATE BINARY": ("(a COLLATE binary)", DropTrait("t", "a", Trait.COLLATION)),
        "DEFAULT NULL": ("(a DEFAULT (null))", DropTrait("t", "a", Trait.DEFAULT)),
        "NO ACTION": ("(a REFERENCES p ON DELETE NO ACTION)", rule(0, DropActions)),
        "an idle trigger": ("(a); CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END", EmptyTrigger("t", "g")),
        "a rowid would be lost": ("(a INTEGER PRIMARY KEY)", Retype("t", "a", "TEXT")),
        "a rowid would be made": ("(a TEXT PRIMARY KEY)", Retype("t", "a", "INTEGER")),
        "ANY would convert its values": ("(a ANY) STRICT", DropStrict("t")),
        "the only column": ("(a, b AS (1))", DropColumn("t", "a")),
        "the source of a generated column": ("(a, b, c AS (a))", DropColumn("t", "a")),
        "a name that is taken": ("(a, b)", RenameColumn("t", "a", "B")),
        "a rename that a view does not follow": (
            "(a); CREATE VIEW v AS SELECT a FROM (SELECT a FROM t)",
            RenameColumn("t", "a", "b"),
        ),
        "a change for another engine": ("(a)", DisableRowSecurity("t")),
        "a column that is gone": ("(a, b)", DropColumn("t", "a"), Retype("t", "a", "TEXT")),
        "a table that is gone": ("(a, b)", lambda schema: Drop(schema.tables[0]), DropColumn("t", "a")),
    }
)
def test_an_impossible_or_idle_change_is_inapplicable(case):
    table, *changes = case
    with pytest.raises(Inapplicable):
        changed(f"CREATE TABLE t {table}", *changes)


@pytest.mark.parametrize(
    "other",
    [
        "CREATE VIEW v AS SELECT b FROM t",
        "CREATE VIEW v (x, y) AS SELECT * FROM t",
        "CREATE VIEW v AS SELECT 1 FROM t, gone",
        "CREATE VIEW v AS SELECT t.gone FROM t",
        "CREATE VIEW v AS SELECT 1 FROM gone(1, 2)",
        "CREATE TRIGGER g AFTER DELETE ON t BEGIN SELECT old.b; END",
        "CREATE TRIGGER g AFTER DELETE ON t BEGIN DELETE FROM gone; END",
        "CREATE TRIGGER g AFTER DELETE ON t BEGIN SELECT old.gone; END",
    ],
)
def test_a_column_goes_although_a_view_or_trigger_is_left_broken(other):
    db, _ = changed(
        f"CREATE TABLE t (a, b); INSERT INTO t (rowid, a, b) VALUES (7, 1, 2); {other}", DropColumn("t", "b")
    )
    assert (db.execute("SELECT rowid, * FROM t").fetchall(), other in statements(db)) == ([(7, 1)], True)


def test_rows_that_come_to_clash_are_refused_rather_than_lost():
    with pytest.raises(apsw.ConstraintError, match="UNIQUE constraint failed"):
        changed(
            "CREATE TABLE t (a TEXT UNIQUE ON CONFLICT IGNORE); INSERT INTO t VALUES ('1'), ('01')",
            Retype("t", "a", "INT"),
        )


VECTORS = """
    CREATE VIRTUAL TABLE t USING vec0(id TEXT PRIMARY KEY, f float[2], i int8[2], b bit[8], n integer);
    INSERT INTO t VALUES ('k', '[1, -1]', vec_int8('[5, -6]'), vec_bit(x'03'), 7)"""


@cases(
    {
        "narrower": (Reshape("t", "f", Vector("float", 1)), "vec_to_json(f)", "[1.000000]"),
        "wider": (Reshape("t", "i", Vector("int8", 3)), "vec_to_json(i)", "[5,-6,0]"),
        "more bits": (Reshape("t", "b", Vector("bit", 16)), "hex(b)", "0300"),
        "quantized": (Reshape("t", "f", Vector("bit", 8)), "hex(f)", "01"),
        "to floats": (Retype("t", "i", "float[2]"), "vec_to_json(i)", "[5.000000,-6.000000]"),
        "from bits": (Reshape("t", "b", Vector("int8", 3)), "vec_to_json(b)", "[1,1,0]"),
        "the companion lost": (
            DropColumn("t", "b"),
            "(SELECT group_concat(name) FROM pragma_table_info('t'))",
            "id,f,i,n",
        ),
        "renamed": (RenameColumn("t", "b", "c"), "hex(c)", "03"),
        "retyped": (Retype("t", "n", "TEXT"), "n", "7"),
    }
)
def test_vec0_carries_its_rows_over(case):
    change, seen, expected = case
    assert changed(VECTORS, change)[0].execute(f"SELECT id, {seen} FROM t").fetchall() == [("k", expected)]


def test_a_search_table_indexes_the_same_rows_as_before():
    db, _ = changed(
        """CREATE TABLE d (a, b); INSERT INTO d VALUES ('cat', 'x'), ('cat', 'y');
        CREATE VIRTUAL TABLE t USING fts5(a, b, content=d); INSERT INTO t (rowid, a, b) VALUES (2, 'cat', 'y')""",
        DropColumn("d", "b"),
        DropColumn("t", "b"),
    )
    assert db.execute("SELECT rowid, * FROM t('cat')").fetchall() == [(2, "cat")]
