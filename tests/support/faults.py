"""A project on a real database, with a temporary folder of its own, for the real command to go wrong in."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import duckdb

from tests.support.fuzzing import LIBRARY
from tests.support.needs import need
from tests.support.projects import PROGRAMS, Project, Run, environment, mutation, probe
from tests.support.sqlite import FOREVER

HARDEN = ("harden", "--write", "--budget", "10m")
REFRESH = ("refresh", "--write")
QUICK_FUZZ = ("fuzz", "--max-mutants", 120, "--random-seed", 1)
ENDLESS = f"{FOREVER} SELECT count(*) FROM n"
DUCKDB_LIBRARY = """
CREATE TABLE members AS SELECT i AS id, 'reader' || i AS login FROM range(1, 41) t(i);
CREATE TABLE loans AS SELECT i AS id, 1 + i % 40 AS member_id, if(i % 3 > 0, 'out', 'back') AS state FROM range(1, 201) t(i);
"""

_OWN_MOUNTS = ("unshare", "--user", "--map-root-user", "--mount")
_KILL_AT = """
import os, sys
from gameable._cli.main import main
left, number = int(sys.argv.pop(1)), int(sys.argv.pop(1))
def hook(event, arguments):
    global left
    path = {"os.rename": arguments[1:2], "os.remove": arguments[:1]}.get(event)
    if path and str(path[0]).startswith(os.getcwd()) and ".gameable" not in str(path[0]) and not (left := left - 1):
        os.kill(os.getpid(), number)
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

    def use_duckdb(self, sql=DUCKDB_LIBRARY):
        self.db.unlink()
        with closing(duckdb.connect(self.db)) as db:
            db.execute(sql)

    def use_starters(self):
        """The project is as `init` wrote it, and then a migration has run that `refresh` has to follow."""
        self.remove_checks()
        self.database(sql="CREATE TABLE flyers (id INTEGER PRIMARY KEY); INSERT INTO flyers VALUES (1)")
        assert self.call("init").exit == 0
        self.database(sql="DROP TABLE flyers; ALTER TABLE loans DROP COLUMN fee; CREATE TABLE shelves (name TEXT)")

    def remove_checks(self):
        shutil.rmtree(self.root / "suites")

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
        try:
            out, err = process.communicate(timeout=300)
        finally:
            process.kill()
        assert "Traceback" not in err
        return Run(process.returncode, out, err)

    def run(self, *args, **how):
        """The command must end by itself, and leave no temporary file."""
        run = self.finish(self.start(*args, **how))
        assert self.leftovers() == []
        return run

    def run_killed(self, change, *args, number=signal.SIGKILL):
        """The signal comes just before the project's file number `change` is renamed into place, or removed."""
        return self.finish(self.start(*args, through=(sys.executable, "-c", _KILL_AT, change, int(number))))

    def run_signalled(self, number, *args):
        """The signal comes once the command has its temporary folder, and has then worked for a while."""
        # The tests themselves may run in the background or under `nohup`, where these are ignored.
        process = self.start(*args, through=("env", "--default-signal=INT,HUP", "gameable"))
        wait_for(lambda: any(self.temporary.iterdir()))
        before = sum(self.processes().values())
        wait_for(lambda: sum(self.processes().values()) > before + 0.7)
        process.send_signal(number)
        return self.finish(process)

    def processes(self):
        """The seconds that each other process in the project's folder has worked, by its id."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (folder / "cwd").readlink() == self.root:
                    ticks = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
                    found[int(folder.name)] = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
        return found

    def wait_for_sleep(self):
        """Wait until a command has started `sleep`. A confined one can leave no file to say so."""

        def is_sleep(pid):
            with suppress(OSError):
                return Path(f"/proc/{pid}/comm").read_text() == "sleep\n"

        wait_for(lambda: any(map(is_sleep, self.processes())))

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


def small(size):
    """For `run_mounted`: a temporary folder of that size."""
    return f'mount -t tmpfs -o size={size} tmpfs "$TMPDIR"'


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
