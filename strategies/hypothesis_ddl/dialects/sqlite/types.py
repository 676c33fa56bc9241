"""What a declared type means to SQLite."""

from __future__ import annotations

from enum import StrEnum

from hypothesis_ddl.dialects.sqlite.syntax import fold
from hypothesis_ddl.schema.model import Family


class Affinity(StrEnum):
    NUMERIC = "NUMERIC"
    """Also INTEGER: the two store alike, and differ only in a CAST."""
    TEXT = "TEXT"
    BLOB = "BLOB"
    REAL = "REAL"


# In SQLite's own order: the first that matches decides, so FLOATING POINT holds integers.
_RULES = (
    (("INT",), Affinity.NUMERIC, Family.INTEGER),
    (("CHAR", "CLOB", "TEXT"), Affinity.TEXT, Family.TEXT),
    (("BLOB",), Affinity.BLOB, Family.BLOB),
    (("REAL", "FLOA", "DOUB"), Affinity.REAL, Family.REAL),
    (("NUM", "DEC", "MONEY"), Affinity.NUMERIC, Family.REAL),
)
_MEANINGS = (
    ("JSON", Family.JSON),
    ("BOOL", Family.BOOLEAN),
    ("DATE", Family.TIMESTAMP),
    ("TIMESTAMP", Family.TIMESTAMP),
)


def _rule(declared: str) -> tuple[Affinity, Family]:
    for marks, stored, meant in _RULES:
        if any(mark in declared for mark in marks):
            return stored, meant
    return Affinity.NUMERIC if declared else Affinity.BLOB, Family.OTHER


def affinity(declared: str) -> Affinity:
    return _rule(fold(declared))[0]


def family(declared: str) -> Family:
    declared = fold(declared)
    return next((meant for mark, meant in _MEANINGS if mark in declared), None) or _rule(declared)[1]


def plain_type(declared: str) -> str:
    """A type as SQLite compares it with INTEGER and with the types of a STRICT table."""
    return fold(declared).strip("\"'`[] ")
