"""The seam between the engines and everything else.

    Target -> Template (built once for a run) -> Baseline (plus a suite's seed) -> Sandbox (tries mutations)

Questions travel in batches, so that a target may answer all of a mutant's in one round trip.
"""

from __future__ import annotations

import math
import re
import time
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, Protocol

from gameable._model.errors import InputError, Problem
from gameable._model.suites import Script

if TYPE_CHECKING:
    from hypothesis_ddl.schema.model import Schema

Cell = int | float | str | bytes | None
Row = tuple[Cell, ...]


def to_cell(value: Cell | Decimal) -> Cell:
    """A driver's value as a cell. NaN becomes text: as a float it would be unequal to everything, and pass any `ne`."""
    if isinstance(value, Decimal):
        value = int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    if isinstance(value, float) and math.isnan(value):
        return "NaN"
    return int(value) if isinstance(value, bool) else value


@dataclass(frozen=True)
class Query:
    """One statement that only reads. Anything else is refused, and changes nothing."""

    sql: str
    limit: int | None = None
    """Fetch no more rows than this."""
    reverse: bool = False
    """Visit rows in the opposite order wherever the query fixes none."""
    plain: bool = False
    """Its columns are known to be numbers, flags or text. An engine may then skip looking up their types."""


@dataclass(frozen=True)
class Command:
    """A shell command, run in the project's root with the database in SUBSTRATE_DB_PATH and DATABASE_URL."""

    text: str


Question = Query | Command


@dataclass(frozen=True)
class _Timed:
    seconds: float | None = field(default=None, compare=False, repr=False, kw_only=True)
    """How long a live database took to reply. None on a sandbox."""


@dataclass(frozen=True)
class Rows(_Timed):
    rows: Sequence[Row]


@dataclass(frozen=True)
class Exited(_Timed):
    code: int
    output: str = ""
    """The last lines that the command printed."""


class Obstacle(StrEnum):
    """The kind of constraint, or other part of the schema, that refused a write."""

    NOT_NULL = "not null"
    UNIQUE = "unique"
    CHECK = "check"
    FOREIGN_KEY = "foreign key"
    TYPE = "type"
    TRIGGER = "trigger"
    PARTITION = "partition"
    """No partition accepts the row."""
    FUNCTION = "function"
    """The write calls a function that only the application has, perhaps through a trigger."""


@dataclass(frozen=True)
class Refusal(_Timed):
    """The SQL was turned down: no such table, a constraint, an attempt to leave the sandbox.

    `reason` is for people. What a program may act on is in the other fields, which are empty where the error is silent.
    """

    reason: str
    obstacle: Obstacle | None = None
    constraint: str = ""
    """The name of the constraint or unique index that failed. For a CHECK without a name, its expression."""
    table: str = ""
    """As in the schema model, though perhaps without its schema."""
    columns: tuple[str, ...] = ()
    raised: str = ""
    """The message that a trigger raised."""
    by_sandbox: bool = False
    """The sandbox does not allow this SQL, or lacks what it names. The real database might well accept it."""
    is_defect: bool = field(default=False, compare=False)
    """No value is to blame: the schema's own code or index is faulty. Only `Session.objection` finds that out."""

    @property
    def cause(self) -> str:
        """A text that is equal for two refusals of the same origin, whichever rows provoked them."""
        if self.constraint or self.columns:
            return f"{self.obstacle} {self.table} {self.constraint} {self.columns}"
        return re.sub(r"""(?<=: )["'].*|\b\d+\b""", "", self.reason.partition("\n")[0])


@dataclass(frozen=True)
class Trouble(_Timed):
    """No answer, for a reason that says nothing about the data: a lock, a time-out, a missing extension."""

    reason: str
    obstacle: Obstacle | None = None
    """Set where the write may succeed once the obstacle is dropped."""


Reply = Rows | Exited | Refusal | Trouble


def timed(answer: Callable[..., Reply], *arguments: object) -> Reply:
    """Call `answer`, and note in its reply how long it took."""
    started = time.perf_counter()
    reply = answer(*arguments)
    return replace(reply, seconds=round(time.perf_counter() - started, 6))


@dataclass(frozen=True)
class Mutant:
    """The result of an attempt whose mutation was applied: one reply for each question."""

    replies: Sequence[Reply]
    changed: bool = True
    """False only where the attempt had `watch`, and the schema and every row are as they were."""


@dataclass(frozen=True)
class Access:
    """What some SQL touches, through views too. Tables are named as in the schema model."""

    columns: frozenset[tuple[str, str]] = frozenset()
    """(table or view, column); the column is empty where only rows are counted, or the whole object is meant."""
    catalogue: bool = False
    """Whether it reads the engine's own description of the schema."""
    audit: bool = False
    """Whether it runs the engine's own check of every table's rows, such as `foreign_key_check`."""
    unbreakable: bool = False
    """Whether it checks something that no SQL can break, such as `integrity_check`."""
    sequences: frozenset[str] = frozenset()
    """The sequences that it reads. They count as part of the catalogue."""


class OutOfTime(Exception):
    """The sandbox's deadline passed, perhaps in the middle of a statement. The sandbox is restored."""


class Database(Protocol):
    def ask(self, questions: Sequence[Question]) -> Sequence[Reply]:
        """One reply for each question, in order. Nothing is changed."""


@dataclass(frozen=True)
class Slice:
    """Describes a baseline that holds only the newest part of the user's database."""

    rows: Mapping[str, int] = field(hash=False)
    """For each table that was cut, how many rows were copied."""
    original: Callable[[], AbstractContextManager[Database]] = field(compare=False)
    """Opens the whole database, read-only."""

    def touched_by(self, access: Access) -> set[str]:
        """The cut tables on which that SQL depends."""
        return set(self.rows) if access.audit else {table for table, _ in access.columns}.intersection(self.rows)


class Rejected(Exception):
    """A mutation cannot be applied. It ends the attempt, which returns the failure. A program may raise it too."""

    def __init__(self, failure: Refusal | Trouble) -> None:
        super().__init__(failure)
        self.failure = failure


class OpenMutant(Database, Protocol):
    """The mutant as a program sees it. `ask` reflects all that the program has executed so far."""

    @abstractmethod
    def execute(self, sql: str) -> None:
        """Run a script as if a separate client had committed it. If that raises Rejected, the attempt is over."""

    @abstractmethod
    def schema(self) -> Schema:
        """The model of the mutant as it is now."""

    @abstractmethod
    def address(self) -> Path | str:
        """The file or URL of the mutant as a real copy, which another program may change until the next call here."""


Program = Callable[[OpenMutant], None]
"""A mutation written in Python, for one that is more than a single script.

Where a rollback turns out not to be enough, the program is stopped by an exception that it must not catch, and is
started again on a copy. So it must reset whatever it records. With `fresh` it gets a real copy and runs only once.
"""


class Sandbox(Database, Protocol):
    """A private copy of a baseline, for one thread. `ask` reads the baseline itself."""

    deadline: float | None
    """A `time.monotonic()` value past which every call raises OutOfTime. The caller may set it at any time."""
    slice: Slice | None
    """None where the baseline is a whole database."""
    stops_clock: bool
    """Every query sees the same moment as now, so none can change its answer by itself."""

    def attempt(
        self, mutation: str | Program, questions: Sequence[Question], *, fresh: bool = False, watch: bool = False
    ) -> Mutant | Refusal | Trouble:
        """Apply SQL or run a program, answer the questions on the mutant, and restore the baseline whatever happens.

        With `fresh` nothing is rolled back: the mutation is committed to a new copy, which a new connection reads.
        With `watch` the result says whether anything changed.
        """

    def schema(self) -> Schema:
        """The model of the baseline's schema. No other method may import sqlglot, because the gate calls them."""

    def reads(self, query: str) -> Access:
        """The tables and columns that a query reads. The baseline must accept the query."""

    def writes(self, sql: str) -> Access:
        """What a script's own statements insert into, update, delete from, alter or drop. Nothing is changed."""


class Baseline(Protocol):
    """A healthy throwaway database. It can be pickled, and opened by many processes at once."""

    def open(self) -> AbstractContextManager[Sandbox]: ...

    def address(self) -> Path | str:
        """A file or a URL at which any client finds it."""


class Template(Protocol):
    """The database that is built once for a run, from which each baseline is made."""

    def baseline(self, seeds: Sequence[Script]) -> Baseline:
        """Run the seeds on a copy of the template, or raise BaselineError. Equal seeds share one baseline.

        A target that names one real database runs no seeds. A baseline lasts as long as its template.
        """


class Target(Protocol):
    """Where the user's database is, and how to build throwaway ones like it."""

    name: str
    """The name that reports show. It never holds a password."""
    dialect: str
    """The name of its SQL dialect. A database file shows its own, whatever the configuration says."""
    shares_baselines: bool
    """Its sandboxes work on the baseline's own file, so that one more of them costs no disk."""
    remote: bool
    """The database is on the production host: `remote-only` applies, work is serial, and fuzzing is refused."""

    def live(self, db: str | None = None) -> AbstractContextManager[Database]:
        """Open the real database read-only, or raise CouldNotVerify. `db` is the one that the spec names."""

    def template(self) -> AbstractContextManager[Template]:
        """Build a new template. It is removed with all its baselines when the block ends, however it ends."""

    def sliced(self, rows: int | None) -> Target | None:
        """The same target with that `slice`, or without one. None where the baseline is no copy of a database."""

    def on_host(self, command: str, db: str | None = None) -> Exited | Trouble:
        """Run a determiner's command on the database's machine, with the database in its variables if there is one."""


def refuse_fuzzing() -> NoReturn:
    raise InputError(
        Problem(
            "The fuzzer does not run on the remote target: it would load a production host with thousands of mutants.",
            "Fetch a backup, and use --target local:/path/to.db.",
        )
    )
