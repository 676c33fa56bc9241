"""Searches for a few fixtures that together tell a model from its mutants.

The ordinary fixture tells most of them. For the rest, rows are added in rounds: each round tries many additions at
once, and keeps the few that tell the most. What has grown so is then shrunk.
"""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from gameable._dbt.unit_tests.drawing import MOST_SCENES, Fixture, RowMaker
from gameable._dbt.unit_tests.hints import Hints
from gameable._dbt.unit_tests.lineage import Slot
from gameable._dbt.unit_tests.ordinary import NUMBERS_TAKEN, ordinary_fixture
from gameable._dbt.unit_tests.reference import Reference
from gameable._dbt.unit_tests.running import Output, Runner, Texts
from gameable._dbt.unit_tests.shrinking import shrunk
from gameable._dbt.unit_tests.subject import Subject, Untestable, changed_range
from gameable._engines.base import Rejected, Trouble

_BATCH = 160
"""How many fixtures a round tries."""
_LANES = 4
"""A round keeps this many additions at most. Those of different lanes have different keys, so they can be joined."""
_MOST_ROWS = 10
"""Of one input or of the result, before a fixture is shrunk. A reviewer has to check them by eye."""
_MOST_IDLE_ROUNDS = 2
_MOST_FIXTURES = 2
_SHARE_FOR_GROWING = 0.65
"""Of the time that is left. Shrinking needs the rest."""


@dataclass
class Trial:
    """What one fixture shows, when it is run and compared as dbt does it."""

    fixture: Fixture
    expected: Output
    told: dict[str, Sequence[Texts] | None] = field(default_factory=dict)
    """For each mutant that differs: its rows, or None where it fails."""


class _Late(Exception):
    """The time for shrinking is over."""


class Search:
    """Making one finds the ordinary fixture, or raises Untestable."""

    def __init__(
        self,
        subject: Subject,
        mutants: Mapping[str, str],
        seed: int,
        deadline: float,
        *,
        for_tests: bool,
        varying: Collection[str] = (),
    ) -> None:
        self.subject, self._deadline = subject, deadline
        self.hints = Hints(subject)
        self.runner = Runner(subject)
        self._maker = RowMaker(subject, self.hints, seed, for_tests=for_tests)
        self.ordinary = ordinary_fixture(subject, self._maker, self.runner, deadline)
        self.reference = Reference(subject, self.runner, for_tests=for_tests, varying=varying)
        self.reference.settle(self.ordinary)
        if not self.reference.columns or self.reference.load([self.ordinary]) == [None]:
            raise Untestable("None of its columns is sure to be the same in every run, on the same rows.")
        self._written = mutants
        self._runnable: dict[str, str] = {}
        self.refused: set[str] = set()
        """The mutants that fail even without rows, or never end. Nobody would miss those."""
        self.hidden: set[str] = set()
        """Those that change values only by changing a type. dbt casts the expected values too, and sees nothing."""
        self.reached: set[str] = set()
        """The mutants that were run before the time ran out."""
        self.is_complete = True
        self._longest_trial = 0.0
        self._size = _BATCH if self.runner.runs_many else _BATCH // 12

    def sql_of(self, mutant: str) -> str:
        """Raises Rejected."""
        if mutant not in self._runnable:
            self._runnable[mutant] = self.subject.runnable(self._written[mutant])
        return self._runnable[mutant]

    def trial(self, fixture: Fixture, mutants: Sequence[str]) -> Trial:
        """Run the model and these mutants on one fixture, each on its own. Raises Rejected where the model fails."""
        runner, columns = self.runner, self.reference.columns
        started = time.monotonic()
        runner.load([fixture, ()])
        trial = Trial(fixture, runner.output(self.subject.sql, 0, columns))
        for name in mutants:
            if name not in self.reached and self._is_late(self._deadline):
                continue
            self.reached.add(name)
            try:
                actual = runner.output(self.sql_of(name), 0, columns)
            except Rejected as rejected:
                if isinstance(rejected.failure, Trouble):  # Such as a recursion that never ends.
                    self.refused.add(name)
                elif self._binds(name):
                    trial.told[name] = None
                continue
            if not runner.passes(actual, trial.expected, columns):
                trial.told[name] = actual.rows
            elif not runner.passes(trial.expected, actual, columns):
                self.hidden.add(name)
        self._longest_trial = max(self._longest_trial, time.monotonic() - started)
        return trial

    def has_time(self) -> bool:
        """Whether a further trial would end before the deadline."""
        return time.monotonic() < self._deadline - self._longest_trial

    def edge_trials(self, mutants: Sequence[str], *, keep_ordinary: bool, shrink: bool = True) -> list[Trial]:
        """Fixtures for the mutants that the ordinary one misses. With `keep_ordinary`, the first starts with that."""
        trials: list[Trial] = []
        living = [name for name in mutants if name in self.reached - self.refused - self.hidden]
        while living and len(trials) < _MOST_FIXTURES:
            # What is found counts only after a trial, so the time for that is set aside.
            now, end = time.monotonic(), self._deadline - self._longest_trial
            fixture, told, is_full = self._grown(living, now + (_SHARE_FOR_GROWING if shrink else 1) * (end - now))
            if told and shrink:
                kept = len(self.ordinary) if keep_ordinary and not trials else 0
                with suppress(_Late):
                    fixture = shrunk(fixture, kept, told, partial(self._telling_by, end), self._size)
            trial = self.trial(fixture, told)
            if trial.told:
                trials.append(trial)
            if not (trial.told and is_full):
                break
            living = [name for name in living if name not in trial.told]
        return trials

    def _grown(self, mutants: Sequence[str], deadline: float) -> tuple[Fixture, list[str], bool]:
        """The ordinary fixture with additions, the mutants that those told, and whether it has no room for more."""
        fixture, living, idle, is_full = self.ordinary, list(mutants), 0, False
        first = 1 if len(self.ordinary) <= len(self.subject.inputs) else NUMBERS_TAKEN
        numbers = list(range(first, 1000, MOST_SCENES))
        unconfirmed: list[str] = []
        while living and idle < _MOST_IDLE_ROUNDS and fixture and not is_full and not self._is_late(deadline):
            foci = [self._focus(name) for name in living]
            lanes = [at % _LANES for at in range(self._size * (1 + idle))]
            additions = [self._maker.addition(fixture, numbers[lane], foci) for lane in lanes]
            told = self._telling([fixture + rows for rows in additions], living, deadline)
            chosen = _chosen(additions, lanes, told)
            fixture, count, rows = self._joined(fixture, [additions[at] for at in chosen])
            idle = 0 if count else idle + 1
            used = {numbers[lanes[at]] for at in chosen[:count]}
            numbers = [nth for nth in numbers if nth not in used]
            unconfirmed += [name for name in living if any(name in (told[at] or ()) for at in chosen[:count])]
            living = [name for name in living if name not in unconfirmed]
            is_full = max(rows, *Counter(row.input for row in fixture).values()) >= _MOST_ROWS
            if unconfirmed and (idle == 1 or not living) and not is_full and time.monotonic() < deadline:
                # A later addition can undo an earlier one, such as by giving a partner to a row that had none.
                (still,) = self._telling([fixture], unconfirmed)
                living += [name for name in unconfirmed if name not in (still or ())]
                unconfirmed = []
        return fixture, [name for name in mutants if name not in living], is_full

    def _joined(self, fixture: Fixture, additions: Sequence[Fixture]) -> tuple[Fixture, int, int]:
        """The fixture with as many of the first additions as go together, their number, and its result's size."""
        grown = [fixture]
        for rows in additions:
            grown.append(grown[-1] + rows)
        answers = self.reference.load(grown) if additions else []
        for count, answer in reversed(list(enumerate(answers))):
            if answer and self._maker.is_valid(grown[count]) and (count <= 1 or len(answer) <= _MOST_ROWS + 3):
                return grown[count], count, len(answer)
        return fixture, 0, 0

    def _telling_by(self, end: float, fixtures: Sequence[Fixture], mutants: Sequence[str]) -> list[set[str] | None]:
        """As `_telling`, but it raises where that would give only a part of the answer."""
        told = self._telling(fixtures, mutants, end)
        if self._is_late(end):
            raise _Late
        return told

    def _telling(
        self, fixtures: Sequence[Fixture], mutants: Sequence[str], deadline: float = float("inf")
    ) -> list[set[str] | None]:
        """For each fixture, the mutants that it tells from the model. None where no test may use it."""
        expected = self.reference.load(fixtures)
        told = [
            set[str]() if answer and len(answer) <= 2 * _MOST_ROWS and self._maker.is_valid(rows) else None
            for rows, answer in zip(fixtures, expected, strict=True)
        ]
        for name in mutants:
            if self._is_late(deadline):
                break
            if name in self.refused:
                continue
            answers = self.runner.answers(self.sql_of(name), self.reference.columns, len(fixtures), retries=10)
            if self.runner.had_trouble:
                self.refused.add(name)
            for each, wanted, answer, fails in zip(told, expected, answers, self.runner.failed, strict=True):
                if each is not None and (fails or answer not in (None, wanted)):
                    each.add(name)
        return told

    def _focus(self, mutant: str) -> set[Slot]:
        """The slots behind the names on the lines that the mutant changes."""
        old, new = self.subject.model.sql, self._written[mutant]
        # Only the mutant names the column of a filter that it adds.
        lines = f"{_changed_lines(old, new)}\n{_changed_lines(new, old)}"
        return {slot for word in re.findall(r"\w+", lines.lower()) for slot in self.hints.named.get(word, ())}

    def _binds(self, mutant: str) -> bool:
        """Whether the engine takes a mutant that has failed on rows. The runner's second fixture must be empty."""
        try:
            self.runner.output(self.sql_of(mutant), 1, self.reference.columns)
        except Rejected:
            self.refused.add(mutant)
        return mutant not in self.refused

    def _is_late(self, deadline: float) -> bool:
        if time.monotonic() > deadline:
            self.is_complete = False
        return time.monotonic() > deadline


def _changed_lines(text: str, other: str) -> str:
    """The lines of the text in which the other differs."""
    start, end = changed_range(text, other)
    return text[text.rfind("\n", 0, start) + 1 : end] + text[end:].partition("\n")[0]


def _chosen(additions: Sequence[Fixture], lanes: Sequence[int], told: Sequence[set[str] | None]) -> list[int]:
    """The positions of a few additions, each of which tells the most further mutants for its rows."""
    chosen: list[int] = []
    covered: set[str] = set()
    least = 0.0
    while True:
        taken = {lanes[at] for at in chosen}
        gains = {at: each - covered for at, each in enumerate(told) if each and lanes[at] not in taken}
        worth = {at: len(gain) / (len(additions[at]) + 1) for at, gain in gains.items()}
        best = max(worth, key=worth.__getitem__, default=None)
        # A further round finds an addition that is worth more than one which is much poorer than the first.
        if best is None or worth[best] <= least:
            return chosen
        least = least or worth[best] / 3
        chosen.append(best)
        covered |= gains[best]
