"""SQLite's names and literals. The gate imports this, so it must stay light."""

from __future__ import annotations

import math
import re
import string

from hypothesis_ddl.sql import quoted_name, standard_literal

# SQLite's keywords, and the two names that it reads as values where no column has them.
_KEYWORDS = """
    ABORT ACTION ADD AFTER ALL ALTER ALWAYS ANALYZE AND AS ASC ATTACH AUTOINCREMENT BEFORE BEGIN BETWEEN BY CASCADE CASE
    CAST CHECK COLLATE COLUMN COMMIT CONFLICT CONSTRAINT CREATE CROSS CURRENT CURRENT_DATE CURRENT_TIME
    CURRENT_TIMESTAMP DATABASE DEFAULT DEFERRABLE DEFERRED DELETE DESC DETACH DISTINCT DO DROP EACH ELSE END ESCAPE
    EXCEPT EXCLUDE EXCLUSIVE EXISTS EXPLAIN FAIL FILTER FIRST FOLLOWING FOR FOREIGN FROM FULL GENERATED GLOB GROUP
    GROUPS HAVING IF IGNORE IMMEDIATE IN INDEX INDEXED INITIALLY INNER INSERT INSTEAD INTERSECT INTO IS ISNULL JOIN KEY
    LAST LEFT LIKE LIMIT MATCH MATERIALIZED NATURAL NO NOT NOTHING NOTNULL NULL NULLS OF OFFSET ON OR ORDER OTHERS OUTER
    OVER PARTITION PLAN PRAGMA PRECEDING PRIMARY QUERY RAISE RANGE RECURSIVE REFERENCES REGEXP REINDEX RELEASE RENAME
    REPLACE RESTRICT RETURNING RIGHT ROLLBACK ROW ROWS SAVEPOINT SELECT SET TABLE TEMP TEMPORARY THEN TIES TO
    TRANSACTION TRIGGER UNBOUNDED UNION UNIQUE UPDATE USING VACUUM VALUES VIEW VIRTUAL WHEN WHERE WINDOW WITH WITHIN
    WITHOUT TRUE FALSE
"""
_RESERVED = frozenset(_KEYWORDS.split())
_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_UNPRINTABLE = re.compile("([\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+)")
_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
_MOST_ARGUMENTS = 100
_MOST_PIECES = 200


def fold(name: str) -> str:
    """The form in which SQLite compares names: only ASCII letters have a case."""
    return name.upper() if name.isascii() else name.translate(_UPPER)


def identifier(name: str) -> str:
    """A name as SQL: bare where that is safe, else in double quotes."""
    return name if _BARE.fullmatch(name) and name.upper() not in _RESERVED else quoted_name(name)


def quote(name: str) -> str:
    """In backticks, which unlike double quotes never turn a missing name into a string."""
    return "`" + name.replace("`", "``") + "`"


def literal(value: bool | int | float | str | bytes | None) -> str:
    """A value as one line of SQL that can stand as an operand. NaN is NULL, as SQLite stores it."""
    match value:
        case None:
            return "NULL"
        case int():
            return str(int(value))
        case float() if math.isnan(value):
            return "NULL"
        case float():
            return repr(value).replace("inf", "9e999")
        case str():
            return _text(value)
        case bytes():
            return f"x'{value.hex()}'"


def _text(value: str) -> str:
    pieces = []
    for position, run in enumerate(_UNPRINTABLE.split(value)):
        if position % 2:
            for start in range(0, len(run), _MOST_ARGUMENTS):
                pieces.append(f"char({', '.join(str(ord(char)) for char in run[start : start + _MOST_ARGUMENTS])})")
        elif run or not value:
            pieces.append(standard_literal(run))
    # Joined in groups, because SQLite limits the depth of an expression.
    while len(pieces) > 1:
        pieces = [f"({' || '.join(pieces[at : at + _MOST_PIECES])})" for at in range(0, len(pieces), _MOST_PIECES)]
    return pieces[0]
