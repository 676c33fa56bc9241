from pathlib import Path

import pytest

from gameable._dbt.faults import model_faults
from gameable._dbt.pipeline import DbtNode, NodeKind
from hypothesis_ddl.dialects.base import dialect_named

SQL = """with __dbt__cte__paid as (select id from p where ok)
select o.k, coalesce(sum(o.cents / 100), 0) as euros, count(distinct o.who) as people -- it's a comment
from "db"."main"."orders" o left outer join __dbt__cte__paid using (id)
where o.state <> 'void' and (o.a or o.b) group by 1"""
CHANGES = {
    "lost-coalesce euros": ("coalesce(sum(o.cents / 100), 0)", "(sum(o.cents / 100))"),
    "wrong-aggregate euros": ("sum(", "max("),
    "changed-unit euros": ("o.cents / 100", "o.cents"),
    "lost-distinct people": ("distinct", ""),
    "fan-out orders": (
        '"db"."main"."orders"',
        '(select * from "db"."main"."orders" union all select * from "db"."main"."orders")',
    ),
    "fan-out paid": (
        "join __dbt__cte__paid",
        "join (select * from __dbt__cte__paid union all select * from __dbt__cte__paid) as __dbt__cte__paid",
    ),
    "inner-join paid": ("left outer join", "join"),
    "lost-filter state": ("o.state <> 'void'", "true"),
    "lost-filter a b": ("(o.a or o.b)", "(true)"),
}


@pytest.mark.parametrize("dialect", ["duckdb", "postgresql"])
def test_each_fault_changes_its_one_place_and_none_is_in_an_inlined_model(dialect):
    node = DbtNode("model.m", "m", NodeKind.TABLE, Path("m.sql"), written=SQL)
    faults = {fault.name: fault.sql for fault in model_faults(node, SQL, "", dialect_named(dialect))}
    assert faults == {name: SQL.replace(*change) for name, change in CHANGES.items()}
