"""What follows a search: a cure for each finding, and a replay of the witnesses of earlier runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from gameable._engines.base import Baseline
from gameable._model.project import Subject
from gameable._model.results import Result, Status, Verdict
from gameable._model.specs import Probe
from gameable._probes.trial import trial_until_red
from gameable._runner import Job, OpenBaseline
from gameable._search.case import Case
from gameable._search.cures import Cured, cure_for
from gameable._search.ledger import earlier_witnesses
from gameable._search.owed import Owed, Task
from gameable._search.tester import Observation

_NO_TIME = "The run ended before a cure was found."


class FollowUp:
    """Follows up one determiner's findings. It may be called again as more are found, and repeats no work."""

    def __init__(self, subject: Subject, owed: Owed, *, wants_cures: bool) -> None:
        self._subject = subject
        self._owed = owed
        self._wants_cures = wants_cures
        self._standing: set[str] = set()
        self._replay_jobs: dict[str, Job[Observation]] = {}
        self._cure_jobs: dict[tuple[str, tuple[str, ...]], Job[Cured]] = {}

    def replay(self, baseline: Baseline, findings: Sequence[Result]) -> Iterator[Sequence[Job[Any]]]:
        """See what has become of the earlier witnesses. One that is a finding again needs no replay."""
        witnesses = [each for each in findings if each.verdict is Verdict.GAMEABLE]
        proved = {witness.apply for witness in witnesses}
        new = {}
        for sql in earlier_witnesses(self._subject, witnesses):
            if sql.strip() in proved:
                self._standing.add(sql)
            elif sql not in self._replay_jobs:
                new[sql] = Job(baseline, _replay, (self._subject.spec.determiner.probes, sql))
        self._replay_jobs |= new
        yield [self._owed.add(Task.WITNESSES, job) for job in new.values()]
        self._owed.done(Task.WITNESSES)

    def cure(self, baseline: Baseline, case: Case, findings: Sequence[Result]) -> Iterator[Sequence[Job[Any]]]:
        """Look for the cure of each finding. A finding stands without one, so these jobs are not owed."""
        new = {}
        for finding in filter(self._needs_cure, findings):
            key = finding.apply, finding.covers
            if key not in self._cure_jobs:
                new[key] = Job(baseline, cure_for, (case, finding))
        self._cure_jobs |= new
        yield list(new.values())

    @property
    def replays(self) -> dict[str, Observation]:
        """What has become of each earlier witness, by its SQL."""
        replayed = {sql: job.value for sql, job in self._replay_jobs.items() if job.finished}
        return dict.fromkeys(self._standing, Observation(Status.GREEN, changed=True)) | replayed

    def with_cures(self, findings: Sequence[Result]) -> list[Result]:
        """The findings, each with its cure, or with the reason why it has none."""
        return [self._with_cure(finding) for finding in findings]

    def _with_cure(self, finding: Result) -> Result:
        if not self._needs_cure(finding):
            return finding
        job = self._cure_jobs.get((finding.apply, finding.covers))
        if job is None or not job.finished:
            return replace(finding, stays_open=_NO_TIME)
        return replace(finding, cure=job.value.cure, stays_open=job.value.stays_open)

    def _needs_cure(self, finding: Result) -> bool:
        return self._wants_cures and finding.verdict is Verdict.GAMEABLE and not finding.rewrite


def _replay(opened: OpenBaseline, probes: Sequence[Probe], sql: str) -> Observation:
    outcome = trial_until_red(opened.sandbox, sql, [], probes)
    if outcome.refused:
        return Observation(None)
    if outcome.status is Status.CNV:
        opened.log.troubles.append(outcome.reason)
        return Observation(None, trouble=outcome.reason)
    return Observation(outcome.status, outcome.changed)
