"""Makes one mutant: applies a fault, rebuilds what lies downstream, and runs each test as soon as its models stand."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from gameable._dbt.contents import Contents, columns_of, contents_of, digest_of, harm, rows_of
from gameable._dbt.faults import DbtFault, model_faults
from gameable._dbt.pipeline import DbtNode, DbtTest, NodeKind, Pipeline
from gameable._engines.base import Database, OpenMutant, Refusal, Rejected, Sandbox, Target, Trouble
from gameable._model.results import Reading, Status
from hypothesis_ddl.dialects.base import Dialect, dialect_named

_UNIT_MODEL = re.compile(r"(?is)\bfrom\s*\((.*)\)\s*_dbt_internal_unit_test_actual\b")


@dataclass(frozen=True)
class BaselineRelation:
    """What a relation holds on the baseline, and whether its SQL gives the same again."""

    contents: Contents
    digest: str = ""
    """A digest of its rows after a rebuild without a fault."""
    steady: frozenset[str] = frozenset()
    """The columns in which that rebuild agrees with dbt's."""
    problem: str = ""
    """Why it cannot be rebuilt faithfully."""


@dataclass(frozen=True)
class PipelineStudy:
    """A pipeline with what is known of its baseline."""

    pipeline: Pipeline
    built: Mapping[str, BaselineRelation]
    readings: Mapping[str, Reading]
    """What each test says on the baseline, by its id. One that is CNV cannot be judged."""
    cures: Sequence[DbtTest] = ()
    """Tests that could be added. Each passes on the baseline."""
    troubles: Sequence[str] = ()
    """The relations and tests that are left out for a reason that is not theirs, such as a time-out."""

    @cached_property
    def dialect(self) -> Dialect:
        return dialect_named(self.pipeline.dialect)

    @cached_property
    def tests_on(self) -> dict[str, list[DbtTest]]:
        found: dict[str, list[DbtTest]] = {id: [] for id in self.pipeline.nodes}
        for test in self.pipeline.tests:
            for parent in test.parents:
                found[parent].append(test)
        return found

    def can_rebuild(self, node: DbtNode) -> bool:
        return node.kind is NodeKind.EPHEMERAL or (
            node.is_model and node.id in self.built and not self.built[node.id].problem
        )

    def faults_in(self, node: DbtNode, sql: str) -> list[DbtFault]:
        columns = self.built[node.id].contents.columns if node.id in self.built else ()
        return model_faults(node, sql, self.dialect.identifier(columns[0].name) if columns else "", self.dialect)


@dataclass
class FaultOutcome:
    """What became of one fault."""

    caught_by: str = ""
    """The test that failed, or the model whose build did."""
    warned: list[str] = field(default_factory=list)
    changed: bool = False
    harms: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each final model that it spoils uncaught: how much, from 1 to 100, and a clause that says how."""
    cures: list[str] = field(default_factory=list)
    """The ids of the tests that would catch it."""
    unjudged: str = ""
    """Why dbt might catch it although we did not."""
    failure: Refusal | Trouble | None = None
    """The fault itself was refused, or there was no answer."""

    @property
    def is_hole(self) -> bool:
        """Whether it spoils a final model while every test passes."""
        return bool(self.harms) and not (self.caught_by or self.unjudged or self.failure)


class _Caught(Exception):
    """Ends a build at its first failure. The text names the test or the model that failed."""


def read_test(database: Database, test: DbtTest, sql: str) -> Reading:
    """Red where dbt would fail it, with a warning where dbt would warn. Trouble raises Rejected."""
    try:
        rows = rows_of(database, sql)
    except Rejected as rejected:
        if isinstance(rejected.failure, Trouble):
            raise
        return Reading(test.name, Status.RED, reason=rejected.failure.reason, refused=True)
    if test.unit:
        actual, expected = (Counter(row[:-1] for row in rows if row[-1] == side) for side in ("actual", "expected"))
        fails, warns, seen = actual != expected, False, "other rows than it expects"
    else:
        fails, warns, seen = *map(bool, rows[0][:2]), f"{rows[0][2]!s} failures"
    status = Status.RED if fails else Status.GREEN
    return Reading(test.name, status, seen if fails else "", warning=seen if warns and not fails else "")


def rebuild(mutant: OpenMutant, pipeline: Pipeline, node: DbtNode, sql: str) -> None:
    """Build a model as dbt would. A contract's table keeps its constraints, and refuses other types."""
    relation, query, dialect = pipeline.local(node.relation), pipeline.local(sql), dialect_named(pipeline.dialect)
    if not (node.contract and node.kind is NodeKind.TABLE):
        before = columns_of(mutant, node, dialect) if node.contract else None
        kind = node.kind.upper()
        mutant.execute(f"DROP {kind} IF EXISTS {relation} CASCADE;\nCREATE {kind} {relation} AS (\n{query}\n)")
        if before and set(before) != set(columns_of(mutant, node, dialect)):
            raise Rejected(Refusal("its columns break its contract"))
        return
    draft = replace(node, alias="gameable draft")
    table = f"{dialect.identifier(node.schema)}.{dialect.identifier(draft.alias)}"
    mutant.execute(f"CREATE TABLE {table} AS (\n{query}\n)")
    columns = columns_of(mutant, node, dialect)
    if set(columns) != set(columns_of(mutant, draft, dialect)):
        raise Rejected(Refusal("its columns break its contract"))
    names = ", ".join(dialect.identifier(column.name) for column in columns)
    mutant.execute(f"DELETE FROM {relation};\nINSERT INTO {relation} SELECT {names} FROM {table};\nDROP TABLE {table}")


def try_fault(sandbox: Sandbox, study: PipelineStudy, fault: DbtFault) -> FaultOutcome:
    """Make one mutant and say what became of it. A fault with no node is a user's own SQL on the sources."""
    build = _FaultyBuild(study, fault)
    result = sandbox.attempt(build.run, ())
    return FaultOutcome(failure=result) if isinstance(result, Refusal | Trouble) else build.outcome


class _FaultyBuild:
    def __init__(self, study: PipelineStudy, fault: DbtFault) -> None:
        self._study, self._pipeline, self._fault = study, study.pipeline, fault
        self._origin = study.pipeline.nodes.get(fault.node)
        self.outcome = FaultOutcome()

    def run(self, mutant: OpenMutant) -> None:
        self.outcome = FaultOutcome()
        try:
            changed = self._flow(mutant)
        except _Caught as caught:
            self.outcome.caught_by, self.outcome.changed = str(caught), True
            return
        self.outcome.changed = bool(changed)
        self._measure(mutant, changed)

    def _flow(self, mutant: OpenMutant) -> set[str]:
        """Apply the fault, then rebuild and test each node that it reaches. Returns those whose rows have changed."""
        pipeline, origin = self._pipeline, self._origin
        if origin and origin.is_model:
            self._run_unit_tests(mutant, origin)
        else:
            mutant.execute(pipeline.local(self._fault.sql))
        starts = {origin.id} if origin else {id for id, node in pipeline.nodes.items() if node.kind is NodeKind.SOURCE}
        reach = pipeline.downstream(starts)
        waiting, changed, replaced = set(reach), set[str](), set[str]()
        for node in (each for each in pipeline.nodes.values() if each.id in reach):
            is_due = node.id in starts or not changed.isdisjoint(node.parents)
            # On PostgreSQL a view goes with the relation under it, even where that comes out unchanged.
            is_dropped = node.kind is NodeKind.VIEW and not replaced.isdisjoint(node.parents)
            if is_dropped or (is_due and node.kind is not NodeKind.EPHEMERAL and self._study.can_rebuild(node)):
                self._rebuild(mutant, node)
                replaced.add(node.id)
            if is_due and self._has_changed(mutant, node, starts):
                changed.add(node.id)
            waiting.remove(node.id)
            for test in self._study.tests_on[node.id]:
                if not test.unit and waiting.isdisjoint(test.parents) and not changed.isdisjoint(test.parents):
                    self._run_test(mutant, test, self._with_fault(test.query))
        return changed - ({origin.id} if origin and origin.kind is NodeKind.EPHEMERAL else set())

    def _rebuild(self, mutant: OpenMutant, node: DbtNode) -> None:
        origin = self._origin
        sql = self._fault.sql if node is origin else self._with_fault(node.sql)
        try:
            rebuild(mutant, self._pipeline, node, sql)
        except Rejected as rejected:
            # SQL that cannot run is no fault that anybody would miss. A broken contract is a catch.
            holds_fault = origin and (node is origin or origin.kind is NodeKind.EPHEMERAL)
            if isinstance(rejected.failure, Trouble) or (holds_fault and not node.contract):
                raise
            raise _Caught(f"the {'contract' if node.contract else 'build'} of {node.name}") from None

    def _has_changed(self, mutant: OpenMutant, node: DbtNode, starts: Collection[str]) -> bool:
        study = self._study
        if node.kind is NodeKind.EPHEMERAL:
            return node.id in starts
        if node.kind is not NodeKind.SOURCE and not study.can_rebuild(node):
            below = self._pipeline.downstream([node.id])
            if any(study.tests_on[id] or self._pipeline.nodes[id].contract for id in below):
                self.outcome.unjudged = f"It reaches {node.name}, which only dbt can build."
            return False
        try:
            digest = digest_of(mutant, self._pipeline.local(node.relation), study.dialect)
        except Rejected as rejected:
            if isinstance(rejected.failure, Trouble):
                raise
            return node.id in study.built  # A view that fails when it is read. Only a test or a model would notice.
        return node.id not in study.built or digest != study.built[node.id].digest

    def _with_fault(self, sql: str) -> str:
        """The SQL with the fault in its copy of the faulty ephemeral model, if it holds one."""
        origin = self._origin
        if origin is None or origin.kind is not NodeKind.EPHEMERAL:
            return sql
        return sql.replace(f"(\n{origin.sql}\n)", f"(\n{self._fault.sql}\n)")

    def _run_test(self, mutant: OpenMutant, test: DbtTest, sql: str) -> None:
        before = self._study.readings[test.id]
        if before.status is Status.CNV:
            if not test.freshness:
                self.outcome.unjudged = f"The test {test.name} cannot be judged."
            return
        reading = read_test(mutant, test, self._pipeline.local(sql))
        if reading.status is Status.RED:
            raise _Caught(test.name)
        if reading.warning and reading.warning != before.warning:
            self.outcome.warned.append(test.name)

    def _run_unit_tests(self, mutant: OpenMutant, node: DbtNode) -> None:
        """A unit test holds its own copy of the model, compiled against fixtures. The same fault is made in that."""
        for test in (each for each in self._study.tests_on[node.id] if each.unit):
            copy = _UNIT_MODEL.search(test.sql)
            own, theirs = (
                [fault for fault in self._study.faults_in(node, sql) if fault.kind == self._fault.kind]
                for sql in (node.sql, copy[1] if copy else "")
            )
            if len(own) != len(theirs):
                own = theirs
            twins = [twin for fault, twin in zip(own, theirs, strict=True) if fault.name == self._fault.name]
            if copy and twins:
                self._run_test(mutant, test, test.sql[: copy.start(1)] + twins[0].sql + test.sql[copy.end(1) :])
            else:
                self.outcome.unjudged = f"The fault could not be made in the unit test {test.name}."

    def _measure(self, mutant: OpenMutant, changed: Collection[str]) -> None:
        """Record what an uncaught fault does to the final models, and which further tests would catch it."""
        study, pipeline, outcome = self._study, self._pipeline, self.outcome
        for node in (pipeline.nodes[id] for id in pipeline.finals if id in changed):
            built = study.built[node.id]
            after = contents_of(mutant, pipeline.local(node.relation), built.contents.columns, study.dialect)
            tested = {test.column.lower() for test in study.tests_on[node.id]}
            if (found := harm(node.name, built.contents, after, built.steady, tested))[0]:
                outcome.harms[node.id] = found
        for cure in study.cures if outcome.is_hole else ():
            if any(parent in changed for parent in cure.parents):
                reading = read_test(mutant, cure, pipeline.local(cure.query))
                if reading.status is Status.RED and not reading.refused:
                    outcome.cures.append(cure.id)


def whole(target: Target) -> Target:
    """The target without `slice`, on which no model would match its sources."""
    return target.sliced(None) or target
