"""What only the determiners together can say: who else catches a witness, and the score."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from gameable._engines.base import Baseline, Mutant, OpenMutant
from gameable._model.results import DeterminerReport, OrdinaryFault, Result, Score, Status, Verdict
from gameable._model.specs import Probe
from gameable._probes.reading import read_all
from gameable._runner import Budget, Job, OpenBaseline, Runner
from gameable._search.case import Case
from gameable._search.findings import digest, member_id, sentence, weight_of
from gameable._search.learning import RuleSettings, learner_of, shown_by
from hypothesis_ddl.profile.words import is_bookkeeping


class Readers:
    """The green determiners of one baseline, by the tables whose changes they could notice."""

    def __init__(self, cases: Mapping[str, Case]) -> None:
        self._probes = {id: case.probes for id, case in cases.items()}
        self._of_all = {id for id, case in cases.items() if any(t.command or t.access.audit for t in case.traits)}
        self._of_table: dict[str, set[str]] = {}
        for id, case in cases.items():
            named = (each.rule.table for each in case.traits if each.rule)
            for table in (*case.scope, *named, *(table for each in case.traits for table in each.tables)):
                self._of_table.setdefault(table, set()).add(id)

    def of(self, tables: Iterable[str]) -> dict[str, Sequence[Probe]]:
        """The probes of each determiner that reads any of these tables."""
        ids = self._of_all.union(*(self._of_table.get(table, ()) for table in tables))
        return {id: self._probes[id] for id in sorted(ids)}


def with_other_catchers(
    runner: Runner, budget: Budget, groups: Mapping[Baseline, Readers], reports: Sequence[DeterminerReport]
) -> list[DeterminerReport]:
    """The reports, each witness with the other determiners that go red on it."""
    witnesses = [(report.id, each) for report in reports for each in report.results if each.verdict is Verdict.GAMEABLE]
    # The same SQL may be a fault of two tables: it loses the parent's rows, and leaves orphans in the child.
    tables: dict[str, set[str]] = {}
    for _, result in witnesses:
        tables.setdefault(result.apply, set()).add(result.table)
    jobs: dict[tuple[str, Baseline], Job[tuple[str, ...]]] = {}
    for own, result in witnesses:
        for baseline, group in groups.items():
            readers = group.of(tables[result.apply])
            if readers.keys() - {own}:
                jobs.setdefault((result.apply, baseline), Job(baseline, _catchers, (readers, result.apply)))
    runner.run_jobs(list(jobs.values()), budget)

    def others(own: str, result: Result) -> tuple[str, ...]:
        asked = (jobs.get((result.apply, baseline)) for baseline in groups if result.verdict is Verdict.GAMEABLE)
        return tuple(sorted({id for job in asked if job and job.finished for id in job.value} - {own}))

    return [
        replace(
            report, results=tuple(replace(each, caught_elsewhere=others(report.id, each)) for each in report.results)
        )
        for report in reports
    ]


def score(
    runner: Runner, budget: Budget, groups: Mapping[Baseline, Readers], settings: RuleSettings, *, everywhere: bool
) -> Score | None:
    """Try one fault for each rule that the data obeys: `everywhere`, or in the tables that the determiners read."""
    if not groups:
        return None
    listings = {baseline: Job(baseline, _tables) for baseline in groups}
    runner.run_jobs(list(listings.values()), budget)
    jobs = [
        Job(baseline, _ordinary_faults, (table, groups[baseline], settings))
        for baseline, listing in listings.items()
        for table in (listing.value if listing.finished else ())
        if everywhere or groups[baseline].of([table])
    ]
    runner.run_jobs(jobs, budget)
    faults: dict[str, OrdinaryFault] = {}
    for fault in (fault for job in jobs if job.finished for fault in job.value):
        known = faults.setdefault(fault.id, fault)
        faults[fault.id] = replace(known, caught_by=tuple(sorted({*known.caught_by, *fault.caught_by})))
    return Score(
        tuple(faults.values()), all(job.finished for job in listings.values()) and all(job.finished for job in jobs)
    )


def _catchers(opened: OpenBaseline, determiners: Mapping[str, Sequence[Probe]], sql: str) -> tuple[str, ...]:
    """Those that go red on the mutant, which is made once for them all."""
    found: list[str] = []

    def program(mutant: OpenMutant) -> None:
        found.clear()
        mutant.execute(sql)
        for id, probes in determiners.items():
            if any(read_all(mutant, [probe])[0].status is Status.RED for probe in probes):
                found.append(id)

    return tuple(found) if determiners and isinstance(opened.sandbox.attempt(program, []), Mutant) else ()


def _tables(opened: OpenBaseline) -> list[str]:
    return [table.name for table in opened.schema.tables if not is_bookkeeping(table.name) and not table.partition_of]


def _ordinary_faults(opened: OpenBaseline, table: str, group: Readers, settings: RuleSettings) -> list[OrdinaryFault]:
    found: dict[str, OrdinaryFault] = {}
    for learned in learner_of(opened, settings).obeyed(table):
        if shown := shown_by(opened, learned):
            fault, sql = shown
            readers = group.of([table, *learned.rule.tables])
            id = member_id(fault) + f"-{digest(learned.rule.sentence)}" * (member_id(fault) in found)
            description = f"{sentence(fault.sentence, table)}."
            found[id] = OrdinaryFault(id, table, description, sql, weight_of(fault), _catchers(opened, readers, sql))
    return list(found.values())
