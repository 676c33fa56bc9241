"""The faults in a model: their stored names, their place in its file, and its incremental run."""

from pathlib import Path

import pytest

from gameable._dbt.building import FaultOutcome
from gameable._dbt.faults import model_faults
from gameable._dbt.findings import as_result
from gameable._dbt.incremental import Unreadable, branch_of, with_full_sql
from gameable._dbt.pipeline import DbtNode, NodeKind, Pipeline

SQL = """with __dbt__cte__paid as (select id from p where ok)
select o.k, coalesce(sum(o.cents / 100), 0) as euros, count(distinct o.who) as people -- it's a comment
from "db"."main"."orders" o left outer join __dbt__cte__paid using (id)
where o.state <> 'void' and (o.a or o.b) group by 1"""
CHANGES = {
    "lost-coalesce euros": ("coalesce(sum(o.cents / 100), 0)", "sum(o.cents / 100)"),
    "wrong-aggregate euros": ("sum(", "max("),
    "changed-unit euros": ("o.cents / 100", "o.cents"),
    "lost-distinct people": ("distinct ", ""),
    "fan-out orders": (
        '"db"."main"."orders"',
        '(select * from "db"."main"."orders" union all select * from "db"."main"."orders")',
    ),
    "fan-out paid": (
        "join __dbt__cte__paid",
        "join (select * from __dbt__cte__paid union all select * from __dbt__cte__paid) as __dbt__cte__paid",
    ),
    "inner-join paid": ("left outer join", "join"),
    "lost-filter state": ("o.state <> 'void' and ", ""),
    "lost-filter a b": (" and (o.a or o.b)", ""),
}


def pipeline(sql, written="", dialect="duckdb", **config):
    fields = {"sql": sql, "written": written, "jinja": {"": written}, "definition": {"config": config}}
    node = DbtNode("m", "m", NodeKind.TABLE, Path("m.sql"), "main", "m", '"db"."main"."m"', incremental=True, **fields)
    return Pipeline(Path(), dialect, {"m": node}, [], variables={"days": "3"})


def faults_in(project, branch=None):
    return model_faults(project, project.nodes["m"], {}, branch)


@pytest.mark.parametrize("dialect", ["duckdb", "postgresql"])
def test_each_name_that_the_first_release_stored_still_means_its_one_place(dialect):
    faults = faults_in(pipeline(SQL, dialect=dialect))
    for name, change in CHANGES.items():
        (sql,) = (fault.sql for fault in faults if name in (fault.name, fault.former_name))
        assert sql == SQL.replace(*change)
    assert len({fault.id for fault in faults}) == len(faults)
    assert all("(select id from p where ok)" in fault.sql for fault in faults)


WRITTEN = """{{ config(materialized='incremental') }}
select day, {{ euros('cents') }} as euros
    from {{ ref('sales') }}
{% if is_incremental() %}
  {# Late rows. #}
  where day >= (select max(day) - {{ var('days') }} from {{ this }})
{% else %}
  where day > 0
{% endif %}
group by 1"""
FULL = 'select day, sum(cents / 100) as euros\n from "db"."main"."sales"\n where day > 0\ngroup by 1'
INCREMENTAL = FULL.replace("day > 0", 'day >= (select max(day) - 3 from "db"."main"."m")')


def test_either_text_of_an_incremental_model_gives_the_other():
    project = pipeline(FULL, WRITTEN)
    assert branch_of(project, project.nodes["m"]).sql.split() == INCREMENTAL.split()
    assert with_full_sql(pipeline(INCREMENTAL, WRITTEN)).nodes["m"].sql.split() == FULL.split()
    assert with_full_sql(project) == project


@pytest.mark.parametrize(
    ("written", "config"),
    [
        (WRITTEN.replace("var('days')", "lookback()"), {}),
        (WRITTEN.replace("if is_incremental()", "if is_incremental() and var('quick')"), {}),
        (WRITTEN, {"incremental_strategy": "microbatch"}),
    ],
)
def test_an_incremental_run_that_needs_dbt_is_not_guessed_at(written, config):
    project = pipeline(FULL, written, **config)
    with pytest.raises(Unreadable):
        branch_of(project, project.nodes["m"])


@pytest.mark.parametrize(
    ("kind", "line", "diff"),
    [
        ("lost-filter", 8, "- where day > 0\n+ where true"),
        (
            "incremental lost-filter",
            6,
            "- where day >= (select max(day) - {{ var('days') }} from {{ this }})\n+ where true",
        ),
        ("fan-out", 3, "+ from (select * from {{ ref('sales') }} union all select * from {{ ref('sales') }})"),
        ("changed-unit", 2, "+ select day, sum(cents) as euros"),  # It is in the macro.
    ],
)
def test_a_fault_is_shown_as_a_diff_at_its_line_of_the_file(kind, line, diff):
    project = pipeline(FULL, WRITTEN)
    node = project.nodes["m"]
    (fault,) = (each for each in faults_in(project, branch_of(project, node)) if each.kind == kind)
    result = as_result(project, node, fault, FaultOutcome())
    assert result.location.line == line
    assert diff in result.diff
