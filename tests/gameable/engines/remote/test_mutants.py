"""Mutations run on one private copy, which is restored after each and gone at the end."""

import threading

import pytest

from gameable._engines.base import Command, Exited, Mutant, OutOfTime, Query, Refusal, Rows, Trouble
from gameable._model.errors import CouldNotVerify, InputError
from tests.support.sshd import eventually

COUNT = Query("SELECT count(*) FROM t")
STATE = [Query("SELECT * FROM t"), Query("SELECT name, sql FROM sqlite_master"), Query("SELECT * FROM vectors")]
SCHEMA = """
CREATE TABLE child(parent REFERENCES t ON DELETE CASCADE);
INSERT INTO child VALUES (1);
CREATE TABLE pairs(k TEXT PRIMARY KEY COLLATE NOCASE, v) WITHOUT ROWID;
INSERT INTO pairs VALUES ('k', NULL);
CREATE VIEW door AS SELECT 1 AS knock;
CREATE TRIGGER opened INSTEAD OF INSERT ON door BEGIN UPDATE pairs SET v = 1; END;
CREATE VIRTUAL TABLE vectors USING vec0(v float[2]);
INSERT INTO vectors(v) VALUES ('[0, 1]');
"""
SHOW = 'sqlite3 "$SUBSTRATE_DB_PATH" '


@pytest.fixture(scope="module")
def sandboxes(shared_site):
    shared_site.execute(SCHEMA)
    before = shared_site.files()
    with (
        shared_site.local().template() as here,
        shared_site.remote().template() as there,
        here.baseline(()).open() as local,
        there.baseline(()).open() as remote,
    ):
        yield local, remote
    assert (shared_site.files(), shared_site.copies()) == (before, [])


@pytest.fixture
def sandbox(sandboxes):
    """Whatever a test does to it, the baseline is back afterwards."""
    yield sandboxes[1]
    assert sandboxes[1].ask([COUNT]) == [Rows([(3,)])]


@pytest.mark.parametrize(
    ("sql", "changed"),
    [
        ("DELETE FROM t", True),
        ("DROP TABLE t; DROP TABLE vectors", True),
        ("BEGIN; DELETE FROM t WHERE id = 1; COMMIT; DELETE FROM t WHERE id = 2 RETURNING *", True),
        ("PRAGMA foreign_keys = ON; DELETE FROM t; INSERT INTO t SELECT 9, 'left', count(*) FROM child", True),
        ("DELETE FROM t; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)", True),
        ('UPDATE t SET name = "text" -- as any client would', True),
        ("UPDATE t SET name = '\n.shell id\r\n;'", True),
        ("UPDATE t SET name = upper(name)", True),
        ("UPDATE t SET score = score + 0.0", True),
        ("UPDATE pairs SET k = 'K'", True),
        ("UPDATE child SET rowid = 7", True),
        ("INSERT INTO door VALUES (1)", True),
        ("UPDATE vectors SET v = '[1, 1]' WHERE rowid = 1", True),
        ("CREATE TRIGGER x AFTER INSERT ON t BEGIN SELECT 1; SELECT 2; END", True),
        ("PRAGMA writable_schema = ON; DELETE FROM sqlite_master WHERE name = 'opened'", True),
        ("PRAGMA user_version = 4", True),
        ("DELETE FROM t WHERE id > 9", False),
        ("UPDATE t SET name = name", False),
        ("UPDATE t SET score = score + 1; UPDATE t SET score = score - 1", False),
        ("CREATE TABLE x(a); DROP TABLE x", False),
        ("BEGIN; DELETE FROM t; ROLLBACK", False),
        ("CREATE TEMP TABLE t(a)", False),
        ("-- nothing", False),
    ],
)
def test_a_mutant_is_the_same_as_locally(sandboxes, sandbox, sql, changed):
    mutant = sandbox.attempt(sql, STATE, watch=True)
    assert mutant == Mutant(list(sandboxes[0].attempt(sql, STATE).replies), changed)


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("DELETE FROM t; DELETE FROM gone", "no such table: gone"),
        ("DELETE FROM t WHERE id = 1; UPDATE OR ROLLBACK t SET name = NULL", "NOT NULL constraint failed: t.name"),
        ("DELETE FROM t; COMMIT", "no transaction is active"),
        ("BEGIN; DELETE FROM t", "leaves a transaction open"),
        ("DELETE FROM t WHERE id = ?", "parameter"),
        ("DELETE FORM t", "syntax error"),
        ("DELETE FROM t;\n.output OUTSIDE", "not SQL"),
        ("ATTACH 'OUTSIDE' AS o; CREATE TABLE o.x(a)", "outside the sandbox"),
        ("VACUUM INTO 'OUTSIDE'", "outside the sandbox"),
        ("SELECT writefile('OUTSIDE', name) FROM t", "safe mode"),
        ("VACUUM; SELECT writefile('OUTSIDE', name) FROM t", "safe mode"),
        ("CREATE VIRTUAL TABLE z USING \"ZipFile\"('OUTSIDE'); INSERT INTO z(name, data) VALUES (1, 1)", "outside"),
    ],
)
def test_a_refused_mutation_leaves_no_trace(shared_site, sandbox, sql, reason):
    outside = shared_site.root / "outside"
    refusal = sandbox.attempt(sql.replace("OUTSIDE", str(outside)), [COUNT])
    assert isinstance(refusal, Refusal)
    assert reason in refusal.reason
    assert not outside.exists()


def test_a_change_of_journal_mode_is_trouble(sandbox):
    assert "journal mode" in sandbox.attempt("DELETE FROM t; PRAGMA journal_mode = DELETE", [COUNT]).reason


def test_a_script_longer_than_one_argument_is_applied(sandbox):
    script = "".join(f"INSERT INTO t(name) VALUES ('{'x' * 1000}');" for _ in range(300))
    assert sandbox.attempt(script, [COUNT]).replies == [Rows([(303,)])]


def test_a_change_large_enough_for_a_checkpoint_is_undone_too(sandbox):
    assert sandbox.attempt("INSERT INTO t VALUES (4, 'd', zeroblob(8000000))", [COUNT]).replies == [Rows([(4,)])]


def test_a_command_sees_the_mutant_and_its_writes_are_undone(sandbox):
    command = Command(SHOW + "'SELECT count(*) FROM t; DELETE FROM t'")
    assert sandbox.attempt("DELETE FROM t WHERE id = 1", [command, COUNT]).replies == [Exited(0, "2"), Rows([(2,)])]
    assert sandbox.ask([command]) == [Exited(0, "3")]


def test_a_passed_deadline_stops_the_work(sandbox):
    sandbox.deadline = 0
    with pytest.raises(OutOfTime):
        sandbox.attempt("DELETE FROM t", [COUNT])
    sandbox.deadline = None


def test_what_only_the_fuzzer_needs_is_refused(sandbox):
    for call in (sandbox.schema, lambda: sandbox.reads(COUNT.sql), lambda: sandbox.writes("DELETE FROM t")):
        with pytest.raises(InputError, match="fuzzer does not run on the remote target"):
            call()


def test_a_mutation_that_times_out_spoils_no_other(site):
    endless = "DELETE FROM t; WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    with site.remote(timeout=1).template() as template, template.baseline(()).open() as sandbox:
        assert "timed out" in sandbox.attempt(endless, [COUNT]).reason
        assert sandbox.attempt("DELETE FROM t WHERE id = 1", [COUNT]).replies == [Rows([(2,)])]


def test_a_command_that_replaces_the_copy_gives_no_later_verdict(site):
    with site.remote().template() as template, template.baseline(()).open() as sandbox:
        sandbox.ask([Command(': > "$SUBSTRATE_DB_PATH"')])
        reply = sandbox.attempt("DELETE FROM t", [COUNT])
    assert isinstance(reply, Trouble)
    assert "no longer the baseline" in reply.reason


def test_the_copy_of_a_database_under_constant_writes_is_consistent(site):
    site.execute("PRAGMA journal_mode = wal; CREATE TABLE bulk AS SELECT zeroblob(30000000)")
    site.execute("CREATE TABLE last AS SELECT 1 AS score")
    writing, done = threading.Event(), threading.Event()

    def write():
        db = site.connect()
        db.set_busy_timeout(5000)
        while not done.is_set():
            db.execute("BEGIN; UPDATE t SET score = score + 1; UPDATE last SET score = score + 1; COMMIT")
            writing.set()

    writer = threading.Thread(target=write)
    writer.start()
    try:
        assert writing.wait(30)
        with site.remote().template() as template, template.baseline(()).open() as sandbox:
            scores = Query("SELECT min(t.score), last.score FROM t, last")
            first, check = sandbox.ask([scores, Query("PRAGMA integrity_check")])
            assert sandbox.ask([scores]) == [first]
    finally:
        done.set()
        writer.join()
    assert first.rows[0][0] == first.rows[0][1] > 1
    assert check == Rows([("ok",)])


def test_the_copy_is_made_once_is_private_and_may_outlast_the_time_out(site):
    log = site.root / "copies"
    wrapper = site.instead_of(
        "sqlite3", f'case "$*" in *.backup*) echo made >>{log}; sleep 1.2;; esac; exec "$real" "$@"'
    )
    with site.remote(timeout=1, wrapper=wrapper).template() as template, template.baseline(()).open() as sandbox:
        for _ in range(2):
            assert sandbox.attempt("DELETE FROM t", [COUNT], fresh=True).replies == [Rows([(0,)])]
        assert [folder.stat().st_mode & 0o777 for folder in site.scratch.iterdir()] == [0o700]
    assert log.read_text() == "made\n"


@pytest.mark.parametrize(("scratch", "cure"), [(None, "Set `scratch-dir`"), ("/no/such/folder", "is not a folder")])
def test_without_a_scratch_dir_nothing_is_copied(site, scratch, cure):
    with pytest.raises(CouldNotVerify, match=cure), site.remote(scratch_dir=scratch).template():
        pass


def test_free_space_is_checked_first(site):
    wrapper = site.instead_of("df", "echo Filesystem; echo my disk 100 90 10 90% /")
    with pytest.raises(CouldNotVerify, match="Make room"), site.remote(wrapper=wrapper).template():
        pass
    assert site.copies() == []


def test_a_copy_that_fails_is_removed(site):
    wrapper = site.instead_of(
        "sqlite3", """case "$*" in *.backup*) trap '' XFSZ; ulimit -f 4;; esac; exec "$real" "$@" """
    )
    with pytest.raises(CouldNotVerify, match="could not copy"), site.remote(wrapper=wrapper).template():
        pass
    assert site.copies() == []


def test_after_a_cut_nothing_has_a_verdict_and_the_host_removes_the_copy(site):
    with site.remote().template() as template, template.baseline(()).open() as sandbox:
        site.sshd.cut()
        eventually(lambda: not site.copies(), "the copy is removed")
        assert "was cut" in sandbox.attempt("DELETE FROM t", [COUNT]).reason
        assert "was cut" in sandbox.ask([COUNT])[0].reason


def test_a_stale_copy_is_swept_but_not_a_live_one_or_a_strangers_file(site):
    with site.remote(wrapper=site.instead_of("rm", "true")).template():
        pass
    (stale,) = site.copies()
    strangers = {"gameable-copy-notes", "gameable-copy-link", "other.db"}
    (site.scratch / "gameable-copy-notes").mkdir()
    (site.scratch / "gameable-copy-notes" / "owner").write_text("somebody")
    (site.scratch / "gameable-copy-link").symlink_to(site.database.parent)
    (site.scratch / "other.db").touch()
    with site.remote().template() as first, first.baseline(()).open() as sandbox:
        assert stale not in site.copies()
        with site.remote().template():
            assert len(set(site.copies()) - strangers) == 2
        assert sandbox.ask([COUNT]) == [Rows([(3,)])]
    assert set(site.copies()) == strangers
