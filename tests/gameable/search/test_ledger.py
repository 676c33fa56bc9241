"""A finding's life: new, exported and open, then fixed, promoted or accepted."""

import pytest
import yaml

from tests.support.projects import Project, mutation, probe

SCHEMA = "CREATE TABLE notes (id INTEGER PRIMARY KEY, title TEXT{more}); INSERT INTO notes VALUES {rows};"
ONE = SCHEMA.format(more="", rows="(1, 'a'), (2, 'b'), (3, 'c')")
TWO = SCHEMA.format(more=", body TEXT", rows="(1, 'a', 'x'), (2, 'b', 'y'), (3, 'c', 'z')")
BLANK = "blank-values-notes-title"


def no_nulls(*columns):
    return probe(f"SELECT count(*) FROM notes WHERE {' OR '.join(f'{c} IS NULL' for c in columns)}", "eq", 0)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, ONE)
    project.spec("notes", **no_nulls("title"))
    return project


def fuzz(project, *flags):
    return project.json("fuzz", "--max-mutants", 150, *flags)


def states(run):
    return {id: result["state"] for id, result in run.results.items() if result["verdict"] in ("gameable", "vacuous")}


def exported(project):
    return [
        each["id"]
        for each in yaml.safe_load((project.root / "suites/witnesses/notes.yaml").read_text())["mutations"] or ()
    ]


def test_new_findings_fail_once_and_then_stay_open(project):
    first = fuzz(project, "--random-seed", 1)
    assert (first.exit, set(states(first).values())) == (1, {"new"})
    assert exported(project) == ["emptied-notes", BLANK]
    assert set(states(first)) == set(exported(project))
    before = project.files()
    again = fuzz(project, "--random-seed", 2)
    assert (again.exit, states(again)) == (0, dict.fromkeys(states(first), "open"))
    assert project.files() == before
    assert "0 new, 2 still open" in project.call("fuzz", "--max-mutants", 150).out


def test_fail_on_chooses_the_findings_that_fail(project):
    assert fuzz(project, "--fail-on", "never").exit == 0
    assert fuzz(project, "--fail-on", "open").exit == 1


def test_no_export_writes_nothing(project):
    before = project.files()
    assert fuzz(project, "--no-export").exit == 1
    assert project.files() == before


def test_a_witness_that_is_caught_is_fixed_and_would_be_new_again(project):
    fuzz(project)
    project.spec("notes", **no_nulls("nullif(trim(title, char(9, 10, 32)), '')"))
    assert fuzz(project).determiner["fixed"] == [BLANK]
    assert BLANK not in exported(project)
    project.spec("notes", **no_nulls("title"))
    assert states(fuzz(project))[BLANK] == "new"


@pytest.mark.parametrize(("promote", "successor"), [(False, BLANK), (True, f"{BLANK}-2")])
def test_a_variant_that_gets_past_the_mended_probe_is_new(project, promote, successor):
    fuzz(project)
    if promote:
        project.call("promote", "notes", BLANK)
    project.spec("notes", **no_nulls("nullif(title, '')"))
    run = fuzz(project)
    assert (run.results[successor]["state"], run.results[successor]["apply"]) == (
        "new",
        "UPDATE notes SET title = ' ';",
    )
    assert states(fuzz(project))[successor] == "open"


def test_a_witness_that_this_run_did_not_find_is_still_open(project):
    fuzz(project, "--claim-all")
    assert states(fuzz(project))["retyped-column-notes-title"] == "open"


@pytest.mark.parametrize("accept", ["export", "promote", "by hand"])
def test_a_finding_that_spreads_to_another_column_is_new(project, accept):
    fuzz(project)
    if accept == "promote":
        assert project.call("promote", "notes", BLANK, "--gap", "Titles may be blank.").exit == 0
    if accept == "by hand":
        project.suite("notes", mutation("blank", "UPDATE notes SET title = ''", "pass", covers=[BLANK]))
    assert states(fuzz(project))[BLANK] == ("open" if accept == "export" else "accepted")
    project.write("schema.sql", TWO)
    project.spec("notes", **no_nulls("title", "body"))
    assert states(fuzz(project))[BLANK] == "new"
    assert states(fuzz(project))[BLANK] != "new"


def test_a_promoted_witness_fails_the_gate_until_it_is_caught(project):
    suite = project.write(
        "suites/mutations/notes.yaml", "# Ours.\nmutations:\n  - {id: gone, apply: DROP TABLE notes, expect: fail}\n"
    )
    text = suite.read_text()
    fuzz(project)
    assert project.call("promote", "notes", BLANK).exit == 0
    assert suite.read_text().startswith(text)
    assert BLANK not in exported(project)
    assert project.json("verify").verdicts == {"gone": "caught", BLANK: "gameable"}
    assert (fuzz(project).exit, BLANK in exported(project)) == (0, False)
    project.spec("notes", **no_nulls("nullif(title, '')"))
    assert project.call("verify").exit == 0


def test_a_vacuous_probe_is_new_until_it_is_accepted(project):
    project.spec("notes", **probe("SELECT count(*) FROM notes WHERE title = NULL", "eq", 0))
    (finding,) = states(fuzz(project))
    assert states(fuzz(project)) == {finding: "new"}
    refused = project.call("promote", "notes", finding)
    assert (refused.exit, '--gap "why"' in refused.err) == (2, True)
    assert project.call("promote", "notes", finding, "--gap", "It is a placeholder.").exit == 0
    assert states(fuzz(project)) == {finding: "accepted"}


def test_an_unknown_finding_changes_nothing_and_names_the_nearest(project):
    fuzz(project)
    before = project.files()
    run = project.call("promote", "notes", "emptied-notes", "blank-values-notes-titel")
    assert (run.exit, f"Did you mean `{BLANK}`?" in run.err, project.files()) == (2, True, before)


@pytest.mark.parametrize(("stored", "state"), [("fan-out-codes", "accepted"), ("doubled-batch-codes", "new")])
def test_a_gap_that_names_a_fault_as_the_first_release_did_accepts_that_fault_alone(tmp_path, stored, state):
    rows = ", ".join(f"('k{n}')" for n in range(120))
    project = Project(tmp_path, f"CREATE TABLE codes (code TEXT); INSERT INTO codes VALUES {rows};")
    project.spec("codes", **probe("SELECT count(*) FROM codes", "lte", 130))
    gap = {
        "id": "repeats",
        "apply": "INSERT INTO codes VALUES ('k1')",
        "expect": "pass",
        "gap": "Fine.",
        "covers": [stored],
    }
    project.suite("codes", gap)
    assert states(project.json("fuzz", "--claim-all"))["repeated-rows-codes-in-few-rows"] == state
