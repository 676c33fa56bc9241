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
    "models/shops.sql": "select shop, count(*) as sales, max(amount) as most from {{ source('raw', 'sales') }} group by 1",
}
SALES = "SELECT i AS id, i % 10 AS shop, i % 7 * 3 AS amount, DATE '2020-01-01' + CAST(i AS int) AS day FROM range(900) t(i)"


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


def test_they_pass_on_a_target_that_has_fewer_rows(hardened, tmp_path):
    project = hardened.copy(tmp_path)
    project.load("DELETE FROM raw.sales WHERE id < 600")
    run = project.dbt("build")
    assert run.exit == 0, run.out


def test_they_catch_a_bug_in_a_model_without_parents_and_a_new_filter(hardened, tmp_path):
    project = hardened.copy(tmp_path)
    project.edit("models/calendar.sql", "(dow", "(isodow")
    project.edit("models/shops.sql", "group by", "where amount > 0 group by")
    failures = [line for line in project.dbt("build").out.splitlines() if "Failure in" in line]
    assert any("calendar_includes_rows" in line for line in failures)
    assert any("unit_test shops_" in line for line in failures)


def test_no_rows_are_expected_of_a_model_that_depends_on_the_clock_or_a_variable(hardened):
    assert (hardened.root / "models/schema.yml").read_text("utf-8").count("- includes_rows:") == 1
