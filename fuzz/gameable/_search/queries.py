"""What a probe's own text says about its purpose."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from gameable._engines.base import Access
from gameable._model.specs import CommandProbe, Op, Probe, QueryProbe
from gameable._probes.compare import as_number
from hypothesis_ddl.profile.facts import DAY, Hints, Place, Value

logging.getLogger("sqlglot").setLevel(logging.ERROR)

_MOST_LITERALS = 8
_STRING = re.compile(r"'((?:[^']|'')*)'")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?:e\d+)?(?![\w.])", re.IGNORECASE)
_CLOCK = re.compile(
    r"'now'|\b(now|max|age)\s*\(|\bcurrent_(date|time)|\blocaltimestamp\b"
    r"|\b(unixepoch|julianday|datetime|date|\w+_timestamp)\s*\(\s*\)",
    re.IGNORECASE,
)
_COMPARES_ROWS = re.compile(r"(?<!\bis )(?<!\bnot )\bdistinct\b|\bgroup\s+by\b|\bpartition\s+by\b", re.IGNORECASE)
_COUNTS = re.compile(r"\bcount\s*\(|\b(sum|total)\s*\((\s*(case|iif)\b|[^()]*([=<>]|\b(is|in|like)\b))", re.IGNORECASE)
_WINDOW = re.compile(r"datetime\s*\(\s*'now'\s*,\s*'-(\d+) (second|minute|hour|day)s?'\s*\)")
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": DAY}
_EVERYDAY = {"count", "sum", "total", "min", "max", "avg", "abs", "coalesce", "nullif", "case", "if", "exists"}
_EVERYDAY |= {"length", "lower", "upper", "trim", "date", "datetime", "julianday", "unixepoch"}
_EVERYDAY |= {"current_date", "current_timestamp"}
_PATTERNS = (exp.Like, exp.ILike, exp.Glob)


@dataclass(frozen=True)
class Traits:
    """A command hides all this, so it is given the benefit of every doubt."""

    access: Access
    command: bool = False
    strings: tuple[str, ...] = ()
    numbers: tuple[int, ...] = ()
    """The sizes of the numbers in its query and its assertion."""
    compares_rows: bool = True
    """It sets rows against each other, as a check for duplicates must."""
    watches_age: bool = True
    counts: bool = True
    pins: bool = False
    """It demands one exact value, other than none or true."""
    simple: bool = False
    """It uses only comparisons, arithmetic and everyday functions, so that we know what could trip it."""
    measures_text: bool = False
    lookups: frozenset[Place] = frozenset()
    """The columns that it sets equal to a literal."""

    @property
    def tables(self) -> frozenset[str]:
        return frozenset(table for table, _ in self.access.columns)

    def reads(self, table: str, column: str = "") -> bool:
        if self.command or self.access.audit:
            return True
        return (table, column) in self.access.columns if column else table in self.tables


def analyse(probes: Sequence[Probe], accesses: Sequence[Access], dialect: str) -> tuple[tuple[Traits, ...], Hints]:
    traits: list[Traits] = []
    literals: dict[Place, dict[Value, None]] = defaultdict(dict)
    joins: list[tuple[Place, Place]] = []
    grouped: set[Place] = set()
    texts = [probe.query for probe in probes if isinstance(probe, QueryProbe)]
    for probe, access in zip(probes, accesses, strict=True):
        if isinstance(probe, CommandProbe):
            traits.append(Traits(access, command=True))
            continue
        tree = _parse(probe.query, dialect)
        traits.append(_traits(probe, access, tree))
        joins.extend(_joins(tree, access))
        columns = (column for group in tree.find_all(exp.Group) for column in group.find_all(exp.Column))
        grouped.update(filter(None, (_place(column, access) for column in columns)))
        for place, value in _literals(tree, access):
            literals[place][value] = None
    hints = Hints(
        read=frozenset(place for access in accesses for place in access.columns),
        literals={place: tuple(values)[:_MOST_LITERALS] for place, values in literals.items()},
        grouped=frozenset(grouped),
        joins=tuple(dict.fromkeys(joins)),
        window=max((int(n) * _SECONDS[unit] for text in texts for n, unit in _WINDOW.findall(text.lower())), default=0),
        not_in=any(re.search(r"\bnot\s+in\s*\(\s*select\b", text, re.IGNORECASE) for text in texts),
    )
    return tuple(traits), hints


def _parse(query: str, dialect: str) -> exp.Expr:
    """A query that sqlglot cannot read gives no hints, and is still fuzzed."""
    with suppress(SqlglotError, RecursionError):
        return sqlglot.parse_one(query, read=dialect)
    return exp.Null()


def _traits(probe: QueryProbe, access: Access, tree: exp.Expr) -> Traits:
    code = " ".join(_STRING.sub("''", probe.query).split())
    strings = [text.replace("''", "'") for text in _STRING.findall(probe.query)]
    # A PRAGMA may name its table without quotes.
    strings += re.findall(r"\w+", code) if code.lower().startswith("pragma") else []
    values = [*map(as_number, _NUMBER.findall(code)), *(as_number(compare.value) for compare in probe.compare)]
    tables = [table.name.lower() for table in tree.find_all(exp.Table)]
    self_join = len(set(tables)) < len(tables) and any(
        isinstance(node.left, exp.Column) and isinstance(node.right, exp.Column) and node.left.name == node.right.name
        for node in tree.find_all(exp.EQ)
    )
    pinned = [compare.value for compare in probe.compare if compare.op is Op.EQ]
    pinned += [
        as_number(node.right.name) if node.right.is_number else node.right.name
        for selected in (tree.selects if isinstance(tree, exp.Select) else ())
        if isinstance(node := selected.unalias(), exp.EQ) and isinstance(node.right, exp.Literal)
    ]
    return Traits(
        access,
        strings=tuple(dict.fromkeys(strings)),
        numbers=tuple(int(abs(value)) for value in values if value is not None and abs(value) < 10**17),
        compares_rows=bool(_COMPARES_ROWS.search(code)) or self_join,
        watches_age=bool(_CLOCK.search(probe.query)),
        counts=bool(_COUNTS.search(code)),
        simple=not isinstance(tree, exp.Null | exp.Command) and all(map(_is_everyday, tree.find_all(exp.Func))),
        measures_text=tree.find(exp.Length) is not None,
        lookups=frozenset(
            place
            for node in tree.find_all(exp.EQ)
            if isinstance(node.left, exp.Column) and isinstance(node.right, exp.Literal)
            if (place := _place(node.left, access))
        ),
        pins=any(value not in (0, 1, None) for value in pinned),
    )


def _is_everyday(function: exp.Func) -> bool:
    name = function.name if isinstance(function, exp.Anonymous) else function.sql_name()
    return isinstance(function, exp.Connector) or name.lower() in _EVERYDAY or name.lower().startswith("pragma_")


def _place(column: exp.Column, access: Access) -> Place | None:
    """The column among those that the engine says are read, told apart by the tables of the nearest SELECT."""
    name = column.name.lower()
    candidates = sorted(place for place in access.columns if place[1].lower() == name or not place[1])
    named = [place for place in candidates if place[1]]
    select = column.parent_select
    while select is not None:
        for table in select.find_all(exp.Table):
            if table.parent_select is select and column.table.lower() in ("", table.alias_or_name.lower()):
                pool = candidates if name == "rowid" else named
                if own := [place for place in pool if place[0].lower().rpartition(".")[2] == table.name.lower()]:
                    return own[-1]
        select = select.parent_select
    return named[0] if len(named) == 1 else None


def _joins(tree: exp.Expr, access: Access) -> Iterator[tuple[Place, Place]]:
    pairs = [(node.left, node.right) for node in tree.find_all(exp.EQ)]
    for node in tree.find_all(exp.In):
        if (inner := node.args.get("query")) and (select := inner.find(exp.Select)) and select.selects:
            pairs.append((node.this, select.selects[0].unalias()))
    pairs += [
        (node.left.selects[0], node.right.selects[0])
        for node in tree.find_all(exp.Except)
        if isinstance(node.left, exp.Select) and isinstance(node.right, exp.Select)
    ]
    for left, right in pairs:
        if isinstance(left, exp.Column) and isinstance(right, exp.Column):
            one, other = _place(left, access), _place(right, access)
            if one and other and one != other:
                yield one, other
    for join in tree.find_all(exp.Join):
        for name in join.args.get("using") or ():
            sharing = sorted(place for place in access.columns if place[1].lower() == name.name.lower())
            yield from pairwise(sharing)


def _literals(tree: exp.Expr, access: Access) -> Iterator[tuple[Place, Value]]:
    """Each literal that a predicate sets against one column, and for a number its two neighbours."""
    for predicate in tree.find_all(exp.Predicate):
        if predicate.find(exp.Select):
            continue
        places = {place for column in predicate.find_all(exp.Column) if (place := _place(column, access))}
        operands = [operand for child in predicate.iter_expressions() for operand in _operands(child)]
        for place in places if len(places) == 1 else ():
            for operand in operands:
                if operand.is_string:
                    yield place, _matching(operand.name) if isinstance(predicate, _PATTERNS) else operand.name
                elif operand.is_number and (number := as_number(operand.sql())) is not None and abs(number) < 10**17:
                    yield from ((place, number + offset) for offset in (0, 1, -1))


def _operands(node: exp.Expr) -> Iterator[exp.Expr]:
    """Without parentheses and casts, and of `ANY (ARRAY[…])` each element."""
    if isinstance(node, exp.Paren | exp.Cast | exp.Any | exp.All | exp.Array):
        for child in node.iter_expressions():
            yield from _operands(child)
    else:
        yield node


def _matching(pattern: str) -> str:
    return re.sub(r"[%*]", "", pattern).replace("?", "x")
