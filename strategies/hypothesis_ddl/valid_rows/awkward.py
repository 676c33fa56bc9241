"""Valid rows that a migration may stumble over: plain ones with a few awkward values, or two that are alike."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from hypothesis_ddl.schema.model import Constraint, Schema, Table
from hypothesis_ddl.valid_rows.domains import Domain, ValueKind, near, nth_value
from hypothesis_ddl.valid_rows.limits import RowLimits
from hypothesis_ddl.valid_rows.repair import repair
from hypothesis_ddl.valid_rows.values import Cell

_FIRST = 700
"""Plain values are counted from here, where real rows seldom have them."""
_NUMBERS = (0, -1, 0.5, 0.125, 40_000, 2**31, 2**53 + 1)
_TEXTS = ("", "007", "two words", " padded ", "O'Brien é")
_LONG = 300
_MOST_LITERALS = 6


@dataclass(frozen=True)
class Twist:
    """A column's awkward value; or, with `twin`, a second row that repeats its value."""

    column: str
    value: Cell = None
    twin: str = ""
    """`same`, or `case` for the value in the other letter case."""

    @property
    def words(self) -> str:
        if self.twin:
            return f"the same {self.column}" + (" but for letter case" if self.twin == "case" else "")
        text = "NULL" if self.value is None else repr(self.value)
        return f"{self.column} {text}" if len(text) < 40 else f"a {self.column} of {len(str(self.value))} characters"


class AwkwardRows:
    """For one table. `empty` names the tables in which a parent row must be added first."""

    def __init__(self, schema: Schema, table: Table, empty: Collection[str]) -> None:
        self._schema, self.table, self._empty = schema, table, empty
        self._limits = RowLimits(schema, table)
        self._links = {name: key for key in table.foreign_keys if schema.table(key.parent) for name in key.columns}
        key = table.key_column
        is_counted = (
            key
            and key.name not in self._links
            and not key.generated
            and self._limits.domains[key.name].kind is ValueKind.INTEGER
        )
        self._keyed = {name for key in table.unique_keys for name in key.columns}
        self._keyed |= {name for index in schema.indexes_on(table.name) if index.unique for name in index.columns}
        self._counter = key.name if key and is_counted else ""

    def twists(self, literals: Sequence[str | float]) -> list[Twist]:
        """The simplest first. `literals` are values that the migration mentions."""
        keys = {key.columns for key in self.table.unique_keys}
        keys |= {
            index.columns for index in self._schema.indexes_on(self.table.name) if index.unique and not index.where
        }
        domains = {name: domain for name, domain in self._limits.domains.items() if name != self._counter}
        nulls = [
            Twist(name) for name, domain in domains.items() if domain.nullable and name not in self.table.primary_key
        ]
        twins = [Twist(name, twin="same") for name in domains if (name,) not in keys]
        own = {name: domain for name, domain in domains.items() if name not in self._links}
        twins += [
            Twist(name, twin="case")
            for name, domain in own.items()
            if domain.kind is ValueKind.TEXT and not domain.choices
        ]
        values = [
            Twist(name, value) for name, domain in own.items() for value in dict.fromkeys(_awkward(domain, literals))
        ]
        return [*nulls, *twins, *values]

    def sql(self, twists: Sequence[Twist], nth: int = 0) -> str:
        """The INSERTs, after those for any parents. Different `nth` give rows that do not collide."""
        given = {twist.column: twist.value for twist in twists if not twist.twin}
        rows = [self._row(given, 2 * nth)]
        if twins := {twist.column: twist.twin for twist in twists if twist.twin}:
            shared = {
                name: str(rows[0][name]).swapcase() if how == "case" else rows[0][name] for name, how in twins.items()
            }
            rows.append(self._row(shared, 2 * nth + 1))
        parents = [sql for key in dict.fromkeys(self._links.values()) for sql in self._parent(key, given, twins, nth)]
        inserts = (
            self._insert(row, given, {name: 2 * nth + at * (name not in twins) for name in self._links})
            for at, row in enumerate(rows)
        )
        return "\n".join(dict.fromkeys(parents)) + "\n" * bool(parents) + "\n".join(inserts)

    def _row(self, given: dict[str, Cell], nth: int) -> dict[str, Cell]:
        row = {
            name: _plain(domain, nth, at, keyed=name in self._keyed)
            for at, (name, domain) in enumerate(self._limits.domains.items())
        } | given
        return repair(self._limits, row, keep=given, nth=nth) or row

    def _parent(self, key: Constraint, given: Collection[str], twins: Collection[str], nth: int) -> Iterator[str]:
        parent = self._schema.table(key.parent)
        is_optional = all(self._limits.domains[name].nullable for name in key.columns)
        if (
            parent
            and parent is not self.table
            and parent.name in self._empty
            and not (is_optional and set(given) & set(key.columns))
        ):
            rows = AwkwardRows(self._schema, parent, set(self._empty) - {self.table.name, parent.name})
            yield from rows.sql((), 1000 + 2 * nth).split("\n")
            if twins and set(twins).isdisjoint(key.columns):
                yield from rows.sql((), 1001 + 2 * nth).split("\n")

    def _insert(self, row: dict[str, Cell], given: Collection[str], parents: dict[str, int]) -> str:
        dialect, table = self._limits.dialect, self.table
        values = {}
        for name, domain in self._limits.domains.items():
            if name == self._counter:
                values[domain.column] = f"(SELECT coalesce(max({domain.column.ref}), 0) + 1 FROM {table.ref})"
            elif name in self._links and name not in given:
                values[domain.column] = self._parent_key(name, parents[name] % 2)
            else:
                values[domain.column] = dialect.literal(row[name])
        return f"{dialect.insert_into(table, list(values))} VALUES ({', '.join(values.values())});"

    def _parent_key(self, name: str, second: int) -> str:
        """The last parent row, or for a second row the first."""
        key = self._links[name]
        parent = self._schema.table(key.parent)
        assert parent
        refs = [column.ref for each in key.parent_columns or parent.primary_key if (column := parent.column(each))]
        if len(refs) != len(key.columns):
            return "NULL"
        order = ", ".join(ref + ("" if second else " DESC") for ref in refs)
        return f"(SELECT {refs[key.columns.index(name)]} FROM {parent.ref} ORDER BY {order} LIMIT 1)"


def _plain(domain: Domain, nth: int, position: int, *, keyed: bool) -> Cell:
    """Each column gets another value, so that two which are swapped show. A number that may repeat stays small."""
    is_small = domain.kind in (ValueKind.INTEGER, ValueKind.REAL) and not keyed
    usual = 1 + 2 * position + nth % 2 if is_small else _FIRST + nth + 5000 * position
    values = (nth_value(domain, each) for each in (usual, _FIRST + nth + position, position, 0))
    return next((value for value in values if value is not None and domain.admits(value)), None)


def _awkward(domain: Domain, literals: Sequence[str | float]) -> Iterator[Cell]:
    values: Sequence[Cell] = ()
    if domain.choices:
        values = domain.choices
    elif domain.kind in (ValueKind.INTEGER, ValueKind.REAL):
        numbers = [each for each in dict.fromkeys(literals) if isinstance(each, float) and math.isfinite(each)]
        usable = (each for each in _NUMBERS if domain.kind is ValueKind.REAL or isinstance(each, int))
        values = [*usable, *near(domain, [domain.cast(each) for each in numbers[:_MOST_LITERALS]])]
    elif domain.kind is ValueKind.TEXT:
        texts = [each for each in dict.fromkeys(literals) if isinstance(each, str) and each.isprintable()]
        values = [*_TEXTS, *texts[:_MOST_LITERALS], "x" * int(min(domain.longest, _LONG))]
    return (value for value in values if value is not None and domain.admits(value))
