"""The one rule for every driver: a connection leads to the throwaway database, or nowhere."""

from __future__ import annotations

from functools import partial
from typing import Any, NoReturn

from gameable._engines.provision.child.imports import on_import
from gameable._engines.provision.throwaway import Throwaway

_SQLALCHEMY_DRIVERS = {"pysqlite", "aiosqlite", "psycopg", "psycopg2", "asyncpg"}
_UNGUARDED_DRIVERS = (
    "MySQLdb",
    "duckdb",
    "libsql",
    "libsql_experimental",
    "mariadb",
    "mysql.connector",
    "oracledb",
    "pg8000",
    "pg8000.dbapi",
    "pg8000.native",
    "pymssql",
    "pymysql",
    "pyodbc",
)


class Refused(Exception):
    """The user's code reached for something that may be their real database."""


class Missing(Exception):
    """This machine lacks something that the migrations need."""


class Fence:
    def __init__(self, throwaway: Throwaway) -> None:
        self.throwaway = throwaway
        self.replaced: str | None = None
        """The user's own database, for which the throwaway one stands in."""
        self.denied: str | None = None
        """Why SQLite was last told to deny a statement; its own error does not say."""

    def expect(self, dialect: str) -> None:
        if dialect != self.throwaway.dialect:
            cure = f' If that is the one to verify, set dialect = "{dialect}".'
            raise Refused(f"refused a {dialect} connection: the baseline is a {self.throwaway.dialect} database.{cure}")

    def stand_in_for(self, database: str) -> None:
        """Two databases poured into one would be a baseline that exists nowhere."""
        if self.replaced not in (None, database):
            raise Refused(f"refused to open {database} as well as {self.replaced}: a baseline is one database.")
        self.replaced = database

    def refuse_other_engines(self) -> None:
        on_import("sqlalchemy", self._guard_sqlalchemy)
        for name in _UNGUARDED_DRIVERS:
            on_import(name, _disable)

    def _guard_sqlalchemy(self, sqlalchemy: Any) -> None:
        def check(dialect: Any, *_: object) -> None:
            if dialect.driver not in _SQLALCHEMY_DRIVERS:
                _refuse(f"{dialect.name}+{dialect.driver}")

        sqlalchemy.event.listen(sqlalchemy.Engine, "do_connect", check)


def _disable(driver: Any) -> None:
    refuse = partial(_refuse, driver.__name__)
    driver.connect = refuse
    if hasattr(driver, "Connection"):
        # Other modules may subclass it or name it in annotations, so it stays a class.
        driver.Connection = type("Connection", (), {"__init__": refuse})


def _refuse(driver: str, *_: object, **__: object) -> NoReturn:
    raise Refused(
        f"refused a connection through {driver}, which cannot be led to the throwaway database."
        " Use sqlite3, aiosqlite, apsw, psycopg, psycopg2 or asyncpg, or a `provision` command."
    )
