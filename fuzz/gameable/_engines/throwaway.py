"""The address of a throwaway database, in the forms that other programs need."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from gameable._model.engines import engine_of_url, server_of_url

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


@dataclass(frozen=True)
class Throwaway:
    url: str
    """A dialect, `:///` and a file's absolute path without any escapes; or a server's URL that names no driver."""
    plain: bool = False
    """The server is our relay, which speaks no TLS. Many drivers refuse `sslmode` in a URL, so it is a variable."""

    @property
    def path(self) -> str | None:
        """The database file, or None for a database on a server."""
        return None if server_of_url(self.url) else self.url.partition(":///")[2]

    @property
    def dialect(self) -> str:
        engine = engine_of_url(self.url)
        assert engine is not None
        return engine.dialect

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
        """The URL for SQLAlchemy. It has no password and few `%`, which would break Alembic's ini parser."""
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
        """The variables that name this database. All are set, so that none from the user's shell names a real one."""
        if self.path:
            return {"SUBSTRATE_DB_PATH": self.path, "DATABASE_URL": self.url}
        known = {_PG_VARIABLES[name]: value for name, value in self.parameters().items() if name in _PG_VARIABLES}
        if self.plain:
            known["PGSSLMODE"] = "disable"
        return {"SUBSTRATE_DB_PATH": "", "DATABASE_URL": self.url, **known}
