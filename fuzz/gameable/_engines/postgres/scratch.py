"""What one run makes on a server: its throwaway databases, and the role that owns what is in them.

Each name carries its run's id and a checksum, so that the name alone shows that we made it, even if the run was
killed the moment after. A run is alive while any connection has its id for an application name.
"""

from __future__ import annotations

import hashlib
import re
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace

import psycopg

from gameable._engines.postgres.address import Address, Connection
from gameable._engines.postgres.catalogue import RELATIONS, own
from gameable._engines.postgres.failures import own_work
from gameable._engines.postgres.guard import OUTSIDE_FUNCTIONS
from gameable._engines.postgres.session import settings
from gameable._model.errors import CouldNotVerify
from gameable._model.project import Settings
from hypothesis_ddl.dialects.postgres.syntax import identifier, literal

_NAME = re.compile(r"((gameable_[0-9a-f]{12})_[0-9a-f]{8})_([0-9a-f]{8})")
_OLDEST_VERSION = 130000
_NO_TIMEOUTS = """
    SELECT set_config(name, '0', false)
    FROM unnest('{statement_timeout,lock_timeout,idle_session_timeout,transaction_timeout}'::text[]) name
    WHERE current_setting(name, true) <> '0'
"""


def _checksum(stem: str) -> str:
    return hashlib.sha256(stem.encode()).hexdigest()[:8]


def new_name(run: str) -> str:
    stem = f"{run}_{secrets.token_hex(4)}"
    return f"{stem}_{_checksum(stem)}"


def _run_of(name: object) -> str | None:
    """The run that made a database or role. None where its name is not one of ours."""
    found = _NAME.fullmatch(str(name))
    return found[2] if found and found[3] == _checksum(found[1]) else None


@dataclass(frozen=True)
class Scratch:
    """A server on which this run may make throwaway databases."""

    admin: Address
    private: bool
    """Whether the server was started for this run alone."""
    owner: str | None = None
    """The unprivileged role that runs the user's SQL. None where the admin is no superuser, and runs it."""
    login: Address | None = None
    """The owner's login, where the server accepts it. Unlike a change of role, SQL cannot undo a login."""
    presets: Settings = ()
    """The settings that each database of this run has, because the original or the built baseline has them."""

    def address(self, database: str) -> Address:
        return (self.login or self.admin).but(dbname=database)

    def url(self, database: str, *, as_admin: bool = False) -> str:
        """The URL for the user's own programs. It lacks our application name, which some drivers refuse."""
        address = self.admin.but(dbname=database) if as_admin else self.address(database)
        return address.but(application_name="").url

    def connect(self, database: str) -> Connection:
        """Connect as the role that runs the user's SQL."""
        connection = self.address(database).connect()
        if self.owner and not self.login:
            connection.execute(f"SET SESSION AUTHORIZATION {self.owner}".encode())
        for name, value in self.presets:
            # The database has these too, but PGTZ or a setting of the role would outrank it.
            with suppress(psycopg.errors.InsufficientPrivilege):
                connection.execute("SELECT set_config(%s, %s, false)", [name, value])
        connection.execute(f"{settings()}; SET synchronous_commit = off; {_NO_TIMEOUTS}".encode())
        return connection

    @contextmanager
    def administer(self, doing: str, database: str | None = None) -> Iterator[Connection]:
        address = self.admin.but(dbname=database) if database else self.admin
        with own_work(doing), closing(address.connect_directly()) as connection:
            connection.execute(_NO_TIMEOUTS)
            yield connection

    def with_presets(self, presets: Settings) -> Scratch:
        """The same server, whose databases get these settings. One that it does not know is CouldNotVerify."""
        taken = []
        with self.administer("give the copy the settings of the original") as connection:
            for name, value in presets:
                try:
                    connection.execute("SELECT set_config(%s, %s, false)", [name, value])
                except psycopg.Error:
                    # A locale only formats money and months, and few servers have all of them. An extension's setting
                    # may be one that only a superuser or the server's start can change.
                    if not name.startswith("lc_") and "." not in name:
                        raise
                else:
                    taken.append((name, value))
        return replace(self, presets=tuple(taken))

    def create(self, options: str) -> str:
        """Create a database to which only our roles can connect. It gets the presets, which TEMPLATE omits."""
        name = new_name(self.admin.get("application_name"))
        with self.administer("make a throwaway database on the scratch server") as connection:
            connection.execute(
                f"CREATE DATABASE {name} {options}{f' OWNER {self.owner}' if self.owner else ''}".encode()
            )
            connection.execute(f"REVOKE ALL ON DATABASE {name} FROM PUBLIC".encode())
            for setting, value in {"TimeZone": "UTC", **dict(self.presets)}.items():
                # Only a superuser may preset an extension's or an application's setting.
                with suppress(psycopg.errors.InsufficientPrivilege):
                    connection.execute("SELECT set_config(%s, %s, false)", [setting, value])
                    parts = ".".join(map(identifier, setting.split(".")))
                    connection.execute(f"ALTER DATABASE {name} SET {parts} FROM CURRENT".encode())
        return name

    def seal(self, name: str) -> None:
        """Refuse all connections, since only a database that nobody is connected to can be copied."""
        with self.administer("close the baseline") as connection:
            connection.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false".encode())

    def drop(self, name: str) -> None:
        """Drop a database. Where that fails, the end of the run tries again."""
        with suppress(CouldNotVerify), self.administer("drop a throwaway database") as connection:
            connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)".encode())


@contextmanager
def open_scratch(server: Address, *, private: bool) -> Iterator[Scratch]:
    """Use a server until the block ends, then drop all that was made. What killed runs left is dropped first."""
    run = f"gameable_{secrets.token_hex(6)}"
    scratch = Scratch(server.but(application_name=run), private)
    with scratch.administer("use the scratch server") as alive:
        if alive.info.server_version < _OLDEST_VERSION:
            raise CouldNotVerify("the scratch server is older than PostgreSQL 13. Point `scratch` at a newer one.")
        _drop_leftovers(alive, None)
        try:
            yield _with_owner(scratch, alive, new_name(run))
        finally:
            if not private:
                try:
                    _clear(scratch, run)
                except KeyboardInterrupt:
                    _clear(scratch, run)
                    raise


def _with_owner(scratch: Scratch, connection: Connection, owner: str) -> Scratch:
    """Add an unprivileged role where the admin is a superuser."""
    if connection.info.parameter_status("is_superuser") != "on":
        return scratch
    password = secrets.token_hex(16)
    hashed = connection.pgconn.encrypt_password(password.encode(), owner.encode()).decode()
    connection.execute(f"CREATE ROLE {owner} LOGIN BYPASSRLS PASSWORD {literal(hashed)}".encode())
    if connection.info.server_version >= 150000:
        connection.execute(f"GRANT SET ON PARAMETER session_replication_role TO {owner}".encode())
    login = scratch.admin.but(user=owner, password=password, dbname=connection.info.dbname)
    try:
        login.connect().close()
    except CouldNotVerify:
        return replace(scratch, owner=owner)
    return replace(scratch, owner=owner, login=login)


def _clear(scratch: Scratch, run: str) -> None:
    with suppress(CouldNotVerify), scratch.administer("clear the scratch server") as connection:
        # A worker that was interrupted may have left a copy in the making.
        others = "FROM pg_stat_activity WHERE application_name = %s AND state = 'active' AND pid <> pg_backend_pid()"
        connection.execute(f"SELECT pg_terminate_backend(pid) {others}".encode(), [run])
        _drop_leftovers(connection, run)


def _drop_leftovers(connection: Connection, run: str | None) -> None:
    """Drop the databases and roles of that run, or with None those of all runs that have died."""
    databases = connection.execute("SELECT datname FROM pg_database WHERE pg_has_role(datdba, 'USAGE')").fetchall()
    roles = connection.execute("SELECT rolname FROM pg_roles WHERE pg_has_role(oid, 'USAGE')").fetchall()
    # Read last: a run connects before it makes anything.
    alive = {name for (name,) in connection.execute("SELECT application_name FROM pg_stat_activity")}

    def is_due(name: object) -> bool:
        maker = _run_of(name)
        return maker is not None and (maker == run if run else maker not in alive)

    statements = [
        f"DROP DATABASE IF EXISTS {name}{' WITH (FORCE)' if run else ''}" for (name,) in databases if is_due(name)
    ]
    for (name,) in roles:
        if is_due(name):
            statements += [f"REVOKE SET ON PARAMETER session_replication_role FROM {name}", f"DROP ROLE {name}"]
    for statement in statements:
        # Another run may be sweeping too, somebody may be looking at a leftover, and old servers grant no parameter.
        with suppress(psycopg.Error):
            connection.execute(statement.encode())


# Without a mapping, a foreign table cannot log in to the real database that it stands for.
_CUT_OFF = """
    SELECT format('DROP USER MAPPING FOR %s SERVER %I', CASE umuser WHEN 0 THEN 'PUBLIC' ELSE quote_ident(usename) END,
                  srvname)
    FROM pg_user_mappings
"""
_REVOKED = f"""
    SELECT format('REVOKE ALL ON ROUTINE %s FROM PUBLIC', oid::regprocedure)
    FROM pg_proc WHERE oid >= 16384 AND proname ~ '^({OUTSIDE_FUNCTIONS})$'
"""
_OWNED = f"""
    SELECT format('ALTER SCHEMA %I', nspname) FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)'
    UNION ALL SELECT 'ALTER TABLE ' || ref FROM ({RELATIONS}) r WHERE relkind <> 'f' AND NOT (relkind = 'S' AND EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = oid AND deptype IN ('a', 'i')))
    UNION ALL SELECT 'ALTER ROUTINE ' || oid::regprocedure FROM pg_proc WHERE {own("pg_proc", "oid")}
    UNION ALL SELECT 'ALTER TYPE ' || t.oid::regtype FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid
        WHERE (typtype IN ('e', 'd', 'r') OR relkind = 'c') AND {own("pg_type", "t.oid")}
    UNION ALL SELECT format('ALTER STATISTICS %s.%I', stxnamespace::regnamespace, stxname) FROM pg_statistic_ext
    UNION ALL SELECT 'ALTER LARGE OBJECT ' || oid FROM pg_largeobject_metadata
"""


def hand_over(connection: Connection, owner: str | None) -> None:
    """Cut a built database off from other servers, and give its objects to the unprivileged role if there is one."""
    statements = connection.execute(_CUT_OFF).fetchall()
    if owner:
        statements += connection.execute(_REVOKED.encode()).fetchall()
        statements += [(f"{start} OWNER TO {owner}",) for (start,) in connection.execute(_OWNED.encode())]
    for (statement,) in statements:
        connection.execute(str(statement).encode())
