import shutil
import subprocess
import sys
from contextlib import closing, contextmanager

import apsw
import pytest

from gameable._engines.base import Command, Exited, Refusal, Trouble
from gameable._engines.sqlite.original import read_original
from gameable._model.errors import CouldNotVerify
from tests.support.sqlite import cell, files_in, local_target, make_database, reply

WAL = "PRAGMA journal_mode = WAL; CREATE TABLE t(a); INSERT INTO t VALUES (1), (2), (3)"
WRITER = """
import sys, apsw
def connect():
    db = apsw.Connection(sys.argv[1])
    db.set_busy_timeout(10000)
    db.pragma("synchronous", 0)
    return db
held = connect() if sys.argv[2] == "held" else None
print(flush=True)
while True:
    (held or connect()).execute("UPDATE t SET a = -a")
"""


@contextmanager
def snapshot_of(file, **settings):
    with local_target(file.parent, f"local:{file}", **settings).template() as template:
        baseline = template.baseline([])
        with baseline.open() as sandbox:
            yield sandbox


def live(file, **settings):
    return local_target(file.parent, f"local:{file}", **settings).live()


both = pytest.mark.parametrize("read", [snapshot_of, live])


@both
@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_a_closed_database_is_read_without_touching_its_folder(tmp_path, read, mode):
    file = make_database(tmp_path / "a b?#%41.db", WAL.replace("WAL", mode))
    before = files_in(tmp_path), tmp_path.stat().st_mtime_ns
    with read(file) as database:
        assert cell(database, "SELECT count(*) || ' ' || date('now') FROM t") == "3 2031-04-05"
        assert cell(database, "PRAGMA journal_mode") == mode
        assert isinstance(reply(database, "WITH x AS (SELECT 1) DELETE FROM t"), Refusal)
    assert (files_in(tmp_path), tmp_path.stat().st_mtime_ns) == before


@both
def test_rows_that_are_only_in_the_log_are_seen(tmp_path, read):
    (copy := tmp_path / "copy").mkdir()
    with closing(apsw.Connection(str(tmp_path / "app.db"))) as app:
        app.execute(f"{WAL}; BEGIN; DELETE FROM t").fetchall()
        (tmp_path / "link.db").symlink_to("app.db")
        for name in ("app.db", "app.db-wal"):
            shutil.copy(tmp_path / name, copy)
        before = files_in(copy)
        for file in (tmp_path / "app.db", tmp_path / "link.db", copy / "app.db"):
            with read(file) as database:
                assert cell(database, "SELECT count(*) FROM t") == 3
    assert files_in(copy) == before


@both
@pytest.mark.parametrize(("mode", "connection"), [("wal", "held"), ("wal", "reopened"), ("delete", "reopened")])
def test_a_database_under_writes_is_seen_in_one_state(tmp_path, read, mode, connection):
    file = make_database(
        tmp_path / "app.db",
        f"""PRAGMA journal_mode = {mode}; CREATE TABLE t(a, pad);
        WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 300)
        INSERT INTO t SELECT 1, zeroblob(2000) FROM n""",
    )
    with subprocess.Popen([sys.executable, "-c", WRITER, file, connection], stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            for _ in range(5):
                with read(file) as database:
                    assert cell(database, "SELECT abs(sum(a)) FROM t") == 300
        finally:
            writer.kill()


def test_a_read_without_locks_is_repeated_if_a_writer_came(tmp_path):
    file = make_database(tmp_path / "app.db", WAL)
    calls = []

    def read(path, options):
        calls.append(options)
        if len(calls) == 1:
            make_database(path, "DELETE FROM t")
        return len(calls)

    assert read_original(file, read) == 2


def spoil(file, how):
    data = file.read_bytes()
    file.unlink()
    if how == "folder":
        file.mkdir()
    elif how != "missing":
        file.write_bytes({"text": b"x", "cut": data[:5000], "garbled": data[:4096] + b"\xff" * 4096}[how])


@both
@pytest.mark.parametrize("how", ["missing", "folder", "text", "cut", "garbled", "locked"])
def test_an_unreadable_database_is_never_red(tmp_path, read, how):
    file = make_database(tmp_path / "app.db")
    with closing(apsw.Connection(str(file))) as app:
        app.execute("BEGIN EXCLUSIVE") if how == "locked" else spoil(file, how)
        before = sorted(tmp_path.iterdir())
        try:
            with read(file, timeout=0.05) as database:
                assert read is live
                assert isinstance(reply(database, "SELECT sum(a) FROM t"), Trouble)
        except CouldNotVerify as error:
            assert str(file) in str(error)  # noqa: PT017
        assert sorted(tmp_path.iterdir()) == before


def test_live_takes_the_first_candidate_that_exists(tmp_path, monkeypatch):
    files = [make_database(tmp_path / f"{name}.db") for name in ("variable", "spec", "database", "candidate")]
    monkeypatch.setenv("SUBSTRATE_DB_PATH", str(files[0]))
    target = local_target(tmp_path, database=files[2], candidates=(str(files[3]),))
    for file in files:
        with target.live("spec.db") as database:
            assert database.ask([Command("echo $SUBSTRATE_DB_PATH")]) == [Exited(0, str(file))]
        file.unlink()
    with pytest.raises(CouldNotVerify, match=", ".join(map(str, files))), target.live("spec.db"):
        pass
    assert not list(tmp_path.iterdir())
    assert target.on_host("pwd") == Exited(0, str(tmp_path))
