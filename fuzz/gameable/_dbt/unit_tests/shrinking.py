"""Makes a fixture as small and as plain as it can be while it still tells the model from the same mutants."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random

from gameable._dbt.unit_tests.drawing import Fixture

Step = tuple[int, str]
"""Drop the row at that position or, where a column is named, give that its usual value."""

Telling = Callable[[Sequence[Fixture], Sequence[str]], list[set[str] | None]]
"""For each fixture, which of these mutants it tells from the model. None where it is of no use to a test."""

_MOST_PASSES = 6


def shrunk(
    fixture: Fixture, kept: int, mutants: Sequence[str], telling: Telling, size: int, deadline: float
) -> Fixture:
    """The first `kept` rows stay as they are. Each pass tries about `size` smaller fixtures together."""
    random = Random(0)
    steps = _steps(fixture, kept)
    tried = [fixture, *(_taken(fixture, [step]) for step in steps), *_combinations(fixture, steps, size // 2, random)]
    told = telling(tried, mutants)
    wanted = told[0] or set()
    # Mutants that the same fixtures tell apart are very likely to go together, so one can stand for the others.
    alike = {tuple(bool(each and name in each) for each in told): name for name in mutants if name in wanted}
    leaders = list(alike.values())
    passed = [fixture]
    for _ in range(_MOST_PASSES):
        is_enough = [each is not None and each.issuperset(leaders) for each in told]
        safe = [step for step, enough in zip(steps, is_enough[1:], strict=False) if enough]
        if not safe or time.monotonic() > deadline:
            break
        tried = [_taken(fixture, safe[:count]) for count in range(len(safe), 0, -1)]
        tried += _combinations(fixture, safe, size, random)
        found = zip(tried, telling(tried, leaders), strict=True)
        fixture = min((rows for rows, each in found if each and each.issuperset(leaders)), key=_cost, default=fixture)
        passed.append(fixture)
        steps = _steps(fixture, kept)
        told = telling([fixture, *(_taken(fixture, [step]) for step in steps)], leaders)
    found = zip(passed, telling(passed, mutants), strict=True)
    return min((rows for rows, each in found if each and each >= wanted), key=_cost, default=passed[0])


def _cost(fixture: Fixture) -> tuple[int, int]:
    return len(fixture), sum(len(set(row.cells) ^ set(row.usual)) for row in fixture)


def _steps(fixture: Fixture, kept: int) -> list[Step]:
    places = range(len(fixture) - 1, kept - 1, -1)
    steps = [(at, "") for at in places]
    for at in places:
        rough = set(fixture[at].cells) ^ set(fixture[at].usual)
        steps += [(at, name) for name in sorted({name for name, _ in rough})]
    return steps


def _combinations(fixture: Fixture, steps: Sequence[Step], count: int, random: Random) -> list[Fixture]:
    shares = (random.uniform(0.1, 0.9) for _ in range(count))
    found = (_taken(fixture, [step for step in steps if random.random() < share]) for share in shares)
    return list(dict.fromkeys(found))


def _taken(fixture: Fixture, steps: Sequence[Step]) -> Fixture:
    rows = []
    for at, row in enumerate(fixture):
        names = {name for place, name in steps if place == at}
        if "" not in names:
            cells = [cell for cell in row.cells if cell[0] not in names]
            cells += [cell for cell in row.usual if cell[0] in names]
            rows.append(replace(row, cells=tuple(cells)) if names else row)
    return tuple(rows)
