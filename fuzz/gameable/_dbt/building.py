"""Makes one mutant: applies a fault, rebuilds what lies downstream, and runs each test as soon as its models stand.

A catch is a test or a build that fails because of the fault. So the same is first done with no fault at all, and
whatever fails in that control is never taken for a catch.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gameable._dbt.contents import Harm, columns_of, digest_of, figures_of, harm_between
from gameable._dbt.doubts import Doubt, doubt_about
from gameable._dbt.faults import DbtFault
from gameable._dbt.incremental import incremental_run
from gameable._dbt.inlining import with_inlined
from gameable._dbt.pipeline import INLINED, DbtNode, DbtTest, NodeKind
from gameable._dbt.readings import ModelCopy, read_test
from gameable._dbt.rebuilding import draft_beside, dropping, keeps_contract, rebuild
from gameable._dbt.study import PipelineStudy
from gameable._engines.base import OpenMutant, OutOfTime, Refusal, Rejected, Trouble
from gameable._model.results import Reading, Status
from gameable._model.untried import Cause
from gameable._runner import OpenBaseline

_PATIENCE = 30
"""A mutant may take this many times as long as its control. One that has lost a join's key might never end."""
_LEAST_SECONDS = 5


@dataclass
class Control:
    """What became of a node and all that lies downstream when they were rebuilt with no fault."""

    unbuildable: dict[str, Doubt] = field(default_factory=dict)
    """The models that failed, by their ids."""
    readings: dict[str, Reading] = field(default_factory=dict)
    """The tests that said something else than on the baseline, by their ids."""
    seconds: float = 0
    earlier_state: str = ""
    """For an incremental model: SQL that turns a full build into one from which an incremental run starts."""


@dataclass
class FaultOutcome:
    """What became of one fault."""

    caught_by: str = ""
    """The test that failed, or the model whose build did."""
    changed: bool = False
    """It changes a model, or the source that it is in."""
    harm: Harm | None = None
    """What it does to the first model that it changes, if nothing catches it."""
    warned: list[str] = field(default_factory=list)
    cures: list[str] = field(default_factory=list)
    """The ids of the new tests that would catch it."""
    doubt: Doubt | None = None
    """Why dbt might catch it although we did not, or why there is no answer."""
    refusal: Refusal | None = None
    """The fault's own SQL does not run, which nobody would miss."""

    @property
    def is_hole(self) -> bool:
        """Whether it changes a model while every test passes."""
        return self.harm is not None and not (self.caught_by or self.doubt or self.refusal)


class _Failed(Exception):
    """Ends a build at its first failure."""

    def __init__(self, culprit: str, node: DbtNode | None = None, refusal: Refusal | None = None) -> None:
        self.culprit, self.node, self.refusal = culprit, node, refusal


def run_control(opened: OpenBaseline, study: PipelineStudy, node: str) -> Control:
    """Rebuild and test all that a fault in this node could reach. A model that fails is left out of the next try."""
    control, origin = Control(), study.pipeline.nodes.get(node)
    nothing = DbtFault(node, "", "", original=origin.sql if origin else "")
    while True:
        build, started = _Build(study, control, nothing, is_control=True), time.monotonic()
        failure = opened.sandbox.attempt(build.run, ())
        control.seconds = time.monotonic() - started
        if isinstance(failure, Refusal | Trouble):
            control.unbuildable[node] = Doubt.of(build.about, failure, "With no fault, the rebuild failed")
            return control
        if build.failed is None:
            return control
        model, refusal = build.failed.node, build.failed.refusal
        assert model
        assert refusal
        control.unbuildable[model.id] = Doubt.of(
            model.name, refusal, f"With no fault, our rebuild of {model.name} failed"
        )
        if model.id == node:
            return control


def try_fault(
    opened: OpenBaseline, study: PipelineStudy, control: Control, fault: DbtFault, cures: Sequence[DbtTest] = ()
) -> FaultOutcome:
    """Make one mutant and say what became of it. If it gets past the tests, these new ones are asked too."""
    sandbox, deadline = opened.sandbox, opened.sandbox.deadline
    patience = time.monotonic() + max(_LEAST_SECONDS, _PATIENCE * control.seconds)
    sandbox.deadline = min(patience, deadline or patience)
    build = _Build(study, control, fault, cures=cures)
    try:
        return _try(opened, build)
    except OutOfTime:
        if deadline is not None and time.monotonic() >= deadline:
            raise
        return FaultOutcome(
            doubt=Doubt(build.about, Cause.TROUBLE, f"They make the build over {_PATIENCE} times as slow.")
        )
    finally:
        sandbox.deadline = deadline


def _try(opened: OpenBaseline, build: _Build) -> FaultOutcome:
    try:
        # Unit tests come first, as in `dbt build`. They need no rebuild.
        failing, broken = build.ask_unit_tests(opened)
    except Rejected as rejected:
        return FaultOutcome(doubt=Doubt.of(build.about, rejected.failure, "A unit test gave no answer"))
    if failing:
        return FaultOutcome(caught_by=failing)
    failure = opened.sandbox.attempt(build.run, ())
    if isinstance(failure, Trouble):
        return FaultOutcome(doubt=Doubt.of(build.about, failure, "There was no answer"))
    if isinstance(failure, Refusal):
        return FaultOutcome(refusal=failure)
    if build.failed:
        return FaultOutcome(caught_by=build.failed.culprit, changed=True)
    # The fault runs on today's rows, so it is the unit test's own rows that it fails on.
    return replace(build.outcome, caught_by=broken)


class _Build:
    def __init__(
        self,
        study: PipelineStudy,
        control: Control,
        fault: DbtFault,
        *,
        cures: Sequence[DbtTest] = (),
        is_control: bool = False,
    ) -> None:
        self._study, self._pipeline, self._control, self._fault = study, study.pipeline, control, fault
        self._cures, self._is_control = cures, is_control
        self._origin = study.pipeline.nodes.get(fault.node)
        sources = (
            id for id, node in self._pipeline.nodes.items() if node.kind is NodeKind.SOURCE and id in study.built
        )
        self._starts = {fault.node} if self._origin else set(sources)
        self._reach = study.pipeline.downstream(self._starts)
        self._unit_doubt: Doubt | None = None
        self.about = f"faults of {self._origin.name if self._origin else 'the sources'}"
        self._reset()

    def _reset(self) -> None:
        self.outcome = FaultOutcome(doubt=self._unit_doubt)
        self.failed: _Failed | None = None
        self._changed: dict[str, DbtNode] = {}
        self._replaced: set[str] = set()
        self._dropped: set[str] = set()
        self._unknown: dict[str, Doubt] = {}
        """The nodes that dbt would build anew and we cannot, and those behind them."""

    def ask_unit_tests(self, opened: OpenBaseline) -> tuple[str, str]:
        """The name of a unit test that fails on the fault, and that of one whose SQL no longer runs."""
        broken = ""
        if self._fault.splices:
            for test in self._study.tests_on[self._fault.node]:
                if not test.unit or (self._fault.incremental and not test.overrides.is_incremental):
                    continue
                before = self._study.readings[test.id]
                if before.status is not Status.GREEN:
                    self._unit_doubt = self._unit_doubt if before.refused else doubt_about(test, before)
                    continue
                copy = opened.kept.setdefault((test.id, self._fault.original), ModelCopy(test, self._fault.original))
                if sql := copy.with_fault(self._fault.splices):
                    reading = read_test(opened.sandbox, self._pipeline, test, sql)
                    if reading.refused:
                        broken = test.name
                    elif reading.status is Status.RED:
                        return test.name, broken
        return "", broken

    def run(self, mutant: OpenMutant) -> None:
        self._reset()
        try:
            self._flow(mutant)
        except _Failed as failed:
            self.failed = failed
            return
        if not self._is_control:
            self._conclude(mutant)

    def _flow(self, mutant: OpenMutant) -> None:
        """Apply the fault, then rebuild and test each node that it reaches."""
        if self._fault.apply:
            mutant.execute(self._pipeline.local(self._fault.apply))
        waiting = set(self._reach)
        for node in (each for each in self._pipeline.nodes.values() if each.id in self._reach):
            self._visit(mutant, node)
            waiting.remove(node.id)
            if not self._changed and waiting.isdisjoint(self._starts):
                return
            for test in self._study.tests_on[node.id]:
                is_due = any(id in self._changed or id in self._unknown for id in test.parents)
                if is_due and not test.unit and waiting.isdisjoint(test.parents):
                    self._run_test(mutant, test)

    def _visit(self, mutant: OpenMutant, node: DbtNode) -> None:
        is_due = node.id in self._starts or any(id in self._changed for id in node.parents)
        # A view goes with the relation under it, even where that comes out unchanged.
        is_gone = node.id in self._dropped or (node.is_view and not self._replaced.isdisjoint(node.parents))
        doubt = next((self._unknown[id] for id in node.parents if id in self._unknown), None)
        if (is_due or is_gone) and node.kind is not NodeKind.SOURCE:
            doubt = doubt or self._study.unbuildable.get(node.id) or self._control.unbuildable.get(node.id)
        if doubt:
            self._unknown[node.id] = doubt
            if node.contract:
                self.outcome.doubt = doubt
        elif node.kind is NodeKind.EPHEMERAL:
            if node.id in self._starts:
                self._changed[node.id] = node
        elif is_due or is_gone:
            if node.is_model:
                self._rebuild(mutant, node)
            if is_due and (self._is_control or self._has_changed(mutant, node)):
                self._changed[node.id] = node

    def _rebuild(self, mutant: OpenMutant, node: DbtNode) -> None:
        pipeline, built, fault = self._pipeline, self._study.built[node.id], self._fault
        is_origin = node is self._origin
        sql = fault.sql if is_origin and not fault.incremental else self._with_fault(node.sql)
        try:
            self._drop_referrers(mutant, node)
            columns = rebuild(mutant, pipeline, node, sql, built.columns)
            if is_origin and fault.incremental:
                run = incremental_run(
                    node, pipeline.local(node.relation), draft_beside(pipeline, node), pipeline.local(fault.sql)
                )
                mutant.execute(f"{self._control.earlier_state};\n{run}")
        except Rejected as rejected:
            if isinstance(rejected.failure, Trouble) or self._holds_fault(node):
                raise
            raise _Failed(f"the build of {node.name}", node, rejected.failure) from None
        self._replaced.add(node.id)
        if not keeps_contract(pipeline, built.query_columns, columns):
            raise _Failed(f"the contract of {node.name}", node, Refusal("its columns break its contract"))

    def _drop_referrers(self, mutant: OpenMutant, node: DbtNode) -> None:
        """Drop the models whose foreign keys would keep this one from being replaced. They are built again later."""
        for test in self._study.tests_on[node.id]:
            referrer = self._pipeline.nodes[test.parents[0]]
            is_later = referrer is not node and referrer.id in self._pipeline.children[node.id]
            if test.constraint and is_later and referrer.id not in self._dropped:
                self._dropped.add(referrer.id)
                self._drop_referrers(mutant, referrer)
                mutant.execute(dropping(self._pipeline, referrer))

    def _holds_fault(self, node: DbtNode) -> bool:
        """Whether the fault is in this model's own SQL."""
        if self._is_control or self._origin is None:
            return False
        return node is self._origin or (self._origin.kind is NodeKind.EPHEMERAL and self._origin.id in node.parents)

    def _has_changed(self, mutant: OpenMutant, node: DbtNode) -> bool:
        built = self._study.built[node.id]
        try:
            digest = digest_of(mutant, self._pipeline.local(node.relation), built.steady, self._study.dialect)
        except Rejected as rejected:
            # A view fails only when it is read. Unless the fault's own SQL does, a test or a model has to notice.
            if isinstance(rejected.failure, Trouble) or (node.is_view and self._holds_fault(node)):
                raise
            return True
        return digest != built.contents.digest

    def _with_fault(self, sql: str) -> str:
        """The SQL with the fault in its copy of the faulty ephemeral model, if it holds one."""
        origin = self._origin
        if origin is None or origin.kind is not NodeKind.EPHEMERAL:
            return sql
        return with_inlined(sql, INLINED + origin.alias, self._fault.sql)

    def _run_test(self, mutant: OpenMutant, test: DbtTest) -> None:
        before = self._control.readings.get(test.id) or self._study.readings[test.id]
        doubt = next((self._unknown[id] for id in test.parents if id in self._unknown), None)
        if doubt or before.status is Status.CNV:
            self.outcome.doubt = doubt or doubt_about(test, before)
            return
        if before.refused and test.id in self._control.readings:
            self.outcome.doubt = doubt_about(test, before)
        # A test whose own SQL is wrong catches nothing, and neither does one that reads no relation.
        if before.refused or test.id in self._study.constants:
            return
        reading = read_test(mutant, self._pipeline, test, self._with_fault(test.query))
        if self._is_control:
            if reading != before:
                self._control.readings[test.id] = reading
        elif before.status is Status.RED:
            # It fails either way, so it catches nothing. But it might, once it is mended.
            if reading != before and not test.freshness:
                self.outcome.doubt = doubt_about(test, before)
        elif reading.status is Status.RED:
            raise _Failed(test.name)
        elif reading.warning and reading.warning != before.warning:
            self.outcome.warned.append(test.name)

    def _conclude(self, mutant: OpenMutant) -> None:
        """Record what an uncaught fault has done, and which new tests would catch it."""
        outcome = self.outcome
        models = [node for node in self._changed.values() if node.is_model and node.kind is not NodeKind.EPHEMERAL]
        outcome.changed = any(node.kind is not NodeKind.EPHEMERAL for node in self._changed.values())
        if not models:
            # It may well change what we cannot build.
            outcome.doubt = outcome.doubt or next(iter(self._unknown.values()), None)
            return
        outcome.harm = self._harm(mutant, models[0])
        for node in models:
            self._check_compiled_tests(mutant, node)
        for cure in self._cures:
            if any(id in self._changed for id in cure.parents) and self._unknown.keys().isdisjoint(cure.parents):
                reading = read_test(mutant, self._pipeline, cure, cure.query)
                if reading.status is Status.RED and not reading.refused:
                    outcome.cures.append(cure.id)

    def _harm(self, mutant: OpenMutant, node: DbtNode) -> Harm:
        built = self._study.built[node.id]
        try:
            after = figures_of(mutant, self._pipeline.local(node.relation), built.steady, self._study.dialect)
        except Rejected as rejected:
            if isinstance(rejected.failure, Trouble):
                raise
            after = built.contents.figures
        return harm_between(node.name, built.contents.figures, after)

    def _check_compiled_tests(self, mutant: OpenMutant, node: DbtNode) -> None:
        """A test that dbt decides while it compiles asks the catalogue, so it may see a column's new type."""
        study = self._study
        constant = next((test for test in study.tests_on[node.id] if test.id in study.constants), None)
        if (
            constant
            and columns_of(mutant, self._pipeline.local(node.relation), study.dialect) != study.built[node.id].columns
        ):
            why = f"They change a column's type, and only dbt can run the test {constant.name}."
            self.outcome.doubt = Doubt(self.about, Cause.UNSUPPORTED, why)
