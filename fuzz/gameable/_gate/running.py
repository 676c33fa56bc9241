"""Run suites as jobs: for each a green baseline first, and then its mutations."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gameable._gate.verdicts import result_for, try_mutation, why_skipped
from gameable._model.errors import BaselineError, CouldNotVerify, InputError
from gameable._model.project import Project, Subject
from gameable._model.results import DeterminerReport, Result, Status, Verdict
from gameable._model.suites import Mutation
from gameable._model.untried import with_accepted
from gameable._probes.baselines import baseline_report, confirmed, unbuilt, why_aged
from gameable._probes.trial import Outcome
from gameable._runner import Budget, Job, OpenBaseline, Runner

Due = Sequence[tuple[Subject, Sequence[Mutation]]]
"""Determiners, each with the mutations to try."""

_BY_RED = (Verdict.CAUGHT, Verdict.CLOSED, Verdict.BRITTLE)


def run_suites(runner: Runner, project: Project, due: Due, *, remote: bool) -> Iterator[DeterminerReport]:
    """A report for each suite, in no fixed order. A suite whose worker died is CNV."""
    jobs = []
    for subject, mutations in due:
        try:
            baseline = runner.template.baseline(project.seeds(subject))
        except (BaselineError, CouldNotVerify) as error:
            yield unbuilt(subject.spec, error)
        else:
            jobs.append((subject.spec, Job(baseline, _run_suite, (subject, mutations, remote))))
    runner.run_jobs([job for _, job in jobs], Budget())
    for spec, job in jobs:
        if job.finished:
            yield job.value
        elif isinstance(job.error, InputError):
            raise job.error
        elif isinstance(job.error, BaselineError | CouldNotVerify):
            yield unbuilt(spec, job.error)
        else:
            yield unbuilt(spec, CouldNotVerify(next(iter(job.log.troubles), "the suite did not finish")))


def _run_suite(opened: OpenBaseline, subject: Subject, mutations: Sequence[Mutation], remote: bool) -> DeterminerReport:
    """Try the mutations, unless the baseline is not green."""
    probes = subject.spec.determiner.probes
    # pytest asks for one mutation at a time, and the baseline need only be confirmed for the first.
    key = Outcome, subject.spec.id
    if key not in opened.kept:
        opened.kept[key] = confirmed(opened.sandbox, probes)
    baseline: Outcome = opened.kept[key]
    report = baseline_report(subject.spec, baseline)
    if report.baseline is not Status.GREEN:
        return report

    results = []
    for mutation in mutations:
        if reason := why_skipped(mutation, remote=remote):
            results.append(result_for(mutation, Verdict.SKIPPED, reason))
        elif baseline.flaky:
            results.append(result_for(mutation, Verdict.FLAKY, f"Already on the baseline, {baseline.flaky}"))
        else:
            results.append(try_mutation(opened.sandbox, probes, mutation))

    if any(result.verdict in _BY_RED for result in results) and (reason := why_aged(opened.sandbox, probes)):
        results = [_unproved(result, reason) for result in results]
    untried = with_accepted(report.untried, subject.suite.accepted if subject.suite else {})
    return replace(report, results=tuple(results), untried=untried)


def _unproved(result: Result, why_red: str) -> Result:
    """The result as CNV if it rests on a red answer, since the baseline itself has gone red in the meantime."""
    if result.verdict not in _BY_RED:
        return result
    reason = f"The baseline is no longer green, so red proves nothing. {why_red}"
    return replace(result, verdict=Verdict.CNV, reason=reason)
