import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hypothesis_ddl.dialects.postgres.parse import parse
from hypothesis_ddl.dialects.postgres.scripts import read_script, split, tokenize
from hypothesis_ddl.schema.model import Family, Vector, Write
from tests.support.postgres import RICH_SCHEMA, sandbox_of

RICH = parse(RICH_SCHEMA)


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT ';', \";\", E'\\';', $$;$$, $a$ $$; $a$, a$b$c",
        "SELECT /* ; /* ; */ ; */ 1 -- ;\n + 1",
        "SELECT '\\'",
        "CREATE RULE r AS ON INSERT TO t DO (SELECT 1; SELECT 2)",
        "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; SELECT 2; END",
    ],
)
def test_only_a_real_semicolon_ends_a_statement(statement):
    assert [found.text for found in split(f"{statement};; SELECT 2")] == [statement, "SELECT 2"]


def test_copied_rows_are_never_read_as_sql():
    script = "\\restrict it's\nSELECT 'stdin;';\nCOPY t FROM stdin;\nit's; $$\n\\N\n\\.\nSELECT 2;"
    assert [(step.line, step.statement.text, list(step.data or ())) for step in read_script(script)] == [
        (1, "\\restrict it's", []),
        (2, "SELECT 'stdin;'", []),
        (3, "COPY t FROM stdin", ["it's; $$\n", "\\N\n"]),
        (7, "SELECT 2", []),
    ]


def test_columns_are_modelled():
    assert RICH.warnings == ()
    assert [(c.ref, c.family, c.choices) for c in RICH.table("customers").columns] == [
        ("id", Family.INTEGER, ()),
        ('"E-mail"', Family.TEXT, ()),
        ("mood", Family.TEXT, ("sad", "it's ok")),
        ("tags", Family.OTHER, ()),
        ("profile", Family.JSON, ()),
        ('"like"', Family.INTEGER, (-1, 1)),
        ("joined", Family.TIMESTAMP, ()),
    ]
    assert (RICH.table("customers").column("id").identity, RICH.table("orders").column("id").sequence) == (
        "ALWAYS",
        "orders_id_seq",
    )
    assert (RICH.table("orders").column("amount").family, RICH.table("orders").column("doubled").generated) == (
        Family.REAL,
        True,
    )


def test_tables_indexes_triggers_and_views_are_modelled():
    assert [(t.name, t.row_key, t.partition_of, t.row_security) for t in RICH.tables] == [
        ("customers", ("id",), None, True),
        ("orders", ("id",), None, False),
        ("audit.log", ("ctid",), None, False),
        ("events", ("tableoid", "ctid"), None, False),
        ("events_2025", ("ctid",), "events", False),
    ]
    assert [(i.name, i.method, i.columns, i.where) for i in RICH.indexes[:2]] == [
        ("orders_customer_id_lower_idx", "btree", ("customer_id", "note"), "status = 'open'"),
        ("by_tags", "gin", ("tags",), None),
    ]
    (keep,) = RICH.triggers
    assert (keep.events, keep.watched, keep.columns) == (
        ("INSERT", "UPDATE"),
        ("status", "amount"),
        ("id", "status", "amount"),
    )
    assert (keep.writes, keep.raises) == ((Write("INSERT", "audit.log", ("order_id", "what")),), True)
    assert [(v.sources, v.materialized) for v in RICH.views] == [
        (("customers",), False),
        (("joined",), False),
        (("orders",), True),
    ]
    assert [check.valid for check in RICH.table("orders").checks] == [True, False]


def test_bits_are_a_vector_only_beside_a_real_one():
    schema = parse(["CREATE TABLE a (e ext.halfvec(3), q bit(3), any_width vector)", "CREATE TABLE b (flags bit(3))"])
    assert [c.vector for table in schema.tables for c in table.columns] == [
        Vector("half", 3),
        Vector("bit", 3),
        None,
        None,
    ]


def test_what_is_not_modelled_is_a_warning():
    schema = parse("CREATE TABLE a AS SELECT 1; CREATE POLICY p ON a USING (true); CREATE TABLE b (x int)")
    assert ([table.name for table in schema.tables], [other.name for other in schema.opaque]) == (["b"], ["a"])
    assert ["CREATE TABLE a" in schema.warnings[0], "CREATE POLICY p" in schema.warnings[1]] == [True, True]


def outline(schema):
    """All but the text, which the server spells in its own way."""
    return (
        [(t.name, t.ref, t.row_key, t.partition_by, t.partition_of, t.row_security) for t in schema.tables],
        [
            (c.ref, c.family, c.collation, c.generated, c.serial, c.identity, c.sequence, c.choices, c.enum)
            for table in schema.tables
            for c in table.columns
        ],
        {
            (table.name, k.kind, k.name, k.columns, k.parent, k.parent_columns, k.actions, k.valid, k.options)
            for table in schema.tables
            for k in table.constraints
        },
        [(i.name, i.table, i.columns, len(i.terms), i.unique, bool(i.where), i.method) for i in schema.indexes],
        [(t.name, t.table, t.events, t.watched, t.columns, t.writes, t.raises, t.enabled) for t in schema.triggers],
        [(v.name, v.materialized, v.sources) for v in schema.views],
    )


def test_the_text_and_the_catalogues_give_one_model(tmp_path):
    long = "long_" * 12
    ddl = f"""{RICH_SCHEMA}
        CREATE TABLE {long} ({long} serial UNIQUE, "a.b" int CHECK ("a.b" > 0)
            CHECK ("a.b" < {long}) CHECK ("a.b" < 9));
        CREATE TABLE "audit.log" (key text DEFAULT CASE WHEN true THEN NULL END NOT NULL, exclude int, gone int);
        ALTER TABLE "audit.log" DROP gone, ADD PRIMARY KEY (key), ALTER exclude SET NOT NULL;
        ALTER TABLE orders DISABLE TRIGGER keep;
    """
    with sandbox_of(tmp_path, ddl) as sandbox:
        assert outline(sandbox.schema()) == outline(parse(ddl))


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.sampled_from(list(tokenize(RICH_SCHEMA))), st.sampled_from(["", "(", ")", ",", ";", "'", "1"]))
def test_damaged_ddl_never_raises(token, replacement):
    assert parse(RICH_SCHEMA[: token.start] + replacement + RICH_SCHEMA[token.end :]).dialect == "postgresql"


@pytest.mark.parametrize("ddl", ["CREATE TABLE t (a b.)", "CREATE TABLE t (a)", "CREATE DOMAIN d AS 1"])
def test_a_broken_type_is_a_warning(ddl):
    assert len(parse(ddl).warnings) == 1
