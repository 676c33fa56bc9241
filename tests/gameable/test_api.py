"""The Python API."""

import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

import gameable
from tests.support.projects import BLANKED, EMPTIED, ENOUGH_ORDERS, Project, probe


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.spec("orders", **ENOUGH_ORDERS, probe=[probe("SELECT min(total) FROM orders", "gt", 0, label="paid")])
    project.suite("orders", EMPTIED, BLANKED, seed="INSERT INTO orders VALUES (4, 'di', 40)")
    return project


def test_the_public_names_are_these():
    functions = {"verify", "fuzz", "resolve_target", "run_sql", "probes_for", "run_probe_list", "provision_template"}
    assert set(dir(gameable)) == functions | {"CNV_EXIT", "GameableError", "Report"}
    assert all(callable(getattr(gameable, name)) for name in functions)


def test_verify_gives_the_gates_report(project):
    report = gameable.verify("orders", root=project.root)
    assert (report.exit, [result.verdict for result in report.determiners[0].results]) == (1, ["caught", "gameable"])


def test_fuzz_gives_findings(project):
    report = gameable.fuzz(root=project.root, max_mutants=200, random_seed=3, export=False)
    assert "copied-rows-orders" in [result.id for result in report.determiners[0].results]
    assert (report.random_seed, (project.root / "suites/witnesses").exists()) == (3, False)


def test_a_provisioned_template_is_seeded_and_then_gone(project):
    probes = gameable.probes_for("orders", root=project.root)
    assert probes[1].label == "paid"
    with gameable.provision_template("orders", root=project.root) as database:
        assert gameable.run_sql("SELECT count(*) FROM orders", database) == [(4,)]
        assert gameable.run_probe_list(probes, database).exit == 0
        with closing(sqlite3.connect(database)) as db, db:
            db.execute("DELETE FROM orders")
        assert gameable.run_probe_list(probes, database).exit == 1
    assert gameable.run_probe_list(probes, database).exit == gameable.CNV_EXIT


def test_run_sql_only_reads_and_sees_the_given_clock(project):
    target = gameable.resolve_target(project.database(), now=datetime(2031, 2, 3))
    assert gameable.run_sql("SELECT date('now')", target) == [("2031-02-03",)]
    with pytest.raises(gameable.GameableError) as refused:
        gameable.run_sql("DELETE FROM orders", target)
    assert (refused.value.exit, gameable.run_sql("SELECT count(*) FROM orders", target)) == (1, [(3,)])


def test_no_probes_are_never_green(project):
    assert gameable.run_probe_list([], project.database()).exit == gameable.CNV_EXIT


def test_verify_and_fuzz_take_a_path_for_their_target(project):
    database = project.database(sql="CREATE TABLE orders (total)")
    for command in (gameable.verify, gameable.fuzz):
        assert command(root=project.root, target=database).determiners[0].baseline == "red"


def test_a_misspelt_root_does_not_lead_to_the_project_above_it(project):
    with pytest.raises(gameable.GameableError, match="is no folder"):
        gameable.verify(root=project.root / "servcies")
