"""What a command found. Every report is drawn from these values alone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING
from zlib import crc32

from gameable._model.change import Since
from gameable._model.errors import Exit, Location, Problem
from gameable._model.locks import Lock
from gameable._model.specs import QueryProbe
from gameable._model.untried import Untried
from hypothesis_ddl.aspects import Aspect

if TYPE_CHECKING:
    from hypothesis_ddl.faults.ids import FaultId
    from hypothesis_ddl.rules import Plot


class Status(StrEnum):
    GREEN = "green"
    RED = "red"
    CNV = "cnv"
    SKIPPED = "skipped"


class Verdict(StrEnum):
    CAUGHT = "caught"
    GAMEABLE = "gameable"
    GAP = "gap"
    CLOSED = "closed"
    STABLE = "stable"
    BRITTLE = "brittle"
    ERROR = "error"
    FLAKY = "flaky"
    CNV = "cnv"
    SKIPPED = "skipped"
    UNGUARDED = "unguarded"
    TOLERATED = "tolerated"
    VACUOUS = "vacuous"
    LOST = "lost"
    FAILS = "fails"
    RISK = "risk"
    INTENDED = "intended"


class State(StrEnum):
    NEW = "new"
    OPEN = "open"
    ACCEPTED = "accepted"


class FailOn(StrEnum):
    """The findings that fail a fuzz run: `open` means the new ones too."""

    NEW = "new"
    OPEN = "open"
    NEVER = "never"
    RISK = "risk"
    """For `rehearse`: the new findings, and the new risks too."""


@dataclass(frozen=True)
class Reading:
    """What one probe saw."""

    label: str
    status: Status
    seen: str = ""
    """The deciding row as SQL literals, cut short; or `no row`; or a command's exit code and last output."""
    wanted: str = ""
    """The assertion in words: `gte 100`."""
    reason: str = ""
    """Why it is not green."""
    refused: bool = False
    """Red because the database refused the query, not by the assertion."""
    warning: str = ""
    source: str = field(default="", compare=False)
    """The probe's SQL or command. A mutant's readings leave it to the baseline's."""
    value: int | float | None = None
    """For `run`: the number of bad rows where the probe lists or checks each, an exit code, or else the first cell."""
    seconds: float | None = field(default=None, compare=False)
    """For `run`: how long the answer took."""
    bad_rows: int | None = None
    """For `run`: how many rows are bad, where some are and they could be counted."""
    sample: tuple[str, ...] = ()
    """For `run`: the first few bad rows."""


@dataclass(frozen=True)
class Cure:
    """A probe that was shown green on the baseline and on harmless changes, and red on a witness."""

    probe: QueryProbe
    guess: bool = False
    """Its rule was guessed from today's rows."""
    scans: bool = False
    """It reads a whole table."""
    evidence: str = ""
    """Why the guess is believed."""
    plot: Plot | None = None
    test: str = ""
    """In a dbt project, the probe as YAML for one of dbt's tests."""


@dataclass(frozen=True)
class Rewrite:
    """The cure for a slip: the probe with its own text mended."""

    position: int
    """Among the determiner's probes."""
    before: str
    probe: QueryProbe


@dataclass(frozen=True)
class StoryStep:
    """One of the two steps in which a slip is told: red on some damage, and then green on more."""

    status: Status
    description: str
    apply: str
    """All the SQL that leads from the baseline to this step."""


@dataclass(frozen=True)
class Member:
    """One of the faults that a finding stands for."""

    id: str
    """That of its fault, unless another finding had taken that."""
    object: str
    """The table, column, index or trigger that it harms."""
    apply: str
    fault: FaultId
    form: str
    """A checksum of the way in which `apply` does its harm, whatever the number of rows."""
    mask: str | None = None
    """Where a second step hides the fault, that step's operator."""
    leaves_nothing: bool = False
    """It gets past only by leaving the determiner nothing to check."""
    margin: str = ""
    """Where it gets past only on the table's first or last rows, the condition that picks those."""


@dataclass(frozen=True)
class Result:
    """A curated mutation's outcome, or one finding of the fuzzer."""

    id: str
    verdict: Verdict
    apply: str = ""
    description: str = ""
    """A mutation's own description; for a finding, one sentence on what is wrong and what the determiner says."""
    reason: str = ""
    """Why it is an error, CNV, flaky or skipped; a gap's reason; for a finding, what the determiner does catch."""
    readings: tuple[Reading, ...] = ()
    """What each probe saw on the mutant, in the order of the baseline's readings."""
    location: Location | None = None
    state: State | None = None
    """Set on the findings that can fail a run: gameable, vacuous and brittle."""
    table: str = ""
    aspect: Aspect | None = None
    objects: tuple[str, ...] = ()
    """Every column, index or trigger that a grouped finding names, the one that `apply` harms first."""
    covers: tuple[str, ...] = ()
    """The id of each fault that the finding stands for; the first is `id`."""
    members: tuple[Member, ...] = field(default=(), compare=False)
    """For a GAMEABLE finding of this run, the fault behind each of `covers`. Reports do not keep them."""
    cure: Cure | None = None
    stays_open: str = ""
    """Why the finding has no cure, or which of its `objects` the cure leaves open."""
    rewrite: Rewrite | None = None
    rows: tuple[str, ...] = ()
    """For a slip, the rows that its witness edits, as text."""
    aliases: tuple[str, ...] = field(default=(), compare=False)
    """For a slip, the other ids under which a suite or a witness file may hold it. Reports do not keep them."""
    steps: tuple[StoryStep, ...] = ()
    """For a slip, its story. The last step is the witness."""
    weight: int = 0
    """From 0 to 100: how common the fault is in life, and how much it spoils."""
    caught_elsewhere: tuple[str, ...] = ()
    """The other determiners that go red on this witness."""
    shown_with: str = ""
    """The better finding of the same determiner that has the same cure. Reports show the two as one."""
    rank: int | None = None
    """Its place among the whole project's findings that can fail a run, from 1. `ranking.ranked` sets it."""
    model: str = ""
    """For a fault in a dbt model's SQL: the model, the fault's name, and the whole SQL with the fault in it."""
    fault: str = ""
    model_sql: str = ""
    incremental: bool = False
    """Only an incremental run of the model shows the fault."""
    diff: str = ""
    """The lines of the model that the fault changes, each after `-` or `+`."""
    object: str = ""
    """For `rehearse`: a table, `table.column`, or the name of an index, a trigger or a view."""
    statement: str = ""
    """For `rehearse`: the migration's statement that does it. `location` has its line, where it is in a file."""
    locks: tuple[Lock, ...] = ()

    def with_members(self, members: Sequence[Member]) -> Result:
        """The finding, standing for these faults and no others."""
        if tuple(members) == self.members:
            return self
        objects = tuple(dict.fromkeys(member.object for member in members))
        return replace(self, members=tuple(members), objects=objects, covers=tuple(member.id for member in members))

    def renamed(self, names: Mapping[str, str]) -> Result:
        """The finding with these new names for its own id and those of its members."""
        members = tuple(replace(member, id=names.get(member.id, member.id)) for member in self.members)
        covers = tuple(names.get(name, name) for name in self.covers)
        return replace(self, id=names.get(self.id, self.id), covers=covers, members=members)


@dataclass(frozen=True)
class Cover:
    """How one aspect of one table or column fared in the sweep."""

    table: str
    column: str
    """Empty for the table itself."""
    aspect: Aspect
    verdict: Verdict
    """The worst of its faults: gameable, unguarded, tolerated or caught."""
    claimed: bool
    caught_by: tuple[int, ...] = ()
    """The positions of the probes that went red on any of its faults."""


@dataclass(frozen=True)
class DeterminerReport:
    id: str
    baseline: Status
    """For `run`, the determiner's status on the target."""
    reason: str = ""
    """Why the baseline is not green."""
    readings: tuple[Reading, ...] = ()
    results: tuple[Result, ...] = ()
    swept: bool = False
    coverage: tuple[Cover, ...] = ()
    fixed: tuple[str, ...] = ()
    """Exported witnesses that the determiner now catches."""
    notes: tuple[str, ...] = ()
    location: Location | None = None
    untried: tuple[Untried, ...] = ()

    @property
    def owed(self) -> tuple[Untried, ...]:
        """What is untried and not accepted. While there is any, the run cannot pass."""
        return tuple(each for each in self.untried if not each.accepted)


@dataclass(frozen=True)
class OrdinaryFault:
    """The smallest realistic fault that breaks one rule which the data obeys."""

    id: str
    table: str
    description: str
    apply: str = ""
    weight: int = 0
    """As a finding's."""
    caught_by: tuple[str, ...] = ()
    """The determiners that go red on it. With none it is a blind spot."""


@dataclass(frozen=True)
class Score:
    """How many of the ordinary faults some determiner catches."""

    ordinary_faults: tuple[OrdinaryFault, ...] = ()
    complete: bool = True
    """False where the run ended before every one of them had been listed and tried."""

    @property
    def faults(self) -> int:
        return len(self.ordinary_faults)

    @property
    def caught(self) -> int:
        return self.faults - len(self.blind_spots)

    @property
    def blind_spots(self) -> list[OrdinaryFault]:
        """The worst first."""
        missed = (fault for fault in self.ordinary_faults if not fault.caught_by)
        return sorted(missed, key=lambda fault: (-fault.weight, fault.id))


@dataclass(frozen=True)
class Shard:
    index: int
    """From 1."""
    count: int
    work: str = ""
    """A checksum of all that was dealt out. Where those of two shards differ, something may have fallen to neither."""

    def of(self, ids: Iterable[str]) -> Shard:
        return replace(self, work=f"{crc32(ascii(list(ids)).encode()):08x}")


@dataclass(frozen=True)
class Report:
    command: str
    exit: Exit
    determiners: tuple[DeterminerReport, ...] = ()
    mutants: int = 0
    seconds: float = 0
    random_seed: int | None = None
    shard: Shard | None = None
    problems: tuple[Problem, ...] = ()
    """Mistakes and warnings about files or the call; also the error that stopped the run, if one did."""
    notes: tuple[str, ...] = ()
    """Facts about the whole run, such as an interruption or the files written."""
    standalone: bool = False
    """The one-query form: there is no project to harden or promote in."""
    fail_on: FailOn = FailOn.NEW
    """Kept so that a merge of fuzz shards can work out its own exit."""
    diff: str = ""
    """For `harden`, the change to the specs as a unified diff."""
    sql: str = ""
    """For `seed`, the statements."""
    project: str = ""
    """The name of its folder."""
    target: str = ""
    time: datetime | None = field(default=None, compare=False)
    """When the run began, by the real clock."""
    score: Score | None = None
    min_score: int | None = None
    """The lowest score that passes, in basis points."""
    tables: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """For `fuzz`: the baseline's tables with their columns, so that a map can show what no check reads."""
    since: Since | None = None
    preface: str = ""
    """What a reader must know before any result, such as that the rows were made up."""


def slug(words: str) -> str:
    """The words as part of an id: in lower case, and joined by hyphens."""
    return re.sub(r"[\W_]+", "-", words.lower()).strip("-")
