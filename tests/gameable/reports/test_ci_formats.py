from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from gameable._model.errors import Exit, Problem
from gameable._model.results import DeterminerReport, FailOn, Report, Result, Status, Verdict
from gameable._reports.github import to_annotations, to_summary
from gameable._reports.junit import to_junit
from tests.support.reports import BLANKED, CUT_SHORT, at, fuzzed, of, verified


def outcomes(report):
    cases = ElementTree.fromstring(to_junit(report)).iter("testcase")
    return {case.get("name"): next((each.tag for each in case if each.tag != "system-out"), "passed") for case in cases}


def test_junit_has_a_case_for_each_mutation_and_counts_them():
    assert outcomes(verified()) == {
        "(baseline)": "passed",
        "emptied": "passed",
        "blanked": "failure",
        "repriced": "skipped",
        "halved": "passed",
        "disk-full": "skipped",
    }
    root = ElementTree.fromstring(to_junit(verified()))
    assert root[0].attrib == {"name": "orders", "tests": "6", "failures": "1", "errors": "0", "skipped": "2"}
    assert "suites/mutations/orders.yaml:7" in root.find(".//failure").text


@pytest.mark.parametrize(("fail_on", "failures"), [("new", [BLANKED.id]), ("open", ["copied-rows-orders", BLANKED.id])])
def test_junit_fails_the_findings_that_fail_the_run(fail_on, failures):
    found = outcomes(replace(fuzzed(), fail_on=FailOn(fail_on)))
    assert [name for name, outcome in found.items() if outcome == "failure"] == failures


@pytest.mark.parametrize(
    ("report", "worst"),
    [
        (Report("verify", Exit.CNV), "error"),
        (Report("verify", Exit.USAGE, problems=(Problem("Bad.", location=at(1)),)), "error"),
        (Report("lint", Exit.FAILED, problems=(Problem("Odd.", warning=True),)), "failure"),
        (Report("run", Exit.FAILED, (DeterminerReport("orders", Status.RED),)), "failure"),
        (Report("fuzz", Exit.CNV, (DeterminerReport("orders", Status.CNV),)), "error"),
        (of("verify", Result("slow", Verdict.CNV), exit=Exit.CNV), "error"),
        (of("verify", Result("manual", Verdict.SKIPPED), exit=Exit.CNV), "error"),
        (of("fuzz", exit=Exit.CNV, untried=(CUT_SHORT,)), "error"),
    ],
)
def test_junit_is_never_green_when_the_run_was_not(report, worst):
    assert list(outcomes(report).values()).count(worst) == 1


def test_junit_of_a_clean_lint_is_not_empty():
    assert outcomes(Report("lint", Exit.OK)) == {"(run)": "passed"}


def test_annotations_point_at_the_suites_line_from_the_repositorys_root(tmp_path, monkeypatch):
    (tmp_path / "service").mkdir()
    monkeypatch.chdir(tmp_path / "service")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    assert [line.split("::")[1] for line in to_annotations(verified()).splitlines()] == [
        "error file=service/suites/mutations/orders.yaml,line=7,title=GAMEABLE orders blanked",
        "notice file=service/suites/mutations/orders.yaml,line=15,title=closed orders halved",
    ]


def test_a_finding_without_a_file_is_annotated_on_its_spec(monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd()))
    assert to_annotations(fuzzed()).startswith("::error file=suites/specs/orders.yaml,line=1,")


def test_a_clean_run_has_no_annotation():
    assert to_annotations(of("verify", Result("emptied", Verdict.CAUGHT), exit=Exit.OK)) == ""


def test_the_summary_gives_the_outcome_the_claims_and_the_sql():
    summary = to_summary(fuzzed())
    assert "FAILED: 1 new, 1 still open" in summary
    assert "| orders | green | 3 GAMEABLE, 1 tolerated; claims 2 of 8 aspects, 3 survivors unguarded |" in summary
    assert BLANKED.apply in summary


def test_thousands_of_findings_stay_within_githubs_limits():
    report = of("fuzz", *[BLANKED] * 2000)
    *named, rest = to_annotations(report).splitlines()
    assert (len(named), rest.startswith("::error title="), " more::" in rest) == (9, True, True)
    summary = to_summary(report)
    assert len(summary.encode()) < 2**20
    assert "The rest does not fit" in summary
    assert summary.count("```") % 2 == 0
