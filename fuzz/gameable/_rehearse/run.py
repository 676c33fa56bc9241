"""A whole rehearsal, from top to bottom: today's rows, what comes afterwards, and then awkward rows."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gameable._engines.base import OutOfTime, Query, Refusal, Rows, Target
from gameable._engines.stage import open_stage
from gameable._files.accepted import accepted_path, read_accepted
from gameable._files.git import change_since
from gameable._model.clock import Clock
from gameable._model.errors import CouldNotVerify, InputError, Location, Problem
from gameable._model.exits import fuzz_exit
from gameable._model.project import Project
from gameable._model.results import DeterminerReport, FailOn, Report, Status, Verdict
from gameable._model.untried import Cause, Untried, with_accepted
from gameable._probes.slices import slice_note
from gameable._rehearse import afterwards, downgrade, row_security
from gameable._rehearse.change import Change
from gameable._rehearse.contents import Contents
from gameable._rehearse.effects import Effect
from gameable._rehearse.exchanges import Setting
from gameable._rehearse.findings import Findings, how_to_accept
from gameable._rehearse.hidden import hidden_routes
from gameable._rehearse.history import Wish
from gameable._rehearse.locks import lock_effects
from gameable._rehearse.migrations import Failure, Played, Way, play
from gameable._rehearse.next_statements import NextStatements
from gameable._rehearse.plan import NothingToRehearse, Plan, Planner
from gameable._rehearse.present import Todays
from gameable._rehearse.probes import ProjectProbes
from gameable._rehearse.reach import may_reach
from gameable._rehearse.rehearsal import Rehearsal, Today, is_a_change
from gameable._rehearse.routes import Experiment, on_added_rows
from gameable._rehearse.search import Search, column_names, shares_a_column
from gameable._rehearse.statements import Statement, best_match
from gameable._rehearse.suspects import Suspects
from gameable._runner import GRACE_SECONDS, Overdue, alarm, within_budget
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.valid_rows.cases import Case, CaseWriter

_LARGE = 5000
"""Beside a table with more rows than this, awkward rows are tried on a slice."""
_SLICE = 200
_PLACEHOLDER = re.compile(r"\$\{[\w:. -]+\}|\{\{.*?\}\}|(?<=[\s(=,]):(?:\w+|'\w+'|\"\w+\")")


@dataclass(frozen=True)
class RehearsalOptions:
    path: Path | None
    command: str | None
    start: str | None
    end: str | None
    since: str | None
    fail_on: FailOn
    budget: float
    random_seed: int
    clock: Clock


def rehearse(project: Project, target: Target, options: RehearsalOptions, started: float) -> Report:
    if target.remote:
        advice = "Use --target local:/abs/copy.db."
        raise InputError(Problem("A migration is never rehearsed on the remote host.", advice))
    deadline = started + options.budget
    try:
        determiner, runs = _attempt(project, target, options, deadline, tries_slice=not project.config.slice)
    except _NeedsAllRows:
        determiner, runs = _attempt(project, target, options, deadline, tries_slice=False)
    return Report(
        "rehearse",
        fuzz_exit([determiner], options.fail_on),
        (determiner,),
        runs,
        time.monotonic() - started,
        options.random_seed,
        problems=project.warnings,
        fail_on=options.fail_on,
    )


class _NeedsAllRows(Exception):
    """The migration may reach a table of which only a slice was copied, although the user asked for none."""


def _attempt(
    project: Project, target: Target, options: RehearsalOptions, deadline: float, *, tries_slice: bool
) -> tuple[DeterminerReport, int]:
    """The report on the migration, and how often it was run."""
    config = project.config
    accepted = read_accepted(accepted_path(config))
    wish = Wish(options.start, options.end, change_since(options.since, config.root).files if options.since else None)
    with ExitStack() as resources:
        try:
            with within_budget(deadline, "the baseline was being built"):
                planner = Planner(resources, config, target, options.clock, wish, tries_slice=tries_slice)
                plan = planner.plan(options.path and options.path.absolute(), options.command)
                steps = _Steps(plan, project, resources, options.random_seed)
        except NothingToRehearse:
            return _without_a_subject(planner.untried, options, accepted, Location(accepted_path(config))), 0
        steps.findings.owe(planner.untried)
        if planner.foreign_engine:
            why = f"We cannot run that engine, so the migration was rehearsed on {plan.target.dialect}."
            steps.findings.untried("engine", f"the migration on {planner.foreign_engine}", Cause.UNSUPPORTED, why)
        steps.perform(deadline)
        return steps.findings.report(plan.migration, accepted, Location(accepted_path(config))), steps.runs


def _without_a_subject(
    untried: Sequence[Untried], options: RehearsalOptions, accepted: Mapping[str, str], file: Location
) -> DeterminerReport:
    """The report where no migration is new or changed. One may still have been deleted."""
    owed = with_accepted(untried, accepted)
    notes = [] if owed else [f"No migration differs from {options.since}."]
    if any(not each.accepted for each in owed):
        notes.append(how_to_accept(file))
    return DeterminerReport("migrations", Status.GREEN, swept=True, notes=tuple(notes), untried=owed)


class _Steps:
    """The steps of one rehearsal. Each adds to `findings`, which are reported even if a later one is cut short."""

    def __init__(self, plan: Plan, project: Project, resources: ExitStack, random_seed: int) -> None:
        self._plan, self._migration, self._resources, self._random_seed = plan, plan.migration, resources, random_seed
        probes = ProjectProbes(project.subjects, plan.stage.sandbox, plan.target.dialect)
        self._rehearsal = self._searched = Rehearsal(plan.stage, probes, resources)
        self.findings = Findings(probes)
        self._slice_is_asked = bool(project.config.slice)

    @property
    def runs(self) -> int:
        return sum(each.runs for each in {self._rehearsal, self._searched})

    def perform(self, deadline: float) -> None:
        with within_budget(deadline, "the migration was running on the database as it is"):
            today = self._today()
            self._check_slice(today)
            if today.failure:
                self._fails_today(today, today.failure)
                return
            change = today.change
            assert change is not None
            if self._is_idle(today, change):
                return
            self.findings.add(today.effects, today.turned_red)
            self.findings.add(lock_effects(self._rehearsal, change, today.watched, is_real=self._plan.is_real))
            self.findings.add(afterwards.old_reads(change))
            self.findings.add(afterwards.old_values(change))
            self.findings.add(afterwards.stale_functions(change))
        self._rehearsal.sandbox.deadline = deadline
        what = "the awkward rows, and the checks of the migrated database"
        try:
            with alarm(deadline, GRACE_SECONDS):
                self._with_rows(today, change)
        except (OutOfTime, Overdue):
            if not self.findings.swept:
                self.findings.untried("rest", what, Cause.BUDGET, "The budget ended first.", "Raise --budget.")
        except KeyboardInterrupt:
            self.findings.untried("rest", what, Cause.INTERRUPTED, "Interrupted. This is what had been found by then.")
        except CouldNotVerify as error:
            self.findings.untried("rest", what, Cause.TROUBLE, str(error))
        finally:
            self._rehearsal.sandbox.deadline = self._searched.sandbox.deadline = None

    def _today(self) -> Today:
        """Run the migration on today's rows, without the statements that only the real server could judge."""
        today = self._rehearsal.today(self._migration)
        while today.failure and today.failure.refusal.by_sandbox and today.failure.statement:
            self._leave_out_what_is_refused(today.failure)
            today = self._rehearsal.today(self._migration)
        apart = self._migration.without_transaction
        if today.failure and apart and not today.failure.refusal.obstacle:
            failure, self._migration = today.failure, apart
            today = self._today()
            # Statements such as CREATE INDEX CONCURRENTLY are meant to stand alone.
            if not today.failure and not (failure.statement and failure.statement.has("concurrently", "vacuum")):
                sentence = "It fails in one transaction, which is how most tools run a file."
                reason = self._rehearsal.error_of(failure, today.played)
                self.findings.add(
                    [Effect(Verdict.RISK, "transaction", "", "", sentence, "", failure.statement, reason)]
                )
            elif not today.failure:
                self.findings.notes.append("It works only outside a transaction, so it was run without one.")
        return today

    def _leave_out_what_is_refused(self, first: Failure) -> None:
        up = self._migration.up
        assert not callable(up)
        refused = [first]
        with self._rehearsal.stage.undone() as session:
            for statement in up:
                outcome = session.run(statement.sql)
                if isinstance(outcome, Refusal) and outcome.by_sandbox and statement is not first.statement:
                    refused.append(Failure(outcome, statement))
        for failure in refused:
            assert failure.statement is not None
            verb = " ".join(token.value for token in failure.statement.cursor().tokens[:2]).upper().split()
            words = verb[0] if verb[0] in ("GRANT", "REVOKE") else " ".join(verb)
            why = f"{failure.statement.location}: {failure.refusal.reason.rstrip('.')}."
            advice = "It was left out. That does not mean that it fails on the real database."
            self.findings.untried(words, f"each {words} statement that was refused", Cause.UNSUPPORTED, why, advice)
        self._migration = self._migration.without([failure.statement for failure in refused if failure.statement])

    def _check_slice(self, today: Today) -> None:
        part = self._rehearsal.sandbox.slice
        if part is None:
            return
        if not self._slice_is_asked:
            if may_reach(part.rows, self._migration, today, self._rehearsal.probes.texts):
                raise _NeedsAllRows
            return
        self.findings.notes.append(slice_note(part, part.rows))
        used = {table for each in today.played.statements for table in self._tables_in(each)}
        for table in part.rows:
            if table in used or not today.played.statements:
                why, advice = "The slice left them out, so they were not migrated.", "Remove `slice`."
                self.findings.untried(f"older rows {table}", f"the older rows of {table}", Cause.SLICE, why, advice)

    def _tables_in(self, statement: Statement) -> list[str]:
        names = [table.name for table in self._rehearsal.schema.tables if not is_bookkeeping(table.name)]
        found = (best_match(path, names) for path in dict.fromkeys(statement.paths))
        return list(dict.fromkeys(filter(None, found)))

    def _fails_today(self, today: Today, failure: Failure) -> None:
        statement, part = failure.statement, self._rehearsal.sandbox.slice
        reason = self._rehearsal.error_of(failure, today.played)
        if not failure.refusal.obstacle and statement and statement.location:
            if placeholder := _PLACEHOLDER.search(statement.sql):
                advice = "Fill it in, or rehearse the tool that does with --command."
                raise CouldNotVerify(f"{statement.location}: nothing fills in {placeholder[0]}. {advice}")
            if self.findings.has_untried(Cause.UNSUPPORTED):
                why = f"{statement.location} may need a statement that was left out: {reason}"
                self.findings.untried("rest", "the rest of the migration", Cause.UNSUPPORTED, why)
                return
        tables = self._tables_in(statement) if statement else []
        if part and len(tables) > 1 and not part.rows.keys().isdisjoint(tables) and failure.refusal.obstacle:
            why = f"It fails on the slice, which may only lack the rows that it needs: {reason}"
            self.findings.untried("rest", "the rest of the migration", Cause.SLICE, why, "Remove `slice`.")
            return
        self.findings.add(self._failure_today(each, today.played) for each in self._all_failures(failure))
        self.findings.fails_today = self.findings.swept = True

    def _all_failures(self, first: Failure) -> Iterable[Failure]:
        """The failure, and each later one that is not just its aftermath."""
        yield first
        up, failure = self._migration.up, first
        skipped: list[Statement] = []
        columns = column_names(self._rehearsal.schema)
        while failure.statement and not callable(up) and not failure.statement.is_about_the_session:
            skipped.append(failure.statement)
            later = self._rehearsal.run(None, up, (), is_quick=True, skip=skipped).failure
            if later is None:
                return
            failure = later
            if later.refusal.obstacle and not shares_a_column(later, skipped, columns):
                yield later

    def _failure_today(self, failure: Failure, played: Played) -> Effect:
        statements = [*played.statements, *filter(None, [failure.statement])]
        named = (tables[0] for statement in reversed(statements) if (tables := self._tables_in(statement)))
        table = next(named, "")
        reason = self._rehearsal.error_of(failure, played)
        sentence = "The migration fails on the database as it is."
        effect = Effect(Verdict.FAILS, "today", table, table, sentence, "", failure.statement, reason)
        line = failure.statement.location.line if failure.statement and failure.statement.location else None
        return replace(effect, detail=f"line {line}") if self.findings.has(effect.id) else effect

    def _is_idle(self, today: Today, change: Change) -> bool:
        """The control: a program that did nothing to the copy has shown nothing, and may have gone elsewhere."""
        played = today.played
        if any(effect.kind != "writes" for effect in today.effects):
            return False
        if played.is_opened and not self._migration.is_a_command:
            return False
        # A CREATE that did anything is among the effects.
        if played.is_seen and any(is_a_change(each) and not each.at("create") for each in change.statements):
            return False
        why = (
            "It changed nothing in the copy but its own records."
            if today.played.is_opened
            else "It never opened the copy."
        )
        advice = "It must migrate the database in DATABASE_URL or SUBSTRATE_DB_PATH, which must be a step behind."
        self.findings.untried("command", "the migration", Cause.UNREACHED, why, advice)
        return True

    def _with_rows(self, today: Today, change: Change) -> None:
        migration = self._migration
        suspects = self._suspects(self._rehearsal, change)
        known = {effect.id for effect in today.losses}
        search = Search(self._rehearsal, migration, change, suspects, known)
        tables = [table for table in suspects.tables if search.can_fill(table)]
        for table in suspects.tables:
            if table not in tables and suspects.is_owed(table):
                why, advice = "No row could be made that it accepts.", "Check the migration on a copy with real rows."
                self.findings.untried(f"rows {table}", f"awkward rows of {table}", Cause.NO_ROWS, why, advice)

        self._hidden_routes(today, change, suspects, search)
        self._afterwards(today, change, suspects, search, tables)
        self._sequences_of_other_tables(today, suspects, search)
        self._row_security(today, change, suspects, search, tables)
        self._with_keys_on(today, change, search, tables)

        if tables and (small := self._sliced(today, change)):
            self._searched, suspects = small, self._suspects(small, change)
            search = Search(small, migration, change, suspects, known)
            tables = [table for table in tables if search.can_fill(table)]
        try:
            self._search(today, suspects, search, tables)
        finally:
            for witness in search.witnesses:
                self.findings.add([witness.effect], witness.run.turned_red)
            for table, reason in search.unreadable.items():
                why = f"Its code wants text of a form that we could not make up: {reason}"
                advice = "Check the migration on a copy with real rows."
                self.findings.untried(f"rows {table}", f"awkward rows of {table}", Cause.NO_ROWS, why, advice)

    def _suspects(self, rehearsal: Rehearsal, change: Change) -> Suspects:
        tries_orphans = rehearsal.stage.keeps_orphans and not self._migration.tool.enforces_keys
        todays = Todays(rehearsal.schema, rehearsal.pristine, change.intent.enums)
        return Suspects(change, todays, tries_orphans=tries_orphans)

    def _hidden_routes(self, today: Today, change: Change, suspects: Suspects, search: Search) -> None:
        """Follow by experiment the dropped values that the statements do not account for."""
        rehearsal, session = self._rehearsal, today.session
        assert session is not None
        migrated = Contents(lambda: session, rehearsal.dialect)
        lost = {effect.object for effect in today.losses}
        for route in hidden_routes(change):
            table = route.table.name
            if route.object in lost:
                continue
            way = today.replay if today.replay and table not in suspects.read_by_code() else self._migration.up
            if not suspects.writer.is_empty(table):
                found = Experiment(change, route, Setting(rehearsal, way, (), rehearsal.contents, migrated)).verdict()
            elif search.can_fill(table):
                cases = search.valid([*suspects.matching(table), *suspects.each_with_a_null(table)])
                found = on_added_rows(rehearsal, change, route, way, search.rows(cases))
            else:
                continue
            if isinstance(found, Untried):
                self.findings.owe([found])
            elif found:
                self.findings.add([found])
                lost.add(route.object)

    def _afterwards(
        self, today: Today, change: Change, suspects: Suspects, search: Search, tables: Sequence[str]
    ) -> None:
        """Check the migrated database. Much goes wrong only where there are rows, so an empty table is given one."""
        rehearsal, session, sequences = self._rehearsal, today.session, today.sequences
        assert session is not None
        assert sequences is not None
        empty = [table for table in tables if suspects.writer.is_empty(table)]
        up = today.replay or self._migration.up
        if not set(empty).isdisjoint(suspects.read_by_code()):
            # The statements that it ran on no row would leave ours as they are, which the way down does not expect.
            up = self._migration.up
        self.findings.add(sequences.on_todays_rows())
        with ExitStack() as stack:
            if empty:
                filled = stack.enter_context(rehearsal.stage.copy())
                rehearsal.runs += 1
                rows = search.ordinary_rows(empty)
                # If it fails on these rows, the search will say so.
                if not filled.add(rows) and not play(filled, up, rehearsal.dialect).failure:
                    session = filled
                    self.findings.add(sequences.on_added_rows(filled))
            writer = CaseWriter(change.after, Todays(change.after, session))
            statements = NextStatements(rehearsal, change, session, writer)
            self.findings.add(statements.effects())
            for name in sorted(statements.unforced):
                why, advice = "No write could be led into each of them.", "Check that they name nothing that is gone."
                what = f"the branches of the triggers on {name}"
                self.findings.untried(f"triggers {name}", what, Cause.UNSUPPORTED, why, advice)
            self.findings.add(afterwards.OldInserts(change, session, writer).effects())
            down = list(downgrade.way_down(rehearsal, self._migration, change, session))
        self.findings.add(down or downgrade.way_down_later(rehearsal, self._migration, change, up))

    def _sequences_of_other_tables(self, today: Today, suspects: Suspects, search: Search) -> None:
        """Give a row to each empty table whose rows are safe, but whose sequence may be moved."""
        rehearsal, sequences = self._rehearsal, today.sequences
        assert sequences is not None
        others = [table for table in sequences.tables_named() if table not in suspects.tables]
        empty = [table for table in others if suspects.writer.is_empty(table) and search.can_fill(table)]
        if not empty:
            return
        rows = search.ordinary_rows(empty)

        def effects(way: Way) -> list[Effect]:
            rehearsal.runs += 1
            with rehearsal.stage.copy() as filled:
                if filled.add(rows) or play(filled, way, rehearsal.dialect).failure:
                    return []
                return list(sequences.on_added_rows(filled))

        up = self._migration.up
        found = effects(today.replay or up)
        # A program may work out from the rows the number that its replayed statements only repeat.
        if found and today.replay and callable(up):
            found = effects(up)
        self.findings.add(found)

    def _row_security(
        self, today: Today, change: Change, suspects: Suspects, search: Search, tables: Collection[str]
    ) -> None:
        forced = [table for table in row_security.forced_tables(change) if not self._owner_bypasses(table)]
        if forced and today.replay:
            cases = [case for table in forced if table in tables for case in suspects.matching(table)]
            for rows in ((), search.rows(search.valid(cases))):
                found = list(row_security.hidden_rows(self._rehearsal, change, today.replay, forced, rows))
                self.findings.add(found)
                if found:
                    return

    def _with_keys_on(self, today: Today, change: Change, search: Search, tables: Sequence[str]) -> None:
        """Where each connection chooses whether foreign keys hold, and the tool's choice is not known, try both."""
        rehearsal, up = self._rehearsal, self._migration.up
        children = [table for table in tables if not change.lineage.dropped.isdisjoint(change.ancestors(table))]
        if callable(up) or self._migration.tool.enforces_keys or not (children and rehearsal.stage.foreign_keys_on):
            return
        switch = [Statement(sql, rehearsal.dialect) for sql in rehearsal.stage.foreign_keys_on]
        rows = search.rows([Case(table) for table in children])
        known = {effect.id for effect in rehearsal.run(change, up, rows, is_quick=True).losses}
        for loss in rehearsal.run(change, [*switch, *up], rows, is_quick=True).losses:
            if loss.id not in known:
                sentence = f"If the connection has foreign keys on, dropping a parent deletes or changes {loss.object}."
                advice = "Turn foreign keys off before the transaction begins."
                self.findings.add([Effect(Verdict.RISK, "cascade", loss.table, loss.object, sentence, reason=advice)])

    def _owner_bypasses(self, name: str) -> bool:
        table = self._rehearsal.schema.table(name)
        query = self._rehearsal.stage.owner_bypasses(table.ref) if table and self._plan.is_real else None
        with suppress(CouldNotVerify):
            if query:
                with self._plan.target.live() as database:
                    (reply,) = database.ask([Query(query)])
                return isinstance(reply, Rows) and bool(reply.rows)
        return False

    def _sliced(self, today: Today, change: Change) -> Rehearsal | None:
        """A small baseline on which the migration works too, where each run on the whole one would be slow."""
        whole = self._rehearsal
        target = self._plan.target.sliced(_SLICE) if self._plan.is_real else None
        used = change.compared if whole.stage.batches_are_atomic else whole.schema.tables
        if target is None or not any(whole.has_more_rows(table, _LARGE) for table in used):
            return None
        try:
            template = self._resources.enter_context(target.template())
            sandbox = self._resources.enter_context(template.baseline(()).open())
        except CouldNotVerify:
            return None
        sandbox.deadline = whole.sandbox.deadline
        stage = self._resources.enter_context(open_stage(sandbox, whole.dialect))
        small = Rehearsal(stage, ProjectProbes((), sandbox, whole.dialect), self._resources)
        control = small.run(change, today.replay or self._migration.up, (), is_quick=False)
        is_faithful = not control.failure and {each.id for each in control.losses} <= {each.id for each in today.losses}
        return small if is_faithful else None

    def _search(self, today: Today, suspects: Suspects, search: Search, tables: Sequence[str]) -> None:
        cases: dict[str, list[Case]] = {table: search.valid(suspects.cases(table)) for table in tables}
        if today.replay:
            search.hunt(today.replay, [case for own in cases.values() for case in own])
        if callable(self._migration.up):
            read = suspects.read_by_code() if today.replay else tables
            search.hunt(self._migration.up, [case for table in read for case in cases.get(table, ())])
        self.findings.swept = True
        if today.replay:
            drawn = [case for table in tables for case in suspects.combinations(table, cases[table], self._random_seed)]
            search.hunt(today.replay, search.valid(drawn))
