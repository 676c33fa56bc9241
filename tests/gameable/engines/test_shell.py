import os
import signal
import sys
import time
from pathlib import Path

import pytest

from gameable._engines.base import Exited, Trouble
from gameable._engines.shell import run_shell, without_tracebacks
from tests.support.needs import need


def run(command, cwd, timeout=20, **env):
    return run_shell(command, cwd=cwd, env=env, timeout=timeout)


def ends(pid_file):
    stat = Path(f"/proc/{pid_file.read_text().strip()}/stat")
    need(Path("/proc/self").exists(), "no /proc")
    for _ in range(500):
        try:
            if stat.read_text().rpartition(")")[2].split()[0] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.01)
    return False


def test_a_command_gets_its_folder_and_variables_and_no_input(tmp_path):
    assert run('cat; pwd; echo "$WORD" >&2; exit 3', tmp_path, WORD="a b") == Exited(3, f"{tmp_path}\na b")


def test_arguments_are_not_read_by_a_shell(tmp_path):
    assert run(["echo", "$HOME; x"], tmp_path) == Exited(0, "$HOME; x")


def test_our_own_programs_are_found_last(tmp_path):
    assert run("echo $PATH", tmp_path, PATH="/bin").output == f"/bin:{Path(sys.executable).parent}"


def test_only_the_end_of_long_output_is_kept(tmp_path):
    output = run(r"head -c 5000000 /dev/zero | tr '\0' x; printf '\377end'", tmp_path).output
    assert output.endswith("x\ufffdend")
    assert len(output) < 5000


@pytest.mark.parametrize("command", [["no-such-program"], "echo \0", "kill -9 $$"])
def test_a_command_that_gives_no_exit_code_is_trouble(tmp_path, command):
    assert isinstance(run(command, tmp_path), Trouble)


@pytest.mark.parametrize("start", ["", "trap '' TERM;", "set -m;", "exec >&- 2>&-;"])
def test_a_hung_command_is_ended_with_its_children(tmp_path, start):
    result = run(f"{start} sleep 60 & echo $! > child; wait", tmp_path, timeout=0.5)
    assert "timed out after 0.5 s" in result.reason
    assert ends(tmp_path / "child")


def test_a_child_left_in_the_background_neither_delays_the_answer_nor_survives(tmp_path):
    assert run("sleep 60 & echo $! > child; echo done", tmp_path) == Exited(0, "done")
    assert ends(tmp_path / "child")


def test_ctrl_c_ends_the_command(tmp_path):
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run(f"sleep 60 & echo $! > child; sleep 0.2; kill -USR1 {os.getpid()}; wait", tmp_path)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert ends(tmp_path / "child")


def test_a_traceback_that_was_cut_or_raised_again_is_told_once():
    traceback = '  File "app.py", line 3, in main\n    start()\nValueError: no\n'
    output = f"rt()\n    ^^^\n{traceback}\nTraceback (most recent call last):\n{traceback}"
    assert without_tracebacks(output) == "app.py:3: ValueError: no"
