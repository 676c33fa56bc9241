"""Proves that a clause of a probe can never raise the alarm, whatever the rows are.

Each operand that is no literal is taken for an unknown that may have any value. Comparisons tell only a few ranges of
values apart, so trying one value from each range tries them all. What is not understood may have any truth, so a
clause is never called dead wrongly.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise, product
from math import prod

from sqlglot import exp

from gameable._analysis.assertions import polarities
from gameable._analysis.lineage import Lineage
from gameable._analysis.sides import Side, is_null_test, number
from gameable._model.specs import QueryProbe
from gameable._probes.wording import wanted
from hypothesis_ddl.edits import SourceText
from hypothesis_ddl.profile.facts import Place

Value = float | None
Values = dict[Hashable, Value]
Formula = Callable[[Values], Value]
"""Gives an expression's value from those of the unknowns. A truth is 1, 0 or None, as in SQLite."""

_MOST_COMBINATIONS = 5000
_FIRST_WORD = 1e12
"""Words are only ever tested for equality, so each stands for a number of its own from here on."""
_COMPARISONS: dict[type[exp.Expr], Callable[[float, float], bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}


@dataclass(frozen=True)
class DeadClause:
    """A condition, or two together, that can never turn the probe red."""

    sentence: str
    """Such as "`amount = NULL` is never true"."""
    place: Place | None
    """The first column that it is about."""
    span: tuple[int, int] | None
    """Where it stands in the query. None for the probe's `compare`, and for a clause of a view."""


def dead_clauses(probe: QueryProbe, lineage: Lineage, *, thorough: bool = False) -> list[DeadClause]:
    """The dead clauses, in the order of the walk from the probe's `compare`.

    With `thorough`, a count is also known for one when a subquery hands it on. A test of such a count for 0 is a common
    and harmless precaution, so it is worth naming only in a probe that never goes red.
    """
    if not isinstance(lineage.tree, exp.Query):
        return []
    sides = {id(node): (node, side) for node, side in polarities(probe, lineage)}
    found: list[tuple[Sequence[exp.Expr], Side]] = []
    for parts, side in _candidates(list(sides.values())):
        if any(id(part) in map(id, known.walk()) for others, _ in found for known in others for part in parts):
            continue
        if _is_dead(lineage, parts, side, thorough):
            found.append((parts, side))
    # Such a test is a mistake whichever way it leans, and the walk does not tell which way every one does.
    for node in lineage.tree.find_all(exp.EQ, exp.NEQ):
        is_new = not any(node is each for parts, _ in found for part in parts for each in part.walk())
        if is_new and isinstance(node.right, exp.Null) and node.left.find(exp.Column):
            found.append(([node], Side.HIGH))
    text = SourceText(probe.query, lineage.dialect)
    return [*(_described(probe, lineage, text, parts, side) for parts, side in found), *_null_branches(text, lineage)]


def _null_branches(text: SourceText, lineage: Lineage) -> Iterator[DeadClause]:
    for case in lineage.tree.find_all(exp.Case):
        span = text.of(case.this) if any(isinstance(branch.this, exp.Null) for branch in case.args["ifs"]) else None
        if span:
            sentence = f"`CASE {span.text} WHEN NULL` never takes that branch, since NULL equals nothing"
            yield DeadClause(sentence, lineage.place(case.this), (span.start, span.end))


def _candidates(sides: Sequence[tuple[exp.Expr, Side]]) -> Iterator[tuple[Sequence[exp.Expr], Side]]:
    """Each test by itself, and then each two that must both raise the alarm."""
    one_sided: list[tuple[exp.Expr, Side]] = [(node, side) for node, side in sides if side in (Side.HIGH, Side.LOW)]
    for node, side in one_sided:
        # `1 = 0` is what a template leaves behind.
        if isinstance(node, exp.Predicate | exp.Not) and node.find(exp.Column, exp.Count):
            yield [node], side

    # The walk notes the conditions of a WHERE one by one, so the ANDs and ORs are found from below.
    chains: dict[int, tuple[list[exp.Expr], Side]] = {}
    for node, side in one_sided:
        link = exp.And if side is Side.HIGH else exp.Or
        top = node
        while isinstance(top.parent, link | exp.Paren):
            top = top.parent
        if not isinstance(node, link | exp.Paren) and node.find(exp.Column, exp.Count):
            chains.setdefault(id(top), ([], side))[0].append(node)
    for parts, shared_side in chains.values():
        for pair in combinations(parts, 2):
            yield pair, shared_side


def _is_dead(lineage: Lineage, parts: Sequence[exp.Expr], side: Side, thorough: bool) -> bool:
    """Whether no values make all the parts true, or for the side LOW, make all of them other than true."""
    model = _Model(lineage, thorough)
    formulas = [model.truth(part) for part in parts]
    ranges = model.ranges()
    if prod(map(len, ranges.values())) > _MOST_COMBINATIONS:
        return False
    for chosen in product(*ranges.values()):
        values = dict(zip(ranges, chosen, strict=True))
        if all(bool(formula(values)) == (side is Side.HIGH) for formula in formulas):
            return False
    return True


class _Model:
    """Turns conditions into formulas, and collects their unknowns and constants."""

    def __init__(self, lineage: Lineage, thorough: bool) -> None:
        self._lineage = lineage
        self._thorough = thorough
        self._constants = {0.0, 1.0}
        self._words: dict[str, float] = {}
        self._unknowns: dict[Hashable, exp.Expr] = {}

    def ranges(self) -> dict[Hashable, list[Value]]:
        """For each unknown: each constant, and enough values around them to put all unknowns in any order."""
        edges = sorted(self._constants)
        steps = len(self._unknowns) + 1
        numbers = list(edges)
        for low, high in pairwise([edges[0] - 1 - abs(edges[0]), *edges, 2 * edges[-1]]):
            numbers += [low + (high - low) * step / steps for step in range(1, steps)]
        return {key: self._possible(node, numbers) for key, node in self._unknowns.items()}

    def _possible(self, node: exp.Expr, numbers: list[float]) -> list[Value]:
        is_result = any(node is output for output in self._lineage.outputs)
        behind = self._lineage.resolve(node) if self._thorough or is_result else node
        if isinstance(behind, exp.Count):
            group = behind.parent_select.args.get("group") if behind.parent_select else None
            # A group has a row, or it would be no group. ROLLUP and its like add one that may have none.
            plain = group and group.expressions and not group.find(exp.Rollup, exp.Cube, exp.GroupingSets)
            counts_rows = not behind.find(exp.Column, exp.Null)
            least = 1 if plain and counts_rows else 0
            # Behind an outer join or in a subquery that gives no row, even a count is NULL.
            nulls = [] if behind is node or (is_result and behind.parent_select is self._lineage.tree) else [None]
            return [*(value for value in numbers if value >= least), *nulls]
        if isinstance(behind, exp.Abs | exp.Length):
            return [*(value for value in numbers if value >= 0), None]
        return [*numbers, None]

    def truth(self, node: exp.Expr) -> Formula:
        node = node.unnest() if isinstance(node, exp.Paren) else node
        formula = self._affirmed(node)
        return _negation(formula) if node.args.get("negate") else formula

    def _affirmed(self, node: exp.Expr) -> Formula:
        if isinstance(node, exp.Not):
            return _negation(self.truth(node.this))
        if isinstance(node, exp.And):
            return _negation(_any([_negation(self.truth(side)) for side in (node.left, node.right)]))
        if isinstance(node, exp.Or):
            return _any([self.truth(node.left), self.truth(node.right)])
        if is_null_test(node):
            tested = self._value(node.this)
            return lambda values: float(tested(values) is None)
        if isinstance(node, exp.In) and node.expressions:
            return _any([self._compared(exp.EQ, node.this, member) for member in node.expressions])
        if isinstance(node, exp.Between) and not node.args.get("symmetric"):
            below = self._compared(exp.LT, node.this, node.args["low"])
            return _negation(_any([below, self._compared(exp.GT, node.this, node.args["high"])]))
        if type(node) in _COMPARISONS and not isinstance(node.expression, exp.Any | exp.All):
            return self._compared(type(node), node.this, node.expression)
        return self._value(node)

    def _compared(self, kind: type[exp.Expr], left: exp.Expr, right: exp.Expr) -> Formula:
        one, other = (self._value(side, words=kind in (exp.EQ, exp.NEQ)) for side in (left, right))

        def formula(values: Values) -> Value:
            first, second = one(values), other(values)
            return None if first is None or second is None else float(_COMPARISONS[kind](first, second))

        return formula

    def _value(self, node: exp.Expr, *, words: bool = False) -> Formula:
        if isinstance(node, exp.Null):
            return lambda _: None
        constant = number(node)
        # '1' may equal '01', and a collation may ignore case and spaces.
        if words and node.is_string and node.name[:1].isalpha():
            constant = self._words.setdefault(node.name.casefold().strip(), _FIRST_WORD + len(self._words))
        if constant is not None:
            self._constants.add(constant)
            return lambda _: constant
        key = self._key(node)
        self._unknowns.setdefault(key, node)
        return lambda values: values[key]

    def _key(self, node: exp.Expr) -> Hashable:
        """Equal for two operands that always have the same value."""
        if node.find(exp.Rand, exp.Anonymous):
            # A function that we do not know may answer differently each time.
            return id(node)
        if isinstance(node, exp.Column) and len(definitions := self._lineage.definitions(node)) == 1:
            # A subquery may select one expression under two names.
            return node.table, definitions[0].unalias().sql()
        return node.sql()


def _negation(inner: Formula) -> Formula:
    def formula(values: Values) -> Value:
        truth = inner(values)
        return None if truth is None else float(not truth)

    return formula


def _any(alternatives: Sequence[Formula]) -> Formula:
    def formula(values: Values) -> Value:
        truths = [each(values) for each in alternatives]
        if any(truths):
            return 1.0
        return None if None in truths else 0.0

    return formula


def _described(
    probe: QueryProbe, lineage: Lineage, text: SourceText, parts: Sequence[exp.Expr], side: Side
) -> DeadClause:
    spans = [span for part in parts if (span := text.of(part))]
    quotes = [f"`{' '.join(span.text.split())}`" for span in spans]
    if len(spans) < len(parts):
        quotes = [f"`{part.sql(lineage.dialect, comments=False)}`" for part in parts]
    if parts[0].parent is None:
        sentence = f"its assertion `{wanted(probe)}` holds for every answer that the query can give"
    elif len(parts) == 1:
        sentence = f"{quotes[0]} is {'never' if side is Side.HIGH else 'always'} true"
    elif side is Side.HIGH:
        sentence = f"{quotes[0]} and {quotes[1]} are never both true"
    else:
        sentence = f"one of {quotes[0]} and {quotes[1]} is always true"
    places = (lineage.place(node) for node in lineage.walk(*parts) if isinstance(node, exp.Column))
    whole = (min(each.start for each in spans), max(each.end for each in spans)) if spans else None
    return DeadClause(sentence, next(filter(None, places), None), whole)
