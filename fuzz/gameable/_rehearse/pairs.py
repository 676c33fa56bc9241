"""A table before and after a migration, and how to find one of its rows again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gameable._rehearse.change import Change
from gameable._rehearse.intent import Intent
from hypothesis_ddl.schema.model import Column, Table


@dataclass(frozen=True)
class Pair:
    """A table before and after, with the new column for each old one that is left."""

    old: Table
    new: Table
    columns: Mapping[Column, Column]

    def twins(self, columns: Sequence[Column]) -> list[Column]:
        """The new column for each of these old ones."""
        return [self.columns[column] for column in columns]


def pair_of(change: Change, old: Table) -> Pair | None:
    """None where the table is gone."""
    new = change.after.table(change.lineage.tables.get(old.name, ""))
    if new is None or change.comparison.is_gone(old.name):
        return None
    columns = {}
    for column in old.columns:
        if twin := new.column(change.lineage.columns.get((old.name, column.name), "")):
            columns[column] = twin
    return Pair(old, new, columns)


def key_among(table: Table, columns: Sequence[Column], intent: Intent) -> list[Column]:
    """Those of the columns by which a row of the old table can be found again. Empty where they hold no key."""
    for key in table.unique_keys:
        found = [column for column in columns if column.name in key.columns]
        is_filled = key.columns == table.primary_key or table.not_null.issuperset(key.columns)
        is_written = any((table.name, name) in intent.computed for name in key.columns)
        if len(found) == len(key.columns) and is_filled and not is_written:
            return found
    return []
