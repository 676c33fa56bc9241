"""Runs the user's own programs so that they reach a throwaway database and nothing else.

A migration tool often ignores the variables that name the copy, and opens the real database. So the program gets no
network and no lasting access to files. A throwaway PostgreSQL database is reached through a relay.
"""

from __future__ import annotations

import socket
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gameable._engines.base import Exited, Trouble
from gameable._engines.confinement import bubblewrap
from gameable._engines.shell import arguments_of, run_shell
from gameable._engines.throwaway import Throwaway
from gameable._model.project import Config

if TYPE_CHECKING:
    from gameable._engines.postgres.relay import Observer

WAY_OUT = "To let it run with all your rights instead, set `confine = false`."

_LISTEN = Path(__file__).with_name("listen.py")
_PORT = 5432
"""Inside the sandbox every port is free. On the usual one, a tool that asks for the real database is told why not."""
_ELSEWHERE = ("PGSERVICE", "PGHOSTADDR", "PGCHANNELBINDING")
"""These would outrank the variables that name the copy, or demand TLS of the relay."""


@dataclass(frozen=True)
class Rights:
    """Where the user's programs run, and what they may reach."""

    root: Path
    confine: bool = True
    shared_server: bool = False
    """The throwaway databases are on a server that may also hold real ones."""

    @classmethod
    def of(cls, config: Config) -> Rights:
        return cls(config.root, config.confine, shared_server=bool(config.scratch))

    @property
    def confined(self) -> bool:
        return self.confine and not bubblewrap.why_unavailable()

    @property
    def refusal(self) -> str:
        """Why a program that must be confined cannot be run. Empty where it can."""
        if self.confine and (reason := bubblewrap.why_unavailable()):
            return f"was not run, because it could change your real database and {reason}. {WAY_OUT}"
        return ""


def run_on_copy(
    command: str | Sequence[str],
    copy: Throwaway,
    rights: Rights,
    *,
    timeout: float,
    variables: Callable[[Throwaway], Mapping[str, str]] = Throwaway.variables,
    writable: Sequence[Path] = (),
    observer: Callable[[], Observer] | None = None,
) -> Exited | Trouble:
    """Run a program on a throwaway database, confined if that is wanted and the machine can do it.

    `variables` gives its environment for the address at which it finds the copy. On PostgreSQL, `observer` is called
    for each of its connections.
    """
    arguments = arguments_of(command)
    run = partial(run_shell, cwd=rights.root, timeout=timeout, unset=_ELSEWHERE)
    if copy.path:
        writable = [*writable, Path(copy.path).parent]
    if rights.confined:
        run = partial(_run_in_sandbox, run, bubblewrap.isolated(rights.root, writable))
    if copy.path or not (rights.confined or observer):
        return run(arguments, env=variables(copy))

    from gameable._engines.postgres.relay import open_relay

    ours, theirs = socket.socketpair()
    guarded = rights.confine and rights.shared_server
    with ours, theirs, open_relay(copy.url, guarded=guarded, observer=observer) as relay:
        if not rights.confined:
            port = relay.listen_on_loopback()
            return run(arguments, env=variables(Throwaway(relay.url(port), plain=True)))
        relay.listen_through(ours)
        listen = [sys.executable, "-I", "-S", str(_LISTEN), str(theirs.fileno()), str(_PORT)]
        environment = variables(Throwaway(relay.url(_PORT), plain=True))
        return run([*listen, *arguments], env=environment, descriptors=[theirs.fileno()])


def run_protecting(
    command: str, files: Sequence[Path], rights: Rights, *, env: Mapping[str, str], timeout: float
) -> Exited | Trouble:
    """Run a command that may read these files of the real database, and cannot change them if it can be confined."""
    run = partial(run_shell, cwd=rights.root, timeout=timeout)
    if rights.confine and bubblewrap.can_protect():
        run = partial(_run_in_sandbox, run, bubblewrap.protecting(files))
    return run(arguments_of(command), env=env)


def _run_in_sandbox(
    run: Callable[..., Exited | Trouble],
    options: Sequence[str],
    arguments: Sequence[str],
    *,
    env: Mapping[str, str],
    descriptors: Sequence[int] = (),
) -> Exited | Trouble:
    """Run under bubblewrap. Its own failure also exits 1, and is told from the program's by its status file."""
    with tempfile.TemporaryFile() as status:
        wrapped = ["bwrap", "--json-status-fd", str(status.fileno()), *options, "--", *arguments]
        ended = run(wrapped, env=env, descriptors=[status.fileno(), *descriptors])
        status.seek(0)
        if isinstance(ended, Exited) and b'"exit-code"' not in status.read():
            return Trouble(f"the command could not be confined: {ended.output}. {WAY_OUT}")
    return ended
