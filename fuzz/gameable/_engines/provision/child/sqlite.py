"""Redirects every SQLite driver to the throwaway file, with the extensions loaded."""

from __future__ import annotations

import ctypes
import os
import sqlite3
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from gameable._engines.provision.child.fence import Fence, Missing
from gameable._engines.provision.child.imports import on_import
from gameable._engines.provision.child.tracing.sitecustomize import watch

_FORKS = ("pysqlite3", "sqlean", "sqlcipher3", "pysqlcipher3")
_FACTORY_POSITION = 4


def guard(fence: Fence, wanted: Sequence[str], *, watched: bool) -> None:
    drivers = _Drivers(fence, wanted, watched)
    drivers.guard_dbapi(sys.modules["_sqlite3"], sqlite3.dbapi2, sqlite3)
    for fork in _FORKS:
        on_import(f"{fork}._sqlite3", drivers.guard_dbapi)
    on_import("apsw", drivers.guard_apsw)


class _Drivers:
    def __init__(self, fence: Fence, wanted: Sequence[str], watched: bool) -> None:
        self._watched = watched
        self._fence = fence
        self._wanted = wanted

    def guard_dbapi(self, core: Any, *aliases: Any) -> None:
        """Patch the standard module or a fork of it, under each name that it has."""
        original = core.connect
        connection = self._guarded(_with_load_extension(core), "database")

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

        class GuardedConnection(base):  # type: ignore[misc]
            def __init__(self, *args: Any, **kwargs: Any) -> None:
                name = args[0] if args else kwargs.pop(parameter)
                super().__init__(drivers._redirect(name), *args[1:], **kwargs)
                self.set_authorizer(None)
                # Only for speed. SQLite refuses it in a transaction, which `autocommit=False` has already begun.
                with suppress(Exception):
                    self.execute("PRAGMA synchronous = OFF")
                _load_extensions(self, drivers._wanted)
                if drivers._watched and hasattr(self, "set_trace_callback"):
                    watch(self, Path(str(drivers._fence.throwaway.path)))

            def set_authorizer(self, authorizer_callback: Callable[..., int] | None) -> None:
                super().set_authorizer(partial(drivers._authorize, authorizer_callback))

            def load_extension(self, path: Any, *args: Any, **kwargs: Any) -> None:
                # The place where production keeps sqlite-vec need not exist here.
                if Path(path).stem != "vec0" or not _has_vec0(self):
                    super().load_extension(path, *args, **kwargs)

        return GuardedConnection

    def _redirect(self, database: Any) -> str:
        name = os.fsdecode(database)
        file = _file(name)
        if file is None:
            return name
        self._fence.expect("sqlite")
        throwaway = str(self._fence.throwaway.path)
        if file != os.path.realpath(throwaway):
            self._fence.note_replaced(file)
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


_EntryPoint = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_opened = threading.local()


def _note_handle(handle: int, _error: int, _api: int) -> int:
    _opened.handle = ctypes.c_void_p(handle)
    return 0


_NOTE_HANDLE = _EntryPoint(_note_handle)


def _with_load_extension(driver: Any) -> Any:
    """The driver's connection class, with the two missing methods put back where its C library has them.

    Python hides a connection's C handle, but SQLite shows it to each automatic extension as it opens.
    """
    if hasattr(driver.Connection, "load_extension"):
        return driver.Connection
    try:
        library = ctypes.CDLL(getattr(driver, "__file__", None))
        enable, load = library.sqlite3_enable_load_extension, library.sqlite3_load_extension
        library.sqlite3_auto_extension(_NOTE_HANDLE)
    except (OSError, AttributeError):
        return driver.Connection

    class ExtensibleConnection(driver.Connection):  # type: ignore[misc]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            self.__handle = _opened.handle

        def enable_load_extension(self, enabled: bool, /) -> None:
            enable(self.__live_handle(), int(enabled))

        def load_extension(self, path: str, /, *, entrypoint: str | None = None) -> None:
            error = ctypes.c_char_p()
            if load(self.__live_handle(), os.fsencode(path), entrypoint and entrypoint.encode(), ctypes.byref(error)):
                raise driver.OperationalError(os.fsdecode(error.value or b"cannot load the extension"))

        def __live_handle(self) -> object:
            self.cursor().close()  # Raises once the connection is closed, when the handle dangles.
            return self.__handle

    return ExtensibleConnection


def _load_extensions(connection: Any, wanted: Sequence[str]) -> None:
    """Load sqlite-vec where this machine has it, and each configured extension. Raise Missing if one fails."""
    if not hasattr(connection, "enable_load_extension"):
        if wanted:
            raise Missing(f"this Python's SQLite cannot load {wanted[0]}. Use another build, such as uv's.")
        return
    connection.enable_load_extension(True)
    # Found rather than imported, because importing it also imports numpy.
    if (package := find_spec("sqlite_vec")) and package.origin:
        with suppress(Exception):
            connection.load_extension(str(Path(package.origin).with_name("vec0")))
    for path in wanted:
        try:
            connection.load_extension(path)
        except Exception as error:
            raise Missing(f"cannot load the extension {path}: {error}. Check `extensions`.") from None
    connection.enable_load_extension(False)


def _has_vec0(connection: Any) -> bool:
    return bool(connection.execute("SELECT 1 FROM pragma_module_list WHERE name = 'vec0'").fetchall())
