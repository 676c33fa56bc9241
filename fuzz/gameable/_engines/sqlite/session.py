"""A connection for the user's SQL: confined to its file, limited in time and memory, with failures classified."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Generator
from contextlib import closing
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import apsw

from gameable._engines.base import Cell, Query, Refusal, Row, Rows, Trouble
from gameable._engines.local import FileSettings
from gameable._engines.sandbox import NeedsCopy, forbidden
from gameable._engines.sqlite.authorizer import ONLY_READS, Authorizer, Policy
from gameable._engines.sqlite.connection import TableFunction, Watchdog, connect
from gameable._engines.sqlite.failures import FAILURES, classify, hidden_trouble, start_logging, stop_logging
from gameable._model.errors import nearest
from hypothesis_ddl.dialects.sqlite.scripts import Statement, split, words

CACHE_KIB = 32_000
_STEPS = 10_000
"""SQLite instructions between two looks at the time. Ctrl-C also comes through only then."""
_RESULT_BYTES = 150_000_000
_PROBE_VERBS = {"SELECT", "WITH", "VALUES", "PRAGMA", "EXPLAIN"}
_ROW_VERBS = {"INSERT", "UPDATE", "DELETE", "WITH"}
_JOURNAL_MODE = re.compile(r"pragma (main \. )?journal_mode")
_HAS_NUL = forbidden("the SQL holds a NUL character, at which SQLite would stop reading. Write it as char(0).")


class TooLargeForMemory(Exception):
    """A script's uncommitted changes need more memory than the watchdog allows."""


class SqliteSession:
    def __init__(
        self, path: Path, settings: FileSettings, options: str, watchdog: Watchdog | None = None, vfs: str = ""
    ) -> None:
        self.watchdog = watchdog or Watchdog(settings.timeout)
        self.authorizer = Authorizer()
        self.db = connect(path, settings, options, vfs)
        self.db.authorizer = self.authorizer
        self.db.set_progress_handler(self.watchdog, _STEPS)
        self._flags: dict[int, bool] = {}
        self._width = 0
        """The number of columns of the query that was last admitted."""

    def close(self) -> None:
        self.db.close(True)

    def report_journal_mode(self, wal: bool) -> None:
        """Let probes see the file's journal mode, whichever this connection uses."""
        mode = "wal" if wal else "delete"
        TableFunction("journal_mode", (), lambda: (mode,)).register(self.db, "pragma_journal_mode")

    def query(self, query: Query) -> Rows | Refusal | Trouble:
        statement = vet_probe(query.sql)
        if not isinstance(statement, Statement):
            return statement
        self.flag(apsw.SQLITE_DBCONFIG_DQS_DML, False)
        self.flag(apsw.SQLITE_DBCONFIG_REVERSE_SCANORDER, query.reverse)
        rows: list[Row] = []
        size = 0
        try:
            self._start(Policy.PROBE)
            # A PRAGMA may do its work while it is compiled, so it is never taken from the cache.
            with closing(self.rows(statement.sql, cache=statement.verb not in ("PRAGMA", "EXPLAIN"))) as found:
                for row in islice(found, query.limit):
                    size += sum(map(sys.getsizeof, row), sys.getsizeof(row))
                    if size > _RESULT_BYTES:
                        return Trouble(f"the query's result is larger than {_RESULT_BYTES // 10**6} MB")
                    rows.append(row)
        except FAILURES as error:
            return self._failure(error)
        finally:
            self._stop()
        return Rows(rows)

    def run(self, statement: Statement, mode: Policy) -> Refusal | Trouble | None:
        """Run one statement of a script. If it is to be undone, this may raise NeedsCopy or TooLargeForMemory."""
        if refusal := vet_statement(statement):
            return refusal
        if mode in (Policy.ROLLED_BACK, Policy.LOGGED) and statement.verb == "VACUUM":
            raise NeedsCopy
        self.flag(apsw.SQLITE_DBCONFIG_DQS_DML, self._may_quote_strings(statement, mode))
        self.flag(apsw.SQLITE_DBCONFIG_REVERSE_SCANORDER, False)
        cursor = self.db.cursor()
        try:
            self._start(mode, statement.verb)
            # Never from the cache, whose statements the authorizer does not see again.
            for _ in cursor.execute(statement.sql, can_cache=False):
                pass
        except FAILURES as error:
            return self._failure(error)
        finally:
            self._stop()
            cursor.close(True)
        return None

    def apply(self, script: str, mode: Policy) -> Refusal | Trouble | None:
        """Run a script up to its first failure."""
        for statement in split(script):
            if failure := self.run(statement, mode):
                return failure
        return None

    def rows(self, sql: str, bindings: Row = (), *, cache: bool = True) -> Generator[Row, None, None]:
        """The rows of a statement that only reads. Bytes of a text that are not UTF-8 come out as `\\xff`."""
        cursor = self.db.cursor()
        cursor.exec_trace = self._admit
        done = 0
        try:
            for row in cursor.execute(sql, bindings, can_cache=cache):
                yield row
                done += 1
        except UnicodeDecodeError:
            names = [f"c{i}" for i in range(self._width)]
            cells = ", ".join(f"typeof({c}) = 'text', iif(typeof({c}) = 'text', CAST({c} AS BLOB), {c})" for c in names)
            encoding = self.db.pragma("encoding")
            cursor.close(True)
            cursor = self.db.cursor()
            cursor.execute(
                f"WITH gameable_rows({', '.join(names)}) AS ({sql}\n) SELECT {cells} FROM gameable_rows", bindings
            )
            for row in islice(cursor, done, None):
                yield tuple(_decoded(row[i + 1], encoding) if row[i] else row[i + 1] for i in range(0, len(row), 2))
        finally:
            cursor.close(True)

    def flag(self, option: int, on: bool) -> None:
        if self._flags.get(option) is not on:
            self._flags.pop(option, None)
            self.db.config(option, on)
            self._flags[option] = on

    def reset_switches(self) -> None:
        while self.authorizer.switches:
            self.db.execute(f"PRAGMA {self.authorizer.switches.pop()} = OFF", can_cache=False)

    def _may_quote_strings(self, statement: Statement, mode: Policy) -> bool:
        """Whether the statement could meet a string in double quotes, which a script may use and a probe may not.

        Allowing those makes SQLite compile every probe again, so it is done only where it can matter.
        """
        has_new_schema = "sqlite_master" in self.authorizer.written or self.authorizer.made_temp
        if mode is not Policy.ROLLED_BACK or has_new_schema or statement.verb not in _ROW_VERBS:
            return True
        return '"' in statement.sql or self._has_quotes_in_schema

    @cached_property
    def _has_quotes_in_schema(self) -> bool:
        """Triggers and views are compiled with each statement. The rest was read when the schema was loaded."""
        quoting = """SELECT 1 FROM sqlite_master WHERE type IN ('trigger', 'view') AND instr(sql, '"')"""
        return bool(self.db.execute(quoting).fetchall())

    def _admit(self, cursor: apsw.Cursor, _sql: str, _bindings: Any) -> bool:
        """apsw's exec trace: let a statement run only if it is read-only."""
        self._width = len(cursor.get_description())
        if not cursor.is_readonly:
            self.authorizer.denied = ONLY_READS
        return cursor.is_readonly

    def _start(self, mode: Policy, verb: str = "") -> None:
        self.watchdog.arm()
        start_logging()
        self.authorizer.mode, self.authorizer.verb, self.authorizer.denied = mode, verb, None

    def _stop(self) -> None:
        self.watchdog.disarm()
        stop_logging()
        self.authorizer.mode = Policy.OWN

    def _failure(self, error: Exception) -> Refusal | Trouble:
        """Classify an error. The watchdog and the authorizer are asked first, since virtual tables reword theirs."""
        if self.watchdog.fired:
            self.watchdog.allowance()
            if not self.watchdog.expired():
                raise TooLargeForMemory from None
            return Trouble(f"the statement timed out after {self.watchdog.timeout:g} s")
        if isinstance(self.authorizer.denied, NeedsCopy):
            raise self.authorizer.denied from None
        if self.authorizer.denied:
            return forbidden(self.authorizer.denied)
        failure = classify(error, self.authorizer.written)
        return (hidden_trouble(failure) or failure) if isinstance(failure, Refusal) else failure


def open_writable(
    file: Path, settings: FileSettings, watchdog: Watchdog | None = None, *, logged: bool = False
) -> SqliteSession:
    """Open a throwaway file. It need not survive a crash, and a runaway script must not fill the disk.

    With `logged` it is a link to a shared file: commits stay in its own log, and no lock is taken.
    """
    session = SqliteSession(file, settings, "mode=rw", watchdog, "unix-none" if logged else "")
    db = session.db
    try:
        if logged:
            db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            db.wal_autocheckpoint(0)
            db.execute("PRAGMA locking_mode = EXCLUSIVE").fetchall()  # The log's index then stays in memory.
            if db.execute("PRAGMA journal_mode").fetchall() != [("wal",)]:
                raise NeedsCopy
        room = file.stat().st_size + shutil.disk_usage(file.parent).free // 2
        db.execute(
            f"PRAGMA synchronous = OFF; PRAGMA cache_size = -{CACHE_KIB};"
            f"PRAGMA max_page_count = {min(room // db.pragma('page_size') + 1, 2**31)}"
        ).fetchall()
    except BaseException:
        session.close()
        raise
    return session


def _decoded(text: Cell, encoding: str) -> str:
    assert isinstance(text, bytes)
    return text.decode(encoding, "backslashreplace")


def vet_statement(statement: Statement) -> Refusal | None:
    """Refuse a statement of a script that cannot be handed to SQLite as it is."""
    if statement.sql.startswith("."):
        return forbidden(f"{statement.sql.split()[0]} is a command of the sqlite3 program, not SQL")
    return _HAS_NUL if "\0" in statement.sql else None


@lru_cache(maxsize=256)
def vet_probe(sql: str) -> Statement | Refusal | Trouble:
    """The one statement of a probe, or why it cannot be run."""
    if "\0" in sql:
        return _HAS_NUL
    statements = list(split(sql))
    if len(statements) != 1:
        return forbidden(f"a probe is one statement, and this has {len(statements) or 'none'}")
    (statement,) = statements
    if statement.verb not in _PROBE_VERBS:
        return forbidden(f"{ONLY_READS}: it starts with SELECT, WITH, VALUES or PRAGMA, not {statement.sql.split()[0]}")
    if statement.verb == "PRAGMA" and _JOURNAL_MODE.fullmatch(" ".join(words(statement.sql))):
        return Statement("SELECT * FROM pragma_journal_mode", "SELECT", 0)
    return (statement.verb == "PRAGMA" and _unknown_pragma(words(statement.sql))) or statement


def _unknown_pragma(tokens: list[str]) -> Trouble | None:
    """Trouble for a PRAGMA that SQLite does not know. It would return no row, which `no-rows` takes for green."""
    name = "".join(tokens[3:4] if tokens[2:3] == ["."] else tokens[1:2])
    with closing(apsw.Connection(":memory:")) as db:
        known = [str(each) for (each,) in db.execute("PRAGMA pragma_list")]
    advice = f" Did you mean `{near}`?" if (near := nearest(name, known)) else ""
    return None if name in known or not name else Trouble(f"SQLite has no PRAGMA {name}.{advice}")
