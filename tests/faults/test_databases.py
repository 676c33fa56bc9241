"""A database that is being written, one that is damaged, and a project that two runs share."""

import threading
from contextlib import closing, contextmanager

import apsw
import pytest

from tests.support.faults import HARDEN, QUICK_FUZZ, REFRESH
from tests.support.projects import mutation, probe

PAGE = 4096
TRANSFER = "UPDATE accounts SET cents = cents + iif(id = 1, -1, 1) WHERE id IN (1, 2000)"
ACCOUNTS = """
PRAGMA journal_mode = WAL;
CREATE TABLE accounts (id INTEGER PRIMARY KEY, cents INTEGER, statement BLOB);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
INSERT INTO accounts SELECT i, 0, zeroblob(1000) FROM n;
"""


@contextmanager
def transfers(path):
    """Money moves between the file's two ends, with frequent checkpoints. A lock or an error would end that."""
    stop, done = threading.Event(), []

    def write():
        with closing(apsw.Connection(str(path))) as db:
            db.set_busy_timeout(60_000)
            db.execute("PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 20").fetchall()
            while not stop.wait(0.0005):
                done.append(db.execute(TRANSFER).fetchall())

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield done
        assert writer.is_alive()
    finally:
        stop.set()
        writer.join()


def test_a_live_wal_database_is_seen_in_one_state_and_loses_no_write(scene):
    scene.database(sql=ACCOUNTS)
    scene.spec("balanced", **probe("SELECT sum(cents) FROM accounts", "eq", 0))
    scene.suite("balanced", mutation("minted", "UPDATE accounts SET cents = cents + 1 WHERE id = 7"))
    with transfers(scene.db) as done:
        assert scene.run("run", "balanced").exit == 0
        assert scene.run("verify", "balanced").verdicts == {"minted": "caught"}
        assert scene.run("fuzz", "balanced", "--max-mutants", 400, "--no-export").determiner["verified"]
        assert scene.run("rehearse", scene.write("next.sql", "CREATE INDEX by_cents ON accounts (cents)")).exit == 0
        scene.configure(slice=500)
        assert scene.run("verify", "loans").verdicts == {"emptied": "caught"}
    with closing(apsw.Connection(str(scene.db))) as db:
        assert db.execute("SELECT max(cents), count(*) FROM accounts").get == (len(done), 2000)
        assert db.pragma("integrity_check") == "ok"
    assert [path.name for path in scene.root.glob("app.db*")] == ["app.db"]


def overwrite(scene, name):
    """Fill the first page of a table or an index with noise."""
    with closing(apsw.Connection(str(scene.db))) as db:
        page = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (name,)).get
    with scene.db.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(b"\xa5" * PAGE)


def assert_all_cnv(scene, *commands):
    before = scene.files()
    for command in commands:
        run = scene.run(*command)
        assert (run.exit, scene.files()) == (77, before), run.out
        assert not {"caught", "gameable", "fails", "lost"} & set(run.verdicts.values())


def test_a_damaged_table_is_cnv_for_every_command(scene):
    overwrite(scene, "loans")
    migration = scene.write("next.sql", "UPDATE loans SET fee = 0")
    assert_all_cnv(scene, ("run", "loans"), ("verify",), QUICK_FUZZ, HARDEN, REFRESH, ("rehearse", migration))


def test_a_damaged_index_that_a_probe_reads_is_cnv(scene):
    scene.database(sql="CREATE INDEX loans_by_fee ON loans (fee)")
    overwrite(scene, "loans_by_fee")
    assert_all_cnv(scene, ("run", "loans"), ("verify",), QUICK_FUZZ)


def test_a_damaged_index_that_only_mutations_meet_lets_nothing_pass(scene):
    scene.database(sql="CREATE INDEX loans_by_fee ON loans (fee) WHERE fee > 0")
    scene.suite("loans", mutation("most-lost", "DELETE FROM loans WHERE id > 5"))
    overwrite(scene, "loans_by_fee")
    assert_all_cnv(scene, ("verify",))
    run = scene.run(*QUICK_FUZZ, "--fail-on", "never")
    assert (run.exit, "malformed" in " ".join(each["why"] for each in run.determiner["untried"])) == (77, True)


def test_an_index_that_lacks_rows_of_its_table_catches_no_mutation(scene):
    scene.database(
        sql="CREATE INDEX loans_by_fee ON loans (fee) WHERE id < 150; PRAGMA writable_schema = ON;"
        "UPDATE sqlite_master SET sql = 'CREATE INDEX loans_by_fee ON loans (fee)' WHERE name = 'loans_by_fee'"
    )
    scene.suite("loans", mutation("most-lost", "DELETE FROM loans WHERE id > 5"))
    assert_all_cnv(scene, ("verify",))


@pytest.mark.parametrize("shadow", ["vectors_vector_chunks00", "vectors_rowids", "vectors_chunks"])
def test_damage_that_vec0_rewords_is_cnv_and_not_red(scene, shadow):
    scene.database(sql="CREATE VIRTUAL TABLE vectors USING vec0(v float[2]); INSERT INTO vectors(v) VALUES ('[1, 2]')")
    nearest = "SELECT count(v) FROM (SELECT v FROM vectors WHERE v MATCH '[0, 0]' AND k = 1)"
    scene.spec("vectors", **probe(nearest, "eq", 1))
    assert scene.call("run", "vectors").exit == 0
    overwrite(scene, shadow)
    assert_all_cnv(scene, ("run", "vectors"))


def test_two_runs_at_once_export_what_one_after_the_other_would(scene):
    scene.spec("members", **probe("SELECT count(*) FROM members", "gte", 1))
    running = [scene.start(*QUICK_FUZZ), scene.start(*QUICK_FUZZ), scene.start("verify", "loans")]
    one, other, gate = map(scene.finish, running)
    assert (one.report["problems"], other.report["problems"], gate.exit, scene.leftovers()) == ([], [], 0, [])
    together = scene.files()
    for witnesses in scene.root.glob("suites/witnesses/*"):
        witnesses.unlink()
    assert (scene.run(*QUICK_FUZZ).exit, scene.files()) == (1, together)


def test_two_hardens_at_once_add_each_probe_once(scene):
    scene.make_curable()
    before = scene.files()
    exits = [scene.finish(process).exit for process in [scene.start(*HARDEN), scene.start(*HARDEN)]]
    together = scene.files()
    assert (0 in exits, scene.leftovers()) == (True, [])
    for path, content in before.items():
        path.write_bytes(content)
    assert (scene.run(*HARDEN).exit, scene.files()) == (0, together)


@pytest.mark.parametrize("command", [("init",), REFRESH], ids=lambda args: args[0])
def test_two_runs_at_once_write_each_starter_once(scene, command):
    scene.use_starters()
    before = scene.files()
    exits = [scene.finish(process).exit for process in [scene.start(*command), scene.start(*command)]]
    together = scene.files()
    assert (exits, scene.leftovers()) == ([0, 0], [])
    scene.remove_checks()
    for path, content in before.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    assert (scene.call(*command).exit, scene.files()) == (0, together)
