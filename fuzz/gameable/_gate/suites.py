"""Run the suites of a project: one template, then for each a green baseline, then its mutations."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from gameable._engines.base import Target
from gameable._gate import running
from gameable._gate.running import Due
from gameable._gate.verdicts import result_for, why_skipped
from gameable._model.errors import BaselineError, CouldNotVerify, Exit, Problem
from gameable._model.exits import gate_exit
from gameable._model.project import Project, Subject
from gameable._model.results import DeterminerReport, Report, Shard, Status, Verdict
from gameable._model.specs import CommandProbe
from gameable._model.suites import Expect, Mutation
from gameable._probes.baselines import NO_BASELINE, unbuilt, why_untestable
from gameable._runner import start_runner

_QUERIES_FOR_WORKERS = 500
"""With fewer, starting worker processes would cost more time than they save."""


def run_gate(
    project: Project,
    target: Target,
    *,
    witnesses: bool = False,
    shard: Shard | None = None,
    workers: bool = False,
    run_suites: Callable[[Due], Iterable[DeterminerReport]] | None = None,
) -> Report:
    """With `workers`, a large gate may be run in other processes.

    `run_suites` judges the mutations of determiners that have no probes of their own, as a dbt project's tests.
    """
    started = time.monotonic()
    shard = shard and shard.of(_ids(project.subjects, witnesses))
    work = list(_share(project.subjects, witnesses, shard))
    reports = {}
    if run_suites is None:
        reports = {subject.spec.id: skipped for subject, mutations in work if (skipped := skip(subject, mutations))}
        run_suites = partial(_run_on_target, project, target, workers)
    due = [(subject, mutations) for subject, mutations in work if subject.spec.id not in reports]
    problems = project.warnings
    try:
        if due:
            reports |= {each.id: each for each in run_suites(due)}
    except (BaselineError, CouldNotVerify) as error:
        problems += (Problem(str(error)),)
        reports |= {subject.spec.id: unbuilt(subject.spec, error, NO_BASELINE) for subject, _ in due}

    determiners = tuple(reports[subject.spec.id] for subject, _ in work)
    ran = sum(bool(result.readings) for determiner in determiners for result in determiner.results)
    report = Report("verify", gate_exit(determiners), determiners, ran, shard=shard, problems=problems)
    # A shard without work passes, unless the project has none for any shard.
    has_work = any(evaluable(subject, witnesses=witnesses, remote=target.remote) for subject in project.subjects)
    if shard and has_work and _idle(determiners):
        report = replace(report, exit=Exit.OK, notes=("Every mutation to evaluate fell to another shard.",))
    return replace(report, seconds=time.monotonic() - started)


def _run_on_target(project: Project, target: Target, workers: bool, due: Due) -> list[DeterminerReport]:
    # Suites that follow each other on the same seed share a sandbox.
    due = sorted(due, key=lambda entry: [script.sql for script in project.seeds(entry[0])])
    on_every_core = workers and _gains_by_workers(target, due)
    with start_runner(target, None if on_every_core else 1, None) as runner:
        return list(running.run_suites(runner, project, due, remote=target.remote))


def _gains_by_workers(target: Target, due: Due) -> bool:
    """Whether workers save time and need no copy of their own. A user's commands may not be fit to run side by side."""
    probes = [subject.spec.determiner.probes for subject, _ in due]
    queries = sum(len(own) * len(mutations) for own, (_, mutations) in zip(probes, due, strict=True))
    has_command = any(isinstance(probe, CommandProbe) for own in probes for probe in own)
    return target.shares_baselines and len(due) > 1 and queries >= _QUERIES_FOR_WORKERS and not has_command


def mutations_of(subject: Subject, *, witnesses: bool) -> tuple[Mutation, ...]:
    """The curated mutations; with `witnesses`, also the exported ones that were neither promoted nor accepted."""
    curated = subject.suite.mutations if subject.suite else ()
    exported = subject.witnesses.mutations if witnesses and subject.witnesses else ()
    gaps = (mutation for mutation in curated if mutation.expect is Expect.PASS and not mutation.harmless)
    taken = {mutation.id for mutation in curated} | {finding for gap in gaps for finding in gap.covers}
    return curated + tuple(witness for witness in exported if witness.id not in taken)


def skip(subject: Subject, mutations: Sequence[Mutation]) -> DeterminerReport | None:
    """The report of a determiner that needs no baseline."""
    reason = why_untestable(subject.spec.determiner) or ("" if subject.suite or mutations else "It has no suite.")
    if not reason:
        return None
    results = tuple(result_for(mutation, Verdict.SKIPPED, reason) for mutation in mutations)
    return DeterminerReport(subject.spec.id, Status.SKIPPED, reason, results=results, location=subject.spec.location)


def evaluable(subject: Subject, *, witnesses: bool, remote: bool) -> tuple[Mutation, ...]:
    """The mutations that a green baseline would not skip."""
    determiner = subject.spec.determiner
    if not (determiner.probes or determiner.judged_by):
        return ()
    mutations = mutations_of(subject, witnesses=witnesses)
    return tuple(mutation for mutation in mutations if not why_skipped(mutation, remote=remote))


def _idle(determiners: Sequence[DeterminerReport]) -> bool:
    """Whether nothing went wrong, and nothing was evaluated."""
    return all(
        determiner.baseline in (Status.GREEN, Status.SKIPPED)
        and all(result.verdict is Verdict.SKIPPED for result in determiner.results)
        for determiner in determiners
    )


def _ids(subjects: Sequence[Subject], witnesses: bool) -> Iterator[str]:
    for subject in subjects:
        yield subject.spec.id
        yield from (mutation.id for mutation in mutations_of(subject, witnesses=witnesses))


def _share(
    subjects: Sequence[Subject], witnesses: bool, shard: Shard | None
) -> Iterator[tuple[Subject, tuple[Mutation, ...]]]:
    """Each determiner with this shard's mutations. They are dealt in turn; a determiner without any takes a turn."""
    turns = count()

    def mine() -> bool:
        return shard is None or next(turns) % shard.count == shard.index - 1

    for subject in subjects:
        mutations = mutations_of(subject, witnesses=witnesses)
        dealt = tuple(mutation for mutation in mutations if mine())
        if dealt or (not mutations and mine()):
            yield subject, dealt
