"""Looks at the baseline: whether each model can be rebuilt as dbt built it, and what each test says."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from sqlglot import exp

from gameable._dbt.constraints import constraint_tests
from gameable._dbt.contents import Contents, Figures, TypedColumn, columns_of, contents_of
from gameable._dbt.doubts import Doubt
from gameable._dbt.manifest import REBUILD
from gameable._dbt.pipeline import DbtNode, DbtTest, NodeKind, Pipeline
from gameable._dbt.readings import can_read, read_test
from gameable._dbt.rebuilding import rebuild
from gameable._dbt.sharing import Shared
from gameable._engines.base import OpenMutant, Refusal, Rejected, Trouble
from gameable._model.errors import CouldNotVerify, InputError, listed
from gameable._model.results import Reading, Status
from gameable._model.untried import Cause
from gameable._runner import Budget, Job, OpenBaseline, Runner
from hypothesis_ddl.dialects.base import Dialect, dialect_named
from hypothesis_ddl.edits import SourceText

T = TypeVar("T")
R = TypeVar("R")
V = TypeVar("V")

_ORDER_DEPENDENT = (exp.GroupConcat, exp.ArrayAgg, exp.AnyValue, exp.First, exp.Last, exp.Window, exp.Limit)
_JOBS = 8
"""Into how many jobs a list of models or tests is split."""


@dataclass(frozen=True)
class BaselineRelation:
    """What a relation holds when there is no fault."""

    columns: tuple[TypedColumn, ...]
    contents: Contents
    """For a model, after our own rebuild, and only in the columns that come out the same each time."""
    query_columns: tuple[TypedColumn, ...] = ()
    """For a model with a contract, the columns of its SQL, before they are stored in the contract's types."""

    @property
    def steady(self) -> list[TypedColumn]:
        return list(self.contents.columns)


@dataclass(frozen=True)
class PipelineStudy:
    """A pipeline with what is known of the part of its baseline that a run needs."""

    pipeline: Pipeline
    built: Mapping[str, BaselineRelation]
    unbuildable: Mapping[str, Doubt]
    """The nodes that we cannot build as dbt would, by their ids."""
    tests: Sequence[DbtTest]
    """Those that a fault can reach, with the constraints of the models."""
    readings: Mapping[str, Reading]
    """What each of them says on the baseline, by its id. One that is CNV could not be asked."""

    @cached_property
    def dialect(self) -> Dialect:
        return dialect_named(self.pipeline.dialect)

    @cached_property
    def columns(self) -> dict[str, list[tuple[str, str]]]:
        """The name and the type of each column, by the id of its node."""
        return {id: [(each.name, each.type) for each in built.columns] for id, built in self.built.items()}

    def lacks_rows(self, node: DbtNode) -> bool:
        """Whether a model is empty, or all that it reads is."""
        parents = [self.built[id].contents.rows for id in node.parents if id in self.built]
        is_empty = node.id in self.built and not self.built[node.id].contents.rows
        return self.pipeline.catalogue is not None or is_empty or (bool(parents) and not any(parents))

    @cached_property
    def tests_on(self) -> dict[str, list[DbtTest]]:
        found: dict[str, list[DbtTest]] = {id: [] for id in self.pipeline.nodes}
        for test in self.tests:
            for parent in test.parents:
                found[parent].append(test)
        return found

    @cached_property
    def constants(self) -> set[str]:
        """The ids of the tests whose SQL reads no relation, because a macro has already asked the catalogue."""
        found = set()
        for test in self.tests:
            words = set(re.findall(r"\w+", self.pipeline.local(test.sql).lower()))
            names = (re.findall(r"\w+", self.pipeline.nodes[id].alias.lower()) for id in test.parents)
            if words and not test.unit and not any(words.issuperset(name) for name in names):
                found.add(test.id)
        return found


def study_baseline(runner: Runner, budget: Budget, pipeline: Pipeline, chosen: Collection[str]) -> PipelineStudy:
    """Study the chosen nodes, their parents and all that lies downstream. Raises CouldNotVerify unless it ends."""
    if pipeline.catalogue is not None:
        return PipelineStudy(pipeline, {id: _listed(each) for id, each in pipeline.catalogue.items()}, {}, (), {})
    for node in (pipeline.nodes[id] for id in sorted(chosen)):
        # dbt compiles an ephemeral model only into what reads it.
        if node.is_model and not node.sql and (node.kind is not NodeKind.EPHEMERAL or pipeline.children[node.id]):
            raise CouldNotVerify(f"The manifest is partial: it has no SQL for a full build of {node.name}. {REBUILD}")
    reach = pipeline.downstream(chosen)
    needed = reach | {parent for id in reach for parent in pipeline.nodes[id].parents}
    nodes = [node for node in pipeline.nodes.values() if node.id in needed and node.kind is not NodeKind.EPHEMERAL]
    studied = in_jobs(runner, budget, _study_relation, pipeline, [(node, node.id in reach) for node in nodes])
    built = {node.id: relation for node, (relation, _) in zip(nodes, studied, strict=True) if relation}
    unbuildable = {node.id: doubt for node, (_, doubt) in zip(nodes, studied, strict=True) if doubt}

    (constraints,) = in_jobs(runner, budget, _constraints, pipeline, [None])
    tests = [test for test in (*constraints, *pipeline.tests) if not reach.isdisjoint(test.parents)]
    readings = in_jobs(runner, budget, baseline_reading, pipeline, tests)
    by_id = {test.id: each for test, each in zip(tests, readings, strict=True)}
    return PipelineStudy(pipeline, built, unbuildable, tests, by_id)


def _listed(columns: Sequence[tuple[str, str]]) -> BaselineRelation:
    """A relation of which only dbt's catalogue is known."""
    return BaselineRelation(
        tuple(TypedColumn(name, type) for name, type in columns), Contents(Figures(0, {}, {}), "", {})
    )


def in_jobs(
    runner: Runner, budget: Budget, work: Callable[[OpenBaseline, T, R], V], shared: T, items: Sequence[R]
) -> list[V]:
    """The results of `work` on each item, in order. It uses every core, and raises CouldNotVerify unless all end."""
    size = len(items) // _JOBS + 1
    baseline, common = runner.template.baseline(()), Shared.of(shared)
    jobs = [Job(baseline, _each, (work, common, items[at : at + size])) for at in range(0, len(items), size)]
    runner.run_jobs(jobs, budget)
    for job in jobs:
        if isinstance(job.error, InputError):
            raise job.error
        if not job.finished:
            reason = job.error or next(iter(job.log.troubles), "the budget ended. Raise --budget")
            raise CouldNotVerify(f"Could not look at the dbt project's database: {str(reason).rstrip('.')}.")
    return [value for job in jobs for value in job.value]


def _each(
    opened: OpenBaseline, work: Callable[[OpenBaseline, T, R], V], shared: Shared[T], items: Sequence[R]
) -> list[V]:
    return [work(opened, shared.open(opened), item) for item in items]


def _constraints(opened: OpenBaseline, pipeline: Pipeline, _: None) -> list[DbtTest]:
    return list(constraint_tests(pipeline, opened.schema))


def _study_relation(
    opened: OpenBaseline, pipeline: Pipeline, item: tuple[DbtNode, bool]
) -> tuple[BaselineRelation | None, Doubt | None]:
    """Measure a relation. If a fault can reach it, also find out whether we can build it."""
    node, is_reached = item
    sandbox, dialect, relation = opened.sandbox, dialect_named(pipeline.dialect), pipeline.local(node.relation)
    try:
        columns = columns_of(sandbox, relation, dialect)
        left = BaselineRelation(columns, contents_of(sandbox, relation, columns if is_reached else (), dialect))
    except Rejected as rejected:
        if isinstance(rejected.failure, Trouble):
            return None, Doubt.of(node.name, rejected.failure, node.name)
        if node.id in pipeline.outside:
            why = f"{node.name} lies outside the database, by `attach` or `external_location`, and could not be copied."
            return None, Doubt(node.name, Cause.UNSUPPORTED, why)
        return None, Doubt(
            node.name, Cause.CONTROL, f"The database lacks {node.name}, or cannot read it.", REBUILD * node.is_model
        )
    if node.kind is NodeKind.OPAQUE:
        return left, Doubt(node.name, Cause.UNSUPPORTED, f"Only dbt can build {node.name}.")
    if not (node.is_model and is_reached):
        return left, None
    if not node.sql:
        return left, Doubt(
            node.name, Cause.UNSUPPORTED, f"The manifest has no SQL for a full build of {node.name}.", REBUILD
        )
    try:
        return _compare_with_rebuild(opened, pipeline, node, left)
    except Rejected as rejected:
        return left, Doubt.of(node.name, rejected.failure, node.name)


def _compare_with_rebuild(
    opened: OpenBaseline, pipeline: Pipeline, node: DbtNode, left: BaselineRelation
) -> tuple[BaselineRelation, Doubt | None]:
    """The model after a rebuild without a fault, which is what each mutant is held against.

    That may differ from what dbt `left`: the sources move on, and an incremental model keeps old rows.
    """
    first = _rebuilt(opened, pipeline, node, left.columns, None)
    if first.contents.digest == left.contents.digest:
        return first, None
    again = _rebuilt(opened, pipeline, node, left.columns, None).contents
    steady = [column for column, digest in first.contents.columns.items() if digest == again.columns[column]]
    moved = [
        column
        for column in steady
        if column in left.contents.columns and left.contents.columns[column] != again.columns[column]
    ]
    if again.rows != first.contents.rows:
        return left, Doubt(node.name, Cause.CONTROL, f"{node.name} has other rows each time that it is built.")
    if node.hooks and (again.rows != left.contents.rows or not all(column.is_time for column in moved)):
        return left, Doubt(
            node.name, Cause.UNSUPPORTED, f"Only dbt can build {node.name}, because its hooks change it."
        )
    if again.rows == left.contents.rows and not node.incremental and _may_depend_on_order(pipeline, node):
        # Our builds all read the rows in one order, and dbt's did in another.
        steady = [column for column in steady if column not in moved]
    if len(steady) == len(first.columns) and again.digest == first.contents.digest:
        return first, None
    final = _rebuilt(opened, pipeline, node, left.columns, steady)
    if final.contents.digest != _rebuilt(opened, pipeline, node, left.columns, steady).contents.digest:
        names = listed([column.name for column in steady], 3)
        return left, Doubt(
            node.name, Cause.CONTROL, f"The values of {names} in {node.name} change rows each time that it is built."
        )
    return final, None


def _may_depend_on_order(pipeline: Pipeline, node: DbtNode) -> bool:
    tree = SourceText(node.sql, dialect_named(pipeline.dialect).sqlglot).tree
    picks_rows = any(distinct.args.get("on") for distinct in tree.find_all(exp.Distinct))
    return picks_rows or tree.find(*_ORDER_DEPENDENT) is not None


def _rebuilt(
    opened: OpenBaseline,
    pipeline: Pipeline,
    node: DbtNode,
    stored: Sequence[TypedColumn],
    measured: Sequence[TypedColumn] | None,
) -> BaselineRelation:
    """Build a model beside dbt's own, and measure these columns of it, or all."""
    dialect, found = dialect_named(pipeline.dialect), []

    def program(mutant: OpenMutant) -> None:
        draft = f"{dialect.identifier(pipeline.schema_of(node))}.{dialect.identifier('gameable study')}"
        query_columns = rebuild(mutant, pipeline, replace(node, relation=draft), node.sql, stored)
        columns = columns_of(mutant, draft, dialect)
        contents = contents_of(mutant, draft, columns if measured is None else measured, dialect)
        found.append(BaselineRelation(columns, contents, query_columns))

    if isinstance(failure := opened.sandbox.attempt(program, ()), Refusal | Trouble):
        raise Rejected(failure)
    return found[-1]


def baseline_reading(opened: OpenBaseline, pipeline: Pipeline, test: DbtTest) -> Reading:
    """What a test says on the baseline. It is CNV where it cannot be asked."""
    if not can_read(test):
        return Reading(test.name, Status.CNV)
    try:
        return read_test(opened.sandbox, pipeline, test, test.query)
    except Rejected as rejected:
        return Reading(test.name, Status.CNV, reason=rejected.failure.reason)
