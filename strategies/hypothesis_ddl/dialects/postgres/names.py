"""How objects are named: in the model, in SQL, and by the server where the DDL names none."""

from __future__ import annotations

from collections.abc import Container, Sequence
from itertools import count

from hypothesis_ddl.dialects.postgres.quoting import identifier
from hypothesis_ddl.dialects.postgres.tokens import tokenize

PUBLIC = "public"
_MAX_BYTES = 63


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
