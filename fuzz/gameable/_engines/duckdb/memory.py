"""An empty DuckDB in memory, as a scratchpad."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import duckdb

from gameable._engines.base import Rejected, Row
from gameable._engines.duckdb.session import CONFIG, ONLY_READS, classify, keeping_interrupts
from gameable._engines.sandbox import StatementTimer
from gameable._engines.scratchpad import SCHEMA

_SETTINGS = {**CONFIG, "threads": 1, "memory_limit": "256MB", "temp_directory": ""}
_OPTIMIZERS = ("filter_pushdown", "unused_columns", "cte_inlining", "deliminator", "join_order")
"""On a few rows the others cost a quarter of the time, and save none."""
_TICK_SECONDS = 0.2
_LONGEST_SECONDS = 3
"""On a few rows, only a query that never ends takes this long."""


class MemoryScratchpad:
    dialect = "duckdb"
    zones: Sequence[str] = ("America/Los_Angeles", "Asia/Tokyo")

    def __init__(self) -> None:
        self._db = duckdb.connect(":memory:", config=_SETTINGS)
        self._zone = "UTC"
        self._db.execute("SET timezone = 'UTC'; SET enable_progress_bar = false; SET enable_external_access = false")
        others = self._db.execute("SELECT name FROM duckdb_optimizers() WHERE name NOT IN ?", [_OPTIMIZERS]).fetchall()
        self._db.execute("SET disabled_optimizers = ?", [",".join(name for (name,) in others)])
        self._db.execute(f"CREATE SCHEMA {SCHEMA}")
        self._timer, self._closed = StatementTimer(_LONGEST_SECONDS), threading.Event()
        self._watchdog = threading.Thread(target=self._watch, daemon=True)
        self._watchdog.start()

    def close(self) -> None:
        self._closed.set()
        self._watchdog.join()
        self._db.close()

    def execute(self, sql: str) -> None:
        with self._guarded():
            self._db.execute(sql)

    def rows(self, query: str, zone: str = "") -> Sequence[Row]:
        zone = zone or "UTC"
        with self._guarded():
            if zone != self._zone:
                self._db.execute("SET timezone = ?", [zone])
                self._zone = zone
            statements = self._db.extract_statements(query)
            if len(statements) != 1:
                raise Rejected(ONLY_READS)
            return self._db.execute(statements[0]).fetchall()

    def describe(self, query: str) -> list[tuple[str, str]]:
        described = self.rows(f"DESCRIBE SELECT * FROM (\n{query}\n) AS described")
        return [(str(row[0]), str(row[1])) for row in described]

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Bound a statement's time, and turn its error into Rejected."""
        self._timer.arm()
        try:
            with keeping_interrupts():
                yield
        except duckdb.Error as error:
            raise Rejected(classify(error)) from None
        finally:
            self._timer.disarm()

    def _watch(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            if self._timer.expired():
                self._db.interrupt()
