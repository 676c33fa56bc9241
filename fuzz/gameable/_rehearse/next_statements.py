"""Tries ordinary statements on the migrated database. An engine checks much of a schema only when it is used.

A refusal is a failure only where the engine says that no value is to blame, and the same write worked before.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import product

from gameable._engines.base import Obstacle, Refusal
from gameable._engines.facts import Kind
from gameable._engines.stage import Session
from gameable._model.errors import CouldNotVerify
from gameable._model.results import Verdict
from gameable._rehearse.branches import Forcing
from gameable._rehearse.change import Change
from gameable._rehearse.effects import Effect
from gameable._rehearse.migrations import Failure, Played
from gameable._rehearse.present import Todays
from gameable._rehearse.rehearsal import Rehearsal
from gameable._rehearse.statements import Statement, names_any, words_in
from gameable._rehearse.writes import OrdinaryWrite, OrdinaryWrites, writes_to_view
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.schema.model import Storage, Table, View
from hypothesis_ddl.sql import Unreadable
from hypothesis_ddl.valid_rows.cases import CaseWriter
from hypothesis_ddl.valid_rows.values import Cell

_SHARED = (Kind.FUNCTION, Kind.TYPE, Kind.LABEL, Kind.SEQUENCE, Kind.EXTENSION)
"""What the triggers, defaults and constraints of any table may use."""


class NextStatements:
    def __init__(self, rehearsal: Rehearsal, change: Change, session: Session, writer: CaseWriter) -> None:
        """`writer` makes up rows for the migrated copy, which `session` holds."""
        self._rehearsal, self._change, self._session = rehearsal, change, session
        self._old = CaseWriter(change.before, Todays(change.before, rehearsal.pristine))
        self._new = writer
        self.unforced: set[str] = set()
        """The tables and views into whose triggers' branches no write could be led."""

    def effects(self) -> Iterator[Effect]:
        yield from self._unreadable_views()
        for table in self._change.after.tables:
            is_ordinary = table.storage is Storage.ORDINARY and table.columns and not is_bookkeeping(table.name)
            if not is_ordinary or not self._may_be_broken(table):
                continue
            try:
                if broken := self._broken_write(table) or self._broken_branch(table):
                    yield broken
            except CouldNotVerify:
                # A trigger is owed a try. Any other table may just need an extension that only the application loads.
                if self._change.after.triggers_on(table.name):
                    raise
        yield from filter(None, map(self._broken_branch, self._change.after.views))

    def _unreadable_views(self) -> Iterator[Effect]:
        """The new views that cannot be read. An old one that no longer can is reported as lost."""
        schema = self._change.after
        new = {fact.table for fact in self._change.comparison.new if fact.kind is Kind.VIEW}
        for view in schema.views:
            if view.name not in new:
                continue
            query = dialect_named(schema.dialect).first_rows(f"SELECT * FROM {view.ref}", 0)
            # The view may need an extension that only the application loads.
            with suppress(CouldNotVerify):
                refusal = self._session.objection([query])
                if refusal and refusal.is_defect:
                    sentence = f"After the migration, the new view {view.name} cannot be read."
                    reason = self._error(refusal, [query])
                    yield Effect(Verdict.FAILS, "next-select", view.name, view.name, sentence, reason=reason)

    @cached_property
    def _touched(self) -> set[str]:
        """The tables and views that are new, gone or changed, under their old names and their new ones."""
        change = self._change
        old = change.altered | change.written | change.lineage.dropped
        old |= {name for name, now in change.lineage.tables.items() if name != now}
        old |= {table for (table, name), now in change.lineage.columns.items() if name != now}
        old |= {fact.table for fact, _ in change.comparison.changed if fact.kind is Kind.VIEW}
        renamed = {change.lineage.tables.get(name, name) for name in old}
        return old | renamed | {table.name for table in change.new_tables}

    @cached_property
    def _changes_what_is_shared(self) -> bool:
        comparison = self._change.comparison
        facts = [*comparison.missing, *(old for old, _ in comparison.changed)]
        return any(fact.kind in _SHARED for fact in facts)

    def _may_be_broken(self, table: Table) -> bool:
        schema = self._change.after
        # A trigger's body is not checked until it fires, and may name anything that the migration has changed.
        if schema.triggers_on(table.name):
            return True
        if table.partition_of:
            return False
        # A foreign key that does not fit its parent stops the writes to both tables.
        parents = {key.parent for key in table.foreign_keys}
        children = {child.name for child, _ in schema.keys_to(table.name)}
        if any(schema.table(parent) is None for parent in parents):
            return True
        if self._rehearsal.stage.keeps_orphans and not self._touched.isdisjoint(parents | children):
            return True
        return table.name in self._touched or self._changes_what_is_shared

    def _broken_write(self, table: Table) -> Effect | None:
        """The first write that the migration has broken."""
        for write in self._writes(self._new, table, table):
            # An old row's children would refuse its DELETE, or all be deleted with it.
            refusal = self._session.objection(write.script, foreign_keys=not write.is_on_old_row)
            if refusal is None or not (refusal.is_defect or self._lacks_a_new_column(refusal, write)):
                continue
            if write.setup and self._session.objection(write.setup):
                continue
            if self._worked_before(table, write, refusal):
                return self._effect(table, write, refusal)
        return None

    def _writes(self, writer: CaseWriter, table: Table, migrated: Table) -> Iterator[OrdinaryWrite]:
        """The writes to try on a table, before the migration or after it. `migrated` is the table after it."""
        writes = OrdinaryWrites(writer, table)
        yield from writes.plain()
        triggers = self._change.after.triggers_on(migrated.name)
        if not triggers:
            return
        targets = {write.table for trigger in triggers for write in trigger.writes}
        if not self._touched.isdisjoint(targets) or self._is_touched_and_had_rows(migrated):
            yield from writes.on_an_old_row()
        # These are many, so a table is spared them where its triggers meet nothing that has changed.
        if self._triggers_meet_a_change(migrated):
            yield from writes.with_other_values(self._literals_in(self._code_of_triggers(migrated)))

    def _triggers_meet_a_change(self, relation: Table | View) -> bool:
        code = self._code_of_triggers(relation)
        new = self._change.comparison.new
        has_new_one = any((fact.kind, fact.table) == (Kind.TRIGGER, relation.name) for fact in new)
        words = words_in(" ".join([relation.name, *code]))
        return bool(code) and (has_new_one or self._changes_what_is_shared or names_any(words, self._touched))

    def _broken_branch(self, relation: Table | View) -> Effect | None:
        """The first branch of its triggers that the migration has broken, whichever rows would lead there."""
        if not self._triggers_meet_a_change(relation):
            return None
        causes_before = cache(lambda: set(self._causes_before(relation.name)))
        try:
            for write, refusal in self._forced_refusals(relation, is_migrated=True):
                is_broken = refusal.is_defect or self._lacks_a_new_column(refusal, write)
                if is_broken and refusal.cause not in causes_before():
                    self.unforced.discard(relation.name)
                    return self._effect(relation, write, refusal)
        except Unreadable:
            self.unforced.add(relation.name)
        return None

    def _causes_before(self, name: str) -> Iterator[str]:
        """Why the branches of the same table's or view's triggers failed before the migration."""
        change = self._change
        name = change.comparison.old_name(name) or name
        relations: list[Table | View] = [*change.before.tables, *change.before.views]
        for old in relations:
            if old.name == name:
                yield from (refusal.cause for _, refusal in self._forced_refusals(old, is_migrated=False))

    def _forced_refusals(self, relation: Table | View, *, is_migrated: bool) -> Iterator[tuple[OrdinaryWrite, Refusal]]:
        """Each write that fails when it is led into one of the branches, with that failure."""
        change = self._change
        schema, facts, session, writer = change.after, change.lineage.after, self._session, self._new
        if not is_migrated:
            schema, facts, session, writer = change.before, change.lineage.before, self._rehearsal.pristine, self._old
        triggers = [trigger for trigger in schema.triggers_on(relation.name) if trigger.enabled]
        functions = [fact for fact in facts if fact.kind is Kind.FUNCTION]
        forcing = Forcing(dialect_named(schema.dialect), functions, change.lineage.before)
        strict = forcing.scripts(triggers, relation.ref)
        lenient = replace(forcing, is_lenient=True).scripts(triggers, relation.ref)
        branches = list(zip(strict, lenient, strict=True))
        unreached = forcing.unentered
        if isinstance(relation, View):
            writes = writes_to_view(relation, schema, session, replaces_in_place=self._rehearsal.stage.alters_in_place)
            branches.insert(0, ([], []))
        else:
            ordinary = OrdinaryWrites(writer, relation)
            writes = list(ordinary.plain())
            if branches and session.objection(writes[0].script):
                writes[1:] = ordinary.on_an_old_row()
                # Without a row no function runs. A trigger that has its own body is checked even so.
                if functions and writer.is_empty(relation.name):
                    unreached = self._code_of_triggers(relation)
        if is_migrated and self._names_what_is_gone(unreached):
            self.unforced.add(relation.name)
        events = {event.lower() for trigger in triggers for event in trigger.events}
        for scripts, write in product(branches, (each for each in writes if each.verb in events)):
            # The lenient script is needed only where an error may have hidden another.
            for script in scripts:
                forced = replace(write, statements=[*script, *write.statements], is_forced=bool(script))
                refusal = session.objection(forced.script, foreign_keys=False)
                if refusal is None:
                    break
                if script and session.objection(script):
                    raise Unreadable("the engine refuses the code as it was rewritten")
                yield forced, refusal

    def _names_what_is_gone(self, code: Sequence[str]) -> bool:
        """Whether some code has the name of anything that the migration removes or renames."""
        lineage = self._change.lineage
        gone = {(fact.kind, fact.table, fact.name, fact.columns) for fact in lineage.before}
        gone -= {(fact.kind, fact.table, fact.name, fact.columns) for fact in lineage.after}
        names = [columns[0] if kind is Kind.COLUMN else name for kind, _, name, columns in gone]
        return names_any(words_in(" ".join(code)), filter(None, names))

    def _is_touched_and_had_rows(self, table: Table) -> bool:
        """A row that we added does not count: the application may keep other tables in step with its own rows."""
        old = self._change.comparison.old_name(table.name)
        return table.name in self._touched and old is not None and not self._old.is_empty(old)

    def _code_of_triggers(self, table: Table | View) -> list[str]:
        """The definitions of a table's triggers, and of each function that those may call."""
        facts = self._change.lineage.after
        code = [fact.definition for fact in facts if (fact.kind, fact.table) == (Kind.TRIGGER, table.name)]
        waiting = [fact for fact in facts if fact.kind is Kind.FUNCTION]
        while True:
            words = words_in(" ".join(code))
            called = [fact for fact in waiting if names_any(words, [fact.name])]
            if not called:
                return code
            code += (fact.definition for fact in called)
            waiting = [fact for fact in waiting if fact not in called]

    def _literals_in(self, code: Sequence[str]) -> list[Cell]:
        dialect = self._rehearsal.dialect
        literals: list[Cell] = []
        for text in code:
            for part in dialect_named(dialect).statements(text):
                literals += Statement(part.text, dialect).literals
        # A statement gives every number as a fraction, which a column of whole numbers does not take.
        return [int(each) if isinstance(each, float) and each.is_integer() else each for each in literals]

    def _lacks_a_new_column(self, refusal: Refusal, write: OrdinaryWrite) -> bool:
        """Whether a trigger inserts into an old table without the column that this now requires."""
        if refusal.obstacle is not Obstacle.NOT_NULL:
            return False
        comparison = self._change.comparison
        is_new = any(
            (fact.kind, fact.table, fact.columns) == (Kind.COLUMN, refusal.table, refusal.columns)
            for fact in comparison.new
        )
        if not is_new or comparison.old_name(refusal.table) is None:
            return False
        # Whatever names the column may give it a value on other rows, or in the application's session.
        table = self._change.after.table(refusal.table)
        column = table.column(refusal.columns[0]) if table else None
        code = [fact.definition for fact in self._change.lineage.after if fact.kind in (Kind.TRIGGER, Kind.FUNCTION)]
        text = " ".join([*code, *write.script]).lower()
        return column is not None and column.default is None and column.name.lower() not in text

    def _worked_before(self, table: Table, write: OrdinaryWrite, refusal: Refusal) -> bool:
        """Whether the old schema took the nearest write that it allowed, and gave this refusal to no other."""
        change = self._change
        old = change.before.table(change.comparison.old_name(table.name) or table.name)
        if old is None:
            return True
        worked = True
        # The plain write comes first, so one with the same value has the last word.
        for earlier in self._writes(self._old, old, table):
            answer = self._rehearsal.pristine.objection(earlier.script, foreign_keys=not earlier.is_on_old_row)
            if answer and answer.cause == refusal.cause:
                return False
            column = change.lineage.columns.get((old.name, earlier.column))
            is_same_kind = (earlier.verb, earlier.is_on_old_row) == (write.verb, write.is_on_old_row)
            is_same_value = (column, earlier.value) == (write.column, write.value)
            if is_same_kind and (is_same_value or not earlier.column):
                worked = answer is None
        return worked

    def _effect(self, table: Table | View, write: OrdinaryWrite, refusal: Refusal) -> Effect:
        what = f"an ordinary {write.verb.upper()} on {table.name}"
        if write.column:
            what += f" with another value for {write.column}"
        if write.is_forced:
            what += ", if it takes a certain branch of a trigger,"
        sentence = f"After the migration, {what} fails."
        reason = self._error(refusal, write.script)
        return Effect(Verdict.FAILS, f"next-{write.verb}", table.name, table.name, sentence, reason=reason)

    def _error(self, refusal: Refusal, statements: Sequence[str]) -> str:
        change = self._change
        known = [*statements, *(each.sql for each in change.after.objects)]
        known += (fact.definition for fact in change.lineage.after if fact.kind is Kind.FUNCTION)
        return self._rehearsal.error_of(Failure(refusal), Played(list(change.statements)), " ".join(known))
