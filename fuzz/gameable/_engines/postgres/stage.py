"""Rehearsing on PostgreSQL: the locks that each statement takes, and a quick way to try many rows."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.pq import TransactionStatus

from gameable._engines.base import Refusal, Row
from gameable._engines.facts import Fact
from gameable._engines.postgres import catalogue
from gameable._engines.postgres.address import Address, Connection
from gameable._engines.postgres.advice import safer_way
from gameable._engines.postgres.facts import read_facts, relations
from gameable._engines.postgres.failures import classify_on_copy, is_defect, lacks_a_setting, message
from gameable._engines.postgres.guard import vet_change
from gameable._engines.postgres.sandbox import PostgresSandbox
from gameable._engines.postgres.state import Sequences
from gameable._engines.postgres.statements import execute
from gameable._engines.postgres.tap import tap
from gameable._engines.sandbox import LEFT_OPEN, BaseMutant, forbidden
from gameable._engines.stage import LazySession, Outcome, Piece, Session, Stage, Trace, Watched, refused
from gameable._model.errors import CouldNotVerify
from hypothesis_ddl.dialects.postgres.psql import without_psql
from hypothesis_ddl.dialects.postgres.scripts import ScriptStep, read_script
from hypothesis_ddl.dialects.postgres.syntax import literal
from hypothesis_ddl.sql import Cursor, splice

if TYPE_CHECKING:
    from hypothesis_ddl.schema.model import Schema

_MODES = (
    *("ACCESS SHARE", "ROW SHARE", "ROW EXCLUSIVE", "SHARE UPDATE EXCLUSIVE"),
    *("SHARE", "SHARE ROW EXCLUSIVE", "EXCLUSIVE", "ACCESS EXCLUSIVE"),
)
"""The locks on a table, from the weakest to the strongest."""
_LOCKS = "SELECT relation, mode FROM pg_locks WHERE pid = pg_backend_pid() AND relation = ANY(%s::oid[])"
_WORK = """
    SELECT oid, pg_relation_filenode(oid), pg_stat_get_xact_numscans(oid), pg_stat_get_xact_tuples_inserted(oid)
        + pg_stat_get_xact_tuples_updated(oid) + pg_stat_get_xact_tuples_deleted(oid)
    FROM unnest(%s::oid[]) oid
"""
_DEFERRED = """
    SELECT string_agg(DISTINCT format('%s.%I', connamespace::regnamespace, conname), ', ')
    FROM pg_constraint WHERE condeferred
"""
_OUTSIDE_A_TRANSACTION = ("25001", "2D000")
_NO_PRIVILEGE = "42501"
_BEGINS = ("begin", "start transaction")
_COMMITS = ("commit", "end")


class PostgresStage(Stage):
    batches_are_atomic = True

    def __init__(self, sandbox: PostgresSandbox) -> None:
        super().__init__(sandbox)
        self._resources = ExitStack()
        self._kept: _UndoneSession | None = None

    def close(self) -> None:
        self._kept = None
        self._resources.close()

    def split(self, script: str) -> Iterator[Piece]:
        for step in without_psql(read_script(script)):
            sql = step.statement.text
            if step.data is not None:
                sql += f";\n{''.join(step.data)}\\.\n"
            yield Piece(sql, step.line)

    def _session(self, mutant: BaseMutant) -> Session:
        return _PostgresSession(self.sandbox, mutant)

    @contextmanager
    def undone(self) -> Iterator[Session]:
        """One transaction, on a copy that is kept for the next time."""
        sandbox: PostgresSandbox = self.sandbox
        sandbox.check_deadline()
        try:
            if self._kept is None:
                *_, copying = sandbox.ways(fresh=True, shared=True, watch=False)
                self._kept = _UndoneSession(sandbox, self._resources.enter_context(copying))
                self._resources.callback(self._kept.close)
            with self._kept.transaction():
                yield self._kept
        except psycopg.Error as error:
            sandbox.check_deadline()
            raise CouldNotVerify(message(error)) from error

    @contextmanager
    def row_security(self, session: Session) -> Iterator[None]:
        scratch = self.sandbox.baseline.scratch

        def let_owner(right: str) -> None:
            if scratch.owner:
                with scratch.administer("apply row security") as admin:
                    admin.execute(f"ALTER ROLE {scratch.owner} {right}".encode())

        let_owner("NOBYPASSRLS")
        try:
            session.run("SET row_security = on")
            yield
        finally:
            let_owner("BYPASSRLS")

    def safer_way(self, sql: str) -> str:
        return safer_way(sql)

    def owner_bypasses(self, table: str) -> str | None:
        return (
            "SELECT 1 FROM pg_class JOIN pg_roles r ON r.oid = relowner"
            f" WHERE pg_class.oid = to_regclass({literal(table)}) AND (rolsuper OR rolbypassrls)"
        )


class _PostgresSession(LazySession[Connection]):
    def __init__(self, sandbox: PostgresSandbox, mutant: BaseMutant) -> None:
        super().__init__(mutant)
        self._sandbox = sandbox
        self._url = str(mutant.address())
        self._address = Address.parse(self._url, "the copy's address")
        self._watched: dict[int, str] | None = None
        """The tables that were there before the first watched statement, by oid."""
        self._state = ""
        """The SQLSTATE of the last failure."""

    def _connect(self) -> Connection:
        connection = self._sandbox.baseline.scratch.connect(self._address.get("dbname"))
        connection.execute(self._sandbox.limits().timeouts_sql().encode())
        return connection

    @property
    def _is_idle(self) -> bool:
        return self._connection.info.transaction_status is TransactionStatus.IDLE

    def finish(self) -> Refusal | None:
        is_idle = self._is_idle
        self.close()
        return None if is_idle else LEFT_OPEN

    def run(self, sql: str) -> Outcome:
        # The rows of a COPY can be read only while its step is the current one.
        for step in read_script(sql):
            return vet_change(step.statement) or self._run(step)
        return 0

    def _run(self, step: ScriptStep) -> Outcome:
        limits = self._sandbox.limits()
        try:
            if self._connection.info.transaction_status is not TransactionStatus.INERROR:
                self._connection.execute(limits.timeouts_sql().encode())
            if step.statement.at("select"):
                # The rows that a query returns would pass for rows written.
                execute(self._connection, step, limits)
                return 0
            return execute(self._connection, step, limits)
        except psycopg.Error as error:
            self._sandbox.check_deadline()
            self._state = error.sqlstate or ""
            if self._state == _NO_PRIVILEGE and error.diag.source_function != "ExecWithCheckOptions":
                return forbidden(f"{message(error)}: a rehearsal has only the rights of the tables' owner")
            return classify_on_copy(error)

    def watch(self, sql: str) -> Watched:
        """Locks end with their transaction, so a statement that stands alone is given one, and looked at inside it."""
        statement = next(read_script(sql)).statement
        if statement.at(*_BEGINS, *_COMMITS, "rollback", "abort", "set", "savepoint", "release"):
            return super().watch(sql)
        if not self._is_idle:
            return self._watch_inside(sql, statement)
        self._connection.execute("BEGIN")
        watched = self._watch_inside(sql, statement)
        if isinstance(watched.outcome, int):
            committed = self.run("COMMIT")
            return watched if isinstance(committed, int) else Watched(committed)
        self._connection.execute("ROLLBACK")
        return self._watch_outside(sql) if self._state in _OUTSIDE_A_TRANSACTION else watched

    def _watch_inside(self, sql: str, statement: Cursor) -> Watched:
        self._state = ""
        # On a small copy the planner reads every row even where an index would find the few that are wanted.
        finds_rows = statement.at("update", "delete") and statement.has("where") and not _reads_others(statement)
        if finds_rows:
            self._connection.execute("SET LOCAL enable_seqscan = off")
        before = self._work()
        started = time.perf_counter()
        outcome = self.run(sql)
        seconds = time.perf_counter() - started
        if not isinstance(outcome, int):
            return Watched(outcome)
        if finds_rows:
            self._connection.execute("SET LOCAL enable_seqscan = DEFAULT")
        after = self._work()
        rewritten, scanned, written = (
            frozenset(name for name in before if after[name][0] and before[name][at] != after[name][at])
            for at in range(3)
        )
        if statement.at("truncate"):
            return Watched(outcome, seconds, self._locks(), written=rewritten)
        return Watched(outcome, seconds, self._locks(), scanned, rewritten, written | rewritten)

    def _watch_outside(self, sql: str) -> Watched:
        """Watch a statement that commits by itself. Only a new file shows that it kept everyone else out."""
        before = self._work()
        watched = super().watch(sql)
        if not isinstance(watched.outcome, int):
            return watched
        after = self._work()
        rewritten = frozenset(name for name in before if after[name][0] not in (None, before[name][0]))
        return replace(watched, locks=dict.fromkeys(rewritten, _MODES[-1]), rewritten=rewritten)

    def _tables(self) -> dict[int, str]:
        if self._watched is None:
            self._watched = {oid: name for oid, (name, kind) in relations(self._connection).items() if kind in "rpm"}
        return self._watched

    def _work(self) -> dict[str, tuple[Any, ...]]:
        """For each table: its file, how often it has been read whole, and how many rows have been written."""
        tables = self._tables()
        rows: list[Any] = self._connection.execute(_WORK, [list(tables)]).fetchall()
        return {tables[oid]: tuple(figures) for oid, *figures in rows}

    def _locks(self) -> dict[str, str]:
        tables, locks = self._tables(), dict[str, str]()
        rows: list[Any] = self._connection.execute(_LOCKS, [list(tables)]).fetchall()
        for oid, spelled in rows:
            mode = " ".join(re.findall("[A-Z][a-z]+", spelled)[:-1]).upper()
            if mode in _MODES:
                locks[tables[oid]] = max(mode, locks.get(tables[oid], mode), key=_MODES.index)
        return locks

    def add(self, statements: Sequence[str]) -> Refusal | None:
        return self._write(["BEGIN", *statements, "COMMIT"], "ROLLBACK")

    def objection(self, statements: Sequence[str], *, foreign_keys: bool = True) -> Refusal | None:
        return self._write(["BEGIN", *statements, "SET CONSTRAINTS ALL IMMEDIATE", "ROLLBACK"], "ROLLBACK")

    def _write(self, statements: Sequence[str], undo: str) -> Refusal | None:
        """Send our own statements in one message. They need no vetting, and there may be thousands."""
        script = ";\n".join([self._sandbox.limits().timeouts_sql(), *statements])
        try:
            self._connection.execute(script.encode(errors="replace"))
        except psycopg.Error as error:
            self._sandbox.check_deadline()
            failure = classify_on_copy(error)
            if not self._connection.broken:
                self._connection.execute(undo.encode())
            if error.sqlstate == _NO_PRIVILEGE or lacks_a_setting(error):
                return forbidden(message(error))
            return replace(refused(failure), is_defect=is_defect(error))
        return None

    def rows(self, sql: str) -> Sequence[Row]:
        rows: list[Any] = self._connection.execute(sql.encode()).fetchall()
        return rows

    def schema(self) -> Schema:
        return catalogue.schema(self._connection)

    def facts(self) -> list[Fact]:
        return read_facts(self._connection)

    def digest(self, values: Sequence[str]) -> str:
        return f'(hashtextextended(ROW({", ".join(values)})::text COLLATE "C", 0) & 4294967295)'

    def traced(self) -> AbstractContextManager[Trace]:
        self.close()
        return tap(self._url)


class _UndoneSession(_PostgresSession):
    """Runs everything in one transaction. A commit only checks the deferred constraints, as a real one would."""

    def __init__(self, sandbox: PostgresSandbox, mutant: BaseMutant) -> None:
        super().__init__(sandbox, mutant)
        self._sequences = Sequences.read(self._connection)
        self._in_block = False

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._connection.execute("BEGIN")
        self._in_block = False
        try:
            yield
        finally:
            with suppress(psycopg.Error):
                self._connection.execute("ROLLBACK")
                self._sequences.restore(self._connection)

    def finish(self) -> Refusal | None:
        self._connection.execute("RESET search_path")
        return LEFT_OPEN if self._in_block else None

    def add(self, statements: Sequence[str]) -> Refusal | None:
        refusal = self._write(["SAVEPOINT gameable_rows", *statements], "ROLLBACK TO gameable_rows")
        checked = refusal or self._check_deferred()
        return None if isinstance(checked, int) else refused(checked)

    def _run(self, step: ScriptStep) -> Outcome:
        statement = step.statement
        if statement.at(*_BEGINS):
            self._in_block = True
            self._connection.execute("SAVEPOINT gameable_block")
            return 0
        if statement.at("rollback", "abort") and not statement.has("to"):
            if self._in_block:
                self._connection.execute("ROLLBACK TO gameable_block; RELEASE gameable_block")
            self._in_block = False
            return 0
        if statement.at(*_COMMITS):
            outcome = self._check_deferred()
            self._in_block = not isinstance(outcome, int)
            return outcome
        if statement.at("vacuum", "reindex", "set transaction"):
            return 0
        outcome = self._guarded(_without_concurrently(step))
        if isinstance(outcome, int) and not self._in_block:
            checked = self._check_deferred()
            return outcome if isinstance(checked, int) else checked
        return outcome

    def _guarded(self, step: ScriptStep) -> Outcome:
        """Run a step so that its failure leaves the transaction usable."""
        self._connection.execute("SAVEPOINT gameable_statement")
        outcome = super()._run(step)
        if not isinstance(outcome, int) and not self._connection.broken:
            self._connection.execute("ROLLBACK TO gameable_statement")
        return outcome

    def _check_deferred(self) -> Outcome:
        ((names,),) = self._connection.execute(_DEFERRED).fetchall()
        if not names:
            return 0
        for mode in ("IMMEDIATE", "DEFERRED"):
            outcome = self._guarded(next(read_script(f"SET CONSTRAINTS {names} {mode}")))
            if not isinstance(outcome, int):
                return outcome
        return 0


def _reads_others(statement: Cursor) -> bool:
    """Whether an UPDATE or a DELETE reads more than its own table."""
    rest = statement.rest()
    rest.take("delete from")
    return bool(rest.has("select", "from", "using"))


def _without_concurrently(step: ScriptStep) -> ScriptStep:
    statement = step.statement
    words = [token.span for token in statement.tokens if token.key == "concurrently"]
    if not words:
        return step
    return next(read_script(splice(statement.source, [(span, "") for span in words])))


STAGE = PostgresStage
