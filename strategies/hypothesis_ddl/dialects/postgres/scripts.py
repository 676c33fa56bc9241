"""A script as psql reads it: statements, psql's own commands, and the rows that follow COPY … FROM STDIN."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hypothesis_ddl.dialects.postgres.tokens import Cursor, split

_MAYBE_COPY = re.compile(r"\bstdin\b", re.IGNORECASE)


@dataclass(frozen=True)
class Step:
    statement: Cursor
    line: int
    data: Iterable[str] | None = None
    """The lines of a COPY. They can be read only until the next step is asked for."""


def read_script(script: str | Iterable[str]) -> Iterator[Step]:
    """The steps of a text, or of lines with their ends. Rows are streamed, and never read as SQL."""
    lines = enumerate(io.StringIO(script, newline="\n") if isinstance(script, str) else script, 1)
    held: list[str] = []
    first, suspect = 1, False
    for number, line in lines:
        if not held:
            first = number
        held.append(line)
        suspect = suspect or bool(_MAYBE_COPY.search(line))
        if not (suspect and ";" in line):
            continue
        suspect = False
        steps = list(_steps("".join(held), first))
        last = steps[-1].statement if steps else None
        if last and last.at("copy") and last.has("from stdin"):
            yield from steps[:-1]
            data = _rows(lines)
            yield Step(last, steps[-1].line, data)
            for _ in data:
                pass
            held = []
    yield from _steps("".join(held), first)


def _steps(text: str, line: int) -> Iterator[Step]:
    position = 0
    for statement in split(text):
        line += text.count("\n", position, statement.tokens[0].start)
        position = statement.tokens[0].start
        yield Step(statement, line)


def _rows(lines: Iterator[tuple[int, str]]) -> Iterator[str]:
    for _, line in lines:
        if line.rstrip("\r\n") == "\\.":
            return
        yield line
