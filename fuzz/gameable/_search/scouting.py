"""On a large database: explore on a slice of it, and prove each witness on the whole."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from gameable._analysis import analyse
from gameable._engines.base import Query, Rows, Target, Template
from gameable._model.errors import BaselineError, CouldNotVerify
from gameable._model.project import Project, Subject
from gameable._model.results import Result, Status
from gameable._model.specs import Probe, QueryProbe
from gameable._probes.trial import confirm, trial
from gameable._runner import Budget, Job, OpenBaseline, Runner

SLICE_ROWS = 10_000
NOTE = (
    f"Faults were tried on about the newest {SLICE_ROWS:,} rows of each large table, and the counts are of those."
    " Each witness was then proved on the whole database."
)
_LARGE = 10 * SLICE_ROWS


def scouts(
    stack: ExitStack, runner: Runner, budget: Budget, project: Project, target: Target, subjects: Sequence[Subject]
) -> dict[str, Template]:
    """A slice for each determiner that reads a large table, and answers on a slice as it does on the whole."""
    found: dict[str, Template] = {}
    if project.config.slice:
        return found
    with suppress(BaselineError, CouldNotVerify):
        whole = runner.template.baseline(())
        unseeded = [each for each in subjects if not project.seeds(each)]
        jobs = {each.spec.id: Job(whole, _suits_a_slice, (each.spec.determiner.probes,)) for each in unseeded}
        runner.run_jobs(list(jobs.values()), budget)
        suited = [each.spec for each in unseeded if jobs[each.spec.id].finished and jobs[each.spec.id].value]
        if suited and (small := target.sliced(SLICE_ROWS)):
            template = stack.enter_context(small.template())
            jobs = {spec.id: Job(template.baseline(()), _is_green_slice, (spec.determiner.probes,)) for spec in suited}
            runner.run_jobs(list(jobs.values()), budget)
            found = {id: template for id, job in jobs.items() if job.finished and job.value}
    return found


def prove_on_whole(opened: OpenBaseline, probes: Sequence[Probe], finding: Result) -> Result | None:
    """The finding, without a cure that the whole database does not bear out. None where the witness is caught there."""
    cures = [each.probe for each in (finding.rewrite, finding.cure) if each][:1]
    outcome = trial(opened.sandbox, finding.apply, [*probes, *cures], fresh=True, watch=True)
    own, cured = outcome.readings[: len(probes)], outcome.readings[len(probes) :]
    if outcome.status is Status.CNV and not outcome.failure:
        opened.log.troubles.append(f"{finding.id} could not be proved on the whole database: {outcome.reason}")
    if not (own and outcome.changed and all(each.status is Status.GREEN for each in own)):
        return None
    if all(each.status is Status.RED for each in cured) and trial(opened.sandbox, "", cures).status is Status.GREEN:
        return finding
    return None if finding.rewrite else replace(finding, cure=None)


def _suits_a_slice(opened: OpenBaseline, probes: Sequence[Probe]) -> bool:
    """Every probe looks for bad rows or for a recent one, and none wants a number of them."""
    tables: set[str] = set()
    for probe in probes:
        if not isinstance(probe, QueryProbe) or probe.rule or any(each.value not in (0, 1) for each in probe.compare):
            return False
        traits = analyse(probe, opened.sandbox.reads(probe.query), opened.schema)
        if traits.asserts is None or traits.asserts.volume:
            return False
        tables |= traits.tables
    beyond = [Query(f"SELECT 1 FROM {t.ref} LIMIT 1 OFFSET {_LARGE}") for t in opened.schema.tables if t.name in tables]
    is_large = any(isinstance(reply, Rows) and reply.rows for reply in opened.sandbox.ask(beyond))
    return is_large and _is_green(opened, probes)


def _is_green_slice(opened: OpenBaseline, probes: Sequence[Probe]) -> bool:
    return opened.sandbox.slice is not None and _is_green(opened, probes)


def _is_green(opened: OpenBaseline, probes: Sequence[Probe]) -> bool:
    outcome = confirm(opened.sandbox, probes)
    return outcome.status is Status.GREEN and not outcome.flaky
