"""A migration as it is rehearsed: statements that we run, or a program that we watch."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from gameable._engines.base import Refusal, Trouble
from gameable._engines.stage import Outcome, Session, Stage, Trace
from gameable._files.migrations import DRIZZLE, PLAIN, Half, Tool, Transaction
from gameable._model.errors import BaselineError, CouldNotVerify, Location
from gameable._rehearse.statements import Statement

Operations = list[Sequence[str]]
Program = Callable[[Trace, Operations], None]
"""Runs a tool on the trace's database, and adds what it can tell. Where the migration fails it raises BaselineError."""
Way = Sequence[Statement] | Program


@dataclass(frozen=True)
class Migration:
    name: str
    up: Way
    down: Way | None = None
    tool: Tool = PLAIN
    location: Location | None = None
    without_transaction: Migration | None = None
    """The same, statement by statement, where its tool may run it so."""
    guess: Callable[[Session], Sequence[Statement]] | None = None
    """What a program that could not be watched is likely to have run, given the copy as it left it."""
    remarks: Sequence[str] = ()
    """The comments in its files."""
    is_a_command: bool = False
    """It is a program of which we know nothing: not even that it migrates, or that it stops at an error."""
    writes_its_way_down: bool = False
    """Nobody wrote the way down: the tool works it out."""

    def without(self, left_out: Collection[Statement]) -> Migration:
        texts = {statement.sql for statement in left_out}
        up = self.up if callable(self.up) else [statement for statement in self.up if statement.sql not in texts]
        apart = self.without_transaction and self.without_transaction.without(left_out)
        return replace(self, up=up, without_transaction=apart)


@dataclass(frozen=True)
class Failure:
    refusal: Refusal
    statement: Statement | None = None
    is_a_programs: bool = False
    """The refusal's words are what a program printed."""
    cause: Refusal | None = None
    """The database's own error behind those, where it was seen."""


@dataclass
class Played:
    """What happened when a migration was run."""

    statements: list[Statement] = field(default_factory=list)
    """Those that succeeded."""
    failure: Failure | None = None
    written: dict[Statement, int] = field(default_factory=dict)
    """How many rows each statement wrote. Empty where that is not known."""
    operations: Operations = field(default_factory=list)
    is_seen: bool = True
    """False for a program that could not be watched. Its statements are then a guess, if there are any."""
    is_opened: bool = True
    ignored: list[Failure] = field(default_factory=list)
    """The errors that the database gave a program, and that it did not undo to a savepoint."""


def statements_of(halves: Sequence[Half], tool: Tool, stage: Stage, dialect: str) -> list[Statement]:
    """The statements of some files, between those with which their tool connects, begins and commits."""
    found = [Statement(sql, dialect) for sql in stage.foreign_keys_on if tool.enforces_keys]
    files = [(half, list(_own_statements(half, stage, dialect))) for half in halves]
    if tool is DRIZZLE:
        # It runs all the files that are due in one transaction.
        files = [(halves[0], [statement for _, own in files for statement in own])]
    for half, own in files:
        if _is_wrapped(half.transaction, own, stage):
            own = [Statement("BEGIN", dialect), *own, Statement("COMMIT", dialect, Location(half.path))]
        found += own
    return found


def _own_statements(half: Half, stage: Stage, dialect: str) -> Iterator[Statement]:
    for sql, line in stage.split(half.sql):
        yield Statement(sql, dialect, Location(half.path, line))


def _is_wrapped(transaction: Transaction, own: Sequence[Statement], stage: Stage) -> bool:
    if transaction in (Transaction.ALWAYS, Transaction.NEVER):
        return transaction is Transaction.ALWAYS
    if transaction is Transaction.IF_SEVERAL:
        return len(own) > 1
    has_its_own = any(statement.at("begin", "start", "commit") for statement in own)
    return stage.batches_are_atomic and len(own) > 1 and not has_its_own


def play(session: Session, way: Way, dialect: str, *, skip: Collection[Statement] = ()) -> Played:
    """Run a migration to its end or its first failure. Trouble raises CouldNotVerify."""
    if callable(way):
        return _play_program(session, way, dialect)
    return play_each(session, [statement for statement in way if statement not in skip], lambda s: session.run(s.sql))


def play_each(session: Session, statements: Sequence[Statement], run: Callable[[Statement], Outcome]) -> Played:
    played = Played()
    for statement in statements:
        outcome = run(statement)
        if isinstance(outcome, Trouble):
            raise CouldNotVerify(f"The migration could not be rehearsed: {outcome.reason}")
        if isinstance(outcome, Refusal):
            played.failure = Failure(outcome, statement)
            return played
        played.statements.append(statement)
        played.written[statement] = outcome
    if not any(played.written.values()):
        played.written.clear()
    if refusal := session.finish():
        played.failure = Failure(refusal, statements[-1])
    return played


def _play_program(session: Session, program: Program, dialect: str) -> Played:
    played, error = Played(), ""
    try:
        with session.traced() as trace:
            program(trace, played.operations)
    except BaselineError as failed:
        error = str(failed)
    played.statements = [Statement(sql, dialect) for sql in trace.statements]
    played.is_seen, played.is_opened = trace.seen, trace.opened
    if not trace.opened and error:
        raise CouldNotVerify(f"The migration failed before it opened the copy. {error}")
    failures = [(Statement(sql, dialect), cause) for sql, cause in trace.failures]
    for at, (sent, refusal) in enumerate(failures):
        if isinstance(refusal, Refusal) and at not in trace.handled and not refusal.by_sandbox:
            played.ignored.append(Failure(refusal, sent))
    statement, cause = failures[-1] if failures else (None, None)
    if error and cause and (isinstance(cause, Trouble) or cause.by_sandbox):
        raise CouldNotVerify(f"The migration could not be rehearsed: {cause.reason}")
    if error and isinstance(cause, Refusal):
        played.failure = Failure(
            replace(cause, reason=error), statement if statement and statement.sql else None, True, cause
        )
    elif error:
        played.failure = Failure(Refusal(error), is_a_programs=True)
    return played
