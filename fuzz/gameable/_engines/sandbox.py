"""What all engines' sandboxes share: the loop that tries a mutation, and the baselines that seeds make."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from gameable._engines.base import (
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
    """This way of making a mutant cannot undo what is asked of it, or would show it otherwise than a client sees it."""


def seconds_left(timeout: float, deadline: float | None) -> float:
    """How long the next statement or command may take, or OutOfTime."""
    if deadline is None:
        return timeout
    left = deadline - time.monotonic()
    if left <= 0:
        raise OutOfTime
    return min(left, timeout)


class BaseMutant(OpenMutant):
    """One way of making a mutant. What it cannot do raises NeedsCopy, and the attempt starts again in the next way."""

    @abstractmethod
    def query(self, query: Query) -> Reply: ...

    @abstractmethod
    def changed(self) -> bool:
        """Whether it differs from the baseline. No SQL follows this call."""

    def command(self, text: str, *, last: bool) -> Exited | Trouble:
        """A command may write, so it gets a copy of its own unless it is the `last` use of this mutant."""
        raise NeedsCopy

    def address(self) -> Path | str:
        raise NeedsCopy

    def ask(self, questions: Sequence[Question]) -> Sequence[Reply]:
        return [self.query(q) if isinstance(q, Query) else self.command(q.text, last=False) for q in questions]

    def conclude(self, questions: Sequence[Question], watch: bool) -> Mutant:
        """Answer the attempt's own questions. The commands come last, which saves a copy."""
        replies = {place: self.query(query) for place, query in enumerate(questions) if isinstance(query, Query)}
        changed = not watch or self.changed()
        for place, command in enumerate(questions):
            if isinstance(command, Command):
                replies[place] = self.command(command.text, last=len(replies) == len(questions) - 1)
        return Mutant([replies[place] for place in range(len(questions))], changed)


class BaseSandbox(ABC):
    deadline: float | None = None
    slice: Slice | None = None
    stops_clock = False
    errors: tuple[type[Exception], ...]
    """What the engine's own statements and copies may raise. The failures of other people's SQL are values."""

    @abstractmethod
    def ways(self, *, fresh: bool, shared: bool, watch: bool) -> Iterable[AbstractContextManager[BaseMutant]]:
        """The ways to make a mutant, cheapest first. The last can do anything. Leaving one restores the baseline.

        With `fresh` none rolls back, and with `shared` other processes can open each.
        """

    @abstractmethod
    def read_schema(self) -> Schema: ...

    def schema(self) -> Schema:
        schema, cut = self.read_schema(), self.slice.rows if self.slice else ()
        tables = (replace(table, sliced=True) if table.name in cut else table for table in schema.tables)
        return replace(schema, tables=tuple(tables))

    def explain(self, error: Exception) -> str:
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
                    outcome = mutant.conclude(questions, watch)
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
    """A template that builds each baseline once. `grow` runs seeds on a copy of a baseline; None leaves them out."""

    def __init__(self, bare: B, grow: Callable[[B, Sequence[Script]], B] | None, shared_seed: Script | None) -> None:
        self._bare, self._grow = bare, grow
        self._shared = (shared_seed.sql,) if shared_seed else ()
        self._built: dict[tuple[str, ...], B] = {}

    def baseline(self, seeds: Sequence[Script]) -> B:
        if not seeds or self._grow is None:
            return self._bare
        key = tuple(seed.sql for seed in seeds)
        if key not in self._built:
            # The project's seed is run once, however many suites build on it.
            done = 1 if len(key) > 1 and key[:1] == self._shared else 0
            self._built[key] = self._grow(self.baseline(seeds[:done]), seeds[done:])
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
