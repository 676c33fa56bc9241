"""Trying mutations: in a transaction that is rolled back, or on a real copy where that would not be faithful."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import psycopg

from gameable._engines.base import Access, Exited, Query, Rejected, Reply, Trouble
from gameable._engines.postgres import catalogue, state
from gameable._engines.postgres.address import Connection
from gameable._engines.postgres.failures import message
from gameable._engines.postgres.guard import needs_copy, reads_storage
from gameable._engines.postgres.scratch import Scratch
from gameable._engines.postgres.session import SessionLimits
from gameable._engines.postgres.state import WorkingCopy
from gameable._engines.postgres.statements import ScriptFailure, apply, commit, run_probe, vet_script
from gameable._engines.sandbox import BaseMutant, BaseSandbox, NeedsCopy
from gameable._model.errors import CouldNotVerify
from hypothesis_ddl.dialects.postgres.scripts import ScriptStep, split

if TYPE_CHECKING:
    from hypothesis_ddl.schema.model import Schema

# Any INSERT moves a sequence, even one that adds no row. That is no change, unless the SQL is about the sequence.
_MOVES_SEQUENCE = re.compile(r"\b(setval|nextval|restart)\b", re.IGNORECASE)


@dataclass(frozen=True)
class PostgresBaseline:
    scratch: Scratch
    name: str
    limits: SessionLimits

    def copy(self, of: str | None = None) -> str:
        return self.scratch.create(f"TEMPLATE {of or self.name}")

    def address(self) -> str:
        """The URL of a new copy. The baseline itself takes no connections, so that it can serve as a template."""
        return self.scratch.url(self.copy())

    def open(self) -> AbstractContextManager[PostgresSandbox]:
        return closing(PostgresSandbox(self))


@dataclass(frozen=True)
class _Fingerprint:
    """A summary of a mutant's schema and rows, to compare with the baseline's once the mutant is rolled back."""

    structure: list[str] | None
    """None after SQL that only writes rows."""
    digests: dict[str, object]
    sequences: state.Sequences | None

    @classmethod
    def read(cls, connection: Connection, sql: str | None, *, written: bool) -> _Fingerprint:
        digests = state.digests(connection, state.tables(connection, written=written))
        sequences = state.Sequences.read(connection) if _MOVES_SEQUENCE.search(sql or "") else None
        only_rows = sql is not None and all(statement.at("insert", "update", "delete") for statement in split(sql))
        return cls(None if only_rows else state.structure(connection), digests, sequences)

    def differ_from(self, baseline: WorkingCopy) -> bool:
        return (
            (self.structure is not None and self.structure != baseline.structure)
            or self.sequences not in (None, baseline.sequences)
            or self.digests != baseline.digests(self.digests)
        )


class PostgresSandbox(BaseSandbox):
    errors = (psycopg.Error, CouldNotVerify)

    def __init__(self, baseline: PostgresBaseline) -> None:
        self.baseline = baseline
        self._copy: WorkingCopy | None = None

    def close(self) -> None:
        if self._copy:
            self._copy.connection.close()
            self.baseline.scratch.drop(self._copy.name)
            self._copy = None

    def ways(self, *, fresh: bool, shared: bool, watch: bool) -> Iterator[AbstractContextManager[BaseMutant]]:
        if not fresh:
            yield closing(_PostgresRollbackMutant(self))
        yield self._committed()

    def explain(self, error: Exception) -> str:
        return message(error) if isinstance(error, psycopg.Error) else str(error)

    def read_schema(self) -> Schema:
        with self.inspecting(), self.working().transaction() as connection:
            return catalogue.schema(connection)

    def reads(self, query: str) -> Access:
        with self.inspecting(), self.working().transaction() as connection:
            return catalogue.reads(connection, query)

    def limits(self) -> SessionLimits:
        return replace(self.baseline.limits, deadline=self.deadline)

    def working(self) -> WorkingCopy:
        """The copy on which mutants are rolled back. A new one is made where the old must be replaced."""
        if self._copy is None or self._copy.needs_replacing:
            self.close()
            name = self.baseline.copy()
            self._copy = WorkingCopy(name, self.baseline.scratch.connect(name))
        return self._copy

    @contextmanager
    def _committed(self) -> Iterator[BaseMutant]:
        with closing(_PostgresCopyMutant(self)) as mutant:
            yield mutant


class _PostgresRollbackMutant(BaseMutant):
    def __init__(self, sandbox: PostgresSandbox) -> None:
        self._sandbox = sandbox
        self._resources = ExitStack()
        self._sql = ""
        self._dead_rows = 0

    @cached_property
    def _connection(self) -> Connection:
        copy = self._sandbox.working()
        self._resources.callback(lambda: copy.count_mutant(self._dead_rows) if self._sql else None)
        return self._resources.enter_context(copy.transaction())

    def close(self) -> None:
        self._resources.close()

    def execute(self, sql: str) -> None:
        steps = _vetted(sql)
        if any(needs_copy(step.statement) for step in steps):
            raise NeedsCopy
        if not steps:
            return
        self._sql += f"{sql}\n;"
        applied = apply(self._connection, steps, self._sandbox.limits(), "SET CONSTRAINTS ALL IMMEDIATE")
        if isinstance(applied, ScriptFailure):
            raise NeedsCopy if applied.needs_commits else Rejected(applied.reply)
        self._dead_rows += applied

    def query(self, query: Query) -> Reply:
        if reads_storage(query.sql):
            raise NeedsCopy
        return run_probe(self._connection, query, self._sandbox.limits())

    def schema(self) -> Schema:
        return catalogue.schema(self._connection)

    def changed(self) -> bool:
        contents = _Fingerprint.read(self._connection, self._sql, written=True)
        self.close()
        return contents.differ_from(self._sandbox.working())


class _PostgresCopyMutant(BaseMutant):
    """A mutant in a database of its own. Each script commits on a new connection, and another one reads."""

    def __init__(self, sandbox: PostgresSandbox) -> None:
        self._sandbox, self._scratch = sandbox, sandbox.baseline.scratch
        self._name = sandbox.baseline.copy()
        self._sql: str | None = ""
        """What has been run; None once another program may have run more."""
        self._open_reader: Connection | None = None

    def close(self) -> None:
        self._disconnect()
        self._scratch.drop(self._name)

    def execute(self, sql: str) -> None:
        steps = _vetted(sql)
        self._disconnect()
        self._sql = None if self._sql is None else f"{self._sql}{sql}\n;"
        with closing(self._scratch.connect(self._name)) as connection:
            if failed := commit(connection, steps, self._sandbox.limits(), state.Sequences.read(connection)):
                raise Rejected(failed.reply)

    def query(self, query: Query) -> Reply:
        return run_probe(self._reader(), query, self._sandbox.limits())

    def schema(self) -> Schema:
        return catalogue.schema(self._reader())

    def address(self) -> str:
        self._disconnect()
        self._sql = None
        return self._scratch.url(self._name)

    def command(self, text: str, *, last: bool) -> Exited | Trouble:
        self._disconnect()
        name = self._name if last else self._sandbox.baseline.copy(self._name)
        try:
            return self._sandbox.limits().run_on_copy(text, self._scratch.url(name))
        finally:
            if not last:
                self._scratch.drop(name)

    def changed(self) -> bool:
        return _Fingerprint.read(self._reader(), self._sql, written=False).differ_from(self._sandbox.working())

    def _reader(self) -> Connection:
        if self._open_reader is None:
            self._open_reader = self._scratch.connect(self._name)
            self._open_reader.execute("BEGIN")
        return self._open_reader

    def _disconnect(self) -> None:
        if self._open_reader:
            self._open_reader.close()
        self._open_reader = None


def _vetted(sql: str) -> Sequence[ScriptStep]:
    steps = vet_script(sql)
    if isinstance(steps, ScriptFailure):
        raise Rejected(steps.reply)
    return steps
