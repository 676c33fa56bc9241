"""A place to run many small queries on made-up rows, where a query that fails spoils nothing."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, closing
from pkgutil import resolve_name
from typing import Protocol

from gameable._engines.base import OpenMutant, Query, Refusal, Rejected, Row, Rows, Trouble
from gameable._engines.resolve import target_class
from gameable._model.engines import engine_named

SCHEMA = "gameable_scratchpad"
"""The schema for a scratchpad's tables."""
MEMORY_DIALECT = "duckdb"
"""The dialect of the scratchpad that `in_memory` gives."""


class Scratchpad(Protocol):
    """Every method raises Rejected where the engine gives no answer."""

    dialect: str
    zones: Sequence[str]
    """The time zones, besides its own, in which it can answer."""

    def execute(self, sql: str) -> None:
        """Run a script of our own."""

    def rows(self, query: str, zone: str = "") -> Sequence[Row]:
        """The rows of a query whose columns are text or integers."""

    def describe(self, query: str) -> list[tuple[str, str]]:
        """The name and the full type of each column of a query, which is not run."""


def in_memory() -> AbstractContextManager[Scratchpad]:
    """An empty DuckDB that can reach no file and no host. Raises CouldNotVerify where DuckDB is not installed."""
    target_class(engine_named(MEMORY_DIALECT))
    opened: AbstractContextManager[Scratchpad] = closing(
        resolve_name("gameable._engines.duckdb.memory:MemoryScratchpad")()
    )
    return opened


class MutantScratchpad:
    """A scratchpad inside a copy of the user's database, which has their functions, types and collation."""

    zones: Sequence[str] = ()

    def __init__(self, mutant: OpenMutant, dialect: str) -> None:
        self._mutant = mutant
        self.dialect = dialect
        mutant.execute(f"CREATE SCHEMA {SCHEMA}")

    def execute(self, sql: str) -> None:
        self._mutant.execute(sql)

    def rows(self, query: str, zone: str = "") -> Sequence[Row]:
        (reply,) = self._mutant.ask([Query(query)])
        if isinstance(reply, Refusal | Trouble):
            raise Rejected(reply)
        assert isinstance(reply, Rows)
        return reply.rows

    def describe(self, query: str) -> list[tuple[str, str]]:
        nothing = f"SELECT * FROM (\n{query}\n) AS described LIMIT 0"
        self.rows(nothing)  # A script that fails would end the attempt, and a query does not.
        self.execute(f"CREATE TABLE {SCHEMA}.described AS {nothing}")
        if self.dialect == "duckdb":
            listing = f"SELECT column_name, column_type FROM (DESCRIBE {SCHEMA}.described)"
        else:
            listing = (
                "SELECT CAST(attname AS text), format_type(atttypid, atttypmod) FROM pg_attribute"
                f" WHERE attrelid = CAST('{SCHEMA}.described' AS regclass) AND attnum > 0 ORDER BY attnum"
            )
        columns = [(str(name), str(type)) for name, type in self.rows(listing)]
        self.execute(f"DROP TABLE {SCHEMA}.described")
        return columns
