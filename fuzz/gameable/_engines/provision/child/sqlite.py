"""Leads every SQLite driver to the throwaway file, with the extensions loaded."""

from __future__ import annotations

import os
import sqlite3
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from gameable._engines.provision.child import extensions
from gameable._engines.provision.child.fence import Fence
from gameable._engines.provision.child.imports import on_import

_FORKS = ("pysqlite3", "sqlean", "sqlcipher3", "pysqlcipher3")
_FACTORY_POSITION = 4


def guard(fence: Fence, wanted: Sequence[str]) -> None:
    drivers = _Drivers(fence, wanted)
    drivers.guard_dbapi(sys.modules["_sqlite3"], sqlite3.dbapi2, sqlite3)
    for fork in _FORKS:
        on_import(f"{fork}._sqlite3", drivers.guard_dbapi)
    on_import("apsw", drivers.guard_apsw)


class _Drivers:
    def __init__(self, fence: Fence, wanted: Sequence[str]) -> None:
        self._fence = fence
        self._wanted = wanted

    def guard_dbapi(self, core: Any, *aliases: Any) -> None:
        """Patch the standard module or a fork of it, under each name that it has."""
        original = core.connect
        connection = self._guarded(extensions.able_to_load(core), "database")

        def connect(database: Any, *args: Any, **kwargs: Any) -> Any:
            if len(args) <= _FACTORY_POSITION:
                kwargs.setdefault("factory", connection)
            return original(self._redirect(database), *args, **kwargs)

        for module in (core, *aliases):
            module.connect, module.Connection = connect, connection

    def guard_apsw(self, apsw: Any) -> None:
        apsw.Connection = self._guarded(apsw.Connection, "filename")

    def _guarded(self, base: Any, parameter: str) -> type:
        drivers = self

        class Connection(base):  # type: ignore[misc]
            def __init__(self, *args: Any, **kwargs: Any) -> None:
                name = args[0] if args else kwargs.pop(parameter)
                super().__init__(drivers._redirect(name), *args[1:], **kwargs)
                self.set_authorizer(None)
                self.execute("PRAGMA synchronous = OFF")
                extensions.load_all(self, drivers._wanted)

            def set_authorizer(self, theirs: Callable[..., int] | None) -> None:
                super().set_authorizer(partial(drivers._authorize, theirs))

            def load_extension(self, path: Any, *args: Any, **kwargs: Any) -> None:
                # The place where production keeps sqlite-vec need not exist here.
                if Path(path).stem != "vec0" or not extensions.has_vec0(self):
                    super().load_extension(path, *args, **kwargs)

        return Connection

    def _redirect(self, database: Any) -> str:
        name = os.fsdecode(database)
        file = _file(name)
        if file is None:
            return name
        self._fence.expect("sqlite")
        throwaway = str(self._fence.throwaway.path)
        if file != os.path.realpath(throwaway):
            self._fence.stand_in_for(file)
        return throwaway

    def _authorize(self, theirs: Callable[..., int] | None, action: int, name: str | None, *more: object) -> int:
        # VACUUM INTO attaches its file too. The name is None where it is an expression or a parameter.
        if action == sqlite3.SQLITE_ATTACH and (name is None or _file(name)):
            self._fence.denied = f"refused to attach {name or 'a file'}: a baseline is one database."
            return sqlite3.SQLITE_DENY
        return theirs(action, name, *more) if theirs else sqlite3.SQLITE_OK


def _file(name: str) -> str | None:
    """The file that SQLite opens under this name, if any."""
    if name.startswith("file:"):
        uri = urlsplit(name)
        name = "" if dict(parse_qsl(uri.query)).get("mode") == "memory" else unquote(uri.path)
    return None if name in ("", ":memory:") else os.path.realpath(name)
