"""Edits of set operations and limits."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import TokenType, exp

from hypothesis_ddl.edits.edit import Change, Query, edit
from hypothesis_ddl.edits.text import Splice


def _sides(query: Query, operation: exp.SetOperation) -> tuple[Splice, Splice] | None:
    left, right = query.of(operation.left), query.of(operation.right)
    return (left, right) if left and right else None


@edit("lost-side", 65, exp.SetOperation)
def lost_side(query: Query, operation: exp.SetOperation) -> Iterator[Change]:
    """One side of a UNION, EXCEPT or INTERSECT is lost.

    >>> show("lost-side", "SELECT a FROM t UNION ALL SELECT b FROM u")
    SELECT a FROM t
    SELECT * FROM (SELECT a FROM t) AS lost WHERE false UNION ALL SELECT b FROM u
    """
    sides = _sides(query, operation)
    if sides is None:
        return
    left, right = sides
    word = operation.key.upper()
    description = f"the {word} loses the rows of {query.sources.table_behind(operation.right) or 'one side'}"
    yield Change(operation.right, (Splice(left.end, right.end, ""),), description=description)
    if isinstance(operation, exp.Union) and not isinstance(operation.left, exp.SetOperation):
        # The first side names the columns, so it stays and gives no rows.
        emptied = left.to(f"SELECT * FROM ({left.text}) AS lost WHERE false")
        description = f"the UNION loses the rows of {query.sources.table_behind(operation.left) or 'its first side'}"
        yield Change(operation.left, (emptied,), description=description)


@edit("union-duplicates", 50, exp.Union)
def union_duplicates(query: Query, union: exp.Union) -> Iterator[Change]:
    """UNION ALL drops equal rows, or UNION keeps them.

    >>> show("union-duplicates", "SELECT a FROM t UNION ALL SELECT b FROM u")
    SELECT a FROM t UNION SELECT b FROM u
    >>> show("union-duplicates", "SELECT a FROM t UNION ALL SELECT b FROM u", "bigquery")
    SELECT a FROM t UNION DISTINCT SELECT b FROM u
    """
    sides = _sides(query, union)
    if sides is None:
        return
    operator = (TokenType.UNION, TokenType.ALL, TokenType.DISTINCT)
    words = [token for token in query.tokens(sides[0].end, sides[1].start) if token.token_type in operator]
    other = exp.union("SELECT 1", "SELECT 1", distinct=not union.args.get("distinct")).sql(query.dialect)
    other = other.replace("SELECT 1", "").strip()
    written = query.covering(words[0], words[-1])
    yield Change(union.right, (written.to(other),), description=f"{written.text.upper()} becomes {other}")


@edit("swapped-sides", 30, exp.Except)
def swapped_sides(query: Query, operation: exp.Except) -> Iterator[Change]:
    """An EXCEPT takes its first side from its second.

    >>> show("swapped-sides", "SELECT a FROM t EXCEPT SELECT a FROM u")
    SELECT a FROM u EXCEPT SELECT a FROM t
    """
    sides = _sides(query, operation)
    if sides and not isinstance(operation.left, exp.SetOperation):
        left, right = sides
        yield Change(operation, (left.to(right.text), right.to(left.text)), description="the sides of EXCEPT swap")


@edit("both-ways", 15, exp.Except)
def both_ways(query: Query, operation: exp.Except) -> Iterator[Change]:
    """An EXCEPT also gives the rows that only its second side has.

    >>> show("both-ways", "SELECT a FROM t EXCEPT SELECT a FROM u")
    SELECT a FROM t EXCEPT SELECT a FROM u UNION ALL SELECT * FROM (SELECT a FROM u EXCEPT SELECT a FROM t) AS extra
    """
    sides = _sides(query, operation)
    if sides and not isinstance(operation.left, exp.SetOperation):
        left, right = sides
        backwards = right.text + query.sql[left.end : right.start] + left.text
        added = Splice(right.end, right.end, f" UNION ALL SELECT * FROM ({backwards}) AS extra")
        yield Change(operation, (added,), description="the EXCEPT is taken in both directions")


@edit("lost-limit", 40, exp.Limit)
def lost_limit(query: Query, limit: exp.Limit) -> Iterator[Change]:
    """A SELECT gives all its rows.

    >>> show("lost-limit", "SELECT a FROM t LIMIT 5")
    SELECT a FROM t
    """
    rows = query.of(limit.expression)
    word = query.keyword_at(rows.start, TokenType.LIMIT) if rows else None
    if rows and word and limit.parent and not limit.parent.args.get("offset"):
        start = len(query.sql[: word.start].rstrip(" "))
        yield Change(limit.parent, (Splice(start, rows.end, ""),), description=f"`LIMIT {rows.text}` is lost")
