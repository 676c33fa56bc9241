"""The `remote` target."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from gameable._engines.base import Database, Exited, Template, Trouble
from gameable._engines.remote.database import HostDatabase
from gameable._engines.remote.host import Host
from gameable._engines.remote.program import SqliteCli, check_host
from gameable._engines.remote.sandbox import HostSandbox, private_copy
from gameable._model.clock import Clock
from gameable._model.errors import CouldNotVerify, InputError, Problem
from gameable._model.project import Config
from gameable._model.variables import require_expanded


class RemoteTarget:
    dialect = "sqlite"
    remote, shares_baselines = True, False

    def __init__(self, config: Config, clock: Clock) -> None:
        if config.remote is None:
            advice = "Set `host` and `database` under [remote] in gameable.toml, or [tool.gameable.remote]."
            raise InputError(Problem("The target is remote, but no host is configured.", advice))
        if clock.given:
            # Rewriting 'now' in a probe would miss views, triggers, defaults and commands, and do so silently.
            advice = "Leave it out, or fetch a backup and use --target local:/path/to.db."
            raise InputError(Problem("--now cannot set the clock of sqlite3 on a remote host.", advice))
        self._remote = remote = config.remote
        for value in (remote.host, remote.database, *remote.ssh_options, *remote.wrapper, *remote.extensions):
            require_expanded(value, "the remote table")
        self._host = Host(remote, config.timeout)
        self.name = "remote"

    @contextmanager
    def live(self, db: str | None = None) -> Iterator[Database]:
        """Open the host's database read-only. A spec's `db` is a file on this machine, and is ignored."""
        self._host.connection.reopen()
        check_host(self._host)
        yield HostDatabase(SqliteCli(self._host, self._remote.database, live=True))

    @contextmanager
    def template(self) -> Iterator[Template]:
        if not self._remote.scratch_dir:
            raise CouldNotVerify(
                f"mutations need a private copy on {self._remote.host}, and nothing is copied there without leave."
                " Set `scratch-dir` in the remote table to a folder with room for twice the database."
            )
        scratch = require_expanded(self._remote.scratch_dir, "scratch-dir")
        self._host.connection.reopen()
        check_host(self._host)
        with private_copy(self._host, scratch) as copy:
            yield HostSandbox(self._host, copy)

    def sliced(self, rows: int | None) -> None:
        """The host's database is copied whole, and never fuzzed."""

    def on_host(self, command: str, db: str | None = None) -> Exited | Trouble:
        return self._host.command(command, self._remote.database)
