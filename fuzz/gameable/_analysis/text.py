"""Where the nodes of a query's tree stand in its text, so that it can be changed without being regenerated."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError

_MOST_BARE_TOKENS = 9
"""How many keywords and brackets may stand between a node's edge and its outermost name or literal."""
_JOIN_WORDS = {TokenType.INNER, TokenType.LEFT, TokenType.RIGHT, TokenType.FULL, TokenType.OUTER}


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class SourceText:
    """sqlglot knows only where names and literals stand.

    A node's text is the shortest run around those that parses as it.
    """

    def __init__(self, sql: str, dialect: str) -> None:
        self.sql, self._dialect = sql, dialect
        self.tree: exp.Expr = exp.Null()
        self._tokens = []
        with suppress(SqlglotError, RecursionError):
            self._tokens = sqlglot.tokenize(sql, read=dialect)
            self.tree = next(filter(None, sqlglot.parse(sql, read=dialect)), exp.Null())
        self._starts = [token.start for token in self._tokens]
        self._nodes = {(type(node), _reach(node)): node for node in self.tree.walk()}

    def of(self, node: exp.Expr) -> Splice | None:
        """The text of an expression. The node may come from another tree of the same query, such as a Lineage's."""
        own = self._nodes.get((type(node), reach := _reach(node)))
        if own is None or reach is None:
            return None
        first, last = (bisect_left(self._starts, offset) for offset in reach)
        for left, right in sorted(product(range(_MOST_BARE_TOKENS), repeat=2), key=sum):
            if left <= first and last + right < len(self._tokens):
                start, end = self._tokens[first - left].start, self._tokens[last + right].end + 1
                with suppress(SqlglotError, RecursionError):
                    if self.sql.count("(", start, end) and not self._balanced(first - left, last + right):
                        continue
                    if sqlglot.parse_one(self.sql[start:end], read=self._dialect) == own:
                        return Splice(start, end, self.sql[start:end])
        return None

    def keyword_before(self, node: exp.Expr, keyword: TokenType) -> Splice | None:
        """The nearest such keyword before the node. JOIN comes with the words for its kind."""
        reach = _reach(node)
        return self.keyword_at(reach[0], keyword) if reach else None

    def keyword_at(self, offset: int, keyword: TokenType) -> Splice | None:
        """Likewise, before an offset."""
        end = bisect_left(self._starts, offset)
        for at in range(end - 1, max(end - _MOST_BARE_TOKENS, 0) - 1, -1):
            if self._tokens[at].token_type is keyword:
                first = at
                while keyword is TokenType.JOIN and self._tokens[first - 1].token_type in _JOIN_WORDS:
                    first -= 1
                start, stop = self._tokens[first].start, self._tokens[at].end + 1
                return Splice(start, stop, self.sql[start:stop])
        return None

    def end_of(self, node: exp.Expr) -> int | None:
        """The offset after the node's last name or literal."""
        reach = _reach(node)
        return self._tokens[bisect_left(self._starts, reach[1])].end + 1 if reach else None

    def spliced(self, splices: Iterable[Splice]) -> str:
        """The query with these parts replaced. One that lies within an earlier one is left out."""
        parts, done = [], 0
        for start, end, text in sorted(splices, key=lambda splice: (splice.start, -splice.end)):
            if start >= done:
                parts += [self.sql[done:start], text]
                done = end
        return "".join(parts) + self.sql[done:]

    def _balanced(self, first: int, last: int) -> bool:
        kinds = [token.token_type for token in self._tokens[first : last + 1]]
        return kinds.count(TokenType.L_PAREN) == kinds.count(TokenType.R_PAREN)


def _reach(node: exp.Expr) -> tuple[int, int] | None:
    """The offsets at which the node's first and last name or literal start. A qualifier may have been added since."""
    leaves = (each for each in node.walk() if each.arg_key not in ("table", "db", "catalog", "alias"))
    starts = [each.meta["start"] for each in leaves if "start" in each.meta]
    return (min(starts), max(starts)) if starts else None
