"""What an expression says, read with sqlglot."""

from __future__ import annotations

from collections.abc import Collection

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from hypothesis_ddl.dialects.postgres.tokens import tokenize


def named_columns(expression: str, columns: Collection[str]) -> tuple[str, ...]:
    """Those of `columns` that it names, in the order in which it does.

    Tokens decide, because sqlglot refuses extensions' operators and takes some column names for keywords.
    """
    tokens = list(tokenize(expression))
    keys = ["", *(token.key for token in tokens), ""]
    found = (
        token.value
        for before, token, after in zip(keys, tokens, keys[2:], strict=False)
        if token.is_name and token.value in columns and before not in ("::", "collate") and after != "("
    )
    return tuple(dict.fromkeys(found))


def about(check: str, ref: str) -> str:
    """A domain's CHECK, with a column in the place of VALUE."""
    for token in reversed([token for token in tokenize(check) if token.key == "value"]):
        check = f"{check[: token.start]}{ref}{check[token.start + len('value') :]}"
    return check


def choices(check: str) -> tuple[str | int, ...]:
    """The values in `c IN (…)`, or in `c = ANY (ARRAY[…])` as the server spells it."""
    if not any(token.key in ("in", "any") for token in tokenize(check)):
        return ()
    try:
        tree = _bare(sqlglot.parse_one(check, read="postgres"))
    except (SqlglotError, RecursionError):
        return ()
    if isinstance(tree, exp.In):
        members = tree.expressions
    elif isinstance(tree, exp.EQ) and isinstance(tree.expression, exp.Any):
        array = _bare(tree.expression.this)
        members = array.expressions if isinstance(array, exp.Array) else []
    else:
        return ()
    values = [_value(member) for member in members]
    if None in values or not isinstance(_bare(tree.this), exp.Column):
        return ()
    return tuple(value for value in values if value is not None)


def _value(node: exp.Expr) -> str | int | None:
    bare = _bare(node)
    if bare.is_int or (bare.is_string and isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.INTEGER_TYPES)):
        text = bare.name if bare.is_string else bare.sql()
        return int(text) if text.removeprefix("-").isdecimal() else None
    return bare.name if bare.is_string else None


def _bare(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren | exp.Cast):
        node = node.this
    return node
