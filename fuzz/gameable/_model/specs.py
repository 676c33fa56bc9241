"""Specs and their determiners."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING

from gameable._model.authorship import Author, signature
from gameable._model.errors import Location

if TYPE_CHECKING:
    from hypothesis_ddl.rules import Rule


class Op(StrEnum):
    EQ = "eq"
    NE = "ne"
    LT = "lt"
    LTE = "lte"
    GT = "gt"
    GTE = "gte"
    CONTAINS = "contains"
    MATCHES = "matches"
    EQ_COL = "eq_col"


@dataclass(frozen=True)
class Compare:
    op: Op
    value: bool | int | float | str | None


@dataclass(frozen=True)
class QueryProbe:
    """One query and an assertion on its first row: `compare` has one entry for each leading column."""

    query: str
    compare: tuple[Compare, ...] = ()
    label: str = ""
    no_rows: bool = False
    each_row: bool = False
    location: Location | None = field(default=None, compare=False)
    rule: Rule | None = None
    """Where a spec gave a rule, that rule. `query` is then its SQL."""
    on_slice: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """On a slice: the SQL that is asked in place of `query`, or in place of a rewrite of it."""
    author: Author = field(default=Author.PERSON, compare=False)


def rule_signature(rule: Rule, label: str = "") -> str:
    return signature(sorted(rule.to_keys().items()), label or rule.sentence)


def spec_signature(id: str) -> str:
    return signature("spec", id)


def rule_probe(rule: Rule, dialect: str, label: str = "", location: Location | None = None) -> QueryProbe:
    from hypothesis_ddl.dialects.base import dialect_named  # A project without rules starts sooner.

    query = rule.sql(dialect_named(dialect))
    return QueryProbe(query, label=label or rule.sentence, no_rows=True, location=location, rule=rule)


@dataclass(frozen=True)
class CommandProbe:
    """A shell command that finds its database in SUBSTRATE_DB_PATH and DATABASE_URL."""

    command: str
    label: str = ""
    location: Location | None = field(default=None, compare=False)
    cnv_exits: tuple[int, ...] = ()
    """The exit codes besides 77 by which it says that it could not verify."""


Probe = QueryProbe | CommandProbe


class DeterminerKind(StrEnum):
    SQL = "sql"
    BASH = "bash"
    TEST_FILE = "test_file"
    EXPECTED_OUTPUT = "expected_output"
    MANUAL = "manual"


@dataclass(frozen=True)
class Determiner:
    kind: DeterminerKind
    probes: tuple[Probe, ...] = ()
    """Every probe in order, a sql determiner's implicit one first."""
    query: str | None = None
    """A sql determiner's query when it has no `compare`: it is shown, and asserts nothing."""
    command: str | None = None
    expect: str = ""
    db: str | None = None
    remote_only: bool = False
    path: str | None = None
    runner: str | None = None
    source: str | None = None
    checklist: tuple[str, ...] = ()
    cnv_exits: tuple[int, ...] = ()
    """Those of its own command, as for a CommandProbe."""
    unread_keys: tuple[str, ...] = ()
    """Unknown keys under which there seem to be probes. While there are any, `run` is never green."""
    judged_by: str = ""
    """For one that another tool evaluates, a clause that says which."""


@dataclass(frozen=True)
class Spec:
    id: str
    determiner: Determiner
    routine_eligible: bool = False
    location: Location | None = None
    author: Author = Author.PERSON
    """Who started the file. Each of its rules has an author of its own."""

    @property
    def rules(self) -> list[Rule]:
        return [probe.rule for probe in self.determiner.probes if isinstance(probe, QueryProbe) and probe.rule]

    def with_probes(self, probes: Iterable[Probe]) -> Spec:
        return replace(self, determiner=replace(self.determiner, probes=tuple(probes)))

    def in_dialect(self, dialect: str) -> Spec:
        """With the SQL of its rules written for that dialect."""
        return self.with_probes(
            replace(rule_probe(each.rule, dialect, each.label, each.location), author=each.author)
            if isinstance(each, QueryProbe) and each.rule
            else each
            for each in self.determiner.probes
        )
