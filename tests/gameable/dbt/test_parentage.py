"""Which parent's rows a model keeps, and which its number column adds up."""

from types import SimpleNamespace as Stub

import pytest

from gameable._dbt.parentage import Parentage
from hypothesis_ddl.dialects.base import dialect_named

TABLES = {"members": ("id", "credit"), "fees": ("member_id", "amount", "paid")}
JOINED = "from raw.members m left join {} f on f.member_id = m.id"


def parentage(sql):
    nodes = {name: Stub(id=name, schema="raw", alias=name) for name in TABLES}
    built = {
        name: Stub(columns=[Stub(name=column, type="INTEGER") for column in columns])
        for name, columns in TABLES.items()
    }
    pipeline = Stub(nodes=nodes, dialect="duckdb", schema_of=lambda node: node.schema, local=str)
    study = Stub(dialect=dialect_named("duckdb"), pipeline=pipeline, built=built)
    return Parentage(study, Stub(parents=list(TABLES)), sql)


@pytest.mark.parametrize(
    ("sql", "wanted"),
    [
        ("select member_id, sum(amount) as n from raw.fees where paid group by 1", ("fees", "amount", "paid")),
        (f"select m.id, m.credit as n {JOINED.format('raw.fees')}", ("members", "credit", "")),
        # Tomorrow a fee may have no member.
        (f"select m.id, sum(f.amount) as n {JOINED.format('raw.fees')} group by 1", None),
        (f"select m.id, sum(f.amount * m.credit) as n {JOINED.format('raw.fees')} group by 1", None),
    ],
)
def test_a_sum_is_traced_to_the_one_parent_whose_rows_it_adds_up(sql, wanted):
    found = parentage(sql).measure("n")
    assert (found and (found.rows.parent.alias, found.addend, found.rows.only)) == wanted


@pytest.mark.parametrize(
    ("rest", "keeps"),
    [
        ("left join raw.fees f on f.member_id = m.id", True),
        ("join raw.fees f on f.member_id = m.id", False),
        ("left join raw.fees f on f.member_id = m.id where f.paid", False),
    ],
)
def test_rows_are_not_taken_to_be_kept_across_a_join_that_filters(rest, keeps):
    assert bool(parentage(f"select m.id from raw.members m {rest}").rows()) is keeps
