"""The real database, read-only."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from gameable._engines.base import Query, Question, Reply, Trouble
from gameable._engines.local import run_command
from gameable._engines.sqlite.connection import Settings
from gameable._engines.sqlite.original import begin_reading, is_wal, read_original
from gameable._engines.sqlite.session import Session
from gameable._model.errors import CouldNotVerify


@dataclass(frozen=True)
class LiveDatabase:
    path: Path
    root: Path
    timeout: float
    settings: Callable[[], Settings]

    def ask(self, questions: Sequence[Question]) -> Sequence[Reply]:
        queries = [question for question in questions if isinstance(question, Query)]
        answers = iter(self._answer(queries) if queries else ())
        return [
            next(answers)
            if isinstance(question, Query)
            else run_command(question.text, "sqlite", self.path, self.root, self.timeout)
            for question in questions
        ]

    def _answer(self, queries: Sequence[Query]) -> Sequence[Reply]:
        def read(file: Path, options: str) -> Sequence[Reply]:
            with closing(Session(file, self.settings(), options)) as session:
                begin_reading(session.db, self.timeout)
                session.report_journal_mode(is_wal(file))
                return [session.query(query) for query in queries]

        try:
            return read_original(self.path, read)
        except CouldNotVerify as error:
            return [Trouble(str(error))] * len(queries)
