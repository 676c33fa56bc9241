"""What is common to the pending changes of any table."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from hypothesis_ddl.dialects.sqlite.quoting import fold
from hypothesis_ddl.dialects.sqlite.tokens import Span
from hypothesis_ddl.schema.changes import Inapplicable
from hypothesis_ddl.schema.model import Table


class Draft:
    """Every edit is against the original text, so a column is known by its original name throughout."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.names = {column.name: column.name for column in table.columns}
        """The columns that are left, each with the name that it has now."""
        self.renames: list[tuple[str, str, str]] = []
        """Each original name, the name before, and the name after."""
        self.dropped: list[str] = []
        self.edits: dict[Span, str] = {}

    def original(self, column: str) -> str:
        for original, now in self.names.items():
            if now == column:
                return original
        raise Inapplicable(f"{self.table.name} has no column {column}")

    def rename(self, column: str, to: str) -> None:
        original = self.original(column)
        if fold(to) in map(fold, self.names.values()) or "\0" in to:
            raise Inapplicable(f"{self.table.name} cannot have a new column called {to}")
        self.names[original] = to
        self.renames.append((original, column, to))

    def forget(self, original: str) -> None:
        del self.names[original]
        self.renames = [rename for rename in self.renames if rename[0] != original]
        self.dropped.append(original)


def cut_items(items: Iterable[Span], commas: Sequence[Span], gone: Collection[Span]) -> list[tuple[Span, str]]:
    """The edits that take items out of a list, and leave one comma between each two that stay."""
    if not gone:
        return []
    cuts, waiting, started, separators = [], list[Span](), False, set(commas)
    for item in sorted([*items, *commas]):
        if item in gone:
            cuts.append(item)
        elif item in separators:
            waiting.append(item)
        else:
            cuts += waiting[started:]
            waiting, started = [], True
    return [(cut, "") for cut in (*cuts, *waiting)]


def copy_through(scratch: str, table: Table, sql: str, saved: str, filled: str, restored: str = "*") -> list[str]:
    """Make a table anew and keep its rows. Nothing is renamed, so no view, trigger or foreign key is touched."""
    return [
        f"CREATE TABLE {scratch} AS {saved}",
        f"DROP TABLE {table.ref}",
        sql,
        f"{filled} SELECT {restored} FROM {scratch}",
        f"DROP TABLE {scratch}",
    ]
