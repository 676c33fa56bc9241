"""Valid rows that may break a migration: plain ones with a few awkward values, or two that are alike."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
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
    """Writes INSERTs of such rows for one table. `empty` names the tables to which a parent row must be added first."""

    def __init__(self, schema: Schema, table: Table, empty: Collection[str]) -> None:
        self._schema, self.table, self._empty = schema, table, empty
        self._limits = RowLimits(schema, table)
        self._links = {name: key for key in table.foreign_keys if schema.table(key.parent) for name in key.columns}
        self._parents: dict[str, AwkwardRows] = {}
        self._keyed = {name for key in table.unique_keys for name in key.columns}
        self._keyed |= {name for index in schema.indexes_on(table.name) if index.unique for name in index.columns}
        key = table.key_column
        domain = self._limits.domains.get(key.name) if key and key.name not in self._links else None
        self._counter = domain.column.name if domain and domain.kind is ValueKind.INTEGER else ""

    def twists(self, literals: Sequence[str | float]) -> list[Twist]:
        """Every twist that the table allows, the simplest first. `literals` are values that the migration mentions."""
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

    def sql(self, twists: Sequence[Twist]) -> str:
        """The INSERTs, each after those for any parents that are missing."""
        script: list[str] = []
        self.extend(script, twists, apart=False)
        return "\n".join(script)

    def extend(self, script: list[str], twists: Sequence[Twist], *, apart: bool = True) -> None:
        """Append the INSERTs. With `apart` they get parents of their own, and so collide with no row of the script."""
        given = {twist.column: twist.value for twist in twists if not twist.twin}
        first = self._row(given, len(script))
        values = self._add(
            script, first, dict.fromkeys(given.keys() & self._links.keys()), None if apart else " DESC", ()
        )
        if twins := {twist.column: twist.twin for twist in twists if twist.twin}:
            shared = {
                name: str(first[name]).swapcase() if how == "case" else first[name] for name, how in twins.items()
            }
            parents = {name: values[name] for name in twins if name in self._links}
            self._add(script, self._row(shared, len(script)), parents, None if apart else "", ())

    def _row(self, given: dict[str, Cell], nth: int) -> dict[str, Cell]:
        row = {
            name: _plain(domain, nth, at, keyed=name in self._keyed)
            for at, (name, domain) in enumerate(self._limits.domains.items())
        } | given
        return repair(self._limits, row, keep=given, nth=nth) or row

    def _add(
        self,
        script: list[str],
        row: Mapping[str, Cell],
        linked: Mapping[str, str | None],
        order: str | None,
        above: Sequence[str],
    ) -> dict[str, str]:
        """Append the row's INSERT, and return SQL for each of its values.

        `linked` gives the foreign keys already chosen.
        """
        dialect, table = self._limits.dialect, self.table
        values = {name: dialect.literal(value) for name, value in row.items()}
        for key in dict.fromkeys(self._links.values()):
            if not linked.keys() >= set(key.columns):
                values |= zip(key.columns, self._parent(script, key, order, (*above, table.name)), strict=False)
        values |= {name: sql or "NULL" for name, sql in linked.items()}
        columns = {name: domain.column for name, domain in self._limits.domains.items()}
        if self._counter:
            values[self._counter] = f"(SELECT coalesce(max({columns[self._counter].ref}), 0) + 1 FROM {table.ref})"
        listed = ", ".join(values[name] for name in columns)
        script.append(f"{dialect.insert_into(table, list(columns.values()))} VALUES ({listed});")
        return values | (
            {self._counter: f"(SELECT max({columns[self._counter].ref}) FROM {table.ref})"} if self._counter else {}
        )

    def _parent(self, script: list[str], key: Constraint, order: str | None, above: Sequence[str]) -> list[str]:
        """SQL for a parent's key: of its first row in that order. Without an order or a row, one is added."""
        parent = self._schema.table(key.parent)
        assert parent
        columns = [column for name in key.parent_columns or parent.primary_key if (column := parent.column(name))]
        if (parent.name in self._empty or order is None) and parent.name not in above:
            if parent.name not in self._parents:
                self._parents[parent.name] = AwkwardRows(self._schema, parent, self._empty)
            rows = self._parents[parent.name]
            values = rows._add(script, rows._row({}, len(script)), {}, order, above)
            return [values.get(column.name, "NULL") for column in columns]
        terms = ", ".join(column.ref + (order or "") for column in columns)
        return [f"(SELECT {column.ref} FROM {parent.ref} ORDER BY {terms} LIMIT 1)" for column in columns]


def _plain(domain: Domain, nth: int, position: int, *, keyed: bool) -> Cell:
    """An ordinary value, another in each column so that a swap of two shows. A number outside any key stays small."""
    is_small = domain.kind in (ValueKind.INTEGER, ValueKind.REAL) and not keyed
    usual = 1 + 7 * position + nth % 7 if is_small else _FIRST + nth + 5000 * position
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
