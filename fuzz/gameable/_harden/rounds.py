"""Fuzz, pick probes, and fuzz again with them: new probes make new claims.

The remedies of a schema are finite and a round goes on only by adding one, so this ends.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from gameable._engines.base import Target
from gameable._harden.picking import Picker, Picks, Proven, Taste, prove
from gameable._model.errors import CouldNotVerify
from gameable._model.project import Project, Subject
from gameable._model.results import DeterminerReport, Result, State, Status, Verdict
from gameable._model.suites import Expect, Mode, Suite
from gameable._probes.trial import trial
from gameable._runner import Budget, Job, OpenBaseline, Runner
from gameable._search import Options, as_cure, build_case, run_fuzz
from hypothesis_ddl.rules.remedy import merge

_FUZZ_SHARE, _PICK_SHARE = 0.6, 0.5
"""Of the time that is left. What they do not use stays for the next round, and the last proof."""
_SHORTEST_ROUND = 0.5


@dataclass
class Course:
    """One determiner on its way."""

    subject: Subject
    tolerance: int
    claim_all: bool
    reports: list[DeterminerReport] = field(default_factory=list)
    picks: Picks = field(default_factory=Picks)
    promoted: list[Result] = field(default_factory=list)
    """The curated `expect: fail` mutations that were green."""
    proven: Proven = field(default_factory=Proven)
    settled: bool = False
    """The last round tried every finding, and added nothing."""
    mutants: int = 0
    _picker: Picker | None = None

    @property
    def hardened(self) -> Subject:
        spec = self.subject.spec
        probes = (*spec.determiner.probes, *(as_cure(merged).probe for merged in merge(self.picks.remedies)))
        return replace(self.subject, spec=replace(spec, determiner=replace(spec.determiner, probes=probes)))

    def pick(self, opened: OpenBaseline) -> None:
        suite, before = self.subject.suite or Suite(), len(self.picks.remedies)
        findings = unaccepted(self.reports[-1])
        if len(self.reports) == 1:
            self.promoted = self._promoted(opened, suite)
            findings += [each for each in self.promoted if all(each.apply != other.apply for other in findings)]
        if findings:
            probes = self.hardened.spec.determiner.probes
            case = build_case(
                opened.sandbox, opened.schema, probes, suite, self.tolerance, opened.profiles, self.claim_all
            )
            self._picker = picker = Picker(opened, case, self.tolerance, self.picks, Taste())
            try:
                _close_all(picker, findings, suite)
            finally:
                self.mutants += picker.tester.log.mutants
        self.settled = len(self.picks.remedies) == before

    def prove(self, opened: OpenBaseline) -> None:
        if self._picker and self.picks.remedies:
            known = {witness.apply for witness, _ in self.picks.witnesses}
            known |= {each.apply for each in self.reports[-1].results} if self.settled else set()
            found = (*(each for report in self.reports for each in unaccepted(report)), *self.promoted)
            others = {each.apply: each for each in found if each.apply not in known}
            self.proven = prove(opened.sandbox, self._picker.cures, self.picks, list(others.values()))

    def _promoted(self, opened: OpenBaseline, suite: Suite) -> list[Result]:
        return [
            Result(each.id, Verdict.GAMEABLE, each.apply, each.description, location=each.location, state=State.OPEN)
            for each in suite.mutations
            if each.expect is Expect.FAIL and each.mode is Mode.LOCAL
            if trial(opened.sandbox, each.apply, self.subject.spec.determiner.probes).status is Status.GREEN
        ]


def unaccepted(report: DeterminerReport) -> list[Result]:
    return [each for each in report.results if each.verdict is Verdict.GAMEABLE and each.state is not State.ACCEPTED]


def _close_all(picker: Picker, findings: Sequence[Result], suite: Suite) -> None:
    gaps = [each for each in suite.mutations if each.expect is Expect.PASS and not each.harmless]
    accepted = {name for gap in gaps for name in (gap.id, *gap.covers)}
    for table in dict.fromkeys(finding.table for finding in findings):
        families = picker.families(table) if table else {}
        own = [finding for finding in findings if finding.table == table]
        members = [[name for name in finding.covers if name in families and name not in accepted] for finding in own]
        picker.vet(fault for names in members for name in names for fault in families[name])
        for finding, names in zip(own, members, strict=True):
            if finding.id not in accepted:
                picker.close(finding, [families[name] for name in names])
                continue
            # An accepted gap has spread: its own witness stays as it is.
            for fault in (fault for name in names for fault in families[name]):
                picker.cure(fault, witnessed=False)


def run_rounds(
    project: Project, target: Target, runner: Runner, options: Options, started: float
) -> tuple[list[Course], int]:
    """Each determiner's course, and the number of mutants run."""
    courses = [Course(subject, project.config.tolerance, options.claim_all) for subject in project.subjects]
    active, mutants = courses, 0

    def left() -> float:
        last_proof = 3 * sum(each.picks.replay_seconds for each in courses)
        return started + options.budget - time.monotonic() - last_proof

    def run(course: Course, work: Callable[[OpenBaseline], None], seconds: float | None) -> None:
        _run_job(runner, project, course.subject, work, None if seconds is None else time.monotonic() + seconds)

    while active:
        shorter = replace(options, budget=left() * _FUZZ_SHARE, openings_only=True, claimed_only=True, cures=False)
        hardened = replace(project, subjects=tuple(course.hardened for course in active))
        report = run_fuzz(hardened, target, shorter, time.monotonic(), runner).report
        if report.notes:  # The fuzzer keeps what it has found when it is interrupted. Nothing may be written from that.
            raise KeyboardInterrupt
        mutants += report.mutants
        for course, determiner in zip(active, report.determiners, strict=True):
            # A later round that the budget cut off before it began says nothing.
            course.reports += [determiner] if determiner.baseline is Status.GREEN or not course.reports else []
        active = [
            course for course, each in zip(active, report.determiners, strict=True) if each.baseline is Status.GREEN
        ]
        for done, course in enumerate(active):
            run(course, course.pick, left() * _PICK_SHARE / (len(active) - done))
        active = [course for course in active if not course.settled and left() > _SHORTEST_ROUND]
    for course in courses:
        if course.picks.remedies:
            run(course, course.prove, None)
    return courses, mutants + sum(course.mutants for course in courses)


def _run_job(
    runner: Runner, project: Project, subject: Subject, work: Callable[[OpenBaseline], None], deadline: float | None
) -> bool:
    """Say whether the work was finished in time. It runs in this process, so `work` may keep state."""
    job = Job(runner.template.baseline(project.seeds(subject)), work)
    runner.run_jobs([job], Budget(deadline))
    if job.error or job.log.troubles:
        raise job.error or CouldNotVerify(job.log.troubles[0])
    return job.finished
