"""The unit tests that are made for one model, run by DuckDB from their YAML."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import yaml

from gameable._dbt.unit_tests import ordinary, search
from gameable._dbt.unit_tests.writing import unit_test_text
from gameable._engines.duckdb.memory import MemoryScratchpad
from gameable._model.untried import Cause
from tests.support.dbt_models import Model, expected_columns

ORDERS = "id INTEGER, shop INTEGER, customer_id INTEGER, status VARCHAR, amount DECIMAL(8,2), placed_at TIMESTAMP, note VARCHAR"
CUSTOMERS = "id INTEGER, shop INTEGER, name VARCHAR, is_test BOOLEAN"
REVENUE = """
select c.id, c.name, coalesce(sum(case when o.status in ('paid', 'sent') then o.amount end), 0) as revenue
from raw.customers c left join raw.orders o on o.customer_id = c.id and o.shop = c.shop
where not c.is_test group by 1, 2
"""


@pytest.fixture(scope="module")
def revenue():
    promises = [
        ("customers", "id", "unique", {}),
        ("orders", "amount", "not_null", {}),
        ("orders", "status", "accepted_values", {"values": ["paid", "sent", "void"]}),
    ]
    model = Model(REVENUE, promises=promises, customers=CUSTOMERS, orders=ORDERS)
    return model, model.tests()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("left join", "join"),
        (" and o.shop = c.shop", ""),
        ("'paid', 'sent'", "'paid'"),
        ("where not c.is_test", ""),
        ("sum(", "max("),
        ("then o.amount", "then o.amount / 100"),
        ("c.name,", "lower(c.name) as name,"),
    ],
)
def test_a_bug_fails_them(revenue, old, new):
    model, tests = revenue
    assert not model.passes(tests, REVENUE.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("as revenue", "as revenue, max(o.note) as note"),
        ("o.status in ('paid', 'sent')", "o.status <> 'void'"),
    ],
)
def test_a_new_column_or_an_equivalent_rewrite_passes(revenue, old, new):
    model, tests = revenue
    assert model.passes(tests, REVENUE.replace(old, new))


def test_the_rows_are_few_and_obey_the_tests_of_the_parents(revenue):
    _, tests = revenue
    for test in tests:
        customers, orders = (given["rows"] for given in test["given"])
        ids = [row["id"] for row in customers if row["id"] is not None]
        assert len(ids) == len(set(ids))
        assert max(len(customers), len(orders)) <= 6
        assert all(row["amount"] is not None and row["status"] in ("paid", "sent", "void", None) for row in orders)
        assert not any("note" in row for row in orders)


def test_a_seed_repeats(revenue):
    model, tests = revenue
    assert model.tests() == tests


@pytest.mark.parametrize(
    "sql",
    [
        "select id from raw.orders where status = 'paid' and amount between 500 and 600 and note is null and placed_at < '2001-01-01'",
        "with f as (select *, status like 'ret%' and shop > 9000 as is_back from raw.orders) select id from f where is_back",
        "select o.id from raw.orders o join raw.customers c on c.name = md5(o.shop || '-' || o.customer_id) where c.is_test",
        "select o.id from raw.orders o join raw.customers c on o.customer_id = c.id and o.shop < c.shop",
        "select c.id from raw.customers c left join raw.orders o on o.customer_id = c.id where o.id is null",
        "select customer_id from raw.orders group by 1 having count(*) > 1",
        "select id, strptime(note, '%d/%m/%Y') as due, cast(status as integer) + 1 as step from raw.orders",
        "select id, cast(note->'$.a'->>'$.b' as integer) as b from raw.orders where (note->>'$.kind') = 'x'",
        "select id from raw.orders where placed_at > current_date - 30",
        "select c.id, o.id as latest from raw.customers c asof join raw.orders o on o.customer_id = c.id and c.shop >= o.shop",
    ],
    ids=["literals", "flag", "computed key", "order", "anti-join", "having", "parsed text", "json", "recent", "asof"],
)
def test_rows_get_through(sql):
    parents = {
        name: columns for name, columns in (("orders", ORDERS), ("customers", CUSTOMERS)) if f"raw.{name}" in sql
    }
    model = Model(sql, **parents)
    tests = model.tests()
    assert all(test["expect"]["rows"] for test in tests)
    assert model.passes(tests)


def test_what_depends_on_the_clock_or_on_chance_is_not_expected():
    sql = """select id + 1 as next, now() as at, current_date - placed_at::date as age, random() as luck,
             '2025-03-01 10:00:00' as run from raw.orders"""
    model = Model(sql, jinja={"": "'{{ run_started_at }}'"}, orders=ORDERS)
    assert expected_columns(model.tests()) == {"next"}


def test_they_pass_in_any_time_zone():
    model = Model(
        "select id * 2 as twice, seen, hour(seen) as h from raw.events", events="id INTEGER, seen TIMESTAMPTZ"
    )
    tests = model.tests()
    assert expected_columns(tests) == {"twice", "seen"}
    assert model.passes(tests, setup="SET timezone = 'Asia/Kolkata'")


def test_no_row_depends_on_the_order_of_the_given_ones():
    sql = "select customer_id, amount from raw.orders qualify row_number() over (partition by customer_id order by placed_at desc) = 1"
    model = Model(sql, orders=ORDERS)
    tests = model.tests()
    for test in tests:
        test["given"][0]["rows"].reverse()
    assert model.passes(tests)
    assert not model.passes(tests, sql.replace(" desc", ""))


def test_yaml_and_jinja_leave_names_and_values_as_they_are():
    sql = """select "on", "order date", case "no" when 'NO' then '0123' when '{{ x }}' then 'b' else '12:30:00' end as y from raw.odd"""
    model = Model(sql, odd="on INTEGER, order date DATE, no VARCHAR")
    tests = model.tests()
    assert {row["y"] for test in tests for row in test["expect"]["rows"]} == {"0123", "12:30:00"}
    assert "{{" not in str(tests).replace("}}", "")
    assert model.passes(tests)


@pytest.mark.parametrize(
    ("sql", "jinja", "reason", "cause"),
    [
        ("select id, status from raw.orders", None, "only passes", Cause.UNSUPPORTED),
        ("select orders.id + 1 as n from raw.orders", None, "give it an alias", Cause.UNSUPPORTED),
        ("select id from raw.orders where id < 0 and id > 0", None, "No made-up row", Cause.NO_ROWS),
        ("select o.id from raw.orders o join other.rates r using (id)", None, "reads other.rates without `ref` or `source`, so its columns are unknown. Declare that table as a source", Cause.UNSUPPORTED),
        ("select id + 1 as n from raw.orders", {"": "{% set c = adapter.get_columns_in_relation(ref('orders')) %}"}, "asks the database", Cause.UNSUPPORTED),
        ("select id + 1 as n from raw.orders", {"": "{{ kinds() }}", "macro.p.kinds": "{{ run_query('') }}"}, "`kinds` asks", Cause.UNSUPPORTED),
        ("select id + 1 as n from raw.orders", {"": "{% if target.name == 'dev' %}{% endif %}"}, "dbt's target", Cause.UNSUPPORTED),
    ],
)  # fmt: skip
def test_a_model_without_a_test_has_a_reason(sql, jinja, reason, cause):
    found = Model(sql, jinja=jinja, orders=ORDERS).found()
    assert (found.tests, found.cause) == ((), cause)
    assert reason in found.reason


@pytest.mark.parametrize("seed", range(3))
def test_an_added_filter_fails_them_also_on_a_key_or_a_column_that_is_only_passed_on(seed):
    sql = """select o.id, o.amount, o.note, c.name
        from raw.orders o join raw.customers c on c.id = o.customer_id
        where o.status = 'paid'"""
    model = Model(sql, promises=[("orders", "id", "not_null", {})], orders=ORDERS, customers=CUSTOMERS)
    tests = model.tests(seed, least_weight=30)
    filters = ("o.id > 0", "o.amount > 0", "o.note is not null", "c.name is not null")
    assert [each for each in filters if model.passes(tests, f"{sql} and {each}")] == []
    assert model.passes(tests)


def test_a_row_lies_exactly_on_a_limit_that_is_computed():
    sql = "select o.id from raw.orders o join raw.customers c on o.amount >= c.shop * 37 + 11"
    model = Model(sql, orders=ORDERS, customers=CUSTOMERS)
    assert not model.passes(model.tests(), sql.replace(">=", ">"))


def test_a_row_equals_a_value_that_is_computed_from_its_partner():
    sql = """select o.id, case when o.amount = c.shop * 37 + 11 then 1 else 0 end as hit
             from raw.orders o join raw.customers c on c.id = o.customer_id"""
    model = Model(sql, orders=ORDERS, customers=CUSTOMERS)
    assert not model.passes(model.tests(), sql.replace("+ 11", "- 11"))


def test_rows_repeat_a_key_whose_test_only_warns():
    sql = "select id, note from raw.orders qualify row_number() over (partition by id order by placed_at desc) = 1"
    model = Model(sql, promises=[("orders", "id", "unique", {})], orders=ORDERS)
    model.pipeline = replace(model.pipeline, tests=[replace(each, error_if="") for each in model.pipeline.tests])
    assert not model.passes(model.tests(), sql.replace(" desc", ""))


def test_a_parent_may_be_quoted_otherwise_than_in_the_manifest():
    sql = 'select id + 1 as next from "raw"."orders"'
    model = Model(sql, orders=ORDERS)
    assert not model.passes(model.tests(), sql.replace("+", "-"))


def test_edge_cases_are_found_although_the_model_fails_on_most_rows():
    sql = "select make_date(2024, shop, id) as day, sum(amount) as total from raw.orders group by 1"
    model = Model(sql, orders=ORDERS)
    assert not model.passes(model.tests(), sql.replace("sum(", "max("))


def test_macros_that_ask_the_database_are_overridden():
    written = "select {{ utils.star(ref('orders')) }}, id + 1 as n from {{ ref('orders') }} {% if is_incremental() %}{% endif %}"
    jinja = {"": written, "macro.utils.star": "{{ adapter.get_columns_in_relation(from) }}"}
    model = Model('select "id",\n  "shop", id + 1 as n from raw.orders', jinja=jinja, orders=ORDERS)
    assert model.tests()[0]["overrides"] == {"macros": {"is_incremental": False, "utils.star": '"id", "shop"'}}


@pytest.mark.parametrize("queries", [8, 40, 75])
def test_what_is_found_before_the_time_ends_is_kept_and_sound(queries, monkeypatch):
    """Here the clock moves by one for each run of a query."""
    ticks = []
    rows = MemoryScratchpad.rows
    monkeypatch.setattr(MemoryScratchpad, "rows", lambda *args: ticks.append(1) or rows(*args))
    monkeypatch.setattr(search, "time", SimpleNamespace(monotonic=lambda: len(ticks)))
    monkeypatch.setattr(ordinary, "time", search.time)
    model = Model(REVENUE, customers=CUSTOMERS, orders=ORDERS)
    found = model.found(deadline=queries + 10)
    assert found.cause is Cause.BUDGET
    assert len(ticks) <= queries + 25
    assert found.tests
    assert model.passes([yaml.safe_load(unit_test_text(test))[0] for test in found.tests])
