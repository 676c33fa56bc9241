"""Exit 1 means red, whatever happens to the output or to gameable itself."""

import os
import subprocess
import sys

import pytest

from tests.support.projects import environment, probe

BREAKS_WHILE_PRINTING = """
import os, signal
from gameable._cli import main, output
def fail(*_, **__):
    {}
output._print = fail
main.main()
"""


@pytest.fixture(params=[0, 1], ids=["green", "red"])
def verdict(request, scene):
    scene.spec("loans", **probe("SELECT count(*) FROM loans", "lt" if request.param else "gte", 1))
    return request.param


@pytest.mark.parametrize("form", ["", "--json"])
@pytest.mark.parametrize("errors", ["", "2>&1"])
def test_output_on_a_full_disk_is_no_pass_and_no_new_failure(scene, verdict, form, errors):
    run = scene.spawn("sh", "-c", f"gameable run loans {form} >/dev/full {errors}")
    said = "" if errors else "Cannot write to standard output: No space left on device.\n"
    assert (run.exit, run.err) == (verdict or 77, said)


def test_a_reader_that_left_changes_no_verdict(scene, verdict):
    unread, output = os.pipe()
    os.close(unread)
    with os.fdopen(output, "wb") as pipe:
        command = ["gameable", "run", "loans"]
        done = subprocess.run(
            command, cwd=scene.root, env=environment(), stdout=pipe, stderr=subprocess.PIPE, check=False
        )
    assert (done.returncode, done.stderr) == (verdict, b"")


@pytest.mark.parametrize("command", ["run loans", "fuzz --max-mutants 120 --no-export --fail-on never"])
def test_closed_streams_change_no_verdict(scene, command):
    assert scene.spawn("sh", "-c", f"gameable {command} >&- 2>&-").exit == 0


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ("raise ValueError('postgresql://ann:' + 'hunter' + '2@db')", "postgresql://ann:***@db"),
        ("os.kill(os.getpid(), signal.SIGTERM); signal.pause()", "Interrupted"),
    ],
    ids=["bug", "signal"],
)
def test_a_bug_or_a_late_signal_is_cnv(scene, how, said):
    run = scene.spawn(sys.executable, "-c", BREAKS_WHILE_PRINTING.format(how), "run", "loans")
    assert (run.exit, said in run.err, "hunter2" in run.err) == (77, True, False)
