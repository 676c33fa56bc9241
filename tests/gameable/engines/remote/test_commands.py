"""`gameable run` and `verify` with `--target remote`, as an operator calls them."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import need
from tests.support.sshd import eventually

GAMEABLE = Path(sys.executable).with_name("gameable")
ROOT = Path(__file__).parents[4]
NIGHTLY_BACKUP = ROOT / "suites" / "specs" / "nightly-backup.yaml"
ENOUGH = {"query": "SELECT count(*) FROM t", "compare": {"op": "gte", "value": 3}}
WIPE = {"id": "wipe", "apply": "DELETE FROM t", "expect": "fail"}


def project(site, probes=(ENOUGH,), mutations=(WIPE,), wrapper=()):
    settings = {
        "host": site.sshd.host,
        "ssh-options": site.sshd.options,
        "database": str(site.database),
        "scratch-dir": str(site.scratch),
        "wrapper": [site.script("enter", 'exec "$@"'), *wrapper],
    }
    determiner = {"kind": "bash", "command": "true", "probe": probes}
    files = {
        "gameable.toml": "[remote]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()),
        "suites/specs/check.yaml": json.dumps({"id": "check", "success_determiner": determiner}),
        "suites/mutations/check.yaml": json.dumps({"seed": "DROP TABLE t", "mutations": mutations}),
    }
    for name, text in files.items():
        (site.root / name).parent.mkdir(parents=True, exist_ok=True)
        (site.root / name).write_text(text)


def start(site, *arguments):
    command = [GAMEABLE, *arguments, "--target", "remote", "--json"]
    return subprocess.Popen(command, cwd=site.root, stdout=subprocess.PIPE, text=True, start_new_session=True)


def finish(process):
    report = json.loads(process.communicate(timeout=120)[0])
    assert report["exit"] == process.returncode
    return report


def call(site, *arguments):
    return finish(start(site, *arguments))


def verdicts(report):
    return [result["verdict"] for result in report["determiners"][0]["results"]]


def test_the_documented_cron_line_acts_on_exit_0_1_and_77(site):
    project(site)
    line = (ROOT / "docs" / "remote.md").read_text().partition("*/15 * * * * ")[2].splitlines()[0]
    for theirs, ours in [("/srv/checks", site.root), (".venv/bin/gameable", GAMEABLE), ("crs-reports", "check")]:
        line = line.replace(theirs, str(ours))

    def cron():
        script = f"page() {{ echo page; }}; warn() {{ echo warn; }}; {line}"
        return subprocess.run(["sh", "-c", script], env={"PATH": os.defpath}, capture_output=True, text=True).stdout

    assert (call(site, "run", "check")["exit"], cron()) == (0, "")
    site.execute("DELETE FROM t")
    assert (call(site, "run", "check")["exit"], cron()) == (1, "page\n")
    site.database.unlink()
    assert (call(site, "run", "check")["exit"], cron()) == (77, "warn\n")


def test_now_is_a_wrong_call(site):
    project(site)
    assert call(site, "run", "check", "--now", "2020-01-01T00:00:00Z")["exit"] == 2


def test_verify_runs_remote_only_mutations_and_no_seed_and_changes_nothing(site):
    site.execute("PRAGMA journal_mode = wal")
    blank = {"id": "blank", "apply": "UPDATE t SET name = ''", "expect": "fail", "mode": "remote-only"}
    project(site, mutations=[WIPE, blank, {**WIPE, "id": "no-op", "apply": "DELETE FROM t WHERE id > 9"}])
    before = site.files()
    report = call(site, "verify")
    assert (report["exit"], verdicts(report)) == (1, ["caught", "gameable", "error"])
    assert (site.files(), site.copies()) == (before, [])


def test_two_processes_take_turns(site):
    project(site, probes=[{"command": f"mkdir {site.root}/busy && sleep 0.2 && rmdir {site.root}/busy"}] * 3)
    assert [finish(process)["exit"] for process in [start(site, "run", "check") for _ in range(2)]] == [0, 0]


@pytest.mark.parametrize("ending", ["ctrl-c", "kill", "cut"])
def test_a_run_that_is_ended_in_a_mutant_leaves_no_copy_and_no_verdict(site, ending):
    stuck = site.root / "stuck"
    hang_on_the_mutant = (
        f'sqlite3 "$SUBSTRATE_DB_PATH" "SELECT id FROM t" | grep -q 1 || {{ touch {stuck}; sleep 600; }}'
    )
    project(site, probes=[{"command": hang_on_the_mutant}], mutations=[WIPE, {**WIPE, "id": "next"}])
    before = site.files()
    with start(site, "verify") as process:
        eventually(stuck.exists, "the mutant is reached")
        assert site.copies()
        if ending == "kill":
            process.kill()
        elif ending == "cut":
            site.sshd.cut()
            report = finish(process)
            assert (report["exit"], verdicts(report)) == (77, ["cnv", "cnv"])
        else:
            os.killpg(process.pid, signal.SIGINT)
            assert finish(process)["exit"] == 77
            assert site.copies() == []
    eventually(lambda: not site.copies(), "the copy is removed")
    assert site.files() == before


def test_the_reference_backup_check_reads_a_real_repository_on_the_host(site):
    restic = need(shutil.which("restic"), "restic is missing")
    (password := site.root / "password").write_text("made for this test")
    variables = {"RESTIC_REPOSITORY": str(site.root / "repository"), "RESTIC_PASSWORD_FILE": str(password)}
    project(site, wrapper=["env", *(f"{name}={value}" for name, value in variables.items())])
    shutil.copy(NIGHTLY_BACKUP, site.root / "suites" / "specs")

    def back_up(*arguments):
        subprocess.run([restic, "--no-cache", "-q", *arguments], env=variables, check=True, capture_output=True)

    back_up("init")
    back_up("backup", "--time", "2020-01-01 00:00:00", site.database.parent)
    report = call(site, "run", "nightly-backup")
    assert report["exit"] == 1
    assert "no snapshot is under 24 hours old" in json.dumps(report)
    back_up("backup", site.database.parent)
    assert call(site, "run", "nightly-backup")["exit"] == 0
