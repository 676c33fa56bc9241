"""The terms on which the user's SQL runs: its settings, its time limits and its clock."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from gameable._engines.base import Exited, Trouble
from gameable._engines.postgres.address import Address, Connection
from gameable._engines.provision.output import without_passwords
from gameable._engines.provision.throwaway import Throwaway
from gameable._engines.sandbox import seconds_left
from gameable._engines.shell import run_shell

_LOCK_SECONDS = 5
_MAX_MILLISECONDS = 2**31 - 1
_SETTINGS = {
    "TimeZone": "'UTC'",
    "DateStyle": "'ISO, MDY'",
    "IntervalStyle": "postgres",
    "bytea_output": "hex",
    "extra_float_digits": "3",
    "standard_conforming_strings": "on",
    "client_min_messages": "error",
    # An error, where a policy would silently hide the bad rows.
    "row_security": "off",
    "cursor_tuple_fraction": "1",
    "synchronize_seqscans": "off",
    "jit": "off",
}


def settings(verb: str = "SET") -> str:
    """The SQL that makes a value read the same whatever the server's, the role's or the environment's defaults are."""
    return "; ".join(f"{verb} {name} = {value}" for name, value in _SETTINGS.items())


def begin_reading(connection: Connection, address: Address) -> None:
    """Start a read-only transaction on a user's database. Its settings end with it, so a pool keeps none."""
    connection.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {settings('SET LOCAL')}".encode())
    if address.schema:
        connection.execute("SELECT set_config('search_path', %s, true)", [address.schema])


@dataclass(frozen=True)
class Terms:
    root: Path
    timeout: float
    moment: datetime | None
    """Set only by `--now`. Otherwise all SQL reads the server's clock, as defaults and views have to."""
    deadline: float | None = None

    def seconds(self) -> float:
        """What the next statement may take, or OutOfTime."""
        return seconds_left(self.timeout, self.deadline)

    def limits(self, verb: str = "SET") -> str:
        milliseconds = min(max(math.ceil(self.seconds() * 1000), 1), _MAX_MILLISECONDS)
        return f"{verb} statement_timeout = {milliseconds}; {verb} lock_timeout = {_LOCK_SECONDS * 1000}"

    def run(self, command: str, address: Address, **variables: str) -> Exited | Trouble:
        """Run a shell command that finds the database in DATABASE_URL, and in the variables that psql reads."""
        environment = Throwaway(address.url).variables() | variables
        command = command if address.get("service") else f"unset PGSERVICE; {command}"
        ended = run_shell(command, cwd=self.root, env=environment, timeout=self.seconds())
        if isinstance(ended, Trouble):
            self.seconds()
            return Trouble(without_passwords(ended.reason, address.url))
        return Exited(ended.code, without_passwords(ended.output, address.url))
