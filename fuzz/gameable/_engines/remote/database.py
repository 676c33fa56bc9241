"""Questions to a file on the host: the live database, or the private copy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import apsw

from gameable._engines.base import Query, Question, Refusal, Reply, Rows, Trouble, timed
from gameable._engines.remote.program import TOO_OLD, Answer, Program, failure, sql, trusted
from gameable._engines.remote.screen import screen_probe
from gameable._engines.remote.values import parse, true_width, wrap
from gameable._model.errors import CouldNotVerify
from hypothesis_ddl.dialects.sqlite.scripts import tokenize, words

_NO_COLUMN = "no such column: "
_NO_LIMIT = "A LIMIT or 'k = ?' constraint is required"


class HostDatabase:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._widths: dict[str, int] = {}
        """How many columns each SELECT had when it was last asked."""
        self._understood: set[str] = set()
        """The tests of date words that the host has passed."""

    def ask(self, questions: Sequence[Question]) -> Sequence[Reply]:
        """Queries go first, since a command might write."""
        queries = iter([timed(self.query, question) for question in questions if isinstance(question, Query)])
        host, path = self._program.host, self._program.path
        return [
            next(queries) if isinstance(each, Query) else timed(host.command, each.text, path) for each in questions
        ]

    def query(self, query: Query) -> Rows | Refusal | Trouble:
        statement = screen_probe(query.sql)
        if isinstance(statement, Refusal | Trouble):
            return statement
        try:
            if statement.verb in ("PRAGMA", "EXPLAIN"):
                return self._run(statement.sql, query, wrapped=False)
            self._check_dates(statement.sql)
            reply = self._select(statement.sql, query)
            if isinstance(reply, Refusal) and (width := true_width(reply.reason)):
                self._widths[statement.sql] = width
                reply = self._select(statement.sql, query)
            if isinstance(reply, Refusal) and true_width(reply.reason):
                return Trouble("the query's columns changed while it was being read")
            return _explained(reply, statement.sql)
        except CouldNotVerify as error:
            return Trouble(str(error))

    def _check_dates(self, select: str) -> None:
        due = {word: test for word, test in date_words(select).items() if test not in self._understood}
        if not due:
            return
        answer = replace(self._program, capped=False).read([sql(f"SELECT {test} IS NULL") for test in due.values()])
        rows, rest = parse(answer.parts[-1], wrapped=False)
        if answer.failed or rest:
            raise CouldNotVerify(failure(rest).reason)
        if unknown := [word for word, (null,) in zip(due, rows, strict=True) if null]:
            raise CouldNotVerify(f"{TOO_OLD}: its date functions give NULL for {', '.join(unknown)}")
        self._understood.update(due.values())

    def _select(self, select: str, query: Query) -> Rows | Refusal | Trouble:
        return self._run(wrap(select, self._widths.get(select, 1), query.limit), query, wrapped=True)

    def _run(self, statement: str, query: Query, *, wrapped: bool) -> Rows | Refusal | Trouble:
        answer = self._read(statement, query)
        rows, rest = parse(answer.parts[-1], wrapped=wrapped)
        if not answer.failed and not rest:
            return Rows(rows[: query.limit])
        reply = failure(rest)
        if isinstance(reply, Trouble) and "image is malformed" in reply.reason:
            # Older releases say this too of a sound file whose search index disagrees with its content, which is a
            # fact about the data. Only their log tells the two apart.
            logged = self._read(statement, query, trusted(".log stderr")).parts[-1]
            if f"({apsw.SQLITE_CORRUPT_VTAB}) statement aborts".encode() in logged:
                return Refusal(reply.reason)
        return reply

    def _read(self, statement: str, query: Query, first: Sequence[str] = ()) -> Answer:
        steps = (
            *trusted(".output /dev/null"),
            ".dbconfig dqs_dml off",
            sql(f"PRAGMA reverse_unordered_selects = {int(query.reverse)}"),
            *trusted(".output stderr"),
            *first,
            sql(statement),
        )
        # An immutable file does not report its true journal mode.
        return self._program.read(steps, locked="journal_mode" in statement.lower())


def _explained(reply: Rows | Refusal | Trouble, select: str) -> Rows | Refusal | Trouble:
    """Older releases pass no LIMIT to vec0, and give no hint where a double-quoted word was meant as text."""
    if isinstance(reply, Refusal) and reply.reason.startswith(_NO_LIMIT) and "limit" in words(select):
        return Trouble(f"{TOO_OLD}: vec0 is not told of the LIMIT. Write `AND k = N` instead.")
    if isinstance(reply, Refusal) and reply.reason.startswith(_NO_COLUMN):
        name = reply.reason.removeprefix(_NO_COLUMN)
        if f'"{name}"' in select:
            return replace(
                reply, reason=f"{reply.reason}. In a probe, double quotes only name things: text is '{name}'."
            )
    return reply


_FUNCTIONS = {"date", "time", "datetime", "julianday", "unixepoch", "strftime"}


def date_words(select: str) -> dict[str, str]:
    """Each literal given to a date function that works here, with SQL that is NULL where it does not."""
    with closing(apsw.Connection(":memory:")) as db:
        return {word: test for word, test in _tests(select) if db.execute(f"SELECT {test} IS NOT NULL").get}


def _tests(select: str) -> Iterator[tuple[str, str]]:
    calls, found = [""], [select[token.start : token.end] for token in tokenize(select)]
    for before, token, after in zip(found, found[1:], found[2:], strict=False):
        if token == "(":
            calls.append(before.lower())
        elif token == ")" and calls[1:]:
            calls.pop()
        elif token[0] == "'" and calls[-1] in _FUNCTIONS and before in "(," and after in ",)":
            if before == ",":
                yield token, f"coalesce(datetime(2451545, {token}), datetime({token}))"
            else:
                yield token, f"strftime({token}, 2451545)" if calls[-1] == "strftime" else f"datetime({token})"
