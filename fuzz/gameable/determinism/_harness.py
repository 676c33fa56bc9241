"""Calls a function again and again, and compares what it does."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar, cast

from gameable.determinism._equality import Snapshot, same, snapshot
from gameable.determinism._results import DeterminismError, label_of

_T = TypeVar("_T")
_MOST_ITEMS = 1_000_000


@dataclass(frozen=True)
class _Call:
    """What one call did."""

    result: object
    """For an iterator, the list of its items."""
    lazy: bool
    error: BaseException | None
    arguments: tuple[object, ...]

    def snapshot(self) -> Snapshot:
        return snapshot((self.result, self.lazy, self.error, self.arguments))

    def outcome(self) -> str:
        if self.error is None:
            return f"{'yielded' if self.lazy else 'returned'} {_show(self.result)}"
        raised = f"raised {type(self.error).__name__}: {self.error}"
        return f"yielded {_show(self.result)} and {raised}" if self.lazy else raised


def assert_deterministic(
    fn: Callable[..., _T], args: Iterable[object], *, iterations: int = 10, label: str | None = None
) -> _T:
    """Call `fn(*args)` `iterations` times and return the first result, or raise `DeterminismError` if any differs.

    Each call gets its own copy of `args`, and what it leaves in them counts as part of its result.
    An error that is raised alike each time is raised again.

    - `iterations=1` compares nothing, and a smaller number is a `ValueError`.
    - An argument that cannot be copied, such as a lock, a connection or a sentinel, is shared. A generator among the
      arguments is a `TypeError`, and so is an async `fn`.
    - If `fn` returns an iterator, up to a million of its items are compared, and you get an iterator over them.

    >>> assert_deterministic(sorted, ([3, 1, 2],))
    [1, 2, 3]
    """
    __tracebackhide__ = True
    if iterations < 1:
        raise ValueError(f"iterations must be 1 or more, not {iterations}.")
    copy_arguments = _copier(tuple(args))
    first = _call(fn, copy_arguments())
    # Recorded at once: the next call may change the very object that this one returned.
    expected, outcome, arguments = first.snapshot(), first.outcome(), _show(first.arguments)
    for iteration in range(2, iterations + 1):
        call = _call(fn, copy_arguments())
        if not same(expected, call.snapshot()):
            outputs = outcome, call.outcome()
            if outputs[0] == outputs[1]:
                outputs = (
                    f"{outcome}, leaving the arguments {arguments}",
                    f"{outcome}, leaving the arguments {_show(call.arguments)}",
                )
            name = label or label_of(fn)
            raise DeterminismError(
                f"{name} is not deterministic: iteration {iteration} of {iterations} differs from the first.\n"
                f"  iteration 1 {outputs[0]}\n  iteration {iteration} {outputs[1]}",
                label=name,
                iteration=iteration,
                outputs=outputs,
            )
    if first.error is not None:
        raise first.error
    return cast("_T", iter(cast("list[object]", first.result)) if first.lazy else first.result)


def _copier(args: tuple[object, ...]) -> Callable[[], tuple[object, ...]]:
    # A sentinel would lose its meaning in a copy, and a lock or a connection has none: the calls share those.
    shared: list[object] = []
    snapshot(args, shared)
    advice = "Pass plain data, or build the value inside the function."

    def copy() -> tuple[object, ...]:
        try:
            return deepcopy(args, {id(part): part for part in shared})
        except Exception as error:
            raise TypeError(f"The arguments cannot be copied for each call ({error}). {advice}") from error

    for part in shared:
        if isinstance(part, Iterator):
            raise TypeError(f"The first call would use up the {type(part).__name__} in the arguments. {advice}")
    return copy


def _call(fn: Callable[..., Any], arguments: tuple[object, ...]) -> _Call:
    try:
        result = fn(*arguments)
    except (Exception, SystemExit) as error:
        return _Call(None, False, error, arguments)
    if isinstance(result, Awaitable | AsyncIterator):
        if isinstance(result, Coroutine):
            result.close()
        raise TypeError(f"{label_of(fn)} is asynchronous, and the harness is not. Pass a function that waits for it.")
    if not isinstance(result, Iterator):
        return _Call(result, False, None, arguments)
    items: list[object] = []
    try:
        items += islice(result, _MOST_ITEMS + 1)
    except (Exception, SystemExit) as error:
        return _Call(items, True, error, arguments)
    if len(items) > _MOST_ITEMS:
        raise ValueError(f"{label_of(fn)} yields more than {_MOST_ITEMS:,} items. Cut it short with itertools.islice.")
    return _Call(items, True, None, arguments)


def _show(value: object) -> str:
    try:
        return repr(value)
    except Exception:  # Too many digits, too deep, or a broken __repr__: no reason to fail the check.
        return f"<{type(value).__name__} that cannot be printed>"
