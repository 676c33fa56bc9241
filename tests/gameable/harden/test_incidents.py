from pathlib import Path

import pytest
import yaml

from tests.support.projects import Project, mutation

CASES = yaml.safe_load(Path(__file__).with_name("incidents.yaml").read_text("utf-8"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_probes_written_without_sight_of_a_fault_catch_it_and_stay_green_through_ordinary_life(tmp_path, case):
    project = Project(tmp_path, None, database="app.db")
    project.database(sql=case["schema"])
    project.spec("check", **case["check"])
    life = mutation("life", case["harmless"], "pass", harmless=True)
    project.suite("check", mutation("break", case["break"]))
    assert project.json("verify").verdicts == {"break": "gameable"}

    project.suite("check", mutation("unrelated", "CREATE TABLE later (a)", "pass", harmless=True))
    assert set(project.json("harden", "--claim-all", "--write").verdicts.values()) == {"gameable"}
    project.suite("check", mutation("break", case["break"]), life)

    assert project.json("verify").verdicts == {"break": "caught", "life": "stable"}
