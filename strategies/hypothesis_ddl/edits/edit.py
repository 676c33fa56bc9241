"""What an edit is, and what the functions that make edits have to work with."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlglot import exp, parse_one

from hypothesis_ddl.edits.sources import ColumnTypes, Sources
from hypothesis_ddl.edits.text import SourceText, Splice, spliced

_LONGEST_QUOTE = 100


@dataclass(frozen=True)
class Edit:
    """One small change to a query."""

    kind: str
    """Such as `inner-join`."""
    subject: str
    """The tables and columns that it is about. It holds no position and no CTE's name, so it outlives other edits."""
    description: str
    """A clause, such as "the outer join to customers becomes an inner join"."""
    weight: int
    """How common this kind of mistake is and how much it spoils, from 0 to 100."""
    splices: tuple[Splice, ...]
    original: str = field(repr=False)
    about: tuple[int, int] = (0, 0)
    """The range of the expression that it changes, or else that of its first splice."""
    column: str = ""
    """The selected column in whose expression it stands, if any."""
    former_name: str = ""
    """Its name in suites that release 0.1 wrote, if that knew it."""

    @property
    def name(self) -> str:
        """No other edit of the query has this name."""
        return f"{self.kind} {self.subject}".strip()

    @property
    def sql(self) -> str:
        """The whole query with the edit made."""
        return spliced(self.original, self.splices)

    @property
    def span(self) -> tuple[int, int]:
        """The range of the original's characters outside which nothing changes."""
        return min(splice.start for splice in self.splices), max(splice.end for splice in self.splices)

    @property
    def line(self) -> int:
        """The line of the original on which the change begins, from 1."""
        return self.original.count("\n", 0, self.span[0]) + 1


@dataclass(frozen=True)
class Change:
    """What an edit function yields. The editor names it, and so makes it an Edit."""

    node: exp.Expr
    """The part of the query that it is about."""
    splices: tuple[Splice, ...]
    detail: str = ""
    """A word or two that tell it from the other changes of its kind to that node."""
    description: str = ""
    """By default, the node's text before and after."""


class Query(SourceText):
    """A query that is being edited. Each method that makes a change yields nothing if it cannot find the text."""

    def __init__(self, sql: str, dialect: str, types: ColumnTypes, inlined_prefix: str = "") -> None:
        super().__init__(sql, dialect)
        self.sources = Sources(self, types, inlined_prefix)

    def rewrite(
        self, node: exp.Expr, template: str, *parts: exp.Expr, detail: str = "", description: str = ""
    ) -> Iterator[Change]:
        """Replace the node by a template, in which {0} is its own text and {1}, {2}... are those of `parts`."""
        found = [self.of(each) for each in (node, *parts)]
        spans = [span for span in found if span]
        if len(spans) == len(found):
            texts = [span.text for span in spans]
            before, kept, after = template.partition("{0}")
            if not kept:
                yield Change(node, (spans[0].to(template.format(*texts)),), detail, description)
                return
            # Text that is only put around the node leaves room for other edits inside it.
            start, end, _ = spans[0]
            around = Splice(start, start, before.format(*texts)), Splice(end, end, after.format(*texts))
            yield Change(node, around, detail, description)

    def replace(self, node: exp.Expr, text: str, detail: str = "", description: str = "") -> Iterator[Change]:
        """Replace the node by a text."""
        if span := self.of(node):
            yield Change(node, (span.to(text),), detail, description)

    def unwrap(self, node: exp.Expr, part: exp.Expr, detail: str = "", description: str = "") -> Iterator[Change]:
        """Replace the node by one of its parts."""
        return self.rewrite(node, operand(part, 1), part, detail=detail, description=description)

    def swap_operator(self, node: exp.Expr, operator: str, detail: str = "") -> Iterator[Change]:
        """Replace what stands between a node's two operands."""
        left, right = self.of(node.this), self.of(node.expression)
        between = self.tokens(left.end, right.start) if left and right else []
        if between and between[0].text != ",":
            yield Change(node, (self.covering(between[0], between[-1]).to(operator),), detail)

    def rename_call(self, call: exp.Expr, name: str, description: str = "") -> Iterator[Change]:
        """Call another function with the same arguments."""
        span = self.of(call)
        tokens = self.tokens(span.start, span.end) if span else []
        if len(tokens) > 2 and tokens[1].text == "(":
            yield Change(call, (self.covering(tokens[0]).to(name),), name, description)

    def drop_item(self, item: exp.Expr, description: str, detail: str = "") -> Iterator[Change]:
        """Remove one item, with its comma, from a list that has others."""
        items = item.parent.args[item.arg_key] if item.parent and item.arg_key else []
        at = item.index or 0
        if len(items) < 2:
            return
        is_last = at == len(items) - 1
        own = self.of(item)
        neighbour = self.of(items[at - 1] if is_last else items[at + 1])
        if own and neighbour:
            cut = Splice(neighbour.end, own.end, "") if is_last else Splice(own.start, neighbour.start, "")
            yield Change(item, (cut,), detail, description)

    def add_filter(self, select: exp.Select, condition: str) -> Splice | None:
        """The splice that adds a condition to a SELECT's WHERE."""
        if where := select.args.get("where"):
            span = self.of(where.this)
            if span and isinstance(where.this, exp.Or):
                return span.to(f"({span.text}) AND {condition}")
            return Splice(span.end, span.end, f" AND {condition}") if span else None
        sources = self.sources.of(select)
        end = None
        if len(sources) == 1 and isinstance(sources[0], exp.Table):
            end = self.end_of(sources[0])
        elif sources[1:] and (last_keys := self.of(select.args["joins"][-1].args.get("on"))):
            end = last_keys.end
        return Splice(end, end, f" WHERE {condition}") if end else None

    def translated(self, template: str) -> str:
        """A template in standard SQL, as this query's dialect spells it."""
        tree = parse_one(template.format("_own_"))
        return tree.sql(self.dialect).replace("_own_", "{0}")

    def quote(self, node: exp.Expr) -> str:
        """The node's text for a description."""
        span = self.of(node)
        return quoted(span.text if span else node.sql(self.dialect))


def quoted(sql: str) -> str:
    """SQL on one short line, in backticks."""
    line = " ".join(sql.split())
    if len(line) > _LONGEST_QUOTE:
        line = line[: _LONGEST_QUOTE - 3] + "..."
    return f"`{line}`"


def operand(node: exp.Expr, number: int) -> str:
    """A template's placeholder for the node, in brackets if an operator beside it could tear it apart."""
    is_compound = isinstance(node, exp.Binary | exp.Predicate | exp.Not | exp.Neg)
    return f"({{{number}}})" if is_compound else f"{{{number}}}"


_Function = TypeVar("_Function", bound=Callable[[Query, Any], Iterator[Change]])


@dataclass(frozen=True)
class Kind:
    """A kind of edit, and the function that makes it."""

    name: str
    weight: int
    nodes: tuple[type[exp.Expr], ...]
    changes: Callable[[Query, Any], Iterator[Change]]


KINDS: list[Kind] = []
ONLY_A_MEND = 0
"""The weight of an edit that nobody makes by mistake. It is made only when it is asked for by name."""


def edit(name: str, weight: int, *nodes: type[exp.Expr]) -> Callable[[_Function], _Function]:
    """Register a function that is called with each node of these types. Users store the name, so it cannot change."""

    def register(function: _Function) -> _Function:
        KINDS.append(Kind(name, weight, nodes, function))
        return function

    return register
