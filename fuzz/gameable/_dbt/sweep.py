"""Tries the faults of the chosen models and sources. Each has an equal share of the time, and its worst go first."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from sqlglot import exp

from gameable._dbt.building import Control, FaultOutcome, run_control, try_fault
from gameable._dbt.cures import NewTest
from gameable._dbt.doubts import Doubt
from gameable._dbt.faults import DbtFault, model_faults, stray_fault
from gameable._dbt.incremental import Branch, Unreadable, branch_of, earlier_states, has_branch
from gameable._dbt.loads import bad_loads, source_table
from gameable._dbt.parentage import parentage_of
from gameable._dbt.pipeline import DbtNode, NodeKind
from gameable._dbt.sharing import Shared
from gameable._dbt.study import PipelineStudy
from gameable._dbt.warehouse.judging import Judged, judge_model
from gameable._dbt.warehouse.owing import INCREMENTAL_RUNS, SOURCES, doubt_without_database
from gameable._engines.base import Baseline, OutOfTime, Target
from gameable._model.errors import InputError
from gameable._model.untried import Cause
from gameable._runner import Job, OpenBaseline
from gameable._search import RuleSettings
from hypothesis_ddl.edits import STRAY_FILTER, SourceText

Tried = tuple[DbtFault, FaultOutcome]

_FAULTS_A_JOB = 8


@dataclass(frozen=True)
class Prepared:
    """The faults of a model or a source, with the control that they are held against."""

    faults: Sequence[DbtFault] = ()
    control: Control = field(default_factory=Control)
    new_tests: Sequence[NewTest] = ()
    """For a source: the rules that it obeys."""
    doubt: Doubt | None = None
    """Why it has no faults, or none for an incremental run."""
    lacks_rows: bool = False
    has_database: bool = True


@dataclass(eq=False)
class NodeSweep:
    """The plan of one model or source: list its faults, then try those that `choose` gives."""

    baseline: Baseline
    study: Shared[PipelineStudy]
    node: DbtNode | None
    """None for the user's own SQL, which may change any source."""
    settings: RuleSettings
    stored: Collection[str] = ()
    """The names of its faults in the suite and the witness file."""
    choose: Callable[[Sequence[DbtFault]], Sequence[DbtFault]] = list
    on_tried: Callable[[Tried], None] | None = None
    makes_up_rows: bool = True
    seconds: float = math.inf
    """How long a model may take on made-up rows."""
    stage: int = 0
    prepared: Prepared | None = None
    due: Sequence[DbtFault] = ()
    outcomes: dict[str, FaultOutcome] = field(default_factory=dict)
    """By the fault's id."""
    trouble: Doubt | None = None
    """Why a job did not end, if the budget is not to blame."""
    is_on_made_up_rows: bool = False
    """It had no real rows, and has been tried on made-up ones."""

    @property
    def tried(self) -> list[Tried]:
        return [(fault, self.outcomes[fault.id]) for fault in self.due if fault.id in self.outcomes]

    @property
    def is_complete(self) -> bool:
        return self.prepared is not None and len(self.outcomes) == len(self.due)

    def batches(self) -> Iterator[Sequence[Job[Any]]]:
        yield [Job(self.baseline, _prepare, (self.study, self.node, self.settings, STRAY_FILTER in self.stored))]
        if self.prepared and (self.prepared.faults or not self.prepared.doubt):
            self.due = self.choose(self.prepared.faults)
            parts = (self.due[at : at + _FAULTS_A_JOB] for at in range(0, len(self.due), _FAULTS_A_JOB))
            if self.prepared.has_database:
                yield [Job(self.baseline, _try, (self.study, self.prepared.control, part)) for part in parts]
            if self.makes_up_rows and self.prepared.lacks_rows and (self.is_complete or not self.prepared.has_database):
                unseen = [fault for fault in self.due if self._is_unseen(fault)]
                yield [Job(self.baseline, _try_made_up, (self.study, self.node, unseen, self.seconds))]

    def job_ended(self, job: Job[Any]) -> None:
        if isinstance(job.error, InputError):
            raise job.error
        if reason := job.error or next(iter(job.log.troubles), ""):
            about = f"faults of {self.node.name if self.node else 'the sources'}"
            self.trouble = Doubt(about, Cause.TROUBLE, f"There was no answer: {str(reason).rstrip('.')}.")
        if job.finished and isinstance(job.value, Prepared):
            self.prepared = job.value
        elif job.finished and isinstance(job.value, Judged):
            self._take_made_up(job.value)
        elif job.finished:
            self._take(job.value)

    def _take(self, outcomes: Mapping[str, FaultOutcome]) -> None:
        by_id = {fault.id: fault for fault in self.due}
        for id, outcome in outcomes.items():
            self.outcomes[id] = outcome
            if self.on_tried:
                self.on_tried((by_id[id], outcome))

    def _take_made_up(self, judged: Judged) -> None:
        assert self.prepared
        self.is_on_made_up_rows = not judged.doubt
        if judged.doubt and not self.prepared.has_database:
            self.prepared, self.due = Prepared(doubt=judged.doubt), ()
        for fault in filter(self._is_unseen, self.due):
            if judged.doubt:
                self.outcomes[fault.id] = FaultOutcome(doubt=judged.doubt)
            else:
                self.outcomes.pop(fault.id, None)
        self._take(judged.outcomes)

    def _is_unseen(self, fault: DbtFault) -> bool:
        """Whether it is a fault in a full build that no rows have shown so far."""
        is_logic = bool(fault.splices) and not fault.incremental and not fault.is_stray
        return is_logic and self.outcomes.get(fault.id, FaultOutcome()) == FaultOutcome()


def gets_faults(node: DbtNode, children: Collection[str]) -> bool:
    """A seed gets none, and neither does the source that it loads, because `dbt build` would undo them."""
    if node.kind in (NodeKind.SOURCE, NodeKind.EPHEMERAL):
        return bool(children) and not node.seeded
    return node.kind is not NodeKind.SEED


def whole(target: Target) -> Target:
    """The target without `slice`, on which no model would match its sources."""
    return target.sliced(None) or target


def _try(
    opened: OpenBaseline, shared: Shared[PipelineStudy], control: Control, faults: Sequence[DbtFault]
) -> dict[str, FaultOutcome]:
    outcomes = {}
    with suppress(OutOfTime):
        for fault in faults[: opened.log.allowance]:
            outcomes[fault.id] = try_fault(opened, shared.open(opened), control, fault)
            opened.log.mutants += 1
    return outcomes


def _try_made_up(
    opened: OpenBaseline, shared: Shared[PipelineStudy], node: DbtNode, faults: Sequence[DbtFault], seconds: float
) -> Judged:
    study = shared.open(opened)
    judged = judge_model(opened.sandbox, study.pipeline, node, study.columns, faults[: opened.log.allowance], seconds)
    opened.log.mutants += len(judged.outcomes)
    return judged


def _prepare(
    opened: OpenBaseline, shared: Shared[PipelineStudy], node: DbtNode | None, settings: RuleSettings, stray: bool
) -> Prepared:
    study, id = shared.open(opened), node.id if node else ""
    if study.pipeline.catalogue is not None:
        return _prepare_from_catalogue(study, node)
    if node and (doubt := study.unbuildable.get(id) or _source_doubt(opened, study, node)):
        return Prepared(doubt=doubt)
    control = run_control(opened, study, id)
    if node is None or id in control.unbuildable:
        return Prepared(control=control, doubt=control.unbuildable.get(id))
    if node.kind is NodeKind.SOURCE:
        faults, tests = bad_loads(opened, study, node, settings)
        return Prepared(faults, control, tests)
    return _prepare_model(opened, study, node, control, stray=stray)


def _prepare_from_catalogue(study: PipelineStudy, node: DbtNode | None) -> Prepared:
    if node is None:
        return Prepared(doubt=SOURCES)
    if doubt := doubt_without_database(node):
        return Prepared(doubt=doubt)
    faults = model_faults(study.pipeline, node, {id: each.columns for id, each in study.built.items()})
    faults = [fault for fault in faults if not fault.is_stray]
    doubt = INCREMENTAL_RUNS if faults and has_branch(node) else None
    return Prepared(faults, doubt=doubt, lacks_rows=True, has_database=False)


def _source_doubt(opened: OpenBaseline, study: PipelineStudy, node: DbtNode) -> Doubt | None:
    if node.kind is not NodeKind.SOURCE:
        return None
    if not study.built[node.id].contents.rows:
        return Doubt(node.name, Cause.NO_ROWS, f"{node.name} is empty.", "Build the project on data.")
    if source_table(opened, study, node) is None:
        return Doubt(node.name, Cause.UNSUPPORTED, f"{node.name} is a view, whose rows cannot be changed.")
    return None


def _prepare_model(
    opened: OpenBaseline, study: PipelineStudy, node: DbtNode, control: Control, *, stray: bool
) -> Prepared:
    branch, doubt = None, None
    if has_branch(node):
        try:
            branch = branch_of(study.pipeline, node)
            control = _with_earlier_state(opened, study, node, control, branch)
        except Unreadable as reason:
            branch, doubt = None, Doubt(f"incremental run of {node.name}", Cause.UNSUPPORTED, str(reason))
    faults = model_faults(study.pipeline, node, {id: each.columns for id, each in study.built.items()}, branch)
    if not faults and not isinstance(SourceText(node.sql, study.dialect.sqlglot).tree, exp.Query):
        doubt = Doubt(node.name, Cause.UNSUPPORTED, f"gameable cannot read the SQL of {node.name}.")
    built = study.built.get(node.id)
    if built and (stray or _keeps_rows(study, node)):
        faults.append(stray_fault(node, study.dialect.identifier(built.columns[0].name)))
    return Prepared(faults, control, doubt=doubt, lacks_rows=study.lacks_rows(node))


def _keeps_rows(study: PipelineStudy, node: DbtNode) -> bool:
    """Whether a data test could hold the model's rows against a parent's, and so catch a stray filter."""
    parentage = None if node.incremental else parentage_of(study, node)
    return bool(parentage and parentage.rows())


def _with_earlier_state(
    opened: OpenBaseline, study: PipelineStudy, node: DbtNode, control: Control, branch: Branch
) -> Control:
    """The control with a state from which an incremental run with no fault gives what a full one does."""
    columns = study.built[node.id].steady
    names, amounts = [each.name for each in columns], [each.name for each in columns if each.is_amount]
    nothing = DbtFault(node.id, "", "", original=branch.sql, incremental=True)
    for state in earlier_states(node, branch, study.pipeline.local(node.relation), names, amounts, study.dialect):
        outcome = try_fault(opened, study, replace(control, earlier_state=state), nothing)
        if outcome == FaultOutcome():
            return replace(control, earlier_state=state)
    raise Unreadable("With no fault, our incremental run does not give the rows that a full one does.")
