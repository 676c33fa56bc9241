"""A job is one function call on a sandbox. An executor runs the jobs of one process, and keeps its sandboxes open."""

from __future__ import annotations

import time
import traceback
from collections import OrderedDict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from gameable._engines.base import Baseline, OutOfTime, Query, Reply, Sandbox, Trouble
from gameable._model.errors import GameableError

if TYPE_CHECKING:
    from gameable._runner.sharing import SharedAnswers
    from hypothesis_ddl.profile.facts import TableProfile
    from hypothesis_ddl.schema.model import Schema

T = TypeVar("T")

_MOST_OPEN = 8


@dataclass
class Log:
    """What one job ran. It comes back even from a job that was cut short."""

    allowance: int | None = None
    """How many mutants the job may run."""
    tracing: bool = False
    mutants: int = 0
    trace: list[tuple[str, str]] = field(default_factory=list)
    """While tracing, the SQL and the result of each mutant."""
    memo: dict[bytes, Any] = field(default_factory=dict)
    """Answers that later jobs need not work out again."""
    troubles: list[str] = field(default_factory=list)
    """Why something could not be judged."""


@dataclass(eq=False)
class OpenBaseline:
    """A job's first argument. All but `log` is kept for the next job on the same baseline in the same process."""

    sandbox: Sandbox
    profiles: dict[str, TableProfile] = field(default_factory=dict)
    log: Log = field(default_factory=Log)
    kept: dict[object, Any] = field(default_factory=dict)
    """Whatever else jobs have worked out about this baseline."""
    shared: SharedAnswers | None = None
    _replies: dict[str, Reply] = field(default_factory=dict)

    def reply(self, sql: str) -> Reply:
        """The baseline's reply to a query that studies its rows. Unless that is Trouble, it is asked once in a run."""

        def ask() -> Reply:
            return self.sandbox.ask([Query(sql)])[0]

        if sql in self._replies:
            return self._replies[sql]
        reply = self.share(sql, ask)
        if not isinstance(reply, Trouble):
            self._replies[sql] = reply
        return reply

    def share(self, question: str, work: Callable[[], T]) -> T:
        """The answer that another worker has to this question, or else that of `work`, which must be picklable."""
        return self.shared.answer(question, work) if self.shared else work()

    @cached_property
    def schema(self) -> Schema:
        return self.sandbox.schema()


@dataclass(eq=False)
class Job(Generic[T]):
    """The call `work(opened_baseline, *arguments)`. With several workers, it and its value must be picklable.

    The runner fills in the fields after `arguments`.
    """

    baseline: Baseline
    work: Callable[..., T]
    arguments: tuple[object, ...] = ()
    deadline: float | None = None
    shared: SharedAnswers | None = None
    log: Log = field(default_factory=Log)
    finished: bool = False
    """`work` returned, so `value` is set. It did not if the budget ended first, or with `error` or a trouble."""
    error: GameableError | None = None
    seconds: float = 0
    value: T = field(init=False, repr=False)

    def complete(self, outcome: dict[str, Any]) -> None:
        """Take over the fields that `Executor.run` returned, perhaps in another process."""
        vars(self).update(outcome)


class Collected(NamedTuple):
    ended: list[Job[Any]]
    returned: list[Job[Any]]
    """Jobs that a worker was given and has not run. They must be handed out again."""


class Executor:
    def __init__(self) -> None:
        self._open: OrderedDict[Baseline, tuple[OpenBaseline, ExitStack]] = OrderedDict()

    def run(self, job: Job[Any]) -> dict[str, Any]:
        """Run the job, and return the new values of its fields."""
        started = time.monotonic()
        outcome: dict[str, Any] = {}
        try:
            opened = self._opened(job.baseline)
            opened.sandbox.deadline, opened.log, opened.shared = job.deadline, job.log, job.shared
            outcome = {"value": job.work(opened, *job.arguments), "finished": True}
        except OutOfTime:
            pass
        except GameableError as error:
            outcome = {"error": error}
        except Exception as error:
            # One bug of ours must not cost a night's other findings. The run ends as CNV.
            frame = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(frame.filename).name}:{frame.lineno}"
            job.log.troubles.append(f"a bug in gameable, please report it: {type(error).__name__} at {where}")
        return outcome | {"log": job.log, "seconds": time.monotonic() - started}

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1][1].close()

    def _opened(self, baseline: Baseline) -> OpenBaseline:
        if baseline not in self._open:
            if len(self._open) == _MOST_OPEN:
                self._open.popitem(last=False)[1][1].close()
            stack = ExitStack()
            self._open[baseline] = OpenBaseline(stack.enter_context(baseline.open())), stack
        self._open.move_to_end(baseline)
        return self._open[baseline][0]


class Inline:
    """Runs each job in this process, when it is collected."""

    size = 1
    most_at_once = 1

    def __init__(self) -> None:
        self._executor = Executor()
        self._waiting: list[Job[Any]] = []

    @property
    def free(self) -> bool:
        return not self._waiting

    def start(self, jobs: list[Job[Any]]) -> None:
        self._waiting += jobs

    def collect(self, timeout: float) -> Collected:
        jobs, self._waiting = self._waiting, []
        for job in jobs:
            job.complete(self._executor.run(job))
        return Collected(jobs, [])

    def close(self) -> None:
        self._executor.close()
