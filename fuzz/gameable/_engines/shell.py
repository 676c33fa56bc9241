"""Runs the user's commands within limits of time and output, leaves no process behind, and cleans what they print."""

from __future__ import annotations

import os
import re
import selectors
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path

from gameable._engines.base import Exited, Trouble
from gameable._model.errors import Location
from gameable._model.secrets import redact

SIGNAL_EXITS = range(129, 160)
"""The exit codes by which a shell reports that a signal ended its program."""
TAIL_BYTES = 4096
_POLL_SECONDS = 0.02
_GRACE_SECONDS = 0.3


def arguments_of(command: str | Sequence[str]) -> list[str]:
    """The program and its arguments, for a shell line or a list of them."""
    if isinstance(command, str):
        return [shutil.which("bash") or "/bin/sh", "-c", command]
    return list(command)


def run_shell(
    command: str | Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    unset: Sequence[str] = (),
    descriptors: Sequence[int] = (),
) -> Exited | Trouble:
    """Run a shell line or an argument list with `env` added to the environment, and nothing on standard input.

    It inherits the open `descriptors`, and none of the variables in `unset`. A command that a signal ended gave no
    answer, and is Trouble.
    """
    inherited = {name: value for name, value in os.environ.items() if name not in unset}
    environment = {**inherited, **env}
    # Last, so that the user's own tools win and ours are still found where no virtual environment is active.
    environment["PATH"] = os.pathsep.join((environment.get("PATH") or os.defpath, str(Path(sys.executable).parent)))
    arguments = arguments_of(command)
    try:
        process = subprocess.Popen(
            arguments,
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            pass_fds=descriptors,
        )
    except (OSError, ValueError) as error:
        return Trouble(f"could not start {arguments[0]}: {error}")
    with process:
        try:
            with _tied_to_this_process(process.pid):
                tail = _read_until_exit(process, time.monotonic() + timeout)
            code = process.poll()
        finally:
            _end(process)
    output = tail.decode(errors="replace").strip()
    printed = f": {output}" if output else ""
    if code is None:
        return Trouble(f"the command timed out after {timeout:g} s and was ended{printed}")
    if code < 0 or code in SIGNAL_EXITS:
        return Trouble(f"the command was ended by signal {abs(code) % 128}{printed}")
    return Exited(code, output)


@contextmanager
def _tied_to_this_process(group: int) -> Iterator[None]:
    """Have a process group killed if this process is. A shell waits for that on a pipe, which then closes."""
    waits = ["/bin/sh", "-c", f"read line; kill -s KILL -- -{group}"]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(waits, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as guard:
        try:
            yield
        finally:
            guard.kill()
            guard.wait()


def _read_until_exit(process: subprocess.Popen[bytes], until: float) -> bytes:
    """Read until the command exits or time is up, and return the end of its output.

    A child of the command that keeps the pipe open is not waited for.
    """
    assert process.stdout is not None
    tail = b""
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while (left := until - time.monotonic()) > 0:
            exited = process.poll() is not None
            if exited:
                until = min(until, time.monotonic() + _GRACE_SECONDS)
            if selector.select(0 if exited else min(left, _POLL_SECONDS)):
                chunk = os.read(process.stdout.fileno(), 65536)
                if not chunk:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(left)
                    break
                tail = (tail + chunk)[-TAIL_BYTES:]
            elif exited:
                break
    return tail


def _end(process: subprocess.Popen[bytes]) -> None:
    """Ask a running command to stop, wait a moment, and then kill all of its processes that are left."""
    groups = {process.pid}
    try:
        if process.poll() is None:
            groups |= _groups_below(process.pid)
            _signal(groups, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)
    finally:
        _signal(groups, signal.SIGKILL)


def _signal(groups: set[int], number: int) -> None:
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)


def _groups_below(leader: int) -> set[int]:
    """The process groups that a command has started, as `timeout` does. Finds none outside Linux."""
    processes = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, ValueError):
            parent, group, session = map(int, stat.read_bytes().rpartition(b")")[2].split()[1:4])
            processes.append((int(stat.parent.name), parent, group, session))
    found: dict[int, int] = {}
    while more := {
        pid: group
        for pid, parent, group, session in processes
        if pid not in found and (session == leader or parent in found)
    }:
        found |= more
    return set(found.values())


_HEADING = re.compile(r"(Exception Group )?Traceback \(most recent call last\):")
_FRAME = re.compile(r'\s+File "(.+)", line (\d+)')
_CHAINED = ("The above exception was", "During handling of the above", "(Background on this error")
_LIBRARY = re.compile(r"^<|[/\\](site-packages|dist-packages|python3\.\d+)[/\\]")


def without_passwords(text: str, own: str | None) -> str:
    """Hide whatever looks like a password, and also `own`, the secret that we gave the program."""
    return redact(re.sub(rf"(?<!\w){re.escape(own)}(?!\w)", "***", text) if own else text)


def without_tracebacks(output: str) -> str:
    """Shorten each Python traceback to its error and the last place in the user's own code."""
    kept: list[str] = []
    place, inside = "", False
    for line in output.splitlines():
        if frame := _FRAME.match(line):
            if not inside and all(earlier.startswith(" ") for earlier in kept[1:]):
                kept.clear()  # The output was cut in the middle of this traceback.
            inside = True
            if not _LIBRARY.search(frame[1]):
                place = f"{Location(Path(frame[1]), int(frame[2]))}: "
        elif heading := _HEADING.search(line):
            inside = True
            kept.append(line[: heading.start()].rstrip(" +|"))
        elif not (inside and line.startswith(" ")) and not line.startswith(_CHAINED):
            kept.append(place + line)
            place, inside = "", False
    # An error that is raised again is printed again.
    return "\n".join(line for line, _ in groupby(line for line in kept if line.strip()))
