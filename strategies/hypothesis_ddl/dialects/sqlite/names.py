"""From a name as some statement writes it, in any case, to its owner's own spelling."""

from __future__ import annotations

from collections.abc import Iterable

from hypothesis_ddl.dialects.sqlite.expressions import Spellings
from hypothesis_ddl.dialects.sqlite.quoting import fold
from hypothesis_ddl.schema.model import Table


def spellings(names: Iterable[str]) -> Spellings:
    return {fold(name): name for name in names}


class Names:
    """A name that nothing has stays as it is written."""

    def __init__(self, tables: Iterable[Table], others: Iterable[str]) -> None:
        self._tables = {fold(table.name): table for table in tables}
        self._spellings = spellings([*others, *(table.name for table in self._tables.values())])
        self._columns = {key: spellings(column.name for column in table.columns) for key, table in self._tables.items()}

    def find(self, table: str) -> Table | None:
        return self._tables.get(fold(table))

    def table(self, name: str) -> str:
        return self._spellings.get(fold(name), name)

    def columns(self, table: str) -> Spellings:
        return self._columns.get(fold(table), {})

    def column(self, table: str, name: str) -> str:
        return self.columns(table).get(fold(name), name)

    def writable(self, table: str) -> tuple[str, ...]:
        """The columns that an INSERT without a list fills."""
        found = self.find(table)
        return tuple(column.name for column in found.columns if not column.generated) if found else ()
