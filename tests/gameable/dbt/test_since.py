"""Which models `--since` tries when a macro, a generic test or a fixture has changed."""

import shutil

import pytest

from tests.support.dbt import small_project
from tests.support.needs import need

pytestmark = pytest.mark.xdist_group("dbt")

ORDERS = "from {{ source('raw', 'orders') }}"
PROPERTIES = """
models:
  - {name: generic, data_tests: [filled]}
  - {name: built_in, columns: [{name: id, data_tests: [not_null]}]}
unit_tests:
  - name: one
    model: fixed
    given: [{input: "source('raw', 'orders')", rows: [{id: 1}]}]
    expect: {format: csv, fixture: one}
"""
FILES = {
    ".gitignore": "target\nlogs\n*.duckdb\n.user.yml\n",
    "dbt_project.yml": "name: shop\nprofile: shop\n",
    "macros/helpers.sql": """
{% macro least_rows() %}{{ one() }}{% endmacro %}
{% macro one() %}1{% endmacro %}
{% macro lowest() %}0{% endmacro %}
{% macro apply(function) %}{{ function() }}{% endmacro %}
{% macro passed() %}{{ rate() }}{% endmacro %}
{% macro rate() %}2{% endmacro %}
{% macro scaled() %}{{ apply(passed) }}{% endmacro %}
{% macro unused() %}3{% endmacro %}
{% macro schema_name() %}main{% endmacro %}
{% macro generate_schema_name(name, node) %}{{ schema_name() }}{% endmacro %}""",
    "macros/not_null.sql": "{% test not_null(model, column_name) %}select 1 from {{ model }} limit 0{% endtest %}",
    "tests/generic/filled.sql": """{% test filled(model) %}
select 1 from (select count(*) as n from {{ model }}) where n < {{ least_rows() }}
{% endtest %}""",
    "tests/positive.sql": "select 1 from {{ ref('singular') }} where id < {{ lowest() }}",
    "tests/fixtures/one.csv": "id\n1\n",
    "models/properties.yml": PROPERTIES,
    "models/calling.sql": "select id * {{ scaled() }} as id " + ORDERS,
    **{f"models/{name}.sql": f"select id {ORDERS}" for name in ("generic", "built_in", "singular", "fixed")},
}
EVERYTHING = {"raw.orders", "calling", "generic", "built_in", "singular", "fixed"}


@pytest.fixture(scope="module")
def committed(tmp_path_factory):
    git = need(shutil.which("git"), "git is missing")
    project = small_project(tmp_path_factory.mktemp("shop"), FILES, "SELECT i AS id FROM range(50) t(i)")
    settings = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for command in (("init", "--initial-branch=main"), ("add", "--all"), ("commit", "--message=Everything")):
        assert project.spawn(git, *settings, *command).exit == 0
    return project


@pytest.mark.parametrize(
    ("file", "old", "new", "names"),
    [
        ("tests/generic/filled.sql", "where n", "where false and n", {"generic"}),
        ("macros/helpers.sql", "%}1", "%}0", {"generic"}),
        ("macros/helpers.sql", "lowest() %}0", "lowest() %}-1", {"singular"}),
        ("macros/helpers.sql", "%}2", "%}4", {"calling"}),
        ("macros/not_null.sql", FILES["macros/not_null.sql"], "", {"built_in"}),
        ("tests/fixtures/one.csv", "1", "01", {"fixed"}),
        ("macros/helpers.sql", "%}main", "%}{{ 'main' }}", EVERYTHING),
        ("macros/helpers.sql", "%}3", "%}4", set()),
    ],
    ids=[
        "a generic test",
        "a macro two calls below a generic test",
        "a singular test's macro",
        "a macro below one that is passed as a value",
        "a removed replacement of dbt's test",
        "a fixture",
        "a macro below one that dbt calls by itself",
        "a macro that nothing calls",
    ],
)
def test_an_edit_counts_for_the_models_that_it_reaches(committed, tmp_path, file, old, new, names):
    project = committed.copy(tmp_path)
    project.edit(file, old, new)
    assert project.dbt("compile").exit == 0
    changed = project.json("verify", "--since", "main").report["since"]["changed"]
    assert {each.split()[1] for each in changed} == names
