"""Telling a Refusal, which is red, from Trouble, which is CNV."""

from __future__ import annotations

import re

import apsw

from gameable._engines.base import Obstacle, Refusal, Trouble
from gameable._engines.sqlite.connection import HEAP_BYTES

FAILURES = (apsw.Error, MemoryError, ValueError)
"""What apsw raises. ValueError is for text that cannot be SQL, such as a lone surrogate."""
LEFT_OPEN = Refusal("it leaves a transaction open, which any client would roll back. End it with COMMIT.")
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


def classify(error: Exception) -> Refusal | Trouble:
    """Whatever is not known to be about the SQL or the data is Trouble."""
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
    if isinstance(error, _REFUSALS) or code == apsw.SQLITE_CORRUPT_VTAB:
        return Refusal(reason, _OBSTACLES.get(code))
    return Trouble(reason)
