"""Run a large gate's suites on every core."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gameable._engines.base import Target
from gameable._gate.executor import confirmed, run_suite
from gameable._model.errors import BaselineError, CouldNotVerify
from gameable._model.project import Project, Subject
from gameable._model.results import DeterminerReport
from gameable._model.suites import Mutation
from gameable._probes.baselines import unbuilt
from gameable._runner import Budget, Job, OpenBaseline, start_runner


def run_in_workers(
    project: Project, target: Target, due: Sequence[tuple[Subject, Sequence[Mutation]]]
) -> Iterator[DeterminerReport]:
    """A report for each suite, in no fixed order. A suite whose worker died is CNV."""
    with start_runner(target, None, None) as runner:
        jobs = []
        for subject, mutations in due:
            try:
                baseline = runner.template.baseline(project.seeds(subject))
            except (BaselineError, CouldNotVerify) as error:
                yield unbuilt(subject.spec, error)
            else:
                jobs.append((subject.spec, Job(baseline, _run, (subject, mutations))))
        runner.run_jobs([job for _, job in jobs], Budget())
    for spec, job in jobs:
        reason = job.error or next(iter(job.log.troubles), "the suite did not finish")
        yield job.value if job.finished else unbuilt(spec, CouldNotVerify(str(reason)))


def _run(opened: OpenBaseline, subject: Subject, mutations: Sequence[Mutation]) -> DeterminerReport:
    return run_suite(opened.sandbox, subject, mutations, confirmed(opened.sandbox, subject), remote=False)
