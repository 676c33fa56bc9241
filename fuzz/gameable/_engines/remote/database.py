"""Runs probes on a file on the host, and reads typed values from the text that its `sqlite3` prints.

`.mode quote` keeps types apart, but ends text at a NUL and rounds some floats. So a SELECT is wrapped in one that
spells text and floats in hexadecimal. A PRAGMA cannot be wrapped, and returns neither.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property

import apsw

from gameable._engines.base import Cell, Query, Question, Refusal, Reply, Row, Rows, Trouble, timed
from gameable._engines.remote.program import TOO_OLD, CliOutput, SqliteCli, classify_output, outside_safe_mode, sql
from gameable._engines.remote.screen import screen_probe
from gameable._model.errors import CouldNotVerify
from hypothesis_ddl.dialects.sqlite.scripts import tokenize, words

_VIEWS = "SELECT name, sql FROM sqlite_master WHERE type = 'view'"
_NO_COLUMN = "no such column: "
_NO_LIMIT = "A LIMIT or 'k = ?' constraint is required"


class HostDatabase:
    def __init__(self, program: SqliteCli) -> None:
        self._program = program
        self._widths: dict[str, int] = {}
        """How many columns each SELECT had when it was last asked."""
        self._understood: set[str] = set()
        """The tests of date words that the host has passed."""

    def ask(self, questions: Sequence[Question]) -> Sequence[Reply]:
        """One reply for each question. The queries are run first, since a command might write."""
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
            for text in self._with_its_views(statement.sql):
                self._check_dates(text)
            reply = self._select(statement.sql, query)
            if isinstance(reply, Refusal) and (width := true_width(reply.reason)):
                self._widths[statement.sql] = width
                reply = self._select(statement.sql, query)
            if isinstance(reply, Refusal) and true_width(reply.reason):
                return Trouble("the query's columns changed while it was being read")
            return _with_better_error(reply, statement.sql)
        except CouldNotVerify as error:
            return Trouble(str(error))

    def _with_its_views(self, select: str) -> list[str]:
        """The query, and the SQL of each view that it names, also through other views."""
        texts, views = [select], dict(self._views)
        for text in texts:
            named = {token.value.lower() for token in tokenize(text)}
            texts += [views.pop(name) for name in sorted(named & views.keys())]
        return texts

    @cached_property
    def _views(self) -> dict[str, str]:
        uncapped = HostDatabase(replace(self._program, capped=False))
        reply = uncapped._run(wrap(_VIEWS, 2, None), Query(_VIEWS), wrapped=True)
        if not isinstance(reply, Rows):
            raise CouldNotVerify(reply.reason)
        return {str(name).lower(): str(text) for name, text in reply.rows}

    def _check_dates(self, select: str) -> None:
        """Raise CouldNotVerify where the host's older SQLite would give NULL for a date modifier in the query."""
        due = {word: test for word, test in date_words(select).items() if test not in self._understood}
        if not due:
            return
        answer = replace(self._program, capped=False).read([sql(f"SELECT {test} IS NULL") for test in due.values()])
        rows, rest = parse_rows(answer.parts[-1], wrapped=False)
        if answer.failed or rest:
            raise CouldNotVerify(classify_output(rest).reason)
        if unknown := [word for word, (null,) in zip(due, rows, strict=True) if null]:
            raise CouldNotVerify(f"{TOO_OLD}: its date functions give NULL for {', '.join(unknown)}")
        self._understood.update(due.values())

    def _select(self, select: str, query: Query) -> Rows | Refusal | Trouble:
        return self._run(wrap(select, self._widths.get(select, 1), query.limit), query, wrapped=True)

    def _run(self, statement: str, query: Query, *, wrapped: bool) -> Rows | Refusal | Trouble:
        answer = self._read(statement, query)
        rows, rest = parse_rows(answer.parts[-1], wrapped=wrapped)
        if not answer.failed and not rest:
            return Rows(rows[: query.limit])
        reply = classify_output(rest)
        if isinstance(reply, Trouble) and "image is malformed" in reply.reason:
            # Older releases say this too of a sound file whose search index disagrees with its content, which is a
            # fact about the data. Only their log tells the two apart.
            logged = self._read(statement, query, outside_safe_mode(".log stderr")).parts[-1]
            if f"({apsw.SQLITE_CORRUPT_VTAB}) statement aborts".encode() in logged:
                return Refusal(reply.reason)
        return reply

    def _read(self, statement: str, query: Query, first: Sequence[str] = ()) -> CliOutput:
        steps = (
            *outside_safe_mode(".output /dev/null"),
            ".dbconfig dqs_dml off",
            sql(f"PRAGMA reverse_unordered_selects = {int(query.reverse)}"),
            *outside_safe_mode(".output stderr"),
            *first,
            sql(statement),
        )
        # An immutable file does not report its true journal mode.
        return self._program.read(steps, locked="journal_mode" in statement.lower())


def _with_better_error(reply: Rows | Refusal | Trouble, select: str) -> Rows | Refusal | Trouble:
    """Improve two errors of older releases: a LIMIT that vec0 is not told of, and text in double quotes."""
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


_NAME = "gameable_answer"
_WIDTH = re.compile(rf"table {_NAME} has (\d+) values for")
_CELL = re.compile(rb"(NULL|[-+.0-9eInf]+|[xX]'[0-9a-fA-F]*'|'(?:[^']|'')*'|unistr\('(?:[^']|'')*'\))([,\n])")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\\\")
_ENCODINGS = {"61": "utf-8", "6100": "utf-16-le", "0061": "utf-16-be"}
"""By the hexadecimal of 'a' in the database's own encoding."""


def wrap(select: str, width: int, limit: int | None) -> str:
    """Wrap a SELECT so that its text and floats come out in hexadecimal. `true_width` reads a wrong `width`'s error.

    OFFSET keeps each of the user's expressions from being evaluated once for each mention. The WHERE keeps our LIMIT
    from being handed to a virtual table: vec0 would take it for the number of neighbours. The line break and the empty
    comment end a comment that the query leaves open.
    """
    names = [f"c{position}" for position in range(width)]
    cells = ", ".join(
        f"CASE typeof({name}) WHEN 'text' THEN hex('a') || ':' || hex({name})"
        f" WHEN 'real' THEN 'real:' || hex(ieee754_to_blob({name})) ELSE {name} END"
        for name in names
    )
    return (
        f"WITH {_NAME}({', '.join(names)}) AS (\n{select}\n/**/) SELECT {cells} FROM"
        f" (SELECT * FROM {_NAME} WHERE random() | 1 LIMIT {-1 if limit is None else limit} OFFSET 0)"
    )


def true_width(error: str) -> int | None:
    found = _WIDTH.search(error)
    return int(found[1]) if found else None


def parse_rows(text: bytes, *, wrapped: bool) -> tuple[list[Row], bytes]:
    """The whole rows at the start of `text`, and what follows them."""
    rows: list[Row] = []
    cells: list[Cell] = []
    position = rest = 0
    while found := _CELL.match(text, position):
        cell = _literal(found[1].decode(errors="replace"))
        cells.append(_from_hex(cell) if wrapped and isinstance(cell, str) else cell)
        position = found.end()
        if found[2] == b"\n":
            rows.append(tuple(cells))
            cells, rest = [], position
    return rows, text[rest:]


def _literal(text: str) -> Cell:
    if text == "NULL":
        return None
    if text[0] in "xX":
        return bytes.fromhex(text[2:-1])
    if text[0] == "'":
        return text[1:-1].replace("''", "'")
    if text[0] == "u":
        escaped = text.removeprefix("unistr('").removesuffix("')").replace("''", "'")
        return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else "\\", escaped)
    return int(text) if text.lstrip("-").isdigit() else float(text)


def _from_hex(text: str) -> Cell:
    kind, _, digits = text.partition(":")
    data = bytes.fromhex(digits)
    if kind == "real":
        return float(struct.unpack(">d", data)[0])
    return data.decode(_ENCODINGS[kind], errors="backslashreplace")
