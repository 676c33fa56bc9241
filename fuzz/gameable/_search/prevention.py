"""An emptied table and a NULL get past most checks. A project needs to hear of each once, and not if it is guarded."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gameable._engines.base import Baseline
from gameable._model.errors import listed
from gameable._model.project import Project, Subject
from gameable._model.results import Member, Result, Status, Verdict
from gameable._model.specs import QueryProbe
from gameable._model.untried import Cause
from gameable._probes.trial import confirm, trial
from gameable._runner import Job, OpenBaseline, until
from gameable._search.relevance import LEAVE_NOTHING
from gameable._search.scouting import Fuzzing
from gameable._search.stages import Batches, Stage

Probes = Mapping[str, Sequence[QueryProbe]]
"""By the id of their determiner."""


class Prevention:
    """Excuses a determiner for the faults of `LEAVE_NOTHING` that another one catches, or already has as a finding.

    All the project's determiners count, also those that this run does not fuzz. So a run on a part of the project
    finds nothing that a run on the whole has excused.
    """

    def __init__(self, project: Project, everyone: Sequence[Subject]) -> None:
        self._project = project
        self._everyone = everyone
        self._jobs: list[tuple[Baseline, Job[dict[str, list[str]]]]] = []
        self._owners: dict[str, str] = {}
        """For a fault's id, the determiner that reports it."""
        self._recorded = {subject.spec.id: _recorded(subject) for subject in everyone}
        for id, names in self._recorded.items():
            self._owners = dict.fromkeys(names, id) | self._owners

    def jobs(self, plans: Sequence[Fuzzing]) -> Batches:
        """Once these plans have their findings, try the faults on the other determiners that have the same seeds."""
        yield from until(lambda: all(plan.stage is Stage.SWEEP for plan in plans))
        faults: dict[Baseline, dict[str, str]] = {}
        seeded: dict[Baseline, Subject] = {}
        for plan in (plan for plan in plans if plan.case):
            subject, baseline, findings = plan.subject, plan.baseline, plan.report(Cause.BUDGET).results
            for member in (each for finding in findings for each in _excusable(subject, finding)):
                self._owners.setdefault(member.id, subject.spec.id)
                faults.setdefault(baseline, {})[member.apply] = member.fault.table
                seeded[baseline] = subject
        jobs = []
        for baseline, own in faults.items():
            probes = self._probes_beside(seeded[baseline])
            if len(probes) > 1:
                jobs.append((baseline, Job(baseline, _catchers, (probes, own))))
        self._jobs += jobs
        yield [job for _, job in jobs]

    def excused(self, subject: Subject, baseline: Baseline, findings: Sequence[Result]) -> Iterator[Result]:
        """The findings without their excused members. One that has no others left is only tolerated."""
        id = subject.spec.id
        answers = [job.value for asked, job in self._jobs if asked == baseline and job.finished]
        catchers = {sql: ids for answer in answers for sql, ids in answer.items()}
        for finding in findings:
            excuses = {}
            for member in _excusable(subject, finding):
                owner = self._owners.get(member.id, id)
                if others := catchers.get(member.apply):
                    excuses[member] = f"It is caught by {listed(others, 6)}."
                elif owner != id and member.id not in self._recorded.get(id, ()):
                    excuses[member] = f"It is a finding of {owner} already."
            left = [member for member in finding.members if member not in excuses]
            if not excuses:
                yield finding
            elif not left:
                caught_by = tuple(catchers.get(finding.apply, ()))
                reason = excuses[finding.members[0]]
                excused = replace(finding, verdict=Verdict.TOLERATED, reason=reason, caught_elsewhere=caught_by)
                yield replace(excused, cure=None, stays_open="")
            elif left[0] is finding.members[0]:
                yield finding.with_members(left)
            else:
                # Only the first member's witness has been proved and put into words, so it must stay in front.
                yield finding.with_members([finding.members[0], *left])

    def _probes_beside(self, subject: Subject) -> Probes:
        """The queries of all determiners that have the same baseline as this one. A command is too slow to ask."""

        def seeds(of: Subject) -> list[str]:
            return [script.sql for script in self._project.seeds(of)]

        return {
            each.spec.id: [probe for probe in each.spec.determiner.probes if isinstance(probe, QueryProbe)]
            for each in self._everyone
            if seeds(each) == seeds(subject)
        }


def _excusable(subject: Subject, finding: Result) -> list[Member]:
    """The members that leave nothing to check, unless the suite guards their table: then the owner has asked."""
    guarded = {guard.object.lower() for guard in subject.suite.guards} if subject.suite else set()
    return [
        member
        for member in finding.members
        if member.fault.operator in LEAVE_NOTHING and member.id == str(member.fault) and not member.fault.rows
        if guarded.isdisjoint((member.fault.table.lower(), member.object.lower()))
    ]


def _recorded(subject: Subject) -> set[str]:
    """The ids of the findings that a determiner's files hold."""
    files = [each for each in (subject.suite, subject.witnesses) if each]
    return {name for file in files for mutation in file.mutations for name in (mutation.id, *mutation.covers)}


def _catchers(opened: OpenBaseline, probes: Probes, faults: Mapping[str, str]) -> dict[str, list[str]]:
    """For the SQL of each fault, which comes with its table, the determiners that are green and go red on it."""
    sandbox = opened.sandbox
    readers: dict[str, list[tuple[str, QueryProbe]]] = {}
    for id, own in probes.items():
        if own and confirm(sandbox, own).status is Status.GREEN:
            for probe in own:
                for table in {table for table, _ in sandbox.reads(probe.query).columns}:
                    readers.setdefault(table, []).append((id, probe))

    found = {}
    for sql, table in faults.items():
        # A deletion may cascade to the tables that point at this one.
        children = [child.name for child, _ in opened.schema.keys_to(table)]
        asked = [pair for name in dict.fromkeys([table, *children]) for pair in readers.get(name, ())]
        readings = trial(sandbox, sql, [probe for _, probe in asked]).readings
        red = {id for (id, _), reading in zip(asked, readings, strict=False) if reading.status is Status.RED}
        found[sql] = sorted(red)
    return found
