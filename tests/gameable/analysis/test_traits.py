"""What a probe asserts is read from its tree, and is the same however the query is spelled."""

from contextlib import closing
from dataclasses import replace

import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlglot import exp

from gameable._analysis import Lineage, analyse, hints_of
from gameable._analysis.sides import Side
from gameable._engines.base import Access
from gameable._model.specs import Compare, Op, QueryProbe
from hypothesis_ddl import parse_schema
from tests.support.fuzzing import LIBRARY, fuzz
from tests.support.schemas import connect

DDL = """
CREATE TABLE members (id INTEGER PRIMARY KEY, login TEXT NOT NULL, phone TEXT, branch TEXT);
CREATE TABLE loans (id INTEGER PRIMARY KEY, member_id INTEGER, state TEXT, fee REAL, lent_at TEXT);
CREATE VIEW readers (reader, handle) AS SELECT id, login FROM members;
CREATE VIEW handles AS SELECT r.* FROM readers AS r;
"""
SCHEMAS = {dialect: parse_schema(DDL, dialect=dialect) for dialect in ("sqlite", "postgresql", "duckdb")}
EVERYTHING = Access(frozenset((t.name, c.name) for t in SCHEMAS["sqlite"].tables for c in t.columns))
FEE, LENT, STATE, LINK = (("loans", name) for name in ("fee", "lent_at", "state", "member_id"))
LOGIN, PHONE, KEY = (("members", name) for name in ("login", "phone", "id"))
DAY = 86_400


def traits(query, compare="eq 0", dialect="sqlite"):
    if compare == "no-rows":
        return analyse(QueryProbe(query, no_rows=True), EVERYTHING, SCHEMAS[dialect])
    op, value = compare.split()
    return analyse(QueryProbe(query, (Compare(Op(op), float(value)),)), EVERYTHING, SCHEMAS[dialect])


UNIQUE_LOGIN = {"columns": {LOGIN: Side.BOTH}, "distinct": {LOGIN}, "repeats": {LOGIN}, "keys": {LOGIN}}
NO_NULL_FEE = {"columns": {FEE: Side.NEITHER}, "present": {FEE}}
FRESH = {"columns": {LENT: Side.LOW}, "recent": {LENT: DAY}}
LINKED = {"columns": {LINK: Side.BOTH, KEY: Side.BOTH}}
WEEK = "lent_at > datetime('now', '-7 days')"

# A query, its assertion, and all that it asserts.
# fmt: off
PROBES = [
    ("SELECT count(*) FROM loans", "gte 9", {"volume": {"loans"}, "history": {"loans"}}),
    ("SELECT count(*) FROM loans", "lte 9", {}),
    ("SELECT count(*) FROM loans WHERE state = 'out'", "gte 9", {"volume": {"loans"}, "history": {"loans"}}),
    ("SELECT count(*) FROM loans WHERE fee < 0", "eq 0", {"columns": {FEE: Side.LOW}}),
    ("SELECT sum(CASE WHEN fee > 99 THEN 1 ELSE 0 END) FROM loans", "eq 0", {"columns": {FEE: Side.HIGH}}),
    ("SELECT min(fee) FROM loans", "gte 0", {"columns": {FEE: Side.LOW}}),
    ("SELECT id, state FROM loans WHERE fee NOT BETWEEN 0 AND 99", "no-rows", {"columns": {FEE: Side.BOTH}}),
    ("SELECT count(*) FROM loans WHERE state = 'lost'", "eq 0", {"columns": {STATE: Side.BOTH}}),
    (f"SELECT count(*) FROM loans WHERE state = 'lost' AND {WEEK}", "eq 0", {"columns": {STATE: Side.BOTH}}),
    ("SELECT count(*) FROM loans WHERE state = 'out' AND fee IS NULL", "eq 0", NO_NULL_FEE),
    (f"SELECT avg(fee IS NULL) FROM loans WHERE {WEEK}", "lt 0.1", NO_NULL_FEE),
    (f"SELECT 1.0 * count(fee) / count(*) FROM loans WHERE {WEEK}", "gt 0.9", NO_NULL_FEE),
    ("SELECT count(*) FILTER (WHERE fee IS NULL) FROM loans", "eq 0", NO_NULL_FEE),
    ("SELECT count(login) - count(DISTINCT login) FROM members", "eq 0", UNIQUE_LOGIN),
    ("SELECT login FROM members GROUP BY login HAVING count(*) > 1", "no-rows", UNIQUE_LOGIN),
    ("SELECT max(n) FROM (SELECT handle, count(*) AS n FROM handles GROUP BY handle)", "lte 1", UNIQUE_LOGIN),
    ("SELECT n FROM (SELECT row_number() OVER (PARTITION BY login) AS n FROM members) WHERE n > 1", "no-rows", UNIQUE_LOGIN),
    ("SELECT count(*) - (SELECT count(*) FROM (SELECT DISTINCT login FROM members)) FROM members", "eq 0", UNIQUE_LOGIN),
    ("SELECT count(login) - count(DISTINCT login) FROM members WHERE branch = 'north'", "eq 0", UNIQUE_LOGIN | {"keys": set()}),
    ("SELECT state FROM loans GROUP BY state HAVING sum(fee) < 0", "no-rows", {"columns": {FEE: Side.LOW}, "summed": {FEE: Side.LOW}}),
    ("SELECT max(lent_at) > datetime('now', '-1 day') FROM loans", "eq 1", FRESH),
    ("SELECT state FROM loans GROUP BY state HAVING max(lent_at) < datetime('now', '-1 day')", "no-rows", FRESH),
    ("SELECT count(*) FROM loans WHERE lent_at > datetime('now', '-1 day')", "gt 0", FRESH | {"volume": {"loans"}}),
    ("SELECT count(*) FROM loans WHERE lent_at < datetime('now', '-1 day')", "eq 0", {"columns": {LENT: Side.LOW}}),
    ("SELECT count(*) FROM loans WHERE lent_at > datetime('now')", "eq 0", {"columns": {LENT: Side.HIGH}}),
    ("SELECT count(*) FROM loans LEFT JOIN members ON members.id = member_id WHERE members.id IS NULL", "eq 0", LINKED),
    ("SELECT count(*) FROM loans WHERE NOT EXISTS (SELECT 1 FROM members WHERE members.id = member_id)", "eq 0", LINKED),
    ("SELECT count(*) FROM loans WHERE member_id NOT IN (SELECT reader FROM readers)", "eq 0", LINKED),
    ("SELECT member_id FROM loans EXCEPT SELECT id FROM members", "no-rows", LINKED),
    ("SELECT id FROM loans WHERE fee < 0 UNION ALL SELECT id FROM members WHERE phone = ''", "no-rows", {"columns": {FEE: Side.LOW, PHONE: Side.BOTH}}),
]
# fmt: on


def stated(assertions):
    return {name: value for name, value in assertions.items() if value}


@pytest.mark.parametrize(("query", "compare", "wanted"), PROBES, ids=[probe[0] for probe in PROBES])
def test_what_a_probe_asserts(query, compare, wanted):
    assert stated(vars(traits(query, compare).asserts)) == stated(wanted)


@pytest.mark.parametrize(
    ("dialect", "expression", "compare", "exact"),
    [
        ("sqlite", "max(lent_at) > datetime('now', '-2 days')", "eq 1", True),
        ("sqlite", "datetime(CURRENT_TIMESTAMP, '-1 day', '-24 hours') < max(lent_at)", "eq 1", True),
        ("sqlite", "julianday('now') - julianday(max(lent_at))", "lte 2", True),
        ("sqlite", "(julianday() - julianday(max(lent_at))) * 24 < 48", "eq 1", True),
        ("sqlite", "max(lent_at) > (unixepoch() - 172800) * 1000", "eq 1", True),
        ("sqlite", "strftime('%s', 'now') - max(lent_at)", "lt 172800", True),
        ("sqlite", "max(lent_at) >= date('now', '-2 days')", "eq 1", False),
        ("postgresql", "max(lent_at) > now() - interval '2 days'", "eq 1", True),
        ("postgresql", "now() - max(lent_at) < '1 day 24 hours'::interval", "eq 1", True),
        ("postgresql", "age(max(lent_at)) < interval '48' hour", "eq 1", True),
        ("postgresql", "extract(epoch FROM now() - max(lent_at)) / 3600", "lt 48", True),
        ("postgresql", "max(lent_at) >= current_date - 2", "eq 1", False),
        ("postgresql", "current_date - max(lent_at)", "lte 2", False),
        ("postgresql", "age(now(), max(lent_at)) < interval '2 days'", "eq 1", True),
        ("duckdb", "date_diff('hour', max(lent_at), now())", "lt 48", False),
        ("duckdb", "epoch(now()) - epoch(max(lent_at))", "lt 172800", True),
    ],
)
def test_an_age_limit_is_the_same_in_every_spelling(dialect, expression, compare, exact):
    hints = hints_of([traits(f"SELECT {expression} FROM loans", compare, dialect)])
    assert (hints.watched, hints.window) == ({LENT: 2 * DAY}, 2 * DAY * exact)


@pytest.mark.parametrize(
    ("dialect", "age", "side"),
    [
        ("sqlite", "strftime('%s', 'now') - strftime('%s', max(lent_at))", Side.LOW),
        ("sqlite", "strftime('%Y', 'now') - strftime('%Y', max(lent_at))", Side.LOW),
        ("sqlite", "strftime('%H', 'now') - strftime('%H', max(lent_at))", Side.BOTH),
        ("postgresql", "extract(epoch FROM age(now(), date_trunc('day', max(lent_at))))", Side.LOW),
        ("duckdb", "date_diff('hour', max(lent_at), now())", Side.LOW),
        ("duckdb", "epoch(now()) - epoch(max(lent_at) AT TIME ZONE 'UTC')", Side.LOW),
    ],
)
def test_a_limit_on_an_age_bounds_the_time_from_below_in_any_form_that_keeps_its_order(dialect, age, side):
    assert traits(f"SELECT {age} FROM loans", "lt 48", dialect).asserts.columns == {LENT: side}


def test_a_column_is_traced_through_views_ctes_and_unions():
    query = """WITH members AS (SELECT * FROM handles), fees (who, due) AS (SELECT member_id, fee * 2 FROM loans)
        SELECT handle, due FROM members JOIN fees ON who = reader UNION ALL SELECT phone, 0 FROM main.members"""
    lineage = Lineage(query, SCHEMAS["sqlite"])
    assert [lineage.places(column) for column in lineage.outputs] == [{LOGIN, PHONE}, {FEE}]
    assert traits(query, "no-rows").joins == ((LINK, KEY),)


def test_a_star_reads_only_what_is_used():
    found = traits("WITH everything AS (SELECT * FROM loans) SELECT * FROM everything WHERE fee IS NULL", "no-rows")
    assert (found.reads(*FEE), found.reads(*STATE)) == (True, False)


def test_literals_belong_to_the_column_behind_the_alias():
    found = traits("SELECT count(*) FROM (SELECT state AS s, fee AS f FROM loans) WHERE s LIKE 'lo%' AND f > 5")
    assert hints_of([found]).literals == {STATE: ("lo",), FEE: (5, 6, 4)}


@pytest.mark.parametrize(
    "query", ["SELECT FROM WHERE ((", "SELECT 'unclosed", "EXPLAIN SELECT 1", "SELECT " + "(" * 999 + "1" + ")" * 999]
)
def test_a_query_that_cannot_be_parsed_gets_the_benefit_of_every_doubt(query):
    found = traits(query)
    assert (found.asserts, not found.beyond_reach, found.compares_rows, found.reads(*FEE)) == (None, False, True, True)


def commented(query):
    return (
        f"-- we don't want max(lent_at), 'now' or DISTINCT\n{query.replace('SELECT ', 'SELECT /* 99999 GROUP BY */ ')}"
    )


def rewritten(change):
    def rewrite(query):
        tree = sqlglot.parse_one(query, read="sqlite")
        change(tree)
        return tree.sql("sqlite")

    rewrite.__name__ = change.__name__
    return rewrite


@rewritten
def quoted(tree):
    for name in tree.find_all(exp.Identifier):
        name.set("quoted", True)


@rewritten
def upper_case(tree):
    for name in tree.find_all(exp.Identifier):
        name.set("this", name.name.upper())


@rewritten
def aliased(tree):
    for table in [table for table in tree.find_all(exp.Table) if not table.alias]:
        table.set("alias", exp.TableAlias(this=exp.to_identifier(f"the_{table.name}")))
        for column in table.parent_select.find_all(exp.Column):
            if column.table.lower() == table.name.lower():
                column.set("table", exp.to_identifier(table.alias))


@rewritten
def by_position(tree):
    for group in tree.find_all(exp.Group):
        if group.expressions == group.parent.selects[:1]:
            group.set("expressions", [exp.Literal.number(1)])


@rewritten
def from_a_star(tree):
    for table in list(tree.find_all(exp.Table)):
        table.replace(exp.select("*").from_(table.name).subquery(table.alias_or_name))


def in_a_cte(query):
    name = f"result_{len(query)}"
    return f"WITH {name} AS ({query}) SELECT * FROM {name}"


RESPELLINGS = [commented, quoted, upper_case, aliased, by_position, from_a_star, in_a_cte]


def respelled(query, respellings):
    for respell in respellings:
        query = respell(query)
    return query


def meaning(found):
    """Without `GROUP BY 1` among its numbers, and without the columns that these tests only pretend to read."""
    return replace(found, largest=max(found.largest, 1), columns=found.columns & found.asserts.columns.keys())


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(PROBES), st.lists(st.sampled_from(RESPELLINGS), min_size=1, max_size=4))
def test_a_respelled_query_has_the_same_traits(probe, respellings):
    query, compare, _ = probe
    other = respelled(query, respellings)
    with closing(connect(DDL)) as db:
        assert db.execute(other).fetchall() == db.execute(query).fetchall()
    assert meaning(traits(other, compare)) == meaning(traits(query, compare))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT login FROM members GROUP BY login HAVING count(*) > 1",
        f"SELECT id FROM loans WHERE fee < 0 AND {WEEK}",
        "SELECT 1 FROM loans LEFT JOIN members ON members.id = member_id WHERE members.id IS NULL",
    ],
)
def test_a_respelled_query_has_the_same_verdicts(tmp_path, query):
    def verdicts(text):
        run = fuzz(tmp_path, LIBRARY, {"query": text, "compare": "no-rows"})
        return run.claims, run.ids(), run.ids("vacuous"), run.ids("brittle")

    plain = verdicts(query)
    assert plain[1]
    assert verdicts(respelled(query, RESPELLINGS[::-1])) == plain
