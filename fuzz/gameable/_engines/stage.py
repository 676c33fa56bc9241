"""What a rehearsal needs of an engine: private copies on which statements run one at a time, and can be watched.

A sandbox runs a script in whichever way is cheapest. A stage runs each statement as it is given, on one connection,
because a migration's transactions and session settings are part of what is being tested.
"""

from __future__ import annotations

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar

from gameable._engines.base import Question, Refusal, Reply, Row, Sandbox, Trouble
from gameable._engines.facts import Fact, facts_of
from gameable._engines.sandbox import BaseMutant, BaseSandbox
from gameable._model.engines import engine_named
from gameable._model.errors import CouldNotVerify

if TYPE_CHECKING:
    from gameable._engines.postgres.relay import Observer
    from hypothesis_ddl.schema.model import Schema

Outcome = int | Refusal | Trouble
"""How many rows a statement wrote, or why it failed."""


class Piece(NamedTuple):
    """One statement of a script."""

    sql: str
    line: int


@dataclass(frozen=True)
class Watched:
    """What the engine says that one statement did. Tables go by the names that they had before the migration."""

    outcome: Outcome
    seconds: float = 0
    locks: Mapping[str, str] = field(default_factory=dict)
    """For each table, the strongest lock that is held on it when the statement ends."""
    scanned: frozenset[str] = frozenset()
    rewritten: frozenset[str] = frozenset()
    written: frozenset[str] = frozenset()
    """The tables whose rows it may have changed, also through triggers, functions and foreign keys."""


@dataclass
class Trace:
    """What another program was seen to do to a copy. It is complete when the block that made it ends."""

    url: str
    """Where the program is to connect."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """What it needs in its environment to be seen."""
    observer: Callable[[], Observer] | None = None
    """What the relay to a server needs for it to be seen."""
    statements: list[str] = field(default_factory=list)
    """Those that succeeded, with their parameters filled in."""
    seen: bool = False
    """Whether it could be watched. If not, it may have run any statement."""
    opened: bool = True
    """False where it is known never to have opened the copy."""
    failures: list[tuple[str, Refusal | Trouble]] = field(default_factory=list)
    """Each statement that failed, with the database's error."""
    handled: list[int] = field(default_factory=list)
    """By their position, the failures after which the program went back to a savepoint."""


class Session(ABC):
    """One connection to a private copy."""

    def __init__(self, mutant: BaseMutant) -> None:
        self._mutant = mutant

    @abstractmethod
    def run(self, sql: str) -> Outcome:
        """Run one of the user's statements."""

    @abstractmethod
    def rows(self, sql: str) -> Sequence[Row]:
        """The rows of a query of our own. It raises CouldNotVerify where that fails."""

    @abstractmethod
    def schema(self) -> Schema: ...

    @abstractmethod
    def digest(self, values: Sequence[str]) -> str:
        """SQL for a whole number, not negative and small enough to be summed, that stands for these values."""

    @abstractmethod
    def finish(self) -> Refusal | None:
        """End as a client that disconnects, so that no setting is left. Refuses a transaction that is still open."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def traced(self) -> AbstractContextManager[Trace]:
        """Let go of the copy, so that another program can work on it."""

    def facts(self) -> list[Fact]:
        return list(facts_of(self.schema()))

    def watch(self, sql: str) -> Watched:
        """Run one of the user's statements, and ask the engine what it did."""
        started = time.perf_counter()
        outcome = self.run(sql)
        return Watched(outcome, time.perf_counter() - started)

    def add(self, statements: Sequence[str]) -> Refusal | None:
        """Run our own writes, and check them as a commit would. Trouble raises CouldNotVerify."""
        for sql in ("BEGIN", *statements, "COMMIT"):
            outcome = self.run(sql)
            if not isinstance(outcome, int):
                self.run("ROLLBACK")
                return refused(outcome)
        return None

    def objection(self, statements: Sequence[str], *, foreign_keys: bool = True) -> Refusal | None:
        """Why the database would refuse these writes. Nothing is kept."""
        self.run("BEGIN")
        try:
            for sql in statements:
                outcome = self.run(sql)
                if not isinstance(outcome, int):
                    return refused(outcome)
            return None
        finally:
            self.run("ROLLBACK")

    def ask(self, questions: Sequence[Question]) -> Sequence[Reply]:
        """Put the project's probes to the copy, as another client would."""
        self.close()
        replies = self._mutant.ask(questions)
        self._mutant.address()  # That makes it drop its connection, which could block ours.
        return replies


class _Closable(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=_Closable)


class LazySession(Session, Generic[C]):
    """Connects when it is first needed, and again after each `close`, which lets another client at the copy."""

    _open: C | None = None

    @abstractmethod
    def _connect(self) -> C: ...

    @property
    def _connection(self) -> C:
        if self._open is None:
            self._open = self._connect()
        return self._open

    def close(self) -> None:
        if self._open is not None:
            self._open.close()
        self._open = None


def refused(failure: Refusal | Trouble) -> Refusal:
    """The refusal of one of our own writes. Trouble that no row is to blame for raises CouldNotVerify."""
    if isinstance(failure, Refusal):
        return failure
    if failure.obstacle:
        return Refusal(failure.reason, failure.obstacle)
    raise CouldNotVerify(f"a row could not be added: {failure.reason}")


@contextmanager
def watching(file: Path, trace: Trace) -> Iterator[Trace]:
    """Note in the trace whether a database file is opened. To read it, or to put a journal beside it, leaves a time."""
    places = (file, file.parent)
    for place in places:
        os.utime(place, (0, 0))
    try:
        yield trace
    finally:
        trace.opened = not file.exists() or any((file.stat().st_atime, *(each.stat().st_mtime for each in places)))


class Stage(ABC):
    """Makes copies of one sandbox's baseline. The sandbox's deadline holds for all of them."""

    keeps_orphans = False
    """A foreign key holds only for connections that ask for it, so old rows may break it."""
    alters_in_place = True
    """ALTER TABLE can change a column or a constraint, so that no table need be rebuilt for that."""
    batches_are_atomic = False
    """Statements that are sent together run in one transaction."""
    foreign_keys_on: tuple[str, ...] = ()
    """What a tool that enforces foreign keys runs when it connects."""

    def __init__(self, sandbox: Any) -> None:
        self.sandbox = sandbox

    @abstractmethod
    def split(self, script: str) -> Iterator[Piece]:
        """The statements of a script, as the engine's own client would send them."""

    @abstractmethod
    def _session(self, mutant: BaseMutant) -> Session: ...

    def close(self) -> None:  # noqa: B027 - Most engines keep nothing between copies.
        """Remove what was kept for `undone`."""

    @contextmanager
    def copy(self) -> Iterator[Session]:
        """A session on a new copy."""
        sandbox: BaseSandbox = self.sandbox
        sandbox.check_deadline()
        *_, copying = sandbox.ways(fresh=True, shared=True, watch=False)
        try:
            with copying as mutant, closing(self._session(mutant)) as session:
                yield session
        except sandbox.errors as error:
            sandbox.check_deadline()
            raise CouldNotVerify(sandbox.explain(error)) from error

    def undone(self) -> AbstractContextManager[Session]:
        """A session that is quicker to get than a copy. It may differ in what only a real commit shows."""
        return self.copy()

    def row_security(self, session: Session) -> AbstractContextManager[None]:
        """Within the block, policies apply to the session as they do to an owner without special rights."""
        return nullcontext()

    def safer_way(self, sql: str) -> str:
        """How to write a statement that holds a lock for long, so that it does not."""
        return ""

    def owner_bypasses(self, table: str) -> str | None:
        """A query for the real database that gives a row if no policy applies to that table's owner."""
        return None


@contextmanager
def open_stage(sandbox: Sandbox, dialect: str) -> Iterator[Stage]:
    package = engine_named(dialect).target.partition(".")[0]
    make: Callable[[Sandbox], Stage] = resolve_name(f"gameable._engines.{package}.stage:STAGE")
    with closing(make(sandbox)) as stage:
        yield stage
