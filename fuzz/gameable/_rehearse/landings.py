"""Finds the columns in which an old table's values may have landed, and reads what each old row has there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from sqlglot import exp

from gameable._rehearse.change import Change
from gameable._rehearse.conditions import constant_of
from gameable._rehearse.contents import Contents, comparable, spellings
from gameable._rehearse.copies import copies_in
from gameable._rehearse.flows import only_fills_gaps
from gameable._rehearse.pairs import Pair, key_among, pair_of
from gameable._rehearse.statements import read_tree
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.schema.model import Column, Storage, Table

Key = str
"""An old row's values in the columns by which it is known."""
Held = dict[Key, object]
"""What a column holds for each old row. Where its rows cannot be linked to those, all is under the empty key."""


@dataclass(frozen=True, eq=False)
class Landing:
    """A column to which the migration gave values."""

    table: Table
    column: Column
    link: Sequence[Column]
    """The columns that equal the old row's key. Empty where there are none."""
    is_own: bool
    """It is in the old row itself."""
    defaults: set[object]
    """What it holds for a row that no backfill reaches, if not NULL."""
    rows: Collection[Key] | None = None
    """The old rows that it is about, if not all."""
    was: Held = field(default_factory=dict)
    """For rows that had a value of their own there, that value. While it stays the same, they have got nothing."""
    pointer: Landing | None = None
    """Where the old row points at a row of this table, the column by which it does."""

    @property
    def name(self) -> str:
        return f"{self.table.name}.{self.column.name}"

    def is_about(self, key: Key) -> bool:
        return self.rows is None or key in self.rows

    def holds_a_default(self, contents: Contents) -> bool:
        cells = contents.each_row(self.table, [self.column]) if self.defaults else ()
        return any(comparable(value) in self.defaults for (value,) in cells)

    def read(self, contents: Contents) -> Held:
        cells = contents.each_row(self.table, [self.column, *self.link])
        if self.is_own and self.link:
            held: Held = {key_of(link): comparable(value) for value, *link in cells}
            return held | {key: None for key, value in self.was.items() if key in held and held[key] == value}
        found: dict[Key, list[object]] = {}
        for value, *link in cells:
            if value is not None:
                found.setdefault(key_of(link), []).append(comparable(value))
        for values in found.values():
            # Several rows that only took the default have got no more than one such row.
            if self.defaults.issuperset(values):
                del values[1:]
        held = {key: values[0] if len(values) == 1 else tuple(sorted(values, key=str)) for key, values in found.items()}
        if self.pointer is None:
            return held
        pointers = contents.each_row(self.pointer.table, [self.pointer.column, *self.pointer.link])
        return {key_of(link): held.get(key_of([target])) for target, *link in pointers}


def key_of(cells: Sequence[object]) -> Key:
    return "\0".join(map(str, cells))


class Landings:
    def __init__(self, change: Change, table: Table, before: Contents, after: Contents) -> None:
        self._change, self._table, self._before, self._after = change, table, before, after
        self._pair = pair_of(change, table)
        self.key = self._find_key()
        """The columns by which an old row is known. Empty where nothing tells the rows apart."""

    def __iter__(self) -> Iterator[Landing]:
        change = self._change
        for table in change.new_tables:
            yield from self._of(table, table.columns, {})
        for old in change.compared:
            pair = pair_of(change, old)
            if pair and (old.name in change.altered or old.name in change.intent.written):
                yield from self._of_old_table(pair)

    def _find_key(self) -> list[Column]:
        table = self._table
        kept = list(self._pair.columns if self._pair else table.columns)
        if key := key_among(table, kept, self._change.intent):
            return key
        for column in kept:
            is_distinct = len(set(self._before.values(table, column))) == self._before.count(table)
            if is_distinct and not (self._pair and self._has_changed(self._pair, column)):
                return [column]
        return []

    def _has_changed(self, pair: Pair, column: Column) -> bool:
        old = self._before.digests(pair.old, [], [column])
        return old != self._after.digests(pair.new, [], [pair.columns[column]])

    def _of_old_table(self, pair: Pair) -> Iterator[Landing]:
        if self._after.count(pair.new) > self._before.count(pair.old) and pair != self._pair:
            return self._of(pair.new, pair.new.columns, {})
        intent, name = self._change.intent, pair.old.name
        # Nothing says which columns a function writes.
        is_unseen = name in intent.unread or (name in self._change.written and name not in intent.written)
        written = [old for old in pair.columns if is_unseen or (name, old.name) in intent.computed]
        changed = {pair.columns[old]: old for old in written if self._has_changed(pair, old)}
        new = [column for column in pair.new.columns if column not in pair.columns.values()]
        return self._of(pair.new, [*new, *changed], changed)

    def _of(self, table: Table, columns: Sequence[Column], olds: Mapping[Column, Column]) -> Iterator[Landing]:
        """`olds` has the old column for each that is not new."""
        if table.storage is not Storage.ORDINARY or table.partition_of or is_bookkeeping(table.name) or not columns:
            return
        is_own = self._pair is not None and table == self._pair.new
        if self._pair and is_own:
            link, pointer = self._pair.twins(self.key), None
        else:
            link, pointer = self._pointed_at(table)
            link = link or self._link(table)
        rows = None
        if not is_own and self._has_taken_deleted_rows(table):
            rows = self._deleted
        for column in columns:
            if column.generated or column.serial or column in link:
                continue
            landing = Landing(table, column, link, is_own, self._defaults(table, column), rows, pointer=pointer)
            if is_own and link and column in olds:
                yield from self._divided(landing, olds[column])
            else:
                yield landing

    @cached_property
    def _deleted(self) -> set[Key]:
        """The rows that are gone from a table that is still there."""
        pair = self._pair
        if pair is None or not self.key or self._after.count(pair.new) >= self._before.count(pair.old):
            return set()
        old = set(map(key_of, self._before.each_row(pair.old, self.key)))
        return old.difference(map(key_of, self._after.each_row(pair.new, pair.twins(self.key))))

    def _has_taken_deleted_rows(self, table: Table) -> bool:
        """Whether some old column shows that the table got each deleted row, and none of those that stay."""
        if not self._deleted:
            return False
        held = [
            Counter(map(comparable, self._after.values(table, column))) for column in table.columns if not column.serial
        ]
        for column in self._table.columns:
            gone: Counter[object] = Counter()
            staying: set[object] = set()
            for value, *key in self._before.each_row(self._table, [column, *self.key]):
                if key_of(key) in self._deleted:
                    gone[comparable(value)] += 1
                else:
                    staying.add(comparable(value))
            if None not in gone and any(gone <= values and staying.isdisjoint(values) for values in held):
                return True
        return False

    def _divided(self, landing: Landing, old: Column) -> Iterator[Landing]:
        """An old column's commonest value is as good as a default. The rows with another are judged apart."""
        rows = self._before.each_row(self._table, [old, *self.key])
        was = {key_of(key): comparable(value) for value, *key in rows}
        ((usual, times),) = Counter(was.values()).most_common(1)
        own = {key: value for key, value in was.items() if value is not None and (value != usual or times == 1)}
        yield replace(landing, defaults={usual} - {None}, rows=was.keys() - own.keys())
        yield replace(landing, defaults=set(), rows=own.keys(), was=own)

    def _pointed_at(self, table: Table) -> tuple[list[Column], Landing | None]:
        """The key of another table at which the old one points, and the column by which it does."""
        pair = self._pair
        if pair is None or not self.key:
            return [], None
        for key in pair.new.foreign_keys:
            theirs = key.parent_columns or table.primary_key
            if key.parent == table.name and len(theirs) == 1:
                column, target = pair.new.column(key.columns[0]), table.column(theirs[0])
                if column and target:
                    return [target], Landing(pair.new, column, pair.twins(self.key), True, set())
        return [], None

    def _link(self, table: Table) -> list[Column]:
        """The columns of another table that hold keys of the old one."""
        own = self._pair and (self._pair.new.name, tuple(each.name for each in self._pair.twins(self.key)))
        for key in table.foreign_keys:
            if own and (key.parent, key.parent_columns or own[1]) == own:
                return [column for name in key.columns if (column := table.column(name))]
        if len(self.key) != 1:
            return []
        keys = set(map(str, self._before.values(self._table, self.key[0])))
        pointing = {name for key in table.foreign_keys for name in key.columns}
        held = {}
        for column in table.columns:
            # The numbers that a table hands out equal the old keys only by chance.
            if column.family is self.key[0].family and not column.serial and column.name not in pointing:
                held[column] = set(map(str, self._after.values(table, column)))
        # So does a column of one value.
        links = [column for column, values in held.items() if len(values) > 1 and values <= keys]
        links = [column for column in links if not self._has_another_source(table, column)]
        return sorted(links, key=lambda column: len(held[column]))[-1:]

    def _has_another_source(self, table: Table, column: Column) -> bool:
        """Whether values that look like old keys may as well be those of another old column, or new rows' numbers."""
        values = Counter(map(str, self._after.values(table, column)))
        keys = self.key[0]
        for other in self._table.columns:
            if other.family is not keys.family:
                continue
            rows = [(str(value), str(key)) for value, key in self._before.each_row(self._table, [other, keys])]
            # A column that repeats the key leads to the same rows.
            differs = any(value != key for value, key in rows if value in values)
            if differs and values <= Counter(value for value, _ in rows):
                return True
        for new in self._change.new_tables:
            numbers = [each for each in new.columns if each.serial and new != table]
            if any(values.keys() == set(map(str, self._after.values(new, each))) for each in numbers):
                return True
        return False

    def _defaults(self, table: Table, column: Column) -> set[object]:
        """Each default that the column has had, and each constant that a statement gives to all rows that lack one."""
        change = self._change
        own = (fact for fact in change.lineage.defaults if change.lineage.final_name(fact.table) == table.name)
        texts = {fact.definition for fact in own if change.final_column(fact.columns[0]) == column.name}
        values = [read_tree(text, change.after.dialect) for text in texts]
        constants = [constant_of(value) if value else None for value in values]
        found: set[object] = set()
        # A default such as the time can only be known by the rows that share it.
        if None in constants:
            found.update(comparable(cell) for cell, _ in Counter(self._after.values(table, column)).most_common(1))
        for copy in (copy for statement in change.statements for copy in copies_in(statement)):
            for item in copy.items:
                is_for_all = not copy.query.args.get("where") or only_fills_gaps(copy, item)
                if is_for_all and change.final_column(item.target).lower() == column.name.lower():
                    fallback = item.value.expressions[-1:] if isinstance(item.value, exp.Coalesce) else []
                    constants += map(constant_of, fallback or [item.value])
        return found.union(*(spellings(each) for each in constants if each is not None))
