"""What the rows, and the probes, say about a schema. Faults apply by what a column is, not only by its type."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

HOUR, DAY, WEEK = 3600, 86_400, 604_800
JULIAN_EPOCH = 2_440_587.5
"""The Julian day on which 1970 began."""
UNLIKELY = 20
"""Something is ruled out when it never happened, although chance alone would have caused it so many times."""
Value = int | float | str
Sample = Mapping[str, Sequence[Any]]
"""Some rows of a table, column by column, the oldest first."""
Place = tuple[str, str]
"""A table and one of its columns."""


class Role(StrEnum):
    """What a column is used for."""

    KEY = "key"
    LINK = "link"
    """It points at another table's key."""
    TIME = "time"
    NUMBER = "number"
    FLAG = "flag"
    CHOICE = "choice"
    """Text from a small set."""
    TEXT = "text"
    JSON = "json"
    VECTOR = "vector"
    OTHER = "other"


class Unit(StrEnum):
    ISO = "ISO text"
    WRITTEN = "text as people write it"
    """Such as `03/31/2026`. Its numbers may lack their leading zeros, and it does not sort by time."""
    SECONDS = "epoch seconds"
    MILLIS = "epoch milliseconds"
    JULIAN = "Julian days"
    NATIVE = "the engine's own type"


@dataclass(frozen=True)
class Stamp:
    """How a column writes a moment."""

    unit: Unit
    pattern: str = "%Y-%m-%d %H:%M:%S"
    """For text, as strftime would write it; for a native type, `%Y-%m-%d` marks a date."""
    is_number: bool = False
    """The column keeps what is written, such as `20260331`, as an integer."""

    @property
    def has_time(self) -> bool:
        return "%M" in self.pattern

    @property
    def names_utc(self) -> bool:
        """Whether its text ends in the zone."""
        return self.pattern.endswith(("Z", "+00:00"))


@dataclass(frozen=True)
class ColumnProfile:
    role: Role
    filled: int
    """How many values are not NULL."""
    distinct: int
    """Exact where it equals `filled`; else counted on a sample."""
    numeric: bool = False
    """Its values are numbers, whatever its role."""
    textual: bool = False
    blanks: int = 0
    """How many values are '' in a text column, or 0 in a numeric one."""
    low: int | float | None = None
    high: int | float | None = None
    sample: tuple[Value, ...] = ()
    """Some distinct values, to recognise the column by. None of them may reach a fault's SQL."""
    stamp: Stamp | None = None
    newest: int = 0
    """The age of the newest timestamp in seconds; negative in the future."""
    oldest: int = 0
    lagging: bool = False
    """Its sequence would hand out an id that is taken, as after a seed that gave its own."""
    start: int | None = None
    """The first value of its sequence. None for one that counts down or cycles, which may rightly be behind."""

    @property
    def unique(self) -> bool:
        return self.distinct == self.filled


@dataclass(frozen=True)
class Clock:
    """The column that says when a table's rows arrived."""

    column: str
    stamp: Stamp | None
    """None where it holds the id of a load, and no time."""
    configured: bool = False
    """The owner named it."""


@dataclass(frozen=True)
class NoClock:
    reason: str
    """Why no column can serve, as a clause: `due_on lies in the future`."""


@dataclass(frozen=True)
class Key:
    """Columns in which no two rows agree."""

    columns: tuple[str, ...]
    declared: bool = False
    """The schema demands it. Any other key has only been seen in a sample of the rows."""
    repeats: int = 0
    """How many sampled rows break it, as those of a day that was loaded twice do."""


@dataclass(frozen=True)
class TableProfile:
    rows: int
    columns: Mapping[str, ColumnProfile]
    unmeasured: tuple[str, ...] = ()
    """The columns about which the database refused a query, and "" for the table itself."""
    clock: Clock | NoClock = NoClock("its rows were not studied")
    keys: tuple[Key, ...] = ()
    """The declared ones, and then the others, the likeliest first."""


@dataclass(frozen=True)
class Link:
    """Rows of `table` point at rows of `parent`, by a foreign key, by a probe's join, or as their values show."""

    table: str
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    orphans: int = 0
    declared: bool = field(default=False, compare=False)
    """A foreign key says so."""


@dataclass(frozen=True)
class Derivation:
    """A table that only repeats or sums up another: a search index, vectors, a view, or what triggers write."""

    table: str
    source: str | None
    columns: tuple[str, ...] = ()
    """Where triggers keep only some columns in step, those columns."""
    rows: int = 0
    """Where `table` is a materialized view, which has no profile, how many it has."""


@dataclass(frozen=True)
class Hints:
    """What the text of the probes says about the tables that they read."""

    read: frozenset[Place] = frozenset()
    literals: Mapping[Place, tuple[Value, ...]] = field(default_factory=dict)
    joins: tuple[tuple[Place, Place], ...] = ()
    window: int = 0
    """The age, in seconds, at which the probes start to call a row stale. 0 where they name none."""
    not_in: bool = False
    """A probe uses NOT IN with a subquery."""
    grouped: frozenset[Place] = frozenset()
    keys: frozenset[Place] = frozenset()
    """The columns that a probe wants unique."""
    watched: Mapping[Place, int] = field(default_factory=dict)
    """The timestamps of which a probe wants a recent one, with its window in seconds, or 0."""
    required: frozenset[Place] = frozenset()
    """The columns in which a probe wants no NULLs, or few."""
    counted: frozenset[str] = frozenset()
    """The tables of which a probe wants enough rows."""
    strings: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Profile:
    tables: Mapping[str, TableProfile]
    links: tuple[Link, ...] = ()
    derivations: tuple[Derivation, ...] = ()
    partitions: Mapping[str, int] = field(default_factory=dict)
    """How many rows each partition of those tables holds."""
