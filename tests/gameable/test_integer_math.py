import doctest
from fractions import Fraction
from math import trunc
from random import Random

import pytest

from gameable import integer_math
from gameable.determinism import assert_deterministic, assert_no_forbidden_ops, scan_paths
from gameable.integer_math import (
    DivisionByZeroError,
    IntegerOverflowError,
    UnderflowError,
    apply_bps,
    bps_div,
    bps_mul,
    decay,
    safe_div,
    safe_mul,
)

MAX, MIN = 2**63 - 1, -(2**63)


def fitted(exact):
    if not MIN <= trunc(exact) <= MAX:
        raise OverflowError
    return trunc(exact)


def slow_decay(value, rate, epochs):
    for _ in range(epochs):
        value = fitted(value - trunc(Fraction(value * rate, 10_000)))
    return value


MODELS = {
    bps_mul: lambda value, bps: fitted(Fraction(value * bps, 10_000)),
    bps_div: lambda value, bps: fitted(Fraction(value * 10_000, bps)),
    apply_bps: lambda value, bps: slow_decay(value, bps, 1),
    decay: slow_decay,
    safe_mul: lambda a, b: fitted(a * b),
    safe_div: lambda a, b: fitted(Fraction(a, b)),
}


def outcome(fn, *args, **options):
    try:
        return fn(*args, **options)
    except OverflowError:
        return "overflow"
    except ZeroDivisionError:
        return "zero"


def test_ten_thousand_seeded_tuples_are_deterministic_and_agree_with_exact_fractions():
    random = Random(4)
    edges = [0, 1, -1, 9_999, 10_000, 10_001, 19_999, 20_000, 20_001, MAX, MIN]

    def number():
        if random.random() < 0.3:
            return random.choice(edges)
        return random.choice([1, -1]) * random.getrandbits(random.choice([4, 14, 32, 63]))

    errors = set()
    for _ in range(10_000):
        fn = random.choice(list(MODELS))
        args = (number(), number(), random.randrange(8)) if fn is decay else (number(), number())
        result = outcome(assert_deterministic, fn, args, iterations=2)
        assert result == outcome(MODELS[fn], *args), (fn.__name__, args)
        errors |= {result} & {"overflow", "zero"}
    assert errors == {"overflow", "zero"}


@pytest.mark.parametrize(
    ("fn", "args", "expected"),
    [
        (bps_mul, (-19_999, 1), -1),
        (bps_mul, (MAX, 10_000), MAX),
        (bps_div, (-1, 3), -3_333),
        (bps_div, (MIN, 10_000), MIN),
        (apply_bps, (-999, 1_000), -900),
        (apply_bps, (MAX, 20_000), -MAX),
        (safe_div, (7, -2), -3),
        (safe_div, (-7, -2), 3),
        (safe_mul, (2**62, -2), MIN),
        (decay, (1_000, 1_000, 0), 1_000),
        (decay, (1_000, 1_000, MAX), 9),
        (decay, (1_000, 20_000, MAX), -1_000),
        (decay, (1_000, 20_000, MAX - 1), 1_000),
    ],
)
def test_results_truncate_toward_zero_and_only_they_must_fit(fn, args, expected):
    assert fn(*args) == expected


@pytest.mark.parametrize(
    ("fn", "args", "error"),
    [
        (safe_div, (0, 0), DivisionByZeroError),
        (bps_div, (1, 0), DivisionByZeroError),
        (decay, (1, 1, -1), UnderflowError),
        (safe_mul, (2**62, 2), IntegerOverflowError),
        (safe_mul, (MAX + 1, 0), IntegerOverflowError),
        (safe_div, (MIN, -1), IntegerOverflowError),
        (apply_bps, (MAX, -1), IntegerOverflowError),
        (decay, (1, -10_000, MAX), IntegerOverflowError),
        (bps_mul, (100, 0.5), TypeError),
        (bps_mul, (True, 1), TypeError),
        (safe_mul, ("a", 2), TypeError),
    ],
)
def test_what_has_no_exact_answer_is_an_error(fn, args, error):
    with pytest.raises(error):
        fn(*args)


def test_the_module_and_each_function_scan_clean():
    assert scan_paths(integer_math.__file__) == []
    for fn in MODELS:
        assert_no_forbidden_ops(fn)


def test_the_examples_in_the_docstrings_hold():
    assert doctest.testmod(integer_math) == (0, len(MODELS))
