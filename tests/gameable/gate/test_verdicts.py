"""Each verdict of the gate, and the exit code that it earns."""

import pytest

from tests.support.projects import BLANKED, EMPTIED, ENOUGH_ORDERS, mutation, probe

ADD = "INSERT INTO orders VALUES (4, 'di', 40)"
FOREVER = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


@pytest.mark.parametrize(
    ("entry", "verdict", "exit"),
    [
        (mutation("it", "DELETE FROM orders WHERE id = 1"), "caught", 0),
        (mutation("it", "DROP TABLE orders"), "caught", 0),
        (mutation("it", f"{ADD}; DELETE FROM orders WHERE id = 1"), "gameable", 1),
        (mutation("it", "UPDATE orders SET total = 0", "pass", gap="Not checked."), "gap", 0),
        (mutation("it", "DELETE FROM orders", "pass", gap="Not checked."), "closed", 0),
        (mutation("it", ADD, "pass", harmless=True), "stable", 0),
        (mutation("it", "DELETE FROM orders", "pass", harmless=True), "brittle", 1),
        (mutation("it", "DELETE FROM gone"), "error", 1),
        (mutation("it", "DELETE FROM orders; DELETE FROM gone"), "error", 1),
        (mutation("it", "DELETE FROM orders WHERE id = 9"), "error", 1),
        (mutation("it", "UPDATE orders SET total = total", "pass", gap="Not checked."), "error", 1),
        (mutation("it", "SELECT 1", "pass", harmless=True), "error", 1),
        (mutation("it", "DELETE FROM orders", mode="remote-only"), "skipped", 0),
        ({"id": "it", "expect": "fail", "mode": "manual"}, "skipped", 0),
    ],
)
def test_a_mutation_gets_its_verdict(project, entry, verdict, exit):
    project.suite("orders", entry, EMPTIED)
    done = project.json("verify")
    assert (done.verdicts, done.exit, done.report["exit"]) == ({"it": verdict, "emptied": "caught"}, exit, exit)


@pytest.mark.parametrize("apply", ["DELETE FROM orders", "BEGIN; DROP TABLE orders; COMMIT", "DROP TABLE orders; oops"])
def test_no_mutation_outlives_its_turn(project, apply):
    project.suite("orders", mutation("first", apply), BLANKED)
    assert project.json("verify").results["blanked"]["readings"][0]["seen"] == "3"


def test_a_failure_says_where_what_and_the_cure(project):
    project.suite(
        "orders",
        BLANKED,
        mutation("typo", "DELETE FROM ordres"),
        mutation("old", "DELETE FROM orders", "pass", gap="x"),
    )
    out = project.call("verify").out
    for text in (
        "suites/mutations/orders.yaml:2",
        BLANKED["apply"],
        "saw 3",
        "no such table: ordres",
        "`expect: fail`",
    ):
        assert text in out


def test_a_probe_that_times_out_is_cnv_and_a_failure_beats_that(project):
    project.configure(timeout="200ms")
    hangs = mutation("hangs", f"DROP TABLE orders; CREATE VIEW orders AS {FOREVER.replace('count(*)', 'i')}")
    project.suite("orders", hangs, EMPTIED)
    done = project.json("verify")
    assert (done.verdicts, done.exit) == ({"hangs": "cnv", "emptied": "caught"}, 77)
    project.suite("orders", hangs, BLANKED)
    assert project.json("verify").exit == 1


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        (probe("SELECT total FROM orders LIMIT 1", "gt", 0), "LIMIT without ORDER BY"),
        (probe("SELECT total FROM orders", "gt", 0), "each_row"),
        (probe("SELECT total, date('now') FROM orders", "gt", 0), "each_row"),
        (probe("SELECT group_concat(total) FROM orders", "matches", "^[1-9]"), "group_concat"),
    ],
)
@pytest.mark.parametrize("row", [1, 3])
def test_an_answer_that_depends_on_row_order_is_flaky_with_its_cause(project, check, cause, row):
    project.spec(**check)
    project.suite("orders", mutation("zeroed", f"UPDATE orders SET total = 0 WHERE id = {row}"))
    done = project.json("verify")
    assert (done.verdicts, done.exit) == ({"zeroed": "flaky"}, 1)
    assert cause in done.results["zeroed"]["reason"]


def test_an_ordered_probe_is_not_flaky(project):
    project.spec(**probe("SELECT total FROM orders ORDER BY id LIMIT 1", "gt", 0))
    project.suite("orders", mutation("zeroed", "UPDATE orders SET total = 0 WHERE id = 1"))
    assert project.json("verify").verdicts == {"zeroed": "caught"}


def test_a_baseline_that_is_green_by_row_order_alone_is_flaky(project):
    project.spec(**probe("SELECT total FROM orders LIMIT 1", "eq", 10))
    project.suite("orders", EMPTIED)
    done = project.json("verify")
    assert (done.verdicts, done.exit) == ({"emptied": "flaky"}, 1)
    assert "baseline" in done.results["emptied"]["reason"]


def test_a_probe_that_samples_is_flaky_with_its_cause(project):
    # One mutant escapes with a chance of a half, and all sixty with none that matters.
    project.spec(**probe("SELECT total FROM orders ORDER BY random() LIMIT 1", "gt", 0))
    halved = "DELETE FROM orders WHERE id = 3; UPDATE orders SET total = 0 WHERE id = 1"
    project.suite("orders", *(mutation(f"halved-{number}", halved) for number in range(60)))
    reasons = [result["reason"] for result in project.json("verify").results.values() if result["verdict"] == "flaky"]
    assert reasons
    assert all("calls random" in reason for reason in reasons)


def test_a_bash_determiner_is_tested_by_its_probes_and_never_its_command(project):
    project.spec(kind="bash", command="touch ran; exit 1", probe=[ENOUGH_ORDERS])
    project.suite("orders", EMPTIED)
    assert project.json("verify").exit == 0
    assert not (project.root / "ran").exists()


@pytest.mark.parametrize(
    "determiner",
    [
        {"kind": "sql", "query": "SELECT count(*) FROM orders"},
        {"kind": "bash", "command": "true"},
        {"kind": "test_file", "path": "check.py"},
        {"kind": "expected_output", "source": "the log", "expect": "No error"},
        {"kind": "manual", "checklist": ["Look"]},
    ],
)
def test_a_determiner_without_probes_is_skipped_and_proves_nothing(project, determiner):
    project.spec(**determiner)
    project.suite("orders", EMPTIED)
    done = project.json("verify")
    assert (done.determiner["baseline"], done.verdicts, done.exit) == ("skipped", {"emptied": "skipped"}, 77)


def test_a_gate_that_evaluates_nothing_is_cnv(project):
    assert project.json("verify").exit == 77
    project.suite("orders")
    assert project.json("verify").exit == 77
    project.suite("orders", {**EMPTIED, "mode": "manual"})
    assert project.json("verify").exit == 77


def test_witnesses_run_only_when_asked_for_and_on_the_suites_seed(project):
    project.suite("orders", EMPTIED, seed=ADD)
    project.witnesses("orders", mutation("one-lost", "DELETE FROM orders WHERE id = 4"))
    assert project.json("verify").verdicts == {"emptied": "caught"}
    done = project.json("verify", "--witnesses")
    assert (done.verdicts["one-lost"], done.exit) == ("gameable", 1)
    assert done.results["one-lost"]["location"]["file"] == "suites/witnesses/orders.yaml"


def test_witnesses_need_no_curated_suite(project):
    project.witnesses("orders", EMPTIED)
    assert (project.json("verify").exit, project.json("verify", "--witnesses").exit) == (77, 0)


@pytest.mark.parametrize(
    ("curated", "verdicts"),
    [
        (mutation("known", ADD, "pass", gap="Not checked.", covers=["blanked"]), {"known": "gap"}),
        (mutation("blanked", ADD, "pass", gap="Not checked."), {"blanked": "gap"}),
        (mutation("known", ADD, "pass", gap="Not checked.", covers=["other"]), {"known": "gap", "blanked": "gameable"}),
        ({**EMPTIED, "covers": ["blanked"]}, {"emptied": "caught", "blanked": "gameable"}),
    ],
)
def test_only_a_documented_gap_excuses_a_witness(project, curated, verdicts):
    project.suite("orders", curated)
    project.witnesses("orders", BLANKED)
    assert project.json("verify", "--witnesses").verdicts == verdicts
