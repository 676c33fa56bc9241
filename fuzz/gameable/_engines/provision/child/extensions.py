"""SQLite extensions, also on a Python that was built without `load_extension`."""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gameable._engines.provision.child.fence import Missing

_EntryPoint = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_opened = threading.local()


def _note_handle(handle: int, _error: int, _api: int) -> int:
    _opened.handle = ctypes.c_void_p(handle)
    return 0


_NOTE_HANDLE = _EntryPoint(_note_handle)


def able_to_load(driver: Any) -> Any:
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

    class Connection(driver.Connection):  # type: ignore[misc]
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

    return Connection


def load_all(connection: Any, wanted: Sequence[str]) -> None:
    """Load sqlite-vec where this machine has it, and each configured extension or Missing."""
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


def has_vec0(connection: Any) -> bool:
    return bool(connection.execute("SELECT 1 FROM pragma_module_list WHERE name = 'vec0'").fetchall())
