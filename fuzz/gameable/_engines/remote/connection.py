"""The one ssh connection of a run, its sessions, and the lock that lets one process at a time work on a host."""

from __future__ import annotations

import fcntl
import hashlib
import os
import secrets
import selectors
import signal
import stat
import subprocess
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO

from gameable._model.errors import CouldNotVerify
from gameable._model.project import Remote

_ERROR_BYTES = 2048


class SshProcess:
    """An `ssh` process. Its standard input is kept open, so the host sees it close however this process dies."""

    def __init__(self, arguments: Sequence[str], feed: bytes = b"") -> None:
        # In a session of its own it has no terminal to prompt on, and outlives Ctrl-C long enough to clean up.
        self._process = subprocess.Popen(
            arguments,
            bufsize=0,
            env={**os.environ, "SSH_ASKPASS_REQUIRE": "never"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        assert self._process.stderr is not None
        self._stdin, self._stdout, self._stderr = self._process.stdin, self._process.stdout, self._process.stderr
        self._feed = feed
        self._errors = b""
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._stdout, selectors.EVENT_READ)
        self._selector.register(self._stderr, selectors.EVENT_READ)
        if feed:
            os.set_blocking(self._stdin.fileno(), False)
            self._selector.register(self._stdin, selectors.EVENT_WRITE)

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def errors(self) -> str:
        """The end of its standard error so far, on one line."""
        return " ".join(self._errors.decode(errors="replace").split())

    def read(self, until: float) -> bytes:
        """More of its standard output, or nothing once both its outputs are closed. Raises TimeoutError."""
        while self._selector.get_map():
            left = until - time.monotonic()
            if left <= 0:
                raise TimeoutError
            for key, _ in self._selector.select(left):
                if key.fileobj is self._stdin:
                    self._write()
                elif not (chunk := os.read(key.fd, 65536)):
                    self._selector.unregister(key.fileobj)
                elif key.fileobj is self._stderr:
                    self._errors = (self._errors + chunk)[-_ERROR_BYTES:]
                else:
                    return chunk
        return b""

    def _write(self) -> None:
        try:
            self._feed = self._feed[os.write(self._stdin.fileno(), self._feed[:65536]) :]
        except BrokenPipeError:
            self._feed = b""
        if not self._feed:
            self._selector.unregister(self._stdin)

    def close(self, patience: float) -> None:
        """Close its standard input, give the host `patience` seconds to clean up, and leave no process behind."""
        if self._stdin.closed:
            return
        try:
            if self._feed:
                self._selector.unregister(self._stdin)
            self._stdin.close()
            until = time.monotonic() + patience
            with suppress(TimeoutError):
                while self.read(until):
                    pass
        finally:
            if self._process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._selector.close()
            self._stdout.close()
            self._stderr.close()


# ssh keeps the first value that it gets for an option: the user's come after the fixed ones and before the defaults.
_FIXED = ("BatchMode=yes", "ControlPersist=no", "RemoteCommand=none", "ClearAllForwardings=yes", "ForwardAgent=no")
# These would end a session or cut off its input. An ssh that is too old to know one refuses it.
_FIXED_IF_KNOWN = ("StdinNull=no", "ForkAfterAuthentication=no", "SessionType=default", "ChannelTimeout=none")
_DROPPED_FLAGS = ("-n", "-f", "-N")
_DEFAULTS = ("ConnectTimeout=15", "ServerAliveInterval=10", "ServerAliveCountMax=3")
_LOGIN_SECONDS = 10
"""The least time that a login gets, however short `timeout` is."""
_CONNECTED = "gameable-connected"


class SshConnection:
    """The shared connection. It logs in at its first use, and closes when it is collected or the process ends."""

    def __init__(self, remote: Remote, timeout: float) -> None:
        self._remote = remote
        self.patience = max(timeout, _LOGIN_SECONDS)
        self._master: SshProcess | None = None
        self._socket = Path()
        self._failure = ""

    def reopen(self) -> None:
        """Allow one more login if the connection is gone. Without this call, a lost connection stays lost."""
        if self.lost():
            self._master, self._failure = None, ""

    def session(self, command: str, feed: bytes) -> SshProcess:
        if self._master is None and not self._failure:
            self._log_in()
        if self._failure:
            raise CouldNotVerify(self._failure)
        if self.lost():
            raise CouldNotVerify(f"the connection to {self._remote.host} was cut")
        return SshProcess(self._ssh("no", command), feed)

    def lost(self, wait: float = 0.001) -> bool:
        """Whether the connection is gone, or goes within `wait` seconds."""
        until = time.monotonic() + wait
        while self._master is not None and self._master.running:
            # Reading also keeps a master that logs much from blocking on a full pipe.
            try:
                if not self._master.read(until):
                    break
            except TimeoutError:
                return False
        return True

    def _log_in(self) -> None:
        host = self._remote.host
        self._socket = private_folder() / secrets.token_hex(6)
        try:
            # `cat` ends when our end of its input closes, so the master cannot outlive even a killed process.
            master = SshProcess(self._ssh("yes", f"echo {_CONNECTED}; exec cat"))
        except FileNotFoundError:
            self._failure = "there is no ssh on this machine. Install the OpenSSH client."
            return
        close = weakref.finalize(self, _close, master, self._socket)
        until, seen = time.monotonic() + self.patience, b""
        try:
            while chunk := master.read(until):
                seen = seen[-len(_CONNECTED) :] + chunk
                if _CONNECTED.encode() in seen:
                    self._master = master
                    return
            self._failure = _login_failure(host, master.errors)
        except TimeoutError:
            self._failure = f"could not reach {host}: no login within {self.patience:g} s"
        close()

    def _ssh(self, master: str, command: str) -> list[str]:
        fixed = (f"ControlMaster={master}", *_fixed_options())
        return [
            "ssh",
            *(f"-o{option}" for option in fixed),
            *(option for option in self._remote.ssh_options if option not in _DROPPED_FLAGS),
            *(f"-o{option}" for option in _DEFAULTS),
            *("-T", "-S", str(self._socket), "--", self._remote.host, command),
        ]


@cache
def _fixed_options() -> tuple[str, ...]:
    listing = ["ssh", "-G", "-F", "/dev/null", "localhost"]  # Prints its options, and connects to nothing.
    known = subprocess.run(listing, stdin=subprocess.DEVNULL, capture_output=True, check=False).stdout.split()
    return (*_FIXED, *(each for each in _FIXED_IF_KNOWN if each.partition("=")[0].lower().encode() in known))


def _close(master: SshProcess, socket: Path) -> None:
    try:
        master.close(patience=1)
    finally:
        socket.unlink(missing_ok=True)


def _login_failure(host: str, errors: str) -> str:
    if "Host key verification failed" in errors:
        return f"the host key of {host} is unknown or has changed. Check it, and add it to known_hosts."
    if "Permission denied (" in errors or "authentication failures" in errors:
        return f"{host} refused the login: {errors} Use a key that needs no prompt."
    return f"could not reach {host}: {errors or 'the login gave no shell'}"


_POLL_SECONDS = 0.01


def private_folder() -> Path:
    """The folder for locks and sockets. It ignores TMPDIR, so that all runs agree on it and its path is short."""
    folder = Path(f"/tmp/gameable-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise CouldNotVerify(f"{folder} is not a folder that only you can use. Remove it.")
    return folder


@contextmanager
def turn(host: str, patience: float) -> Iterator[None]:
    """Wait until no other process works on `host`, and keep them out for the block.

    The kernel releases the lock of a process that dies. A waiting process holds a second lock, so that a long run
    cannot take every turn while a health check waits.
    """
    stem = private_folder() / hashlib.sha256(host.rpartition("@")[2].lower().encode()).hexdigest()[:16]
    until = time.monotonic() + patience
    with stem.with_suffix(".turn").open("ab") as mine:
        with stem.with_suffix(".queue").open("ab") as queue:
            if not (_lock(queue, until) and _lock(mine, until)):
                raise CouldNotVerify(f"another gameable process kept {host} busy for {patience:g} s. Try again later.")
        yield


def _lock(file: IO[bytes], until: float) -> bool:
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > until:
                return False
            time.sleep(_POLL_SECONDS)
        else:
            return True
