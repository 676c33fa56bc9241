"""The values that vary from row to row. Slots that a join makes equal are one variable."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property

from gameable._dbt.unit_tests.hints import Hints, SlotHints
from gameable._dbt.unit_tests.lineage import Slot
from gameable._dbt.unit_tests.subject import Subject
from gameable._dbt.unit_tests.values import Kind, Made, Unfit, converted, fitted, ordinary, spelled
from hypothesis_ddl.profile.words import is_id

_NARROWEST_FIRST = (
    *(Kind.FLAG, Kind.UUID, Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT),
    *(Kind.TIME, Kind.OTHER, Kind.TEXT, Kind.JSON, Kind.LIST),
)
UNITS = (timedelta(seconds=1), timedelta(minutes=1), timedelta(hours=1), timedelta(days=1))
_ROUGH_NUMBERS = (0, 1, 2, 10, -1, -7, 150, 1234, Decimal("0.5"), Decimal("12.348"), Decimal("7.651"))
_ROUGH_KEYS = (0, 1, 2, 10, 150, 1234)
_MOST_NAMED = 60


@dataclass(eq=False)
class Variable:
    slots: list[Slot]
    kind: Kind
    place: int
    """Its position among the variables of its sort, which makes its ordinary values its own."""
    hints: list[SlotHints]
    accepted: list[Made]
    """All that it may be, where a test or its type says so."""
    is_link: bool
    is_key: bool

    @cached_property
    def is_shared(self) -> bool:
        return self.is_link or any(each.is_shared for each in self.hints)

    @cached_property
    def is_cleaned(self) -> bool:
        return self.kind is Kind.TEXT and any(each.is_cleaned for each in self.hints)

    @cached_property
    def wishes(self) -> list[Made]:
        found = self._allowed(value for each in self.hints for value in each.wishes)
        # A filter for NULL in a join's key looks for rows without a partner.
        return [value for value in found if value is not None or not self.is_link]

    @cached_property
    def named(self) -> list[Made]:
        """The values that the SQL names, and those beside them."""
        found = [value for each in self.hints for value in each.values][:_MOST_NAMED]
        return self._allowed([*found, *(near for value in found for near in self._beside(value)), *self.accepted])

    @cached_property
    def amounts(self) -> list[int | Decimal]:
        return list(dict.fromkeys(amount for each in self.hints for amount in each.amounts))

    def ordinary(self, nth: int) -> Made:
        if self.wishes:
            return self.wishes[0]
        if self.accepted:
            return self.accepted[nth % len(self.accepted)]
        if self.kind is Kind.OTHER:
            return self.named[nth % len(self.named)] if self.named else None
        slot = self.slots[0]
        name = str(slot.path[-1]) if slot.path else slot.column
        value = ordinary(self.kind, name, self.place, nth, is_key=self.is_link or self.is_key)
        separator = next((each.separator for each in self.hints if each.separator), "")
        return separator.join([value, "b", "c"]) if separator and isinstance(value, str) else value

    def rough(self, usual: Made) -> list[Made]:
        """Values of its kind that often show a mistake, given the one that it has."""
        if self.accepted:
            return self.accepted
        if isinstance(usual, datetime):
            return [*_rough_times(usual, self.amounts)]
        if self.kind.is_number and self.is_key and not self.amounts:
            return list(_ROUGH_KEYS)
        if self.kind.is_number:
            scaled = [amount * factor for amount in self.amounts for factor in (1, 60, 100)]
            return [*_ROUGH_NUMBERS, *scaled, *(amount + step for amount in self.amounts for step in (-1, 1))]
        if self.is_cleaned and isinstance(usual, str):
            return [usual.upper(), usual.lower(), f" {usual} ", ""]
        return [True, False] if self.kind is Kind.FLAG else []

    def _allowed(self, values: Iterable[Made]) -> list[Made]:
        found = []
        for value in values:
            with suppress(Unfit):
                found.append(converted(value, self.kind))
        return [each for each in dict.fromkeys(found) if each is None or not self.accepted or each in self.accepted]

    def _beside(self, value: Made) -> list[Made]:
        if isinstance(value, datetime):
            step = UNITS[-1] if self.kind is Kind.DATE else UNITS[0]
            with suppress(OverflowError):
                return [value - step, value + step]
        if isinstance(value, int | Decimal) and not isinstance(value, bool):
            return [value - 1, value + 1]
        return []


def variables_of(subject: Subject, hints: Hints) -> list[Variable]:
    """In the order of the inputs and of their columns."""

    def position(slot: Slot) -> tuple[int, int, str]:
        return slot.input, list(subject.inputs[slot.input].columns).index(slot.column), repr(slot.path)

    # JSON is made of its fields, so a document is no variable of its own.
    documents = {slot._replace(path=slot.path[:size]) for slot in hints.slots for size in range(len(slot.path))}
    groups = {slot: [slot] for slot in sorted(hints.slots.keys() - documents, key=position)}
    links = [(one, other) for one, other in hints.links if one in groups and other in groups]
    for one, other in links:
        if groups[one] is not groups[other]:
            joined = sorted(groups[one] + groups[other], key=position)
            groups.update(dict.fromkeys(joined, joined))
    linked = {slot for link in links for slot in link}
    variables: list[Variable] = []
    for slot, slots in groups.items():
        if slot == slots[0]:
            kind = min(map(hints.kind, slots), key=_NARROWEST_FIRST.index)
            is_link, is_key = slot in linked, any(_is_key(subject, each) for each in slots)
            alike = [
                each
                for each in variables
                if _sort(each.kind, each.is_link or each.is_key) == _sort(kind, is_link or is_key)
            ]
            own = [hints.slots[each] for each in slots]
            variables.append(Variable(slots, kind, len(alike), own, _accepted(subject, slots, kind), is_link, is_key))
    return variables


def stored(subject: Subject, hints: Hints, slot: Slot, value: Made) -> Made:
    """The value as that slot holds it. Raises Unfit."""
    input, own = subject.inputs[slot.input], hints.slots[slot]
    if value is None and not slot.path and slot.column in input.promises.filled:
        raise Unfit
    type = input.columns[slot.column].type
    if isinstance(value, datetime) and (slot.path or not type.kind.is_time):
        value = value.strftime(own.pattern) if own.pattern else spelled(value, own.read_as or Kind.TIMESTAMP)
    if own.read_as is Kind.INTEGER and isinstance(value, Decimal) and not type.kind.is_number:
        raise Unfit
    return value if slot.path else fitted(value, type)


def _sort(kind: Kind, is_key: bool) -> tuple[bool, bool, bool, bool]:
    return kind.is_number, kind.is_time, kind is Kind.FLAG, is_key


def _is_key(subject: Subject, slot: Slot) -> bool:
    return (slot.column,) in subject.inputs[slot.input].promises.keys or is_id(slot.column)


def _accepted(subject: Subject, slots: Sequence[Slot], kind: Kind) -> list[Made]:
    for slot in slots:
        input = subject.inputs[slot.input]
        listed = input.promises.accepted.get(slot.column) or input.columns[slot.column].type.labels
        with suppress(Unfit):
            if listed and not slot.path:
                return [converted(each, kind) for each in listed]
    return []


def _rough_times(usual: datetime, amounts: Sequence[int | Decimal]) -> Iterator[datetime]:
    """The starts of periods, other days of the week, and each amount as the hour, the day, the month or the year."""
    hour = usual.replace(minute=0, second=0)
    yield from (hour, hour.replace(hour=0), hour.replace(hour=0, day=1), hour.replace(hour=23, minute=59, second=59))
    with suppress(OverflowError):
        yield from (usual + timedelta(days=days) for days in (-400, -35, -1, 1, 3, 4, 5, 6, 35, 100))
        yield from (usual + timedelta(minutes=minutes) for minutes in (-20, 20, 130))
    for amount in amounts:
        for number in (int(amount) - 1, int(amount), int(amount) + 1):
            for part in ("hour", "day", "month", "year") if number > 1900 else ("hour", "day", "month"):
                with suppress(ValueError, OverflowError):
                    yield usual.replace(**{part: number})  # type: ignore[arg-type]
