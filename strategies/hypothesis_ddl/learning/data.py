"""A database as the learners see it, and what they make of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.dialects.base import Dialect, dialect_named
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.sites import Field, Site, Survey
from hypothesis_ddl.profile import profiling, relations
from hypothesis_ddl.profile.facts import Derivation, Hints, Profile, Role, TableProfile
from hypothesis_ddl.rules import Plot, Rule
from hypothesis_ddl.schema.model import Schema

T = TypeVar("T")
Rows = Sequence[Sequence[Any]]

SAMPLED_ROWS = 5000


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
    _known: dict[object, Any] = field(default_factory=dict)

    @property
    def dialect(self) -> Dialect:
        return dialect_named(self.schema.dialect)

    def once(self, work: Callable[..., T], *arguments: object) -> T:
        """The value of `work(self, *arguments)`, worked out only the first time."""
        key = (work, *arguments)
        if key not in self._known:
            self._known[key] = work(self, *arguments)
        value: T = self._known[key]
        return value

    def ask(self, query: str) -> Rows:
        """The rows of a query, or none where the database refuses it."""
        return self.once(_answer, query) or ()

    def holds(self, rule: Rule) -> bool:
        """Whether the database obeys the rule now."""
        answer = self.once(_answer, rule.sql(self.dialect))
        return answer is not None and not answer

    def site(self, name: str) -> Site:
        """A table or view with its profile, in which the columns of its foreign keys are links."""
        return self.once(_site, name)

    def sample(self, name: str) -> dict[str, list[Any]]:
        """The last rows by their key, column by column. Long texts are cut."""
        return self.once(_sample, name)

    @cached_property
    def derivations(self) -> tuple[Derivation, ...]:
        return relations.derivations(self.schema, Hints(), self.ask)


def sampled(site: Site) -> list[Field]:
    """The columns whose values the learners compare."""
    return [each for each in site.fields() if each.role not in (Role.VECTOR, Role.JSON, Role.OTHER)]


def sampled_value(field: Field, alias: str = "") -> str:
    value = alias + field.ref
    return f"substr({value}, 1, 200)" if field.role is Role.TEXT else value


def last_rows(site: Site) -> str:
    """What follows FROM in a query for the sample."""
    return f"{site.table.ref} ORDER BY {site.table.key_terms(descending=True)} LIMIT {SAMPLED_ROWS}"


def _answer(data: Data, query: str) -> Rows | None:
    return data.query(query)


def _site(data: Data, name: str) -> Site:
    tables = {}
    if table := data.schema.table(name):
        if name not in data.profiles:
            data.profiles[name] = profiling.measure(data.schema, table, data.ask)
        tables[name] = profiling.linked(data.profiles[name], {c for key in table.foreign_keys for c in key.columns})
    return Survey(data.schema, Profile(tables), Hints()).site(name)


def _sample(data: Data, name: str) -> dict[str, list[Any]]:
    site = data.site(name)
    fields = sampled(site)
    rows = data.ask(f"SELECT {', '.join(map(sampled_value, fields))} FROM {last_rows(site)}") if fields else ()
    return {each.name: [row[at] for row in rows] for at, each in enumerate(fields)}
