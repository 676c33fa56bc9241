"""A real OpenSSH server on loopback, with its own keys, configuration and known hosts."""

import getpass
import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gameable._model.project import Remote
from tests.support.needs import need


def eventually(condition, what):
    """Wait for something that another process does."""
    until = time.monotonic() + 30
    while not (found := condition()):
        assert time.monotonic() < until, f"never happened: {what}"
        time.sleep(0.02)
    return found


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "test", "-f", path], check=True)
    return path


@dataclass(frozen=True)
class Sshd:
    folder: Path
    host: str
    """An alias of its own, so that servers of parallel tests do not wait for each other's turns."""
    pid: int

    @property
    def options(self):
        return ("-F", str(self.folder / "ssh_config"))

    def remote(self, database, *, ssh_options=(), **settings):
        return Remote(self.host, str(database), (*ssh_options, *self.options), **settings)

    def logins(self):
        return (self.folder / "log").read_text().count("Accepted publickey")

    def cut(self):
        """Kill the server's end of every open connection, and nothing that runs in their sessions."""
        for pid in _servers_below(self.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def connections(self):
        return len(_servers_below(self.pid))


def _servers_below(pid):
    listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,comm="], capture_output=True, text=True, check=True)
    rows = [line.split(None, 2) for line in listing.stdout.splitlines()]
    found, parents = [], {pid}
    while parents := {int(child) for child, parent, name in rows if int(parent) in parents and "sshd" in name}:
        found += parents
    return found


@contextmanager
def running_sshd(folder):
    program = need(shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin"), "sshd (openssh-server) is missing")
    need(shutil.which("ssh"), "ssh (openssh-client) is missing")
    need(shutil.which("sqlite3"), "the sqlite3 program is missing")
    need(os.getuid() != 0 or Path("/run/sshd").is_dir(), "sshd run by root needs the folder /run/sshd")
    host = f"host-{secrets.token_hex(4)}"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    host_key, user_key = make_key(folder / "host_key"), make_key(folder / "user_key")
    (folder / "home").mkdir()
    (folder / "known_hosts").write_text(f"{host} {host_key.with_suffix('.pub').read_text()}")
    (folder / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {host_key}
        AuthorizedKeysFile {user_key}.pub
        AuthenticationMethods publickey
        PidFile none
        StrictModes no
        UsePAM no
        PermitUserRC no
        SetEnv HOME={folder / "home"} "PATH={os.environ["PATH"]}"
    """)
    (folder / "ssh_config").write_text(f"""
        HostName 127.0.0.1
        Port {port}
        User {getpass.getuser()}
        HostKeyAlias {host}
        IdentityFile {user_key}
        IdentitiesOnly yes
        IdentityAgent none
        UserKnownHostsFile {folder / "known_hosts"}
        GlobalKnownHostsFile /dev/null
    """)
    log = folder / "log"
    log.touch()
    with subprocess.Popen(
        [program, "-D", "-f", folder / "sshd_config", "-E", log], stdin=subprocess.DEVNULL
    ) as process:
        server = Sshd(folder, host, process.pid)
        try:
            eventually(lambda: "Server listening" in log.read_text() or process.poll() is not None, "sshd starts")
            assert process.poll() is None, log.read_text()
            yield server
        finally:
            server.cut()
            process.terminate()
