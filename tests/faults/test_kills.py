"""kill -9 at each moment at which a file is about to change, and while workers or a migration run."""

import os
import signal
from itertools import count

import pytest

from tests.support.faults import HARDEN, QUICK_FUZZ, has_ended, wait_for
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
    check_every_kill(scene, "specs", *HARDEN)


def test_what_a_run_killed_in_a_migration_leaves_is_swept_by_the_next(scene):
    scene.write("gameable.toml", 'alembic = "alembic.ini"\n')
    scene.write("alembic.ini", "[alembic]\nscript_location = migrations\n")
    scene.write("migrations/versions/.keep", "")
    waits = "import os, time\nopen('pid', 'w').write(f'{os.getpid()}\\n')\ntime.sleep(300)\n"
    scene.write("migrations/env.py", waits)
    process, pid = scene.start("verify"), scene.root / "pid"
    wait_for(lambda: pid.exists() and pid.read_text().endswith("\n"))
    process.kill()
    os.kill(int(pid.read_text()), signal.SIGKILL)
    scene.finish(process)
    assert scene.leftovers()
    scene.write("gameable.toml", 'database = "app.db"\n')
    assert scene.run("verify").exit == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_cancelled_job_or_a_closed_terminal_leaves_no_copy_and_no_command(scene, number):
    scene.spec("loans", kind="bash", probe=[{"command": "echo $$ > pid; exec sleep 300"}])
    # The tests themselves may run under `nohup`.
    process, pid = scene.start("verify", through=("env", "--default-signal=HUP", "gameable")), scene.root / "pid"
    wait_for(lambda: pid.exists() and pid.read_text().endswith("\n"))
    process.send_signal(number)
    assert (scene.finish(process).exit, scene.leftovers()) == (77, [])
    assert has_ended(int(pid.read_text()))


def test_a_job_that_kills_every_worker_that_takes_it_is_cnv_and_costs_no_other_finding(scene):
    scene.spec("fatal", kind="bash", probe=[{"command": "kill -9 $PPID", "label": "ends its worker"}])
    run = scene.run("fuzz", "--jobs", 2, "--budget", "10m", "--fail-on", "never", "--no-export")
    fatal, loans = run.report["determiners"]
    assert (run.exit, fatal["baseline"], fatal["reason"]) == (77, "cnv", "a worker died with exit code -9")
    assert loans["swept"]
    assert "gameable" in run.verdicts.values()
