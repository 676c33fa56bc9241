"""Works out which tables a migration can reach, so that the rows of all others need not be copied."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from gameable._engines.facts import Kind
from gameable._rehearse.change import Change
from gameable._rehearse.migrations import Migration
from gameable._rehearse.rehearsal import Today
from gameable._rehearse.statements import names_any, words_in


def may_reach(tables: Collection[str], migration: Migration, today: Today, probes: Iterable[str | None]) -> bool:
    """Whether the rows of one of these tables could matter. Where in doubt, they do.

    `probes` are the texts of the project's probes, with None for a command.
    """
    change = today.change
    if change is None or not change.statements:
        return True
    statements = [*change.statements, *(() if callable(migration.down) else migration.down or ())]
    # These work on the whole database, or on tables whose names are computed.
    if any(each.at("vacuum", "reindex", "cluster") or each.has("execute", "foreign_key_check") for each in statements):
        return True
    changed = {table.name for table in change.compared}
    if today.sequences:
        changed |= today.sequences.tables_set_back()
    locked = {name for watched in today.watched.values() for name in watched.locks}
    texts = [*(each.sql for each in statements), *changed, *locked, *_children(change)]
    for probe in probes:
        if probe is None:
            return True
        if names_any(_with_definitions([probe], change), changed):
            texts.append(probe)
    return names_any(_with_definitions(texts, change), tables)


def _children(change: Change) -> Iterator[str]:
    """The tables whose foreign keys are checked when the migration removes or changes rows."""
    parents = {*change.written, *change.intent.written, *change.lineage.dropped, *change.lineage.rebuilt}
    for parent in parents:
        for child, key in change.before.keys_to(parent):
            table = change.before.table(parent)
            columns = key.parent_columns or (table.primary_key if table else ())
            only_updates = parent in change.intent.written and not _may_lose_rows(change, parent)
            if not only_updates or any((parent, column) in change.intent.computed for column in columns):
                yield child.name


def _may_lose_rows(change: Change, table: str) -> bool:
    intent, lineage = change.intent, change.lineage
    return table in intent.deleted | intent.replaced | intent.unread | lineage.dropped | lineage.rebuilt


def _with_definitions(texts: Iterable[str], change: Change) -> set[str]:
    """The words of the texts, and of each view, trigger and function that those may set off."""
    definitions = [(view.name, view.sql) for view in change.before.views]
    definitions += [(trigger.table, trigger.sql) for trigger in change.before.triggers]
    functions = (fact for fact in change.lineage.before if fact.kind is Kind.FUNCTION)
    definitions += [(fact.name.partition("(")[0], fact.definition) for fact in functions]
    words = words_in(" ".join(texts))
    while True:
        more = words_in(" ".join(sql for name, sql in definitions if names_any(words, [name])))
        if more <= words:
            return words
        words |= more
