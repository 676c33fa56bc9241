"""Specs and their determiners."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

from gameable._model.errors import Location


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


@dataclass(frozen=True)
class Spec:
    id: str
    determiner: Determiner
    routine_eligible: bool = False
    location: Location | None = None
