"""The one ssh connection of a run. Each piece of work is a session on it."""

from __future__ import annotations

import secrets
import time
import weakref
from pathlib import Path

from gameable._engines.remote.child import Child
from gameable._engines.remote.turns import private_folder
from gameable._model.errors import CouldNotVerify
from gameable._model.project import Remote

# ssh keeps the first value that it gets for an option: the user's come after the fixed ones and before the defaults.
_FIXED = ("BatchMode=yes", "ControlPersist=no", "RemoteCommand=none", "ClearAllForwardings=yes", "ForwardAgent=no")
_DEFAULTS = ("ConnectTimeout=15", "ServerAliveInterval=10", "ServerAliveCountMax=3")
_LOGIN_SECONDS = 10
"""The least time that a login gets, however short `timeout` is."""
_CONNECTED = "gameable-connected"


class Connection:
    """Made at its first use, and closed when nothing refers to it any more, at the latest when the process ends."""

    def __init__(self, remote: Remote, timeout: float) -> None:
        self._remote = remote
        self.patience = max(timeout, _LOGIN_SECONDS)
        self._master: Child | None = None
        self._socket = Path()
        self._failure = ""

    def reopen(self) -> None:
        """Let the next session log in again if the connection is gone. Otherwise its failure is final."""
        if self.lost():
            self._master, self._failure = None, ""

    def session(self, command: str, feed: bytes) -> Child:
        if self._master is None and not self._failure:
            self._log_in()
        if self._failure:
            raise CouldNotVerify(self._failure)
        if self.lost():
            raise CouldNotVerify(f"the connection to {self._remote.host} was cut")
        return Child(self._ssh("no", command), feed)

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
            master = Child(self._ssh("yes", f"echo {_CONNECTED}; exec cat"))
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
        fixed = (f"ControlMaster={master}", *_FIXED)
        return [
            "ssh",
            *(f"-o{option}" for option in fixed),
            *self._remote.ssh_options,
            *(f"-o{option}" for option in _DEFAULTS),
            *("-T", "-S", str(self._socket), "--", self._remote.host, command),
        ]


def _close(master: Child, socket: Path) -> None:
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
