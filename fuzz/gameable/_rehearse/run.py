"""A whole rehearsal: choose the baseline and the migration, run it on today's rows, and then on awkward ones."""

from __future__ import annotations

import os
import time
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from gameable._engines.base import OutOfTime, Refusal, Sandbox, Target
from gameable._engines.provision.child import PREVIOUS
from gameable._engines.resolve import resolve_target
from gameable._files.accepted import accepted_path, read_accepted
from gameable._files.text import read_text
from gameable._model.clock import Clock
from gameable._model.errors import CouldNotVerify, InputError, Location, Problem, listed
from gameable._model.exits import fuzz_exit
from gameable._model.project import Config, Project, Source, SourceKind
from gameable._model.results import DeterminerReport, FailOn, Report, Result, State, Status, Verdict
from gameable._probes.slices import slice_note
from gameable._rehearse.intent import Intent, bare_name
from gameable._rehearse.migrations import Migration, from_alembic, from_command, from_sql
from gameable._rehearse.rehearsal import ProjectProbes, Rehearsal, Rehearsed
from gameable._rehearse.search import Search
from gameable._rehearse.structure import Consequence
from gameable._runner import GRACE_SECONDS, Overdue, alarm, within_budget
from gameable._seed.proof import empty_tables
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.schema.model import Schema, Storage, Table
from hypothesis_ddl.valid_rows.awkward import AwkwardRows


@dataclass(frozen=True)
class RehearsalOptions:
    file: Path | None
    revision: str | None
    command: str | None
    budget: float
    random_seed: int
    clock: Clock


@dataclass
class _Findings:
    """What a rehearsal has found so far. It is reported even if the search is cut short."""

    results: list[Result] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    swept: bool = False
    """Every single awkward value was tried, or there was no need to."""
    verified: bool = True


def rehearse(project: Project, target: Target, request: RehearsalOptions, started: float) -> Report:
    if target.remote:
        raise InputError(
            Problem("A migration is never rehearsed on the remote host.", "Use --target local:/abs/copy.db.")
        )
    accepted, probes = read_accepted(accepted_path(project.config)), ProjectProbes(project.subjects, target.dialect)
    deadline = started + request.budget
    with ExitStack() as stack:
        with within_budget(deadline, "the baseline was being built"):
            sandbox, migration = _prepare(stack, project.config, target, request)
            rehearsal = Rehearsal(sandbox)
        with within_budget(deadline, "the migration was running on the database as it is"):
            today = rehearsal.run(migration, probes=probes.all)
            results = [probes.result(rehearsal, each, today) for each in today.effects]
        sandbox.deadline = deadline
        if today.failure:
            found = _Findings([_failure_today(rehearsal, migration, today)], swept=True)
        elif migration.name == "alembic" and not today.steps:
            raise CouldNotVerify("The database is at Alembic's head already, so there is no migration to rehearse.")
        else:
            found = _search(rehearsal, migration, today, probes, request.random_seed)
            found.results = results + found.results
        sandbox.deadline = None
    if sandbox.slice:
        found.notes.append(f"{slice_note(sandbox.slice, sandbox.slice.rows)} The other rows were not migrated.")
    determiner = _report(found, migration, accepted, Location(accepted_path(project.config)))
    return Report(
        "rehearse",
        fuzz_exit([determiner], FailOn.NEW),
        (determiner,),
        rehearsal.runs,
        time.monotonic() - started,
        request.random_seed,
        problems=project.warnings,
    )


def _report(found: _Findings, migration: Migration, accepted: Mapping[str, str], file: Location) -> DeterminerReport:
    """The findings with their states, the worst first. `accepted` has the reasons from `file`, by id."""
    by_id, notes = {each.id: each for each in found.results}, list(found.notes)
    results = [_with_state(each, migration, accepted.get(each.id)) for each in by_id.values()]
    results.sort(key=lambda each: (each.verdict is Verdict.INTENDED, each.state is State.ACCEPTED, bool(each.apply)))
    if found.swept and (unused := sorted(accepted.keys() - by_id.keys())):
        notes.append(f"Accepted in {file}, and not found: {listed(unused)}.")
    if any(each.state is State.NEW for each in results):
        notes.append(f'To accept a finding, add the line `ID: "why"` to {file}.')
    return DeterminerReport(
        migration.name,
        Status.GREEN,
        results=tuple(results),
        swept=found.swept,
        notes=tuple(notes),
        location=migration.location,
        verified=found.swept and found.verified,
    )


def _prepare(stack: ExitStack, config: Config, target: Target, request: RehearsalOptions) -> tuple[Sandbox, Migration]:
    def opened(chosen: Target, *, seeded: bool) -> Sandbox:
        template = stack.enter_context(chosen.template())
        return stack.enter_context(template.baseline([config.seed] if config.seed and seeded else []).open())

    def at_revision(source: Source) -> Sandbox:
        earlier = replace(config, source=replace(source, revision=request.revision or PREVIOUS), dialect=target.dialect)
        # The project's seed is written for the newest schema.
        return opened(resolve_target("local", earlier, request.clock), seeded=False)

    if request.file or request.command:
        file = request.file and request.file.absolute()
        migration = (
            from_sql(file.name, read_text(file), Location(file))
            if file
            else from_command(request.command or "", config, target.dialect)
        )
        if migration.sql is not None and not any(dialect_named(target.dialect).statements(migration.sql)):
            raise InputError(Problem("This file holds no statement.", "Name the migration's SQL.", migration.location))
        return at_revision(_alembic(config)) if request.revision else opened(target, seeded=True), migration
    source = _alembic(config)
    migration = from_alembic(source, config, target.dialect)
    if target.name != "local" or config.source != source:
        sandbox = opened(target, seeded=False)
        if _has_revision(sandbox):
            if request.revision:
                raise InputError(Problem("This database has a revision of its own to start from.", "Leave out --from."))
            return sandbox, migration
    return at_revision(source), migration


def _alembic(config: Config) -> Source:
    if config.source and config.source.kind is SourceKind.ALEMBIC:
        return config.source
    for ini in (config.root / "alembic.ini", config.root / "migrations" / "alembic.ini"):
        if os.path.lexists(ini):
            return Source(SourceKind.ALEMBIC, str(ini), Location(ini))
    raise InputError(Problem("There is no migration to rehearse.", "Name a SQL file or a --command, or set `alembic`."))


def _has_revision(sandbox: Sandbox) -> bool:
    schema = sandbox.schema()
    tables = [table for table in schema.tables if [column.name for column in table.columns] == ["version_num"]]
    return len(empty_tables(sandbox, schema, tables)) < len(tables)


def _search(
    rehearsal: Rehearsal, migration: Migration, today: Rehearsed, probes: ProjectProbes, seed: int
) -> _Findings:
    """The harms on awkward rows that are found before the sandbox's deadline, Ctrl-C or trouble ends the search."""
    schema, sandbox, intent = rehearsal.schema, rehearsal.sandbox, Intent(rehearsal.schema, today.steps)
    found, search = _Findings(), Search(rehearsal, migration, today, probes)
    try:
        with alarm(sandbox.deadline, GRACE_SECONDS):
            empty = empty_tables(sandbox, schema, [each for each in schema.tables if each.storage is Storage.ORDINARY])
            touched = intent.touched | {bare_name(each.table) for each in today.effects}
            at_risk = _at_risk(schema, touched, empty, every=migration.opaque)
            tables = [AwkwardRows(schema, table, empty) for table in at_risk]
            search.sweep(tables, intent.literals)
            found.swept = True
            search.draw(tables, intent.literals, seed)
    except (OutOfTime, Overdue):
        if not found.swept:
            found.notes.append("The budget ended before every awkward row was tried. Raise --budget.")
    except KeyboardInterrupt:
        found.verified = False
        found.notes.append("Interrupted. This is what had been found by then.")
    except CouldNotVerify as error:
        found.verified = False
        found.notes.append(f"Not every awkward row was tried. {error}")
    if search.unfilled:
        found.notes.append(
            f"No valid row could be made for {listed(search.unfilled)}, so only today's rows were tried there."
        )
    found.results += search.witnesses
    return found


def _at_risk(schema: Schema, touched: set[str], empty: Sequence[str], *, every: bool) -> Iterator[Table]:
    """The tables that get awkward rows: those touched, and their empty children. With `every`, all empty ones too."""
    for table in schema.tables:
        is_child = any(bare_name(key.parent) in touched and key.actions for key in table.foreign_keys)
        is_due = bare_name(table.name) in touched or (table.name in empty and (is_child or every))
        if is_due and table.storage is Storage.ORDINARY and table.columns and not is_bookkeeping(table.name):
            yield table


def _failure_today(rehearsal: Rehearsal, migration: Migration, today: Rehearsed) -> Result:
    """The finding for a failure on today's rows, with the failing statement's line and the last table that it names."""
    dialect, location = dialect_named(rehearsal.schema.dialect), migration.location
    statements = [each for step in today.steps for each in dialect.statements(step.sql)]
    if (sql := migration.sql) is not None and location and statements:

        def fails_by(at: int) -> bool:
            result = rehearsal.sandbox.attempt(sql[: statements[at].span.end], (), fresh=True)
            return isinstance(result, Refusal) and result.reason == today.failure

        try:
            statements = statements[: bisect_left(range(len(statements) - 1), True, key=fails_by) + 1]
            location = replace(location, line=sql.count("\n", 0, statements[-1].span.start) + 1)
        except OutOfTime:
            statements = []
    known = {bare_name(table.name): table.name for table in rehearsal.schema.tables if not is_bookkeeping(table.name)}
    named = [
        known[token.value.lower()]
        for each in statements
        for token in each.tokens
        if token.is_name and token.value.lower() in known
    ]
    table = named[-1] if named else ""
    effect = Consequence(Verdict.FAILS, "today", table, table, "The migration fails on the database as it is.")
    return Result(
        effect.id, effect.verdict, "", effect.sentence, today.failure, location=location, table=table, object=table
    )


def _with_state(result: Result, migration: Migration, reason: str | None) -> Result:
    if result.verdict is Verdict.INTENDED:
        return result
    if reason:
        return replace(result, state=State.ACCEPTED, reason=reason)
    return replace(result, state=State.NEW, location=result.location or (migration.location if migration.sql else None))
