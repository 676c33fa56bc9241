"""Where a database is, and how to log in to it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from gameable._model.errors import CouldNotVerify, InputError, Problem
from gameable._model.project import Settings
from gameable._model.variables import require_expanded
from hypothesis_ddl.dialects.postgres.syntax import identifier

Connection = psycopg.Connection[tuple[object, ...]]

_URL = re.compile(r"(?is)postgres(?:ql)?(?:\+\w+)?://((?:[^@/]*@)?[^?]*)\??(.*)")
_OTHER_DRIVERS_OPTION = re.compile(
    r"(prepared_)?statement_cache_size|async_fallback|prepare_?[tT]hreshold|pgbouncer|supa|connection_limit|pool_\w+"
    r"|socket_timeout|schema|currentSchema"
)
_CONNECT_SECONDS = 10


def is_url(value: str) -> bool:
    return _URL.match(value) is not None


@dataclass(frozen=True, repr=False)
class Address:
    parameters: tuple[tuple[str, str], ...]
    """The connection parameters, under libpq's names."""
    settings: Settings = ()
    """What each session sets: the search path that a Prisma or JDBC URL asks for, and the configured `settings`."""

    @classmethod
    def parse(cls, url: str, what: str, settings: Settings = ()) -> Address:
        """Parse the URL of the setting `what`. libpq's own error may quote the password, so it is never shown."""
        url = require_expanded(url, what)
        advice = "Write postgresql://USER@HOST:PORT/DATABASE, and percent-encode any of `@/?%` in a password."
        invalid = InputError(Problem(f"{what} is not a valid PostgreSQL URL.", advice))
        if not (parts := _URL.match(url)):
            raise invalid
        query = re.sub(r"(^|&)ssl=(?!true)", r"\1sslmode=", parts[2])
        options = dict(option.partition("=")[::2] for option in query.split("&") if option)
        schema = identifier(unquote(options["schema"])) if "schema" in options else options.get("currentSchema", "")
        options = {name: value for name, value in options.items() if not _OTHER_DRIVERS_OPTION.fullmatch(name)}
        libpq = {"ssl", "requiressl", *(option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults())}
        if "@" not in query and (unknown := sorted(options.keys() - libpq)):
            advice = "Remove it, or correct its name."
            raise InputError(Problem(f"{what} has the option `{unknown[0]}`, which PostgreSQL does not know.", advice))
        try:
            given = conninfo_to_dict(f"postgresql://{parts[1]}?{'&'.join(map('='.join, options.items()))}")
        except (psycopg.Error, UnicodeError):
            raise invalid from None
        known = {name: str(value) for name, value in given.items()}
        # An unescaped `@` or `/` moves a piece of the password into these, which errors do show.
        strays = "@" in known.get("host", "")[1:] or ("@" in known.get("dbname", "") and "%40" not in url)
        if strays or not re.fullmatch(r"[\d,]*", known.get("port", "")):
            raise invalid
        if schema:
            settings = (("search_path", unquote(schema)), *settings)
        return cls(tuple(known.items()), settings)

    def get(self, name: str) -> str:
        return dict(self.parameters).get(name, "")

    def but(self, **changes: str) -> Address:
        """The address with these parameters changed. An empty value removes one."""
        return replace(self, parameters=tuple(item for item in (dict(self.parameters) | changes).items() if item[1]))

    @property
    def url(self) -> str:
        """The URL with its password, for a child process."""
        rest = dict(self.parameters)
        user, password, name = (quote(rest.pop(key, ""), safe="") for key in ("user", "password", "dbname"))
        login = f"{user}:{password}@" if password else f"{user}@" if user else ""
        place = ""
        if re.fullmatch(r"[\w.-]+", rest.get("host", "")):
            place = rest.pop("host") + (f":{rest.pop('port')}" if "port" in rest else "")
        query = urlencode(rest, safe="/", quote_via=quote)
        return f"postgresql://{login}{place}/{name}{'?' if query else ''}{query}"

    def __repr__(self) -> str:
        return self.but(password="", sslpassword="", application_name="").url

    def connect(self) -> Connection:
        """Connect in autocommit mode. Nothing is prepared, since schemas change and a pool would keep it."""
        defaults = {"connect_timeout": str(_CONNECT_SECONDS), "application_name": "gameable"}
        text = make_conninfo("", **(defaults | dict(self.parameters) | {"client_encoding": "UTF8"}))
        try:
            return psycopg.connect(text, autocommit=True, prepare_threshold=None)
        except (psycopg.Error, UnicodeError) as error:
            reason = " ".join(str(error).split()).rpartition("failed: ")[2]
            raise CouldNotVerify(f"could not connect to {self!r}: {reason}") from None

    def connect_directly(self) -> Connection:
        """Connect for work that changes session settings, which a pool would pass on to the user's application."""
        connection = self.connect()
        if is_pooled(connection):
            connection.close()
            raise CouldNotVerify(
                f"{self!r} is a connection pool, which would pass the settings of a copy on to its other clients."
                " Give a direct URL to the server."
            )
        return connection


def is_pooled(connection: Connection) -> bool:
    """Whether the connection goes through a pool, which reports a made-up process id."""
    return connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,)
