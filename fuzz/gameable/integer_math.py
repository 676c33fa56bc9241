"""Shares in basis points, computed without floats, so that every machine gets the same answer.

Operands and results are signed 64-bit integers. What lies between them is exact and may be larger.
Division truncates toward zero, unlike Python's `//`, which rounds down.
"""

__all__ = [
    "DivisionByZeroError",
    "IntegerOverflowError",
    "UnderflowError",
    "apply_bps",
    "bps_div",
    "bps_mul",
    "decay",
    "safe_div",
    "safe_mul",
]

_WHOLE = 10_000
_LIMIT = 1 << 63


class DivisionByZeroError(ZeroDivisionError):
    """The divisor is zero."""


class UnderflowError(ArithmeticError):
    """The number of epochs is negative."""


class IntegerOverflowError(OverflowError):
    """An operand or a result does not fit in a signed 64-bit integer."""


def bps_mul(value: int, bps: int) -> int:
    """That share of `value`, where 10,000 bps is the whole.

    >>> bps_mul(1_000, 250)
    25
    """
    _require_integers(value=value, bps=bps)
    return _fitted(_divide(value * bps, _WHOLE))


def bps_div(value: int, bps: int) -> int:
    """The whole of which `value` is that share. Likewise, `bps_div(part, whole)` is the part's share in bps.

    >>> bps_div(25, 250)
    1000
    """
    _require_integers(value=value, bps=bps)
    return _fitted(_divide(value * _WHOLE, bps))


def apply_bps(value: int, bps: int) -> int:
    """`value` less that share of it.

    >>> apply_bps(1_000, 250)
    975
    """
    _require_integers(value=value, bps=bps)
    return _less_share(value, bps)


def decay(value: int, rate_bps: int, epochs: int) -> int:
    """`value` after `apply_bps` once for each epoch.

    >>> decay(1_000, 1_000, 2)
    810
    """
    _require_integers(value=value, rate_bps=rate_bps, epochs=epochs)
    if epochs < 0:
        raise UnderflowError(f"Cannot decay over {epochs} epochs. Pass 0 or more.")
    for remaining in reversed(range(epochs)):
        following = _less_share(value, rate_bps)
        # Every value overflows or ends up keeping its size, which bounds the work whatever `epochs` is.
        # From there it stands still or only flips its sign.
        if abs(following) == abs(value):
            return value if remaining % 2 else following
        value = following
    return value


def safe_mul(a: int, b: int) -> int:
    """`a * b`, or an error where that does not fit.

    >>> safe_mul(-3, 7)
    -21
    """
    _require_integers(a=a, b=b)
    return _fitted(a * b)


def safe_div(a: int, b: int) -> int:
    """`a` divided by `b`, truncated toward zero.

    >>> safe_div(-7, 2)
    -3
    """
    _require_integers(a=a, b=b)
    return _fitted(_divide(a, b))


def _less_share(value: int, bps: int) -> int:
    return _fitted(value - _divide(value * bps, _WHOLE))


def _divide(dividend: int, divisor: int) -> int:
    if divisor == 0:
        raise DivisionByZeroError("Cannot divide by zero.")
    size = abs(dividend) // abs(divisor)
    return size if (dividend < 0) == (divisor < 0) else -size


def _require_integers(**operands: object) -> None:
    for name, operand in operands.items():
        if not isinstance(operand, int) or isinstance(operand, bool):
            raise TypeError(f"{name} must be an int, not {type(operand).__name__}.")
        _fitted(operand, name)


def _fitted(number: int, name: str = "The result") -> int:
    if not -_LIMIT <= number < _LIMIT:
        raise IntegerOverflowError(f"{name} does not fit in a signed 64-bit integer.")
    return number
