"""The ways in which a command stops short, and the exit code of each."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    CNV = 77


@dataclass(frozen=True)
class Location:
    path: Path
    line: int | None = None

    def __str__(self) -> str:
        """`file:line`, relative to the working directory where the file is below it."""
        here = Path.cwd()
        path = self.path.relative_to(here) if self.path.is_relative_to(here) else self.path
        return str(path) if self.line is None else f"{path}:{self.line}"


@dataclass(frozen=True)
class Problem:
    """One mistake in a file or a call, and what to do about it."""

    message: str
    advice: str = ""
    location: Location | None = None
    warning: bool = False
    token: str = ""
    """For a determinism violation, the forbidden operation as it was written."""

    def __str__(self) -> str:
        parts = (f"{self.location}:" if self.location else "", "warning:" if self.warning else "", self.message)
        return " ".join(part for part in (*parts, self.advice) if part)


def count(number: int, noun: str) -> str:
    """`1 spec`, or `1,200 specs`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 10) -> str:
    """The first few names and how many more there are, so that a message stays short."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    matches = difflib.get_close_matches(name.lower()[:100], list(known), 1, cutoff)
    return matches[0] if matches else None


def shown(text: str) -> str:
    """The user's text, fit for a message: short, on one line, and without what might be a URL's password."""
    line = re.sub(r"://.*", "://...", " ".join(text[:200].split()))
    line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
    return f"`{line}`" if len(line) <= 60 else f"`{line[:57]}...`"


class GameableError(Exception):
    """An expected failure. Its text is all that the user sees: no traceback."""

    exit = Exit.FAILED

    @property
    def problems(self) -> tuple[Problem, ...]:
        return (Problem(str(self)),)


class InputError(GameableError):
    """A wrong call or an invalid file."""

    exit = Exit.USAGE

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)

    @property
    def problems(self) -> tuple[Problem, ...]:
        return self.args

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class BaselineError(GameableError):
    """A migration, schema script, provision command or seed failed. The text holds the database's own error."""


class CouldNotVerify(GameableError):
    """Trouble that says nothing about the data."""

    exit = Exit.CNV
