"""On a large database: explore on a slice of it, and prove each witness on the whole."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache, partial

from gameable._analysis import Measure, analyse, counts_backlog, row_filters, scaled_totals, siblings
from gameable._engines.base import Baseline, Query, Rows, Sandbox, Target
from gameable._model.errors import BaselineError, CouldNotVerify
from gameable._model.project import Project, Subject
from gameable._model.results import Result, Status
from gameable._model.specs import Op, Probe, QueryProbe
from gameable._probes.compare import as_number
from gameable._probes.reading import read_all
from gameable._probes.trial import Outcome, confirm, trial, trial_until_red
from gameable._runner import Budget, Job, OpenBaseline, Runner
from gameable._search.tester import Observation
from hypothesis_ddl.dialects.base import dialect_named

SLICE_ROWS = 10_000
NOTE = (
    f"Faults were tried on about the newest {SLICE_ROWS:,} rows of each large table."
    " Each witness was then proved on the whole database."
)
_LARGE = 10 * SLICE_ROWS
_ON_WHOLE = "holds on the whole database today"
_NO_ROW = "SELECT 1 WHERE 1 = 0"


@dataclass(frozen=True)
class Scout:
    """The slice on which one determiner's faults are tried."""

    baseline: Baseline
    probes: tuple[Probe, ...]
    """The determiner's, each with what is asked in its place there."""
    whole_rows: Mapping[str, int]
    """How many rows each table that was cut has in the whole database."""
    on_whole: Outcome
    """What the probes make of the whole baseline."""


def scouts(
    stack: ExitStack, runner: Runner, budget: Budget, project: Project, target: Target, subjects: Sequence[Subject]
) -> dict[str, Scout]:
    """One for each determiner that reads a large table, and can be made to answer on a slice as on the whole."""
    if project.config.slice:
        return {}
    with suppress(BaselineError, CouldNotVerify):
        whole = runner.template.baseline(())
        probes = {each.spec.id: each.spec.determiner.probes for each in subjects if not project.seeds(each)}
        reading = {id: Job(whole, _reads_large_table, (each,)) for id, each in probes.items()}
        runner.run_jobs(list(reading.values()), budget)
        large = [id for id, job in reading.items() if job.finished and job.value]
        if large and (small := target.sliced(SLICE_ROWS)):
            part = stack.enter_context(small.template()).baseline(())
            jobs = {id: Job(whole, _scout, (part, probes[id])) for id in large}
            runner.run_jobs(list(jobs.values()), budget)
            return {id: job.value for id, job in jobs.items() if job.finished and job.value}
    return {}


def prove_on_whole(
    opened: OpenBaseline, probes: Sequence[Probe], finding: Result, members: Sequence[str] = ()
) -> Result | None:
    """The finding, without a cure that the whole database does not bear out.

    None where its witness, or the SQL of one of those other `members`, is caught or refused there.
    Raises CouldNotVerify where the whole database gives no answer, as when the witness times out.
    """
    if any(trial(opened.sandbox, sql, probes).status is not Status.GREEN for sql in members):
        return None
    finding = unscaled(finding)
    cures = [each.probe for each in (finding.rewrite, finding.cure) if each][:1]
    if cures and (healthy := trial(opened.sandbox, "", cures)).status is not Status.GREEN:
        if finding.rewrite:
            _require_answer(finding, healthy)
            return None
        cures = []
    # Where the cure turns red something has changed, and the large tables need not be compared.
    outcome = trial(opened.sandbox, finding.apply, [*probes, *cures], fresh=True, watch=not cures)
    own, cured = outcome.readings[: len(probes)], outcome.readings[len(probes) :]
    _require_answer(finding, outcome if finding.rewrite else replace(outcome, readings=own))
    if not (own and outcome.changed and all(each.status is Status.GREEN for each in own)):
        return None
    if cured and cured[0].status is not Status.RED:
        return None if finding.rewrite else prove_on_whole(opened, probes, replace(finding, cure=None))
    cure = finding.cure if cures else None
    return replace(finding, readings=own, cure=cure and replace(cure, evidence=cure.evidence and _ON_WHOLE))


def _require_answer(finding: Result, outcome: Outcome) -> None:
    if outcome.status is Status.CNV and not outcome.refused:
        raise CouldNotVerify(f"{finding.id} could not be proved on the whole database: {outcome.reason}")


def unscaled(finding: Result) -> Result:
    """The finding with a rewrite that is asked as it is written."""
    rewrite = finding.rewrite
    return replace(finding, rewrite=rewrite and replace(rewrite, probe=replace(rewrite.probe, stand_ins={})))


def replay_on_whole(opened: OpenBaseline, probes: Sequence[Probe], sql: str) -> Observation:
    """What has become of an earlier witness. Its numbers are those of the whole database, so a slice cannot say."""
    outcome = trial_until_red(opened.sandbox, sql, [], probes)
    if outcome.status is Status.CNV:
        return Observation(None, trouble="" if outcome.refused else outcome.reason)
    return Observation(outcome.status, outcome.changed)


def _reads_large_table(opened: OpenBaseline, probes: Sequence[Probe]) -> bool:
    """Only the owner's own queries count: rules alone make no claims, and so cost few mutants."""
    queries = [probe for probe in probes if isinstance(probe, QueryProbe)]
    if len(queries) < len(probes):
        return False
    tables = {table for probe in queries if not probe.rule for table, _ in opened.sandbox.reads(probe.query).columns}
    beyond = [f"SELECT 1 FROM {t.ref} LIMIT 1 OFFSET {_LARGE}" for t in opened.schema.tables if t.name in tables]
    return any(_number(opened.sandbox, query) for query in beyond)


def _scout(opened: OpenBaseline, baseline: Baseline, probes: Sequence[QueryProbe]) -> Scout | None:
    """None unless the determiner is steadily green on the whole and, with its stand-ins, on the slice.

    None too if it looks at rows of which the slice has none, since no fault there would show what it catches.
    """
    with baseline.open() as part:
        part.deadline = opened.sandbox.deadline
        if part.slice is None or not _is_green(on_whole := confirm(opened.sandbox, probes)):
            return None
        if any(_misses_rows(opened, part, probe) for probe in probes if not probe.rule):
            return None
        measure = cache(partial(_on_both, opened.sandbox, part))
        adapted = tuple(replace(probe, stand_ins=_stand_ins(opened, part, measure, probe)) for probe in probes)
        if any(_is_out_of_reach(opened, measure, probe) for probe in adapted) or not _is_green(confirm(part, adapted)):
            return None
        cut = [table for table in opened.schema.tables if table.name in part.slice.rows]
    rows = {table.name: _number(opened.sandbox, f"SELECT count(*) FROM {table.ref}") for table in cut}
    return Scout(baseline, adapted, {name: count for name, count in rows.items() if count}, on_whole)


def _misses_rows(opened: OpenBaseline, part: Sandbox, probe: QueryProbe) -> bool:
    """Whether one of the probe's joins or conditions selects rows on the whole database, and none on the slice."""
    queries = row_filters(probe.query, opened.schema)
    return any(_number(part, query) == 0 and _number(opened.sandbox, query) for query in queries)


def _is_out_of_reach(opened: OpenBaseline, measure: Measure, probe: QueryProbe) -> bool:
    """Whether it takes more rows than a slice has to push one of its unscaled counts over the limit."""
    if probe.rule:
        return False
    traits, scaled = analyse(probe, opened.sandbox.reads(probe.query), opened.schema), probe.query in probe.stand_ins
    caps = (as_number(each.value) or 0 for each in probe.compare if each.op in (Op.LT, Op.LTE))
    if traits.counts and not scaled and max(caps, default=0) >= SLICE_ROWS:
        return True
    dialect = dialect_named(opened.schema.dialect).sqlglot
    return (scaled or traits.largest >= SLICE_ROWS) and counts_backlog(probe.query, dialect, measure)


def _on_both(whole: Sandbox, part: Sandbox, query: str) -> tuple[int, int] | None:
    on_slice = _number(part, query)
    return None if on_slice is None else (_number(whole, query) or 0, on_slice)


def _stand_ins(opened: OpenBaseline, part: Sandbox, measure: Measure, probe: QueryProbe) -> dict[str, str]:
    """What to ask on the slice in place of the probe's query, and of its stricter siblings."""
    is_green = read_all(part, [probe])[0].status is Status.GREEN
    if probe.rule:
        # A rule that needs the rows which were left out has its say when a witness is proved.
        return {} if is_green else {probe.query: _NO_ROW}
    traits = analyse(probe, part.reads(probe.query), opened.schema)
    if is_green and traits.largest <= 1 and traits.asserts and not traits.asserts.volume:
        return {}  # It sets no total against a number.

    stricter = (query for each in siblings(probe, opened.schema) for query in (*each.queries, *each.unlike))
    dialect = dialect_named(opened.schema.dialect).sqlglot
    scaled = {query: scaled_totals(query, dialect, measure) for query in (probe.query, *stricter)}
    return {query: stand_in for query, stand_in in scaled.items() if stand_in != query}


def _number(sandbox: Sandbox, query: str) -> int | None:
    """The first cell, with 0 for NULL. None where there is no row, or no answer."""
    (reply,) = sandbox.ask([Query(query, limit=1)])
    return int(as_number(reply.rows[0][0]) or 0) if isinstance(reply, Rows) and reply.rows else None


def _is_green(outcome: Outcome) -> bool:
    return outcome.status is Status.GREEN and not outcome.flaky
