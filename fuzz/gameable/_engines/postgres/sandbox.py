"""Trying mutations: in a transaction that is rolled back, or on a real copy where that would not be faithful."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import psycopg

from gameable._engines.base import Access, Command, Mutant, Query, Question, Refusal, Reply, Trouble
from gameable._engines.postgres import access, catalogue, state
from gameable._engines.postgres.address import Connection
from gameable._engines.postgres.applying import Failed, apply, commit, vetted
from gameable._engines.postgres.failures import housekeeping, message
from gameable._engines.postgres.guard import needs_copy, reads_storage
from gameable._engines.postgres.probing import answer
from gameable._engines.postgres.scratch import Scratch, Settings
from gameable._engines.postgres.session import Terms
from gameable._engines.postgres.working import WorkingCopy
from gameable._model.errors import CouldNotVerify
from hypothesis_ddl.dialects.postgres.scripts import Step
from hypothesis_ddl.dialects.postgres.tokens import split

if TYPE_CHECKING:
    from hypothesis_ddl.schema.model import Schema

# Any INSERT moves a sequence, even one that adds no row. That is no change, unless the SQL is about the sequence.
_MOVES_SEQUENCE = re.compile(r"\b(setval|nextval|restart)\b", re.IGNORECASE)


@dataclass(frozen=True)
class PostgresBaseline:
    scratch: Scratch
    name: str
    preset: Settings
    terms: Terms

    def copy(self, of: str | None = None) -> str:
        return self.scratch.create(f"TEMPLATE {of or self.name}", self.preset)

    def address(self) -> str:
        """A copy: the baseline itself is sealed, so that it can serve as a template."""
        return self.scratch.address(self.copy()).url

    @contextmanager
    def open(self) -> Iterator[PostgresSandbox]:
        with closing(PostgresSandbox(self)) as sandbox:
            yield sandbox


@dataclass(frozen=True)
class _Contents:
    """What a mutant holds, to be compared once the baseline can be read again."""

    structure: list[str] | None
    """None after SQL that only writes rows."""
    digests: dict[str, object]
    sequences: state.Sequences | None

    @classmethod
    def read(cls, connection: Connection, sql: str, *, written: bool) -> _Contents:
        digests = state.digests(connection, state.tables(connection, written=written))
        sequences = state.Sequences.read(connection) if _MOVES_SEQUENCE.search(sql) else None
        only_rows = all(statement.at("insert", "update", "delete") for statement in split(sql))
        return cls(None if only_rows else state.structure(connection), digests, sequences)

    def differ_from(self, baseline: WorkingCopy) -> bool:
        return (
            (self.structure is not None and self.structure != baseline.structure)
            or self.sequences not in (None, baseline.sequences)
            or self.digests != baseline.digests(self.digests)
        )


class PostgresSandbox:
    def __init__(self, baseline: PostgresBaseline) -> None:
        self.deadline: float | None = None
        self._baseline = baseline
        self._scratch = baseline.scratch
        self._copy: WorkingCopy | None = None

    def close(self) -> None:
        if self._copy:
            self._copy.connection.close()
            self._scratch.drop(self._copy.name)
            self._copy = None

    def ask(self, questions: Sequence[Question]) -> Sequence[Reply]:
        outcome = self.attempt("", questions)
        return outcome.replies if isinstance(outcome, Mutant) else [outcome] * len(questions)

    def attempt(
        self, sql: str, questions: Sequence[Question], *, fresh: bool = False, watch: bool = False
    ) -> Mutant | Refusal | Trouble:
        terms = self._terms()
        steps = vetted(sql)
        if isinstance(steps, Failed):
            return steps.reply
        queries = [query for query in questions if isinstance(query, Query) and not reads_storage(query.sql)]
        fresh = fresh or len(queries) < len(questions) or any(needs_copy(step.statement) for step in steps)
        watched = sql if watch else None
        try:
            outcome = None if fresh else self._rolled_back(steps, queries, terms, watched)
            if outcome is None or (isinstance(outcome, Failed) and outcome.needs_commits):
                outcome = self._committed(steps, questions, terms, watched)
        except (psycopg.Error, CouldNotVerify) as error:
            terms.seconds()
            return Trouble(message(error) if isinstance(error, psycopg.Error) else str(error))
        return outcome.reply if isinstance(outcome, Failed) else outcome

    def schema(self) -> Schema:
        from hypothesis_ddl.dialects.postgres.parse import parse

        with self._inspecting("read the schema") as connection:
            path = catalogue.search_path(connection) or ("pg_catalog",)
            return parse(catalogue.ddl(connection), search_path=path)

    def reads(self, query: str) -> Access:
        with self._inspecting("tell what a probe reads") as connection:
            return access.reads(connection, query)

    def writes(self, sql: str) -> Access:
        with self._inspecting("tell what a mutation writes") as connection:
            return access.writes(connection, sql)

    def _terms(self) -> Terms:
        terms = replace(self._baseline.terms, deadline=self.deadline)
        terms.seconds()
        return terms

    @contextmanager
    def _inspecting(self, doing: str) -> Iterator[Connection]:
        self._terms()
        with housekeeping(doing), self._working().transaction() as connection:
            yield connection

    def _working(self) -> WorkingCopy:
        if self._copy is None or self._copy.worn:
            self.close()
            name = self._baseline.copy()
            self._copy = WorkingCopy(name, self._scratch.connect(name))
        return self._copy

    def _rolled_back(
        self, steps: Sequence[Step], queries: Sequence[Query], terms: Terms, watched: str | None
    ) -> Mutant | Failed:
        copy = self._working()
        with copy.transaction() as connection:
            applied = apply(connection, steps, terms, "SET CONSTRAINTS ALL IMMEDIATE") if steps else 0
            if not isinstance(applied, Failed):
                replies = [answer(connection, query, terms) for query in queries]
                contents = None if watched is None else _Contents.read(connection, watched, written=True)
        if steps:
            copy.tidy(0 if isinstance(applied, Failed) else applied)
        if isinstance(applied, Failed):
            return applied
        return Mutant(replies, contents is None or contents.differ_from(self._working()))

    def _committed(
        self, steps: Sequence[Step], questions: Sequence[Question], terms: Terms, watched: str | None
    ) -> Mutant | Failed:
        with self._throwaway() as name:
            with closing(self._scratch.connect(name)) as connection:
                if failure := commit(connection, steps, terms, state.Sequences.read(connection)):
                    return failure
            replies: dict[int, Reply] = {}
            with closing(self._scratch.connect(name)) as connection:
                connection.execute("BEGIN")
                contents = None if watched is None else _Contents.read(connection, watched, written=False)
                for place, question in enumerate(questions):
                    if isinstance(question, Query):
                        replies[place] = answer(connection, question, terms)
            # A command may write, so each has a database that no later question reads.
            commands = [(place, question) for place, question in enumerate(questions) if isinstance(question, Command)]
            for place, command in commands:
                with ExitStack() as stack:
                    own = name if place == commands[-1][0] else stack.enter_context(self._throwaway(name))
                    replies[place] = terms.run(command.text, self._scratch.address(own))
        changed = contents is None or contents.differ_from(self._working())
        return Mutant([replies[place] for place in range(len(questions))], changed)

    @contextmanager
    def _throwaway(self, of: str | None = None) -> Iterator[str]:
        name = self._baseline.copy(of)
        try:
            yield name
        finally:
            self._scratch.drop(name)
