"""`mutations` and `rows` in anyone's own test."""

from contextlib import closing, suppress

import apsw
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

import hypothesis_ddl
from hypothesis_ddl import mutations, parse_schema, rows
from tests.support.schemas import connect, databases, statements

DDL = "CREATE TABLE parts (id INTEGER PRIMARY KEY, code TEXT NOT NULL UNIQUE, qty INTEGER CHECK (qty > 0))"
FILLED = f"{DDL}; INSERT INTO parts VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3)"
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def test_the_public_names_are_these():
    assert dir(hypothesis_ddl) == ["Mutation", "Schema", "mutations", "parse_schema", "rows"]


@SEEDED
@given(mutations(DDL))
def test_a_constraint_never_stands_in_a_mutations_way(mutation):
    with closing(connect(FILLED)) as db:
        db.execute(mutation.apply).fetchall()
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_it_shrinks_to_the_plainest_fault():
    def loses_a_code(mutation):
        with closing(connect(FILLED)) as db:
            db.execute(mutation.apply)
            return db.execute("SELECT count(*) FROM parts WHERE code = ''").fetchall() != [(0,)]

    found = find(mutations(DDL, aspects=["presence"]), loses_a_code, settings=settings(SEEDED, max_examples=500))
    assert (found.operators, found.description) == (("blank-values",), "the values of parts.code are ''")
    assert found.apply.endswith("\nUPDATE parts SET code = '';")


@settings(SEEDED, max_examples=40, phases=[Phase.generate])
@given(databases(), st.data())
def test_a_mutation_applies_unless_the_rows_refuse_it(script, data):
    """It is made from the DDL alone, so a row may break a constraint. It must never name what is not there."""
    with closing(connect(script)) as db:
        before = statements(db)
        strategy = mutations(parse_schema(";\n".join(before)), max_steps=2)
        for _ in range(5):
            db.execute("BEGIN")
            with suppress(apsw.ConstraintError, apsw.MismatchError):
                db.execute(data.draw(strategy).apply).fetchall()
            if db.in_transaction:
                db.execute("ROLLBACK")
            assert statements(db) == before


@SEEDED
@given(rows(DDL))
def test_a_drawn_row_inserts(row):
    with closing(connect(DDL)) as db:
        db.execute("INSERT INTO parts VALUES (:id, :code, :qty)", row)
        assert db.changes() == 1


def test_a_statement_that_cannot_be_modelled_is_named_and_can_be_dropped():
    with pytest.warns(UserWarning, match="odd"):
        schema = parse_schema("CREATE TABLE odd AS SELECT 1 AS x")
    assert find(mutations(schema), bool, settings=SEEDED).apply == "DROP TABLE odd;"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mutations(DDL, aspects=["size"]), "'size' is no aspect"),
        (lambda: mutations(DDL, tables=["bolts"]), "no table 'bolts'. Use: parts"),
        (lambda: mutations(DDL, max_steps=0), "at least 1"),
        (lambda: mutations(""), "No fault applies"),
        (lambda: rows(f"{DDL}; CREATE TABLE bins (a)"), "Name one of the tables: parts, bins"),
    ],
)
def test_a_wrong_argument_names_its_cure(call, message):
    with pytest.raises(InvalidArgument, match=message):
        call()
