"""PostgreSQL's names, literals and types, and the names that the server gives where the DDL has none."""

from __future__ import annotations

import math
import re
from collections.abc import Container, Sequence
from itertools import count

from hypothesis_ddl.dialects.postgres.scripts import tokenize
from hypothesis_ddl.schema.model import Family, Vector
from hypothesis_ddl.sql import quoted_name, standard_literal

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
VECTOR_TYPES = {"float": "vector", "half": "halfvec", "sparse": "sparsevec", "bit": "bit"}
SERIALS = {
    "smallserial": "smallint",
    "serial2": "smallint",
    "serial": "integer",
    "serial4": "integer",
    "bigserial": "bigint",
    "serial8": "bigint",
}
_ALIASES = SERIALS | {
    "int2": "smallint",
    "int": "integer",
    "int4": "integer",
    "int8": "bigint",
    "float4": "real",
    "float": "double precision",
    "float8": "double precision",
    "decimal": "numeric",
    "bool": "boolean",
    "char": "character",
    "bpchar": "character",
    "varchar": "character varying",
    "timestamp": "timestamp without time zone",
    "timestamptz": "timestamp with time zone",
}
_MEMBERS = {
    Family.INTEGER: ("smallint", "integer", "bigint"),
    Family.REAL: ("real", "double precision", "numeric"),
    Family.TEXT: ("text", "character", "character varying", "citext"),
    Family.BLOB: ("bytea",),
    Family.BOOLEAN: ("boolean",),
    Family.TIMESTAMP: ("date", "timestamp without time zone", "timestamp with time zone"),
    Family.JSON: ("json", "jsonb"),
}
_FAMILIES = {member: family for family, members in _MEMBERS.items() for member in members}


def identifier(name: str) -> str:
    """One name, quoted only where it must be."""
    return name if _PLAIN.fullmatch(name) and name not in _KEYWORDS else quoted_name(name)


def literal(value: bool | int | float | str | bytes | None) -> str:
    """One value, which reads the same whatever `standard_conforming_strings` is."""
    match value:
        case float() if not math.isfinite(value):
            return "'NaN'" if math.isnan(value) else "'Infinity'" if value > 0 else "'-Infinity'"
        case bytes():
            return f"decode('{value.hex()}', 'hex')"
        case str() if "\0" in value:
            raise ValueError("PostgreSQL's text cannot hold a NUL character")
        case str() if "\\" in value:
            return "E" + standard_literal(value).replace("\\", "\\\\")
    return standard_literal(value)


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


def canonical(declared: str) -> tuple[str, str]:
    """The server's own name for a type, without its schema, and its modifiers: `("numeric", "10,2")`."""
    text = " ".join(token.value for token in tokenize(declared)).rpartition(" . ")[2]
    modifiers = re.search(r" \( (.*) \)", text)
    name = text.replace(modifiers[0], "") if modifiers else text
    return _ALIASES.get(name, name), modifiers[1].replace(" ", "") if modifiers else ""


def vector_of(declared: str) -> Vector | None:
    """The shape of a vector type. None also for one without a width, as no fault could say what a right value is."""
    name, width = canonical(declared)
    element = next((element for element, type_ in VECTOR_TYPES.items() if type_ == name), None)
    return Vector(element, int(width)) if element and width.isdecimal() else None


def family_of(declared: str) -> Family:
    """The family of a declared type. That of an array is OTHER, whatever it holds."""
    return Family.VECTOR if vector_of(declared) else _FAMILIES.get(canonical(declared)[0], Family.OTHER)
