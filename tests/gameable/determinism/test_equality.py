import re
import threading
from array import array
from collections import Counter, OrderedDict, UserString, deque, namedtuple
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import PurePath
from types import MappingProxyType

import pytest

from gameable.determinism import deep_equal_deterministic as equal

Point = namedtuple("Point", "x")
Colour = Enum("Colour", "RED BLUE")


@dataclass
class Score:
    value: object
    note: object = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Slotted:
    value: object


class Agreeable:
    def __init__(self, value):
        self.value = value

    def __eq__(self, other):
        return True

    def __hash__(self):
        return 0


class Unpicklable(Agreeable):
    def __reduce_ex__(self, protocol):
        raise TypeError


class Tagged(list):
    def __init__(self, tag):
        self.tag = tag


def nested(value, depth):
    for _ in range(depth):
        value = (value,)
    return value


def cycle(value):
    loop = {"value": value}
    loop["next"] = [loop]
    return loop


def closure(value):
    return lambda: value


WRAPPERS = {
    "big integer": lambda n: 10**5_000 + n,
    "list": lambda n: [0, [n]],
    "key": lambda n: {n: "a"},
    "value": lambda n: {"a": n},
    "proxy": lambda n: MappingProxyType({"a": n}),
    "values": lambda n: {"a": n}.values(),
    "set": lambda n: {frozenset({n}), "a"},
    "members alike at the top": lambda n: {nested(n, 8), nested(7, 8), nested(9, 8)},
    "dataclass": Score,
    "field that == skips": lambda n: Score(0, n),
    "slots": Slotted,
    "lying __eq__": Agreeable,
    "unpicklable": Unpicklable,
    "attribute of a list": Tagged,
    "bytes": lambda n: bytes([n]),
    "bytearray": lambda n: bytearray([n]),
    "memoryview": lambda n: memoryview(bytes([n])),
    "array": lambda n: array("i", [n]),
    "deque": lambda n: deque([n]),
    "huge range": lambda n: range(10**18 + n),
    "user string": UserString,
    "error": ValueError,
    "error group": lambda n: ExceptionGroup("several", [ValueError(n)]),
    "decimal": Decimal,
    "fraction": Fraction,
    "datetime": lambda n: datetime(2020, 1, n, tzinfo=UTC),
    "path": lambda n: PurePath(str(n)),
    "pattern": lambda n: re.compile(str(n)),
    "enum": Colour,
    "closure": closure,
    "iterator": lambda n: iter([n]),
    "cycle": cycle,
    "deeper than the stack": lambda n: nested(n, 3_000),
    "NaN in a set": lambda n: {float("nan") for _ in range(n + 1)},
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_content_decides_wherever_it_is_kept(wrap):
    assert equal(wrap(1), wrap(1))
    assert not equal(wrap(1), wrap(2))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (1, True),
        (1, 1.0),
        (0.0, -0.0),
        (0j, -0j),
        ([1], (1,)),
        ({1}, {True}),
        ({1}, frozenset({1})),
        ({(1,)}, {(1.0,)}),
        ({1: 0}, {True: 0}),
        ({1: 2}, Counter({1: 2})),
        (Point(1), (1,)),
        (b"a", bytearray(b"a")),
        (Decimal("1.0"), Decimal("1.00")),
        (datetime(2020, 1, 1, 1, tzinfo=timezone(timedelta(hours=1))), datetime(2020, 1, 1, tzinfo=UTC)),
        (OrderedDict(a=1, b=2), OrderedDict(b=2, a=1)),
        (ValueError("a"), TypeError("a")),
        (object(), object()),
        (threading.Lock(), threading.Lock()),
        (len, abs),
        (int, bool),
    ],
)
def test_types_and_forms_must_agree(a, b):
    assert equal(a, a)
    assert not equal(a, b)
    assert not equal(b, a)


def test_nan_equals_nan():
    assert equal([float("nan"), Decimal("NaN")], [float("nan"), Decimal("NaN")])


def test_the_order_of_a_dict_or_set_does_not_count():
    assert equal({"a": 1, "b": 2}, {"b": 2, "a": 1})
    assert equal({0, 8}, {8, 0})


def test_cycles_of_different_length_with_the_same_content_are_equal():
    assert equal(cycle(1), {"value": 1, "next": [cycle(1)]})


def test_shared_parts_are_compared_once():
    def doubled():
        value = []
        for _ in range(200):
            value = [value, value]
        return value

    assert equal(doubled(), doubled())


def test_comparing_does_not_use_up_a_generator():
    a, b = (n for n in [1]), (n for n in [1])
    assert not equal(a, b)
    assert [*a, *b] == [1, 1]


def test_a_closure_that_is_not_filled_yet_can_be_compared():
    def early():
        return later

    assert equal(early, early)
    later = 1
