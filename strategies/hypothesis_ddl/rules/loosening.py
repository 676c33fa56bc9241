"""Loosen a red rule as little as will make it hold.

Each limit of a rule has a ladder of looser values, whose last step may drop that limit. All limits go to the top of
their ladders, and then each comes down again as far as it can.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from math import ceil
from typing import Any

from hypothesis_ddl.profile.facts import DAY, HOUR
from hypothesis_ddl.rules.base import WHOLE, InvalidKey, Rule, merged
from hypothesis_ddl.rules.batches import Arrives, BatchSize, NoGaps, RowCount
from hypothesis_ddl.rules.links import Total
from hypothesis_ddl.rules.rows import EachRow, RowRule
from hypothesis_ddl.rules.series import Series
from hypothesis_ddl.rules.usual import SHARES, SIZES, UsualValues
from hypothesis_ddl.rules.values import Values

Holds = Callable[[Rule], bool]
Change = dict[str, Any]
"""New values for some keys of a rule. Under `without` stands an item that leaves `each_of`."""

_STRAYS = (1, 3, 10)
_HABIT = 500
_TOLERANCES = (100, 200, 500, 1000, 2000, 3500, 5000)
_SHARES = (*range(1000, WHOLE, 1000), 9500)
_FACTORS = (1.5, 2, 3, 5, 8, 10, 20, 30, 50)
_UNITS = (100, 0.01, 1000, 0.001, 10**6, 10**-6)
_RUNGS = 12


@dataclass(frozen=True)
class _Ladder:
    steps: Sequence[Change]
    drifts: bool = False
    """What has passed this limit is likely to go on moving. One step more spares the owner tomorrow's alarm."""


def loosened(rule: Rule, holds: Holds, today: date) -> list[Rule]:
    """The rules that take the place of a red one. Its parts that hold stay as they are, and come first.

    A part that no limit can fit is left out, so the list may be empty.
    """
    sound, mended = [], []
    for atom in rule.atoms():
        if holds(atom):
            sound.append(atom)
        elif looser := _loosened_atom(atom, holds, today):
            mended.append(looser)
    return list(merged([*sound, *mended]))


def _loosened_atom(rule: Rule, holds: Holds, today: date) -> Rule | None:
    ladders = [ladder for ladder in _ladders(rule, holds, today) if ladder.steps]
    chosen = [ladder.steps[-1] for ladder in ladders]

    def fits() -> bool:
        candidate = _changed(rule, chosen)
        return candidate is None or holds(candidate)

    if not fits():
        return None
    for at, ladder in enumerate(ladders):
        for rung, step in enumerate([{}, *ladder.steps]):
            chosen[at] = step
            if fits():
                # The last step may drop the limit, which is more than headroom.
                if rung and ladder.drifts and rung + 1 < len(ladder.steps):
                    chosen[at] = ladder.steps[rung]
                break
    looser = _changed(rule, chosen)
    return None if looser is None or _cannot_fail(looser, holds) else looser


def _changed(rule: Rule, changes: Sequence[Change]) -> Rule | None:
    """The rule with these changes, or None if it then asks for nothing."""
    keys = {key: value for change in changes for key, value in change.items() if key != "without"}
    if isinstance(rule, RowCount | BatchSize) and rule.each_of:
        gone = {change.get("without") for change in changes}
        keys["each_of"] = tuple(value for value in rule.each_of if value not in gone)
        if not keys["each_of"]:
            return None
    changed = replace(rule, **keys)
    if isinstance(changed, UsualValues) and changed.limits.keys().isdisjoint(SIZES):
        changed = replace(changed, typical=None, lowest=None, highest=None)
    try:
        changed.check()
    except InvalidKey:
        return None
    return changed


def _cannot_fail(rule: Rule, holds: Holds) -> bool:
    """Whether a rule about rows now lets so many pass that it would hold if all were bad."""
    if not isinstance(rule, RowRule) or not rule.strays:
        return False
    scope = {key: getattr(rule, key) for key in ("table", "strays", "tolerance", "clock", "unit", "last")}
    return holds(EachRow(holds="1 = 0", **scope))


def _ladders(rule: Rule, holds: Holds, today: date) -> Iterator[_Ladder]:
    """Those that come first are lowered first, and so are the likeliest to stay as they were."""
    if isinstance(rule, Series):
        yield _Ladder(_above("factor", rule.factor, _FACTORS) if rule.steady else [])
    elif isinstance(rule, RowRule):
        yield from _row_ladders(rule, holds)
    elif isinstance(rule, UsualValues):
        yield from _usual_ladders(rule)
    elif isinstance(rule, RowCount | BatchSize):
        yield from _count_ladders(rule)
    elif isinstance(rule, Arrives):
        yield _Ladder(_longer("within", rule.within))
    elif isinstance(rule, NoGaps):
        first = rule.history * max(rule.every // DAY, 1) + 3
        days = (str(today - timedelta(back)) for back in range(first, -2, -1))
        yield _Ladder([{"after": day} for day in days if day > rule.after])
        if rule.due is not None:
            later = [{"due": rule.due + hours * HOUR} for hours in (3, 6, 12, 24, 48)]
            yield _Ladder([*later, {"due": None}])
        if rule.since:
            yield _Ladder([*_above("tolerance", rule.tolerance, _TOLERANCES), {"since": "", "tolerance": 0}])
    elif isinstance(rule, Total):
        yield _Ladder(_above("margin", rule.margin, (0.11, 1.1)))


def _row_ladders(rule: RowRule, holds: Holds) -> Iterator[_Ladder]:
    shares = _above("tolerance", rule.tolerance, _TOLERANCES)
    if holds(replace(rule, tolerance=max(rule.tolerance, _HABIT))):
        yield _Ladder([*_above("strays", rule.strays, _STRAYS), *shares])
    else:
        # So large a share of the rows are no strays, and their number will grow with the table.
        yield _Ladder(shares, drifts=True)
    if isinstance(rule, Values):
        yield _Ladder([{"shortest": length} for length in range(rule.shortest - 1, 0, -1)])
        if rule.below:
            yield _Ladder([{"below": rule.below * 10**digits} for digits in (1, 2, 3)])
        if rule.ahead is not None:
            yield _Ladder(_longer("ahead", rule.ahead))


def _count_ladders(rule: RowCount | BatchSize) -> Iterator[_Ladder]:
    yield from (_Ladder([{"without": value}]) for value in rule.each_of)
    # A share is in basis points, and is kept to whole percents.
    unit = 100 if isinstance(rule, BatchSize) else 1
    if rule.at_least and not rule.each_of:
        yield _Ladder(_smaller("at_least", rule.at_least, unit), drifts=unit == 1)
    if rule.at_most:
        larger = (int(_two_digits(rule.at_most * 1.4**rung)) for rung in range(1, _RUNGS))
        yield _Ladder([{"at_most": value} for value in (*larger, 0)], drifts=unit == 1)
    if isinstance(rule, BatchSize) and rule.fewest:
        yield _Ladder(_smaller("fewest", rule.fewest, 1), drifts=True)


def _usual_ladders(rule: UsualValues) -> Iterator[_Ladder]:
    for name, limit in rule.limits.items():
        dropped: Change = {name: None}
        if name in SHARES:
            dropped |= {"unknown": {"known": ()}, "odd": {"forms": ()}}.get(name, {})
            yield _Ladder([*_above(name, limit, _SHARES), dropped])
            continue
        # A fixed typical value follows a change of unit.
        moved = [{"typical": _two_digits(rule.typical * unit)} for unit in _UNITS] if rule.typical else []
        yield _Ladder([*_above(name, limit, _FACTORS), *moved, dropped])
    for key, step in (("lowest", 1 / 3), ("highest", 3)):
        if bound := getattr(rule, key):
            wider = (_two_digits(bound * step**rung) for rung in range(1, _RUNGS))
            yield _Ladder([{key: value} for value in (*wider, None)], drifts=True)


def _above(key: str, value: float, rungs: Sequence[float]) -> list[Change]:
    return [{key: rung} for rung in rungs if rung > value]


def _smaller(key: str, value: int, unit: int) -> list[Change]:
    """Ever smaller multiples of the unit, down to 0."""
    steps = []
    while value:
        value = min(int(_two_digits(value * 0.7)), value - 1) // unit * unit
        steps.append({key: value})
    return steps


def _longer(key: str, seconds: int) -> list[Change]:
    spans = (max(seconds, HOUR) * 1.5**rung for rung in range(1, _RUNGS))
    return [{key: ceil(span / DAY) * DAY if span > 2 * DAY else ceil(span / HOUR) * HOUR} for span in spans]


def _two_digits(number: float) -> float:
    rounded = float(f"{number:.2g}")
    return int(rounded) if rounded.is_integer() else rounded
