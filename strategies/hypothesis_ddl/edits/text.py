"""Where the nodes of a query's tree stand in its text, so that it can be changed without being regenerated."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, product
from typing import NamedTuple

from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token

_MOST_KEYWORDS = 9
"""How many keywords and brackets may stand between a node's edge and its outermost name or literal."""
_MARGINS = sorted(product(range(_MOST_KEYWORDS), repeat=2), key=sum)
_DEPTH_CHANGE = {TokenType.L_PAREN: 1, TokenType.L_BRACKET: 1, TokenType.R_PAREN: -1, TokenType.R_BRACKET: -1}
_INFIX = (exp.And, exp.Or, exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Add, exp.Sub, exp.Mul, exp.Div)


class Splice(NamedTuple):
    """A range of a query's characters, and the text that stands there or is to replace it."""

    start: int
    end: int
    text: str

    def to(self, text: str) -> Splice:
        """The same range with another text."""
        return Splice(self.start, self.end, text)


def spliced(sql: str, splices: Iterable[Splice]) -> str:
    """The query with these ranges replaced. One that begins within an earlier one is left out."""
    parts = []
    done = 0
    for start, end, text in sorted(splices, key=lambda splice: (splice.start, splice.end)):
        if start >= done:
            parts += [sql[done:start], text]
            done = end
    return "".join(parts) + sql[done:]


class _Run(NamedTuple):
    """The numbers of a first and a last token."""

    first: int
    last: int


class SourceText:
    """A query's text, its tree, and the way from one to the other.

    sqlglot records only where names and literals stand. A node's text is the shortest run of tokens around those that
    parses as the node. A query that sqlglot cannot read has the tree NULL.
    """

    def __init__(self, sql: str, dialect: str) -> None:
        self.sql = sql
        self.dialect = Dialect.get_or_raise(dialect)
        self.tree: exp.Expr = exp.Null()
        self._tokens: list[Token] = []
        self._parser = self.dialect.parser()
        with suppress(SqlglotError, RecursionError):
            self._tokens = self.dialect.tokenize(sql)
            self.tree = next(filter(None, self._parser.parse(list(self._tokens), sql)), exp.Null())
        self._starts = [token.start for token in self._tokens]
        changes = (_DEPTH_CHANGE.get(token.token_type, 0) for token in self._tokens)
        self._depth_before = list(accumulate(changes, initial=0))
        self._runs: dict[int, _Run | None] = {}

    def of(self, node: exp.Expr | None) -> Splice | None:
        """The text of an expression, if it has one of its own: the IN of `a NOT IN (1)` has none.

        The node may come from another tree of the same query, such as one whose columns were qualified.
        """
        if node is not None and node.root() is not self.tree:
            node = self._by_reach.get((type(node), _reach(node)))
        run = self._run(node) if node is not None else None
        return self._splice(run) if run else None

    def tokens(self, start: int, end: int | None = None) -> list[Token]:
        """The tokens that begin in a range of characters."""
        stop = None if end is None else bisect_left(self._starts, end)
        return self._tokens[bisect_left(self._starts, start) : stop]

    def covering(self, first: Token, last: Token | None = None) -> Splice:
        """The text from one token to another, or that of one token."""
        end = (last or first).end + 1
        return Splice(first.start, end, self.sql[first.start : end])

    def start_of(self, node: exp.Expr) -> int | None:
        """The offset of the node's first name or literal."""
        starts = _starts_in(node)
        return min(starts) if starts else None

    def end_of(self, node: exp.Expr) -> int | None:
        """The offset after the node's last name or literal."""
        starts = _starts_in(node)
        return self._tokens[self._token_at(max(starts))].end + 1 if starts else None

    def keyword_before(self, node: exp.Expr, *keywords: TokenType) -> Splice | None:
        """The nearest of these keywords before the node. JOIN comes with the words for its kind."""
        reach = _reach(node)
        return self.keyword_at(reach[0], *keywords) if reach else None

    def keyword_at(self, offset: int, *keywords: TokenType) -> Splice | None:
        """The nearest of these keywords before an offset. JOIN comes with the words for its kind."""
        join_words = (TokenType.INNER, TokenType.LEFT, TokenType.RIGHT, TokenType.FULL, TokenType.OUTER)
        end = bisect_left(self._starts, offset)
        for last in reversed(range(max(end - _MOST_KEYWORDS, 0), end)):
            found = self._tokens[last].token_type
            if found in keywords:
                first = last
                while found is TokenType.JOIN and self._tokens[first - 1].token_type in join_words:
                    first -= 1
                return self._splice(_Run(first, last))
        return None

    def spliced(self, splices: Iterable[Splice]) -> str:
        """The query with these ranges replaced."""
        return spliced(self.sql, splices)

    @cached_property
    def _by_reach(self) -> dict[tuple[type[exp.Expr], tuple[int, int] | None], exp.Expr]:
        return {(type(node), reach): node for node in self.tree.walk() if (reach := _reach(node))}

    def _splice(self, run: _Run) -> Splice:
        return self.covering(self._tokens[run.first], self._tokens[run.last])

    def _token_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def _run(self, node: exp.Expr) -> _Run | None:
        if id(node) not in self._runs:
            self._runs[id(node)] = self._find(node)
        return self._runs[id(node)]

    def _find(self, node: exp.Expr) -> _Run | None:
        if isinstance(node, _INFIX) and (run := self._around_operator(node)):
            return run
        starts = _starts_in(node)
        if not starts:
            return self._among_keywords(node)
        core = _Run(self._token_at(min(starts)), self._token_at(max(starts)))
        if isinstance(node, exp.Column | exp.Identifier):
            return core
        for run in self._widenings(core):
            if self._parses_as(run, node):
                # `x::double` parses like `x::double precision`, of which it is only a part.
                longer = _Run(run.first, run.last + 1)
                ends_in_type = isinstance(node, exp.Cast) and longer.last < len(self._tokens)
                return longer if ends_in_type and self._parses_as(longer, node) else run
        return None

    def _around_operator(self, node: exp.Expr) -> _Run | None:
        """Two operands and one token between them. This saves parsing a long chain once for each of its links."""
        if not (_has_start(node.this) and _has_start(node.expression)):
            # Such an operand is itself found by way of this node.
            return None
        left, right = self._run(node.this), self._run(node.expression)
        if left and right and right.first == left.last + 2:
            # A comma means that the operator was written as a function.
            is_operator = self._tokens[left.last + 1].token_type is not TokenType.COMMA
            return _Run(left.first, right.last) if is_operator else None
        return None

    def _widenings(self, core: _Run) -> Iterator[_Run]:
        """The runs around `core` in which every bracket is closed, the shortest first."""
        depth = self._depth_before
        lowest = min(depth[core.first : core.last + 2])
        first, last = core
        while depth[first] > lowest:
            first -= 1
        while depth[last + 1] > lowest:
            last += 1
        for left, right in _MARGINS:
            start, stop = first - left, last + right + 1
            if start >= 0 and stop < len(depth) and depth[start] == depth[stop] == min(depth[start:stop]):
                yield _Run(start, stop - 1)

    def _among_keywords(self, node: exp.Expr) -> _Run | None:
        """The place of a node without a name or literal, such as TRUE: the nth of its like in the text around it."""
        outer = node.parent
        while outer is not None and not (_has_start(outer) and self._run(outer)):
            outer = outer.parent
        around = self._run(outer) if outer is not None else None
        if outer is None or around is None:
            return None
        runs = [run for at in range(around.first, around.last + 1) if (run := self._run_from(at, node))]
        alike = [each for each in outer.walk(bfs=False) if each == node]
        if len(runs) != len(alike):
            return None
        return next(run for run, each in zip(runs, alike, strict=True) if each is node)

    def _run_from(self, first: int, node: exp.Expr) -> _Run | None:
        """The run that begins at this token, with the node's own keyword, and parses as the node."""
        keyword = self._tokens[first].text.replace("_", "").lower()
        if keyword not in (node.key, str(node.this).lower()):
            return None
        # The longest is tried first, since CURRENT_DATE may be followed by brackets.
        most = 1 if isinstance(node, exp.Null | exp.Boolean) else _MOST_KEYWORDS
        for last in reversed(range(first, min(first + most, len(self._tokens)))):
            if self._parses_as(_Run(first, last), node):
                return _Run(first, last)
        return None

    def _parses_as(self, run: _Run, node: exp.Expr) -> bool:
        tokens = self._tokens[run.first : run.last + 1]
        # The parser overlooks these at the end of its input.
        if tokens[-1].token_type in (TokenType.SEMICOLON, TokenType.ALIAS, TokenType.COMMA, TokenType.OVER):
            return False
        try:
            if isinstance(node, exp.Select | exp.SetOperation):
                return self._parser.parse_into(exp.Select, tokens, self.sql) == [node]
            return self._parser.parse_into(exp.Expr, tokens, self.sql) == [node]
        except (SqlglotError, RecursionError):
            return False


def _has_start(node: exp.Expr) -> bool:
    return any("start" in each.meta for each in node.walk())


def _starts_in(node: exp.Expr) -> list[int]:
    return [each.meta["start"] for each in node.walk() if "start" in each.meta]


def _reach(node: exp.Expr) -> tuple[int, int] | None:
    """The offsets at which the node's first and last name or literal start. A qualifier may have been added since."""
    leaves = (each for each in node.walk() if each.arg_key not in ("table", "db", "catalog", "alias"))
    starts = [each.meta["start"] for each in leaves if "start" in each.meta]
    return (min(starts), max(starts)) if starts else None
