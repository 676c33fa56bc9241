"""Keeps the user's code away from real databases: a connection leads to the throwaway one, or is refused."""

from __future__ import annotations

import os
import sys
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from gameable._engines.provision.child.imports import on_import
from gameable._engines.throwaway import Throwaway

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
_HEADER = b"SQLite format 3\0"
_PATHS_CHANGED = {"open": 1, "os.remove": 1, "os.truncate": 1, "os.rename": 2, "shutil.rmtree": 1}
"""For each audit event, how many of its first arguments name something that it changes."""


class Refused(Exception):
    """The user's code reached for something that may be their real database."""


class Missing(Exception):
    """This machine lacks something that the migrations need."""


class Fence:
    def __init__(self, throwaway: Throwaway) -> None:
        self.throwaway = throwaway
        self.replaced: str | None = None
        """The user's own database, which the throwaway one replaces."""
        self.denied: str | None = None
        """Why SQLite was last told to deny a statement; its own error does not say."""

    def expect(self, dialect: str) -> None:
        if dialect != self.throwaway.dialect:
            advice = f' If that is the one to verify, set dialect = "{dialect}".'
            raise Refused(
                f"refused a {dialect} connection: the baseline is a {self.throwaway.dialect} database.{advice}"
            )

    def note_replaced(self, database: str) -> None:
        """Record which database the throwaway one replaces. A second is refused, or the two would be mixed."""
        if self.replaced not in (None, database):
            raise Refused(f"refused to open {database} as well as {self.replaced}: a baseline is one database.")
        self.replaced = database

    def install(self) -> None:
        """Refuse the drivers that cannot be redirected, and any change to a real SQLite file."""
        path = self.throwaway.path
        sys.addaudithook(partial(_protect_database_files, Path(path).resolve() if path else None))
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


def _protect_database_files(throwaway: Path | None, event: str, args: tuple[Any, ...]) -> None:
    """An audit hook that keeps env.py from deleting or overwriting a real SQLite file without connecting to it."""
    if event not in _PATHS_CHANGED or (event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR)):
        return
    for name in args[: _PATHS_CHANGED[event]]:
        if isinstance(name, int):
            continue
        path = Path(os.path.realpath(os.fsdecode(name)))
        whole_folder = event in ("os.rename", "shutil.rmtree") and path.is_dir()
        for file in path.rglob("*") if whole_folder else [path]:
            database = Path(str(file).removesuffix("-wal").removesuffix("-journal").removesuffix("-shm"))
            if database != throwaway and _is_database(database):
                raise Refused(f"refused to change {file}, which belongs to a real database.")


def _is_database(path: Path) -> bool:
    if not (os.access(path, os.R_OK) and path.is_file()):
        return False
    with path.open("rb") as file:
        return file.read(len(_HEADER)) == _HEADER
