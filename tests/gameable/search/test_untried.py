"""A run passes only when it has judged all that it owed. The rest is listed, and can be accepted by its id."""

import pytest

from tests.support.fuzzing import LIBRARY
from tests.support.projects import Project, mutation, probe

ENOUGH = probe("SELECT count(*) FROM loans", "gte", 190)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, LIBRARY)


def fuzz(project, *flags):
    return project.json("fuzz", "--jobs", 1, "--budget", "10m", "--no-export", "--fail-on", "never", *flags)


def untried(run):
    return {each["id"]: each["cause"] for each in run.determiner["untried"]}


def gap(id):
    return {"id": id, "mode": "manual", "expect": "pass", "gap": "Known."}


def test_every_run_that_is_cut_short_before_its_masks_are_done_owes_them(project):
    project.spec("check", **ENOUGH)
    whole = fuzz(project)
    assert (whole.exit, untried(whole)) == (0, {})
    holes = {id for id, verdict in whole.verdicts.items() if verdict == "gameable"}
    exits = set()
    for mutants in range(1, whole.report["mutants"], whole.report["mutants"] // 6):
        run = fuzz(project, "--max-mutants", mutants)
        exits.add(run.exit)
        if run.exit == 0:
            assert holes <= set(run.verdicts)
        else:
            assert untried(run) == {"untried-budget": "budget"}
    assert exits == {0, 77}


def test_a_table_without_rows_is_owed_until_it_is_accepted(tmp_path):
    project = Project(tmp_path, "CREATE TABLE failures (id INTEGER PRIMARY KEY, state TEXT)")
    project.spec("check", **probe("SELECT count(*) FROM failures WHERE state = 'open'", "eq", 0))
    run = fuzz(project)
    assert (run.exit, untried(run)) == (77, {"untried-rows-failures": "no-rows"})
    project.suite("check", gap("untried-rows-failures"))
    assert fuzz(project).exit == 0


def test_a_command_that_never_opens_the_copy_earns_no_pass(project):
    project.spec("check", probe=[{"command": "true", "label": "elsewhere"}])
    project.suite("check", guards=[{"object": "members.login", "aspects": ["presence"]}])
    run = fuzz(project)
    assert (run.exit, untried(run)) == (77, {"untried-probe-elsewhere": "unreached"})


def test_a_baseline_that_goes_red_during_the_run_proves_no_catch(project, monkeypatch):
    project.spec("check", **ENOUGH)
    monkeypatch.setattr("gameable._search.stages.why_aged", lambda *_: "saw 0")
    run = fuzz(project)
    assert (run.exit, untried(run)) == (77, {"untried-control": "control"})


@pytest.mark.parametrize("command", [("verify",), ("fuzz", "--fail-on", "never", "--no-export"), ("harden",)])
def test_a_configured_slice_owes_the_other_rows(tmp_path, command):
    project = Project(tmp_path, None, slice=100)
    project.configure(database=project.database(sql=LIBRARY))
    project.spec("check", probe=[{"rule": "not-null", "table": "loans", "columns": ["fee"]}])
    no_fees = mutation("no-fees", "UPDATE loans SET fee = NULL")
    project.suite("check", no_fees)
    run = project.json(*command)
    assert (run.exit, untried(run)) == (77, {"untried-older-rows-loans": "slice"})
    project.suite("check", no_fees, gap("untried-older-rows-loans"))
    assert project.json(*command).exit == 0
