"""One project's gate, taken one mutation at a time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gameable._engines.base import Target
from gameable._gate.executor import SuiteExecutor
from gameable._gate.suites import evaluable, mutations_of, skip
from gameable._gate.verdicts import why_skipped
from gameable._model.errors import BaselineError, CouldNotVerify, GameableError, InputError, Location
from gameable._model.project import Project, Subject
from gameable._model.results import DeterminerReport
from gameable._model.secrets import redact
from gameable._model.suites import Mutation
from gameable._probes.baselines import unbuilt
from gameable._reports.safety import inert, visible


@dataclass(frozen=True)
class Case:
    """One test. Without a mutation it only confirms the baseline, as the gate does for a suite with nothing to try."""

    subject: Subject
    mutation: Mutation | None
    location: Location
    skipped: str = ""


class Gate:
    def __init__(self, project: Project, target: Target, stack: ExitStack, *, witnesses: bool) -> None:
        self._project, self._target, self._stack, self._witnesses = project, target, stack, witnesses
        self.files: dict[Path, list[Case]] = {}
        for subject in project.subjects:
            for case in self._cases(subject):
                self.files.setdefault(case.location.path, []).append(case)

    @property
    def empty(self) -> bool:
        return not any(case.mutation and not case.skipped for cases in self.files.values() for case in cases)

    def run(self, case: Case) -> DeterminerReport:
        if isinstance(self._executor, SuiteExecutor):
            return self._executor.run(case.subject, [case.mutation] if case.mutation else [])
        return unbuilt(case.subject.spec, self._executor)

    @cached_property
    def _executor(self) -> SuiteExecutor | BaselineError | CouldNotVerify:
        """Built by the first test that needs it. A failure is kept too: migrations run once in a process."""
        try:
            template = self._stack.enter_context(self._target.template())
        except (BaselineError, CouldNotVerify) as error:
            return error
        return self._stack.enter_context(closing(SuiteExecutor(self._project, template, remote=self._target.remote)))

    def _cases(self, subject: Subject) -> Iterator[Case]:
        remote, mutations = self._target.remote, mutations_of(subject, witnesses=self._witnesses)
        skipped = report.reason if (report := skip(subject, mutations)) else ""
        for mutation in mutations:
            assert mutation.location
            yield Case(subject, mutation, mutation.location, skipped or why_skipped(mutation, remote=remote))
        if not (mutations if skipped else evaluable(subject, witnesses=self._witnesses, remote=remote)):
            assert subject.spec.location
            yield Case(subject, None, subject.spec.location, skipped)


def explain(error: GameableError | OSError) -> str:
    return printable(str(error) if isinstance(error, InputError | BaselineError) else f"CNV: {error}")


def printable(text: str) -> str:
    return inert(visible(redact(text)))
