"""What `harden` writes where a unit test of the model's own clauses would not do, with dbt as the judge."""

import pytest

from tests.support.dbt import DbtProject, dbt_program

pytestmark = pytest.mark.xdist_group("dbt")

CALENDAR = """select day, extract(dow from day) in (0, 6) as is_weekend, 'it''s ' || dayname(day) as greeting
from (select cast(generate_series as date) as day from generate_series({start}, {start} + 400, interval '1 day'))"""
FILES = {
    "dbt_project.yml": "name: shop\nprofile: shop\n",
    "profiles.yml": "shop: {target: a, outputs: {a: {type: duckdb, path: library.duckdb}}}\n",
    "models/sources.yml": "sources: [{name: raw, tables: [{name: sales}]}]\n",
    "models/calendar.sql": CALENDAR.format(start="date '2024-01-01'"),
    "models/next_days.sql": CALENDAR.format(start="current_date"),
    "models/chosen_days.sql": CALENDAR.format(start="date '{{ var('start', '2024-01-01') }}'"),
    "models/notes.sql": "select id, amount, note as remark from {{ source('raw', 'sales') }}",
    "macros/asking.sql": """
{% macro values_of(table, column) %}
{{ return(run_query('select distinct ' ~ column ~ ' from ' ~ table ~ ' order by 1').columns[0].values() if execute else []) }}
{% endmacro %}
{% macro _listed(columns) %}{{ columns | map(attribute='name') | join(', ') }}, 1 + 1 as two{% endmacro %}""",
    "models/pivoted.sql": """{% set shops = values_of(source('raw', 'sales'), 'shop % 2') %}
select {% for shop in shops %}sum(case when shop = {{ shop }} then amount end) as shop_{{ shop }}, {% endfor %} day
from {{ source('raw', 'sales') }} group by day""",
    "models/staged.sql": """select {{ _listed(adapter.get_columns_in_relation(source('raw', 'sales'))) }}, amount * 2 as twice
from {{ source('raw', 'sales') }}""",
    "models/shops.sql": "select shop, count(*) as sales, max(amount) as most from {{ source('raw', 'sales') }} group by 1",
}
SALES = "SELECT i AS id, i % 10 AS shop, i % 7 * 3 AS amount, DATE '2020-01-01' + CAST(i AS int) AS day, NULL::int AS note FROM range(900) t(i)"


@pytest.fixture(scope="module")
def hardened(tmp_path_factory):
    dbt_program()
    project = DbtProject(tmp_path_factory.mktemp("shop"))
    for name, text in FILES.items():
        project.write(name, text)
    project.load(f"CREATE SCHEMA raw; CREATE TABLE raw.sales AS {SALES}")
    project.build()
    project.json("harden", "--write", "--budget", "10m")
    return project


def test_they_pass_on_a_target_that_has_fewer_rows_and_other_types(hardened, tmp_path):
    project = hardened.copy(tmp_path)
    project.load("DELETE FROM raw.sales WHERE id < 600; ALTER TABLE raw.sales ALTER shop TYPE smallint")
    run = project.dbt("build")
    assert run.exit == 0, run.out


def test_they_catch_a_new_filter_and_bugs_in_models_that_have_no_parent_or_ask_the_database(hardened, tmp_path):
    project = hardened.copy(tmp_path)
    project.edit("models/calendar.sql", "(dow", "(isodow")
    project.edit("models/shops.sql", "group by", "where amount > 0 group by")
    project.edit("models/pivoted.sql", "sum(", "max(")
    project.edit("models/staged.sql", "* 2", "* 3")
    failures = [line for line in project.dbt("build").out.splitlines() if "Failure in" in line]
    assert any("calendar_includes_rows" in line for line in failures)
    for model in ("shops", "pivoted", "staged"):
        assert any(f"unit_test {model}_" in line for line in failures)


def test_no_unit_test_is_said_to_catch_a_fault_in_a_macro_that_it_overrides(hardened):
    assert "staged-two" not in (hardened.root / "suites/mutations/dbt.yaml").read_text("utf-8")


def test_no_data_test_rests_on_a_column_without_values(hardened):
    assert "notes_remark_" not in (hardened.root / "models/schema.yml").read_text("utf-8")


def test_no_rows_are_expected_of_a_model_that_depends_on_the_clock_or_a_variable(hardened):
    assert (hardened.root / "models/schema.yml").read_text("utf-8").count("- includes_rows:") == 1
