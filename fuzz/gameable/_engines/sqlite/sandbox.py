"""The three ways to make a SQLite mutant: by a rollback where that is faithful, in a private log, or on a real copy."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import apsw

from gameable._engines.base import Access, Exited, Query, Rejected, Reply, Sandbox, Trouble
from gameable._engines.local import FileBaseline, run_command_probe
from gameable._engines.sandbox import LEFT_OPEN, BaseMutant, BaseSandbox, NeedsCopy
from gameable._engines.sqlite import catalogue
from gameable._engines.sqlite.authorizer import Policy
from gameable._engines.sqlite.catalogue import Catalogue
from gameable._engines.sqlite.changes import SqliteComparison, TouchedRows
from gameable._engines.sqlite.connection import Watchdog, widen_lookaside
from gameable._engines.sqlite.failures import OUT_OF_MEMORY, classify
from gameable._engines.sqlite.original import is_wal, set_wal
from gameable._engines.sqlite.session import CACHE_KIB, SqliteSession, TooLargeForMemory, open_writable
from gameable._engines.workspace import private_copy
from gameable._model.errors import CouldNotVerify

if TYPE_CHECKING:
    from hypothesis_ddl.schema.model import Schema

_PENDING_BYTES = 96_000_000
_IN_MEMORY = f"PRAGMA journal_mode = MEMORY; PRAGMA cache_spill = OFF; PRAGMA cache_size = -{CACHE_KIB}"
# A virtual table would not notice a direct edit of its shadow tables, and may hold a statement open until the commit.
_FAILS_UNCOMMITTED = re.compile(r"may not be (modified|dropped|altered)|reserved for internal use|table is locked")
_HEADER = "SELECT * FROM pragma_user_version, pragma_application_id, pragma_page_size, pragma_auto_vacuum"


@dataclass(frozen=True)
class SqliteBaseline(FileBaseline):
    """Its file is never in WAL mode, so that any number of processes can share it without locks."""

    wal: bool
    """Whether the database that it was copied from is in WAL mode."""

    def open(self) -> AbstractContextManager[Sandbox]:
        return closing(SqliteSandbox(self))

    def copy_to(self, file: Path) -> None:
        super().copy_to(file)
        set_wal(file, self.wal)


class SqliteSandbox(BaseSandbox):
    """Keeps one connection for rollbacks, at first on the baseline's own file.

    That file is never written, because changed pages stay in memory until they are rolled back. A change too large for
    that moves the connection to a copy, to which pages can spill.
    """

    errors = (apsw.Error, MemoryError, OSError, UnicodeError, CouldNotVerify)
    stops_clock = True

    def __init__(self, baseline: SqliteBaseline) -> None:
        widen_lookaside()
        self.baseline = baseline
        self.watchdog = Watchdog(baseline.settings.timeout, lambda: self.deadline)
        self.spills = False
        self._resources = ExitStack()
        self._connection = self._resources.enter_context(ExitStack())
        self._session: SqliteSession | None = None

    def close(self) -> None:
        self._resources.close()

    def ways(self, *, fresh: bool, shared: bool, watch: bool) -> Iterator[AbstractContextManager[BaseMutant]]:
        if not fresh:
            spilled = self.spills
            yield self._rolled_back(watch)
            if self.spills and not spilled:
                yield self._rolled_back(watch)
        if not shared:
            yield self._logged(watch)
        yield self._copied(watch)

    def explain(self, error: Exception) -> str:
        return classify(error).reason

    def read_schema(self) -> Schema:
        with self.inspecting():
            return self._comparison.catalogue.schema()

    def reads(self, query: str) -> Access:
        with self.inspecting(), self._transaction() as session:
            return catalogue.reads(session, self._comparison.catalogue, query)

    def differs(self, mutant: SqliteSession, touched: TouchedRows, written: set[str], *also: str) -> bool:
        comparison = self._comparison
        try:
            self.watchdog.arm()
            return comparison.differs(mutant, touched, set(written), also)
        except apsw.InterruptError:
            self.check_deadline()
            return True  # Only a finished comparison may say that nothing changed.
        finally:
            self.watchdog.disarm()

    @cached_property
    def _comparison(self) -> SqliteComparison:
        pristine = SqliteSession(self.baseline.file, self.baseline.settings, "mode=ro&immutable=1", self.watchdog)
        self._resources.callback(pristine.close)
        return SqliteComparison(pristine)

    @contextmanager
    def _rolled_back(self, watch: bool) -> Iterator[BaseMutant]:
        try:
            with self._transaction() as session:
                yield _SqliteRollbackMutant(self, session, TouchedRows(watch))
        except TooLargeForMemory:
            self._session, self.spills = None, True
            raise NeedsCopy from None

    @contextmanager
    def _logged(self, watch: bool) -> Iterator[BaseMutant]:
        """Make a mutant on a hard link to the baseline with a write-ahead log of its own, which costs no copy.

        SQLite commits to any log that it finds beside a file, and only a checkpoint would write the file itself.
        """
        # The two get no folder of their own, since removing one can take longer than the whole mutant.
        link = self.baseline.file.with_name(f"{os.urandom(8).hex()}.db")
        log = link.with_name(f"{link.name}-wal")
        try:
            os.link(self.baseline.file, link)
        except OSError:
            raise NeedsCopy from None
        try:
            log.write_bytes(b"\0")  # An empty one would be overlooked.
            with closing(_SqliteCopyMutant(self, link, Policy.LOGGED, TouchedRows(watch))) as mutant:
                yield mutant
        finally:
            link.unlink()
            log.unlink(missing_ok=True)

    @contextmanager
    def _copied(self, watch: bool) -> Iterator[BaseMutant]:
        with private_copy(self.baseline.file) as copy:
            set_wal(copy, self.baseline.wal)
            with closing(_SqliteCopyMutant(self, copy, Policy.SCRIPT, TouchedRows(watch))) as mutant:
                yield mutant

    @contextmanager
    def _transaction(self) -> Iterator[SqliteSession]:
        """A transaction that is rolled back at the end. If that may be incomplete, the connection is replaced."""
        session, self._session = self._session or self._connect(), None
        session.authorizer.written.clear()
        session.authorizer.made_temp = False
        session.db.set_last_insert_rowid(0)
        try:
            session.db.execute("BEGIN")
            yield session
        finally:
            if session.db.in_transaction:
                session.db.execute("ROLLBACK")
            session.reset_switches()
            # FTS5 keeps the options that it stores in this table in memory too, past a rollback.
            if not any(table.endswith("_config") for table in session.authorizer.written):
                self._session = session

    def _connect(self) -> SqliteSession:
        self._connection.close()
        file, settings = self.baseline.file, self.baseline.settings
        if self.spills:
            session = open_writable(self._connection.enter_context(private_copy(file)), settings, self.watchdog)
        else:
            session = SqliteSession(file, settings, "mode=rw&nolock=1", self.watchdog)
        self._connection.callback(session.close)
        session.db.set_commit_hook(lambda: True)  # Turns any commit into a rollback.
        if not self.spills:
            session.db.execute(_IN_MEMORY).fetchall()
        session.db.pragma("locking_mode", "exclusive")
        session.flag(apsw.SQLITE_DBCONFIG_DEFENSIVE, True)
        session.report_journal_mode(self.baseline.wal)
        return session


@dataclass
class _SqliteRollbackMutant(BaseMutant):
    sandbox: SqliteSandbox
    session: SqliteSession
    touched: TouchedRows

    def execute(self, sql: str) -> None:
        """Run a script, and leave the connection as a new one would find the file after a commit."""
        session, spills = self.session, self.sandbox.spills
        try:
            session.watchdog.ceiling = None if spills else apsw.memory_used() + _PENDING_BYTES
            with self.touched.recording(session.db, sql):
                failure = session.apply(sql, Policy.ROLLED_BACK)
        finally:
            session.watchdog.ceiling = None
        if failure == OUT_OF_MEMORY and not spills:
            raise TooLargeForMemory
        if failure:
            raise NeedsCopy if _FAILS_UNCOMMITTED.search(failure.reason) else Rejected(failure)
        if session.authorizer.made_temp and session.db.execute("SELECT 1 FROM temp.sqlite_master").fetchall():
            raise NeedsCopy
        session.reset_switches()
        session.db.execute("SAVEPOINT flush")  # Makes search tables write out the entries that they hold back.

    def query(self, query: Query) -> Reply:
        reply = self.session.query(query)
        if not self.session.db.in_transaction:
            raise NeedsCopy  # SQLite gave up the transaction over this query, so the next would read the baseline.
        return reply

    def schema(self) -> Schema:
        return Catalogue(self.session.db).schema()

    def changed(self) -> bool:
        return self.sandbox.differs(self.session, self.touched, self.session.authorizer.written)


class _SqliteCopyMutant(BaseMutant):
    """A mutant in a file of its own. Each script commits on a new connection, and another one reads."""

    def __init__(self, sandbox: SqliteSandbox, file: Path, mode: Policy, touched: TouchedRows) -> None:
        self._sandbox, self._file, self._mode, self._touched = sandbox, file, mode, touched
        self._settings = sandbox.baseline.settings
        self._written: set[str] = set()
        self._handed_out = False
        self._open_reader: SqliteSession | None = None
        self._wal = sandbox.baseline.wal

    def close(self) -> None:
        if self._open_reader:
            self._open_reader.close()
        self._open_reader = None

    def execute(self, sql: str) -> None:
        self.close()
        with closing(self._connect()) as writer:
            with self._touched.recording(writer.db, sql):
                failure = writer.apply(sql, self._mode)
            if failure or writer.db.in_transaction:
                raise Rejected(failure or LEFT_OPEN)
            self._written |= writer.authorizer.written

    def query(self, query: Query) -> Reply:
        return self._reader().query(query)

    def schema(self) -> Schema:
        return Catalogue(self._reader().db).schema()

    def address(self) -> Path:
        if self._mode is Policy.LOGGED:
            raise NeedsCopy
        self.close()
        self._handed_out = True
        return self._file

    def command(self, text: str, *, last: bool) -> Exited | Trouble:
        if self._mode is Policy.LOGGED:
            raise NeedsCopy
        self._reader()  # Closing it folds into the file any log that another program has left.
        self.close()
        with ExitStack() as stack:
            file = self._file if last else stack.enter_context(private_copy(self._file))
            return run_command_probe(text, "sqlite", file, self._settings.rights, self._sandbox.watchdog.allowance())

    def changed(self) -> bool:
        reader, sandbox = self._reader(), self._sandbox
        if self._handed_out:
            self._written |= {"sqlite_master", *Catalogue(reader.db).relations}
        return self._wal != sandbox.baseline.wal or sandbox.differs(reader, self._touched, self._written, _HEADER)

    def _reader(self) -> SqliteSession:
        if self._open_reader is None:
            self._wal = self._wal if self._mode is Policy.LOGGED else is_wal(self._file)
            self._open_reader = self._connect()
            self._open_reader.report_journal_mode(self._wal)
        return self._open_reader

    def _connect(self) -> SqliteSession:
        return open_writable(self._file, self._settings, self._sandbox.watchdog, logged=self._mode is Policy.LOGGED)
