"""A healthy spread of states: each is used, most rows have ended well, and only the newest are still under way."""

from __future__ import annotations

from gameable._seed.plausible import default_text
from gameable._seed.times import ENDED
from hypothesis_ddl.profile.roles import is_state
from hypothesis_ddl.profile.words import words
from hypothesis_ddl.valid_rows.domains import Domain, ValueKind
from hypothesis_ddl.valid_rows.values import Cell

_UNDER_WAY = {"pending", "queued", "running", "processing", "new", "waiting", "started", "progress", "retrying"}
_FAILED = {"failed", "failure", "error", "errored", "dead", "timeout", "cancelled", "canceled", "aborted", "skipped"}
_WITHDRAWN = {"deleted", "archived", "revoked", "cancelled", "canceled", "banned", "disabled", "removed", "discarded"}


def states_of(domain: Domain) -> tuple[Cell, ...]:
    """Its choices if the column holds a state; without any, its default and one that ends well."""
    if not is_state(domain.column) or domain.kind is not ValueKind.TEXT:
        return ()
    if domain.choices or "status" not in words(domain.column.name):
        return domain.choices
    default = default_text(domain) or "active"
    guessed = (default, "done") if _is(default, _UNDER_WAY) else (default,)
    return tuple(state for state in guessed if domain.admits(state))


def state_at(states: tuple[Cell, ...], rank: int) -> Cell:
    """For the row that has `rank` newer ones."""
    others = [state for kind in (_UNDER_WAY, _FAILED) for state in states if _is(state, kind)]
    sound = [state for state in states if state not in others]
    if not sound:
        return states[rank % len(states)]
    if 0 < rank <= len(others):
        return others[rank - 1]
    return sound[max(rank - len(others), 0) % len(sound)]


def left_empty(domain: Domain, state: Cell, *, oldest: bool) -> bool:
    """No error without a failure, no end while under way, and only the oldest row is withdrawn."""
    if not domain.nullable:
        return False
    named = set(words(domain.column.name))
    if named & {"error", "failure", "exception", "traceback"} and domain.kind is ValueKind.TEXT:
        return not _is(state, _FAILED)
    if domain.stamp and named & _WITHDRAWN:
        return not oldest
    return bool(domain.stamp and named & ENDED) and _is(state, _UNDER_WAY)


def _is(state: Cell, kind: set[str]) -> bool:
    return isinstance(state, str) and not kind.isdisjoint(words(state))
