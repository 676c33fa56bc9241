"""A large gate runs on every core, and says what it would have said on one."""

import os

import pytest

from tests.support.projects import BLANKED, EMPTIED, ENOUGH_ORDERS, Project, mutation, probe


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    for id in ("holes", "bad-seed", "sound"):
        project.spec(id, **ENOUGH_ORDERS)
    project.spec("red", **probe("SELECT count(*) FROM orders", "gt", 9))
    project.suite("holes", EMPTIED, BLANKED, mutation("typo", "DELETE FROM odrers"))
    project.suite("bad-seed", EMPTIED, seed="INSERT INTO nowhere VALUES (1)")
    project.suite("sound", EMPTIED, seed="INSERT INTO orders VALUES (4, 'di', 40)")
    project.suite("red", EMPTIED)
    return project


def use_workers(monkeypatch):
    monkeypatch.setattr("gameable._gate.suites._QUERIES_FOR_WORKERS", 1)
    monkeypatch.setattr("gameable._runner.scheduler.cores", lambda: 2)


def test_workers_give_the_same_report(project, monkeypatch):
    alone = project.json("verify")
    use_workers(monkeypatch)
    shared = project.json("verify")
    assert (shared.exit, shared.report["determiners"]) == (1, alone.report["determiners"])


def test_a_worker_that_dies_leaves_its_suite_unverified(project, monkeypatch):
    use_workers(monkeypatch)
    monkeypatch.setattr("gameable._gate.running.confirmed", lambda *_: os._exit(9))
    run = project.json("verify", "sound", "red")
    assert (run.exit, {each["baseline"] for each in run.report["determiners"]}) == (77, {"cnv"})
    assert "a worker died" in run.out
