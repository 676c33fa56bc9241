"""Which parent's rows a model's number column adds up."""

from types import SimpleNamespace as Stub

import pytest

from gameable._dbt.parentage import Parentage
from hypothesis_ddl.dialects.base import dialect_named

TABLES = {"members": ("id", "credit"), "fees": ("member_id", "amount", "paid")}
JOINED = "from raw.members m left join {} f on f.member_id = m.id"


def measure(sql):
    nodes = {name: Stub(id=name, schema="raw", alias=name) for name in TABLES}
    built = {
        name: Stub(contents=Stub(columns=[Stub(name=column, type="INTEGER") for column in columns]))
        for name, columns in TABLES.items()
    }
    study = Stub(dialect=dialect_named("duckdb"), pipeline=Stub(nodes=nodes, dialect="duckdb"), built=built)
    found = Parentage(study, Stub(parents=list(TABLES), sql=sql)).measure("n")
    return found and (found.rows.parent.alias, found.addend, found.rows.only)


@pytest.mark.parametrize(
    ("sql", "wanted"),
    [
        ("select member_id, sum(amount) as n from raw.fees where paid group by 1", ("fees", "amount", "paid")),
        (f"select m.id, sum(f.amount) as n {JOINED.format('raw.fees')} group by 1", ("fees", "amount", "")),
        (
            f"select m.id, sum(amount) as n {JOINED.format('(select * from raw.fees where paid)')} group by 1",
            ("fees", "amount", "paid"),
        ),
        (f"select m.id, sum(f.amount) as n {JOINED.format('raw.fees')} where m.credit > 0 group by 1", None),
        (f"select m.id, sum(f.amount * m.credit) as n {JOINED.format('raw.fees')} group by 1", None),
        (f"select m.id, max(f.amount) as n {JOINED.format('raw.fees')} group by 1", None),
    ],
)
def test_a_sum_is_traced_to_the_one_parent_whose_rows_it_adds_up(sql, wanted):
    assert measure(sql) == wanted
