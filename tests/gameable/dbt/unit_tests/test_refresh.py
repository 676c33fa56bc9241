"""`refresh` after an intended change of a model, with dbt as the judge."""

import pytest

from tests.support.dbt import dbt_program, shared_library

pytestmark = pytest.mark.xdist_group("dbt")
YAML = "models/marts/marts.yml"


def test_it_shows_the_new_expected_rows_and_dbt_passes_them(tmp_path_factory, tmp_path):
    project = shared_library(tmp_path_factory.getbasetemp(), "duckdb").copy(tmp_path)
    project.call("harden", "loans", "--write", "--budget", "10m")
    project.edit(YAML, "  - name: loans_edge_cases\n", "  - name: loans_edge_cases  # kept\n")
    project.edit("models/marts/loans.sql", "coalesce(f.fees, 0)", "coalesce(f.fees, 0) + 1000")
    project.edit("models/marts/loan_fees.sql", "as fees", "as fees, count(*) as entries")
    assert project.dbt("compile").exit == 0
    before = project.files()

    shown = project.json("refresh")
    assert (shown.exit, project.files()) == (0, before)
    added = [line for line in shown.report["diff"].splitlines() if line.startswith("+ ")]
    assert any("fees: 1000" in line for line in added)
    assert any("as entries" in line for line in added)

    assert project.call("refresh", "--write").exit == 0
    assert "loans_edge_cases  # kept" in (project.root / YAML).read_text("utf-8")
    judged = project.spawn(dbt_program(), "test", "--select", "tag:gameable", env=project.env)
    assert (judged.exit, "PASS loans::loans_edge_cases" in judged.out) == (0, True), judged.out
