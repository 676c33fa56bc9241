"""An expression as a tree with one form for each meaning, so that whoever walks it has few cases."""

from __future__ import annotations

from itertools import pairwise

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.schema.model import Family, Table
from hypothesis_ddl.valid_rows.evaluate import Unknown
from hypothesis_ddl.valid_rows.values import looks_numeric

_NAMES = (TokenType.VAR, TokenType.IDENTIFIER, TokenType.STRING, TokenType.NUMBER)


def read(expression: str, table: Table, dialect: Dialect) -> exp.Expr:
    """Without parentheses, BETWEEN, ANY and idle casts; negated only by NOT; columns spelled as the table has them."""
    try:
        tree = sqlglot.parse_one(_quoted(f"({expression}\n)", table, dialect), read=dialect.sqlglot)
    except (SqlglotError, RecursionError):
        raise Unknown(expression) from None
    root = exp.Tuple(expressions=[tree])
    for node in reversed(list(tree.dfs())):
        if (simpler := _simpler(node, table)) is not node:
            node.replace(simpler)
    result: exp.Expr = root.expressions[0].pop()
    return result


def conjuncts(tree: exp.Expr) -> list[exp.Expr]:
    return list(tree.flatten()) if isinstance(tree, exp.And) else [tree]


def _quoted(expression: str, table: Table, dialect: Dialect) -> str:
    """sqlglot takes a column such as `like` or `end` for the keyword, so it is quoted where an operand is due."""
    names = {column.name.lower() for column in table.columns}
    places, due = [], True
    for token, following in pairwise(sqlglot.tokenize(expression, read=dialect.sqlglot)):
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
    """Its children are simple already."""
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
