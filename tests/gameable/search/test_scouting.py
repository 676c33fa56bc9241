"""A large table is explored on a slice. That may change how long a run takes, but never its answer."""

import re

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.support import postgres
from tests.support.projects import Project, mutation, probe

ROWS = """
CREATE TABLE t (id integer PRIMARY KEY, name text, kind text, amount integer);
INSERT INTO t WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
SELECT i, 'name ' || i, CASE WHEN i % 4 = 0 THEN 'vip' ELSE 'plain' END, 1 + i % 7 FROM n;
"""
NAMES = probe("SELECT count(*) FROM t WHERE name IS NULL", "eq", 0)
CHECKS = {
    "bad-rows": NAMES,
    "most-there": probe("SELECT CASE WHEN count(*) >= 360 THEN 1 ELSE 0 END FROM t", "eq", 1),
    "total": probe("SELECT sum(amount) FROM t WHERE kind = 'vip'", "gte", 570),
}
OLDER_ROWS = "untried-older-rows-t"


def project_on(engine, folder, rows=ROWS):
    project = Project(folder, None)
    if engine == "postgresql":
        project.configure(database=postgres.server().database(rows), scratch=postgres.server().url)
    else:
        project.configure(database=project.database(sql=rows))
    return project


def scout_from_now_on(monkeypatch):
    monkeypatch.setattr("gameable._search.scouting.SLICE_ROWS", 200)
    monkeypatch.setattr("gameable._search.scouting._LARGE", 400)


def fuzz(project, *args):
    return project.json("fuzz", "--jobs", 1, "--random-seed", 1, "--budget", "10m", *args)


def failing(run):
    return {id: verdict for id, verdict in run.verdicts.items() if verdict not in ("unguarded", "tolerated")}


def untried(run):
    return [each["id"] for each in run.determiner["untried"]]


@pytest.mark.parametrize(("engine", "check"), [*(("sqlite", name) for name in CHECKS), ("postgresql", "most-there")])
def test_where_the_newest_rows_are_like_the_others_a_slice_finds_the_same(engine, check, tmp_path, monkeypatch):
    project = project_on(engine, tmp_path)
    project.spec(check, **CHECKS[check])
    whole = fuzz(project, "--no-export")
    scout_from_now_on(monkeypatch)
    scouted = fuzz(project)
    assert (untried(whole), untried(scouted)) == ([], [OLDER_ROWS])
    assert failing(scouted) == failing(whole) != {}
    assert scouted.determiner["readings"] == whole.determiner["readings"]
    assert set(project.json("verify", "--witnesses").verdicts.values()) == {"gameable"}


HISTORIES = st.lists(
    st.sampled_from(
        [
            "UPDATE t SET name = NULL WHERE id > 300;",
            "UPDATE t SET kind = 'legacy' WHERE id <= 100;",
            "UPDATE t SET kind = 'open' WHERE id > 580;",
            "UPDATE t SET amount = NULL WHERE id = 5;",
            "UPDATE t SET amount = 3 WHERE id > 350;",
        ]
    ),
    min_size=1,
    max_size=3,
    unique=True,
)
MISLEADING = st.sampled_from(
    [
        probe("SELECT count(*) FROM t WHERE name NOT LIKE 'name%'", "eq", 0),
        probe("SELECT count(*) FROM t WHERE kind = 'legacy' AND name IS NULL", "eq", 0),
        probe("SELECT count(*) FROM t WHERE name || id = '7'", "eq", 0),
        probe("SELECT count(*) FROM t WHERE kind = 'open'", "lte", 300),
        probe("SELECT count(*) FROM t WHERE amount <= 0", "eq", 0),
        probe("SELECT count(*) FROM t WHERE name = NULL", "lte", 5),
        probe("SELECT count(*) FROM (SELECT id FROM t LIMIT 1 OFFSET 900)", "eq", 0),
        probe("SELECT max(id) FROM t", "eq", 600),
    ]
)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=8,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(HISTORIES, MISLEADING)
def test_a_slice_never_changes_the_answer(tmp_path_factory, history, check):
    project = project_on("sqlite", tmp_path_factory.mktemp("project"), ROWS + "\n".join(history))
    project.spec("check", **check)
    plain = fuzz(project, "--no-export")
    with pytest.MonkeyPatch.context() as monkeypatch:
        scout_from_now_on(monkeypatch)
        first_night = fuzz(project)
        gate = project.json("verify", "--witnesses")
        forgiving = fuzz(project, "--no-export", "--fail-on", "never")

    assert first_night.exit == plain.exit
    assert set(gate.verdicts.values()) <= {"gameable"}
    # Where no witness fails the run, the whole table has the last word.
    assert untried(forgiving) == untried(plain)
    assert failing(forgiving).items() >= failing(plain).items()
    assert set(failing(forgiving)) - set(failing(plain)) <= set(gate.verdicts)


def test_a_column_that_only_older_rows_fill_is_found(tmp_path, monkeypatch):
    project = project_on("sqlite", tmp_path, ROWS + "UPDATE t SET name = NULL WHERE id > 300;")
    project.spec("names", **probe("SELECT count(*) FROM t WHERE name NOT LIKE 'name%'", "eq", 0))
    scout_from_now_on(monkeypatch)
    run = fuzz(project)
    assert (run.exit, untried(run)) == (1, [])
    assert any("name" in id for id in failing(run))


def test_older_rows_that_the_budget_does_not_reach_are_owed_until_they_are_accepted(tmp_path, monkeypatch):
    project = project_on("sqlite", tmp_path)
    project.spec("names", **NAMES)
    scout_from_now_on(monkeypatch)
    on_slice = fuzz(project).report["mutants"]
    cut_short = fuzz(project, "--max-mutants", on_slice + 3)
    assert (cut_short.exit, untried(cut_short)) == (77, [OLDER_ROWS])

    project.suite("names", {"id": OLDER_ROWS, "mode": "manual", "expect": "pass", "gap": "Too large."})
    accepted = fuzz(project)
    assert (accepted.exit, accepted.report["mutants"]) == (0, on_slice)


def test_no_floor_is_fitted_to_the_slice(tmp_path, monkeypatch):
    project = project_on("sqlite", tmp_path)
    project.spec("some", **probe("SELECT count(*) FROM t", "gte", 30))
    scout_from_now_on(monkeypatch)
    text = project.call("fuzz", "--jobs", 1, "--no-export", "--all").out
    assert set(re.findall(r"at_least: (\d+)", text)) == {"480"}


def test_a_witness_that_times_out_on_the_whole_is_untried(tmp_path, monkeypatch):
    endless = "SELECT sum(a.id + b.id + c.id + d.id) FROM t a, t b, t c, t d"
    trigger = f"CREATE TRIGGER slow BEFORE DELETE ON t WHEN (SELECT min(id) FROM t) = 1 BEGIN {endless}; END;"
    project = Project(tmp_path, None, timeout="0.3s")
    project.configure(database=project.database(sql=ROWS + trigger))
    project.spec("names", **NAMES)
    scout_from_now_on(monkeypatch)
    run = fuzz(project)
    assert "emptied-t" not in run.results
    assert "emptied-t could not be proved on the whole database" in str(run.determiner["untried"])


def test_the_next_night_changes_no_witness_and_a_tightened_check_fixes_them(tmp_path, monkeypatch):
    project = project_on("sqlite", tmp_path)
    project.spec("enough", **probe("SELECT count(*) FROM t", "gte", 360))
    scout_from_now_on(monkeypatch)
    assert fuzz(project).results["lost-rows-t"]["state"] == "new"
    written = project.files()
    assert fuzz(project).results["lost-rows-t"]["state"] == "open"
    assert project.files() == written
    # The rule is red on the slice, for lack of rows.
    floor = {"rule": "row-count", "table": "t", "at_least": 597}
    project.spec("enough", **probe("SELECT count(*) FROM t", "gte", 360), probe=[floor])
    assert fuzz(project).determiner["fixed"] == ["lost-rows-t"]


def test_a_finding_names_no_column_that_a_rule_catches_only_on_the_whole_table(tmp_path, monkeypatch):
    ledger = "CREATE TABLE ledger AS SELECT amount, sum(length(kind)) AS letters FROM t GROUP BY 1"
    project = project_on("sqlite", tmp_path, ROWS + ledger)
    total = {"rule": "total", "table": "ledger", "column": "letters", "equals": "sum(length(kind))", "other": "t"}
    total |= {"by": ["amount"], "keys": ["amount"]}
    project.spec("two", **probe("SELECT count(*) FROM t WHERE name IS NULL OR kind IS NULL", "eq", 0), probe=[total])
    scout_from_now_on(monkeypatch)
    run = fuzz(project)
    assert untried(run) == [OLDER_ROWS]
    assert run.results["blank-values-t-name"]["objects"] == ["t.name"]


def test_a_run_that_ends_among_the_masks_has_replayed_the_earlier_witnesses(tmp_path, monkeypatch):
    project = project_on("sqlite", tmp_path)
    project.spec("names", **NAMES)
    project.witnesses("names", mutation("by-hand", "UPDATE t SET amount = 0;"))
    scout_from_now_on(monkeypatch)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("gameable._search.masking.search", interrupt)
    run = fuzz(project, "--no-export")
    assert run.results["by-hand"]["state"] == "open"
    assert "untried-interrupted" in untried(run)


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_what_harden_finds_on_a_slice_it_closes_on_the_whole_table(engine, tmp_path, monkeypatch):
    project = project_on(engine, tmp_path)
    project.spec("names", **NAMES)
    with monkeypatch.context() as scouting:
        scout_from_now_on(scouting)
        scouting.setattr("gameable._runner.scheduler.cores", lambda: 1)
        assert project.call("harden", "--write", "--budget", "10m").exit == 0
    assert set(project.json("verify").verdicts.values()) == {"caught"}
    assert fuzz(project, "--fail-on", "open").exit == 0
