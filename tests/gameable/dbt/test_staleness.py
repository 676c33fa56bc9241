"""`dbt compile` does not renew a unit test's SQL, and no run passes on SQL that dbt would no longer run."""

import pytest

from gameable._dbt.manifest import read_pipeline
from tests.support.dbt import dbt_program, small_project

pytestmark = pytest.mark.xdist_group("dbt")

ORDERS = "from {{ source('raw', 'orders') }}"
UNIT_TESTS = """
models: [{name: by_macro, columns: [{name: n, data_tests: [not_null]}]}]
unit_tests:
  - {name: macro, model: by_macro, given: &given [{input: "source('raw', 'orders')", rows: [{cents: 5}]}], expect: &ten {rows: [{n: 10}]}}
  - {name: var, model: by_var, given: *given, expect: *ten}
  - {name: env, model: by_env, given: *given, expect: *ten}
  - {name: fixture, model: by_env, given: *given, expect: {format: csv, fixture: ten}}
  - {name: stamped, model: stamped, given: *given, expect: *ten}
  - {name: overriding, model: mixed, overrides: {vars: {extra: 0}}, given: *given, expect: *ten}
  - {name: branching, model: branching, overrides: {vars: {extra: 0}}, given: *given, expect: *ten}
"""
FILES = {
    "dbt_project.yml": "name: shop\nprofile: shop\nvars: {rate: 2, extra: 7}\n",
    "macros/outer.sql": "{% macro doubled(column) %}{{ column }} * {{ two() }}{% endmacro %}",
    "macros/inner.sql": "{% macro two() %}2{% endmacro %}",
    "models/by_macro.sql": "select {{ doubled('cents') }} as n " + ORDERS,
    "models/by_var.sql": "select cents * {{ var('rate') }} as n " + ORDERS,
    "models/by_env.sql": "select cents * {{ env_var('SHOP_RATE', '2') }} as n " + ORDERS,
    "models/stamped.sql": "select {{ doubled('cents') }} as n, '{{ invocation_id }}' as run " + ORDERS,
    "models/mixed.sql": "select cents * {{ var('rate') }} + {{ var('extra') }} as n " + ORDERS,
    "models/branching.sql": "select cents {% if var('rate') == 2 %}* 2{% endif %} + {{ var('extra') }} as n " + ORDERS,
    "models/tests.yml": UNIT_TESTS,
    "tests/fixtures/ten.csv": "n\n10\n",
    "suites/mutations/dbt.yaml": "mutations: [{id: nulls, apply: UPDATE raw.orders SET cents = NULL, expect: fail}]",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return small_project(tmp_path_factory.mktemp("shop"), FILES, "SELECT i AS cents FROM range(50) t(i)")


@pytest.fixture
def project(built, tmp_path):
    return built.copy(tmp_path)


def stale(project):
    return {test.name for test in read_pipeline(project.root, "duckdb").tests if test.unit and not test.sql}


def test_a_copy_may_differ_by_its_overrides_and_its_run_but_a_branch_cannot_be_told(project):
    assert stale(project) == {"branching"}
    assert project.dbt("build").exit == 0
    assert stale(project) == set()
    assert project.call("verify").exit == 0


def test_after_a_macro_has_changed_no_run_passes_and_the_cure_shows_the_red_baseline(project):
    project.edit("macros/inner.sql", "%}2", "%}3")
    assert project.dbt("compile").exit == 0
    assert stale(project) == {"macro", "stamped", "branching"}
    # A data test catches the one mutation, so nothing but the unit tests stands in the way.
    for run in (project.call("verify"), project.call("fuzz", "by_macro", "--no-export", "--fail-on", "never")):
        assert (run.exit, "`dbt build`" in run.out) == (77, True), run.out
    assert project.dbt("build").exit == 1
    assert project.dbt("compile").exit == 0
    assert "1 red baseline" in project.call("verify").out


def test_a_var_a_variable_or_a_fixture_outdates_just_the_tests_that_dbt_now_fails(project):
    project.env = project.env | {"SHOP_RATE": "3"}
    project.write("tests/fixtures/ten.csv", "n\n11\n")
    assert project.dbt("compile", "--vars", "{rate: 3, extra: 8}").exit == 0
    outdated = stale(project)
    judged = project.spawn(dbt_program(), "test", "--vars", "{rate: 3, extra: 8}", env=project.env)
    failed = {line.split("unit_test ")[1].split()[0] for line in judged.out.splitlines() if "Failure in" in line}
    assert outdated == failed == {"var", "env", "fixture", "overriding", "branching"}


def test_an_edit_of_the_projects_vars_outdates_no_test_whose_sql_stays_the_same(project):
    project.edit("dbt_project.yml", "rate: 2", "rate: 3")
    project.write("tests/fixtures/other.csv", "n\n1\n")
    assert project.dbt("compile").exit == 0
    assert stale(project) & {"macro", "var", "env", "fixture"} == {"var"}


def test_an_edit_of_a_fixture_file_outdates_its_test(project):
    project.write("tests/fixtures/ten.csv", "n\n11\n")
    assert stale(project) == {"fixture", "branching"}
