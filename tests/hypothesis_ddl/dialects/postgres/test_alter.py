"""Each change is made on a real server, and a query shows that it did what it says."""

import pytest

from gameable._engines.base import Mutant, Query, Rows
from hypothesis_ddl.dialects.postgres.alter import alter
from hypothesis_ddl.dialects.postgres.parse import parse
from hypothesis_ddl.schema import changes as c
from hypothesis_ddl.schema.model import ConstraintKind, Vector
from tests.support.postgres import RICH_SCHEMA, sandbox_of, server

RICH = parse(RICH_SCHEMA)
CUSTOMERS, ORDERS = RICH.tables[:2]
(KEY,), (STATUS, POSITIVE) = ORDERS.foreign_keys, ORDERS.checks
PRIMARY, ID_REQUIRED = (
    ORDERS.constraints_of(ConstraintKind.PRIMARY_KEY)[0],
    ORDERS.constraints_of(ConstraintKind.NOT_NULL)[0],
)
PARTIAL = RICH.indexes[0].name
TOUCH = "UPDATE orders SET amount = 9;"


def column(table, name, fact):
    return f"SELECT {fact} FROM information_schema.columns WHERE (table_name, column_name) = ('{table}', '{name}')"


def constraint(name):
    return f"SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = '{name}'"


def index(name, pattern):
    return f"SELECT pg_get_indexdef('{name}'::regclass) LIKE '{pattern}'"


FOREIGN = "FOREIGN KEY (customer_id) REFERENCES customers(id)"
CASES = [
    ([c.Decoy(ORDERS)], "", "SELECT count(decoy) FROM orders", 0),
    ([c.Decoy(RICH.views[2])], "", "SELECT count(decoy) FROM totals", 0),
    ([c.DropColumn("orders", "note")], "", f"SELECT to_regclass('{PARTIAL}')", None),
    ([c.RenameColumn("customers", "E-mail", "Select")], "", 'SELECT count("Select") FROM customers', 2),
    ([c.Retype("customers", "joined", "timestamp")], "", column("first_joined", "since", "udt_name"), "timestamp"),
    (
        [c.Retype("customers", "E-mail", "varchar(1)")],
        "",
        column("customers", "E-mail", "(character_maximum_length, collation_name)"),
        "(1,C)",
    ),
    ([c.Retype("orders", "status", "text")], TOUCH, "SELECT count(*) FROM audit.log", 4),
    ([c.DropTrait("customers", "mood", c.Trait.DEFAULT)], "", column("customers", "mood", "column_default"), None),
    (
        [c.DropTrait("customers", "E-mail", c.Trait.COLLATION)],
        "",
        column("customers", "E-mail", "collation_name"),
        None,
    ),
    ([c.DropTrait("customers", "id", c.Trait.AUTOINCREMENT)], "", column("customers", "id", "is_identity"), "NO"),
    ([c.DropTrait("orders", "id", c.Trait.AUTOINCREMENT)], "", column("orders", "id", "column_default"), None),
    (
        [c.DropConstraint("orders", PRIMARY), c.DropConstraint("orders", ID_REQUIRED)],
        "UPDATE orders SET id = NULL",
        "SELECT count(id) FROM orders",
        0,
    ),
    (
        [c.LoosenCheck("orders", STATUS, "status = ''")],
        "UPDATE orders SET status = ''",
        "SELECT max(status) FROM orders",
        "",
    ),
    ([c.DropActions("orders", KEY)], "", constraint(KEY.name), f"{FOREIGN} DEFERRABLE INITIALLY DEFERRED"),
    (
        [c.InvalidateConstraint("orders", KEY)],
        "",
        constraint(KEY.name),
        f"{FOREIGN} ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED NOT VALID",
    ),
    ([c.WeakenIndex(PARTIAL, c.IndexPart.UNIQUE)], "", index(PARTIAL, "CREATE INDEX%lower(note)) WHERE%"), 1),
    ([c.WeakenIndex(PARTIAL, c.IndexPart.WHERE)], "", index(PARTIAL, "CREATE UNIQUE%lower(note))"), 1),
    ([c.WeakenIndex("events_by_kind", c.IndexPart.LAST_TERM)], "", index("events_2025_kind_idx", "%(kind)"), 1),
    ([c.EmptyTrigger("orders", "keep")], TOUCH, "SELECT count(*) FROM audit.log, pg_trigger WHERE tgname = 'keep'", 2),
    ([c.DisableTrigger("orders", "keep")], TOUCH, "SELECT count(*) FROM audit.log", 2),
    ([c.RewindSequence("customers", "id")], "", "SELECT last_value FROM customers_id_seq", 1),
    (
        [c.DetachPartition("events_2025")],
        "",
        "SELECT (SELECT count(*) FROM events) || '/' || count(*) FROM events_2025",
        "0/1",
    ),
    ([c.DisableRowSecurity("customers")], "", "SELECT relrowsecurity FROM pg_class WHERE relname = 'customers'", 0),
]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with sandbox_of(tmp_path_factory.mktemp("project"), RICH_SCHEMA) as sandbox:
        yield sandbox


@pytest.mark.parametrize(
    ("changes", "then", "query", "value"), CASES, ids=[type(case[0][0]).__name__ for case in CASES]
)
def test_a_change_does_what_it_says(sandbox, changes, then, query, value):
    statements = alter(RICH, changes)
    assert all(statement.endswith(";") for statement in statements)
    assert sandbox.attempt("\n".join((*statements, then)), [Query(query)]) == Mutant([Rows([(value,)])])


def every_change(schema):
    for target in (*schema.tables, *schema.indexes, *schema.triggers, *schema.views):
        yield from (c.Drop(target), c.Decoy(target))
    yield from (c.WeakenIndex(index.name, part) for index in schema.indexes for part in c.IndexPart)
    yield from (kind(t.table, t.name) for t in schema.triggers for kind in (c.EmptyTrigger, c.DisableTrigger))
    for table in schema.tables:
        yield from (kind(table.name) for kind in (c.DropStrict, c.DetachPartition, c.DisableRowSecurity))
        for name in (column.name for column in table.columns):
            yield from (
                c.DropColumn(table.name, name),
                c.RenameColumn(table.name, name, "other"),
                c.RewindSequence(table.name, name),
            )
            yield from (c.DropTrait(table.name, name, trait) for trait in c.Trait)
        for rule in table.constraints:
            yield from (kind(table.name, rule) for kind in (c.DropConstraint, c.DropActions, c.InvalidateConstraint))
            yield c.LoosenCheck(table.name, rule, "TRUE")


def test_every_applicable_change_runs_and_changes_something(sandbox):
    schema, outcomes = sandbox.schema(), {}
    for change in every_change(schema):
        try:
            sql = "\n".join(alter(schema, [change]))
        except c.Inapplicable:
            continue
        outcomes[sql] = sandbox.attempt(sql, [], watch=True)
    assert len(outcomes) > 70
    assert {sql: outcome for sql, outcome in outcomes.items() if outcome != Mutant([], changed=True)} == {}


@pytest.mark.parametrize(
    "changes",
    [
        [c.Retype("orders", "note", "VARCHAR")],
        [c.Retype("orders", "id", "int4")],
        [c.Retype("orders", "customer_id", "text")],
        [c.DropConstraint("orders", ID_REQUIRED)],
        [c.InvalidateConstraint("orders", POSITIVE)],
        [c.DropColumn("events", "day")],
        [c.Drop(CUSTOMERS), c.DropConstraint("orders", KEY)],
        [c.RenameColumn("orders", "note", "n"), c.WeakenIndex(PARTIAL, c.IndexPart.WHERE)],
    ],
)
def test_an_impossible_or_equivalent_change_is_inapplicable(changes):
    with pytest.raises(c.Inapplicable):
        alter(RICH, changes)


def test_reshaped_vectors_keep_their_rows(tmp_path):
    server().need_pgvector()
    ddl = """
        CREATE EXTENSION vector;
        CREATE TABLE chunks (id int PRIMARY KEY, e vector(3), q bit(3), indexed vector(2));
        CREATE INDEX near ON chunks USING hnsw (indexed vector_l2_ops) WITH (m = 4);
        INSERT INTO chunks VALUES (1, '[1,-2,3]', B'101', '[1,2]'), (2, NULL, NULL, NULL);
    """
    cases = [
        ("e", Vector("float", 2), "[1,-2]"),
        ("e", Vector("half", 4), "[1,-2,3,0]"),
        ("e", Vector("bit", 3), "101"),
        ("q", Vector("bit", 2), "10"),
        ("q", Vector("float", 3), "[1,0,1]"),
        ("indexed", Vector("float", 3), "[1,2,0]"),
    ]
    with sandbox_of(tmp_path, ddl) as sandbox:
        schema = sandbox.schema()
        assert [(index.method, index.columns) for index in schema.indexes] == [("hnsw", ("indexed",))]
        for name, vector, value in cases:
            sql = "\n".join(alter(schema, [c.Reshape("chunks", name, vector)]))
            assert sandbox.attempt(sql, [Query(f"SELECT {name} FROM chunks ORDER BY id")]) == Mutant(
                [Rows([(value,), (None,)])]
            )
