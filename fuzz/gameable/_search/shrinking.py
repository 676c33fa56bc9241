"""Hypothesis as a search engine: seeded, quiet, and leaving nothing behind."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from random import Random
from typing import TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, find, settings
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.errors import HypothesisWarning, NoSuchExample, Unsatisfiable
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")


class _Escape(BaseException):
    """Carries an exception past Hypothesis, which would take it for a failure and try to shrink it."""


def smallest(strategy: SearchStrategy[T], wanted: Callable[[T], bool], seed: str, examples: int) -> T | None:
    """Draw up to that many examples, and shrink the first that is wanted. To be called while `isolated`."""
    chosen = _settings(examples)
    with _escaping(wanted) as condition, suppress(NoSuchExample, Unsatisfiable):
        return find(strategy, condition, settings=chosen, random=Random(seed))
    return None


def _settings(examples: int) -> settings:
    return settings(
        settings.get_profile("default"),
        max_examples=examples,
        database=None,
        derandomize=False,
        deadline=None,
        verbosity=Verbosity.quiet,
        phases=(Phase.generate, Phase.shrink),
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )


@contextmanager
def _escaping(wanted: Callable[[T], bool]) -> Iterator[Callable[[T], bool]]:
    def condition(example: T) -> bool:
        try:
            return wanted(example)
        except Exception as error:
            raise _Escape(error) from None

    try:
        yield condition
    except _Escape as escape:
        raise escape.args[0] from None


@contextmanager
def isolated() -> Iterator[None]:
    """Keep Hypothesis from writing `.hypothesis/` into the user's project, and make a seed repeat in any process."""
    with ExitStack() as stack:
        stack.callback(set_hypothesis_home_dir, storage_directory(intent_to_write=False).path)
        set_hypothesis_home_dir(os.devnull)
        with suppress(ImportError, AttributeError):
            _ignore_loaded_constants(stack)
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore", HypothesisWarning)
        yield


def _ignore_loaded_constants(stack: ExitStack) -> None:
    """Hypothesis mixes constants from whatever modules are loaded into its draws, and has no setting against that.

    This uses its internals. If a release changes them, the search still works, and only a seed may not repeat.
    """
    from hypothesis.internal.conjecture import providers

    original, nothing = providers._get_local_constants, providers.Constants  # type: ignore[attr-defined]
    forget = providers.CONSTANTS_CACHE.cache.clear
    stack.callback(forget)
    stack.callback(setattr, providers, "_get_local_constants", original)
    providers._get_local_constants = nothing
    forget()
