from contextlib import closing

import apsw
import pytest
import sqlite_vec
from hypothesis_ddl.rules.life import hour_passes, life
from hypothesis_ddl.rules.remedy import Merged, is_cure, merge

from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.faults.extents import ALL, LAST
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.faults.sites import Survey
from hypothesis_ddl.faults.steps import Step, render
from hypothesis_ddl.profile import profiling, relations
from hypothesis_ddl.profile.facts import Hints
from tests.support.hardening import SEARCH, SEARCH_ROWS


def connect(sql):
    db = apsw.Connection(":memory:")
    db.enable_load_extension(True)
    db.load_extension(sqlite_vec.loadable_path())
    db.execute(sql).fetchall()
    return db


def survey_of(ddl, rows):
    schema = dialect_named("sqlite").parse(ddl)
    with closing(connect(ddl + rows)) as db:

        def ask(query):
            return db.execute(query).fetchall()

        tables = {table.name: profiling.measure(schema, table, ask) for table in schema.tables}
        profile = relations.relate(schema, tables, relations.derivations(schema, Hints(), ask), Hints(), ask)
    return Survey(schema, profile, Hints())


def cured_faults(survey):
    for subject in (*survey.schema.tables, *survey.schema.views):
        site = survey.site(subject.name)
        for operator in OPERATORS.values():
            yield from ((fault, operator.remedies(site, fault)) for fault in operator.faults(site))


def problems(db, remedies):
    return [row[-1] for remedy in remedies for row in db.execute(Merged((remedy,)).sql)]


@pytest.fixture(scope="module")
def survey():
    return survey_of(SEARCH, SEARCH_ROWS)


@pytest.mark.parametrize("operator", OPERATORS.values(), ids=OPERATORS)
def test_an_operator_names_its_cures_or_says_why_none_is_sound(operator):
    assert bool(operator.cures) != bool(operator.no_cure)
    assert all(cure.__doc__ for cure in operator.cures)


def test_every_rule_is_green_through_ordinary_life_before_any_is_weeded_out(survey):
    probes = merge(remedy for _, remedies in cured_faults(survey) for remedy in remedies)
    docs = survey.site("docs")
    changes = [*life(survey.site("authors")), *life(docs), hour_passes(docs)]
    assert {"new-row", "new-family", "new-state", "edited-row", "new-column"} <= {change.name for change in changes}
    for change in changes:
        with closing(connect(SEARCH + SEARCH_ROWS + change.sql)) as db:
            assert [row for probe in probes for row in db.execute(probe.sql)] == [], change.sentence
    assert all(is_cure(probe.label) for probe in probes)


@pytest.mark.parametrize(
    ("operator", "table", "part", "said"),
    [
        ("lost-collation", "authors", "email", "email COLLATE NOCASE"),
        ("lost-autoincrement", "authors", "id", "AUTOINCREMENT"),
        ("lost-strict", "authors", "", "STRICT"),
        ("lost-unique", "authors", "email", "UNIQUE (email)"),
        ("lost-default", "docs", "status", "status has a DEFAULT"),
        ("lost-key-action", "docs", "author_id", "author_id ON DELETE CASCADE"),
        ("lost-foreign-key", "docs", "author_id", "author_id REFERENCES AUTHORS"),
        ("loosened-check", "docs", "status", "CHECK (status IN ('draft', 'live'))"),
        ("retyped-column", "docs", "body", "body TEXT"),
        ("weakened-index", "docs", "docs_by_author", "INDEX (author_id, created_at)"),
        ("weakened-index", "docs", "one_live", "CREATE UNIQUE INDEX % (lower(body)) WHERE status = 'live'"),
        ("emptied-trigger", "docs", "docs_in", "INSERT ON % BEGIN % INTO % docs_fts"),
        ("decoy", "live_docs", "", "FROM % docs"),
        ("wrong-vector-width", "docs_vec", "embedding", "embedding float[4]"),
        ("nan-vectors", "docs_vec", "embedding", "embedding is all zeros or NaN"),
        ("emptied-index", "docs_fts", "", "a row of docs is not in docs_fts"),
        ("orphaned-entries", "docs_fts", "", "an entry of docs_fts is not in docs"),
        ("stale-entries", "docs_fts", "", "docs_fts has old text"),
        ("orphans", "docs", "author_id", "author_id is not in authors"),
        ("wrong-time-format", "docs", "created_at", "created_at is not a time like 2000-12-31 23:59"),
    ],
)
def test_a_cure_says_what_its_fault_broke(survey, operator, table, part, said):
    site = survey.site(table)
    for fault in OPERATORS[operator].families(site)[part]:
        step = Step.of(fault, ALL if fault.plain else LAST)
        with closing(connect(SEARCH + SEARCH_ROWS + render(survey.schema, [step]))) as db:
            assert said in problems(db, OPERATORS[operator].remedies(site, fault))


@pytest.mark.parametrize(
    ("column", "today", "tomorrow"),
    [
        ("expires_at TEXT NOT NULL", "datetime('now', -n || ' hours')", "datetime('now', '+1 year')"),
        ("finished_at TEXT", "datetime('now', -n || ' hours')", "NULL"),
        ("note TEXT NOT NULL", "'remark ' || n", "''"),
        ("amount REAL NOT NULL", "n * 1.5", "-20"),
        ("views INTEGER NOT NULL", "n", "10000000"),
        ("country TEXT NOT NULL", "'land ' || (n % 3)", "'Atlantis'"),
        ("status TEXT NOT NULL", "iif(n % 2, 'open', 'paid')", "'refunded'"),
        ("email TEXT", "n || '@example.test'", "'1@example.test'"),
    ],
)
@pytest.mark.parametrize("rows", [3, 300])
def test_what_merely_has_not_happened_yet_is_no_rule(column, today, tomorrow, rows):
    ddl, name = f"CREATE TABLE orders (id INTEGER PRIMARY KEY, {column});", column.split()[0]
    series = f"WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {rows})"
    filled = f"{series} INSERT INTO orders SELECT n, {today} FROM s;"
    remedies = dict.fromkeys(remedy for _, each in cured_faults(survey_of(ddl, filled)) for remedy in each)
    with closing(connect(f"{ddl}{filled} INSERT INTO orders ({name}) VALUES ({tomorrow});")) as db:
        assert remedies
        assert problems(db, remedies) == []
