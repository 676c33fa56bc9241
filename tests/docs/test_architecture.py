"""The architecture page matches the tree, and its walk-throughs work."""

import re
import shutil
import tomllib
from graphlib import TopologicalSorter

import grimp

from tests.docs.generate import DOCS
from tests.support.projects import CHECKOUT, Project

PAGE = (DOCS / "architecture.md").read_text("utf-8")
DISKS = """
CREATE TABLE disks (id INTEGER PRIMARY KEY, label TEXT, used_percent INTEGER);
INSERT INTO disks WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 120)
SELECT i, 'disk ' || i, i % 97 FROM n;
"""


def section(heading):
    return PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def test_it_draws_the_layers_that_are_enforced():
    contracts = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]["contracts"]
    rows = re.findall(r"^\| (`.*?`) \|", section("The layers of gameable"), re.MULTILINE)
    assert [" | ".join(re.findall(r"`(\w+)`", row)) for row in rows] == contracts[0]["layers"]


def test_no_module_is_part_of_an_import_cycle():
    graph = grimp.build_graph("gameable", "hypothesis_ddl", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


def test_it_names_every_module_of_the_fuzzer():
    named = set(re.findall(r"`(?:_search/)?([a-z]\w*)(?:\.py)?`", section("The fuzzer")))
    assert named == {path.stem for path in (CHECKOUT / "fuzz/gameable/_search").glob("[a-z]*")}


def test_the_excerpts_of_an_engine_are_in_the_source():
    files = [path for root in ("fuzz", "strategies") for path in (CHECKOUT / root).rglob("*.py")]
    source = " ".join(word for path in files for word in path.read_text("utf-8").split())
    excerpts = re.findall(r"```text\n(.*?)```", section("Add an engine"), re.DOTALL)
    assert excerpts
    assert [each for each in excerpts if " ".join(each.split()) not in source] == []


def test_the_new_edit_is_made_the_new_operator_finds_a_hole_and_the_new_rule_is_learned(tmp_path):
    for folder in ("fuzz", "strategies", "docs", "tests/docs"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder)
    package = tmp_path / "strategies/hypothesis_ddl"
    for text, name in re.findall(r"```python\n(# (\S+)\n.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).write_text(text, "utf-8")
    for name, edit in {
        "edits/editor.py": "from hypothesis_ddl.edits import letters\n",
        "rules/__init__.py": "from hypothesis_ddl.rules.ceiling import Ceiling\n",
        "learning/learner.py": "from hypothesis_ddl.learning import ceilings\n_ROW_LEARNERS += (ceilings.learn,)\n",
    }.items():
        (package / name).write_text((package / name).read_text("utf-8") + edit, "utf-8")
    env = {"PYTHONPATH": f"{tmp_path / 'fuzz'}:{package.parent}"}
    project = Project(tmp_path / "project", None, database="app.db")
    project.database(sql=DISKS)
    assert project.spawn("python", tmp_path / "tests/docs/generate.py", env=env).exit == 0

    edited = (
        "from hypothesis_ddl.edits import edits_of; print([e.sql for e in edits_of('SELECT lower(a)', 'postgres')])"
    )
    assert "SELECT initcap(a)" in project.spawn("python", "-c", edited, env=env).out

    assert project.spawn("gameable", "init", env=env).exit == 0
    rule = "{rule: ceiling, table: disks, column: used_percent, highest: 100}"
    assert rule in (project.root / "suites/specs/disks.yaml").read_text("utf-8")

    query = ("--db", "app.db", "--query", "SELECT count(*) FROM disks", "--compare", "gte 100")
    findings = project.spawn("gameable", "fuzz", *query, "--claim-all", "--json", env=env).results.values()
    assert "quoted-values-disks-label" in [name for finding in findings for name in finding["covers"]]
