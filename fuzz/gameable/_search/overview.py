"""What only the determiners together can say: who else catches a witness, and the score."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gameable._engines.base import Baseline
from gameable._model.results import DeterminerReport, OrdinaryFault, Score, Status, Verdict
from gameable._probes.trial import trial_until_red
from gameable._runner import Budget, Job, OpenBaseline, Runner
from gameable._search.case import Case
from gameable._search.findings import digest, member_id, sentence, weight_of
from gameable._search.learning import Settings, learner_of, shown_by
from hypothesis_ddl.profile.words import is_bookkeeping

Cases = Mapping[str, Case]
"""The green determiners of one baseline, by id."""


def with_other_catchers(
    runner: Runner, budget: Budget, groups: Mapping[Baseline, Cases], reports: Sequence[DeterminerReport]
) -> list[DeterminerReport]:
    """The reports, each witness with the other determiners that go red on it."""
    jobs = {}
    for report in reports:
        witnesses = [each.apply for each in report.results if each.verdict is Verdict.GAMEABLE]
        tables = {each.table for each in report.results if each.verdict is Verdict.GAMEABLE}
        for baseline, cases in groups.items():
            if others := {id: case for id, case in cases.items() if id != report.id and _reads(case, tables)}:
                jobs[report.id, baseline] = Job(baseline, _catchers_of_each, (others, witnesses))
    runner.run_jobs(list(jobs.values()), budget)
    found = []
    for report in reports:
        own = [job.value for (id, _), job in jobs.items() if id == report.id and job.finished]
        results = (
            replace(each, caught_elsewhere=tuple(sorted(id for catchers in own for id in catchers.get(each.apply, ()))))
            for each in report.results
        )
        found.append(replace(report, results=tuple(results)))
    return found


def score(
    runner: Runner, budget: Budget, groups: Mapping[Baseline, Cases], settings: Settings, *, everywhere: bool
) -> Score:
    """Try one fault for each rule that the data obeys: `everywhere`, or in the tables that the determiners read."""
    listings = {baseline: Job(baseline, _tables) for baseline in groups}
    runner.run_jobs(list(listings.values()), budget)
    jobs = [
        Job(baseline, _ordinary_faults, (table, groups[baseline], settings))
        for baseline, listing in listings.items()
        for table in (listing.value if listing.finished else ())
        if everywhere or any(_reads(case, {table}) for case in groups[baseline].values())
    ]
    runner.run_jobs(jobs, budget)
    faults: dict[str, OrdinaryFault] = {}
    for fault in (fault for job in jobs if job.finished for fault in job.value):
        known = faults.setdefault(fault.id, fault)
        faults[fault.id] = replace(known, caught_by=tuple(sorted({*known.caught_by, *fault.caught_by})))
    return Score(
        tuple(faults.values()), all(job.finished for job in listings.values()) and all(job.finished for job in jobs)
    )


def _reads(case: Case, tables: set[str]) -> bool:
    named = (each.rule.table for each in case.traits if each.rule)
    return not tables.isdisjoint([*case.scope, *named]) or any(
        each.reads(table) for each in case.traits for table in tables
    )


def _catchers(opened: OpenBaseline, cases: Cases, sql: str) -> tuple[str, ...]:
    return tuple(
        id for id, case in cases.items() if trial_until_red(opened.sandbox, sql, [], case.probes).status is Status.RED
    )


def _catchers_of_each(opened: OpenBaseline, cases: Cases, witnesses: Sequence[str]) -> dict[str, tuple[str, ...]]:
    return {sql: _catchers(opened, cases, sql) for sql in witnesses}


def _tables(opened: OpenBaseline) -> list[str]:
    return [table.name for table in opened.schema.tables if not is_bookkeeping(table.name) and not table.partition_of]


def _ordinary_faults(opened: OpenBaseline, table: str, cases: Cases, settings: Settings) -> list[OrdinaryFault]:
    found: dict[str, OrdinaryFault] = {}
    for learned in learner_of(opened, settings).obeyed(table):
        if shown := shown_by(opened, learned):
            fault, sql = shown
            readers = {id: case for id, case in cases.items() if _reads(case, {table, *learned.rule.tables})}
            id = member_id(fault) + f"-{digest(learned.rule.sentence)}" * (member_id(fault) in found)
            description = f"{sentence(fault.sentence, table)}."
            found[id] = OrdinaryFault(id, table, description, sql, weight_of(fault), _catchers(opened, readers, sql))
    return list(found.values())
