"""Trouble that a virtual table hides: vec0 reports a full disk, a bad page or a lack of memory as a plain SQL error."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable

import apsw

from gameable._engines.base import Refusal, Trouble
from gameable._engines.sqlite.connection import HEAP_BYTES
from gameable._engines.sqlite.failures import OUT_OF_MEMORY

_CAUSES = {
    apsw.SQLITE_FULL: "the disk is full",
    apsw.SQLITE_IOERR: "disk I/O error",
    apsw.SQLITE_CANTOPEN: "a file could not be opened",
    apsw.SQLITE_CORRUPT: "the database file is damaged",
    apsw.SQLITE_BUSY: "the database is locked",
    apsw.SQLITE_TOOBIG: "a value is too large",
}
# SQLite logs nothing for an open blob, nor for one that is too large to bind. No row explains these.
_BLOB_IO = re.compile(
    r"could not (read|write|mark|close|commit)\b.* (blob|bit)|reading from blob failed|blob read error"
    r"|error commiting|could not insert a new vector chunk",
    re.IGNORECASE,
)

_logged: dict[int, str] = {}
"""SQLite's error log, by code. No Python code runs when it is written, so Ctrl-C cannot get lost there."""
_earlier_hooks: list[Callable[[sys.UnraisableHookArgs], object]] = []


def _skip_undecodable(unraisable: sys.UnraisableHookArgs) -> None:
    """apsw would print a traceback for a line of the log that is no UTF-8, as when SQLite cuts it within a character.

    Such a line quotes the user's SQL or data, and tells of the error that the statement itself raises.
    """
    if type(unraisable).__module__ != "apsw" or unraisable.exc_type is not UnicodeDecodeError:
        _earlier_hooks[0](unraisable)


def listen() -> None:
    """Before a statement. The log and the hook belong to the whole process, so they are ours only while one runs."""
    if not _earlier_hooks:
        _earlier_hooks.append(sys.unraisablehook)
    sys.unraisablehook = _skip_undecodable
    apsw.config(apsw.SQLITE_CONFIG_LOG, _logged.__setitem__)
    _logged.clear()
    apsw.status(apsw.SQLITE_STATUS_MEMORY_USED, True)
    apsw.status(apsw.SQLITE_STATUS_MALLOC_SIZE, True)


def stop_listening() -> None:
    apsw.config(apsw.SQLITE_CONFIG_LOG, None)
    if _earlier_hooks:
        sys.unraisablehook = _earlier_hooks.pop()


def behind(refusal: Refusal) -> Trouble | None:
    """What went wrong below the SQL in the statement that was refused, if anything did."""
    # A request that was turned down leaves no trace but its size.
    if apsw.memory_high_water() + apsw.status(apsw.SQLITE_STATUS_MALLOC_SIZE)[1] >= HEAP_BYTES:
        return OUT_OF_MEMORY
    for code in list(_logged):
        if code != apsw.SQLITE_CORRUPT_VTAB and (cause := _CAUSES.get(code & 0xFF)):
            return Trouble(f"{cause}: {refusal.reason}")
    return (
        Trouble(f"vectors could not be read or stored: {refusal.reason}") if _BLOB_IO.search(refusal.reason) else None
    )
