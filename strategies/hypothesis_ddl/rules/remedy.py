"""A remedy is one rule. Those of one table and topic merge into one query, which lists what is wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hypothesis_ddl.faults.fault import Fault
    from hypothesis_ddl.faults.sites import Site

_GUESS = " (a guess)"
_MOST_TERMS = 100
"""Engines limit the parts of one statement."""


class Topic(StrEnum):
    """What a probe's label says of its table."""

    COLUMNS = "keeps its columns"
    KEYS = "keeps its keys and indexes"
    DEFINITIONS = "keeps the rules in its DDL"
    VOLUME = "has its rows"
    PRESENCE = "lacks no value"
    FILL = "keeps its columns filled"
    DOMAIN = "holds well-formed values"
    SPREAD = "has its usual spread of values"
    UNIQUENESS = "has no duplicates"
    REFERENCES = "has no orphans"
    FRESHNESS = "is up to date"
    SYNC = "is in step with its source"


@dataclass(frozen=True)
class Form:
    """The SQL around and between terms."""

    head: str = ""
    joiner: str = "\nUNION ALL\n"
    tail: str = ""


@dataclass(frozen=True)
class Remedy:
    table: str
    topic: Topic
    form: Form
    term: str
    needs: str = ""
    """A line that follows the form's tail, once however many terms need it."""
    guess: bool = False
    """It rests on today's rows or on names, not on what the schema declares."""
    scans: bool = True
    others: tuple[str, ...] = ()
    """The other tables that it reads."""


Builder = Callable[["Site", "Fault"], Iterable[Remedy]]
"""Gives the strongest rule first. Its docstring is its line in the catalogue."""


@dataclass(frozen=True)
class Merged:
    """One probe. It is green when its query gives no row."""

    remedies: tuple[Remedy, ...]

    @property
    def guess(self) -> bool:
        return any(remedy.guess for remedy in self.remedies)

    @property
    def scans(self) -> bool:
        return any(remedy.scans for remedy in self.remedies)

    @property
    def label(self) -> str:
        first = self.remedies[0]
        return f"{first.table} {first.topic}{_GUESS if self.guess else ''}"

    @property
    def sql(self) -> str:
        form = self.remedies[0].form
        terms = form.joiner.join(dict.fromkeys(remedy.term for remedy in self.remedies))
        needs = dict.fromkeys(remedy.needs for remedy in self.remedies if remedy.needs)
        return "\n".join([f"{form.head}{terms}{form.tail}", *needs])


def merge(remedies: Iterable[Remedy]) -> list[Merged]:
    """By table in the order given, then by topic."""
    tables: dict[str, dict[tuple[Topic, Form], list[Remedy]]] = {}
    for remedy in dict.fromkeys(remedies):
        tables.setdefault(remedy.table, {}).setdefault((remedy.topic, remedy.form), []).append(remedy)
    groups: list[Sequence[Remedy]] = [
        forms[key] for forms in tables.values() for key in sorted(forms, key=lambda key: list(Topic).index(key[0]))
    ]
    return [Merged(tuple(group[at : at + _MOST_TERMS])) for group in groups for at in range(0, len(group), _MOST_TERMS)]


def is_cure(label: str) -> bool:
    """Whether a probe of this label was written here, and so says nothing of what its owner has in mind."""
    return label.removesuffix(_GUESS).endswith(tuple(f" {topic}" for topic in Topic))
