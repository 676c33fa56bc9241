"""What a run owed and did not judge. A run passes only when nothing is untried, or all of it is accepted."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

UNTRIED = "untried-"
"""How the id of each entry starts."""


class Cause(StrEnum):
    """Why something was not judged."""

    BUDGET = "budget"
    """The time, or the number of mutants allowed, ran out first."""
    INTERRUPTED = "interrupted"
    TROUBLE = "trouble"
    """A lock, a time-out, a lost server or a full disk: nothing that the data or the user's SQL is to blame for."""
    CONTROL = "control"
    """With no fault at all, our own rebuild or one of the user's tests was not green."""
    UNREACHED = "unreached"
    """The harness never reached its subject, as when a command did not open the copy."""
    NO_ROWS = "no-rows"
    """There was no row to try it on, and none could be made."""
    SLICE = "slice"
    """It concerns rows that the slice left out."""
    UNSUPPORTED = "unsupported"
    """We cannot run it, such as a test that only dbt can evaluate."""
    STALE = "stale"
    """A stored fault no longer fits what it was written for."""


@dataclass(frozen=True)
class Untried:
    """One claim, model, test, statement, table or range of rows that a run owed and did not judge."""

    id: str
    """Starts with `untried-`, and is the same from run to run, because users accept it by this name."""
    what: str
    """A noun phrase, such as `the faults of orders.total`."""
    cause: Cause
    why: str
    """One sentence. It quotes no value of the user's rows."""
    advice: str = ""
    """What to do about it, such as `Raise --budget.`"""
    accepted: str = ""
    """The user's reason for leaving it untried. Empty while it is still owed."""


def with_accepted(untried: Iterable[Untried], reasons: Mapping[str, str]) -> tuple[Untried, ...]:
    """The same entries, each with the user's reason where `reasons` has one for its id."""
    return tuple(replace(each, accepted=reasons.get(each.id, "")) for each in untried)
