"""Rehearsing on DuckDB: every run gets a copy of the file, since DuckDB has no savepoint."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gameable._engines.base import Refusal, Row
from gameable._engines.duckdb import catalogue
from gameable._engines.duckdb.sandbox import DuckdbSandbox
from gameable._engines.duckdb.session import DuckdbSession, keeping_interrupts
from gameable._engines.sandbox import LEFT_OPEN, BaseMutant
from gameable._engines.stage import LazySession, Outcome, Piece, Session, Stage, Trace, watching
from hypothesis_ddl.dialects.duckdb.syntax import LEXER
from hypothesis_ddl.schema.model import Schema


class DuckdbStage(Stage):
    alters_in_place = False

    def split(self, script: str) -> Iterator[Piece]:
        for statement in LEXER.read(script).items(";"):
            yield Piece(statement.text, script.count("\n", 0, statement.span.start) + 1)

    def _session(self, mutant: BaseMutant) -> Session:
        return _DuckdbSession(self.sandbox, mutant)

    @contextmanager
    def copy(self) -> Iterator[Session]:
        with keeping_interrupts(), super().copy() as session:
            yield session


class _DuckdbSession(LazySession[DuckdbSession]):
    def __init__(self, sandbox: DuckdbSandbox, mutant: BaseMutant) -> None:
        super().__init__(mutant)
        self._sandbox = sandbox
        self._file = Path(mutant.address())

    def _connect(self) -> DuckdbSession:
        return self._sandbox.connect(self._file)

    def finish(self) -> Refusal | None:
        return LEFT_OPEN if self._connection.in_transaction else None

    def run(self, sql: str) -> Outcome:
        """DuckDB's driver does not count the rows that a statement writes."""
        statements = self._connection.split(sql)
        if not isinstance(statements, list):
            return statements
        for statement in statements:
            if failure := self._connection.run(statement):
                self._sandbox.check_deadline()
                return failure
        return 0

    def rows(self, sql: str) -> Sequence[Row]:
        return self._connection.rows(sql)

    def schema(self) -> Schema:
        return catalogue.model(self._connection.rows(catalogue.DDL))

    def digest(self, values: Sequence[str]) -> str:
        return f"(hash({', '.join(values)}) % 4294967296)"

    @contextmanager
    def traced(self) -> Iterator[Trace]:
        self.close()
        with watching(self._file, Trace(f"duckdb:///{self._file}")) as trace:
            yield trace


STAGE = DuckdbStage
