"""What the caller of a fuzz run may choose."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from gameable._model.results import FailOn, Shard


@dataclass(frozen=True)
class Progress:
    stage: str
    seconds: float
    mutants: int
    witnesses: int


@dataclass(frozen=True)
class Options:
    random_seed: int
    budget: float = 60
    """In seconds, for the whole run."""
    max_mutants: int | None = None
    claim_all: bool = False
    fail_on: FailOn = FailOn.NEW
    jobs: int | None = None
    """None for every core."""
    shard: Shard | None = None
    claimed_only: bool = False
    """Leave out the faults that harm no claim, and so could only be counted as unguarded."""
    cures: bool = True
    """Look for a probe that would catch each witness."""
    scored: bool = True
    """Work out the score, and which other determiners catch each witness."""
    whole_project: bool = True
    """False where only some determiners were asked for. The score is then about the tables that they read."""
    min_score: int | None = None
    """In basis points."""
    on_mutant: Callable[[str, str, str], None] | None = None
    """Told the determiner, the SQL and the result of each mutant."""
    on_progress: Callable[[Progress], None] | None = None
