"""Asks whether the migrated database still works for the release that is running, and for its old functions."""

from __future__ import annotations

from collections.abc import Iterator

from gameable._engines.base import Obstacle
from gameable._engines.facts import Kind
from gameable._engines.stage import Session
from gameable._model.errors import listed
from gameable._model.results import Verdict
from gameable._rehearse.change import Change
from gameable._rehearse.effects import Effect
from gameable._rehearse.statements import own_name, words_in
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.schema.model import Column, Storage, Table
from hypothesis_ddl.valid_rows.cases import Case, CaseWriter, How, Trait

_DEPLOY_FIRST = "First deploy a release that no longer uses it."
_READ = (Kind.TABLE, Kind.COLUMN)


def old_reads(change: Change) -> Iterator[Effect]:
    """A risk for each table that the running release can no longer read as it does."""
    lineage = change.lineage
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
            causes = lineage.removed_by.items()
            statement = next((each for fact, each in causes if fact.table == table.name and fact.kind in _READ), None)
            yield Effect(Verdict.RISK, "old-reads", table.name, place, sentence, "", statement, _DEPLOY_FIRST)


def old_values(change: Change) -> Iterator[Effect]:
    """A risk for each value that an enum loses, since the running release may still write it."""
    types = {fact.name for fact in change.lineage.after if fact.kind is Kind.TYPE}
    for fact in change.comparison.missing:
        if fact.kind is Kind.LABEL and fact.name in types:
            sentence = (
                f"A release that still uses the value '{fact.definition}' of {fact.name} fails until it is replaced."
            )
            yield Effect(Verdict.RISK, "old-values", "", fact.name, sentence, fact.definition, reason=_DEPLOY_FIRST)


def stale_functions(change: Change) -> Iterator[Effect]:
    """A risk for each function that still names a table or a column that is gone. The engine checks no body."""
    gone: list[tuple[str, ...]] = []
    for table in change.before.tables:
        new = change.after.table(table.name)
        if new is None and not any(view.name == table.name for view in change.after.views):
            gone.append((own_name(table.name),))
        elif new:
            gone += ((own_name(table.name), column.name) for column in table.columns if not _has_column(new, column))
    triggered = {fact.parent for fact in change.lineage.after if fact.kind is Kind.TRIGGER}
    for fact in change.lineage.after:
        if not gone or fact.kind is not Kind.FUNCTION or fact.name in triggered or fact not in change.lineage.before:
            continue
        words = words_in(fact.definition)
        if names := next((names for names in gone if words.issuperset(map(str.lower, names))), None):
            sentence = f"The function {fact.name} still names {'.'.join(names)}, which is gone."
            yield Effect(Verdict.RISK, "stale-function", "", fact.name, sentence)


def _has_column(table: Table, column: Column) -> bool:
    return any(column.name.lower() == other.name.lower() for other in table.columns)


class OldInserts:
    """Tries the ordinary INSERT of the release that is still running."""

    def __init__(self, change: Change, session: Session, writer: CaseWriter) -> None:
        """`writer` makes up rows for the migrated copy, which `session` holds."""
        self._change, self._session, self._new = change, session, writer

    def effects(self) -> Iterator[Effect]:
        change = self._change
        for table in change.after.tables:
            # To the running release, a table that is made anew under its name is still the old one.
            old = change.before.table(change.comparison.old_name(table.name) or table.name)
            if table.storage is not Storage.ORDINARY or not table.columns or is_bookkeeping(table.name):
                continue
            if old and old.name in change.altered and not table.partition_of:
                yield from self._old_insert(old, table)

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
            advice = "Keep a default in the database, or allow NULL, until every writer gives a value."
            yield Effect(Verdict.RISK, "old-inserts", old.name, place, sentence, reason=advice)

    def _has_default(self, table: Table, name: str) -> bool:
        column = table.column(name)
        return column is not None and column.default is not None
