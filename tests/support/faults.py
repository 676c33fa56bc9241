"""A project on a real database, with a temporary folder of its own, for the real command to go wrong in."""

import os
import subprocess
import sys
import time

from tests.support.fuzzing import LIBRARY
from tests.support.needs import need
from tests.support.projects import PROGRAMS, Project, Run, environment, mutation, probe

HARDEN = ("harden", "--write", "--budget", "10m")
QUICK_FUZZ = ("fuzz", "--max-mutants", 120, "--random-seed", 1)

_OWN_MOUNTS = ("unshare", "--user", "--map-root-user", "--mount")
_KILL_AT = """
import os, signal, sys
from gameable._cli.main import main
left = int(sys.argv.pop(1))
def hook(event, arguments):
    global left
    if event == "os.rename" and str(arguments[1]).endswith(".yaml") and not (left := left - 1):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
main()
"""


class Scene(Project):
    """Its one determiner is GAMEABLE, and its suite passes."""

    def __init__(self, folder):
        super().__init__(folder / "project", None, database="app.db")
        self.temporary = folder / "tmp"
        self.temporary.mkdir()
        self.db = self.database(sql=LIBRARY)
        self.spec("loans", **probe("SELECT count(*) FROM loans", "gte", 100))
        self.suite("loans", mutation("emptied", "DELETE FROM loans"))

    def make_curable(self):
        """The determiner becomes one whose findings `harden` closes, all of them and quickly."""
        self.spec("loans", **probe("SELECT count(*) FROM loans WHERE state IS NULL", "eq", 0))
        self.suite("loans", mutation("nulled", "UPDATE loans SET state = NULL"))

    def start(self, *args, through=(PROGRAMS / "gameable",)):
        return subprocess.Popen(
            [*map(str, (*through, *args)), "--json"],
            cwd=self.root,
            env=environment({"TMPDIR": self.temporary}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process):
        out, err = process.communicate(timeout=300)
        assert "Traceback" not in err
        return Run(process.returncode, out, err)

    def run(self, *args, **how):
        """The command must end by itself, and leave no temporary file."""
        run = self.finish(self.start(*args, **how))
        assert self.leftovers() == []
        return run

    def run_killed(self, rename, *args):
        """SIGKILL comes when that many files have been written aside, just before the last is renamed into place."""
        return self.finish(self.start(*args, through=(sys.executable, "-c", _KILL_AT, rename)))

    def run_mounted(self, setup, *args, after="true"):
        """Run the command with mounts that only it sees. The shell lines `setup` and `after` see them too."""
        allowed = subprocess.run(
            ["env", *_OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", self.temporary], capture_output=True, check=False
        )
        need(allowed.returncode == 0, "`unshare` cannot make a mount namespace here")
        script = f'{setup} || exit 99; cd "$PWD"; gameable "$@"; code=$?; ls -A "$TMPDIR" >&2; {after}; exit $code'
        run = self.run(*args, through=(*_OWN_MOUNTS, "sh", "-c", script, "sh"))
        assert "gameable-" not in run.err.replace(str(self.temporary / "gameable-"), "")
        return run

    def leftovers(self):
        return [*self.temporary.iterdir(), *self.root.rglob(".gameable*")]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False
