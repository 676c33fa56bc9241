"""Names and values as PostgreSQL's SQL."""

from __future__ import annotations

import math
import re

_KEYWORDS = frozenset(
    """
    all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean both case
    cast char character check coalesce collate collation column concurrently constraint create cross
    current_catalog current_date current_role current_schema current_time current_timestamp current_user dec
    decimal default deferrable desc distinct do else end except exists extract false fetch float for foreign freeze
    from full grant greatest group grouping having ilike in initially inner inout int integer intersect interval
    into is isnull join json json_array json_arrayagg json_exists json_object json_objectagg json_query json_scalar
    json_serialize json_table json_value lateral leading least left like limit localtime localtimestamp
    merge_action national natural nchar none normalize not notnull null nullif numeric offset on only or order out
    outer overlaps overlay placing position precision primary real references returning right row select
    session_user setof similar smallint some substring symmetric system_user table tablesample then time timestamp
    to trailing treat trim true union unique user using values varchar variadic verbose when where window with
    xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize
    xmltable
    """.split()  # noqa: SIM905
)
"""Those that quote_ident() quotes in PostgreSQL 18."""

_PLAIN = re.compile(r"[a-z_][a-z0-9_]*")


def identifier(name: str) -> str:
    """One name, quoted only where it must be."""
    if _PLAIN.fullmatch(name) and name not in _KEYWORDS:
        return name
    return '"' + name.replace('"', '""') + '"'


def literal(value: bool | int | float | str | bytes | None) -> str:
    """One value, which reads the same whatever `standard_conforming_strings` is."""
    match value:
        case None:
            return "NULL"
        case bool():
            return "TRUE" if value else "FALSE"
        case float() if not math.isfinite(value):
            return "'NaN'" if math.isnan(value) else "'Infinity'" if value > 0 else "'-Infinity'"
        case int() | float():
            return repr(value)
        case bytes():
            return f"decode('{value.hex()}', 'hex')"
        case str() if "\0" in value:
            raise ValueError("PostgreSQL's text cannot hold a NUL character")
        case str():
            quoted = "'" + value.replace("'", "''") + "'"
            return "E" + quoted.replace("\\", "\\\\") if "\\" in value else quoted
