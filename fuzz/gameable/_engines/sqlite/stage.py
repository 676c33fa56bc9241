"""Rehearsing on SQLite: every run gets a copy of the file, since a migration's PRAGMAs do nothing in a transaction."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import apsw

from gameable._engines.base import Cell, Refusal, Row
from gameable._engines.provision.child.tracing import sitecustomize
from gameable._engines.sandbox import LEFT_OPEN, BaseMutant
from gameable._engines.sqlite.authorizer import Policy
from gameable._engines.sqlite.catalogue import Catalogue
from gameable._engines.sqlite.sandbox import SqliteSandbox
from gameable._engines.sqlite.session import SqliteSession, open_writable
from gameable._engines.stage import LazySession, Outcome, Piece, Session, Stage, Trace, Watched, watching
from hypothesis_ddl.dialects.sqlite.scripts import split

if TYPE_CHECKING:
    from hypothesis_ddl.schema.model import Schema

_KEYS_ON = "PRAGMA foreign_keys = ON"


class SqliteStage(Stage):
    keeps_orphans = True
    alters_in_place = False
    foreign_keys_on = (_KEYS_ON,)

    def split(self, script: str) -> Iterator[Piece]:
        line, counted = 1, 0
        for statement in split(script):
            line += script.count("\n", counted, statement.offset)
            counted = statement.offset
            yield Piece(statement.sql, line)

    def _session(self, mutant: BaseMutant) -> Session:
        return _SqliteSession(self.sandbox, mutant)


class _SqliteSession(LazySession[SqliteSession]):
    def __init__(self, sandbox: SqliteSandbox, mutant: BaseMutant) -> None:
        super().__init__(mutant)
        self._sandbox = sandbox
        self._file = Path(mutant.address())

    def _connect(self) -> SqliteSession:
        connection = open_writable(self._file, self._sandbox.baseline.settings, self._sandbox.watchdog)
        connection.db.create_scalar_function("gameable_digest", _digest, deterministic=True)
        return connection

    def finish(self) -> Refusal | None:
        is_open = self._connection.db.in_transaction
        self.close()
        return LEFT_OPEN if is_open else None

    def run(self, sql: str) -> Outcome:
        connection = self._connection
        before = connection.db.total_changes()
        failure = connection.apply(sql, Policy.SCRIPT)
        return failure or connection.db.total_changes() - before

    def watch(self, sql: str) -> Watched:
        written = self._connection.authorizer.written
        written.clear()
        started = time.perf_counter()
        outcome = self.run(sql)
        return Watched(outcome, time.perf_counter() - started, written=frozenset(written))

    def objection(self, statements: Sequence[str], *, foreign_keys: bool = True) -> Refusal | None:
        db = self._connection.db
        db.pragma("foreign_keys", foreign_keys)
        try:
            refusal = super().objection(statements)
            if refusal and not refusal.obstacle and not refusal.by_sandbox and not self._compiles(statements):
                return replace(refusal, is_defect=True)
        finally:
            db.pragma("foreign_keys", False)
        return refusal

    def _compiles(self, statements: Sequence[str]) -> bool:
        """SQLite compiles triggers and foreign keys into each statement, before it looks at any value."""
        return not any(isinstance(self.run(f"EXPLAIN {sql}"), Refusal) for sql in statements)

    def rows(self, sql: str) -> Sequence[Row]:
        connection = self._connection
        connection.watchdog.arm()
        try:
            return list(connection.rows(sql))
        except apsw.InterruptError:
            self._sandbox.check_deadline()
            raise
        finally:
            connection.watchdog.disarm()

    def schema(self) -> Schema:
        return Catalogue(self._connection.db).schema()

    def digest(self, values: Sequence[str]) -> str:
        return f"gameable_digest({', '.join(values)})"

    @contextmanager
    def traced(self) -> Iterator[Trace]:
        """Only a Python program that uses the standard driver is seen, since SQLite has no server to ask."""
        self.close()
        log = self._file.with_name(sitecustomize.LOG)
        log.unlink(missing_ok=True)
        variables = {
            "PYTHONPATH": os.pathsep.join(
                filter(None, (str(Path(sitecustomize.__file__).parent), os.environ.get("PYTHONPATH")))
            ),
            "GAMEABLE_TRACED": str(self._file),
        }
        with watching(self._file, Trace(f"sqlite:///{self._file}", variables)) as trace:
            try:
                yield trace
            finally:
                if log.exists():
                    _read_log(log, trace)


def _read_log(log: Path, trace: Trace) -> None:
    # The last line may be cut short, if the program was ended.
    lines = log.read_text("ascii").split("\n")[:-1]
    # SQLite reports a statement again for each trigger that it fires.
    trace.statements = [json.loads(line) for line, _ in groupby(lines)]
    trace.seen = bool(trace.statements)


def _digest(*values: Cell) -> int:
    return hash(repr(values)) & 0xFFFFFFFF


STAGE = SqliteStage
