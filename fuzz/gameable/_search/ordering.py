"""The order in which sweeps take their turns. It draws from the run's seed, so it stands apart from the verdicts."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from gameable._search.case import Case
from hypothesis_ddl.faults.operators import OPERATORS


def in_order(planned: Sequence[tuple[str, str]], case: Case, random: Random) -> list[tuple[str, str]]:
    """The plan with the likeliest findings first. The rest is shuffled, so that another seed covers other ground."""
    guarded = {claim.table for claim in case.guarded}

    def precedence(entry: tuple[str, str]) -> tuple[bool, bool]:
        table, name = entry
        operator = OPERATORS[name]
        return not (operator.plain or operator.needs_rule), table not in guarded

    return sorted(random.sample(planned, len(planned)), key=precedence)
