"""The workflows pass actionlint, and their shell steps do their job on a project."""

import os
import re
import shutil
import tomllib

import pytest
import yaml

from tests.support.needs import need
from tests.support.projects import BLANKED, CHECKOUT, EMPTIED, PROGRAMS, Project

WORKFLOWS = sorted((CHECKOUT / ".github" / "workflows").glob("*.yml"))

# `uv run X` runs X, and the fuzzer stops early. `gh` keeps its one pull request and its one comment in files.
UV = '#!/bin/sh\nshift\ncase "$2" in fuzz) exec "$@" --max-mutants 150 --random-seed 1;; esac\nexec "$@"\n'
GH = """#!/bin/sh
case "$2" in
    list) cat "$0.log";;
    create) echo "$@" >> "$0.log";;
    --paginate) [ ! -e "$0.comment" ] || echo 1;;
    --method) echo "$3" >> "$0.log"; cp body.md "$0.comment";;
esac
"""


def workflow(name):
    return yaml.safe_load((CHECKOUT / ".github" / "workflows" / name).read_text())


@pytest.fixture
def run_job(tmp_path):
    """The exit code of each of a job's shell steps. `env` stands for its expressions."""
    tools = Project(tmp_path / "tools", None)
    tools.write("gh.log", "")
    for name, script in [("uv", UV), ("gh", GH)]:
        tools.write(name, script).chmod(0o755)

    def run_job(project, name, job, **env):
        flow = workflow(name)
        env = {"PATH": os.pathsep.join(map(str, (tools.root, PROGRAMS, os.environ["PATH"]))), **env}
        steps = [step for step in flow["jobs"][job]["steps"] if "run" in step]
        return [
            project.spawn(
                "bash", "-e", "-c", step["run"], env={**flow.get("env", {}), **step.get("env", {}), **env}
            ).exit
            for step in steps
        ]

    return run_job


def test_the_workflows_pass_actionlint(project):
    done = project.spawn(need(shutil.which("actionlint"), "actionlint is missing"), *WORKFLOWS)
    assert (done.exit, done.out) == (0, "")


def test_only_the_job_that_runs_no_project_code_may_write():
    flows = [workflow(path.name) for path in WORKFLOWS]
    assert [flow["permissions"] for flow in flows] == [{"contents": "read"}] * len(flows)
    writers = [job for flow in flows for job in flow["jobs"].values() if "permissions" in job]
    steps = [step for job in writers for step in job["steps"]]
    assert len(writers) == 2
    assert not any(re.search(r"(^|[;&|(])\s*(uv|pip|python|gameable) ", step.get("run", ""), re.M) for step in steps)
    assert not any(
        "checkout" in step.get("uses", "") for step in workflow("pull-request.yml")["jobs"]["comment"]["steps"]
    )


def test_a_pull_request_gets_one_comment_which_later_runs_replace(project, run_job, commit, tmp_path):
    def comment():
        assert run_job(project, "pull-request.yml", "comment", NUMBER=7, GITHUB_REPOSITORY="a/b") == [0]
        return (tmp_path / "tools" / "gh.comment").read_text()

    project.write("migrations/001_notes.sql", "CREATE TABLE notes (line TEXT);")
    commit(project.root)
    assert run_job(project, "pull-request.yml", "try", BASE="main") == [0, 0]
    assert comment().count(": PASSED") == 2
    shutil.rmtree(project.root / "comment")
    assert "PASSED" not in comment()
    assert (tmp_path / "tools" / "gh.log").read_text().split() == ["POST", "PATCH"]


def test_the_ci_script_runs_the_steps_of_poe_ci():
    steps = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["poe"]["tasks"]["ci"]["sequence"]
    assert re.findall(r"^uv run poe (.*)", (CHECKOUT / ".ci" / "run").read_text(), re.MULTILINE) == steps


@pytest.mark.parametrize(
    ("mutations", "shards", "exits"),
    [([EMPTIED], [1, 2], [0, 0, 0]), ([EMPTIED, BLANKED], [1, 2], [0, 1, 1]), ([EMPTIED], [1], [0, 77])],
)
def test_the_gates_report_job_answers_for_all_shards(project, run_job, mutations, shards, exits):
    project.suite("orders", *mutations)
    verified = [code for shard in shards for code in run_job(project, "gate.yml", "verify", SHARD=shard, SHARDS=2)]
    assert verified + run_job(project, "gate.yml", "report") == exits
    assert "emptied" in (project.root / "gate.html").read_text()


def test_the_nightly_fuzz_offers_new_witnesses_once_until_they_are_merged(project, run_job, git, commit, tmp_path):
    commit(project.root)
    git(tmp_path, "clone", "--bare", project.root, "origin")

    def checkout(name):
        git(tmp_path, "clone", "origin", name)
        return Project(tmp_path / name)

    def night(number):
        """Each job has its own checkout, and the patch passes between them."""
        fuzz, offer = checkout(f"fuzz-{number}"), checkout(f"offer-{number}")
        fuzzed = run_job(fuzz, "nightly-fuzz.yml", "fuzz")
        assert (fuzz.root / "fuzz.html").exists()
        shutil.copy(fuzz.root / "witnesses.patch", offer.root)
        return fuzzed + run_job(offer, "nightly-fuzz.yml", "offer", GITHUB_REF_NAME="main")

    origin, requests = tmp_path / "origin", tmp_path / "tools" / "gh.log"
    assert night(1) == night(2) == [1, 0, 0]
    assert git(origin, "diff", "--name-only", "main", "gameable/witnesses") == "suites/witnesses/orders.yaml\n"
    assert requests.read_text().count("pr create --head gameable/witnesses --base main") == 1
    git(origin, "update-ref", "refs/heads/main", "gameable/witnesses")
    requests.write_text("")
    assert night(3) == [0, 0, 0]
    assert requests.read_text() == ""
