"""Workers share what they learn of a baseline, and it changes no answer."""

import time

import pytest

from gameable._engines.base import Rows, Trouble
from gameable._runner.sharing import SharedAnswers
from tests.support.fuzzing import LIBRARY
from tests.support.projects import Project, probe

FIRST, SECOND = Rows([(1, "one", b"\xff")]), Rows([(2,)])


def slowly(reply):
    def ask():
        time.sleep(0.01)
        return reply

    return ask


def test_a_slow_reply_serves_the_same_query_on_the_same_baseline_and_no_other(tmp_path):
    SharedAnswers(tmp_path, 0).answer("SELECT a", slowly(FIRST))
    assert SharedAnswers(tmp_path, 0).answer("SELECT a", slowly(SECOND)) == FIRST
    assert SharedAnswers(tmp_path, 0).answer("SELECT b", slowly(SECOND)) == SECOND
    assert SharedAnswers(tmp_path, 1).answer("SELECT a", slowly(SECOND)) == SECOND


@pytest.mark.parametrize(("folder", "first"), [(".", Trouble("locked")), ("gone", FIRST)])
def test_after_trouble_or_without_a_folder_a_worker_asks_for_itself(tmp_path, folder, first):
    shared = SharedAnswers(tmp_path / folder, 0)
    assert shared.answer("SELECT a", slowly(first)) == first
    assert shared.answer("SELECT a", slowly(SECOND)) == SECOND


def test_a_question_that_leads_to_another_is_answered_once_too(tmp_path):
    def outer():
        return SharedAnswers(tmp_path, 0).answer("inner", slowly(FIRST)), "and more"

    assert SharedAnswers(tmp_path, 0).answer("outer", outer) == (FIRST, "and more")
    assert SharedAnswers(tmp_path, 0).answer("outer", slowly(SECOND)) == (FIRST, "and more")


@pytest.mark.parametrize("claims", [(), ("--claim-all",)])
def test_two_workers_give_the_findings_cures_and_score_of_one(tmp_path, claims):
    project = Project(tmp_path, LIBRARY)
    for id, rows in (("few", 3000), ("many", 6000)):
        project.spec(id, **probe("SELECT count(*) FROM visits WHERE page IS NULL", "eq", 0))
        visits = f"SELECT value AS id, '/page/' || value AS page FROM generate_series(1, {rows})"
        project.suite(id, seed=f"CREATE TABLE visits AS {visits}")

    def answer(jobs):
        flags = ("--no-export", "--random-seed", 1, "--now", "2030-05-06T07:08:09", "--budget", "10m", "--jobs", jobs)
        report = project.spawn("gameable", "fuzz", "--json", *flags, *claims).report
        return [each["results"] for each in report["determiners"]], report["ordinary_faults"]

    assert answer(2) == answer(1)
