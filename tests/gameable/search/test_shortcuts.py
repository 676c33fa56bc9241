"""Each shortcut of the fuzzer gives the answers of the plain way, which runs every mutant and asks every probe."""

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from gameable._probes.trial import trial
from gameable._search import scoring, sweep
from gameable._search import tester as testing
from tests.support.fuzzing import fuzz
from tests.support.projects import Project, mutation, probe

SHOP = """
CREATE TABLE shops (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, sales INTEGER);
CREATE TABLE orders (
  id INTEGER PRIMARY KEY, shop_id INTEGER REFERENCES shops, note TEXT, total INTEGER NOT NULL CHECK (total > 0)
);
INSERT INTO shops VALUES (1, 'north', 0), (2, 'south', 0);
INSERT INTO orders WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 8)
SELECT i, 1 + i % 2, 'note ' || i, i FROM n;
"""
EXTRAS = (
    "CREATE TRIGGER tally AFTER UPDATE OF total ON orders BEGIN UPDATE shops SET sales = NULL; END;",
    "CREATE TRIGGER gone AFTER DELETE ON orders BEGIN DELETE FROM shops; END;",
    "CREATE VIEW notes AS SELECT id, note FROM orders;",
    "ALTER TABLE orders ADD COLUMN cents AS (total * 100);",
)
QUERIES = (
    probe("SELECT count(*) FROM orders", "gte", 6),
    probe("SELECT count(*) FROM orders WHERE note IS NULL", "eq", 0),
    probe("SELECT min(total) FROM orders", "gt", 0),
)
RULES = (
    {"rule": "not-null", "table": "shops", "columns": ["sales"]},
    {"rule": "unique", "table": "orders", "columns": ["note"]},
    {"rule": "found-in", "table": "orders", "columns": ["shop_id"], "other": "shops", "keys": ["id"]},
    {"rule": "values", "table": "orders", "columns": ["total"], "are": "numbers"},
    {"rule": "unique", "table": "shops", "columns": ["id"]},
    {"rule": "declared", "table": "orders", "not_null": ["total"]},
)
WIKI = """
CREATE TABLE pages (site TEXT NOT NULL, path TEXT NOT NULL, title TEXT, author TEXT, PRIMARY KEY (site, path));
CREATE INDEX by_author ON pages (author);
CREATE VIRTUAL TABLE search USING fts5(title, content = 'pages');
CREATE TRIGGER added AFTER INSERT ON pages BEGIN INSERT INTO search (rowid, title) VALUES (new.rowid, new.title); END;
CREATE TRIGGER edited AFTER UPDATE OF title ON pages BEGIN
  INSERT INTO search (search, rowid, title) VALUES ('delete', old.rowid, old.title);
  INSERT INTO search (rowid, title) VALUES (new.rowid, new.title);
END;
INSERT INTO pages SELECT 'site ' || value, '/' || (value % 4), 'about cats ' || value, 'ann' FROM generate_series(1, 8);
INSERT INTO pages VALUES ('site 1', '/more', 'about cats again', 'bo');
"""
WIKI_RULES = [
    {"rule": "each-group", "table": "pages", "holds": "EXISTS (SELECT 1 FROM search WHERE search MATCH 'cats')"},
    {"rule": "declared", "table": "pages", "has": ["PRIMARY KEY (site, path)"]},
    {"rule": "not-null", "table": "pages", "columns": ["author"]},
]


def seeded(examples):
    return settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=examples,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def some(items, fewest):
    return st.lists(st.sampled_from(items), min_size=fewest, unique_by=repr)


def ask_every_probe(sandbox, sql, probes, more, *, twice=False):
    return trial(sandbox, sql, [*probes, *more], twice=twice, watch=True)


def fuzz_the_plain_way(root, schema, check):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(testing, "footprint", lambda *_: None)
        monkeypatch.setattr(testing, "is_asked", lambda *_: True)
        monkeypatch.setattr(scoring, "is_asked", lambda *_: True)
        monkeypatch.setattr(testing, "trial_until_red", ask_every_probe)
        monkeypatch.setattr(sweep, "_certain", lambda *_: False)
        return fuzz(root, schema, check)


def answers(run):
    cells = [(each["table"], each["column"], each["aspect"], each["verdict"]) for each in run.determiner["coverage"]]
    verdicts = {id: (each["verdict"], each["covers"]) for id, each in run.results.items()}
    return run.exit, verdicts, cells, run.report["ordinary_faults"]


@seeded(5)
@given(some(EXTRAS, 1), st.sampled_from(QUERIES), some(RULES, 3))
def test_the_probes_and_mutants_that_are_left_out_would_have_changed_nothing(tmp_path_factory, extras, query, rules):
    schema, check = SHOP + "\n".join(extras), {**query, "probe": rules}
    short = fuzz(tmp_path_factory.mktemp("short"), schema, check)
    plain = fuzz_the_plain_way(tmp_path_factory.mktemp("plain"), schema, check)
    assert answers(short) == answers(plain)
    assert len(short.trace) <= len(plain.trace)


def test_a_footprint_follows_triggers_into_a_search_table_and_minds_a_key_that_would_refuse(tmp_path_factory):
    check = {**probe("SELECT count(*) FROM pages", "gte", 6), "probe": WIKI_RULES}
    short = fuzz(tmp_path_factory.mktemp("short"), WIKI, check)
    plain = fuzz_the_plain_way(tmp_path_factory.mktemp("plain"), WIKI, check)
    assert answers(short) == answers(plain)
    assert {"caught", "unguarded"} <= {each["verdict"] for each in short.determiner["coverage"]}


MUTATIONS = (
    "DELETE FROM orders",
    "DELETE FROM shops",
    "UPDATE orders SET note = 'same'",
    "UPDATE orders SET note = NULL WHERE id = 1",
    "UPDATE orders SET total = 'n/a'",
    "ALTER TABLE orders DROP COLUMN note",
    "UPDATE shops SET name = name",
)


@seeded(10)
@given(st.sampled_from(QUERIES), some(RULES, 2))
def test_the_gate_may_stop_at_the_first_red_probe(tmp_path_factory, query, rules):
    project = Project(tmp_path_factory.mktemp("gate"), SHOP)
    project.spec("check", **query, probe=rules)
    project.suite("check", *(mutation(f"m{number}", sql) for number, sql in enumerate(MUTATIONS)))
    short = project.json("verify")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("gameable._gate.verdicts.trial_until_red", ask_every_probe)
        plain = project.json("verify")
    assert (short.exit, short.verdicts) == (plain.exit, plain.verdicts)
    assert "caught" in short.verdicts.values()
