"""PostgreSQL's programs on this machine, and a private cluster of them on a socket that no other user can reach."""

from __future__ import annotations

import os
import pwd
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gameable._engines.postgres.address import Address
from gameable._engines.workspace import workspace
from gameable._model.errors import CouldNotVerify

User = pwd.struct_passwd

_ADVICE = "Or set `scratch` to a server on which throwaway databases may be made."
_START_SECONDS = 60
_LONGEST_PARENT = 55
"""A socket's whole path has about a hundred bytes."""
_PORT = "5432"
_INSTALLED = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql*/bin")
_SETTINGS = (
    *("listen_addresses=", f"port={_PORT}", "max_connections=300", "max_locks_per_transaction=256", "autovacuum=off"),
    *("fsync=off", "full_page_writes=off", "synchronous_commit=off", "log_min_messages=fatal"),
    *("log_min_error_statement=panic", "dynamic_shared_memory_type=mmap"),
)
# The shell stops the server at a line or at the end of its input, which comes even when we are killed outright.
_KEEPER = (
    'exec 3<&0; "$@" </dev/null 3<&- & server=$!; (read -r _ <&3; kill -QUIT $server) & wait $server; kill $! 2>&-'
)


@contextmanager
def private_cluster(at_least: int = 13) -> Iterator[Address]:
    """Start a server of that major version or a later one. It is stopped and removed however the block ends."""
    user = _server_user()
    initdb = find("initdb", at_least, user)
    if initdb is None:
        who = " that the user `nobody` can run" if user else ""
        raise CouldNotVerify(f"there is no PostgreSQL server {at_least} or later{who}. Install one on PATH. {_ADVICE}")
    with _folder(user) as home:
        _initialize(initdb, home / "data", user)
        options = [part for setting in _SETTINGS for part in ("-c", setting)]
        command = [str(initdb.resolve().with_name("postgres")), "-D", f"{home}/data", "-k", f'"{home}"', *options]
        with (home / "log").open("wb") as log:
            kept = ["/bin/sh", "-c", _KEEPER, "sh", *command]
            keeper = subprocess.Popen(
                kept, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True, **_process_options(user)
            )
        try:
            address = Address((("host", str(home)), ("port", _PORT), ("user", "postgres"), ("dbname", "postgres")))
            _wait_until_ready(address, keeper, home / "log")
            yield address
        finally:
            keeper.communicate(b"\n")


def _server_user() -> User | None:
    """The user to run the server as: `nobody` if we are root, which the server refuses, and else None for ourselves.

    It is never `postgres`, who owns the machine's real clusters.
    """
    if os.geteuid():
        return None
    try:
        return pwd.getpwnam("nobody")
    except KeyError:
        reason = "PostgreSQL does not run as root, and there is no user `nobody`"
        raise CouldNotVerify(f"{reason}. Add one. {_ADVICE}") from None


@contextmanager
def _folder(user: User | None) -> Iterator[Path]:
    """A folder for the server, in a workspace. A server that outlives us stops once a later run removes that."""
    parent = Path(tempfile.gettempdir()).resolve()
    closed = user and not all(path.stat().st_mode & 1 for path in (parent, *parent.parents))
    if closed or len(bytes(parent)) > _LONGEST_PARENT or "," in str(parent):
        parent = Path("/tmp")
    with workspace(parent) as folder:
        home = folder / "pg"
        home.mkdir(mode=0o700)
        if user:
            os.chown(home, user.pw_uid, user.pw_gid)
            folder.chmod(0o711)
        yield home


def _initialize(initdb: Path, data: Path, user: User | None) -> None:
    for locale in ("C.UTF-8", "en_US.UTF-8", "C"):
        ended = _run(user, initdb, "-D", data, "-U", "postgres", "-Atrust", "-EUTF8", "--no-sync", "--locale", locale)
        if not ended.returncode:
            return
    raise CouldNotVerify(f"{initdb} failed: {' '.join(ended.stderr.split())}. Mend that. {_ADVICE}")


def _wait_until_ready(address: Address, keeper: subprocess.Popen[bytes], log: Path) -> None:
    until = time.monotonic() + _START_SECONDS
    reason = ""
    while keeper.poll() is None and time.monotonic() < until:
        try:
            address.connect().close()
        except CouldNotVerify as error:
            reason = str(error)
            time.sleep(0.02)
        else:
            return
    reason = " ".join(log.read_text(errors="replace").split())[-500:] or reason
    raise CouldNotVerify(f"the private PostgreSQL server did not start: {reason}. Mend that. {_ADVICE}")


def _run(user: User | None, *command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, input="", capture_output=True, errors="replace", check=False, **_process_options(user)
    )


def _process_options(user: User | None) -> dict[str, Any]:
    """Options for `subprocess` to run as that user, without PG* variables and with a locale that always exists."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PG")} | {"LC_ALL": "C"}
    identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}
    return {"cwd": "/", "env": variables, **identity}


def find(name: str, at_least: int, user: User | None = None) -> Path | None:
    """The first program of that name, of that major version or a later one, that the user can run."""
    for folder in _folders():
        if shutil.which(name, path=folder):
            with suppress(OSError):
                version = re.search(r"\(PostgreSQL\) (\d+)", _run(user, folder / name, "--version").stdout)
                if version and int(version[1]) >= at_least:
                    return folder / name
    return None


def _folders() -> Iterator[Path]:
    yield from (Path(entry).absolute() for entry in os.get_exec_path() if entry)
    if pg_config := shutil.which("pg_config"):
        yield Path(_run(None, pg_config, "--bindir").stdout.strip()).absolute()
    for pattern in _INSTALLED:
        yield from sorted(
            Path("/").glob(pattern), key=lambda path: [*map(int, re.findall(r"\d+", str(path)))], reverse=True
        )
