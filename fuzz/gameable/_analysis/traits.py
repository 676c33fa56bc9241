"""The facts about a probe that the search needs, and the hints that they give to faults and rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError

from gameable._analysis.assertions import Assertions, assertions_of, comparisons
from gameable._analysis.layout import Layout, Terms
from gameable._analysis.lineage import Lineage
from gameable._analysis.reach import beyond_reach
from gameable._analysis.sides import Side, is_count
from gameable._analysis.times import age_limit, is_clock, is_rounded
from gameable._engines.base import Access
from gameable._model.specs import CommandProbe, Op, Probe, QueryProbe
from gameable._probes.compare import as_number
from hypothesis_ddl.profile.facts import Hints, Place, Value
from hypothesis_ddl.rules import Rule
from hypothesis_ddl.schema.model import Schema

_MOST_LITERALS = 8
_LARGEST_NUMBER = 10**17
_WILDCARDS = str.maketrans({"%": None, "*": None, "?": "x"})


@dataclass(frozen=True)
class Traits:
    """What one probe reads and asserts. The defaults are for a command, or a query that sqlglot cannot parse."""

    access: Access
    """What the engine says that it reads."""
    columns: frozenset[Place] = frozenset()
    """Those of the engine's columns on which its answer depends: not all that a `SELECT *` passes along."""
    command: bool = False
    rule: Rule | None = None
    """A rule claims itself and nothing more, so only what it reads is known."""
    asserts: Assertions | None = None
    strings: tuple[str, ...] = ()
    largest: int = 0
    """The size of the largest number in its query and its assertion."""
    literals: tuple[tuple[Place, Value], ...] = ()
    """Each literal that it sets against one column, and for a number its two neighbours."""
    lookups: frozenset[Place] = frozenset()
    """The columns that it sets equal to a literal."""
    picks: tuple[Terms, ...] = ()
    """The conditions such as `kind = 'refund'` that every row must meet to count at all."""
    joins: tuple[tuple[Place, Place], ...] = ()
    grouped: frozenset[Place] = frozenset()
    window: int = 0
    """How far back from now, in seconds, it draws an exact limit."""
    not_in: bool = False
    """It has a `NOT IN (SELECT …)`, which one NULL blinds."""
    compares_rows: bool = True
    """It sets rows against each other, as a check for duplicates must."""
    watches_age: bool = True
    """It reads the clock, or a greatest value."""
    counts: bool = True
    pins: bool = False
    """It demands one exact value, other than none or true."""
    beyond_reach: str = "a query that cannot be parsed"
    """The part of it that no fault of ours is sure to trip, if any. Then trials alone cannot show it VACUOUS."""

    @property
    def tables(self) -> frozenset[str]:
        return frozenset(table for table, _ in self.access.columns)

    def reads(self, table: str, column: str = "") -> bool:
        if self.command or self.access.audit:
            return True
        return (table, column) in self.columns if column else table in self.tables


def analyse(probe: Probe, access: Access, schema: Schema) -> Traits:
    """The traits of a probe, given what the engine says that it reads."""
    if isinstance(probe, CommandProbe):
        return Traits(access, command=True)
    if probe.rule:
        return Traits(access, _with_inputs(schema, access.columns), rule=probe.rule, counts=False)
    lineage = Lineage(probe.query, schema)
    strings, numbers = _constants(lineage)
    written = [*numbers, *(compare.value for compare in probe.compare)]
    sizes = [abs(as_number(each) or 0) for each in written]
    largest = int(max((size for size in sizes if size < _LARGEST_NUMBER), default=0))
    traits = Traits(access, _with_inputs(schema, access.columns), strings=strings, largest=largest)
    if isinstance(lineage.tree, exp.Pragma):
        pins = _pins(probe, lineage)
        return replace(traits, compares_rows=False, watches_age=False, counts=False, pins=pins, beyond_reach="")
    with suppress(RecursionError):
        return _from_tree(traits, probe, lineage, schema) if isinstance(lineage.tree, exp.Query) else traits
    return traits


def hints_of(probes: Sequence[Traits]) -> Hints:
    """What these probes together tell the profile, the faults and the rules."""
    literals: dict[Place, dict[Value, None]] = {}
    for place, value in (pair for probe in probes for pair in probe.literals):
        literals.setdefault(place, {})[value] = None
    asserts = [probe.asserts for probe in probes if probe.asserts]
    return Hints(
        read=frozenset(place for probe in probes for place in probe.columns),
        literals={place: tuple(values)[:_MOST_LITERALS] for place, values in literals.items()},
        joins=tuple(dict.fromkeys(join for probe in probes for join in probe.joins)),
        window=max((probe.window for probe in probes), default=0),
        not_in=any(probe.not_in for probe in probes),
        grouped=frozenset(place for probe in probes for place in probe.grouped),
        keys=frozenset(place for each in asserts for place in each.keys),
        watched={place: limit for each in asserts for place, limit in each.recent.items()},
        required=frozenset(place for each in asserts for place in each.present),
        counted=frozenset(table for each in asserts for table in each.volume),
        strings=frozenset(text for probe in probes for text in probe.strings),
    )


def _from_tree(traits: Traits, probe: QueryProbe, lineage: Lineage, schema: Schema) -> Traits:
    nodes = list(lineage.walk(*([] if probe.no_rows else lineage.outputs), lineage.tree, rows=True))
    predicates = [node for node in nodes if isinstance(node, exp.Predicate)]
    equalities = [node for node in nodes if isinstance(node, exp.EQ)]
    groups = [node for node in nodes if isinstance(node, exp.Group)]
    return replace(
        traits,
        columns=_with_inputs(schema, _used_columns(lineage, nodes, traits.access)),
        asserts=_through_formulas(schema, assertions_of(probe, lineage)),
        literals=tuple(pair for predicate in predicates for pair in _literals(lineage, predicate)),
        lookups=frozenset(_lookups(lineage, equalities)),
        picks=tuple(Layout(lineage, schema).picks),
        joins=tuple(_joins(lineage, nodes)),
        grouped=frozenset(lineage.places(*groups)),
        window=_window(lineage, [*predicates, *comparisons(probe, lineage)]),
        not_in=any(isinstance(node, exp.Not) and node.this.unnest().args.get("query") for node in nodes),
        compares_rows=any(_is_self_join(lineage, each) for each in equalities) or any(map(_groups_rows, nodes)),
        watches_age=any(is_clock(node) or isinstance(node, exp.Max) for node in nodes),
        counts=any(is_count(lineage, node) for node in nodes if isinstance(node, exp.Func)),
        pins=_pins(probe, lineage),
        beyond_reach=beyond_reach(probe, lineage, nodes),
    )


def _used_columns(lineage: Lineage, nodes: Sequence[exp.Expr], access: Access) -> frozenset[Place]:
    """What the engine says that it reads. A column that is only passed along counts as no more than its table."""
    used = {lineage.place(node) for node in nodes if isinstance(node, exp.Column)}
    unused = {lineage.place(column) for column in lineage.tree.find_all(exp.Column)} - used
    return frozenset((table, "") if (table, name) in unused else (table, name) for table, name in access.columns)


def _lookups(lineage: Lineage, equalities: Sequence[exp.EQ]) -> Iterator[Place]:
    for equality in equalities:
        for one, other in ((equality.left, equality.right), (equality.right, equality.left)):
            if isinstance(other, exp.Literal) and (place := lineage.place(one)):
                yield place


def _is_self_join(lineage: Lineage, equality: exp.EQ) -> bool:
    place = lineage.place(equality.left)
    return place is not None and place == lineage.place(equality.right)


def _window(lineage: Lineage, tests: Sequence[exp.Expr]) -> int:
    """The greatest age at which one of the tests draws an exact limit, or 0."""
    limits = [age_limit(lineage, test) or 0 for test in tests if not is_rounded(lineage, test)]
    return max([0, *limits])


def _with_inputs(schema: Schema, columns: frozenset[Place]) -> frozenset[Place]:
    """To read a generated column is to read those that it is computed from."""
    found = set(columns)
    for name, column in columns:
        if table := schema.table(name):
            found |= {(table.name, each) for each in table.inputs(column)}
    return frozenset(found)


def _through_formulas(schema: Schema, asserts: Assertions) -> Assertions:
    """To judge a generated column is to judge those that it is computed from."""
    inputs = dict.fromkeys(_with_inputs(schema, frozenset(asserts.columns)), Side.BOTH)
    return replace(asserts, columns=inputs | asserts.columns)


def _constants(lineage: Lineage) -> tuple[tuple[str, ...], list[str]]:
    """Its strings and numbers as written: the tree rewrites JSON paths and time formats."""
    tree = lineage.tree
    texts = [tree.text("expression")] if isinstance(tree, exp.Command) else lineage.texts
    tokens = []
    with suppress(SqlglotError):
        tokens = [token for text in texts for token in sqlglot.tokenize(text, read=lineage.dialect)]
    # A PRAGMA may name its table without quotes.
    strings = (token.text for token in tokens if token.token_type is TokenType.STRING or isinstance(tree, exp.Pragma))
    return tuple(dict.fromkeys(strings)), [token.text for token in tokens if token.token_type is TokenType.NUMBER]


def _pins(probe: QueryProbe, lineage: Lineage) -> bool:
    pinned = [compare.value for compare in probe.compare if compare.op is Op.EQ]
    # The query may make the comparison itself, as in `SELECT count(*) = 50`.
    for output in map(lineage.resolve, lineage.outputs):
        if isinstance(output, exp.EQ):
            literals = [operand for operand in output.iter_expressions() if isinstance(operand, exp.Literal)]
            pinned += [literal.name if literal.is_string else as_number(literal.name) for literal in literals]
    return any(value not in (0, 1, None) for value in pinned)


def _groups_rows(node: exp.Expr) -> bool:
    return isinstance(node, exp.Distinct | exp.Group) or bool(node.args.get("partition_by"))


def _joins(lineage: Lineage, nodes: Sequence[exp.Expr]) -> Iterator[tuple[Place, Place]]:
    """The pairs of columns that it matches with `=`, `IN (SELECT …)` or `EXCEPT`."""
    for node in nodes:
        if isinstance(node, exp.EQ | exp.Except | exp.In) and (right := node.args.get("query") or node.expression):
            one, other = (lineage.place(_first_column(side)) for side in (node.this, right))
            if one and other and one != other:
                yield one, other


def _first_column(node: exp.Expr) -> exp.Expr:
    return node.selects[0] if isinstance(node, exp.Select) and node.selects else node


def _literals(lineage: Lineage, predicate: exp.Expr) -> Iterator[tuple[Place, Value]]:
    inner = [node for node in lineage.walk(*predicate.iter_expressions()) if not isinstance(node, exp.Any | exp.All)]
    places = lineage.places(predicate)
    if len(places) != 1 or any(isinstance(node, exp.Query | exp.Count | exp.Predicate) for node in inner):
        return
    (place,) = places
    pattern = isinstance(predicate, exp.Like | exp.ILike | exp.Glob)
    operands = [operand for child in predicate.iter_expressions() for operand in _operands(lineage, child)]
    for operand in operands:
        if operand.is_string:
            yield place, operand.name.translate(_WILDCARDS) if pattern else operand.name
        elif operand.is_number and (number := as_number(operand.sql())) is not None and abs(number) < _LARGEST_NUMBER:
            yield from ((place, number + offset) for offset in (0, 1, -1))


def _operands(lineage: Lineage, node: exp.Expr) -> Iterator[exp.Expr]:
    """An operand without its casts, and of `ANY (ARRAY[…])` each element."""
    node = lineage.resolve(node)
    if isinstance(node, exp.Cast | exp.Any | exp.All | exp.Array):
        for child in node.iter_expressions():
            yield from _operands(lineage, child)
    else:
        yield node
