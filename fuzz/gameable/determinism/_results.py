"""What the scanners find, and the error that the harness raises."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Hazard(StrEnum):
    RANDOMNESS = "randomness"
    CLOCK = "clock"
    TIMER = "timer"
    NETWORK = "network"
    FILE_SYSTEM = "file-system"
    ASYNC = "async"
    FLOAT = "float"
    IDENTITY = "identity"
    ENVIRONMENT = "environment"
    UNORDERED = "unordered"
    DYNAMIC = "dynamic"
    """Code that is chosen at run time, so no scan can tell what it does."""
    UNREADABLE = "unreadable"
    """Source that could not be read or parsed, and so is not known to be clean."""
    IGNORE = "ignore"
    """An ignore comment that gives no reason."""


@dataclass(frozen=True)
class ForbiddenUse:
    """One forbidden token in a text."""

    line: int
    token: str
    kind: Hazard


@dataclass(frozen=True)
class Comment:
    line: int
    text: str


@dataclass(frozen=True)
class Violation:
    """One forbidden token in a file."""

    file: Path
    line: int
    token: str
    kind: Hazard

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.token}"


def line_finder(text: str) -> Callable[[int], int]:
    """A function from an offset into this text to its line, counted from 1."""
    newlines = [match.start() for match in re.finditer("\n", text)]
    return lambda offset: bisect_left(newlines, offset) + 1


class DeterminismError(AssertionError):
    """Code is not deterministic, or could not be shown to be. A test runner reports it as a failed assertion."""

    def __init__(
        self,
        message: str,
        *,
        label: str = "",
        iteration: int | None = None,
        outputs: tuple[str, ...] = (),
        tokens: tuple[str, ...] = (),
    ) -> None:
        super().__init__(message)
        self.label = label
        self.iteration = iteration
        """The call that differed from the first, counting from 1."""
        self.outputs = outputs
        """What the first call and that one did. They are text, because a later call may change the objects."""
        self.tokens = tokens


def label_of(fn: object) -> str:
    return str(getattr(fn, "__qualname__", None) or repr(fn))
