"""Strict equality, on snapshots. It trusts neither a value's `__eq__` nor its `__deepcopy__`.

Both walks keep a stack of their own, so depth is no limit.
"""

from __future__ import annotations

import copyreg
from collections import OrderedDict, UserString, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence, Set, ValuesView
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

_ATOMS = (type(None), bool, int, str, bytes)


@dataclass(eq=False, slots=True)
class Snapshot:
    """A value as it was at one moment. Where the value has a cycle, so has its snapshot."""

    type: type
    atom: Hashable = None
    ordered: list[Snapshot] = field(default_factory=list)
    unordered: list[Snapshot] = field(default_factory=list)
    opaque: object = None
    """The value itself, where it shows nothing of its state: a class, a sentinel, a lock."""


def deep_equal_deterministic(a: object, b: object) -> bool:
    """Whether two values have the same types and the same content, all the way down.

    Types must agree in keys and set members too. NaN equals NaN, and `0.0` does not equal `-0.0`. Errors are compared
    by type and message. Other objects are compared by their state and never by `__eq__`, or by identity if they show
    no state. The order of a plain dict does not count, and cycles are handled.

    >>> deep_equal_deterministic({"n": [2**80]}, {"n": [2**80]})
    True
    >>> deep_equal_deterministic({1}, {True})
    False
    """
    return same(snapshot(a), snapshot(b))


def snapshot(value: object, opaque: list[object] | None = None) -> Snapshot:
    """Record `value`. Those of its parts that have an identity but no content are added to `opaque`."""
    # The values stay referenced here, or a temporary one could hand its id on to another.
    taken: dict[int, tuple[object, Snapshot]] = {}
    unfilled: list[tuple[object, Snapshot]] = []

    def take(part: Any) -> Snapshot:
        cls = type(part)
        if cls in _ATOMS:
            return Snapshot(cls, part)
        if cls in (float, complex):
            return Snapshot(cls, repr(part))  # NaN is NaN, and -0.0 is not 0.0.
        if id(part) not in taken:
            taken[id(part)] = part, Snapshot(cls)
            unfilled.append(taken[id(part)])
        return taken[id(part)][1]

    root = take(value)
    while unfilled:
        part, shot = unfilled.pop()
        content = _content(part)
        if content is None:
            shot.opaque = part
            if opaque is not None:
                opaque.append(part)
        else:
            shot.ordered, shot.unordered = [*map(take, content[0])], [*map(take, content[1])]
    return root


def _content(value: Any) -> tuple[Sequence[object], Sequence[object]] | None:
    """The parts whose order counts and those whose order does not; None where the value does not tell."""
    if type(value) in (list, tuple):
        return value, ()
    if type(value) is object or isinstance(value, type | ModuleType | Enum | CodeType):
        return None
    if isinstance(value, BaseException):
        return [str(value), value.exceptions if isinstance(value, BaseExceptionGroup) else ()], ()
    if isinstance(value, FunctionType):
        return [value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__], ()
    if isinstance(value, CellType):
        with suppress(ValueError):
            return [value.cell_contents], ()
        return (), ()
    attributes = getattr(value, "__dict__", None)
    if isinstance(value, OrderedDict):
        return [attributes, *value.items()], ()
    if isinstance(value, Mapping):
        return [attributes], [*value.items()]
    if isinstance(value, Set):
        return [attributes], [*value]
    if isinstance(value, Sequence | ValuesView) and not isinstance(value, str | bytes | bytearray | range | UserString):
        return [attributes, *value], ()
    try:
        # What pickle would save: the one account of its state that nearly every type gives, compiled ones too.
        reducer = copyreg.dispatch_table.get(type(value))
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:
        return ([attributes], ()) if attributes else None
    if isinstance(recipe, str):  # The name of a global.
        return None
    return [attributes, *(list(step) if isinstance(step, Iterator) else step for step in recipe)], ()


def same(a: Snapshot, b: Snapshot, assumed: Set[tuple[Snapshot, Snapshot]] = frozenset()) -> bool:
    # A pair that is met again is taken as equal. That ends cycles: any difference shows on the first visit.
    met = set(assumed)
    pending = [(a, b)]
    while pending:
        left, right = pair = pending.pop()
        if pair in met:
            continue
        met.add(pair)
        if _outline(left) != _outline(right):
            return False
        pending += zip(left.ordered, right.ordered, strict=True)
        if left.unordered:
            partners = _pair_up(left.unordered, right.unordered, met)
            if partners is None:
                return False
            pending += partners
    return True


def _pair_up(
    left: list[Snapshot], right: list[Snapshot], met: Set[tuple[Snapshot, Snapshot]]
) -> list[tuple[Snapshot, Snapshot]] | None:
    """Match the members of two unordered collections. Returns the pairs still to compare, or None if one has none."""
    candidates: defaultdict[Hashable, list[Snapshot]] = defaultdict(list)
    for member in right:
        candidates[_sketch(member)].append(member)
    pairs = []
    for member in left:
        alike = candidates[_sketch(member)]
        if len(alike) == 1:
            pairs.append((member, alike.pop()))
            continue
        partner = next((other for other in alike if same(member, other, met)), None)
        if partner is None:
            return None
        alike.remove(partner)
    return pairs


def _outline(shot: Snapshot) -> Hashable:
    return shot.type, shot.atom, id(shot.opaque), len(shot.ordered), len(shot.unordered)


def _sketch(shot: Snapshot, depth: int = 5) -> Hashable:
    """A hash that is equal for equal snapshots, and seldom for others, so that pairing up is not quadratic."""
    if not depth or not (shot.ordered or shot.unordered):
        return _outline(shot)
    ordered = tuple(_sketch(part, depth - 1) for part in shot.ordered)
    return hash((shot.type, ordered, frozenset(_sketch(part, depth - 1) for part in shot.unordered)))
