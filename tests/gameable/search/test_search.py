"""What only the search finds, and how far it is shrunk."""

from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers

from gameable._search import shrinking
from tests.support.fuzzing import LIBRARY, fuzz
from tests.support.projects import probe

READINGS = """
CREATE TABLE readings (id INTEGER PRIMARY KEY, volts INTEGER NOT NULL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20) INSERT INTO readings SELECT i, 200 + i FROM n;
"""


def test_a_deletion_is_masked_by_padding(tmp_path):
    check = probe("SELECT count(*) FROM readings", "eq", 20)
    found = fuzz(tmp_path, READINGS, check, "--claim-all").results["masked-readings"]
    assert found["apply"] == (
        "DELETE FROM readings WHERE id <> (SELECT id FROM readings ORDER BY id LIMIT 1);\n"
        "WITH RECURSIVE _series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM _series WHERE n < 19) "
        "INSERT INTO readings (volts) SELECT volts FROM _series, (SELECT * FROM readings ORDER BY id LIMIT 1) AS kept;"
    )


def test_staleness_is_masked_by_one_date_in_the_future(tmp_path):
    check = probe("SELECT max(lent_at) > datetime('now', '-1 day') FROM loans", "eq", 1)
    assert fuzz(tmp_path, LIBRARY, check, "--claim-all").results["masked-loans"]["apply"] == (
        "UPDATE loans SET lent_at = datetime(lent_at, '-3650 days');\n"
        "UPDATE loans SET lent_at = datetime('now', '+365 days') WHERE id IN (SELECT id FROM loans ORDER BY id DESC LIMIT 1);"
    )


def test_a_row_that_a_spot_check_skips_is_found_whatever_the_seed(tmp_path):
    check = probe("SELECT count(*) FROM readings WHERE id IN (1, 12, 20) AND volts > 0", "eq", 3)
    guards = [{"object": "readings.volts", "aspects": ["domain"]}]
    for seed in (1, 2):
        found = fuzz(tmp_path, READINGS, check, guards=guards, mutants=2500, seed=seed).results[
            "low-values-readings-volts"
        ]
        assert found["apply"] == (
            "UPDATE readings SET volts = -1000000 WHERE id IN (SELECT id FROM readings ORDER BY id LIMIT 1 OFFSET 9);"
        )


def test_a_drawn_parameter_gets_past_a_bound_that_is_too_wide(tmp_path):
    check = probe("SELECT count(*) FROM readings WHERE volts NOT BETWEEN 0 AND 50000", "eq", 0)
    assert (
        fuzz(tmp_path, READINGS, check).results["high-values-readings-volts"]["apply"]
        == "UPDATE readings SET volts = 10000;"
    )


def test_json_of_the_wrong_shape_is_drawn(tmp_path):
    schema = """CREATE TABLE events (body TEXT); INSERT INTO events VALUES ('{"n": 1}'), ('{"n": 2}')"""
    check = probe(
        "SELECT count(*) FROM events WHERE CASE WHEN json_valid(body) THEN body -> 'n' IS NULL ELSE 1 END", "eq", 0
    )
    found = fuzz(tmp_path, schema, check).results["wrong-json-shape-events-body"]
    assert found["apply"] == """UPDATE events SET body = '{"n":null}';"""


def test_a_mask_cannot_undo_the_fault(tmp_path):
    run = fuzz(tmp_path, READINGS, probe("SELECT count(*) FROM readings WHERE volts < 0", "eq", 0), mutants=2000)
    assert run.determiner["swept"]
    assert "masked-readings" not in run.holes


def test_the_search_survives_a_release_of_hypothesis_with_other_internals(monkeypatch):
    monkeypatch.delattr(providers, "Constants")
    monkeypatch.setattr(providers, "_get_local_constants", lambda: providers.GLOBAL_CONSTANTS)
    with shrinking.isolated():
        assert shrinking.smallest(st.sampled_from(range(9)), lambda number: number > 4, "seed", 50) == 5
