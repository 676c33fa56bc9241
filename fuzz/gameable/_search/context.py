"""What every job of one determiner needs to know, and how it reaches the workers."""

from __future__ import annotations

import pickle
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from gameable._engines.base import Baseline
from gameable._model.results import Result
from gameable._runner import Job, OpenBaseline
from gameable._search.case import Case, survey_of
from gameable._search.claims import Claims, every_claim
from gameable._search.findings import as_tried
from gameable._search.tester import Memo, Teller, Tester
from hypothesis_ddl.faults.sites import Survey

T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    """What has been learned about a determiner at one point of its run."""

    claims: Claims
    tell: Teller
    slips: Sequence[Result] = ()


class TesterJobs:
    """Makes the jobs that work with a `Tester`, and passes on to later jobs what earlier ones have seen."""

    def __init__(self, baseline: Baseline, case: Case, context: Context, folder: Path) -> None:
        self.context = context
        self._baseline = baseline
        self._folder = folder
        self._case_file = self._saved(case)
        self._context_file = self._saved(context)
        self._memos: dict[str, Memo] = defaultdict(dict)
        self._memo_of: dict[Job[Any], Memo] = {}

    def learn(self, **known: Any) -> None:
        """Change those fields of the context for all later jobs."""
        self.context = replace(self.context, **known)
        self._context_file = self._saved(self.context)

    def job(self, work: Callable[..., T], *arguments: object, table: str | None = "") -> Job[T]:
        """A job that calls `work(tester, *arguments)`.

        It is told of the mutants that earlier jobs on the same table have run. With None it is told of all.
        """
        memo = self._memos[table or ""]
        known = memo
        if table is None:
            known = {key: seen for each in self._memos.values() for key, seen in each.items()}
        job: Job[T] = Job(self._baseline, _with_tester, (self._case_file, self._context_file, known, work, *arguments))
        self._memo_of[job] = memo
        return job

    def job_ended(self, job: Job[Any]) -> None:
        self._memo_of.pop(job, {}).update(job.log.memo)
        job.log.memo = {}

    def _saved(self, value: Case | Context) -> Path:
        """A new file that holds the value. It is large, so a worker reads it once and not with each job."""
        file = self._folder / uuid.uuid4().hex
        file.write_bytes(pickle.dumps(value))
        return file


@lru_cache(maxsize=128)
def _loaded(file: Path) -> Any:
    return pickle.loads(file.read_bytes())


@lru_cache(maxsize=32)
def _survey(opened: OpenBaseline, case_file: Path) -> Survey:
    return survey_of(opened, _loaded(case_file))


def _with_tester(
    opened: OpenBaseline, case_file: Path, context_file: Path, known: Memo, work: Callable[..., T], *arguments: object
) -> T:
    case: Case = _loaded(case_file)
    context: Context = _loaded(context_file)
    survey = _survey(opened, case_file)
    tester = Tester(opened.sandbox, case, survey, context.claims, known, opened.log, context.tell, context.slips)
    return work(tester, *arguments)


def claiming_everything(opened: OpenBaseline, case: Case) -> Tester:
    """A tester for which every fault in the case's scope harms a claim."""
    return Tester(opened.sandbox, case, survey_of(opened, case), every_claim(case), {}, opened.log, as_tried)
