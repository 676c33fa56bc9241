"""Trying mutations on a baseline: by rollback where that is faithful, else in a private log, else on a real copy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import apsw

from gameable._engines.base import Access, Command, Mutant, Query, Question, Refusal, Reply, Sandbox, Trouble
from gameable._engines.local import run_command
from gameable._engines.sqlite import access
from gameable._engines.sqlite.changes import Comparison, Touched
from gameable._engines.sqlite.connection import Settings
from gameable._engines.sqlite.copies import open_logged, open_writable, private_copy, private_log
from gameable._engines.sqlite.failures import classify
from gameable._engines.sqlite.original import is_wal, set_wal
from gameable._engines.sqlite.rules import Role, Unfaithful
from gameable._engines.sqlite.session import LEFT_OPEN, Outgrown, Session
from gameable._engines.sqlite.trials import Bench
from gameable._engines.sqlite.watchdog import Watchdog
from gameable._model.errors import CouldNotVerify

if TYPE_CHECKING:
    from hypothesis_ddl.schema.model import Schema

_MISHAPS = (apsw.Error, MemoryError, OSError, UnicodeError, CouldNotVerify)
"""What our own statements and copies may run into. Other people's SQL reports its failures as values."""
_HEADER = "SELECT * FROM pragma_user_version, pragma_application_id, pragma_page_size, pragma_auto_vacuum"


@dataclass(frozen=True)
class SqliteBaseline:
    file: Path
    """Never written again, and never in WAL mode, so that any number of processes can share it without locks."""
    wal: bool
    """The database that it stands for is in WAL mode."""
    settings: Settings

    @contextmanager
    def open(self) -> Iterator[Sandbox]:
        with ExitStack() as resources:
            yield SqliteSandbox(self, resources)

    def address(self) -> Path:
        return self.file


class SqliteSandbox:
    def __init__(self, baseline: SqliteBaseline, resources: ExitStack) -> None:
        self._baseline = baseline
        self._resources = resources
        self._watchdog = Watchdog(baseline.settings.timeout)
        self._bench = Bench(baseline.file, baseline.wal, baseline.settings, self._watchdog)
        resources.callback(self._bench.close)

    @property
    def deadline(self) -> float | None:
        return self._watchdog.deadline

    @deadline.setter
    def deadline(self, deadline: float | None) -> None:
        self._watchdog.deadline = deadline

    def ask(self, questions: Sequence[Question]) -> Sequence[Reply]:
        outcome = self.attempt("", questions)
        return outcome.replies if isinstance(outcome, Mutant) else [outcome] * len(questions)

    def attempt(
        self, sql: str, questions: Sequence[Question], *, fresh: bool = False, watch: bool = False
    ) -> Mutant | Refusal | Trouble:
        self._watchdog.allowance()
        queries = [question for question in questions if isinstance(question, Query)]
        try:
            while not fresh and len(queries) == len(questions):
                try:
                    return self._rolled_back(sql, queries, watch)
                except Outgrown:
                    self._bench.spill()
                except Unfaithful:
                    break
            if len(queries) == len(questions):
                with suppress(Unfaithful), private_log(self._baseline.file) as link:
                    return self._committed(link, Role.LOGGED, sql, queries, watch)
            return self._copied(sql, questions, watch)
        except _MISHAPS as error:
            self._watchdog.allowance()
            return Trouble(classify(error).reason)

    def schema(self) -> Schema:
        with self._describing():
            return self._comparison.catalogue.schema()

    def reads(self, query: str) -> Access:
        with self._describing():
            return access.reads(self._bench.begin(), self._comparison.catalogue, query)

    def writes(self, sql: str) -> Access:
        with self._describing():
            return access.writes(self._bench.begin(), self._comparison.catalogue, sql)

    @contextmanager
    def _describing(self) -> Iterator[None]:
        self._watchdog.allowance()
        try:
            yield
        except (apsw.Error, OSError, UnicodeError) as error:
            raise CouldNotVerify(f"could not read the baseline's schema: {error}") from error
        finally:
            self._bench.restore()

    def _rolled_back(self, sql: str, queries: Sequence[Query], watch: bool) -> Mutant | Refusal | Trouble:
        try:
            session = self._bench.begin()
            with closing(Touched(session.db, sql, watch)) as touched:
                if failure := self._bench.apply(sql):
                    return failure
            replies: list[Reply] = []
            for query in queries:
                replies.append(session.query(query))
                if not session.db.in_transaction:
                    # SQLite gave up the transaction over this query, so the next would read the baseline.
                    raise Unfaithful
            return Mutant(replies, not watch or self._differs(session, touched, session.rules.written))
        finally:
            self._bench.restore()

    def _committed(
        self, file: Path, role: Role, sql: str, queries: Sequence[Query], watch: bool
    ) -> Mutant | Refusal | Trouble:
        """One connection commits, and a new one reads."""
        baseline, connect = self._baseline, open_logged if role is Role.LOGGED else open_writable
        with closing(connect(file, baseline.settings, self._watchdog)) as writer:
            with closing(Touched(writer.db, sql, watch)) as touched:
                if failure := writer.apply(sql, role):
                    return failure
            if writer.db.in_transaction:
                return LEFT_OPEN
        wal = baseline.wal if role is Role.LOGGED else is_wal(file)
        with closing(self._reader(file, role)) as reader:
            reader.report_journal_mode(wal)
            replies = [reader.query(query) for query in queries]
            written = writer.rules.written
            return Mutant(replies, not watch or wal != baseline.wal or self._differs(reader, touched, written, _HEADER))

    def _reader(self, file: Path, role: Role) -> Session:
        if role is Role.LOGGED:
            return open_logged(file, self._baseline.settings, self._watchdog)
        return Session(file, self._baseline.settings, "mode=rw", self._watchdog)

    def _copied(self, sql: str, questions: Sequence[Question], watch: bool) -> Mutant | Refusal | Trouble:
        baseline = self._baseline
        queries = {i: query for i, query in enumerate(questions) if isinstance(query, Query)}
        commands = [(i, command) for i, command in enumerate(questions) if isinstance(command, Command)]
        with private_copy(baseline.file) as copy:
            set_wal(copy, baseline.wal)
            mutant = self._committed(copy, Role.SCRIPT, sql, list(queries.values()), watch)
            if not isinstance(mutant, Mutant):
                return mutant
            replies = dict(zip(queries, mutant.replies, strict=True))
            for i, command in commands:
                # A command may write, so only the last one gets the mutant's own file.
                with ExitStack() as stack:
                    file = copy if i == commands[-1][0] else stack.enter_context(private_copy(copy))
                    replies[i] = run_command(
                        command.text, "sqlite", file, baseline.settings.root, self._watchdog.allowance()
                    )
                if isinstance(replies[i], Trouble):
                    self._watchdog.allowance()
        return Mutant([replies[i] for i in range(len(questions))], mutant.changed)

    def _differs(self, mutant: Session, touched: Touched, written: set[str], *also: str) -> bool:
        comparison = self._comparison
        try:
            self._watchdog.arm()
            return comparison.differs(mutant, touched, set(written), also)
        except apsw.InterruptError:
            self._watchdog.allowance()
            return True  # Only a finished comparison may say that nothing changed.
        finally:
            self._watchdog.disarm()

    @cached_property
    def _comparison(self) -> Comparison:
        pristine = Session(self._baseline.file, self._baseline.settings, "mode=ro&immutable=1", self._watchdog)
        self._resources.callback(pristine.close)
        return Comparison(pristine)
