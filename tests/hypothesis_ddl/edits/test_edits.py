"""Every edit does what its docstring shows, still parses, changes only its own span, and keeps its name."""

import doctest

import pytest
import sqlglot
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hypothesis_ddl.edits import edits_of
from hypothesis_ddl.edits.edit import KINDS
from hypothesis_ddl.edits.editor import show

DIALECTS = ["sqlite", "postgres", "duckdb", "snowflake", "bigquery", "databricks", "redshift"]
TYPES = {table: {"a": "int", "b": "int", "s": "text", "seen": "timestamp"} for table in "tu"}


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_the_example_in_its_docstring(kind):
    example = doctest.DocTestParser().get_doctest(kind.changes.__doc__, {"show": show}, kind.name, None, 0)
    assert f'show("{kind.name}"' in example.docstring
    assert doctest.DocTestRunner().run(example).failed == 0


def filled(templates, *parts):
    return st.builds(str.format, st.sampled_from(templates), *parts)


LEAVES = st.sampled_from(["t.a", "u.b", "t.s", "t.seen", "1", "-2", "0.50", "'it''s'", "NULL", "current_date"])
VALUES = st.recursive(
    LEAVES,
    lambda value: filled(
        [
            "{} + {}",
            "({} - {}) * 100",
            "{}/{}",
            "coalesce({}, {})",
            "round({}) /* a ) comment */ + abs({})",
            "CAST({} AS decimal(9, 2)) || lower({})",
            "CASE WHEN {} > 0 THEN true WHEN {} IS NULL THEN NULL ELSE false END",
            "sum({}) OVER (PARTITION BY {} ORDER BY t.a DESC, u.b ROWS 2 PRECEDING)",
            "(SELECT max({}) FROM u WHERE u.a <> {} LIMIT 1)",
            "extract(year FROM {}) - count(DISTINCT {})",
        ],
        value,
        value,
    ),
    max_leaves=3,
)
TESTS = filled(
    ["{} <= {}", "{} = {}", "{} NOT IN (1, {})", "{} NOT BETWEEN 1 AND {}", "{} IS NOT NULL", "t.s NOT LIKE 'x%'"],
    VALUES,
    VALUES,
)
CONDITIONS = filled(["{}", "{} AND {}", "NOT ({} -- why\n OR {})", "t.a > 0 AND ({} OR {})"], TESTS, TESTS)
QUERIES = filled(
    [
        "SELECT DISTINCT {} AS x FROM t LEFT JOIN u ON t.a = u.a AND t.b = u.b WHERE {};",
        "WITH c AS (SELECT {} AS x FROM t JOIN u USING (a, b) GROUP BY 1 HAVING {})\nSELECT x FROM c ORDER BY x LIMIT 3",
        "SELECT {} FROM t, u UNION ALL SELECT 1 FROM t FULL JOIN u ON {}",
    ],
    VALUES,
    CONDITIONS,
)


@settings(max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(QUERIES, st.sampled_from(DIALECTS))
def test_every_edit_parses_and_changes_only_its_span(sql, dialect):
    if dialect in ("bigquery", "databricks"):
        sql = sql.replace("''", "\\'")
    original = sqlglot.parse_one(sql, read=dialect)
    edits = edits_of(sql, dialect, TYPES, kinds=[kind.name for kind in KINDS])
    assert edits
    assert len({edit.name for edit in edits}) == len(edits)
    for edit in edits:
        start, end = edit.span
        assert edit.sql.startswith(sql[:start])
        assert edit.sql.endswith(sql[end:])
        assert sqlglot.parse_one(edit.sql, read=dialect) != original, edit


MODEL = """\
with paid as (
    select customer_id, sum(cents) / 100 as total from shop.payments where state = 'ok' group by 1
)
select c.id, coalesce(paid.total, 0) as total
from shop.customers as c
left join paid on paid.customer_id = c.id
"""


def test_names_outlive_a_renamed_cte_new_layout_and_a_new_column():
    changed = " ".join(MODEL.replace("paid", "takings").replace("c.id,", "c.id, c.age + 1 as next_age,").split())
    before = {edit.name for edit in edits_of(MODEL, "duckdb")}
    assert "inner-join payments customer_id id" in before
    assert before < {edit.name for edit in edits_of(changed, "duckdb")}


def test_an_edit_has_its_line_description_and_the_name_that_stored_suites_use():
    edits = {edit.former_name: edit for edit in edits_of(MODEL, "duckdb") if edit.former_name}
    assert {name: edit.line for name, edit in edits.items()} == {
        "changed-unit total": 2,
        "wrong-aggregate total": 2,
        "fan-out payments": 2,
        "lost-filter state": 2,
        "lost-coalesce total": 4,
        "fan-out paid": 6,
        "inner-join paid": 6,
    }
    assert edits["wrong-aggregate total"].description == "in total, `sum(cents)` becomes `max(cents)`"


def test_an_inlined_cte_is_not_edited():
    sql = "with __x__a as (select 1 + 1 as k) select * from b left join __x__a using (k)"
    edits = edits_of(sql, "duckdb", inlined_prefix="__x__")
    assert min(edit.span[0] for edit in edits) == sql.index("left join")
    assert "inner-join a k" in {edit.name for edit in edits}


def test_a_query_that_cannot_be_read_has_no_edits():
    assert edits_of("SELECT FROM WHERE (", "duckdb") == []


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_text_of_every_operand_is_found(dialect):
    operands = [
        "(SELECT max(a) FROM u)",
        "(WITH w AS (SELECT 1 AS a) SELECT a FROM w)",
        "((SELECT a FROM u) UNION ALL (SELECT b FROM u))",
        "CURRENT_DATE - INTERVAL '3' DAY",
        "CURRENT_TIMESTAMP",
        "DATE '2024-01-01'",
        "CASE WHEN a THEN TRUE ELSE NULL END",
        "count(*)",
        "CAST(NULL AS double precision)",
        "row_number() OVER ()",
        "- 1",
    ]
    for operand in operands:
        for test in (f"{operand} >= b", f"b >= {operand}"):
            edits = edits_of(f"SELECT 1 FROM t WHERE {test}", dialect, kinds=["moved-boundary"])
            assert [edit.sql for edit in edits] == [f"SELECT 1 FROM t WHERE {test.replace('>=', '>')}"]
