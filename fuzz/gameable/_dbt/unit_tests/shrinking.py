"""Makes a fixture as small and as plain as it can be while it still tells the model from the same mutants."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from random import Random

from gameable._dbt.unit_tests.drawing import Fixture

Step = tuple[int, str]
"""Drop the row at that position or, where a column is named, give that its usual value."""

Telling = Callable[[Sequence[Fixture], Sequence[str]], list[set[str] | None]]
"""For each fixture, which of these mutants it tells from the model. None where it is of no use to a test."""

_MOST_PASSES = 3
_MOST_ATTEMPTS = 2


def shrunk(fixture: Fixture, kept: int, mutants: Sequence[str], telling: Telling, size: int) -> Fixture:
    """The first `kept` rows stay as they are. Each pass tries about `size` smaller fixtures together."""
    random = Random(0)
    steps = _steps(fixture, kept)
    told = telling([fixture, *_singles(fixture, steps), *_combinations(fixture, steps, size // 2, random)], mutants)
    wanted = [name for name in mutants if name in (told[0] or ())]
    hardest = _hardest(wanted, told)

    def descent() -> Iterator[Fixture]:
        """Ever smaller fixtures that tell the hardest mutants."""
        current, after_step = fixture, told[1:]
        for count in range(_MOST_PASSES):
            possible = _steps(current, kept)
            if count and possible:
                after_step = telling(_singles(current, possible), hardest)
            safe = [step for step, each in zip(possible, after_step, strict=False) if each and each.issuperset(hardest)]
            if not safe:
                return
            # Two steps that are safe alone may not be together, such as dropping both rows that show one mistake.
            tried = [_taken(current, safe[:length]) for length in range(len(safe), 0, -1)]
            tried += _combinations(current, safe, size, random)
            current = _smallest(tried, telling(tried, hardest), hardest) or current
            yield current

    for _ in range(_MOST_ATTEMPTS):
        found = [fixture, *descent()]
        results = telling(found, wanted) if found[1:] else told[:1]
        lost = [name for name in wanted if name not in (results[-1] or ())]
        if not lost:
            break
        hardest += lost
    return _smallest(found, results, wanted) or fixture


def _hardest(mutants: Sequence[str], told: Sequence[set[str] | None]) -> list[str]:
    """Leave out each mutant that is told wherever some other one is. A fixture that tells the rest likely tells it."""
    places = {frozenset(at for at, each in enumerate(told) if each and name in each): name for name in mutants}
    return [name for own, name in places.items() if not any(other < own for other in places)]


def _smallest(fixtures: Sequence[Fixture], told: Sequence[set[str] | None], mutants: Sequence[str]) -> Fixture:
    """The smallest that tells all these mutants, or else no rows."""
    enough = (rows for rows, each in zip(fixtures, told, strict=True) if each and each.issuperset(mutants))
    return min(enough, key=_cost, default=())


def _cost(fixture: Fixture) -> tuple[int, int]:
    return len(fixture), sum(len(set(row.cells) ^ set(row.usual)) for row in fixture)


def _steps(fixture: Fixture, kept: int) -> list[Step]:
    places = range(len(fixture) - 1, kept - 1, -1)
    steps = [(at, "") for at in places]
    for at in places:
        rough = set(fixture[at].cells) ^ set(fixture[at].usual)
        steps += [(at, name) for name in sorted({name for name, _ in rough})]
    return steps


def _singles(fixture: Fixture, steps: Sequence[Step]) -> list[Fixture]:
    return [_taken(fixture, [step]) for step in steps]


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
