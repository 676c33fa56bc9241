"""Run the suites of a project: one template, then for each a green baseline, then its mutations."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import count

from gameable._gate.verdicts import result_for, try_mutation, why_skipped, why_untestable
from gameable._model.errors import BaselineError, CouldNotVerify, Problem
from gameable._model.exits import gate_exit
from gameable._model.project import Project, Subject
from gameable._model.results import DeterminerReport, Report, Result, Shard, Status, Verdict
from gameable._model.suites import Mutation
from gameable._probes.baselines import NO_BASELINE, baseline_report, unbuilt
from gameable._probes.trial import Outcome, confirm
from gameable._targets.base import Sandbox, Target, Template


def run_gate(project: Project, target: Target, *, witnesses: bool = False, shard: Shard | None = None) -> Report:
    started = time.monotonic()
    work = list(_share(project.subjects, witnesses, shard))
    reports = {subject.spec.id: skipped for subject, mutations in work if (skipped := skip(subject, mutations))}
    due = [(subject, mutations) for subject, mutations in work if subject.spec.id not in reports]
    problems = project.warnings
    if due:
        try:
            with target.template() as template:
                for report in _run_suites(project, template, due, remote=target.remote):
                    reports[report.id] = report
        except (BaselineError, CouldNotVerify) as error:
            problems += (Problem(str(error)),)
            for subject, _ in due:
                reports.setdefault(subject.spec.id, unbuilt(subject.spec, error, NO_BASELINE))
    determiners = tuple(reports[subject.spec.id] for subject, _ in work)
    ran = sum(bool(result.readings) for determiner in determiners for result in determiner.results)
    seconds = time.monotonic() - started
    return Report("verify", gate_exit(determiners), determiners, ran, seconds, shard=shard, problems=problems)


def mutations_of(subject: Subject, *, witnesses: bool) -> tuple[Mutation, ...]:
    curated = subject.suite.mutations if subject.suite else ()
    exported = subject.witnesses.mutations if witnesses and subject.witnesses else ()
    taken = {mutation.id for mutation in curated}
    return curated + tuple(witness for witness in exported if witness.id not in taken)


def skip(subject: Subject, mutations: Sequence[Mutation]) -> DeterminerReport | None:
    """The report of a determiner that needs no baseline."""
    reason = why_untestable(subject.spec.determiner) or ("" if subject.suite or mutations else "It has no suite.")
    if not reason:
        return None
    results = tuple(result_for(mutation, Verdict.SKIPPED, reason) for mutation in mutations)
    return DeterminerReport(subject.spec.id, Status.SKIPPED, reason, results=results, location=subject.spec.location)


def run_mutation(sandbox: Sandbox, subject: Subject, baseline: Outcome, mutation: Mutation, *, remote: bool) -> Result:
    if reason := why_skipped(mutation, remote=remote):
        return result_for(mutation, Verdict.SKIPPED, reason)
    if baseline.flaky:
        return result_for(mutation, Verdict.FLAKY, f"Already on the baseline, {baseline.flaky}")
    return try_mutation(sandbox, subject.spec.determiner.probes, mutation)


def _share(
    subjects: Sequence[Subject], witnesses: bool, shard: Shard | None
) -> Iterator[tuple[Subject, tuple[Mutation, ...]]]:
    """Mutations are dealt to the shards in turn. A determiner without any takes one turn."""
    turns = count()

    def mine() -> bool:
        return shard is None or next(turns) % shard.count == shard.index - 1

    for subject in subjects:
        mutations = mutations_of(subject, witnesses=witnesses)
        dealt = tuple(mutation for mutation in mutations if mine())
        if dealt or (not mutations and mine()):
            yield subject, dealt


def _run_suites(
    project: Project, template: Template, due: Sequence[tuple[Subject, tuple[Mutation, ...]]], *, remote: bool
) -> Iterator[DeterminerReport]:
    """Suites with the same seed share one sandbox, so that a large snapshot is not copied for each."""

    def seed(entry: tuple[Subject, tuple[Mutation, ...]]) -> list[str]:
        return [script.sql for script in project.seeds(entry[0])]

    with ExitStack() as stack:
        current, sandbox = None, None
        for subject, mutations in sorted(due, key=seed):
            try:
                baseline = template.baseline(project.seeds(subject))
                if sandbox is None or baseline != current:
                    stack.close()
                    sandbox = None
                    current, sandbox = baseline, stack.enter_context(baseline.open())
                yield _run_suite(sandbox, subject, mutations, remote=remote)
            except (BaselineError, CouldNotVerify) as error:
                yield unbuilt(subject.spec, error)


def _run_suite(sandbox: Sandbox, subject: Subject, mutations: Sequence[Mutation], *, remote: bool) -> DeterminerReport:
    baseline = confirm(sandbox, subject.spec.determiner.probes)
    report = baseline_report(subject.spec, baseline)
    if report.baseline is not Status.GREEN:
        return report
    results = tuple(run_mutation(sandbox, subject, baseline, mutation, remote=remote) for mutation in mutations)
    return replace(report, results=results)
