"""Where a job runs: one process's open sandboxes, and what it has learnt of each baseline."""

from __future__ import annotations

import pickle
import time
import traceback
from collections import OrderedDict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from gameable._engines.base import Baseline, OutOfTime, Sandbox
from gameable._model.errors import GameableError
from gameable._search.case import Case
from gameable._search.claims import Claims
from gameable._search.cures import Cures
from gameable._search.tester import Log, Memo, Tester
from hypothesis_ddl.faults.sites import Survey
from hypothesis_ddl.profile.facts import TableProfile
from hypothesis_ddl.schema.model import Schema

_MOST_OPEN = 8


@dataclass
class Station:
    """One baseline, opened."""

    sandbox: Sandbox
    profiles: dict[str, TableProfile] = field(default_factory=dict)

    @cached_property
    def schema(self) -> Schema:
        return self.sandbox.schema()


@dataclass(eq=False)
class Brief:
    """What every job of one determiner needs. It reaches a worker once, by way of a file, and not with each job."""

    case: Case
    claims: Claims
    path: Path
    survey: Survey | None = None
    cures: Cures | None = None

    def __reduce__(self) -> tuple[Callable[[Path], Brief], tuple[Path]]:
        if not self.path.exists():
            self.path.write_bytes(pickle.dumps((self.case, self.claims)))
        return _load_brief, (self.path,)


@lru_cache(maxsize=64)
def _load_brief(path: Path) -> Brief:
    case, claims = pickle.loads(path.read_bytes())
    return Brief(case, claims, path)


@dataclass
class Job:
    baseline: Baseline
    work: Callable[..., object]
    """Called with a Tester, or without a brief with a Station, and then the arguments."""
    arguments: tuple[object, ...]
    brief: Brief | None = None
    known: Memo = field(default_factory=dict)
    log: Log = field(default_factory=Log)
    deadline: float | None = None
    cures: bool = True


@dataclass
class Done:
    log: Log
    finished: bool = False
    value: Any = None
    error: GameableError | None = None
    seconds: float = 0


class Bench:
    def __init__(self) -> None:
        self._stations: OrderedDict[Baseline, tuple[Station, ExitStack]] = OrderedDict()

    def run(self, job: Job) -> Done:
        started, done = time.monotonic(), Done(job.log)
        try:
            done.value, done.finished = self._work(job), True
        except OutOfTime:
            pass
        except GameableError as error:
            done.error = error
        except Exception as error:
            # One fault of ours must not cost a night's other findings. The run ends as CNV.
            frame = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(frame.filename).name}:{frame.lineno}"
            job.log.troubles.append(f"a bug in gameable, please report it: {type(error).__name__} at {where}")
        done.seconds = time.monotonic() - started
        return done

    def close(self) -> None:
        while self._stations:
            self._stations.popitem()[1][1].close()

    def _work(self, job: Job) -> object:
        station = self._station(job.baseline)
        station.sandbox.deadline = job.deadline
        brief = job.brief
        if brief is None:
            return job.work(station, *job.arguments)
        brief.survey = brief.survey or Survey(station.schema, brief.case.profile, brief.case.hints)
        brief.cures = brief.cures or (Cures(station.schema, brief.case) if job.cures else None)
        tester = Tester(station.sandbox, brief.case, brief.survey, brief.claims, job.known, job.log, brief.cures)
        return job.work(tester, *job.arguments)

    def _station(self, baseline: Baseline) -> Station:
        if baseline not in self._stations:
            if len(self._stations) == _MOST_OPEN:
                self._stations.popitem(last=False)[1][1].close()
            stack = ExitStack()
            self._stations[baseline] = Station(stack.enter_context(baseline.open())), stack
        self._stations.move_to_end(baseline)
        return self._stations[baseline][0]
