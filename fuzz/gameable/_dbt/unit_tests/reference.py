"""What the unchanged model gives on a fixture, where a test can rely on it.

A test must pass on any day, in any time zone, and whichever row the engine reads first. So the model is also run as
its *twins*, each of which differs in one such respect, and only answers on which all agree are used.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta

from sqlglot import exp

from gameable._dbt.unit_tests.drawing import Fixture
from gameable._dbt.unit_tests.hints import is_clock
from gameable._dbt.unit_tests.lineage import Origin
from gameable._dbt.unit_tests.running import Answer, Runner, Texts, split
from gameable._dbt.unit_tests.subject import Column, Subject
from gameable._dbt.unit_tests.values import Kind, Unfit, is_writable

_LATER = (timedelta(days=1, hours=5, minutes=7, seconds=11), timedelta(days=9000, hours=13))
_MOST_RETRIES = 60
"""How often a batch is halved, to find the fixtures on which the model fails."""
_ZONED = re.compile(r"(?i)tz|zone|to_timestamp|strptime|now|today|current_")
_NO_NUMBERS = ("nan", "-nan", "inf", "-inf", "infinity", "-infinity", "-0.0", "-0")


class Reference:
    def __init__(self, subject: Subject, runner: Runner, *, for_tests: bool, varying: Collection[str]) -> None:
        """Without `for_tests`, an answer need not hold on the user's own database.

        `varying` names the columns that Jinja may fill otherwise in another run.
        """
        self._subject, self._runner, self._for_tests = subject, runner, for_tests
        self.origins = subject.lineage.outputs() if subject.lineage else {}
        steady = [each for each in subject.outputs if each.name not in varying]
        self.columns = [each for each in steady if not for_tests or self._can_expect(each)]
        """The columns of every answer."""
        self._twins = [(twin.sql(subject.translator.engine), "") for twin in self._other_readings()]
        if for_tests and self._may_use_zone():
            self._twins += [(subject.sql, zone) for zone in subject.pad.zones]
        self._keys: list[tuple[str, ...]] = []
        self._filled: set[str] = set()

    def origin(self, column: Column) -> Origin:
        return self.origins.get(column.name.lower(), Origin())

    def settle(self, ordinary: Fixture) -> None:
        """Leave out the columns on which the twins disagree even here, and note which tests of the model hold."""
        self._runner.load([ordinary, ordinary[::-1]])
        runs = [self._runner.answers(self._subject.sql, self.columns, 2)]
        runs += [self._runner.answers(sql, self.columns, 1, zone=zone) for sql, zone in self._twins]
        tables = [[split(line) for line in answer or ()] for run in runs for answer in run]
        steady = []
        for at, column in enumerate(self.columns):
            values = {tuple(sorted(repr(row[at]) for row in rows)) for rows in tables}
            if len(values) == 1 and all(self._can_write(row[at], column) for row in tables[0]):
                steady.append(at)
        rows = [tuple(row[at] for at in steady) for row in tables[0]]
        self.columns = [self.columns[at] for at in steady]
        promises, names = self._subject.promises, self._names()
        self._keys = [key for key in promises.keys if set(key) <= set(names) and self._is_unique(rows, key)]
        self._filled = {name for name in names if name in promises.filled and self._is_filled(rows, name)}

    def load(self, fixtures: Sequence[Fixture]) -> list[Answer]:
        """Load the fixtures into the runner, and give the answer on each. It is None where no test may use it."""
        count, run = len(fixtures), self._runner.answers
        both = self._in_both_orders(fixtures, retries=0)
        if None in both:
            # Rows on which the model fails would make every mutant fail too. They are sought in one order only,
            # or the retries would all be spent before the other is reached.
            answers = run(self._subject.sql, self.columns, count, retries=_MOST_RETRIES)
            sound = [() if answer is None else rows for rows, answer in zip(fixtures, answers, strict=True)]
            both = self._in_both_orders(sound, retries=_MOST_RETRIES // 4)
            both[:count] = [None if answer is None else each for each, answer in zip(both, answers, strict=False)]
        runs = [both[:count], both[count:]]
        runs += [run(sql, self.columns, count, retries=20, zone=zone) for sql, zone in self._twins]
        return [
            each[0] if len(set(each)) == 1 and self._is_usable(each[0]) else None for each in zip(*runs, strict=True)
        ]

    def _in_both_orders(self, fixtures: Sequence[Fixture], retries: int) -> list[Answer]:
        """Load the fixtures, and after them each with its rows reversed. Give the model's answers on all those."""
        self._runner.load([*fixtures, *(rows[::-1] for rows in fixtures)])
        return self._runner.answers(self._subject.sql, self.columns, 2 * len(fixtures), retries=retries)

    def _is_usable(self, answer: Answer) -> bool:
        """Whether it has rows, which a test can spell, and which the model's own data tests accept."""
        rows = [split(line) for line in answer or ()]
        return (
            bool(rows)
            and all(self._can_write(text, each) for row in rows for text, each in zip(row, self.columns, strict=False))
            and all(self._is_unique(rows, key) for key in self._keys)
            and all(self._is_filled(rows, name) for name in self._filled)
        )

    def _names(self) -> list[str]:
        return [each.name.lower() for each in self.columns]

    def _is_unique(self, rows: Sequence[Texts], key: Sequence[str]) -> bool:
        places = [self._names().index(name) for name in key]
        return len({tuple(row[at] for at in places) for row in rows}) == len(rows)

    def _is_filled(self, rows: Sequence[Texts], name: str) -> bool:
        at = self._names().index(name)
        return all(row[at] is not None for row in rows)

    def _can_write(self, text: str | None, column: Column) -> bool:
        if text is None or not self._for_tests:
            return True
        if not is_writable(text) or (column.type.kind is not Kind.TEXT and text.lower() in _NO_NUMBERS):
            return False
        try:
            self._subject.expected(column, text)
        except Unfit:
            return False
        return True

    def _can_expect(self, column: Column) -> bool:
        subject = self._subject
        return subject.translator.can_expect(subject.model, column.name, column.type, self.origin(column))

    def _may_use_zone(self) -> bool:
        """A generous guess, which only saves time."""
        subject = self._subject
        columns = [*subject.outputs, *(column for each in subject.inputs for column in each.columns.values())]
        return any(each.type.kind is Kind.INSTANT for each in columns) or bool(_ZONED.search(subject.sql))

    def _other_readings(self) -> Iterator[exp.Expr]:
        tree = self._subject.tree
        if tree is None:
            return
        for later in _LATER:
            twin = tree.copy()
            for node in list(twin.walk()):
                if moved := self._later(node, later):
                    node.replace(moved)
            if twin != tree:
                yield twin
        if tree.find(exp.RowNumber):
            # The two differ exactly where rows tie, and then the engine is free to number them either way.
            twin = tree.copy()
            for node in list(twin.find_all(exp.RowNumber)):
                node.replace(exp.Rank())
            yield twin
        if self._for_tests:
            yield from self._subject.translator.twins(tree)

    def _later(self, node: exp.Expr, later: timedelta) -> exp.Expr | None:
        """What the node would be in a later run, where that is something else."""
        if is_clock(node):
            if isinstance(node, exp.CurrentDate):
                return exp.Paren(this=node.copy() + exp.Literal.number(later.days))
            seconds = exp.Interval(this=exp.Literal.string(int(later.total_seconds())), unit=exp.var("SECOND"))
            return exp.Paren(this=node.copy() + seconds)
        return None
