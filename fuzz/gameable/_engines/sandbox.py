"""What all engines' sandboxes share: the loop that tries a mutation, and the baselines that seeds make."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from gameable._engines.base import (
    Access,
    Baseline,
    Command,
    Exited,
    Mutant,
    OpenMutant,
    OutOfTime,
    Program,
    Query,
    Question,
    Refusal,
    Rejected,
    Reply,
    Sandbox,
    Slice,
    Template,
    Trouble,
)
from gameable._model.engines import engine_named
from gameable._model.errors import BaselineError, CouldNotVerify, GameableError, Location
from gameable._model.project import Config, Source
from gameable._model.suites import Script

if TYPE_CHECKING:
    from hypothesis_ddl.schema.model import Schema

B = TypeVar("B", bound=Baseline)

LEFT_OPEN = Refusal("it leaves a transaction open, which any client would roll back. End it with COMMIT.")


def forbidden(reason: str) -> Refusal:
    """A refusal by the sandbox, as opposed to one by the database."""
    return Refusal(reason, by_sandbox=True)


def script_failure(failure: Refusal | Trouble, what: str, start: Location | None, line: int = 1) -> GameableError:
    """The error for a statement on that line of a schema script or a seed, which begins at `start`."""
    place = f"{Location(start.path, (start.line or 1) + line - 1)}: " if start else ""
    kind = CouldNotVerify if isinstance(failure, Trouble) else BaselineError
    return kind(f"{place}the {what} failed: {failure.reason}")


def require_source(config: Config) -> Source:
    if config.source is None:
        raise CouldNotVerify(
            "there is nothing to build a baseline from. Set one of `alembic`, `schema`, `database` or `provision` in"
            f" gameable.toml or under [tool.gameable], or pass --target {engine_named(config.dialect).example_target}"
        )
    return config.source


class NeedsCopy(Exception):
    """Starts the attempt again in the next way, because this one cannot undo the SQL or show its true effect."""


def seconds_left(timeout: float, deadline: float | None) -> float:
    """How long the next statement or command may take. Raises OutOfTime once the deadline has passed."""
    if deadline is None:
        return timeout
    left = deadline - time.monotonic()
    if left <= 0:
        raise OutOfTime
    return min(left, timeout)


class StatementTimer:
    """Times one statement after another, against `timeout` and a deadline that may be set at any moment."""

    def __init__(self, timeout: float, deadline: Callable[[], float | None] = lambda: None) -> None:
        self.timeout, self._deadline = timeout, deadline
        self._until = inf

    def allowance(self) -> float:
        return seconds_left(self.timeout, self._deadline())

    def arm(self) -> None:
        self._until = self.allowance() + time.monotonic()

    def disarm(self) -> None:
        self._until = inf

    def expired(self) -> bool:
        return self._until != inf and time.monotonic() > min(self._until, self._deadline() or inf)


class BaseMutant(OpenMutant):
    """An open mutant, made in one of an engine's ways. A method that this way cannot serve raises NeedsCopy."""

    @abstractmethod
    def query(self, query: Query) -> Reply: ...

    @abstractmethod
    def changed(self) -> bool:
        """Whether the mutant differs from the baseline. No more SQL is run on it after this call."""

    def command(self, text: str, *, last: bool) -> Exited | Trouble:
        """Run a shell command. It may write, so it gets a copy of the mutant unless it is the `last` to use it."""
        raise NeedsCopy

    def address(self) -> Path | str:
        raise NeedsCopy

    def ask(self, questions: Sequence[Question]) -> Sequence[Reply]:
        return [self.query(q) if isinstance(q, Query) else self.command(q.text, last=False) for q in questions]

    def answer_all(self, questions: Sequence[Question], watch: bool) -> Mutant:
        """Answer the attempt's questions. Commands are run after the queries, which saves one copy."""
        replies = {place: self.query(query) for place, query in enumerate(questions) if isinstance(query, Query)}
        changed = not watch or self.changed()
        for place, command in enumerate(questions):
            if isinstance(command, Command):
                replies[place] = self.command(command.text, last=len(replies) == len(questions) - 1)
        return Mutant([replies[place] for place in range(len(questions))], changed)


class BaseSandbox(ABC):
    """The loop that tries a mutation. An engine adds its ways of making a mutant, and reads its own schema."""

    deadline: float | None = None
    slice: Slice | None = None
    stops_clock = False
    errors: tuple[type[Exception], ...]
    """The exceptions of the engine's own work. A failure of the user's SQL is returned as a value instead."""

    @abstractmethod
    def ways(self, *, fresh: bool, shared: bool, watch: bool) -> Iterable[AbstractContextManager[BaseMutant]]:
        """The ways to make a mutant, cheapest first. The last must never raise NeedsCopy.

        Leaving a way's context restores the baseline. With `fresh` no way may rely on a rollback, and with `shared`
        other processes must be able to open the mutant.
        """

    @abstractmethod
    def read_schema(self) -> Schema: ...

    def schema(self) -> Schema:
        schema, cut = self.read_schema(), self.slice.rows if self.slice else ()
        tables = (replace(table, sliced=True) if table.name in cut else table for table in schema.tables)
        return replace(schema, tables=tuple(tables))

    def writes(self, sql: str) -> Access:
        from hypothesis_ddl.dialects.writes import written

        return Access(written(self._baseline_schema, sql))

    @cached_property
    def _baseline_schema(self) -> Schema:
        return self.read_schema()

    def explain(self, error: Exception) -> str:
        """The text that the user sees for one of `errors`."""
        return str(error)

    def check_deadline(self) -> None:
        seconds_left(0, self.deadline)

    @contextmanager
    def inspecting(self) -> Iterator[None]:
        """Wraps the engine's own look at the baseline, whose failure is CouldNotVerify."""
        self.check_deadline()
        try:
            yield
        except self.errors as error:
            self.check_deadline()
            raise CouldNotVerify(f"could not read the baseline's schema: {self.explain(error)}") from error

    def ask(self, questions: Sequence[Question]) -> Sequence[Reply]:
        outcome = self.attempt("", questions)
        return outcome.replies if isinstance(outcome, Mutant) else [outcome] * len(questions)

    def attempt(
        self, mutation: str | Program, questions: Sequence[Question], *, fresh: bool = False, watch: bool = False
    ) -> Mutant | Refusal | Trouble:
        self.check_deadline()
        shared = (fresh and callable(mutation)) or any(isinstance(question, Command) for question in questions)
        for way in self.ways(fresh=fresh or shared, shared=shared, watch=watch):
            try:
                with way as mutant:
                    if callable(mutation):
                        mutation(mutant)
                    else:
                        mutant.execute(mutation)
                    outcome = mutant.answer_all(questions, watch)
            except NeedsCopy:
                continue
            except Rejected as rejected:
                if isinstance(rejected.failure, Trouble):
                    self.check_deadline()
                return rejected.failure
            except self.errors as error:
                self.check_deadline()
                return Trouble(self.explain(error))
            if callable(mutation) or any(isinstance(reply, Trouble) for reply in outcome.replies):
                self.check_deadline()
            return outcome
        raise AssertionError("the last way of making a mutant asked for another")


class SeededTemplate(Generic[B]):
    """A template that builds each baseline once.

    `run_seeds` runs seeds on a copy of a baseline. Where it is None, seeds are ignored.
    """

    def __init__(
        self, unseeded: B, run_seeds: Callable[[B, Sequence[Script]], B] | None, shared_seed: Script | None
    ) -> None:
        self._unseeded, self._run_seeds = unseeded, run_seeds
        self._project_seed = (shared_seed.sql,) if shared_seed else ()
        self._built: dict[tuple[str, ...], B] = {}

    def baseline(self, seeds: Sequence[Script]) -> B:
        if not seeds or self._run_seeds is None:
            return self._unseeded
        key = tuple(seed.sql for seed in seeds)
        if key not in self._built:
            # The project's seed is run once, however many suites build on it.
            done = 1 if len(key) > 1 and key[:1] == self._project_seed else 0
            self._built[key] = self._run_seeds(self.baseline(seeds[:done]), seeds[done:])
        return self._built[key]


@dataclass(frozen=True)
class SlicedTemplate:
    """A template whose sandboxes know that they hold a slice."""

    template: Template
    slice: Slice

    def baseline(self, seeds: Sequence[Script]) -> Baseline:
        return _SlicedBaseline(self.template.baseline(seeds), self.slice)


@dataclass(frozen=True)
class _SlicedBaseline:
    baseline: Baseline
    slice: Slice

    @contextmanager
    def open(self) -> Iterator[Sandbox]:
        with self.baseline.open() as sandbox:
            sandbox.slice = self.slice
            yield sandbox

    def address(self) -> Path | str:
        return self.baseline.address()
