"""Classifies SQLite's errors: a Refusal is red, and Trouble is CNV.

vec0 reports a full disk, a bad page or a lack of memory as a plain SQL error, so SQLite's log is consulted too.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Collection

import apsw

from gameable._engines.base import Obstacle, Refusal, Trouble
from gameable._engines.sqlite.connection import HEAP_BYTES
from gameable._engines.workspace import with_advice_on_full_disk

FAILURES = (apsw.Error, MemoryError, ValueError)
"""What apsw raises. ValueError is for text that cannot be SQL, such as a lone surrogate."""
OUT_OF_MEMORY = Trouble(f"out of memory: SQLite may use {HEAP_BYTES // 10**6} MB")

_CONSTRAINT_DATATYPE = apsw.SQLITE_CONSTRAINT | 12 << 8
_OBSTACLES = {
    apsw.SQLITE_CONSTRAINT_NOTNULL: Obstacle.NOT_NULL,
    apsw.SQLITE_CONSTRAINT_UNIQUE: Obstacle.UNIQUE,
    apsw.SQLITE_CONSTRAINT_PRIMARYKEY: Obstacle.UNIQUE,
    apsw.SQLITE_CONSTRAINT_ROWID: Obstacle.UNIQUE,
    apsw.SQLITE_CONSTRAINT_CHECK: Obstacle.CHECK,
    apsw.SQLITE_CONSTRAINT_FOREIGNKEY: Obstacle.FOREIGN_KEY,
    apsw.SQLITE_CONSTRAINT_TRIGGER: Obstacle.TRIGGER,
    _CONSTRAINT_DATATYPE: Obstacle.TYPE,
    apsw.SQLITE_MISMATCH: Obstacle.TYPE,
}
_REFUSALS = (apsw.SQLError, apsw.ConstraintError, apsw.MismatchError, apsw.AuthError, ValueError)
_MISSING = re.compile(
    r"(error in [^:]*: |.* - )?"
    r"(no such (module|function|collation sequence|tokenizer)|unknown (function|tokenizer)):"
)
_DOUBLE_QUOTED = "should this be a string literal in single-quotes?"


def classify(error: Exception, written: Collection[str] = ()) -> Refusal | Trouble:
    """Whatever is not known to be about the SQL or the data is Trouble. `written` are the tables that the SQL wrote."""
    reason = str(error)
    code = getattr(error, "extendedresult", 0)
    if isinstance(error, MemoryError | apsw.NoMemError):
        return OUT_OF_MEMORY
    if isinstance(error, apsw.BindingsError):
        return Refusal("the SQL has a parameter such as ? or :name, and nothing fills it in")
    if isinstance(error, apsw.SQLError) and (missing := _MISSING.match(reason)):
        obstacle = Obstacle.FUNCTION if "function" in missing[2] else None
        return Trouble(f"{reason}. If an extension provides it, name that under `extensions`.", obstacle)
    if _DOUBLE_QUOTED in reason:
        return Refusal(
            f"{reason} In a probe, and in the views that it reads, double quotes only name things:"
            " otherwise a check on a lost column would keep passing."
        )
    # CORRUPT_VTAB comes from a sound file whose search index disagrees with its content: a fact about the data.
    if code == apsw.SQLITE_CORRUPT_VTAB:
        return Refusal(reason, is_defect=True)
    if isinstance(error, _REFUSALS):
        return _refusal(reason, _OBSTACLES.get(code), written)
    return Trouble(with_advice_on_full_disk(reason))


def _refusal(reason: str, obstacle: Obstacle | None, written: Collection[str]) -> Refusal:
    """A refusal with the names in SQLite's message, such as `UNIQUE constraint failed: t.a, t.b`."""
    detail = reason.partition(" constraint failed: ")[2]
    if obstacle is Obstacle.TRIGGER:
        return Refusal(reason, obstacle, raised=reason)
    if obstacle is Obstacle.CHECK:
        return Refusal(reason, obstacle, constraint=detail)
    if obstacle not in (Obstacle.NOT_NULL, Obstacle.UNIQUE):
        return Refusal(reason, obstacle)
    if index := re.fullmatch(r"index '(.*)'", detail, re.DOTALL):
        return Refusal(reason, obstacle, constraint=index[1].replace("''", "'"))
    # Names are not quoted, and that of the table may hold a dot itself.
    ends = (len(table) for table in written if detail.lower().startswith(f"{table}."))
    table = detail[: max(ends, default=detail.find("."))]
    return Refusal(reason, obstacle, table=table, columns=tuple(f", {detail}".split(f", {table}.")[1:]))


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
    """Ignore apsw's complaint about a line of the log that is not UTF-8, as when SQLite cuts it in a character.

    Such a line quotes the user's SQL or data, and only repeats the error that the statement itself raises.
    """
    if type(unraisable).__module__ != "apsw" or unraisable.exc_type is not UnicodeDecodeError:
        _earlier_hooks[0](unraisable)


def start_logging() -> None:
    """Take over SQLite's log for one statement. It belongs to the whole process, as does the unraisable hook."""
    if not _earlier_hooks:
        _earlier_hooks.append(sys.unraisablehook)
    sys.unraisablehook = _skip_undecodable
    apsw.config(apsw.SQLITE_CONFIG_LOG, _logged.__setitem__)
    _logged.clear()
    apsw.status(apsw.SQLITE_STATUS_MEMORY_USED, True)
    apsw.status(apsw.SQLITE_STATUS_MALLOC_SIZE, True)


def stop_logging() -> None:
    apsw.config(apsw.SQLITE_CONFIG_LOG, None)
    if _earlier_hooks:
        sys.unraisablehook = _earlier_hooks.pop()


def hidden_trouble(refusal: Refusal) -> Trouble | None:
    """The full disk, bad page or lack of memory behind a refusal, if there was one."""
    # A request that was turned down leaves no trace but its size.
    if apsw.memory_high_water() + apsw.status(apsw.SQLITE_STATUS_MALLOC_SIZE)[1] >= HEAP_BYTES:
        return OUT_OF_MEMORY
    for code in list(_logged):
        if code != apsw.SQLITE_CORRUPT_VTAB and (cause := _CAUSES.get(code & 0xFF)):
            return Trouble(with_advice_on_full_disk(f"{cause}: {refusal.reason}"))
    return (
        Trouble(f"vectors could not be read or stored: {refusal.reason}") if _BLOB_IO.search(refusal.reason) else None
    )
