"""Sees the statements of any program, by reading the messages that the relay passes between it and the server.

The server's own log would do as well, but a shared scratch server does not hand it out. The messages are described
under "Frontend/Backend Protocol" in PostgreSQL's manual.
"""

from __future__ import annotations

import struct
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from itertools import pairwise

import psycopg
from psycopg import sql as composing
from psycopg.adapt import Transformer
from psycopg.pq import Format

from gameable._engines.base import Trouble
from gameable._engines.postgres.failures import classify_on_copy
from gameable._engines.postgres.guard import controls_transaction
from gameable._engines.stage import Trace
from hypothesis_ddl.dialects.postgres.scripts import read, split, tokenize
from hypothesis_ddl.dialects.postgres.syntax import literal
from hypothesis_ddl.sql import Span, TokenKind, splice


@contextmanager
def tap(url: str) -> Iterator[Trace]:
    conversations: list[_Conversation] = []

    def observer() -> _Conversation:
        conversations.append(_Conversation(trace))
        return conversations[-1]

    trace = Trace(url, observer=observer, seen=True)
    try:
        yield trace
    finally:
        trace.opened = bool(conversations)
        if any(conversation.is_waiting for conversation in conversations):
            trace.failures.append(("", Trouble("the scratch server closed the connection")))


class _Conversation:
    """Reads the messages of one connection, and notes each statement once the server has answered it."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._waiting: deque[list[str]] = deque()
        """For each answer that is due, the statement, with any BEGIN or COMMIT that the server implies."""
        self._prepared: dict[bytes, tuple[str, list[int]]] = {}
        self._described: deque[bytes] = deque()
        self._portals: dict[bytes, str] = {}
        self._is_idle = True
        self._has_just_failed = False

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def from_client(self, kind: bytes, body: bytes) -> None:
        # A malformed message is the server's to refuse.
        with suppress(struct.error, ValueError):
            self._request(kind, BytesIO(body))

    def _request(self, kind: bytes, body: BytesIO) -> None:
        if kind == b"Q":
            self._simple_query(_text(_string(body)))
        elif kind == b"P":
            name, sql = _string(body), _text(_string(body))
            self._prepared[name] = sql, _numbers(body, "I")
        elif kind == b"D" and body.read(1) == b"S":
            self._described.append(_string(body))
        elif kind == b"B":
            portal, name = _string(body), _string(body)
            sql, types = self._prepared.get(name, ("", []))
            self._portals[portal] = _filled_in(sql, list(_parameters(body, types)))
        elif kind == b"E":
            self._waiting.append([self._portals.pop(_string(body), "")])
        elif kind == b"X":
            self._waiting.clear()

    def _simple_query(self, sql: str) -> None:
        statements = list(split(sql))
        due = [[statement.text] for statement in statements] or [[""]]
        # The server runs the statements of one message in one transaction.
        if len(due) > 1 and self._is_idle and not any(map(controls_transaction, statements)):
            due[0].insert(0, "BEGIN")
            due[-1].append("COMMIT")
        self._waiting += due

    def from_server(self, kind: bytes, body: bytes) -> None:
        if kind in (b"C", b"I", b"s") and self._waiting:
            done = [sql for sql in self._waiting.popleft() if sql]
            self._trace.statements += done
            if self._has_just_failed and done and read(done[0]).at("rollback to"):
                self._trace.handled.append(len(self._trace.failures) - 1)
            self._has_just_failed = False
        elif kind == b"t" and self._described:
            name = self._described.popleft()
            self._prepared[name] = self._prepared.get(name, ("", []))[0], _numbers(BytesIO(body), "I")
        elif kind == b"Z":
            self._is_idle = body == b"I"
        elif kind == b"E":
            self._note_error({field[0]: field[1:] for field in body.split(b"\0") if field})
            self._waiting.clear()
            self._described.clear()

    def _note_error(self, fields: dict[int, bytes | None]) -> None:
        state = _text(fields.get(ord("C")) or b"")
        # This one only says that an earlier statement of the transaction has failed.
        if state == "25P02":
            return
        error = psycopg.DatabaseError("", info=fields)
        error.sqlstate = state
        failed = [sql for sql in self._waiting[0] if sql != "BEGIN"] if self._waiting else []
        self._trace.failures.append((failed[0] if failed else "", classify_on_copy(error)))
        self._has_just_failed = True


def _string(body: BytesIO) -> bytes:
    start = body.tell()
    text = body.getvalue()[start:].partition(b"\0")[0]
    body.seek(start + len(text) + 1)
    return text


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def _numbers(body: BytesIO, code: str) -> list[int]:
    """A count, and then that many numbers of the given `struct` code."""
    layout = f"!{int.from_bytes(body.read(2))}{code}"
    return list(struct.unpack(layout, body.read(struct.calcsize(layout))))


def _parameters(body: BytesIO, types: list[int]) -> Iterator[str]:
    """The values of a Bind message, each as SQL."""
    formats = _numbers(body, "H") or [Format.TEXT]
    for at in range(int.from_bytes(body.read(2))):
        length = int.from_bytes(body.read(4), signed=True)
        if length < 0:
            yield "NULL"
        elif formats[at % len(formats)] == Format.TEXT:
            yield literal(_text(body.read(length)))
        else:
            yield _from_binary(body.read(length), types[at] if at < len(types) else 0)


def _from_binary(raw: bytes, oid: int) -> str:
    try:
        value = Transformer().get_loader(oid, Format.BINARY).load(raw)
        return composing.Literal(value).as_string()
    except (psycopg.Error, ValueError):
        return "NULL"


def _filled_in(sql: str, values: list[str]) -> str:
    """The statement with a value in the place of each `$1`."""
    if not values:
        return sql
    edits = []
    for sign, number in pairwise(tokenize(sql)):
        if sign.key == "$" and number.kind is TokenKind.NUMBER and number.value.isdecimal():
            at = int(number.value) - 1
            if at < len(values):
                edits.append((Span(sign.start, number.end), f"({values[at]})"))
    return splice(sql, edits)
