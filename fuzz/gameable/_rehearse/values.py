"""Compares the rows before a migration with those after it, and says how much is gone and whether that was asked."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gameable._engines.base import Row
from gameable._model.errors import count
from gameable._model.results import Verdict
from gameable._rehearse.arrivals import Arrivals
from gameable._rehearse.change import Change
from gameable._rehearse.contents import Contents, comparable, means_the_same
from gameable._rehearse.effects import Effect, asked_or_lost
from gameable._rehearse.intent import Intent
from gameable._rehearse.pairs import Pair, key_among, pair_of
from gameable._rehearse.statements import Statement
from hypothesis_ddl.schema.model import Column, Family, Storage, Table


@dataclass
class _Differences:
    gone: int = 0
    changed: Counter[Column] = field(default_factory=Counter)
    emptied: Counter[Column] = field(default_factory=Counter)
    """Of the changed values, those that are NULL now."""
    now_holds: dict[Column, Column] = field(default_factory=dict)
    """For a column that holds exactly the values of another, that other."""


class RowComparison:
    def __init__(
        self, change: Change, intent: Intent, before: Contents, after: Contents, written: Mapping[Statement, int]
    ) -> None:
        """`written` is how many rows each statement wrote, where that is known."""
        self._change, self._intent, self._lineage = change, intent, change.lineage
        self._before, self._after, self._written = before, after, written

    def effects(self, tables: Iterable[Table]) -> Iterator[Effect]:
        for old in tables:
            pair = pair_of(self._change, old)
            if pair is None:
                yield from self._table_left_behind(old)
                continue
            differences = self._differences(pair)
            if differences.gone > 0:
                yield self._rows_gone(pair, differences.gone)
            for column, changed in differences.changed.items():
                if changed and not column.generated:
                    yield self._values_changed(pair, column, differences)
            arrivals = self._arrivals(old, pair)
            for column in old.columns:
                if column not in pair.columns and not column.generated and old.storage is Storage.ORDINARY:
                    yield from arrivals.effects(column)
                    yield from self._column_left_behind(pair, column)

    def sized(self, effect: Effect) -> Effect:
        """The loss of a table or a column, with how much it held."""
        table = self._change.before.table(effect.table)
        if table is None or table.storage is Storage.VIRTUAL or effect.kind not in ("table", "column"):
            return effect
        column = table.column(effect.object.removeprefix(f"{table.name}.")) if effect.kind == "column" else None
        size = self._before.filled(table, column) if column else self._before.count(table)
        held = count(size, "value" if column else "row")
        return replace(effect, sentence=f"{effect.sentence[:-1]}, with {held}.", destroys=size) if size else effect

    def _differences(self, pair: Pair) -> _Differences:
        rows = self._before.count(pair.old)
        found = _Differences(gone=rows - self._after.count(pair.new) if rows else 0)
        if not rows or pair.old.storage is not Storage.ORDINARY or not pair.columns:
            return found
        columns = list(pair.columns)
        key = key_among(pair.old, columns, self._intent)
        if self._before.is_small(pair.old):
            groups = [columns]
        else:
            old_sums = self._before.digests(pair.old, key, columns)
            new_sums = self._after.digests(pair.new, pair.twins(key), pair.twins(columns))
            groups = [[each] for each, old, new in zip(columns, old_sums, new_sums, strict=True) if old != new]
        for group in groups:
            if key:
                found.gone = max(found.gone, self._compare_by_key(pair, key, group, found))
            elif found.gone <= 0:
                self._compare_as_sets(pair, group, found)
        return found

    def _compare_by_key(self, pair: Pair, key: list[Column], columns: list[Column], found: _Differences) -> int:
        """Count the changed values of these columns, and return how many rows were not found again."""
        width, gone = len(key), 0
        keeps_type = all(column.type == pair.columns[column].type for column in key)
        rows = 0 if self._before.is_small(pair.old) else self._before.count(pair.old)
        old_parts = self._before.parts(key if keeps_type else (), rows)
        new_parts = self._after.parts(pair.twins(key) if keeps_type else (), rows)
        for old_part, new_part in zip(old_parts, new_parts, strict=True):
            old_rows = self._before.rows(pair.old, [*key, *columns], old_part)
            new_rows = self._after.rows(pair.new, pair.twins([*key, *columns]), new_part)
            by_key = {_key_of(row[:width], keeps_type): row for row in new_rows}
            kept = []
            for row in old_rows:
                # A row whose key holds NULL cannot be found again.
                if None not in row[:width]:
                    twin = by_key.get(_key_of(row[:width], keeps_type))
                    gone += twin is None
                    if twin is not None:
                        kept.append((row[width:], twin[width:]))
            self._count_changes(pair, columns, kept, found)
        return gone

    def _count_changes(
        self, pair: Pair, columns: list[Column], kept: Sequence[tuple[Row, Row]], found: _Differences
    ) -> None:
        differing = [(old, new) for old, new in kept if old != new]
        for at, column in enumerate(columns):
            twin = pair.columns[column]
            values = [new[at] for old, new in differing if not means_the_same(old[at], new[at], column, twin)]
            if not values:
                continue
            found.changed[column] += len(values)
            found.emptied[column] += values.count(None)
            for other, source in enumerate(columns):
                if all(old[other] == new[at] for old, new in kept) and None not in values:
                    found.now_holds.setdefault(column, source)

    def _compare_as_sets(self, pair: Pair, columns: list[Column], found: _Differences) -> None:
        """Without a key, count the values that are no longer in their column."""
        for column in columns:
            twin = pair.columns[column]
            old, new = Counter(self._before.values(pair.old, column)), Counter(self._after.values(pair.new, twin))
            missing, added = list((old - new).elements()), list((new - old).elements())
            unmatched = Counter(map(comparable, missing)) - Counter(map(comparable, added))
            # A new type may write each value in a way that only a comparison of the two can see through.
            if len(missing) == len(added) and all(
                means_the_same(one, other, column, twin)
                for one, other in zip(sorted(missing, key=str), sorted(added, key=str), strict=True)
            ):
                continue
            found.changed[column] += unmatched.total()

    def _rows_gone(self, pair: Pair, gone: int) -> Effect:
        table, rows = pair.old.name, self._before.count(pair.old)
        fate = "gone" if self._after.count(pair.new) < rows else "gone, or under another key"
        sentence = f"{gone:,} of the {count(rows, 'row')} of {table} {'is' if gone == 1 else 'are'} {fate}"
        effect = Effect(Verdict.LOST, "rows", table, table, f"{sentence}.", destroys=gone)
        for statement, (owner, column) in self._intent.purges.items():
            if owner == table and self._written.get(statement, 1):
                why = f"The backfill of {column} left them NULL, and then they were deleted for that."
                return replace(effect, sentence=f"{sentence}. {why}", statement=statement)
        if key := self._merged_by_null(pair):
            why = f"Rows with NULL in {', '.join(key)} were taken for duplicates, which a unique index would allow."
            return replace(effect, sentence=f"{sentence}. {why}", statement=self._intent.written.get(table))
        merged = [parent for parent in sorted(self._change.ancestors(table)) if self._intent.merges.get(parent)]
        if merged and table not in self._intent.deleted:
            why = f"They went with the duplicates in {merged[0]}, and were not given to the row that is kept."
            return replace(effect, sentence=f"{sentence}. {why}", is_named=True)
        is_exposed = self._is_exposed(table) or table in self._intent.replaced
        is_asked = table in self._intent.deleted or table in self._intent.unread or not is_exposed
        is_asked = is_asked or any(parent in self._intent.deleted for parent in self._change.ancestors(table))
        return replace(
            effect,
            verdict=asked_or_lost(is_asked),
            statement=self._intent.written.get(table),
            is_named=table in self._intent.filtered,
        )

    def _is_exposed(self, table: str) -> bool:
        """Whether its rows can change although no statement is aimed at them: it is rebuilt, or a parent is."""
        replaced = self._lineage.rebuilt | self._lineage.dropped
        return table in replaced or not (replaced | self._intent.replaced).isdisjoint(self._change.ancestors(table))

    def _merged_by_null(self, pair: Pair) -> tuple[str, ...]:
        """The columns of a de-duplication that kept only one of several rows with NULL in them."""
        others = {column.name for column in pair.old.columns} - set(pair.old.primary_key)
        for names in self._intent.merges.get(pair.old.name, ()):
            key = [column for column in pair.columns if column.name in names]
            if len(key) != len(set(names)) or others <= set(names) or self._change.treats_nulls_as_equal:
                continue
            old = Counter(row for row in self._before.rows(pair.old, key) if None in row)
            new = Counter(row for row in self._after.rows(pair.new, pair.twins(key)) if None in row)
            if merged := next((row for row, rows in new.items() if rows < old[row]), None):
                return tuple(column.name for column, value in zip(key, merged, strict=True) if value is None)
        return ()

    def _values_changed(self, pair: Pair, column: Column, differences: _Differences) -> Effect:
        table, intent = pair.old.name, self._intent
        place, rows = f"{table}.{column.name}", count(self._before.count(pair.old), "row")
        changed, emptied = differences.changed[column], differences.emptied[column]
        sentence = f"{place} has another value in {changed:,} of {rows}."
        effect = Effect(Verdict.LOST, "values", table, place, sentence, "", intent.written.get(table), destroys=changed)
        if source := differences.now_holds.get(column):
            effect = replace(effect, sentence=f"{place} now holds the values of {source.name}.")
        if emptied and (table, column.name) in intent.never_null:
            sentence = f"{place} had a value and is now NULL in {emptied:,} of {rows}, which its new value never names."
            return replace(effect, sentence=sentence, is_named=True)
        is_converted = column.type != pair.columns[column].type
        is_asked = (table, column.name) in intent.computed or table in intent.unread
        is_stamped = column.family is Family.TIMESTAMP and table in intent.written and self._change.has_triggers(table)
        if is_stamped and not (is_asked or is_converted):
            sentence = f"A trigger overwrites {place} in {changed:,} of {rows}, as if a user had changed them."
            return replace(effect, verdict=Verdict.RISK, sentence=sentence, reason="Disable it around the statement.")
        return replace(effect, verdict=asked_or_lost(is_asked or not (is_converted or self._is_exposed(table))))

    def _column_left_behind(self, pair: Pair, column: Column) -> Iterator[Effect]:
        """The loss of a dropped column that no statement reads, where a new and empty one seems to take its place."""
        table = pair.old.name
        is_read = column.name.lower() in self._intent.read or (table, column.name) in self._intent.flows
        if not is_read and (filled := self._before.filled(pair.old, column)):
            new = [each for each in pair.new.columns if each not in pair.columns.values() and not each.generated]
            new.sort(key=lambda each: each.name != column.name)
            if heir := next((each for each in new if self._is_empty_heir(pair, column, each)), None):
                place = f"{table}.{column.name}"
                sentence = f"{place} is dropped with {count(filled, 'value')}, beside the new and empty {heir.name}."
                advice = "If that is a rename or a new type, say so, or copy the values first."
                yield Effect(Verdict.LOST, "unmoved", table, place, sentence, "", None, advice, filled, is_named=True)

    def _is_empty_heir(self, pair: Pair, old: Column, new: Column) -> bool:
        if new.name != old.name and (new.family is not old.family or new.serial):
            return False
        if not self._after.filled(pair.new, new):
            return True
        only_default = new.default is not None and len(set(self._after.values(pair.new, new))) == 1
        is_alike = new.name == old.name or new.type == old.type
        return only_default and is_alike and len(set(self._before.values(pair.old, old))) > 1

    def _table_left_behind(self, old: Table) -> Iterator[Effect]:
        if old.storage is not Storage.ORDINARY or not (rows := self._before.count(old)):
            return
        arrivals = self._arrivals(old, None)
        halves = [effect for column in old.columns for effect in arrivals.effects(column)]
        if halves:
            yield max(halves, key=lambda effect: effect.destroys)
        if old.name in self._intent.refilled:
            return
        names = {column.name for column in old.columns}
        for new in self._change.new_tables:
            is_heir = new.name != old.name and len(names) > 1 and names == {column.name for column in new.columns}
            if is_heir and not self._after.count(new):
                sentence = f"{old.name} is dropped with {count(rows, 'row')}, beside the new and empty {new.name}."
                advice = "If that is a rename, say so, or copy the rows first."
                yield Effect(
                    Verdict.LOST, "unmoved", old.name, old.name, sentence, "", None, advice, rows, is_named=True
                )
                return

    def _arrivals(self, old: Table, pair: Pair | None) -> Arrivals:
        return Arrivals(self._change, self._intent, old, pair, self._before, self._after)


def _key_of(cells: Row, keeps_type: bool) -> tuple[object, ...]:
    return cells if keeps_type else tuple(map(comparable, cells))
