"""Suites and mutations as pytest's nodes, and verdicts as its outcomes."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import pytest

from gameable._model.errors import GameableError
from gameable._model.exits import FAILS_GATE, gate_exit
from gameable._model.results import DeterminerReport, Report, Status, Verdict
from gameable._pytest.gate import Case, Gate, explain, printable
from gameable._reports import wording
from gameable._reports.safety import one_line, place, redacted
from gameable._reports.text import result_text


class Stopped(pytest.File):
    """A project that cannot be tested. As a collection error, no `-k` can deselect it."""

    def __init__(self, *, reason: str, **keys: Any) -> None:
        super().__init__(**keys)
        self._reason = reason

    def collect(self) -> NoReturn:
        raise self.CollectError(self._reason)


class SuiteFile(pytest.File):
    def __init__(self, *, gate: Gate, **keys: Any) -> None:
        super().__init__(**keys)
        self._gate = gate

    def collect(self) -> Iterator[pytest.Item]:
        for case in self._gate.files[self.path]:
            name = one_line(case.mutation.id) if case.mutation else "baseline"
            yield MutationTest.from_parent(self, name=name, gate=self._gate, case=case)


class MutationTest(pytest.Item):
    def __init__(self, *, gate: Gate, case: Case, **keys: Any) -> None:
        super().__init__(**keys)
        self._gate, self._case = gate, case
        self.add_marker("gameable")
        if case.skipped:
            self.add_marker(pytest.mark.skip(reason=case.skipped))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self._case.location.line or 1) - 1, f"{self._case.subject.spec.id} {self.name}"

    def runtest(self) -> None:
        try:
            failure = self._judge(self._gate.run(self._case))
        except (GameableError, OSError) as error:
            failure = explain(error)
        if failure:
            pytest.fail(failure.strip("\n"), pytrace=False)

    def _judge(self, found: DeterminerReport) -> str:
        """Why the test fails, if it does."""
        report = redacted(Report("verify", gate_exit([found]), (found,)))
        (determiner,) = report.determiners
        if determiner.baseline is not Status.GREEN:
            title = "RED BASELINE" if determiner.baseline is Status.RED else "CNV"
            heading = f"{title}  {determiner.id}  {place(determiner.location)}"
            return printable(f"{heading}\n{wording.explain_baseline(report, determiner)}")
        for result in determiner.results:
            self.user_properties.append(("verdict", result.verdict.value))
            if result.verdict in FAILS_GATE or result.verdict is Verdict.CNV:
                return result_text(report, determiner, result)
            if result.verdict is Verdict.GAP:
                pytest.xfail(printable(f"gap: {result.reason}"))
            if result.verdict is Verdict.CLOSED:
                at = self._case.location
                warnings.warn_explicit(wording.advice(report, result), pytest.PytestWarning, str(at.path), at.line or 1)
        return ""
