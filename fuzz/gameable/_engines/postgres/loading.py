"""Filling an empty database from a script or from a live database."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import psycopg

from gameable._engines.base import Refusal, Trouble
from gameable._engines.postgres.address import Address, Connection
from gameable._engines.postgres.applying import execute
from gameable._engines.postgres.cluster import User, find
from gameable._engines.postgres.failures import housekeeping, judge
from gameable._engines.postgres.guard import vet_change
from gameable._engines.postgres.scratch import Scratch, Settings
from gameable._engines.postgres.session import Terms
from gameable._files.text import read_text
from gameable._model.errors import BaselineError, CouldNotVerify, GameableError, Location
from gameable._model.secrets import redact
from hypothesis_ddl.dialects.postgres.quoting import identifier, literal
from hypothesis_ddl.dialects.postgres.scripts import Step, read_script
from hypothesis_ddl.dialects.postgres.tokens import Cursor

_IDLE_META = re.compile(
    r"\\(c|connect|(un)?restrict|q?echo|warn|timing|pset|encoding|set\s+(ON_ERROR_STOP|ECHO|QUIET))\b"
)
# A dump's words about the database that it came from, whose name may be a real one on the scratch server.
_ELSEWHERE = (
    *("create database", "drop database", "alter database", "comment on database", "set client_encoding"),
    *("create subscription", "alter subscription", "create user mapping", "set default_tablespace"),
    *("set session authorization", "reset session authorization", "set role", "reset role", "set transaction_timeout"),
)
_ROLES = ("create role", "create user", "create group", "alter role", "alter user", "alter group", "drop role")
_DEFINITIONS = (
    *(f"{verb} {kind}" for verb in ("create", "create or replace") for kind in ("function", "procedure", "view")),
    *("create server", "create foreign"),
)
"""They do nothing yet, and whoever uses them later is unprivileged."""
_ABOUT_ROLES = ("grant", "revoke", "alter default privileges")
_NO_SUCH_ROLE = "get_role_oid"
_LOCALE = (
    "SELECT pg_encoding_to_char(encoding), datcollate, datctype FROM pg_database WHERE datname = current_database()"
)
_PRESET = """
    SELECT 'search_path', replace(current_setting('search_path'), '"$user"', quote_ident(current_user))
    UNION ALL SELECT split_part(setting, '=', 1), substr(setting, strpos(setting, '=') + 1)
    FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase, unnest(setconfig) setting
    WHERE datname = current_database() AND setrole = 0 AND split_part(setting, '=', 1) LIKE '%.%'
"""


def preset_of(connection: Connection) -> Settings:
    """The settings that decide what a query means: the search path, and the application's own."""
    return tuple((str(name), str(value)) for name, value in connection.execute(_PRESET))


@dataclass(frozen=True)
class Original:
    """A live database that is to be copied."""

    address: Address
    major: int
    locale: str
    """Options of CREATE DATABASE."""
    preset: Settings

    @classmethod
    def inspect(cls, address: Address) -> Original:
        with housekeeping(f"read {address!r}"), closing(address.connect()) as connection:
            connection.execute("BEGIN READ ONLY")
            encoding, collate, ctype = (literal(str(value)) for value in connection.execute(_LOCALE).fetchall()[0])
            locale = f"ENCODING {encoding} LC_COLLATE {collate} LC_CTYPE {ctype}"
            return cls(address, connection.info.server_version // 10000, locale, preset_of(connection))


class Loader:
    """Runs a script as the admin, since it may need extensions, but lets it change nothing else on the server."""

    def __init__(self, scratch: Scratch, connection: Connection, terms: Terms) -> None:
        self._scratch, self._connection, self._terms = scratch, connection, terms

    def script(self, path: Path, parents: tuple[Path, ...] = ()) -> None:
        for step in read_script(read_text(path)):
            location = Location(path, step.line)
            if included := re.fullmatch(r"\\(ir?|include(?:_relative)?)\s+'?(.+?)'?;?\s*", step.statement.text):
                other = (
                    (path.parent if included[1] in ("ir", "include_relative") else self._terms.root) / included[2]
                ).resolve()
                if other in (path, *parents):
                    raise BaselineError(f"{location}: the script includes itself. Remove this line.")
                self.script(other, (path, *parents))
                continue
            self._connection.execute(self._terms.limits().encode())
            if failure := self._run(step):
                raise failed(failure, f"{location}: the schema script failed")
        self._connection.execute("COMMIT")

    def copy(self, original: Original) -> None:
        """pg_dump reads one snapshot in a read-only transaction, and blocks no other client's reads or writes."""
        program = find("pg_dump", original.major, User())
        if program is None:
            raise CouldNotVerify(
                f"copying {original.address!r} needs pg_dump {original.major} or later. Install it on PATH."
            )
        left_out = ("--no-owner", "--no-tablespaces", "--no-subscriptions", "--no-security-labels")
        wait = f"--lock-wait-timeout={max(round(self._terms.timeout * 1000), 1)}"
        command = [
            str(program),
            "--no-password",
            "--encoding=UTF8",
            wait,
            *left_out,
            original.address.but(password="").url,
        ]
        password = original.address.get("password")
        environment = {"PGCONNECT_TIMEOUT": "10", **os.environ, **({"PGPASSWORD": password} if password else {})}
        doing = f"could not copy {original.address!r}"
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, env=environment
            ) as dump,
        ):
            assert dump.stdout is not None
            try:
                self._restore((line.decode(errors="surrogateescape") for line in dump.stdout), doing)
            except BaseException:
                dump.kill()
                raise
            if dump.wait():
                errors.seek(0)
                raise CouldNotVerify(f"{doing}: {_complaint(errors.read(2000).decode(errors='replace'))}")

    def _restore(self, lines: Iterable[str], doing: str) -> None:
        for step in read_script(lines):
            if failure := self._run(step):
                raise CouldNotVerify(f"{doing}: {failure.reason}")

    def _run(self, step: Step) -> Refusal | Trouble | None:
        statement = step.statement
        if (
            statement.at("alter database")
            and (setting := statement.rest()).find("set")
            and not setting.at("tablespace")
        ):
            return self._execute(f"ALTER DATABASE {self._connection.info.dbname} SET {setting.rest().text}")
        if self._is_idle(statement):
            return None
        free = statement.at(*_DEFINITIONS) or (statement.at(*_ABOUT_ROLES, "comment") and statement.has("on function"))
        if not (free or (self._scratch.private and _makes_roles(statement))) and (refusal := vet_change(statement)):
            return refusal
        return self._execute(step)

    def _is_idle(self, statement: Cursor) -> bool:
        if statement.is_meta:
            return bool(_IDLE_META.match(statement.text))
        if statement.at("grant", "revoke") and (statement.has("on database") or not statement.has("on")):
            return True
        if statement.at(*_ROLES) and not statement.at("create user mapping"):
            return not self._scratch.private or not statement.at("create")
        return bool(statement.at(*_ELSEWHERE) or (statement.at("alter") and statement.has("owner to")))

    def _execute(self, step: Step | str) -> Refusal | Trouble | None:
        """A role that the server lacks is made on a private one. On a shared one its privileges are left out."""
        step = next(read_script(step)) if isinstance(step, str) else step
        names_roles = step.statement.at(*_ABOUT_ROLES, "create policy", "create schema")
        try:
            if not names_roles:
                execute(self._connection, step, self._terms)
                return None
            with self._connection.transaction():
                execute(self._connection, step, self._terms)
        except psycopg.Error as error:
            role = re.search(r'"(.+)"', error.diag.message_primary or "")
            if not (names_roles and role and error.diag.source_function == _NO_SUCH_ROLE):
                return judge(error)
            if self._scratch.private:
                return self._execute(f"CREATE ROLE {identifier(role[1])}") or self._execute(step)
            if not step.statement.at(*_ABOUT_ROLES):
                return Trouble(f"the scratch server has no role {identifier(role[1])}. Create it there.")
        return None


def _complaint(output: str) -> str:
    """Without pg_dump's own query, which may list every table."""
    reason = redact(" ".join(output.split())).partition(" pg_dump: detail: Query was")[0]
    refused = "permission denied" in reason or "row-level security" in reason
    return reason + ". A copy needs SELECT on everything (pg_read_all_data), and BYPASSRLS under a policy." * refused


def _makes_roles(statement: Cursor) -> bool:
    return bool(
        statement.at(*_ROLES) or (statement.at("do") and re.search(r"(?i)create\s+(role|user)", statement.text))
    )


def failed(reply: Refusal | Trouble, what: str) -> GameableError:
    return (BaselineError if isinstance(reply, Refusal) else CouldNotVerify)(f"{what}: {reply.reason}")
