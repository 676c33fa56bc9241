"""Fit a rule to a history that has a few bad rows in it."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

from hypothesis_ddl.learning.clocks import window
from hypothesis_ddl.learning.data import Data
from hypothesis_ddl.profile.facts import WEEK
from hypothesis_ddl.rules.rows import RowRule

R = TypeVar("R", bound=RowRule)


def confirmed(data: Data, rule: R, exceptions: int, *, may_window: bool = True) -> R | None:
    """The rule in the strictest form that the whole table obeys, or None. The sample had so many `exceptions` to it.

    It lets just those rows pass, so that one more is an alarm. Where there are others too, it looks at recent rows.
    """
    options = [rule, replace(rule, strays=rule.strays + exceptions)]
    if may_window and not rule.clock:
        options.append(replace(rule, **window(data, data.site(rule.table), guess=True, last=WEEK, always=True)))
    return next(filter(data.holds, options), None)
