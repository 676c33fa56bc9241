"""What a unit test for a warehouse leaves out, because DuckDB may give something else."""

import pytest

from tests.support.dbt_models import Model, expected_columns

PARENTS = {
    "snowflake": "id NUMBER, n NUMBER, name TEXT, seen TIMESTAMP_NTZ, day DATE, doc VARIANT",
    "bigquery": "id INT64, n INT64, name STRING, seen DATETIME, day DATE, price NUMERIC",
    "redshift": "id integer, n integer, name varchar(20), seen timestamp, day date",
    "databricks": "id int, n int, name string, seen timestamp_ntz, day date, price decimal(8,2)",
    "postgres": "id integer, n integer, name text, seen timestamp, day date, price numeric",
}


def made_for(dialect, expression, type):
    key = PARENTS[dialect].split(", ")[0]
    sql = f"select id + 1 as id, {expression} as x from raw.t"
    return Model(sql, dialect=dialect, result=f"{key}, x {type}", t=PARENTS[dialect]).tests()


@pytest.mark.parametrize(
    ("dialect", "expression", "type"),
    [
        ("snowflake", "id / n", "NUMBER"),
        ("snowflake", "doc:a::string", "TEXT"),
        ("snowflake", "md5(cast(seen as text))", "TEXT"),
        ("snowflake", "date_trunc('week', day)", "DATE"),
        ("snowflake", "dayofweek(day)", "NUMBER"),
        ("bigquery", "datetime_diff(seen, datetime '2020-01-01 23:00:00', day)", "INT64"),
        ("redshift", "7 / n * n", "integer"),
        ("databricks", "cast(price as int)", "int"),
        ("postgres", "price * 2", "numeric"),
        ("postgres", "avg(n) over ()", "numeric"),
    ],
)
def test_it_is_left_out(dialect, expression, type):
    assert expected_columns(made_for(dialect, expression, type)) == {"id"}


@pytest.mark.parametrize(
    ("dialect", "expression", "type", "value"),
    [
        ("snowflake", "iff(n > 1, upper(name), 'none')", "TEXT", "NAME 1"),
        ("snowflake", "datediff(day, '2024-01-01'::date, seen)", "NUMBER", 15),
        ("snowflake", "length(trim(n))", "NUMBER", 1),
        ("bigquery", "date_trunc(day, month)", "DATE", "2024-01-01"),
        ("bigquery", "price * 2", "NUMERIC", 10.5),
        ("postgres", "cast(price * 2 as numeric(8, 2))", "numeric(8,2)", 10.5),
    ],
)
def test_it_is_expected(dialect, expression, type, value):
    assert value in [row["x"] for test in made_for(dialect, expression, type) for row in test["expect"]["rows"]]


def test_no_row_makes_a_warehouse_divide_by_zero():
    tests = made_for("snowflake", "case when id / n > 1 then 'more' else 'less' end", "TEXT")
    assert all(row["n"] != 0 for test in tests for row in test["given"][0]["rows"])


def test_a_filter_that_may_differ_rules_out_a_test():
    model = Model("select id from raw.t where dayofweek(day) < 6", dialect="snowflake", t=PARENTS["snowflake"])
    assert "Its rows depend on `DAY_OF_WEEK`" in model.found().reason
