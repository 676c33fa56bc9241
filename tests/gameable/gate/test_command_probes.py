"""A probe that is a shell command gets each mutant as a real file."""

import fcntl

from tests.support.projects import BLANKED, EMPTIED, mutation

COUNT = """
import os, sqlite3, sys
assert os.environ["DATABASE_URL"] == "sqlite:///" + os.environ["SUBSTRATE_DB_PATH"]
db = sqlite3.connect(os.environ["SUBSTRATE_DB_PATH"], isolation_level=None)
(count,) = db.execute("SELECT count(*) FROM orders").fetchone()
"""


def check(project, ending):
    project.write("check.py", COUNT + ending)
    project.spec(kind="bash", command="true", probe=[{"command": "python check.py", "label": "orders are loaded"}])


def test_a_command_sees_the_mutant_and_runs_in_the_projects_root(project):
    check(project, "sys.exit(0 if count else 'none left')")
    project.suite("orders", EMPTIED, BLANKED)
    done = project.json("verify", cwd="suites")
    assert done.verdicts == {"emptied": "caught", "blanked": "gameable"}
    assert done.results["emptied"]["readings"][0]["seen"] == "exit 1: none left"


def test_exit_77_on_a_mutant_is_never_caught(project):
    check(project, "sys.exit(0 if count else 77)")
    project.suite("orders", EMPTIED)
    done = project.json("verify")
    assert (done.verdicts, done.exit) == ({"emptied": "cnv"}, 77)


def test_what_a_command_writes_reaches_no_later_mutant(project):
    check(project, "db.execute('DELETE FROM orders')\nsys.exit(not count)")
    project.suite("orders", BLANKED, mutation("zeroed", "UPDATE orders SET total = 0"))
    assert project.json("verify").verdicts == {"blanked": "gameable", "zeroed": "gameable"}


def test_a_command_that_changes_its_mind_is_flaky(project):
    project.configure(confine=False)
    project.spec(kind="bash", command="true", probe=[{"command": "mkdir once"}])
    project.suite("orders", EMPTIED)
    done = project.json("verify")
    assert (done.verdicts, done.exit) == ({"emptied": "flaky"}, 1)
    assert "something besides the database" in done.results["emptied"]["reason"]


def test_a_hung_command_is_cnv_and_ended_with_its_children(project):
    # The child shares the lock, so the lock is free only once both are gone.
    project.write("hang.py", "import fcntl, os, time\nf = open('lock', 'a')\nfcntl.flock(f, fcntl.LOCK_SH)\n"
                  "if not os.fork():\n    print('forked', file=f, flush=True)\ntime.sleep(3600)\n")  # fmt: skip
    project.configure(timeout="1s", confine=False)
    project.spec(kind="bash", command="true", probe=[{"command": "python -S hang.py"}])
    project.suite("orders", EMPTIED)
    done = project.json("verify")
    assert (done.determiner["baseline"], done.exit) == ("cnv", 77)
    with (project.root / "lock").open() as lock:
        assert "forked" in lock.read()
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
