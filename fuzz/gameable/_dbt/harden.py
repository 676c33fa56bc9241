"""`harden` for a dbt project: the fewest tests that catch what got past, and a gate that keeps it caught."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gameable._dbt.building import FaultOutcome, try_fault
from gameable._dbt.cures import NewTest, passing, tests_of_model
from gameable._dbt.doubts import Doubt
from gameable._dbt.faults import DbtFault
from gameable._dbt.findings import as_result, worst_first
from gameable._dbt.fuzz import Swept, chosen_nodes, conclude, sweep_project
from gameable._dbt.manifest import REBUILD, pipeline_of
from gameable._dbt.pipeline import DbtNode, NodeKind, Pipeline
from gameable._dbt.samples import sample_tests
from gameable._dbt.sharing import Shared
from gameable._dbt.study import PipelineStudy
from gameable._dbt.sweep import NodeSweep, Prepared, Tried, whole
from gameable._dbt.unit_tests.finding import find_unit_tests
from gameable._dbt.unit_tests.making import Found, ModelMutant
from gameable._dbt.unit_tests.writing import UnitTest, add_unit_tests, unit_test_text
from gameable._dbt.warehouse.owing import CONFIRM
from gameable._dbt.writing import add_tests, entry_text
from gameable._engines.base import OutOfTime, Target
from gameable._files.editing import (
    FileEdit,
    commit,
    editing,
    merge_mutations,
    merge_witnesses,
    suite_path,
    witness_path,
)
from gameable._harden.picking import fewest_cures
from gameable._model.authorship import Author
from gameable._model.errors import Exit, Location, listed
from gameable._model.exits import fuzz_exit
from gameable._model.project import DBT, Project
from gameable._model.results import Cure, FailOn, Report, Result, State, Verdict
from gameable._model.specs import QueryProbe
from gameable._model.untried import Cause, Untried
from gameable._runner import Budget, Job, OpenBaseline, Runner, cores, start_runner
from gameable._search import Options, as_witness, fuzz_report
from hypothesis_ddl.edits import STRAY_FILTER

_SWEEP_SHARE = 0.5
"""Of the budget. The rest is kept for finding tests."""
_START_UP = 25
"""Finding rows that get through a model at all takes about as long as that many survivors do."""
_STORED_FOR_A_TEST = 3
"""How many of the faults that a test catches the gate keeps. Each has to be found again whenever the model changes."""


@dataclass(frozen=True)
class _Pick:
    """A new test, with the ids of the faults that it was picked for."""

    test: UnitTest | NewTest
    catches: Sequence[str]


@dataclass(frozen=True)
class _Cured:
    picks: Sequence[_Pick] = ()
    reason: str = ""
    """Why there is no unit test, or too few."""
    cause: Cause | None = None


def harden_dbt(project: Project, target: Target, options: Options, started: float, *, write: bool) -> Report:
    (subject,), pipeline = project.subjects, pipeline_of(project, target)
    accepted = subject.suite.accepted if subject.suite else {}
    budget = Budget(started + options.budget * _SWEEP_SHARE)
    with start_runner(whole(target), options.jobs, started + options.budget) as runner:
        # The search for unit tests makes up rows anyway. Only for a warehouse can its tests miss what those show.
        nodes, is_warehouse = chosen_nodes(project, pipeline), pipeline.catalogue is not None
        swept = sweep_project(runner, budget, project, pipeline, nodes, options, started, makes_up_rows=is_warehouse)
        if swept.interrupted:
            raise KeyboardInterrupt
        budget.deadline = started + options.budget
        cured = _find_cures(runner, budget, swept, accepted, options)

    picks = [(sweep, pick) for sweep, each in cured.items() for pick in each.picks]
    for sweep, pick in picks:
        for id in pick.catches:
            # A unit test may catch a fault that the sweep had no time for.
            sweep.outcomes.setdefault(id, FaultOutcome())
    closed = [_closed(pipeline, sweep, pick) for sweep, pick in picks]
    stored = [result for sweep, pick in picks for result in _for_the_gate(pipeline, sweep, pick)]
    for sweep, pick in picks:
        if isinstance(pick.test, UnitTest) and sweep.prepared and sweep.prepared.lacks_rows:
            sweep.is_on_made_up_rows = True
        for id in pick.catches:
            sweep.outcomes[id] = replace(sweep.outcomes[id], caught_by=pick.test.name)
    determiner, export, _ = conclude(project, swept)
    reasons = {sweep.node.name: each.reason for sweep, each in cured.items() if sweep.node}
    left = [replace(each, stays_open=_why_open(each, reasons)) for each in determiner.results]
    untried = (*determiner.untried, *_unfinished(cured))
    determiner = replace(determiner, results=(*closed, *left), untried=untried, fixed=(), notes=())

    config = project.config
    with editing(config) if write else nullcontext():
        if write:
            # If another run or a person has edited the project meanwhile, the manifest is outdated, and this raises.
            pipeline_of(project, target)
        tests = _test_edits(pipeline, [pick.test for _, pick in picks])
        curated = {each.id for each in subject.suite.mutations} if subject.suite else set()
        mutations = [replace(as_witness(each), author=Author.GAMEABLE) for each in stored if each.id not in curated]
        edits = [*tests, merge_mutations(suite_path(config, DBT), mutations, ())]
        if subject.witnesses:
            edits.append(merge_witnesses(witness_path(config, DBT), export.put, export.remove))
        if write:
            commit(edits)

    notes = [f"Updated {Location(edit.path)}." for edit in edits if edit.changed and write]
    if any(isinstance(pick.test, UnitTest) for _, pick in picks):
        notes.append("A unit test pins what its model does today, right or wrong. Read its expected rows.")
    if picks and write and pipeline.catalogue is not None:
        notes.append(CONFIRM)
    elif picks:
        notes.append(
            f"{REBUILD} Then `gameable verify` is the gate."
            if write
            else "Nothing was written. Add --write to keep these tests."
        )
    is_open = any(each.verdict is Verdict.GAMEABLE and each.state is not State.ACCEPTED for each in left)
    return replace(
        fuzz_report(project, options, [determiner], budget, started),
        command="harden",
        exit=Exit.FAILED if is_open else fuzz_exit([determiner], FailOn.NEVER),
        determiners=(determiner,),
        preface=swept.preface,
        notes=tuple(notes),
        diff="".join(edit.diff() for edit in tests),
    )


def _find_cures(
    runner: Runner, budget: Budget, swept: Swept, accepted: Collection[str], options: Options
) -> dict[NodeSweep, _Cured]:
    """One job for each model or source that has a survivor. The small go first, and pass their spare time on."""
    baseline, shared, deadline = runner.template.baseline(()), Shared.of(swept.study), budget.deadline
    survivors = {}
    for sweep in swept.sweeps:
        # A unit test needs no sweep, so a fault that was not reached counts as a survivor.
        known = [(fault, sweep.outcomes.get(fault.id, FaultOutcome())) for fault in sweep.due]
        own = [(f, o) for f, o in known if not (o.caught_by or o.refusal or f.id in accepted)]
        if own and sweep.node and sweep.node.editable:
            survivors[sweep] = sorted(own, key=lambda each: (not each[1].is_hole, *worst_first(each)))
    order = sorted(survivors, key=lambda sweep: len(survivors[sweep]))
    sizes = [_START_UP + len(survivors[sweep]) for sweep in order]
    workers = options.jobs or cores()
    jobs = {}
    for at, sweep in enumerate(order):
        share = min(1, workers * sizes[at] / sum(sizes[at:]))
        arguments = (shared, sweep.node, sweep.prepared, survivors[sweep], options.random_seed, deadline, share)
        jobs[sweep] = Job(baseline, _cure, arguments)
    runner.run_jobs(list(jobs.values()), budget)

    found = {}
    for sweep, job in jobs.items():
        if job.finished:
            found[sweep] = job.value
        elif reason := job.error or next(iter(job.log.troubles), ""):
            found[sweep] = _Cured((), f"No test could be looked for: {str(reason).rstrip('.')}.", Cause.TROUBLE)
        else:
            found[sweep] = _Cured((), "The time ran out before a test was found.", Cause.BUDGET)
    return found


def _cure(
    opened: OpenBaseline,
    shared: Shared[PipelineStudy],
    node: DbtNode,
    prepared: Prepared,
    survivors: Sequence[Tried],
    seed: int,
    deadline: float,
    share: float,
) -> _Cured:
    """Unit tests for a model's logic, in this `share` of the time that is left. Then data tests for the rest."""
    study, found = shared.open(opened), Found()
    logic = [each for each in survivors if _suits_unit_test(*each)]
    if logic:
        mutants = [ModelMutant(fault.id, fault.sql, fault.clause, outcome.is_hole) for fault, outcome in logic]
        now = time.monotonic()
        found = find_unit_tests(
            opened, study.pipeline, node, study.columns, mutants, seed, now + (deadline - now) * share
        )
    picks = [_Pick(test, test.catches) for test in found.tests]
    caught = {id for pick in picks for id in pick.catches}
    holes = [fault for fault, outcome in survivors if outcome.is_hole and fault.id not in caught]
    # A data test is written only once it has been seen to pass on real rows.
    if holes and node.kind is not NodeKind.EPHEMERAL and not prepared.lacks_rows:
        proposed = prepared.new_tests
        if node.is_model:
            proposed = [*tests_of_model(study, node), *sample_tests(opened, study, node, holes)]
        tests = {test.name: test for test in passing(opened, study.pipeline, proposed)}
        asked = [test.as_test() for test in tests.values()]
        catches: dict[str, list[str]] = {}
        with suppress(OutOfTime):
            if tests:
                for fault in holes:
                    for name in try_fault(opened, study, prepared.control, fault, asked).cures:
                        catches.setdefault(name, []).append(fault.id)
        picks += [
            _Pick(tests[name], ids)
            for name, ids in fewest_cures(catches, lambda name, adds: _preference(tests[name], adds))
        ]
    return _Cured(picks, found.reason, found.cause)


def _suits_unit_test(fault: DbtFault, outcome: FaultOutcome) -> bool:
    if fault.is_stray:
        # No made-up rows can foresee which hashes a stray filter will drop.
        return outcome.is_hole and fault.kind != STRAY_FILTER
    return bool(fault.splices) and not fault.incremental


def _preference(test: NewTest, adds: int) -> tuple[bool, int, bool, int, str]:
    """A sort key: YAML comes before a file of SQL, then what catches most, and dbt's own tests before ours."""
    return bool(test.sql), -adds, not test.built_in, len(test.arguments), test.name


def _closed(pipeline: Pipeline, sweep: NodeSweep, pick: _Pick) -> Result:
    """The worst fault that a new test catches, which stands for them all."""
    test, result = pick.test, next(_for_the_gate(pipeline, sweep, pick))
    if isinstance(test, UnitTest):
        cure = Cure(QueryProbe("", label=test.name, no_rows=True), test=unit_test_text(test))
    else:
        probe = QueryProbe(test.as_test().sql, label=test.name, no_rows=True)
        cure = Cure(probe, bool(test.guess), evidence=test.guess, test=entry_text(pipeline, test))
    return replace(result, covers=tuple(dict.fromkeys((result.id, *pick.catches))), cure=cure, state=State.NEW)


def _for_the_gate(pipeline: Pipeline, sweep: NodeSweep, pick: _Pick) -> Iterator[Result]:
    """The commonest faults that a test catches, each of another kind."""
    assert sweep.node
    catches, kinds = set(pick.catches), set[str]()
    tried = sorted((each for each in sweep.tried if each[0].id in catches), key=lambda each: not each[1].is_hole)
    for fault, outcome in tried:
        if fault.kind not in kinds and len(kinds) < _STORED_FOR_A_TEST:
            kinds.add(fault.kind)
            yield replace(
                as_result(pipeline, sweep.node, fault, outcome), description=f"{sweep.node.name}: {fault.clause}."
            )


def _why_open(finding: Result, reasons: Mapping[str, str]) -> str:
    if finding.incremental:
        return "Write a unit test that overrides is_incremental, and has `this` as an input."
    if finding.verdict is not Verdict.GAMEABLE:
        return ""
    return reasons.get(finding.table) or "No test was found that catches it."


def _unfinished(cured: dict[NodeSweep, _Cured]) -> Iterator[Untried]:
    for cause, advice in ((Cause.BUDGET, "Raise --budget, or name fewer models."), (Cause.TROUBLE, "")):
        short = {sweep.node.name: each for sweep, each in cured.items() if sweep.node and each.cause is cause}
        if short:
            doubt = Doubt(f"new tests {cause}", cause, next(iter(short.values())).reason, advice)
            yield doubt.untried(f"further tests for {listed(list(short), 3)}")


def _test_edits(pipeline: Pipeline, tests: Sequence[UnitTest | NewTest]) -> list[FileEdit]:
    edits: dict[Path, FileEdit] = {}
    add_tests(pipeline, [test for test in tests if isinstance(test, NewTest)], edits)
    add_unit_tests(pipeline, [test for test in tests if isinstance(test, UnitTest)], edits)
    # A generic test is written before the YAML that uses it, so that an interruption leaves a project that builds.
    return sorted(edits.values(), key=lambda edit: edit.path.parent.name != "generic")
