"""A database as the learners see it, and what they make of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.dialects.base import Dialect, dialect_named
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.sites import Field, Site, Survey
from hypothesis_ddl.profile.facts import Derivation, Hints, Role, Sample, TableProfile
from hypothesis_ddl.profile.profiler import Profiler, Rows
from hypothesis_ddl.rules import Plot, Rule
from hypothesis_ddl.rules.timeline import read_clock
from hypothesis_ddl.schema.model import Schema

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Learned:
    """A rule that a learner proposes, with its evidence and the faults that break it."""

    rule: Rule
    aspect: Aspect
    columns: tuple[str, ...] = ()
    """The columns of its table that it is about."""
    evidence: str = ""
    """Why a guess is believed: `held on 89 of 89 days`. A rule that follows from the schema needs none."""
    faults: tuple[Fault, ...] = ()
    """Realistic ways to break it, the commonest first."""
    cure_only: bool = False
    """It is too strict to write unasked, and is offered only as the cure for a finding."""
    statistical: bool = False
    """It rests on patterns of use, so it is left out while the database is less than two weeks old."""
    plot: Plot | None = None
    first_fault_only: bool = False
    """Only the first of its faults is sure to break it, so the others must not become findings."""
    alarms: float = 0
    """The false alarms a day that a replay of the history leads us to expect."""


@dataclass(eq=False)
class Data:
    """The database that the learners study. It profiles a table when that is first needed, and runs no query twice."""

    schema: Schema
    query: Callable[[str], Rows | None]
    """Gives a query's rows, or None where the database refuses it."""
    tolerance: int
    clocks: Mapping[str, str] = field(default_factory=dict)
    """The clocks that the configuration names, by table: `loaded_at` or `loaded_at every 1h`."""
    profiles: dict[str, TableProfile] = field(default_factory=dict)
    share: Callable[[str, Callable[[], list[Learned]]], list[Learned]] = lambda _, work: work()
    """Gives the rules that another process has found under that name, or else those of the function."""
    _known: dict[object, Any] = field(default_factory=dict)

    @property
    def dialect(self) -> Dialect:
        return dialect_named(self.schema.dialect)

    @cached_property
    def profiler(self) -> Profiler:
        columns = {table: read_clock(text)[0] for table, text in self.clocks.items()}
        return Profiler(self.schema, self.query, columns, self.profiles)

    def once(self, work: Callable[..., T], *arguments: object) -> T:
        """The value of `work(self, *arguments)`, worked out only the first time."""
        key = (work, *arguments)
        if key not in self._known:
            self._known[key] = work(self, *arguments)
        value: T = self._known[key]
        return value

    def ask(self, query: str) -> Rows:
        """The rows of a query, or none where the database refuses it."""
        return self.profiler.ask(query)

    def holds(self, rule: Rule) -> bool:
        """Whether the database obeys the rule now."""
        answer = self.profiler.answer(rule.sql(self.dialect))
        return answer is not None and not answer

    def site(self, name: str) -> Site:
        """A table or view with its profile."""
        return self.once(_site, name)

    def sample(self, name: str) -> Sample:
        """The table's newest rows, column by column and the oldest first. Long texts are cut."""
        return self.profiler.sample(name)

    @property
    def derivations(self) -> tuple[Derivation, ...]:
        return self.profiler.derivations


def sampled(site: Site) -> list[Field]:
    """The columns whose values the learners compare."""
    fields = site.fields() if site.ordinary else ()
    return [each for each in fields if each.role not in (Role.VECTOR, Role.JSON, Role.OTHER)]


def _site(data: Data, name: str) -> Site:
    return Survey(data.schema, data.profiler.profile(name), Hints()).site(name)
