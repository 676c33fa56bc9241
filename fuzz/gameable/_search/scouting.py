"""A shortcut for large tables: look for witnesses on a slice of the newest rows, and prove each on the whole database.

It cannot give a wrong answer, because the slice only ever proposes:

- A witness is reported only once it has got past the determiner on the whole database.
- Nothing else that the slice shows can fail a run. VACUOUS, BRITTLE and FLAKY need the whole database.
- The older rows stay owed. So a slice can never earn a pass, and `run` goes on to the whole database for that.

The rest of this module only makes the slice a better guess.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from gameable._analysis import Measure, analyse, scaled_totals
from gameable._engines.base import Baseline, Query, Rows, Sandbox, Target
from gameable._model.errors import BaselineError, CouldNotVerify
from gameable._model.project import Config, Project, Subject
from gameable._model.results import DeterminerReport, Result, Status, Verdict
from gameable._model.specs import Probe, QueryProbe
from gameable._model.untried import Cause, Untried
from gameable._probes.baselines import baseline_report
from gameable._probes.compare import as_number
from gameable._probes.reading import read_all
from gameable._probes.slices import older_rows
from gameable._probes.trial import Outcome, confirm, trial
from gameable._runner import Budget, Job, OpenBaseline, Runner, start_runner
from gameable._search.case import Case
from gameable._search.findings import as_tried, describe_steps, share_of
from gameable._search.followup import FollowUp
from gameable._search.options import Options
from gameable._search.owed import Task
from gameable._search.stages import Batches, Stage, Stages
from gameable._search.tester import Tester, Told
from gameable._search.verdicts import Judged
from gameable.integer_math import safe_div
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.faults.extents import Shape
from hypothesis_ddl.faults.masks import pad
from hypothesis_ddl.schema.model import Table

SLICE_ROWS = 10_000
_LARGE = 10 * SLICE_ROWS
_NO_ROW = "SELECT 1 WHERE 1 = 0"
_ONLY_COUNTED = (Verdict.TOLERATED, Verdict.UNGUARDED)


@dataclass(frozen=True)
class Scout:
    """The slice on which one determiner's faults are tried first."""

    whole: Baseline
    part: Baseline
    probes: tuple[Probe, ...]
    """The determiner's probes, each with what is asked in its place on the slice."""
    whole_rows: Mapping[str, int]
    """How many rows each table that was cut has in the whole database."""
    on_whole: Outcome
    """What the probes make of the whole baseline."""


class Searcher:
    """A runner, and the slice on which its scouts work. All the rounds of `harden` share one."""

    def __init__(self, runner: Runner, target: Target, resources: ExitStack) -> None:
        self.runner = runner
        self._target = target
        self._resources = resources

    def scouts(self, budget: Budget, project: Project, subjects: Sequence[Subject]) -> dict[str, Scout]:
        """A scout for each determiner that reads a large table, and is green on a slice of it."""
        if project.config.slice:
            return {}
        # Without a slice the run only takes longer, so trouble with one is no error.
        with suppress(BaselineError, CouldNotVerify):
            whole = self.runner.template.baseline(())
            probes = {each.spec.id: each.spec.determiner.probes for each in subjects if not project.seeds(each)}
            reading = {id: Job(whole, _reads_large_table, (each,)) for id, each in probes.items()}
            self.runner.run_jobs(list(reading.values()), budget)
            large = [id for id, job in reading.items() if job.finished and job.value]
            if large and self._slice:
                jobs = {id: Job(whole, _scout, (whole, self._slice, probes[id])) for id in large}
                self.runner.run_jobs(list(jobs.values()), budget)
                return {id: job.value for id, job in jobs.items() if job.finished and job.value}
        return {}

    @cached_property
    def _slice(self) -> Baseline | None:
        sliced = self._target.sliced(SLICE_ROWS)
        if sliced is None:
            return None
        return self._resources.enter_context(sliced.template()).baseline(())


@contextmanager
def start_searcher(target: Target, workers: int | None, deadline: float | None) -> Iterator[Searcher]:
    # The workers must let go of the slice before it is removed, so its stack is closed last.
    with ExitStack() as resources, start_runner(target, workers, deadline) as runner:
        yield Searcher(runner, target, resources)


class Scouting:
    """The runner's plan for a determiner with a scout: its ordinary stages on the slice, and proofs on the whole."""

    def __init__(self, subject: Subject, scout: Scout, config: Config, options: Options, folder: Path) -> None:
        self.subject = subject
        self.baseline = scout.whole
        self._scout = scout
        on_slice = replace(subject, spec=subject.spec.with_probes(scout.probes))
        tell = partial(_as_on_whole, scout.whole_rows)
        self._stages = Stages(on_slice, lambda: scout.part, config, options, folder, tell)
        self._owed = self._stages.owed
        self._proofs: dict[tuple[str, tuple[str, ...]], Job[Result | None]] = {}
        self.follow_up = FollowUp(subject, self._owed, wants_cures=options.cures)

    @property
    def stage(self) -> Stage:
        return self._stages.stage

    @property
    def witnesses(self) -> int:
        return self._stages.witnesses

    @property
    def case(self) -> Case | None:
        case = self._stages.case
        return case and replace(case, probes=self.subject.spec.determiner.probes, is_scouted=True)

    def batches(self) -> Batches:
        yield from self._stages.study()
        if case := self.case:
            for search in (self._stages.try_claims, self._stages.try_masks):
                yield from search()
                yield from self._prove()
                yield from self.follow_up.replay(self.baseline, self._findings())
        yield from self._stages.count_unguarded()
        # Rules are learned from the whole table, which takes far longer than anything on the slice.
        if case:
            yield from self.follow_up.cure(self.baseline, case, self._findings())

    def job_ended(self, job: Job[Any]) -> None:
        self._stages.job_ended(job)

    def report(self, stop: Cause) -> DeterminerReport:
        findings = self.follow_up.with_cures(self._findings())
        report = self._stages.results.report(findings, self._owed, stop)
        holes = {(each.table, each.aspect) for each in findings if each.verdict is Verdict.GAMEABLE}
        coverage = [c for c in report.coverage if c.verdict is not Verdict.GAMEABLE or (c.table, c.aspect) in holes]
        # Whatever else the slice left undecided, the whole database may well decide.
        untried = [each for each in report.untried if each.cause in (stop, Cause.TROUBLE)]
        return replace(
            report,
            readings=baseline_report(self.subject.spec, self._scout.on_whole).readings,
            coverage=tuple(coverage),
            notes=tuple(self._stages.results.notes),
            untried=(*untried, *self._older_rows()),
        )

    def _older_rows(self) -> list[Untried]:
        why = f"Faults were tried on about the newest {SLICE_ROWS:,} rows, and each witness was proved on all rows."
        advice = "Once nothing there fails the run, all rows are tried, which may need a larger --budget."
        scope = self.case.scope if self.case else self._scout.whole_rows
        return [older_rows(table, why, advice) for table in self._scout.whole_rows if table in scope]

    def _prove(self) -> Batches:
        """Try each new witness on the whole database. A slip that falls sets free the findings that it had taken in."""
        while due := [each for each in self._candidates() if _key(each) not in self._proofs]:
            for finding in due:
                job = Job(self.baseline, _prove_on_whole, (self.subject.spec.determiner.probes, finding))
                self._proofs[_key(finding)] = self._owed.add(Task.CLAIMS, job, finding.table)
            yield [self._proofs[_key(finding)] for finding in due]

    def _candidates(self) -> list[Result]:
        """The witnesses that the slice proposes."""
        results = self._stages.results
        candidates = [each for each in results.findings() if each.verdict is Verdict.GAMEABLE]
        for slip in results.slips:
            job = self._proofs.get(_key(slip))
            if job and job.finished and job.value is None:
                candidates += results.mended_by(slip.id)
        return candidates

    def _findings(self) -> list[Result]:
        """The witnesses that have been proved, and the survivors that are only counted."""
        jobs = (self._proofs.get(_key(each)) for each in self._candidates())
        proved = [job.value for job in jobs if job and job.finished and job.value]
        counted = [each for each in self._stages.results.findings() if each.verdict in _ONLY_COUNTED]
        return proved + counted


def joined(scouted: DeterminerReport, whole: DeterminerReport) -> DeterminerReport:
    """The report on a determiner that was fuzzed on a slice, and then on the whole database while the budget lasted."""
    stopped = any(each.cause in (Cause.BUDGET, Cause.INTERRUPTED) for each in whole.untried)
    if not stopped:
        return whole
    known = {name for result in scouted.results if result.verdict not in _ONLY_COUNTED for name in result.covers}
    more = [each for each in whole.results if each.verdict not in _ONLY_COUNTED and known.isdisjoint(each.covers)]
    taken = {result.id for result in more}
    return replace(scouted, results=(*more, *(each for each in scouted.results if each.id not in taken)))


def _key(finding: Result) -> tuple[str, tuple[str, ...]]:
    return finding.apply, finding.covers


def _prove_on_whole(opened: OpenBaseline, probes: Sequence[Probe], finding: Result) -> Result | None:
    """The finding, with only the members that get past the determiner on the whole database. None if the first fails.

    Raises CouldNotVerify where the whole database gives no answer, as when the witness times out.
    """

    def tried(sql: str, asked: Sequence[Probe], *, fresh: bool = False, watch: bool = False) -> Outcome:
        outcome = trial(opened.sandbox, sql, asked, fresh=fresh, watch=watch)
        if outcome.status is Status.CNV and not outcome.refused:
            raise CouldNotVerify(f"{finding.id} could not be proved on the whole database: {outcome.reason}")
        return outcome

    mends = []
    if finding.rewrite:
        mend = replace(finding.rewrite.probe, on_slice={})
        # The rows that a slip shows are those of the slice.
        finding = replace(finding, rewrite=replace(finding.rewrite, probe=mend), rows=())
        mends = [mend]
        if tried("", mends).status is not Status.GREEN:
            return None

    outcome = tried(finding.apply, [*probes, *mends], fresh=True, watch=not mends)
    statuses = [reading.status for reading in outcome.readings]
    if not outcome.changed or statuses != [Status.GREEN] * len(probes) + [Status.RED] * len(mends):
        return None
    finding = replace(finding, readings=outcome.readings[: len(probes)])
    if not finding.members:
        return finding
    first, *others = finding.members
    return finding.with_members([first, *(each for each in others if tried(each.apply, probes).status is Status.GREEN)])


def _as_on_whole(whole_rows: Mapping[str, int], tester: Tester, judged: Judged) -> Told:
    """Tell a witness from the slice as it applies to the whole table: its SQL grows, and its words give a share."""
    first, *masks = judged.steps
    rows = whole_rows.get(first.fault.table)
    if rows is None:
        return as_tried(tester, judged)

    # A deletion names how many rows it leaves, and padding how many it adds.
    site = tester.survey.site(first.fault.table)
    if first.extent.shape in (Shape.BUT_FIRST, Shape.BUT_LAST) and first.extent.size > 1:
        size = safe_div(first.extent.size * rows, site.rows)
        first = replace(first, extent=replace(first.extent, size=size))
    steps = [first]
    for mask in masks:
        is_padding = mask.fault.edit and mask.fault.edit.grows
        steps.append((is_padding and pad(site, first, rows)) or mask)

    share = share_of(judged)
    remark = "" if share in ("", "all") else f" ({share} of the newest)"
    return Told(tester.sql(steps), describe_steps(steps, None, remark))


def is_large(opened: OpenBaseline, table: Table) -> bool:
    beyond = dialect_named(opened.schema.dialect).first_rows(f"SELECT 1 FROM {table.ref}", 1, _LARGE)
    return bool(_number(opened.sandbox, beyond))


def _reads_large_table(opened: OpenBaseline, probes: Sequence[Probe]) -> bool:
    """Only the owner's own queries count: rules alone make no claims, and so cost few mutants."""
    queries = [probe for probe in probes if isinstance(probe, QueryProbe)]
    if len(queries) < len(probes):
        return False
    read = {table for probe in queries if not probe.rule for table, _ in opened.sandbox.reads(probe.query).columns}
    return any(is_large(opened, table) for table in opened.schema.tables if table.name in read)


def _scout(opened: OpenBaseline, whole: Baseline, sliced: Baseline, probes: Sequence[QueryProbe]) -> Scout | None:
    """None unless the determiner is steadily green on the whole database and, once adapted, on the slice."""
    on_whole = confirm(opened.sandbox, probes)
    with sliced.open() as part:
        part.deadline = opened.sandbox.deadline
        if part.slice is None or not _is_steadily_green(on_whole):
            return None
        measure = cache(partial(_on_both, opened.sandbox, part))
        adapted = tuple(_adapted(opened, part, measure, probe) for probe in probes)
        if not _is_steadily_green(confirm(part, adapted)):
            return None
        cut = [table for table in opened.schema.tables if table.name in part.slice.rows]
    rows = {table.name: _number(opened.sandbox, f"SELECT count(*) FROM {table.ref}") or 0 for table in cut}
    return Scout(whole, sliced, adapted, rows, on_whole)


def _adapted(opened: OpenBaseline, part: Sandbox, measure: Measure, probe: QueryProbe) -> QueryProbe:
    """The probe, made to answer on the slice about as it does on the whole database."""
    is_green = read_all(part, [probe])[0].status is Status.GREEN
    if probe.rule:
        # A rule that needs the rows which were left out has its say when a witness is proved.
        return probe if is_green else replace(probe, on_slice={probe.query: _NO_ROW})
    traits = analyse(probe, part.reads(probe.query), opened.schema)
    sets_no_total_against_a_number = traits.largest <= 1 and traits.asserts and not traits.asserts.volume
    if is_green and sets_no_total_against_a_number:
        return probe
    scaled = scaled_totals(probe.query, dialect_named(opened.schema.dialect).sqlglot, measure)
    return replace(probe, on_slice={probe.query: scaled})


def _on_both(whole: Sandbox, part: Sandbox, query: str) -> tuple[int, int] | None:
    on_slice = _number(part, query)
    if on_slice is None:
        return None
    return _number(whole, query) or 0, on_slice


def _number(sandbox: Sandbox, query: str) -> int | None:
    """The first cell, with 0 for NULL. None where there is no row, or no answer."""
    (reply,) = sandbox.ask([Query(query, limit=1)])
    if not isinstance(reply, Rows) or not reply.rows:
        return None
    return int(as_number(reply.rows[0][0]) or 0)


def _is_steadily_green(outcome: Outcome) -> bool:
    return outcome.status is Status.GREEN and not outcome.flaky


Fuzzing = Stages | Scouting
"""The plan of one determiner."""
