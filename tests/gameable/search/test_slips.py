"""Bugs in a probe's own SQL, and the order and score of findings."""

import pytest

from tests.support.fuzzing import LIBRARY, cell, fuzz
from tests.support.projects import Project, probe

LEDGER = """
CREATE TABLE bills (id INTEGER PRIMARY KEY, state TEXT, due INTEGER NOT NULL);
CREATE TABLE receipts (id INTEGER PRIMARY KEY, bill_id INTEGER NOT NULL, paid INTEGER NOT NULL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40) INSERT INTO bills SELECT i, 'paid', 10 * i FROM n;
INSERT INTO receipts SELECT id, id, due FROM bills;
"""
JOINED = "FROM bills b JOIN receipts r ON r.bill_id = b.id"
SLIPS = {
    "join-drops-rows": f"SELECT count(*) {JOINED} WHERE b.due <> r.paid",
    "null-slips-through": "SELECT count(*) FROM bills WHERE state <> 'paid'",
    "one-sided-difference": f"SELECT count(*) {JOINED} WHERE b.due - r.paid > 1",
    "limited-sample": "SELECT count(*) FROM (SELECT due FROM bills ORDER BY id LIMIT 10) WHERE due < 0",
}


def slips(run):
    return {id: each for id, each in run.results.items() if "rewrite" in each}


@pytest.mark.parametrize(("kind", "query"), SLIPS.items(), ids=SLIPS)
def test_a_slip_comes_first_with_a_row_or_two_that_only_the_mended_query_sees(tmp_path, kind, query):
    run = fuzz(tmp_path, LEDGER, probe(query, "eq", 0))
    found = next(each for id, each in slips(run).items() if id.startswith(kind))
    assert "rewrite" in run.determiner["results"][0]
    assert 1 <= len(found["apply"].splitlines()) <= 2
    mended = found["rewrite"]["query"]
    assert [cell(LEDGER, "SELECT 1", mended), cell(LEDGER, found["apply"], query)] == [0, 0]
    assert cell(LEDGER, found["apply"], mended) > 0


def test_a_sound_check_and_a_looseness_that_is_meant_get_no_rewrite(tmp_path):
    assert not slips(fuzz(tmp_path, LEDGER, probe("SELECT count(*) FROM bills WHERE state IS NOT 'paid'", "eq", 0)))
    unknown = LEDGER + "UPDATE bills SET state = NULL WHERE id = 1;"
    assert not slips(fuzz(tmp_path, unknown, probe(SLIPS["null-slips-through"], "eq", 0)))


def test_harden_mends_the_users_own_text_and_the_next_run_finds_nothing_new(tmp_path):
    project = Project(tmp_path, LEDGER)
    spec = project.spec("states", **probe(SLIPS["null-slips-through"], "eq", 0))
    project.call("harden", "--write")
    assert "OR state IS NULL" in spec.read_text()
    assert [project.call(command).exit for command in ("verify", "fuzz")] == [0, 0]


def test_a_disclaimed_claim_gives_no_finding(tmp_path):
    project = Project(tmp_path, LIBRARY)
    project.spec("logins", **probe("SELECT count(*) FROM members WHERE login IS NULL", "eq", 0))
    assert "gameable" in project.json("fuzz", "--no-export").verdicts.values()
    project.suite("logins", disclaims=[{"object": "members.login", "aspects": ["presence"]}])
    assert "gameable" not in project.json("fuzz", "--no-export").verdicts.values()


def test_the_score_rises_with_starters_and_can_fail_a_run(tmp_path):
    project = Project(tmp_path, None, database="app.db")
    project.database(sql=LIBRARY)
    spec = project.spec("logins", **probe("SELECT count(*) FROM members WHERE login IS NULL", "eq", 0))
    flags = ("fuzz", "--no-export", "--fail-on", "never", "--min-score", "90%")
    assert project.call(*flags).exit == 1
    spec.unlink()
    project.call("init")
    run = project.json(*flags)
    assert (run.exit, run.report["score"]["caught"]) == (0, run.report["score"]["faults"])


def test_arriving_rows_and_a_new_seed_leave_the_witness_file_alone(tmp_path):
    project = Project(tmp_path, None, database="app.db")
    project.database(sql=LIBRARY)
    project.spec("fees", **probe("SELECT avg(fee) FROM loans", "gte", 20))
    project.call("fuzz", "--random-seed", 1)
    witnesses = (tmp_path / "suites/witnesses/fees.yaml").read_text()
    project.database(
        sql="INSERT INTO loans SELECT id + 200, member_id, state, fee, lent_at FROM loans WHERE id % 8 = 0"
    )
    run = project.json("fuzz", "--random-seed", 2)
    assert (run.exit, run.determiner["fixed"], (tmp_path / "suites/witnesses/fees.yaml").read_text()) == (
        0,
        [],
        witnesses,
    )


@pytest.mark.parametrize(
    ("query", "exit"),
    [("PRAGMA foreign_keys_check", 77), ("PRAGMA foreign_key_check", 0), ("SELECT 1 WHERE length(sha3('a')) <> 32", 0)],
)
def test_a_misspelt_pragma_is_no_green_and_the_shells_functions_are_there(tmp_path, query, exit):
    project = Project(tmp_path, None, database="app.db")
    project.database()
    project.spec("sound", query=query, compare="no-rows")
    assert project.call("run").exit == exit
