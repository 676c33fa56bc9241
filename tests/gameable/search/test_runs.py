"""A whole run: its budget, its seed, its workers, and how it ends."""

import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.fuzzing import LIBRARY, fuzz
from tests.support.projects import PROGRAMS, Project, environment, probe

ENOUGH = probe("SELECT count(*) FROM loans", "gte", 170)
NOW = ("--now", "2030-05-06T07:08:09")


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, LIBRARY)
    project.spec("fees", **probe("SELECT count(*) FROM loans WHERE fee < 0", "eq", 0))
    project.spec("loans", **ENOUGH)
    project.spec("logins", **probe("SELECT count(*) FROM members WHERE login IS NULL", "eq", 0))
    return project


def findings(report):
    return {
        (each["id"], result["id"], result["verdict"], result["apply"])
        for each in report["determiners"]
        for result in each["results"]
    }


def start(project, *args):
    """A real run that has found `copied-rows-loans`, and that a slow determiner keeps going."""
    spin = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 150000) SELECT max(i) FROM n"
    project.spec("slow", **probe(f"SELECT count(*) * ({spin}) FROM loans", "gt", 0))
    project.suite("slow", guards=["loans", "members"])
    temporary = project.root / "tmp"
    temporary.mkdir()
    command = [PROGRAMS / "gameable", "fuzz", "--json", "--trace", "trace.jsonl", "--jobs", "2", *args]
    env = environment({"TMPDIR": temporary})
    process = subprocess.Popen(
        command, cwd=project.root, env=env, stdout=subprocess.PIPE, text=True, process_group=0, pipesize=1 << 20
    )
    trace = project.root / "trace.jsonl"
    while process.poll() is None and not (trace.exists() and trace.read_text().count('"slow"') > 40):
        time.sleep(0.05)
    return process, temporary


def workers_of(process):
    return [int(pid) for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]


def test_the_same_seed_gives_the_same_report_in_another_process(project):
    args = ("fuzz", "--json", "--no-export", "--random-seed", 5, "--max-mutants", 1200, *NOW)
    here = project.call(*args, "--trace", "here.jsonl").report
    there = project.spawn("gameable", *args, "--trace", "there.jsonl", env={"PYTHONHASHSEED": 99}).report
    assert {**here, "seconds": 0, "time": 0} == {**there, "seconds": 0, "time": 0}
    assert (project.root / "here.jsonl").read_text() == (project.root / "there.jsonl").read_text()
    assert all(each["swept"] for each in here["determiners"])
    assert not (project.root / ".hypothesis").exists()


def test_other_seeds_jobs_and_shards_give_the_same_findings(project):
    def run(*flags):
        return project.spawn("gameable", "fuzz", "--json", "--no-export", *NOW, *flags).report

    one = run("--random-seed", 1, "--max-mutants", 1200)
    shards = [run("--random-seed", 2, "--max-mutants", 1200, "--shard", f"{index}/2") for index in (1, 2)]
    for index, report in enumerate(shards):
        project.write(f"{index}.json", json.dumps(report))
    assert findings(project.json("report", "0.json", "1.json").report) == findings(one)
    assert findings(run("--jobs", 2)) == findings(one)


def test_a_shard_without_a_determiner_passes(project):
    assert project.call("fuzz", "--shard", "4/4").exit == 0


def test_every_determiner_gets_its_plain_faults_first(project):
    project.call("fuzz", "--no-export", "--max-mutants", 20, "--trace", "trace.jsonl")
    lines = (project.root / "trace.jsonl").read_text().splitlines()
    assert {json.loads(line)["determiner"] for line in lines} == {"fees", "loans", "logins"}


@pytest.mark.parametrize("mutants", [2, 6, 10])
def test_a_run_that_ends_before_every_claim_was_tried_never_passes(project, mutants):
    run = project.call("fuzz", "logins", "--no-export", "--fail-on", "never", "--max-mutants", mutants)
    assert (run.exit, "Raise --budget" in run.out) == (77, True)


def test_a_sweep_that_does_not_fit_covers_other_ground_with_another_seed(tmp_path):
    one, other = (fuzz(tmp_path, LIBRARY, ENOUGH, "--claim-all", mutants=30, seed=seed) for seed in (1, 2))
    assert not one.determiner["swept"]
    assert one.holes != other.holes


def test_ctrl_c_reports_and_exports_what_was_found(project):
    process, temporary = start(project)
    os.killpg(process.pid, signal.SIGINT)
    report = json.loads(process.communicate()[0])
    assert (process.returncode, report["notes"][0]) == (1, "Interrupted. This is what had been found by then.")
    assert "copied-rows-loans" in (project.root / "suites/witnesses/loans.yaml").read_text()
    assert list(temporary.iterdir()) == []


def test_a_worker_that_dies_is_cnv_and_never_green(project):
    process, temporary = start(project, "--no-export", "--fail-on", "never")
    # The jobs that a worker had taken together are run again, one at a time. So it takes a second death to lose one.
    for _ in range(2):
        killed = workers_of(process)
        for worker in killed:
            os.kill(worker, signal.SIGKILL)
        while process.poll() is None and len(set(workers_of(process)) - set(killed)) < 2:
            time.sleep(0.05)
        time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    out = process.communicate()[0]
    assert (process.returncode, "a worker died" in out) == (77, True)
    assert list(temporary.iterdir()) == []


def test_no_worker_outlives_a_killed_run(project):
    process, temporary = start(project)
    process.kill()
    # Its workers hold the same standard output, so this returns only when they have gone.
    process.communicate(timeout=60)
    assert project.spawn("gameable", "fuzz", "--max-mutants", 1, env={"TMPDIR": temporary}).exit == 77
    assert list(temporary.iterdir()) == []


def test_the_budget_ends_a_statement_that_never_would(tmp_path):
    project = Project(tmp_path, LIBRARY, timeout="1h")
    endless = """WITH RECURSIVE n(i) AS (SELECT count(*) FROM loans UNION ALL SELECT i FROM n WHERE i = 0)
    SELECT min(i) + count(*) FROM n"""
    project.spec("loans", **probe(endless, "gt", 0))
    assert project.call("fuzz", "--budget", "1s", "--jobs", 1).exit == 77


def test_a_terminal_sees_a_progress_bar(project):
    ours, theirs = pty.openpty()
    command = [PROGRAMS / "gameable", "fuzz", "--no-export", "--max-mutants", "400", "--random-seed", "7"]
    env = environment({"TERM": "xterm", "COLUMNS": 120})
    with subprocess.Popen(command, cwd=project.root, env=env, stdout=subprocess.DEVNULL, stderr=theirs):
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 4096):
                shown += chunk
        except OSError:
            os.close(ours)
    assert b"GAMEABLE, random seed 7" in shown


def test_one_query_needs_no_project_and_writes_no_file(tmp_path):
    project = Project(tmp_path, None)
    (tmp_path / "gameable.toml").unlink()
    project.database("my app.db", LIBRARY)
    before = project.files()
    run = project.call(
        "fuzz", "--db", "my app.db", "--query", ENOUGH["query"], "--compare", "gte 1", "--max-mutants", 200
    )
    assert (run.exit, project.files()) == (1, before)
    assert "199 of 200 rows of loans are gone, and the determiner is green." in run.out


@pytest.mark.parametrize(
    ("args", "exit", "message"),
    [
        (("--db", "app.db"), 2, "go together"),
        (("--db", "app.db", "--query", "SELECT 1", "--compare", "about 1"), 2, "--compare"),
        (("--db", "schema.sql", "--query", "SELECT 1", "--compare", "eq 1"), 77, "not a"),
        (("--db", "app.db", "--query", "SELECT count(*) FROM orders", "--compare", "gt 9"), 1, "baseline"),
        (("--trace", "app.db"), 2, "app.db is a database"),
        (("--target", "remote"), 2, "does not run on the remote target"),
        (("lones",), 2, "loans"),
    ],
)
def test_a_wrong_call_names_its_cause_and_changes_nothing(project, args, exit, message):
    project.database()
    project.write("gameable.toml", 'schema = "schema.sql"\n[remote]\nhost = "unused.invalid"\ndatabase = "/x.db"\n')
    before = project.files()
    run = project.call("fuzz", *args)
    assert (run.exit, message in run.out + run.err, project.files()) == (exit, True, before)


def test_a_guard_on_nothing_names_its_line(project):
    project.write("suites/mutations/loans.yaml", "guards:\n  - loans\n  - loans.feee\n")
    run = project.call("fuzz", "loans", "--jobs", 1)
    assert run.exit == 2
    assert (
        "loans.yaml:3: `guards` names `loans.feee`, which the baseline does not have. Did you mean `loans.fee`?"
        in " ".join(run.err.split())
    )


SCRIPT = """import os, sqlite3, sys
sys.exit(sqlite3.connect(os.environ["SUBSTRATE_DB_PATH"]).execute("SELECT count(*) FROM loans").fetchone()[0] == 0)
"""


def test_a_command_probe_is_fuzzed_within_its_guards(tmp_path):
    (tmp_path / "health.py").write_text(SCRIPT)
    check = {"kind": "bash", "probe": [{"command": "python -S health.py", "label": "health"}]}
    blind = fuzz(tmp_path, LIBRARY, check)
    assert (blind.exit, blind.report["mutants"]) == (77, 0)
    assert "under `guards:`" in blind.determiner["untried"][0]["advice"]
    guarded = fuzz(tmp_path, LIBRARY, check, guards=[{"object": "loans", "aspects": ["volume"]}], mutants=40)
    assert "lost-rows-loans" in guarded.ids()
    assert {cover["table"] for cover in guarded.determiner["coverage"]} == {"loans"}


SWALLOWED = """
import signal, sys, time
from gameable._cli import main

class Finaliser:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def cli(**_):
    try:
        Finaliser()
        time.sleep(60)
    except KeyboardInterrupt:
        sys.exit(3)

main.cli = cli
main.main()
"""


def test_ctrl_c_is_not_lost_in_a_finaliser(project):
    run = project.spawn("python", "-c", SWALLOWED)
    assert (run.exit, run.err) == (3, "")


def test_a_finding_is_not_listed_again_as_a_blind_spot(tmp_path):
    project = Project(tmp_path, LIBRARY)
    project.spec("fees", **probe("SELECT count(*) FROM loans WHERE fee < 0", "eq", 0))
    flags = ("fuzz", "--claim-all", "--no-export", "--jobs", 1, "--budget", "10m")
    run = project.json(*flags)
    found = {name for each in run.results.values() if each["verdict"] == "gameable" for name in each["covers"]}
    missed = [each for each in run.report["ordinary_faults"]["tried"] if not each["caught_by"]]
    spots = " ".join(project.call(*flags, "--all").out.partition("Blind spots")[2].split())
    shown = {(each["id"] in found, each["description"] in spots) for each in missed}
    assert (True, False) in shown
    assert (False, True) in shown
    assert (True, True) not in shown
