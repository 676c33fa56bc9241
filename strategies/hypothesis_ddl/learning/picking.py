"""Keep the few rules that catch the most, within the false alarms that a project can afford."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeVar

from hypothesis_ddl.faults.fault import Fault, Step
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import ENOUGH_ROWS
from hypothesis_ddl.profile.facts import DAY
from hypothesis_ddl.rules import Arrives, EachGroup, EachRow, InOrder, RowCount, Rule, Unique

T = TypeVar("T")

ALARMS_A_DAY = 0.01
"""For all the guesses of a project together: one false alarm in a hundred days."""


def worth_reading(site: Site, proposed: Sequence[Learned]) -> Sequence[Learned]:
    """The rules without the guesses that a few rows of an application's table suggest, and its next rows may refute.

    Such a table has a primary key, few rows and no steady arrivals. It keeps its laws, and a floor on its size unless
    its rows expire.
    """
    is_fed = any(isinstance(learned.rule, Arrives) for learned in proposed)
    if is_fed or not site.ordinary or not site.table.primary_key or site.rows >= ENOUGH_ROWS:
        return proposed
    expires = any(field.profile.stamp and field.profile.newest < -DAY for field in site.all_fields)

    def is_backed(rule: Rule) -> bool:
        if isinstance(rule, RowCount):
            return not (rule.per or expires)
        return len(rule.tables) > 1 or isinstance(rule, EachRow | EachGroup | InOrder | Unique)

    return [learned for learned in proposed if not learned.evidence or is_backed(learned.rule)]


def pick(data: Data, proposed: Sequence[Learned]) -> list[Learned]:
    """The rules that hold, catch a fault that no other kept rule does, and fit the budget. In their order."""
    caught: set[object] = set()
    kept: list[Learned] = []

    def gain(learned: Learned) -> int:
        return sum(OPERATORS[fault.operator].common for fault in learned.faults if _identity(fault) not in caught)

    def keep(learned: Learned) -> None:
        kept.append(learned)
        caught.update(map(_identity, learned.faults))

    # What the schema says is kept even where a guess would catch the same, since its owner may delete the guess.
    for learned in proposed:
        if not learned.alarms and (gain(learned) or not learned.evidence) and data.holds(learned.rule):
            keep(learned)
    waiting = [learned for learned in proposed if learned.alarms]
    budget = ALARMS_A_DAY
    while waiting := [learned for learned in waiting if learned.alarms <= budget and gain(learned)]:
        best = max(waiting, key=lambda learned: gain(learned) / learned.alarms)
        waiting.remove(best)
        if data.holds(best.rule):
            keep(best)
            budget -= best.alarms
    return [learned for learned in proposed if learned in kept]


def worth(learned: Learned) -> int:
    """How much the rule catches: the more faults, and the commoner they are, the more."""
    return sum(OPERATORS[fault.operator].common for fault in learned.faults)


def over_budget(costs: Mapping[T, tuple[float, int]]) -> set[T]:
    """Of the rules of all tables, each with its alarms and its worth, those that the project cannot afford."""
    risky = sorted((key for key in costs if costs[key][0]), key=lambda key: -costs[key][1] / costs[key][0])
    budget, dropped = ALARMS_A_DAY, set()
    for key in risky:
        if costs[key][0] <= budget:
            budget -= costs[key][0]
        else:
            dropped.add(key)
    return dropped


def _identity(fault: Fault) -> object:
    """Two variants of an operator share their id, and a rule may catch only one."""
    return fault.id, Step(fault).statements
