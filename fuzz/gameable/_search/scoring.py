"""What only the determiners together can say: who else catches a witness, and the score."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from gameable._engines.base import Baseline, Mutant, OpenMutant
from gameable._model.results import DeterminerReport, OrdinaryFault, Result, Score, Status, Verdict
from gameable._model.specs import Probe
from gameable._probes.reading import read_all
from gameable._runner import Budget, Job, OpenBaseline, Runner, until
from gameable._search.case import Case
from gameable._search.findings import digest, member_id, sentence, weight_of
from gameable._search.footprints import Footprint, cost_of, footprint, is_asked
from gameable._search.learning import RuleSettings, learner_of, shown_by
from gameable._search.scouting import Fuzzing, is_large
from gameable._search.stages import Batches, Stage
from hypothesis_ddl.faults.fault import Fault, Step
from hypothesis_ddl.faults.sites import Survey
from hypothesis_ddl.profile.facts import Hints, Profile
from hypothesis_ddl.profile.words import is_bookkeeping


class Readers:
    """The green determiners of one baseline, by the tables whose changes they could notice."""

    def __init__(self, cases: Mapping[str, Case]) -> None:
        self._probes = {
            id: sorted(zip(case.probes, case.traits, strict=True), key=lambda pair: cost_of(pair[1]))
            for id, case in cases.items()
        }
        self._of_all = {id for id, case in cases.items() if any(t.command or t.access.audit for t in case.traits)}
        self._of_table: dict[str, set[str]] = {}
        for id, case in cases.items():
            named = (each.rule.table for each in case.traits if each.rule)
            for table in (*case.scope, *named, *(table for each in case.traits for table in each.tables)):
                self._of_table.setdefault(table, set()).add(id)

    def of(self, tables: Iterable[str], touched: Footprint | None = None) -> dict[str, Sequence[Probe]]:
        """The probes of each determiner that reads any of these tables, without the rules that are not `touched`."""
        ids = self._of_all.union(*(self._of_table.get(table, ()) for table in tables))
        return {id: [probe for probe, traits in self._probes[id] if is_asked(traits, touched)] for id in sorted(ids)}


def readers_by_baseline(plans: Sequence[Fuzzing]) -> dict[Baseline, Readers]:
    cases: dict[Baseline, dict[str, Case]] = {}
    for plan in plans:
        if plan.case:
            cases.setdefault(plan.baseline, {})[plan.subject.spec.id] = plan.case
    return {baseline: Readers(own) for baseline, own in cases.items()}


class Catchers:
    """Finds out which other determiners go red on each witness."""

    def __init__(self, groups: Mapping[Baseline, Readers]) -> None:
        self._groups = groups
        self._jobs: dict[tuple[str, Baseline], Job[tuple[str, ...]]] = {}

    def ask(self, runner: Runner, budget: Budget, reports: Sequence[DeterminerReport]) -> None:
        """Try the witnesses of these reports that have not been tried yet."""
        # The same SQL may be a fault of two tables: it loses the parent's rows, and leaves orphans in the child.
        tables: dict[str, set[str]] = {}
        owners: dict[str, set[str]] = {}
        for report in reports:
            for result in report.results:
                if result.verdict is Verdict.GAMEABLE:
                    tables.setdefault(result.apply, set()).add(result.table)
                    owners.setdefault(result.apply, set()).add(report.id)

        new = {}
        for sql in tables:
            for baseline, group in self._groups.items():
                readers = {id: probes for id, probes in group.of(tables[sql]).items() if id not in owners[sql]}
                if readers and (sql, baseline) not in self._jobs:
                    new[sql, baseline] = Job(baseline, _catchers, (readers, sql))
        self._jobs |= new
        runner.run_jobs(list(new.values()), budget)

    def marked(self, report: DeterminerReport) -> DeterminerReport:
        """The report, each witness with the other determiners that go red on it."""
        results = (replace(result, caught_elsewhere=self._of(result)) for result in report.results)
        return replace(report, results=tuple(results))

    def _of(self, result: Result) -> tuple[str, ...]:
        if result.verdict is not Verdict.GAMEABLE:
            return result.caught_elsewhere
        jobs = (self._jobs.get((result.apply, baseline)) for baseline in self._groups)
        return tuple(sorted({id for job in jobs if job and job.finished for id in job.value}))


class Scoring:
    """Works out the score: it tries one fault for each rule that the data obeys.

    It does so `everywhere`, or else only in the tables that the determiners read.
    """

    def __init__(self, plans: Sequence[Fuzzing], settings: RuleSettings, *, everywhere: bool) -> None:
        self._plans = plans
        self._settings = settings
        self._everywhere = everywhere
        self._jobs: list[Job[list[OrdinaryFault]]] = []
        self._all_listed = False

    def jobs(self) -> Batches:
        yield from until(lambda: all(plan.case or plan.stage is Stage.SWEEP for plan in self._plans))
        groups = readers_by_baseline(self._plans)
        listings = {baseline: Job(baseline, _tables) for baseline in groups}
        yield list(listings.values())

        small: list[Job[list[OrdinaryFault]]] = []
        large: list[Job[list[OrdinaryFault]]] = []
        for baseline, listing in listings.items():
            tables = listing.value if listing.finished else {}
            for table, has_many_rows in tables.items():
                if self._everywhere or groups[baseline].of([table]):
                    job = Job(baseline, _ordinary_faults, (table, groups[baseline], self._settings))
                    (large if has_many_rows else small).append(job)
        self._jobs = small + large
        self._all_listed = all(listing.finished for listing in listings.values())

        # A small table may go to any idle worker. A large one would keep it from the search for too long.
        yield small
        yield from until(lambda: all(plan.stage is Stage.SWEEP for plan in self._plans))
        yield large

    def score(self) -> Score | None:
        if not any(plan.case for plan in self._plans):
            return None
        faults: dict[str, OrdinaryFault] = {}
        for fault in (fault for job in self._jobs if job.finished for fault in job.value):
            known = faults.setdefault(fault.id, fault)
            faults[fault.id] = replace(known, caught_by=tuple(sorted({*known.caught_by, *fault.caught_by})))
        return Score(tuple(faults.values()), self._all_listed and all(job.finished for job in self._jobs))


def _catchers(opened: OpenBaseline, determiners: Mapping[str, Sequence[Probe]], sql: str) -> tuple[str, ...]:
    """Those that go red on the mutant, which is made once for them all."""
    found: list[str] = []

    def program(mutant: OpenMutant) -> None:
        mutant.execute(sql)
        found[:] = _red_on(mutant, determiners)

    return tuple(found) if isinstance(opened.sandbox.attempt(program, []), Mutant) else ()


def _red_on(mutant: OpenMutant, determiners: Mapping[str, Sequence[Probe]]) -> list[str]:
    def is_red(probe: Probe) -> bool:
        return read_all(mutant, [probe])[0].status is Status.RED

    return [id for id, probes in determiners.items() if any(map(is_red, probes))]


def _tables(opened: OpenBaseline) -> dict[str, bool]:
    """The tables that count towards the score, each with whether it is large."""
    tables = (table for table in opened.schema.tables if not is_bookkeeping(table.name) and not table.partition_of)
    return {table.name: is_large(opened, table) for table in tables}


def _ordinary_faults(opened: OpenBaseline, table: str, group: Readers, settings: RuleSettings) -> list[OrdinaryFault]:
    found: dict[str, OrdinaryFault] = {}
    learner = learner_of(opened, settings)
    survey = Survey(opened.schema, Profile(learner.data.profiler, (), learner.data.derivations), Hints())
    catchers: dict[Fault, list[str]] = {}

    def ask_readers(tables: Sequence[str], mutant: OpenMutant, fault: Fault) -> None:
        catchers[fault] = _red_on(mutant, group.of(tables, footprint(survey, [Step.of(fault)])))

    for learned in learner.obeyed(table):
        look = partial(ask_readers, [table, *learned.rule.tables])
        if shown := shown_by(opened, learned, look):
            fault, sql = shown
            id = member_id(fault)
            if id in found:
                id += f"-{digest(learned.rule.sentence)}"
            description = f"{sentence(fault.sentence, table)}."
            caught_by = tuple(catchers.get(fault, ()))
            found[id] = OrdinaryFault(id, table, description, sql, weight_of(fault), caught_by)
    return list(found.values())
