"""Finds the statements that miss rows because a policy hides them from the owner, who runs the migration."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext

from gameable._engines.facts import Kind
from gameable._model.errors import count
from gameable._model.results import Verdict
from gameable._rehearse.change import Change
from gameable._rehearse.effects import Effect
from gameable._rehearse.migrations import Played, play
from gameable._rehearse.rehearsal import Rehearsal
from gameable._rehearse.statements import Statement

_ADVICE = "Lift FORCE ROW LEVEL SECURITY around the statement, or migrate as a role with BYPASSRLS."


def forced_tables(change: Change) -> list[str]:
    """The old tables whose policies apply to their owner, and whose rows the migration reads or writes."""
    facts = [*change.lineage.before, *change.lineage.after]
    forced = {fact.table for fact in facts if fact.kind is Kind.FORCED_ROW_SECURITY}
    used = (table for each in change.statements if each.trees for table in change.lineage.tables_in(each))
    return [table for table in dict.fromkeys(used) if table in forced]


def hidden_rows(
    rehearsal: Rehearsal, change: Change, statements: Sequence[Statement], tables: Sequence[str], rows: Sequence[str]
) -> Iterator[Effect]:
    """Run the statements with and without the policies, and compare how many rows each one writes."""

    def run(*, with_policies: bool) -> Played:
        rehearsal.runs += 1
        with rehearsal.stage.copy() as session:
            session.add(rows)
            with rehearsal.stage.row_security(session) if with_policies else nullcontext():
                return play(session, statements, rehearsal.dialect)

    free, bound = run(with_policies=False), run(with_policies=True)
    for statement in bound.statements:
        missed = free.written.get(statement, 0) - bound.written.get(statement, 0)
        table = next((name for name in change.lineage.tables_in(statement) if name in tables), None)
        if table and missed > 0:
            sentence = (
                f"Row-level security hides {count(missed, 'row')} of {table} from its owner, so this statement"
                " silently misses them. It works only for a role to which no policy applies."
            )
            yield Effect(Verdict.LOST, "hidden", table, table, sentence, "", statement, _ADVICE, apply="\n".join(rows))
            return
    if bound.failure and not free.failure:
        sentence = f"The migration fails for the owner of {tables[0]}, to whom its row-level security applies."
        reason = rehearsal.error_of(bound.failure, bound)
        yield Effect(Verdict.FAILS, "hidden", tables[0], tables[0], sentence, "", bound.failure.statement, reason)
