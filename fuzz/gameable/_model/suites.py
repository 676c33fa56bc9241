"""Suites of mutations, curated or exported."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from gameable._model.authorship import Author, signature
from gameable._model.errors import Location
from hypothesis_ddl.aspects import Aspect


class Expect(StrEnum):
    FAIL = "fail"
    PASS = "pass"


class Mode(StrEnum):
    LOCAL = "local"
    REMOTE_ONLY = "remote-only"
    MANUAL = "manual"


@dataclass(frozen=True)
class Script:
    """SQL of any number of statements, and where it was written."""

    sql: str
    location: Location | None = None


@dataclass(frozen=True)
class Mutation:
    id: str
    apply: str
    expect: Expect = Expect.FAIL
    description: str = ""
    gap: str = ""
    covers: tuple[str, ...] = ()
    """The findings that a gap accounts for; on a witness, every member of its finding."""
    harmless: bool = False
    mode: Mode = Mode.LOCAL
    location: Location | None = None
    probes: str = ""
    """On a witness, a checksum of the probes that it got past. While they are the same, it cannot have been fixed."""
    model: str = ""
    """In place of `apply`: the dbt model whose SQL gets a fault."""
    fault: str = ""
    """That fault's kind and what it is about, as in `inner-join payments`."""
    form: str = ""
    """On a witness, a checksum of the way in which it does its harm, whatever the number of rows."""
    author: Author = Author.PERSON

    @property
    def signature(self) -> str:
        """It changes with anything that a person might mean by the entry, and not with its layout."""
        texts = [text.split() for text in (self.id, self.apply, self.description, self.gap, self.model, self.fault)]
        return signature(texts, self.expect.value, self.mode.value, self.harmless)

    @property
    def key(self) -> str:
        """Equal for two entries that make the same mutant."""
        return f"{self.model}: {self.fault}" if self.model else self.apply


@dataclass(frozen=True)
class Guard:
    object: str
    """A table, view, index or trigger, or `table.column`, as the user wrote it."""
    aspects: tuple[Aspect, ...] = ()
    """Empty for every aspect."""
    tolerance: int | None = None
    """In basis points; None for the project's."""
    location: Location | None = None


@dataclass(frozen=True)
class Suite:
    seed: tuple[Script, ...] = ()
    guards: tuple[Guard, ...] = ()
    mutations: tuple[Mutation, ...] = ()
    location: Location | None = None
    disclaims: tuple[Guard, ...] = ()
    """The inferred claims that the determiner does not make."""

    @property
    def accepted(self) -> dict[str, str]:
        """The reason of each documented gap, by its own id and by each id that it covers."""
        gaps = [each for each in self.mutations if each.expect is Expect.PASS and each.gap]
        return {name: gap.gap for gap in gaps for name in (gap.id, *gap.covers)}
