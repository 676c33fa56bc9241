"""The live file is only read, and each kind of trouble says what it is."""

import gc
import os
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from gameable._engines.base import Command, Exited, Query, Refusal, Rows, Trouble
from gameable._engines.remote.connection import turn
from gameable._engines.remote.target import RemoteTarget
from gameable._model.clock import Clock
from gameable._model.errors import CouldNotVerify, InputError
from gameable._model.project import Config, Remote
from tests.support.needs import need
from tests.support.sshd import eventually

COUNT = Query("SELECT count(*) FROM t")
THREE = Rows([(3,)])
ENDLESS = Query("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n")


def ask(target, question=COUNT):
    try:
        with target.live() as database:
            return database.ask([question])[0]
    except CouldNotVerify as error:
        return Trouble(str(error))


def trouble(reply):
    assert isinstance(reply, Trouble), reply
    return reply.reason


def gone(pid_file):
    status = Path(f"/proc/{pid_file.read_text().split()[-1]}/stat")
    try:
        return status.read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def test_without_a_remote_table_the_error_gives_the_cure(tmp_path):
    with pytest.raises(InputError, match=r"Set `host` and `database` under \[remote\]"):
        RemoteTarget(Config.default(tmp_path), Clock())


def test_a_given_clock_is_refused_rather_than_ignored(tmp_path):
    config = replace(Config.default(tmp_path), remote=Remote("unused", "/unused.db"))
    with pytest.raises(InputError, match="--now cannot set the clock"):
        RemoteTarget(config, Clock(datetime(2020, 1, 1, tzinfo=UTC)))


def test_an_unset_variable_is_named(site):
    with pytest.raises(CouldNotVerify, match="needs DATA_DIR"):
        site.remote(database="${DATA_DIR}/a.db")


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_reading_changes_no_byte_and_leaves_no_file(site, mode):
    site.execute(f"PRAGMA journal_mode = {mode}")
    before = site.files()
    assert ask(site.remote()) == THREE
    assert site.files() == before


def test_a_probe_sees_the_true_journal_mode(site):
    site.execute("PRAGMA journal_mode = wal")
    assert ask(site.remote(), Query("PRAGMA journal_mode")) == Rows([("wal",)])


def test_rows_that_are_still_in_the_wal_are_seen_through_a_link_too(site):
    writer = site.connect()
    writer.execute("PRAGMA journal_mode = wal; DELETE FROM t WHERE id > 1").fetchall()
    (link := site.root / "link.db").symlink_to(site.database)
    assert ask(site.remote(database=link)) == Rows([(1,)])


def test_a_reading_without_locks_is_repeated_if_the_file_was_written_meanwhile(site):
    site.execute("PRAGMA journal_mode = wal")
    write = '"$real" "$DB" "DELETE FROM t WHERE id = 1"'
    wrapper = site.instead_of("sqlite3", f'"$real" "$@"; code=$?; case "$*" in *immutable*) {write};; esac; exit $code')
    assert ask(site.remote(wrapper=("env", f"DB={site.database}", *wrapper))) == Rows([(2,)])


def test_a_probe_cannot_write_a_file(site):
    assert isinstance(ask(site.remote(), Query(f"SELECT writefile('{site.root}/out', name) FROM t")), Refusal)
    assert not (site.root / "out").exists()


def test_a_wrapper_may_chatter_and_have_awkward_arguments(site):
    body = 'echo Welcome; echo warning >&2; [ "$1" = "a b\'c" ] && shift && "$@"; echo Bye'
    assert ask(site.remote(wrapper=(site.script("wrapper", body), "a b'c"))) == THREE


def test_busybox_is_shell_enough(site):
    busybox = need(shutil.which("busybox"), "busybox is missing")
    (folder := site.root / "busybox").mkdir()
    for name in ("sh", "sleep", "stat", "od", "readlink", "df", "rm", "mkdir", "setsid"):
        (folder / name).symlink_to(busybox)
    (folder / "sqlite3").symlink_to(shutil.which("sqlite3"))
    site.execute("PRAGMA journal_mode = wal")
    before, target = site.files(), site.remote(wrapper=("env", f"PATH={folder}"))
    with target.template() as template, template.baseline(()).open() as sandbox:
        mutant = sandbox.attempt("DELETE FROM t", [COUNT, Command("exit 3")], watch=True)
    assert mutant.replies == [Rows([(0,)]), Exited(3)]
    assert (site.files(), site.copies()) == (before, [])


def test_one_login_serves_a_whole_run_and_is_closed_with_it(site):
    logins, connections = site.sshd.logins(), site.sshd.connections()
    target = site.remote()
    assert (ask(target), target.on_host("true"), ask(target)) == (THREE, Exited(0), THREE)
    assert site.sshd.logins() == logins + 1
    del target
    gc.collect()
    eventually(lambda: site.sshd.connections() <= connections, "the connection closes")


def test_a_talkative_ssh_does_not_fill_its_pipe(site):
    target = site.remote(ssh_options=("-vvv",))
    assert {target.on_host("true") for _ in range(40)} == {Exited(0)}


def test_options_that_would_cut_a_session_are_overruled(site):
    options = ("-n", "-oStdinNull=yes", "-oSessionType=none", "-oForkAfterAuthentication=yes", "-oRequestTTY=force")
    assert site.remote(ssh_options=options).on_host("echo up") == Exited(0, "up")


def test_work_on_one_host_never_overlaps(site):
    command = f"mkdir {site.root}/busy && sleep 0.05 && rmdir {site.root}/busy"

    def work(target):
        return [target.on_host(command) for _ in range(4)]

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(work, [site.remote(), site.remote()])) == [[Exited(0)] * 4] * 2


def test_the_wait_for_a_turn_is_bounded(site):
    with turn(site.sshd.host, 1), pytest.raises(CouldNotVerify, match="another gameable process"):
        turn(f"someone@{site.sshd.host}", 0.05).__enter__()


def test_a_host_that_is_down(site):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        target = site.remote(ssh_options=("-p", str(deaf.getsockname()[1])))
        assert "could not reach" in trouble(ask(target))
        assert "Connection refused" in trouble(target.on_host("true"))


def test_a_refused_login(site):
    assert "refused the login" in trouble(ask(site.remote(ssh_options=("-o", "PubkeyAuthentication=no"))))


def test_an_unknown_host_key_is_not_asked_about(site):
    options = ("-o", "UserKnownHostsFile=/dev/null", "-o", "BatchMode=no")
    assert "host key" in trouble(ask(site.remote(ssh_options=options)))


def test_no_ssh_on_this_machine(site, monkeypatch):
    monkeypatch.setenv("PATH", str(site.scratch))
    assert "there is no ssh" in trouble(ask(site.remote()))


def test_a_stopped_container_is_not_a_commands_exit_code(site):
    target = site.remote(wrapper=(site.script("docker", "echo container is not running >&2; exit 1"),))
    for reply in (ask(target), target.on_host("true")):
        assert "gave no shell: container is not running" in trouble(reply)


def test_a_wrapper_that_drops_standard_input_is_not_green(site):
    target = site.remote(wrapper=(site.script("docker", '"$@" </dev/null'),))
    assert "docker exec -i" in trouble(target.on_host("true"))


def test_no_sqlite3(site):
    (site.scratch / "sh").symlink_to("/bin/sh")
    (site.scratch / "sleep").symlink_to(shutil.which("sleep"))
    assert "there is no sqlite3" in trouble(ask(site.remote(wrapper=("env", f"PATH={site.scratch}"))))


def test_a_sqlite3_whose_safe_mode_does_nothing(site):
    wrapper = site.instead_of("sqlite3", 'for a; do shift; [ "$a" = -safe ] || set -- "$@" "$a"; done; "$real" "$@"')
    assert "no working safe mode" in trouble(ask(site.remote(wrapper=wrapper)))


def test_no_file_and_none_is_made(site):
    site.database.unlink()
    assert "there is no file" in trouble(ask(site.remote()))
    assert site.files() == {}


def test_a_file_that_is_no_database(site):
    site.database.write_text("not a database at all")
    assert "file is not a database" in trouble(ask(site.remote(), Query("SELECT 1")))


def test_a_damaged_page(site):
    with site.database.open("r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * 64)
    assert "malformed" in trouble(ask(site.remote()))


def test_an_extension_that_does_not_load(site):
    assert "could not load an extension" in trouble(ask(site.remote(extensions=(f"{site.root}/none.so",))))


def test_an_extension_that_is_not_configured(site):
    site.execute("CREATE VIRTUAL TABLE v USING vec0(e float[2])")
    assert "no such module: vec0" in trouble(ask(site.remote(extensions=()), Query("SELECT count(*) FROM v")))


def test_a_lock(site):
    writer = site.connect()
    writer.execute("BEGIN EXCLUSIVE")
    assert "locked by another program" in trouble(ask(site.remote(timeout=2)))


def test_output_beyond_max_bytes(site):
    with site.remote(max_bytes=20).live() as database:
        replies = database.ask([Query("SELECT * FROM generate_series(1, 1e12)"), Command("yes"), COUNT])
    assert ["cut at max-bytes (20)" in trouble(reply) for reply in replies[:2]] == [True, True]
    assert replies[2] == THREE


def test_long_sql_works_up_to_a_stated_limit(site):
    with site.remote().live() as database:
        fits, too_long = database.ask([Query(f"SELECT length('{'x' * size}')") for size in (110_000, 200_000)])
    assert fits == Rows([(110_000,)])
    assert "too long for the host" in trouble(too_long)


def test_a_time_out_leaves_no_sqlite3_running(site):
    pids = site.root / "pids"
    wrapper = site.instead_of("sqlite3", f'echo $$ >{pids}; exec "$real" "$@"')
    assert "timed out after 0.5 s" in trouble(ask(site.remote(timeout=0.5, wrapper=wrapper), ENDLESS))
    eventually(lambda: gone(pids), "sqlite3 ends")


def test_a_hung_command_is_ended_with_its_children(site):
    pids = site.root / "pids"
    reply = site.remote(timeout=1).on_host(f"trap '' TERM; sleep 600 & echo $! >{pids}; wait")
    assert "the command timed out" in trouble(reply)
    eventually(lambda: gone(pids), "the child ends")


@pytest.mark.parametrize("shell", ["sh", "bash", "busybox"])
@pytest.mark.parametrize("ending", ["wait", "exit"])
def test_a_child_in_a_process_group_of_its_own_is_ended_too(site, shell, ending):
    (folder := site.root / "shell").mkdir()
    (folder / "sh").symlink_to(need(shutil.which(shell), f"{shell} is missing"))
    pids = site.root / "pids"
    target = site.remote(timeout=1, wrapper=("env", f"PATH={folder}:{os.environ['PATH']}"))
    target.on_host(f"set -m; trap '' TERM; sleep 600 >/dev/null 2>&1 & echo $! >{pids}; {ending}")
    eventually(lambda: gone(pids), "the child ends")


def test_a_cut_connection_is_trouble_and_ends_the_work_on_the_host(site):
    pids = site.root / "pids"
    cutter = threading.Thread(target=lambda: eventually(pids.exists, "the command starts") and site.sshd.cut())
    cutter.start()
    target = site.remote()
    reply = target.on_host(f"echo $$ >{pids}.new; mv {pids}.new {pids}; exec sleep 600")
    cutter.join()
    assert "was cut" in trouble(reply)
    eventually(lambda: gone(pids), "the command ends")
    assert ask(target) == THREE


def test_a_commands_own_exit_code_is_kept_even_where_ssh_uses_it(site):
    target = site.remote()
    for code in (0, 1, 77, 255):
        assert target.on_host(f"printf 'said so' >&2; exit {code}") == Exited(code, "said so")
    for number in (6, 9, 11):
        assert f"signal {number}" in trouble(target.on_host(f"ulimit -c 0; kill -{number} $$"))


def test_a_command_finds_the_database_and_an_empty_input(site):
    reply = ask(
        site.remote(), Command('cat; sqlite3 "$SUBSTRATE_DB_PATH" "SELECT 1 FROM t LIMIT 1"; echo "$DATABASE_URL"')
    )
    assert reply == Exited(0, f"1\nsqlite:///{site.database}")
