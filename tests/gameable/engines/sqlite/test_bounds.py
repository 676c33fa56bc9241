import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from gameable._engines.base import Command, OutOfTime, Query, Rows, Trouble
from gameable._engines.sqlite import session
from gameable._model.errors import CouldNotVerify
from gameable._model.suites import Script
from tests.support.sqlite import FOREVER, cell, local_target, open_sandbox, reply

ENDLESS = f"{FOREVER} SELECT count(*) FROM n"
SLOW = [
    ("DELETE FROM docs", Query(ENDLESS)),
    ("DELETE FROM docs", Query("SELECT count(*) FROM generate_series(1, 1e15)")),
    (f"DELETE FROM docs; {FOREVER} UPDATE pairs SET value = (SELECT count(*) FROM n)", Query("SELECT 1")),
    (f"{FOREVER} INSERT INTO vectors SELECT 'n' || i, '[1, 2]', '' FROM n", Query("SELECT 1")),
    (f"{FOREVER} INSERT INTO notes SELECT i FROM n", Query("SELECT 1")),
    (f"BEGIN; DELETE FROM docs; {ENDLESS}", Query("SELECT 1")),
    ("DELETE FROM docs", Command("sleep 60")),
]
slow = pytest.mark.parametrize(("sql", "question"), SLOW)


@slow
def test_a_time_out_is_trouble(tmp_path, sql, question):
    with open_sandbox(tmp_path, timeout=0.2) as sandbox:
        outcome = sandbox.attempt(sql, [question])
        trouble = outcome if isinstance(outcome, Trouble) else outcome.replies[0]
        assert isinstance(trouble, Trouble)
        assert "timed out after 0.2 s" in trouble.reason
        assert cell(sandbox, "SELECT count(*) FROM docs") == 60


@slow
def test_the_deadline_interrupts_and_restores(sandbox, sql, question):
    sandbox.deadline = time.monotonic() + 0.05
    try:
        with pytest.raises(OutOfTime):
            sandbox.attempt(sql, [question], watch=True)
        with pytest.raises(OutOfTime):
            sandbox.reads("SELECT 1")
    finally:
        sandbox.deadline = None
    assert cell(sandbox, "SELECT count(*) FROM docs") == 60


@slow
def test_ctrl_c_comes_out_of_a_statement(sandbox, sql, question):
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGUSR1))
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            sandbox.attempt(sql, [question], watch=True)
    finally:
        timer.join()
        signal.signal(signal.SIGUSR1, previous)
    assert cell(sandbox, "SELECT count(*) FROM docs") == 60


def test_an_endless_seed_is_cnv(tmp_path):
    with local_target(tmp_path, schema="", timeout=0.05).template() as template:
        with pytest.raises(CouldNotVerify, match="timed out"):
            template.baseline([Script(ENDLESS)])
        assert template.baseline([])


def test_the_question_after_a_hungry_one_still_sees_the_mutant(sandbox):
    hungry = "SELECT " + ", ".join(f"length(zeroblob(9e7 + {i}) || title)" for i in range(5)) + " FROM docs"
    mutant = sandbox.attempt("DELETE FROM pairs", [Query(hungry), Query("SELECT count(*) FROM pairs")])
    assert mutant.replies == [Trouble("out of memory: SQLite may use 256 MB"), Rows([(0,)])]


def test_a_huge_value_or_result_is_trouble(sandbox, monkeypatch):
    monkeypatch.setattr(session, "_RESULT_BYTES", 1_000_000)
    assert isinstance(reply(sandbox, "SELECT randomblob(9e8)"), Trouble)
    assert reply(sandbox, f"{FOREVER} SELECT i FROM n") == Trouble("the query's result is larger than 1 MB")


NO_ROOM = """
import pathlib, resource, signal, sys
from gameable._model.errors import CouldNotVerify
from gameable._model.suites import Script
from tests.support.sqlite import cell, local_target
grow = "INSERT INTO t SELECT zeroblob(1e5) FROM generate_series(1, 50)"
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))
with local_target(pathlib.Path(sys.argv[1]), schema="CREATE TABLE t(a)").template() as template:
    try:
        template.baseline([Script(grow)])
    except CouldNotVerify:
        print("CNV")
    with template.baseline([]).open() as sandbox:
        print(type(sandbox.attempt(grow, [], fresh=True)).__name__, cell(sandbox, "SELECT count(*) FROM t"))
"""


def test_a_write_that_finds_no_room_is_trouble_and_leaves_nothing(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", NO_ROOM, tmp_path],
        cwd=Path(__file__).parents[4],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.stdout, done.stderr) == ("CNV\nTrouble 0\n", "")
    assert [path.name for path in tmp_path.iterdir()] == ["schema.sql"]
