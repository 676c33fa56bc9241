"""Makes one table's rows: plausible values, repaired until the CHECKs, unique keys and triggers accept them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from zlib import crc32

from sqlglot import exp

from gameable._seed import times
from gameable._seed.plan import ParentLink, SeedPlan
from gameable._seed.plausible import Slot, left_empty, plausible, state_at, states_of, thing_of, vector_of
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.relations import refs
from hypothesis_ddl.schema.expressions import looks_numeric
from hypothesis_ddl.schema.model import Constraint, ConstraintKind, Schema, Table, Trigger
from hypothesis_ddl.sql import Unreadable
from hypothesis_ddl.valid_rows.domains import Domain, ValueKind, near
from hypothesis_ddl.valid_rows.limits import RowLimits
from hypothesis_ddl.valid_rows.repair import repair
from hypothesis_ddl.valid_rows.values import Cell, Row, Unsure, spelled_number, truth

ParentKeys = Mapping[ParentLink, Sequence[tuple[Cell, ...]]]
"""For each link, the keys of its parent's rows."""
Judge = Callable[[Sequence[Row]], bool]
_TRIES = 24
_PATIENCE = 3
"""After this many rows in a row that could not be made, the table has all that it can hold."""


def insert_triggers(schema: Schema, table: Table) -> list[Trigger]:
    return [trigger for trigger in schema.triggers_on(table.name) if "INSERT" in trigger.events and trigger.enabled]


def _with_hidden_checks(schema: Schema, table: Table) -> Table:
    """The table with a CHECK for what its triggers and partitions refuse."""
    hidden = dialect_named(schema.dialect).hidden_checks(schema, table)
    checks = [Constraint(ConstraintKind.CHECK, (), expression=text) for text in hidden]
    return replace(table, constraints=(*table.constraints, *checks))


@dataclass(frozen=True, eq=False)
class UniqueKey:
    terms: tuple[exp.Expr, ...]
    where: exp.Expr

    @property
    def columns(self) -> list[str]:
        return [use.name for term in self.terms for use in term.find_all(exp.Column)]

    def value(self, limits: RowLimits, row: Row) -> tuple[Cell, ...] | None:
        """The row's key, folded so that rows which clash under any collation are equal. None if it cannot clash."""
        try:
            values = [limits.value(term, row) for term in self.terms]
            if None in values or not truth(limits.value(self.where, row)):
                return None
        except Unsure:
            values = [row[name] for name in self.columns]
        return tuple(value.lower().rstrip() if isinstance(value, str) else value for value in values)


def unique_keys(schema: Schema, limits: RowLimits) -> list[UniqueKey | None]:
    """The table's unique keys and indexes. None stands for one that only the database can evaluate."""
    table = limits.table
    keys = table.unique_keys
    found = [_key(limits, refs(table, key.columns), None) for key in keys]
    return found + [_key(limits, index.terms, index.where) for index in schema.indexes_on(table.name) if index.unique]


def _key(limits: RowLimits, terms: list[str] | tuple[str, ...], where: str | None) -> UniqueKey | None:
    try:
        *trees, condition = (limits.read(text) for text in (*terms, where or "1"))
        for tree in (*trees, condition):
            limits.evaluator.formula(tree)
    except (Unreadable, Unsure):
        return None
    return UniqueKey(tuple(trees), condition)


class RowMaker:
    def __init__(self, plan: SeedPlan, table: Table, random_seed: int) -> None:
        schema = plan.schema
        self.links = plan.links[table.name]
        implicit = dialect_named(schema.dialect).implicit_key
        if implicit and any(link.mirror and not table.column(link.columns[0]) for link in self.links):
            table = replace(table, columns=(implicit, *table.columns))
        self.table, self.random_seed = table, random_seed
        self.limits = RowLimits(schema, _with_hidden_checks(schema, table))
        self.domains = self.limits.domains
        self.domains.update({name: times.timed(domain) for name, domain in self.domains.items()})
        self.vectors = {
            name: vector
            for name, domain in self.domains.items()
            if (vector := vector_of(schema, table, domain, plan.sources))
        }
        self.fixed = {name for link in self.links for name in link.columns} | plan.referenced[table.name]
        """The columns that must equal another table's, so that their times cannot count from now."""
        keys, triggers = unique_keys(schema, self.limits), insert_triggers(schema, table)
        self.doubtful = bool(self.limits.unknown or triggers or None in keys)
        """Only the database can say whether it takes a row."""
        self._keys = [key for key in keys if key]
        self._unique = {key.columns[0] for key in self._keys if len(key.columns) == 1}
        self._ordinals = {key.columns[-1] for key in self._keys if len(key.columns) > 1} - self.fixed
        self._counters = {name for name in plan.counted[table.name] if name in self.domains}
        self._states = {name: found for name, domain in self.domains.items() if (found := states_of(domain))}
        bound = {name for key in self._keys for name in key.columns}
        bound |= {name for check in self.limits.checks for name in check.columns}
        self._daily = any((stamp := self.domains[name].stamp) and not stamp.has_time for name in bound)
        self._hints = _literals(*self.limits.unknown, *(trigger.sql for trigger in triggers))
        self._thing = thing_of(table.name)

    def make(self, count: int, parent_keys: ParentKeys, judge: Judge | None = None, attempt: int = 0) -> list[Row]:
        """As many of `count` rows as the constraints leave room for, the oldest first."""
        count = next((len(parent_keys[link]) for link in self.links if link.mirror), count)
        rows = self._make(count, parent_keys, judge, attempt)
        # The newest row must still be recent.
        again = self._make(len(rows), parent_keys, judge, attempt) if 0 < len(rows) < count else []
        return again if len(again) == len(rows) else rows

    def nullable(self, name: str) -> bool:
        return name in self.domains and self.domains[name].nullable

    def _make(self, count: int, parent_keys: ParentKeys, judge: Judge | None, first: int) -> list[Row]:
        rows: list[Row] = []
        taken: set[tuple[int, tuple[Cell, ...]]] = set()
        missed = 0
        for nth in range(count):
            missed += 1
            for row in self._tries(nth, count, parent_keys, first, (rows[-1] if rows else {}) if judge else None):
                values = {(at, value) for at, key in enumerate(self._keys) if (value := key.value(self.limits, row))}
                if taken.isdisjoint(values) and (judge is None or judge([*rows, row])):
                    rows.append(row)
                    taken |= values
                    missed = 0
                    break
            if missed == _PATIENCE:
                break
        return rows

    def _tries(self, nth: int, count: int, parent_keys: ParentKeys, first: int, accepted: Row | None) -> Iterator[Row]:
        """Candidates for the nth row. `accepted` is the last row that the database took; None where it is not asked."""
        for attempt in range(first, first + _TRIES):
            linked = self._linked(nth, attempt, parent_keys)
            if linked is None:
                continue
            row = self._values(nth, count, attempt) | linked
            keep = {*linked, *(self.fixed & self._unique if attempt < _TRIES // 2 else ())}
            repaired = repair(self.limits, row, keep=keep, nth=nth + attempt * count)
            if accepted is not None:
                # The evaluator gives up wherever it is unsure, and the database may still take the row.
                yield self._varied(repaired or row, linked, accepted, nth, attempt)
            elif repaired is not None:
                yield repaired

    def _values(self, nth: int, count: int, attempt: int) -> dict[str, Cell]:
        rank = count - 1 - nth
        age = times.age(rank, count, daily=self._daily) + (attempt * 60 if not self._daily else 0)
        row = {name: state_at(found, rank) for name, found in self._states.items() if name not in self._unique}
        state = next(iter(row.values()), None)
        for name, domain in self.domains.items():
            if attempt and domain.choices:
                row[name] = domain.choices[self._roll(len(domain.choices), name, nth, attempt)]
            elif name in row:
                continue
            elif name in self.vectors:
                row[name] = self._placeholder_vector(domain)
            elif name in self._counters and domain.admits(zero := domain.cast(0)):
                row[name] = zero
            elif left_empty(domain, state, oldest=nth == 0 and count > 1):
                row[name] = None
            elif domain.stamp and domain.admits(value := times.time_value(domain, age, rank, fixed=name in self.fixed)):
                row[name] = value
            else:
                steady = domain.column.serial or (name in self._unique and attempt < _TRIES // 2)
                number = nth + 1 + (0 if steady else attempt * count)
                unique = name in self._unique or (name in self._ordinals and domain.kind is ValueKind.INTEGER)
                row[name] = plausible(
                    Slot(self._thing, domain, number, unique, f"{self.random_seed}/{self.table.name}")
                )
        return row

    def _placeholder_vector(self, domain: Domain) -> Cell:
        """A value of the vector's type and size, for the CHECKs to see. The SQL gets the vector itself."""
        return (
            bytes(4 * self.vectors[domain.column.name].width)
            if domain.kind in (ValueKind.BLOB, ValueKind.VECTOR)
            else "[1]"
        )

    def _linked(self, nth: int, attempt: int, parent_keys: ParentKeys) -> dict[str, Cell] | None:
        """The values of the columns that point at parents, or None where a required parent is lacking.

        At the first try the nth row points at the nth parent, so that every parent has a child no older than it.
        """
        row: dict[str, Cell] = {}
        for at, link in enumerate(self.links):
            if link not in parent_keys or not set(link.columns) <= self.domains.keys():
                continue
            keys, own = parent_keys[link], link.parent == self.table.name
            free = [name for name in link.columns if name not in row and self.nullable(name)]
            if not row.keys().isdisjoint(link.columns):
                keys = [key for key in keys if all(row.get(n, v) == v for n, v in zip(link.columns, key, strict=True))]
            elif own and free:
                keys = keys[:nth]
            siblings = sum(other.parent == link.parent for other in self.links[:at])
            place = (nth + siblings) if not own or not self._unique.isdisjoint(link.columns) else max(nth - 1, 0) // 2
            if attempt and not link.mirror:
                place = self._roll(len(keys) or 1, at, nth, attempt)
            dropped = attempt >= _TRIES // 4 and free and self._roll(2, "null", at, nth, attempt)
            values = dict(zip(link.columns, keys[place % len(keys)], strict=True)) if keys and not dropped else {}
            if values and (link.declared or link.mirror or all(self.domains[n].admits(v) for n, v in values.items())):
                row |= {name: value for name, value in values.items() if value is not None}
            elif free and (link.declared or own):
                row |= dict.fromkeys(free)
            elif link.declared and not any(row.get(name, "") is None for name in link.columns):
                return None
        return row

    def _varied(self, row: Row, linked: Row, accepted: Row, nth: int, attempt: int) -> Row:
        """The row with other values, for a rule that only the database can evaluate.

        Successive attempts try what it took before, the values that the rule's text mentions, and at last NULL.
        """
        changed = dict(row)
        for name, domain in self.domains.items():
            hints = self._hints.get(name.lower())
            if attempt < 2 or not hints or name in linked or domain.column.serial:
                continue
            if attempt == 2 and name not in self._unique:
                changed[name] = accepted.get(name, row[name])
            elif domain.nullable and attempt > _TRIES - 3:
                changed[name] = None
            elif options := near(domain, [*hints, row[name]]):
                mentioned = [hint for hint in hints if hint in options] if attempt % 2 else []
                changed[name] = (mentioned or options)[self._roll(len(mentioned or options), name, nth, attempt)]
        return changed

    def _roll(self, sides: int, *what: object) -> int:
        """A number below `sides` that depends only on the random seed, the table and `what`."""
        return crc32(ascii((self.random_seed, self.table.name, what)).encode()) * 2654435761 % 2**32 * sides >> 32


def _literals(*texts: str) -> dict[str, list[Cell]]:
    """For each word of some SQL, the literals that stand in the same text."""
    found: dict[str, list[Cell]] = {}
    for text in texts:
        tokens = re.findall(r"'(?:[^']|'')*'|\"[^\"]*\"|\d+\.\d+|\w+", text)
        numbers = (spelled_number(token) for token in tokens if looks_numeric(token) and len(token) < 16)
        values = [*chain(numbers, (token[1:-1].replace("''", "'") for token in tokens if token[0] == "'")), 1]
        for token in dict.fromkeys(tokens):
            found.setdefault(token.strip('"').lower(), []).extend(values)
    return found
