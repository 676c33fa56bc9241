"""What a declared type stores."""

from __future__ import annotations

import re

from hypothesis_ddl.dialects.postgres.scripts import tokenize
from hypothesis_ddl.schema.model import Family, Vector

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


def canonical(declared: str) -> tuple[str, str]:
    """The server's own name for a type, without its schema, and its modifiers: `("numeric", "10,2")`."""
    text = " ".join(token.value for token in tokenize(declared)).rpartition(" . ")[2]
    modifiers = re.search(r" \( (.*) \)", text)
    name = text.replace(modifiers[0], "") if modifiers else text
    return _ALIASES.get(name, name), modifiers[1].replace(" ", "") if modifiers else ""


def vector_of(declared: str) -> Vector | None:
    """None for a vector without a width too: no fault could say what a right value is."""
    name, width = canonical(declared)
    element = next((element for element, type_ in VECTOR_TYPES.items() if type_ == name), None)
    return Vector(element, int(width)) if element and width.isdecimal() else None


def holds_nan(declared: str) -> bool:
    return family_of(declared) is Family.REAL


def family_of(declared: str) -> Family:
    """An array is of no family, whatever it holds."""
    return Family.VECTOR if vector_of(declared) else _FAMILIES.get(canonical(declared)[0], Family.OTHER)
