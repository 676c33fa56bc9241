"""DuckDB, with its file lock, its log, its spill files and its own way of taking a signal."""

import signal
import sys
import threading
from contextlib import closing

import duckdb
import pytest

from tests.support.faults import ENDLESS, QUICK_FUZZ, small
from tests.support.projects import mutation, probe

GROWS = "CREATE TABLE junk AS SELECT md5(i::text) FROM range(1000000) t(i)"
SPILLS = "SELECT count(DISTINCT repeat(md5(i::text), 30)) FROM range(600000) t(i)"
ACCOUNTS = "CREATE TABLE accounts AS SELECT i AS id, 0 AS cents FROM range(1, 2001) t(i)"


@pytest.fixture(autouse=True)
def on_duckdb(scene):
    scene.use_duckdb()


@pytest.mark.parametrize(
    ("number", "command"),
    [
        (signal.SIGINT, ("run",)),
        (signal.SIGTERM, ("verify",)),
        (signal.SIGINT, ("fuzz", "--jobs", 1)),
        (signal.SIGTERM, ("fuzz", "--jobs", 2)),
        (signal.SIGHUP, ("rehearse", "next.sql")),
    ],
    ids=str,
)
def test_a_signal_in_a_statement_is_an_interrupt_and_no_crash(scene, number, command):
    scene.configure(timeout="1h")
    scene.spec("loans", **probe(ENDLESS, "gt", 0))
    scene.write("next.sql", ENDLESS)
    before = scene.files()
    run = scene.run_signalled(number, *command)
    assert (run.exit, "Interrupted" in run.out) == (77, True)
    assert (scene.files(), scene.leftovers(), scene.processes()) == (before, [], {})


@pytest.mark.parametrize("command", [("fuzz",), ("rehearse", "next.sql")], ids=lambda args: args[0])
def test_the_budget_ends_a_seed_or_a_migration(scene, command):
    scene.configure(timeout="1h")
    scene.suite("loans", seed=ENDLESS)
    scene.write("next.sql", ENDLESS)
    run = scene.run(*command, "--budget", "1s")
    assert (run.exit, "--budget" in run.out, "Interrupted" in run.out) == (77, True, False)


@pytest.mark.parametrize("sql", [GROWS, SPILLS], ids=["table", "spill"])
def test_a_mutation_that_fills_the_disk_is_cnv_and_the_next_is_judged(scene, sql):
    scene.suite("loans", mutation("large", f"{sql}; DELETE FROM loans"), mutation("emptied", "DELETE FROM loans"))
    run = scene.run_mounted(small("4m"), "verify")
    assert (run.exit, run.verdicts) == (77, {"large": "cnv", "emptied": "caught"})
    assert "set TMPDIR" in run.results["large"]["reason"]


@pytest.mark.parametrize("size", ["8k", "1m"], ids=["snapshot", "sandbox"])
def test_no_room_for_a_copy_is_cnv(scene, size):
    run = scene.run_mounted(small(size), *QUICK_FUZZ)
    assert (run.exit, run.results, "set TMPDIR" in run.out) == (77, {}, True)


def test_what_a_crashed_writer_left_in_its_log_is_seen_and_stays_there(scene):
    program = "import duckdb, os; db = duckdb.connect('app.db'); db.execute('DELETE FROM loans'); os._exit(0)"
    scene.spawn(sys.executable, "-c", program)
    before = scene.files()
    assert scene.root / "app.db.wal" in before
    assert (scene.run("run").exit, scene.run("verify").determiner["baseline"], scene.files()) == (1, "red", before)


def test_a_damaged_file_is_cnv(scene):
    content = scene.db.read_bytes()
    scene.db.write_bytes(content[:20_000] + b"\xa5" * (len(content) - 20_000))
    assert [scene.run(command).exit for command in ("run", "verify", "refresh")] == [77] * 3


def test_a_writer_that_holds_the_lock_is_seen_in_one_state_and_loses_no_write(scene):
    scene.spec("balanced", **probe("SELECT sum(cents) FROM accounts", "eq", 0))
    scene.suite("balanced", mutation("minted", "UPDATE accounts SET cents = cents + 1 WHERE id = 7"))
    stop, done = threading.Event(), []

    def write():
        while not stop.wait(0.01):
            db.execute("UPDATE accounts SET cents = cents + if(id = 1, -1, 1) WHERE id IN (1, 2000)")
            done.append(db.execute("CHECKPOINT" if len(done) % 10 == 0 else "SELECT 1"))

    with closing(duckdb.connect(scene.db)) as db:
        db.execute(ACCOUNTS)
        writer = threading.Thread(target=write)
        writer.start()
        try:
            assert scene.run("run", "balanced").exit == 0
            assert scene.run("verify", "balanced").verdicts == {"minted": "caught"}
            scene.configure(slice=500)
            assert scene.run("verify", "loans").verdicts == {"emptied": "caught"}
            assert writer.is_alive()
        finally:
            stop.set()
            writer.join()
        assert db.execute("SELECT max(cents) FROM accounts").fetchone() == (len(done),)
    assert [path.name for path in scene.root.glob("app.db*")] == ["app.db"]


def test_a_worker_that_dies_is_replaced_by_one_that_can_open_its_own_copy(scene):
    scene.spec("fatal", kind="bash", probe=[{"command": "kill -9 $PPID", "label": "ends its worker"}])
    scene.spec("fatal-too", kind="bash", probe=[{"command": "kill -9 $PPID", "label": "ends the other"}])
    scene.spec("loans", **probe("SELECT count(*) FROM loans WHERE state IS NULL", "eq", 0))
    run = scene.run("fuzz", "--jobs", 2, "--budget", "10m", "--fail-on", "never", "--no-export")
    assert (run.exit, "gameable" in run.verdicts.values()) == (77, True)
