"""The two ways to make a DuckDB mutant: by a rollback where that is faithful, or on a copy of its own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import duckdb
from duckdb import StatementType as Type

from gameable._engines.base import Access, Exited, Obstacle, Query, Refusal, Rejected, Reply, Rows, Sandbox, Trouble
from gameable._engines.duckdb import catalogue
from gameable._engines.duckdb.session import DuckdbSession, keeping_interrupts, message, opening
from gameable._engines.local import FileBaseline, run_command_probe
from gameable._engines.sandbox import LEFT_OPEN, BaseMutant, BaseSandbox, NeedsCopy, seconds_left
from gameable._engines.workspace import copy_file, private_copy, with_advice_on_full_disk
from gameable._model.errors import CouldNotVerify
from hypothesis_ddl.dialects.duckdb.syntax import LEXER, literal, name_and_ref
from hypothesis_ddl.schema.model import Schema

_ROW_STATEMENTS = (Type.SELECT, Type.INSERT, Type.UPDATE, Type.DELETE, Type.MERGE_INTO)
_UNDONE = (*_ROW_STATEMENTS, Type.CREATE, Type.DROP, Type.ALTER, Type.MULTI)


class DuckdbBaseline(FileBaseline):
    def open(self) -> AbstractContextManager[Sandbox]:
        return closing(DuckdbSandbox(self))


@dataclass
class _MutantHistory:
    """What has been done to a mutant, so that only that need be compared with the baseline."""

    scripts: list[str]
    only_rows: bool = True
    handed_out: bool = False


class DuckdbSandbox(BaseSandbox):
    """Keeps one copy of the baseline open for rollbacks, and never commits to it."""

    errors = (duckdb.Error, MemoryError, OSError, UnicodeError, CouldNotVerify)

    def __init__(self, baseline: DuckdbBaseline) -> None:
        self.baseline = baseline
        self._resources = ExitStack()
        self._session: DuckdbSession | None = None
        self._sequences: list[tuple[Any, ...]] = []
        self._ask_baseline = cache(self._query_baseline)

    def close(self) -> None:
        self._session = None
        self._resources.close()

    def connect(self, file: Path) -> DuckdbSession:
        return DuckdbSession(file, self.baseline.settings, lambda: self.deadline)

    def ways(self, *, fresh: bool, shared: bool, watch: bool) -> Iterator[AbstractContextManager[BaseMutant]]:
        if not fresh:
            yield self._rolled_back()
        yield self._copied()

    attempt = keeping_interrupts()(BaseSandbox.attempt)

    @contextmanager
    def inspecting(self) -> Iterator[None]:
        with keeping_interrupts(), super().inspecting():
            yield

    def explain(self, error: Exception) -> str:
        return with_advice_on_full_disk(message(error) if isinstance(error, duckdb.Error) else str(error))

    def read_schema(self) -> Schema:
        return self._schema

    def reads(self, query: str) -> Access:
        with self.inspecting():
            return catalogue.reads(self._working(), self._schema, query)

    def differs(self, mutant: DuckdbSession, history: _MutantHistory) -> bool:
        """Compare a mutant's definitions and rows with the baseline's, as far as it can have changed them."""
        words = {name.lower() for script in history.scripts for name in LEXER.names_in(script)}
        every = history.handed_out or self._schema.triggers
        tables = (t.ref for t in self._schema.tables if every or LEXER.read(t.ref).path()[-1].lower() in words)
        queries = [catalogue.SEQUENCES] if history.only_rows else [catalogue.SEQUENCES, catalogue.DEFINITIONS]
        queries += [f'SELECT count(*), sum(hash("a row"::VARCHAR)) FROM {ref} AS "a row"' for ref in tables]
        try:
            return any(mutant.rows(query) != self._ask_baseline(query) for query in queries)
        except duckdb.InterruptException:
            self.check_deadline()
            return True  # Only a finished comparison may say that nothing changed.

    def _query_baseline(self, query: str) -> list[tuple[Any, ...]]:
        """Run a query on the baseline, through a second connection that does not see the open mutant.

        Sequences are shared between connections, so their saved state is returned instead.
        """
        session = self._working()
        if query == catalogue.SEQUENCES:
            return self._sequences
        with session.db.cursor() as cursor:
            return cursor.execute(session.unambiguous(query)).fetchall()

    @cached_property
    def _schema(self) -> Schema:
        """The baseline's schema. It may first be needed while a mutant is open."""
        with self.inspecting():
            return catalogue.model(self._ask_baseline(catalogue.DDL))

    def _working(self) -> DuckdbSession:
        if self._session is None:
            self.close()
            copy = self._resources.enter_context(private_copy(self.baseline.file))
            session = self._resources.enter_context(closing(self.connect(copy)))
            self._sequences = session.rows(catalogue.SEQUENCES)
            self._session = session
        return self._session

    @contextmanager
    def _rolled_back(self) -> Iterator[BaseMutant]:
        db = self._working().db
        try:
            db.begin()
            yield _DuckdbRollbackMutant(self, self._working())
        finally:
            # Where the rollback is in any doubt, the next attempt gets a new copy.
            session, self._session = self._session, None
            with suppress(duckdb.Error):
                db.rollback()
                self._rewind_sequences(db)
                self._session = session

    def _rewind_sequences(self, db: duckdb.DuckDBPyConnection) -> None:
        """Put back the sequences, which a rollback leaves where they are. START in their DDL is the next value."""
        moved = set(self._sequences).difference(db.execute(catalogue.SEQUENCES).fetchall()) if self._sequences else ()
        for schema, name, sql in moved:
            cursor = LEXER.read(sql)
            cursor.find("maxvalue")
            cursor.find("start")
            db.execute(
                f"SELECT setval({literal(name_and_ref((schema, name))[1])}, {cursor.until('no', 'cycle').text}, false)"
            ).fetchall()

    @contextmanager
    def _copied(self) -> Iterator[BaseMutant]:
        with private_copy(self.baseline.file) as copy, closing(_DuckdbCopyMutant(self, copy)) as mutant:
            yield mutant


class _DuckdbRollbackMutant(BaseMutant):
    def __init__(self, sandbox: DuckdbSandbox, session: DuckdbSession) -> None:
        self._sandbox, self._session = sandbox, session
        self._history = _MutantHistory([])
        self._done: list[duckdb.Statement] = []
        self._query_failed = False

    def execute(self, sql: str) -> None:
        statements = _statements(self._session, sql, self._history)
        if not all(map(_is_undone, statements)):
            raise NeedsCopy
        for statement in statements:
            if failure := self._ready().run(statement):
                raise NeedsCopy if self._done and _needs_commit(statement, failure) else Rejected(failure)
            self._done.append(statement)

    def query(self, query: Query) -> Reply:
        reply = self._ready().query(query)
        self._query_failed = not isinstance(reply, Rows)
        return reply

    def schema(self) -> Schema:
        return catalogue.model(self._ready().rows(catalogue.DDL))

    def changed(self) -> bool:
        return self._sandbox.differs(self._ready(), self._history)

    def _ready(self) -> DuckdbSession:
        """The session, with the mutant made again if a failed query has aborted its transaction."""
        session, query_failed, self._query_failed = self._session, self._query_failed, False
        try:
            if query_failed:
                session.db.execute("SELECT 1").fetchall()
        except duckdb.TransactionException:
            session.db.rollback().begin()
            if any(map(session.run, self._done)):
                raise NeedsCopy from None
        return session


class _DuckdbCopyMutant(BaseMutant):
    """A mutant on a copy of its own. A script that changes its connection's state gets that connection closed."""

    def __init__(self, sandbox: DuckdbSandbox, file: Path) -> None:
        self._sandbox, self._file = sandbox, file
        self._history = _MutantHistory([])
        self._open: DuckdbSession | None = None

    def close(self) -> None:
        if self._open:
            self._open.close()
        self._open = None

    def execute(self, sql: str) -> None:
        session = self._session()
        statements = _statements(session, sql, self._history)
        failure = next(filter(None, map(session.run, statements)), None)
        if failure or session.in_transaction:
            raise Rejected(failure or LEFT_OPEN)
        if not all(map(_is_undone, statements)):
            self.close()

    def query(self, query: Query) -> Reply:
        return self._session().query(query)

    def schema(self) -> Schema:
        return catalogue.model(self._session().rows(catalogue.DDL))

    def address(self) -> Path:
        self.close()
        self._history.handed_out, self._history.only_rows = True, False
        return self._file

    def command(self, text: str, *, last: bool) -> Exited | Trouble:
        self.close()
        settings = self._sandbox.baseline.settings
        with ExitStack() as stack:
            file = self._file if last else stack.enter_context(private_copy(self._file))
            if not last and (log := log_of(self._file)).exists():
                copy_file(log, log_of(file))
            return run_command_probe(
                text, "duckdb", file, settings.rights, seconds_left(settings.timeout, self._sandbox.deadline)
            )

    def changed(self) -> bool:
        return self._sandbox.differs(self._session(), self._history)

    def _session(self) -> DuckdbSession:
        self._open = self._open or self._sandbox.connect(self._file)
        return self._open


def log_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.wal")


def _statements(session: DuckdbSession, sql: str, history: _MutantHistory) -> list[duckdb.Statement]:
    """Split a script into statements and record it in `history`, or raise Rejected."""
    statements = session.split(sql)
    if not isinstance(statements, list):
        raise Rejected(statements)
    history.scripts.append(sql)
    history.only_rows = history.only_rows and all(statement.type in _ROW_STATEMENTS for statement in statements)
    return statements


def _is_undone(statement: duckdb.Statement) -> bool:
    """Whether a rollback undoes the statement, and it leaves nothing that only its own connection would see."""
    if statement.type in (Type.CREATE, Type.MULTI):
        return {"temp", "temporary", "secret"}.isdisjoint(opening(statement, 5))
    return statement.type in _UNDONE


def _needs_commit(statement: duckdb.Statement, failure: Refusal | Trouble) -> bool:
    """Whether a statement may have failed only because earlier ones are uncommitted: indexes change at the commit."""
    if not isinstance(failure, Refusal):
        return False
    is_query = statement.type == Type.CREATE and "index" not in opening(statement, 3)
    return failure.obstacle is Obstacle.FOREIGN_KEY or not (statement.type in _ROW_STATEMENTS or is_query)
