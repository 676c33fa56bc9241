"""A checked file, as the loaders see it, and the mistakes found in it so far."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from gameable._files.nodes import Node
from gameable._files.values import Value
from gameable._model.errors import InputError, Location, Problem

T = TypeVar("T")


@dataclass(slots=True)
class Entry:
    """A value in the schema's own spelling.

    One that the schema refused reads as absent, so a loader can go on and find the file's other mistakes.
    """

    value: Value | list[Entry] | dict[str, Entry]
    node: Node
    line: int
    """Of its key, where it has one."""
    valid: bool = True
    misspelt: tuple[str, ...] = ()
    """Keys that are absent because of a typo that has been reported."""

    def has(self, key: str) -> bool:
        return key in self.misspelt or (isinstance(self.value, dict) and key in self.value)

    def get(self, key: str) -> Entry | None:
        entry = self.value.get(key) if isinstance(self.value, dict) else None
        return entry if entry and entry.valid else None

    def text(self, key: str) -> str:
        entry = self.get(key)
        return entry.value if entry and isinstance(entry.value, str) else ""

    def flag(self, key: str) -> bool:
        entry = self.get(key)
        return entry is not None and entry.value is True

    def each(self, key: str) -> list[Entry]:
        """The items of a list; a single value stands for a list of one."""
        entry = self.get(key)
        if entry is None:
            return []
        return [item for item in entry.value if item.valid] if isinstance(entry.value, list) else [entry]

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(item.value for item in self.each(key) if isinstance(item.value, str))


@dataclass
class Mistakes:
    """Collects one file's problems, so that they are all reported at once."""

    path: Path
    problems: list[Problem] = field(default_factory=list)

    def at(self, entry: Entry) -> Location:
        return Location(self.path, entry.line)

    def add(self, line: int, message: str, cure: str, *, warning: bool = False) -> None:
        self.problems.append(Problem(message, cure, Location(self.path, line), warning))

    def attempt(self, entry: Entry, parse: Callable[[], T]) -> T | None:
        """Runs one of the parsers of `values`."""
        try:
            return parse()
        except ValueError as error:
            self.add(entry.line, str(error), "")
            return None

    def settle(self) -> tuple[Problem, ...]:
        """The warnings in line order; raises if there is anything worse."""
        problems = sorted(dict.fromkeys(self.problems), key=lambda p: (p.location and p.location.line) or 0)
        if not all(problem.warning for problem in problems):
            raise InputError(*problems)
        return tuple(problems)


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    matches = difflib.get_close_matches(name.lower()[:100], list(known), 1, cutoff)
    return matches[0] if matches else None


def shown(text: str) -> str:
    """The user's text, fit for a message: short, on one line, and without what might be a URL's password."""
    line = re.sub(r"://.*", "://...", " ".join(text[:200].split()))
    line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
    return f"`{line}`" if len(line) <= 60 else f"`{line[:57]}...`"
