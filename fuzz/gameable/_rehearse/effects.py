"""One thing that a migration does, before it is worded as a result."""

from __future__ import annotations

from dataclasses import dataclass, replace

from gameable._model.locks import Lock
from gameable._model.results import Verdict, slug
from gameable._rehearse.statements import Statement


@dataclass(frozen=True)
class Effect:
    verdict: Verdict
    kind: str
    table: str
    object: str
    sentence: str
    detail: str = ""
    """Part of the id, where one object can have several effects of one kind."""
    statement: Statement | None = None
    reason: str = ""
    """The database's error, or the safe way to write it."""
    destroys: int = 0
    """How many rows or values are gone or changed."""
    is_named: bool = False
    """The statement says which rows it spares, so only real rows can show that this is a loss."""
    only_adds: bool = False
    """It makes something new, and takes nothing away."""
    is_unexplained: bool = False
    """The statements were not seen, so nothing says whether it was asked for."""
    locks: tuple[Lock, ...] = ()
    apply: str = ""

    @property
    def id(self) -> str:
        return slug(f"{self.verdict} {self.kind} {self.object} {self.detail}")


def unexplained(effect: Effect) -> Effect:
    """An effect whose statements were not seen. It is searched for as a loss, and reported as untried."""
    if effect.only_adds:
        return effect
    return replace(effect, verdict=Verdict.LOST, is_unexplained=True)


def asked_or_lost(asked: bool) -> Verdict:
    return Verdict.INTENDED if asked else Verdict.LOST
