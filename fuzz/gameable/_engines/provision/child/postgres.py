"""Redirects psycopg, psycopg2 and asyncpg to the throwaway database. SQLAlchemy connects through them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

from gameable._engines.provision.child.fence import Fence, Refused
from gameable._engines.provision.child.imports import on_import

# Only these of the caller's settings are kept. They shape the session; any other may say where to connect.
_LIBPQ_SESSION = ("options", "client_encoding", "application_name")
_PSYCOPG_SESSION = ("autocommit", "prepare_threshold", "context", "row_factory", "cursor_factory")
_ASYNCPG_SESSION = ("loop", "server_settings", "connection_class", "record_class", "statement_cache_size")
# asyncpg would send libpq's other parameters to the server as settings, and be turned away.
_ASYNCPG_ADDRESS = (
    "host",
    "port",
    "dbname",
    "user",
    "password",
    "passfile",
    "sslmode",
    "sslcert",
    "sslkey",
    "sslrootcert",
)
_ON_A_DATABASE = re.compile(r'\s*((?:CREATE|DROP|ALTER)\s+DATABASE\s+(?:IF\s+EXISTS\s+)?"?([^\s";]+))', re.IGNORECASE)


def guard(fence: Fence) -> None:
    on_import("psycopg", partial(_guard_psycopg, fence))
    on_import("psycopg2._psycopg", partial(_guard_psycopg2, fence))
    on_import("asyncpg.connection", partial(_guard_asyncpg, fence))
    on_import("sqlalchemy", partial(_guard_other_databases, fence))


def _guard_other_databases(fence: Fence, sqlalchemy: Any) -> None:
    """Refuse CREATE, DROP and ALTER DATABASE for any other database: the real one may be on the same server."""

    def check(_connection: object, _cursor: object, statement: str, *_: object) -> None:
        match = _ON_A_DATABASE.match(statement)
        if match and match[2] != fence.throwaway.parameters().get("dbname"):
            raise Refused(f"refused {match[1]}, which reaches outside the throwaway database.")

    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", check)


def _guard_psycopg(fence: Fence, psycopg: Any) -> None:
    def redirected(original: Callable[..., Any]) -> Any:
        def connect(cls: type, /, conninfo: str = "", **kwargs: Any) -> Any:
            asked = psycopg.conninfo.conninfo_to_dict(_without_driver(conninfo)) | kwargs
            return original(
                cls, _url_for(fence, asked.get("dbname")), **_only(asked, _LIBPQ_SESSION + _PSYCOPG_SESSION)
            )

        return classmethod(connect)

    for connection in (psycopg.Connection, psycopg.AsyncConnection):
        connection.connect = redirected(connection.connect.__func__)
    psycopg.connect = psycopg.Connection.connect


def _guard_psycopg2(fence: Fence, core: Any) -> None:
    original = core._connect

    def connect(dsn: str, *args: Any, **kwargs: Any) -> Any:
        asked = core.parse_dsn(dsn)
        url = _url_for(fence, asked.get("dbname"))
        dsn = import_module("psycopg2.extensions").make_dsn(url, **_only(asked, _LIBPQ_SESSION))
        return original(dsn, *args, **kwargs)

    core._connect = connect


def _guard_asyncpg(fence: Fence, module: Any) -> None:
    original = module.connect

    async def connect(dsn: str | None = None, **kwargs: Any) -> Any:
        _url_for(fence, kwargs.get("database") or unquote(urlsplit(dsn or "").path[1:]))
        address = urlencode(_only(fence.throwaway.parameters(), _ASYNCPG_ADDRESS))
        return await original(f"postgresql://?{address}", **_only(kwargs, _ASYNCPG_SESSION))

    module.connect = connect


def _url_for(fence: Fence, database: str | None) -> str:
    """The URL to use in place of the one that names `database`."""
    fence.expect("postgresql")
    if database and database != fence.throwaway.parameters().get("dbname"):
        fence.note_replaced(database)
    return fence.throwaway.url


def _without_driver(conninfo: str) -> str:
    return "postgresql://" + conninfo.partition("://")[2] if conninfo.startswith("postgresql+") else conninfo


def _only(settings: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: settings[name] for name in names if name in settings}
