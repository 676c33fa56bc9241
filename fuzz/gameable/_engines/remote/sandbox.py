"""Mutants of the private copy.

The copy is in WAL mode, and its main file is the baseline. An idle reader that began on an empty WAL keeps every
checkpoint out of that file. So a mutation really commits, any program that opens the copy sees the mutant, and
deleting the WAL restores the baseline: at a cost that follows the size of the change, not that of the database.
"""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from gameable._engines.base import (
    Access,
    Baseline,
    Exited,
    Query,
    Refusal,
    Rejected,
    Reply,
    Sandbox,
    Trouble,
    refuse_fuzzing,
)
from gameable._engines.remote.copy import Comparison, Copy
from gameable._engines.remote.database import HostDatabase
from gameable._engines.remote.host import Host, Job, word
from gameable._engines.remote.program import MARK, STAMP, Program, failure, holder, sql, trusted
from gameable._engines.remote.screen import screen_script
from gameable._engines.sandbox import BaseMutant, BaseSandbox
from gameable._engines.sqlite.failures import LEFT_OPEN
from gameable._model.errors import CouldNotVerify
from gameable._model.suites import Script
from hypothesis_ddl.dialects.sqlite.scripts import Statement

if TYPE_CHECKING:
    from hypothesis_ddl.schema.model import Schema

_SPOILED = "the copy is gone, or a program has written to its main file, so it is no longer the baseline"
_NOTHING_WRITTEN = "nothing-written"


class HostSandbox(BaseSandbox, BaseMutant):
    """The template, its only baseline (no seeds are run), that baseline's sandbox and the open mutant in one."""

    errors = (CouldNotVerify,)

    def __init__(self, host: Host, copy: Copy) -> None:
        self._host, self._copy = host, copy
        # A large sort spills beside the copy, where room was checked, and not into the host's /tmp.
        self._program = Program(host, copy.path, before=f"export SQLITE_TMPDIR={word(posixpath.dirname(copy.path))}")
        self._database = HostDatabase(self._program)
        self._comparison = Comparison(self._program, copy.seconds)
        self._written = ""
        """The scripts that have written to the open mutant."""

    @property
    def deadline(self) -> float | None:
        return self._host.deadline

    @deadline.setter
    def deadline(self, deadline: float | None) -> None:
        self._host.deadline = deadline

    def baseline(self, seeds: Sequence[Script]) -> Baseline:
        return self

    @contextmanager
    def open(self) -> Iterator[Sandbox]:
        try:
            yield self
        finally:
            self.deadline = None

    def ways(self, *, fresh: bool, shared: bool, watch: bool) -> Iterator[AbstractContextManager[BaseMutant]]:
        """There is one way, which is as good as `fresh`: it is committed, and read by new connections."""
        yield self._mutant()

    def execute(self, sql: str) -> None:
        statements = screen_script(sql)
        if isinstance(statements, Refusal):
            raise Rejected(statements)
        if statements and self._apply(statements):
            self._written += f"{sql}\n;"

    def query(self, query: Query) -> Reply:
        return self._database.query(query)

    def command(self, text: str, *, last: bool) -> Exited | Trouble:
        return self._host.command(text, self._copy.path)

    def changed(self) -> bool:
        return bool(self._written) and self._comparison.differs(self._written)

    def read_schema(self) -> Schema:
        refuse_fuzzing()

    def address(self) -> str:
        refuse_fuzzing()

    def reads(self, query: str) -> Access:
        refuse_fuzzing()

    def writes(self, sql: str) -> Access:
        refuse_fuzzing()

    @contextmanager
    def _mutant(self) -> Iterator[BaseMutant]:
        """Restore the baseline and pin it. This is done before each use, so it needs no earlier one to end well."""
        path = word(self._copy.path)
        run = (
            f'[ "$(stamp {path})" = {word(self._copy.stamp)} ] || {{ echo {word(_SPOILED)}; exit; }}; '
            f"rm -f {path}-wal {path}-shm || exit; "
            + holder(self._copy.path, "mode=ro", ("BEGIN", "SELECT count(*) FROM sqlite_master"))
        )
        self._written = ""
        with self._host.holding(Job(run, self._copy.seconds, STAMP, what="restoring the baseline", capped=False)):
            yield self

    def _apply(self, statements: Sequence[Statement]) -> bool:
        """Whether the statements wrote any page."""
        steps = [".mode off"]
        for statement in statements:
            # A plain VACUUM attaches a temporary database, which safe mode forbids. VACUUM INTO was screened out.
            steps += trusted(sql(statement.sql)) if statement.verb == "VACUUM" else (sql(statement.sql),)
            steps.append(MARK)
        after = f"[ $code != 0 ] || [ -s {word(self._copy.path)}-wal ] || echo {_NOTHING_WRITTEN}"
        answer = replace(self._program, capped=False).write([*steps, sql("BEGIN")], after=after)
        if not answer.failed:
            return _NOTHING_WRITTEN.encode() not in answer.parts[-1]
        reply = failure(answer.parts[-1])
        if isinstance(reply, Refusal) and len(answer.parts) > len(statements):
            reply = LEFT_OPEN
        elif isinstance(reply, Trouble) and "is locked" in reply.reason:
            reply = Trouble("the remote target cannot try SQL that changes the journal mode or the locking mode")
        raise Rejected(reply)
