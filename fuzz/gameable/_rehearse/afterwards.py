"""Asks whether the migrated database still works: for the new release, for the running one, and on the way down."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from gameable._engines.base import Obstacle, Refusal
from gameable._engines.facts import Fact, Kind
from gameable._engines.stage import Session
from gameable._model.errors import listed
from gameable._model.results import Verdict
from gameable._rehearse.change import Change
from gameable._rehearse.effects import Effect
from gameable._rehearse.migrations import Failure, Migration, Played, play
from gameable._rehearse.present import Todays
from gameable._rehearse.rehearsal import Rehearsal
from gameable._rehearse.structure import described, is_implied, meaning, words_of
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.schema.model import Column, Family, Schema, Storage, Table
from hypothesis_ddl.valid_rows.cases import Case, CaseWriter, How, Trait

_SOON = 1000
"""A sequence that reaches a taken id within so many more rows is left behind."""
_RESTORED = frozenset(
    {Kind.TABLE, Kind.VIEW, Kind.COLUMN, Kind.NOT_NULL, Kind.INDEX, Kind.TRIGGER, Kind.POLICY, Kind.ROW_SECURITY}
    | {Kind.PRIMARY_KEY, Kind.UNIQUE, Kind.CHECK, Kind.FOREIGN_KEY, Kind.EXCLUSION}
)
"""What a downgrade fails for leaving otherwise than it was. Any other difference is a risk."""


def sequences_left_behind(rehearsal: Rehearsal, change: Change, session: Session) -> Iterator[Effect]:
    touched = {change.lineage.tables.get(table.name) for table in change.compared}
    for table in change.after.tables:
        if table.name not in touched and table not in change.new_tables:
            continue
        old = change.before.table(change.comparison.old_name(table.name) or "")
        for column in table.columns:
            if not _is_behind(session, change.after, table, column):
                continue
            earlier = old.column(column.name) if old else None
            if old and earlier and _is_behind(rehearsal.pristine, change.before, old, earlier):
                continue
            place = f"{table.name}.{column.name}"
            sentence = f"The sequence of {place} is left behind its ids, so the next insert is given one that is taken."
            cure = "Move the sequence past the largest id once the rows are in."
            yield Effect(Verdict.FAILS, "sequence", table.name, place, sentence, reason=cure)


def _is_behind(session: Session, schema: Schema, table: Table, column: Column) -> bool:
    following = dialect_named(schema.dialect).next_serial(column)
    is_key = any(key.columns == (column.name,) for key in table.unique_keys)
    if not following or not is_key or column.family is not Family.INTEGER:
        return False
    soon = f"{column.ref} BETWEEN ({following}) AND ({following}) + {_SOON - 1}"
    return bool(session.rows(f"SELECT count(*) FROM {table.ref} WHERE {soon}")[0][0])


def old_reads(change: Change) -> Iterator[Effect]:
    """A risk for each table that the running release can no longer read as it does."""
    lineage = change.lineage
    cure = "Deploy a release that no longer uses it first."
    for table in change.before.tables:
        if is_bookkeeping(table.name) or table.partition_of:
            continue
        new = change.after.table(table.name)
        if new is None and any(view.name == table.name for view in change.after.views):
            continue
        gone = [column.name for column in table.columns if new and not _has_column(new, column)]
        if new is None or gone:
            what = listed([f"{table.name}.{name}" for name in gone], 4) or table.name
            sentence = f"A release that still uses {what} fails until it is replaced."
            place = f"{table.name}.{gone[0]}" if len(gone) == 1 else table.name
            statement = next((each for fact, each in lineage.removed_by.items() if fact.table == table.name), None)
            yield Effect(Verdict.RISK, "old-reads", table.name, place, sentence, "", statement, cure)


def _has_column(table: Table, column: Column) -> bool:
    return any(column.name.lower() == other.name.lower() for other in table.columns)


class NextWrites:
    """Tries the ordinary writes of the new release, and of the one that is still running."""

    def __init__(self, rehearsal: Rehearsal, change: Change, session: Session) -> None:
        self._rehearsal, self._change, self._session = rehearsal, change, session
        self._old = CaseWriter(change.before, Todays(change.before, rehearsal.pristine))
        self._new = CaseWriter(change.after, Todays(change.after, session))

    def effects(self) -> Iterator[Effect]:
        change = self._change
        for table in change.after.tables:
            old = change.before.table(change.comparison.old_name(table.name) or "")
            if table.storage is not Storage.ORDINARY or not table.columns or is_bookkeeping(table.name):
                continue
            # A trigger's body is not checked until it fires, and may name anything that the migration has changed.
            if change.after.triggers_on(table.name) and (broken := self._broken_write(old, table)):
                yield broken
            elif old and old.name in change.altered and not table.partition_of:
                yield from self._old_insert(old, table)

    def _broken_write(self, old: Table | None, table: Table) -> Effect | None:
        for verb, statements in _writes(self._new, table):
            refusal = self._session.objection(statements)
            if refusal is None:
                continue
            earlier = dict(_writes(self._old, old)).get(verb) if old else None
            # A constraint or a RAISE may only mean that our row is not what the table wants.
            if refusal.obstacle or refusal.by_sandbox or (earlier and self._rehearsal.pristine.objection(earlier)):
                return None
            sentence = f"After the migration, an ordinary {verb.upper()} on {table.name} fails."
            reason = self._error(refusal, statements)
            return Effect(Verdict.FAILS, f"next-{verb}", table.name, table.name, sentence, reason=reason)
        return None

    def _old_insert(self, old: Table, table: Table) -> Iterator[Effect]:
        """The running release leaves out the new columns, and may leave out those that had a default."""
        lineage = self._change.lineage
        earlier = {lineage.columns.get((old.name, column.name)): column for column in old.columns}
        new = [column.name for column in table.columns if column.name not in earlier]
        optional = [
            name
            for name, column in earlier.items()
            if name and not column.serial and (column.default or column.name not in old.not_null)
            if name in table.not_null and name not in table.primary_key and not self._has_default(table, name)
        ]
        left_out = tuple(Trait(table.name, name, How.LEFT_OUT) for name in [*new, *optional])
        if not left_out or len(left_out) == len(table.columns):
            return
        statements = self._new.write(Case(table.name, left_out))
        refusal = self._session.objection(statements)
        if refusal is None or refusal.obstacle is Obstacle.FOREIGN_KEY:
            return
        blamed = [name for name in refusal.columns if name in (*new, *optional)]
        if blamed or not self._session.objection(self._new.write(Case(table.name))):
            place = f"{old.name}.{blamed[0]}" if len(blamed) == 1 else old.name
            what = listed(blamed or [*new, *optional], 4)
            sentence = f"The running release cannot insert into {old.name} without a value for {what}."
            cure = "Keep a default in the database, or allow NULL, until every writer gives a value."
            yield Effect(Verdict.RISK, "old-inserts", old.name, place, sentence, reason=cure)

    def _has_default(self, table: Table, name: str) -> bool:
        column = table.column(name)
        return column is not None and column.default is not None

    def _error(self, refusal: Refusal, statements: Sequence[str]) -> str:
        known = " ".join([*statements, *(each.sql for each in self._change.after.objects)])
        return self._rehearsal.error_of(Failure(refusal), Played(list(self._change.statements)), known)


def _writes(writer: CaseWriter, table: Table) -> Iterator[tuple[str, list[str]]]:
    """An INSERT of an ordinary row, and where that row can be found again, an UPDATE and a DELETE after it."""
    inserts = writer.write(Case(table.name))
    yield "insert", inserts
    key, limits = table.key_column, writer.limits(table.name)
    if (
        key is None
        or key.name not in limits.domains
        or any(key.name in link.columns for link in writer.links(table.name))
    ):
        return
    ours = f"{key.ref} = {limits.dialect.literal(writer.ordinary(table.name, 0)[key.name])}"
    others = {each.column: each.column.ref for each in limits.domains.values() if not each.column.serial}
    if others:
        yield "update", [*inserts, *limits.dialect.update(table, others, ours)]
    yield "delete", [*inserts, f"DELETE FROM {table.ref} WHERE {ours}"]


def way_down(rehearsal: Rehearsal, migration: Migration, change: Change, session: Session) -> Iterator[Effect]:
    """Run the downgrade on the migrated copy, compare the schema with the old one, and run the upgrade again."""
    if migration.down is None:
        return
    verdict = Verdict.RISK if migration.writes_its_way_down else Verdict.FAILS
    table = min(change.altered, default="")

    def failed(kind: str, sentence: str, played: Played) -> Effect:
        assert played.failure is not None
        reason = rehearsal.error_of(played.failure, played, " ".join(each.sql for each in change.after.objects))
        return Effect(verdict, kind, table, table, sentence, "", played.failure.statement, reason)

    rehearsal.runs += 1
    down = play(session, migration.down, rehearsal.dialect)
    if down.failure:
        # A downgrade that the sandbox refuses, or that only says that there is none, has not crashed.
        if not (down.failure.refusal.by_sandbox or _only_refuses(down.failure, migration)):
            yield failed("downgrade", "The downgrade fails.", down)
        return
    effects = list(_not_restored(rehearsal, change, session.facts(), verdict))
    yield from (replace(effect, table=table, object=table) for effect in effects[:1])
    if not any(effect.verdict is verdict for effect in effects):
        rehearsal.runs += 1
        again = play(session, migration.up, rehearsal.dialect)
        if again.failure:
            yield failed("upgrade-again", "After the downgrade, the migration cannot be run again.", again)


def _only_refuses(failure: Failure, migration: Migration) -> bool:
    if failure.statement is None or migration.down is None or callable(migration.down):
        return False
    own = [statement for statement in migration.down if not statement.is_about_the_session]
    return own == [failure.statement] and failure.statement.has("raise")


def _not_restored(rehearsal: Rehearsal, change: Change, now: Sequence[Fact], verdict: Verdict) -> Iterator[Effect]:
    """The effects of a downgrade that leaves another schema than there was, the worse first."""
    before = change.lineage.before
    if _says(rehearsal, now) == _says(rehearsal, change.lineage.after):
        # It does nothing at all, which is how many say that there is no way down.
        return
    differences = [(fact, f"{described(fact)} is missing") for fact in _absent(rehearsal, before, now)]
    differences += [(fact, f"{described(fact)} is left over") for fact in _absent(rehearsal, now, before)]
    types = {(fact.table, fact.columns): fact.definition for fact in now if fact.kind is Kind.COLUMN}
    for fact in before:
        declared = types.get((fact.table, fact.columns), fact.definition)
        is_retyped = words_of(declared, rehearsal.dialect, {}) != words_of(fact.definition, rehearsal.dialect, {})
        if fact.kind is Kind.COLUMN and is_retyped and rehearsal.stage.alters_in_place:
            differences.append((fact, f"{described(fact)} is {declared}, not {fact.definition}"))
    for is_grave in (True, False):
        words = [text for fact, text in differences if (fact.kind in _RESTORED) is is_grave]
        if words:
            sentence = f"The downgrade does not restore the schema: {listed(words, 5)}."
            yield Effect(verdict if is_grave else Verdict.RISK, "unrestored", "", "", sentence)


def _says(rehearsal: Rehearsal, facts: Sequence[Fact]) -> set[object]:
    return {(meaning(fact, rehearsal.dialect), fact.definition) for fact in facts if not is_bookkeeping(fact.table)}


def _absent(rehearsal: Rehearsal, facts: Sequence[Fact], others: Sequence[Fact]) -> Iterator[Fact]:
    """The facts that the others do not say, without the parts of a table or a column that is absent itself."""
    said: Collection[object] = {meaning(fact, rehearsal.dialect) for fact in others}
    named = {
        (fact.kind, fact.table, fact.name) for fact in others if fact.kind in (Kind.CHECK, Kind.INDEX) and fact.name
    }
    tables = {fact.table for fact in others}
    columns = {(fact.table, *fact.columns) for fact in others if fact.kind is Kind.COLUMN}
    for fact in facts:
        # No statement takes a value out of an enum again.
        if is_bookkeeping(fact.table) or fact.kind is Kind.LABEL or meaning(fact, rehearsal.dialect) in said:
            continue
        is_part = bool(fact.table) and fact.table not in tables and fact.kind not in (Kind.TABLE, Kind.VIEW)
        is_part |= fact.kind is not Kind.COLUMN and any((fact.table, name) not in columns for name in fact.columns)
        if not (is_part or (fact.kind, fact.table, fact.name) in named or is_implied(fact, others)):
            yield fact
