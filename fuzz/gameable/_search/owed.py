"""What a fuzz run owes for one determiner, and which of that it left untried."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, TypeVar

from gameable._model.errors import listed
from gameable._model.untried import Cause, Untried
from gameable._probes.wording import label
from gameable._runner import Job
from gameable._search.case import Case
from gameable._search.findings import finding_id
from gameable._search.vacuity import VacuityOutcome

T = TypeVar("T")


class Task(Enum):
    """A part of the work on a determiner, with the words by which a report names it."""

    BASELINE = "its baseline"
    PLAIN_FAULTS = "the plain faults"
    SLIPS = "the search for slips"
    CLAIMS = "the faults that harm its claims"
    PROBES = "the tests for vacuous and brittle probes"
    WITNESSES = "its earlier witnesses"
    MASKS = "the search for masks"
    CONTROL = "a last look at its baseline"
    UNCLAIMED = "the faults that harm no claim"


@dataclass
class Owed:
    """Follows a determiner's jobs. A task is owed until it is marked done and all its jobs have finished."""

    gaps: list[Untried] = field(default_factory=list)
    """What no job could judge, however long the run went on."""
    _jobs: list[tuple[Task, str, Job[Any]]] = field(default_factory=list)
    _done: set[Task] = field(default_factory=set)

    def add(self, task: Task, job: Job[T], table: str = "") -> Job[T]:
        self._jobs.append((task, table, job))
        return job

    def done(self, *tasks: Task) -> None:
        """No more jobs will be added for these tasks."""
        self._done.update(tasks)

    def finished(self, *tasks: Task) -> bool:
        jobs = (job for task, _, job in self._jobs if task in tasks)
        return self._done.issuperset(tasks) and all(job.finished for job in jobs)

    @property
    def trouble(self) -> str:
        """The first trouble that any job had, or nothing."""
        return next((reason for _, _, job in self._jobs for reason in _troubles(job)), "")

    def untried(self, stop: Cause) -> tuple[Untried, ...]:
        """All that was not judged. `stop` is why the run ended early, if it did: the budget, or an interruption."""
        return (*self._cut_short(stop), *self._troubled(), *self.gaps)

    def _cut_short(self, stop: Cause) -> Iterator[Untried]:
        unfinished = {task for task, _, job in self._jobs if not job.finished and not _troubles(job)}
        left = [task for task in Task if task in unfinished or task not in self._done]
        # A fault that harms no claim can only be counted, and can never fail a run. So a budget may cut those short.
        if stop is Cause.BUDGET and Task.UNCLAIMED in left:
            left.remove(Task.UNCLAIMED)
        if left:
            yield cut_short(listed([task.value for task in left]), stop)

    def _troubled(self) -> Iterator[Untried]:
        """One entry for each table, or other task, on which a job had trouble."""
        reasons: dict[tuple[str, str], list[str]] = {}
        for task, table, job in self._jobs:
            if table:
                subject = finding_id("untried-faults", table), f"some faults of {table}"
            else:
                subject = finding_id("untried", task.name.lower()), f"part of {task.value}"
            reasons.setdefault(subject, []).extend(_troubles(job))
        for (name, what), own in sorted(reasons.items()):
            if own:
                yield Untried(name, what, Cause.TROUBLE, f"{len(own):,} could not be judged. The first: {min(own)}")


def _troubles(job: Job[Any]) -> list[str]:
    if job.error:
        return [*job.log.troubles, str(job.error)]
    return job.log.troubles


def cut_short(what: str, stop: Cause) -> Untried:
    if stop is Cause.INTERRUPTED:
        return Untried("untried-interrupted", what, stop, "The run was interrupted.", "Run it again.")
    return Untried("untried-budget", what, stop, "The budget ended first.", "Raise --budget or --max-mutants.")


def gaps_in(case: Case) -> Iterator[Untried]:
    """What the determiner reads, but no fault can be made for."""
    queries = [traits for traits in case.own if not traits.command and not traits.access.audit]
    for table in case.scope:
        profile = case.profile.tables.get(table)
        if profile is None:
            continue
        unmeasured = [name for name in profile.unmeasured if any(each.reads(table, name) for each in case.traits)]
        if unmeasured:
            places = listed([f"{table}.{name}" if name else table for name in unmeasured])
            why = "The database refused to measure its rows, so faults may be missing."
            yield Untried(finding_id("untried-unmeasured", table), f"the faults of {places}", Cause.TROUBLE, why)
        elif not profile.rows and any(traits.reads(table) for traits in queries):
            why = f"{table} has no rows to damage."
            what = f"the faults of the rows of {table}"
            yield Untried(finding_id("untried-rows", table), what, Cause.NO_ROWS, why, "Give the suite a seed.")


def unknown_scope() -> Untried:
    """For a determiner with a command probe, whose suite does not say what that reads."""
    why = "A command probe does not show what it reads."
    advice = "List the tables or columns that it answers for under `guards:` in its suite."
    return Untried("untried-command", "the tables that its command reads", Cause.UNSUPPORTED, why, advice)


def never_red(case: Case, position: int, outcome: VacuityOutcome) -> Iterator[Untried]:
    """An entry if that probe was never seen to fail, and could not be called VACUOUS either."""
    probe, traits = case.probes[position], case.traits[position]
    name = finding_id("untried-probe", label(probe)[:60])
    what = f"whether this probe can go red: {label(probe)}"
    if traits.command and not outcome.catches:
        # The second control: a command that looks at some other database is green on every mutant.
        why = "No fault turned it red, so it may never have opened the copy."
        advice = "It must find its database in SUBSTRATE_DB_PATH or DATABASE_URL."
        yield Untried(name, what, Cause.UNREACHED, why, advice)
    elif outcome.note and not any(_is_empty(case, table) for table in traits.tables):
        yield Untried(name, what, Cause.UNSUPPORTED, outcome.note)


def _is_empty(case: Case, table: str) -> bool:
    """An empty table has an entry of its own, which says what to do."""
    return table in case.profile.tables and not case.profile.tables[table].rows


def aged_baseline(reason: str) -> Untried:
    why = f"The baseline went red by itself during the run, so a red mutant proves nothing. {reason}"
    return Untried("untried-control", "the faults that it seemed to catch", Cause.CONTROL, why, "Use newer rows.")
