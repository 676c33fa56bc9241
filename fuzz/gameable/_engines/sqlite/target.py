"""A SQLite file as a target: reading the real one, and building the template and its baselines."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import apsw

from gameable._engines.base import Database, Query, Question, Reply, Trouble, timed
from gameable._engines.confinement import Rights, run_protecting
from gameable._engines.local import FileSettings, FileTarget, unreadable_build, variables_for
from gameable._engines.sandbox import LEFT_OPEN, script_failure
from gameable._engines.sqlite.authorizer import Policy
from gameable._engines.sqlite.connection import open_plain
from gameable._engines.sqlite.original import begin_reading, is_wal, read_original, set_wal, snapshot
from gameable._engines.sqlite.sandbox import SqliteBaseline
from gameable._engines.sqlite.session import SqliteSession, open_writable
from gameable._model.errors import CouldNotVerify
from gameable._model.suites import Script
from hypothesis_ddl.dialects.sqlite.scripts import Statement, split, words
from hypothesis_ddl.dialects.sqlite.syntax import quote

_INTERNAL_TABLE = re.compile(r"CREATE TABLE (IF NOT EXISTS )?[\"']?sqlite_(sequence|stat\d)\b", re.IGNORECASE)
"""`.schema` prints these, though only SQLite may create them."""
_MAPPED_BYTES = 2**26
"""Mapped pages are walked several times as fast as read ones, and count as the process's memory."""


class SqliteTarget(FileTarget):
    dialect = "sqlite"
    shares_baselines = True

    @staticmethod
    def is_empty(address: str) -> bool:
        # Closing a connection that may write also folds a leftover WAL into the file.
        try:
            with closing(apsw.Connection(address)) as db:
                return not db.execute("SELECT count(*) FROM sqlite_schema WHERE tbl_name <> 'alembic_version'").get
        except apsw.Error as error:
            raise unreadable_build(str(error)) from None

    @contextmanager
    def _read(self, original: Path) -> Iterator[Database]:
        is_wal(original)  # CouldNotVerify unless it is a database.
        yield LiveSqlite(original, Rights.of(self._config), self._config.timeout, self._settings)

    def _snapshot(self, original: Path, folder: Path) -> Path:
        file = folder / "template.db"
        snapshot(original, file, self._config.timeout)
        _check_pages(file, original)
        return file

    def _slice(self, original: Path, folder: Path) -> tuple[Path, dict[str, int]]:
        from gameable._engines.sqlite.slicing import copy_slice

        file = folder / "template.db"
        return file, copy_slice(original, file, self._config, self._settings())

    def _run_scripts(self, file: Path, scripts: Sequence[Script], what: str) -> None:
        try:
            file.touch()
            with closing(open_writable(file, self._settings())) as session:
                session.db.pragma("locking_mode", "exclusive")
                for script in scripts:
                    for each in split(script.sql):
                        if not _made_by_sqlite(session, each) and (failure := session.run(each, Policy.SCRIPT)):
                            line = script.sql.count("\n", 0, each.offset) + 1
                            raise script_failure(failure, what, script.location, line)
                if session.db.in_transaction:
                    raise script_failure(LEFT_OPEN, what, scripts[-1].location)
        except (apsw.Error, OSError, MemoryError) as error:
            raise CouldNotVerify(f"could not run the {what}: {error}") from error

    def _baseline(self, file: Path) -> SqliteBaseline:
        wal = is_wal(file)
        set_wal(file, False)
        return SqliteBaseline(file, self._settings(), wal)


@dataclass(frozen=True)
class LiveSqlite:
    path: Path
    rights: Rights
    timeout: float
    settings: Callable[[], FileSettings]

    def ask(self, questions: Sequence[Question]) -> Sequence[Reply]:
        queries = [question for question in questions if isinstance(question, Query)]
        answers = iter(self._answer(queries) if queries else ())
        return [
            next(answers) if isinstance(question, Query) else timed(self._run, question.text) for question in questions
        ]

    def _run(self, command: str) -> Reply:
        """Run a command probe. SQLite opens a file that it cannot write read-only, and then leaves its log alone."""
        environment = variables_for("sqlite", self.path)
        return run_protecting(command, [self.path.resolve()], self.rights, env=environment, timeout=self.timeout)

    def _answer(self, queries: Sequence[Query]) -> Sequence[Reply]:
        def read(file: Path, options: str) -> Sequence[Reply]:
            with closing(SqliteSession(file, self.settings(), options)) as session:
                begin_reading(session.db, self.timeout)
                session.report_journal_mode(is_wal(file))
                session.db.execute("COMMIT")  # A writer waits for one probe at most, however many there are.
                return [timed(session.query, query) for query in queries]

        try:
            return read_original(self.path, read)
        except CouldNotVerify as error:
            return [Trouble(str(error))] * len(queries)


def _made_by_sqlite(session: SqliteSession, statement: Statement) -> bool:
    """Whether a statement of `.schema` creates a table that SQLite or a virtual table makes by itself."""
    if statement.verb != "CREATE" or _INTERNAL_TABLE.match(statement.sql):
        return statement.verb == "CREATE"
    _, kind, name = [*words(statement.sql[:1000]), "", ""][:3]
    shadows = """
        SELECT 1 FROM sqlite_master AS shadow, sqlite_master AS owner
        WHERE lower(shadow.name) = ? AND owner.type = 'table' AND NOT owner.rootpage
          AND substr(shadow.name, 1, length(owner.name) + 1) = owner.name || '_'
    """
    return kind == "table" and "_" in name and bool(session.db.execute(shadows, [name]).fetchall())


def _check_pages(copy: Path, original: Path) -> None:
    """Raise CouldNotVerify if a table of the snapshot is damaged. It costs a fraction of PRAGMA quick_check."""
    try:
        with closing(open_plain(copy, "mode=ro&immutable=1")) as db:
            db.pragma("cache_size", 20)
            db.pragma("mmap_size", _MAPPED_BYTES)
            for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage").fetchall():
                db.execute(f"SELECT count(*) FROM {quote(str(table))} NOT INDEXED").fetchall()
    except apsw.SQLError:
        pass  # It needs an extension's collation; damage then shows when a probe meets it.
    except (apsw.Error, UnicodeError) as error:
        raise CouldNotVerify(f"could not read {original}: {error}") from error
