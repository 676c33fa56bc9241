"""Counts the rows whose value of a dropped column is not where the migration meant to put it.

Rows are compared, and not sets of values: that one user's status has arrived says nothing of another's.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter

from sqlglot import exp

from gameable._engines.base import Cell, Row
from gameable._model.errors import count
from gameable._model.results import Verdict
from gameable._rehearse.change import Change
from gameable._rehearse.conditions import constant_of
from gameable._rehearse.contents import Contents, comparable, means_the_same, spellings
from gameable._rehearse.destinations import Destination, Destinations
from gameable._rehearse.effects import Effect
from gameable._rehearse.flows import Flow, Role
from gameable._rehearse.intent import Intent
from gameable._rehearse.pairs import Pair, key_among
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.schema.model import Column, Table

_Link = tuple[object, ...]
"""A row's values in the columns by which it is found."""


@dataclass(frozen=True)
class _Dropped:
    """A dropped column, and what it held."""

    column: Column
    rows: Sequence[Row]
    """The old rows that had a value in it, but for those that the migration deletes."""
    positions: Mapping[Column, int]
    """Where in those rows each column is that was read."""
    arrived: int = 0
    """How many more rows had a value, which was plainly seen at each destination."""

    def value(self, row: Row) -> Cell:
        return row[self.positions[self.column]]

    def link(self, row: Row, links: Mapping[Column, Column]) -> _Link:
        return _link([row[self.positions[old]] for old in links], links)


class _Arrived:
    """The values that are at one destination. Each old row claims its own."""

    def __init__(self, dropped: _Dropped, destination: Destination, after: Contents) -> None:
        self._dropped, self._destination = dropped, destination
        self._values: dict[_Link, list[Cell]] = defaultdict(list)
        self._unclaimed: Counter[tuple[_Link, object]] = Counter()
        links = destination.links
        wanted = {dropped.link(row, links) for row in dropped.rows}
        for value, *cells in after.each_row(destination.table, [destination.column, *links.values()]):
            link = _link(cells, links)
            if link in wanted and is_a_value(value):
                self._values[link].append(value)
                self._unclaimed[link, self._form(value)] += 1

    def claim(self, row: Row) -> bool:
        """Whether the old row's value is here. Where each row has its own, no other row can claim it afterwards."""
        destination, old = self._destination, self._dropped.value(row)
        link = self._dropped.link(row, destination.links)
        here = self._values.get(link, [])
        # Only of a single value is it known that it is this row's, so that a closer look is possible.
        is_known = len(here) == 1 and bool(destination.links)
        if is_known and destination.role is Role.PART and str(old).strip() not in str(here[0]):
            return False
        wanted = old
        if is_known and destination.role is Role.COPY and self._is_same(old, here[0]):
            wanted = here[0]
        entry = link, self._form(wanted)
        if not self._unclaimed[entry]:
            return False
        if destination.is_one_each:
            self._unclaimed[entry] -= 1
        return True

    def _is_same(self, old: Cell, new: Cell) -> bool:
        return means_the_same(old, new, self._dropped.column, self._destination.column)

    def _form(self, value: Cell) -> object:
        """What tells one value from another here. Of computed values, any may be a row's."""
        return comparable(value) if self._destination.role is Role.COPY else None


class Arrivals:
    """The fate of the dropped columns of one table."""

    def __init__(
        self, change: Change, intent: Intent, table: Table, pair: Pair | None, before: Contents, after: Contents
    ) -> None:
        """`pair` is None where the whole table is gone."""
        self._change, self._intent, self._table, self._pair = change, intent, table, pair
        self._before, self._after = before, after

    def effects(self, column: Column) -> Iterator[Effect]:
        """The loss of a dropped column's values on the way to other columns, if there is one."""
        if (self._table.name, column.name) not in self._intent.flows:
            return
        destinations = Destinations(self._change, self._intent, self._table, self._pair, self._own_links).of(column)
        if not destinations or any(self._is_exact_copy(column, each) for each in destinations):
            return
        dropped = self._read(column, destinations)
        if not dropped.rows:
            return
        destinations = [self._unless_converted(dropped, each) for each in destinations]
        copies = [each for each in destinations if each.role is Role.COPY]
        derived = [each for each in destinations if each.role is not Role.COPY]
        # What is derived beside a copy, such as a hash, does not make up for a gap in it. But a list of values
        # needs what is derived, such as the id of each row's value in that list.
        if any(not each.is_list_of_values for each in copies):
            derived = []

        missing = self._missing(dropped, copies) if copies else []
        blank = self._missing(dropped, derived) if any(map(_needs_a_value, derived)) else []
        lost = {*missing, *blank, *self._unreached(dropped, derived)}
        if lost:
            judged = copies if len(missing) == len(lost) else derived
            yield replace(self._loss(dropped, judged, len(lost)), is_named=self._is_named(dropped, judged, lost))
        elif not copies and all(map(self._matches_no_row, derived)):
            yield from self._unmatched(dropped, derived)

    @cached_property
    def _identity(self) -> list[Column]:
        """The columns by which a row is found again in its own table: a key, or else all that have not changed."""
        pair = self._pair
        if pair is None:
            return []
        if key := key_among(pair.old, list(pair.columns), self._intent):
            return key
        # Every column of a large table would not fit into memory. Its values are still counted.
        if not self._before.is_small(pair.old):
            return []
        unchanged = []
        for column, twin in pair.columns.items():
            old = Counter(self._before.rows(pair.old, [column]))
            new = Counter(self._after.rows(pair.new, [twin]))
            # Rows may have been deleted or added.
            if (old <= new or new <= old) and (pair.old.name, column.name) not in self._intent.computed:
                unchanged.append(column)
        return unchanged

    @cached_property
    def _own_links(self) -> dict[Column, Column]:
        """Each column of the identity, with the column that it has become."""
        return {column: self._pair.columns[column] for column in self._identity} if self._pair else {}

    def _is_exact_copy(self, column: Column, destination: Destination) -> bool:
        """Whether the engine's digests show each value of a large table beside its key, so that no row need be read."""
        if destination.role is not Role.COPY or self._before.is_small(self._table):
            return False
        links = destination.links
        old = self._before.digests(self._table, list(links), [column])
        new = self._after.digests(destination.table, list(links.values()), [destination.column])
        return old == new

    def _read(self, column: Column, destinations: Sequence[Destination]) -> _Dropped:
        links = [old for each in destinations for old in each.links]
        columns = list(dict.fromkeys([column, *self._identity, *links, *self._inputs(destinations)]))
        rows, arrived = self._rows_in_doubt(columns, destinations)
        dropped = _Dropped(column, rows, {each: position for position, each in enumerate(columns)}, arrived)
        if self._pair is None or not self._identity or not rows:
            return dropped
        # A row that is gone is reported as that.
        own = self._own_links
        gone = {dropped.link(row, own) for row in rows}
        gone.difference_update(_link(row, own) for row in self._after.each_row(self._pair.new, list(own.values())))
        return replace(dropped, rows=[row for row in rows if dropped.link(row, own) not in gone])

    def _rows_in_doubt(self, columns: Sequence[Column], destinations: Sequence[Destination]) -> tuple[list[Row], int]:
        """The old rows with a value in the first column, and how many of them were left out as they plainly arrived.

        That is done for a large table whose values stay in their rows, page by page, so that few are ever in memory.
        """
        pair, own = self._pair, self._own_links
        stays = all(each.links == own and each.flows[0].is_same_row for each in destinations)
        keeps_key = bool(own) and all(old.type == new.type for old, new in own.items())
        is_large = pair is not None and not self._before.is_small(pair.old)
        if not (pair and is_large and stays and keeps_key) or all(map(self._matches_no_row, destinations)):
            return [row for row in self._before.rows(self._table, columns) if is_a_value(row[0])], 0
        key, width = self._identity[0], len(destinations)
        reach = self._reach([each for each in destinations if each.role is not Role.COPY])
        new_columns = [*(each.column for each in destinations), *own.values()]
        old_key = itemgetter(*map(columns.index, own))
        new_key = itemgetter(*range(width, len(new_columns)))
        in_doubt, arrived = [], 0
        for page in self._before.pages(pair.old, key):
            old_rows = [row for row in self._before.rows(pair.old, columns, page.where(key)) if is_a_value(row[0])]
            new_rows = {
                new_key(row): row for row in self._after.rows(pair.new, new_columns, page.where(own[key], reach))
            }
            for row in old_rows:
                new = new_rows.get(old_key(row))
                if new and all(
                    _is_plain(each.role, row[0], cell) for each, cell in zip(destinations, new, strict=False)
                ):
                    arrived += 1
                else:
                    in_doubt.append(row)
        return in_doubt, arrived

    def _inputs(self, destinations: Sequence[Destination]) -> list[Column]:
        """The columns of the old table from which the new values are computed."""
        values = (flow.item.value for each in destinations for flow in each.flows)
        names = {column.name.lower() for value in values for column in value.find_all(exp.Column)}
        return [column for column in self._table.columns if column.name.lower() in names]

    def _unless_converted(self, dropped: _Dropped, destination: Destination) -> Destination:
        """A copy in whose new type every value reads differently can only be judged as a computed value is."""
        if destination.role is not Role.COPY or destination.column.family is dropped.column.family:
            return destination
        new = set(map(comparable, self._after.values(destination.table, destination.column)))
        if dropped.arrived or any(comparable(dropped.value(row)) in new for row in dropped.rows):
            return destination
        return replace(destination, role=Role.INPUT)

    def _missing(self, dropped: _Dropped, destinations: Sequence[Destination]) -> list[int]:
        """By their position, the rows whose value is at none of the destinations."""
        places = [_Arrived(dropped, each, self._after) for each in destinations]
        return [at for at, row in enumerate(dropped.rows) if not any(place.claim(row) for place in places)]

    def _unreached(self, dropped: _Dropped, derived: Sequence[Destination]) -> list[int]:
        """The rows that the WHERE of each backfill left out. A default in the new column makes them look filled."""
        reach = self._reach(derived)
        if self._pair is None or not reach:
            return []
        own = self._own_links
        reached = {_link(row, own) for row in self._after.rows(self._pair.new, list(own.values()), f" WHERE {reach}")}
        return [at for at in self._differing(dropped, derived) if dropped.link(dropped.rows[at], own) not in reached]

    def _reach(self, derived: Sequence[Destination]) -> str:
        """A condition on the migrated table that each row meets which a backfill reached. Empty where none is known."""
        flows = [flow for each in derived for flow in each.flows]
        # A backfill that picks rows by their old value leaves the default to the other values on purpose.
        if self._pair is None or not flows or any(flow.picks_rows or not flow.is_same_row for flow in flows):
            return ""
        filters = [self._lasting_filters(self._pair, flow) for flow in flows]
        if not all(filters) or not self._identity:
            return ""
        dialect = dialect_named(self._change.after.dialect).sqlglot
        conditions = dict.fromkeys(exp.and_(*each).sql(dialect) for each in filters)
        return _any_of(list(conditions))

    def _lasting_filters(self, pair: Pair, flow: Flow) -> list[exp.Expr]:
        """Those of a flow's filters that pick the same rows of the migrated table, as their columns are unchanged."""
        unchanged = set()
        for old, new in pair.columns.items():
            is_written = (pair.old.name, old.name) in self._intent.computed
            # An enum keeps its name when a label is renamed, and a comparison with the old label is then an error.
            is_alike = (old.name, old.type, old.choices) == (new.name, new.type, new.choices)
            if is_alike and not is_written:
                unchanged.add(old.name.lower())
        found = []
        for condition in (each.copy() for each in flow.filters):
            columns = list(condition.find_all(exp.Column))
            if all(column.name.lower() in unchanged for column in columns):
                # The table may have another name by now.
                for column in columns:
                    for qualifier in ("table", "db", "catalog"):
                        column.set(qualifier, None)
                found.append(condition)
        return found

    def _differing(self, dropped: _Dropped, derived: Sequence[Destination]) -> list[int]:
        """The rows that do not hold their old value. One whose value was the new default needed no backfill."""
        return self._missing(dropped, [replace(each, role=Role.COPY) for each in derived])

    def _matches_no_row(self, destination: Destination) -> bool:
        """Whether only conditions on the old column fill it, and no row has got any of their answers."""
        flows = destination.flows
        if any(flow.role is not Role.TEST or flow.may_give_null for flow in flows):
            return False
        held = set(map(comparable, self._after.values(destination.table, destination.column)))
        if not held:
            return True
        has_only_default = len(held) == 1 and destination.column.default is not None
        answers = [constant_of(answer) for flow in flows for answer in flow.answers]
        if not has_only_default or None in answers:
            return False
        return not any(held & spellings(answer) for answer in answers)

    def _unmatched(self, dropped: _Dropped, derived: Sequence[Destination]) -> Iterator[Effect]:
        is_varied = len({dropped.value(row) for row in dropped.rows}) > 1
        is_empty = not any(self._after.filled(each.table, each.column) for each in derived)
        advice = "Its backfill matches no row. Compare the condition with the values that there are."
        if all(_is_flag(dropped.column, each) for each in derived):
            # It may well be that no row deserves the flag today.
            if is_varied:
                place = f"{self._table.name}.{dropped.column.name}"
                sentence = f"{place} is dropped, and no row has got a value in {_names(derived)} from it."
                yield Effect(Verdict.RISK, "unmatched", self._table.name, place, sentence, reason=advice)
        # One default can stand for one old value.
        elif (is_varied or is_empty) and (lost := self._differing(dropped, derived)):
            yield replace(self._loss(dropped, derived, len(lost)), reason=advice, is_named=True)

    def _is_named(self, dropped: _Dropped, destinations: Sequence[Destination], lost: Collection[int]) -> bool:
        """Whether the statements choose what they keep, so that a row of our own making proves no loss."""
        if any(flow.is_conditional for each in destinations for flow in each.flows):
            return True
        if all(each.role is Role.COPY for each in destinations):
            return self._only_lacks_partners(dropped, destinations)
        # A function may have no answer for a value that we made up. But nobody chooses that a NULL wipes out another.
        inputs = [dropped.positions[column] for column in self._inputs(destinations)]
        return not any(dropped.rows[at][position] is None for at in lost for position in inputs)

    def _only_lacks_partners(self, dropped: _Dropped, copies: Sequence[Destination]) -> bool:
        """Whether an UPDATE of another table kept each distinct value, and missed only rows that have no row there."""
        if any(flow.is_same_row or flow.copy.is_insert for each in copies for flow in each.flows):
            return False
        return not self._missing(dropped, [each.as_list_of_values() for each in copies])

    def _loss(self, dropped: _Dropped, destinations: Sequence[Destination], lost: int) -> Effect:
        table = self._table.name
        column = f"{table}.{dropped.column.name}"
        is_copied = any(flow.role is Role.COPY for each in destinations for flow in each.flows)
        verb = "is copied to" if is_copied else "is used to fill"
        how = f"{column} {verb} {_names(destinations)}"
        return not_arrived(self._table, column if self._pair else table, how, lost, len(dropped.rows) + dropped.arrived)


def not_arrived(table: Table, subject: str, how: str, lost: int, values: int) -> Effect:
    """The loss of some of a dropped column's values. `how` says where they were to go."""
    sentence = f"{how} and dropped, but {lost:,} of its {count(values, 'value')} did not arrive."
    return Effect(Verdict.LOST, "uncopied", table.name, subject, sentence, destroys=lost)


def is_a_value(cell: Cell) -> bool:
    """False for NULL and for blank text, which leave nothing to lose."""
    return cell is not None and not (isinstance(cell, str) and not cell.strip())


def _is_plain(role: Role, old: Cell, new: Cell) -> bool:
    """Whether a value has arrived beyond any doubt."""
    if role is Role.COPY:
        return type(old) is type(new) and old == new
    return is_a_value(new) and (role is not Role.PART or str(old).strip() in str(new))


def _any_of(conditions: Sequence[str]) -> str:
    """The conditions joined by OR, in halves, since an engine limits how deep an expression may be."""
    if len(conditions) == 1:
        return f"({conditions[0]})"
    half = len(conditions) // 2
    return f"({_any_of(conditions[:half])} OR {_any_of(conditions[half:])})"


def _link(cells: Sequence[Cell], links: Mapping[Column, Column]) -> _Link:
    pairs = zip(cells, links.items(), strict=True)
    return tuple(cell if old.type == new.type else comparable(cell) for cell, (old, new) in pairs)


def _needs_a_value(destination: Destination) -> bool:
    """A text that is to hold the old value must do so, even if the statement allows for NULL."""
    return destination.expects_value or destination.role is Role.PART


def _is_flag(old: Column, destination: Destination) -> bool:
    """Whether it marks the rows that meet a condition, and is no new spelling of the old column."""
    answers = {answer for flow in destination.flows for answer in flow.answers}
    if len(answers) > 1:
        return False
    return destination.column.family is not old.family or constant_of(answers.pop()) in (True, False)


def _names(destinations: Sequence[Destination]) -> str:
    return ", ".join(dict.fromkeys(each.name for each in destinations))
