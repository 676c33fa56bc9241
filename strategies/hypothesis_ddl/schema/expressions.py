"""Read an expression as a sqlglot tree in a normal form, so that code which walks it has few cases."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError

from hypothesis_ddl.schema.model import Family, Table
from hypothesis_ddl.sql import Unreadable

_NAMES = (TokenType.VAR, TokenType.IDENTIFIER, TokenType.STRING, TokenType.NUMBER)
_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*", re.ASCII)
Choices = tuple[str | int, ...]


def looks_numeric(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def read(expression: str, table: Table, dialect: str, *, extracts_scalars: bool = False) -> exp.Expr:
    """The tree of an expression about a table's columns, in the dialect that sqlglot knows by that name.

    It has no parentheses, BETWEEN, ANY or idle casts, is negated only by NOT, and spells columns as the table does.
    `extracts_scalars` is the dialect's capability of that name.
    """
    try:
        tree = sqlglot.parse_one(_quoted(f"({expression}\n)", table, dialect), read=dialect)
    except (SqlglotError, RecursionError):
        raise Unreadable(expression) from None
    root = exp.Tuple(expressions=[tree])
    for node in reversed(list(tree.dfs())):
        if (current := _as_newer_sqlglot(node, extracts_scalars)) is not node:
            node.replace(current)
    for node in reversed(list(root.expressions[0].dfs())):
        if (simpler := _simpler(node, table)) is not node:
            node.replace(simpler)
    result: exp.Expr = root.expressions[0].pop()
    return result


def _as_newer_sqlglot(node: exp.Expr, extracts_scalars: bool) -> exp.Expr:
    """The tree that sqlglot 30.41 gives where 30.8 gives another."""
    if isinstance(node, exp.Max | exp.Min) and node.expressions:
        function = exp.Greatest if isinstance(node, exp.Max) else exp.Least
        return function(this=node.this, expressions=node.expressions, ignore_nulls=False)
    if isinstance(node, exp.EQ | exp.NEQ):
        test = node.right.this if isinstance(node.right, exp.Not) else node.right
        if isinstance(test, exp.Is):
            whole = node.right
            test.set("this", exp.Paren(this=type(node)(this=node.left, expression=test.this)))
            return whole
    if isinstance(node, exp.Date) and node.args.get("zone"):
        return exp.Anonymous(this="DATE", expressions=[node.this, node.args["zone"], *node.expressions])
    if isinstance(node, exp.JSONExtract) and "only_json_types" not in node.args and extracts_scalars:
        return exp.JSONExtractScalar(this=node.this, expression=node.expression)
    return node


def conjuncts(tree: exp.Expr) -> list[exp.Expr]:
    """The conditions that AND joins, from left to right and without their parentheses."""
    found, pending = [], [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.And):
            pending += (node.right, node.left)
        elif isinstance(node, exp.Paren):
            pending.append(node.this)
        else:
            found.append(node)
    return found


def with_choices(table: Table, dialect: str) -> Table:
    """The table, with the only values that a column may hold wherever its own CHECKs list them."""
    allowed: dict[str, Choices] = {}
    for check in table.checks:
        # sqlglot would log a complaint about any JSON path that it does not know.
        if len(check.columns) == 1 and "->" not in check.expression:
            (name,) = check.columns
            with suppress(Unreadable):
                if listed := _listed(read(check.expression, table, dialect), name):
                    allowed[name] = tuple(value for value in allowed.get(name, listed) if value in listed)
    columns = (replace(column, choices=column.choices or allowed.get(column.name, ())) for column in table.columns)
    return replace(table, columns=tuple(columns)) if allowed else table


def _listed(node: exp.Expr, column: str) -> Choices | None:
    """The values, NULL aside, that a condition allows in the column. None where it does not list them."""
    if isinstance(node, exp.Or | exp.And):
        sides = [_listed(side, column) for side in node.flatten()]
        listed = [side for side in sides if side is not None]
        if isinstance(node, exp.And):
            return tuple(value for value in listed[0] if all(value in side for side in listed)) if listed else None
        return tuple(dict.fromkeys(value for side in listed for value in side)) if listed == sides else None
    if not isinstance(node, exp.In | exp.EQ | exp.Is) or node.this != exp.column(column, quoted=True):
        return None
    if isinstance(node, exp.Is):
        return () if isinstance(node.expression, exp.Null) else None
    values = [_choice(item) for item in (node.expressions if isinstance(node, exp.In) else [node.expression])]
    known = [value for value in values if value is not None]
    return tuple(dict.fromkeys(known)) if known and known == values else None


def _choice(node: exp.Expr) -> str | int | None:
    if isinstance(node, exp.Boolean):
        return int(node.this)
    if not isinstance(node, exp.Literal):
        return None
    digits = node.name.removesuffix(".0")
    return node.name if node.is_string else int(digits) if digits.removeprefix("-").isdecimal() else None


def _quoted(expression: str, table: Table, dialect: str) -> str:
    """The expression with quotes around columns such as `like` or `end`, which sqlglot would take for keywords."""
    names = {column.name.lower() for column in table.columns}
    places, due = [], True
    for token, following in pairwise(sqlglot.tokenize(expression, read=dialect)):
        keyword = token.token_type not in _NAMES and following.token_type is not TokenType.L_PAREN
        if due and keyword and token.text.lower() in names:
            places.append((token.start, token.end + 1))
            due = False
        elif token.token_type is not TokenType.NOT:
            due = token.token_type not in (*_NAMES, TokenType.R_PAREN, TokenType.NULL, TokenType.END)
    for start, end in reversed(places):
        expression = f'{expression[:start]}"{expression[start:end]}"{expression[end:]}'
    return expression


def _simpler(node: exp.Expr, table: Table) -> exp.Expr:
    """The node in its normal form. Its children must be in theirs already."""
    result: exp.Expr = node
    match node:
        case exp.Paren():
            result = node.this
        case exp.Column():
            alike = (column for column in table.columns if column.name.lower() == node.name.lower())
            if column := table.column(node.name) or next(alike, None):
                result = exp.column(column.name, quoted=True)
            elif node.this.args.get("quoted"):
                result = exp.Literal.string(node.name)
        case exp.Neg() if isinstance(node.this, exp.Literal) and not node.this.is_string:
            result = exp.Literal(this=f"-{node.this.name}".removeprefix("--"), is_string=False)
        case exp.Cast():
            result = _uncast(node, table)
        case exp.Between() if not node.args.get("symmetric"):
            low = exp.GTE(this=node.this.copy(), expression=node.args["low"])
            result = exp.And(this=low, expression=exp.LTE(this=node.this, expression=node.args["high"]))
        case exp.NullSafeNEQ():
            result = exp.Not(this=exp.NullSafeEQ(this=node.this, expression=node.expression))
        case exp.Is() | exp.Like() | exp.ILike() if node.args.get("negate"):
            result = exp.Not(this=type(node)(this=node.this, expression=node.expression))
        case exp.Escape() if like := node.this.find(exp.Like, exp.ILike):
            like.meta["escape"] = node.expression.name
            result = node.this
        case exp.EQ() if isinstance(node.expression, exp.Any) and isinstance(node.expression.this, exp.Array):
            result = exp.In(this=node.this, expressions=node.expression.this.expressions)
        case exp.NEQ() if node.expression.name.upper() == "ALL" and (items := node.expression.find(exp.Array)):
            result = exp.Not(this=exp.In(this=node.this, expressions=items.expressions))
        case exp.Case() if node.this:
            for branch in node.args["ifs"]:
                branch.set("this", exp.EQ(this=node.this.copy(), expression=branch.this))
            node.set("this", None)
    return result


def _uncast(node: exp.Cast, table: Table) -> exp.Expr:
    """The cast's operand where the cast changes nothing, a product where it only makes a float, else the cast."""
    inner: exp.Expr = node.this
    column = table.column(inner.name) if isinstance(inner, exp.Column) else None
    fractional = node.to.is_type(*exp.DataType.REAL_TYPES)
    if isinstance(inner, exp.Literal) and looks_numeric(inner.name):
        if fractional:
            return exp.Literal(this=repr(float(inner.name)), is_string=False)
        if node.to.is_type(*exp.DataType.INTEGER_TYPES) and inner.name.lstrip("-").isdecimal():
            return exp.Literal(this=inner.name, is_string=False)
    if fractional and (not column or column.family in (Family.INTEGER, Family.REAL)):
        return exp.Mul(this=inner, expression=exp.Literal.number("1.0"))
    textual = node.to.is_type(*exp.DataType.TEXT_TYPES)
    quoted = inner.is_string and (textual or node.to.is_type(*exp.DataType.TEMPORAL_TYPES, "json", "jsonb", "bpchar"))
    named = inner.is_string and node.to.is_type(exp.DType.USERDEFINED)
    idle = textual and column is not None and column.family is Family.TEXT
    return inner if quoted or named or idle or isinstance(inner, exp.Array | exp.Null) else node
