"""Edits of how a value is computed: its literals, columns, operators, calls and branches."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from itertools import pairwise

from sqlglot import TokenType, exp

from hypothesis_ddl.edits.edit import Change, Query, edit, operand
from hypothesis_ddl.edits.sources import Sort
from hypothesis_ddl.edits.text import Splice

_HOLDS_VALUES = (exp.Predicate, exp.If, exp.Case, exp.Coalesce, exp.Nullif, exp.Alias, exp.DPipe, exp.Concat)
_OPPOSITE_CALLS: dict[type[exp.Expr], str] = {
    exp.Greatest: "least",
    exp.Least: "greatest",
    exp.Floor: "ceil",
    exp.Ceil: "floor",
    exp.Lower: "upper",
    exp.Upper: "lower",
}
_TIDYING_CALLS = (exp.Lower, exp.Upper, exp.Trim, exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Nullif)


@edit("changed-number", 45, exp.Literal)
def changed_number(query: Query, literal: exp.Literal) -> Iterator[Change]:
    """A number is one more, or one less, in its last digit.

    >>> show("changed-number", "SELECT a * 0.25 FROM t GROUP BY 1")
    SELECT a * 0.26 FROM t GROUP BY 1
    SELECT a * 0.24 FROM t GROUP BY 1
    """
    # These are positions, sizes of a type, or a spelling of count(*).
    is_no_value = isinstance(literal.parent, exp.Group | exp.Ordered | exp.DataTypeParam | exp.Count)
    if literal.is_string or is_no_value or "start" not in literal.meta:
        return
    try:
        number = Decimal(literal.name)
    except InvalidOperation:
        return
    step = Decimal(1).scaleb(int(number.as_tuple().exponent))
    yield from query.replace(literal, f"{number + step:f}", "up")
    if number >= step:
        yield from query.replace(literal, f"{number - step:f}", "down")


@edit("changed-text", 50, exp.Literal)
def changed_text(query: Query, literal: exp.Literal) -> Iterator[Change]:
    """A text that is compared or returned is misspelt.

    >>> show("changed-text", "SELECT * FROM t WHERE a = 'open'")
    SELECT * FROM t WHERE a = 'open_'
    """
    # A text that starts with a digit is most often a date or a number, which would no longer be read.
    is_word = literal.is_string and not literal.name[:1].isdigit() and isinstance(literal.parent, _HOLDS_VALUES)
    span = query.of(literal) if is_word else None
    if span and span.text.endswith("'") and not span.text.startswith("'''"):
        ending = "x'" if isinstance(literal.parent, exp.Like | exp.ILike) else "_'"
        yield from query.replace(literal, span.text[:-1] + ending, literal.name[:30].strip())


@edit("flipped-boolean", 45, exp.Boolean)
def flipped_boolean(query: Query, boolean: exp.Boolean) -> Iterator[Change]:
    """TRUE becomes FALSE, or FALSE becomes TRUE.

    >>> show("flipped-boolean", "SELECT coalesce(a, false) FROM t")
    SELECT coalesce(a, true) FROM t
    """
    other = "false" if boolean.this else "true"
    yield from query.replace(boolean, other, other)


@edit("wrong-operator", 55, exp.Add, exp.Sub, exp.Mul, exp.Div)
def wrong_operator(query: Query, node: exp.Expr) -> Iterator[Change]:
    """An arithmetic operator becomes its inverse.

    >>> show("wrong-operator", "SELECT a + b FROM t")
    SELECT a - b FROM t
    """
    # Directly before a negative number, a minus would begin a comment.
    minus = "- " if isinstance(node.expression, exp.Neg) else "-"
    yield from query.swap_operator(node, {"add": minus, "sub": "+", "mul": "/", "div": "*"}[node.key], node.key)


@edit("swapped-operands", 40, exp.Sub, exp.Div, exp.DateDiff, exp.TimestampDiff, exp.DatetimeDiff, exp.Coalesce)
def swapped_operands(query: Query, node: exp.Expr) -> Iterator[Change]:
    """Two values whose order matters change places.

    >>> show("swapped-operands", "SELECT a - b FROM t")
    SELECT b - a FROM t
    """
    one, other = node.this, node.expression or next(iter(node.expressions), None)
    if other is None or not (one.find(exp.Column) and other.find(exp.Column)):
        return
    first, second = query.of(one), query.of(other)
    if first and second:
        moved = first.to(operand(other, 0).format(second.text)), second.to(operand(one, 0).format(first.text))
        yield Change(node, moved)


@edit("lost-term", 55, exp.Add, exp.Sub, exp.Mul, exp.DPipe, exp.Neg)
def lost_term(query: Query, node: exp.Expr) -> Iterator[Change]:
    """A sum, product or concatenation loses a term, or a value its minus.

    >>> show("lost-term", "SELECT a + b FROM t")
    SELECT a FROM t
    SELECT b FROM t
    """
    if isinstance(node, exp.Mul) and node.right.is_number:
        # That is `changed-unit`.
        return
    yield from query.rewrite(node, "{1}", node.this, detail="last")
    if not isinstance(node, exp.Sub | exp.Neg) and type(node.this) is not type(node):
        yield from query.rewrite(node, "{1}", node.expression, detail="first")


@edit("changed-unit", 70, exp.Mul, exp.Div)
def changed_unit(query: Query, node: exp.Mul | exp.Div) -> Iterator[Change]:
    """A value is no longer scaled by a constant.

    >>> show("changed-unit", "SELECT cents / 100 FROM t")
    SELECT cents FROM t
    """
    if node.right.is_number:
        description = f"{query.quote(node.left)} is not scaled by {node.right.sql()}"
        yield from query.rewrite(node, "{1}", node.left, description=description)


@edit("exact-division", 20, exp.Div)
def exact_division(query: Query, node: exp.Div) -> Iterator[Change]:
    """A division keeps its fraction, in a dialect that cuts it off between whole numbers.

    >>> show("exact-division", "SELECT a / b FROM t", "postgres")
    SELECT 1.0 * a / b FROM t
    """
    if node.args.get("typed"):
        yield from query.rewrite(node, "1.0 * {0}")


@edit("absolute", 20, exp.Sub)
def absolute(query: Query, node: exp.Sub) -> Iterator[Change]:
    """A difference loses its sign.

    >>> show("absolute", "SELECT * FROM t WHERE a - b > 5")
    SELECT * FROM t WHERE abs(a - b) > 5
    SELECT * FROM t WHERE (-abs(a - b)) > 5
    """
    is_amount = query.sources.sort(node.left) in (Sort.NUMBER, Sort.UNKNOWN) and not node.find(exp.Interval)
    if is_amount and not node.right.is_number and not isinstance(node.parent, exp.Abs | exp.Sub):
        yield from query.rewrite(node, "abs({0})")
        yield from query.rewrite(node, "(-abs({0}))", detail="negative")


@edit("lost-coalesce", 40, exp.Coalesce)
def lost_coalesce(query: Query, call: exp.Coalesce) -> Iterator[Change]:
    """A NULL is no longer replaced.

    >>> show("lost-coalesce", "SELECT coalesce(a, 0) FROM t")
    SELECT a FROM t
    """
    yield from query.unwrap(call, call.this, description=f"{query.quote(call.this)} loses its COALESCE")


@edit("null-as-zero", 20, exp.Column)
def null_as_zero(query: Query, column: exp.Column) -> Iterator[Change]:
    """A NULL counts as 0 in a sum, a difference or an average.

    >>> show("null-as-zero", "SELECT avg(a) FROM t")
    SELECT avg(coalesce(a, 0)) FROM t
    """
    is_number = query.sources.sort(column) in (Sort.NUMBER, Sort.UNKNOWN)
    if is_number and isinstance(column.parent, exp.Add | exp.Sub | exp.Avg) and not column.parent.find(exp.Interval):
        yield from query.rewrite(column, "coalesce({0}, 0)")


@edit("lost-call", 40, *_TIDYING_CALLS)
def lost_call(query: Query, call: exp.Expr) -> Iterator[Change]:
    """A function that tidies a value is not called.

    >>> show("lost-call", "SELECT lower(a) FROM t")
    SELECT a FROM t
    """
    yield from query.unwrap(call, call.this, call.key)


@edit("wrong-function", 35, *_OPPOSITE_CALLS)
def wrong_function(query: Query, call: exp.Expr) -> Iterator[Change]:
    """A function becomes its opposite.

    >>> show("wrong-function", "SELECT greatest(a, b) FROM t")
    SELECT least(a, b) FROM t
    """
    yield from query.rename_call(call, _OPPOSITE_CALLS[type(call)])


@edit("lost-cast", 40, exp.Cast)
def lost_cast(query: Query, cast: exp.Cast) -> Iterator[Change]:
    """A value keeps its own type.

    >>> show("lost-cast", "SELECT min(a::int) FROM t")
    SELECT min(a) FROM t
    """
    if cast.this.find(exp.Column):
        yield from query.unwrap(cast, cast.this)


@edit("narrowed-cast", 35, exp.Cast)
def narrowed_cast(query: Query, cast: exp.Cast) -> Iterator[Change]:
    """A cast to a type with fractions gives a whole number.

    >>> show("narrowed-cast", "SELECT a::decimal(9, 2) FROM t")
    SELECT CAST(a AS INT) FROM t
    """
    if cast.to.is_type(*exp.DataType.REAL_TYPES) and cast.this.find(exp.Column):
        yield from query.rewrite(cast, query.translated("CAST({0} AS INT)").format("{1}"), cast.this)


@edit("lost-branch", 55, exp.Case)
def lost_branch(query: Query, case: exp.Case) -> Iterator[Change]:
    """A CASE loses one WHEN, or its ELSE.

    >>> show("lost-branch", "SELECT CASE WHEN a THEN 1 WHEN b THEN 2 ELSE 3 END FROM t")
    SELECT CASE WHEN b THEN 2 ELSE 3 END FROM t
    SELECT CASE WHEN a THEN 1 ELSE 3 END FROM t
    SELECT CASE WHEN a THEN 1 WHEN b THEN 2 END FROM t
    """
    whens, otherwise = _branches(query, case)
    if len(whens) > 1:
        for branch, span in zip(case.args["ifs"], whens, strict=True):
            description = f"the branch for {query.quote(branch.this)} is lost"
            yield Change(branch.this, (span.to(""),), _result_word(branch), description)
    if otherwise and not isinstance(case.args["default"], exp.Null):
        yield Change(case.args["default"], (otherwise.to(""),), "else", "a CASE loses its ELSE")


@edit("swapped-branches", 40, exp.Case, exp.If)
def swapped_branches(query: Query, node: exp.Case | exp.If) -> Iterator[Change]:
    """Two neighbouring WHENs are tried in the other order, or a choice between two values is reversed.

    >>> show("swapped-branches", "SELECT CASE WHEN a THEN 1 WHEN b THEN 2 END FROM t")
    SELECT CASE WHEN b THEN 2 WHEN a THEN 1 END FROM t
    >>> show("swapped-branches", "SELECT if(a, 1, 2) FROM t")
    SELECT if(a, 2, 1) FROM t
    """
    branches = node.args.get("ifs") or [node]
    if len(branches) == 1:
        one = query.of(branches[0].args["true"])
        other = query.of(node.args.get("default") or node.args.get("false"))
        if one and other:
            yield Change(node, (one.to(other.text), other.to(one.text)))
    elif isinstance(node, exp.Case):
        whens, _ = _branches(query, node)
        for branch, one, other in zip(branches, whens, whens[1:], strict=False):
            description = f"the branch for {query.quote(branch.this)} is tried after the next one"
            yield Change(branch.this, (one.to(other.text), other.to(one.text)), _result_word(branch), description)


def _result_word(branch: exp.If) -> str:
    result = branch.args["true"]
    return result.name[:30].strip() if isinstance(result, exp.Literal | exp.Column) else ""


def _branches(query: Query, case: exp.Case) -> tuple[list[Splice], Splice | None]:
    """The text of each WHEN and that of the ELSE, each up to the next keyword."""
    span = query.of(case)
    if span is None:
        return [], None
    starts = []
    depth = 0
    for token in query.tokens(span.start, span.end):
        if token.token_type is TokenType.CASE:
            depth += 1
        elif depth == 1 and token.token_type in (TokenType.WHEN, TokenType.ELSE, TokenType.END):
            starts.append(token.start)
        if token.token_type is TokenType.END:
            depth -= 1
    parts = [Splice(start, end, query.sql[start:end]) for start, end in pairwise(starts)]
    whens = len(case.args["ifs"])
    if len(parts) != whens + bool(case.args.get("default")):
        # It was written as a function, such as DECODE.
        return [], None
    return parts[:whens], next(iter(parts[whens:]), None)


@edit("wrong-column", 50, exp.Column)
def wrong_column(query: Query, column: exp.Column) -> Iterator[Change]:
    """Another column of the same table and type is read.

    >>> show("wrong-column", "SELECT net FROM t", t={"net": "int", "gross": "int", "note": "text"})
    SELECT gross AS net FROM t
    """
    span = query.of(column.this)
    if span is None or column.is_star or isinstance(column.parent, exp.Group):
        return
    for other in query.sources.most_alike(column):
        written = query.sources.spelling(other)
        if isinstance(column.parent, exp.Select):
            # What reads this SELECT knows the column by its old name.
            written += f" AS {span.text}"
        yield Change(column, (span.to(written),), other, f"{other} is read in place of {column.name}")


@edit("wrong-table", 50, exp.Column)
def wrong_table(query: Query, column: exp.Column) -> Iterator[Change]:
    """A column is read from another of the joined tables that has it.

    >>> show("wrong-table", "SELECT 1 FROM a LEFT JOIN b ON a.k = b.k WHERE a.k IS NULL")
    SELECT 1 FROM a LEFT JOIN b ON a.k = b.k WHERE b.k IS NULL
    """
    select = column.parent_select
    if select is None or not column.table or column.db or column.is_star:
        return
    join = column.find_ancestor(exp.Join, exp.Select)
    sources = query.sources.of(select)
    if isinstance(join, exp.Join):
        # An ON sees only the tables before it, and must go on naming the one that it joins.
        is_joined = column.table.lower() == join.this.alias_or_name.lower()
        sources = [] if is_joined else sources[: (join.index or 0) + 1]
    own = column.name.lower()
    named = {each.table.lower() for each in select.find_all(exp.Column) if each.name.lower() == own}
    for source in sources:
        alias = source.alias_or_name.lower()
        has_it = alias in named or own in query.sources.columns(source)
        identifier = source.args["alias"].this if source.alias else source.this
        written = query.of(identifier) if has_it and alias and alias != column.table.lower() else None
        if written and (span := query.of(column.args["table"])):
            yield Change(column, (span.to(written.text),), query.sources.table_behind(source))
