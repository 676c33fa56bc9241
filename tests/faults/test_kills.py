"""kill -9 at each moment at which a file is about to change, and while workers or a migration run."""

import os
import signal
from itertools import count

import pytest

from tests.support.faults import ENDLESS, HARDEN, QUICK_FUZZ, REFRESH, wait_for
from tests.support.needs import need_confinement
from tests.support.projects import probe


def files(scene):
    return {path: content for path, content in scene.files().items() if not path.name.startswith(".gameable")}


def restore(scene, saved):
    for path in files(scene).keys() - saved.keys():
        path.unlink()
    for path, content in saved.items():
        path.write_bytes(content)


def check_every_kill(scene, folder, *args):
    """Each file is old or new and the project loads. The same command again finishes `folder`, and sweeps up."""
    old = files(scene)
    scene.run(*args)
    new = files(scene)
    changed = [path for path in old.keys() | new.keys() if old.get(path) != new.get(path)]
    for rename in count(1):
        restore(scene, old)
        if scene.run_killed(rename, *args).exit != -signal.SIGKILL:
            break
        now = files(scene)
        assert scene.leftovers()
        assert all(now.get(path) in (old.get(path), new.get(path)) for path in now.keys() | old.keys())
        assert sum(now.get(path) != old.get(path) for path in changed) == rename - 1
        assert scene.call("verify").exit == 0
        scene.run(*args)
        assert all(path.read_bytes() == new[path] for path in changed if path.parent.name == folder)
    assert rename - 1 == len(changed) > 1


def test_a_killed_export_leaves_each_witness_file_whole(scene):
    scene.spec("members", **probe("SELECT count(*) FROM members", "gte", 1))
    check_every_kill(scene, "witnesses", *QUICK_FUZZ)


def test_a_killed_harden_leaves_spec_suite_and_witnesses_whole(scene):
    scene.make_curable()
    scene.run(*QUICK_FUZZ)
    # With a comment of its owner's, an emptied witness file stays. So each file changes in one step.
    for path in scene.root.glob("suites/witnesses/*.yaml"):
        path.write_text("# Reviewed.\n" + path.read_text("utf-8"), "utf-8")
    check_every_kill(scene, "specs", *HARDEN)


@pytest.mark.parametrize("command", ["verify", "fuzz"])
def test_what_a_run_killed_in_a_migration_leaves_is_swept_by_the_next(scene, command):
    scene.write("gameable.toml", 'alembic = "alembic.ini"\n')
    scene.write("alembic.ini", "[alembic]\nscript_location = migrations\n")
    scene.write("migrations/versions/.keep", "")
    scene.write("migrations/env.py", "import os\nos.system('sleep 300')\n")
    process = scene.start(command)
    scene.wait_for_sleep()
    process.kill()
    scene.finish(process)
    wait_for(lambda: not scene.processes())
    assert scene.leftovers()
    scene.write("gameable.toml", 'database = "app.db"\n')
    assert scene.run("verify").exit == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_cancelled_job_or_a_closed_terminal_leaves_no_copy_and_no_command(scene, number):
    scene.spec("loans", kind="bash", probe=[{"command": "sleep 300"}])
    # The tests themselves may run under `nohup`.
    process = scene.start("verify", through=("env", "--default-signal=HUP", "gameable"))
    scene.wait_for_sleep()
    process.send_signal(number)
    assert (scene.finish(process).exit, scene.leftovers()) == (77, [])
    wait_for(lambda: not scene.processes())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_fuzz_that_is_stopped_while_its_template_is_built_leaves_no_copy_and_no_command(scene, number):
    need_confinement()
    scene.write("gameable.toml", 'provision = "sleep 300"\n')
    process = scene.start("fuzz")
    scene.wait_for_sleep()
    process.send_signal(number)
    assert (scene.finish(process).exit, scene.leftovers()) == (77, [])
    wait_for(lambda: not scene.processes())


@pytest.mark.parametrize(("command", "exit"), [("cp app.db $SUBSTRATE_DB_PATH", 0), ("false", 1)])
def test_fuzz_runs_the_provision_command_once_whether_or_not_it_fails(scene, command, exit):
    scene.write("gameable.toml", f'provision = "echo ran >> runs; {command}"\nconfine = false\n')
    run = scene.run("fuzz", "--fail-on", "never", "--no-export", "--budget", "10m")
    assert (run.exit, (scene.root / "runs").read_text()) == (exit, "ran\n")


def test_a_job_that_kills_every_worker_that_takes_it_is_cnv_and_costs_no_other_finding(scene):
    scene.configure(confine=False)
    scene.spec("fatal", kind="bash", probe=[{"command": "kill -9 $PPID", "label": "ends its worker"}])
    run = scene.run("fuzz", "--jobs", 2, "--budget", "10m", "--fail-on", "never", "--no-export")
    fatal, loans = run.report["determiners"]
    assert (run.exit, fatal["baseline"], fatal["reason"]) == (77, "cnv", "a worker died with exit code -9")
    assert loans["swept"]
    assert "gameable" in run.verdicts.values()


@pytest.mark.parametrize("command", [("init", "--db", "app.db"), REFRESH], ids=lambda args: args[0])
def test_a_second_run_finishes_what_a_killed_one_began(scene, command):
    if command is REFRESH:
        scene.use_starters()
    else:
        scene.remove_checks()
        (scene.root / "gameable.toml").unlink()
    old = files(scene)
    scene.call(*command)
    new = files(scene)
    assert scene.call("verify").exit == 0
    for change in count(1):
        restore(scene, old)
        if scene.run_killed(change, *command).exit != -signal.SIGKILL:
            break
        assert all(content in (old.get(path), new.get(path)) for path, content in files(scene).items())
        assert (scene.call(*command).exit, scene.files()) == (0, new)
    assert change - 1 == sum(old.get(path) != new.get(path) for path in old.keys() | new.keys()) > 4


def test_a_signal_between_two_files_waits_for_the_last(scene):
    scene.remove_checks()
    old = files(scene)
    scene.call("init")
    new = files(scene)
    restore(scene, old)
    assert (scene.run_killed(2, "init", number=signal.SIGTERM).exit, scene.files(), scene.leftovers()) == (77, new, [])


def test_killed_metrics_stay_whole_and_a_later_run_sweeps_up(scene):
    metrics = scene.write("out/db.prom", "old\n")
    assert scene.run_killed(1, "run", "--prometheus", metrics).exit == -signal.SIGKILL
    (left,) = scene.leftovers()
    assert metrics.read_text() == "old\n"
    os.utime(left, (0, 0))
    assert scene.run("run", "--prometheus", metrics).exit == 0


def test_metrics_of_a_cancelled_run_show_no_green(scene):
    scene.configure(confine=False)
    assert scene.call("run", "--prometheus", "db.prom").exit == 0
    scene.spec("loans", kind="bash", probe=[{"command": "sleep 0.5; kill -TERM $PPID; sleep 300"}])
    assert scene.run("run", "--prometheus", "db.prom").exit == 77
    text = (scene.root / "db.prom").read_text()
    assert ('gameable_run_exit_code{run="db"} 77' in text, 'state="green"} 1' in text) == (True, False)


def test_no_worker_outlives_a_killed_run(scene):
    scene.configure(timeout="10m")
    scene.spec("loans", **probe(ENDLESS, "gt", 0))
    scene.run_signalled(signal.SIGKILL, "fuzz", "--jobs", 2, "--budget", "10m")
    wait_for(lambda: not scene.processes())


def test_an_interrupted_rehearsal_is_no_pass_and_keeps_what_it_found(scene):
    program = "import apsw, os; apsw.Connection(os.environ['SUBSTRATE_DB_PATH']).execute('ALTER TABLE members ADD n')"
    scene.database(sql="CREATE TABLE shelves (name TEXT)")
    second_time = "test -e ran && sleep 0.5 && kill -TERM $PPID && sleep 300"
    scene.configure(confine=False)
    run = scene.run("rehearse", "--command", f'{second_time}; touch ran; python -c "{program}"')
    assert (run.exit, run.verdicts["intended-new-column-members-n"], scene.processes()) == (77, "intended", {})
    assert run.determiner["untried"][0]["cause"] == "interrupted"
