"""What a model's SQL says about the rows that are worth giving it: its joins, its filters and its literals."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal

from sqlglot import exp

from gameable._dbt.unit_tests.lineage import Lineage, Origin, Slot, is_constant
from gameable._dbt.unit_tests.subject import Subject
from gameable._dbt.unit_tests.values import FIRST_MOMENT, Kind, Made, Unfit, converted, kind_of

_EQUALITIES = (exp.EQ, exp.NullSafeEQ)
_ORDERINGS = (exp.LT, exp.LTE, exp.GT, exp.GTE)
_PATTERNS = (exp.Like, exp.ILike, exp.RegexpLike, exp.RegexpILike, exp.StartsWith, exp.EndsWith, exp.Contains)
_READS_TIMES = (exp.Date, exp.DateTrunc, exp.TimestampTrunc, exp.DateDiff, exp.TsOrDsToDate, exp.TsOrDsToTimestamp)
_CLOCKS = (exp.CurrentDate, exp.CurrentTimestamp, exp.CurrentTime, exp.CurrentDatetime, exp.Localtimestamp)
_CLOCK_NAMES = ("now", "get_current_timestamp", "transaction_timestamp", "statement_timestamp", "clock_timestamp")
_FAR_FUTURE = FIRST_MOMENT.replace(year=2099)
"""Later than any day on which a test will run."""


@dataclass
class SlotHints:
    wishes: list[Made] = field(default_factory=list)
    """Values that pass a filter. An ordinary row has the first."""
    values: list[Made] = field(default_factory=list)
    """Values that the SQL treats specially."""
    amounts: list[int | Decimal] = field(default_factory=list)
    """The numbers that something computed from it is compared with."""
    related: list[Slot] = field(default_factory=list)
    """The slots that it is compared or calculated with."""
    limits: list[exp.Expr] = field(default_factory=list)
    """The values computed from other slots that it is compared with, in the form of `Lineage.inlined`."""
    read_as: Kind | None = None
    """What the model takes its text for."""
    pattern: str = ""
    """The format of strptime in which that text spells a time."""
    separator: str = ""
    """What the model splits its text at."""
    is_cleaned: bool = False
    """The model changes the case of its text, trims it, or measures it."""
    is_shared: bool = False
    """Rows are joined or grouped by it."""


class Hints:
    def __init__(self, subject: Subject) -> None:
        self.slots: defaultdict[Slot, SlotHints] = defaultdict(SlotHints)
        """Every slot that the model reads."""
        self.links: list[tuple[Slot, Slot]] = []
        """Slots that are equal in rows that join."""
        self.formulas: dict[Slot, exp.Expr] = {}
        """Slots that join with a value computed from others, in the form that `Lineage.inlined` gives."""
        self.orders: list[tuple[Slot, Slot]] = []
        """A filter wants the first to be the smaller."""
        self.named: defaultdict[str, set[Slot]] = defaultdict(set)
        """The slots behind each name in the query."""
        self.in_logic: set[Slot] = set()
        """Those that the model does more with than to pass them on."""
        self.deciding: set[Slot] = set()
        """Those that decide which rows there are."""
        self._subject = subject
        if subject.lineage is None:
            for at, each in enumerate(subject.inputs):
                self.slots.update({Slot(at, name): SlotHints() for name in each.columns})
            self.in_logic = self.deciding = set(self.slots)
            return
        self._lineage: Lineage = subject.lineage
        self._find_slots()
        for node in self._lineage.tree.walk(bfs=False):
            self._read_text(node)
        for node in self._lineage.tree.walk(bfs=False):
            self._read(node)

    def kind(self, slot: Slot) -> Kind:
        """The kind of value that the model expects there."""
        stored = Kind.TEXT if slot.path else self._subject.inputs[slot.input].columns[slot.column].type.kind
        read_as = self.slots[slot].read_as
        return read_as if read_as and stored in (Kind.TEXT, Kind.JSON) else stored

    def _find_slots(self) -> None:
        for column in self._lineage.tree.find_all(exp.Column, exp.JSONExtract, exp.JSONExtractScalar):
            slots = self._lineage.origin(column).slots
            self.named[column.name].update(slots)
            holder = column.parent.parent if isinstance(column.parent, exp.Alias) else column.parent
            if _decides_rows(column):
                self.deciding.update(slots)
            if not isinstance(holder, exp.Select) or _decides_rows(column):
                self.in_logic.update(slots)
        passed_on = {slot for origin in self._lineage.outputs().values() for slot in origin.slots}
        self.slots.update({slot: SlotHints() for slot in sorted(self.in_logic | passed_on, key=repr)})

    def _carriers(self, node: exp.Expr | None) -> list[SlotHints]:
        return [self.slots[slot] for slot in _in_order(self._lineage.origin(node).carriers)] if node else []

    def _read_text(self, node: exp.Expr) -> None:
        """Note how the model parses text."""
        kind = None
        if isinstance(node, exp.Cast):
            kind = kind_of(node.to)
        elif isinstance(node, (*_READS_TIMES, exp.StrToTime, exp.StrToDate)):
            kind = Kind.TIMESTAMP
        elif isinstance(node, exp.ToNumber | exp.Sum | exp.Avg | exp.Mul | exp.Div):
            kind = Kind.INTEGER
        if kind and (kind.is_number or kind.is_time or kind in (Kind.FLAG, Kind.UUID)):
            for each in self._carriers(node.this):
                each.read_as = each.read_as or kind
        if isinstance(node, exp.StrToTime | exp.StrToDate) and (pattern := node.text("format")):
            for each in self._carriers(node.this):
                each.pattern = pattern
        if isinstance(node, exp.SplitPart | exp.Split | exp.StringToArray):
            for each in self._carriers(node.this):
                each.separator = node.text("delimiter") or node.text("expression")

    def _read(self, node: exp.Expr) -> None:
        if isinstance(node, exp.Where | exp.Having | exp.Qualify) and not isinstance(node.parent, exp.Filter):
            self._wish(node.this, holds=True)
        elif isinstance(node, exp.Join) and node.args.get("on"):
            self._wish(node.args["on"], holds=True)
        elif isinstance(node, exp.Group | exp.Window):
            for key in node.args.get("partition_by") or node.expressions:
                for each in self._carriers(key):
                    each.is_shared = True
        elif isinstance(node, exp.Lower | exp.Upper | exp.Initcap | exp.Trim | exp.Length):
            for slot in self._lineage.origin(node).slots:
                self.slots[slot].is_cleaned = True
        elif isinstance(node, _PATTERNS):
            for each in self._carriers(node.this):
                each.values += _matching(node)
                each.is_cleaned |= isinstance(node, exp.ILike | exp.RegexpILike)
        elif isinstance(node, exp.Replace | exp.RegexpReplace) and node.expression.is_string:
            for each in self._carriers(node.this):
                each.values.append(f"1{node.expression.name}2")
        elif isinstance(node, exp.Add | exp.Sub | exp.DateDiff | exp.TimestampDiff | exp.DatetimeDiff):
            self._relate(self._lineage.origin(node).slots)
        for left, right in _compared(node):
            self._note_limit(left, right)
            self._note_limit(right, left)
            self._compare(self._lineage.origin(left), right)
            self._compare(self._lineage.origin(right), left)

    def _compare(self, origin: Origin, other: exp.Expr) -> None:
        """Give the slots behind one side of a comparison the values that the other side suggests."""
        theirs = self._lineage.origin(other)
        if origin.slots and theirs.slots:
            self._relate(origin.slots | theirs.slots)
        constants = [value_of(each) for each in theirs.constants]
        if not theirs.slots and not constants:
            constants = [value_of(each) for each in other.find_all(exp.Literal)]
        for slot in _in_order(origin.slots):
            hints, kind = self.slots[slot], self.kind(slot)
            if kind.is_time and any(map(is_clock, other.walk())):
                hints.values.append(_FAR_FUTURE)
            for value in constants:
                if slot not in origin.carriers and isinstance(value, int | Decimal):
                    hints.amounts.append(value)
                if slot in origin.carriers or not origin.carriers:
                    with suppress(Unfit):
                        hints.values.append(converted(value, kind))

    def _note_limit(self, value: exp.Expr, limit: exp.Expr) -> None:
        """Chance would seldom put a row exactly on a limit that is computed, such as the start of another's month."""
        theirs = self._lineage.origin(limit)
        if theirs.slots and not theirs.is_copy and (formula := self._lineage.inlined(limit)):
            for slot in _in_order(self._lineage.origin(value).carriers - theirs.slots):
                self.slots[slot].limits.append(formula)

    def _relate(self, slots: Iterable[Slot]) -> None:
        ordered = _in_order(slots)
        for slot in ordered:
            alike = (each for each in ordered if each != slot and _are_alike(self.kind(each), self.kind(slot)))
            self.slots[slot].related += [each for each in alike if each not in self.slots[slot].related]

    def _wish(self, node: exp.Expr, *, holds: bool, depth: int = 0) -> None:
        """Note what would make a condition true, or false."""
        node = node.unnest()
        if node.args.get("negate"):
            holds = not holds
        if isinstance(node, exp.Not):
            self._wish(node.this, holds=not holds, depth=depth)
        elif isinstance(node, exp.And | exp.Or):
            self._wish(node.this, holds=holds, depth=depth)
            if isinstance(node, exp.And) == holds:
                self._wish(node.expression, holds=holds, depth=depth)
            else:
                self._link_equalities(node.expression)
        elif isinstance(node, exp.Column | exp.Coalesce):
            self._wish_value(node, holds)
            definitions = self._lineage.definitions(node) if isinstance(node, exp.Column) and depth < 20 else []
            for each in definitions[:1]:
                self._wish(each, holds=holds, depth=depth + 1)
        elif isinstance(node, exp.Is) and isinstance(node.expression, exp.Boolean):
            self._wish(node.this, holds=holds == node.expression.this, depth=depth)
        elif isinstance(node, exp.Is) and holds:
            self._wish_value(node.this, None)
        elif isinstance(node, _PATTERNS) and holds:
            for value in _matching(node)[:1]:
                self._wish_value(node.this, value)
        elif isinstance(node, exp.Between) and holds:
            self._wish_order(node.args["low"], node.this)
            self._wish_order(node.this, node.args["high"])
        elif isinstance(node, _ORDERINGS):
            is_rising = isinstance(node, exp.LT | exp.LTE) == holds
            self._wish_order(*((node.this, node.expression) if is_rising else (node.expression, node.this)))
        elif isinstance(node, exp.NEQ) != holds:
            for left, right in _compared(node):
                self._wish_equal(left, right)
                self._wish_equal(right, left)
        else:
            self._link_equalities(node)

    def _link_equalities(self, condition: exp.Expr) -> None:
        """Note the columns that the condition compares as shared, though an ordinary row need not meet it."""
        for node in condition.walk():
            for left, right in _compared(node):
                if self._carriers(left) and self._carriers(right):
                    for each in (*self._carriers(left), *self._carriers(right)):
                        each.is_shared = True

    def _wish_value(self, node: exp.Expr, value: Made) -> None:
        for slot in _in_order(self._lineage.origin(node).carriers):
            with suppress(Unfit):
                if not isinstance(value, bool) or self.kind(slot) is Kind.FLAG:
                    self.slots[slot].wishes.append(converted(value, self.kind(slot)))

    def _wish_equal(self, left: exp.Expr, right: exp.Expr) -> None:
        own, theirs = self._lineage.origin(left), self._lineage.origin(right)
        if isinstance(right, exp.Boolean):
            self._wish(left, holds=right.this)
        elif not theirs.slots:
            for constant in theirs.constants:
                self._wish_value(left, value_of(constant))
        elif theirs.carriers:
            self.links += [(a, b) for a in _in_order(own.carriers) for b in _in_order(theirs.carriers)]
        elif own.slots == theirs.slots:  # Both sides compute the same key.
            self.links += [(slot, slot) for slot in _in_order(own.slots)]
        elif own.carriers and (formula := self._lineage.inlined(right)):
            self.formulas |= dict.fromkeys(own.carriers - theirs.slots, formula)
            self.links += [(slot, slot) for slot in _in_order(own.carriers | theirs.slots)]
        elif not own.carriers:
            # Such as two surrogate keys. They are equal if their parts are, in the order in which they are named.
            self.links += zip(self._parts(left), self._parts(right), strict=False)

    def _parts(self, node: exp.Expr) -> list[Slot]:
        inlined = self._lineage.inlined(node)
        places = inlined.find_all(exp.Placeholder, bfs=False) if inlined else ()
        return list(dict.fromkeys(place.meta["slot"] for place in places))

    def _wish_order(self, low: exp.Expr, high: exp.Expr) -> None:
        below, above = self._lineage.origin(low), self._lineage.origin(high)
        self.orders += [(a, b) for a in _in_order(below.carriers) for b in _in_order(above.carriers) if a != b]
        for node, bound, sign in ((high, low, 1), (low, high, -1)):
            limit = self._lineage.origin(bound)
            if limit.slots:
                continue
            for slot in _in_order(self._lineage.origin(node).carriers):
                kind = self.kind(slot)
                if kind.is_time and sign > 0 and any(map(is_clock, bound.walk())):
                    self.slots[slot].wishes.append(_FAR_FUTURE)
                for constant in limit.constants:
                    with suppress(Unfit):
                        self.slots[slot].wishes += _beyond(converted(value_of(constant), kind), sign)


def is_clock(node: exp.Expr) -> bool:
    return isinstance(node, _CLOCKS) or (isinstance(node, exp.Anonymous) and node.name.lower() in _CLOCK_NAMES)


def value_of(constant: exp.Expr) -> Made:
    if isinstance(constant, exp.Boolean):
        return bool(constant.this)
    with suppress(Unfit):
        if constant.is_number:
            return converted(constant.sql(), Kind.DECIMAL)
    return constant.name


def _in_order(slots: Iterable[Slot]) -> list[Slot]:
    """A set's order differs from process to process, and a seed must repeat."""
    return sorted(slots, key=repr)


def _decides_rows(node: exp.Expr) -> bool:
    """Whether the node stands anywhere but among selected values that are neither grouped by nor deduplicated."""
    while node.parent and not isinstance(node.parent, exp.Select):
        node = node.parent
    query = node.parent
    if query is None or node.arg_key != "expressions":
        return True
    is_deduplicated = isinstance(query.parent, exp.SetOperation) and query.parent.args.get("distinct")
    groups_by_all = query.args.get("group") and query.args["group"].args.get("all")
    return bool(query.args.get("distinct") or is_deduplicated or groups_by_all or node.find(exp.Explode))


def _are_alike(one: Kind, other: Kind) -> bool:
    return one is other or (one.is_number and other.is_number) or (one.is_time and other.is_time)


def _compared(node: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """The pairs of expressions that the node compares."""
    if isinstance(node, (*_EQUALITIES, *_ORDERINGS, exp.NEQ, exp.NullSafeNEQ, exp.Nullif)):
        yield node.this, node.expression
    elif isinstance(node, exp.Between):
        yield node.this, node.args["low"]
        yield node.this, node.args["high"]
    elif isinstance(node, exp.In):
        yield from ((node.this, each) for each in [*node.expressions, node.args.get("query")] if each)
    elif isinstance(node, exp.Case) and node.this:
        yield from ((node.this, branch.this) for branch in node.args["ifs"])
    elif isinstance(node, exp.Greatest | exp.Least):
        yield from ((node.this, each) for each in node.expressions)


def _matching(node: exp.Expr) -> list[Made]:
    """Texts that are likely to match a pattern, and some that only nearly do."""
    found: list[Made] = []
    for literal in filter(is_constant, node.expression.walk()):
        if isinstance(node, exp.RegexpLike | exp.RegexpILike):
            texts = re.findall(r"[\w -]+", re.sub(r"\\.|\[.*?]|\{.*?}", "|", literal.name))
            texts.append("123")
        else:
            texts = [literal.name.replace("%", ""), literal.name.replace("%", "x")]
        found += [variant for text in texts for variant in (text, f"{text}x", f"x{text}")]
    return found


def _beyond(limit: Made, sign: int) -> list[Made]:
    """A value well above or below the limit, unless every ordinary value is on that side."""
    if isinstance(limit, datetime):
        is_met = limit < FIRST_MOMENT - timedelta(days=1) if sign > 0 else limit > FIRST_MOMENT + timedelta(days=90)
        return [] if is_met else [limit + sign * timedelta(days=2, hours=10, minutes=20)]
    if isinstance(limit, int | Decimal):
        is_met = limit < 2 if sign > 0 else limit > 1000
        return [] if is_met else [limit + sign]
    return [limit]
