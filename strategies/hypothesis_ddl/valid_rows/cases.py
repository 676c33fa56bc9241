"""Writes the INSERTs for a case: one valid row, or two, that are ordinary but for a few traits, with their parents."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import count

from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.schema.model import Constraint, ConstraintKind, Schema, Table
from hypothesis_ddl.valid_rows.domains import Domain, ValueKind, nth_value
from hypothesis_ddl.valid_rows.limits import RowLimits
from hypothesis_ddl.valid_rows.repair import repair
from hypothesis_ddl.valid_rows.values import Cell

_FIRST = 700
"""Ordinary values are counted from here, where real rows seldom have them."""
_DAYS = 7000
"""Ordinary times lie within so many days from 2000, where every kind of clock can hold them."""
_GUESSES = 150


@dataclass(frozen=True)
class Join:
    """Columns whose values a row shares with a row of another table."""

    table: str
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    is_declared: bool = field(default=False, compare=False)


class How(Enum):
    VALUE = auto()
    """The column has this value, in both rows if there are two."""
    SAME = auto()
    """There is a second row, with the same value in the column."""
    SECOND = auto()
    """There is a second row, and only that has this value."""
    OTHER_CASE = auto()
    PADDED = auto()
    LEFT_OUT = auto()
    """The INSERT does not name the column."""
    ORPHAN = auto()
    """The column points at no row."""
    PARTNER = auto()
    """A row of another table matches, by a join that is no key."""


_SECOND_ROW = (How.SAME, How.SECOND, How.OTHER_CASE, How.PADDED)


@dataclass(frozen=True)
class Trait:
    """One way in which a case's rows are not ordinary."""

    table: str
    column: str
    how: How = How.VALUE
    value: Cell = None
    join: Join | None = None
    is_unlikely: bool = field(default=False, compare=False)

    def words(self, subject: str) -> str:
        """The trait as the end of "one row of `subject` with"."""
        name = self.column if self.table == subject else f"{self.table}.{self.column}"
        parent = self.join.parent if self.join else ""
        shown = "NULL" if self.value is None else repr(self.value)
        return {
            How.VALUE: f"{name} {shown}" if len(shown) < 40 else f"{len(str(self.value)):,} characters in {name}",
            How.SAME: f"the same {name}",
            How.SECOND: f"{name} {shown} in the second",
            How.OTHER_CASE: f"the same {name} but for letter case",
            How.PADDED: f"the same {name} but for a space",
            How.LEFT_OUT: f"no value for {name}",
            How.ORPHAN: f"{name} pointing at no row of {parent}",
            How.PARTNER: f"{name} matching a row of {parent}",
        }[self.how]


@dataclass(frozen=True)
class Case:
    table: str
    traits: tuple[Trait, ...] = ()
    new_parents: bool = True
    """Its rows get parents of their own, and so collide with no other case's. Otherwise they use today's."""

    @property
    def is_pair(self) -> bool:
        return any(trait.how in _SECOND_ROW for trait in self.traits)

    @property
    def is_unlikely(self) -> bool:
        return any(trait.is_unlikely for trait in self.traits)

    @property
    def orphans(self) -> list[Join]:
        return [trait.join for trait in self.traits if trait.how is How.ORPHAN and trait.join]


@dataclass(frozen=True)
class Present:
    """What today's rows of one table are like. No value of theirs is kept."""

    is_empty: bool = True
    unused_from: Mapping[str, int] = field(default_factory=dict)
    """For each whole number in a key, a round number well above all that are taken or soon handed out."""
    forms: Mapping[str, str] = field(default_factory=dict)
    """For a text column whose values share a form, a template of it with a place for a number."""
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a text column that the application takes for an enum, its values."""


@dataclass(frozen=True)
class _Lookup:
    """A value that is given by a query."""

    sql: str


_Values = dict[str, Cell | _Lookup]


class CaseWriter:
    def __init__(self, schema: Schema, present: Mapping[str, Present], joins: Sequence[Join] = ()) -> None:
        """`joins` are links to a key that are not declared. An ordinary row follows them as it does a foreign key."""
        self._schema, self._present, self._joins = schema, present, joins
        self._dialect = dialect_named(schema.dialect)
        self._limits: dict[str, RowLimits] = {}
        self.bases: dict[str, Mapping[str, Cell]] = {}
        """For a table that refuses the ordinary row, the values with which it takes one."""
        self.followed: set[tuple[str, str]] = set()
        """The tables and columns of those links that get a parent although they may be NULL."""

    def limits(self, name: str) -> RowLimits:
        if name not in self._limits:
            table = self._table(name)
            hidden = [*self._dialect.hidden_checks(self._schema, table), *self._choices_as_checks(table)]
            checks = [Constraint(ConstraintKind.CHECK, (), expression=text) for text in hidden]
            self._limits[name] = RowLimits(self._schema, replace(table, constraints=(*table.constraints, *checks)))
        return self._limits[name]

    def _choices_as_checks(self, table: Table) -> Iterator[str]:
        choices = self._present.get(table.name, Present()).choices
        for column in table.columns:
            if column.is_text and (values := choices.get(column.name)):
                yield f"{column.ref} IN ({', '.join(map(self._dialect.literal, values))})"

    def links(self, name: str) -> list[Join]:
        """The table's foreign keys, and the undeclared links on its other columns."""
        links = []
        for key in self._table(name).foreign_keys:
            parent = self._schema.table(key.parent)
            columns = key.parent_columns or (parent.primary_key if parent else ())
            if parent and len(columns) == len(key.columns) and all(map(parent.column, columns)):
                links.append(Join(name, key.columns, key.parent, columns, is_declared=True))
        for join in self._joins:
            if join.table == name and not any(set(join.columns) & set(link.columns) for link in links):
                links.append(join)
        return links

    def keys(self, name: str) -> list[tuple[str, ...]]:
        keys = [key.columns for key in self._table(name).unique_keys]
        return keys + [index.columns for index in self._schema.indexes_on(name) if index.unique]

    def write(self, case: Case, first: int = 0) -> list[str]:
        """The INSERTs, parents first. They are numbered from `first`, and rows of different numbers do not collide."""
        return _Script(self, case, first).statements()

    def guesses(self, name: str, known: Sequence[Mapping[str, Cell]] = ()) -> Iterator[Mapping[str, Cell]]:
        """Values to try as a table's base, for rules that only the database can evaluate."""
        domains = self.limits(name).domains
        optional = [column for column, domain in domains.items() if domain.nullable]
        yield {}
        yield from known
        yield dict.fromkeys(optional)
        draw = random.Random(0)
        keyed = {column for key in self.keys(name) for column in key}
        for _ in range(_GUESSES):
            guess = dict(draw.choice(known)) if known else {}
            for column, domain in domains.items():
                if column in optional and draw.random() < 0.5:
                    guess.setdefault(column, None)
                elif column not in keyed and (domain.choices or domain.kind is ValueKind.BOOLEAN):
                    guess.setdefault(column, nth_value(domain, draw.randrange(1000)))
            yield guess

    def ordinary(self, name: str, nth: int) -> dict[str, Cell]:
        """The nth ordinary row. Each column has another value, so that a swap of two shows."""
        present = self._present.get(name, Present())
        keyed = {column for key in self.keys(name) for column in key}
        row: dict[str, Cell] = {}
        for position, (column, domain) in enumerate(self.limits(name).domains.items()):
            choices: list[Cell] = []
            if column in present.unused_from:
                choices.append(present.unused_from[column] + nth)
            if column in present.forms:
                choices.append(present.forms[column].format(_FIRST + nth + 5000 * position))
            if vector := domain.column.vector:
                choices.append(self._dialect.vector_value(vector, [1] * vector.width))
            choices += (nth_value(domain, each) for each in _ordinals(domain, nth, position, column in keyed))
            row[column] = next((value for value in choices if value is not None and domain.admits(value)), None)
        return row | dict(self.bases.get(name, {}))

    def is_empty(self, name: str) -> bool:
        return self._present.get(name, Present()).is_empty

    def _table(self, name: str) -> Table:
        table = self._schema.table(name)
        assert table is not None
        return table


def _ordinals(domain: Domain, nth: int, position: int, is_keyed: bool) -> tuple[int, ...]:
    if domain.kind is ValueKind.TIME:
        usual = (_FIRST + nth + 97 * position) % _DAYS
    elif domain.kind in (ValueKind.INTEGER, ValueKind.REAL):
        usual = _FIRST + nth + 1000 * (position % 20) if is_keyed else 1 + 7 * position + nth % 7
    else:
        usual = _FIRST + nth + 5000 * position
    return usual, _FIRST + nth + position, position, 0


class _Script:
    """The INSERTs of one case, as they are being written."""

    def __init__(self, writer: CaseWriter, case: Case, first: int) -> None:
        self._writer, self._case = writer, case
        self._numbers = count(first)
        self._inserts: list[str] = []
        self._first_rows: dict[str, _Values] = {}
        self._is_second = False

    def statements(self) -> list[str]:
        table = self._case.table
        self._add(table, {}, ())
        if self._case.is_pair:
            self._is_second = True
            self._add(table, {}, ())
        return self._inserts

    def _repeated(self, name: str) -> _Values:
        """The values that a table's second row takes from its first. The pair may be that of the rows' parents."""
        first, shared = self._first_rows.get(name, {}), _Values()
        for trait in self._case.traits:
            if trait.table == name and trait.how is How.SECOND:
                shared[trait.column] = trait.value
            elif trait.table == name and trait.how in _SECOND_ROW and trait.column in first:
                shared[trait.column] = _alike(first[trait.column], trait.how)
        return shared

    def _add(self, name: str, given: _Values, above: tuple[str, ...]) -> _Values:
        """Write one row after its parents, and return its values. `above` are the tables that wait for it."""
        limits, nth = self._writer.limits(name), next(self._numbers)
        own = [trait for trait in self._case.traits if trait.table == name and name not in above]
        wanted: _Values = {trait.column: trait.value for trait in own if trait.how is How.VALUE}
        repeated = self._repeated(name) if self._is_second and name not in above else {}
        wanted |= repeated | given
        ordinary = self._writer.ordinary(name, nth)

        links = [*self._writer.links(name), *(trait.join for trait in own if trait.how is How.PARTNER and trait.join)]
        for link in links:
            is_shared = repeated.keys() >= set(link.columns)
            if link in self._case.orphans and not above:
                wanted |= self._missing_key(link)
            elif not is_shared:
                wanted |= self._parent_key(link, wanted, ordinary, (*above, name))

        known = {column: value for column, value in wanted.items() if not isinstance(value, _Lookup)}
        row = ordinary | {column: value for column, value in known.items() if column in ordinary}
        values: _Values = {**(repair(limits, row, keep=wanted, nth=nth) or row), **wanted}
        left_out = {trait.column for trait in own if trait.how is How.LEFT_OUT}
        # We know no value of such a type, but its default is one.
        left_out |= {
            column
            for column, domain in limits.domains.items()
            if values[column] is None and column not in wanted and domain.column.default and not domain.nullable
        }
        self._inserts.append(_insert(limits, values, left_out))
        if name not in above:
            self._first_rows.setdefault(name, values)
        return values

    def _missing_key(self, link: Join) -> _Values:
        unwritten = self._writer.ordinary(link.parent, next(self._numbers))
        return {own: unwritten.get(theirs) for own, theirs in zip(link.columns, link.parent_columns, strict=True)}

    def _parent_key(self, link: Join, wanted: _Values, ordinary: Mapping[str, Cell], above: tuple[str, ...]) -> _Values:
        """The values for a link's columns: NULL, the key of one of today's rows, or that of a parent written now."""
        pairs = dict(zip(link.columns, link.parent_columns, strict=True))
        fixed = {pairs[column]: wanted[column] for column in pairs if column in wanted}
        free = [column for column in pairs if column not in wanted]
        if None in fixed.values() or any(ordinary.get(column) is None for column in free):
            return {}

        domains = self._writer.limits(link.table).domains
        is_cycle = link.parent in above
        is_optional = bool(free) and all(domains[column].nullable for column in free)
        if is_optional and not self._is_wanted(link, above):
            return dict.fromkeys(free)
        if is_cycle and not is_optional and link.parent == link.table:
            return {own: wanted.get(theirs, ordinary.get(theirs)) for own, theirs in pairs.items()}

        is_described = any(trait.table == link.parent != self._case.table for trait in self._case.traits)
        takes_todays = not (self._case.new_parents or is_described or self._writer.is_empty(link.parent))
        if takes_todays or (is_cycle and not is_optional):
            return {} if fixed else self._todays_key(link)
        parent = self._add(link.parent, fixed, above)
        return {own: parent.get(theirs) for own, theirs in pairs.items()}

    def _is_wanted(self, link: Join, above: tuple[str, ...]) -> bool:
        """Whether a link that may be NULL gets a parent. Going round a cycle once is enough."""
        if above.count(link.parent) > (len(above) == 1):
            return False
        checked = {column for check in self._writer.limits(link.table).table.checks for column in check.columns}
        traits = {trait.column for trait in self._case.traits if trait.table == link.table}
        return any(
            (link.table, column) in self._writer.followed or column in checked or column in traits
            for column in link.columns
        )

    def _todays_key(self, link: Join) -> _Values:
        limits = self._writer.limits(link.parent)
        refs = [column.ref for name in link.parent_columns if (column := limits.table.column(name))]
        known = " AND ".join(f"{ref} IS NOT NULL" for ref in refs if link.parent_columns != limits.table.primary_key)
        order = ", ".join(ref if self._is_second else f"{ref} DESC" for ref in refs)
        rows = f"FROM {limits.table.ref}{f' WHERE {known}' if known else ''} ORDER BY {order}"
        return {
            own: _Lookup(f"({limits.dialect.first_rows(f'SELECT {ref} {rows}', 1)})")
            for own, ref in zip(link.columns, refs, strict=True)
        }


def _alike(value: Cell | _Lookup, how: How) -> Cell | _Lookup:
    if how is How.SAME or not isinstance(value, str):
        return value
    return value.swapcase() if how is How.OTHER_CASE else f"{value} "


def _insert(limits: RowLimits, values: _Values, left_out: set[str]) -> str:
    columns, listed = [], []
    for name, domain in limits.domains.items():
        value = values[name]
        if name not in left_out:
            columns.append(domain.column)
            listed.append(value.sql if isinstance(value, _Lookup) else limits.dialect.literal(value))
    return f"{limits.dialect.insert_into(limits.table, columns)} VALUES ({', '.join(listed)});"
