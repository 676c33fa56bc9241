"""A large table is explored on a slice. What is found must be what the whole table would have given."""

import re

import pytest

from tests.support import postgres
from tests.support.projects import Project, mutation, probe

ROWS = """
CREATE TABLE t (id integer PRIMARY KEY, name text, kind text, amount integer);
INSERT INTO t WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
SELECT i, 'name ' || i, CASE WHEN i % 4 = 0 THEN 'vip' ELSE 'plain' END, 1 + i % 7 FROM n;
"""
CHECKS = {
    "bad-rows": probe("SELECT count(*) FROM t WHERE name IS NULL", "eq", 0),
    "all-there": probe("SELECT count(*) FROM t", "gte", 2000),
    "most-there": probe("SELECT CASE WHEN count(*) >= 1200 THEN 1 ELSE 0 END FROM t", "eq", 1),
    "total": probe("SELECT sum(amount) FROM t WHERE kind = 'vip'", "gte", 1900),
    "each-kind": probe("SELECT min(n) FROM (SELECT kind, count(*) AS n FROM t GROUP BY 1) AS kinds", "gte", 450),
    "share": probe(
        "SELECT 100 * (SELECT count(*) FROM t WHERE name IS NULL) / (SELECT count(*) + 1 FROM t)", "lte", 40
    ),
}


def project_on(engine, folder):
    project = Project(folder, None)
    if engine == "postgresql":
        project.configure(database=postgres.server().database(ROWS), scratch=postgres.server().url)
    else:
        project.configure(database=project.database(sql=ROWS))
    return project


def scout_from_now_on(monkeypatch):
    monkeypatch.setattr("gameable._search.scouting.SLICE_ROWS", 200)
    monkeypatch.setattr("gameable._search.scouting._LARGE", 1000)


def fuzz(project, *args):
    return project.json("fuzz", "--jobs", 1, "--random-seed", 1, "--budget", "10m", *args)


def fuzz_text(project):
    return project.call("fuzz", "--jobs", 1, "--no-export", "--all").out


def failing(run):
    return {id: verdict for id, verdict in run.verdicts.items() if verdict not in ("unguarded", "tolerated")}


def was_scouted(determiner):
    return "proved on the whole" in str(determiner["notes"])


@pytest.mark.parametrize(("engine", "check"), [*(("sqlite", name) for name in CHECKS), ("postgresql", "most-there")])
def test_a_slice_gives_the_findings_of_the_whole_table_and_each_witness_holds_there(
    engine, check, tmp_path, monkeypatch
):
    project = project_on(engine, tmp_path)
    project.spec(check, **CHECKS[check])
    whole = fuzz(project, "--no-export")
    scout_from_now_on(monkeypatch)
    scouted = fuzz(project)
    assert (was_scouted(whole.determiner), was_scouted(scouted.determiner)) == (False, True)
    assert failing(scouted) == failing(whole) != {}
    assert scouted.determiner["readings"] == whole.determiner["readings"]
    assert set(project.json("verify", "--witnesses").verdicts.values()) == {"gameable"}


def test_no_floor_is_fitted_to_the_slice(tmp_path, monkeypatch):
    project = project_on("sqlite", tmp_path)
    project.spec("some", **probe("SELECT count(*) FROM t", "gte", 100))
    assert "at_least: 1600" in fuzz_text(project)
    scout_from_now_on(monkeypatch)
    assert set(re.findall(r"at_least: (\d+)", fuzz_text(project))) == {"1600"}


def test_a_witness_that_only_the_slice_lets_past_is_no_finding(tmp_path, monkeypatch):
    project = project_on("sqlite", tmp_path)
    project.spec("old", **probe("SELECT count(*) FROM t WHERE name IS NULL OR name || id = '7'", "eq", 0))
    scout_from_now_on(monkeypatch)
    run = fuzz(project)
    assert was_scouted(run.determiner)
    assert "UPDATE t SET name = '';" not in [each["apply"] for each in run.results.values()]


def test_a_witness_that_times_out_on_the_whole_is_cnv(tmp_path, monkeypatch):
    endless = (
        "WHEN (SELECT min(id) FROM t) = 1 BEGIN SELECT sum(a.id + b.id + c.id + d.id) FROM t a, t b, t c, t d; END;"
    )
    project = Project(tmp_path, None, timeout="0.3s")
    project.configure(database=project.database(sql=f"{ROWS} CREATE TRIGGER slow BEFORE DELETE ON t {endless}"))
    project.spec("names", **CHECKS["bad-rows"])
    scout_from_now_on(monkeypatch)
    run = fuzz(project, "--fail-on", "never")
    assert (run.exit, "emptied-t" in run.results) == (77, False)
    assert "emptied-t could not be proved on the whole database" in str(run.determiner["notes"])


def test_the_next_night_changes_no_witness_and_a_tightened_check_fixes_them(tmp_path, monkeypatch):
    project = project_on("sqlite", tmp_path)
    project.spec("enough", **probe("SELECT count(*) FROM t", "gte", 1200))
    scout_from_now_on(monkeypatch)
    assert fuzz(project).results["lost-rows-t"]["state"] == "new"
    written = project.files()
    assert fuzz(project).results["lost-rows-t"]["state"] == "open"
    assert project.files() == written
    # The rule is red on the slice, for lack of rows.
    floor = {"rule": "row-count", "table": "t", "at_least": 1990}
    project.spec("enough", **probe("SELECT count(*) FROM t", "gte", 1200), probe=[floor])
    run = fuzz(project)
    assert was_scouted(run.determiner)
    assert run.determiner["fixed"] == ["lost-rows-t"]


def findings(run):
    return {id: run.results[id]["objects"] for id in failing(run)}


AGED = f"""{ROWS}
UPDATE t SET kind = CASE WHEN id <= 300 THEN 'legacy' WHEN id > 1950 THEN 'open' ELSE kind END;
UPDATE t SET amount = NULL WHERE id = 5;
"""
MISLEADING = {
    "only-old-rows": (probe("SELECT count(*) FROM t WHERE kind = 'legacy' AND name IS NULL", "eq", 0), False),
    "a-backlog-larger-than-the-slice": (probe("SELECT count(*) <= 300 FROM t WHERE kind = 'open'", "eq", 1), False),
    "a-first-row-that-differs": (probe("SELECT count(*) FROM t WHERE id > 100", "gte", 1500), True),
    "a-rewrite-that-old-rows-fail": (probe("SELECT count(*) FROM t WHERE amount <= 0", "eq", 0), True),
    "a-scaled-count-that-cannot-fail": (probe("SELECT count(*) FROM t WHERE name = NULL", "lte", 5), True),
}


@pytest.mark.parametrize("check", MISLEADING)
def test_no_finding_is_lost_where_the_newest_rows_mislead(check, tmp_path, monkeypatch):
    project, (determiner, scouts) = Project(tmp_path, None), MISLEADING[check]
    project.configure(database=project.database(sql=AGED))
    project.spec(check, **determiner)
    whole = fuzz(project, "--no-export")
    scout_from_now_on(monkeypatch)
    scouted = fuzz(project)
    assert findings(scouted) == findings(whole) != {}
    assert (was_scouted(scouted.determiner), scouted.determiner["swept"]) == (scouts, True)


def test_a_finding_names_no_column_that_a_rule_catches_only_on_the_whole_table(tmp_path, monkeypatch):
    project = Project(tmp_path, None)
    ledger = "CREATE TABLE ledger AS SELECT amount, sum(length(kind)) AS letters FROM t GROUP BY 1"
    project.configure(database=project.database(sql=ROWS + ledger))
    total = {"rule": "total", "table": "ledger", "column": "letters", "equals": "sum(length(kind))", "other": "t"}
    total |= {"by": ["amount"], "keys": ["amount"]}
    project.spec("two", **probe("SELECT count(*) FROM t WHERE name IS NULL OR kind IS NULL", "eq", 0), probe=[total])
    scout_from_now_on(monkeypatch)
    run = fuzz(project)
    assert was_scouted(run.determiner)
    assert run.results["blank-values-t-name"]["objects"] == ["t.name"]


def test_a_brittle_probe_is_shown_with_the_numbers_of_the_whole_table(tmp_path, monkeypatch):
    project = project_on("sqlite", tmp_path)
    project.spec(
        "last", **probe("SELECT max(id) FROM t", "eq", 2000), probe=[probe("SELECT count(*) FROM t", "gte", 9)]
    )
    whole = fuzz(project, "--no-export").results["brittle-new-row-t"]
    scout_from_now_on(monkeypatch)
    assert fuzz(project).results["brittle-new-row-t"] == whole


def test_a_run_that_ends_among_the_masks_has_replayed_the_earlier_witnesses(tmp_path, monkeypatch):
    project = project_on("sqlite", tmp_path)
    project.spec("names", **CHECKS["bad-rows"])
    project.witnesses("names", mutation("by-hand", "UPDATE t SET amount = 0;"))
    scout_from_now_on(monkeypatch)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("gameable._search.stages.search", interrupt)
    assert fuzz(project, "--no-export").results["by-hand"]["state"] == "open"


def test_a_cap_on_recent_rows_that_a_slice_cannot_reach_is_tried_on_the_whole_table(tmp_path, monkeypatch):
    project = project_on("sqlite", tmp_path)
    project.spec("few", **probe("SELECT count(*) FROM t WHERE id > 1950", "lte", 300))
    scout_from_now_on(monkeypatch)
    run = fuzz(project, "--max-mutants", 1)
    assert (run.determiner["baseline"], was_scouted(run.determiner)) == ("green", False)
