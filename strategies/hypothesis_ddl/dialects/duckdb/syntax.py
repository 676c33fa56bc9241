"""DuckDB's names, literals and types."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from hypothesis_ddl.schema.model import Family, Vector
from hypothesis_ddl.sql import Lexer, quoted_name, standard_literal

LEXER = Lexer(folds_names=False)
"""DuckDB keeps a name's letter case, and ignores it when it looks the name up."""

MAIN = "main"
VECTOR_TYPES = {"float": "FLOAT", "int8": "TINYINT"}

_KEYWORDS = frozenset(
    """
    all analyse analyze and anti any array as asc asof asymmetric at authorization between bigint binary bit boolean
    both by case cast char character check coalesce collate collation column columns concurrently constraint create
    cross dec decimal default deferrable desc describe distinct do else end except exists extract false fetch float
    for foreign freeze from full generated glob group grouping grouping_id having ilike in initially inner inout int
    integer intersect interval into is isnull join lambda lateral leading left like limit map national natural nchar
    none not notnull null nullif numeric offset on only or order out outer overlaps overlay pivot pivot_longer
    pivot_wider placing position positional precision primary qualify real references returning right row select
    semi setof show similar smallint some struct substring summarize symmetric table tablesample then time timestamp
    to trailing treat trim true try_cast tuple union unique unpack unpivot using values varchar variadic verbose when
    where window with xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot
    xmlserialize xmltable
    """.split()  # noqa: SIM905
)
"""Those that duckdb_keywords() does not call unreserved."""

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SPELLINGS = {
    "TINYINT": ("INT1",),
    "SMALLINT": ("INT2", "INT16", "SHORT"),
    "INTEGER": ("INT", "INT4", "INT32", "SIGNED"),
    "BIGINT": ("INT8", "INT64", "LONG"),
    "HUGEINT": ("INT128",),
    "FLOAT": ("FLOAT4", "REAL"),
    "DOUBLE": ("FLOAT8", "DOUBLE PRECISION"),
    "DECIMAL": ("DEC", "NUMERIC"),
    "VARCHAR": ("TEXT", "STRING", "CHAR", "BPCHAR", "NVARCHAR", "CHARACTER", "CHARACTER VARYING"),
    "BLOB": ("BYTEA", "BINARY", "VARBINARY"),
    "BOOLEAN": ("BOOL", "LOGICAL"),
    "TIMESTAMP": ("DATETIME", "TIMESTAMP WITHOUT TIME ZONE"),
    "TIMESTAMP WITH TIME ZONE": ("TIMESTAMPTZ",),
}
_OWN_NAMES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}
INTEGER_BITS = {
    sign + name: bits
    for name, bits in {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 128}.items()
    for sign in ("", "U")
}
_FAMILIES = {
    **dict.fromkeys(INTEGER_BITS, Family.INTEGER),
    **dict.fromkeys(("FLOAT", "DOUBLE", "DECIMAL"), Family.REAL),
    **dict.fromkeys(("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"), Family.TIMESTAMP),
    **dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"), Family.TIMESTAMP),
    **dict.fromkeys(("VARCHAR", "ENUM"), Family.TEXT),
    "BLOB": Family.BLOB,
    "BOOLEAN": Family.BOOLEAN,
    "JSON": Family.JSON,
}


def identifier(name: str) -> str:
    """One name, quoted only where it must be."""
    return name if _PLAIN.fullmatch(name) and name.lower() not in _KEYWORDS else quoted_name(name)


def name_and_ref(path: Sequence[str]) -> tuple[str, str]:
    """An object's name in the model and in SQL: `audit.log`, or plain `orders` in the main schema."""
    parts = path[-1:] if len(path) < 2 or path[-2].lower() == MAIN else path[-2:]
    return ".".join(identifier(part) if "." in part else part for part in parts), ".".join(map(identifier, parts))


def literal(value: bool | int | float | str | bytes | None) -> str:
    match value:
        case float() if not math.isfinite(value):
            return f"'{value}'::DOUBLE"
        case bytes():
            return f"from_hex('{value.hex()}')"
        case str() if "\0" in value:
            return "(" + " || chr(0) || ".join(map(standard_literal, value.split("\0"))) + ")"
    return standard_literal(value)


def type_name(declared: str) -> str:
    """DuckDB's own name for a type, without its modifiers: `DECIMAL` for `numeric(10, 2)`, `INTEGER[]` for a list."""
    name = " ".join(token.value for token in LEXER.read(declared).until("(", "[", "array").tokens).upper()
    return _OWN_NAMES.get(name, name) + "[]" * declared.upper().endswith(("]", " ARRAY"))


def vector_of(declared: str) -> Vector | None:
    """An array of floats with a fixed width, such as `FLOAT[384]`."""
    found = re.fullmatch(r"[\w ]+\[\s*([0-9]+)\s*\]", declared)
    return Vector("float", int(found[1])) if found and type_name(declared) in ("FLOAT[]", "DOUBLE[]") else None


def family_of(declared: str) -> Family:
    return Family.VECTOR if vector_of(declared) else _FAMILIES.get(type_name(declared), Family.OTHER)
