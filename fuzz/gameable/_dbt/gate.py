"""`verify` for a dbt project: each mutation of the suite flows through the pipeline, and the tests must see it."""

from __future__ import annotations

import time
from dataclasses import replace

from gameable._dbt.building import FaultOutcome, whole
from gameable._dbt.manifest import pipeline_of
from gameable._dbt.study import baseline_report, study_baseline
from gameable._dbt.sweep import fault_named, try_faults
from gameable._engines.base import Target, Trouble
from gameable._gate.suites import mutations_of
from gameable._gate.verdicts import result_for, verdict_on, why_skipped
from gameable._model.errors import Exit
from gameable._model.exits import gate_exit
from gameable._model.project import Project
from gameable._model.results import Report, Result, Shard, Status, Verdict
from gameable._model.suites import Mutation
from gameable._runner import Budget, start_runner


def verify_dbt(project: Project, target: Target, *, witnesses: bool, shard: Shard | None) -> Report:
    started, budget = time.monotonic(), Budget()
    (subject,), pipeline = project.subjects, pipeline_of(project, target)
    chosen = {pipeline.nodes[id].name for id in pipeline.select(project.models)}
    every = [each for each in mutations_of(subject, witnesses=witnesses) if not project.models or each.model in chosen]
    shard = shard and shard.of(each.id for each in every)
    mutations = every[shard.index - 1 :: shard.count] if shard else every
    with start_runner(whole(target), None, None) as runner:
        study = study_baseline(runner, budget, pipeline)
        determiner = baseline_report(study)
        if determiner.baseline is Status.GREEN:
            faults = {each: fault_named(study, each) for each in mutations if not why_skipped(each, remote=False)}
            tried, troubles = try_faults(runner, budget, study, [*filter(None, faults.values())])
            outcomes, unanswered = dict(tried), FaultOutcome(failure=Trouble(" ".join(troubles)))
            results = (
                _result(each, outcomes.get(fault, unanswered) if (fault := faults.get(each)) else None)
                for each in mutations
            )
            determiner = replace(determiner, results=tuple(results))
    notes = (
        () if every else ("The dbt project has no mutations yet. `gameable harden --write` adds tests with theirs.",)
    )
    code = Exit.OK if every and not mutations and determiner.baseline is Status.GREEN else gate_exit([determiner])
    return Report(
        "verify", code, (determiner,), budget.mutants, time.monotonic() - started, None, shard, project.warnings, notes
    )


def _result(mutation: Mutation, outcome: FaultOutcome | None) -> Result:
    """The verdict on a mutation. It has no outcome where it was not run."""
    if outcome is None:
        gone = f"{mutation.model} has no place for the fault `{mutation.fault}` any more. Remove this entry."
        return result_for(mutation, Verdict.SKIPPED, why_skipped(mutation, remote=False) or gone)
    if outcome.failure:
        verdict = Verdict.CNV if isinstance(outcome.failure, Trouble) else Verdict.ERROR
        return result_for(mutation, verdict, outcome.failure.reason)
    if outcome.unjudged and not outcome.caught_by:
        return result_for(mutation, Verdict.CNV, outcome.unjudged)
    if not outcome.changed and mutation.model:
        return result_for(mutation, Verdict.SKIPPED, "It changes nothing on this data.")
    if not outcome.changed:
        return result_for(mutation, Verdict.ERROR, "`apply` changed no source. Check its WHERE clause.")
    return result_for(
        mutation, *verdict_on(mutation, red=bool(outcome.caught_by), why_red=f"It fails {outcome.caught_by}.")
    )
