"""Hypothesis as a search engine: seeded, quiet, and leaving nothing behind."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from random import Random
from typing import TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, find, settings
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.errors import HypothesisWarning, NoSuchExample, Unsatisfiable
from hypothesis.internal.conjecture import providers
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")


class _Escape(BaseException):
    """Carries an exception past Hypothesis, which would take it for a failure and try to shrink it."""


def smallest(strategy: SearchStrategy[T], wanted: Callable[[T], bool], seed: str, examples: int) -> T | None:
    """Draw up to that many examples, and shrink the first that is wanted. To be called while `isolated`."""

    def condition(example: T) -> bool:
        try:
            return wanted(example)
        except Exception as error:
            raise _Escape(error) from None

    chosen = settings(
        settings.get_profile("default"),
        max_examples=examples,
        database=None,
        derandomize=False,
        deadline=None,
        verbosity=Verbosity.quiet,
        phases=(Phase.generate, Phase.shrink),
        suppress_health_check=list(HealthCheck),
    )
    try:
        with suppress(NoSuchExample, Unsatisfiable):
            return find(strategy, condition, settings=chosen, random=Random(seed))
    except _Escape as escape:
        raise escape.args[0] from None
    return None


def examples(strategy: SearchStrategy[T], number: int) -> list[T]:
    """The same few examples in every run, the simplest first."""
    drawn: list[T] = []

    def keep(example: T) -> bool:
        drawn.append(example)
        return False

    smallest(strategy, keep, "examples", number)
    return drawn


@contextmanager
def isolated() -> Iterator[None]:
    """Hypothesis mixes constants from whatever modules are loaded into its draws, and caches them in `.hypothesis/`.

    Then a seed would not repeat from one process to the next, and a folder would appear in the user's project.
    """
    local_constants, home = providers._get_local_constants, storage_directory(intent_to_write=False).path
    providers._get_local_constants = providers.Constants  # type: ignore[attr-defined]
    providers.CONSTANTS_CACHE.cache.clear()
    set_hypothesis_home_dir(os.devnull)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", HypothesisWarning)
            yield
    finally:
        providers._get_local_constants = local_constants
        providers.CONSTANTS_CACHE.cache.clear()
        set_hypothesis_home_dir(home)
