"""The address of a throwaway database, in the forms that other programs need."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from gameable._model.errors import BaselineError, CouldNotVerify

_SQLITE = "sqlite:///"
_PG_VARIABLES = {
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "port": "PGPORT",
    "dbname": "PGDATABASE",
    "user": "PGUSER",
    "password": "PGPASSWORD",
    "sslmode": "PGSSLMODE",
    "sslcert": "PGSSLCERT",
    "sslkey": "PGSSLKEY",
    "sslrootcert": "PGSSLROOTCERT",
}
_SQLITE_OBJECTS = "SELECT count(*) FROM sqlite_schema WHERE tbl_name <> 'alembic_version'"
_PG_OBJECTS = """
    SELECT count(*) FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relname <> 'alembic_version'
      AND nspname <> 'information_schema' AND nspname !~ '^pg_'
"""


@dataclass(frozen=True)
class Throwaway:
    url: str
    """`sqlite:///` and an absolute path as it stands, or a PostgreSQL URL that names no driver."""

    @property
    def path(self) -> str | None:
        """The SQLite file, or None for a database on a server."""
        return self.url.removeprefix(_SQLITE) if self.url.startswith(_SQLITE) else None

    @property
    def dialect(self) -> str:
        return "sqlite" if self.path else "postgresql"

    def parameters(self) -> dict[str, str]:
        """A server's address and login, under libpq's names."""
        parts = urlsplit(self.url)
        given = {
            "host": parts.hostname,
            "port": parts.port,
            "dbname": parts.path[1:],
            "user": parts.username,
            "password": parts.password,
        }
        query = parse_qsl(parts.query.replace("+", "%2B"))
        return {name: unquote(str(value)) for name, value in given.items() if value} | dict(query)

    def url_for(self, driver: str) -> str:
        """The SQLAlchemy URL. It has no password and few `%`, which break the ini parser that env.py passes it to."""
        scheme = f"{self.dialect}+{driver}" if driver else self.dialect
        if self.path:
            return f"{scheme}:///{self.path}"
        known = self.parameters()
        user = f"{quote(known['user'], safe='')}@" if "user" in known else ""
        host, port, name = (
            known.get("host", "localhost"),
            known.get("port", "5432"),
            quote(known.get("dbname", ""), safe=""),
        )
        if host.startswith("/") or ":" in host:
            return f"{scheme}://{user}/{name}?host={quote(host, safe='/:')}&port={port}"
        return f"{scheme}://{user}{host}:{port}/{name}"

    def variables(self) -> dict[str, str]:
        """Every variable is set, so that none inherited from the user's shell still names their real database."""
        if self.path:
            return {"SUBSTRATE_DB_PATH": self.path, "DATABASE_URL": self.url}
        known = {_PG_VARIABLES[name]: value for name, value in self.parameters().items() if name in _PG_VARIABLES}
        return {"SUBSTRATE_DB_PATH": "", "DATABASE_URL": self.url, **known}

    def is_empty(self) -> bool:
        """Whether it holds no table or view besides Alembic's version table."""
        return not (_sqlite_objects(self.path) if self.path else _postgres_objects(self.url))


def _sqlite_objects(path: str) -> int:
    import apsw

    # Closing a connection that may write also folds a leftover WAL into the file.
    try:
        with closing(apsw.Connection(path)) as connection:
            return int(connection.execute(_SQLITE_OBJECTS).get)
    except apsw.Error as error:
        raise BaselineError(f"What was built in place of the throwaway database cannot be read: {error}") from None


def _postgres_objects(url: str) -> int:
    import psycopg

    try:
        with psycopg.connect(url) as connection:
            return int(connection.execute(_PG_OBJECTS).fetchall()[0][0])
    except psycopg.Error as error:
        raise CouldNotVerify(f"The throwaway database cannot be read: {error}") from None
