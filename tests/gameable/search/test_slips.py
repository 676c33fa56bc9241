"""Bugs in a probe's own SQL, and the order and score of findings."""

import pytest

from tests.support.fuzzing import LIBRARY, cell, fuzz
from tests.support.postgres import server
from tests.support.projects import Project, probe

LEDGER = """
CREATE TABLE bills (id INTEGER PRIMARY KEY, state TEXT, due INTEGER NOT NULL, grade TEXT, note TEXT NOT NULL);
CREATE TABLE receipts (id INTEGER PRIMARY KEY, bill_id INTEGER NOT NULL, paid INTEGER NOT NULL, grade TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40) INSERT INTO bills SELECT i, 'paid', 10 * i, 'a', json_object('payer', i || '@example.test') FROM n;
INSERT INTO receipts SELECT id, id, due, grade FROM bills;
"""
JOINED = "FROM bills b JOIN receipts r ON r.bill_id = b.id"
SLIPS = {
    "join-drops-rows-bills-id": f"SELECT count(*) {JOINED} WHERE b.due <> r.paid",
    "null-slips-through-bills-state": "SELECT count(*) FROM bills WHERE state <> 'paid'",
    "one-sided-difference-bills-due": f"SELECT count(*) {JOINED} WHERE b.due - r.paid > 1",
    "one-sided-difference-bills": "SELECT count(*) FROM (SELECT id FROM bills EXCEPT SELECT bill_id FROM receipts)",
    "limited-sample-bills-due": "SELECT count(*) FROM (SELECT due FROM bills ORDER BY id LIMIT 10) WHERE due < 0",
    "whole-number-division-bills-due": f"SELECT count(*) {JOINED} WHERE abs(b.due - r.paid) / r.paid > 0.001",
    "wrong-side-tested-bills-state": "SELECT count(*) FROM bills b LEFT JOIN (SELECT 'paid' AS state) k ON k.state = b.state WHERE b.state IS NULL",
    "errors-cancel-bills-due": "SELECT (SELECT sum(due) FROM bills) - (SELECT sum(paid) FROM receipts)",
    "both-conditions-needed-bills-due": f"SELECT count(*) {JOINED} WHERE b.due <> r.paid AND b.grade <> r.grade",
    "null-slips-through-bills-note": "SELECT count(*) FROM bills WHERE note ->> 'payer' NOT LIKE '%@%'",
    "join-drops-rows-receipts-bill-id": "SELECT count(*) FROM receipts r, bills b WHERE b.id = r.bill_id AND r.paid < 0",
    "missing-brackets-bills-due": "SELECT count(*) FROM bills WHERE NOT due >= 1 AND due <= 500",
    "same-test-twice-bills-grade": "SELECT count(*) FROM bills WHERE state IS NULL OR state IS NULL",
    "one-good-row-enough-bills-due": "SELECT max(due) < 1 FROM bills",
    "duplicates-slip-through-receipts": "SELECT count(*) FROM (SELECT 1 FROM (SELECT DISTINCT bill_id, paid FROM receipts) GROUP BY bill_id HAVING count(*) > 1)",
    "no-rows-slip-through-bills": "SELECT count(*) FROM (SELECT max(due) AS top FROM bills) WHERE top < 400",
}


def slips(run):
    return {id: each for id, each in run.results.items() if "steps" in each}


@pytest.mark.parametrize(("id", "query"), SLIPS.items(), ids=SLIPS)
def test_a_slip_comes_first_and_is_red_then_green_and_red_again_once_mended(tmp_path, id, query):
    run = fuzz(tmp_path, LEDGER, probe(query, "eq", 0), mutants=1500)
    found = slips(run)[id]
    assert "rewrite" in run.determiner["results"][0]
    red, green = found["steps"]
    assert (red["status"], green["status"], green["apply"]) == ("red", "green", found["apply"])
    mended = found["rewrite"]["query"]
    assert [cell(LEDGER, "SELECT 1", mended), cell(LEDGER, green["apply"], query)] == [0, 0]
    assert all([cell(LEDGER, red["apply"], query), *(cell(LEDGER, step["apply"], mended) for step in (red, green))])


@pytest.mark.parametrize(
    ("rows", "query", "id"),
    [
        (
            "UPDATE bills SET grade = '' WHERE id < 4",
            "SELECT count(*) FROM bills WHERE id > 9 AND grade IS NULL",
            "blank-slips-through-bills-grade",
        ),
        (
            "UPDATE bills SET grade = NULL WHERE id < 4",
            "SELECT count(*) FROM (SELECT 1 FROM bills WHERE grade IS NOT NULL GROUP BY due, grade HAVING count(*) > 1)",
            "null-slips-through-bills-grade",
        ),
        (
            "UPDATE bills SET grade = strftime('%Y-%m-%dT%H:%M:%S', 'now', -id || ' seconds')",
            "SELECT count(*) FROM bills WHERE grade < datetime('now', '-1 hour')",
            "times-compared-as-text-bills-grade",
        ),
    ],
    ids=["blanks", "nulls", "times"],
)
def test_some_slips_rest_on_what_the_healthy_rows_hold(tmp_path, rows, query, id):
    run = fuzz(tmp_path, f"{LEDGER} {rows};", probe(query, "eq", 0), "--now", "2031-05-05T12:00:00", mutants=600)
    assert id in slips(run)


@pytest.mark.parametrize("engine", ["postgresql", "duckdb"])
def test_a_join_and_a_null_are_mended_on_the_other_engines(tmp_path, engine):
    schema = """
        CREATE TABLE bills (id int PRIMARY KEY, due int); CREATE TABLE receipts (id int PRIMARY KEY, bill_id int, paid int);
        INSERT INTO bills SELECT i, 10 * i FROM generate_series(1, 20) AS n(i);
        INSERT INTO receipts SELECT id, id, due FROM bills;"""
    settings = {"scratch": server().url} if engine == "postgresql" else {}
    project = Project(tmp_path, schema, dialect=engine, **settings)
    project.spec("paid", **probe(f"SELECT count(*) {JOINED} WHERE b.due <> r.paid", "eq", 0))
    report = project.json("fuzz", "--no-export", "--budget", "10m", "--max-mutants", 250).report
    mends = {each["id"]: each["rewrite"]["query"] for each in report["determiners"][0]["results"] if "steps" in each}
    assert list(mends) == ["join-drops-rows-bills-id", "null-slips-through-bills-due"]
    assert mends["join-drops-rows-bills-id"].endswith(
        "FULL JOIN receipts r ON r.bill_id = b.id WHERE b.due IS DISTINCT FROM r.paid"
    )


def test_the_spelling_of_a_check_does_not_change_its_slips(tmp_path):
    spellings = [
        "SELECT count(*) FROM bills WHERE state NOT IN ('paid', 'void')",
        "SELECT count(*) FROM bills WHERE state <> 'paid' AND 'void' <> state",
        "SELECT count(*) FROM bills WHERE NOT (state = 'paid' OR state = 'void')",
        "SELECT sum(CASE WHEN state NOT IN ('paid', 'void') THEN 1 ELSE 0 END) FROM bills",
        "WITH a AS (SELECT state IN ('paid', 'void') AS ok FROM bills), b AS (SELECT * FROM a) SELECT count(*) FROM b WHERE NOT ok",
    ]
    for at, query in enumerate(spellings):
        (tmp_path / str(at)).mkdir()
        (found,) = slips(fuzz(tmp_path / str(at), LEDGER, probe(query, "eq", 0), mutants=300)).values()
        story = "Red when bills.state is 'other' in one row. Green again once bills.state is NULL there."
        assert (found["id"], found["description"]) == ("null-slips-through-bills-state", story)


def test_two_conditions_that_may_be_wrong_only_together_are_no_slip(tmp_path):
    check = probe("SELECT count(*) FROM bills WHERE state IS NULL AND due > 9000", "eq", 0)
    assert not slips(fuzz(tmp_path, LEDGER, check, mutants=600))


@pytest.mark.parametrize("most_listed", [0, 10**6], ids=["drawn", "listed"])
def test_a_violation_of_several_values_is_found(tmp_path, monkeypatch, most_listed):
    monkeypatch.setattr("gameable._search.slips.combinations._MOST_LISTED", most_listed)
    query = "SELECT count(*) FROM bills WHERE state = 'void' AND due > 9000 AND grade <> 'a'"
    found = slips(fuzz(tmp_path, LEDGER, probe(query, "eq", 0), mutants=1000))["null-slips-through-bills-grade"]
    assert found["rewrite"]["query"].endswith("(grade <> 'a' OR grade IS NULL)")


def test_letter_case_is_a_slip_only_where_the_data_varies_in_it(tmp_path):
    check = probe("SELECT count(*) FROM bills WHERE state = 'void'", "eq", 0)
    assert not slips(fuzz(tmp_path, LEDGER, check, mutants=300))
    varied = LEDGER + "UPDATE bills SET state = 'Paid' WHERE id = 3;"
    assert list(slips(fuzz(tmp_path, varied, check, mutants=300))) == ["case-slips-through-bills-state"]


@pytest.mark.parametrize(
    ("where", "id", "blamed", "mended"),
    [
        (
            "due < 0 AND due > 999",
            "vacuous-dead",
            "`due < 0` and `due > 999` are never both true.",
            "due < 0 OR due > 999",
        ),
        ("due < 0 OR state = NULL", "dead-clause-bills-state", "`state = NULL` is never true.", "state IS NULL"),
    ],
)
def test_a_dead_clause_is_named_and_mended(tmp_path, where, id, blamed, mended):
    check = probe(f"SELECT count(*) FROM bills WHERE {where}", "eq", 0, label="dead")
    found = fuzz(
        tmp_path,
        LEDGER,
        {"query": "SELECT count(*) FROM bills", "compare": {"op": "gte", "value": 1}, "probe": [check]},
    ).results[id]
    assert (found["verdict"], found["reason"][: len(blamed)]) == ("vacuous", blamed)
    assert found["rewrite"]["query"].endswith(mended)
    assert cell(LEDGER, found["apply"], found["rewrite"]["query"]) > 0


def test_a_slip_stays_accepted_under_the_id_of_another_of_its_columns(tmp_path):
    project = Project(tmp_path, LEDGER)
    project.spec("same", **probe("SELECT count(*) FROM bills WHERE grade > state", "eq", 0))
    gap = {
        "id": "null-slips-through-bills-grade",
        "apply": "UPDATE bills SET grade = NULL",
        "expect": "pass",
        "gap": "fine",
    }
    project.suite("same", gap)
    results = project.json("fuzz", "--no-export").report["determiners"][0]["results"]
    assert [(each["id"], each["state"]) for each in results if "steps" in each] == [
        ("null-slips-through-bills-state", "accepted")
    ]


def test_a_sound_check_and_a_looseness_that_is_meant_get_no_rewrite(tmp_path):
    assert not slips(fuzz(tmp_path, LEDGER, probe("SELECT count(*) FROM bills WHERE state IS NOT 'paid'", "eq", 0)))
    unknown = LEDGER + "UPDATE bills SET state = NULL WHERE id = 1;"
    assert not slips(fuzz(tmp_path, unknown, probe(SLIPS["null-slips-through-bills-state"], "eq", 0)))


def test_harden_mends_the_users_own_text_and_the_next_run_finds_nothing_new(tmp_path):
    project = Project(tmp_path, LEDGER)
    spec = project.spec("states", **probe(SLIPS["null-slips-through-bills-state"], "eq", 0))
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


def test_a_stored_witness_stays_on_a_row_that_the_query_looks_at(tmp_path):
    project = Project(tmp_path, None, database="app.db")
    project.database(sql=LEDGER + "UPDATE bills SET state = 'open' WHERE id % 3 = 0;")
    project.spec("grades", **probe("SELECT count(*) FROM bills WHERE state = 'paid' AND grade <> 'a'", "eq", 0))
    assert project.call("harden", "--write").exit == 0
    assert "null-slips-through-bills-grade" in project.json("verify").verdicts
    project.database(sql="INSERT INTO bills VALUES (41, 'open', 410, 'a', '{}')")
    assert project.call("verify").exit == 0
