"""Changes a row until its CHECKs hold, by a short search that each failing condition steers."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from sqlglot import exp

from hypothesis_ddl.valid_rows import patterns
from hypothesis_ddl.valid_rows.domains import near, nth_value, with_member
from hypothesis_ddl.valid_rows.evaluate import MATCHES, constant, json_key
from hypothesis_ddl.valid_rows.limits import RowLimits
from hypothesis_ddl.valid_rows.values import Cell, Row, Unsure, truth

_EFFORT = 3000
"""How many conditions one repair may evaluate."""
_DEEPEST = 40
_UNLIKE = 17_000
"""An `nth` whose value has little in common with those of the first few."""


def repair(limits: RowLimits, row: Row, *, keep: Collection[str] = (), nth: int = 0) -> dict[str, Cell] | None:
    """The row itself where it is valid, else one like it with the same values in `keep`, else None."""
    found = _RowRepair(limits, keep, nth).mend(row, _DEEPEST + len(limits.checks))
    return None if found is None else dict(found)


class _RowRepair:
    def __init__(self, limits: RowLimits, keep: Collection[str], nth: int) -> None:
        self._limits, self._keep, self._nth = limits, keep, nth
        self._effort = _EFFORT
        self._seen: set[tuple[Cell, ...]] = set()

    def mend(self, row: Row, depth: int) -> Row | None:
        broken = self._limits.broken(row)
        if not broken:
            return row
        if not depth:
            return None
        self._seen.add(tuple(row.values()))
        # A way that breaks nothing else is taken at once. The others wait, the least harmful first.
        waiting = []
        for other in self._ways(broken[0].condition, True, row):
            if tuple(other.values()) not in self._seen and self._limits.holds(broken[0], other):
                self._effort -= len(self._limits.checks)
                left = self._limits.broken(other)
                if not set(left) <= set(broken):
                    waiting.append((len(left), other))
                elif found := self.mend(other, depth - 1):
                    return found
        others = (other for _, other in sorted(waiting, key=lambda pair: pair[0]) if self._effort > 0)
        return next((found for other in others if (found := self.mend(other, depth - 1))), None)

    def _ways(self, node: exp.Expr, wanted: bool, row: Row) -> Iterator[Row]:
        """Rows on which the condition is as wanted, or NULL; those with the least change first."""
        if self._effort <= 0:
            return
        if self._is(node, wanted, row):
            yield row
        elif isinstance(node, exp.Not):
            yield from self._ways(node.this, not wanted, row)
        elif isinstance(node, exp.And if wanted else exp.Or):
            for half in self._ways(node.this, wanted, row):
                yield from self._ways(node.expression, wanted, half)
        elif isinstance(node, exp.And | exp.Or):
            for part in sorted(node.flatten(), key=lambda part: self._distance(part, wanted, row)):
                yield from self._ways(part, wanted, row)
        else:
            names = [use.name for use in node.find_all(exp.Column, bfs=False) if use.name not in self._keep]
            yield from self._changes(node, wanted, row, list(dict.fromkeys(names)))

    def _changes(self, node: exp.Expr, wanted: bool, row: Row, names: Sequence[str]) -> Iterator[Row]:
        """Rows that meet a simple condition: by one new value, else by a NULL, else after resetting other columns."""
        domains = self._limits.domains
        yield from self._one_change(node, wanted, row, names)
        for name in names:
            if domains[name].nullable and self._is(node, wanted, other := {**row, name: None}, or_null=True):
                yield other
        if len(names) > 1:
            for nth in (1, 0, 2):
                plain = {name: value for name in names if domains[name].admits(value := nth_value(domains[name], nth))}
                yield from self._one_change(node, wanted, {**row, **plain}, names)
        nothing = {name: None for name in names if domains[name].nullable}
        if len(nothing) > 1:
            yield from self._one_change(node, wanted, {**row, **nothing}, names)

    def _one_change(self, node: exp.Expr, wanted: bool, row: Row, names: Sequence[str]) -> Iterator[Row]:
        # A choice says what a row is, such as its status, so the other columns give way first.
        for name in sorted(names, key=lambda name: bool(self._limits.domains[name].choices)):
            for value in self._candidates(node, name, row):
                if self._effort > 0 and self._is(node, wanted, other := {**row, name: value}):
                    yield other

    def _candidates(self, node: exp.Expr, name: str, row: Row) -> list[Cell]:
        domain, own = self._limits.domains[name], row[name]
        seen: list[Cell] = []
        for part in node.bfs():
            if isinstance(part, MATCHES):
                seen.append(patterns.example(self._limits.evaluator.regex(part), self._nth))
            elif isinstance(part, exp.Literal):
                seen.append(constant(part))
            elif isinstance(part, exp.Column | exp.Binary | exp.Func) and not isinstance(part, exp.Predicate):
                with suppress(Unsure):
                    seen.append(self._limits.value(part, row))
        numbers = [value for value in seen if isinstance(value, int | float)][:4]
        if isinstance(own, int | float):
            seen += [own + first - second for first in numbers for second in numbers]
            seen += [own - own % first for first in numbers if first]
        seen += [first + second for first in numbers for second in numbers]
        if keys := [key for part in node.bfs() if (key := json_key(part))]:
            members = [value for value in (*seen, "a", 1) if isinstance(value, str | int) and value != own]
            seen += [with_member(own, key, value) for key in keys for value in members]
        plain = [nth_value(domain, nth) for nth in (self._nth, 0, 1, 2, _UNLIKE + self._nth)]
        return near(domain, [value for value in (*seen, *domain.choices, *plain) if value is not None])

    def _distance(self, node: exp.Expr, wanted: bool, row: Row) -> tuple[int, int]:
        """How many choices, then how many conditions, would have to change."""
        parts = node.flatten() if isinstance(node, exp.And | exp.Or) else [node]
        wrong = [part for part in parts if not self._is(part, wanted, row)]
        uses = (use for part in wrong for use in part.find_all(exp.Column))
        return sum(bool(self._limits.domains[use.name].choices) for use in uses), len(wrong)

    def _is(self, node: exp.Expr, wanted: bool, row: Row, *, or_null: bool = False) -> bool:
        self._effort -= 1
        try:
            found = truth(self._limits.value(node, row))
        except Unsure:
            return False
        return found is wanted or (or_null and found is None)
