"""Runs a migration's way down, compares the schema with the old one, and runs the way up again."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from gameable._engines.facts import Fact, Kind
from gameable._engines.stage import Session
from gameable._model.errors import listed
from gameable._model.results import Verdict
from gameable._rehearse.change import Change
from gameable._rehearse.effects import Effect
from gameable._rehearse.migrations import Failure, Migration, Played, Way, play
from gameable._rehearse.present import Todays
from gameable._rehearse.rehearsal import Rehearsal, is_a_change
from gameable._rehearse.structure import described, is_implied, meaning, words_of
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.valid_rows.cases import Case, CaseWriter, How, Trait

_LONG = 1000
_RESTORED = frozenset(
    {Kind.TABLE, Kind.VIEW, Kind.COLUMN, Kind.NOT_NULL, Kind.INDEX, Kind.TRIGGER, Kind.POLICY, Kind.ROW_SECURITY}
    | {Kind.PRIMARY_KEY, Kind.UNIQUE, Kind.CHECK, Kind.FOREIGN_KEY, Kind.EXCLUSION}
)
"""What a downgrade fails for leaving otherwise than it was. Any other difference is a risk."""


def way_down(rehearsal: Rehearsal, migration: Migration, change: Change, session: Session) -> Iterator[Effect]:
    """Run the downgrade on the migrated copy, compare the schema with the old one, and run the upgrade again."""
    if migration.down is None:
        return
    verdict = Verdict.RISK if migration.writes_its_way_down else Verdict.FAILS
    table = min(change.altered, default="")

    def failed(kind: str, sentence: str, played: Played) -> Effect:
        assert played.failure is not None
        reason = rehearsal.error_of(played.failure, played, " ".join(each.sql for each in change.after.objects))
        statement = played.failure.statement
        named = next(iter(change.lineage.tables_in(statement)), table) if statement else table
        return Effect(verdict, kind, named, named, sentence, "", statement, reason)

    rehearsal.runs += 1
    down = play(session, migration.down, rehearsal.dialect)
    if down.failure:
        # A downgrade that the sandbox refuses, or that only says that there is none, has not crashed.
        if not (down.failure.refusal.by_sandbox or _only_refuses(down.failure, migration)):
            yield failed("downgrade", "The downgrade fails.", down)
        return
    now = session.facts()
    before, after = (_meanings(rehearsal, facts) for facts in (change.lineage.before, change.lineage.after))
    if _meanings(rehearsal, now) == after != before:
        # It undoes nothing, which is how many say that there is no way down.
        return
    effects = list(_not_restored(rehearsal, change, now, verdict))
    yield from (replace(effect, table=table, object=table) for effect in effects[:1])
    # A way down that neither changes the schema nor writes a row is none either.
    undoes = after != before or any(map(is_a_change, down.statements))
    if undoes and not any(effect.verdict is verdict for effect in effects):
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


def _meanings(rehearsal: Rehearsal, facts: Sequence[Fact]) -> set[object]:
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


def way_down_later(rehearsal: Rehearsal, migration: Migration, change: Change, up: Way) -> Iterator[Effect]:
    """Run the downgrade once the database holds rows that only the new schema allows."""
    if migration.down is None or not any(_loosened(change)):
        return
    with rehearsal.stage.copy() as session:
        rehearsal.runs += 1
        if play(session, up, rehearsal.dialect).failure:
            return
        writer = CaseWriter(change.after, Todays(change.after, session))
        rows: list[str] = []
        for fact in _loosened(change):
            for case in _newly_allowed(writer, fact):
                inserts = writer.write(case, len(rows))
                if not session.objection(inserts) and not session.add(inserts):
                    rows += inserts
        down = play(session, migration.down, rehearsal.dialect) if rows else Played()
    if down.failure and not down.failure.refusal.by_sandbox:
        table = min(change.altered, default="")
        sentence = "The downgrade fails once there are rows that only the new schema allows."
        reason = rehearsal.error_of(down.failure, down, " ".join(rows))
        yield Effect(Verdict.RISK, "downgrade-later", table, table, sentence, "", down.failure.statement, reason)


def _loosened(change: Change) -> Iterator[Fact]:
    """Under the new names, each rule that is gone and each column that may hold more than it did."""
    comparison = change.comparison
    grown = {fact.name for fact in comparison.new if fact.kind is Kind.LABEL}
    wider = [fact for fact in change.lineage.before if fact.kind is Kind.COLUMN and fact.definition in grown]
    for fact in [*comparison.missing, *(old for old, _ in comparison.changed), *wider]:
        is_rule = fact.kind in (Kind.NOT_NULL, Kind.UNIQUE, Kind.CHECK, Kind.COLUMN) or fact.is_unique_index
        if is_rule and (moved := change.lineage.renamed(fact)) and change.after.table(moved.table):
            yield moved


def _newly_allowed(writer: CaseWriter, fact: Fact) -> Iterator[Case]:
    table, domains = fact.table, writer.limits(fact.table).domains
    columns = [column for column in fact.columns if column in domains]
    if fact.kind is Kind.UNIQUE or fact.is_unique_index:
        yield Case(table, tuple(Trait(table, column, How.SAME) for column in columns))
        return
    for column in columns:
        domain = domains[column]
        longest = "x" * int(min(domain.longest, _LONG))
        values = [None] if fact.kind is Kind.NOT_NULL else [*domain.choices, longest, 2**31]
        yield from (Case(table, (Trait(table, column, value=value),)) for value in values if domain.admits(value))
