"""Filling an empty database from a script or from a live database."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

import psycopg

from gameable._engines.base import Refusal, Trouble
from gameable._engines.postgres.address import Address, Connection
from gameable._engines.postgres.cluster import find
from gameable._engines.postgres.failures import classify, own_work
from gameable._engines.postgres.guard import vet_change
from gameable._engines.postgres.presets import presets_of
from gameable._engines.postgres.scratch import Scratch
from gameable._engines.postgres.session import SessionLimits, begin_reading
from gameable._engines.postgres.statements import execute
from gameable._engines.sandbox import script_failure
from gameable._files.text import read_text
from gameable._model.errors import BaselineError, CouldNotVerify, Location
from gameable._model.project import Settings
from gameable._model.secrets import redact
from gameable._model.suites import Script
from hypothesis_ddl.dialects.postgres.psql import without_psql
from hypothesis_ddl.dialects.postgres.scripts import ScriptStep, read_script, split
from hypothesis_ddl.dialects.postgres.syntax import identifier, literal
from hypothesis_ddl.sql import Cursor

_SKIPPED_META = re.compile(
    r"\\(c|connect|(un)?restrict|q?echo|warn|timing|pset|encoding|set\s+(ON_ERROR_STOP|ECHO|QUIET))\b"
)
# Statements about the database that a dump came from, whose name may be a real one on the scratch server.
_ABOUT_THE_SOURCE = (
    *("create database", "drop database", "alter database", "comment on database", "set client_encoding"),
    *("create subscription", "alter subscription", "create user mapping", "set default_tablespace"),
    *("set session authorization", "reset session authorization", "set role", "reset role", "set transaction_timeout"),
)
_ROLES = ("create role", "create user", "create group", "alter role", "alter user", "alter group", "drop role")
_DEFINITIONS = (
    *(f"{verb} {kind}" for verb in ("create", "create or replace") for kind in ("function", "procedure", "view")),
    *("create server", "create foreign"),
)
"""These statements need no vetting: they run nothing now, and whoever uses their objects later is unprivileged."""
_ABOUT_ROLES = ("grant", "revoke", "alter default privileges")
_OPTIONAL = (*_ABOUT_ROLES, "comment", "create publication", "alter publication", "create event", "alter event")
"""No row depends on these statements, so they are skipped where the login may not run them."""
_DUMP_OPTIONS = ("-w", "-EUTF8", "--no-owner", "--no-tablespaces", "--no-subscriptions", "--no-security-labels")
_NO_SUCH_ROLE = "get_role_oid"
_DATABASE = """
    SELECT key, value FROM pg_database d,
        jsonb_each_text(to_jsonb(d) || jsonb_build_object('encoding', pg_encoding_to_char(encoding)))
    WHERE datname = current_database() AND value IS NOT NULL
"""
_PROVIDERS = {"c": "libc", "i": "icu", "b": "builtin"}


@dataclass(frozen=True)
class Original:
    """A live database that is to be copied."""

    address: Address
    major: int
    locale: Mapping[str, str]
    """The options of CREATE DATABASE that decide how text is stored and compared."""
    presets: Settings

    @classmethod
    def inspect(cls, address: Address) -> Original:
        with own_work(f"read {address!r}"), closing(address.connect_directly()) as connection:
            begin_reading(connection, address)
            row = {str(column): str(value) for column, value in connection.execute(_DATABASE)}
            provider = _PROVIDERS[row.get("datlocprovider", "c")]
            locale = {"ENCODING": row["encoding"], "LC_COLLATE": row["datcollate"], "LC_CTYPE": row["datctype"]}
            locale |= {"LOCALE_PROVIDER": provider, "ICU_RULES": row.get("daticurules", "")}
            locale[f"{provider.upper()}_LOCALE"] = row.get("datlocale") or row.get("daticulocale", "")
            return cls(address, connection.info.server_version // 10000, locale, presets_of(connection, address))

    def create_like(self, scratch: Scratch) -> str:
        """Make an empty database that compares text as this one does, and give its name."""
        exact, system = self.locale, self.locale["LC_COLLATE"]
        # ICU and the builtin provider need no locale of the system's. ICU also stands in for one that is missing.
        other = {**exact, "LC_COLLATE": "C", "LC_CTYPE": "C"}
        choices = [exact, other]
        if exact["LOCALE_PROVIDER"] == "libc":
            choices[1] = {**exact, "LOCALE_PROVIDER": ""}  # PostgreSQL 14 has no such option
            if language := re.match(r"[a-z]{2,3}_[A-Z]{2}\b", system):
                choices.append({**other, "LOCALE_PROVIDER": "icu", "ICU_LOCALE": language[0].replace("_", "-")})
        errors = []
        for choice in choices:
            options = " ".join(f"{name} {literal(value)}" for name, value in choice.items() if value)
            try:
                return scratch.create(f"TEMPLATE template0 {options}")
            except CouldNotVerify as error:
                errors.append(error)
        raise CouldNotVerify(f"{errors[0]}. Install the original's locale there, and a PostgreSQL as new as its own.")


class Loader:
    """Runs a script as the admin, since it may need extensions, but lets it change nothing else on the server."""

    def __init__(self, scratch: Scratch, connection: Connection, limits: SessionLimits) -> None:
        self._scratch, self._connection, self._limits = scratch, connection, limits
        self._skipped_one = False

    def script(self, path: Path, parents: tuple[Path, ...] = ()) -> None:
        for step in read_script(read_text(path)):
            location = Location(path, step.line)
            if included := re.fullmatch(r"\\(ir?|include(?:_relative)?)\s+'?(.+?)'?;?\s*", step.statement.text):
                folder = path.parent if included[1] in ("ir", "include_relative") else self._limits.rights.root
                other = (folder / included[2]).resolve()
                if other in (path, *parents):
                    raise BaselineError(f"{location}: the script includes itself. Remove this line.")
                self.script(other, (path, *parents))
                continue
            self._connection.execute(self._limits.timeouts_sql().encode())
            if failure := self._run(step):
                raise script_failure(failure, "schema script", location)
        self._connection.execute("COMMIT")

    def migrations(self, scripts: Sequence[Script]) -> None:
        """Run each migration as if on a connection of its own, and in a transaction only if it needs one."""
        for script in scripts:
            assert script.location is not None
            statements = list(split(script.sql))
            if any(each.at("lock", "set local", "declare") or each.has("on commit") for each in statements):
                self._connection.execute("BEGIN")
            for step in without_psql(read_script(script.sql)):
                self._connection.execute(self._limits.timeouts_sql().encode())
                if failure := self._run(step):
                    raise script_failure(failure, "migration", script.location, step.line)
            self._connection.execute("COMMIT; RESET ALL; DISCARD TEMP")

    def copy(self, original: Original, *options: str) -> None:
        """Load a dump. pg_dump reads one snapshot in a read-only transaction."""
        program = find("pg_dump", original.major)
        doing = f"could not copy {original.address!r}"
        if program is None:
            raise CouldNotVerify(f"{doing}: it needs pg_dump {original.major} or later. Install it on PATH.")
        wait = f"--lock-wait-timeout={max(round(self._limits.timeout * 1000), 1)}"
        options += tuple(f"--role={value}" for name, value in original.address.settings if name.lower() == "role")
        command = [str(program), *_DUMP_OPTIONS, *options, wait, original.address.but(password="").url]
        password = original.address.get("password")
        environment = {"PGCONNECT_TIMEOUT": "10", **os.environ, **({"PGPASSWORD": password} if password else {})}
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, env=environment
            ) as dump,
        ):
            assert dump.stdout is not None
            try:
                for step in read_script(line.decode(errors="surrogateescape") for line in dump.stdout):
                    if failure := self._run(step):
                        raise CouldNotVerify(f"{doing}: {failure.reason}")
            except BaseException:
                dump.kill()
                raise
            if dump.wait():
                errors.seek(0)
                raise CouldNotVerify(f"{doing}: {_dump_error(errors.read(2000).decode(errors='replace'))}")

    def _run(self, step: ScriptStep) -> Refusal | Trouble | None:
        statement = step.statement
        if (
            statement.at("alter database")
            and (setting := statement.rest()).find("set")
            and not setting.at("tablespace")
        ):
            return self._execute(f"ALTER DATABASE {self._connection.info.dbname} SET {setting.rest().text}")
        if self._is_skipped(statement):
            return None
        free = statement.at(*_DEFINITIONS) or (statement.at(*_ABOUT_ROLES, "comment") and statement.has("on function"))
        if not (free or (self._scratch.private and _makes_roles(statement))) and (refusal := vet_change(statement)):
            return refusal
        return self._execute(step)

    def _is_skipped(self, statement: Cursor) -> bool:
        if statement.is_command:
            return bool(_SKIPPED_META.match(statement.text))
        if statement.at("grant", "revoke") and (statement.has("on database") or not statement.has("on")):
            return True
        if statement.at(*_ROLES) and not statement.at("create user mapping"):
            return not self._scratch.private or not statement.at("create")
        return bool(statement.at(*_ABOUT_THE_SOURCE) or (statement.at("alter") and statement.has("owner to")))

    def _execute(self, step: ScriptStep | str) -> Refusal | Trouble | None:
        """Run one statement. A missing role is made on a private server; on a shared one its grants are left out."""
        step = next(read_script(step)) if isinstance(step, str) else step
        optional = step.statement.at(*_OPTIONAL)
        names_roles = step.statement.at(*_ABOUT_ROLES, "create policy", "create schema")
        try:
            with self._connection.transaction() if optional or names_roles else nullcontext():
                execute(self._connection, step, self._limits)
        except psycopg.Error as error:
            role = re.search(r'"(.+)"', error.diag.message_primary or "")
            if not (names_roles and role and error.diag.source_function == _NO_SUCH_ROLE):
                # Skip it for lack of a privilege, or of an object whose own statement was skipped.
                if not optional or error.sqlstate not in ("42501", "42704" if self._skipped_one else ""):
                    return classify(error)
                self._skipped_one = True
            elif self._scratch.private:
                return self._execute(f"CREATE ROLE {identifier(role[1])}") or self._execute(step)
            elif not optional:
                return Trouble(f"the scratch server has no role {identifier(role[1])}. Create it there.")
        return None


def _dump_error(output: str) -> str:
    """What pg_dump printed, without its own query, which may list every table."""
    reason = redact(" ".join(output.split())).partition(" pg_dump: detail: Query was")[0]
    refused = "permission denied" in reason or "row-level security" in reason
    return reason + ". A copy needs SELECT on everything (pg_read_all_data), and BYPASSRLS under a policy." * refused


def _makes_roles(statement: Cursor) -> bool:
    return bool(
        statement.at(*_ROLES) or (statement.at("do") and re.search(r"(?i)create\s+(role|user)", statement.text))
    )
