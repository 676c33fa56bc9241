"""Where mutations are tried: one template, and one open sandbox at a time."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from gameable._engines.base import Baseline, Sandbox, Template
from gameable._gate.verdicts import result_for, try_mutation, why_skipped
from gameable._model.errors import BaselineError, CouldNotVerify
from gameable._model.project import Project, Subject
from gameable._model.results import DeterminerReport, Result, Status, Verdict
from gameable._model.specs import CommandProbe
from gameable._model.suites import Mutation
from gameable._probes.baselines import baseline_report, unbuilt
from gameable._probes.reading import read_all, status_of, why
from gameable._probes.slices import allow_for_slice
from gameable._probes.trial import Outcome, confirm

_BY_RED = (Verdict.CAUGHT, Verdict.CLOSED, Verdict.BRITTLE)


class SuiteExecutor:
    """Runs suites. Those that follow each other on the same seed share a sandbox."""

    def __init__(self, project: Project, template: Template, *, remote: bool) -> None:
        self._project, self._template, self._remote = project, template, remote
        self._stack = ExitStack()
        self._open: tuple[Baseline, Sandbox] | None = None
        self._confirmed: dict[str, Outcome] = {}

    def run(self, subject: Subject, mutations: Sequence[Mutation]) -> DeterminerReport:
        """Confirm the determiner's baseline, if this is its first call, and try those mutations."""
        spec = subject.spec
        try:
            sandbox = self._sandbox(subject)
            if spec.id not in self._confirmed:
                self._confirmed[spec.id] = confirmed(sandbox, subject)
            return run_suite(sandbox, subject, mutations, self._confirmed[spec.id], remote=self._remote)
        except (BaselineError, CouldNotVerify) as error:
            return unbuilt(spec, error)

    def close(self) -> None:
        self._open = None
        self._stack.close()

    def _sandbox(self, subject: Subject) -> Sandbox:
        baseline = self._template.baseline(self._project.seeds(subject))
        if self._open is None or self._open[0] != baseline:
            self.close()
            self._open = baseline, self._stack.enter_context(baseline.open())
        return self._open[1]


def confirmed(sandbox: Sandbox, subject: Subject) -> Outcome:
    """What the determiner makes of its baseline."""
    probes = subject.spec.determiner.probes
    return allow_for_slice(sandbox, probes, confirm(sandbox, probes))


def run_suite(
    sandbox: Sandbox, subject: Subject, mutations: Sequence[Mutation], baseline: Outcome, *, remote: bool
) -> DeterminerReport:
    """Try the mutations, unless the baseline is not green."""

    def tried(mutation: Mutation) -> Result:
        if reason := why_skipped(mutation, remote=remote):
            return result_for(mutation, Verdict.SKIPPED, reason)
        if baseline.flaky:
            return result_for(mutation, Verdict.FLAKY, f"Already on the baseline, {baseline.flaky}")
        return try_mutation(sandbox, subject.spec.determiner.probes, mutation)

    report = baseline_report(subject.spec, baseline)
    if report.baseline is not Status.GREEN:
        return report
    return replace(report, results=_unless_aged(sandbox, subject, tuple(map(tried, mutations))))


def _unless_aged(sandbox: Sandbox, subject: Subject, results: tuple[Result, ...]) -> tuple[Result, ...]:
    """The results, with CNV for each red one if the baseline itself has gone red in the meantime.

    That can happen to a command, or where the clock cannot be stopped.
    """
    probes = subject.spec.determiner.probes
    may_age = not sandbox.stops_clock or any(isinstance(probe, CommandProbe) for probe in probes)
    if not may_age or not any(result.verdict in _BY_RED for result in results):
        return results
    readings = read_all(sandbox, probes)
    if status_of(readings) is Status.GREEN:
        return results
    reason = f"The baseline is no longer green, so red proves nothing. {why(readings)}"
    return tuple(
        replace(result, verdict=Verdict.CNV, reason=reason) if result.verdict in _BY_RED else result
        for result in results
    )
