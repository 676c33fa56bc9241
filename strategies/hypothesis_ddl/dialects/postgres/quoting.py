"""Names and values as PostgreSQL's SQL, and the names that the server gives where the DDL has none."""

from __future__ import annotations

import math
import re
from collections.abc import Container, Sequence
from itertools import count

from hypothesis_ddl.dialects.postgres.scripts import tokenize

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
PUBLIC = "public"
_MAX_BYTES = 63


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


def model_name(schema: str, name: str) -> str:
    """`audit.log`, or plain `orders` in public. A part with a dot of its own is quoted, so no two names meet."""
    parts = (name,) if schema == PUBLIC else (schema, name)
    return ".".join(identifier(part) if "." in part else part for part in parts)


def parts_of(ref: str) -> tuple[str, str]:
    """The schema and the bare name in a ref."""
    *schema, name = (token.value for token in tokenize(ref) if token.is_name)
    return (schema[-1] if schema else PUBLIC), name


def default_name(table: str, columns: Sequence[str], label: str, taken: Container[str] = ()) -> str:
    """The name that the server gives an unnamed constraint, index or sequence: `orders_email_key`."""
    names = (_fit(table, "_".join(columns), f"{label}{number or ''}") for number in count())
    return next(name for name in names if name not in taken)


def _fit(table: str, columns: str, label: str) -> str:
    first, second = table.encode(), columns.encode()
    room = _MAX_BYTES - len(label) - (2 if columns else 1)
    while len(first) + len(second) > room:
        first, second = (first[:-1], second) if len(first) > len(second) else (first, second[:-1])
    return "_".join(part for part in (first.decode(errors="ignore"), second.decode(errors="ignore"), label) if part)
