"""What an expression says about columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from hypothesis_ddl.sqlite.quoting import fold
from hypothesis_ddl.sqlite.tokens import Cursor, Kind, Tokens

Spellings = Mapping[str, str]
"""Each name under its folded form."""
Choices = tuple[str | int, ...]

_BEFORE_OPERAND = frozenset({"NOT", "CASE", "WHEN", "DISTINCT", "FROM"})
_AFTER_OPERAND = frozenset({")", "END", "NOT", "NULL", "ISNULL", "NOTNULL", "ASC", "DESC"})
_CONSTANTS = frozenset({"NULL", "CURRENT_TIME", "CURRENT_DATE", "CURRENT_TIMESTAMP"})


def named_columns(tokens: Tokens, columns: Spellings) -> tuple[str, ...]:
    return tuple(dict.fromkeys(columns[name] for name in _operands(tokens) if name in columns))


def _operands(tokens: Tokens) -> Iterator[str]:
    """Only its place tells a column called `like` or `end` from the keyword, and sqlglot's parser loses such names."""
    cursor, operand_is_due = Cursor(tokens), True
    while not cursor.done:
        token = cursor.take()
        if not operand_is_due:
            if token.word == "COLLATE":
                cursor.take()
            elif token.word == "AS":
                cursor.until(")")
            else:
                operand_is_due = token.word not in _AFTER_OPERAND
        elif token.kind is Kind.SYMBOL:
            operand_is_due = token.word != ")"
        elif token.word not in _BEFORE_OPERAND:
            operand_is_due = False
            is_column = token.kind in (Kind.WORD, Kind.QUOTED) and cursor.peek().word not in ("(", ".")
            if is_column and token.word not in _CONSTANTS:
                yield fold(token.name)


class KeyPart(NamedTuple):
    column: str | None
    """None for an expression."""
    collation: str | None
    """Folded; None where the column's own applies."""


def key_part(tokens: Tokens, columns: Spellings) -> KeyPart:
    """One term of a key or an index. There, even a string stands for the column of that name."""
    rest = [token for token in tokens if token.word not in ("(", ")", "AUTOINCREMENT")]
    if len(rest) > 1 and rest[-1].word in ("ASC", "DESC"):
        rest.pop()
    collation = None
    while len(rest) > 2 and rest[-2].word == "COLLATE":
        collation = collation or fold(rest[-1].name)
        del rest[-2:]
    is_call = len(tokens) > 1 and tokens[0].is_name and tokens[1].word == "("
    is_column = len(rest) == 1 and rest[0].is_name and not is_call
    return KeyPart(columns.get(fold(rest[0].name)) if is_column else None, collation)


def choices(check: str, column: str) -> Choices:
    """The only values, NULL aside, that a CHECK on this one column allows; none where it does not list them."""
    if "=" not in check and "IN" not in check.upper():
        return ()
    try:
        return _allowed(sqlglot.condition(check, dialect="sqlite"), fold(column)) or ()
    except (SqlglotError, RecursionError, ValueError):
        return ()


def _allowed(node: exp.Expr, column: str) -> Choices | None:
    node = node.unnest()
    if isinstance(node, exp.Or | exp.And):
        sides = [_allowed(side, column) for side in node.flatten()]
        listed = [side for side in sides if side is not None]
        if isinstance(node, exp.And):
            return tuple(value for value in listed[0] if all(value in side for side in listed)) if listed else None
        return tuple(dict.fromkeys(value for side in listed for value in side)) if listed == sides else None
    if not isinstance(node, exp.In | exp.EQ | exp.Is) or node.args.get("negate") or not _is(node.this, column):
        return None
    items = node.expressions if isinstance(node, exp.In) else [node.expression]
    if isinstance(node, exp.Is):
        return () if isinstance(node.expression, exp.Null) else None
    values = [_value(item, column) for item in items]
    known = [value for value in values if value is not None]
    return tuple(dict.fromkeys(known)) if known == values else None


def _is(node: exp.Expr, column: str) -> bool:
    node = node.unnest()
    return isinstance(node, exp.Column) and fold(node.name) == column


def _value(node: exp.Expr, column: str) -> str | int | None:
    # A double-quoted name that matches no column is a string.
    if node.is_string or (isinstance(node, exp.Column) and node.this.args.get("quoted") and not _is(node, column)):
        return node.name
    return int(node.to_py()) if node.is_int or isinstance(node, exp.Boolean) else None  # type: ignore[arg-type]
