"""What `harden` writes passes in a run of dbt in which Jinja computes other values."""

import pytest
import yaml

from tests.support.dbt import small_project

pytestmark = pytest.mark.xdist_group("dbt")

ORDERS = "from {{ source('raw', 'orders') }}"
SELECT = f"select id, cents * 2 as twice {ORDERS}"
MODELS = {
    "by_day": SELECT + " where day >= '{{ modules.datetime.date.today() - modules.datetime.timedelta(days=7) }}'",
    "by_macro": SELECT + " where strftime(day, '%Y%m%d') >= {{ last_week() }}",
    "by_var": SELECT + " where cents > {{ var('least') }} and id > {{ var('first', 3) }}",
    "by_rendered_var": SELECT + " where cents > {{ var('rendered') }}",
    "by_env": "{% set least = env_var('SHOP_LEAST', '100') | int %}" + SELECT + " where cents > {{ least + 1 }}",
    "by_target": SELECT + " {{ sample() }}",
    "by_branch": SELECT + " {% if var('least') > 100 %} where id > 50 {% endif %}",
    "by_query": SELECT + " where id > {{ newest() }} - 100",
    "inlined": "{{ config(materialized='ephemeral') }} select * " + ORDERS + " where cents > {{ var('least') }}",
    "by_parent": "select id, cents * 2 as twice from {{ ref('inlined') }}",
    "growing": "{{ config(materialized='incremental') }}" + SELECT + " {{ only_new() }}",
    "stamped": """select id, cents * 2 as twice, cents * {{ env_var('SHOP_LEAST', '100') }} as scaled,
    '{{ run_started_at.strftime("%H%M%S") }}' as batch, 'on {{ target.name }}' as place,
    '{{ source('raw', 'orders') }}' as origin
    from {{ source('raw', 'orders') }} where id > 5""",
}
FILES = {
    "dbt_project.yml": """name: shop
profile: shop
vars: {least: 100, rendered: "{{ env_var('SHOP_LEAST', '100') }}"}
""",
    "profiles.yml": """shop:
  target: a
  outputs: {a: &a {type: duckdb, path: library.duckdb}, b: *a}
""",
    "macros/varying.sql": """
{% macro days_ago(days) %}{{ return(modules.datetime.date.today() - modules.datetime.timedelta(days=days)) }}{% endmacro %}
{% macro last_week() %}'{{ days_ago(7).strftime('%Y%m%d') }}'{% endmacro %}
{% macro sample() %}{% if target.name == 'b' %}where id > 50{% endif %}{% endmacro %}
{% macro only_new() %}{% if is_incremental() %}where id > (select max(id) from {{ this }}){% endif %}{% endmacro %}
{% macro newest() %}{{ run_query('select max(id) from raw.orders').columns[0].values()[0] if execute else 0 }}{% endmacro %}""",
    **{f"models/{name}.sql": text for name, text in MODELS.items()},
}
SOURCES = "SELECT i AS id, i * 37 % 500 AS cents, current_date - CAST(i % 20 AS int) AS day FROM range(300) t(i)"
# These two zones are never on the same date.
TODAY, TOMORROW = {"TZ": "Etc/GMT+12"}, {"TZ": "Etc/GMT-12"}


@pytest.fixture(scope="module")
def hardened(tmp_path_factory):
    project = small_project(tmp_path_factory.mktemp("shop"), FILES, SOURCES, TODAY)
    run = project.call("harden", *MODELS, "--write", "--budget", "10m")
    return project, run


@pytest.fixture(scope="module")
def written(hardened):
    project, _ = hardened
    return yaml.safe_load((project.root / "models/schema.yml").read_text("utf-8"))


def test_they_pass_on_another_day_and_target_with_other_vars_variables_and_rows(hardened, tmp_path):
    project = hardened[0].copy(tmp_path)
    project.env |= TOMORROW | {"SHOP_LEAST": "300"}
    project.load("INSERT INTO raw.orders VALUES (350, 1, current_date)")
    run = project.dbt("build", "--target", "b", "--vars", "{least: 300, first: 40}")
    assert run.exit == 0, run.out


def test_the_gate_trusts_their_sql_after_a_build_and_a_compile(hardened, tmp_path):
    project = hardened[0].copy(tmp_path)
    project.build()
    run = project.call("verify")
    assert run.exit == 0, run.out


def test_a_unit_test_sets_the_vars_and_the_kind_of_run(written):
    overrides = {test["model"]: test.get("overrides") for test in written["unit_tests"]}
    assert overrides["by_var"] == {"vars": {"first": 3, "least": 100}}
    assert overrides["by_branch"] == {"vars": {"least": 100}}
    assert overrides["growing"] == {"macros": {"is_incremental": False}}


def test_a_model_is_still_tested_in_all_but_the_columns_that_vary(written):
    tests = [test for test in written["unit_tests"] if test["model"] == "stamped"]
    assert {name for test in tests for name in test["expect"]["rows"][0]} == {"id", "twice"}
    assert "'only': 'id > 5'" in str(written["models"])


def test_a_model_whose_rows_vary_is_left_open_with_the_reason(hardened):
    _, run = hardened
    assert "Its rows depend on when and how dbt runs" in " ".join(run.out.split())
