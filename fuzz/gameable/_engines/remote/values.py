"""Typed values through the host's `sqlite3`, which prints text.

`.mode quote` keeps types apart, but ends text at a NUL and rounds some floats. So a SELECT is wrapped in one that
spells text and floats in hexadecimal. A PRAGMA cannot be wrapped, and has neither.
"""

from __future__ import annotations

import re
import struct

from gameable._engines.base import Cell, Row

_NAME = "gameable_answer"
_WIDTH = re.compile(rf"table {_NAME} has (\d+) values for")
_CELL = re.compile(rb"(NULL|[-+.0-9eInf]+|[xX]'[0-9a-fA-F]*'|'(?:[^']|'')*'|unistr\('(?:[^']|'')*'\))([,\n])")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\\\")
_ENCODINGS = {"61": "utf-8", "6100": "utf-16-le", "0061": "utf-16-be"}
"""By the hexadecimal of 'a' in the database's own encoding."""


def wrap(select: str, width: int, limit: int | None) -> str:
    """The same rows in the same order, spelled out. A wrong `width` is an error that `true_width` understands.

    OFFSET keeps each of the user's expressions from being evaluated once for each mention. The WHERE keeps our
    LIMIT from being handed to a virtual table: vec0 would take it for the number of neighbours. The line break and
    the empty comment end a comment that the query leaves open.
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


def parse(text: bytes, *, wrapped: bool) -> tuple[list[Row], bytes]:
    """The whole rows at the start of `text`, and what follows them."""
    rows: list[Row] = []
    cells: list[Cell] = []
    position = rest = 0
    while found := _CELL.match(text, position):
        cell = _literal(found[1].decode(errors="replace"))
        cells.append(_unspell(cell) if wrapped and isinstance(cell, str) else cell)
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


def _unspell(text: str) -> Cell:
    kind, _, digits = text.partition(":")
    data = bytes.fromhex(digits)
    if kind == "real":
        return float(struct.unpack(">d", data)[0])
    return data.decode(_ENCODINGS[kind], errors="backslashreplace")
