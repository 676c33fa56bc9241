"""What an expression says about columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from hypothesis_ddl.dialects.sqlite.quoting import fold, literal
from hypothesis_ddl.dialects.sqlite.tokens import END, Kind, Token, Tokens, span, splice, tokenize

Spellings = Mapping[str, str]
"""Each name under its folded form."""
Choices = tuple[str | int, ...]

_BEFORE_OPERAND = frozenset({"NOT", "CASE", "WHEN", "DISTINCT", "FROM"})
_AFTER_OPERAND = frozenset({")", "END", "NOT", "NULL", "ISNULL", "NOTNULL", "ASC", "DESC", "COLLATE", "AS"})
_SUBJECT = "subject"
_CONSTANTS = frozenset({"NULL", "CURRENT_TIME", "CURRENT_DATE", "CURRENT_TIMESTAMP"})


def named_columns(tokens: Tokens, columns: Spellings) -> tuple[str, ...]:
    names = (fold(token.name) for token, after in _names(tokens) if after not in ("(", "."))
    return tuple(dict.fromkeys(columns[name] for name in names if name in columns))


def _names(tokens: Tokens) -> Iterator[tuple[Token, str]]:
    """Each name of a column, table or function, with the word after it.

    Only its place tells a column called `like` or `end` from the keyword, and sqlglot's parser loses such names.
    """
    operand_is_due, in_type, previous = True, False, ""
    for token, after in pairwise([*tokens, END]):
        if in_type or previous == "COLLATE":
            in_type &= token.word != ")"
        elif not operand_is_due:
            in_type = token.word == "AS"
            operand_is_due = token.word not in _AFTER_OPERAND
        elif token.kind is Kind.SYMBOL:
            operand_is_due = token.word != ")"
        elif token.word not in _BEFORE_OPERAND:
            operand_is_due = False
            if token.kind in (Kind.WORD, Kind.QUOTED) and token.word not in _CONSTANTS:
                yield token, after.word
        previous = token.word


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
    tokens = tokenize(check)
    # sqlglot would log a complaint about any JSON path that it does not know.
    if "->" in check or not any(token.word in ("=", "IN") for token in tokens):
        return ()
    edits = [(span([token]), _plainly(token, after, column)) for token, after in _names(tokens)]
    try:
        return _allowed(sqlglot.condition(splice(check, edits), dialect="sqlite")) or ()
    except (SqlglotError, RecursionError, ValueError):
        return ()


def _plainly(token: Token, after: str, column: str) -> str:
    """A name that sqlglot cannot take for a keyword, or for a function of its own."""
    if token.word == "CAST":
        return token.word
    if after in ("(", "."):
        return "other"
    if fold(token.name) == fold(column):
        return _SUBJECT
    if token.word in ("TRUE", "FALSE"):
        return str(int(token.word == "TRUE"))
    # A double-quoted name that matches no column is a string.
    return literal(token.name) if token.kind is Kind.QUOTED else "other"


def _allowed(node: exp.Expr) -> Choices | None:
    node = node.unnest()
    if isinstance(node, exp.Or | exp.And):
        sides = [_allowed(side) for side in node.flatten()]
        listed = [side for side in sides if side is not None]
        if isinstance(node, exp.And):
            return tuple(value for value in listed[0] if all(value in side for side in listed)) if listed else None
        return tuple(dict.fromkeys(value for side in listed for value in side)) if listed == sides else None
    if not isinstance(node, exp.In | exp.EQ | exp.Is) or node.args.get("negate"):
        return None
    if not isinstance(subject := node.this.unnest(), exp.Column) or subject.name != _SUBJECT:
        return None
    if isinstance(node, exp.Is):
        return () if isinstance(node.expression, exp.Null) else None
    items = node.expressions if isinstance(node, exp.In) else [node.expression]
    if not items or not all(item.is_string or item.is_int for item in items):
        return None
    return tuple(dict.fromkeys(item.name if item.is_string else int(item.to_py()) for item in items))
