"""The hot path: a connection on which scripts are tried and rolled back."""

from __future__ import annotations

import re
from contextlib import ExitStack
from pathlib import Path

import apsw

from gameable._engines.base import Refusal, Trouble
from gameable._engines.sqlite.connection import Settings
from gameable._engines.sqlite.copies import CACHE_KIB, open_writable, private_copy
from gameable._engines.sqlite.failures import OUT_OF_MEMORY
from gameable._engines.sqlite.rules import Role, Unfaithful
from gameable._engines.sqlite.session import Outgrown, Session
from gameable._engines.sqlite.watchdog import Watchdog

_PENDING_BYTES = 96_000_000
_IN_MEMORY = f"PRAGMA journal_mode = MEMORY; PRAGMA cache_spill = OFF; PRAGMA cache_size = -{CACHE_KIB}"
# A virtual table would not notice a direct edit of its shadow tables, and may hold a statement open until the commit.
_ONLY_IN_A_TRIAL = re.compile(r"may not be (modified|dropped|altered)|reserved for internal use|table is locked")


class Bench:
    """At first it works on the baseline's own file, which it never writes: changed pages stay in memory until they
    are rolled back. Only a change too large for that makes it take a copy, to which pages can spill.
    """

    def __init__(self, file: Path, wal: bool, settings: Settings, watchdog: Watchdog) -> None:
        self._file, self._wal, self._settings, self._watchdog = file, wal, settings, watchdog
        self._spills = False
        self._session: Session | None = None
        self._resources = ExitStack()

    @property
    def session(self) -> Session:
        if self._session is None:
            self._session = self._open()
        return self._session

    def close(self) -> None:
        self._session = None
        self._resources.close()

    def _open(self) -> Session:
        if self._spills:
            copy = self._resources.enter_context(private_copy(self._file))
            session = open_writable(copy, self._settings, self._watchdog)
        else:
            session = Session(self._file, self._settings, "mode=rw&nolock=1", self._watchdog)
        self._resources.callback(session.close)
        session.db.set_commit_hook(lambda: True)  # Turns any commit into a rollback.
        if not self._spills:
            session.db.execute(_IN_MEMORY).fetchall()
        session.db.pragma("locking_mode", "exclusive")
        session.flag(apsw.SQLITE_DBCONFIG_DEFENSIVE, True)
        session.report_journal_mode(self._wal)
        return session

    def spill(self) -> None:
        self.close()
        self._spills = True

    def begin(self) -> Session:
        session = self.session
        session.rules.written.clear()
        session.rules.made_temp = False
        session.db.set_last_insert_rowid(0)
        session.db.execute("BEGIN")
        return session

    def apply(self, script: str) -> Refusal | Trouble | None:
        """Leave the connection as a new one would find the file after a commit; or Unfaithful, or Outgrown."""
        session = self.session
        try:
            self._watchdog.ceiling = None if self._spills else apsw.memory_used() + _PENDING_BYTES
            failure = session.apply(script, Role.TRIAL)
        finally:
            self._watchdog.ceiling = None
        if failure:
            if _ONLY_IN_A_TRIAL.search(failure.reason):
                raise Unfaithful
            if failure == OUT_OF_MEMORY and not self._spills:
                raise Outgrown
            return failure
        if session.rules.made_temp and session.db.execute("SELECT 1 FROM temp.sqlite_master").fetchall():
            raise Unfaithful
        self._reset(session)
        session.db.execute("SAVEPOINT flush")  # Makes search tables write out the entries that they hold back.
        return None

    def restore(self) -> None:
        """Back to the baseline. Where that is in any doubt, the next use starts from a new connection."""
        session, self._session = self._session, None
        try:
            if session is not None:
                if session.db.in_transaction:
                    session.db.execute("ROLLBACK")
                self._reset(session)
                # FTS5 keeps the options that it stores in this table in memory too, past a rollback.
                if not any(table.endswith("_config") for table in session.rules.written):
                    self._session = session
        finally:
            if self._session is None:
                self.close()

    @staticmethod
    def _reset(session: Session) -> None:
        while session.rules.switches:
            session.db.execute(f"PRAGMA {session.rules.switches.pop()} = OFF", can_cache=False)
