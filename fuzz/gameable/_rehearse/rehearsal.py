"""Runs one migration on copies of one baseline: first on today's rows, watching it, and then with rows added."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from gameable._engines.base import Query, Refusal, Sandbox
from gameable._engines.facts import Fact, Kind
from gameable._engines.stage import Outcome, Session, Stage, Watched
from gameable._model.errors import CouldNotVerify
from gameable._model.results import Verdict
from gameable._rehearse.change import Change
from gameable._rehearse.contents import Contents
from gameable._rehearse.effects import Effect, unexplained
from gameable._rehearse.function_options import reset_options
from gameable._rehearse.intent import Intent
from gameable._rehearse.lineage import Lineage
from gameable._rehearse.migrations import Failure, Migration, Played, Way, play, play_each
from gameable._rehearse.privacy import public_part
from gameable._rehearse.probes import ProjectProbes
from gameable._rehearse.sequences import Sequences
from gameable._rehearse.statements import Statement, own_name
from gameable._rehearse.structure import SchemaComparison, meaning
from gameable._rehearse.values import RowComparison
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.schema.model import Schema, Storage, Table

_CALLS_WITH_EFFECT = frozenset({"setval", "nextval", "set_config"})


@dataclass
class Run:
    """What one run of the migration did."""

    is_valid: bool = True
    """False where the old schema refused the added rows."""
    played: Played = field(default_factory=Played)
    effects: list[Effect] = field(default_factory=list)
    turned_red: Collection[int] = ()

    @property
    def failure(self) -> Failure | None:
        return self.played.failure

    @property
    def losses(self) -> list[Effect]:
        return [effect for effect in self.effects if effect.verdict is Verdict.LOST]


@dataclass
class Today(Run):
    """The run on today's rows."""

    change: Change | None = None
    """None where it failed."""
    watched: dict[Statement, Watched] = field(default_factory=dict)
    replay: Sequence[Statement] | None = None
    """Statements that do what the migration does, and need no other process. None where there are none."""
    session: Session | None = None
    """The migrated copy."""
    sequences: Sequences | None = None


class Rehearsal:
    """One baseline, and the runs on its copies. They are removed when `resources` is closed."""

    def __init__(self, stage: Stage, probes: ProjectProbes, resources: ExitStack) -> None:
        self.stage, self.probes, self._resources = stage, probes, resources
        self.sandbox: Sandbox = stage.sandbox
        self.schema = self.sandbox.schema()
        self.dialect = self.schema.dialect
        self.contents = Contents(lambda: self.pristine, self.dialect)
        self.runs = 0

    @cached_property
    def pristine(self) -> Session:
        """A copy that stays as the baseline is."""
        return self._resources.enter_context(self.stage.copy())

    def today(self, migration: Migration) -> Today:
        self.runs += 1
        with ExitStack() as stack:
            session = stack.enter_context(self.stage.copy())
            readings, views = self.probes.read(session), _readable_views(session, self.schema)
            facts = session.facts()
            if callable(migration.up):
                today, lineage = self._watch_program(session, migration, facts)
            else:
                today, lineage = self._watch(session, migration.up, facts)
                today.replay = migration.up
            if today.failure:
                return today
            today.change = self._change(migration, today, lineage, session.schema())
            today.effects = list(self._effects(today.change, today.played, session, views))
            today.turned_red = self.probes.turned_red(session, readings)
            today.sequences = Sequences(today.change, self.pristine, session)
            today.session = session
            self._resources.push(stack.pop_all())
            return today

    def _watch(self, session: Session, statements: Sequence[Statement], facts: Sequence[Fact]) -> tuple[Today, Lineage]:
        today, lineage = Today(), Lineage(facts)

        def run(statement: Statement) -> Outcome:
            watched = today.watched[statement] = session.watch(statement.sql)
            if isinstance(watched.outcome, int):
                lineage.note(statement)
                if lineage.needs_facts_after(statement):
                    lineage.step(statement, session.facts())
            return watched.outcome

        today.played = play_each(session, statements, run)
        if not today.failure:
            lineage.finish(session.facts())
        return today, lineage

    def _watch_program(self, session: Session, migration: Migration, facts: Sequence[Fact]) -> tuple[Today, Lineage]:
        """Run a program, and then its statements again on another copy, where each of them can be watched."""
        played = play(session, migration.up, self.dialect)
        lineage = Lineage(facts)
        if migration.is_a_command and not played.failure:
            # psql, for one, goes on after an error and ends well.
            played.failure = next(
                (each for each in played.ignored if each.statement and is_a_change(each.statement)), None
            )
        if played.failure:
            return Today(played=played), lineage
        after = session.facts()
        statements: Sequence[Statement] = played.statements
        if not played.is_seen and migration.guess:
            statements = migration.guess(session)
        statements = [each for each in statements if self._is_of_interest(each, lineage, after)]
        if statements and (found := self._watch_replay(statements, facts, after)):
            today, lineage = found
            today.played = replace(played, statements=statements)
            return today, lineage
        lineage.rebuilt = _redefined(self.schema, session.schema())
        lineage.step(None, after)
        return Today(played=replace(played, statements=statements if played.is_seen else [])), lineage

    def _watch_replay(
        self, statements: Sequence[Statement], before: Sequence[Fact], after: Sequence[Fact]
    ) -> tuple[Today, Lineage] | None:
        """None where the statements do not lead to the schema that the program left."""
        for _ in range(3):
            with self.stage.copy() as session, suppress(CouldNotVerify):
                today, lineage = self._watch(session, statements, before)
                failed = today.failure.statement if today.failure else None
                if failed is None:
                    today.replay = [each for each in statements if not _only_reads(each, after)]
                    return (today, lineage) if self._meanings(lineage.after) == self._meanings(after) else None
                # It may need a function that only the program has, or have failed there too.
                statements = [each for each in statements if each.sql != failed.sql]
        return None

    def _meanings(self, facts: Sequence[Fact]) -> set[object]:
        return {meaning(fact, self.dialect) for fact in facts if not is_bookkeeping(fact.table)}

    def _is_of_interest(self, statement: Statement, lineage: Lineage, after: Sequence[Fact]) -> bool:
        """False for a tool's own look at the catalogue and at its records, and for the lock that it takes on them."""
        if statement.at("show", "deallocate") or any("advisory" in name for name in statement.names):
            return False
        if not _only_reads(statement, after):
            return True
        return any(not is_bookkeeping(table) for table in lineage.tables_in(statement))

    def _change(self, migration: Migration, today: Today, lineage: Lineage, after: Schema) -> Change:
        statements = today.played.statements
        intent = Intent(lineage, statements, today.played.operations)
        comparison = SchemaComparison(
            lineage,
            intent,
            statements,
            self.dialect,
            rebuilds_to_alter=not self.stage.alters_in_place,
            is_generated=migration.tool.generates,
            remarks=migration.remarks,
        )
        written = {name for watched in today.watched.values() for name in watched.written}
        tables = frozenset(table for name in written if (table := lineage.table_named((name,))))
        return Change(self.schema, after, lineage, comparison, intent, statements, tables)

    def _effects(self, change: Change, played: Played, session: Session, views: set[str]) -> Iterator[Effect]:
        after = Contents(lambda: session, self.dialect)
        rows = RowComparison(change, change.intent, self.contents, after, played.written)
        of_rows = list(rows.effects(change.compared))
        found = list(of_rows)
        # The loss of what a column held says more than that the column is gone.
        told = {effect.object for effect in of_rows if effect.kind in ("unmoved", "uncopied")}
        for effect in (*change.comparison.effects(), *reset_options(change)):
            if effect.kind not in ("table", "column") or effect.object not in told:
                found.append(rows.sized(effect))
        yield from found if change.statements else map(unexplained, found)
        readable = _readable_views(session, change.after)
        for view in change.after.views:
            if view.name in views - readable:
                yield Effect(Verdict.LOST, "view", view.name, view.name, f"The view {view.name} can no longer be read.")
        changed = {effect.table for effect in of_rows}
        for table, statement in change.intent.written.items():
            if table not in changed and not is_bookkeeping(table):
                sentence = f"It writes to {table}, where none of today's values is lost or replaced."
                yield Effect(Verdict.INTENDED, "writes", table, table, sentence, statement=statement)

    def run(
        self, change: Change | None, way: Way, rows: Sequence[str], *, is_quick: bool, skip: Collection[Statement] = ()
    ) -> Run:
        """Add rows, migrate, and compare the rows. The schema is taken to end as it did on today's.

        Without `change` nothing is compared. A quick run asks no probe, and may only pretend to commit.
        """
        self.runs += 1
        with self.stage.undone() if is_quick else self.stage.copy() as session:
            if session.add(rows):
                return Run(is_valid=False)
            if change is None:
                return Run(played=play(session, way, self.dialect, skip=skip))
            before = Contents(lambda: session, self.dialect)
            before.hold(change.compared)
            readings = () if is_quick else self.probes.read(session)
            run = Run(played=play(session, way, self.dialect, skip=skip))
            if run.failure or skip:
                return run
            intent = change.intent
            if callable(way) and run.played.is_seen:
                # Code may take other steps on other rows.
                intent = Intent(change.lineage, run.played.statements, run.played.operations)
            after = Contents(lambda: session, self.dialect)
            effects = RowComparison(change, intent, before, after, run.played.written).effects(change.compared)
            is_seen = change.statements or (callable(way) and run.played.is_seen)
            run.effects = list(effects if is_seen else map(unexplained, effects))
            run.turned_red = () if is_quick else self.probes.turned_red(session, readings)
            return run

    def has_more_rows(self, table: Table, most: int) -> bool:
        beyond = dialect_named(self.dialect).first_rows(f"SELECT 1 FROM {table.ref}", 1, skip=most)
        return table.storage is Storage.ORDINARY and bool(self.pristine.rows(beyond))

    def error_of(self, failure: Failure, played: Played, added: str = "") -> str:
        """The error's words, without any value of today's rows. `added` is SQL that holds none."""
        refusal = failure.refusal
        if not self._has_rows:
            return refusal.reason
        statements = [*played.statements, *filter(None, [failure.statement])]
        texts = [added, *(each.public_text for each in statements), *(each.sql for each in self.schema.objects)]
        raises = refusal.raised or (failure.statement is not None and failure.statement.has("raise", "error ("))
        if failure.cause is None:
            return public_part(refusal.reason, " ".join(texts), is_the_engines=not (raises or failure.is_a_programs))
        texts.append(self.error_of(Failure(failure.cause, failure.statement), played, added))
        return public_part(refusal.reason, " ".join(texts), is_the_engines=False)

    @cached_property
    def _has_rows(self) -> bool:
        return any(self.has_more_rows(table, 0) for table in self.schema.tables if not is_bookkeeping(table.name))


def is_a_change(statement: Statement) -> bool:
    """False for what a tool does although no migration is due: it looks around, and makes and locks its own tables."""
    is_its_own = any(map(is_bookkeeping, statement.names))
    only_looks = statement.is_about_the_session or statement.at("select", "lock", "analyze", "create schema")
    return bool(statement.sql) and not is_its_own and not only_looks


def _only_reads(statement: Statement, facts: Sequence[Fact]) -> bool:
    if not statement.at("select", "with", "values") or statement.has("into", "update", "delete"):
        return statement.has("for update") and statement.at("select")
    functions = {own_name(fact.name).lower() for fact in facts if fact.kind is Kind.FUNCTION}
    return statement.names.isdisjoint(functions | _CALLS_WITH_EFFECT)


def _redefined(before: Schema, after: Schema) -> set[str]:
    """The tables that may have been rebuilt, for all that can be told without seeing the statements."""
    return {old.name for old in before.tables if (new := after.table(old.name)) and new.sql != old.sql}


def _readable_views(session: Session, schema: Schema) -> set[str]:
    if not schema.views:
        return set()
    dialect = dialect_named(schema.dialect)
    replies = session.ask([Query(dialect.first_rows(f"SELECT * FROM {view.ref}", 0)) for view in schema.views])
    return {view.name for view, reply in zip(schema.views, replies, strict=True) if not isinstance(reply, Refusal)}
